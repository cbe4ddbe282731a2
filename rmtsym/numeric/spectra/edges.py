"""Every edge of the support. Its complement is the image of the real windows in which the inverse map increases.

Between two parts of the measure x' is concave, so each gap of the measure holds at most one window.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import DOUBLES
from ..roots import increasing_root
from .maps import CompoundPoisson, InverseMap
from .measure import LARGEST, SMALLEST


class Windows(NamedTuple):
    """For each gap that is nearly or fully open: its index, the w at which x' peaks, and the window's two ends."""

    gaps: np.ndarray
    peaks: Any
    ends: Any
    open: np.ndarray


def gaps_between(lower: Any, upper: Any) -> Any:
    """The intervals that the blocks [lower, upper] leave uncovered, as rows."""
    order = np.argsort(lower)
    starts = np.concatenate([[-np.inf], np.maximum.accumulate(upper[order])])
    stops = np.concatenate([lower[order], [np.inf]])
    return np.column_stack([starts, stops])


def windows(curve: InverseMap, gaps: Any, guess: Windows | None = None) -> Windows:
    """The windows of `curve`, whose rule is real. In multiprecision, `guess` is the answer in doubles."""
    numbers = curve.numbers
    index = _candidates(curve, gaps) if guess is None else guess.gaps
    lower, upper = gaps[index].T
    inner = (lower > -np.inf) & (upper < np.inf)
    peaks = np.where(lower > -np.inf, upper, lower)
    heights = np.ones(len(index), peaks.dtype)
    if inner.any():
        start = None if guess is None else guess.peaks[inner]
        peaks[inner] = _peaks(curve, lower[inner], upper[inner], start)
        heights[inner] = curve.jet(peaks[inner]).slope
    kept = heights > -1e-9
    index, peaks, is_open = index[kept], peaks[kept], heights[kept] > 64 * numbers.epsilon
    ends = gaps[index]
    rows, sides = np.nonzero(is_open[:, None] & (abs(ends) < np.inf))
    start = None if guess is None else guess.ends[kept][rows, sides]
    ends[rows, sides] = _crossings(curve, ends[rows, sides], 1 - 2 * sides, peaks[rows], start)
    return Windows(index, peaks, ends, is_open)


def _candidates(curve: InverseMap, gaps: np.ndarray) -> np.ndarray:
    """The gaps that the nearest mass on each side does not close by itself."""
    lower, upper = gaps.T
    order = np.argsort(curve.rule.points)
    points, roots = curve.rule.points[order], np.cbrt(curve.sigma[order])
    right = np.clip(np.searchsorted(points, upper), 1, len(points) - 1)
    closed = (roots[right - 1] + roots[right]) ** 3 > (1 + 1e-8) * (points[right] - points[right - 1]) ** 2
    return np.flatnonzero((lower < upper) & (~closed | np.isinf(upper - lower)))


def _peaks(curve: InverseMap, lower: Any, upper: Any, start: Any) -> Any:
    """Where x'' changes sign, sought by the log-odds of the position in the gap."""
    numbers, width = curve.numbers, upper - lower

    def place(y: Any) -> Any:
        return lower + width / (1 + numbers.exp(-y))

    def falling(y: Any) -> tuple[Any, Any]:
        w = place(y)
        third, fourth = curve.sums(w, None, None, curve.sigma, curve.sigma)
        return -third, 3 * fourth * (w - lower) * (upper - w) / width

    y = 0 * width if start is None else numbers.log(abs((start - lower) / (upper - start)))
    bounds = [numbers.log(np.maximum(_resolution(curve, end) / width, numbers.epsilon**8)) for end in (lower, upper)]
    return place(increasing_root(falling, y, np.minimum(bounds[0], 0), np.maximum(-bounds[1], 0), numbers))


def _crossings(curve: InverseMap, poles: Any, directions: np.ndarray, peaks: Any, start: Any) -> Any:
    """The roots of x' between the poles and the peaks, sought by the logarithm of the distance to the pole.

    If x' is positive up to the pole, or to within rounding of it, the window ends there.
    """
    numbers = curve.numbers
    directions = directions.astype(poles.dtype)

    def rising(y: Any) -> tuple[Any, Any]:
        offsets = directions * numbers.exp(y)
        second, third = curve.sums(poles + offsets, None, curve.sigma, curve.sigma)
        return -numbers.log(second), 2 * third * offsets / second

    nearest = _resolution(curve, poles)
    farthest = np.maximum(np.minimum(abs(peaks - poles), LARGEST), nearest)
    distances = np.minimum(abs(poles) + (poles == 0), farthest / 2) if start is None else abs(start - poles)
    first, least, greatest = map(numbers.log, (np.maximum(distances, nearest), nearest, farthest))
    y = increasing_root(rising, first, least, greatest, numbers)
    roots = poles + directions * numbers.exp(y)
    if isinstance(curve, CompoundPoisson):
        # x'(0) = 1 - r exactly, so these windows end at w = x = 0.
        at_pole = (poles == 0) & bool(curve.parameter <= 1)
        roots[at_pole | ((abs(roots) < 1e-9 * abs(poles)) & (curve.parameter == 1))] = numbers.convert(0)
    return roots


def _resolution(curve: InverseMap, poles: Any) -> Any:
    """The least distance from a pole that the numbers can hold."""
    epsilon = curve.numbers.epsilon
    return np.where(poles == 0, SMALLEST if curve.numbers is DOUBLES else epsilon**6, 4 * epsilon * abs(poles))
