"""Moments that hold both a Wishart sum and one of its parts."""

import numpy as np
import pytest
import sympy as sp
from scipy.special import polygamma

import rmtsym as rs
from rmtsym import dot, logdet, tr

p, n, m = sp.symbols("p n m", positive=True, integer=True)
A, B, C, mu = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.vector("mu", p)


@pytest.mark.parametrize("error, hypothesis", ["WB", "EH"])
def test_wilks_lambda_and_a_covariance_under_either_order_of_names(error, hypothesis):
    E, H = rs.wishart(error, n, C), rs.wishart(hypothesis, m, C)
    halves = np.arange(5) / 2
    wilks = rs.evaluate(rs.variance(logdet(E) - logdet(E + H)), {p: 5, n: 30.0, m: 3})
    assert wilks == pytest.approx(sum(polygamma(1, 15 - halves) - polygamma(1, 16.5 - halves)), rel=1e-13)
    # Given the sum T, the mean of the inverse of its part is a multiple of T^-1.
    truth = (n + m - p - 1) / (n - p - 1) * rs.variance(tr((E + H).inv()), conditions=False)
    assert rs.normal_form(rs.cumulant(tr(E.inv()), tr((E + H).inv()), conditions=False) - truth) == 0


def test_the_inverses_of_a_sum_and_of_its_part_need_more_than_either():
    E, H = rs.wishart("E", n, C), rs.wishart("H", m, C)
    with pytest.raises(rs.NotComputable, match="in this form only for"):
        rs.evaluate(rs.expectation(tr(E.inv()) * tr((E + H).inv())), {C: [1, 2, 3], n: 5, m: 1})


@pytest.mark.parametrize("case", range(7))
def test_against_numpy(case):
    E, H, K, x = rs.wishart("E", n, C), rs.wishart("H", m, C), rs.wishart("K", 4, 2 * C), rs.gaussian("x", 0, C)
    Z, Y, s = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("Y", m, p), rs.sample("s", n + 1, mu, C)
    values = {A: np.array([[1, 2], [2, -1.0]]), B: np.array([[1, 2], [-1, 1.0]]), C: np.array([[2, 1], [1, 1.0]])}
    rng, root, a, b = np.random.default_rng(case), np.linalg.cholesky(values[C]), values[A], values[B]
    z, y, w, u = (rng.standard_normal((100_000, 2, cols)) for cols in (14, 3, 4, 1))
    e, h, k, v = (root @ each @ each.mT @ root.T for each in (z, y, w, u))
    inv, trace, log = np.linalg.inv, np.linalg.trace, lambda matrix: np.linalg.slogdet(matrix)[1]
    statistic, twin = [
        (tr(E.inv() * H) - 2 * tr(A * (E + H).inv() * H), lambda: trace(inv(e) @ h - 2 * a @ inv(e + h) @ h)),
        (logdet(E) * tr(B * H * (E + H).inv()), lambda: log(e) * trace(b @ h @ inv(e + h))),
        (
            logdet(E) + logdet(H) - 2 * logdet(E + H) + tr(A * H) / 9,
            lambda: log(e @ h) - 2 * log(e + h) + trace(a @ h) / 9,
        ),
        (logdet(E) - 2 * logdet(E + H) + logdet(E + H + K / 2), lambda: log(e) - 2 * log(e + h) + log(e + h + k)),
        (dot(x, E.inv() * A * x) - logdet(E + x * x.T), lambda: trace(inv(e) @ a @ v) - log(e + v)),
        (
            tr((Z * Z.T).inv() * B * (Z * Z.T + Y.T * Y).inv() * Y.T * Y),
            lambda: trace(inv(z @ z.mT) @ b @ inv(z @ z.mT + y @ y.mT) @ y @ y.mT),
        ),
        (tr(s.covariance.inv() * B * (s.scatter + H).inv()), lambda: trace(14 * inv(e) @ b @ inv(e + h))),
    ][case]
    mean, variance = rs.evaluate([rs.expectation(statistic), rs.variance(statistic)], values | {n: 14, m: 3})
    draws = twin()
    for sample, truth in ((draws, mean), ((draws - mean) ** 2, variance)):
        assert abs(sample.mean() - truth) < 5 * sample.std() / len(sample) ** 0.5
