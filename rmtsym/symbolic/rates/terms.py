"""A group of products with one order and one image, and whether it attains that order."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from . import graphs, letters
from .atoms import BY_NORM, BY_SQUARE, Atom
from .graphs import Graph
from .linear_piece import Cell
from .region import Order, Point
from .ring import Monomial, Poly
from .signs import BOUNDED, Status, combine, sign_of
from .vertices import BOUND, FIXED, ONES, kind, label

Members = dict[Graph, Poly]


@dataclass(eq=False)
class Term:
    """The sum of the `members`. An `exhausted` term cancels, but was not expanded further."""

    cell: Cell
    order: Order
    members: Members
    exhausted: bool = False
    _statuses: dict[Hashable, Status] = field(default_factory=dict)
    _drifts: dict[Atom | Graph, set[Order]] | None = None

    def far(self, point: Point) -> frozenset[Atom | Graph]:
        """The atoms and graphs for which their images cannot stand at this point."""
        if self._drifts is None:
            atoms = set().union(*(poly.atoms() for poly in self.members.values()))
            self._drifts = {atom: atom.drift(self.cell) for atom in atoms}
            self._drifts |= {graph: _drift(graph) for graph in self.members}
        return frozenset(part for part, drifts in self._drifts.items() if any(d.at(point) >= 0 for d in drifts))

    def status(self, point: Point) -> Status:
        if self.exhausted:
            return BOUNDED
        far = self.far(point)
        if far not in self._statuses:
            self._statuses[far] = combine([self._status(*key, constant) for key, constant in self._parts(far).items()])
        return self._statuses[far]

    def simplified(self, kept: frozenset[Atom | Graph]) -> Members:
        """The term with every atom and graph but the `kept` ones replaced by its image."""
        cell, result = self.cell, Members()
        for graph, poly in self.members.items():
            image, scale = (graph, Poly.number(1)) if graph in kept else image_of_graph(cell, graph)
            total = Poly()
            for monomial, value in poly.items():
                near = tuple(factor for factor in monomial if factor[0] not in kept)
                total.add(cell.image_of(near), value, tuple(factor for factor in monomial if factor[0] in kept))
            result.setdefault(image, Poly()).add(total * scale)
        return result

    def _parts(self, far: frozenset[Atom | Graph]) -> dict[tuple[Graph, Monomial], Poly]:
        """The constant that multiplies each product of factors which have to be judged one by one."""
        parts: dict[tuple[Graph, Monomial], Poly] = {}
        for graph, poly in self.simplified(far).items():
            for monomial, value in poly.items():
                apart = tuple(factor for factor in monomial if factor[0].structural or factor[0] in far)
                rest = tuple(factor for factor in monomial if factor not in apart)
                parts.setdefault((graph, apart), Poly()).add(Poly({rest: value}))
        return {key: constant for key, constant in parts.items() if not self.cell.space.is_zero(constant)}

    def _status(self, graph: Graph, monomial: Monomial, constant: Poly) -> Status:
        sign = sign_of(self.cell.space, constant)
        if sign is None or not all(map(_is_two_sided, graph)):
            return BOUNDED
        unit, free = sign.unit, set[Hashable]()
        for atom, power in monomial:
            if atom.sign or power % 2 == 0:
                unit *= atom.sign if power % 2 == 1 else 1
            elif atom.two_sided:
                free.add(atom.node)
            else:
                return BOUNDED
        if not all(letters.is_sandwich(word) for _, word, _ in graph):
            free.add(graph)
        elif any(letters.gaps(word) or u == ONES for u, word, _ in graph):
            free.add(graphs.canonical(tuple((u, tuple(x for x in word if x[0].gap), v) for u, word, v in graph)))
        two_sided = all(atom.two_sided for atom, _ in monomial)
        return Status(two_sided, (sign._replace(unit=unit, free=frozenset(free)),))


def split_graph(cell: Cell, graph: Graph) -> tuple[tuple[Graph, Poly], list[tuple[Graph, Poly]]] | None:
    """The graph with C1 and C2 moved to their midpoint, and the differences."""
    edges, scale, differences = list(graph), Poly.number(1), []
    for i, (u, word, v) in enumerate(graph):
        if parts := cell.split_word(word):
            for changed, factor in parts[1]:
                differences.append((graphs.canonical((*edges[:i], (u, changed, v), *edges[i + 1 :])), scale * factor))
            [(simple, factor)] = parts[0]
            edges[i], scale = (u, simple, v), scale * factor
    return ((graphs.canonical(tuple(edges)), scale), differences) if differences else None


def image_of_graph(cell: Cell, graph: Graph) -> tuple[Graph, Poly]:
    def make() -> tuple[Graph, Poly]:
        parts = split_graph(cell, graph)
        return (parts[0][0], cell.image(parts[0][1])) if parts else (graph, Poly.number(1))

    return cell.space.once(("image", cell, graph), make)


def structure(monomial: Monomial) -> Monomial:
    return tuple(factor for factor in monomial if factor[0].structural)


def _drift(graph: Graph) -> set[Order]:
    tilted = [(u, word) for u, word, _ in graph if letters.is_tilted(word)]
    return {BY_NORM if kind(u) == FIXED or letters.gaps(word) else BY_SQUARE for u, word in tilted}


def _is_two_sided(edge: graphs.Edge) -> bool:
    """An invertible factor keeps a norm. Between like vectors only the symmetric part counts, which must not vanish."""
    u, word, v = edge
    if letters.gaps(word) > (kind(u) != FIXED):
        return False
    if u == v or (kind(u) == kind(v) == BOUND and label(u) == label(v)):
        return letters.is_sandwich(word) or (not letters.gaps(word) and letters.has_positive_trace(word))
    return True
