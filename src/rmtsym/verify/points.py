"""Parameter points from a claim's Hypothesis strategies."""

from collections.abc import Callable
from random import Random

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, strategies
from hypothesis.errors import NoSuchExample

from ..core.errors import InputError
from .claims import Claim, Point

_SETTINGS = hypothesis.settings(
    database=None,
    deadline=None,
    derandomize=False,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


def own_points(claim: Claim) -> list[Point]:
    """The claim's own point, if it gives every parameter a value."""
    return [claim.at] if claim.over.keys() <= claim.at.keys() else []


def drawn_points(claim: Claim, count: int, seed: int) -> list[Point]:
    """Points decoded from seeded bytes.

    Hypothesis's own generator starts at the simplest example and mixes in constants from whichever modules are
    loaded, so its points could not be repeated from the seed. Nothing is shrunk: no limit holds at p = 2.
    """
    points: list[Point] = []
    if not claim.over or not count:
        return points

    @_SETTINGS
    @hypothesis.given(strategies.fixed_dictionaries(dict(claim.over)))
    def keep(drawn: Point) -> None:
        points.append({**claim.at, **drawn})

    random = Random(seed)
    for _ in range(200 * count):
        keep.hypothesis.fuzz_one_input(random.randbytes(8192))  # type: ignore[attr-defined]
        if len(points) == count:
            break
    if len(points) < count:
        raise InputError("the strategies in over= reject nearly every example")
    return points


def search(claim: Claim, fails: Callable[[Point], bool], examples: int, seed: int) -> bool:
    """Whether `fails` holds at a drawn point. Hypothesis then shrinks that point."""
    if not claim.over:
        return False
    points = strategies.fixed_dictionaries(dict(claim.over)).map(lambda drawn: {**claim.at, **drawn})
    try:
        hypothesis.find(
            points, fails, settings=hypothesis.settings(_SETTINGS, max_examples=examples), random=Random(seed)
        )
    except NoSuchExample:
        return False
    return True


def described(point: Point) -> dict[str, str]:
    """Each parameter on one short line."""

    def text(value: object) -> str:
        if isinstance(value, np.ndarray):
            return str(value.tolist()) if value.size <= 16 else f"array of shape {value.shape}"
        return " ".join(str(getattr(value, "__name__", value)).split())

    return {name: text(value) for name, value in point.items()}
