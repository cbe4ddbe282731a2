"""The terms that lead at some points of the region, as SymPy formulas."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import sympy as sp
from gmpy2 import mpq

from ....core.bounds import Norm, OfOrder
from ....core.latex import latex
from ....core.results import Result
from ....core.scalars import Tr
from ....core.types import Expression
from ...algebra.words import join
from ...short_form import short_form
from ..orders.noise import CHAOS, STAND_IN, VARIANCE
from ..orders.series import REMAINDER, TIE, ExponentRange
from ..orders.signal_and_noise import ProblemExpansion
from ..orders.terms import OrderTerm
from ..region import INF, RegionPoint, rational
from ..scalars.atoms import DividedDifference, LogDetTail, TraceOrForm
from ..scalars.heat import HeatDifference
from ..scalars.linear_piece import BY_TRACE
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polynomial import Indeterminate, Poly, express
from ..scalars.sizes import collected
from ..wick.chaos import Chaos
from ..wick.graphs import GraphSum

_SLIGHTLY = mpq(1, 10**9)


class LeadingTerms(Result):
    """Formulas that hold to leading order at each of the `points`. With `small_dC`, only as ||dC|| -> 0."""

    def __init__(self, expansion: ProblemExpansion, points: Sequence[RegionPoint], small_dC: bool = False) -> None:
        self.expansion, self.ring, self.points, self.small_dC = expansion, expansion.ring, points, small_dC

    def __repr__(self) -> str:
        return f"LeadingTerms(signal={self.signal}, variances={self.variances})"

    def latex(self) -> str:
        return rf"\text{{signal}} \sim {latex(self.signal)},\quad V \sim {latex(sp.Tuple(*self.variances))}"

    def __reduce__(self) -> tuple[type["LeadingTerms"], tuple[ProblemExpansion, Sequence[RegionPoint], bool]]:
        return type(self), (self.expansion, self.points, self.small_dC)

    @cached_property
    def _limit_points(self) -> Sequence[RegionPoint]:
        """Where it is asked whether a factor is near its limit. A Gaussian moment is, once ||dC|| is small."""
        if not (self.small_dC and self.expansion.problem.method):
            return self.points
        most = 1 - _SLIGHTLY
        return [RegionPoint(x.mu, min(x.trace, most), min(x.square, most), -_SLIGHTLY, x.scalar) for x in self.points]

    def _summands(self, terms: Iterable[OrderTerm]) -> list[GraphSum]:
        """Each term once. Traces stay as they are; a function is replaced by its limit where it has one."""
        found = []
        for term in dict.fromkeys(terms):
            kept = frozenset().union(*map(term.far_from_limit, self._limit_points))
            atoms = term.atoms()
            matrices = {atom for atom in atoms if isinstance(atom, TraceOrForm | LogDetTail)} | set(term.summands)
            if not self.expansion.is_exact:
                # Such an expansion needs tr dC = o(p), so tr C1 and tr C2 can be tr C throughout.
                matrices -= {atom for atom in atoms - kept if term.piece.relative_errors(atom) == {BY_TRACE}}
            found.append(term.simplified(kept - matrices if self.small_dC else kept | matrices))
        return found

    def _sum(self, terms: Iterable[OrderTerm]) -> Poly:
        return sum((summands[()] for summands in self._summands(terms)), Poly())

    def _formula(self, whole: Poly, estimate: Callable[[RegionPoint], ExponentRange]) -> sp.Expr:
        """The leading terms of a `whole` sum."""
        terms = [term for point in self.points for term in estimate(point).terms]
        leading = self._sum(terms)
        if self.expansion.problem.method and any(map(_is_difference, leading.atoms())):
            # Far from its limit, a Gaussian moment is shorter whole than as that limit and a difference.
            pairs = [(piece, x) for x in self.points for piece in self.expansion.pieces(x)[:1]]
            return written_out(
                self.ring, whole.where(lambda key: any(a.order(key).at(x) >= estimate(x).high > -INF for a, x in pairs))
            )
        return written_out(self.ring, leading)

    @cached_property
    def signal(self) -> Expression:
        return self._formula(self.expansion.signal_terms, self.expansion.signal)

    @cached_property
    def bias(self) -> Expression:
        return self._formula(self.expansion.bias_terms, self.expansion.bias)

    def _is_negligible(self, exponents: Iterable[object]) -> bool:
        """Whether lower-order corrections to something of these orders leave the limiting errors unchanged."""
        estimates = ((self.expansion.signal(point), self.expansion.noise(point)) for point in self.points)
        # Terms that tie cancel only for special constants, and the formulas hold each of them.
        levels = (max(x.high if x.doubt == TIE else x.low for x in pair) for pair in estimates)
        return all(exponent <= level for exponent, level in zip(exponents, levels, strict=True))

    @cached_property
    def threshold(self) -> Expression:
        """The midpoint of the class means, to within less than the noise."""
        if self._is_negligible(self.expansion.bias(point).high for point in self.points):
            return self.bias
        return written_out(self.ring, self.expansion.bias_terms)

    @cached_property
    def separation(self) -> Expression:
        """The signal, to within less than the noise."""
        if self._is_negligible(self.expansion.signal(point).high for point in self.points):
            return self.signal
        return written_out(self.ring, self.expansion.signal_terms)

    @property
    def means(self) -> tuple[Expression, Expression]:
        return self.threshold + self.separation / 2, self.threshold - self.separation / 2

    def dominant(self, outcome: int, kind: int) -> list[OrderTerm]:
        """The leading terms of the parts of this `kind` in the noise of an outcome."""
        parts = (pair for point in self.points for pair in self.expansion.leading_parts(outcome, point))
        return [term for part, estimate in parts if part.kind == kind for term in estimate.terms]

    def chaos(self, outcome: int) -> Chaos:
        """The leading part of an outcome's chaos."""
        blank = self.expansion.lowered.outcomes[outcome].like({})
        return blank.plus(*map(blank.like, self._summands(self.dominant(outcome, CHAOS))))

    def variance_of(self, chaos: Chaos) -> Poly:
        self.ring.work = 0
        variance, terms = self.expansion.variance(chaos), list[OrderTerm]()
        for point in self.points:
            for piece in self.expansion.pieces(point)[:1]:
                terms += self.expansion.series(variance.key, variance, piece).estimate(point).terms
        return self._sum(terms)

    @cached_property
    def variances(self) -> tuple[Expression, ...]:
        """What a matrix that stands in as fixed adds, or what the remainder hides, is known only by its order."""
        found = []
        for outcome in range(len(self.expansion.parts)):
            known = self.variance_of(self.chaos(outcome)) + self._sum(self.dominant(outcome, VARIANCE))
            unknown = {order_formula(self.ring, term.order) ** 2 for term in self.dominant(outcome, STAND_IN)}
            deviations = (self.expansion.deviation(outcome, point) for point in self.points)
            hidden = [x.high for x in deviations if x.doubt == REMAINDER]
            if hidden and not known:
                unknown.add(self.ring.p.node ** rational(2 * max(hidden)))
            found.append(written_out(self.ring, known) + sum(map(OfOrder, unknown)))
        return tuple(found)


