"""The generators of a deterministic equivalent, its polynomials, and what its scalar symbols stand for.

A resolvent is in one family with the matrix that it is a function of. Coefficients stay as SymPy has them: cancelling
each would multiply out the nested fractions of an elimination.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.fields import complex_parts
from ..algebra.words import Generator, Letter, Word, letter, raised


class Base(Generator):
    """A matrix that the words of a Dyson equation are made of."""

    @property
    def rank(self) -> tuple[int, ...]:
        """Fixed matrices before resolvents, as in tr(C R)."""
        return not isinstance(self, Fixed), self.index

    @cached_property
    def inner(self) -> frozenset["Base"]:
        """The bases that it is made of, at any depth."""
        parts = {letter.base for word in getattr(self, "argument", ()) for letter in word}
        parts |= {self.original} if isinstance(self, Conjugate) else set()
        return frozenset(parts).union(*(part.inner for part in parts))

    @cached_property
    def is_complex(self) -> bool:
        """Whether it is made of a matrix that is declared complex."""
        return any(isinstance(base, Fixed) and complex_parts(base.node) for base in (self, *self.inner))

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        """The scalars that it depends on."""
        coefficients = (c for base in (self, *self.inner) for c in getattr(base, "argument", {}).values())
        return frozenset().union(*(coefficient.free_symbols for coefficient in coefficients))


@dataclass(eq=False)
class Fixed(Base):
    """A matrix that the user supplies, or the conjugate of a complex one."""

    node: sp.MatrixExpr


@dataclass(eq=False)
class Resolvent(Base):
    """The inverse of a polynomial."""

    argument: "Poly"


@dataclass(eq=False)
class Radicand(Base):
    """A positive polynomial held whole under a fractional power."""

    argument: "Poly"


@dataclass(eq=False)
class Abbreviation(Base):
    """A long polynomial in resolvents, held whole so that its products are not expanded."""

    argument: "Poly"


@dataclass(eq=False)
class OnDiagonal(Base):
    """The diagonal part of one word, which is all that the kurtosis of the entries sees of it."""

    argument: "Poly"


@dataclass(eq=False)
class Entrywise(Base):
    """A diagonal matrix whose entry is a function of variables drawn from laws."""

    entry: sp.Expr


@dataclass(eq=False)
class Conjugate(Base):
    """The conjugate transpose of a resolvent or of an abbreviation."""

    original: Base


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


@dataclass(frozen=True)
class SmallSystem:
    """The linear equations ``matrix x = right``, in a few scalars."""

    matrix: tuple[tuple[sp.Expr, ...], ...]
    right: tuple[sp.Expr, ...]


Meaning: TypeAlias = sp.Expr | Trace | Average | Bar | Determinant | LogModulus


def key(poly: Poly) -> Key:
    return frozenset(poly.items())


def add(*polys: Poly) -> Poly:
    terms: dict[Word, list[sp.Expr]] = {}
    for poly in polys:
        for word, coefficient in poly.items():
            terms.setdefault(word, []).append(coefficient)
    sums = ((word, parts[0] if len(parts) == 1 else sp.Add(*parts)) for word, parts in terms.items())
    return {word: coefficient for word, coefficient in sums if coefficient != 0}


def scale(factor: sp.Expr, poly: Poly) -> Poly:
    if factor is sp.S.One:
        return dict(poly)
    return {word: factor if c is sp.S.One else factor * c for word, c in poly.items()} if factor != 0 else {}


def twists(*words: Word) -> int:
    """The number of complex letters that are conjugates or plain transposes. Adjoints do not count."""
    letters = (part for word in words for part in word if part.base.is_complex)
    return sum(part.transposed != isinstance(getattr(part.base, "node", None), sp.Adjoint) for part in letters)


def shared_start(words: Iterable[Word]) -> Word:
    """The letters with which all `words` begin. The last may be the least of several powers of one matrix."""
    start = []
    for parts in zip(*words, strict=False):
        is_same = len(set(parts)) == 1
        if is_same or (len({(x.base, x.transposed) for x in parts}) == 1 and all(x.power > 0 for x in parts)):
            start.append(min(parts, key=lambda part: part.power))
        if not is_same:
            break
    return tuple(start)


def after(word: Word, start: Word) -> Word | None:
    """What is left of `word` if it begins with `start`, or with another power of its last letter."""
    if not start:
        return word
    *whole, last = start
    if len(word) < len(start) or list(word[: len(whole)]) != whole:
        return None
    part = word[len(whole)]
    if (part.base, part.transposed) != (last.base, last.transposed):
        return None
    return raised(letter(part.base, 1, part.transposed), part.power - last.power) + word[len(start) :]


def without_start(poly: Poly, start: Word) -> Poly:
    return {after(word, start) or (): coefficient for word, coefficient in poly.items()}


def last_name(word: Word) -> str:
    """That of the vector with which `word` ends."""
    return str(getattr(word[-1].base, "node", "")) if word else ""


def embedding(part: Letter) -> Embedding | None:
    """The block that this letter leads into, or out of if it is transposed."""
    node = getattr(part.base, "node", None)
    return node if isinstance(node, Embedding) else None


def is_entrywise(poly: Poly) -> bool:
    """Whether `poly` is made of scalars and random diagonals alone."""
    return all(isinstance(letter.base, Entrywise) for word in poly for letter in word)


def entry(poly: Poly) -> sp.Expr:
    """The diagonal entry of such a polynomial."""
    return sp.Add(*(c * sp.Mul(*(x.base.entry**x.power for x in word)) for word, c in poly.items()))
