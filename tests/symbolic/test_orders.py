"""The order in p of an expression, and Taylor series."""

import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.core.bounds import Norm
from rmtsym.symbolic.orders import leading_terms, n, order
from rmtsym.symbolic.taylor import Taylor

g, c, e = rs.GaussianMixture(), sp.Symbol("c"), sp.Symbol("e", real=True)
p, C, v = g.p, g.C1, g.mu1


@pytest.mark.parametrize(
    ("expr", "exponent"),
    [
        (c * Norm(v) ** 2 / (g.n1 + p**2) + 1 / sp.sqrt(p), 0),
        (rs.tr(C) ** 2 / n + rs.dot(v, C * v), 1),
        (abs(c * p - 1) * sp.log(n) * sp.exp(p / n) / sp.cbrt(p), sp.Rational(2, 3)),
        (sp.S.Zero, -sp.oo),
    ],
)
def test_each_node_has_its_rule(expr, exponent):
    assert order(expr, {Norm(v): 1}) == exponent


@pytest.mark.parametrize("expr", [1 / (g.n1 - p), sp.exp(p), 2**n, Norm(v), rs.logdet(C)])
def test_a_node_without_a_rule_is_refused(expr):
    with pytest.raises(rs.NotComputable, match=r"not known|grows"):
        order(expr)


def test_a_generic_sum_may_divide():
    assert order(1 / (n - p), generic=True) == -1


def test_leading_terms():
    assert leading_terms((rs.tr(C) + rs.dot(v, v) + n) / p) == rs.tr(C) / p + n / p


def test_a_series_about_a_centre():
    assert Taylor(sp.log(e), e, sp.S(2)).coefficients(2) == [sp.log(2), sp.S.Half, -sp.Rational(1, 8)]


def test_a_corner_has_no_series():
    with pytest.raises(rs.NotComputable, match="not smooth"):
        rs.expand(abs(e), e)
