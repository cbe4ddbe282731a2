"""The least exponent at which one quantity alone gives signal the order of noise. Exact, piece by linear piece."""

from collections.abc import Iterator
from typing import NamedTuple

from gmpy2 import mpq

from ..region import HALF, INF, LARGEST_MEAN, RegionPoint, vanishes
from .series import REMAINDER, ExponentRange
from .signal_and_noise import ProblemExpansion

# Breakpoints are fractions with small denominators, so none lies this close to another.
_STEP = mpq(1, 10**30)


class SignalToNoise(NamedTuple):
    """The exponent of signal over noise at a point lies between `low` and `high`."""

    expansion: ProblemExpansion
    point: RegionPoint
    signal: ExponentRange
    noise: ExponentRange
    best_possible: mpq

    @staticmethod
    def at(expansion: ProblemExpansion, point: RegionPoint) -> "SignalToNoise":
        best = expansion.problem.best_possible(point)
        return SignalToNoise(expansion, point, expansion.signal(point), expansion.noise(point), best)

    @property
    def low(self) -> mpq:
        return _quotient(self.signal.low, self.noise.high)

    @property
    def high(self) -> mpq:
        high = _quotient(self.signal.high, self.noise.low)
        return max(min(high, self.best_possible), -INF) if self.best_possible < 0 else high

    @property
    def is_truncated(self) -> bool:
        """Whether a longer expansion may tell more."""
        return self.low != self.high and REMAINDER in (self.signal.doubt, self.noise.doubt)


class MinimalRate(NamedTuple):
    """The exponent of signal over noise is negative below `possible`, and not negative from `certain` on.

    None means nowhere on the axis. `doubt` is the ratio at a point between the two.
    """

    possible: mpq | None
    certain: mpq | None
    doubt: SignalToNoise | None = None
    # The axis goes on beyond the range of the expansion, and the signal is still gaining there.
    cut_short: bool = False

    @property
    def decided(self) -> bool:
        return self.possible == self.certain and not self.cut_short

    @property
    def is_truncated(self) -> bool:
        return not self.decided and self.doubt is not None and self.doubt.is_truncated


def minimal_rate(expansion: ProblemExpansion, axis: int) -> MinimalRate:
    """Along the `axis` of one of the `QUANTITIES`."""
    end = mpq(1) if axis else expansion.largest_mu
    possible, doubt, last = None, None, None
    is_blind = (expansion.is_regular or not axis) and expansion.problem.has_no_signal(RegionPoint.on_axis(axis, mpq(0)))
    if is_blind or (axis and not expansion.ring.classes.differ):
        return MinimalRate(None, None)
    for x, stop, first, second in _linear_intervals(expansion, axis, end):
        exactly = SignalToNoise.at(expansion, RegionPoint.on_axis(axis, x))
        if exactly.low >= 0:
            return MinimalRate(x if possible is None else possible, x, doubt)
        high, low = (_first_zero(x, stop, first[side], second[side]) for side in (1, 0))
        if high is not None and possible is None:
            possible, doubt = high, SignalToNoise.at(expansion, RegionPoint.on_axis(axis, (high + stop) / 2))
        if low is not None:
            return MinimalRate(possible, low, doubt)
        last = SignalToNoise.at(expansion, RegionPoint.on_axis(axis, stop - _STEP))
    gaining = last is not None and not vanishes(last.signal.high) and last.signal.doubt != REMAINDER
    return MinimalRate(possible, None, doubt, not axis and end < LARGEST_MEAN and (gaining or end < HALF))


def _linear_intervals(
    expansion: ProblemExpansion, axis: int, end: mpq
) -> Iterator[tuple[mpq, mpq, tuple[mpq, mpq], tuple[mpq, mpq]]]:
    """Intervals on which both bounds on the ratio are linear, with those bounds one and two steps in."""
    # Until the likelihood ratio's signal reaches its noise, no statistic's does.
    x = _root(mpq(0), *(expansion.problem.best_possible(RegionPoint.on_axis(axis, k * _STEP)) for k in (1, 2)))
    assert x is not None
    # Where the expansion ends at that very exponent, the ratio is followed up to it.
    x = min(x, end - HALF / 2) if x == end and expansion.problem.method else x
    nodes = [*expansion.ring.grid, mpq(0), HALF, end]
    while x < end:
        points = [RegionPoint.on_axis(axis, x + k * _STEP) for k in (1, 2)]
        first, second = (SignalToNoise.at(expansion, point) for point in points)
        bounds = ([*ratio.signal[:2], *ratio.noise[:2]] for ratio in (first, second))
        active = {pair for pair in zip(*bounds, strict=True) if abs(pair[0]) < 10**4}
        lines = {(line(points[0]), line(points[1])) for line in expansion.linear_bounds(points[0])}
        roots = (_root(x, a[0] - b[0], a[1] - b[1]) for a in active for b in lines)
        stop = min(node for node in (*nodes, *roots) if node is not None and node > x)
        yield x, stop, (first.low, first.high), (second.low, second.high)
        x = stop


def _root(x: mpq, first: mpq, second: mpq) -> mpq | None:
    """The zero of the line that has these values one and two steps after x."""
    return None if first == second else x + _STEP * (1 + first / (first - second))


def _first_zero(x: mpq, stop: mpq, first: mpq, second: mpq) -> mpq | None:
    """Where in [x, stop] a linear piece is first not negative."""
    if first >= 0:
        return x
    root = _root(x, first, second)
    return root if root is not None and x < root <= stop else None


def _quotient(signal: mpq, noise: mpq) -> mpq:
    return -INF if vanishes(signal) else INF if vanishes(noise) else min(max(signal - noise, -INF), INF)
