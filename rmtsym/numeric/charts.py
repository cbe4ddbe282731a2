"""Each continuous law as the image of a variable y on the whole line, whose density is analytic and log-concave.

Whatever its scale, tails or singular ends, its bulk then lies around y = 0 and its tails are exponential or lighter.
"""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.laws import Continuous, Signed

# Doubles stop at these values, so that their squares stay finite. The mass beyond them is kept.
SMALLEST, LARGEST = 1e-140, 1e140


class Chart:
    """The law in the variable y, in one number type."""

    def __init__(self, law: Continuous, numbers: Arithmetic) -> None:
        self.law, self.numbers = law, numbers
        self.a, self.b = numbers.convert(law.parameters[0]), numbers.convert(law.parameters[-1])
        self.scale, self.power = numbers.convert(law.scale), numbers.convert(law.power)

    @property
    def spread(self) -> float:
        """The width in y of the density's narrowest feature."""
        a, b = float(self.a), float(self.b)
        match self.law.family:
            case "gamma":
                return max(a, 1) ** -0.5
            case "lognormal":
                return b
            case "beta":
                return math.sqrt(1 / max(a, 1) + 1 / max(b, 1))
        return 1.0

    @property
    def strip(self) -> float:
        """The typical d in the error exp(-2 pi d/h) of a step h. It is less where a tail is doubly exponential in y."""
        return 0.31 if self.law.family == "gamma" and self.a < 30 else 0.5

    def at(self, y: Any) -> tuple[Any, Any]:
        """The law's values at y, and the density of y up to a constant."""
        numbers, growth = self.numbers, self.numbers.exp(y)
        if numbers is not DOUBLES and self._algebraic:
            rise, factor, degree, fall = self._algebraic
            if rise.is_Integer and (2 * fall).is_Integer and fall < 100:
                # Products and a square root cost far less than a logarithm and an exponential.
                base = 1 + numbers.convert(factor) * growth**degree
                below = base ** int(fall) if fall.is_Integer else numbers.sqrt(base) ** int(2 * fall)
                return self._values(growth), growth ** int(rise) / below
        log_density = self.log_density(y, growth)
        return self._values(growth), numbers.exp(log_density - log_density.max())

    def values(self, y: Any) -> Any:
        return self._values(self.numbers.exp(y))

    def log_density(self, y: Any, growth: Any = None) -> Any:
        numbers = self.numbers
        if self.law.family == "lognormal":
            return y * y / (-2 * self.b * self.b)
        growth = numbers.exp(y) if growth is None else growth
        if not self._algebraic:
            return self.a * y - max(self.a, 1) * growth
        rise, factor, degree, fall = map(numbers.convert, self._algebraic)
        if numbers is DOUBLES:  # where exp(y) may overflow
            return rise * y - fall * np.logaddexp(0, degree * y + np.log(factor))
        return rise * y - fall * numbers.log1p(factor * growth ** int(degree))

    @cached_property
    def _algebraic(self) -> tuple[sp.Expr, sp.Expr, int, sp.Expr] | None:
        """(r, k, d, f) if the density is exp(r y)/(1 + k exp(d y))**f."""
        a, b, one = self.law.parameters[0], self.law.parameters[-1], sp.S.One
        match self.law.family:
            case "student":
                return one, 1 / a, 2, (a + 1) / 2
            case "pareto":
                return one, 1 / max(a, one), 1, a + 1
            case "uniform":
                return one, one, 1, 2 * one
            case "beta":
                return a, max(a, one) / max(b, one), 1, a + b
        return None

    @cached_property
    def _frame(self) -> tuple[Any, Any, Any]:
        """The ends of the family's own variable, and k: its excess, or its odds if it is bounded, is k exp(y)."""
        a, b, one = self.a, self.b, self.numbers.convert(1)
        match self.law.family:
            case "student":
                return 0, math.inf, one
            case "gamma":
                return 0, math.inf, max(a, one)
            case "lognormal":
                return 0, math.inf, self.numbers.exp(a)
            case "pareto":
                return 1, math.inf, 1 / max(a, one)
            case "uniform":
                return a, b, one
        return 0, 1, max(a, one) / max(b, one)

    def _values(self, growth: Any) -> Any:
        lower, upper, k = self._frame
        x = lower + (k * growth if upper == math.inf else (upper - lower) / (1 + 1 / (k * growth)))
        if self.law.power != 1:
            x = x ** (int(self.law.power) if self.law.power.is_Integer else self.power)
        return np.clip(self.scale * x, SMALLEST, LARGEST) if self.numbers is DOUBLES else self.scale * x

    def locate(self, value: Any) -> Any:
        """The y at which the law takes `value`, or None outside the support."""
        lower, upper, k = self._frame
        x = (value / self.scale) ** (1 / self.power)
        growth = (x - lower) / (1 if upper == math.inf else upper - x) / k
        return self.numbers.log(growth) if 0 < growth < math.inf else None


class SymmetricChart:
    """The standard normal law in its own variable y, and Student's as that of sinh(y)."""

    spread, strip = 1.0, 0.5

    def __init__(self, law: Signed, numbers: Arithmetic) -> None:
        self.numbers = numbers
        self.degrees = None if law.is_normal else numbers.convert(law.size.parameters[0])

    def at(self, y: Any) -> tuple[Any, Any]:
        return self.values(y), self.numbers.exp(self.log_density(y))

    def values(self, y: Any) -> Any:
        if self.degrees is None:
            return y
        half = self.numbers.tanh(y / 2)  # which keeps the digits of a small y
        x = half * (1 + (self.numbers.exp(y) + self.numbers.exp(-y)) / 2)
        return np.clip(x, -LARGEST, LARGEST) if self.numbers is DOUBLES else x

    def log_density(self, y: Any) -> Any:
        if self.degrees is None:
            return y * y / -2
        # The density of y is cosh(y) (1 + sinh(y)**2/degrees)**(-(degrees + 1)/2), here without overflow.
        numbers, size = self.numbers, abs(y)
        near = np.minimum(size, numbers.convert(4 * numbers.digits))
        logarithm = numbers.log1p(self.values(near) ** 2 / self.degrees) + 2 * (size - near)
        return size + numbers.log1p(numbers.exp(-2 * size)) - (self.degrees + 1) / 2 * logarithm

    def locate(self, value: Any) -> Any:
        if self.degrees is None:
            return value
        size = self.numbers.log1p(abs(value) + value * value / (1 + self.numbers.sqrt(1 + value * value)))
        return size if value > 0 else -size


def chart_of(law: Continuous | Signed, numbers: Arithmetic) -> Chart | SymmetricChart:
    """A signed law must be a standard one."""
    return SymmetricChart(law, numbers) if isinstance(law, Signed) else Chart(law, numbers)


@lru_cache(maxsize=256)
def reach(law: Continuous | Signed, depth: float) -> tuple[float, float]:
    """The interval of y outside which the law has a mass below about exp(-depth)."""
    with DOUBLES.active():
        chart = chart_of(law, DOUBLES)
        distances = min(chart.spread, 1) * np.geomspace(1, 1e12, 2000)
        # Far out, a heavy tail beyond y holds about |y| times the density at y.
        floor = chart.log_density(np.zeros(1)) - depth - np.log1p(distances)
        lower, upper = (distances[np.flatnonzero(chart.log_density(side * distances) > floor)[-1]] for side in (-1, 1))
    return -1.02 * float(lower), 1.02 * float(upper)
