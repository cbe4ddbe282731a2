"""Rates with a function of a linear form that does not concentrate, or with the diagonal of a sample covariance."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

import rmtsym as rs
from rmtsym import diagonal_part, dot, logdet

g, isotropic = rs.GaussianMixture(), rs.GaussianMixture(isotropic=True)
x, p, (m1, m2) = g.x, g.p, g.sample_means


def kernel_rule(f, g=g):
    first, second = (g.average(a, lambda z: f(dot(z, g.x) / sp.sqrt(p))) for a in (1, 2))
    return first - second


def diagonal_lda(g):
    first, second = g.sample_means
    return dot(g.x - (first + second) / 2, diagonal_part(g.pooled_covariance).inv() * (first - second))


def naive_bayes(g):
    laws = zip(g.sample_means, map(diagonal_part, g.sample_covariances), strict=True)
    first, second = (dot(g.x - m, D.inv() * (g.x - m)) + logdet(D) for m, D in laws)
    return second - first


def in_numpy(name, x, X1, X2):
    """The axes run over training sets, points and coordinates."""
    (a, b), (u, v) = ([f(X, axis=1, keepdims=True) for X in (X1, X2)] for f in (np.mean, np.var))
    n1, n2 = X1.shape[1], X2.shape[1]
    if name == "diagonal lda":
        return np.sum((x - (a + b) / 2) * (a - b) * (n1 + n2 - 2) / (n1 * u + n2 * v), axis=-1)
    if name == "naive bayes":
        u, v = u * n1 / (n1 - 1), v * n2 / (n2 - 1)
        return np.sum((x - b) ** 2 / v - (x - a) ** 2 / u + np.log(v / u), axis=-1)
    if name == "two relus":
        return np.maximum(0, np.sum(x * a, axis=-1)) - np.maximum(0, np.sum(x * b, axis=-1))
    return np.sign(x @ X1.mT).mean(axis=-1) - np.sign(x @ X2.mT).mean(axis=-1)


SCORES = {
    "sign kernel": lambda: kernel_rule(sp.sign),
    "sigmoid kernel": lambda: kernel_rule(lambda t: 1 / (1 + sp.exp(-t))),
    "abs kernel": lambda: kernel_rule(sp.Abs, isotropic),
    "tanh of a form": lambda: sp.tanh(dot(x, m1 - m2)),
    "erf of a fixed form": lambda: sp.erf(dot(x, g.mu) / 2),
    "sparse kernel": lambda: kernel_rule(lambda t: t * sp.Heaviside(sp.Abs(t) - 1)),
    "two relus": lambda: sp.Max(0, dot(x, m1)) - sp.Max(0, dot(x, m2)),
    "diagonal lda": lambda: diagonal_lda(g),
    "few points": lambda: diagonal_lda(rs.GaussianMixture("1/2")),
    "naive bayes": lambda: naive_bayes(g),
}


@cache
def rates(name):
    return rs.rates(SCORES[name]())


@pytest.mark.parametrize(
    "name, expected",
    [
        ("sign kernel", (0, None, None)),
        ("sigmoid kernel", (0, None, None)),
        ("abs kernel", (None, R(3, 4), R(1, 2))),
        ("tanh of a form", (0, None, None)),
        ("erf of a fixed form", (0, None, None)),
        ("sparse kernel", (0, None, None)),
        ("diagonal lda", (0, None, None)),
        ("few points", (R(1, 8), None, None)),
        ("naive bayes", (0, R(1, 2), "undecided")),
    ],
)
def test_minimal_rates(name, expected):
    assert tuple(rates(name).minimal.values()) == expected


def test_naive_bayes_sees_only_the_diagonal_of_dC():
    answer = rates("naive bayes").minimal["trace_dC2"]
    assert answer.low == 0 and "diagonal_part(dC)**2" in answer.reason


@pytest.mark.parametrize("name", ["sign kernel", "two relus", "diagonal lda", "naive bayes"])
def test_moments_against_numpy(name):
    size, sets, rng = 40, 500, np.random.default_rng(0)
    lags, scales = np.abs(np.subtract.outer(range(size), range(size))), np.linspace(0.8, 1.3, size)
    laws = [(0.1 * scales, 0.4**lags * np.outer(scales, scales)), (-0.1 * scales, 1.2 * (-0.2) ** lags)]
    values = {"mu1": laws[0][0], "mu2": laws[1][0], "C1": laws[0][1], "C2": laws[1][1], "n1": 25, "n2": 40}

    def draw(label, count):
        return rng.multivariate_normal(*laws[label - 1], (sets, count), method="cholesky")

    scores = in_numpy(name, draw(1, 20), draw(1, 25), draw(2, 40))
    mean, variance = rs.evaluate([rates(name).means[0], rates(name).variances[0]], values)
    for predicted, draws in ((mean, scores), (variance, (scores - mean) ** 2)):
        assert predicted == pytest.approx(draws.mean(), abs=4 * draws.mean(axis=1).std() / sets**0.5)


def test_the_series_in_the_sample_size_meets_the_inverse_gamma_law():
    score = rs.rates(dot(x, diagonal_part(g.sample_covariances[0]).inv() * g.mu))
    values = {p: 100, "mu1": 0.1, "mu2": -0.1, "C1": 2, "C2": 1, "n1": 101}
    inverse, square = 100 / 98 / 2, 100**2 / 98 / 96 / 4
    expected = [2 * inverse, 8 * square + 0.04 * (square - inverse**2)]
    assert rs.evaluate([score.means[0], score.variances[0]], values) == pytest.approx(expected, rel=1e-5)


def test_clustering_and_tests():
    assert tuple(rs.clustering_rates(g, lambda a, b: sp.tanh(dot(a, b) / sp.sqrt(p))).minimal.values()) == (
        0,
        None,
        None,
    )
    statistic = dot(m1 - m2, diagonal_part(g.sample_covariances[0]).inv() * (m1 - m2))
    assert rs.detection_rates(statistic).minimal["norm_mu"] == -R(1, 4)


FEW = {p: 50, "mu1": 0.1, "mu2": -0.1, "C1": 1, "C2": 1.5, "n1": 12, "n2": 12}


@pytest.mark.parametrize(
    "action, cause",
    [
        (lambda: rs.rates(g.average(1, lambda z: sp.sign(dot(z - m1, x)))), "enters in another way"),
        (lambda: rs.rates(g.average(1, lambda z: sp.sign(dot(z, x))) ** 2), "not linear in its averages"),
        (lambda: rs.rates(sp.Abs(dot(x, m1)) + sp.Abs(dot(x, m1 + m2))), "stay correlated"),
        (lambda: rs.rates(sp.sign(dot(x, m1) / p - 1)), "can vanish"),
        (lambda: rs.rates(dot(x, diagonal_part(g.C1 * g.C2) * x)), "not of their products"),
        (lambda: rates("sign kernel").with_kurtosis, "only for Gaussian entries"),
        (lambda: rs.evaluate(rates("sign kernel").best_errors[0], FEW), "moves in steps"),
        (lambda: rs.evaluate(rates("naive bayes").errors[0], FEW | {p: 20, "n1": 20, "n2": 20}), "not nearly Gaussian"),
    ],
)
def test_refusals(action, cause):
    with pytest.raises(rs.NotComputable, match=cause):
        action()
