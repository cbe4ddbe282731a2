"""One expansion of a problem, and the orders of its signal, noise and bias at any point of the region."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import pairwise
from math import floor

import sympy as sp
from gmpy2 import mpq

from ....core.errors import NotComputable
from ....core.memory import without_gc
from ..lowering.rules import Lowering
from ..lowering.taylor import NewGrid
from ..lowering.wisharts import NoWishartMoments
from ..problems import RateProblem
from ..region import HALF, INF, Order, RegionPoint, vanishes
from ..scalars.atoms import DividedDifference, SumAtom, TraceOrForm
from ..scalars.heat import HeatDifference
from ..scalars.linear_piece import TO_MIDPOINT, LinearPiece, first_piece, linear_pieces
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Indeterminate, Poly, nested_atoms
from ..scalars.ring import FIRST_GRID, Bound, bound_of_sum
from ..scalars.signs import Sign
from ..vertices import MU
from ..wick.chaos import Chaos
from ..wick.graphs import Graph, signature
from .noise import CHAOS, VARIANCE, NoisePart, deviation_of_parts, parts_of
from .series import IS_ZERO, ExponentRange, LazySeries

_UNKNOWN = ExponentRange(-INF, INF, doubt="outside the expansion")


class ProblemExpansion:
    """Smooth functions are expanded to `degree`. Unless `shifted`, the origin is midway between the two means.

    The lowering starts again if it finds that it needs another grid, or that a Wishart moment is not known.
    """

    gaussian = True

    @without_gc()
    def __init__(self, problem: RateProblem, degree: int, shifted: bool = False) -> None:
        self.problem, self.degree, self.shifted = problem, degree, shifted
        grid, exact = FIRST_GRID, True
        while True:
            try:
                self._expand(grid, exact)
                break
            except NewGrid as change:
                grid = change.grid
            except NoWishartMoments:
                exact = False
        self.work = self.ring.work
        self.signal_terms, self.signal_error = self._combined(self.lowered.contrast)
        self.bias_terms, self.bias_error = self._combined(self.lowered.midpoint)
        self.signal, self.bias, self.deviation = cache(self._signal), cache(self._bias), cache(self._deviation)
        if self.signal_error and self.is_regular:
            # A term may have been dropped for one class and kept for the other. What is kept must vanish at the null.
            offset = _at_null(first_piece(self.ring), self.signal_terms)
            self.signal_terms -= Poly() if self.ring.is_zero(offset) else offset

    def __reduce__(self) -> tuple[type["ProblemExpansion"], tuple[RateProblem, int, bool]]:
        return type(self), (self.problem, self.degree, self.shifted)

    def _expand(self, grid: tuple[mpq, ...], exact: bool) -> None:
        self.ring = MixtureRing(self.problem.classes, grid, self.gaussian)
        self.lowering = Lowering(self.ring, self.problem.whole, self.degree, exact)
        if self.shifted:
            self.lowering.translate()
        self.algebra, self.lowered = self.lowering.algebra, self.problem.lowered(self.lowering)
        self._check()
        self.means = list(map(self._mean, self.lowered.lowerings, self.lowered.values))
        self.parts = list(map(parts_of, self.lowered.outcomes, self.lowered.lowerings))
        for parts, variance, lowering in zip(self.parts, self.lowered.added, self.lowered.lowerings, strict=False):
            parts.append(
                NoisePart(self.algebra, {(): lowering.mean(variance)}, VARIANCE, self.lowered.added_is_gaussian)
            )

    def _mean(self, lowering: Lowering, value: Chaos) -> Poly:
        return lowering.mean(value)

    def covariance(self, first: Graph, second: Graph) -> Poly:
        return self.algebra.covariance(first, second) if signature(first) == signature(second) else Poly()

    def variance(self, chaos: Chaos) -> Poly:
        return chaos.variance()

    def _combined(self, weights: list[Poly]) -> tuple[Poly, Bound | None]:
        total = sum((mean * weight for mean, weight in zip(self.means, weights, strict=False)), Poly())
        errors = (
            x.like({}, x.error).scaled(weight).error for x, weight in zip(self.lowered.values, weights, strict=False)
        )
        return total, bound_of_sum(*errors)

    def _check(self) -> None:
        if node := self.vanishing_argument(RegionPoint.of()):
            raise NotComputable(f"the argument of {node} is not bounded away from zero when the classes are close")
        for piece in linear_pieces(self.ring, False)[1:]:
            if not self._is_smooth_on(piece):
                raise NewGrid(node for node in self.ring.grid if node <= piece.low)
        words = [word for x in self.lowered.values for graph in x.terms for _, word, _ in graph]
        atoms = nested_atoms(poly for x in self.lowered.values for poly in x.terms.values())
        words += [atom.word for atom in atoms if isinstance(atom, TraceOrForm)]
        for matrix in (part.base for word in words for part in word):
            if matrix in self.lowering.sums.sizes and matrix.growth < 1:
                raise NotComputable(
                    f"{matrix.node} has an unbounded spectrum with fewer samples than dimensions; "
                    "beside an inverse, rates takes it only inside a ridge"
                )

    def _is_smooth_on(self, piece: LinearPiece) -> bool:
        """Whether every function is still smooth at its centre when |mu| is large enough to move that."""
        try:
            if self.vanishing_argument(RegionPoint.of(piece.inner_mu)):
                return False
            for function, centre in self.lowering.expanded:
                piece.limit(self.ring.derivative(function, self.degree + 1, centre))
        except NotComputable:
            return False
        return True

    @property
    def is_exact(self) -> bool:
        return all(x.error is None for x in self.lowered.values + self.lowered.outcomes)

    @property
    def stands_in(self) -> bool:
        return self.lowering.inverts and self.lowering.wisharts is None

    @property
    def largest_mu(self) -> mpq:
        """The largest exponent of |mu| that the expansion covers."""
        return self.ring.grid[-1]

    def pieces(self, point: RegionPoint) -> list[LinearPiece]:
        pieces = linear_pieces(self.ring, point.scalar)
        return [piece for piece in pieces if piece.low <= max(point.mu, -INF) <= piece.high]

    def series(self, name: object, poly: Poly, piece: LinearPiece) -> LazySeries:
        return self.ring.cached(("series", name, piece), lambda: LazySeries(piece, self.algebra, {(): poly}))

    def vanishing_argument(self, point: RegionPoint) -> sp.Expr | None:
        """A function whose argument may come close to zero at this point."""
        top = self.ring.top
        for key, (centre, node) in self.lowering.nonzero_centres.items():
            found = [(self.series(key, centre, piece).estimate(point), piece) for piece in self.pieces(point)]
            if not any(e.low == top(centre, piece.inner_mu).at(point) or vanishes(e.high) for e, piece in found):
                return node
        return None

    def _narrowest(self, point: RegionPoint, estimate: Callable[[LinearPiece], ExponentRange]) -> ExponentRange:
        """Where two pieces meet, either may decide."""
        best, pieces = _UNKNOWN, self.pieces(point)
        if not pieces or self.ring.cached(("vanishing", point), partial(self.vanishing_argument, point)):
            return best
        # A matrix that stands in as fixed must have one law under both hypotheses.
        if self.stands_in and not self.lowered.midpoint and not vanishes(point.square):
            return best
        for piece in pieces:
            best = best if best.decided else min(estimate(piece), best, key=lambda e: e.high - e.low)
        return best

    def _exponent(self, name: object, poly: Poly, point: RegionPoint, remainder: mpq) -> ExponentRange:
        return self._narrowest(point, lambda piece: self.series(name, poly, piece).estimate(point, remainder))

    def _signal(self, point: RegionPoint) -> ExponentRange:
        identical = vanishes(point.mu) and vanishes(point.square)
        if not self.is_exact and self.is_regular and (identical or self.problem.has_no_signal(point)):
            return IS_ZERO
        return self._exponent("signal", self.signal_terms, point, min(self._signal_remainders(point)))

    def _bias(self, point: RegionPoint) -> ExponentRange:
        return self._exponent("bias", self.bias_terms, point, self.remainder(self.bias_error, point.mu))

    def magnitude(self, point: RegionPoint) -> mpq:
        """A bound on the exponent of the root mean square of every outcome."""
        remainders = (self.remainder(value.error, point.mu) for value in self.lowered.values)
        means = (self._exponent(("mean", i), self.means[i], point, x) for i, x in enumerate(remainders))
        return max(max(mean.high, self.deviation(i, point).high) for i, mean in enumerate(means))

    def _deviation(self, outcome: int, point: RegionPoint) -> ExponentRange:
        """The standard deviation of one outcome."""
        remainder = self.remainder(self.lowered.outcomes[outcome].error, point.mu)
        return self._narrowest(point, lambda piece: deviation_of_parts(self.parts[outcome], piece, point, remainder))

    def noise(self, point: RegionPoint) -> ExponentRange:
        """The largest standard deviation."""
        deviations = [self.deviation(i, point) for i in range(len(self.parts))]
        low = max(deviations, key=lambda e: (e.low, -len(provisos(e.signs))))
        high = max(deviations, key=lambda e: (e.high, e.decided))
        return low if low.low == high.high else high._replace(low=low.low)

    def added_variance_concentrates(self, outcome: int, point: RegionPoint) -> bool:
        """Whether an added variance, if there is one, fluctuates by less than the order of the whole variance."""
        if outcome >= len(self.lowered.added):
            return True
        variance = self.lowered.added[outcome]
        parts = self.ring.cached(("added", outcome), lambda: parts_of(variance, self.lowering))
        remainder = self.remainder(variance.error, point.mu)
        exponent = 2 * self.deviation(outcome, point).low
        return any(deviation_of_parts(parts, piece, point, remainder).high < exponent for piece in self.pieces(point))

    def leading_parts(self, outcome: int, point: RegionPoint) -> list[tuple[NoisePart, ExponentRange]]:
        """The parts that may be as large as the standard deviation of an outcome."""
        deviation = self.deviation(outcome, point)
        piece = deviation.terms[0].piece if deviation.terms else self.pieces(point)[0]
        found = [part for part in self.parts[outcome] if part.series(piece).bound(point) >= deviation.low]
        estimates = [(part, part.series(piece).estimate(point)) for part in found] if deviation.terms else []
        return [(part, estimate) for part, estimate in estimates if estimate.high >= deviation.low]

    @cached_property
    def variance_terms(self) -> list[list[tuple[Poly, ...]]]:
        """Each outcome's variance at finite p, as a sum of products. A matrix that stands in is held fixed."""
        found = []
        for outcome, parts in zip(self.lowered.outcomes, self.parts, strict=True):
            self.ring.work = 0
            chaos = outcome.like({g: x for part in parts if part.kind == CHAOS for g, x in part.summands.items()})
            terms: list[tuple[Poly, ...]] = [(part.summands[()],) for part in parts if part.kind == VARIANCE]
            for first, correlated in chaos.correlated():
                terms += [(chaos.terms[first], chaos.terms[second], weight) for second, weight in correlated]
            found.append(terms)
        return found

    def remainder(self, error: Bound | None, mu: mpq) -> mpq:
        """The exponent of an error at any exponent of |mu|. Between the nodes of the grid it is convex."""
        if error is None:
            return -INF
        for (low, high), (first, last) in zip(pairwise(self.ring.grid), pairwise(error), strict=True):
            if mu <= high:
                # The chord from -INF only approximates the slope, so that is rounded to twelfths.
                slope = (last - first) / (high - low)
                return last + (mu - high) * (mpq(floor(12 * slope + mpq(1, 100)), 12) if low == -INF else slope)
        return INF

    def _signal_remainders(self, point: RegionPoint) -> list[mpq]:
        """Bounds on what the neglected terms add to the signal, which vanishes when the classes coincide."""
        here = max(self.remainder(self.signal_error, mu) for mu in (point.mu, -INF))
        edge = min(first_piece(self.ring).high, HALF)
        if point.mu > edge or not self.is_regular:
            return [here]
        # Up to the edge every centre keeps its order, so each |mu|^2 or dC in a term costs its relative size.
        degree = 1 if self.lowering.uses_ones else 2
        near_null = here + max(degree * (point.mu - edge), (point.square - 1) / 2)
        nodes = [node for node in self.ring.grid if point.mu <= node <= edge and node != -INF]
        return [here, *(max(near_null, self.remainder(self.signal_error, x) + degree * (point.mu - x)) for x in nodes)]

    @cached_property
    def is_regular(self) -> bool:
        """Whether the statistic is defined at mu = 0."""
        inner_mu = first_piece(self.ring).inner_mu
        return not any(self.ring.top(centre, inner_mu).mu for centre, _ in self.lowering.nonzero_centres.values())

    def linear_bounds(self, point: RegionPoint) -> Iterator[Callable[[RegionPoint], mpq]]:
        """Every bound known so far that may lead near this point, as a function of the point."""
        piece = self.pieces(point)[0]
        orders: set[Order] = set(self.series("signal", self.signal_terms, piece).orders())
        orders.update(*(part.series(piece).orders() for parts in self.parts for part in parts))
        yield from (order.at for order in orders)
        for i in range(len(self._signal_remainders(point))):
            yield lambda at, i=i: self._signal_remainders(at)[i]  # type: ignore[misc]
        for outcome in self.lowered.outcomes:
            yield lambda at, error=outcome.error: self.remainder(error, at.mu)  # type: ignore[misc]


