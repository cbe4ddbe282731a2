import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.checks import check

p, n = sp.symbols("p n", positive=True, integer=True)
A, B, C, mu = rs.symmetric("A", p), rs.matrix("B", p, p), rs.covariance("C", p), rs.vector("mu", p)
x, W, Z = rs.gaussian("x", mu, C), rs.wishart("W", n, C), rs.gaussian_matrix("Z", p, n)
s, D = rs.sample("s", n, mu, C), rs.diagonal("tau", n, "gamma(2, 1/2)")
new = rs.new_point("y", (mu, C), (-mu, 2 * C))

EXPRESSIONS = [
    rs.dot(x, A * x) ** 3 / p,
    rs.logdet(W) * rs.tr(W.inv() * B),
    s.covariance.inv() * (new - s.mean),
    s.average(lambda u: rs.dot(u, x) * s.average(lambda v: sp.exp(rs.dot(u, v)))),
    s.pair_average(lambda u, v: u * v.T) * rs.ones(p),
    rs.tr(rs.sqrt(C) * Z * D.apply(lambda t: 2 / (1 + t)) * Z.T),
    rs.expectation(rs.logdet(W) * W.inv()),
]


@pytest.mark.parametrize("expr", EXPRESSIONS, ids=str)
def test_nodes_survive_sympy_and_print(expr):
    assert pickle.loads(pickle.dumps(expr)) == expr
    assert not expr.subs(C, A).has(C)
    assert not expr.subs(p, 3).has(p)
    assert rs.latex(expr).count("{") == rs.latex(expr).count("}") and "Cov" not in rs.latex(expr)
    assert sp.pretty(expr)
    values = {A: 2, B: np.ones((2, 2)), C: [1.0, 2.0], mu: [1, 2], n: 9}
    before, after = rs.draw([expr, sp.expand(expr)], values, 3, seed=0, given=1)
    assert after == pytest.approx(before)


def test_an_expression_pickled_in_one_process_is_equal_in_another():
    code = (
        "import pickle, sys, rmtsym as rs; D = pickle.load(sys.stdin.buffer);"
        "assert D == D.diagonal.apply(lambda t: 1 / t)"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(D.apply(lambda t: 1 / t)), check=True)


def test_substitution_reaches_the_law():
    assert rs.expectation(rs.dot(x, x).subs({C: sp.Identity(p), mu: sp.ZeroMatrix(p, 1)})) == p


def test_fixed_traces_and_forms_have_one_spelling():
    assert rs.tr(A * B * C) == rs.tr(C * A * B) == rs.tr(C * B.T * A) != rs.tr(B * A * C)
    assert rs.tr(C.inv() * B * C) == rs.tr(B)
    assert rs.dot(B * mu, A * mu) == rs.dot(mu, A * B * mu) == rs.tr(A * B * mu * mu.T)
    assert rs.dot(rs.ones(p), rs.ones(p)) == rs.tr(sp.Identity(p)) == p


def test_equal_averages_are_equal_and_nesting_keeps_points_apart():
    def nested():
        return s.average(lambda u: s.average(lambda v: rs.dot(u, v)))

    assert nested() == nested()
    assert rs.expectation(nested()) == rs.dot(mu, mu) + rs.tr(C) / n
    assert s.average(lambda u: rs.tr(A)) == rs.tr(A)


def test_latex():
    assert rs.latex(rs.dot(x, A * x) ** 2) == r"\left(x^{\top} A x\right)^{2}"
    assert rs.latex(rs.dot(s.mean, s.mean)) == r"\left\|\bar{s}\right\|^{2}"
    assert r"\frac{1}{n \left(n - 1\right)} \sum_{i \neq j}" in rs.latex(s.pair_average(rs.dot))
    assert r"\input" not in rs.latex(rs.sample(r"\input{a}", n, 0, C).average(lambda u: rs.dot(u, u)))


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: check(Z * Z), "square"),
        (lambda: check(Z * B), "cannot multiply Z"),
        (lambda: check(Z + B), "cannot add"),
        (lambda: check(B * rs.vector("v", sp.Symbol("p"))), "different assumptions"),
        (lambda: rs.tr(Z), "square"),
        (lambda: rs.tr(p), "must be a matrix"),
        (lambda: rs.dot(x, rs.ones(n)), "two columns"),
        (lambda: rs.dot(np.ones(3), x), "rs.vector"),
        (lambda: rs.expectation(rs.dot(x, rs.gaussian("x", 0, C))), "x has two meanings"),
        (lambda: rs.cumulant(rs.tr(W), rs.tr(rs.wishart("W", 2 * n, C))), "W has two meanings"),
        (lambda: rs.expectation("tr(W)"), "expected a SymPy expression"),
        (lambda: rs.gaussian("x", mu, B), "must be symmetric"),
        (lambda: rs.gaussian("x", mu, -C), "negative"),
        (lambda: rs.gaussian("x", rs.ones(n), C), "the mean of x has shape"),
        (lambda: rs.sqrt(A), "positive semi-definite"),
        (lambda: rs.sqrt(A * A), "absolute value"),
        (lambda: rs.matrix("M", 0, p), "positive integer"),
        (lambda: rs.matrix("M", 2.5, p), "positive integer"),
        (lambda: rs.sample("s", 1, mu, C).covariance, "one point"),
        (lambda: s.average(lambda u, v: rs.dot(u, v)), "1 point"),
        (lambda: new.given(3), "from 1 to 2"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(rs.InputError, match=message):
        build()
