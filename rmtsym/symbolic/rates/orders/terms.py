"""A group of products whose limits have one order and one form, and whether that order is tight."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from ..region import Order, RegionPoint
from ..scalars import letters
from ..scalars.linear_piece import BY_NORM, BY_SQUARE, LinearPiece
from ..scalars.polynomial import Indeterminate, Monomial, Poly
from ..scalars.signs import NOT_ATTAINED, Attainment, attainment_of_sum, sign_of
from ..vertices import AVERAGED, FIXED, ONES, kind, label
from ..wick import graphs
from ..wick.graphs import Graph, GraphSum


@dataclass(eq=False)
class OrderTerm:
    """The sum of the `summands`. One that is `unresolved` cancels, but was not expanded further."""

    piece: LinearPiece
    order: Order
    summands: GraphSum
    unresolved: bool = False
    _attainments: dict[Hashable, Attainment] = field(default_factory=dict)

    def atoms(self) -> set[Indeterminate]:
        return set().union(*map(Poly.atoms, self.summands.values()))

    @cached_property
    def _errors(self) -> dict[Indeterminate | Graph, set[Order]]:
        errors: dict[Indeterminate | Graph, set[Order]] = {graph: _relative_errors(graph) for graph in self.summands}
        return errors | {atom: self.piece.relative_errors(atom) for atom in self.atoms()}

    def far_from_limit(self, point: RegionPoint) -> frozenset[Indeterminate | Graph]:
        """The atoms and graphs whose relative distance from their limits does not vanish at this point."""
        return frozenset(part for part, errors in self._errors.items() if any(d.at(point) >= 0 for d in errors))

    def attainment(self, point: RegionPoint) -> Attainment:
        if self.unresolved:
            return NOT_ATTAINED
        far = self.far_from_limit(point)
        if far not in self._attainments:
            parts = [self._attainment(*key, constant) for key, constant in self._parts(far).items()]
            self._attainments[far] = attainment_of_sum(parts)
        return self._attainments[far]

    def simplified(self, kept: frozenset[Indeterminate | Graph]) -> GraphSum:
        """The term with every atom and graph but the `kept` ones replaced by its limit."""
        piece, result = self.piece, GraphSum()
        for graph, poly in self.summands.items():
            limit, scale = (graph, Poly.number(1)) if graph in kept else limit_of_graph(piece, graph)
            total = Poly()
            for monomial, value in poly.items():
                near = tuple(factor for factor in monomial if factor[0] not in kept)
                total.add(piece.limit_of(near), value, tuple(factor for factor in monomial if factor[0] in kept))
            result.setdefault(limit, Poly()).add(total * scale)
        return result

    def _parts(self, far: frozenset[Indeterminate | Graph]) -> dict[tuple[Graph, Monomial], Poly]:
        """The constant that multiplies each product of factors which have to be judged one by one."""
        parts: dict[tuple[Graph, Monomial], Poly] = {}
        for graph, poly in self.simplified(far).items():
            found = poly.coefficients(lambda atom: atom.kept_apart or atom in far)
            parts |= {(graph, monomial): constant for monomial, constant in found.items()}
        return {key: constant for key, constant in parts.items() if not self.piece.ring.is_zero(constant)}

    def _attainment(self, graph: Graph, monomial: Monomial, constant: Poly) -> Attainment:
        sign = sign_of(self.piece.ring, constant)
        if sign is None or not all(map(_is_tight, graph)):
            return NOT_ATTAINED
        unit, unknowns = sign.unit, set[Hashable]()
        for atom, power in monomial:
            if atom.sign or power % 2 == 0:
                unit *= atom.sign if power % 2 == 1 else 1
            elif atom.tight:
                unknowns.add(atom.node)
            else:
                return NOT_ATTAINED
        if not all(letters.is_sandwich(word) for _, word, _ in graph):
            unknowns.add(graph)
        elif any(letters.dC_degree(word) or u == ONES for u, word, _ in graph):
            unknowns.add(graphs.dC_only(graph))
        tight = all(atom.tight for atom, _ in monomial)
        return Attainment(tight, (sign._replace(unit=unit, unknowns=frozenset(unknowns)),))


def split_graph(piece: LinearPiece, graph: Graph) -> tuple[tuple[Graph, Poly], list[tuple[Graph, Poly]]] | None:
    """The graph with C for C1 and C2, and the differences."""
    edges, scale, differences = list(graph), Poly.number(1), []
    for i, (u, word, v) in enumerate(graph):
        if parts := piece.split_word(word):
            for changed, factor in parts[1:]:
                differences.append((graphs.canonical((*edges[:i], (u, changed, v), *edges[i + 1 :])), scale * factor))
            simple, factor = parts[0]
            edges[i], scale = (u, simple, v), scale * factor
    return ((graphs.canonical(tuple(edges)), scale), differences) if differences else None


def limit_of_graph(piece: LinearPiece, graph: Graph) -> tuple[Graph, Poly]:
    def make() -> tuple[Graph, Poly]:
        parts = split_graph(piece, graph)
        return (parts[0][0], piece.limit(parts[0][1])) if parts else (graph, Poly.number(1))

    return piece.ring.cached(("limit", piece, graph), make)


def _relative_errors(graph: Graph) -> set[Order]:
    varying = [(u, word) for u, word, _ in graph if letters.varies_with_dC(word)]
    return {BY_NORM if kind(u) == FIXED or letters.dC_degree(word) else BY_SQUARE for u, word in varying}


def _is_tight(edge: graphs.Edge) -> bool:
    """Whether a form's variance has its full order.

    An invertible factor keeps a norm. Between like vectors only the symmetric part counts, which must not vanish.
    """
    u, word, v = edge
    if letters.dC_degree(word) > (kind(u) != FIXED) or letters.holds_part_of_dC(word):
        return False
    if u == v or (kind(u) == kind(v) == AVERAGED and label(u) == label(v)):
        return letters.is_sandwich(word) or (not letters.dC_degree(word) and letters.has_positive_trace(word))
    return True
