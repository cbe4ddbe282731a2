"""Theorem 1 as numbers: its compiled formulas, and the inverse of g."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.kinks import Kink
from ...core.mean import Mean
from ...core.named import unfold
from ...core.parse import shorten
from ...core.program import Program
from ...core.weights import Weight
from ...numeric.charts import LARGEST, SMALLEST
from ...numeric.precision import Multiprecision
from ...numeric.roots import increasing_root
from .leave_one_out import weight_theory
from .symbols import E, c, gamma, psi_of, s, tau, u, varrho, y


class WeightPrograms:
    """Theorem 1, compiled. Every slope is taken in the logarithm of its variable."""

    def __init__(self, is_shrunk: bool) -> None:
        theory = weight_theory(is_shrunk)
        relation, balance = theory.relation, unfold(theory.balance)
        slopes = [s * relation.diff(s), -y * relation.diff(y)]
        self.relation = Program([relation, *slopes], [s, y, u(s), u(s).diff(s), c, varrho])
        self.g = Program([theory.g], [s, u(s), c, varrho])
        psi, growth, share = psi_of(tau * gamma), sp.Function("growth")(tau), sp.Dummy()
        (mean,) = (mean for mean in balance.atoms(Mean) if mean.variable == tau)
        outer = balance.xreplace({mean: share})
        slope = outer.diff(share) * E(mean.integrand.diff(psi) * growth) + gamma * outer.diff(gamma)
        self.balance = Program([balance - 1, slope.xreplace({share: mean})], [psi, growth, gamma, c, varrho])
        phi = sp.Symbol("phi")
        self.psi_from_phi = Program([theory.psi.subs(u(s), phi / s)], [phi, c, varrho])


weight_programs = cache(WeightPrograms)


@lru_cache(maxsize=64)
def kink_at_pole(weight: Weight, load: sp.Expr) -> Kink | None:
    """The kink from which `load` times phi stays at 1, as Huber's can. It is the pole of g."""
    if not weight.kinks or weight.phi_sup * load != 1:
        return None
    place = weight.kinks[-1].locate(DOUBLES)
    return weight.kinks[-1] if abs(float(load) * place * weight(place) - 1) < 1e-14 else None


class Inverse:
    """s = g^-1(y) on an array of y, by Newton's method, which starts from the last solution when y has barely moved."""

    def __init__(self, weight: Weight, ratio: sp.Expr, numbers: Arithmetic, shrinkage: sp.Expr = sp.S.Zero) -> None:
        self.weight, self.ratio, self.numbers, self.shrinkage = weight, ratio, numbers, shrinkage
        self.constants = numbers.convert(ratio), numbers.convert(shrinkage)
        self.load = (1 - shrinkage) * ratio
        self.y: Any = None
        self._ceiling = kink.locate(numbers) if (kink := kink_at_pole(weight, self.load)) else None

    def solve(self, y: Any) -> None:
        """Set `s`, `u` = u(s), `elasticity` = d log s/d log y, and `change` = s u'(s)."""
        y = np.clip(DOUBLES.array(y), SMALLEST, LARGEST) if self.numbers is DOUBLES else y
        growth = (y / self.y - 1) * self.elasticity if self.y is not None and len(y) == len(self.y) else None
        if growth is not None and abs(growth).max() < 0.5:
            start = self.s * (1 + growth)
        elif self.numbers is DOUBLES:
            start = y / (1 + float(self.load) * y * self.weight.evaluate(DOUBLES, y))
        else:
            # Newton's method doubles the digits, so at high precision all steps but the last are taken at a lower one.
            digits = self.numbers.digits
            lower = DOUBLES if digits < 200 else Multiprecision(digits // 2 + 10)
            rough = Inverse(self.weight, self.ratio, lower, self.shrinkage)
            with rough.numbers.active():
                rough.solve(+y)
                factor = rough.s / rough.y
            start = y * self.numbers.array(factor)
        self.y = y
        self._polish(start)

    def _polish(self, point: Any) -> None:
        tolerance = self.numbers.sqrt(self.numbers.epsilon) / 16
        for attempt in range(self.numbers.digits.bit_length() + 8):
            if self._ceiling is not None:
                point = np.minimum(point, self._ceiling * (1 - 4 * self.numbers.epsilon))
            value, slope, in_y, u_value, u_slope = self._relation(point, self.y)
            slope = np.maximum(slope, self.numbers.epsilon)
            step = (1 - value) / slope
            # Where g is all but vertical, a residual at the level of rounding says nothing about the step.
            step[abs(1 - value) <= 2 * self.numbers.epsilon] = 0
            size = abs(step)
            if size.max() <= tolerance:
                self.change = point * u_slope
                self.s, self.u, self.elasticity = point * (1 + step), u_value + self.change * step, in_y / slope
                return
            far = ~(size < (0.5 if attempt < 4 else tolerance))
            moved = point * (1 + step)
            if far.any():
                moved[far] = self._bracketed(point[far], self.y[far])
            point = moved
        raise NotComputable(f"g could not be inverted for the weight {shorten(self.weight)}")

    def _relation(self, point: Any, y: Any) -> list[Any]:
        values = [self.weight.evaluate(self.numbers, point, derivative) for derivative in (0, 1)]
        return [
            *weight_programs(bool(self.shrinkage)).relation(self.numbers, point, y, *values, *self.constants),
            *values,
        ]

    def _bracketed(self, start: Any, y: Any) -> Any:
        numbers = self.numbers

        def residual(log_factor: Any) -> tuple[Any, Any]:
            value, slope, *_ = self._relation(y * numbers.exp(log_factor), y)
            return np.where(abs(1 - value) <= 2 * numbers.epsilon, 0 * value, numbers.log(value)), slope / value

        lowest = -min(1e9, numbers.log_range / 2 + 10)
        highest = 0 if self._ceiling is None else np.minimum(numbers.log(self._ceiling / y), 0)
        return y * numbers.exp(increasing_root(residual, numbers.log(start / y), lowest, highest, numbers))
