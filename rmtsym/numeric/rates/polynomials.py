"""The engine's polynomials as numbers, with enough digits for any cancellation that p = 2^96 brings."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from math import prod
from typing import Any

import gmpy2
import sympy as sp
from gmpy2 import mpq

from ...core.errors import NotComputable
from ...symbolic.rates.region import rational, to_mpq
from ...symbolic.rates.scalars.atoms import DividedDifference, SumAtom
from ...symbolic.rates.scalars.polynomial import Indeterminate, Poly
from ...symbolic.rates.scalars.sizes import Quotient

# Means that are many orders of p above their difference must not swallow it.
DIGITS = 400


class PolyEvaluator:
    """`evaluate` gives the value of a formula. With `exact`, fractions stay so until they meet another number."""

    def __init__(self, evaluate: Callable[[sp.Expr], sp.Expr], exact: bool = False, digits: int = DIGITS) -> None:
        self._evaluate, self._exact, self._digits = evaluate, exact, digits
        self._factor = cache(self._power)
        self._values: dict[int, tuple[Poly, Any]] = {}
        self.is_rounded = False

    def __call__(self, poly: Poly) -> mpq:
        return self.of_products([[poly]])

    def precision(self) -> AbstractContextManager[Any]:
        return gmpy2.context(precision=int(3.33 * self._digits), trap_divzero=True, trap_invalid=True)

    def number(self, formula: sp.Expr) -> mpq:
        with self.precision():
            return self._fraction(self._of_formula(formula))

    def of_products(self, products: Iterable[Iterable[Poly]]) -> mpq:
        """A sum of products of polynomials."""
        with self.precision():
            try:
                total = self._sum([prod(map(self._total, factors)) for factors in products])
            except (ZeroDivisionError, gmpy2.InvalidOperationError):
                raise NotComputable(
                    "the moments are undefined at these values: they divide by zero, as when a term averages over more "
                    "distinct points than a sample has, or take the root of a negative number"
                ) from None
        return self._fraction(total)

    def _fraction(self, number: Any) -> mpq:
        self.is_rounded |= isinstance(number, gmpy2.mpfr)
        return mpq(number)

    def _total(self, poly: Poly) -> Any:
        if id(poly) not in self._values:
            terms = [prod(map(self._factor, key), start=value) for key, value in poly.items()]
            self._values[id(poly)] = poly, self._sum(terms)
        return self._values[id(poly)][1]

    def _power(self, factor: tuple[Indeterminate, Any]) -> Any:
        atom, power = factor
        if power != 1:
            base = self._factor((atom, 1))
            return base ** int(power) if power == int(power) else gmpy2.mpfr(base) ** power
        if isinstance(atom, SumAtom):
            return self._total(atom.terms)
        if isinstance(atom, Quotient):
            return self._total(atom.top) / self._total(atom.bottom)
        if isinstance(atom, DividedDifference):
            centre = rational(mpq(self._total(atom.centres[0])))
            return self._of_formula(atom.function.formula(atom.k, centre))
        return self._of_formula(atom.node)

    def _of_formula(self, node: sp.Expr) -> Any:
        value = self._evaluate(node)
        if value.is_Rational:
            return to_mpq(value) if self._exact else gmpy2.mpfr(to_mpq(value))
        if not (number := value.evalf(self._digits)).is_Number or not number.is_finite:
            raise NotComputable(f"{node} is not a real number at these values")
        return gmpy2.mpfr(to_mpq(sp.Rational(number)))

    def _sum(self, terms: list[Any]) -> Any:
        """What is left of a sum that cancels is rounding, and so zero."""
        if not any(isinstance(term, gmpy2.mpfr) for term in terms):
            return sum(terms, mpq(0))
        total = gmpy2.fsum(terms)
        return total if abs(total) * 10 ** (self._digits - 50) > max(map(abs, terms)) else gmpy2.mpfr(0)
