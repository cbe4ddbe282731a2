"""Exact moments of quotients, determinants and nested Wishart matrices, against known formulas and draws."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n, m = sp.symbols("p n m", positive=True, integer=True)
C, a, b = rs.covariance("C", p), rs.vector("a", p), rs.vector("b", p)
W, V, x = rs.wishart("W", n, C), rs.wishart("V", m, C), rs.gaussian("x", 0, C)
schur = 1 / rs.dot(a, W.inv() * a)
VALUES = {C: [[2, 1, 0], [1, 2, 1], [0, 1, 3]], a: [1, 0, 2], b: [1, 1, -1], n: 12, m: 9}


def test_a_schur_complement():
    scale = rs.dot(a, C.inv() * a)
    assert str(rs.expectation(schur)) == "(n - p + 1)*provided(n > p - 1)/dot(a, C**(-1)*a)"
    assert sp.cancel(rs.variance(schur, conditions=False) - 2 * (n - p + 1) / scale**2) == 0
    assert sp.cancel(rs.cumulant(schur, schur, schur, conditions=False) - 8 * (n - p + 1) / scale**3) == 0


def test_the_complex_loss_of_reed_mallett_and_brennan():
    R, s = rs.covariance("R", p, field="complex"), rs.vector("s", p, field="complex")
    w = rs.wishart("W", n, R, field="complex").inv() * s
    loss = abs(rs.dot(w, s)) ** 2 / (rs.dot(w, R * w) * rs.dot(s, R.inv() * s))
    moments = rs.evaluate([rs.expectation(loss), rs.variance(loss)], {p: 3, n: 10})
    assert moments == [sp.Rational(9, 11), sp.Rational(3, 242)]


@pytest.mark.parametrize("power", [1, 2, -1, sp.S.Half, sp.Rational(1, 3), sp.Symbol("k", positive=True)])
def test_powers_of_a_determinant(power):
    k = sp.S(power).subs(dict.fromkeys(sp.S(power).free_symbols, sp.Rational(7, 5)))
    known = (8 * 7) ** k * sp.prod(sp.gamma(sp.S(12 - i) / 2 + k) / sp.gamma(sp.S(12 - i) / 2) for i in range(3))
    found = rs.evaluate(rs.expectation(sp.det(W) ** power), VALUES | {"k": "7/5"}, digits=30)
    assert abs(found / known.evalf(40) - 1) < 1e-29


def test_nested_wishart_matrices():
    inner = rs.wishart("N", m, W / n)
    assert rs.evaluate(rs.expectation(sp.det(inner)), VALUES) == sp.Rational(7 * 12 * 11 * 10 * 9 * 8 * 7, 12**3)
    wilks = rs.expectation(sp.det(W) / sp.det(W + V))
    assert rs.evaluate(wilks, VALUES) == sp.Rational(12 * 11 * 10, 21 * 20 * 19)


def test_the_weights_of_least_variance_are_unbiased():
    mean = rs.expectation(W.inv() * a * schur, conditions=False)
    np.testing.assert_array_equal(*rs.evaluate([mean, C.inv() * a / rs.dot(a, C.inv() * a)], VALUES))


def test_a_fixed_variable_stays():
    given = rs.expectation(1 / rs.dot(x, W.inv() * x), fixed=[x], conditions=False)
    assert sp.cancel(given - (n - p + 1) / rs.dot(x, C.inv() * x)) == 0


@pytest.mark.parametrize(
    "statistic",
    [
        rs.dot(b, W.inv() * a) * schur,
        sp.log(schur) + rs.tr(W * C * W) / 1000,
        sp.det(W) ** sp.Rational(1, 3) / rs.tr(C.inv() * W),
        rs.logdet(W) / rs.tr(C.inv() * W),
        rs.dot(rs.gaussian("z", x, C), C.inv() * x) ** 2 / rs.dot(x, C.inv() * x),
        1 / rs.dot(a, rs.wishart("N", m, W).inv() * a),
    ],
)
def test_against_draws(statistic):
    draws = rs.draw(statistic, VALUES, 20_000, seed=0)
    mean = float(rs.evaluate(rs.expectation(statistic), VALUES))
    assert abs(draws.mean() - mean) < 4.5 * draws.std() / np.sqrt(len(draws))


def test_moments_that_do_not_exist_are_refused():
    with pytest.raises(rs.NotComputable, match="only for n > p"):
        rs.evaluate(rs.expectation(1 / sp.det(W)), VALUES | {n: 4})
    # Student's t with one degree is symmetric, and has no mean.
    sample = rs.sample("s", 2, 0, C)
    with pytest.raises(rs.NotComputable, match="does not exist"):
        rs.expectation(rs.dot(a, sample.mean) / sp.sqrt(rs.dot(a, sample.scatter * a)))


@pytest.mark.parametrize("statistic", [1 / rs.tr(W), 1 / rs.dot(a, (W + sp.Identity(p)).inv() * a), sp.sin(schur)])
def test_other_quotients_are_refused(statistic):
    with pytest.raises(rs.NotComputable, match=r"no exact moment is known for .*rs\.draw"):
        rs.expectation(statistic)
