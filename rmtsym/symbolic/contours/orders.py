"""Whether a formula in contour integrals concentrates. An integral has the orders of its kernel."""

import math
from collections.abc import Mapping

import sympy as sp

from ..dyson.analysis import Analysis
from ..dyson.cancellation import Drop
from ..dyson.scale import Scale
from ..dyson.system import System
from ..orders import NEVER, Estimate
from .integrals import Integrals

# A sum below this share of its terms is 0, but for rounding.
_ROUNDING = 1e-12


class _Analysis(Analysis):
    def __init__(self, system: System, scale: Scale, parts: Mapping[sp.Symbol, Estimate], drop: Drop | None) -> None:
        super().__init__(system, scale, drop)
        self._parts = parts
        self._centred |= {part for part, found in parts.items() if found.value == NEVER and drop is None}

    def _scalar(self, expr: sp.Expr) -> Estimate:
        return self._parts[expr] if expr in self._parts else super()._scalar(expr)


class FormulaOrders:
    """`estimates` are those of the formulas of `integrals` on paper, from those of its `parts`; or a refusal."""

    def __init__(self, integrals: Integrals, parts: Mapping[sp.Symbol, Estimate]) -> None:
        self._formulas, self._scale, self.parts = integrals.formulas, integrals.scale, parts
        self._system = System(self._scale.finite)
        for formula in self._formulas:
            self._system.scalar(formula)
        self.estimates = [*map(_Analysis(self._system, self._scale, parts, None).accepted, self._formulas)]

    def check(self, numbers: Mapping[sp.Symbol, sp.Expr], base: float) -> None:
        """Refuses `numbers`, for the parts and the parameters, at which a sum cancels or a part that matters is 0."""

        def drop(formula: sp.Expr, terms: tuple[sp.Expr, ...]) -> float:
            value, *sizes = (abs(each.xreplace(numbers).evalf()) for each in (formula, *(terms or formula.args)))
            if not all(each.is_Number for each in (value, *sizes)):
                return NEVER
            if not (terms or formula.is_Add):
                return 0.0 if value else math.inf
            share = float(value / (max(sizes) or 1))
            return math.inf if share <= _ROUNDING * (not terms) else -math.log(share, base)

        lost = {x: found._replace(value=NEVER) for x, found in self.parts.items() if numbers[x] == 0}
        analysis = _Analysis(self._system, self._scale.at(base, {}, {}), {**self.parts, **lost}, drop)
        analysis._centred |= {part for part, found in self.parts.items() if found.value == NEVER}
        for formula in self._formulas:
            analysis.accepted(formula)
