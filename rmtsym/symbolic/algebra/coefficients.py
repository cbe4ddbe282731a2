"""Exact rational functions of the scalars that hold no matrix: sizes, parameters, sqrt(p), f'(tau), and so on."""

from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from ...core.floats import without_floats


class _Ring:
    """Polynomials in a few generators. Each coefficient lives in the smallest ring that its history needs."""

    def __init__(self, generators: frozenset[sp.Expr]) -> None:
        # The order of the names fixes the signs of printed factors: n - p - 1, never -n + p + 1.
        self.generators = sorted(generators, key=lambda generator: (str(generator), _number(generator)))
        self.context = fmpq_mpoly_ctx.get(tuple(f"g{_number(generator)}" for generator in self.generators), "lex")
        self.one = self.context.constant(1)
        # i^2 + 1, by which numerators are reduced.
        self.modulus = self.context.gen(self.generators.index(sp.I)) ** 2 + 1 if sp.I in generators else None

    def expr(self, polynomial: fmpq_mpoly) -> sp.Expr:
        return sp.Add(
            *(
                sp.Mul(_rational(value), *(g ** int(k) for g, k in zip(self.generators, powers, strict=True) if k))
                for powers, value in polynomial.terms()
            )
        )


_ring = cache(_Ring)
_numbers: dict[sp.Expr, int] = {}


def _number(generator: sp.Expr) -> int:
    return _numbers.setdefault(generator, len(_numbers))


@cache
def _union(first: _Ring, second: _Ring) -> _Ring:
    return _ring(frozenset(first.generators + second.generators))


class Coefficient:
    """A fraction in lowest terms, with a monic denominator that is None when it is 1. Without a ring it is a number."""

    __slots__ = ("denominator", "numerator", "ring")

    def __init__(self, numerator: Any, denominator: Any = None, ring: _Ring | None = None) -> None:
        if ring is not None and ring.modulus is not None:
            numerator = numerator % ring.modulus
        self.numerator, self.denominator, self.ring = numerator, denominator, ring

    @staticmethod
    def of(value: "Coefficient | sp.Expr | int") -> "Coefficient":
        """`value` as a coefficient."""
        if isinstance(value, Coefficient):
            return value
        return Coefficient(fmpq(value)) if isinstance(value, int) else _convert(sp.sympify(value, strict=True))

    def __bool__(self) -> bool:
        return bool(self.numerator)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Coefficient | int) and not self - other

    def __neg__(self) -> "Coefficient":
        return Coefficient(-self.numerator, self.denominator, self.ring)

    def __add__(self, other: "Coefficient | int") -> "Coefficient":
        if not isinstance(other, Coefficient):
            return self + Coefficient.of(other)
        if self.ring is not other.ring:
            self, other = _together(self, other)
        a, b, c, d = self.numerator, self.denominator, other.numerator, other.denominator
        if b is None:
            return Coefficient(a + c if d is None else a * d + c, d, self.ring)
        if d is None:
            return Coefficient(a + c * b, b, self.ring)
        if b == d:
            return _reduced(a + c, b, self.ring)
        common = b.gcd(d)
        return _reduced(a * (d / common) + c * (b / common), b * (d / common), self.ring)

    __radd__ = __add__

    def __sub__(self, other: "Coefficient | int") -> "Coefficient":
        return self + -other

    def __rsub__(self, other: int) -> "Coefficient":
        return -self + other

    def __mul__(self, other: "Coefficient | int") -> "Coefficient":
        if isinstance(other, int):
            return Coefficient(self.numerator * other, self.denominator if other else None, self.ring)
        if not isinstance(other, Coefficient):
            return NotImplemented
        if other.ring is None:
            return Coefficient(self.numerator * other.numerator, self.denominator if other else None, self.ring)
        if self.ring is None:
            return other * self
        if self.ring is not other.ring:
            self, other = _together(self, other)
        top, b, d = self.numerator * other.numerator, self.denominator, other.denominator
        if b is None and d is None:
            return Coefficient(top, None, self.ring)
        return _reduced(top, d if b is None else b if d is None else b * d, self.ring)

    __rmul__ = __mul__

    def __truediv__(self, other: "Coefficient | int") -> "Coefficient":
        return self * Coefficient.of(other) ** -1

    def __rtruediv__(self, other: int) -> "Coefficient":
        return self**-1 * other

    def __pow__(self, exponent: int) -> "Coefficient":
        top, bottom = self.numerator, self.denominator
        if self.ring is None:
            return Coefficient(top**exponent)
        if exponent > 0:
            return Coefficient(top**exponent, None if bottom is None else bottom**exponent, self.ring)
        if exponent and not top:
            raise ZeroDivisionError("division by a coefficient that is zero")
        lead = top.leading_coefficient() if exponent else 1
        bottom = self.ring.one if bottom is None else bottom
        return _reduced((bottom / lead) ** -exponent, (top / lead) ** -exponent, self.ring)

    def substitute(self, generator: sp.Expr, value: "Coefficient") -> "Coefficient":
        """With the polynomial `value` in place of `generator`."""
        if self.ring is None or generator not in self.ring.generators:
            return self
        assert value.ring and value.denominator is None
        ring = _ring(frozenset(self.ring.generators + value.ring.generators) - {generator})
        images = [_moved(value if g == generator else _generator(g), ring).numerator for g in self.ring.generators]
        top, bottom = (
            Coefficient(part.compose(*images, ctx=ring.context), None, ring)
            for part in (self.numerator, self.ring.one if self.denominator is None else self.denominator)
        )
        return top / bottom

    def factors(self) -> list[sp.Expr]:
        """Its irreducible factors, those of the denominator with negative exponents."""
        if self.ring is None:
            return [_rational(self.numerator)]
        found = []
        for polynomial, sign in ((self.numerator, 1), (self.denominator, -1)):
            if polynomial is not None:
                content, parts = polynomial.factor()
                found += [_rational(content) ** sign, *(self.ring.expr(part) ** (sign * int(k)) for part, k in parts)]
        return found

    def is_longer(self, terms: int) -> bool:
        """Whether its factors have more than so many terms together. This is known without writing them out."""
        polynomials = [each for each in (self.numerator, self.denominator) if self.ring and each is not None]
        if sum(map(len, polynomials)) <= terms:
            return False
        return sum(len(part) for polynomial in polynomials for part, _ in polynomial.factor()[1]) > terms

    def expr(self) -> sp.Expr:
        """The coefficient in SymPy, factored."""
        return sp.Mul(*self.factors())

    def __repr__(self) -> str:
        return str(self.expr())

    def __reduce__(self) -> tuple[Any, tuple[sp.Expr]]:
        return Coefficient.of, (self.expr(),)


