"""rs.solution against SciPy and mpmath, and the equations that it must refuse."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
lam, c = sp.symbols("lambda c", positive=True)
z, t = sp.Symbol("z", real=True), sp.Symbol("t", positive=True)
C, D, I = rs.covariance("C", p), rs.covariance("D", p), sp.Identity(p)
POSITIVE, REAL, NORMAL = (0, sp.oo), (-sp.oo, sp.oo), "normal(0, 1)"
SPECTRUM = np.arange(1, 41) / 8
TINY = sp.Rational(1, 10**30)


def effective_ridge(other=I):
    return rs.solution("kappa", lambda k: k - lam - k * rs.tr(C * (C + k * other).inv()) / n, between=POSITIVE)


kappa = effective_ridge()


def by_hand(ridge, size=20):
    """By bisection in the logarithm, and then mpmath's secant method."""

    def gap(log):
        return 1 - ridge / mp.exp(log) - mp.fsum(x / (x + mp.exp(log)) for x in map(mp.mpf, SPECTRUM)) / size

    lower, upper = mp.mpf(-200), mp.mpf(200)
    for _ in range(20):
        middle = (lower + upper) / 2
        lower, upper = (middle, upper) if gap(middle) < 0 else (lower, middle)
    return mp.exp(mp.findroot(gap, (lower, upper), solver="secant", tol=mp.mpf(10) ** -200, verify=False))


def is_close(found, truth, digits):
    return abs(mp.mpf(found) - truth) <= abs(truth) * mp.mpf(10) ** (1 - digits)


@pytest.mark.parametrize(("ridge", "size"), [("0.5", 20), ("1e-30", 80), ("1e30", 20), ("1e-40", 40), ("0", 20)])
def test_doubles_and_digits_are_right(ridge, size):
    values = {C: SPECTRUM, n: size, lam: float(ridge)}
    with mp.workdps(120):
        truth = by_hand(mp.mpf(ridge), size)
        for formula, expected in (kappa, truth), (kappa - lam, truth - mp.mpf(ridge)):
            assert is_close(rs.evaluate(formula, values), expected, 13)
            assert is_close(rs.evaluate(formula, values, digits=40), expected, 40)


def test_every_form_of_a_matrix():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(40, 40)))[0]
    full, truth = turn * SPECTRUM @ turn.T, float(by_hand(0.5))
    for form in full, np.diag(SPECTRUM), rs.Blocks(SPECTRUM, [1] * 40), f"atoms({SPECTRUM.tolist()})":
        assert rs.evaluate(kappa, {C: form, p: 40, n: 20, lam: 0.5}) == pytest.approx(truth, rel=1e-13)
    inverse = rs.evaluate((C + kappa * I).inv(), {C: full, n: 20, lam: 0.5})
    assert inverse == pytest.approx(np.linalg.inv(full + truth * np.eye(40)), abs=1e-13)

    def gap(k):
        return k - 0.5 - k * np.trace(np.linalg.solve(full + k * np.diag(SPECTRUM), full)) / 20

    found = rs.evaluate(effective_ridge(D), {C: full, D: SPECTRUM, n: 20, lam: 0.5})
    assert found == pytest.approx(optimize.brentq(gap, 0.1, 50, xtol=1e-15), rel=1e-12)


def test_a_changed_array_is_solved_again():
    spectrum = SPECTRUM.copy()
    first = rs.evaluate(kappa, {C: spectrum, n: 20, lam: 1})
    spectrum *= 2
    assert rs.evaluate(kappa, {C: spectrum, n: 20, lam: 2}) == pytest.approx(2 * first, rel=1e-14)
    assert rs.evaluate(kappa, {C: SPECTRUM, n: 20, lam: 1}, digits=20) == pytest.approx(first, rel=1e-14)


