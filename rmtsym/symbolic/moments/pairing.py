"""The pairing rule: how the indices of one random matrix are rejoined with those of another.

Every law is a `Pairing`, an integration by parts that removes one marked letter X from a product F of traces:

    E[X F] = E[mean F] + sum over the other letters Y of E[F with the indices of X and Y rejoined by the links of Y].

That is Stein's lemma for a Gaussian matrix and the Stein-Haff identity for a Wishart matrix. Transposing a word
conjugates nothing, and changes only the order of its indices.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.fields import Field
from ..algebra.atoms import Atom, Monomial, close, times
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.polynomial import Polynomial, Shape, accumulate
from ..algebra.words import Letter, Word, join, letter, transpose


class Link(NamedTuple):
    """One term of a pairing of X[a, b] with Y[e, f]: left[a, e] right[b, f], or left[a, f] right[b, e] if crossed."""

    left: Word
    right: Word
    crossed: bool
    factor: Coefficient = ONE
    atoms: Monomial = ()


@dataclass(frozen=True)
class Feedback:
    """Pairings J that keep the degree, so that a rule gives (shift - J) E[X F] and not E[X F] itself."""

    shift: Coefficient
    links: Mapping[Letter, Sequence[Link]]
    # A list that holds every eigenvalue of J, from the number of letters that take part.
    eigenvalues: Callable[[int], list[int]]


@dataclass(frozen=True)
class Pairing:
    """How to remove the letter `marked`. Each use lowers the total weight of a product."""

    marked: Letter
    mean: Polynomial
    links: Mapping[Letter, Sequence[Link]]
    weights: Mapping[Letter, int]
    # A log det, and the matrix that takes the place of X when X pairs with it.
    logdet: tuple[Atom, Polynomial] | None = None
    feedback: Feedback | None = None


def crossings(field: Field) -> tuple[bool, ...]:
    """The ways in which two Wishart matrices of this field pair. A symmetric one pairs as its transpose does too."""
    return (True,) if field == "complex" else (False, True)


def links(left: Polynomial, right: Polynomial, crossed: Sequence[bool] = (False,)) -> list[Link]:
    """The links for every pair of terms of `left` and `right`."""
    return [
        Link(word, tail, cross, value * weight, times(atoms, more))
        for (atoms, word), value in left.terms.items()
        for (more, tail), weight in right.terms.items()
        for cross in crossed
    ]


def pairings(
    marked: Letter, rest: Word, others: Monomial, table: Mapping[Letter, Sequence[Link]], prefix: Word = ()
) -> Iterator[tuple[Coefficient, Monomial]]:
    """Every pairing of `marked` in tr(prefix marked rest) * others with one other letter."""

    def partners(word: Word) -> Iterator[tuple[Word, Word, Link, bool]]:
        for i, part in enumerate(word):
            for link in table.get(part, ()):
                yield word[:i], word[i + 1 :], link, link.crossed
            if part.T is not part:
                for link in table.get(part.T, ()):
                    yield word[:i], word[i + 1 :], link, not link.crossed

    for before, after, link, crossed in partners(rest):
        if crossed:
            factor, first = close(join(prefix, link.left, after), marked.rows)
            weight, second = close(join(before, transpose(link.right)), marked.cols)
            yield link.factor * factor * weight, others + first + second + link.atoms
        else:
            factor, closed = close(join(prefix, link.left, transpose(before), link.right, after), marked.rows)
            yield link.factor * factor, others + closed + link.atoms
    for k, atom in enumerate(others):
        if k and atom is others[k - 1]:
            continue
        copies, remaining = others.count(atom), others[:k] + others[k + 1 :]
        for before, after, link, crossed in partners(atom.word):
            loop = join(after, before)
            loop = join(prefix, link.left, loop if crossed else transpose(loop), transpose(link.right), rest)
            factor, closed = close(loop, marked.rows)
            yield link.factor * factor * copies, remaining + closed + link.atoms


def inserted(matrix: Polynomial, rest: Word, others: Monomial) -> Iterator[tuple[Coefficient, Monomial]]:
    """The terms of tr(matrix rest) * others."""
    size = matrix.shape[0] if matrix.shape else sp.S.One
    for (atoms, word), value in matrix.terms.items():
        factor, closed = close(join(word, rest), size)
        yield value * factor, others + closed + atoms


class _Hole(sp.MatrixSymbol):
    """A matrix H that makes a scalar tr(H M) of a matrix M, or marks a place in a trace."""


@cache
def hole(rows: sp.Expr, cols: sp.Expr, purpose: str) -> Letter:
    return letter(_Hole(purpose, rows, cols))


def cut(atoms: Monomial, at: Letter) -> tuple[Word, Monomial]:
    """The word that follows the one letter `at` round its trace, and the other atoms."""
    for k, atom in enumerate(atoms):
        if at in atom.word or at.T in atom.word:
            word = atom.word if at in atom.word else transpose(atom.word)
            i = word.index(at)
            return join(word[i + 1 :], word[:i]), atoms[:k] + atoms[k + 1 :]
    raise AssertionError(f"{at} is in none of {atoms}")


def sealed(matrix: Polynomial) -> Polynomial:
    """The scalar tr(H matrix), from which `unsealed` gets the matrix back."""
    if matrix.shape in (None, (1, 1)):
        return Polynomial(matrix.terms)
    assert matrix.shape
    return (Polynomial.of_word((hole(*matrix.shape[::-1], "seal"),)) * matrix).trace()


def unsealed(scalar: Polynomial, shape: Shape) -> Polynomial:
    if shape is None or shape == (1, 1):
        return Polynomial(scalar.terms, shape)
    terms: dict[tuple[Monomial, Word], Coefficient] = {}
    for (atoms, _), value in scalar.terms.items():
        word, others = cut(atoms, hole(*shape[::-1], "seal"))
        accumulate(terms, (others, word), value)
    return Polynomial(terms, shape)
