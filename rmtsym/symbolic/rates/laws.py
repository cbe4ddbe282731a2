"""The limiting law of a score at a point of the region, read from the graphs that lead there."""

from collections import Counter
from typing import NamedTuple

import sympy as sp

from ...core.latex import latex
from . import graphs
from .contractions import Law, common, joint_law
from .formulas import Leading, written_out
from .graphs import Graph
from .noise import AMPLITUDE
from .region import HALF, Point
from .ring import Poly
from .signal_and_noise import Study
from .vertices import NEW, vertex

NORM = sp.Symbol("z", real=True)


class Conditional(NamedTuple):
    """Given z, the standardised squared norm of the new point, a class's score is Gaussian with these moments."""

    shift: sp.Expr
    variance: sp.Expr

    def _repr_latex_(self) -> str:
        return rf"$\text{{shift}} = {latex(self.shift)},\quad \text{{variance}} = {latex(self.variance)}$"


def law_at(study: Study, point: Point) -> Law:
    """A graph that is not connected is a product, and so not Gaussian. For the others the contractions decide."""
    laws = []
    for outcome in range(len(study.parts)):
        loud = study.loud_parts(outcome, point)
        if any(part.gaussian is False and estimate.decided for part, estimate in loud):
            return Law(False)
        # Gaussian noise whose variance stays random is a mixture of Gaussians.
        known = loud and study.spread(outcome, point).decided and study.is_steady(outcome, point)
        if known and all(part.gaussian for part, _ in loud):
            laws.append(joint_law(study.moments.outcomes[outcome].algebra, _loud_graphs(study, outcome, point), point))
        else:
            laws.append(Law(None))
    return common(laws)


def law_given_norm(leading: Leading) -> Law:
    """The joint law of z and of what multiplies its powers in the leading terms."""
    study, laws = leading.study, []
    for point, outcome in ((point, outcome) for point in leading.points for outcome in (0, 1)):
        norm = _norm(outcome)
        rests = {_without(norm, graph) for graph in _loud_graphs(study, outcome, point)} - {()}
        plain = all(part.kind == AMPLITUDE for part, _ in study.loud_parts(outcome, point))
        if plain and study.noise(point).decided and all(map(graphs.is_connected, rests)):
            laws.append(joint_law(study.algebra, [(norm,), *rests], point))
        else:
            laws.append(Law(None))
    return common(laws)


def given_norm(leading: Leading, outcome: int) -> Conditional | None:
    """The moments of a score that is Gaussian but for powers of |x|^2, which are Hermite polynomials in z."""
    study, space, amplitude, norm = leading.study, leading.space, leading.amplitude(outcome), _norm(outcome)
    spread, wick = study.covariance((norm,), (norm,)), study.algebra.covariance((norm,), (norm,))
    unit = study.lowering.value(NORM).mean * space.power(spread, HALF)
    terms: dict[Graph, Poly] = {}
    for graph, poly in amplitude.terms.items():
        rest, degree = _without(norm, graph), Counter(graph)[norm]
        if degree and rest and study.covariance((norm,), rest):
            return None
        terms.setdefault(rest, Poly()).add(poly * _hermite(degree, unit, wick))
    shift = terms.pop((), Poly())
    variance = leading.variance_of(amplitude.like(terms))
    # Another quadratic form in x is correlated with z, and its regression on z belongs to the shift.
    # That is of no account for a form that leads only at those of the points where the error vanishes.
    erring = [point for point in leading.points if study.signal(point).low <= study.noise(point).high]
    shapes = {
        graphs.shape(g) for point in erring or leading.points for g in _loud_graphs(study, outcome, point) - {(norm,)}
    }
    forms = [rest for rest in terms if graphs.shape(rest) in shapes]
    linked = sum((terms[rest] * study.covariance((norm,), rest) for rest in forms), Poly())
    slope = linked * space.power(spread, -1)
    return Conditional(written_out(space, shift + slope * unit), written_out(space, variance - slope * linked))


def tail(x: sp.Expr) -> sp.Expr:
    """The probability that a standard normal variable exceeds x."""
    return sp.erfc(x / sp.sqrt(2), evaluate=False) / 2


def _loud_graphs(study: Study, outcome: int, point: Point) -> set[Graph]:
    estimates = (estimate for part, estimate in study.loud_parts(outcome, point) if part.kind == AMPLITUDE)
    return {graph for estimate in estimates for term in estimate.terms for graph in term.members}


def _norm(outcome: int) -> graphs.Edge:
    return vertex(NEW, outcome + 1), (), vertex(NEW, outcome + 1)


def _without(edge: graphs.Edge, graph: Graph) -> Graph:
    return tuple(other for other in graph if other != edge)


def _hermite(degree: int, x: Poly, variance: Poly) -> Poly:
    lower, current = Poly(), Poly.number(1)
    for k in range(degree):
        lower, current = current, x * current - (variance * lower).scaled(k)
    return current
