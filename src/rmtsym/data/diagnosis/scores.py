"""The four methods as scores, from which the engines derive their moments and their rates."""

from functools import cache
from typing import Any

import sympy as sp

from ...core.kernel import kernel
from ...core.polygamma import MultiPolygamma
from ...core.scalars import dot, logdet
from ...symbolic.moments import expectation, variance
from .unbiased import g

RIDGE = sp.Symbol("gamma", positive=True)
KERNEL: Any = kernel("f")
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

    def affinity(first: sp.MatrixExpr, second: sp.MatrixExpr = g.x) -> sp.Expr:
        return KERNEL(dot(first - second, first - second) / g.p)

    def contrast(a: int) -> sp.Expr:
        return g.pair_average(1, a, affinity) - g.pair_average(2, a, affinity)

    return g.average(1, affinity) - g.average(2, affinity) - (g.n1 * contrast(1) + g.n2 * contrast(2)) / g.n


@cache
def exact_moments(score: sp.Expr) -> Moments:
    """The mean and the variance in each class, over the new point and the training set."""
    means, variances = (
        [moment(score, given=a, conditions=False) for a in (1, 2)] for moment in (expectation, variance)
    )
    return means, variances
