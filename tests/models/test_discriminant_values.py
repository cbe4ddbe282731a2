"""Known errors of the oracle, LDA and QDA. Simulated ones allow for the noise of both simulations."""

import numpy as np
import pytest
from scipy import stats

import rmtsym as rs


def flat(p, squared_norm):
    return np.full(p, (squared_norm / p) ** 0.5), np.zeros(p)


def toeplitz(p, r):
    return r ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))


def halves(p):
    return np.repeat([1.0, -1.0], p // 2)


def spike(p, value):
    return np.r_[value, np.ones(p - 1)]


def assert_errors(sampler, mixture, known, known_noise, draws, **options):
    rng = np.random.default_rng(mixture.p)
    for label, value in enumerate(known, 1):
        errors = sampler(mixture, label, draws, rng, **options)
        assert abs(errors.mean() - value) < 4 * np.hypot(stats.sem(errors), known_noise)


@pytest.mark.parametrize(
    ("means", "covariances", "errors"),
    [
        (([1], [-1]), (1, 1), (0.1587, 0.1587)),
        (flat(100, 1), (1, 1), (0.3085, 0.3085)),
        (flat(1, 0), (4, 1), (0.5034, 0.1740)),
        (flat(300, 0), (spike(300, 4), 1), (0.5034, 0.1740)),
        (flat(100, 1), (1.2, 1), (0.2245, 0.1987)),
    ],
)
def test_oracle(means, covariances, errors):
    assert rs.oracle_error(means, covariances) == pytest.approx(errors, abs=5e-5)


def test_oracle_along_sequences():
    assert rs.oracle_error(flat(101, 1), (1 / 101, 1 / 101))[0] == pytest.approx(2.5e-7, abs=5e-9)
    assert rs.oracle_error(flat(10**4, 1), (1.02, 1))[0] == pytest.approx(0.1964, abs=5e-5)
    for p, error in ((100, 0.4885), (10**4, 0.4988)):
        assert np.mean(rs.oracle_error(flat(p, 0), (spike(p, 1 + p**-0.5), 1))) == pytest.approx(error, abs=5e-5)


@pytest.mark.parametrize(
    ("gap2", "covariances", "sizes", "options", "errors", "noise"),
    [
        (4, (1, 1), (150, 300), {}, (0.2345, 0.1965), 0.0005),
        (0, (4, 1), (100, 100), {}, (0.5884, 0.3281), 0.0008),
        (4, (toeplitz(100, 0.5), 2), (150, 250), {}, (0.3019, 0.3460), 0.0006),
        (9, (toeplitz(100, 0.5),) * 2, (30, 50), {"ridge": 0.5}, (0.3315, 0.2333), 0.0011),
        (9, (toeplitz(100, 0.5),) * 2, (30, 50), {"ridge": 0.5, "debias": True}, (0.2791, 0.2829), 0.001),
    ],
)
def test_lda(gap2, covariances, sizes, options, errors, noise):
    assert_errors(rs.lda_errors, rs.Mixture(flat(100, gap2), covariances, sizes), errors, noise, 400, **options)


@pytest.mark.parametrize(
    ("p", "by_means", "by_shape", "by_spike"),
    [(100, 0.206, 0.192, 0.482), (400, 0.181, 0.174, 0.492), (1600, 0.174, 0.169, 0.496), (6400, 0.166, 0.164, 0.495)],
)
def test_debiased_qda_converges_slowly(p, by_means, by_shape, by_spike):
    sizes, rng = (2 * p, 2 * p), np.random.default_rng(p)
    assert_errors(rs.qda_errors, rs.Mixture(flat(p, 2 * p**0.5), sizes=sizes), [by_means], 0.003, 600, rule="debiased")
    shaped = rs.Mixture(flat(p, 0), (np.exp(2 * p**-0.25 * halves(p)), 1), sizes)
    assert_errors(rs.qda_errors, shaped, [by_shape], 0.003, 600, rule="debiased")
    spiked = rs.Mixture(flat(p, 0), (spike(p, 4), 1), sizes)
    errors = [rs.qda_errors(spiked, label, 600, rng, "debiased") for label in (1, 2)]
    assert np.mean(errors) == pytest.approx(by_spike, abs=0.015)


@pytest.mark.parametrize(
    ("p", "sizes", "gap2", "covariances", "rule", "errors", "noise"),
    [
        (100, (200, 400), 16, (1, 1), "plug-in", (0.815, 0.005), 0.002),
        (100, (200, 400), 16, (1, 1), "half-corrected", (0.054, 0.526), 0.002),
        (100, (200, 400), 16, (1, 1), "debiased", (0.192, 0.218), 0.002),
        (1600, (3200, 3200), 0, (np.exp(2 / 1600**0.25), 1), "plug-in", (0.000, 0.995), 0.001),
        (1600, (3200, 3200), 0, (np.exp(2 / 1600**0.25), 1), "debiased", (0.180, 0.159), 0.002),
        (1600, (3200, 4800), 80, (1, 1), "debiased", (0.1360,), 0.0008),
        (400, (800, 800), 4, (1 + 0.1894 * halves(400), 1 - 0.1894 * halves(400)), "debiased", (0.2182,), 0.0007),
    ],
)
def test_qda(p, sizes, gap2, covariances, rule, errors, noise):
    assert_errors(rs.qda_errors, rs.Mixture(flat(p, gap2), covariances, sizes), errors, noise, 2000, rule=rule)


def test_lda_at_the_crossover():
    mixture = rs.Mixture(flat(400, 4), (1 + 0.1894 * halves(400), 1 - 0.1894 * halves(400)), (800, 800))
    assert_errors(rs.lda_errors, mixture, [0.2205], 0.0006, 20)
