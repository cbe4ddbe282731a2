"""A Wiener chaos: a random scalar, vector or matrix as a sum of graphs, and a bound on what has been left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from operator import add, gt, sub

from gmpy2 import mpq

from ..scalars.polynomial import Poly
from ..scalars.ring import Bound, bound_of_product, bound_of_sum
from ..scalars.sizes import collected
from ..vertices import AVERAGED, LEFT, RIGHT, Scope, label, vertex
from . import graphs
from .graphs import Graph, Graphs, GraphSum


class Chaos:
    """`terms` maps each graph to its coefficient. Terms no larger than the `error` are dropped, since they say nothing.

    All moments of a polynomial in Gaussian variables are comparable, so the bound of a product is the product of the
    bounds.
    """

    def __init__(self, algebra: Graphs, terms: GraphSum, error: Bound | None = None) -> None:
        self.algebra, self.error = algebra, error
        if error is not None:
            bound = algebra.ring.bound
            for graph, poly in terms.items():
                room = tuple(map(sub, error, algebra.bound(graph)))
                terms[graph] = Poly({key: value for key, value in poly.items() if any(map(gt, bound(key), room))})
        self.terms = {graph: poly for graph, poly in terms.items() if poly}

    @cached_property
    def _by_bound(self) -> dict[Graph, dict[Bound, Poly]]:
        """Each coefficient, split by the bound that its terms have together with the graph."""
        bound, found = self.algebra.ring.bound, {}
        for graph, poly in self.terms.items():
            groups: dict[Bound, Poly] = defaultdict(Poly)
            for monomial, value in poly.items():
                groups[bound(monomial)][monomial] = value
            found[graph] = {tuple(map(add, own, self.algebra.bound(graph))): group for own, group in groups.items()}
        return found

    @cached_property
    def bounds(self) -> dict[Graph, Bound]:
        bound = self.algebra.ring.bound
        return {
            graph: tuple(map(add, self.algebra.bound(graph), bound_of_sum(*map(bound, poly)) or ()))
            for graph, poly in self.terms.items()
        }

    @cached_property
    def bound(self) -> Bound | None:
        return bound_of_sum(self.error, *self.bounds.values())

    @property
    def mean(self) -> Poly:
        """The coefficient of the empty graph, since every other has mean zero."""
        return self.terms.get((), Poly())

    def like(self, terms: GraphSum, error: Bound | None = None) -> "Chaos":
        """Another chaos for the same classes."""
        return Chaos(self.algebra, terms, error)

    def plus(self, *others: "Chaos") -> "Chaos":
        terms = defaultdict[Graph, Poly](Poly)
        for part in (self, *others):
            for graph, poly in part.terms.items():
                terms[graph].add(poly)
        return self.like(terms, bound_of_sum(*(part.error for part in (self, *others))))

    def __sub__(self, other: "Chaos") -> "Chaos":
        return self.plus(other.scaled(Poly.number(-1)))

    def __mul__(self, other: "Chaos") -> "Chaos":
        """The product, outside any average."""
        return self.times(other, ())

    def with_error_of(self, variance: "Chaos") -> "Chaos":
        """With noise of this variance added, the root of the variance's error counts as an error here too."""
        root = variance.error and tuple(bound / 2 for bound in variance.error)
        # No term is dropped for it, or a variance would keep the squares of some terms without their cross terms.
        wider = self.like(dict(self.terms))
        wider.error = bound_of_sum(self.error, root)
        return wider

    def collected(self) -> "Chaos":
        return self.like({graph: collected(self.algebra.ring, poly) for graph, poly in self.terms.items()}, self.error)

    def scaled(self, factor: Poly) -> "Chaos":
        return self.times(self.like({(): factor}), ())

    def times(self, other: "Chaos", scope: Scope, tolerance: Bound | None = None) -> "Chaos":
        """The product, without the terms smaller than `tolerance`."""
        error = tolerance
        if self.error is not None or other.error is not None:
            own, theirs = bound_of_product(self.error, other.bound), bound_of_product(other.error, self.bound)
            error = bound_of_sum(error, own, theirs)
        ring, terms = self.algebra.ring, defaultdict[Graph, Poly](Poly)
        for first, second, poly in self._pairs(other) if error is None else self._pairs_above(other, error):
            for graph, weight in self.algebra.multiply(first, second, scope).items() if poly else ():
                ring.count_work(len(poly) * len(weight))
                for monomial, value in weight.items():
                    terms[graph].add(poly, value, monomial)
        return self.like(terms, error)

    def _pairs(self, other: "Chaos") -> Iterator[tuple[Graph, Graph, Poly]]:
        """A graph from each, and the product of their coefficients."""
        for (first, ours), (second, theirs) in product(self.terms.items(), other.terms.items()):
            self.algebra.ring.count_work(len(ours) * len(theirs))
            yield first, second, ours * theirs

    def _pairs_above(self, other: "Chaos", error: Bound) -> Iterator[tuple[Graph, Graph, Poly]]:
        """The same, without the products that the error hides."""
        for first, bound in self.bounds.items():
            room = tuple(map(sub, error, bound))
            for second in [graph for graph, theirs in other.bounds.items() if any(map(gt, theirs, room))]:
                self.algebra.ring.count_work(len(self.terms[first]) * len(other.terms[second]))
                poly = Poly()
                for (a, ours), (b, theirs) in product(self._by_bound[first].items(), other._by_bound[second].items()):
                    if any(map(gt, map(add, a, b), error)):
                        for monomial, value in theirs.items():
                            poly.add(ours, value, monomial)
                yield first, second, poly

    def transposed(self) -> "Chaos":
        return self._with_graphs((graphs.renamed(graph, {LEFT: RIGHT, RIGHT: LEFT}), ()) for graph in self.terms)

    def trace(self) -> "Chaos":
        return self._with_graphs(map(self.algebra.trace, self.terms), growth=1)

    def averaged(self, free: int) -> "Chaos":
        """The average over the points that the vertex `free` can be."""
        index = vertex(AVERAGED, label(free), 9)
        return self._with_graphs((graphs.renamed(graph, {free: index}), ()) for graph in self.terms)

    def _with_graphs(self, scaled_graphs: Iterable[tuple[Graph, tuple]], growth: int = 0) -> "Chaos":
        terms: GraphSum = {}
        for (graph, monomial), poly in zip(scaled_graphs, self.terms.values(), strict=True):
            terms.setdefault(graphs.canonical(graph), Poly()).add(poly, mpq(1), monomial)
        return self.like(terms, self.error and tuple(bound + growth for bound in self.error))

    def variance(self) -> Poly:
        """The exact variance of the terms that are kept."""
        total = Poly()
        for first, correlated in self.correlated():
            weighted = Poly()
            for second, weight in correlated:
                weighted.add(self.terms[second] * weight)
            self.algebra.ring.count_work(len(weighted) * len(self.terms[first]))
            total.add(weighted * self.terms[first])
        return total

    def correlated(self) -> Iterator[tuple[Graph, list[tuple[Graph, Poly]]]]:
        """For each graph, those up to it that are not orthogonal to it, each with the weight of the pair in the
        variance.
        """
        groups = defaultdict[object, list[Graph]](list)
        for first in filter(None, self.terms):
            group = groups[graphs.signature(first)]
            group.append(first)
            weights = (self.algebra.covariance(first, other).scaled(1 + (first != other)) for other in group)
            yield first, list(zip(group, weights, strict=True))
