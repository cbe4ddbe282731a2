"""Where a small matrix that depends on one real number is singular. A repeated root changes no sign of its determinant,
so the roots are sought as eigenvalues of the matrix interpolated between neighbouring points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from . import precise

MatrixFunction = Callable[[Any], Any]


def crossings(matrices: MatrixFunction, grid: Any) -> list[tuple[float, int]]:
    """The roots within the span of `grid`, in increasing order, with their multiplicities. NaN points are left out."""
    values = matrices(grid)
    finite = np.isfinite(values).all(axis=(1, 2))
    brackets = [(grid[finite], values[finite])]
    # Each round puts two points close around each root. Six of them leave the interpolation exact to rounding.
    for _ in range(6):
        found = [(ends, pair, roots) for bracket in brackets for ends, pair, roots in _intervals(*bracket)]
        added = [np.unique(np.clip(np.add.outer(roots, [-0.025, 0.025]), 0.01, 0.99).round(3)) for *_, roots in found]
        if not found:
            return []
        points = [ends[0] + (ends[1] - ends[0]) * shares for (ends, _, _), shares in zip(found, added, strict=True)]
        inner = np.split(matrices(np.concatenate(points)), np.cumsum([len(each) for each in points])[:-1])
        brackets = [
            (np.r_[ends[0], places, ends[1]], np.concatenate([pair[:1], middle, pair[1:]]))
            for (ends, pair, _), places, middle in zip(found, points, inner, strict=True)
        ]
    merged: list[tuple[float, int]] = []
    for ends, _, roots in (interval for bracket in brackets for interval in _intervals(*bracket)):
        for root in ends[0] + (ends[1] - ends[0]) * roots:
            if merged and abs(root - merged[-1][0]) <= 1e-12 * abs(root):
                merged[-1] = (merged[-1][0], merged[-1][1] + 1)
            else:
                merged.append((float(root), 1))
    return merged


def refined(matrices: MatrixFunction, root: float, reach: float, numbers: Arithmetic) -> Any:
    """A root in doubles, to the precision of `numbers`. The matrix is analytic within `reach` of it."""

    def residual(place: Any) -> Any:
        # The inverse has a simple pole even at a repeated root.
        matrix = matrices(np.array([place]))[0]
        probe = np.cos(np.arange(1, len(matrix) + 1) ** 2.0)[:, None]
        if numbers is DOUBLES:
            return 1 / (probe.T @ np.linalg.solve(matrix, probe))[0, 0] if np.linalg.det(matrix) else 0
        value = 1 / (probe.T @ precise.solve(matrix, probe.astype(object)))[0, 0]
        return value if numbers.isfinite(value) else 0

    before, place = numbers.convert(root + 1e-7 * reach), numbers.convert(root)
    earlier = residual(before)
    for _ in range(30):
        value = residual(place)
        step = value * (place - before) / (earlier - value) if value != earlier else 0
        before, earlier, place = place, value, place + step
        if abs(step) <= max(numbers.epsilon**0.75 * reach, 8 * numbers.epsilon * abs(place)):
            return place
    raise NotComputable("a root of the spike equation could not be refined: it is too close to another, or to the bulk")


def _intervals(points: Any, values: Any) -> list[tuple[Any, Any, Any]]:
    """The neighbouring points between which there are roots: their places, their matrices, and the roots as shares."""
    found = []
    for k in range(len(points) - 1):
        if np.linalg.det(values[k]):
            rates = np.linalg.eigvals(np.linalg.solve(values[k], values[k] - values[k + 1]))
            # A root exactly at a point belongs to the interval before it.
            least = 1 if np.linalg.det(values[k + 1]) else 1 - 1e-9
            roots = np.sort(1 / rates[(rates.real >= least) & (abs(rates.imag) <= 0.1 * rates.real)].real)
            if roots.size:
                found.append((points[k : k + 2], values[k : k + 2], roots))
    return found
