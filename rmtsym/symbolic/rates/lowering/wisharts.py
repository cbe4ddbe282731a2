"""Sample covariances that are inverted. They stay letters while the vectors are integrated out.

Wishart moments then finish the job exactly. Where those do not exist, the matrix stands in as a fixed one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.classes import SampleSize, p
from ....core.errors import NotComputable
from ....core.matrices import vector
from ....core.named import unfold
from ....core.scalars import Dot, product
from ...algebra.coefficients import Coefficient
from ...algebra.lowering import lower
from ...algebra.words import Word
from ...moments.expectations import Expectation
from ..region import HALF
from ..scalars import letters
from ..scalars.atoms import LogDetTail, TraceOrForm
from ..scalars.letters import BoundedMatrix
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Indeterminate, Monomial, Poly, nested_atoms
from ..scalars.ring import Bound, bound_of_sum
from ..scalars.sizes import as_term, collected
from ..vertices import FIXED, kind
from ..wick.chaos import Chaos
from ..wick.graphs import Graph, GraphSum, canonical, edge


class NoWishartMoments(Exception):
    """Start again, with the random matrices standing in as fixed."""


class WishartMeans:
    """Expectations over the scatter matrices, taken by the moment engine. `read` lowers a fixed expression."""

    def __init__(self, ring: MixtureRing, read: Callable[[sp.Expr], Chaos]) -> None:
        self.ring, self.read = ring, read
        self.expectation = Expectation()
        self._vertices: dict[sp.Expr, int] = {}

    def mean(self, poly: Poly) -> Poly:
        return self.means({(): poly}).get((), Poly())

    def means(self, summands: GraphSum) -> GraphSum:
        result = GraphSum()
        for graph, poly in summands.items():
            for random, rest in collected(self.ring, poly).coefficients(lambda atom: atom.samples).items():
                moment = self.ring.cached((self, graph, random), partial(self._moment, graph, random))
                for averaged, factor in moment.items():
                    self.ring.count_work(len(factor) * len(rest))
                    result.setdefault(averaged, Poly()).add(factor * rest)
        return {graph: total for graph, poly in result.items() if (total := collected(self.ring, poly))}

    def _moment(self, graph: Graph, monomial: Monomial) -> GraphSum:
        """The vectors of the graph are held fixed, as symbols, and become vertices again afterwards."""
        if not monomial and not has_random_matrix(graph):
            return {graph: Poly.number(1)}
        factors = [self._form(*part) for part in graph] + [self._node(atom) ** int(power) for atom, power in monomial]
        try:
            moment = self.expectation(lower(unfold(sp.Mul(*factors))))
        except NotComputable:
            raise NoWishartMoments from None
        result = GraphSum()
        for (atoms, _), coefficient in moment.terms.items():
            terms: list[tuple[Graph, Poly]] = [((), self._read_coefficient(coefficient))]
            for atom in atoms:
                terms = [(a + b, x * y) for a, x in terms for b, y in self._read_atom(atom)]
            for edges, poly in terms:
                result.setdefault(canonical(edges), Poly()).add(poly)
        return {averaged: collected(self.ring, poly) for averaged, poly in result.items()}

    def _node(self, atom: Indeterminate) -> sp.Expr:
        if isinstance(atom, TraceOrForm) and atom.ends:
            return self._form(atom.ends[0], atom.word, atom.ends[1])
        return atom.node

    def _form(self, u: int, word: Word, v: int) -> sp.Expr:
        left, right = (vector(f"z{end}", p) for end in (u, v))
        self._vertices |= {left: u, right: v}
        return Dot(left, product([*letters.factors(word), right]))

    def _read_coefficient(self, coefficient: Coefficient) -> Poly:
        if coefficient.ring is None or all(x == p or isinstance(x, SampleSize) for x in coefficient.ring.generators):
            return as_term(self.ring, coefficient)
        return self.read(coefficient.expr()).mean

    def _read_atom(self, atom: Any) -> list[tuple[Graph, Poly]]:
        if not atom.word or not atom.is_form:
            return [((), self.read(atom.node).mean)]
        first, *middle, last = atom.word
        u, v = self._vertices[first.base], self._vertices[last.base]
        matrix = self.read(product([part.node for part in middle] or [sp.Identity(p)]))
        words = [(word, poly) for [(_, word, _)], poly in matrix.terms.items()]
        if kind(u) == kind(v) == FIXED:
            return [((), poly.scaled(1, self.ring.trace_or_form(word, (u, v)))) for word, poly in words]
        return [((edge(u, word, v),), poly) for word, poly in words]


def has_random_matrix(graph: Graph) -> bool:
    return any(letters.samples(word) for _, word, _ in graph)


def _random_matrices(atoms: set[Indeterminate]) -> list[BoundedMatrix]:
    matrices = [part.base for atom in atoms if isinstance(atom, TraceOrForm) for part in atom.word]
    return [x for x in matrices + [atom.matrix for atom in atoms if isinstance(atom, LogDetTail)] if x.samples]


def relative_fluctuation(monomial: Monomial) -> mpq | None:
    """The exponent of a product's standard deviation, relative to its order, by Poincare's inequality."""
    exponents = []
    for atom, _ in monomial:
        if atom.samples:
            # A trace averages over p directions; a bilinear form sees only one.
            inside = nested_atoms([Poly.of(atom)])
            forms = any(isinstance(part, TraceOrForm) and part.ends and part.samples for part in inside)
            growth = min(matrix.growth for matrix in _random_matrices(inside))
            exponents.append(-HALF * (growth + (not forms)))
    return max(exponents, default=None)


def fluctuation_bound(ring: MixtureRing, poly: Poly) -> Bound | None:
    """Of a polynomial in random matrices."""
    shifts = ((ring.bound(monomial), relative_fluctuation(monomial)) for monomial in poly)
    return bound_of_sum(*(tuple(x + shift for x in bound) for bound, shift in shifts if shift is not None))
