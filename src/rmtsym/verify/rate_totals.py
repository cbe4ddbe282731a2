"""The engine's polynomials as numbers, with enough digits for any cancellation that p = 2^96 brings."""

from collections.abc import Callable, Iterable
from functools import cache
from math import prod
from typing import Any

import gmpy2
import mpmath
import sympy as sp

from ..symbolic.rates.atoms import Atom, Sum, Value
from ..symbolic.rates.ring import Poly
from ..symbolic.rates.sizes import Quotient

# Means that are many orders of p above their difference must not swallow it.
DIGITS = 400
CONTEXT = mpmath.MPContext()
CONTEXT.dps = DIGITS
_NOISE = gmpy2.mpq(1, 10 ** (DIGITS - 50))


class Totals:
    """`evaluate` gives the value of a formula, and `curve` that of a function's atom at an argument, as fractions."""

    def __init__(self, evaluate: Callable[[sp.Expr], Any], curve: Callable[[Value, sp.Rational], Any]) -> None:
        self._evaluate, self._curve = evaluate, curve
        self._factor = cache(self._power)
        self._totals: dict[int, tuple[Poly, Any]] = {}

    def __call__(self, products: Iterable[Iterable[Poly]]) -> Any:
        """A sum of products of polynomials, as an mpmath number."""
        with gmpy2.context(precision=CONTEXT.prec):
            return real(gmpy2.mpq(_sum([prod(map(self._total, factors)) for factors in products])))

    def _total(self, poly: Poly) -> Any:
        if id(poly) not in self._totals:
            terms = [prod(map(self._factor, key), start=gmpy2.mpfr(value)) for key, value in poly.items()]
            self._totals[id(poly)] = poly, _sum(terms)
        return self._totals[id(poly)][1]

    def _power(self, factor: tuple[Atom, Any]) -> Any:
        atom, power = factor
        if power != 1:
            return self._factor((atom, 1)) ** power
        if isinstance(atom, Sum):
            return self._total(atom.terms)
        if isinstance(atom, Quotient):
            return self._total(atom.top) / self._total(atom.bottom)
        if isinstance(atom, Value):
            value = self._curve(atom, sp.Rational(*map(int, self._total(atom.centres[0]).as_integer_ratio())))
        else:
            value = self._evaluate(atom.node)
        return gmpy2.mpfr(gmpy2.mpq(int(value.numerator), int(value.denominator)))


def real(fraction: Any) -> Any:
    return CONTEXT.mpf(int(fraction.numerator)) / int(fraction.denominator)


def _sum(terms: list[Any]) -> Any:
    """What is left of a sum that cancels is rounding, and so zero."""
    total = gmpy2.fsum(terms)
    return total if abs(total) > max(map(abs, terms), default=0) * _NOISE else gmpy2.mpfr(0)
