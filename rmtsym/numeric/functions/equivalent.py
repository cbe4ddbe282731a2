"""The deterministic equivalent of scalars that hold functions of random matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.types import Expression, Value
from ...core.values import Values
from ...symbolic.contours.integrals import Integrals
from ...symbolic.contours.orders import FormulaOrders
from ...symbolic.dyson.presentation import Presentation
from ..dyson.equivalent import Equivalent, rational_equivalent
from ..dyson.parameters import stand_ins
from .integrated import Integrated, of_kernel


class ContourEquivalent(Equivalent, Integrated):
    """Its formulas are contour integrals of the equivalents of resolvents, which share one system."""

    has_costly_digits = True

    def __init__(self, sources: Sequence[sp.Expr], several: bool) -> None:
        self._stand_ins, self.several = stand_ins(sources), several
        self._exprs = [source.xreplace(self._stand_ins) for source in sources]
        integrals = Integrals(self._exprs)
        self._parts, self._outer = integrals.parts, integrals.formulas
        try:
            self._kernels = rational_equivalent([part.kernel for part in self._parts.values()], True)
        except NotComputable as error:
            raise of_kernel(error) from None
        self._rewriting = self._kernels._rewriting
        estimates = dict(zip(self._parts, self._kernels._estimates, strict=True))
        self._orders = FormulaOrders(self._outer, estimates, integrals.scale)
        self._estimates, self._bounds = self._orders.estimates, {x: max(each) for x, each in estimates.items()}
        Presentation.__init__(self, self._kernels.system, sources, self._kernels.results)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quadrature"}

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None = None) -> dict[Expression, Value]:
        """The value of each of `unknowns`, at the points that `values` gives for the variables of the contours."""
        return self._kernels._showing(self.display).fixed_point(values, digits)

    def _check(self, given: Values) -> None:
        self._kernels._solved(given, None)

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        return Integrated._solved(self, values, digits)
