"""A smooth function of a statistic that concentrates: its Taylor polynomial about the mean, and the remainder."""

from collections.abc import Iterable
from itertools import pairwise
from math import factorial
from operator import le

import sympy as sp
from gmpy2 import mpq

from ...core.errors import NotComputable
from .atoms import Value
from .chaos import Chaos, most, together
from .curves import Curve
from .ring import Poly
from .space import Size, Space, within


class Regrid(Exception):
    """Orders change slope between two nodes of the grid, or the expansion ends before it does. Start again."""

    def __init__(self, grid: Iterable[mpq]) -> None:
        self.grid = tuple(sorted(set(grid)))


def centre_of(curve: Curve, mean: Poly, spread: Size | None, node: sp.Expr) -> Poly:
    """Where to expand: the mean, less what is smaller than the `spread` about it."""
    space = curve.space
    centre = Poly(
        {key: value for key, value in mean.items() if not spread or not all(map(le, space.size(key), spread))}
    )
    if curve.degree is None:
        scale = (mpq(0),) * len(space.grid)
        if any(map(_is_logarithmic, within([centre]))) or any(space.size(key)[0] > 0 for key in centre):
            raise NotComputable(f"the argument of {node} grows with p, so there is no point at which to expand it")
        _stop_above(space, map(space.size, centre))
    elif centre:
        scale = _scale(space, centre)
    elif spread is None:
        return centre
    else:
        raise NotComputable(f"the argument of {node} fluctuates as much as its mean, so it cannot be expanded")
    if relative := together(spread, scale, -1):
        if relative[0] >= 0:
            raise NotComputable(
                f"the argument of {node} does not concentrate, so it cannot be expanded. An increasing function of "
                "a whole score changes no decision, and can be left out"
            )
        _stop_above(space, [relative])
    return centre


def taylor(curve: Curve, centre: Poly, deviation: Chaos, spread: Size, degree: int, scope: tuple[int, ...]) -> Chaos:
    """The curve at `centre` + `deviation`, where `spread` is the size of the deviation."""
    slopes = [deviation.like({(): curve.at(k, centre).scaled(mpq(1, factorial(k)))}) for k in range(degree + 2)]
    error = together(slopes[-1].size, spread, degree + 1)
    parts, power = [deviation.like({}, error)], deviation.like({(): Poly.number(1)})
    for k in range(1, degree + 1):
        reach = most(*(together(slopes[j].size, spread, j - k) for j in range(k, degree + 1)))
        power = power.times(deviation, scope, together(error, reach, -1))
        parts.append(power.times(slopes[k], scope, error))
    return slopes[0].plus(*parts)


def _is_logarithmic(atom: object) -> bool:
    """Whether an atom of order p^0 grows like log p."""
    if not isinstance(atom, Value) or atom.curve is not atom.space.log or atom.depth:
        return False
    return any(atom.space.top(atom.centres[0], atom.space.grid[0]))


def _scale(space: Space, centre: Poly) -> Size:
    """The size of a centre. Every exponent of |mu| at which another term takes the lead must be a node of the grid."""
    sizes = set(map(space.size, centre))
    top = most(*sizes) or ()
    slopes = []
    for i, (low, high) in enumerate(pairwise(space.grid)):
        left = max(size[i : i + 2] for size in sizes)
        if left[1] < top[i + 1]:
            right = max((size[i : i + 2] for size in sizes), key=lambda ends: ends[::-1])
            raise Regrid([*space.grid, _root(low, high, left[0] - right[0], left[1] - right[1])])
        slopes.append((left[1] - left[0]) / (high - low))
    space.kinks |= {node for node, (a, b) in zip(space.grid[1:], pairwise(slopes), strict=False) if a != b}
    return top


def _stop_above(space: Space, sizes: Iterable[Size]) -> None:
    """End the grid where the first of these sizes passes order 1."""
    ends = []
    for size in sizes:
        if i := next((i for i, value in enumerate(size) if value > 0), 0):
            ends.append(_root(space.grid[i - 1], space.grid[i], size[i - 1], size[i]))
    if ends:
        # Between the first two nodes a convex size is far below its chord.
        end = min(ends)
        if end < space.grid[1] - 8:
            raise Regrid([*space.grid, space.grid[1] - 8])
        raise Regrid([*(node for node in space.grid if node < end), end])


def _root(low: mpq, high: mpq, first: mpq, last: mpq) -> mpq:
    return low + (high - low) * first / (first - last)