def test_silversteins_equation():
    m = rs.solution("m", lambda m: sp.Eq(-lam, -1 / m + c * rs.Mean(t / (1 + t * m), t, "uniform(1, 3)")), POSITIVE)
    with mp.workdps(40):
        truth = [
            mp.findroot(lambda m, r=r: r - 1 / m + mp.quad(lambda t: t / (1 + t * m), [1, 3]), (0.25, 0.26))
            for r in (1, 2)
        ]
        assert rs.evaluate(m, {c: 2, lam: [1, 2]}) == pytest.approx([*map(float, truth)], rel=1e-13)
        assert is_close(rs.evaluate(m, {c: 2, lam: 1}, digits=30), truth[0], 30)


def test_state_evolution_of_the_soft_threshold():
    def gap(tau):
        shrunk = sp.Max(t + tau * z - 1.5 * tau, 0) + sp.Min(t + tau * z + 1.5 * tau, 0)
        return tau**2 - 0.04 - 2 * rs.Mean(rs.Mean((shrunk - t) ** 2, z, NORMAL), t, "atoms([0, 1], [0.9, 0.1])")

    def risk(mean):
        """Of the soft threshold at 1.5 in unit noise, in Donoho and Johnstone's closed form."""
        inside = stats.norm.cdf(1.5 - mean) - stats.norm.cdf(-1.5 - mean)
        tails = (1.5 - mean) * stats.norm.pdf(1.5 + mean) + (1.5 + mean) * stats.norm.pdf(1.5 - mean)
        return 3.25 + (mean**2 - 3.25) * inside - tails

    truth = optimize.brentq(lambda s: s**2 * (1 - 1.8 * risk(0) - 0.2 * risk(1 / s)) - 0.04, 0.1, 5, xtol=1e-15)
    assert rs.evaluate(rs.solution("tau", gap, POSITIVE)) == pytest.approx(truth, rel=1e-12)


def test_a_solution_at_each_value_of_a_mean():
    proximal = rs.solution("u", lambda u: u + lam * sp.tanh(u) - z)

    def square(x):
        return optimize.brentq(lambda u: u + np.tanh(u) - x, -20, 20, xtol=1e-15) ** 2

    truth = integrate.quad(lambda x: square(x) * stats.norm.pdf(x), -12, 12, epsabs=1e-13)[0]
    assert rs.evaluate(rs.Mean(proximal**2, z, NORMAL), {lam: 1}) == pytest.approx(truth, rel=1e-11)
    assert rs.evaluate(rs.Mean(proximal**2, z, "atoms([1, 2])"), {lam: 1}) == pytest.approx(
        square(1) / 2 + square(2) / 2
    )
    # Stein's lemma: the mean of z f(z) is that of the slope.
    slope, stein = rs.evaluate([rs.Mean(each, z, NORMAL) for each in (proximal.diff(z), z * proximal)], {lam: 1})
    assert slope == pytest.approx(stein, rel=1e-12)
    with pytest.raises(rs.NotComputable, match="monotone"):
        rs.evaluate(rs.Mean(rs.solution("u", lambda u: u**3 - 3 * u - z) ** 2, z, NORMAL))


def test_a_system_and_derivatives():
    _, b = rs.solution(["a", "b"], lambda a, b: [a - rs.tr(C * (b * C + lam * I).inv()) / n, b * (1 + a) - 1], POSITIVE)
    values = {C: SPECTRUM, n: 20, lam: 0.5}
    with mp.workdps(50):
        truths = list(mp.diffs(by_hand, mp.mpf(0.5), 2))
        for formula in lam / b, kappa:
            for order, truth in enumerate(truths):
                assert is_close(rs.evaluate(sp.diff(formula, lam, order), values, digits=25), truth, 25)
    # Kappa is homogeneous of degree 1 in C and lambda.
    euler = rs.derivative(kappa, C, direction=C) + lam * rs.derivative(kappa, lam)
    assert rs.evaluate(euler, values) == pytest.approx(float(truths[0]), rel=1e-13)


