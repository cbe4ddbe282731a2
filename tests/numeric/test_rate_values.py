"""The formulas of rs.rates keep every term that matters at the values given, or refuse those values."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy.stats import chi2, ncx2

import rmtsym as rs
from rmtsym import dot, tr

g, equal = rs.GaussianMixture(), rs.GaussianMixture(equal_covariances=True)
x, p, (m1, m2), (S1, S2) = g.x, g.p, g.sample_means, g.sample_covariances
f, level = rs.kernel("f"), sp.Symbol("level")


def contrast(h):
    return g.average(1, lambda z: h(dot(z - x, z - x))) - g.average(2, lambda z: h(dot(z - x, z - x)))


def linear(g, metric):
    first, second = g.sample_means
    return dot(g.x - (first + second) / 2, metric * (first - second))


@cache
def rates(name):
    return rs.rates(
        {
            "distance": lambda: contrast(lambda t: -t),
            "kernel": lambda: contrast(lambda t: f(t / p)),
            "norm": lambda: dot(x, x) - level * p,
            "centroid": lambda: linear(g, sp.Identity(p)),
            "lda": lambda: linear(equal, equal.pooled_covariance.inv()),
            "ridge": lambda: linear(g, (S1 + sp.Identity(p)).inv()),
            "isotropic": lambda: linear(rs.GaussianMixture(isotropic=True), sp.Identity(p)),
        }[name]()
    )


def classes(size=200, gap=2, **changes):
    half = gap / 2 / size**0.5
    return {"p": size, "n1": 400, "n2": 400, "mu1": half, "mu2": -half, "C": 1, "C1": 1, "C2": 1, "level": 1} | changes


def test_a_trace_that_gives_no_signal_still_shifts_the_means():
    found, values = rates("distance"), classes(C1=1.05)
    assert found.minimal["trace_dC"] is None
    for formulas in (found, found.asymptotic):
        assert rs.evaluate([formulas.bias, formulas.threshold, *formulas.means], values) == pytest.approx(
            [-10, -10, -6, -14]
        )
        # NumPy gives 0.894 and 0.0015, on 2,000 training sets.
        assert rs.evaluate(formulas.errors, values) == pytest.approx([0.9, 0.001], abs=0.01)


def test_a_polynomial_score_has_its_exact_moments_for_any_means():
    score = dot(x, (S1 - S2) * x) + dot(x, m1)
    values = {"p": 3, "n1": 4, "n2": 7, "mu1": [1, 2, 3], "mu2": [0, 5, 1], "C1": [9, 1, 2], "C2": 1}
    found = rs.rates(score)
    assert rs.evaluate(found.means, values) == rs.evaluate([rs.expectation(score, a) for a in (1, 2)], values)
    assert rs.evaluate(found.variances, values) == rs.evaluate([rs.variance(score, a) for a in (1, 2)], values)


def test_a_test_statistic_has_its_exact_moments():
    statistic, values = tr(S1 * S1) - tr(S1 * S2), classes(10, n1=5, n2=8, C1=3)
    found = rs.detection_rates(statistic)
    assert rs.evaluate(found.variances[0], values) == pytest.approx(rs.evaluate(rs.variance(statistic), values))


def test_errors_take_in_the_skewness():
    errors = rs.evaluate(rates("norm").errors, classes(40, 0, C1=1.3))
    assert errors == pytest.approx([chi2.cdf(40 / 1.3, 40), chi2.sf(40, 40)], abs=5e-4)
    assert rs.evaluate(rates("norm").errors[1], classes(40, 20, level=3)) == pytest.approx(
        ncx2.sf(120, 40, 100), abs=2e-3
    )


def test_a_kernel_far_from_its_minimal_rates():
    rng, size, scores = np.random.default_rng(0), 64, []
    for _ in range(400):
        first, second, new = (s * rng.standard_normal((30, size)) + m for s, m in ((1.4, 0.3), (1, -0.3), (1.4, 0.3)))
        near = [np.exp(-np.sum((new[:, None] - own) ** 2, axis=2) / size / 2).mean(axis=1) for own in (first, second)]
        scores.append(near[0] - near[1])
    found, values = rates("kernel"), classes(size, 4.8, n1=30, n2=30, C1=1.96)
    formulas = [f.substitute(each, lambda t: sp.exp(-t / 2)) for each in (found.means[0], found.variances[0])]
    assert rs.evaluate(formulas, values) == pytest.approx([np.mean(scores), np.var(scores)], rel=0.06)


def test_a_substitution_reaches_the_terms_that_are_not_shown():
    variance, values = rates("centroid").variances[0], classes(8, n1=3, C1=2)
    assert rs.evaluate(variance.subs(g.n2, 2 * g.n1), values) == rs.evaluate(variance, values | {"n2": 6})
    assert rs.evaluate(variance, values) != rs.evaluate(rates("centroid").asymptotic.variances[0], values)


@pytest.mark.parametrize("rewrite", [sp.simplify, sp.expand, sp.cancel, sp.together, lambda formula: formula.doit()])
def test_rewriting_keeps_the_terms_that_are_not_shown(rewrite):
    signal, values = rates("lda").signal, classes(100, n1=100, n2=100)
    # The mean of an inverse Wishart matrix. The leading term is 4 * 200 / 100.
    exact = 4 * 198 / 97
    assert str(rewrite(signal)).endswith(" + ...")
    assert rs.evaluate([rewrite(signal), rewrite((signal + 1) ** 2)], values) == pytest.approx(
        [exact, (exact + 1) ** 2]
    )
    with pytest.raises(rs.NotComputable, match="ridge"):
        rs.evaluate(rewrite(rates("ridge").variances[0]), values)


def test_factors_derivatives_and_engines_take_the_terms_shown():
    signal = rates("centroid").signal
    assert str(signal) == "dot(mu, mu) + ..."
    assert sp.factor(signal) == dot(g.mu, g.mu)
    assert rates("norm").bias.diff(level) == -p
    assert rs.normal_form(signal - dot(g.mu, g.mu)) == 0


def test_grids_and_digits():
    signal = rates("lda").signal
    assert rs.evaluate(signal, classes(100, n1=[100, 200], n2=100)) == pytest.approx([4 * 198 / 97, 4 * 298 / 197])
    assert str(rs.evaluate(signal, classes(100, n1=100, n2=100), digits=20)) == "8.1649484536082474227"


def test_a_kurtosis_adds_to_the_whole_variance():
    variance = rates("norm").with_kurtosis.variances[0]
    assert rs.evaluate(variance, classes(kappa=3)) == pytest.approx(5 * 200 + 4)


SPIKED = np.r_[100, np.ones(199)]


@pytest.mark.parametrize(
    ("formula", "values", "cause"),
    [
        (lambda: rates("norm").errors, classes(C1=SPIKED), "not nearly Gaussian"),
        (lambda: rates("centroid").errors, classes(gap=0.5, n1=4, n2=4, C1=SPIKED, C2=SPIKED), "not nearly Gaussian"),
        (lambda: f.substitute(rates("kernel").signal, lambda t: sp.exp(-t)), classes(C1=25, C2=25), "not concentrate"),
        (lambda: rs.rates(sp.cos(dot(x, x) / p)).means, classes(32, C1=np.r_[16, np.ones(31)]), "not concentrate"),
        (lambda: rates("lda").variances, classes(n1=100, n2=103), "in this form only for"),
        (lambda: rates("ridge").errors or rates("ridge").means, classes(), "rs.RidgeLDA"),
        (lambda: rates("isotropic").variances, classes(C1=2), "C1 \\+ C2 is not 2 I"),
        (lambda: rates("norm").with_kurtosis.variances, classes(gap=40, kappa=3), "only the leading terms"),
        (lambda: rates("norm").with_kurtosis.variances, classes(2, 0, C1=[[2, 1], [1, 2]], kappa=3), "diagonal"),
        (lambda: rates("centroid").with_kurtosis.errors, classes(mu1=np.eye(200)[0] * 2, mu2=0), "not nearly Gaussian"),
    ],
)
def test_values_at_which_a_formula_fails_are_refused(formula, values, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.evaluate(formula(), values)


def test_what_a_refusal_recommends_works():
    assert np.isfinite(rs.draw(rates("ridge").problem.written, classes(8, n1=5, n2=5), 3, given=1)).all()


@pytest.mark.parametrize("name", ["kernel", "lda"])
def test_results_pickle(name):
    found = rates(name)
    for result in (found, found.at(norm_mu=0), found.near({"norm_mu": 0}), found.simplified, found.asymptotic):
        copy = pickle.loads(pickle.dumps(result))
        assert (type(copy), copy.means, copy.variances) == (type(result), result.means, result.variances)


def test_a_float_is_its_decimal():
    assert rs.rates(dot(x, m1 / 3.0 - m2 / 3) + 0.1 * dot(x, x) - dot(x, x) / 10).minimal["trace_dC"] is None
