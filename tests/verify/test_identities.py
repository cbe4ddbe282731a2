"""A true identity is never refuted for the way in which it is written, and a false one always is."""

import subprocess
import sys
from decimal import Decimal

import mpmath
import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, sigma = sp.symbols("lambda sigma", positive=True)
A, C, u, one = rs.covariance("A", p), rs.covariance("C", p), rs.vector("u", p), sp.Identity(p)
Z, W, small = rs.gaussian_matrix("Z", p, n), rs.wishart("W", n, C), rs.matrix("M", 2, 2)
R, a, b, f = (C + lam * one).inv(), rs.tr(C), rs.tr(C**2), sp.Function("f")


def check(left, right, **options):
    d = rs.Derivation("mine")
    d.identity("it", "", lambda: (left, right), **options)
    return d.verify()[0]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (p * a / (n * p * b + p * a - n * a), a / (n * b + (1 - n / p) * a)),
        (f(lam) * a / (a + b), f(lam) - f(lam) * b / (a + b)),
        (C * R, one - lam * R),
        (rs.dot(u, (C + u * u.T).inv() * u), 1 - 1 / (1 + rs.dot(u, C.inv() * u))),
        (rs.logdet(C + u * u.T), rs.logdet(C) + sp.log(1 + rs.dot(u, C.inv() * u))),
        ((Z * Z.T + lam * one).inv() * Z, Z * (Z.T * Z + lam * sp.Identity(n)).inv()),
        (rs.expectation(rs.tr(W.inv())), rs.tr(C.inv()) / (n - p - 1)),
        (2 * rs.tr(small**3), 3 * rs.tr(small) * rs.tr(small**2) - rs.tr(small) ** 3),
        (sp.sqrt(lam**2 + 2 * lam + 1) * a, (lam + 1) * a),
    ],
)
def test_laws_that_the_normal_form_does_not_know(left, right):
    assert check(left, right).verdict == "confirmed"
    assert check(left, right * (1 + sp.Rational(1, 10**6))).verdict == "refuted"


def test_matrices_do_not_commute():
    assert check(A * R, R * A).verdict == "refuted"
    assert check(rs.tr(A * C * A * C), rs.tr(A * A * C * C)).deciding.note.startswith("the left side exceeds")


def test_an_equivalent_is_compared_to_leading_order():
    S = rs.sample("r", n, 0, C).covariance
    weights = S.inv() * u / rs.dot(u, S.inv() * u)
    inflation = rs.equivalent(rs.dot(weights, C * weights) * rs.dot(u, C.inv() * u))
    assert check(inflation, 1 / (1 - p / n)).verdict == "confirmed"
    assert check(inflation, 1 + p / n).verdict == "refuted"


def test_two_equivalents_are_compared_at_their_fixed_points():
    X = rs.sqrt(C) * Z
    Q = (X * X.T / n + lam * one).inv()
    dual = rs.equivalent(lam * rs.tr((X.T * X / n + lam * sp.Identity(n)).inv()) / n)
    assert check(dual, rs.equivalent(1 / (1 + rs.tr(C * Q) / n))).verdict == "confirmed"
    assert check(dual, rs.equivalent(1 / (1 + rs.tr(Q) / n))).verdict == "refuted"


def test_a_vector_does_not_hide_the_other_terms():
    limit = rs.equivalent(rs.dot(u, n * W.inv() * u) + sigma * rs.tr(W) / (n * p))
    form = rs.dot(u, C.inv() * u) / (1 - p / n)
    assert [check(limit, form + k * sigma * a / p).verdict for k in (1, 2)] == ["confirmed", "refuted"]


def test_what_cannot_be_compared_is_refused():
    B = rs.matrix("B", m, p)
    with pytest.raises(rs.InputError, match="B must be square or a vector"):
        check(rs.equivalent(rs.tr(B * W * B.T)), (n - 1) * rs.tr(B * C * B.T))
    with pytest.raises(rs.InputError, match="one side is a matrix"):
        check(C, a)


