"""A random scalar, vector or matrix as a sum of graphs, and a bound on what has been left out."""

from collections.abc import Iterable
from functools import cached_property
from operator import add, le

from gmpy2 import mpq

from . import graphs
from .graphs import Graph, Graphs
from .ring import Poly, accumulate, times
from .sizes import collected
from .space import Size, largest
from .vertices import BOUND, LEFT, RIGHT, label, vertex


def most(*sizes: Size | None) -> Size | None:
    """The size of a sum. None is the size of zero."""
    known = [size for size in sizes if size is not None]
    return tuple(map(max, zip(*known, strict=True))) if known else None


def together(first: Size | None, second: Size | None, power: int = 1) -> Size | None:
    """The size of the first times a power of the second."""
    if first is None or second is None:
        return None
    return tuple(a + power * b for a, b in zip(first, second, strict=True))


class Chaos:
    """`terms` maps each graph to its coefficient. Terms no larger than the `error` are dropped, since they say nothing.

    All moments of a polynomial in Gaussian variables are comparable, so the size of a product is at most the product
    of the sizes.
    """

    def __init__(self, algebra: Graphs, terms: dict[Graph, Poly], error: Size | None = None) -> None:
        self.algebra, self.error = algebra, error
        if error is not None:
            size = algebra.space.size
            for graph, poly in terms.items():
                room = self._room(graph)
                terms[graph] = Poly({key: value for key, value in poly.items() if not all(map(le, size(key), room))})
        self.terms = {graph: poly for graph, poly in terms.items() if poly}

    def _graph_size(self, graph: Graph) -> Size:
        space = self.algebra.space
        return space.once(("size", graph), lambda: tuple(largest(self.algebra.order(graph), mu) for mu in space.grid))

    def _room(self, graph: Graph) -> Size:
        """The largest coefficient of `graph` that the error would hide."""
        room = together(self.error, self._graph_size(graph), -1)
        assert room is not None
        return room

    @cached_property
    def sizes(self) -> dict[Graph, Size]:
        size = self.algebra.space.size
        return {
            graph: tuple(map(add, self._graph_size(graph), most(*map(size, poly)) or ()))
            for graph, poly in self.terms.items()
        }

    @cached_property
    def size(self) -> Size | None:
        return most(self.error, *self.sizes.values())

    @property
    def mean(self) -> Poly:
        return self.terms.get((), Poly())

    def like(self, terms: dict[Graph, Poly], error: Size | None = None) -> "Chaos":
        return Chaos(self.algebra, terms, error)

    def plus(self, *others: "Chaos") -> "Chaos":
        terms: dict[Graph, Poly] = {}
        for part in (self, *others):
            for graph, poly in part.terms.items():
                terms.setdefault(graph, Poly()).add(poly)
        return self.like(terms, most(*(part.error for part in (self, *others))))

    def collected(self) -> "Chaos":
        return self.like({graph: collected(self.algebra.space, poly) for graph, poly in self.terms.items()}, self.error)

    def scaled(self, factor: Poly) -> "Chaos":
        return self.times(self.like({(): factor}), ())

    def times(self, other: "Chaos", scope: tuple[int, ...], tolerance: Size | None = None) -> "Chaos":
        """The product, without the terms smaller than `tolerance`."""
        error = tolerance
        if self.error is not None or other.error is not None:
            error = most(error, together(self.size, other.error), together(other.size, self.error))
        space, terms = self.algebra.space, {}  # type: ignore[var-annotated]
        for first, ours in self.terms.items():
            for second, theirs in other.terms.items():
                if error is None:
                    space.spend(len(ours) * len(theirs))
                    poly = ours * theirs
                elif all(map(le, map(add, self.sizes[first], other.sizes[second]), error)):
                    continue
                else:
                    room = together(together(error, self._graph_size(first), -1), self._graph_size(second), -1)
                    poly = self._product_above(ours, theirs, room or ())
                for graph, weight in self.algebra.multiply(first, second, scope).items() if poly else ():
                    space.spend(len(poly) * len(weight))
                    total = terms.setdefault(graph, Poly())
                    for monomial, value in weight.items():
                        total.add(poly, value, monomial)
        return self.like(terms, error)

    def _product_above(self, first: Poly, second: Poly, room: Size) -> Poly:
        space, result = self.algebra.space, Poly()
        space.spend(len(first) * len(second))
        for ours, value in first.items():
            left = together(room, space.size(ours), -1) or ()
            for theirs, weight in second.items():
                if not all(map(le, space.size(theirs), left)):
                    accumulate(result, times(ours, theirs), value * weight)
        return result

    def transposed(self) -> "Chaos":
        return self._moved((graphs.renamed(graph, {LEFT: RIGHT, RIGHT: LEFT}), ()) for graph in self.terms)

    def trace(self) -> "Chaos":
        return self._moved(map(self.algebra.trace, self.terms), growth=1)

    def averaged(self, free: int) -> "Chaos":
        """The average over the points that the vertex `free` can be."""
        index = vertex(BOUND, label(free), 9)
        return self._moved((graphs.renamed(graph, {free: index}), ()) for graph in self.terms)

    def _moved(self, images: Iterable[tuple[Graph, tuple]], growth: int = 0) -> "Chaos":
        terms: dict[Graph, Poly] = {}
        for (graph, monomial), poly in zip(images, self.terms.values(), strict=True):
            terms.setdefault(graphs.canonical(graph), Poly()).add(poly, mpq(1), monomial)
        return self.like(terms, self.error and tuple(size + growth for size in self.error))

    def variance(self) -> Poly:
        """The exact variance of the terms that are kept."""
        return sum(self.variances().values(), Poly())

    def variances(self) -> dict[tuple[tuple[int, int], ...], Poly]:
        """The variance of each orthogonal part, by signature."""
        parts: dict[tuple[tuple[int, int], ...], list[Graph]] = {}
        for graph in filter(None, self.terms):
            parts.setdefault(graphs.signature(graph), []).append(graph)
        totals = {}
        for key, members in parts.items():
            totals[key] = total = Poly()
            for i, first in enumerate(members):
                partner = Poly()
                for second in members[: i + 1]:
                    partner.add(self.terms[second] * self.algebra.covariance(first, second), 1 + (first != second))
                self.algebra.space.spend(len(partner) * len(self.terms[first]))
                total.add(partner * self.terms[first])
        return totals