def _at_null(piece: LinearPiece, poly: Poly) -> Poly:
    """The value when mu and dC are zero."""

    def replace(atom: Indeterminate, power: mpq) -> Poly:
        ring = piece.ring
        if isinstance(atom, SumAtom):
            return ring.power(_at_null(piece, atom.terms), power)
        if isinstance(atom, DividedDifference):
            return ring.power(ring.derivative(atom.function, atom.k, _at_null(piece, atom.centres[0])), power)
        if isinstance(atom, HeatDifference):
            centres = ((_at_null(piece, x[0]),) for x in (atom.means, atom.variances))
            return ring.power(HeatDifference.over(ring, atom.function, atom.orders, *centres), power)
        if isinstance(atom, TraceOrForm) and MU in atom.ends:
            return Poly()
        return (piece.split_power(atom, power, TO_MIDPOINT) or [Poly.of(atom, power)])[0]

    result = Poly()
    for monomial, value in poly.items():
        result.add(Poly.product(piece.ring.cached(("null", x), partial(replace, *x)) for x in monomial), value)
    return result


def provisos(signs: tuple[Sign, ...]) -> set[sp.Expr]:
    """What must not vanish for a sum of terms with these signs to attain its order."""
    return set(min((sign.provisos for sign in signs), key=len, default=()))
