"""Maronna's weights in the limit: the root gamma of their balance, and the weight of each texture."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError, NotComputable
from ...core.laws import Atoms, Continuous, Law
from ...core.parse import shorten
from ...core.program import Rule
from ...core.weights import Weight
from ...numeric.digits import Effort
from ...numeric.precision import Multiprecision
from ...numeric.quadrature import rule
from ...numeric.roots import increasing_root
from .inverse import Inverse, WeightPrograms, weight_programs
from .scatter import ScatterMatrix
from .symbols import sigma, tau
from .weighting import Nodes, Weighting

_MAX_LOG = 1e5
_MAX_FLATNESS = {Atoms: 400, Continuous: 100}


class MaronnaWeighting(Weighting):
    """v(tau gamma), with v = u o g^-1. Only with shrinkage does gamma depend on the `scatter`.

    g has its pole where `load` times phi is 1.
    """

    def __init__(
        self, weight: Weight, texture: Law, ratio: sp.Expr, shrinkage: sp.Expr, scatter: ScatterMatrix | None
    ) -> None:
        super().__init__(weight, texture, ratio, shrinkage)
        self.scatter, self.load = scatter if shrinkage else None, (1 - shrinkage) * ratio
        weight.validate(texture.zero_mass, shrinkage, ratio)
        if not shrinkage and 1 - texture.zero_mass <= ratio:
            raise InputError(
                f"P(tau > 0) = {1 - texture.zero_mass} must exceed the ratio {ratio}, or the scatter is singular"
            )
        self._gammas: dict[Effort, Any] = {}
        self._best: tuple[int, Any] = (0, None)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (*super().__reduce__()[1], self.scatter)

    def inverse(self, numbers: Arithmetic) -> Inverse:
        return Inverse(self.weight, self.ratio, numbers, self.shrinkage)

    @property
    def _programs(self) -> WeightPrograms:
        return weight_programs(bool(self.shrinkage))

    @cached_property
    def _saturates(self) -> bool:
        return bool(self.weight.phi_sup * self.load < 1)

    @cached_property
    def is_bounded(self) -> bool:
        return self._saturates or bool(self.texture.support[1].is_finite)

    @cached_property
    def lost(self) -> int:
        """At the largest textures, b has 1 - load phi as its denominator."""
        if not self.is_bounded:
            return 0
        margin = abs(float(1 - self.load * self.weight.phi_sup))
        if margin < 1e-3:
            textures = rule(self.texture, DOUBLES, depth=0.1).points
            rise = float(1 - self.load * (self.weight.phi_at_zero if self.shrinkage else 1))
            margin += rise * textures[textures > 0][0] / float(self.texture.support[1])
        return max(0, -int(math.log10(min(margin, 1) + 1e-300)) - 2)

    def gamma(self, effort: Effort) -> Any:
        if self.has_free_scale:
            # Every gamma balances Tyler's weight. This one makes b = 1, so that the estimate has the scale of C.
            return self._psi_from_phi(effort.numbers, 1)
        if effort not in self._gammas:
            self._gammas[effort] = self._solve(effort)
        return self._gammas[effort]

    def _solve(self, effort: Effort) -> Any:
        """Where the balance is nearly flat, it takes as many more digits as its slope has zeros."""
        numbers, extra = effort.numbers, 0
        while extra <= _MAX_FLATNESS[type(self.texture)]:
            run = replace(effort, numbers=Multiprecision(numbers.digits + extra)) if extra else effort
            with run.numbers.active():
                value, slope = self._balance(run)
                if numbers is DOUBLES:
                    self.fits_doubles = self.fits_doubles and slope > 1e-4
                    return value
                flatness = float(-run.numbers.log(slope)) / math.log(10) if slope > 0 else math.inf
            if flatness < extra + 2:
                return numbers.convert(value)
            self._nodes.pop((run, False), None)
            extra = math.ceil(min(flatness, 2 * extra + numbers.digits))
        raise NotComputable(f"the weight {shorten(self.weight)} and the texture {self.texture} do not determine gamma")

    def _balance(self, effort: Effort) -> tuple[Any, Any]:
        """gamma at the precision of one run, and the slope of its equation there."""
        numbers = effort.numbers
        if numbers is not DOUBLES and 2 * self._best[0] < numbers.digits:
            # Newton's method doubles the digits, so all steps but the last are taken at lower precision.
            rough = DOUBLES if numbers.digits <= 30 else Multiprecision(numbers.digits // 2 + 2)
            with rough.active():
                self._balance(Effort(rough, effort.fineness))
        inverse, identity = self.inverse(numbers), Rule(numbers.array([1]), numbers.array([1]))
        eigenvalues = self.scatter(effort)[0] if self.scatter else identity
        state: dict[str, Any] = {}

        def imbalance(logarithm: Any) -> tuple[Any, Any]:
            value = numbers.exp(logarithm)
            # The kinks move with gamma, and one that is misplaced by d costs d**2.
            moved = abs(logarithm - state.get("built", np.inf))
            if moved > 3 or (self.weight.kinks and moved**2 > numbers.epsilon):
                state["rule"], state["built"] = self.rule(effort, value), logarithm
            points, weights = state["rule"].points, state["rule"].weights
            positive = points > 0  # psi is 0 elsewhere
            inverse.solve(points[positive] * value)
            growth = inverse.y * (inverse.u + inverse.change * inverse.elasticity)
            rules = {tau: Rule(points[positive], weights[positive]), sigma: eigenvalues}
            residual, state["slope"] = self._programs.balance(
                numbers, inverse.y * inverse.u, growth, value, *inverse.constants, rules=rules
            )
            state["at"] = logarithm
            return residual, state["slope"]

        bound = min(_MAX_LOG, numbers.log_range / 2 - 50)
        logarithm = increasing_root(imbalance, numbers.convert(self._start()), -bound, bound, numbers)
        if numbers is not DOUBLES and abs(logarithm) >= bound:
            raise NotComputable(f"gamma is out of range for the texture {self.texture}")
        if numbers.digits >= self._best[0]:
            self._best = numbers.digits, logarithm
        value = numbers.exp(logarithm)
        if not self.texture.zero_mass and not self.weight.kinks:
            # The last step was so small that v follows from it to first order.
            v = inverse.u + inverse.change * inverse.elasticity * (logarithm - state["at"])
            if numbers is DOUBLES:
                v = v * np.minimum(inverse.y / (state["rule"].points * np.exp(state["at"])), 1)
            self._nodes[effort, False] = self._tabulate(numbers, state["rule"], value, v)
        return value, state["slope"]

    def _start(self) -> Any:
        if self._best[0]:
            return self._best[1]
        coarse = rule(self.texture, DOUBLES)
        positive = coarse.points > 0
        return -np.average(np.log(coarse.points[positive]), weights=coarse.weights[positive])

    def _v(self, numbers: Arithmetic, gamma: Any, textures: Any) -> Any:
        inverse = self.inverse(numbers)
        inverse.solve(textures * gamma)
        return inverse.u * np.minimum(inverse.y / (textures * gamma), 1) if numbers is DOUBLES else inverse.u

    def elasticities(self, nodes: Nodes) -> Any:
        inverse, found, positive = self.inverse(DOUBLES), 0 * nodes.b, nodes.b > 0
        inverse.solve(nodes.rule.points[positive] * nodes.gamma)
        found[positive] = inverse.change * inverse.elasticity / inverse.u
        return found

    def _psi_from_phi(self, numbers: Arithmetic, phi: Any) -> Any:
        return self._programs.psi_from_phi(numbers, *map(numbers.convert, (phi, self.ratio, self.shrinkage)))[0]

    def _top(self, numbers: Arithmetic, gamma: Any) -> Any:
        """b increases with the texture."""
        upper = self.texture.support[1]
        if upper.is_finite:
            return numbers.convert(upper) * self._v(numbers, gamma, numbers.array([upper]))[0]
        return self._psi_from_phi(numbers, self.weight.phi_sup) / gamma

    def _breaks(self, numbers: Arithmetic, gamma: Any) -> list[Any]:
        """The textures whose quadratic forms are the kinks of the weight. Past the pole of g there is none."""
        if not self.weight.kinks:
            return []
        points = numbers.array([kink.locate(numbers) for kink in self.weight.kinks])
        constants = map(numbers.convert, (self.ratio, self.shrinkage))
        (values,) = self._programs.g(numbers, points, self.weight.evaluate(numbers, points), *constants)
        return [value / gamma for value in values if 0 < value < np.inf]

    def _hints(self, gamma: Any) -> list[Any]:
        return [] if self.is_flat else [self.weight.turning_point / gamma]
