"""Arrays of intervals of doubles, rounded outwards.

Arb's balls lose the sign of [1, 1e20], and are a hundred times slower on the entries of a matrix. Here NaN stands for
a formula that is defined nowhere on its box, and the whole line for one about which nothing is known.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

EPSILON = 2.0**-52
_TINY, _HUGE = 1e-307, 1.7e308  # what underflow may hide, and what overflow exceeds
_LIBRARY = 16 * EPSILON  # the relative error that is allowed to an elementary function


class Interval:
    """`lower` is never +inf, nor `upper` -inf. Work under ``np.errstate(all="ignore")``."""

    __slots__ = ("lower", "upper")

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, self.upper = lower, upper

    @staticmethod
    def rounded(lower: Any, upper: Any, error: float = EPSILON) -> "Interval":
        """For ends that have a relative `error`. What is not negative stays so."""
        lower, upper = np.minimum(lower, _HUGE), np.maximum(upper, -_HUGE)
        return Interval(lower - error * abs(lower), upper + (error * abs(upper) + _TINY))

    @staticmethod
    def about(centre: Any, radius: Any = 0.0) -> "Interval":
        return Interval.rounded(centre - radius, centre + radius)

    @property
    @np.errstate(all="ignore")
    def middle(self) -> Any:
        return self.lower / 2 + self.upper / 2

    @property
    def radius(self) -> Any:
        return self.upper / 2 - self.lower / 2

    @property
    def sign(self) -> Any:
        """0 where it is not known."""
        return (self.lower > 0) * 1 - (self.upper < 0)

    @property
    def may_vanish(self) -> Any:
        return (self.lower <= 0) & (self.upper >= 0)

    @property
    def is_finite(self) -> Any:
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    def is_within(self, share: float) -> Any:
        """Whether it is known to this relative accuracy."""
        return self.is_finite & (self.radius <= share * abs(self.middle))

    def map(self, function: Callable[[Any], Any]) -> "Interval":
        """For a change of shape, or a choice of entries."""
        return Interval(function(self.lower), function(self.upper))

    def __neg__(self) -> "Interval":
        return Interval(-self.upper, -self.lower)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.lower, -self.upper), 0), np.maximum(-self.lower, self.upper))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.rounded(self.lower + other.lower, self.upper + other.upper)

    def __mul__(self, other: "Interval") -> "Interval":
        if self.lower.min() >= 0 and other.lower.min() >= 0:
            return Interval.rounded(self.lower * other.lower, self.upper * other.upper)
        # fmin and fmax pass over the NaN of 0 times infinity.
        corners = [a * b for a in (self.lower, self.upper) for b in (other.lower, other.upper)]
        return Interval.rounded(reduce(np.fmin, corners) - _TINY, reduce(np.fmax, corners))

    def reciprocal(self) -> "Interval":
        if self.lower.min() > 0:
            return Interval.rounded(1 / self.upper, 1 / self.lower)
        lower = np.where((self.lower < 0) & (self.upper >= 0), -np.inf, 1 / self.upper)
        return Interval.rounded(lower, np.where(self.may_vanish, np.inf, 1 / self.lower))

    def power(self, exponent: int) -> "Interval":
        if exponent < 0:
            return self.power(-exponent).reciprocal()
        if exponent < 2:
            return self if exponent else Interval.about(np.float64(1))
        square = abs(self) * abs(self)
        return square.power(exponent // 2) * self if exponent % 2 else square.power(exponent // 2)

    def rising(self, function: Callable[[Any], Any], start: float = -np.inf) -> "Interval":
        """An increasing `function`, which is defined from `start` on."""
        lower = np.where(self.upper < start, np.nan, np.maximum(self.lower, start))
        return Interval.rounded(function(lower), function(self.upper), _LIBRARY)

    def wave(self, function: Callable[[Any], Any]) -> "Interval":
        """A `function` whose values and slopes are at most 1 in size."""
        centre = function(np.nan_to_num(self.middle))
        near = Interval.about(centre, self.radius + _LIBRARY * (abs(centre) + abs(np.nan_to_num(self.middle))))
        return Interval(np.maximum(near.lower, -1), np.minimum(near.upper, 1))

    def where(self, holds: Any, other: "Interval") -> "Interval":
        return Interval(np.where(holds, self.lower, other.lower), np.where(holds, self.upper, other.upper))

    def total(self, weights: Any, axis: int) -> "Interval":
        """The sum with positive `weights`. NumPy adds pairwise along the last axis only."""
        error = EPSILON * (16 if axis == -1 else 4 + weights.size / 2)

        def bound(end: Any) -> Any:
            terms = np.minimum(end * weights, _HUGE / weights.size)
            return terms.sum(axis, keepdims=True) - error * abs(terms).sum(axis, keepdims=True)

        return Interval(bound(self.lower), _TINY - bound(-self.upper))


WHOLE_LINE = Interval(np.float64(-np.inf), np.float64(np.inf))
UNDEFINED = Interval(np.float64(np.nan), np.float64(np.nan))
