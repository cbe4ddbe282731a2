"""A continuous law as weighted points on a contour below the real axis.

A mean such as E[1/(w - t)] is then as easy for a real w inside the support as for any other w above the axis.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gmpy2
import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.errors import NotComputable
from ...core.program import Program, Rule
from ..digits import Effort
from ..precision import Multiprecision
from ..roots import increasing_root

_MAX_NODES = 300_000
_FARTHEST = 20_000
_ROUGH = Multiprecision(20)


@dataclass(frozen=True)
class DensityPiece:
    """The mass ``density d(variable)`` between `lower` and `upper`, placed at `value`.

    Both expressions are analytic there, and `value` is positive and monotone. The variable y fills the whole line:
    it is the logarithm of the distance to `lower`, or the log-odds of the position if `upper` is finite.
    """

    variable: sp.Symbol
    lower: sp.Expr
    upper: sp.Expr
    density: sp.Expr
    value: sp.Expr
    _contours: dict[Effort, Rule] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        """The values at `lower` and at `upper`."""
        return _limit(self.value, self.variable, self.lower, "+"), _limit(self.value, self.variable, self.upper, "-")

    def real_rule(self, effort: Effort) -> Rule:
        """Double-exponential nodes, for a w outside the support."""
        nats = effort.numbers.digits * math.log(10)
        centre, spread = self._bulk
        width, step = min(2.0, 5 * spread), 2.5 / (nats * effort.fineness)
        first, last = (math.asinh((end - centre) / width) for end in self._reach(nats * effort.depth))
        with effort.numbers.active():
            rising = effort.numbers.exp(_grid(first, last, step))
            return self._rule(centre + (rising - 1 / rising) * (width / 2), (rising + 1 / rising) * (width / 2) * step)

    def complex_rule(self, effort: Effort) -> Rule:
        """Equally spaced nodes on a line Im y = constant, for any w on or above the real axis."""
        if effort not in self._contours:
            nats = effort.numbers.digits * math.log(10)
            step = 2 * math.pi * abs(self._angle) / (nats * effort.fineness)
            with effort.numbers.active():
                y = _grid(*self._reach(1.3 * nats * effort.depth), step) + complex(0, self._angle)
                self._contours[effort] = self._rule(y, step)
        return self._contours[effort]

    def height(self, places: Any, numbers: Arithmetic) -> tuple[Any, Any]:
        """The density of the value at `places` strictly between the ends, and its logarithmic derivative."""
        direction = 1 if self.ends[0] < self.ends[1] else -1

        def excess(y: Any) -> tuple[Any, Any]:
            position, speed = self._position(y, numbers)
            value, slope = self._local[0](numbers, position)
            return direction * numbers.log(value / places), direction * speed * slope / value

        y = increasing_root(excess, 0 * places + self._bulk[0], -300, 300, numbers)
        wide = Multiprecision(numbers.digits)  # the factors of a density overflow in doubles
        with wide.active():
            y = wide.array(y)
            density, decay = self._local[1](wide, self._position(y, wide)[0])
            return (direction * density + 0 * y).astype(places.dtype), (decay + 0 * y).astype(places.dtype)

    @cached_property
    def _local(self) -> tuple[Program, Program]:
        slope = self.value.diff(self.variable)
        decay = sp.log(self.density / slope).diff(self.variable) / slope
        return Program([self.value, slope], [self.variable]), Program([self.density / slope, decay], [self.variable])

    def _position(self, y: Any, numbers: Arithmetic) -> tuple[Any, Any]:
        """The variable at y, and its derivative."""
        lower, growth = numbers.convert(self.lower), numbers.exp(y)
        if self.upper == sp.oo:
            return lower + growth, growth
        offset = (numbers.convert(self.upper) - lower) * growth / (1 + growth)
        return lower + offset, offset / (1 + growth)

    def _rule(self, y: Any, lengths: Any) -> Rule:
        values, densities = self._at(y, math.ceil(gmpy2.get_context().precision / 3.3))
        return Rule(+values, densities * lengths)

    @cached_property
    def _program(self) -> Program:
        return Program([self.value, self.density], [self.variable])

    def _at(self, y: Any, digits: int = 20) -> tuple[Any, Any]:
        """The values at y, and the density of y."""
        # The distance to a finite end is about exp(-|y|), and takes that many more digits unless the end is 0.
        lost = max(0 if self.lower == 0 else -y[0].real, 0 if self.upper == sp.oo else y[-1].real, 0)
        numbers = Multiprecision(digits + 10 + int(lost / 2.3))
        with numbers.active():
            position, slope = self._position(y, numbers)
            values, densities = self._program(numbers, position)
            return values + 0 * slope, densities * slope

    def _heights(self, y: np.ndarray) -> np.ndarray:
        """The logarithm of the density of y."""
        densities = self._at(_ROUGH.array(y))[1]
        heights = np.array([float(gmpy2.log(abs(density))) for density in densities])
        return np.where(heights < np.inf, heights, -np.inf)

    @cached_property
    def _bulk(self) -> tuple[float, float]:
        """The mode of y, and the width of the density around it."""
        y = np.sinh(np.linspace(-6.5, 6.5, 53))
        for _ in range(30):
            heights = self._heights(y)
            peak = int(np.clip(np.argmax(heights), 1, len(y) - 2))
            drop = 2 * heights[peak] - heights[peak - 1] - heights[peak + 1]
            if drop < 0.5:
                return float(y[peak]), min(1.0, float(y[peak + 1] - y[peak]) / math.sqrt(max(drop, 1e-9)))
            y = np.linspace(y[peak - 1], y[peak + 1], 9)
        raise NotComputable("the law is too narrow to be told from an atom")

    def _reach(self, depth: float) -> tuple[float, float]:
        """The interval of y outside which the density is below exp(-depth) of its peak."""
        centre, spread = self._bulk
        floor = self._heights(np.array([centre]))[0] - depth
        ends = []
        for side in (-1, 1):
            distance = 4 * spread
            while self._heights(np.array([centre + side * distance]))[0] > floor:
                distance *= 1.15
                if distance > _FARTHEST + 10 * depth:
                    raise NotComputable("a tail of the law is too heavy to integrate")
            ends.append(centre + side * distance)
        return ends[0], ends[1]

    @cached_property
    def _angle(self) -> float:
        """Half the height of a strip in which the density is analytic and tame, and the values stay below the axis."""
        first, last = self.ends
        height = math.copysign(min(1.3, 2 * self._bulk[1]), -1 if first < last else 1)
        with _ROUGH.active():
            mass = self.real_rule(Effort(_ROUGH)).weights.sum()
            for _ in range(14):
                step = abs(height) / 4
                rule = self._rule(_grid(*self._reach(20), step) + complex(0, height), step)
                # A singularity inside the strip, or near its side, spoils the mass.
                tame = abs(rule.weights.sum() - mass) < 1e-2 * mass and abs(rule.weights).sum() < 20 * mass
                if tame and all(point.imag <= 0 for point in rule.points):
                    return height / 2
                height *= 0.7
        raise NotComputable("the law has a singularity too close to its support")


def _grid(first: float, last: float, step: float) -> np.ndarray:
    if (last - first) / step > _MAX_NODES:
        raise NotComputable(f"at this precision the law needs more than {_MAX_NODES:,} points; ask for fewer digits")
    return np.arange(math.floor(first / step), math.ceil(last / step) + 1).astype(object) * gmpy2.mpfr(step)


def _limit(expr: sp.Expr, variable: sp.Symbol, end: sp.Expr, side: str) -> sp.Expr:
    value = expr.xreplace({variable: end})
    if value.is_extended_real:
        return value
    exact = {number: sp.Rational(number) for number in expr.atoms(sp.Float) | sp.S(end).atoms(sp.Float)}
    return sp.limit(expr.xreplace(exact), variable, sp.S(end).xreplace(exact), side)
