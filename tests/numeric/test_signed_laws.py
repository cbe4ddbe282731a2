"""Laws that take negative values."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import rmtsym as rs
from rmtsym.core.arithmetic import DOUBLES
from rmtsym.core.law_input import as_law
from rmtsym.numeric.means import evaluate_means, mean_value
from rmtsym.numeric.quadrature import rule
from rmtsym.simulate.sampling import quantile, sample

x, y = sp.symbols("x y", real=True)
R, TEN = sp.Rational, sp.Integer(10)


def tail(z):
    return sp.erfc(z / sp.sqrt(2)) / 2


def density(z):
    return sp.exp(-(sp.S(z) ** 2) / 2) / sp.sqrt(2 * sp.pi)


def where(condition, value=1):
    return sp.Piecewise((value, condition), (0, True))


KNOWN = [
    (x**4, "normal(1, 2)", 73),
    (abs(x), "normal(-1, 1)", 2 * density(1) + 1 - 2 * tail(1)),
    (sp.sign(x + 2), "normal(0, 1)", 1 - 2 * tail(2)),
    (sp.Min(x, -1), "uniform(-3, 1)", -R(3, 2)),
    (abs(x), "student(3)", 2 * sp.sqrt(3) / sp.pi),
    (where(x < -7), "student(1)", R(1, 2) - sp.atan(7) / sp.pi),
    (sp.Max(x, 0), "1 - exponential(1)", 1 / sp.E),
    (where(x > 0, sp.sqrt(x)), "uniform(-1, 1)", R(1, 3)),
    (sp.log(abs(x)), "uniform(-1, 2)", 2 * sp.log(2) / 3 - 1),
    (sp.log(abs(x)), "normal(0, 1)", -(sp.EulerGamma + sp.log(2)) / 2),
    (where(x**2 > 2), "normal(0, 1)", 2 * tail(sp.sqrt(2))),
    (where((x > -1) & (sp.exp(x) < 2)), "normal(0, 1)", tail(-1) - tail(sp.log(2))),
    (sp.Max(sp.log(x), x - 1), "uniform(0, 3)", R(1, 2)),
    (where((x > 2) | (abs(x) < 1), 3 * x**2), "uniform(-3, 3)", R(7, 2)),
    (where(x >= 1), list(range(-99, 101)), R(1, 2)),
    (where(x > 1), list(range(-99, 101)), R(99, 200)),
    (1 / (1 + x**2), "normal(0, 1000)", tail(R(1, 1000)) / density(R(1, 1000)) / 1000),
    (sp.exp(x) / (1 + sp.exp(x)), "student(3)", R(1, 2)),
    # Far means and tiny variances.
    (abs(x - TEN**30), "normal(1e30, 1e-30)", 2 * density(0) / TEN**30),
    (sp.Heaviside(x**2 - TEN**12), "normal(1e6 + 1e-6, 1e-6)", tail(-1)),
    (sp.exp(-x), "normal(100, 1)", sp.exp(-R(199, 2))),
    # Rare events.
    (sp.Max(x - 30, 0), "normal(0, 1)", density(30) - 30 * tail(30)),
    (where(x < -500), "normal(0, 1)", tail(500)),
    (sp.Max(x - 600, 0), "exponential(1)", sp.exp(-600)),
    (sp.exp(100 * x), "normal(0, 1)", sp.exp(5000)),
    (sp.exp(-(10**6) * (x - 5) ** 2 / 2), "normal(0, 1)", sp.exp(-R(25 * 10**6, 2 * 10**6 + 2)) / sp.sqrt(10**6 + 1)),
    (where((x - 5) ** 2 < TEN**-12), "normal(0, 1)", tail(5 - TEN**-6) - tail(5 + TEN**-6)),
]


@pytest.mark.parametrize(("integrand", "law", "truth"), KNOWN, ids=[f"{f} {law}"[:80] for f, law, _ in KNOWN])
def test_means_that_are_known(integrand, law, truth):
    found = rs.evaluate(rs.Mean(integrand, x, law), {}, digits=25)
    assert abs(R(str(found)) / sp.N(truth, 60) - 1) < 1e-24


def test_a_heavy_tail_against_mpmath():
    def weighted(t):
        return mp.log1p(mp.exp(t)) * 2 / (mp.pi * mp.sqrt(3) * (1 + t * t / 3) ** 2)

    with mp.workdps(25):
        truth = mp.quad(weighted, [-mp.inf, -30, -3, 0, 3, 30, mp.inf])
    assert rs.evaluate(rs.Mean(sp.log(1 + sp.exp(x)), x, "student(3)")) == pytest.approx(float(truth), rel=1e-14)


@pytest.mark.parametrize(
    ("integrand", "law"),
    [(x**3, "student(4)"), (sp.tanh(x), "normal(0, 2)"), (x, "uniform(-1, 1)"), (x, "atoms([-1, 1])"), (x, [-3, 1, 2])],
)
def test_a_mean_of_zero(integrand, law):
    assert rs.evaluate(rs.Mean(integrand, x, law), {}, digits=20) == 0


@pytest.mark.parametrize(
    ("integrand", "law"),
    [
        (x, "student(1)"),
        (x**3 / (1 + x**2), "student(1)"),
        (sp.exp(x / 1000), "student(30)"),
        (1 / x, "normal(0, 1)"),
        (1 / x, "normal(30, 1)"),
        (x / (x**2 - 2), "normal(0, 1)"),
        (sp.exp(x**2 / 2), "normal(0, 1)"),
        (sp.exp(x**4 / 10**6), "normal(0, 1)"),
        (sp.sqrt(x), "normal(0, 1)"),
    ],
)
def test_a_mean_that_does_not_exist_is_refused(integrand, law):
    with pytest.raises(rs.NotComputable, match="diverges"):
        rs.evaluate(rs.Mean(integrand, x, law))


def test_a_singularity_away_from_the_centre_in_doubles():
    mean = rs.Mean(1 / sp.sqrt(abs(x)), x, "uniform(-1, 4)")
    assert mean_value(mean, DOUBLES) == pytest.approx(6 / 5, rel=1e-14)


def test_one_mean_inside_another():
    larger = rs.Mean(rs.Mean(sp.Max(x, y), y, "normal(0, 1)"), x, "normal(0, 1)")
    assert mean_value(larger, DOUBLES) == pytest.approx(np.pi**-0.5, rel=1e-13)
    assert str(evaluate_means(rs.Mean(rs.Mean(abs(x - y), y, "exponential(1)"), x, "exponential(1)"), 5)) == "1.0000"


def test_two_variables_hide_no_divergence_and_no_rare_event():
    def nested(integrand, law):
        return rs.Mean(rs.Mean(integrand, y, "normal(0, 1)"), x, law)

    for mean in (nested(x * sp.tanh(x + y) ** 2, "student(1)"), nested(sp.tanh(y) ** 2 / (x - y), "normal(1, 1)")):
        with pytest.raises(rs.NotComputable, match="diverges"):
            mean_value(mean, DOUBLES)
    with pytest.raises(rs.NotComputable, match="too rare"):
        evaluate_means(rs.Mean(where(x > 10**6), x, "normal(0, 1)"))


def test_the_declared_sign_of_the_variable_must_fit_the_law():
    positive = sp.Symbol("t", positive=True)
    with pytest.raises(rs.InputError, match="real=True"):
        rs.Mean(sp.sign(positive), positive, "normal(0, 1)")
    plain = sp.Symbol("t")
    assert rs.evaluate(rs.Mean(sp.sqrt(plain**2), plain, "uniform(-1, 1)")) == pytest.approx(0.5)


def test_a_jump_that_moves_is_not_differentiated_away():
    assert rs.Mean(where(x > y), x, "normal(0, 1)").diff(y) != 0


@pytest.mark.parametrize("law", ["normal(5, 1)", "student(3)", "uniform(-1, 1)", "atoms([-1, 1])", [-1.0, 2.0], -1])
def test_a_texture_or_a_population_refuses_a_signed_law(law):
    for build in (lambda: rs.RobustKernel("1/t", law, "1/4"), lambda: as_law(as_law(law, signed=True))):
        with pytest.raises(rs.InputError, match="cannot be negative"):
            build()


def test_a_symmetric_law_is_made_positive():
    assert as_law("normal(0, 3)**2") == as_law("gamma(1/2, 18)")
    assert as_law("abs(uniform(-2, 2))").support == (0, 2) and as_law("atoms([-2, 2])**2") == as_law("4")


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("normal(-1, 2)", stats.norm(-1, 2)),
        ("1 - 2*student(3)", stats.t(3, 1, 2)),
        ("uniform(-3, 1)", stats.uniform(-3, 4)),
        ("1 - exponential(2)", stats.weibull_max(1, 1, 0.5)),
    ],
)
def test_draws_quantiles_and_rules(text, twin):
    levels = np.array([1e-9, 0.1, 0.4, 0.9])
    assert quantile(text, levels, signed=True) == pytest.approx(twin.ppf(levels), rel=1e-9)
    assert stats.kstest(sample(text, 4000, seed=0, signed=True), twin.cdf).pvalue > 1e-4
    found = rule(as_law(text, signed=True), DOUBLES, breaks=[-0.5])
    assert found.weights @ (found.points < -0.5) == pytest.approx(twin.cdf(-0.5), rel=1e-11)
