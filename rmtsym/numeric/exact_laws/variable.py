"""A real random variable y with a smooth density, of which a statistic is a monotone function."""

import math
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from .working import IN_DOUBLES, Array, InBalls, Working

_MOST_STEPS = 100


class Variable:
    """`mean` and `spread` need only be rough. `sign` is that of y, or 0 if it ranges over the whole line."""

    mean: float
    spread: float
    sign = 0
    # How many integrals, one within the other, give a tail.
    integrals = 0
    method: str

    def tail(self, y: Array, side: int, work: Working) -> Array:
        """The upper tail (side 1), the lower tail (side -1) or the density (side 0), at points inside its range."""
        raise NotImplementedError

    def tail_and_density(self, y: Array, side: int, work: Working) -> tuple[Array, Array]:
        return self.tail(y, side, work), self.tail(y, 0, work)

    def chart(self, v: Array) -> tuple[Array, Array]:
        """y and dy/dv, for a coordinate v in which y rises through its bulk within a few units."""
        if not self.sign:
            return self.mean + self.spread * np.sinh(v), self.spread * np.cosh(v)
        rate = self.spread / self.mean
        y = self.mean * np.exp(rate * np.sinh(v))
        return y, y * rate * np.cosh(v)

    def quantiles(self, levels: Array, side: int) -> Array:
        """Where the tail on that `side` has these `levels`, which are at most 1/2.

        Newton's method, kept in a bracket, on log(-log tail). That is nearly straight in the chart.
        """
        from scipy.special import ndtri

        v = IN_DOUBLES.lift(np.arcsinh(-ndtri(levels.astype(float))))
        low, high, found = v - math.inf, v + math.inf, v * math.nan
        pending = np.arange(len(v))
        for _ in range(_MOST_STEPS):
            at, level = v[pending], levels[pending]
            y, slope = self.chart(side * at)
            tail, density = self.tail_and_density(y, side, IN_DOUBLES)
            depth, gap = -np.log(tail), np.log(tail / level)
            found[pending] = y + side * gap * tail / density
            low[pending], high[pending] = np.where(gap > 0, at, low[pending]), np.where(gap > 0, high[pending], at)
            most = 1 + abs(at) / 8
            trial = at + np.clip(np.log1p(gap / depth) * depth * tail / (density * slope), -most, most)
            middle = (np.maximum(low[pending], at - 2 * most) + np.minimum(high[pending], at + 2 * most)) / 2
            v[pending] = np.where((low[pending] < trial) & (trial < high[pending]), trial, middle)
            if not len(pending := pending[~(abs(gap) < 1e-8)]):
                return found
        raise NotComputable(f"the quantile at {float(levels[pending[0]]):g} lies outside the range of doubles")

    def refined(self, start: Any, level: Any, side: int, work: InBalls) -> Any:
        """One of the `quantiles`, to the digits of `work`."""
        y, stages = work.lift([start]), [work.digits]
        # A step doubles the digits, so the early ones need few.
        while stages[-1] > 30:
            stages.append(stages[-1] // 2 + 5)
        for _ in range(_MOST_STEPS):
            own = InBalls(stages.pop()) if stages else work
            with own.active():
                [tail], [density] = self.tail_and_density(y, side, own)
            gap = (tail / level).log().mid()
            y[0] = (y[0] + side * gap * tail / density).mid()
            if not stages and gap**2 < work.tolerance:
                return y[0]
        raise NotComputable("the quantile does not settle")
