"""The minimal rates of a score, from its definition, with cold caches. No other tool derives them."""

from collections.abc import Callable, Iterator

import sympy as sp
from harness import Row, seconds

import rmtsym as rs
from rmtsym import dot
from rmtsym.symbolic.algebra.lowering import lower

HALF = sp.S.Half


def linear(g: rs.GaussianMixture, metric: sp.MatrixExpr) -> sp.Expr:
    first, second = g.sample_means
    return dot(g.x - (first + second) / 2, metric * (first - second))


def quadratic(g: rs.GaussianMixture, means: tuple, covariances: tuple, f: Callable = lambda t: t) -> sp.Expr:
    pairs = zip(means, covariances, strict=True)
    first, second = (f(dot(g.x - mean, C.inv() * (g.x - mean))) + rs.logdet(C) for mean, C in pairs)
    return second - first


def affinities(g: rs.GaussianMixture, f: Callable) -> sp.Expr:
    first, second = (g.average(label, lambda z: f(dot(z - g.x, z - g.x) / g.p)) for label in (1, 2))
    return first - second


def scores() -> Iterator[tuple[str, sp.Expr]]:
    g, equal = rs.GaussianMixture(), rs.GaussianMixture(equal_covariances=True)
    x, I, (m1, m2), (S1, S2) = g.x, sp.Identity(g.p), g.sample_means, g.sample_covariances
    yield "nearest centroid", linear(g, I)
    yield "oracle", quadratic(g, (g.mu1, g.mu2), (g.C1, g.C2))
    yield "LDA, equal covariances", linear(equal, equal.pooled_covariance.inv())
    yield "ridge LDA", linear(g, (g.pooled_covariance + I).inv())
    yield "QDA", quadratic(g, (m1, m2), (S1, S2))
    yield "diagonal LDA", linear(g, rs.diagonal_part(g.pooled_covariance).inv())
    yield "naive Bayes", quadratic(g, (m1, m2), tuple(map(rs.diagonal_part, (S1, S2))))
    yield "tanh of the nearest centroid", sp.tanh(linear(g, I))
    yield "Student QDA", quadratic(g, (m1, m2), (S1, S2), lambda t: g.p * sp.log(1 + t / g.p))
    yield "x'(S1^2 - S2^2)x", dot(x, (S1**2 - S2**2) * x)
    yield "cosine", dot(x, m1 - m2) / sp.sqrt(dot(x, x) * dot(m1 - m2, m1 - m2))
    yield "cubic distance kernel", affinities(g, lambda t: (t - 1) ** 3)
    yield "kernel, f'(tau) of order 1", affinities(g, rs.kernel("f"))
    yield "kernel, f'(tau) = 0", affinities(g, rs.kernel("f", {1: None}))
    yield "kernel on equal norms", affinities(rs.GaussianMixture(equal_norms=True), rs.kernel("f", {1: -HALF}))
    for model in (rs.LeastSquaresSVM(3), rs.LeastSquaresSVM(3, equal_norms=True), rs.SemiSupervised(3)):
        name = type(model).__name__ + ", equal norms" * model.mixture.equal_norms
        yield f"{name}, f'(tau) of order p^(-1/2)", model.score(model.kernel)


def cold(score: sp.Expr) -> None:
    sp.core.cache.clear_cache()
    lower.cache_clear()
    rates = rs.rates(score)
    assert rates.minimal and rates.signal is not None and rates.variances


def rows() -> Iterator[Row]:
    for name, score in scores():
        yield Row(f"Rates: {name}", seconds(lambda score=score: cold(score), 2))
