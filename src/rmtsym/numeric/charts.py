"""Each continuous law as the image of a variable y on the whole line, whose density is analytic and log-concave.

Whatever its scale, tails or singular ends, its bulk then lies around y = 0 and its tails are exponential or lighter.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.laws import Continuous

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

    def at(self, y: Any) -> tuple[Any, Any]:
        """The law's values at y, and the logarithm of the density of y up to a constant."""
        numbers, a, b = self.numbers, self.a, self.b
        growth = numbers.exp(y)

        def log1p(factor: Any, power: int = 1) -> Any:
            """log(1 + factor exp(power y)), where doubles would overflow."""
            if numbers is DOUBLES:
                return np.logaddexp(0, power * y + np.log(factor))
            return numbers.log1p(factor * growth**power)

        match self.law.family:
            case "student":
                x, log_density = growth, y - (a + 1) / 2 * log1p(1 / a, 2)
            case "gamma":
                x = max(a, 1) * growth
                log_density = a * y - x
            case "lognormal":
                x, log_density = numbers.exp(a) * growth, y * y / (-2 * b * b)
            case "pareto":
                x, log_density = 1 + growth / max(a, 1), y - (a + 1) * log1p(1 / max(a, self._one))
            case "uniform":
                x, log_density = a + (b - a) / (1 + 1 / growth), y - 2 * log1p(self._one)
            case _:
                x, log_density = 1 / (1 + 1 / (self._odds * growth)), a * y - (a + b) * log1p(self._odds)
        if self.law.power != 1:
            x = x ** (int(self.law.power) if self.law.power.is_Integer else self.power)
        values = self.scale * x
        return (np.clip(values, SMALLEST, LARGEST) if numbers is DOUBLES else values), log_density

    def locate(self, value: Any) -> Any:
        """The y at which the law takes `value`, or None outside the support."""
        numbers, a, b = self.numbers, self.a, self.b
        x = (value / self.scale) ** (1 / self.power)
        match self.law.family:
            case "student":
                growth = x
            case "gamma":
                growth = x / max(a, 1)
            case "lognormal":
                growth = x / numbers.exp(a)
            case "pareto":
                growth = (x - 1) * max(a, 1)
            case "uniform":
                growth = (x - a) / (b - x)
            case _:
                growth = x / (1 - x) / self._odds
        return numbers.log(growth) if 0 < growth < math.inf else None

    @property
    def _one(self) -> Any:
        return self.numbers.convert(1)

    @property
    def _odds(self) -> Any:
        return max(self.a, self._one) / max(self.b, self._one)


@lru_cache(maxsize=256)
def reach(law: Continuous, depth: float) -> tuple[float, float]:
    """The interval of y outside which the law has a mass below about exp(-depth)."""
    with DOUBLES.active():
        chart = Chart(law, DOUBLES)
        distances = min(chart.spread, 1) * np.geomspace(1, 1e12, 2000)
        # Far out, a heavy tail beyond y holds about |y| times the density at y.
        floor = chart.at(np.zeros(1))[1] - depth - np.log1p(distances)
        lower, upper = (distances[np.flatnonzero(chart.at(side * distances)[1] > floor)[-1]] for side in (-1, 1))
    return -1.02 * float(lower), 1.02 * float(upper)
