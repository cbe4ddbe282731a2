"""Products entry by entry, written as words in the basis vectors.

With e_i a basis vector, hadamard(A, B) is the sum of (e_i'A e_j)(e_i'B e_j) e_i e_j'. In a polynomial, each term is
summed over every basis vector that it holds. To the rules for Gaussian, Wishart and Haar matrices these are fixed
vectors like any other, so those rules need to know nothing of entries.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from operator import mul

import sympy as sp

from ...core.entrywise import DiagonalPart, Hadamard, IndexSum, index_sizes, is_diagonal
from ...core.matrices import Ones
from ..algebra.atoms import Atom, Monomial, close, times
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, join, letter, ordered, transpose
from .networks import Edge, Network


class _Basis(sp.MatrixSymbol):
    """The basis vector of one index. Its name is the number of that index."""


def with_indices(polynomial: Polynomial, wanted: Callable[[sp.Basic], object] = lambda _: True) -> Polynomial:
    """A scalar polynomial with its `wanted` Hadamard products, diagonal parts and index sums in basis vectors.

    If it has none, the result is `polynomial` itself.
    """
    while places := {
        atom: found
        for atom in polynomial.atoms()
        if (found := frozenset(part for part in atom.word if _is_entrywise(part) and wanted(part.base)))
    }:
        parts = []
        for (atoms, _), value in polynomial.terms.items():
            term = Polynomial.scalar(value, tuple(atom for atom in atoms if atom not in places))
            last = max((number for atom in atoms for number in _numbers(atom)), default=0)
            for atom in (atom for atom in atoms if atom in places):
                factor, last = _spelt_out(atom, places[atom], last)
                term *= factor
            parts.append(term)
        polynomial = Polynomial.sum(parts)
    return polynomial


def has_indices(atom: Atom) -> bool:
    return bool(_numbers(atom))


@cache
def is_diagonal_letter(part: Letter) -> bool:
    """A matrix that is written out does not count, so that it stays in its products."""
    return part.rows == part.cols and not isinstance(part.base, sp.MatrixBase) and is_diagonal(part.base)


def as_network(atoms: Iterable[Atom]) -> Network:
    """A product of traces, with an index between any two letters."""
    sizes, edges, named = [sp.S.One], list[Edge](), dict[sp.MatrixExpr, int]()
    for atom in atoms:
        rows = []
        for part in atom.word:
            rows.append(0 if part.rows == 1 else len(sizes))
            sizes += [] if part.rows == 1 else [part.rows]
        for part, i, j in zip(atom.word, rows, rows[1:] + rows[:1], strict=True):
            if isinstance(part.base, _Basis):
                edges.append(((), i or j, named.setdefault(part.base, i or j)))
            elif is_diagonal_letter(part):
                edges += [((), i, j), ((part.T if part.transposed else part,), i, i)]
            elif not isinstance(part.base, Ones):
                edges.append(((part,), i, j))
    return Network(tuple(sizes), tuple(edges))


def as_atoms(network: Network) -> Monomial:
    """A simplified network, as a product of entries."""
    vectors = [_basis(number, size) for number, size in enumerate(network.sizes)]
    return times(*(close(join(transpose(vectors[i]), word, vectors[j]))[1] for word, i, j in network.edges))


@cache
def _basis(number: int, size: sp.Expr) -> Word:
    return () if size == 1 else (letter(_Basis(str(number), size, 1)),)


@lru_cache(maxsize=1 << 16)
def _numbers(atom: Atom) -> tuple[int, ...]:
    return tuple(int(part.base.name) for part in atom.word if isinstance(part.base, _Basis))


@cache
def _is_entrywise(part: Letter) -> bool:
    is_whole = part.power.denominator == 1 and part.power > 0
    return is_whole and isinstance(part.base, Hadamard | DiagonalPart | IndexSum)


@lru_cache(maxsize=1 << 12)
def _spelt_out(atom: Atom, places: frozenset[Letter], last: int) -> tuple[Polynomial, int]:
    """`atom` with new indices, numbered after `last`, for the letters in `places`; and the last of those numbers."""
    letters, factors = list[Letter](), []
    for part in atom.word:
        if part not in places:
            letters.append(part)
            continue
        inputs, output = part.base.subscripts
        operands, sizes = list(zip(inputs, part.base.operands, strict=True)), index_sizes(part.base)
        for _ in range(int(part.power)):
            vectors = {name: _basis(last + k, size) for k, (name, size) in enumerate(sizes.items(), 1)}
            last += len(sizes)
            factors += [_entry(lower(matrix), *(vectors[name] for name in names)) for names, matrix in operands]
            outer = vectors[output[0]] + transpose(vectors.get(output[1:], ()))
            letters += transpose(outer) if part.transposed else outer
    return reduce(mul, factors, Polynomial.scalar(*close(ordered(tuple(letters))))), last


def _entry(matrix: Polynomial, row: Word, column: Word = ()) -> Polynomial:
    parts = []
    for (atoms, word), value in matrix.terms.items():
        factor, closed = close(join(transpose(row), word, column))
        parts.append(Polynomial.scalar(value * factor, times(atoms, closed)))
    return Polynomial.sum(parts)
