"""Correlation matrices and normalised columns, against known moments and against draws."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
I, A, mu = sp.Identity(p), rs.symmetric("A", p), rs.vector("mu", p)
W, Z, sample = rs.wishart("W", n, I), rs.gaussian_matrix("Z", p, n), rs.sample("x", n + 1, mu, 3 * I)
H = rs.gaussian_matrix("H", p, n, field="complex")


def correlation(S):
    scale = rs.sqrt(rs.diagonal_part(S)).inv()
    return scale * S * scale


def unit_columns(X):
    return X * rs.sqrt(rs.diagonal_part(X.adjoint() * X)).inv()


@pytest.mark.parametrize("S", [W, Z * Z.T / n, sample.covariance])
def test_schotts_sum_of_squared_correlations(S):
    total = (rs.tr(correlation(S) ** 2) - p) / 2
    assert sp.cancel(rs.expectation(total, conditions=False) - p * (p - 1) / (2 * n)) == 0
    assert sp.cancel(rs.variance(total, conditions=False) - p * (p - 1) * (n - 1) / (n**2 * (n + 2))) == 0


def test_known_moments():
    assert rs.expectation(correlation(W)) == I
    # The variance inflation factors, and the frame potential of unit vectors.
    assert sp.cancel(rs.expectation(rs.tr(correlation(W).inv()), conditions=False) - p * (n - 2) / (n - p - 1)) == 0
    U = unit_columns(H)
    assert sp.cancel(rs.expectation(rs.tr((U * U.adjoint()) ** 2)) - n - n * (n - 1) / p) == 0
    assert str(rs.expectation(rs.tr(rs.diagonal_part(W).inv()))) == "p*provided(n > 2)/(n - 2)"


@pytest.mark.parametrize(
    "statistic",
    [
        rs.tr(correlation(W) * A * correlation(W) * A),
        rs.tr(correlation(W) ** -2),
        rs.tr(rs.sqrt(rs.diagonal_part(W)) * A * W),
        rs.tr(A * unit_columns(Z) * unit_columns(Z).T) ** 2,
        rs.tr(correlation(H * H.adjoint()) ** 3),
        rs.dot(sample.mean, rs.diagonal_part(sample.covariance).inv() * sample.mean),
    ],
)
def test_against_draws(statistic):
    values = {A: [[1, 2, 0], [2, -1, 1], [0, 1, 3]], mu: [1, 0, 2], p: 3, n: 12}
    draws = rs.draw(statistic, values, draws=40_000, seed=0).real
    error = draws.std() / np.sqrt(len(draws))
    assert abs(draws.mean() - float(rs.evaluate(rs.expectation(statistic), values))) < 4 * error


@pytest.mark.parametrize(
    "statistic",
    [
        rs.tr(correlation(rs.wishart("V", n, rs.covariance("C", p))) ** 2),
        rs.tr(correlation(W) ** 2) * rs.logdet(W),
        rs.tr(correlation(Z * Z.T) * unit_columns(Z) * unit_columns(Z).T),
    ],
)
def test_norms_that_are_not_independent_of_the_rest_are_refused(statistic):
    with pytest.raises(rs.NotComputable, match="no exact moment"):
        rs.expectation(statistic)


def test_too_many_rows_are_refused():
    with pytest.raises(rs.InputError, match="past the limit of 8"):
        rs.expectation(rs.tr(correlation(W) ** 9))
