"""The four methods as scores, from which the engines derive their moments and their rates."""

from functools import cache

import sympy as sp

from ...core.kernel import kernel
from ...core.polygamma import MultiPolygamma
from ...core.scalars import dot, logdet
from ...models.kernel_classifiers.lssvm import LeastSquaresSVM
from ...symbolic.moments.expectations import expectation, variance
from .unbiased import g

RIDGE = sp.Symbol("gamma", positive=True)
MACHINE, GAUSS = LeastSquaresSVM(), kernel("exp(-t/2)")
Moments = tuple[list[sp.Expr], list[sp.Expr]]


@cache
def centroid() -> sp.Expr:
    first, second = g.sample_means
    return dot(g.x - (first + second) / 2, first - second)


@cache
def ridge_lda() -> sp.Expr:
    first, second = g.sample_means
    resolvent = (g.pooled_covariance + RIDGE * sp.Identity(g.p)).inv()
    return dot(g.x - (first + second) / 2, resolvent * (first - second))


@cache
def qda() -> sp.Expr:
    """Debiased: given x, its mean is the log-likelihood ratio."""

    def distance(mean: sp.MatrixExpr, scatter: sp.MatrixExpr, n: sp.Expr) -> sp.Expr:
        form = (n - g.p - 2) * dot(g.x - mean, scatter.inv() * (g.x - mean))
        return form + logdet(scatter) - g.p / n - MultiPolygamma(0, (n - 1) / 2, g.p)

    first, second = map(distance, g.sample_means, g.scatters, (g.n1, g.n2))
    return second - first


@cache
def lssvm() -> sp.Expr:
    """To leading order: the contrast of the classes' mean affinities to x, less its mean over the training set."""
    return MACHINE.score(MACHINE.kernel)


@cache
def exact_moments(score: sp.Expr) -> Moments:
    """The mean and the variance in each class, over the new point and the training set."""
    means, variances = (
        [moment(score, given=a, conditions=False) for a in (1, 2)] for moment in (expectation, variance)
    )
    return means, variances
