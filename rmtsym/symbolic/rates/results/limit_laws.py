"""The limiting law of a score at a point of the region, read from the graphs that lead there."""

from collections import Counter
from typing import NamedTuple

import sympy as sp

from ....core.latex import latex
from ....core.results import Result
from ..orders.noise import CHAOS
from ..orders.signal_and_noise import ProblemExpansion
from ..region import HALF, RegionPoint
from ..scalars.polynomial import Poly
from ..vertices import NEW, vertex
from ..wick import graphs
from ..wick.contractions import LimitLaw, common_law, joint_law
from ..wick.graphs import Graph
from .leading_terms import LeadingTerms, written_out

NORM = sp.Symbol("z", real=True)


class Conditional(NamedTuple("Conditional", [("shift", sp.Expr), ("variance", sp.Expr)]), Result):
    """Given z, the standardised squared norm of the new point, a class's score is Gaussian with these moments."""

    def latex(self) -> str:
        return rf"\text{{shift}} = {latex(self.shift)},\quad \text{{variance}} = {latex(self.variance)}"


def law_at(expansion: ProblemExpansion, point: RegionPoint) -> LimitLaw:
    """A graph that is not connected is a product, and so not Gaussian. For the others the contractions decide."""
    laws = []
    for outcome in range(len(expansion.parts)):
        dominant = expansion.leading_parts(outcome, point)
        if any(part.gaussian is False and estimate.decided for part, estimate in dominant):
            return LimitLaw(False)
        # Gaussian noise whose variance stays random is a mixture of Gaussians.
        known = (
            dominant
            and expansion.deviation(outcome, point).decided
            and expansion.added_variance_concentrates(outcome, point)
        )
        if known and all(part.gaussian for part, _ in dominant):
            algebra = expansion.lowered.outcomes[outcome].algebra
            laws.append(joint_law(algebra, _leading_graphs(expansion, outcome, point), point))
        else:
            laws.append(LimitLaw(None))
    return common_law(laws)


def law_given_norm(leading: LeadingTerms) -> LimitLaw:
    """The joint law of z and of what multiplies its powers in the leading terms."""
    expansion, laws = leading.expansion, []
    for point, outcome in ((point, outcome) for point in leading.points for outcome in (0, 1)):
        norm = _norm(outcome)
        rests = {_without(norm, graph) for graph in _leading_graphs(expansion, outcome, point)} - {()}
        plain = all(part.kind == CHAOS for part, _ in expansion.leading_parts(outcome, point))
        if plain and expansion.noise(point).decided and all(map(graphs.is_connected, rests)):
            laws.append(joint_law(expansion.algebra, [(norm,), *rests], point))
        else:
            laws.append(LimitLaw(None))
    return common_law(laws)


def given_norm(leading: LeadingTerms, outcome: int) -> Conditional | None:
    """The moments of a score that is Gaussian but for powers of |x|^2, which are Hermite polynomials in z."""
    expansion, ring, chaos, norm = leading.expansion, leading.ring, leading.chaos(outcome), _norm(outcome)
    norm_variance = expansion.covariance((norm,), (norm,))
    wick = expansion.algebra.covariance((norm,), (norm,))
    unit = expansion.lowering.value(NORM).mean * ring.power(norm_variance, HALF)
    terms: dict[Graph, Poly] = {}
    for graph, poly in chaos.terms.items():
        rest, degree = _without(norm, graph), Counter(graph)[norm]
        if degree and rest and expansion.covariance((norm,), rest):
            return None
        terms.setdefault(rest, Poly()).add(poly * _hermite(degree, unit, wick))
    shift = terms.pop((), Poly())
    variance = leading.variance_of(chaos.like(terms))
    # Another quadratic form in x is correlated with z, and its regression on z belongs to the shift.
    # A form can be left out if it leads only at points where the error of the classifier vanishes.
    with_error = [point for point in leading.points if expansion.signal(point).low <= expansion.noise(point).high]
    shapes = {
        graphs.shape(g)
        for point in with_error or leading.points
        for g in _leading_graphs(expansion, outcome, point) - {(norm,)}
    }
    forms = [rest for rest in terms if graphs.shape(rest) in shapes]
    linked = sum((terms[rest] * expansion.covariance((norm,), rest) for rest in forms), Poly())
    slope = linked * ring.power(norm_variance, -1)
    return Conditional(written_out(ring, shift + slope * unit), written_out(ring, variance - slope * linked))


def tail(x: sp.Expr) -> sp.Expr:
    """The probability that a standard normal variable exceeds x."""
    return sp.erfc(x / sp.sqrt(2), evaluate=False) / 2


def _leading_graphs(expansion: ProblemExpansion, outcome: int, point: RegionPoint) -> set[Graph]:
    estimates = (estimate for part, estimate in expansion.leading_parts(outcome, point) if part.kind == CHAOS)
    return {graph for estimate in estimates for term in estimate.terms for graph in term.summands}


def _norm(outcome: int) -> graphs.Edge:
    return vertex(NEW, outcome + 1), (), vertex(NEW, outcome + 1)


def _without(edge: graphs.Edge, graph: Graph) -> Graph:
    return tuple(other for other in graph if other != edge)


def _hermite(degree: int, x: Poly, variance: Poly) -> Poly:
    lower, current = Poly(), Poly.number(1)
    for k in range(degree):
        lower, current = current, x * current - (variance * lower).scaled(k)
    return current
