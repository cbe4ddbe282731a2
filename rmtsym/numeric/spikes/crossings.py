"""Where a small matrix that depends on one real number is singular. A repeated root changes no sign of its determinant,
so the roots are sought as eigenvalues of the matrix interpolated between neighbouring points."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable

MatrixFunction = Callable[[Any], Any]
_MOST_POINTS = 5000


class Bracket(NamedTuple):
    """Two neighbouring points, their matrices, and the roots between them as shares of the way.

    It is narrowed until its width is at most `enough`.
    """

    ends: Any
    matrices: Any
    shares: Any
    enough: float

    @property
    def width(self) -> float:
        return float(self.ends[1] - self.ends[0])


def crossings(matrices: MatrixFunction, grid: Any) -> list[tuple[float, int]]:
    """The roots within the span of `grid`, in increasing order, with their multiplicities. NaN points are left out."""
    brackets, narrow = _brackets(grid, matrices(grid)), []
    while True:
        narrow += [bracket for bracket in brackets if bracket.width <= bracket.enough]
        brackets = [bracket for bracket in brackets if bracket.width > bracket.enough]
        if not brackets:
            break
        # Two points close around each root usually trap it, and the midpoint makes sure of progress.
        shares = (np.r_[0.5, bracket.shares - 0.02, bracket.shares + 0.02].clip(0.01, 0.99) for bracket in brackets)
        points = [b.ends[0] + b.width * np.unique(each.round(3)) for b, each in zip(brackets, shares, strict=True)]
        inner = np.split(matrices(np.concatenate(points)), np.cumsum([len(each) for each in points])[:-1])
        if not all(np.isfinite(each).all() for each in inner):
            raise NotComputable("the spike equation has no value next to one of its roots")
        brackets = [
            found
            for (ends, pair, _, enough), places, middle in zip(brackets, points, inner, strict=True)
            for found in _brackets(
                np.r_[ends[0], places, ends[1]], np.concatenate([pair[:1], middle, pair[1:]]), enough
            )
        ]
    merged: list[tuple[float, int]] = []
    for root in sorted(bracket.ends[0] + bracket.width * share for bracket in narrow for share in bracket.shares):
        if merged and abs(root - merged[-1][0]) <= 1e-12 * abs(root):
            merged[-1] = (merged[-1][0], merged[-1][1] + 1)
        else:
            merged.append((float(root), 1))
    return merged


def refined(matrices: MatrixFunction, root: float, reach: float, numbers: Arithmetic) -> Any:
    """A root in doubles, to the precision of `numbers`. The matrix is analytic within `reach` of it."""

    def residual(place: Any) -> Any:
        # The inverse has a simple pole even at a repeated root.
        matrix = matrices(np.array([place]))
        probe = np.cos(np.arange(1, matrix.shape[-1] + 1) ** 2.0).astype(matrix.dtype)
        value = 1 / (probe @ numbers.solve(matrix, probe[None, :, None])[0, :, 0])
        return value if numbers.isfinite(value) else 0

    before, place = numbers.convert(root + 1e-7 * reach), numbers.convert(root)
    earlier = residual(before)
    for _ in range(30):
        value = residual(place)
        step = value * (place - before) / (earlier - value) if value != earlier else 0
        step = step.real  # the matrix may be complex
        before, earlier, place = place, value, place + step
        if abs(step) <= max(numbers.epsilon**0.75 * reach, 8 * numbers.epsilon * abs(place)):
            return place
        if abs(place - root) > reach:
            break
    raise NotComputable("a root of the spike equation could not be refined: it is too close to another, or to the bulk")


def winding(matrices: MatrixFunction, corners: Any) -> int:
    """How often the determinant turns round 0 along a closed polygon, which is halved until the matrix moves little."""
    points, values = np.r_[corners, corners[0]], matrices(np.r_[corners, corners[0]])
    for _ in range(60):
        if not np.isfinite(values).all() or not np.linalg.det(values).all() or len(points) > _MOST_POINTS:
            break
        ratios = np.linalg.eigvals(np.linalg.solve(values[:-1], values[1:])) + 0j
        coarse = np.flatnonzero(abs(np.log(ratios)).max(axis=1) > 0.5)
        if not coarse.size:
            return round(np.angle(ratios).sum() / (2 * np.pi))
        middles = (points[coarse] + points[coarse + 1]) / 2
        points = np.insert(points, coarse + 1, middles)
        values = np.insert(values, coarse + 1, matrices(middles), axis=0)
    raise NotComputable("the outliers of this matrix, which is not Hermitian, could not be counted")


def _brackets(points: Any, values: Any, enough: float | None = None) -> list[Bracket]:
    finite = (abs(values) < 1e200).all(axis=(1, 2))  # and so is what elimination makes of them
    points, values, found = points[finite], values[finite], []
    regular = np.linalg.slogdet(values).sign != 0
    starts = np.flatnonzero(regular[:-1])
    rates = np.linalg.eigvals(np.linalg.solve(values[starts], values[starts] - values[starts + 1]))
    # A root exactly at a point belongs to the interval before it.
    least = np.where(regular[starts + 1, None], 1, 1 - 1e-9)
    is_root = (rates.real >= least) & (abs(rates.imag) <= 0.1 * rates.real)
    for row in np.flatnonzero(is_root.any(axis=1)):
        ends, pair = (array[starts[row] : starts[row] + 2] for array in (points, values))
        width = enough or max(1e-7 * (ends[1] - ends[0]), 1e-12 * abs(ends).max())
        found.append(Bracket(ends, pair, 1 / rates[row, is_root[row]].real, width))
    return found
