"""The tails, quantiles and moments of a monotone function of one variable, as doubles or to digits."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ..digits import Digits
from ..evaluate import evaluate
from ..real_arrays import fraction
from .chain import Chain
from .constants import sign
from .variable import Variable
from .working import IN_DOUBLES, Array, InBalls, Working, long_doubles, trapezoid

_GUARD_DIGITS = 10


def as_double(value: Any) -> float:
    """Refuses a finite value that would overflow."""
    if not math.isfinite(double := float(value)):
        raise NotComputable("the result is past the range of doubles: ask for digits=, or take the logarithm")
    return double


class Cancels(NotComputable):
    """A result needs more spare digits."""


class Distribution:
    """A side is 1 for the upper tail, -1 for the lower, and 0 for the density.

    It works with `spare` digits beyond the usual guard, and the numbers in it must have those too.
    """

    def __init__(self, variable: Variable, chain: Chain, digits: int | None, spare: int) -> None:
        self.variable, self._chain, self._digits, self._spare = variable, chain, digits, spare
        self.support = chain.rough_ends
        self._work = InBalls((digits or IN_DOUBLES.digits) + _GUARD_DIGITS + spare)

    def _require_share(self, part: Any, whole: Any) -> None:
        """That `part`, whose error is relative to the `whole`, has lost no more digits than are to spare."""
        if self._digits and not abs(part) * 10 ** (_GUARD_DIGITS + self._spare - 3) >= abs(whole):
            raise Cancels(f"the result cancels, and may be 0: it could not be confirmed to {self._digits} digits")

    def _unit(self, y: Array) -> Any:
        """The error of y that matters: near an end of its range, a relative one."""
        return abs(y) if self.variable.sign else min(self.variable.spread, 1) + abs(y) / 16

    def _presented(self, ball: Any) -> Any:
        if self._digits is None:
            return as_double(ball)
        if not ball.is_exact() and not ball.rel_accuracy_bits() > (self._digits + 2) * math.log2(10):
            raise Cancels(f"the result cancels, and could not be confirmed to {self._digits} digits")
        return Digits(ball.mid().str(self._digits, radius=False, more=True) if ball != 0 else "0")

    @np.errstate(all="ignore")
    def tails(self, points: Array, side: int) -> Array:
        if self._digits or points.dtype == object:
            return np.array([self._tail(point, side) for point in points], dtype=object if self._digits else float)
        low, high = self.support
        inside = (low < points) & (points < high)
        if inside.all():
            return self._inside(*self._chain.in_doubles(points, True, self._unit), side)
        found = (points <= low if side > 0 else points >= high).astype(float) * abs(side)
        found[inside] = self.tails(points[inside], side) if inside.any() else 0
        for end in filter(math.isfinite, self.support):
            if (at_end := points == end).any():
                found[at_end] = self._tail(end, side)
        return found

    def _inside(self, y: Array, slopes: Array, side: int) -> Array:
        found = self.variable.tail(y, side * self._chain.direction, IN_DOUBLES)
        return np.minimum(found, 1).astype(float) if side else np.where(found > 0, found * abs(slopes), 0).astype(float)

    def _tail(self, point: Any, side: int) -> Any:
        """At one point, which is taken exactly."""
        x = point if abs(point) == math.inf else fraction(point, decimal=bool(self._digits))
        for end, outward in zip(self._chain.ends, (-1, 1), strict=True):
            if outward * x == math.inf or (end.is_finite and outward * sign(sp.S(x) - end) >= 0):
                value = int(side == -outward)
                return Digits(str(value)) if self._digits else float(value)
        work = self._work
        y, slope = self._chain.in_balls(lambda own: np.array([own.number(x)]), True, self._unit, work.digits)
        with work.active():
            if not self._digits:
                return self._inside(long_doubles(y), long_doubles(slope), side)[0]
            self._require_share(self._unit(y)[0], slope[0] * work.number(x))
            [value] = self.variable.tail(y, side * self._chain.direction, work)
            return self._presented(value if side else value * abs(slope[0]))

    @np.errstate(all="ignore")
    def quantiles(self, levels: Array, side: int) -> Array:
        if self._digits:
            levels = np.array([fraction(level, decimal=True) for level in levels])
        found = np.empty(len(levels), dtype=object if self._digits else float)
        for own, small, chosen in ((side, levels, levels <= 0.5), (-side, 1 - levels, levels > 0.5)):
            if (at_end := chosen & (small == 0)).any():
                found[at_end] = self._end(own)
            if (inside := chosen & (small != 0)).any():
                inner = own * self._chain.direction
                y = self.variable.quantiles(small[inside].astype(float), inner)
                if self._digits:
                    found[inside] = [self._refined(*pair, inner) for pair in zip(y, small[inside], strict=True)]
                else:
                    found[inside] = self._chain.in_doubles(y, False, abs)[0]
                    as_double(abs(found[inside]).max())
        return found

    def _end(self, side: int) -> Any:
        end = self._chain.ends[side > 0]
        if not self._digits:
            return self.support[side > 0]
        return evaluate(end, {}, self._digits) if end.is_finite else Digits(str(float(end)))

    def _refined(self, start: Any, level: Fraction, side: int) -> Any:
        with self._work.active():
            y = self.variable.refined(start, self._work.number(level), side, self._work)
            [x], [slope] = self._chain.in_balls(lambda _: np.array([y]), False, abs, self._work.digits)
            self._require_share(x, 0 if y == 0 else slope * self._unit(y))
            return self._presented(x)

    @np.errstate(all="ignore")
    def moment(self, centre: Any, order: int) -> Any:
        """By quadrature. Without a `centre` it is about the mean."""
        work: Working = self._work if self._digits else IN_DOUBLES

        def mean_of(centre: Any, exponent: int) -> Any:
            def integrand(v: Array) -> Array:
                y, slope = self.variable.chart(v)
                density = self.variable.tail(y, 0, work)
                faint = density < 1e-200 if work.is_doubles else np.zeros(len(v), dtype=bool)
                if (live := density != 0).any():
                    density[live] *= (self._chain.at(y[live], work) - centre) ** exponent * slope[live]
                remote.append(abs(density[faint]).sum())
                peaks.append(abs(density).max())
                return density

            remote, peaks = list[Any](), list[Any]()
            try:
                total = trapezoid(integrand, 0, 0.125, work)
            except NotComputable as error:
                raise NotComputable(f"the moment has no closed form, and may not exist: {error}") from None
            # One that does not exist is cut off where the density underflows.
            if not sum(remote) <= 1e-20 * max(peaks):
                raise NotComputable("the moment has no closed form, and may not exist: its integrand decays too slowly")
            self._require_share(total, max(peaks))
            return total

        with self._work.active():
            return self._presented(mean_of(mean_of(0, 1) if centre is None else centre, order))
