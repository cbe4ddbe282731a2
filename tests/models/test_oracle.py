"""The exact law of a quadratic statistic, and the oracle's error."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import rmtsym as rs

mp = mpmath.MPContext()
mp.dps = 220
p = sp.Symbol("p", positive=True, integer=True)
mu, u, B, C = rs.vector("mu", p), rs.vector("u", p), rs.matrix("B", p, p), rs.covariance("C", p)
x = rs.gaussian("x", mu, C)


def test_the_form_is_read_off_any_quadratic_statistic():
    rng = np.random.default_rng(0)
    root, values = rng.normal(size=(4, 4)), {mu: rng.normal(size=4), u: rng.normal(size=4), B: rng.normal(size=(4, 4))}
    values[C] = root @ root.T
    statistic = rs.dot(x - u, B * x) - rs.dot(u, x) * rs.dot(B * u, x + mu) / 3 + rs.tr(C) * rs.tr(x * u.T) + 2
    law = rs.QuadraticLaw(statistic, values)
    moments = rs.evaluate([rs.expectation(statistic), rs.variance(statistic)], values)
    assert (law.mean, law.variance) == pytest.approx(moments, rel=1e-11)
    assert stats.kstest(rs.draw(statistic, values, 3000, 0), law.cdf).pvalue > 1e-4
    assert [float(value) for value in law.sf([-3, 40], 30)] == pytest.approx(law.sf([-3, 40]), rel=1e-11)
    assert law.steps[0].label == "derived"


@pytest.mark.parametrize(
    "statistic", [rs.dot(x, x) ** 2, sp.exp(rs.dot(x, u)), 1 / rs.dot(x, x), rs.dot(x, rs.gaussian("z", mu, C))]
)
def test_other_statistics_are_refused(statistic):
    with pytest.raises(rs.NotComputable):
        rs.QuadraticLaw(statistic, {mu: [1, 2], u: [1, 0], C: 1})


def test_equal_covariances_give_a_normal_tail():
    errors = rs.oracle_error([[40, 0], [0, 0]], [[[2, 1], [1, 2]]] * 2, digits=60)
    truth = mp.ncdf(-mp.sqrt(mp.mpf(3200) / 3) / 2)
    assert all(abs(mp.mpf(error) / truth - 1) < 1e-59 for error in errors)
    assert rs.oracle_error([[40, 0], [0, 0]], [[[2, 1], [1, 2]]] * 2) == pytest.approx([float(truth)] * 2, 1e-12, 0)


def test_a_rotated_spike_to_200_digits():
    """C1 = I + v v' with |v|^2 = 3, so only one coordinate matters, and its variance is 4 against 1."""
    errors = rs.oracle_error([[0, 0, 0]] * 2, [np.eye(3) + 1, 1], digits=200)
    cut = mp.sqrt(mp.log(4) * 4 / 3)
    assert abs(mp.mpf(errors[0]) - mp.erf(cut / mp.sqrt(8))) < 1e-200
    assert abs(mp.mpf(errors[1]) - mp.erfc(cut / mp.sqrt(2))) < 1e-200


def test_full_matrices_agree_with_simulation_and_between_precisions():
    toeplitz = 0.5 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))
    means, covariances = (np.arange(12) / 10, np.zeros(12)), (toeplitz, np.linspace(0.5, 2, 12))
    errors = rs.oracle_error(means, covariances)
    assert errors == pytest.approx([float(error) for error in rs.oracle_error(means, covariances, 25)], rel=1e-12)
    m, rng = rs.Mixture(means, covariances), np.random.default_rng(0)
    assert np.mean(rs.oracle_scores(m, m.draw(2, 100000, rng)) > 0) == pytest.approx(errors[1], abs=0.004)


def test_a_huge_dimension():
    arguments = (rs.Blocks([sp.Rational(1, 10**6)], [10**12]), 0), (1 + sp.Rational(2, 10**6), 1)
    errors = rs.oracle_error(*arguments)
    assert errors == pytest.approx([float(error) for error in rs.oracle_error(*arguments, 20)], rel=1e-12)
    assert errors == pytest.approx([stats.norm.sf(3**0.5 / 2)] * 2, abs=1e-5)


def test_identical_classes_and_bad_input():
    assert rs.oracle_error([[1, 2], [1, 2]]) == (0.5, 0.5)
    for means, covariances in (([[1, 2], [1]], (1, 1)), ([[1], [2]], (1, -1)), ([[1], [2]], (1, 0)), ([[1]], (1, 1))):
        with pytest.raises(rs.RmtsymError):
            rs.oracle_error(means, covariances)


def test_the_errors_follow_the_definition(monkeypatch):
    """With squared distances for log densities the rule is the nearest mean, whose score is normal."""
    arguments = ([2, 0], [0, 0]), (4, 1)
    truth = pytest.approx([stats.norm.sf(1 / 2), stats.norm.sf(1)], rel=1e-12)
    assert rs.oracle_error(*arguments) != truth
    monkeypatch.setattr("rmtsym.models.oracle.log_density", lambda x, mean, _: -rs.dot(x - mean, x - mean))
    assert rs.oracle_error(*arguments) == truth
    assert [float(error) for error in rs.oracle_error(*arguments, digits=20)] == truth


def test_a_law_prints_and_pickles():
    law = rs.QuadraticLaw(rs.dot(x - u, x - u) / 3 - rs.dot(x, x) / 3, {mu: np.full(100, 0.1), u: 0.1, C: 1.2})
    assert rs.latex(law) == "0.730297 Z - 0.333333"
    assert pickle.loads(pickle.dumps(law)).cdf(0) == law.cdf(0)
