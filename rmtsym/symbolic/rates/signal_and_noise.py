"""One expansion of a problem, and the orders of its signal, noise and bias at any point of the region."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from math import floor

import sympy as sp
from gmpy2 import mpq

from ...core.errors import NotComputable
from . import letters
from .atoms import GAP, Atom, Loop, Sum, Value
from .chaos import Chaos, most
from .graphs import Graph, signature
from .linear_piece import Cell
from .lowering import Lowering
from .memory import uncollected
from .noise import AMPLITUDE, VARIANCE, Part, loudest, parts_of
from .problems import Problem
from .region import HALF, ZERO, Order, Point, vanishes
from .ring import Poly
from .scatters import NoWishartMoments
from .series import NOTHING, Estimate, Series
from .signs import Sign
from .smooth import Regrid
from .space import FIRST_GRID, Size, Space, within
from .vertices import MU

OUTSIDE = "outside"
_UNKNOWN = Estimate(ZERO, -ZERO, doubt=OUTSIDE)


class Study:
    """Smooth functions are expanded to `degree`. Unless `shifted`, the origin is midway between the two means."""

    gaussian = True

    @uncollected()
    def __init__(self, problem: Problem, degree: int, shifted: bool = False) -> None:
        self.problem, self.degree, self.shifted = problem, degree, shifted
        grid, exact = FIRST_GRID, True
        while True:
            try:
                self._expand(grid, exact)
                break
            except Regrid as change:
                grid = change.grid
            except NoWishartMoments:
                exact = False
        self.work = self.space.work
        self.signal_terms, self.signal_error = self._combined(self.moments.contrast)
        self.bias_terms, self.bias_error = self._combined(self.moments.midpoint)
        self._estimates: dict[tuple[object, Point], Estimate] = {}
        if self.signal_error and self.is_regular:
            # A term may have been dropped for one class and kept for the other. What is kept must vanish at the null.
            offset = _at_null(self.space.cells(False)[0], self.signal_terms)
            self.signal_terms -= Poly() if self.space.is_zero(offset) else offset

    def __reduce__(self) -> tuple[type["Study"], tuple[Problem, int, bool]]:
        return type(self), (self.problem, self.degree, self.shifted)

    def _expand(self, grid: tuple[mpq, ...], exact: bool) -> None:
        self.space = Space(self.problem.classes, grid, self.gaussian)
        self.lowering = Lowering(self.space, self.problem.whole, self.degree, exact)
        if self.shifted:
            self.lowering.translate()
        self.algebra, self.moments = self.lowering.algebra, self.problem.moments(self.lowering)
        self._check()
        self.means = list(map(self._mean, self.moments.lowerings, self.moments.values))
        self.parts = list(map(parts_of, self.moments.outcomes, self.moments.lowerings))
        for parts, variance in zip(self.parts, self.moments.added, strict=False):
            parts.append(Part(self.algebra, {(): self.lowering.mean(variance)}, VARIANCE, True))

    def _mean(self, lowering: Lowering, value: Chaos) -> Poly:
        return lowering.mean(value)

    def covariance(self, first: Graph, second: Graph) -> Poly:
        return self.algebra.covariance(first, second) if signature(first) == signature(second) else Poly()

    def variance(self, chaos: Chaos) -> Poly:
        return chaos.variance()

    def _combined(self, weights: list[Poly]) -> tuple[Poly, Size | None]:
        total = sum((mean * weight for mean, weight in zip(self.means, weights, strict=False)), Poly())
        errors = (
            x.like({}, x.error).scaled(weight).error for x, weight in zip(self.moments.values, weights, strict=False)
        )
        return total, most(*errors)

    def _check(self) -> None:
        if node := self.lost_centre(Point.of()):
            raise NotComputable(f"the argument of {node} is not bounded away from zero when the classes are close")
        for cell in self.space.cells(False)[1:]:
            if not self._holds_on(cell):
                raise Regrid(node for node in self.space.grid if node <= cell.low)
        words = [word for x in self.moments.values for graph in x.terms for _, word, _ in graph]
        atoms = within(poly for x in self.moments.values for poly in x.terms.values())
        for letter, _ in letters.join(*words, *(atom.word for atom in atoms if isinstance(atom, Loop))):
            if letter in self.lowering.sums.sizes and letter.growth < 1:
                raise NotComputable(
                    f"{letter.node} has an unbounded spectrum with fewer samples than dimensions; "
                    "beside an inverse, rates takes it only inside a ridge"
                )

    def _holds_on(self, cell: Cell) -> bool:
        """Whether every function is still smooth at its centre when |mu| is large enough to move that."""
        try:
            if self.lost_centre(Point.of(cell.probe)):
                return False
            for curve, centre in self.lowering.expanded:
                cell.image(curve.at(self.degree + 1, centre))
        except NotComputable:
            return False
        return True

    @property
    def is_exact(self) -> bool:
        return all(x.error is None for x in self.moments.values + self.moments.outcomes)

    @property
    def stands_in(self) -> bool:
        return self.lowering.inverts and self.lowering.wisharts is None

    @property
    def limit(self) -> mpq:
        """The largest exponent of |mu| that the expansion covers."""
        return self.space.grid[-1]

    def cells(self, point: Point) -> list[Cell]:
        cells = self.space.cells(point.scalar)
        return [cell for cell in cells if cell.low <= max(point.mu, ZERO) <= cell.high]

    def series(self, name: object, poly: Poly, cell: Cell) -> Series:
        return self.space.once(("series", name, cell), lambda: Series(cell, self.algebra, {(): poly}))

    def lost_centre(self, point: Point) -> sp.Expr | None:
        """A function whose argument may come close to zero at this point."""
        for key, (centre, node) in self.lowering.guarded.items():
            found = [(self.series(key, centre, cell).estimate(point), cell) for cell in self.cells(point)]
            if not any(e.low == self.space.top(centre, cell.probe).at(point) or vanishes(e.high) for e, cell in found):
                return node
        return None

    def _best(self, name: object, point: Point, estimate: Callable[[Cell], Estimate]) -> Estimate:
        """Where two cells meet, either may decide."""
        if (name, point) not in self._estimates:
            best = _UNKNOWN
            lost = self.space.once(("lost", point), lambda: self.lost_centre(point) if self.cells(point) else None)
            # A matrix that stands in as fixed must have one law under both hypotheses.
            lost = lost or (self.stands_in and not self.moments.midpoint and not vanishes(point.square))
            for cell in [] if lost else self.cells(point):
                best = min(estimate(cell), best, key=lambda e: e.high - e.low) if not best.decided else best
            self._estimates[name, point] = best
        return self._estimates[name, point]

    def signal(self, point: Point) -> Estimate:
        def estimate(cell: Cell) -> Estimate:
            return self.series("signal", self.signal_terms, cell).estimate(point, min(self._signal_remainders(point)))

        identical = vanishes(point.mu) and vanishes(point.square)
        if not self.is_exact and self.is_regular and (identical or self.problem.has_no_signal(point)):
            return NOTHING
        return self._best("signal", point, estimate)

    def bias(self, point: Point) -> Estimate:
        def estimate(cell: Cell) -> Estimate:
            return self.series("bias", self.bias_terms, cell).estimate(point, self.remainder(self.bias_error, point.mu))

        return self._best("bias", point, estimate)

    def magnitude(self, outcome: int, point: Point) -> mpq:
        """A bound on the exponent of the root mean square of one outcome."""
        remainder = self.remainder(self.moments.values[outcome].error, point.mu)

        def mean(cell: Cell) -> Estimate:
            return self.series(("mean", outcome), self.means[outcome], cell).estimate(point, remainder)

        return max(self._best(("mean", outcome), point, mean).high, self.spread(outcome, point).high)

    def spread(self, outcome: int, point: Point) -> Estimate:
        """The standard deviation of one outcome."""

        def estimate(cell: Cell) -> Estimate:
            return loudest(
                self.parts[outcome], cell, point, self.remainder(self.moments.outcomes[outcome].error, point.mu)
            )

        return self._best(outcome, point, estimate)

    def noise(self, point: Point) -> Estimate:
        """The largest standard deviation."""
        spreads = [self.spread(i, point) for i in range(len(self.parts))]
        low = max(spreads, key=lambda e: (e.low, -len(provisos(e.signs))))
        high = max(spreads, key=lambda e: (e.high, e.decided))
        return low if low.low == high.high else high._replace(low=low.low)

    def is_steady(self, outcome: int, point: Point) -> bool:
        """Whether an added variance, if there is one, fluctuates by less than the order of the whole variance."""
        if not self.moments.added:
            return True
        variance = self.moments.added[outcome]
        parts = self.space.once(("added", outcome), lambda: parts_of(variance, self.lowering))
        remainder = self.remainder(variance.error, point.mu)
        level = 2 * self.spread(outcome, point).low
        return any(loudest(parts, cell, point, remainder).high < level for cell in self.cells(point))

    def loud_parts(self, outcome: int, point: Point) -> list[tuple[Part, Estimate]]:
        """The parts that may be as large as the standard deviation of an outcome."""
        spread = self.spread(outcome, point)
        cell = spread.terms[0].cell if spread.terms else self.cells(point)[0]
        found = [part for part in self.parts[outcome] if part.series(cell).bound(point) >= spread.low]
        estimates = [(part, part.series(cell).estimate(point)) for part in found] if spread.terms else []
        return [(part, estimate) for part, estimate in estimates if estimate.high >= spread.low]

    @cached_property
    def variance_terms(self) -> list[list[tuple[Poly, ...]]]:
        """Each outcome's variance at finite p, as a sum of products. A matrix that stands in is held fixed."""
        found = []
        for outcome, parts in zip(self.moments.outcomes, self.parts, strict=True):
            self.space.work = 0
            chaos = outcome.like({g: x for part in parts if part.kind == AMPLITUDE for g, x in part.members.items()})
            terms: list[tuple[Poly, ...]] = [(part.members[()],) for part in parts if part.kind == VARIANCE]
            for first, partners in chaos.partners():
                terms += [(chaos.terms[first], chaos.terms[second], weight) for second, weight in partners]
            found.append(terms)
        return found

    def remainder(self, error: Size | None, mu: mpq) -> mpq:
        """A bound on an error between the nodes of the grid, where it is convex."""
        if error is None:
            return ZERO
        for (low, high), (first, last) in zip(pairwise(self.space.grid), pairwise(error), strict=True):
            if mu <= high:
                slope = (last - first) / (high - low)
                return last + (mu - high) * (mpq(floor(12 * slope + mpq(1, 100)), 12) if low == ZERO else slope)
        return -ZERO

    def _signal_remainders(self, point: Point) -> list[mpq]:
        """Bounds on what the neglected terms add to the signal, which vanishes when the classes coincide."""
        here = max(self.remainder(self.signal_error, mu) for mu in (point.mu, ZERO))
        edge = min(self.space.cells(False)[0].high, HALF)
        if point.mu > edge or not self.is_regular:
            return [here]
        # Up to the edge every centre keeps its order, so each |mu|^2 or dC in a term costs its relative size.
        degree = 1 if self.lowering.uses_ones else 2
        drift = here + max(degree * (point.mu - edge), (point.square - 1) / 2)
        nodes = [node for node in self.space.grid if point.mu <= node <= edge and node != ZERO]
        return [here, *(max(drift, self.remainder(self.signal_error, x) + degree * (point.mu - x)) for x in nodes)]

    @cached_property
    def is_regular(self) -> bool:
        """Whether the statistic is defined at mu = 0."""
        probe = self.space.cells(False)[0].probe
        return not any(self.space.top(centre, probe).mu for centre, _ in self.lowering.guarded.values())

    def lines(self, point: Point) -> Iterator[Callable[[Point], mpq]]:
        """Every bound known so far that may lead near this point."""
        cell = self.cells(point)[0]
        orders: set[Order] = set(self.series("signal", self.signal_terms, cell).orders())
        orders.update(*(part.series(cell).orders() for parts in self.parts for part in parts))
        yield from (order.at for order in orders)
        for i in range(len(self._signal_remainders(point))):
            yield lambda at, i=i: self._signal_remainders(at)[i]  # type: ignore[misc]
        for outcome in self.moments.outcomes:
            yield lambda at, error=outcome.error: self.remainder(error, at.mu)  # type: ignore[misc]


def _at_null(cell: Cell, poly: Poly) -> Poly:
    """The value when mu and dC are zero."""

    def replace(atom: Atom, power: mpq) -> Poly:
        space = cell.space
        if isinstance(atom, Sum):
            return space.power(_at_null(cell, atom.terms), power)
        if isinstance(atom, Value):
            return space.power(atom.curve.at(atom.k, _at_null(cell, atom.centres[0])), power)
        if isinstance(atom, Loop) and MU in atom.ends:
            return Poly()
        return (cell.split_power(atom, power, GAP) or [Poly.of(atom, power)])[0]

    result = Poly()
    for monomial, value in poly.items():
        result.add(Poly.product(cell.space.once(("null", x), partial(replace, *x)) for x in monomial), value)
    return result


def provisos(signs: tuple[Sign, ...]) -> set[sp.Expr]:
    """What must not vanish for a sum of terms with these signs to attain its order."""
    return set(min((sign.provisos for sign in signs), key=len, default=()))
