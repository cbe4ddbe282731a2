"""Proved means over a standard normal number, on a finite interval. The caller bounds what lies beyond it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.laws import Continuous
from ...numeric.enclosure.balls import Balls
from ...numeric.enclosure.means import means

# The interval is the image of this law's support, which is narrow enough for Gauss's rule from the start.
_PANEL = Continuous("uniform", (sp.Integer(3), sp.Integer(4)))


class _Identity:
    """The variable of a mean, as its own only feature."""

    breaks: Sequence[arb] = ()

    def at(self, points: Any) -> list[Any]:
        return [points]

    def around(self, boxes: Any) -> list[Any]:
        return [boxes]


def reach(digits: int, beyond: float = 0) -> sp.Integer:
    """Where the normal density is `digits` digits, and a few more, below its value at `beyond`."""
    return sp.Integer(math.ceil(math.sqrt(beyond**2 + 2 * (digits + 5) * math.log(10))))


def normal_integral(
    integrands: Callable[[Any], Sequence[Any]], lower: sp.Expr, upper: sp.Expr, count: int, balls: Balls, digits: int
) -> Any:
    """The integrals of `count` functions against the normal density. On a box, each is analytic or not finite."""
    start, length = balls.convert(lower), balls.convert(upper - lower)
    factor = length / balls.convert(2 * sp.pi).sqrt()

    def weighted(points: Any) -> list[Any]:
        nodes = (points - 3) * length + start
        density = balls.exp(nodes * nodes / -2) * factor
        return [density * each for each in integrands(nodes)]

    return np.array(means(_PANEL, _Identity(), weighted, [sp.S.Zero] * count, balls, digits))
