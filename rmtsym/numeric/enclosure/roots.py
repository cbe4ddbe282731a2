"""Proofs that a root lies next to an estimate of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, arb

from .balls import NO_BOX, Balls, around, midpoints
from .interval import Unproved

_INFLATIONS = 3


def bracket(estimate: arb, width: arb) -> tuple[arb, arb]:
    """Exact points on either side of `estimate`, at the relative distance `width`."""
    return (estimate - abs(estimate) * width).mid(), (estimate + abs(estimate) * width).mid()


def require(holds: bool, failure: str) -> None:
    """One step of a proof. Write `holds` as a strict comparison of balls, which is false for NaN."""
    if not holds:
        raise Unproved(failure)


def root_near(residual: Callable[[Any], Any], estimate: Any, width: arb, balls: Balls) -> Any:
    """Balls of radius `width` around `estimate` that hold a root of an analytic system. No derivative is needed.

    On a polydisc of radius r, let M bound a component. By Cauchy's estimate, it is within M q^2/(1 - q) of its linear
    part on the small cube, where q = width/r. So it is within d + 1 times that of the linear function through its
    values at the centre and on the d axes. Newton's map for that function is shown to take the cube into itself, and
    Brouwer's theorem gives the root.
    """
    size, q = len(estimate), width.sqrt()
    bounds = abs(residual(estimate + acb(around(0, width / q), around(0, width / q))))
    centre = residual(estimate)
    changes = np.array([residual(estimate + width * axis) - centre for axis in np.eye(size, dtype=int)]).T
    inverse = midpoints(balls.inverse(midpoints(changes)))
    defect = abs(np.eye(size, dtype=int) - inverse @ changes).sum(axis=1)
    images = abs(inverse @ centre) + defect + abs(inverse) @ bounds * ((size + 1) * q * q / (1 - q))
    require(all(image < 1 for image in images), "no root was shown to lie next to the estimate")
    return around(estimate, width)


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
