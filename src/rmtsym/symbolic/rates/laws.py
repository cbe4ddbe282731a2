"""The limiting law of a score at a point of the region, read from the graphs that lead there."""

from collections import Counter
from typing import NamedTuple

import sympy as sp

from . import graphs, letters
from .formulas import Leading, written_out
from .graphs import Graph
from .noise import AMPLITUDE
from .region import HALF, Point
from .ring import Poly
from .study import Study
from .vertices import FIXED, NEW, kind, vertex

NORM = sp.Symbol("z", real=True)


class Law(NamedTuple):
    """`gaussian` is None where that is not known. With `needs_rank`, it holds only if ||dC||^2 = o(tr dC^2)."""

    gaussian: bool | None
    needs_rank: bool = False


class Conditional(NamedTuple):
    """Given z, the standardised squared norm of the new point, a class's score is Gaussian with these moments."""

    shift: sp.Expr
    variance: sp.Expr


def law_at(study: Study, point: Point) -> Law:
    """A connected graph is asymptotically Gaussian, and so is a sum of them. A product of two is not."""
    gaussian: bool | None = True
    needs_rank = False
    for outcome in range(len(study.parts)):
        if not study.spread(outcome, point).decided or not study.loud_parts(outcome, point):
            gaussian = gaussian and None
        # Gaussian noise whose variance stays random is a mixture of Gaussians.
        if not study.is_steady(outcome, point):
            gaussian = None
        for part, estimate in study.loud_parts(outcome, point):
            if part.gaussian is False and estimate.decided:
                return Law(False)
            gaussian = gaussian and (part.gaussian or None)
            edges = (edge for term in estimate.terms for graph in term.members for edge in graph)
            # With tr dC^2 growing, no eigenvalue of dC can carry a fixed share of it.
            if any(kind(u) != FIXED and letters.gaps(word) for u, word, _ in edges) and point.square <= 0:
                needs_rank = True
    return Law(gaussian, needs_rank)


def common(laws: list[Law]) -> Law:
    verdicts = {law.gaussian for law in laws}
    return Law(False if False in verdicts else verdicts == {True} or None, any(law.needs_rank for law in laws))


def given_norm(leading: Leading, outcome: int) -> Conditional | None:
    """The law of a score that would be Gaussian but for powers of |x|^2, which are Hermite polynomials in z."""
    study, space, amplitude = leading.study, leading.space, leading.amplitude(outcome)
    if any(part.kind != AMPLITUDE for point in leading.points for part, _ in study.loud_parts(outcome, point)):
        return None
    norm = (vertex(NEW, outcome + 1), (), vertex(NEW, outcome + 1))
    deviation = space.power(amplitude.algebra.covariance((norm,), (norm,)), HALF)
    terms: dict[Graph, Poly] = {}
    for graph, poly in amplitude.terms.items():
        rest, degree = tuple(edge for edge in graph if edge != norm), Counter(graph)[norm]
        if not graphs.is_connected(rest):
            return None
        hermite = study.lowering.value(sp.hermite_prob_poly(degree, NORM)).mean
        terms.setdefault(rest, Poly()).add(poly * deviation**degree * hermite)
    shift = terms.pop((), Poly())
    return Conditional(written_out(space, shift), written_out(space, leading.variance_of(amplitude.like(terms))))


def tail(x: sp.Expr) -> sp.Expr:
    """The probability that a standard normal variable exceeds x."""
    return sp.erfc(x / sp.sqrt(2), evaluate=False) / 2
