import pickle
import random

import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.symbolic.short_form import length, short_form

p, n, d = sp.symbols("p n d", positive=True, integer=True)
c, z = sp.Symbol("c", positive=True), sp.Symbol("z")
C, D, u, v = rs.covariance("C", p), rs.covariance("D", p), rs.vector("u", p), rs.vector("v", p)
x, y, W = rs.gaussian("x", u, C), rs.gaussian("y", v, D), rs.wishart("W", n, C)
t, s = rs.tr(C), rs.tr(C**2)
VALUES = {C: [[2, 1], [1, 3]], D: [1, 5], u: [1, 2], v: [-3, 1], n: 17, d: 7, c: sp.Rational(1, 3), z: 11}


def divergence():
    score = rs.dot(x - v, D.inv() * (x - v)) - rs.dot(x - u, C.inv() * (x - u)) + rs.logdet(D) - rs.logdet(C)
    return rs.expectation(score / p)


def test_the_divergence_is_one_fraction():
    assert str(divergence()) == "(dot(u - v, D**(-1)*(u - v)) + logdet(D) + tr(C*D**(-1)) - p - logdet(C))/p"
    assert rs.latex(divergence()) == (
        r"\frac{1}{p} \left(\left(u - v\right)^{\top} D^{-1} \left(u - v\right)"
        r" + \operatorname{tr}\left(C D^{-1}\right) - p - \log\det\left(C D^{-1}\right)\right)"
    )


def test_a_difference_in_a_moment_is_still_open_to_sympy():
    moment = rs.variance(rs.dot(x - y, x - y))
    total, gap = C + D, u - v
    plain = rs.normal_form(4 * rs.dot(gap, total * gap) + 2 * rs.tr(total**2))
    assert str(moment) == "4*dot(u - v, (C + D)*(u - v)) + 2*tr((C + D)**2)"
    assert rs.normal_form(moment) == plain and sp.expand(moment - plain) == sp.simplify(moment - plain) == 0
    assert moment.subs(v, u) == moment.xreplace({v: u}) == 2 * moment.atoms(type(t)).pop()
    assert pickle.loads(pickle.dumps(moment)) == moment
    assert rs.evaluate(moment, VALUES) == rs.evaluate(plain, VALUES)
    assert rs.derivative(moment, u) == rs.derivative(plain, u)


@pytest.mark.parametrize(
    "expr, conditions, text",
    [
        (-t / (c - 1) ** 3, [], "tr(C)/(1 - c)**3"),
        (t / (c - 1), [], "tr(C)/(c - 1)"),
        (t / (c - 1), [c < 1], "-tr(C)/(1 - c)"),
        (t / (1 - c) ** 2, [c > 1], "tr(C)/(c - 1)**2"),
        (-t / (d - n + 1), [n > d + 1], "tr(C)/(n - d - 1)"),
        (t / (n - 1) ** 2 - 2 * s / (n - 1) ** 2, [], "(tr(C) - 2*tr(C**2))/(n - 1)**2"),
    ],
)
def test_signs_and_common_factors(expr, conditions, text):
    assert str(short_form(expr, conditions)) == text


def test_a_difference_of_two_fractions_is_found():
    first, second = (p * (m - 1) * (m + k) / (m * (m - p - 2)) for m, k in ((n, 0), (d, 1)))
    assert len(sp.Add.make_args(short_form(sp.factor(first - second)))) == 2


@pytest.mark.parametrize("seed", range(30))
def test_the_value_is_kept_and_the_formula_is_no_longer(seed):
    rng = random.Random(seed)
    scalars = [n, p, n - p - 1, c - 1, z - 1, d - n + 1, sp.sqrt(n + 8), sp.Rational(-2, 3), n * z + p**2 + d + 1]
    factors = [*scalars, t, s, t + n, rs.dot(u, D * v)]
    shared = rng.choice(scalars) ** rng.choice([-2, -1, 1])
    terms = (sp.Mul(*(f ** rng.choice([-1, 1, 2]) for f in rng.sample(factors, 3))) for _ in range(rng.randint(1, 6)))
    expr = sp.Add(*(term * rng.choice([1, shared, -shared]) for term in terms))
    short = short_form(expr, [n > d + 1] * (seed % 2))
    assert length(short) <= length(expr)
    assert rs.evaluate(short - expr, VALUES | {p: 2}) == 0


def test_a_formula_that_would_be_long_to_multiply_out_is_left_alone():
    expr = (sp.Add(*sp.symbols("a:20")) ** 40 + 1) * t
    assert short_form(expr) is expr


def test_a_matrix_has_its_common_factor_outside():
    assert str(rs.expectation(W * D * W)) == "n*((n + 1)*C*D*C + tr(C*D)*C)"


def test_a_rate_formula_has_the_midpoint_for_the_two_covariances():
    g = rs.GaussianMixture()
    first, second = g.sample_covariances
    assert str(rs.rates(rs.dot(g.x, (first - second) * g.x)).asymptotic.bias) == "tr(dC*C)"
