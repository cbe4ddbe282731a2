"""Parameter points from a claim's Hypothesis strategies."""

from collections.abc import Callable
from contextlib import suppress
from random import Random
from unittest import mock

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, strategies
from hypothesis.errors import NoSuchExample
from hypothesis.internal.conjecture.providers import HypothesisProvider

from ..core.errors import InputError
from .claims import Claim, Point
from .inputs import long_array, recipe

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

    Hypothesis's own generator starts at the simplest example, so every run would try the same first point.
    Nothing is shrunk: no limit holds at p = 2.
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


def search(claim: Claim, fails: Callable[[Point], bool], examples: int, seed: int) -> None:
    """Tries drawn points until `fails` holds at one, and then shrinks that. The points follow from the seed alone."""
    if not claim.over:
        return
    points = strategies.fixed_dictionaries(dict(claim.over)).map(lambda drawn: {**claim.at, **drawn})
    settings = hypothesis.settings(_SETTINGS, max_examples=examples)
    # Hypothesis mixes in constants from whichever modules are loaded, and has no setting against that.
    without_constants = mock.patch.object(HypothesisProvider, "_maybe_draw_constant", return_value=None, create=True)
    with without_constants, suppress(NoSuchExample):
        hypothesis.find(points, fails, settings=settings, random=Random(seed))


def described(point: Point) -> dict[str, str]:
    """Each parameter on one short line."""

    def text(value: object) -> str:
        if (array := long_array(value)) is not None:
            return recipe(array)
        if isinstance(value, np.ndarray):
            return str(value.tolist())
        return " ".join(str(getattr(value, "__name__", value)).split())

    return {name: text(value) for name, value in point.items()}
