"""Sample covariances that are inverted. They stay letters while the vectors are integrated out.

Wishart moments then finish the job exactly. Where those do not exist, the matrix stands in as a fixed one.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ...core.classes import SampleSize, p
from ...core.errors import NotComputable
from ...core.matrices import vector
from ...core.named import unfold
from ...core.scalars import Dot, product
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..moments.expectations import Expectation
from . import graphs, letters
from .atoms import Atom, LogDetTail, Loop
from .chaos import Chaos, most
from .graphs import Graph
from .letters import Letter, Word
from .region import HALF
from .ring import Monomial, Poly
from .sizes import collected, packed
from .space import Size, Space, within
from .terms import Members
from .vertices import FIXED, kind


class NoWishartMoments(Exception):
    """Start again, with the random matrices standing in as fixed."""


class Wisharts:
    """Expectations over the scatter matrices. `read` lowers a fixed expression."""

    def __init__(self, space: Space, read: Callable[[sp.Expr], Chaos]) -> None:
        self.space, self.read = space, read
        self.expectation = Expectation()
        self._vertices: dict[sp.Expr, int] = {}

    def mean(self, poly: Poly) -> Poly:
        return self.means({(): poly}).get((), Poly())

    def means(self, members: Members) -> Members:
        result = Members()
        for graph, poly in members.items():
            parts: dict[Monomial, Poly] = {}
            for monomial, value in collected(self.space, poly).items():
                random = tuple(factor for factor in monomial if factor[0].samples)
                parts.setdefault(random, Poly())[tuple(x for x in monomial if not x[0].samples)] = value
            for random, rest in parts.items():
                moment = self.space.once((self, graph, random), lambda: self._moment(graph, random))  # noqa: B023
                for image, factor in moment.items():
                    self.space.spend(len(factor) * len(rest))
                    result.setdefault(image, Poly()).add(factor * rest)
        return {graph: total for graph, poly in result.items() if (total := collected(self.space, poly))}

    def _moment(self, graph: Graph, monomial: Monomial) -> Members:
        if not monomial and not is_random(graph):
            return {graph: Poly.number(1)}
        factors = [self._form(*edge) for edge in graph] + [self._node(atom) ** int(power) for atom, power in monomial]
        try:
            moment = self.expectation(lower(unfold(sp.Mul(*factors))))
        except NotComputable:
            raise NoWishartMoments from None
        result = Members()
        for (atoms, _), coefficient in moment.terms.items():
            terms: list[tuple[Graph, Poly]] = [((), self._read_coefficient(coefficient))]
            for atom in atoms:
                terms = [(a + b, x * y) for a, x in terms for b, y in self._read_atom(atom)]
            for edges, poly in terms:
                result.setdefault(graphs.canonical(edges), Poly()).add(poly)
        return {image: collected(self.space, poly) for image, poly in result.items()}

    def _node(self, atom: Atom) -> sp.Expr:
        return self._form(atom.ends[0], atom.word, atom.ends[1]) if isinstance(atom, Loop) and atom.ends else atom.node

    def _form(self, u: int, word: Word, v: int) -> sp.Expr:
        left, right = (vector(f"z{end}", p) for end in (u, v))
        self._vertices |= {left: u, right: v}
        return Dot(left, product([*self.space.factors(word), right]))

    def _read_coefficient(self, coefficient: Coefficient) -> Poly:
        if coefficient.ring is None or all(x == p or isinstance(x, SampleSize) for x in coefficient.ring.generators):
            return packed(self.space, coefficient)
        return self.read(coefficient.expr()).mean

    def _read_atom(self, atom: Any) -> list[tuple[Graph, Poly]]:
        if not atom.word or not atom.is_form:
            return [((), self.read(atom.node).mean)]
        first, *middle, last = atom.word
        u, v = self._vertices[first.base], self._vertices[last.base]
        matrix = self.read(product([part.node for part in middle] or [sp.Identity(p)]))
        if kind(u) == kind(v) == FIXED:
            return [
                ((), poly.scaled(1, self.space.loop(word, (u, v)))) for ((_, word, _),), poly in matrix.terms.items()
            ]
        return [((graphs.edge(u, word, v),), poly) for ((_, word, _),), poly in matrix.terms.items()]


def is_random(graph: Graph) -> bool:
    return any(letters.samples(word) for _, word, _ in graph)


def random_letters(atom: Atom) -> list[Letter]:
    found = within([Poly.of(atom)])
    parts = [letter for part in found if isinstance(part, Loop) for letter, _ in part.word]
    return [x for x in parts + [part.letter for part in found if isinstance(part, LogDetTail)] if x.samples]


def wobble(monomial: Monomial) -> mpq | None:
    """The exponent of a product's standard deviation, relative to its order, by Poincare's inequality."""
    exponents = []
    for atom, _ in monomial:
        if atom.samples:
            # A trace averages over p directions; a bilinear form sees only one.
            forms = any(isinstance(part, Loop) and part.ends and part.samples for part in within([Poly.of(atom)]))
            growth = min(letter.growth for letter in random_letters(atom))
            exponents.append(-HALF * (growth + (not forms)))
    return max(exponents, default=None)


def spread(space: Space, poly: Poly) -> Size | None:
    """The size of the fluctuation of a polynomial in random matrices."""
    shifts = ((space.size(monomial), wobble(monomial)) for monomial in poly)
    return most(*(tuple(x + shift for x in size) for size, shift in shifts if shift is not None))
