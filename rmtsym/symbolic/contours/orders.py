"""Whether a formula in contour integrals concentrates. An integral has the orders of its kernel."""

import math
from collections.abc import Mapping, Sequence

import sympy as sp

from ..dyson.analysis import Analysis
from ..dyson.cancellation import Drop
from ..dyson.scale import Scale
from ..dyson.system import System
from ..orders import NEVER, Estimate

# A sum below this share of its terms is 0, but for rounding.
_ROUNDING = 1e-12


class _Analysis(Analysis):
    """The parts that are `lost` have the limit 0 at the values, though not on paper."""

    def __init__(
        self,
        system: System,
        scale: Scale,
        parts: Mapping[sp.Symbol, Estimate],
        lost: Sequence[sp.Symbol],
        drop: Drop | None,
    ) -> None:
        super().__init__(system, scale, drop)
        self._parts = {**parts, **{x: parts[x]._replace(value=NEVER) for x in lost}}
        self._centred |= {x for x, found in parts.items() if found.value == NEVER}

    def _scalar(self, expr: sp.Expr) -> Estimate:
        return self._parts[expr] if expr in self._parts else super()._scalar(expr)


class FormulaOrders:
    """`estimates` are those of `formulas` on paper, from those of their `parts`; or a refusal."""

    def __init__(self, formulas: Sequence[sp.Expr], parts: Mapping[sp.Symbol, Estimate], scale: Scale) -> None:
        self.formulas, self._parts, self.scale = formulas, parts, scale
        self._system = System(scale.finite)
        for formula in formulas:
            self._system.scalar(formula)
        self.estimates = [*map(_Analysis(self._system, scale, parts, (), None).accepted, formulas)]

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

        lost = [x for x in self._parts if numbers[x] == 0]
        analysis = _Analysis(self._system, self.scale.at(base, {}, {}), self._parts, lost, drop)
        for formula in self.formulas:
            analysis.accepted(formula)
