"""Quotients by the norm of a spherical variable, against known laws and against draws."""

import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
s = sp.Symbol("s", positive=True)
one, A, C = sp.Identity(p), rs.symmetric("A", p), rs.covariance("C", p)
x, y, Z = rs.gaussian("x", 0, s * one), rs.gaussian("y", 0, one), rs.gaussian_matrix("Z", p, n)
W, sample = rs.wishart("W", n, s * one), rs.sample("r", n + 1, rs.vector("mu", p), s * one)
centred = rs.sample("c", n, 0, s * one)
norm = sp.sqrt(rs.dot(x, x))


@pytest.mark.parametrize("S", [Z * Z.T / n, W, sample.covariance])
def test_the_mean_of_johns_statistic(S):
    U = rs.tr((S / (rs.tr(S) / p) - one) ** 2) / p
    assert sp.cancel(rs.expectation(U) - (p - 1) * (p + 2) / (n * p + 2)) == 0


def test_known_laws():
    assert rs.expectation(x * x.T / rs.dot(x, x)) == one / p
    assert sp.cancel(rs.variance(rs.dot(x, y) / sp.sqrt(rs.dot(x, x) * rs.dot(y, y))) - 1 / p) == 0
    assert rs.expectation(norm).subs({p: 3, s: 1}) == 2 * sp.sqrt(2 / sp.pi)
    assert str(rs.expectation(1 / rs.dot(y, y))) == "provided(p > 2)/(p - 2)"


@pytest.mark.parametrize(
    "statistic",
    [
        rs.dot(x, A * x) / rs.dot(x, x),
        rs.dot(x, A * x) / norm + norm,
        rs.tr((Z * Z.T).inv()) / rs.tr(Z.T * Z),
        rs.dot(sample.mean, sample.mean) / rs.tr(sample.covariance),
        rs.sample("u", n, 0, one).average(lambda u: rs.dot(u, x) ** 2) / rs.dot(x, x),
        centred.average(lambda u: rs.dot(u, A * u) / rs.dot(u, u)),
        centred.pair_average(lambda u, v: rs.dot(u, v) ** 2 / (rs.dot(u, u) * rs.dot(v, v))),
    ],
)
def test_against_draws(statistic):
    d = rs.Derivation("mine")
    d.check_moments(statistic, {A: [1, 2, 5], s: 2.0, n: 25, "mu": 1})
    assert [result.verdict for result in d.verify()] == ["confirmed"] * 2


@pytest.mark.parametrize(
    "statistic",
    [
        1 / rs.tr(rs.wishart("V", n, C)),
        1 / rs.dot(sample.mean, sample.mean),
        sample.average(lambda u: 1 / rs.dot(u, u)),
        centred.average(lambda u: rs.dot(u, centred.mean) / rs.dot(u, u)),
        centred.average(lambda u: rs.dot(u, centred.scatter * u) / rs.dot(u, u)),
        1 / rs.dot(x, C * x),
        centred.average(lambda u: 1 / rs.dot(u, u)) / rs.tr(centred.scatter),
        centred.average(lambda u: 1 / rs.dot(u, u)) * rs.tr(centred.average(lambda u: u * u.T).inv()),
        sample.average(lambda u: rs.dot(u, u) ** 2) / rs.tr(sample.scatter),
        1 / rs.dot(*[rs.gaussian("w", 0, sp.Identity(2))] * 2),
    ],
)
def test_other_quotients_are_refused(statistic):
    with pytest.raises(rs.NotComputable):
        rs.expectation(statistic)


def test_a_fixed_norm_stays():
    assert rs.expectation(rs.dot(x, y) ** 2 / rs.dot(x, x) ** 2, fixed=[x]).has(x)


def test_the_variance_of_the_spatial_sign_test():
    signs = centred.pair_average(lambda u, v: rs.dot(u, v) / sp.sqrt(rs.dot(u, u) * rs.dot(v, v)))
    assert sp.cancel(rs.variance(signs, conditions=False) - 2 / (p * n * (n - 1))) == 0


def test_the_mahalanobis_norm():
    z, V = rs.gaussian("z", 0, C), rs.wishart("V", n, C)
    assert rs.expectation(z * z.T / rs.dot(z, C.inv() * z)) == C / p
    assert rs.expectation(rs.tr(A * V) / rs.tr(C.inv() * V)) == rs.tr(A * C) / p


def test_a_point_is_not_spherical_given_its_sample_mean():
    with pytest.raises(rs.NotComputable):
        rs.expectation(centred.average(lambda u: 1 / rs.dot(u, u)), fixed=[centred.mean])


def test_a_named_matrix_can_be_fixed():
    S = rs.define("S", W / n)
    assert rs.expectation(rs.dot(y, S * y) / rs.dot(y, y), fixed=[S]) == rs.tr(W) / (n * p)
