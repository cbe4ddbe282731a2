import pickle
from decimal import Decimal
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

from rmtsym import InputError, Mean, Named, latex
from rmtsym.core.law_input import as_law
from rmtsym.core.laws import Continuous
from rmtsym.core.parse import exact, formula
from rmtsym.core.weights import as_weight, t


@pytest.mark.parametrize(
    "value",
    [
        "0.1",
        "1e-1",
        "1/10",
        "10^-1",
        0.1,
        np.float32(0.1),
        np.array(0.1),
        Fraction(1, 10),
        Decimal("0.1"),
        sp.Float(0.1),
    ],
)
def test_a_tenth_is_exact(value):
    assert exact(value) == sp.Rational(1, 10)


def test_a_caret_binds_as_a_power():
    assert formula("2*t^2+1", {"t": t}) == 2 * t**2 + 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9**9**9", "too large"),
        ("((9^300)^300)^300", "too large"),
        ("2^(t+9^9)", "too large"),
        ("exp(9^9*log(9))", "too large"),
        ("exp(exp(exp(9)))", "too large|out of range"),
        ("((1+t)^100+1)^100", "degree"),
        ("1e999999999", "out of range"),
        ("1e-400", "out of range"),
        ("+".join("t" * 400), "at most 300 parts"),
        ("(" * 500 + "t" + ")" * 500, "not a formula|nested"),
        ("-" * 100_000 + "t", "nested|at most"),
        ("1/0", "not finite"),
        ("sqrt(-1)", "not a real number"),
        ("x", "unknown name 'x'"),
        ("__import__('os')", "unknown function"),
        ("t.real", "not allowed"),
        ("[t for t in t]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("True", "not allowed"),
        ("1j", "not allowed"),
        ("1 # 2", "'#' is not allowed"),
        ("", "not a formula"),
        ("min(t)", "from 2 to 10"),
    ],
    ids=lambda value: value[:20],
)
def test_refused_text(text, cause):
    with pytest.raises(InputError, match=cause):
        formula(text, {"t": t})


@pytest.mark.parametrize("value", [float("nan"), float("inf"), True, 1j, None, [1], sp.I, t])
def test_refused_numbers(value):
    with pytest.raises(InputError, match="ratio"):
        exact(value, "ratio")


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("exponential(4)", "gamma(1, 1)/4"),
        ("invgamma(3, 2)", "2/gamma(shape=3, scale=1)"),
        ("(2*student(1))^2", "4*abs(student(1))**2"),
        ("sqrt(4*pareto(2))", "2*pareto(2)^0.5"),
        ("2*atoms([3, 1, 3])", "atoms([2, 6, 9], [1/3, 2/3, 0])"),
        ("1", "atoms([1])"),
    ],
)
def test_one_law_written_in_two_ways(text, same):
    law, other = as_law(text), as_law(same)
    assert law.support == other.support and pickle.loads(pickle.dumps(law)) == law
    if isinstance(law, Continuous):
        assert law == other and hash(law) == hash(other)
    else:
        assert (law.exact_values, law.exact_probabilities) == (other.exact_values, other.exact_probabilities)


def test_support_and_moments():
    assert as_law("3/beta(2, 5)").support == (3, sp.oo)
    assert as_law("student(3)^2").moment_range == (-sp.S.Half, sp.Rational(3, 2))
    samples = as_law(np.array([0.1, 0, 0.1, 7]))
    assert samples.zero_mass == sp.Rational(1, 4) and samples.exact_values[1] == sp.Rational(1, 10)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("student(1)", "cannot be negative"),
        ("student(1)^3", "can be negative"),
        ("-exponential(1)", "negative"),
        ("uniform(-1, 1)", "negative"),
        ("atoms([1, -2])", "negative"),
        ([1.0, -2.0], "negative"),
        ([1.0, np.nan], "finite"),
        ([], "non-empty"),
        ([[1.0], [1.0, 2.0]], "real numbers"),
        ("atoms([1, 2], [0.5, 0.6])", "sum to 1"),
        ("atoms([0, 1])^-1", "atom at 0"),
        ("gamma(1)", r"gamma\(shape, scale\)"),
        ("gamma(0, 1)", "must be positive"),
        ("gamma(1e300, 1)", "must lie between"),
        ("cauchy(1)", "unknown law"),
        ("1 + exponential(1)", "only be multiplied"),
        ("(exponential(1)^1000)^1000", "power"),
    ],
)
def test_refused_laws(value, cause):
    with pytest.raises(InputError, match=cause):
        as_law(value)


