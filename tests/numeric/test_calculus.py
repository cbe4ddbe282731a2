"""Arithmetic and subs on equivalents, the ridgeless limit and rs.optimum, against closed forms for C = I."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
lam, sigma, c = sp.symbols("lambda sigma c", positive=True)
x = sp.Symbol("x", real=True)
C, I, beta = rs.covariance("C", p), sp.Identity(p), rs.vector("beta", p)
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
Q = (X * X.T / n + lam * I).inv()
kappa = rs.solution("kappa", lambda k: k - lam - k * rs.tr(C * (C + k * I).inv()) / n, between=(0, sp.oo))
# The Stieltjes transform of Marchenko and Pastur's law, and kappa, for C = I.
M = (sp.sqrt((1 - c + lam) ** 2 + 4 * c * lam) - (1 - c + lam)) / (2 * c * lam)
KAPPA = lam / (1 - c + c * lam * M)
ISOTROPIC = {C: 1, beta: 0.1, p: 100, n: 50, sigma: 0.5}


@cache
def stieltjes():
    return rs.equivalent(rs.tr(Q) / p)


@cache
def risk():
    error = Q * X * (X.T * beta + sigma * rs.gaussian("epsilon", 0, sp.Identity(n))) / n - beta
    return rs.equivalent(rs.dot(error, C * error))


def published():
    squared = (C + kappa * I) ** -2
    freedom = rs.tr(C**2 * squared) / n
    return (kappa**2 * rs.dot(beta, C * squared * beta) + sigma**2 * freedom) / (1 - freedom)


@pytest.mark.parametrize(
    "formula",
    [
        lambda m, k: 1 - lam * m,
        lambda m, k: np.float64(0.5) * m / (2 + m) - m**2,
        lambda m, k: -k * m + 2**m,
        lambda m, k: sp.log(m) * sp.sqrt(m) + m,
        lambda m, k: m.subs(lam, k),
        lambda m, k: sp.sqrt(m).subs(lam, 2 * lam),
        lambda m, k: rs.derivative(m / k, lam, 2),
        lambda m, k: sp.diff(sp.exp(m), lam),
    ],
)
def test_arithmetic_and_derivatives(formula):
    found, truth = formula(stieltjes(), kappa), formula(M, KAPPA)
    assert rs.evaluate(found, ISOTROPIC | {lam: 0.5}, digits=30) == rs.evaluate(truth, {c: 2, lam: 0.5}, digits=30)
    assert rs.evaluate(found, ISOTROPIC | {lam: [1, 2]}) == pytest.approx(rs.evaluate(truth, {c: 2, lam: [1.0, 2]}))


def test_lists_combine_entry_by_entry():
    pair = rs.equivalent([rs.tr(Q) / p, rs.tr(Q * Q) / p]) / stieltjes()
    truth = [1, rs.evaluate(-M.diff(lam) / M, {c: 2.0, lam: 1})]
    assert rs.evaluate(pair, ISOTROPIC | {lam: 1}) == pytest.approx(truth)


def test_subs_of_matrices_and_sizes():
    truth = rs.evaluate(M, {c: 0.25, lam: 0.5})
    assert rs.evaluate(stieltjes().subs({p: c * n, C: I}), {c: 0.25, lam: 0.5}) == pytest.approx(truth)
    assert rs.evaluate(stieltjes().subs({C: 2, "p": 100, lam: 1}), {n: 400}) == pytest.approx(truth / 2)
    assert rs.evaluate(stieltjes().subs(n, 4 * p), {C: np.ones(30), lam: 0.5}) == pytest.approx(truth)
    with pytest.raises(rs.InputError, match="set to 100"):
        rs.evaluate(stieltjes().subs(p, 100), {C: np.ones(30), n: 400, lam: 1})
    for rule in (C, np.eye(2)), (C, -I), (lam, -1), (lam, C), (rs.dot(beta, beta), 1):
        with pytest.raises(rs.InputError):
            stieltjes().subs(*rule)


def test_results_keep_their_guards():
    with pytest.raises(rs.NotComputable):
        rs.equivalent(rs.tr((X * X.T / n) ** 2)).subs(C, I) - p * (1 + p / n)
    with pytest.raises(rs.NotComputable, match="unbounded"):
        rs.evaluate(2 * rs.equivalent(rs.tr((X * X.T / n).inv()) / p), ISOTROPIC)
    with pytest.raises(rs.NotComputable, match="cancel"):
        rs.evaluate(lam * stieltjes() - 1 + (1 - lam / kappa) * n / p, ISOTROPIC | {lam: 1}, digits=20)


@pytest.mark.parametrize("make", [risk, published])
def test_the_ridgeless_risk_is_that_of_least_squares_or_least_norm(make):
    # |beta|^2 (1 - 1/c) + sigma^2/(c - 1) for c = 5/2, and sigma^2 c/(1 - c) for c = 1/4.
    for size, truth in (40, sp.Rational(23, 30)), (400, sp.Rational(1, 12)):
        values = ISOTROPIC | {n: size}
        assert rs.evaluate(make(), values | {lam: 0}, digits=50) == rs.evaluate(truth, digits=50)
        assert rs.evaluate(make().subs(lam, 0), values) == pytest.approx(float(truth), rel=1e-13)
        row = [rs.evaluate(make(), values | {lam: 1}), float(truth)]
        assert rs.evaluate(make(), values | {lam: [1, 0]}) == pytest.approx(row, rel=1e-13)
    with pytest.raises(rs.NotComputable, match="diverges"):
        rs.evaluate(make(), ISOTROPIC | {n: 100, lam: 0})


def test_limits_of_zero_over_zero_and_a_hidden_pole():
    assert rs.evaluate([kappa.subs(lam, 0), (lam / kappa).subs(lam, 0)], ISOTROPIC | {n: 400}) == [0, 0.75]
    for diverging in stieltjes(), 1 + stieltjes() / 10**80:
        with pytest.raises(rs.NotComputable, match="no finite limit"):
            rs.evaluate(diverging, ISOTROPIC | {lam: 0}, digits=10)


@pytest.mark.parametrize(("make", "noise"), [(risk, "1/3"), (published, "1/3"), (risk, "1e-10")])
def test_the_best_isotropic_ridge(make, noise):
    best = rs.optimum(make(), lam, ISOTROPIC | {sigma: noise}, digits=30)
    ridge = 2 * sp.Rational(noise) ** 2
    assert best.argument == rs.evaluate(ridge, digits=30)
    # At the best ridge the risk is sigma^2 c m(-lambda).
    assert best.value == rs.evaluate(lam * M, {c: 2, lam: ridge}, digits=30)


def test_an_optimum_in_doubles_and_its_condition():
    best = rs.optimum(risk(), lam, ISOTROPIC)
    assert best.argument == pytest.approx(0.5, rel=1e-10)
    best = rs.optimum(kappa + 1 / lam, lam, ISOTROPIC)
    d = rs.Derivation("mine")
    d.show(best)
    (condition,) = d.blocks[-2].formulas
    assert abs(rs.evaluate(condition.lhs, ISOTROPIC | {lam: best.argument})) < 1e-9
    assert abs(rs.evaluate(condition.lhs, ISOTROPIC | {lam: 2 * best.argument})) > 0.1


@pytest.mark.parametrize(
    ("formula", "options", "argument", "value"),
    [
        ((x - sp.sqrt(2)) ** 2, {}, sp.sqrt(2), 0),
        (1 + x**2, {}, 0, 1),
        (1 + abs(x - sp.pi), {}, sp.pi, 1),
        (1 + (x - sp.E) ** 4, {}, sp.E, 1),
        (-sp.exp(-((x - 2) ** 2)), {}, 2, -1),
        ((x - 1) ** 2 * ((x + 2) ** 2 + sp.Rational(1, 10**15)), {}, 1, 0),
        (sp.Min((x - 1) ** 2, 10**12 * (x - 3) ** 2 - 1), {}, 3, -1),
        (1 + sp.exp(-x) * ((x - 30) ** 2 - 3), {}, 29, 1 - 2 * sp.exp(-29)),
        (x / 10**30 + 10**30 / x, {"between": (0, sp.oo)}, 10**30, 2),
        (x * sp.exp(-x), {"maximise": True}, 1, 1 / sp.E),
    ],
)
def test_the_global_optimum(formula, options, argument, value):
    best = rs.optimum(formula, x, digits=20, **options)
    assert [best.argument, best.value] == rs.evaluate([argument, value], digits=20)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ((x**2 - 1) ** 2, "several optima of the same value, at x = -1 and at 1"),
        (sp.Max((x - 3) ** 2, 1), "flat where it is best"),
        ((x + 1) ** 2 - x**2 - 2 * x, "it is flat"),
        (sp.atan(x) + 1 / (1 + x**2), "best x is -infinity"),
        (x - sp.log(x), "no value on part of the range"),
        (-1 / (x**2 - 2) ** 2 - sp.tanh(x), "unbounded"),
    ],
)
def test_what_has_no_one_optimum_is_refused(formula, reason):
    with pytest.raises(rs.NotComputable, match=reason):
        rs.optimum(formula, x)


def test_the_best_ridge_may_lie_at_an_end_or_the_limit_not_exist():
    for change, end in ({sigma: 0}, "0"), ({beta: 0}, "infinity"):
        with pytest.raises(rs.NotComputable, match=f"best lambda is {end}"):
            rs.optimum(risk(), lam, ISOTROPIC | change)
    with pytest.raises(rs.NotComputable, match="no value on part of the range"):
        rs.optimum(risk().subs(lam, x), x, ISOTROPIC, between=(-1, 1))


def test_the_best_threshold_under_a_mean():
    # For a share 1/10 of large entries, the worst risk of the soft threshold; its slope has a closed form.
    beyond = rs.Mean(sp.Max(abs(x) - lam, 0) ** 2, x, "normal(0, 1)")
    truth = optimize.brentq(lambda a: a - 18 * (stats.norm.pdf(a) - a * stats.norm.sf(a)), 0, 5, xtol=1e-14)
    assert rs.optimum(9 * beyond + 1 + lam**2, lam).argument == pytest.approx(truth, rel=1e-9)


def test_the_best_shrinkage_of_an_exact_moment():
    S = rs.wishart("W", n, I) / n
    loss = rs.expectation(rs.tr((x * S - I) ** 2))
    assert rs.optimum(loss, x, {p: 9, n: 20}, digits=25).argument == rs.evaluate(sp.Rational(20, 30), digits=25)


def test_an_identity_in_the_ratio():
    m = rs.solution("m", lambda m: c * lam * m**2 + (1 - c + lam) * m - 1, between=(0, sp.oo))
    isotropic, d = stieltjes().subs({C: I, p: c * n}), rs.Derivation("mine")
    d.identity("right", "", lambda: (sp.sqrt(isotropic), sp.sqrt(m)))
    d.identity("wrong", "", lambda: (isotropic, m * (1 + 1 / c**3)))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted"]


def test_values_that_fail_everywhere_are_not_blamed_on_the_range():
    with pytest.raises(rs.NotComputable, match="no value at any lambda: C is given as a law"):
        rs.optimum(rs.equivalent(rs.dot(beta, Q * beta)), lam, ISOTROPIC | {C: "uniform(1, 3)"})


def test_a_long_slope_is_not_written_out():
    """The best ridge of a zero-forcing precoder is the load over the SNR (Nguyen and Evans)."""
    h, H = rs.gaussian("h", 0, I), rs.gaussian_matrix("H", p, n)
    R = ((G := H * H.T + h * h.T) / p + lam * I).inv()
    sinr = rs.define("SINR", rs.dot(h, R * h) ** 2 / (rs.dot(h, R * H * H.T * R * h) + rs.tr(R * G * R) / 10))
    best = rs.optimum(rs.equivalent(sinr), lam, {p: 200, n: 99}, between=(0.01, 1), maximise=True)
    *_, condition, numbers = best.steps
    assert str(condition.formulas[0]) == "Eq(Derivative(SINR, lambda), 0)" and numbers.text.endswith("= 0.05$.")
    assert r"\operatorname{SINR}" in condition.latex()
