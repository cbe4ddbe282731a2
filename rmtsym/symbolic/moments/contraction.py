"""From a network back to words: products in series, Hadamard products in parallel, and diagonal parts for loops.

An index with at most two neighbours is summed by these. If none is left, the graph is not series-parallel, and the rest
becomes an `IndexSum`. The network is in canonical form first, so equal sums are written in the same way.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_letters

import sympy as sp

from ...core.entrywise import DiagonalPart, Hadamard, IndexSum
from ...core.errors import InputError
from ...core.matrices import Ones
from ...core.scalars import product
from ..algebra.atoms import Atom, Monomial, close, times
from ..algebra.coefficients import Coefficient
from ..algebra.polynomial import Polynomial, Shape, accumulate
from ..algebra.words import Letter, Word, join, letter, transpose
from .indices import as_network, has_indices, is_diagonal_letter, with_indices
from .networks import Network, leaving, simplified, spelling
from .pairing import hole, sealed, unsealed

_SUBSCRIPTS = ascii_letters[8:] + ascii_letters[:8]


def canonical(polynomial: Polynomial) -> Polynomial:
    """A scalar or a matrix with its Hadamard products and diagonal parts multiplied out, and in canonical form."""
    if not any(isinstance(part.base, Hadamard | IndexSum) or is_diagonal_letter(part) for part in polynomial.letters()):
        return polynomial
    return unsealed(without_indices(sealed(polynomial), polynomial.shape), polynomial.shape)


def without_indices(scalar: Polynomial, shape: Shape) -> Polynomial:
    """`scalar` with its sums over basis vectors done. `shape` is that of the matrix which it seals."""
    scalar = with_indices(scalar)
    tied = {atom for atom in scalar.atoms() if has_indices(atom) or any(map(is_diagonal_letter, atom.word))}
    if not tied:
        return scalar
    seal = None if shape is None or shape == (1, 1) else hole(*shape[::-1], "seal")
    kept = frozenset([seal, seal.T] if seal else [])
    terms: dict[tuple[Monomial, Word], Coefficient] = {}
    for (atoms, _), value in scalar.terms.items():
        factor, plain, network = simplified(as_network(atom for atom in atoms if atom in tied), kept)
        value, plain = value * factor, plain + tuple(atom for atom in atoms if atom not in tied)
        for part in _components(network):
            # Alone, a component gets labels that do not depend on what multiplies it.
            factor, closed = _contracted(simplified(part, kept)[2], seal)
            value, plain = value * factor, plain + closed
        accumulate(terms, (times(plain), ()), value)
    return Polynomial(terms)


def _components(network: Network) -> Iterable[Network]:
    """Its factors. Vectors all end at vertex 0, which does not tie them together."""
    pairs = [(i, j) for _, i, j in network.edges if i and j]
    for group in sp.utilities.iterables.connected_components((list(range(1, len(network.sizes))), pairs)):
        place = {vertex: k for k, vertex in enumerate([0, *group])}
        edges = [(word, place[i], place[j]) for word, i, j in network.edges if i in place and j in place]
        yield Network(tuple(network.sizes[vertex] for vertex in place), tuple(edges))


@lru_cache(maxsize=1 << 14)
def _contracted(network: Network, seal: Letter | None) -> tuple[Coefficient, tuple[Atom, ...]]:
    """A connected network as a trace. The seal stays outside of every Hadamard product."""
    graph, ends = _Graph(network.sizes), None
    for word, i, j in network.edges:
        if seal and word[0] in (seal, seal.T):
            ends = (j, i) if word[0] is seal else (i, j)
        else:
            graph.add(word, i, j)
    if seal and ends:
        graph.reduce(set(ends))
        return close(join((seal,), graph.matrix(*ends)))
    return close(graph.scalar(graph.reduce(set())))


class _Graph:
    """A network while its indices are summed."""

    def __init__(self, sizes: tuple[sp.Expr, ...]) -> None:
        self.sizes = sizes
        self.loops = defaultdict[int, list[Word]](list)
        self.vectors = defaultdict[int, list[Word]](list)
        self.edges: dict[int, dict[int, list[Word]]] = {vertex: {} for vertex in range(1, len(sizes))}

    def add(self, word: Word, i: int, j: int) -> None:
        if i == j:
            self.loops[i].append(word)
        elif not (i and j):
            self.vectors[i or j].append(leaving((word, i, j), i or j)[0])
        else:
            self.edges[i].setdefault(j, []).append(word)
            self.edges[j].setdefault(i, []).append(transpose(word))

    def reduce(self, ends: set[int]) -> int:
        """Sums every index but the `ends`. Without any, one index is left, and returned."""
        while (inner := [vertex for vertex in self.edges if vertex not in ends]) and (ends or len(inner) > 1):
            vertex = min(reversed(inner), key=lambda vertex: len(self.edges[vertex]))
            if len(self.edges[vertex]) <= 2:
                self._sum(vertex)
            else:
                self._sum_together(inner if ends else inner[1:])
        return next(iter(self.edges))

    def scalar(self, vertex: int) -> Word:
        """A word whose trace is the sum over the last index."""
        loops, vectors = self.loops[vertex], sorted(self.vectors[vertex], key=spelling)
        full = [word for word in loops if not all(map(is_diagonal_letter, word))]
        if not vectors and len(full) == 1:
            loops.remove(full[0])
            return join(self._diagonal(vertex), full[0])
        if not vectors and (diagonal := self._diagonal(vertex)):
            return diagonal
        first = self.vectors[vertex].pop(self.vectors[vertex].index(vectors[0])) if len(vectors) > 1 else None
        return join(transpose(first or self._ones(vertex)), self._vector(vertex))

    def matrix(self, row: int, column: int) -> Word:
        """What is left between the two ends."""
        if not (row and column):
            return self._vector(row) if row else transpose(self._vector(column))
        if row == column:
            return self._weight(row)
        between = self.edges[row].get(column)
        if not between:
            return self._vector(row) + transpose(self._vector(column))
        if self.vectors[row] or self.vectors[column]:
            between = [*between, self._entries(row) + transpose(self._entries(column))]
        return join(self._diagonal(row), self._parallel(between, row), self._diagonal(column))

    def _sum(self, vertex: int) -> None:
        neighbours = {other: self.edges[other].pop(vertex) for other in sorted(self.edges.pop(vertex))}
        (first, words), *others = neighbours.items()
        if not others and len(words) > 1 and not self.vectors[vertex]:
            # The sum of A[i, j] B[i, j] over j is the diagonal of A B'.
            *words, last = sorted(words, key=spelling)
            others = [(first, [last])]
        left = self._parallel(words, first)
        if others:
            [(second, words)] = others
            self.add(join(left, self._weight(vertex), transpose(self._parallel(words, second))), first, second)
        else:
            self.add(join(left, self._vector(vertex)), first, 0)

    def _sum_together(self, inner: list[int]) -> None:
        """One `IndexSum` for these indices, between the one or two others that they touch."""
        outer = sorted({other for vertex in inner for other in self.edges[vertex]} - set(inner))
        if len(outer + inner) > len(_SUBSCRIPTS):
            raise InputError(f"the expression is too large: one sum in it has more than {len(_SUBSCRIPTS)} indices")
        names = dict(zip(outer + inner, _SUBSCRIPTS, strict=False))
        operands = []
        for vertex in inner:
            for other in sorted(self.edges.pop(vertex)):
                word = self._parallel(self.edges[other].pop(vertex), other)
                forth, back = (word, names[other] + names[vertex]), (transpose(word), names[vertex] + names[other])
                word, subscripts = min(forth, back, key=lambda side: (spelling(side[0]), side[1]))
                operands.append((subscripts, self._node(word, vertex)))
            if self.loops[vertex] or self.vectors[vertex]:
                operands.append((names[vertex], self._node(self._vector(vertex), vertex)))
        inputs, matrices = zip(*sorted(operands, key=lambda operand: operand[0]), strict=True)
        node = IndexSum(sp.core.symbol.Str(f"{','.join(inputs)}->{''.join(map(names.__getitem__, outer))}"), *matrices)
        self.add((letter(node),), outer[0], outer[1] if len(outer) > 1 else 0)

    def _ones(self, vertex: int) -> Word:
        return (letter(Ones(self.sizes[vertex])),)

    def _node(self, word: Word, vertex: int) -> sp.MatrixExpr:
        return product([part.node for part in word] or [sp.Identity(self.sizes[vertex])])

    def _parallel(self, words: list[Word], vertex: int) -> Word:
        if len(words) == 1:
            return words[0]
        # Of a product and its transpose, only the first in order is made a letter.
        sides = [sorted(map(spelling, side)) for side in (words, map(transpose, words))]
        flipped = sides[1] < sides[0] and all(word and word[0].rows != 1 and not word[-1].is_column for word in words)
        return (letter(Hadamard(*(self._node(key[-1], vertex) for key in sides[flipped])), 1, flipped),)

    def _entries(self, vertex: int) -> Word:
        return self._parallel(self.vectors[vertex] or [self._ones(vertex)], vertex)

    def _diagonal(self, vertex: int) -> Word:
        """The diagonal matrix of the loops at a vertex."""
        words = [word if all(map(is_diagonal_letter, word)) else _diagonal_part(word) for word in self.loops[vertex]]
        return join(*sorted(words, key=spelling))

    def _vector(self, vertex: int) -> Word:
        """All that depends on this index alone, as a vector."""
        return join(self._diagonal(vertex), self._entries(vertex))

    def _weight(self, vertex: int) -> Word:
        """The same, as a diagonal matrix."""
        spread = _diagonal_part(self._entries(vertex) + transpose(self._ones(vertex))) if self.vectors[vertex] else ()
        return join(self._diagonal(vertex), spread)


@lru_cache(maxsize=1 << 12)
def _diagonal_part(word: Word) -> Word:
    return (letter(DiagonalPart(product([part.node for part in word]))),)