def test_matrices_do_not_commute_in_a_limit():
    limit = rs.equivalent(rs.tr(A * W * A * C) / (n * p))
    assert check(limit, rs.tr(A * C * A * C) / p).verdict == "confirmed"
    assert check(limit, rs.tr(A * A * C * C) / p).verdict == "refuted"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sp.Abs(20 - p), 20 - p),
        (sp.Abs(a - 1), a - 1),
        (sp.Min(lam, 30), lam),
        (sp.Max(a / p, sp.Rational(1, 10)), a / p),
        (sp.Min(p, 100) * rs.dot(u, u), p * rs.dot(u, u)),
        (sp.sqrt(lam**2 - 200 * lam + 10_000), 100 - lam),
        (sp.Min(rs.tr(W), 10_000), rs.tr(W)),
        (sp.Abs(sp.Symbol("k", integer=True)), sp.Symbol("k", integer=True)),
    ],
)
def test_one_branch_is_not_enough(left, right):
    assert check(left, right).verdict == "refuted"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sp.Min(lam, a) + sp.Max(lam, a), lam + a),
        (sp.Abs(rs.dot(u, W * u)), rs.dot(u, W * u)),
        (1 / sp.sqrt(1 - p / n), sp.sqrt(n / (n - p))),
        (sp.log(1 + sp.exp(rs.tr(W) / n)) - rs.tr(W) / n, sp.log(1 + sp.exp(-rs.tr(W) / n))),
        (0.1 * lam + 0.2 * lam, 0.3 * lam),
        (0.1 * a + 0.2 * a, 0.3 * a),
        (rs.tr((W + lam * one).inv() * W) + lam * rs.tr((W + lam * one).inv()), p),
        ((W + lam * one).inv() * W + lam * (W + lam * one).inv(), one),
    ],
)
def test_rounding_refutes_nothing(left, right):
    assert check(left, right).verdict == "confirmed"
    assert check(left, right * 1.00001).verdict == "refuted"
    if not left.has(sp.Float):
        assert [check(left - k * right, 0).verdict for k in (1, sp.Rational(1001, 1000))] == ["confirmed", "refuted"]


def test_a_limit_against_an_exact_moment():
    B = rs.symmetric("B", p)
    form = rs.tr(W * A * W * B) / n**2
    assert check(rs.equivalent(form), rs.expectation(form)).verdict == "confirmed"
    assert check(rs.equivalent(form), rs.expectation(rs.tr(W * W * A * B) / n**2)).verdict == "refuted"


def test_each_of_several_limits_has_its_own_order():
    limits = rs.equivalent([rs.tr(W), rs.dot(u, W * u) / n])
    verdicts = [check(limits, (n * a, k * rs.dot(u, C * u))).verdict for k in (1, 2)]
    assert verdicts == ["confirmed", "refuted"]


z, x = sp.Symbol("z"), sp.Symbol("x", real=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (lambda w: sp.im(1 / w), lambda w: 0),
        (lambda w: sp.Abs(w) ** 2, lambda w: w**2),
        (lambda w: sp.conjugate(w) * a, lambda w: w * a),
        (lambda w: sp.im(rs.tr((C - w * one).inv())), lambda w: 0),
        (lambda w: sp.re(rs.tr((W - w * one).inv())), lambda w: rs.tr((W - w * one).inv())),
    ],
)
def test_a_symbol_that_is_not_declared_real_takes_complex_values(left, right):
    result = check(left(z), right(z))
    assert (result.verdict, "declare real=True" in result.deciding.note) == ("refuted", True)
    assert check(left(x), right(x)).verdict == "confirmed"


def test_true_identities_hold_at_complex_values():
    assert check(sp.Abs(z) ** 2, z * sp.conjugate(z)).verdict == "confirmed"
    G = (C - z * one).inv()
    assert check(sp.im(rs.tr(G)), sp.im(z) * rs.tr(G * (C - sp.conjugate(z) * one).inv())).verdict == "confirmed"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sp.Min(lam, 10**6), lam),
        (sp.Min(p, 10**12), p),
        (sp.Max(lam, sp.Rational(1, 10**9)), lam),
        (sp.Min(a, 10**15), a),
        (sp.Min(sp.log(lam), 50), sp.log(lam)),
        (sp.Min(sp.sqrt(lam), 10**5), sp.sqrt(lam)),
    ],
)
def test_a_branch_is_sought_at_the_constants_of_the_formula(left, right):
    assert check(left, right).verdict == "refuted"


@pytest.mark.parametrize("kind", [tuple, np.array, np.diag])
@pytest.mark.parametrize(
    ("left", "right"),
    [((2e9, 0.25), (2e9, 0.75)), ((1e20, 0.25), (1e20, 0.75)), ((2e9, 0.25), (2e9, 0)), ((1.0, 1e-8), (1.0, 1.01e-8))],
)
def test_a_large_entry_hides_no_small_one(kind, left, right):
    assert check(kind(left), kind(right)).verdict != "confirmed"


def test_a_residual_is_zero_to_rounding():
    M = np.random.default_rng(0).standard_normal((20, 20))
    product = np.linalg.inv(M) @ M
    for sides in (product - np.eye(20), 0), (product, np.eye(20)), (product, M @ np.linalg.inv(M)):
        assert check(*sides).outcome == "confirmed to ±1e-9"
    assert check(product - 1.000001 * np.eye(20), 0).verdict == "refuted"
    assert check(1e-12, 0, scale=1e-10).verdict == "refuted"
    assert [check(1e-4, 0, scale=scale).verdict for scale in (0, 1e6)] == ["refuted", "confirmed"]


