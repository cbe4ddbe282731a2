"""From a bracket of a local minimum to its digits.

The digits of the argument are confirmed by values alone: the objective is higher just below and just above it.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import NotComputable
from ..digits import MAX_DIGITS
from .objective import Objective
from .survey import between

_SPARE_DIGITS = 3
_NEWTON_STEPS, _SECTIONS = 10, 12


class Minimum(NamedTuple):
    """It `is_smooth` if a parabola fits there, so that the slope vanishes."""

    argument: Fraction
    value: Fraction
    is_smooth: bool


def in_doubles(objective: Objective, lower: float, place: float, upper: float, reach: float) -> Minimum | None:
    """From a polynomial through values within `reach` of `place`. None unless that gives about ten digits."""
    nodes = np.cos(np.pi * np.arange(11) / 10)
    values = objective.doubles((place + reach * nodes).tolist())
    if not np.isfinite(values).all():
        return None
    curve: Any = np.polynomial.Chebyshev.fit(nodes, values - values[5], 7, domain=[-1, 1])
    noise = abs(curve(nodes) - values + values[5]).max() + 2e-16 * abs(values[5])
    for root in curve.deriv().roots():
        found = place + reach * root.real
        is_sharp = 4 * noise * reach < 1e-10 * abs(found) * curve.deriv(2)(root.real)
        if not root.imag and abs(root) < 1 and lower < found < upper and is_sharp:
            value = objective.doubles([found])[0]
            return Minimum(Fraction(found), Fraction(value), True) if abs(value) > 1e-8 * np.ptp(values) else None
    return None


class Descent:
    """`place` lies between `lower` and `upper`, and the objective is less there than at either."""

    def __init__(self, objective: Objective, lower: Fraction, place: Fraction, upper: Fraction) -> None:
        self._objective, self._lower, self._place, self._upper = objective, lower, place, upper
        self._working = 0

    def to_digits(self, digits: int) -> Minimum:
        """Where the value is far smaller than its changes, it needs a finer argument. It may be 0."""
        for aim in digits + _SPARE_DIGITS, 2 * digits + 20, 3 * digits + 60:
            self._working = min(max(self._working, 2 * aim + 12), MAX_DIGITS)
            is_smooth = self._narrow(aim)
            short = self._place.limit_denominator(10 ** (aim // 3))
            place = short if self._lower < short < self._upper else self._place
            value, *ends = map(self._value, (place, self._lower, self._upper))
            rise = max(ends) - value
            if rise * 10 ** (digits + 2) <= abs(value) or (not value and place == short):
                return Minimum(place, value, is_smooth)
            if abs(value) > 10**40:
                break
        if abs(value) <= 2 * rise < Fraction(1, 10**digits):
            return Minimum(place, Fraction(0), is_smooth)
        raise NotComputable(
            f"it has no best value: it jumps or is unbounded at {self._objective.variable} = {float(place):.10g}"
        )

    def _value(self, place: Fraction) -> Fraction:
        return self._objective.exact(place, self._working)

    def _narrow(self, digits: int) -> bool:
        """Until the bracket fixes `digits`. True if Newton's method did that; sections serve at a kink."""
        while (self._upper - self._lower) * 10**digits > 4 * abs(self._place):
            if (found := self._newton(digits)) is not None:
                margin = abs(found) / 10**digits
                if self._is_below(found, found - margin) and self._is_below(found, found + margin):
                    self._lower, self._place, self._upper = found - margin, found, found + margin
                    return True
            for _ in range(_SECTIONS):
                self._section(digits)
        return False

    def _newton(self, digits: int) -> Fraction | None:
        place, last = self._place, self._upper - self._lower
        for _ in range(_NEWTON_STEPS):
            width = _short(abs(place), 3) / 10 ** (digits // 2 + 3)
            below, here, above = (self._value(place + k * width) for k in (-1, 0, 1))
            if (bend := below + above - 2 * here) * 10 ** (self._working - digits) < abs(here):
                if abs(bend) * 10 ** (self._working - digits) < abs(here) and self._working < 4 * digits + 150:
                    self._working = min(self._working + digits + 20, MAX_DIGITS)
                return None
            step = width * (above - below) / (2 * bend) if bend else last
            if not (self._lower < place - step < self._upper and 3 * abs(step) < 2 * last):
                return None
            place, last = _short(place - step, digits + 10), abs(step)
            if last < width:
                return place
        return None

    def _section(self, digits: int) -> None:
        """Halves the longer side."""
        left, right = (abs(end - self._place) / max(abs(end), abs(self._place)) for end in (self._lower, self._upper))
        is_left = left > right
        new = between(self._lower if is_left else self._upper, self._place)
        # A share that is not 1/2 keeps a symmetric minimum from tying.
        new = _short(new + min(self._place - new, new * (1 if is_left == (new > 0) else -1), key=abs) / 17, digits + 15)
        if self._is_below(new, self._place):
            self._lower, self._upper = (self._lower, self._place) if is_left else (self._place, self._upper)
            self._place = new
        elif is_left:
            self._lower = new
        else:
            self._upper = new

    def _is_below(self, place: Fraction, other: Fraction) -> bool:
        """Rounding keeps the order of two values, so that only a tie needs more digits."""
        for _ in range(4):
            first, second = self._value(place), self._value(other)
            if abs(first - second) * 10 ** (self._working - 2) > abs(first):
                return first < second
            self._working = min(2 * self._working, MAX_DIGITS)
        raise NotComputable(f"it is flat near {self._objective.variable} = {float(place):.10g}, where it is best")


def _short(number: Fraction, digits: int) -> Fraction:
    exponent = (number.numerator.bit_length() - number.denominator.bit_length()) * 3 // 10
    return round(number, digits - exponent)