ONE = Coefficient.of(1)


def _reduced(top: fmpq_mpoly, bottom: fmpq_mpoly, ring: _Ring | None) -> Coefficient:
    common = top.gcd(bottom)
    if not common.is_one():
        top, bottom = top / common, bottom / common
    return Coefficient(top, None if bottom.is_one() else bottom, ring)


def _together(first: Coefficient, second: Coefficient) -> tuple[Coefficient, Coefficient]:
    ring = _union(first.ring, second.ring) if first.ring and second.ring else first.ring or second.ring
    assert ring is not None
    return _moved(first, ring), _moved(second, ring)


def _moved(value: Coefficient, ring: _Ring) -> Coefficient:
    if value.ring is ring:
        return value
    if value.ring is None:
        return Coefficient(ring.one * value.numerator, None, ring)
    bottom = None if value.denominator is None else value.denominator.project_to_context(ring.context)
    return Coefficient(value.numerator.project_to_context(ring.context), bottom, ring)


@lru_cache(maxsize=4096)
def _convert(expr: sp.Expr) -> Coefficient:
    if expr.is_Float:
        expr = without_floats(expr)
    if expr.is_Rational:
        return Coefficient(fmpq(int(expr.p), int(expr.q)))
    if expr.is_Add or expr.is_Mul:
        return reduce(add if expr.is_Add else mul, map(_convert, expr.args))
    if expr.is_Pow and expr.exp.is_Rational:
        whole, part = divmod(int(expr.exp.p), int(expr.exp.q))
        result = _convert(expr.base) ** whole
        return result * _generator(expr.base ** sp.Rational(1, expr.exp.q)) ** part if part else result
    return _generator(expr)


def _generator(expr: sp.Expr) -> Coefficient:
    ring = _ring(frozenset([expr]))
    return Coefficient(ring.context.gen(0), None, ring)


def _rational(value: fmpq) -> sp.Rational:
    return sp.Rational(int(value.p), int(value.q))