@pytest.mark.parametrize(
    ("text", "zero_mass", "cause"),
    [
        ("t", 0, "non-increasing"),
        ("3/(1+t^2)", 0, "non-decreasing"),
        ("2/(1+t+1e-20*t^2)", 0, "non-decreasing"),
        ("1/(1+t)", 0, "sup phi must exceed 1"),
        ("2/t", 0, r"phi\(0\+\) must be below 1"),
        ("1/t + 1/(1+t)", 0, r"phi\(0\+\) must be below 1"),
        ("-1", 0, "positive"),
        ("0", 0, "positive"),
        ("sqrt(1-t)", 0, "real and finite"),
        ("2/(1+t)", sp.S.Half, r"P\(tau > 0\) sup phi"),
        ("1/t", sp.Rational(1, 100), "atom"),
    ],
)
def test_refused_weights(text, zero_mass, cause):
    with pytest.raises(InputError, match=cause):
        as_weight(text).validate(zero_mass)


def test_kinks_are_those_that_show():
    weight = as_weight("min(3, 2/sqrt(t), 2.5/t, 9)")
    assert [kink.place for kink in weight.kinks] == pytest.approx([4 / 9, 25 / 16], rel=1e-14)
    assert (weight.at_zero, weight.phi_sup) == (3, sp.Rational(5, 2))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("2*(1-exp(-t))/t", lambda x: -2 * mp.expm1(-x) / x),
        ("2*(sqrt(1+t)-1)/t", lambda x: 2 / (mp.sqrt(1 + x) + 1)),
        ("2*log(1+t)/t", lambda x: 2 * mp.log1p(x) / x),
        ("2/(1+t^4)^(1/4)", lambda x: 2 / mp.root(1 + mp.mpf(x) ** 4, 4)),
    ],
)
def test_weights_survive_cancellation_and_overflow(text, function):
    weight, points = as_weight(text), np.geomspace(1e-120, 1e120, 49)
    weight.validate()
    assert weight(points) == pytest.approx([float(function(x)) for x in points], rel=1e-13, abs=0)


def test_a_family_and_a_sympy_weight():
    member = as_weight("(1+alpha)/(alpha+t)", "alpha").at(0.5)
    assert member([0, 1.5]).tolist() == [3, 0.75] and pickle.loads(pickle.dumps(member)) == member
    assert as_weight(2 / (1 + sp.Symbol("t"))) == as_weight("2/(1+t)")


def test_a_mean_is_linear_and_binds_its_variable():
    x, m = sp.symbols("x m")
    N = Named("N", 1 + m * x)
    assert Mean(m * x + 2, x) == m * Mean(x, x) + 2
    mean = Mean(x / N, x, "gamma(2, 1)")
    assert mean.diff(m) == -Mean(x**2 / N**2, x, "gamma(2, 1)") and mean.diff(x) == 0
    assert mean.free_symbols == {m} and mean.subs(x, 3) == mean and mean.subs(m, x).free_symbols == {x}
    assert mean != Mean(x / N, x, "gamma(3, 1)") and pickle.loads(pickle.dumps(mean)) == mean
    assert str(mean) == "E[x/N]" and latex(mean).startswith(r"\mathbb{E}")


def test_a_parameter_may_be_called_lambda():
    weight = as_weight("(1 + lambda)/(lambda+t)", "lambda")
    assert weight.formula == as_weight("(1 + a)/(a+t)", "a").formula.replace(
        lambda node: node.is_Symbol and node.name == "a", lambda _: sp.Symbol("lambda", real=True)
    )
    with pytest.raises(InputError, match="unknown name 'lambda'"):
        as_weight("2/(lambda + t)")
