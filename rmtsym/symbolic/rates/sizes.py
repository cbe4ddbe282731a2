"""Rational functions of p and the sample sizes, kept in lowest terms so that they cancel exactly."""

from functools import cached_property
from itertools import compress
from operator import not_
from typing import TYPE_CHECKING, Any

import sympy as sp
from gmpy2 import mpq

from ...core.classes import SampleSize, p
from ..algebra.coefficients import Coefficient
from .atoms import LEADING, SETTLE, Atom, Scalar, Split, Sum
from .region import Order
from .ring import Monomial, Poly

if TYPE_CHECKING:
    from .linear_piece import Cell
    from .space import Space


class Quotient(Scalar):
    """A rational function. Its image is its leading part."""

    coefficient: Coefficient
    top: Poly
    bottom: Poly

    def classify(self) -> None:
        space = self.space
        self.fixed_order = Order(p=space.top(self.top, mpq(0)).p - space.top(self.bottom, mpq(0)).p)
        self.sign = int(space.is_positive(self.top) and space.is_positive(self.bottom))

    @cached_property
    def node(self) -> sp.Expr:
        return self.coefficient.expr()

    @cached_property
    def number(self) -> Any:
        return self.space.number(self.top) / self.space.number(self.bottom)

    def split(self, cell: "Cell", level: int) -> Split:
        return self._parts if level in (SETTLE, LEADING) else None

    @cached_property
    def _parts(self) -> Split:
        space = self.space
        top, bottom = (space.leading(poly, mpq(0)) for poly in (self.top, self.bottom))
        if (top, bottom) == (self.top, self.bottom):
            return None
        leading = _coefficient(top) / _coefficient(bottom)
        return packed(space, leading), packed(space, self.coefficient - leading)


def separate(space: "Space", monomial: Monomial) -> tuple[Monomial, Monomial]:
    """The factors that are rational in the sizes, and the others."""

    def make() -> tuple[Monomial, Monomial]:
        rational = [_of_atom(atom) is not None and power == int(power) for atom, power in monomial]
        return tuple(compress(monomial, rational)), tuple(compress(monomial, map(not_, rational)))

    return space.once(("separate", monomial), make)


def collected(space: "Space", poly: Poly) -> Poly:
    """The same polynomial, with one rational function for each product of other atoms."""
    parts: dict[Monomial, Poly] = {}
    for monomial, value in poly.items():
        sizes, rest = separate(space, monomial)
        parts.setdefault(rest, Poly())[sizes] = value
    result = Poly()
    for rest, part in parts.items():
        result.add(part if len(part) == 1 else _as_one_term(space, part), 1, rest)
    return result


def _as_one_term(space: "Space", sizes: Poly) -> Poly:
    """Sums that are multiples of each other share the work."""
    first = sizes[min(sizes)]
    unit = Poly({monomial: value / first for monomial, value in sizes.items()})
    return space.once(("packed", unit.key), lambda: packed(space, _coefficient(unit))).scaled(first)


def packed(space: "Space", coefficient: Coefficient) -> Poly:
    """A rational function as one term."""
    if coefficient.ring is None or not coefficient:
        return Poly.number(_fraction(coefficient.numerator) if coefficient else 0)
    atoms = [space.symbol(generator) for generator in coefficient.ring.generators]

    def read(polynomial: Any) -> Poly:
        terms = ((sorted(zip(atoms, map(int, powers), strict=True)), value) for powers, value in polynomial.terms())
        return Poly({tuple(factor for factor in factors if factor[1]): _fraction(value) for factors, value in terms})

    # With the constant outside, multiples of one function share its atom.
    lead = coefficient.numerator.leading_coefficient()
    coefficient = coefficient * int(lead.denominator) / int(lead.numerator)
    top = read(coefficient.numerator)
    bottom = Poly.number(1) if coefficient.denominator is None else read(coefficient.denominator)
    if len(top) == len(bottom) == 1:
        return top.scaled(_fraction(lead)) * space.power(bottom, -1)
    atom = space.atom(Quotient, (top.key, bottom.key), coefficient=coefficient, top=top, bottom=bottom)
    return Poly.of(atom).scaled(_fraction(lead))


def _coefficient(sizes: Poly) -> Coefficient:
    total = Coefficient.of(0)
    for monomial, value in sizes.items():
        total += _of_monomial(monomial) * int(value.numerator) / int(value.denominator)
    return total


def _of_monomial(monomial: Monomial) -> Coefficient:
    if not monomial:
        return Coefficient.of(1)
    atom, power = monomial[-1]
    return atom.space.once(("rational", monomial), lambda: _of_monomial(monomial[:-1]) * _of_atom(atom) ** int(power))


def _of_atom(atom: Atom) -> Any:
    def make() -> Coefficient | None:
        if isinstance(atom, Quotient):
            return atom.coefficient
        if isinstance(atom, Sum):
            rational = not any(separate(atom.space, monomial)[1] for monomial in atom.terms)
            return _coefficient(atom.terms) if rational else None
        is_size = type(atom) is Scalar and (atom.node == p or isinstance(atom.node, SampleSize))
        return Coefficient.of(atom.node) if is_size else None

    return atom.space.once(("rational", atom), make)


def _fraction(value: Any) -> mpq:
    return mpq(int(value.numerator), int(value.denominator))
