"""rs.equivalent answers only where its limit says something, and equal expressions give equal answers."""

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

import rmtsym as rs
from rmtsym import dot, logdet, tr

p, n, m = sp.symbols("p n m", positive=True, integer=True)
lam, c, s = sp.symbols("lambda c s", positive=True)
Z, Y, G = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("Y", p, n), rs.gaussian_matrix("G", p, p)
I, A, U = sp.Identity(p), rs.symmetric("A", p), rs.matrix("U", p, 2)
b, v, a = rs.vector("b", p), rs.vector("v", p), rs.vector("a", n)
x, noise = rs.gaussian("x", 0, I), rs.gaussian("e", 0, sp.Identity(n))
S = Z * Z.T / n
Q = (S + lam * I).inv()
VALUES = {p: 100, n: 200, m: 3, "b": np.full(100, 0.1), "v": np.eye(100)[0], "U": 3 * np.eye(100, 2), lam: 1, c: 0.5}
WIDE = {"b": np.ones(100)}


def value(expr, changes=None):
    return rs.evaluate(rs.equivalent(expr), VALUES | (changes or {}))


def test_an_outer_product_gives_the_same_as_a_dot_product():
    e, u = S * b - b, Z * rs.ones(n) / n + b
    assert value(tr(e * e.T)) == pytest.approx(1 / 2) == value(dot(e, e))
    assert value(dot(b, u * u.T * b)) == pytest.approx(1) == value(tr(u * u.T * b * b.T))


@pytest.mark.parametrize(
    "expr",
    [
        logdet(S + I + 9 * v * v.T) - logdet(S + I),
        logdet(S + I + U * U.T) - logdet(S + I),
        logdet(S + I + x * x.T / n) - logdet(S + I),
        logdet((I + v * v.T) * S * (I + v * v.T)) - logdet(S),
        tr((S + I + 9 * v * v.T).inv()) - tr((S + I).inv()),
        tr((I + v * v.T) * S * (I + v * v.T)) - tr(S),
        logdet(S + I) - logdet(S + 1.01 * I),
        logdet(rs.wishart("W", n, I) + rs.wishart("V", m, I)) - logdet(rs.wishart("W", n, I)),
    ],
    ids=str,
)
def test_what_is_left_when_the_bulk_cancels(expr):
    draws = rs.draw(expr, VALUES, 60, seed=0)
    assert abs(value(expr) - draws.mean()) < 4 * draws.std() / 60**0.5 + 2 * abs(draws.mean()) / 100


def test_the_determinant_lemma_changes_nothing():
    lemma = logdet(S + I) + sp.log(1 + 9 * dot(v, (S + I).inv() * v))
    assert value(logdet(S + I + 9 * v * v.T)) == pytest.approx(value(lemma), rel=1e-12)
    assert value(logdet(S + I + 9 * v * v.T) - logdet(S + I)) == pytest.approx(1.8007151332)


def test_a_fixed_matrix_keeps_its_term_of_finite_rank():
    assert value(tr((I + 3 * v * v.T).inv()) / p) == pytest.approx(0.9925)


@pytest.mark.parametrize(
    "expr",
    [
        dot(x, b) ** 2,
        dot(b, x * x.T * b),
        dot(b, (Q + x * x.T) * b),
        sp.log(1 + sp.exp(-dot(x, b))),
        sp.sign(dot(x, b) / sp.sqrt(p)),
        dot(x, b) + dot(b, b),
        dot(x, (Z * Z.T + I).inv() * b) ** 2,
        dot(b, (I + x * b.T).inv() * b),
        dot(v, (S + (x + b) * (x + b).T / p + I).inv() * (x + b)),
        dot(b, rs.wishart("W", 3, I) * b),
        tr((S + dot(x, b) ** 2 * I).inv()) / p,
    ],
    ids=str,
)
def test_what_does_not_concentrate_is_refused(expr):
    with pytest.raises(rs.NotComputable, match="not concentrate"):
        rs.equivalent(expr)


@pytest.mark.parametrize(
    ("expr", "changes"),
    [
        (sp.log(1 + sp.exp(-dot(x, b) / sp.sqrt(p))), WIDE),
        (dot(x, b) ** 2 / p, WIDE),
        (dot(x, b) ** 2 / (p + n), WIDE),
        (dot(b, Q * v) / dot(b, S * v), {"b": np.eye(100)[1]}),
        (sp.log(dot(x, A * x)), {A: np.eye(100)[0]}),
        (dot(v, rs.diagonal("D", p, "uniform(1, 2)") * v), {}),
    ],
    ids=str,
)
def test_the_values_may_show_that_it_does_not(expr, changes):
    with pytest.raises(rs.NotComputable, match="not concentrate"):
        value(expr, changes)


cov, fixed_size = rs.sample("X", n, 0, I).covariance, rs.gaussian_matrix("N", 100, 200)


@pytest.mark.parametrize(
    "expr",
    [
        tr(S * S) - p * (1 + p / n),
        tr(S * S) - p * (1 + c),
        tr(S * S) - 150.5,
        tr(S * S - 1.5 * I),
        n * (p * tr(S * S) / tr(S) ** 2 - 1) - p,
        n * (p * tr(cov * cov) / tr(cov) ** 2 - 1) - p,
        sp.sqrt(p) * (dot(b, Q * b) - tr(Q) / p),
        logdet(S + I + 9 * v * v.T) - logdet(Y * Y.T / n + I),
        tr(G * G) / p,
        tr((fixed_size * fixed_size.T / 200) ** 2) - 150,
    ],
    ids=str,
)
def test_a_leading_order_that_cancels_is_refused(expr):
    with pytest.raises(rs.NotComputable, match="cancels"):
        value(expr)


