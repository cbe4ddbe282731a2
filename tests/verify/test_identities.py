"""A true identity is never refuted for the way in which it is written, and a false one always is."""

import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, sigma = sp.symbols("lambda sigma", positive=True)
A, C, u, one = rs.covariance("A", p), rs.covariance("C", p), rs.vector("u", p), sp.Identity(p)
Z, W, small = rs.gaussian_matrix("Z", p, n), rs.wishart("W", n, C), rs.matrix("M", 2, 2)
R, a, b, f = (C + lam * one).inv(), rs.tr(C), rs.tr(C**2), sp.Function("f")


def check(left, right):
    d = rs.Derivation("mine")
    d.identity("it", "", lambda: (left, right))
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
        check(rs.equivalent(rs.tr(B * W * B.T)), n * rs.tr(B * C * B.T))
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