def test_nested_solutions_and_symbolic_bounds():
    values = {C: SPECTRUM, n: 20, lam: 1}
    ridge = rs.solution("kappa", lambda r: kappa.subs(lam, r) - 5 * c, between=POSITIVE)
    truth = 5 - 5 * np.sum(SPECTRUM / (SPECTRUM + 5)) / 20
    assert rs.evaluate([ridge, ridge.diff(c)], values | {c: 1}) == pytest.approx(
        [truth, truth + 25 * np.sum(SPECTRUM / (SPECTRUM + 5) ** 2) / 20], rel=1e-12
    )
    larger = rs.solution("m", lambda m: (m - kappa) * (m - 2 * kappa), between=(kappa, sp.oo))
    assert rs.evaluate(larger / kappa, values, digits=20) == 2


@pytest.mark.parametrize(
    ("equation", "between", "root"),
    [
        (lambda k: k + k**3 - TINY, REAL, TINY),
        (lambda k: sp.log(k * TINY), POSITIVE, 1 / TINY),
        (lambda k: k - 1 - TINY, (1, 2), 1 + TINY),
        (lambda k: sp.exp(k) - 1 - TINY, POSITIVE, sp.log(1 + TINY)),
        (lambda k: sp.sqrt(k**2 + 1) - k - TINY, POSITIVE, (1 / TINY - TINY) / 2),
        (lambda k: 1 / (k - 1) - 1, POSITIVE, 2),
        (lambda k: (k**2 - 2 * k + 1 + TINY) * (k - 5), POSITIVE, 5),
        (lambda k: k**2 - 2 * k + 1 - TINY, (1, 2), 1 + sp.sqrt(TINY)),
        (lambda k: k + sp.tanh(k), REAL, 0),
        (lambda k: sp.log(k - 1) + 50, POSITIVE, 1 + sp.exp(-50)),
        (lambda k: sp.expand((k - 1) ** 3 + (k - 1) / 10**16), POSITIVE, 1),
        (lambda k: sp.sqrt(-k - 1) - 2, REAL, -5),
        (lambda k: sp.tan(k) - 1, (0, 3), sp.pi / 4),
    ],
)
def test_a_hard_root(equation, between, root):
    found = rs.solution("k", equation, between)
    assert rs.evaluate(found) == pytest.approx(float(rs.evaluate(root, digits=20)), rel=1e-13, abs=0)
    assert rs.evaluate(found, digits=40) == rs.evaluate(root, digits=40)


@pytest.mark.parametrize(
    ("equation", "reason"),
    [
        (lambda k: k + 1, "no root"),
        (lambda k: k**2 - 2 * k + 1 + TINY, "no root"),
        (lambda k: k * (k + 1), "at its end, 0"),
        (lambda k: 1 / (k - 1), "by a pole"),
        (lambda k: k - 2 + sp.sign(k - 2) + sp.S.Half, "or a jump"),
        (lambda k: k**2 - 2 * k + 1, "double root at 1"),
        (lambda k: k**2 - 2 * k + 1 - TINY, "several roots"),
        (lambda k: (k - TINY) * (k - 1 / TINY), r"several roots, among them 1e-30 and 1e\+30"),
        (lambda k: k - 1 - 5 * sp.exp(-(10**8) * (k - 3) ** 2), "several roots"),
        (lambda k: (sp.log(k - 1) + 50) * (k - 3), "several roots"),
        (lambda k: (1 / (k - 1) - 10**13) * (k - 3), "could not be counted"),
        (lambda k: sp.Max(k - 2, 0), "whole stretch"),
        (lambda k: TINY / (k - 1) + k - 5, "could not be counted"),
        (lambda k: k - sp.I, "complex"),
    ],
)
def test_anything_but_one_simple_root_is_refused(equation, reason):
    with pytest.raises(rs.NotComputable, match=reason):
        rs.evaluate(rs.solution("k", equation, POSITIVE))


