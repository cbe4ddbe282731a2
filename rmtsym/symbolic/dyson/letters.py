"""The alphabet of a deterministic equivalent: fixed matrices, the resolvents built from them, and diagonals.

Unlike the words of the moment engine, these know that a resolvent commutes with the matrix that it is a function of.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import sympy as sp


@dataclass(frozen=True, eq=False)
class Base:
    """A matrix that words are made of. Bases of one `family` are symmetric and commute."""

    index: int
    rows: sp.Expr
    cols: sp.Expr
    symmetric: bool
    family: object

    @cached_property
    def inner(self) -> frozenset["Base"]:
        """The bases that it is made of, at any depth."""
        parts = {letter.base for word in getattr(self, "argument", ()) for letter in word}
        parts |= {self.original} if isinstance(self, Conjugate) else set()
        return frozenset(parts).union(*(part.inner for part in parts))

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        """The scalars that it depends on."""
        coefficients = (c for base in (self, *self.inner) for c in getattr(base, "argument", {}).values())
        return frozenset().union(*(coefficient.free_symbols for coefficient in coefficients))


@dataclass(frozen=True, eq=False)
class Fixed(Base):
    """A matrix that the user supplies."""

    node: sp.MatrixExpr


@dataclass(frozen=True, eq=False)
class Resolvent(Base):
    """The inverse of a polynomial."""

    argument: "Poly"


@dataclass(frozen=True, eq=False)
class Radicand(Base):
    """A polynomial held whole under a fractional power."""

    argument: "Poly"


@dataclass(frozen=True, eq=False)
class Abbreviation(Base):
    """A long polynomial in resolvents, held whole so that its products are not expanded."""

    argument: "Poly"


@dataclass(frozen=True, eq=False)
class Entrywise(Base):
    """A diagonal matrix whose entry is a function of variables drawn from laws."""

    entry: sp.Expr


@dataclass(frozen=True, eq=False)
class Conjugate(Base):
    """The complex conjugate of a resolvent or of an abbreviation."""

    original: Base


class Letter(NamedTuple):
    base: Base
    power: Fraction | int = 1
    transposed: bool = False

    @property
    def rows(self) -> sp.Expr:
        return self.base.cols if self.transposed else self.base.rows

    @property
    def cols(self) -> sp.Expr:
        return self.base.rows if self.transposed else self.base.cols

    def order(self) -> tuple[bool, bool, int, Fraction | int]:
        """Fixed matrices before resolvents, as in tr(C R)."""
        return not isinstance(self.base, Fixed), self.transposed, self.base.index, self.power


Word = tuple[Letter, ...]
# A matrix polynomial: scalar coefficients by word. The empty word is the identity.
Poly = dict[Word, sp.Expr]
Key = frozenset[tuple[Word, sp.Expr]]

ONE: Poly = {(): sp.S.One}


@dataclass(frozen=True)
class Trace:
    """The trace of a word; a bilinear form if the word is 1 x 1."""

    word: Word


@dataclass(frozen=True)
class Average:
    """The mean of `integrand` over independent `variables`."""

    integrand: sp.Expr
    variables: tuple[sp.Symbol, ...]


@dataclass(frozen=True)
class Bar:
    """The complex conjugate of a symbol."""

    symbol: sp.Symbol


@dataclass(frozen=True, eq=False)
class Determinant:
    """The determinant of a small block matrix, whose blocks have the given sizes."""

    blocks: dict[tuple[int, int], Poly]
    sizes: dict[int, sp.Expr]

    @property
    def polynomials(self) -> list[Poly]:
        return list(self.blocks.values())


@dataclass(frozen=True)
class LogModulus:
    """log |det| of the polynomial with these `terms`."""

    terms: tuple[tuple[Word, sp.Expr], ...]
    size: sp.Expr

    @property
    def polynomials(self) -> list[Poly]:
        return [dict(self.terms)]


Meaning = sp.Expr | Trace | Average | Bar | Determinant | LogModulus


def key(poly: Poly) -> Key:
    return frozenset(poly.items())


def add(*polys: Poly) -> Poly:
    total: Poly = {}
    for poly in polys:
        for word, coefficient in poly.items():
            total[word] = total[word] + coefficient if word in total else coefficient
    return {word: coefficient for word, coefficient in total.items() if coefficient != 0}


def scale(factor: sp.Expr, poly: Poly) -> Poly:
    return {word: factor * coefficient for word, coefficient in poly.items()} if factor != 0 else {}


def flip(word: Word) -> Word:
    """The transpose of a word, before its commuting letters are put back in order."""
    return tuple(letter._replace(transposed=not (letter.transposed or letter.base.symmetric)) for letter in word[::-1])


def joins(left: Letter, right: Letter) -> bool:
    """Whether two neighbours commute."""
    if left.base.family is not None:
        return left.base.family == right.base.family
    return left.base is right.base and left.transposed == right.transposed and left.rows == left.cols


def is_entrywise(poly: Poly) -> bool:
    """Whether `poly` is made of scalars and random diagonals alone."""
    return all(isinstance(letter.base, Entrywise) for word in poly for letter in word)


def entry(poly: Poly) -> sp.Expr:
    """The diagonal entry of such a polynomial."""
    return sp.Add(
        *(c * sp.Mul(*(x.base.entry for x in word if isinstance(x.base, Entrywise))) for word, c in poly.items())
    )
