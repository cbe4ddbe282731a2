"""Means over a law, by the trapezoid rule after a double-exponential change of variable."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import NotComputable
from ..core.laws import Atoms, Continuous, Law, Signed
from ..core.program import Rule
from .charts import Chart, chart_of, reach

_REMOTE = 5
_STEEP = 3
MAX_NODES = 2_000_000


def rule(
    law: Law,
    numbers: Arithmetic,
    breaks: Iterable[Any] = (),
    fineness: float = 1.0,
    depth: float = 1.0,
    hints: Iterable[Any] = (),
) -> Rule:
    """Points and weights for means over `law`, in increasing order of the points.

    `breaks` are the values at which an integrand has a kink or a narrow peak. `hints` are those at which it changes
    over a factor of about e; they cost more points only when far from the bulk of the law. The number of points is
    proportional to `fineness`, and the tails that are dropped have mass ``10**(-depth * numbers.digits)``.
    """
    with numbers.active():
        if isinstance(law, Atoms):
            return Rule(law.values, law.probabilities) if numbers is DOUBLES else _discrete(law, numbers)
        assert isinstance(law, Continuous | Signed)
        if isinstance(law, Signed) and law != law.standard:
            shift, scale = numbers.convert(law.location), numbers.convert(law.scale)
            breaks, hints = ([(numbers.convert(value) - shift) / scale for value in part] for part in (breaks, hints))
            found = rule(law.standard, numbers, breaks, fineness, depth, hints)
            order = slice(None, None, 1 if scale > 0 else -1)
            return Rule(shift + scale * found.points[order], found.weights[order])
        chart = chart_of(law, numbers)
        cuts = [y for value in breaks if (y := chart.locate(numbers.convert(value))) is not None]
        # Under a high power, a factor of e in the value is a narrow step in y, which needs a cut wherever it lies.
        power = abs(float(law.power)) if isinstance(law, Continuous) else 1
        unit, bulk = (1 / power, []) if power > _STEEP else (1, [0])
        for y in (chart.locate(numbers.convert(value)) for value in hints):
            if y is not None and all(abs(y - cut) > _REMOTE * unit for cut in [*bulk, *cuts]):
                cuts.append(numbers.convert(round(float(y) / unit) * unit))
        return (_in_doubles if numbers is DOUBLES else _in_digits)(law, numbers, tuple(cuts), fineness, depth)


def rules(law: Continuous | Signed, numbers: Arithmetic, breaks: Any, fineness: float, depth: float) -> Rule:
    """A row of points and of weights for each row of `breaks`. A signed law must be a standard one."""
    chart, grid = chart_of(law, numbers), _Grid(law, numbers, fineness, depth)
    cuts = [[0, *(chart.locate(value) or 0 for value in row)] for row in breaks]
    cuts = np.clip(numbers.array(np.ravel(cuts)), *map(numbers.convert, grid.ends)).reshape(len(breaks), -1)
    return grid.rule(grid.split(np.sort(cuts).T[..., None]))


def peak(law: Continuous, log_integrand: Callable[[Any], Any]) -> tuple[float, float]:
    """Where a mean that is ruled by a rare event gets its value, and the logarithm of that value, roughly."""
    with DOUBLES.active():
        chart = Chart(law, DOUBLES)
        y = min(chart.spread, 1) * np.sinh(np.linspace(-20, 20, 401))
        for _ in range(5):
            points = chart.values(y)
            heights = chart.log_density(y) + log_integrand(points)
            best = int(np.nanargmax(heights[1:-1])) + 1
            y = np.linspace(y[best - 1], y[best + 1], 41)
        return float(points[best]), float(heights[best] - chart.log_density(np.zeros(1))[0])


@lru_cache(maxsize=4)
def _discrete(law: Atoms, numbers: Arithmetic) -> Rule:
    shares = {share: numbers.convert(share) for share in set(law.exact_probabilities)}
    return Rule(numbers.array(law.exact_values), np.array([shares[share] for share in law.exact_probabilities]))


def _continuous(
    law: Continuous | Signed, numbers: Arithmetic, places: tuple[Any, ...], fineness: float, depth: float
) -> Rule:
    grid = _Grid(law, numbers, fineness, depth)
    cuts = sorted({y for y in places if grid.ends[0] < y < grid.ends[1]})
    # Nodes crowd at the cuts, so the law's own bulk becomes one when it is far from all the others.
    if cuts and min(map(abs, cuts)) > 1.5 * min(2.0, grid.chart.spread):
        cuts = sorted([*cuts, numbers.convert(0)])
    return grid.rule(grid.split(cuts) if cuts else [grid.line()])


_in_doubles, _in_digits = (lru_cache(maxsize=size)(_continuous) for size in (64, 4))


class _Grid:
    """Equally spaced u, mapped to the variable y of the law's chart. Each map returns the nodes and dy/du."""

    def __init__(self, law: Continuous | Signed, numbers: Arithmetic, fineness: float, depth: float) -> None:
        self.numbers, self.chart, nats = numbers, chart_of(law, numbers), numbers.digits * math.log(10)
        self.step, self.nats = 2 * math.pi * self.chart.strip / (nats * fineness), nats + 5
        self.ends, self.width = reach(law, depth * nats), min(2.0, 5 * self.chart.spread)
        self._order = slice(None, None, -1 if isinstance(law, Continuous) and law.power < 0 else 1)

    def rule(self, pieces: list[tuple[Any, Any]]) -> Rule:
        y, lengths = (np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
        points, density = self.chart.at(y)
        weights = lengths * density
        return Rule(points[..., self._order], (weights / weights.sum(axis=-1, keepdims=True))[..., self._order])

    def split(self, cuts: Any) -> list[tuple[Any, Any]]:
        """The line in pieces. A cut is a number, or a column of them."""
        below, above = self.ray(float(np.max(cuts[0])) - self.ends[0]), self.ray(self.ends[1] - float(np.min(cuts[-1])))
        return [
            np.broadcast_arrays(cuts[0] - below[0][::-1], below[1][::-1]),
            *(self.segment(lower, upper) for lower, upper in pairwise(cuts)),
            np.broadcast_arrays(cuts[-1] + above[0], above[1]),
        ]

    def _exponentials(self, lower: float, upper: float) -> Any:
        """exp(u) for u in [lower, upper]."""
        first, last = math.floor(lower / self.step), math.ceil(upper / self.step)
        if last - first > MAX_NODES:
            raise NotComputable(f"the mean needs more than {MAX_NODES:,} points")
        if self.numbers is DOUBLES:
            return np.exp(self.step * np.arange(first, last + 1))
        ratio = self.numbers.exp(self.numbers.convert(self.step))
        return np.cumprod(np.array([ratio**first, *[ratio] * (last - first)], dtype=object))

    def line(self) -> tuple[Any, Any]:
        """y = width sinh(u)."""
        rising = self._exponentials(*(math.asinh(end / self.width) for end in self.ends))
        falling, half = 1 / rising, self.numbers.convert(self.width / 2)
        return half * (rising - falling), half * (rising + falling)

    def ray(self, length: float) -> tuple[Any, Any]:
        """y = width exp(u - exp(-u)), which starts at 0."""
        rising = self._exponentials(-math.log(self.nats), math.log(length / self.width + 2))
        falling = 1 / rising
        y = self.numbers.convert(self.width) * rising * self.numbers.exp(-falling)
        return y, y * (1 + falling)

    def segment(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        """y = lower + (upper - lower)/(1 + exp(-2 sinh(u)))."""
        length = upper - lower
        end = math.log(self.nats + math.log1p(float(np.max(length))))
        rising = self._exponentials(-end, end)
        falling = 1 / rising
        odds = self.numbers.exp(falling - rising)
        offset = length / (1 + odds)
        return lower + offset, offset * odds / (1 + odds) * (rising + falling)
