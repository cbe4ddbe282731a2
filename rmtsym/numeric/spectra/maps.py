"""Inverse maps x(w) = w + constant + (integral of d sigma(t)/(w - t)), with sigma a positive measure.

Such a map takes a region of the upper half-plane, in which |x'(w) - 1| <= 1, one to one onto the upper half-plane. The
Stieltjes transform at z is a function of the w there with x(w) = z. Each formula holds for any number type.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import Arithmetic
from ...core.program import Rule

# Entries of a points-by-nodes array. From 128 KiB on, each temporary array takes fresh pages, at twice the cost.
_BLOCK = 7_000


class Jet(NamedTuple):
    """x(w), its first two derivatives, and the size of the terms that were added to make x."""

    value: Any
    slope: Any
    curvature: Any
    size: Any


@dataclass(frozen=True)
class InverseMap:
    """A map whose means are sums over `rule`, and whose `parameter` is exact."""

    rule: Rule
    numbers: Arithmetic
    parameter: sp.Expr

    @cached_property
    def sigma(self) -> Any:
        """The mass of sigma at each point of the rule."""
        raise NotImplementedError

    def jet(self, w: Any) -> Jet:
        raise NotImplementedError

    def stieltjes(self, w: Any, z: Any) -> Any:
        """The transform of the law without its atom."""
        raise NotImplementedError

    def potential(self, w: Any, z: Any) -> Any:
        """A primitive of `stieltjes` in z, whose imaginary part is minus pi times the mass above a real z."""
        raise NotImplementedError

    def sums(self, w: Any, *weights: Any) -> list[Any]:
        """The sums of weights[k]/(w - t)**(k + 1) over the points t, for the weights that are not None."""

        def powers(differences: Any) -> list[Any]:
            inverse = 1 / differences
            return [
                power @ weight
                for power, weight in zip(accumulate([inverse] * len(weights), np.multiply), weights, strict=True)
                if weight is not None
            ]

        return self._by_blocks(w, powers)

    def _mean_logarithm(self, w: Any) -> Any:
        return self._by_blocks(w, lambda differences: [self.numbers.log(differences) @ self.rule.weights])[0]

    def _by_blocks(self, w: Any, function: Callable[[Any], list[Any]]) -> list[Any]:
        points = self.rule.points
        rows = 1 + _BLOCK // len(points)
        if len(w) <= rows:
            return function(w[:, None] - points)
        parts = [function(w[start : start + rows, None] - points) for start in range(0, len(w), rows)]
        return [np.concatenate(column) for column in zip(*parts, strict=True)]


class Semicircular(InverseMap):
    """x = w + s E[1/(w - t)]: the law of t plus a free semicircular variable whose variance s is the parameter."""

    @cached_property
    def _variance(self) -> Any:
        return self.numbers.convert(self.parameter)

    @cached_property
    def sigma(self) -> Any:
        return self._variance * self.rule.weights

    def jet(self, w: Any) -> Jet:
        first, second, third = self.sums(w, self.sigma, self.sigma, self.sigma)
        return Jet(w + first, 1 - second, 2 * third, abs(w) + abs(self._variance) ** 0.5)

    def stieltjes(self, w: Any, z: Any) -> Any:
        return -self.sums(w, self.rule.weights)[0]

    def potential(self, w: Any, z: Any) -> Any:
        return -self._mean_logarithm(w) - self._variance * self.stieltjes(w, z) ** 2 / 2


class CompoundPoisson(InverseMap):
    """x = w + r E[t w/(w - t)] with w = -1/m, where t is never 0 and the rate r is the parameter.

    For r < 1 the law has an atom of mass 1 - r at 0. What is left is rescaled here to have mass 1.
    """

    @cached_property
    def _constants(self) -> tuple[Any, Any]:
        return self.numbers.convert(self.parameter), self.numbers.convert(1 - self.parameter)

    @cached_property
    def sigma(self) -> Any:
        return self._constants[0] * self.rule.weights * self.rule.points**2

    @cached_property
    def _weights(self) -> tuple[Any, ...]:
        masses = self._constants[0] * self.rule.weights
        columns = np.column_stack([masses, masses * self.rule.points, self.sigma])
        return columns[:, :2].copy(), columns[:, ::2].copy(), self.sigma

    def jet(self, w: Any) -> Jet:
        deficit = self._constants[1]
        first, second, third = self.sums(w, *self._weights)
        # x/w is both 1 + far and 1 - r + near. The second form does not cancel at small w when r is close to 1.
        near, far = w * first[:, 0], first[:, 1]
        sizes = abs(deficit) + abs(near), 1 + abs(far)
        small = sizes[0] < sizes[1]
        value = w * np.where(small, deficit + near, 1 + far)
        slope = np.where(small, deficit + 2 * near - w * w * second[:, 0], 1 - second[:, 1])
        return Jet(value, slope, 2 * third, abs(w) * np.minimum(*sizes))

    def stieltjes(self, w: Any, z: Any) -> Any:
        rate, deficit = self._constants
        if deficit <= 0:
            return -1 / w
        first = self.sums(w, self._weights[0])[0]
        small = abs(w * first[:, 0]) < 1
        slopes = np.where(small, deficit + w * first[:, 0], 1 + first[:, 1])
        return -first[:, 0] / (rate * slopes)

    def potential(self, w: Any, z: Any) -> Any:
        rate, deficit = self._constants
        if deficit <= 0:
            return -z / w - deficit * self.numbers.log(w) - rate * self._mean_logarithm(w)
        return (deficit * self.numbers.log(z / w) - z / w) / rate - self._mean_logarithm(w)
