"""Claims about an exact law: how often draws of the statistic itself exceed its thresholds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.text import Prose
from ..claims import Point
from ..document import Document
from .sentences import claim_name, describe_values, mention, show_once
from .witness import Checked, Values, Witness

_MOST_DRAWS, _RAREST = 20_000, 0.001
# Each draw solves a small system, which takes far longer than its few random numbers.
_COST = 8


def check_law(
    self: Document,
    statistic: object,
    values: Values,
    *,
    probabilities: float | Sequence[float] = (0.9, 0.5, 0.1),
    thresholds: float | Sequence[float] | None = None,
    name: str | None = None,
    given: int | None = None,
    at: Point | None = None,
    over: Point | None = None,
    budget: int | None = None,
) -> Checked:
    """Derive and show the exact law of `statistic`, and claim that draws exceed its thresholds with `probabilities`.

    With `thresholds`, the claim is about those, and not about the law's own. The other arguments are as in
    ``check_moments``. A probability of q takes about 20,000/q draws.
    """
    from ...numeric.exact_laws.law import ExactLaw
    from ...numeric.real_arrays import real_array

    levels = real_array(probabilities, "probabilities", 1).astype(float).ravel()
    if not (levels.size and np.all((levels >= _RAREST) & (levels <= 1 - _RAREST))):
        raise InputError(
            f"draws can check probabilities from {_RAREST} to {1 - _RAREST}; got {probabilities}. For a rarer event, "
            "check the law at those, and compare law.sf(threshold) with its probability in d.identity"
        )
    stated = None if thresholds is None else real_array(thresholds, "thresholds", 1).astype(float).ravel()
    if stated is not None and stated.size != levels.size:
        raise InputError(f"there are {stated.size} thresholds and {levels.size} probabilities: give one of each")
    written = statistic.statistic if isinstance(statistic, ExactLaw) else statistic
    witness = Witness([written], values if callable(values) else lambda: values, _draws, given=given)
    at, over = at or {}, over or {}
    law = ExactLaw(written, witness.values(at), given)

    @lru_cache(maxsize=16)
    def cuts(**point: Any) -> Any:
        return ExactLaw(written, witness.values(point), given).isf(levels) if stated is None else stated

    def exceeded(draws: np.ndarray, **point: Any) -> Any:
        return draws[:, None] > cuts(**point)

    self.state_laws([sp.S(written)])
    show_once(self, law.steps)
    place = "" if at or over else describe_values(self, witness.values(at))
    whose = "its exact thresholds" if stated is None else ", ".join(f"{cut:.6g}" for cut in stated)
    text = (
        f"Draws of {mention(sp.S(written))} exceed {whose} with the probabilities "
        f"{', '.join(f'{level:g}' for level in levels)}{place and ' at ' + place}."
    )
    claim = self.exact(
        f"{name or claim_name(self, 'law')}.tails",
        Prose(text),
        levels,
        witness,
        observe=exceeded,
        at=at,
        over=over,
        budget=budget,
        cost=_COST,
    )
    return Checked(law, (claim,))


def _draws(simulator: Any, rng: np.random.Generator) -> np.ndarray:
    return simulator(min(simulator.batch(), _MOST_DRAWS), rng)[0].real.ravel()
