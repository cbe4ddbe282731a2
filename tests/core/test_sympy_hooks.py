"""SymPy's own functions on traces and moments."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import dot, logdet, tr

p, n = sp.symbols("p n", positive=True, integer=True)
z, c = sp.Symbol("z"), sp.Symbol("c", positive=True)
A, C, v, I = rs.symmetric("A", p), rs.covariance("C", p), rs.vector("v", p), sp.Identity(p)
W = rs.wishart("W", n, C)
INVERSE, SPREAD = rs.expectation(tr(W.inv())), rs.variance(logdet(W))


def test_diff():
    assert sp.diff(tr(A * A), A) == 2 * A
    assert sp.diff(logdet(C), C) == sp.diff(sp.log(sp.det(C)), C) == C.inv()
    assert dot(v, C * v).diff(v) == 2 * C * v
    assert sp.diff(sp.log(rs.define("q", tr(A * C))), A) == C / tr(A * C)
    assert sp.diff(tr((C + z * I).inv()), z) == -tr((C + z * I) ** -2)
    M = sp.MatrixSymbol("M", 3, 3)
    assert sp.diff(sp.Trace(M * M), M) == 2 * M.T


def test_limits_and_series_of_moments():
    assert sp.limit(n * INVERSE, n, sp.oo) == tr(C.inv())
    assert sp.limit(SPREAD.subs(n, 2 * p), p, sp.oo) == 2 * sp.log(2)
    assert sp.series(SPREAD, n, sp.oo, 3).removeO().expand() == (2 * p / n + p * (p + 1) / n**2).expand()
    limit = sp.limit(INVERSE.subs(C, I).subs(n, p / c), p, sp.oo)
    assert limit.subs(c, sp.Rational(1, 4)) == sp.Rational(1, 3)
    with pytest.raises(rs.NotComputable, match="in this form only for"):
        limit.subs(c, 2)


def test_lambdify_of_a_moment():
    spread = sp.lambdify((n, p), SPREAD)(np.array([3.0, 100]), 5)
    assert np.isnan(spread[0]) and spread[1] == pytest.approx(rs.evaluate(SPREAD, {n: 100.0, p: 5}))
    assert sp.lambdify((n, p, tr(C.inv())), INVERSE, "mpmath", dummify=True)(10, 2, 14) == 2


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: sp.limit(tr(C) / p, p, sp.oo), "depends on p"),
        (lambda: sp.limit(sp.exp(-rs.define("q", tr(C)) / p), p, sp.oo), "depends on p"),
        (lambda: sp.series(tr((C + z * I).inv()), z, 0, 2), "depends on z"),
        (lambda: sp.limit(INVERSE.subs(C, I), p, sp.oo), "fails as p tends"),
        (lambda: sp.limit(C / n, n, sp.oo), "of a matrix"),
        (lambda: sp.lambdify((n, p, C), INVERSE), "dummify"),
        (lambda: dot(v, sp.gamma(c * W) * v), "function of a matrix"),
        (lambda: tr(sp.asin(W)), "function of a matrix"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.NotComputable, match=message):
        call()


@pytest.mark.parametrize("rewrite", [sp.simplify, sp.factor, sp.cancel, sp.together, sp.expand])
def test_rewriting_leaves_the_condition_on_a_covariance_whole(rewrite):
    x, values = rs.gaussian("x", 0, I - v * v.T / n), {C: [1, 2], v: [1, 1], n: 5}
    moment = rs.variance(dot(x, C * x) / p)
    assert float(rs.evaluate(rewrite(moment), values)) == pytest.approx(float(rs.evaluate(moment, values)))
