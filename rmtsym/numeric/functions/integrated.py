"""Results whose formulas hold contour integrals: how they print, and their numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import names
from ...core.errors import NotComputable
from ...core.latex import latex
from ...core.parse import shorten
from ...core.steps import Step
from ...core.text import Prose
from ...core.values import Values, resolve
from ...symbolic.contours.integrals import Integral
from ...symbolic.contours.orders import FormulaOrders
from ...symbolic.dyson.formulas import Formulas
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.presentation import Presentation
from ..digits import Effort, check_digits
from ..dyson.fixed_values import to_sympy
from ..dyson.guard import LEAST_DIMENSION
from ..dyson.results import final_value, over_grid, settled
from ..substitution import exact_value
from .quadrature import Quadrature, Sum

_ABSOLUTE = 1e-10  # in doubles, an integral near 0 may have this error against its order
_DIGIT_STEP = 12  # nearby numbers of digits share their kernels


class Integrated(Presentation):
    """The formulas `_outer`, in symbols for the integrals `_parts`. Their kernels are the results of `_kernels`.

    `_exprs` are the sources with symbols for their solutions. `_bounds` has an exponent of p for each part.
    """

    _exprs: list[sp.Expr]
    _outer: Sequence[sp.Expr]
    _parts: Mapping[sp.Symbol, Integral]
    _bounds: Mapping[sp.Symbol, float]
    _orders: FormulaOrders
    _kernels: Any

    def _check(self, given: Values) -> None:
        """Refuses the values, with one point of each contour, at which the kernels do not hold."""
        raise NotImplementedError

    def _with_solutions(self, formula: Any) -> Any:
        raise NotImplementedError

    def _formulas(self) -> Formulas:
        return Limit._formulas(self._kernels)

    @cached_property
    def display(self) -> Formulas:
        formulas = Presentation.display.func(self)  # type: ignore[attr-defined]
        pairs = zip(self._parts.items(), formulas.values, strict=True)
        shown = {symbol: integral.shown(kernel) for (symbol, integral), kernel in pairs}
        return replace(formulas, values=[formula.xreplace(shown) for formula in self._outer])

    @property
    def _taken(self) -> set[str]:
        return super()._taken | names(*self._kernels.sources)

    @property
    def _circled(self) -> list[tuple[list[sp.Symbol], sp.MatrixExpr]]:
        found: dict[sp.MatrixExpr, list[sp.Symbol]] = {}
        for z, base, _ in dict.fromkeys(contour for part in self._parts.values() for contour in part.contours):
            found.setdefault(self._with_solutions(base), []).append(z)
        return [(variables, base) for base, variables in found.items()]

    def system_steps(self) -> list[Step]:
        regime, *rest = super().system_steps()
        places = "; ".join(f"${', '.join(map(latex, zs))}$ round that of ${latex(x)}$" for zs, x in self._circled)
        text = (
            f"By Cauchy's formula, a function of a matrix is an integral of its resolvent round its spectrum: {places}."
        )
        return [regime, *[Step("derived", Prose(text))] * bool(places), *rest]

    def __repr__(self) -> str:
        places = "; ".join(f"{', '.join(map(str, zs))} round the spectrum of {x}" for zs, x in self._circled)
        return super().__repr__() + f"\n  {'contours':<11}  {places}, with dz/(2 pi i)" * bool(places)

    @cached_property
    def _quadrature(self) -> Quadrature:
        def check(given: Values) -> None:
            try:
                self._check(given)
            except NotComputable as error:
                raise of_kernel(error) from None

        return Quadrature(self._kernels, list(self._parts.values()), check)

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        return over_grid(self, values, lambda point: self._at(resolve(sp.Tuple(*self._exprs), point), digits))

    def _at(self, given: Values, digits: int | None) -> list[Any]:
        prepared, sizes = self._quadrature.at(given), self._orders.scale.sizes
        symbols = sp.Tuple(*self._outer, *self._orders.formulas, *sizes).free_symbols - self._parts.keys()
        scalars = {x: exact_value(given[x]) for x in sp.ordered(symbols)}
        size = min((float(size.xreplace(scalars)) for size in sizes), default=LEAST_DIMENSION)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                pairs = zip(self._parts, prepared.sums(given, effort), strict=True)
                numbers = scalars | {x: _number(x, found, size ** self._bounds[x], effort) for x, found in pairs}
                self._orders.check(numbers, max(size, LEAST_DIMENSION))
                return [final_value(formula, numbers, effort, False) for formula in self._outer]

        spare = 0 if digits is None else -check_digits(digits) % _DIGIT_STEP
        return settled(compute, digits, prepared.rough, spare)


def _number(part: sp.Symbol, found: Sum, order: float, effort: Effort) -> sp.Expr:
    """With digits, a value within its noise is left as it is, so that a finer run shows whether it is right."""
    (value, noise, limit, remedy), in_doubles, digits = found, effort.numbers is DOUBLES, effort.numbers.digits + 5
    if in_doubles and noise > max(limit * abs(value), _ABSOLUTE * order):
        raise NotComputable(f"the contour integral for {shorten(part)} cancels too far for doubles: {remedy}")
    has_imaginary = abs(value.imag) > noise
    has_real = abs(value.real) > noise or not (in_doubles or has_imaginary)
    real, imaginary = (
        to_sympy(x, digits) if kept and x else sp.S.Zero
        for x, kept in ((value.real, has_real), (value.imag, has_imaginary))
    )
    return real + sp.I * imaginary


def of_kernel(error: NotComputable) -> NotComputable:
    return NotComputable(f"with a resolvent in place of each matrix function, {error}")
