"""The formulas that the oracle, LDA and QDA derivations reach, against known forms and values."""

import numpy as np
import pytest
import sympy as sp
from rmtsym.derivations.qda import kappa, near
from scipy.special import ndtr

import rmtsym as rs
from rmtsym.derivations import lda, oracle, oracle_exact, qda, qda_bias, qda_crossover
from rmtsym.simulate import discriminants

R, p = sp.Rational, qda.p
d2, F, c1, c2, c = near.d2, near.F, near.c1, near.c2, near.c


def assert_equal(first, second):
    point = {d2: R(7, 3), F: R(5, 2), c1: R(2, 7), c2: R(3, 5), c: R(1, 9), kappa: 3, p: 11}
    assert float(first.subs(point)) == pytest.approx(float(second.subs(point)), rel=1e-13)


def qda_moments(rule, mixture):
    mean, deviation = rs.evaluate(qda.moments(rule, 1), mixture.values)
    return mean, deviation**2


def test_minimal_rates():
    assert oracle.rates.minimal == {"norm_mu": 0, "trace_dC": R(1, 2), "trace_dC2": 0}
    assert qda.rates.minimal == {"norm_mu": R(1, 4), "trace_dC": R(3, 4), "trace_dC2": R(1, 2)}
    assert qda.remark_rates.minimal["norm_mu"] == R(1, 4)
    assert [row.derived["norm_mu"] for row in lda.d.rate_rows] == [0, 0]


@pytest.mark.parametrize("kind", [{}, {"equal_covariances": True}, {"identity": True}, {"isotropic": True}])
def test_the_separation_of_the_oracles_classes(kind):
    g = rs.GaussianMixture(**kind)
    rates = rs.rates(rs.log_density(g.x, g.mu1, g.C1) - rs.log_density(g.x, g.mu2, g.C2))
    assert sp.expand(rs.Separation(g).rewrite(rates.signal)) == d2 + F / 2 * int(g.classes.differ)


@pytest.mark.parametrize("slip", [(1, 0), (0, 1)])
def test_a_wrong_constant_in_qda_is_noticed(slip, monkeypatch):
    def constants(rule, n, p):
        factor, offset = right(rule, n, p)
        return factor + slip[0], offset - slip[1] * p / n

    right = discriminants.qda_constants
    monkeypatch.setattr(discriminants, "qda_constants", constants)
    d = rs.Derivation("slip")
    d.exact("unbiased", "", qda.unbiased.predict, qda.unbiased.simulate, budget=20_000)
    assert d.verify()[0].verdict == "refuted"


def test_the_oracle():
    assert_equal(oracle.margin, sp.sqrt(d2 + F / 2) / 2)
    assert ndtr(-float(oracle.margin.subs({d2: 1, F: 4}))) == pytest.approx(0.1932, abs=5e-5)
    assert oracle_exact.normal_errors(oracle_exact.scaled(100)) == pytest.approx([0.2196, 0.2030], abs=5e-5)
    assert oracle_exact.normal_errors(oracle_exact.spiked(7)) == pytest.approx([0.3518, 0.2743], abs=5e-5)


def test_lda():
    for sign, margin in zip((1, -1), lda.margins, strict=True):
        assert_equal(margin, sp.sqrt(1 - c) * (d2 + sign * (c2 - c1)) / (2 * sp.sqrt(d2 + c1 + c2)))
    assert [lda.error(z, 4, (1.5, 3)) for z in lda.margins] == pytest.approx([0.2350, 0.1966], abs=3e-4)
    assert lda.bias.subs({p: 100, lda.g.n1: 150, lda.g.n2: 300}) == 448 * (R(1, 3) - R(2, 3)) / (2 * 347)


TOEPLITZ = 0.5 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))


@pytest.mark.parametrize(
    ("gap2", "covariances", "sizes", "options", "errors"),
    [
        (4, (1, 1), (150, 300), {}, (0.2350, 0.1966)),
        (0, (4, 1), (100, 100), {}, (0.5880, 0.3282)),
        (4, (TOEPLITZ, 2), (150, 250), {}, (0.3025, 0.3464)),
        (9, (TOEPLITZ, TOEPLITZ), (30, 50), {"ridge": 0.5}, (0.3308, 0.2333)),
        (9, (TOEPLITZ, TOEPLITZ), (30, 50), {"ridge": 0.5, "debias": True}, (0.2800, 0.2800)),
    ],
)
def test_lda_with_any_covariances(gap2, covariances, sizes, options, errors):
    model = rs.RidgeLDA((np.full(100, gap2**0.5 / 10), np.zeros(100)), covariances, sizes)
    assert model.errors(**options) == pytest.approx(errors, abs=5e-5)


def test_debiased_qda():
    assert_equal(qda.margin, (d2 + F / 2) / sp.sqrt(2 * p * kappa))
    assert_equal(qda.noise, c1 / (1 - c1) + c2 / (1 - c2))
    shaped = rs.Mixture.near_identity(100, (200, 300), 4, delta=0.6)
    assert qda_moments("debiased", shaped) == pytest.approx((24.18, 495.5), rel=3e-4)
    mean, variance = qda_moments("debiased", rs.Mixture.near_identity(1600, (3200, 4800), 80))
    assert (mean, variance) == pytest.approx((80, 5302.6), abs=0.05)
    assert ndtr(-mean / variance**0.5) == pytest.approx(0.1360, abs=5e-5)


def test_the_bias_of_plug_in_qda():
    def per_class(c):
        return c / (1 - c) - 1 - (1 - c) * sp.log(1 - c) / c

    assert_equal(qda_bias.shift, per_class(c2) - per_class(c1))
    identical = rs.Mixture.near_identity(100, (200, 400))
    assert qda_moments("plug-in", identical)[0] == pytest.approx(-52.9, abs=0.05)
    assert qda_moments("half-corrected", identical)[0] == pytest.approx(16.0, abs=0.05)
    assert qda_bias.least_scale(10**9) == pytest.approx(4.92, abs=0.005)


def test_the_oracles_quadratic_term():
    moments = [qda.at(moment, 10**4, R(101, 100)) for moment in qda.quadratic[:2]]
    assert (float(moments[0]), float(moments[1]) ** 0.5) == pytest.approx((0.0100, 0.00014), abs=5e-6)


def test_the_crossover():
    assert_equal(qda_crossover.boundary, sp.sqrt(2 * p * kappa * (1 - c)) * d2 / sp.sqrt(d2 + c1 + c2))
    assert_equal(qda_crossover.crossing, qda_crossover.boundary - 2 * d2)
    h = qda_crossover.finite_gap(400, 4)
    assert (h, *qda_crossover.formulas(400, 4, h)) == pytest.approx((0.1894, 0.2193, 0.2193), abs=6e-5)
    assert qda_crossover.leading_gap(400, 4) == pytest.approx(0.197, abs=5e-4)
