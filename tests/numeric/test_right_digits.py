"""No wrong digit and no false 0: floats in an expression, deep cancellation, and threads."""

from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym import logdet, tr
from rmtsym.core.floats import without_floats
from rmtsym.core.law_input import as_law

mp = mpmath.MPContext()
mp.dps = 60
p, n = sp.symbols("p n", positive=True, integer=True)
c, t = sp.symbols("c t", positive=True)
C, I, DENSE = rs.covariance("C", p), sp.Identity(p), [[2, 1], [1, 2]]
TINY = mp.exp(-3000)


def test_a_float_is_the_number_that_was_typed():
    written = [c / 3.0, 0.3 * c, c / 7.3, 0.1 * c * 3, c * 1e-20 / 3.0, 0.1234567890123456 * c, 0.333333333333333 * c]
    meant = ["1/3", "3/10", "10/73", "3/10", "1e-20/3", "0.1234567890123456", "0.333333333333333"]
    assert [without_floats(each) / c for each in written] == [sp.Rational(each) for each in meant]
    assert str(rs.evaluate(c / 3.0, {c: 1}, 30)) == "0." + "3" * 30
    assert rs.expectation(tr(rs.wishart("W", n, C / 3.0))) == n * tr(C) / 3


@pytest.mark.parametrize(
    "expr, values, truth",
    [
        (sp.log(1 + sp.exp(-n)), {}, TINY),
        (sp.sqrt(1 + sp.exp(-n)) - 1, {}, TINY / 2),
        ((sp.sqrt(1 + sp.exp(-n)) - 1) ** 2, {}, TINY**2 / 4),
        (sp.log(1 + sp.exp(-n)) - sp.exp(-n), {}, -(TINY**2) / 2),
        (1 - sp.erf(n / 30), {}, mp.erfc(100)),
        (sp.Max(0, 1 - sp.tanh(n)), {}, 2 * TINY**2),
        (sp.floor(sp.tanh(n)) + 1, {}, 1),
        (sp.acosh(1 + sp.exp(-n)), {}, mp.sqrt(2 * TINY)),
        (sp.im(sp.exp(sp.I * sp.exp(-n))), {}, TINY),
        (logdet(I + sp.exp(-n) * C), {C: DENSE}, 4 * TINY),
        (logdet(I + sp.exp(-n) * C), {C: "atoms([1, 2])", p: 2}, 3 * TINY),
        (tr(rs.sqrt(C + sp.exp(-n) * I)) - tr(rs.sqrt(C)), {C: DENSE}, TINY * (1 + 1 / mp.sqrt(3)) / 2),
        (rs.Mean(sp.log(1 + t / n**30), t, "atoms([1, 3])"), {}, 2 / mp.mpf(3000) ** 30),
    ],
)
def test_what_cancels_keeps_its_digits(expr, values, truth):
    assert abs(mp.mpf(rs.evaluate(expr, {n: 3000} | values, 25)) / truth - 1) < 1e-24


def test_doubles_survive_cancellation_too():
    assert rs.evaluate(sp.sqrt(1 + sp.exp(-c)) - 1, {c: 300.0}) == pytest.approx(float(mp.exp(-300) / 2), 1e-15, 0)
    assert rs.evaluate(sp.log(1.0 + sp.exp(-n)), {n: 600}) == pytest.approx(float(mp.exp(-600)), 1e-15, 0)


def test_zero_is_reported_only_where_it_is_shown():
    W = rs.wishart("W", n, C)
    zeros = [
        sp.log(n) - sp.log(2) - sp.log(3),
        sp.sin(n) ** 2 + sp.cos(n) ** 2 - 1,
        rs.Mean(t**2, t, "gamma(2, 1/2)") - sp.Rational(3, 2),
        rs.variance(logdet(W)) - sp.polygamma(1, n / 2) - sp.polygamma(1, (n - 1) / 2),
        logdet(C * C) - 2 * logdet(C),
    ]
    assert rs.evaluate(zeros, {n: 6, C: DENSE}, 10) == [0] * len(zeros)
    with pytest.raises(rs.NotComputable, match="cancels to more than"):
        rs.evaluate(1 - sp.erf(n), {n: 1000}, 10)
    assert abs(mp.mpf(rs.evaluate(sp.erfc(n), {n: 1000}, 10)) / mp.erfc(1000) - 1) < 1e-9


@pytest.mark.parametrize(
    "law", ["student(9)**2", "invgamma(5, 2)", "lognormal(1, 1/2)", "3*pareto(4)", "1/uniform(1, 2)", "beta(2, 3)"]
)
def test_the_exact_moments_that_show_a_mean_to_be_zero(law):
    for order in (1, 2):
        assert float(as_law(law).moment(sp.S(order))) == pytest.approx(
            float(rs.evaluate(rs.Mean(t**order, t, law), {}, 12))
        )


def test_a_whole_number_given_as_a_float_gives_a_float():
    value = rs.evaluate(rs.expectation(logdet(rs.wishart("W", n, I))), {p: 50.0, n: 100.0})
    assert isinstance(value, float)
    assert value == pytest.approx(float(sum(mp.digamma(mp.mpf(100 - i) / 2) + mp.log(2) for i in range(50))), 1e-15)


def test_a_case_inside_a_mean_is_chosen_at_each_point():
    assert rs.evaluate(rs.Mean(sp.Piecewise((1, t > c), (0, True)), t, "atoms([1, 3])"), {c: 2}) == sp.Rational(1, 2)


def test_threads_at_different_precisions_do_not_disturb_each_other():
    law = rs.GeneralisedChiSquare([2, 1], degrees=2)

    def error(digits):
        found = law.sf(100, digits), rs.evaluate(sp.zeta(c) * sp.log(c), {c: 3}, digits)
        return found, digits

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(error, [55, 12] * 4))
    for found, digits in results:
        for value, truth in zip(found, (2 * mp.exp(-25) - mp.exp(-50), mp.zeta(3) * mp.log(3)), strict=True):
            assert abs(mp.mpf(value) / truth - 1) < 10.0 ** (1 - digits)
