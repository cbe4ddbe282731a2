"""Proofs that a root lies next to an estimate of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, arb

from .balls import NO_BOX, around, midpoints
from .interval import Unproved

_INFLATIONS = 3


def bracket(estimate: arb, width: arb) -> tuple[arb, arb]:
    """Exact points on either side of `estimate`, at the relative distance `width`."""
    return (estimate - abs(estimate) * width).mid(), (estimate + abs(estimate) * width).mid()


def require(holds: bool, failure: str) -> None:
    """One step of a proof. Write `holds` as a strict comparison of balls, which is false for NaN."""
    if not holds:
        raise Unproved(failure)


def analytic_root(residual: Callable[[Any], Any], slope: Callable[[Any], Any], known: Any) -> Any:
    """Boxes that hold the analytic continuation of real roots, when the equation's parameter ranges over a box.

    `known` encloses each root at the centre of the parameter's box. This is Krawczyk's test: if s - residual(s)/J maps
    a box into its own interior, it has one fixed point there for each value of the parameter, and that root is simple.
    So it is analytic in the parameter, and it continues the known root if the box holds that too.
    """
    start = midpoints(known)
    scale = midpoints(slope(start) + start * 0)
    image = first = -residual(start) / scale
    roots = np.full(len(start), NO_BOX)
    pending = np.ones(len(start), dtype=bool)
    for _ in range(_INFLATIONS):
        offsets = _inflated(image, known - start)
        image = first + (1 - slope(start + offsets) / scale) * offsets
        proved = pending & _inside(image, offsets) & _inside(known - start, offsets)
        roots[proved], pending = (start + image)[proved], pending & ~proved
        if not pending.any():
            break
    return roots


def _inflate(box: acb, spread: arb) -> acb:
    return acb(*(around(0, 1.25 * (part.abs_upper() + spread.abs_upper())) for part in (box.real, box.imag)))


_inflated = np.frompyfunc(_inflate, 2, 1)
_inside = np.vectorize(
    lambda inner, outer: inner.is_finite() and outer.is_finite() and outer.contains_interior(acb(inner)), otypes=[bool]
)