@pytest.mark.parametrize("power", [2, 3])
def test_a_multiple_root_at_zero_is_refused(power):
    with pytest.raises(rs.NotComputable, match="double root at 0"):
        rs.evaluate(rs.solution("k", lambda k: k**power))


@pytest.mark.parametrize(("radius2", "reason"), [(3, "several roots"), (2, "double root"), (1, "no root")])
def test_a_line_meets_a_circle(radius2, reason):
    with pytest.raises(rs.NotComputable, match=reason):
        rs.evaluate(rs.solution(["x", "y"], [lambda x, y: x**2 + y**2 - radius2, lambda x, y: x + y - 2])[0])


@pytest.mark.parametrize(
    "arguments",
    [
        ("k", "k - 1"),
        ("k", lambda k: lam),
        ("k", lambda k: k == 1),
        ("k", lambda k: k * C),
        ("k", lambda k: np.exp(k)),
        ("k", lambda k: k, (1, 0)),
        ("k", lambda k: k, 3),
        (["a", "a"], lambda a, b: [a, b]),
        (["a", "b"], lambda a, b: a + b),
    ],
)
def test_bad_input(arguments):
    with pytest.raises(rs.InputError):
        rs.solution(*arguments)


def test_it_is_an_ordinary_expression():
    assert effective_ridge() == kappa == pickle.loads(pickle.dumps(kappa))
    assert (str(kappa**2), rs.latex(kappa**2)) == ("kappa**2", r"\kappa^{2}")
    assert rs.latex(1 / (1 - rs.tr(C**2 * (C + kappa * I) ** -2) / n)).startswith(r"\frac{1}{1 - ")
    assert sp.simplify((kappa + 1) ** 2 - sp.expand((kappa + 1) ** 2)) == 0
    assert float(rs.solution("k", lambda k: k**3 - c).subs(c, 2)) == pytest.approx(2 ** (1 / 3), rel=1e-15)


def test_a_draw_and_a_moment_may_hold_one():
    x, values = rs.gaussian("x", 0, C), {C: SPECTRUM, n: 20, lam: 0.5}
    root = float(by_hand(0.5))
    plain, scaled = (rs.draw(factor * rs.dot(x, x), values, 3, 0) for factor in (1, kappa))
    assert scaled == pytest.approx(root * plain)
    assert rs.evaluate(rs.expectation(kappa * rs.dot(x, x)), values) == pytest.approx(root * SPECTRUM.sum())


def test_a_high_derivative():
    closed = (lam - 1 + sp.sqrt((lam - 1) ** 2 + 4 * lam * 2)) / 2  # for C = 2 I and p = n/2
    found = rs.evaluate(sp.diff(kappa, lam, 6), {C: 2, p: 1, n: 2, lam: 1}, digits=20)
    assert found == rs.evaluate(sp.diff(closed, lam, 6), {lam: 1}, digits=20)


def test_a_derivation_shows_the_equation_once_and_checks_claims():
    def trace(rng, p):
        x = rng.standard_normal((p, 2 * p))
        return np.mean(1 / (np.linalg.eigvalsh(x @ x.T / (2 * p)) + 1))

    d = rs.Derivation("mine")
    d.derive("First", kappa + 1)
    d.show(kappa)
    d.assume("Then", kappa**2)
    d.show(1 / kappa)
    d.show(rs.solution(["a", "b"], lambda a, b: [a + b - kappa, a - b]))
    assert [len(step.formulas) for step in d.blocks] == [2, 1, 1, 1, 2]
    freedom = rs.tr(C**2 * (C + kappa * I) ** -2) / n
    d.identity("slope", "", lambda: (kappa.diff(lam), 1 / (1 - freedom)))
    d.identity("wrong", "", lambda: (kappa.diff(lam), 1 / (1 - freedom**2)))
    formula = (kappa / lam * rs.tr((C + kappa * I).inv()) / p).subs(n, 2 * p)
    d.limit("trace", "", formula, trace, at={"C": 1, "lambda": 1}, sizes=(8, 16, 32, 64))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted", "confirmed"]
