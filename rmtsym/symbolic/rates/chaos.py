"""A random scalar, vector or matrix as a sum of graphs, and a bound on what has been left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from operator import add, gt, sub

from gmpy2 import mpq

from . import graphs
from .graphs import Graph, Graphs
from .ring import Poly
from .sizes import collected
from .space import Size
from .vertices import BOUND, LEFT, RIGHT, label, vertex


def most(*sizes: Size | None) -> Size | None:
    """The size of a sum. None is the size of zero."""
    known = [size for size in sizes if size is not None]
    return tuple(map(max, *known)) if len(known) > 1 else known[0] if known else None


def together(first: Size | None, second: Size | None, power: int = 1) -> Size | None:
    """The size of the first times a power of the second."""
    if first is None or second is None:
        return None
    return tuple([a + power * b for a, b in zip(first, second, strict=True)])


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
                room = tuple(map(sub, error, algebra.size(graph)))
                terms[graph] = Poly({key: value for key, value in poly.items() if any(map(gt, size(key), room))})
        self.terms = {graph: poly for graph, poly in terms.items() if poly}

    @cached_property
    def _layers(self) -> dict[Graph, dict[Size, Poly]]:
        """Each coefficient, split by the size that its terms have together with the graph."""
        size, found = self.algebra.space.size, {}
        for graph, poly in self.terms.items():
            layers: dict[Size, Poly] = defaultdict(Poly)
            for monomial, value in poly.items():
                layers[size(monomial)][monomial] = value
            found[graph] = {tuple(map(add, own, self.algebra.size(graph))): layer for own, layer in layers.items()}
        return found

    @cached_property
    def sizes(self) -> dict[Graph, Size]:
        size = self.algebra.space.size
        return {
            graph: tuple(map(add, self.algebra.size(graph), most(*map(size, poly)) or ()))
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
        terms = defaultdict[Graph, Poly](Poly)
        for part in (self, *others):
            for graph, poly in part.terms.items():
                terms[graph].add(poly)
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
        space, terms = self.algebra.space, defaultdict[Graph, Poly](Poly)
        for first, second, poly in self._pairs(other) if error is None else self._pairs_above(other, error):
            for graph, weight in self.algebra.multiply(first, second, scope).items() if poly else ():
                space.spend(len(poly) * len(weight))
                for monomial, value in weight.items():
                    terms[graph].add(poly, value, monomial)
        return self.like(terms, error)

    def _pairs(self, other: "Chaos") -> Iterator[tuple[Graph, Graph, Poly]]:
        """A graph from each, and the product of their coefficients."""
        for (first, ours), (second, theirs) in product(self.terms.items(), other.terms.items()):
            self.algebra.space.spend(len(ours) * len(theirs))
            yield first, second, ours * theirs

    def _pairs_above(self, other: "Chaos", error: Size) -> Iterator[tuple[Graph, Graph, Poly]]:
        """The same, without the products that the error hides."""
        for first, size in self.sizes.items():
            room = tuple(map(sub, error, size))
            for second in [graph for graph, theirs in other.sizes.items() if any(map(gt, theirs, room))]:
                self.algebra.space.spend(len(self.terms[first]) * len(other.terms[second]))
                poly = Poly()
                for (a, ours), (b, theirs) in product(self._layers[first].items(), other._layers[second].items()):
                    if any(map(gt, map(add, a, b), error)):
                        for monomial, value in theirs.items():
                            poly.add(ours, value, monomial)
                yield first, second, poly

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
        total = Poly()
        for first, partners in self.partners():
            partner = Poly()
            for second, weight in partners:
                partner.add(self.terms[second] * weight)
            self.algebra.space.spend(len(partner) * len(self.terms[first]))
            total.add(partner * self.terms[first])
        return total

    def partners(self) -> Iterator[tuple[Graph, list[tuple[Graph, Poly]]]]:
        """For each graph, those up to it that are not orthogonal to it, and the weight of the pair in the variance."""
        groups = defaultdict[object, list[Graph]](list)
        for first in filter(None, self.terms):
            group = groups[graphs.signature(first)]
            group.append(first)
            yield (
                first,
                [(other, self.algebra.covariance(first, other).scaled(1 + (first != other))) for other in group],
            )
