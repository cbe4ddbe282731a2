"""The fluctuations of traces and forms of matrix functions, as contour integrals of those of resolvents."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.reality import is_real
from ...core.values import Values
from ...symbolic.contours.orders import FormulaOrders
from ...symbolic.contours.second_order import SecondOrder, first_order
from ...symbolic.dyson.presentation import Presentation
from ...symbolic.fluctuations.terms import Term
from ..dyson.parameters import stand_ins
from ..functions.integrated import Integrated, of_kernel
from .quantity import Quantity, Shape
from .scalars import Scalars


class WithFunctions:
    """Scalars of which some hold a function of a random matrix. `estimates` are the orders of their integrals."""

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        self.items = self.sources = tuple(sources)
        self.stand_ins = stand_ins(sources)
        self.exprs = [source.xreplace(self.stand_ins) for source in sources]
        self.integrals = first_order(self.exprs)
        kernels = _scalars([part.kernel for part in self.integrals.parts.values()])
        self.estimates = dict(zip(self.integrals.parts, kernels.scope.estimates, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return WithFunctions, (self.sources,)

    def is_real(self, k: int) -> bool:
        return is_real(self.sources[k])


class FunctionTerms(Integrated, Quantity):
    """The `terms` of a `subject`. They are shown `by_parts`, but not summed so, since a logarithm has branches."""

    def __init__(self, subject: WithFunctions, terms: Sequence[Term], shape: Shape, by_parts: bool = True) -> None:
        second = SecondOrder(subject.integrals, terms, by_parts)
        self._has_logs = any(term.kind == "primitives" for term in second.kernel_terms)
        self._exprs, self._outer, self._parts = subject.exprs, second.formulas, second.parts
        self._scalars, self._terms, self._shape = subject, list(terms), shape  # type: ignore[assignment]
        self._kernels = Quantity(_scalars(second.kernels), second.kernel_terms, "list")
        self.derived, estimates = self._kernels.derived, self._kernels._scalars.scope.estimates
        centres = {x: found for x, found in subject.estimates.items() if x in self._parts}
        self._orders = FormulaOrders(second.curved, centres, subject.integrals.scale)
        self._bounds = {}
        for x, (kind, j, k) in zip(self._parts, second.kernel_terms, strict=True):
            spread = estimates[j].fluctuation + estimates[k].fluctuation
            self._bounds[x] = {"centre": max(estimates[j]), "bias": estimates[j].gap}.get(kind, spread)
        Presentation.__init__(self, self._kernels.system, subject.sources, self._kernels.results)

    def _with_solutions(self, formula: sp.Expr) -> sp.Expr:
        return Quantity._with_solutions(self, formula)

    @property
    def _lengths(self) -> list[int]:
        lengths = dict(zip(self._parts, self._kernels._lengths, strict=True))
        return [sum(lengths.get(symbol, 0) for symbol in formula.free_symbols) for formula in self._outer]

    def _only(self, kept: Sequence[int]) -> Self:
        other = self._unshown(kept)
        other._outer = [self._outer[k] for k in kept]
        used = sp.Tuple(*other._outer).free_symbols
        other._parts = {symbol: part for symbol, part in self._parts.items() if symbol in used}
        other._kernels = self._kernels._only([k for k, symbol in enumerate(self._parts) if symbol in used])
        other.results = other._kernels.results
        return other

    @cached_property
    def _summed(self) -> "FunctionTerms":
        return FunctionTerms(self._scalars, self._terms, self._shape, by_parts=False)  # type: ignore[arg-type]

    def _check(self, given: Values) -> None:
        self._kernels._scalars.check(given)

    def _at(self, given: Values, digits: int | None) -> list[Any]:
        for symbol, value in given.items():
            if isinstance(symbol, sp.Symbol) and np.imag(complex(value)):
                raise InputError(
                    f"beside a matrix function, fluctuations need real parameters, and {symbol} is {value}"
                )
        return self._summed._at(given, digits) if self._has_logs else super()._at(given, digits)


def _scalars(kernels: Sequence[sp.Expr]) -> Scalars:
    try:
        return Scalars(kernels)
    except NotComputable as error:
        raise of_kernel(error) from None
