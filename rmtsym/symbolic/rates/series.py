"""The order of a sum at a point of the region, found by expanding it only where its leading terms cancel.

Every expansion is an exact identity, so nothing is lost: what has not been looked into is known by its upper bound.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from gmpy2 import mpq

from .atoms import GAP, LEADING, NEGLIGIBLE, SETTLE
from .graphs import Graph, Graphs
from .linear_piece import Cell
from .memory import uncollected
from .region import ONE, ZERO, Order, Point, vanishes
from .ring import Monomial, Poly, accumulate
from .signs import Sign, combine
from .sizes import collected, separate
from .terms import Members, Term, image_of_graph, split_graph, structure

# A sum that still cancels after this many expansions is left as a bound, and so is one that they have made too long:
# some thousands of terms, and a multiple of its own length.
_DEEPEST, _MOST_TERMS, _MOST_GROWTH = 8, 4000, 10


class Estimate(NamedTuple):
    """Bounds on an exponent, the leading `terms`, and their `signs`. `doubt` says why the bounds differ."""

    low: mpq
    high: mpq
    terms: tuple[Term, ...] = ()
    signs: tuple[Sign, ...] = ()
    doubt: str = ""

    @property
    def decided(self) -> bool:
        return bool(self.low == self.high)


NOTHING = Estimate(ZERO, ZERO)
REMAINDER, BOUND, TIE, CANCELS = "remainder", "bound", "tie", "cancels"


class Series:
    """A sum of graphs of one shape, with coefficients. Its exponents are multiplied by `weight`."""

    def __init__(self, cell: Cell, algebra: Graphs, members: Members, weight: mpq = 1) -> None:
        self.cell, self.algebra, self.weight = cell, algebra, weight
        self.terms: list[Term] = []
        self._room = _MOST_TERMS + _MOST_GROWTH * sum(map(len, members.values()))
        self._pending: dict[Order, Members] = {}
        self._depths: dict[Order, int] = {}
        # Where each product of other atoms is pending, with its rational function of the sizes.
        self._places: dict[tuple[Graph, Monomial], tuple[Order, Monomial]] = {}
        self._raw: Members | None = members
        self._first = {self._order(graph, monomial) for graph, poly in members.items() for monomial in poly}

    def orders(self) -> Iterator[Order]:
        yield from self._pending if self._raw is None else self._first
        yield from (term.order for term in self.terms)

    def bound(self, point: Point) -> mpq:
        return max((order.at(point) for order in self.orders()), default=ZERO)

    def refine(self, point: Point) -> bool:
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
        self._expand(max(leading, key=lambda order: (order.at(self.cell.reference), order)))
        return True

    def estimate(self, point: Point, remainder: mpq = ZERO) -> Estimate:
        """The exponent of this sum plus something of order at most `remainder`."""
        while self.bound(point) > remainder and self.refine(point):
            pass
        top = self.bound(point)
        if vanishes(max(top, remainder)):
            return NOTHING
        if top <= remainder:
            return Estimate(ZERO, remainder, doubt=REMAINDER)
        terms = tuple(term for term in self.terms if term.order.at(point) == top)
        statuses = [term.status(point) for term in terms]
        status = combine(statuses)
        if status.two_sided:
            return Estimate(top, top, terms, status.signs)
        if any(term.exhausted for term in terms):
            return Estimate(ZERO, top, terms, doubt=CANCELS)
        return Estimate(ZERO, top, terms, doubt=TIE if all(status.two_sided for status in statuses) else BOUND)

    def _order(self, graph: Graph, monomial: Monomial) -> Order:
        order = self.cell.order(monomial)
        order = order.plus(self.algebra.order(graph)) if graph else order
        return order if self.weight == 1 else ONE.plus(order, self.weight)

    def _enter(self, graph: Graph, poly: Poly, depth: int) -> None:
        space, poly = self.cell.space, Poly(poly)
        self._room -= len(poly)
        for rest in {separate(space, monomial)[1] for monomial in poly}:
            order, monomial = self._places.pop((graph, rest), (None, ()))
            if order in self._pending and monomial in self._pending[order].get(graph, ()):
                accumulate(poly, monomial, self._pending[order][graph].pop(monomial))
                if not any(self._pending[order].values()):
                    del self._pending[order]
        for monomial, value in collected(space, poly).items():
            order = self._order(graph, monomial)
            self._places[graph, separate(space, monomial)[1]] = order, monomial
            self._pending.setdefault(order, {}).setdefault(graph, Poly())[monomial] = value
            self._depths[order] = min(depth, self._depths.get(order, depth))

    @uncollected()
    def _expand(self, order: Order) -> None:
        depth = self._depths[order]
        while members := self._pending.pop(order, None):
            for key, (group, image) in self._groups(members).items():
                is_zero = self.cell.space.is_zero
                if key is not None and not is_zero(image):
                    self.terms.append(Term(self.cell, order, group))
                elif all(map(is_zero, group.values())):
                    continue
                elif depth >= _DEEPEST or self._room < 0 or not self._step(group, depth, vanishing=key is None):
                    self.terms.append(Term(self.cell, order, group, exhausted=True))

    def _groups(self, members: Members) -> dict[Hashable, tuple[Members, Poly]]:
        """The members by the structure of their images, with the sum of those. Under None: the images that vanish."""
        cell, groups = self.cell, dict[Hashable, tuple[Members, Poly]]()
        for graph, poly in members.items():
            target, scale = image_of_graph(cell, graph)
            for monomial, value in poly.items():
                key = None if self._vanishes(monomial) else (target, structure(next(iter(cell.image_of(monomial)))))
                group, image = groups.setdefault(key, ({}, Poly()))
                group.setdefault(graph, Poly())[monomial] = value
                image.add(cell.image_of(monomial) * scale if graph else cell.image_of(monomial), value)
        return groups

    def _vanishes(self, monomial: Monomial) -> bool:
        """Whether the image is of another order than the product itself, as for f'(tau) = 0."""
        image, order = self.cell.image_of(monomial), self.cell.order(monomial)
        return not image or any(self.cell.order(part) != order for part in image)

    def _step(self, group: Members, depth: int, vanishing: bool) -> bool:
        """Replace the group by its simpler form, which cancels, plus the differences. False if there is none."""
        cell = self.cell
        factors = [set(monomial) for poly in group.values() for monomial in poly]
        if vanishing:
            kept = {factor for factor in set.union(*factors) if not self._vanishes((factor,))}
        else:
            kept = set.intersection(*factors)
        steps: list[tuple[Members, Members]] = []
        for level in (NEGLIGIBLE, GAP, LEADING, SETTLE):
            if (level != SETTLE or not steps) and (step := self._split(group, level, kept, not vanishing)):
                # A level that cancels the group outright spares the series in the differences that others leave.
                if all(map(cell.space.is_zero, step[0].values())):
                    steps = [step]
                    break
                steps += [step] * (level != LEADING)
        if not steps:
            return False
        simple, difference = steps[0]
        for members, level in ((simple, depth), (difference, depth + 1)):
            for graph, poly in members.items():
                if members is difference or not cell.space.is_zero(poly):
                    self._enter(graph, poly, level)
        return True

    def _split(self, group: Members, level: int, kept: set, graphs_too: bool) -> tuple[Members, Members] | None:
        cell, simple, difference, moved = self.cell, Members(), Members(), False
        for graph, poly in group.items():
            rest = Poly()
            for monomial, value in poly.items():
                parts = cell.split(monomial, level, kept)
                moved = moved or parts is not None
                rest.add(parts[0] if parts else Poly({monomial: mpq(1)}), value)
                difference.setdefault(graph, Poly()).add(parts[1] if parts else Poly(), value)
            edges = split_graph(cell, graph) if level == GAP and graphs_too and len(group) > 1 else None
            moved = moved or edges is not None
            (target, scale), others = edges or ((graph, Poly.number(1)), [])
            simple.setdefault(target, Poly()).add(rest * scale)
            for other, factor in others:
                difference.setdefault(other, Poly()).add(rest * factor)
        return (simple, difference) if moved else None
