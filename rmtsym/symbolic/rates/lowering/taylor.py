"""A smooth function of a statistic that concentrates: its Taylor polynomial about the mean, and the remainder."""

from collections.abc import Iterable
from itertools import pairwise
from math import factorial
from operator import le

import sympy as sp
from gmpy2 import mpq

from ....core.errors import NotComputable
from ..scalars.atoms import DividedDifference
from ..scalars.functions import LOG, SmoothFunction
from ..scalars.polynomial import Poly, nested_atoms
from ..scalars.ring import Bound, Ring, bound_of_product, bound_of_sum
from ..vertices import Scope
from ..wick.chaos import Chaos


class NoSeries(NotComputable):
    """A function is not smooth, or its argument does not concentrate."""


class NewGrid(Exception):
    """Orders change slope between two nodes of the grid, or the expansion ends before it does. Start again."""

    def __init__(self, grid: Iterable[mpq]) -> None:
        self.grid = tuple(sorted(set(grid)))


def centre_of(ring: Ring, bounded: bool, mean: Poly, fluctuation: Bound | None, node: sp.Expr) -> Poly:
    """Where to expand: the mean, less what is smaller than the `fluctuation` about it.

    A function that needs a `bounded` argument has the scale 1, and any other has that of its argument.
    """
    centre = mean.where(lambda key: not fluctuation or not all(map(le, ring.bound(key), fluctuation)))
    if bounded:
        scale = (mpq(0),) * len(ring.grid)
        if any(map(_is_logarithmic, nested_atoms([centre]))) or any(ring.bound(key)[0] > 0 for key in centre):
            raise NotComputable(f"the argument of {node} grows with p, so there is no point at which to expand it")
        stop_above(ring, map(ring.bound, centre))
    elif centre:
        scale = _scale(ring, centre)
    elif fluctuation is None:
        return centre
    else:
        raise NoSeries(f"the argument of {node} fluctuates as much as its mean, so it cannot be expanded")
    if relative := bound_of_product(fluctuation, scale, -1):
        if relative[0] >= 0:
            raise NoSeries(f"the argument of {node} does not concentrate, so it cannot be expanded")
        stop_above(ring, [relative])
    return centre


def taylor(f: SmoothFunction, centre: Poly, deviation: Chaos, fluctuation: Bound, degree: int, scope: Scope) -> Chaos:
    """f at `centre` + `deviation`, where `fluctuation` bounds the deviation."""
    derivatives = [deviation.algebra.ring.derivative(f, k, centre) for k in range(degree + 2)]
    coefficients = [deviation.like({(): x.scaled(mpq(1, factorial(k)))}) for k, x in enumerate(derivatives)]
    error = bound_of_product(coefficients[-1].bound, fluctuation, degree + 1)
    parts = [deviation.like({}, error)]
    power = deviation.like({(): Poly.number(1)})
    for k in range(1, degree + 1):
        # What this power of the deviation is multiplied by, here and in the later terms.
        later = (bound_of_product(coefficients[j].bound, fluctuation, j - k) for j in range(k, degree + 1))
        power = power.times(deviation, scope, bound_of_product(error, bound_of_sum(*later), -1))
        parts.append(power.times(coefficients[k], scope, error))
    return coefficients[0].plus(*parts)


def _is_logarithmic(atom: object) -> bool:
    """Whether an atom of order p^0 grows like log p."""
    if not isinstance(atom, DividedDifference) or atom.function is not LOG or atom.depth:
        return False
    return any(atom.ring.top(atom.centres[0], atom.ring.grid[0]))


def _scale(ring: Ring, centre: Poly) -> Bound:
    """The bound of a centre. Every exponent of |mu| at which another term takes the lead must be a node of the grid."""
    bounds = set(map(ring.bound, centre))
    top = bound_of_sum(*bounds) or ()
    slopes = []
    for i, (low, high) in enumerate(pairwise(ring.grid)):
        left = max(bound[i : i + 2] for bound in bounds)
        if left[1] < top[i + 1]:
            right = max((bound[i : i + 2] for bound in bounds), key=lambda ends: ends[::-1])
            raise NewGrid([*ring.grid, _root(low, high, left[0] - right[0], left[1] - right[1])])
        slopes.append((left[1] - left[0]) / (high - low))
    ring.kinks |= {node for node, (a, b) in zip(ring.grid[1:], pairwise(slopes), strict=False) if a != b}
    return top


def stop_above(ring: Ring, bounds: Iterable[Bound]) -> None:
    """End the grid where the first of these bounds passes order 1."""
    ends = []
    for bound in bounds:
        if i := next((i for i, value in enumerate(bound) if value > 0), 0):
            ends.append(_root(ring.grid[i - 1], ring.grid[i], bound[i - 1], bound[i]))
    if ends:
        # Between the first two nodes a convex bound is far below its chord.
        end = min(ends)
        if end < ring.grid[1] - 8:
            raise NewGrid([*ring.grid, ring.grid[1] - 8])
        raise NewGrid([*(node for node in ring.grid if node < end), end])


def _root(low: mpq, high: mpq, first: mpq, last: mpq) -> mpq:
    return low + (high - low) * first / (first - last)