def long_mpf(text):
    with mpmath.workdps(40):
        return mpmath.mpf(text)


@pytest.mark.parametrize(
    "kind",
    [
        lambda text: sp.Float(text, 40),
        lambda text: sp.Float(text, 40) * lam,
        lambda text: rs.evaluate(lam, {lam: text}, digits=40),
        lambda text: [rs.evaluate(lam, {lam: text}, digits=40)],
        long_mpf,
        Decimal,
    ],
)
def test_every_digit_given_counts(kind):
    digits = str(sp.pi.n(40))
    for place in 11, 35:
        assert check(kind(digits), kind(digits[:place] + "1" + digits[place + 1 :])).verdict == "refuted"
    close = check(kind(digits), kind(digits[:-1] + "0"))
    assert (close.verdict, close.resolution < 1e-35) == ("confirmed", True)
    assert check(kind(digits), kind(digits[:12] + "1" * 29), tolerance=1e-9).verdict == "confirmed"


def test_the_shorter_side_sets_the_digits():
    assert check(sp.pi.n(40), np.pi).outcome == "confirmed to ±1e-9"
    assert check(sp.pi, sp.pi.n(40)).outcome == "confirmed to ±1e-37"
    assert check((lam + 1) ** 2, lam**2 + 2 * lam + 1).outcome == "confirmed exactly"


def test_two_missing_results_are_no_identity():
    with pytest.raises(rs.InputError, match="both sides are None"):
        check(None, None)


@pytest.mark.parametrize("side", [lambda t: t + 1, lambda t: t * a, lambda t: rs.equivalent(t * rs.tr(W) / (n * p))])
def test_two_symbols_of_one_name_are_named(side):
    with pytest.raises(rs.InputError, match="two different symbols are named lambda"):
        check(side(lam), sp.Symbol("lambda") * a)


def test_an_equivalent_against_its_own_names():
    limit = rs.equivalent(rs.tr((W / n + lam * one).inv()) / p)
    assert check(limit, limit.value).verdict == "confirmed"
    assert check(2 * limit.value, limit).verdict == "refuted"
    assert check(limit, limit.value + limit.equations[0].lhs - limit.equations[0].rhs).verdict == "confirmed"

    white = rs.equivalent(rs.tr((Z * Z.T / n + lam * one).inv() * (C + one)) / p)
    general = rs.equivalent([rs.tr(C * (W / n + lam * one).inv()) / n, rs.tr((W / n + lam * one).inv()) / p])
    assert check(white, white.value).verdict == check(general, general.value).verdict == "confirmed"
    assert check(general, general.value[::-1]).verdict == "refuted"


def test_an_equivalent_against_the_textbook_formula():
    limit = rs.equivalent(rs.tr((W / n + lam * one).inv()) / p)
    (delta,) = limit.unknowns
    assert check(limit, rs.tr((C / (1 + delta) + lam * one).inv()) / p).verdict == "confirmed"
    assert check(limit, rs.tr((C / (1 + 2 * delta) + lam * one).inv()) / p).verdict == "refuted"
    with pytest.raises(rs.InputError, match="two different symbols are named delta"):
        check(limit, 1 / (1 + sp.Symbol("delta", positive=True)))
    with pytest.raises(rs.InputError, match="may agree at its fixed point"):
        check(limit.value, (1 - delta * n / (p * (1 + delta))) / lam)
    assert check(limit, (1 - delta * n / (p * (1 + delta))) / lam).verdict == "confirmed"


def test_a_limit_that_exists_in_one_order_of_three_sizes():
    X, G = rs.gaussian_matrix("X", n, p), rs.gaussian_matrix("G", m, n)
    sketched = X.T * G.T * (G * G.T).inv() * G * X
    loss = rs.equivalent(rs.tr(sketched.inv()) / rs.tr((X.T * X).inv()))
    assert check(loss, (n - p) / (m - p)).verdict == "confirmed"


def test_the_points_do_not_depend_on_other_modules(tmp_path):
    (tmp_path / "constants.py").write_text(f"A = {list(range(1001, 9000, 37))}")
    script = """
import rmtsym as rs
from hypothesis import strategies as st
def points():
    d, seen = rs.Derivation("t"), []
    d.identity("it", "", lambda k: not seen.append(k), over={"k": st.integers(0, 10**4)})
    d.verify(effort="thorough")
    return seen
before = points()
import constants
assert points() == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
