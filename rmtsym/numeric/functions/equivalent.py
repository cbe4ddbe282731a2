"""The deterministic equivalent of scalars that hold functions of random matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import names
from ...core.errors import NotComputable
from ...core.latex import latex
from ...core.steps import Step
from ...core.text import Prose
from ...core.types import Expression, Value
from ...core.values import Values, resolve
from ...symbolic.contours.integrals import Integrals
from ...symbolic.contours.orders import FormulaOrders
from ...symbolic.dyson.formulas import Formulas
from ...symbolic.dyson.presentation import Presentation
from ..digits import Effort, check_digits
from ..dyson.equivalent import Equivalent
from ..dyson.guard import LEAST_DIMENSION
from ..dyson.parameters import stand_ins
from ..dyson.results import formula_value, over_grid, settled, to_sympy
from ..substitution import exact_value
from .quadrature import Quadrature, Sum

# In doubles, an integral must have this relative error; or else this one against its order, as one near 0 has.
_RELATIVE, _ABSOLUTE = 1e-8, 1e-10
_DIGIT_STEP = 12  # nearby numbers of digits share their kernels


class ContourEquivalent(Equivalent):
    """Its formulas are contour integrals of the equivalents of resolvents, which share one system."""

    has_costly_digits = True

    def __init__(self, sources: Sequence[sp.Expr], several: bool) -> None:
        self._stand_ins, self.several = stand_ins(sources), several
        self._exprs = [source.xreplace(self._stand_ins) for source in sources]
        self._integrals = Integrals(self._exprs)
        try:
            self._kernels = Equivalent([part.kernel for part in self._integrals.parts.values()], True)
        except NotComputable as error:
            raise _of_kernel(error) from None
        self._orders = FormulaOrders(
            self._integrals, dict(zip(self._integrals.parts, self._kernels._estimates, strict=True))
        )
        self._estimates = self._orders.estimates
        Presentation.__init__(self, self._kernels.system, sources, self._kernels.results)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_quadrature", "_orders")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._orders = FormulaOrders(
            self._integrals, dict(zip(self._integrals.parts, self._kernels._estimates, strict=True))
        )

    @cached_property
    def display(self) -> Formulas:
        formulas = Presentation.display.func(self)  # type: ignore[attr-defined]
        pairs = zip(self._integrals.parts.items(), formulas.values, strict=True)
        shown = {symbol: integral.shown(kernel) for (symbol, integral), kernel in pairs}
        return replace(formulas, values=[formula.xreplace(shown) for formula in self._integrals.formulas])

    @property
    def _taken(self) -> set[str]:
        return super()._taken | names(*self._kernels.sources)

    @property
    def _circled(self) -> dict[sp.MatrixExpr, list[sp.Symbol]]:
        found: dict[sp.MatrixExpr, list[sp.Symbol]] = {}
        for z, base, _ in dict.fromkeys(c for part in self._integrals.parts.values() for c in part.contours):
            found.setdefault(self._with_solutions(base), []).append(z)
        return found

    def system_steps(self) -> list[Step]:
        regime, *rest = super().system_steps()
        places = "; ".join(
            f"${', '.join(map(latex, zs))}$ round that of ${latex(x)}$" for x, zs in self._circled.items()
        )
        text = (
            f"By Cauchy's formula, a function of a matrix is an integral of its resolvent round its spectrum: {places}."
        )
        return [regime, Step("derived", Prose(text)), *rest]

    def __repr__(self) -> str:
        *lines, last = super().__repr__().split("\n")
        places = "; ".join(f"{', '.join(map(str, zs))} round the spectrum of {x}" for x, zs in self._circled.items())
        return "\n".join([*lines, f"  {'contours':<11}  {places}, with dz/(2 pi i)", last])

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None = None) -> dict[Expression, Value]:
        """The value of each of `unknowns`, at the points that `values` gives for the variables of the contours."""
        kernels = self._kernels._showing(self.display)
        return kernels.fixed_point(values, digits)

    @cached_property
    def _quadrature(self) -> Quadrature:
        def check(given: Values) -> None:
            try:
                self._kernels._solved(given, None)
            except NotComputable as error:
                raise _of_kernel(error) from None

        return Quadrature(self._kernels, list(self._integrals.parts.values()), check)

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        return over_grid(self, values, lambda point: self._at(resolve(sp.Tuple(*self._exprs), point), digits))

    def _at(self, given: Values, digits: int | None) -> list[Any]:
        integrals, prepared = self._integrals, self._quadrature.at(given)
        symbols = sp.Tuple(*integrals.formulas, *integrals.scale.sizes).free_symbols - integrals.parts.keys()
        scalars = {x: exact_value(given[x]) for x in sp.ordered(symbols)}
        size = min((float(size.xreplace(scalars)) for size in integrals.scale.sizes), default=LEAST_DIMENSION)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                pairs = zip(integrals.parts, prepared.sums(given, effort), strict=True)
                numbers = scalars | {part: self._number(part, found, size, effort) for part, found in pairs}
                self._orders.check(numbers, max(size, LEAST_DIMENSION))
                return [formula_value(formula.xreplace(numbers), effort) for formula in integrals.formulas]

        return settled(
            compute, digits, prepared.rough, -check_digits(digits) % _DIGIT_STEP if digits is not None else 0
        )

    def _number(self, part: sp.Symbol, found: Sum, size: float, effort: Effort) -> sp.Expr:
        """With digits, a value within its noise is left as it is, so that a finer run shows whether it is right."""
        (value, noise), in_doubles = found, effort.numbers is DOUBLES
        if in_doubles and noise > max(_RELATIVE * abs(value), _ABSOLUTE * size ** self._orders.parts[part].value):
            raise NotComputable(f"the contour integral for {part} cancels too far for doubles: ask for digits=")
        real = value.real if abs(value.real) > noise or (not in_doubles and abs(value.imag) <= noise) else 0.0
        imaginary = value.imag if abs(value.imag) > noise else 0.0
        return (
            sum(unit * to_sympy(x, effort.numbers.digits + 5) for unit, x in ((1, real), (sp.I, imaginary)) if x)
            + sp.S.Zero
        )


def _of_kernel(error: NotComputable) -> NotComputable:
    return NotComputable(f"with a resolvent in place of each matrix function, {error}")
