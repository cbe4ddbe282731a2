"""The public functions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sympy as sp

from ...core.checks import check_real, variables
from ...core.classes import Classes
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.matrices import as_expression
from ...core.samples import SamplePoint
from ...core.scalars import Tr
from ...core.variables import NewPoint
from ..dyson.finite_rank import with_cuts
from .conditioned import ConditionedClassification, ConditionedClustering, ConditionedDetection
from .lowering.linear_forms import NotLinear
from .lowering.rewriting import inverts_scatter, through_moments
from .lowering.taylor import NoSeries
from .problems import Classification, Clustering, Detection, NoisyClassification, RateProblem
from .results.rates import Rates
from .results.undecided import Undecided
from .vertices import free_point


def rates(score: object, variance: object = None) -> Rates:
    """How far apart the classes of a Gaussian mixture must be for `score` to classify the new point.

    A positive score means class 1. With a `variance`, the score has Gaussian noise of its own: given the new point and
    the training set, `score` is its mean and `variance` its variance.
    """
    written, expr, classes = _read(score, "score")
    if not expr.has(NewPoint):
        raise InputError(f"{written} does not depend on the new point g.x; for a test statistic use rs.detection_rates")
    if variance is None:
        return _solved(Classification, ConditionedClassification, classes, written, (expr,))
    added = _scalar(variance, "variance")[1]
    if added.is_negative:
        raise InputError(f"a variance cannot be negative; got {added}")
    classes = Classes.behind({*variables(expr), *variables(added)})
    return Rates(NoisyClassification(classes, written, (expr, added)))


def detection_rates(statistic: object) -> Rates:
    """How far apart the classes must be for a statistic of the two samples to tell that they differ."""
    written, expr, classes = _read(statistic, "statistic")
    if expr.has(NewPoint):
        raise InputError("a test statistic does not depend on the new point g.x; for a score use rs.rates")
    return _solved(Detection, ConditionedDetection, classes, written, (expr,))


def clustering_rates(mixture: Any, kernel: Callable[[sp.MatrixExpr, sp.MatrixExpr], object]) -> Rates:
    """How far apart the classes must be for a spike of the centred matrix of ``kernel(x_i, x_j)`` to carry them."""
    if not hasattr(mixture, "observed") or not callable(kernel):
        raise InputError("clustering_rates takes an rs.GaussianMixture and a function of two points")
    if mixture.n1.growth != mixture.n2.growth:
        raise InputError("clustering_rates needs classes whose sizes grow at one rate")

    def entry(*labels: int) -> sp.Expr:
        return kernel(*(mixture.observed(free_point(mixture.samples[a - 1], i)) for i, a in enumerate(labels)))

    entries = tuple(_read(entry(*pair), "kernel")[1] for pair in Clustering.pairs)
    if entries[0].has(NewPoint):
        raise InputError("a kernel for clustering is a function of two training points, not of the new point g.x")
    points = {free_point(sample, i): SamplePoint(sample, sp.Integer(i)) for i, sample in enumerate(mixture.samples)}
    written = as_expression(entry(1, 2)).xreplace(points)
    return _solved(Clustering, ConditionedClustering, mixture.classes, written, entries, mixture.samples)


def _solved(plain: type[RateProblem], conditioned: type[RateProblem], *arguments: Any) -> Rates:
    """By Taylor's series, or where a function has none, by its Hermite coefficients."""
    try:
        found = Rates(plain(*arguments))
    except NoSeries as refusal:
        try:
            return Rates(conditioned(*arguments))
        except NotLinear as obstacle:
            raise NotComputable(
                f"{refusal}. Nor can it be integrated as a function of a linear form in one point: {obstacle}. An "
                "increasing function of a whole score changes no decision, and can be left out"
            ) from None
    # The series of a function of mu'x ends just where |mu| starts to count.
    if found.expansion.largest_mu <= 0 and isinstance(found.minimal["norm_mu"], Undecided):
        with suppress(NotComputable):
            return Rates(conditioned(*arguments))
    return found


def _scalar(value: object, what: str) -> tuple[sp.Expr, sp.Expr]:
    """As written, and as it is lowered."""
    written = as_expression(value)
    if isinstance(written, sp.MatrixExpr):
        if written.shape != (1, 1):
            raise InputError(f"the {what} must be a scalar; {written} has shape {written.shape}. Use rs.dot or rs.tr")
        written = Tr(written)
    # The trace of an outer product becomes a bilinear form, in which the norm of a vector can cancel.
    expr = with_cuts(without_floats(check_real(written, "rate")), frozenset({sp.S.One}))
    return written, through_moments(expr) if inverts_scatter(expr) else expr


def _read(value: object, what: str) -> tuple[sp.Expr, sp.Expr, Classes]:
    written, expr = _scalar(value, what)
    sources = variables(expr)
    if not sources:
        raise InputError(f"the {what} {written} is not random; build it from the parts of an rs.GaussianMixture")
    return written, expr, Classes.behind(set(sources))
