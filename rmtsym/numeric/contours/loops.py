"""One closed curve round an interval of the real axis, with the trapezoid rule on it."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic

# Each loop of a nest, and each next candidate, is this much closer to the interval.
INWARDS = 0.8
_WIDEST, _CANDIDATES = 3.0, 22


class Loop(NamedTuple):
    """An ellipse with its foci at the ends of the interval, in z or else in log |z - `pole`|.

    With N nodes, a pole on the interval leaves an error of exp(-N `width`).
    """

    lower: float
    upper: float
    pole: float | None
    width: float

    @property
    def foci(self) -> tuple[float, float]:
        """Their middle, and half their distance."""
        ends = self[:2] if self.pole is None else [math.log(abs(end - self.pole)) for end in self[:2]]
        return (ends[0] + ends[1]) / 2, abs(ends[1] - ends[0]) / 2

    def inner(self, depth: int) -> "Loop":
        return self._replace(width=self.width * INWARDS**depth)

    def half_count(self, digits: float) -> int:
        return max(2, math.ceil(digits * math.log(10) / self.width / 2))


def candidates(lower: float, upper: float) -> Iterator[Loop]:
    """Cheapest first. In log |z - pole| a loop bends round a singular point near one end, or a region of growth."""
    length = upper - lower
    distances = [length * 4.0**-k for k in range(12)]
    poles = [None, *([0.0] if lower * upper > 0 else []), *(x for d in distances for x in (lower - d, upper + d))]
    for k in range(_CANDIDATES):
        loops = (Loop(lower, upper, pole, _WIDEST * INWARDS**k) for pole in poles if pole not in (lower, upper))
        yield from (loop for loop in loops if loop.pole is None or loop.foci[1] * math.sinh(loop.width) < 2)


@lru_cache(maxsize=512)
def half_rule(loop: Loop, count: int, numbers: Arithmetic) -> tuple[Any, Any]:
    """Half of the nodes, and their weights for dz/(2 pi i). The others are their conjugates."""
    middle, radius = loop.foci
    with numbers.active():
        angles = numbers.array(np.arange(1.0, 2 * count, 2)) * numbers.convert(sp.pi) / (2 * count)
        turns = numbers.exp(angles * 1j + loop.width)
        points, weights = middle + (turns + 1 / turns) * (radius / 2), (turns - 1 / turns) * radius / (4 * count)
        if loop.pole is None:
            return points, weights
        offsets = numbers.exp(points) * (1 if loop.pole < loop.lower else -1)
        return loop.pole + offsets, weights * offsets