def test_an_exponential_needs_an_exponent_that_converges():
    with pytest.raises(rs.NotComputable, match="does not converge"):
        rs.equivalent(sp.exp(logdet(S)))
    assert value(sp.exp(logdet(S) / p)) == pytest.approx(2 / np.e)


def test_noise_is_zero_with_its_order():
    limit = rs.equivalent(dot(b, Z * a))
    assert limit.value == 0 and limit.orders == (-sp.oo, -sp.oo, 0) and "~ O(1)" in repr(limit)
    assert value(tr(S * S) / p - 1 - c) == 0


@pytest.mark.parametrize(
    ("expr", "orders"),
    [
        (tr(Q), (1, 0, 0)),
        (dot(b, Q * b), (0, -1, -R(1, 2))),
        (dot(x, Q * x), (1, 0, R(1, 2))),
        (tr(rs.diagonal("D", p, "uniform(1, 2)")) / p, (0, -1, -R(1, 2))),
        (tr(rs.wishart("W", n, I + rs.ones(p) * rs.ones(p).T)) / n, (1, 0, R(1, 2))),
    ],
    ids=str,
)
def test_orders(expr, orders):
    assert rs.equivalent(expr).orders == orders


def test_a_small_residual_is_not_taken_for_a_cancellation():
    y = Z.T * b + s * noise
    ordinary, ridge = (y - Z.T * inverse * Z * y / n for inverse in (S.inv(), Q))
    assert value(1 / dot(ordinary, ordinary), {s: 1e-3}) == pytest.approx(1e4)
    gcv = n * dot(ridge, ridge) / (n - tr(Q * S)) ** 2
    assert value(gcv, {s: 1, lam: 1e-7, n: 50}) == pytest.approx(2.5, rel=1e-6)


def test_a_float_is_its_decimal():
    limit = rs.equivalent(tr((S + 0.3 * I).inv()) / p)
    assert str(rs.evaluate(limit, {p: 100, n: 300}, digits=30)) == "0.942574483721152094936110120045"


def test_a_high_power_of_a_resolvent():
    t = np.cos(np.pi * np.arange(1, 400) / 400)
    eigenvalues = 1.5 + 2**0.5 * t
    weights = (1 - t**2) / eigenvalues
    assert value(tr(Q**10) / p) == pytest.approx(weights @ (1 + eigenvalues) ** -10 / weights.sum(), rel=1e-10)


def test_a_derivative_goes_through_the_fixed_point():
    error = Q * Z * (Z.T * b + s * noise) / n - b
    risk = rs.equivalent(dot(error, error))
    below, at, above = rs.evaluate(rs.derivative(risk, lam), VALUES | {s: 2, lam: np.array([1.9, 2, 2.1])})
    assert below < -1e-4 and abs(at) < 1e-12 and above > 1e-4
    with pytest.raises(rs.NotComputable, match="fixed point"):
        rs.derivative(risk.value, lam)


D = rs.covariance("D", p)
B, u = rs.symmetric("B", n), VALUES["b"]
SPIKE = {A: np.outer(u, u), B: np.eye(200)[0], "a": np.eye(200)[0]}


@pytest.mark.parametrize(
    ("expr", "changes"),
    [
        (dot(x, A * Q * A * x), {}),
        (dot(x, A * Q * A * x), {lam: np.array([0.5, 1])}),
        (dot(x, A * Q * x), {}),
        (dot(x, A * Q * A * x) / p, {A: np.eye(100) + 30 * SPIKE[A]}),
        (dot(x, A**3 * Q * A**3 * x) / p, {A: np.eye(100) + 2 * SPIKE[A]}),
        (dot(x, D.inv() * Q * x) / p, {D: np.append(1e-3, np.ones(99))}),
        (dot(a, Z.T * A * Q * A * Z * a), {}),
        (dot(noise, Z.T * Q * A * Q * Z * noise) / n, {}),
        (tr(Q * A * Z * B * Z.T), {}),
        (dot(b, A * Z * a) ** 2 / p, {A: 10 * SPIKE[A]}),
    ],
    ids=str,
)
def test_a_dominant_spike_is_refused(expr, changes):
    draws = rs.draw(expr, VALUES | SPIKE | changes | {lam: 1}, 40, seed=0)
    assert draws.std() > 0.5 * abs(draws.mean())
    with pytest.raises(rs.NotComputable, match="not concentrate"):
        value(expr, SPIKE | changes)


features = rs.sqrt(D) * Z
ridge_error = (features * features.T / n + lam * I).inv() * features * (features.T * b + noise) / n - b
POWER_LAW = {D: 1 / np.arange(1.0, 101), lam: 0.01}


@pytest.mark.parametrize(
    ("expr", "changes"),
    [
        (dot(x, A * Q * A * x), {A: np.append([3, 2], np.ones(98))}),
        (dot(b, A * Q * A * b), {}),
        (tr(A * Q * A * Q), {}),
        (dot(b, (Q + tr(A) * I) * A * b), {}),
        (sp.log(dot(ridge_error, D * ridge_error)), POWER_LAW),
        (dot(ridge_error, D * ridge_error), {D: np.arange(1.0, 101) ** -2, lam: 1e-3}),
        (dot(ridge_error, D * ridge_error), {D: np.append(1000, np.ones(99))}),
    ],
    ids=str,
)
def test_spikes_that_leave_it_concentrated_are_answered(expr, changes):
    draws = rs.draw(expr, VALUES | SPIKE | changes, 60, seed=0)
    assert abs(value(expr, SPIKE | changes) - draws.mean()) < 4 * draws.std() / 60**0.5 + 2 * abs(draws.mean()) / 100
