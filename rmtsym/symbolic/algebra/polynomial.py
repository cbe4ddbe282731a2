"""Sums of words with scalar factors: the normal form of every polynomial expression."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from operator import mul
from typing import Any, TypeVar

import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.polygamma import MultiPolygamma
from ...core.scalars import product
from .atoms import Atom, Monomial, close, opaque, times
from .coefficients import ONE, Coefficient
from .words import Exponent, Letter, Word, invert, join, letter, raised, transpose

Shape = tuple[sp.Expr, sp.Expr] | None
Key = TypeVar("Key")

# Scalars with any of these inside are atoms, not coefficients, so that each gets a term of its own.
ATOMIC = (sp.MatrixExpr, MultiPolygamma, sp.log)

# The most products of terms that one multiplication may take: a few seconds' work.
MOST_PRODUCTS = 1_000_000


class Polynomial:
    """A sum of terms ``coefficient * monomial * word``. A scalar has the shape None, and empty words."""

    __slots__ = ("shape", "terms")

    def __init__(self, terms: Mapping[tuple[Monomial, Word], Coefficient], shape: Shape = None) -> None:
        self.terms = {key: value for key, value in terms.items() if value}
        self.shape = shape

    @staticmethod
    def scalar(coefficient: Coefficient | sp.Expr | int, monomial: Monomial = ()) -> "Polynomial":
        return Polynomial({(monomial, ()): Coefficient.of(coefficient)})

    @staticmethod
    def of_word(word: Word, shape: Shape = None) -> "Polynomial":
        """One word. The empty word is the identity, and needs its shape."""
        factor, monomial, rest = _split(word)
        return Polynomial({(monomial, rest): factor}, shape or (word[0].rows, word[-1].cols))

    @staticmethod
    def sum(parts: Iterable["Polynomial"], shape: Shape = None) -> "Polynomial":
        terms: dict[tuple[Monomial, Word], Coefficient] = {}
        for part in parts:
            shape = shape or part.shape
            for key, value in part.terms.items():
                accumulate(terms, key, value)
        return Polynomial(terms, shape)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial | int) and not self - other

    def __neg__(self) -> "Polynomial":
        return self * -1

    def __add__(self, other: "Polynomial | Coefficient | int") -> "Polynomial":
        return Polynomial.sum([self, _promoted(other)])

    __radd__ = __add__

    def __sub__(self, other: "Polynomial | Coefficient | int") -> "Polynomial":
        return self + -other

    def __rsub__(self, other: int) -> "Polynomial":
        return -self + other

    def __mul__(self, other: "Polynomial | Coefficient | int") -> "Polynomial":
        other = _promoted(other)
        _check_products(len(self.terms) * len(other.terms))
        terms: dict[tuple[Monomial, Word], Coefficient] = {}
        for (atoms, word), value in self.terms.items():
            for (more, tail), weight in other.terms.items():
                if word and tail:
                    factor, closed, rest = _split(join(word, tail))
                    accumulate(terms, (times(atoms, more, closed), rest), value * weight * factor)
                else:
                    accumulate(terms, (tuple(sorted(atoms + more)), word or tail), value * weight)
        shape = (self.shape[0], other.shape[1]) if self.shape and other.shape else self.shape or other.shape
        return Polynomial(terms, shape)

    __rmul__ = __mul__

    def __pow__(self, exponent: Exponent) -> "Polynomial":
        if exponent.denominator != 1:
            return self._root(exponent)
        if exponent < 0:
            return self.inverse() ** -exponent
        # Words that do not merge in the square do not commute, so their number grows geometrically.
        count = len(self.terms)
        if (
            self.shape
            and exponent > 2
            and count ** int(exponent) > MOST_PRODUCTS
            and len((self * self).terms) == count**2
        ):
            _check_products(count ** int(exponent))
        return reduce(mul, [self] * int(exponent), Polynomial({((), ()): ONE}, self.shape))

    @property
    def T(self) -> "Polynomial":
        shape = self.shape and (self.shape[1], self.shape[0])
        return Polynomial({(atoms, transpose(word)): value for (atoms, word), value in self.terms.items()}, shape)

    def trace(self) -> "Polynomial":
        """The trace, as a scalar."""
        size = self.shape[0] if self.shape else sp.S.One
        terms: dict[tuple[Monomial, Word], Coefficient] = {}
        for (atoms, word), value in self.terms.items():
            factor, closed = close(word, size)
            accumulate(terms, (times(atoms, closed), ()), value * factor)
        return Polynomial(terms)

    def inverse(self) -> "Polynomial":
        """The inverse. Square factors at the ends of a product are inverted alone; the rest becomes one letter."""
        if not self.terms:
            raise NotComputable("the expression inverts zero")
        if not any(word for _, word in self.terms):
            return self._scalar_power(-1)
        if len(self.terms) > 1:
            return Polynomial.of_word((letter(self.expr(), -1),))
        scale, word = self.monomial_parts()
        before, middle, after = peel(word, lambda part: part.rows == part.cols)
        inner = (letter(product([part.node for part in middle]), -1),) if middle else ()
        return scale.inverse() * Polynomial.of_word(join(invert(after), inner, invert(before)))

    def monomial_parts(self) -> tuple["Polynomial", Word]:
        """The scalar factor and the word of a single term."""
        [((atoms, word), value)] = self.terms.items()
        return Polynomial.scalar(value, atoms), word

    def _root(self, exponent: Exponent) -> "Polynomial":
        if not any(word for _, word in self.terms):
            return self._scalar_power(exponent)
        if len(self.terms) == 1:
            scale, word = self.monomial_parts()
            if len(set(word)) == 1 and getattr(word[0].base, "positive", False):
                return scale**exponent * Polynomial.of_word(raised(word[0], exponent * len(word)))
        return Polynomial.of_word((letter(self.expr(), exponent),))

    def _scalar_power(self, exponent: Exponent) -> "Polynomial":
        node = Polynomial(self.terms).expr() ** sp.Rational(exponent.numerator, exponent.denominator)
        factors = [(factor, factor.has(*ATOMIC)) for factor in sp.Mul.make_args(node)]
        value = Coefficient.of(sp.Mul(*(factor for factor, has_matrix in factors if not has_matrix)))
        atoms = times(opaque(factor) for factor, has_matrix in factors if has_matrix)
        return Polynomial({(atoms, ()): value}, self.shape)

    def letters(self) -> set[Letter]:
        """The letters of its words and traces."""
        words = {word for _, word in self.terms} | {atom.word for atom in self.atoms()}
        return {part for word in words for part in word}

    def atoms(self) -> set[Atom]:
        return {atom for atoms, _ in self.terms for atom in atoms}

    def substitute(self, images: Mapping[sp.MatrixExpr, "Polynomial"]) -> "Polynomial":
        """Each base in `images` replaced, in its positive whole powers."""
        replaced = {
            part: (images[part.base].T if part.transposed else images[part.base])
            for part in self.letters()
            if part.base in images and part.power.denominator == 1 and part.power > 0
        }
        return self.replace({part: image if part.power == 1 else image**part.power for part, image in replaced.items()})

    def replace(
        self, letters: Mapping[Letter, "Polynomial"], scalars: Mapping[Atom, "Polynomial"] | None = None
    ) -> "Polynomial":
        """The given letters and atoms replaced."""

        def spell(word: Word) -> Polynomial:
            return reduce(mul, [letters[part] if part in letters else Polynomial.of_word((part,)) for part in word])

        images = {atom: spell(atom.word).trace() for atom in self.atoms() if not letters.keys().isdisjoint(atom.word)}
        images.update(scalars or {})
        parts = []
        for (atoms, word), value in self.terms.items():
            changes = not letters.keys().isdisjoint(word)
            kept = tuple(atom for atom in atoms if atom not in images)
            part = Polynomial({(kept, () if changes else word): value})
            part = reduce(mul, [images[atom] for atom in atoms if atom in images], part)
            parts.append(part * spell(word) if changes else part)
        return Polynomial.sum(parts, self.shape)

    def expr(self) -> sp.Expr:
        """The polynomial in SymPy."""
        scalars: dict[Word, list[sp.Expr]] = {}
        for (atoms, word), value in self.terms.items():
            powers = (_power(atom, exponent) for atom, exponent in Counter(atoms).items())
            scalars.setdefault(word, []).append(sp.Mul(*value.factors(), *powers))
        if self.shape is None:
            return sp.Add(*scalars.get((), ()))
        matrices = [
            sp.MatMul(sp.Add(*terms), *([part.node for part in word] or [sp.Identity(self.shape[0])])).doit(deep=False)
            for word, terms in scalars.items()
        ]
        return sp.MatAdd(*matrices).doit(deep=False) if matrices else sp.ZeroMatrix(*self.shape)

    def __repr__(self) -> str:
        return str(self.expr())

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return _unpickled, (list(self.terms.items()), self.shape)


def _check_products(count: int) -> None:
    if count > MOST_PRODUCTS:
        raise InputError(f"the expression is too large: expanding it takes more than {MOST_PRODUCTS:,} products")


def accumulate(terms: dict[Key, Coefficient], key: Key, value: Coefficient) -> None:
    terms[key] = terms[key] + value if key in terms else value


def peel(word: Word, test: Callable[[Letter], bool]) -> tuple[Word, Word, Word]:
    """The letters at the start of a word that pass `test`, the middle, and those at its end that pass."""
    failing = [i for i, part in enumerate(word) if not test(part)]
    start, end = (failing[0], failing[-1] + 1) if failing else (len(word), len(word))
    return word[:start], word[start:end], word[end:]


@lru_cache(maxsize=1 << 14)
def _split(word: Word) -> tuple[Coefficient, Monomial, Word]:
    """The bilinear forms inside a word, and the word without them."""
    cuts = [i + 1 for i, part in enumerate(word) if part.is_column]
    if word and word[0].rows == 1:
        cuts.insert(0, 0)
    if len(cuts) < 2:
        return ONE, (), word
    return *close(word[cuts[0] : cuts[-1]]), word[: cuts[0]] + word[cuts[-1] :]


def _promoted(value: Polynomial | Coefficient | int) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial.scalar(value)


@lru_cache(maxsize=1 << 12)
def _power(atom: Atom, exponent: int) -> sp.Expr:
    return atom.node**exponent


def _unpickled(terms: list[tuple[tuple[Monomial, Word], Coefficient]], shape: Shape) -> Polynomial:
    # Atoms are ordered by when they were made, which differs between processes.
    return Polynomial({(times(atoms), word): value for (atoms, word), value in terms}, shape)