def _is_difference(atom: Indeterminate) -> bool:
    return len(atom.inner) > {HeatDifference: 2, DividedDifference: 1}.get(type(atom), len(atom.inner))


def written_out(ring: MixtureRing, poly: Poly) -> sp.Expr:
    """A polynomial as a short formula."""
    return short_form(express(_with_midpoints(ring, collected(ring, poly))))


def _with_midpoints(ring: MixtureRing, poly: Poly) -> Poly:
    """2 tr(A C) in place of tr(A C1) + tr(A C2), and likewise for bilinear forms."""
    for monomial, value in poly.items() if ring.classes.differ else ():
        for atom in (atom for atom, power in monomial if isinstance(atom, TraceOrForm) and power == 1):
            rest = Poly({monomial: value}) * Poly.of(atom, -1)
            for i in (i for i, part in enumerate(atom.word) if (part,) == ring.covariances[0]):
                words = (join(atom.word[:i], C, atom.word[i + 1 :]) for C in (*ring.covariances, ring.midpoint))
                first, second, middle = (rest.scaled(1, ring.trace_or_form(word, atom.ends)) for word in words)
                if second.items() <= poly.items():
                    return _with_midpoints(ring, collected(ring, poly - first - second + middle.scaled(2)))
    return poly


def order_formula(ring: MixtureRing, order: Sequence[object]) -> sp.Expr:
    """An order as a product of powers of p and the distances between the classes."""
    mu, dC = ring.classes.mu, ring.classes.dC
    bases = ring.p.node, Norm(mu), Norm(Tr(dC)), Tr(dC**2), Norm(dC)
    return sp.Mul(*(base ** rational(power) for base, power in zip(bases, order, strict=True) if power))
