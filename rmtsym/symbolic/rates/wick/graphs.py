"""Wick products of bilinear forms u' W v in centred Gaussian vectors, averaged over distinct sample points.

Such a product is a graph, with a vertex for each vector and an edge (u, W, v) for each form. Each end of an edge is a
leg. The Wick product is the product less all pairings within it: one edge from x to itself is x' W x - tr(W C). Graphs
whose vertices have different degrees are orthogonal.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import combinations, permutations, product

from gmpy2 import mpq

from ...algebra.words import Word, join, ordered
from ..region import HALF, ORDER_ONE, Order
from ..scalars import letters
from ..scalars.atoms import norm_order
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Monomial, Poly, accumulate, times
from ..scalars.ring import Bound, TooLarge
from ..vertices import (
    AVERAGED,
    FIXED,
    LEFT,
    MEAN,
    MU,
    OPEN,
    RIGHT,
    SECOND,
    Scope,
    class_of,
    kind,
    label,
    sample_of,
    vertex,
)

_MOST_INDICES = 6

Edge = tuple[int, Word, int]
Graph = tuple[Edge, ...]
# A sum of graphs, with their coefficients.
GraphSum = dict[Graph, Poly]
# One end of an edge: the position of the edge in its graph, and 0 or 1.
Leg = tuple[int, int]
Contractions = dict[tuple[Graph, Monomial], mpq]


def edge(u: int, word: Word, v: int) -> Edge:
    if u < v:
        return u, word, v
    return min((u, word, v), (v, letters.transpose(word), u))


def renamed(graph: Iterable[Edge], names: Mapping[int, int]) -> Graph:
    return tuple(sorted(edge(names.get(u, u), word, names.get(v, v)) for u, word, v in graph))


def degrees(graph: Graph) -> Counter[int]:
    return Counter(end for u, _, v in graph for end in (u, v))


@lru_cache(maxsize=1 << 16)
def indices(graph: Graph) -> dict[int, list[int]]:
    """The vertices that are averaged over, by label."""
    found: dict[int, list[int]] = {}
    for v in sorted(v for v in degrees(graph) if kind(v) == AVERAGED):
        found.setdefault(label(v), []).append(v)
    return found


def relabellings(graph: Graph) -> Iterator[dict[int, int]]:
    """Every numbering of the indices from zero."""
    groups = indices(graph)
    if sum(map(len, groups.values())) > _MOST_INDICES:
        raise TooLarge(f"the expression is too large: a term averages over more than {_MOST_INDICES} points at once")
    for orders in product(*map(permutations, groups.values())):
        yield {v: vertex(AVERAGED, label(v), i) for order in orders for i, v in enumerate(order)}


@lru_cache(maxsize=1 << 16)
def canonical(graph: Graph) -> Graph:
    return min(renamed(graph, names) for names in relabellings(graph))


def signature(graph: Graph) -> tuple[tuple[int, int], ...]:
    """The degree in each Gaussian vector, whatever the numbering of the indices. Only graphs of one signature
    correlate.
    """
    random = ((v, degree) for v, degree in degrees(graph).items() if kind(v) > OPEN)
    return tuple(sorted((v - v % 10 if kind(v) == AVERAGED else v, degree) for v, degree in random))


def shape(graph: Graph) -> Graph:
    """The graph without its matrices, and with mu for each fixed vector."""
    return canonical(tuple((MU if kind(u) == FIXED else u, (), v) for u, _, v in graph))


def by_shape(summands: GraphSum) -> dict[Graph, GraphSum]:
    groups: dict[Graph, GraphSum] = {}
    for graph, poly in summands.items():
        groups.setdefault(shape(graph), {})[graph] = poly
    return groups


def high_degree_indices(graph: Graph) -> set[int]:
    """The indices with four legs or more. With a kurtosis those legs have a mean, which no average removes."""
    return {v for v, degree in degrees(graph).items() if kind(v) == AVERAGED and degree >= 4}


def is_connected(graph: Graph) -> bool:
    """Whether indices link all the edges. Then the graph is asymptotically Gaussian; otherwise it is a product."""
    return len(list(linked({end for end in (u, v) if kind(end) == AVERAGED} for u, _, v in graph))) < 2


def linked(sets: Iterable[Iterable[int]]) -> Iterator[set[int]]:
    """The union of each chain of sets that overlap."""
    waiting = list(map(set, sets))
    while waiting:
        reached = waiting.pop()
        while joined := [other for other in waiting if other & reached]:
            waiting = [other for other in waiting if not other & reached]
            reached = reached.union(*joined)
        yield reached


def dC_only(graph: Graph) -> Graph:
    """The graph without its other matrices. They have bounded condition numbers, and so change no order."""
    return canonical(tuple((u, ordered(tuple(x for x in word if x.base.is_dC)), v) for u, word, v in graph))


class Graphs:
    """The algebra of graphs, for classes with these sample sizes and covariances."""

    def __init__(self, ring: MixtureRing, sizes: Mapping[int, Poly], covariances: list[Word]) -> None:
        self.ring, self.sizes, self.covariances = ring, sizes, covariances
        self.order, self.bound, self.multiply = cache(self._order), cache(self._bound), cache(self._multiply)

    def growth(self, v: int) -> mpq:
        """The exponent of the size of the sample behind a vertex."""
        return self.ring.top(self.sizes[sample_of(label(v))], mpq(0)).p

    def _order(self, graph: Graph) -> Order:
        """The order of the standard deviation. For a vector or a matrix, that of its norm."""
        order = ORDER_ONE
        for u, word, v in graph:
            degree = mpq(letters.dC_degree(word))
            if kind(u) == FIXED:
                order = order.plus(norm_order(u)).plus(Order(norm=degree))
            elif kind(v) != OPEN:
                order = order.plus(Order(square=HALF, norm=degree - 1) if degree else Order(p=HALF))
        for v, degree in degrees(graph).items():
            if kind(v) in (MEAN, AVERAGED):
                order = order.plus(Order(p=self.growth(v)), -HALF * (degree if kind(v) == MEAN else 1))
        return order

    def _bound(self, graph: Graph) -> Bound:
        gain = 0 if self.ring.gaussian else self.kurtosis_gain(graph)
        return tuple(self.order(graph).at_largest_dC(mu) + gain for mu in self.ring.grid)

    def kurtosis_gain(self, graph: Graph) -> mpq:
        """The most that a kurtosis can add to the exponent: each index of high degree loses its factor 1/sqrt(n)."""
        return sum((self.growth(v) / 2 for v in high_degree_indices(graph)), mpq(0))

    def choices(self, group: int, taken: int) -> Poly:
        """How many points are left for an index with the label `group`, once some are `taken`."""
        return self.sizes[sample_of(group)] - Poly.number(taken + (group != sample_of(group)))

    def _multiply(self, first: Graph, second: Graph, scope: Scope) -> GraphSum:
        """The product as a sum of graphs. No index falls on the free points, whose labels are `scope`."""
        if not first or not second:
            return {first or second: Poly.number(1)}
        total = GraphSum()
        for names, weight in self.overlaps(first, second, scope):
            for (graph, monomial), value in self._wick(first, renamed(second, names)).items():
                total.setdefault(graph, Poly()).add(weight, value, monomial)
        return total

    def covariance(self, first: Graph, second: Graph) -> Poly:
        """The expected product of two graphs with one signature."""
        groups, wanted, total = indices(first), degrees(first), Poly()
        for names in relabellings(second):
            other = renamed(second, names)
            if any(wanted[v] != degree for v, degree in degrees(other).items() if kind(v) > OPEN):
                continue
            states: Contractions = {(first + _as_second(other), ()): mpq(1)}
            for v in sorted(v for v in wanted.elements() if kind(v) > OPEN):
                states = self._contract(states, v, every=False)
            total.add(Poly({monomial: value for (_, monomial), value in states.items()}))
        inverses = (self.ring.power(self.choices(group, j), -1) for group in groups for j in range(len(groups[group])))
        return total * Poly.product(inverses)

    def trace(self, graph: Graph) -> tuple[Graph, Monomial]:
        joined, monomial = self._splice(graph, _legs(graph, RIGHT)[0], _legs(graph, LEFT)[0], ())
        return canonical(joined), monomial

    def overlaps(self, first: Graph, second: Graph, scope: Scope) -> Iterator[tuple[dict[int, int], Poly]]:
        """Each way in which indices of the second graph can fall on those of the first, with its probability."""
        ways = []
        for group, theirs in indices(second).items():
            ours, taken = indices(first).get(group, []), scope.count(group)
            options = []
            for shared in range(min(len(ours), len(theirs)) + 1):
                above = range(taken + len(ours), taken + len(ours) + len(theirs) - shared)
                below = range(taken, taken + len(theirs))
                weight = Poly.product(self.choices(group, j) for j in above if j not in below)
                weight *= Poly.product(self.ring.power(self.choices(group, j), -1) for j in below if j not in above)
                for chosen, targets in product(combinations(theirs, shared), permutations(ours, shared)):
                    rest = [v for v in theirs if v not in chosen]
                    names = {v: vertex(AVERAGED, group, len(ours) + i) for i, v in enumerate(rest)}
                    options.append((names | dict(zip(chosen, targets, strict=True)), weight))
            ways.append(options)
        for way in product(*ways):
            yield {v: w for names, _ in way for v, w in names.items()}, Poly.product(weight for _, weight in way)

    def _wick(self, first: Graph, second: Graph) -> Contractions:
        """Wick's theorem: the sum over all partial pairings of the legs of one graph with those of the other."""
        both = first + _as_second(second)
        ends = _legs(both, RIGHT), _legs(both, LEFT + SECOND)
        states: Contractions = {self._splice(both, ends[0][0], ends[1][0], ()) if all(ends) else (both, ()): mpq(1)}
        for v in degrees(first).keys() & degrees(second).keys():
            paired, pairs = (states if kind(v) > OPEN else {}), 0
            states = dict(states)
            while paired := self._contract(paired, v, every=True):
                pairs += 1
                paired = {key: value / pairs for key, value in paired.items()}
                for key, value in paired.items():
                    accumulate(states, key, value)
        total: Contractions = {}
        for (graph, monomial), value in states.items():
            plain = tuple(sorted(edge(u % SECOND, word, v % SECOND) for u, word, v in graph))
            accumulate(total, (canonical(plain), monomial), value)
        return total

    def _contract(self, states: Contractions, v: int, every: bool) -> Contractions:
        """One more pairing at a vertex: of `every` leg of the first graph, or only of the first leg."""
        covariance = self.covariances[class_of(label(v)) - 1]
        [scale] = self.ring.power(self.sizes[sample_of(label(v))], -1) if kind(v) == MEAN else [()]
        result: Contractions = {}
        for (graph, monomial), value in states.items():
            ours, theirs = _legs(graph, v)[: None if every else 1], _legs(graph, v + SECOND)
            self.ring.count_work(6 * len(ours) * len(theirs))
            for one, other in product(ours, theirs):
                joined, closed = self._splice(graph, one, other, covariance)
                accumulate(result, (joined, times(times(monomial, scale), closed)), value)
        return result

    def _splice(self, graph: Graph, one: Leg, other: Leg, middle: Word) -> tuple[Graph, Monomial]:
        """Two legs joined through a word. What closes up becomes a trace or a form."""
        rest = [part for i, part in enumerate(graph) if i != one[0] and i != other[0]]
        u, before, v = graph[one[0]]
        if one[0] == other[0]:
            return tuple(rest), self.ring.trace_or_form(join(before, middle))
        if not one[1]:
            u, before = v, letters.transpose(before)
        w, after, v = graph[other[0]]
        if other[1]:
            v, after = w, letters.transpose(after)
        word = join(before, middle, after)
        if kind(u) == kind(v) == FIXED:
            return tuple(rest), self.ring.trace_or_form(word, (u % SECOND, v % SECOND))
        return tuple(sorted([*rest, edge(u, word, v)])), ()


def _as_second(graph: Graph) -> Graph:
    return tuple((u + SECOND, word, v + SECOND) for u, word, v in graph)


def _legs(graph: Graph, v: int) -> list[Leg]:
    return [(i, end) for i, part in enumerate(graph) for end in (0, 1) if part[2 * end] == v]
