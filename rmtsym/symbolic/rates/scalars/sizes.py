"""Rational functions of p and the sample sizes, kept in lowest terms so that they cancel exactly."""

from functools import cached_property
from itertools import compress
from operator import not_
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.classes import SampleSize, p
from ...algebra.coefficients import Coefficient
from ..region import Order, to_mpq
from .atoms import SumAtom
from .polynomial import Indeterminate, Monomial, Poly
from .ring import Ring, Scalar


class Quotient(Scalar):
    """A rational function of the sizes: `top` over `bottom`."""

    coefficient: Coefficient
    top: Poly
    bottom: Poly

    def classify(self) -> None:
        ring = self.ring
        self.fixed_order = Order(p=ring.top(self.top, mpq(0)).p - ring.top(self.bottom, mpq(0)).p)
        self.sign = int(ring.is_positive(self.top) and ring.is_positive(self.bottom))

    @cached_property
    def node(self) -> sp.Expr:
        return self.coefficient.expr()

    @cached_property
    def number(self) -> Any:
        return self.ring.number(self.top) / self.ring.number(self.bottom)

    @cached_property
    def leading_and_rest(self) -> tuple[Poly, Poly] | None:
        ring = self.ring
        top, bottom = (ring.leading(poly, mpq(0)) for poly in (self.top, self.bottom))
        if (top, bottom) == (self.top, self.bottom):
            return None
        leading = _coefficient(ring, top) / _coefficient(ring, bottom)
        return as_term(ring, leading), as_term(ring, self.coefficient - leading)


def split_off_sizes(ring: Ring, monomial: Monomial) -> tuple[Monomial, Monomial]:
    """The factors that are rational in the sizes, and the others."""

    def make() -> tuple[Monomial, Monomial]:
        rational = [_of_atom(ring, atom) is not None and power == int(power) for atom, power in monomial]
        return tuple(compress(monomial, rational)), tuple(compress(monomial, map(not_, rational)))

    return ring.cached(("sizes", monomial), make)


def collected(ring: Ring, poly: Poly) -> Poly:
    """The same polynomial, with one rational function of the sizes for each product of other atoms."""
    parts: dict[Monomial, Poly] = {}
    for monomial, value in poly.items():
        sizes, rest = split_off_sizes(ring, monomial)
        parts.setdefault(rest, Poly())[sizes] = value
    result = Poly()
    for rest, part in parts.items():
        result.add(part if len(part) == 1 else _as_one_term(ring, part), 1, rest)
    return result


def _as_one_term(ring: Ring, sizes: Poly) -> Poly:
    """Sums that are multiples of each other share the work."""
    first = sizes[min(sizes)]
    unit = Poly({monomial: value / first for monomial, value in sizes.items()})
    return ring.cached(("as term", unit.key), lambda: as_term(ring, _coefficient(ring, unit))).scaled(first)


def as_term(ring: Ring, coefficient: Coefficient) -> Poly:
    """A rational function as one term."""
    if coefficient.ring is None or not coefficient:
        return Poly.number(to_mpq(coefficient.numerator) if coefficient else 0)
    atoms = [ring.symbol(generator) for generator in coefficient.ring.generators]

    def read(polynomial: Any) -> Poly:
        terms = ((sorted(zip(atoms, map(int, powers), strict=True)), value) for powers, value in polynomial.terms())
        return Poly({tuple(factor for factor in factors if factor[1]): to_mpq(value) for factors, value in terms})

    # With the constant outside, multiples of one function share its atom.
    lead = coefficient.numerator.leading_coefficient()
    coefficient = coefficient * int(lead.denominator) / int(lead.numerator)
    top = read(coefficient.numerator)
    bottom = Poly.number(1) if coefficient.denominator is None else read(coefficient.denominator)
    if len(top) == len(bottom) == 1:
        [(monomial, value)] = bottom.items()
        return top.scaled(to_mpq(lead) / value, tuple((atom, -power) for atom, power in monomial))
    atom = ring.atom(Quotient, (top.key, bottom.key), coefficient=coefficient, top=top, bottom=bottom)
    return Poly.of(atom).scaled(to_mpq(lead))


def _coefficient(ring: Ring, sizes: Poly) -> Coefficient:
    total = Coefficient.of(0)
    for monomial, value in sizes.items():
        total += _of_monomial(ring, monomial) * int(value.numerator) / int(value.denominator)
    return total


def _of_monomial(ring: Ring, monomial: Monomial) -> Coefficient:
    if not monomial:
        return Coefficient.of(1)
    atom, power = monomial[-1]
    return ring.cached(
        ("rational", monomial), lambda: _of_monomial(ring, monomial[:-1]) * _of_atom(ring, atom) ** int(power)
    )


def _of_atom(ring: Ring, atom: Indeterminate) -> Any:
    """The atom as a rational function of the sizes, or None if it is none."""

    def make() -> Coefficient | None:
        if isinstance(atom, Quotient):
            return atom.coefficient
        if isinstance(atom, SumAtom):
            rational = not any(split_off_sizes(ring, monomial)[1] for monomial in atom.terms)
            return _coefficient(ring, atom.terms) if rational else None
        is_size = type(atom) is Scalar and (atom.node == p or isinstance(atom.node, SampleSize))
        return Coefficient.of(atom.node) if is_size else None

    return ring.cached(("rational", atom), make)
