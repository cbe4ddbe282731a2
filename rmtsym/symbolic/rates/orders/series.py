"""The order of a sum at a point of the region, found by expanding it only where its leading terms cancel.

Every expansion is an exact identity, so nothing is lost: what has not been looked into is known by its upper bound.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from gmpy2 import mpq

from ....core.memory import without_gc
from ..region import INF, ORDER_ONE, Order, RegionPoint, vanishes
from ..scalars.linear_piece import DROP_SMALL, EVALUATE, LEADING_SIZES, TO_MIDPOINT, LinearPiece
from ..scalars.polynomial import Monomial, Poly, accumulate
from ..scalars.signs import Sign, attainment_of_sum
from ..scalars.sizes import collected, split_off_sizes
from ..wick.graphs import Graph, Graphs, GraphSum
from .terms import OrderTerm, limit_of_graph, split_graph

# A sum that still cancels after this many expansions is left as a bound, and so is one that they have made too long:
# some thousands of terms, and a multiple of its own length.
_DEEPEST, _MOST_TERMS, _MOST_GROWTH = 8, 4000, 10


class ExponentRange(NamedTuple):
    """Bounds on an exponent, the leading `terms`, and their `signs`. `doubt` says why the bounds differ."""

    low: mpq
    high: mpq
    terms: tuple[OrderTerm, ...] = ()
    signs: tuple[Sign, ...] = ()
    doubt: str = ""

    @property
    def decided(self) -> bool:
        return bool(self.low == self.high)


IS_ZERO = ExponentRange(-INF, -INF)
# The doubts: the sum is below Taylor's remainder; a leading term has only an upper bound; leading terms may have
# opposite signs; they cancel as far as they were expanded.
REMAINDER, ONLY_BOUNDED, TIE, CANCELS = "remainder", "bound", "tie", "cancels"


class LazySeries:
    """A sum of graphs of one shape, sorted by order as far as has been asked. Its exponents are multiplied by `weight`.

    Summands are *pending* until they are grouped by their limits. A group whose limit is not zero becomes one of the
    `terms`. Any other is split, and what it leaves is pending at a lower order.
    """

    def __init__(self, piece: LinearPiece, algebra: Graphs, summands: GraphSum, weight: mpq = 1) -> None:
        self.piece, self.algebra, self.weight = piece, algebra, weight
        self.terms: list[OrderTerm] = []
        self._terms_left = _MOST_TERMS + _MOST_GROWTH * sum(map(len, summands.values()))
        self._pending: dict[Order, GraphSum] = {}
        self._depths: dict[Order, int] = {}
        # Where each product of other atoms is pending, with its rational function of the sizes.
        self._pending_at: dict[tuple[Graph, Monomial], tuple[Order, Monomial]] = {}
        self._raw: GraphSum | None = summands
        self._first = {self._order(graph, monomial) for graph, poly in summands.items() for monomial in poly}

    def orders(self) -> Iterator[Order]:
        yield from self._pending if self._raw is None else self._first
        yield from (term.order for term in self.terms)

    def bound(self, point: RegionPoint) -> mpq:
        return max((order.at(point) for order in self.orders()), default=-INF)

    def refine(self, point: RegionPoint) -> bool:
        """Look into what is pending at the top. False if the leading terms at this point are all known."""
        if self._raw is not None:
            raw, self._raw = self._raw, None
            for graph, poly in raw.items():
                self._enter(graph, poly, 0)
            return True
        top = self.bound(point)
        leading = [order for order in self._pending if order.at(point) == top]
        if not leading or vanishes(top):
            return False
        self._expand(max(leading, key=lambda order: (order.at(self.piece.reference), order)))
        return True

    def estimate(self, point: RegionPoint, remainder: mpq = -INF) -> ExponentRange:
        """The exponent of this sum plus something of order at most `remainder`."""
        while self.bound(point) > remainder and self.refine(point):
            pass
        top = self.bound(point)
        if vanishes(max(top, remainder)):
            return IS_ZERO
        if top <= remainder:
            return ExponentRange(-INF, remainder, doubt=REMAINDER)
        terms = tuple(term for term in self.terms if term.order.at(point) == top)
        attainments = [term.attainment(point) for term in terms]
        attainment = attainment_of_sum(attainments)
        if attainment.tight:
            return ExponentRange(top, top, terms, attainment.signs)
        if any(term.unresolved for term in terms):
            return ExponentRange(-INF, top, terms, doubt=CANCELS)
        return ExponentRange(-INF, top, terms, doubt=TIE if all(x.tight for x in attainments) else ONLY_BOUNDED)

    def _order(self, graph: Graph, monomial: Monomial) -> Order:
        order = self.piece.order(monomial)
        order = order.plus(self.algebra.order(graph)) if graph else order
        return order if self.weight == 1 else ORDER_ONE.plus(order, self.weight)

    def _enter(self, graph: Graph, poly: Poly, depth: int) -> None:
        """Makes a summand pending, after `depth` expansions. Those that differ only in the sizes are merged."""
        ring, poly = self.piece.ring, Poly(poly)
        self._terms_left -= len(poly)
        for rest in {split_off_sizes(ring, monomial)[1] for monomial in poly}:
            order, monomial = self._pending_at.pop((graph, rest), (None, ()))
            if order in self._pending and monomial in self._pending[order].get(graph, ()):
                accumulate(poly, monomial, self._pending[order][graph].pop(monomial))
                if not any(self._pending[order].values()):
                    del self._pending[order]
        for monomial, value in collected(ring, poly).items():
            order = self._order(graph, monomial)
            self._pending_at[graph, split_off_sizes(ring, monomial)[1]] = order, monomial
            self._pending.setdefault(order, {}).setdefault(graph, Poly())[monomial] = value
            self._depths[order] = min(depth, self._depths.get(order, depth))

    @without_gc()
    def _expand(self, order: Order) -> None:
        depth = self._depths[order]
        while summands := self._pending.pop(order, None):
            for key, (group, limit) in self._groups(summands).items():
                is_zero = self.piece.ring.is_zero
                if key is not None and not is_zero(limit):
                    self.terms.append(OrderTerm(self.piece, order, group))
                elif all(map(is_zero, group.values())):
                    continue
                elif depth >= _DEEPEST or self._terms_left < 0 or not self._simplify(group, depth, key is None):
                    self.terms.append(OrderTerm(self.piece, order, group, unresolved=True))

    def _groups(self, summands: GraphSum) -> dict[Hashable, tuple[GraphSum, Poly]]:
        """The summands by the form of their limits, with the sum of those. Under None: those whose order drops."""
        piece, groups = self.piece, dict[Hashable, tuple[GraphSum, Poly]]()
        for graph, poly in summands.items():
            target, scale = limit_of_graph(piece, graph)
            for monomial, value in poly.items():
                limit, key = piece.limit_of(monomial), None
                if not self._drops_order(monomial):
                    key = target, tuple(factor for factor in next(iter(limit)) if factor[0].kept_apart)
                group, total = groups.setdefault(key, ({}, Poly()))
                group.setdefault(graph, Poly())[monomial] = value
                total.add(limit * scale if graph else limit, value)
        return groups

    def _drops_order(self, monomial: Monomial) -> bool:
        """Whether the limit is of another order than the product itself, as for f'(tau) = 0."""
        limit, order = self.piece.limit_of(monomial), self.piece.order(monomial)
        return not limit or any(self.piece.order(part) != order for part in limit)

    def _simplify(self, group: GraphSum, depth: int, drops_order: bool) -> bool:
        """Replace the group by its simpler form, which cancels, plus the differences. False if there is none."""
        piece = self.piece
        factors = [set(monomial) for poly in group.values() for monomial in poly]
        if drops_order:
            kept = {factor for factor in set.union(*factors) if not self._drops_order((factor,))}
        else:
            kept = set.intersection(*factors)
        splits: list[tuple[GraphSum, GraphSum]] = []
        for step in (DROP_SMALL, TO_MIDPOINT, LEADING_SIZES, EVALUATE):
            if (step != EVALUATE or not splits) and (split := self._split(group, step, kept, not drops_order)):
                # A step that cancels the group outright is best, since the others leave differences to expand.
                if all(map(piece.ring.is_zero, split[0].values())):
                    splits = [split]
                    break
                splits += [split] * (step != LEADING_SIZES)
        if not splits:
            return False
        simple, difference = splits[0]
        for summands, new_depth in ((simple, depth), (difference, depth + 1)):
            for graph, poly in summands.items():
                if summands is difference or not piece.ring.is_zero(poly):
                    self._enter(graph, poly, new_depth)
        return True

    def _split(self, group: GraphSum, step: int, kept: set, graphs_too: bool) -> tuple[GraphSum, GraphSum] | None:
        piece, simple, difference, changed = self.piece, GraphSum(), GraphSum(), False
        for graph, poly in group.items():
            parts = piece.split_sum(poly, step, kept)
            rest, small = parts or (poly, Poly())
            difference.setdefault(graph, Poly()).add(small)
            edges = split_graph(piece, graph) if step == TO_MIDPOINT and graphs_too and len(group) > 1 else None
            changed = changed or parts is not None or edges is not None
            (target, scale), others = edges or ((graph, Poly.number(1)), [])
            simple.setdefault(target, Poly()).add(rest * scale)
            for other, factor in others:
                difference.setdefault(other, Poly()).add(rest * factor)
        return (simple, difference) if changed else None
