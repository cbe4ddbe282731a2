"""The checker's own error rates, on simulators whose truth is planted."""

import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st

import rmtsym as rs

P = sp.Symbol("p")


def only_result(kind, *arguments, seed=0, effort="quick", **options):
    d = rs.Derivation("t")
    getattr(d, kind)("claim", "", *arguments, **options)
    return d.verify(seed=seed, effort=effort)[0]


def verdicts(kind, *arguments, seeds=12, **options):
    return {only_result(kind, *arguments, seed=seed, **options).verdict for seed in range(seeds)}


def chi_square(rng):
    return rng.chisquare(3, 500)


def biased(bias):
    return lambda rng, p: 2 + bias(p) + rng.standard_normal(50) / p**0.5


def test_a_true_mean_is_confirmed_under_every_seed():
    assert verdicts("exact", 3, chi_square, seeds=40) == {"confirmed"}


@pytest.mark.parametrize("wrong", [3.16, 2.84, -3, 2, 6])
def test_a_wrong_mean_is_refuted(wrong):
    assert verdicts("exact", wrong, chi_square) == {"refuted"}


def test_lack_of_power_never_confirms():
    assert verdicts("exact", 3, lambda rng: rng.chisquare(3), budget=100) == {"inconclusive"}


def test_an_event_too_rare_to_see_is_not_refuted():
    assert verdicts("exact", 1e-4, lambda rng: rng.random(10) < 1e-4, budget=200) == {"inconclusive"}


@pytest.mark.parametrize("a", [1.1, 1.5])
def test_a_mean_without_a_variance_is_not_refuted(a):
    assert "refuted" not in verdicts("exact", a / (a - 1), lambda rng: 1 + rng.pareto(a, 25), budget=100, seeds=60)


@pytest.mark.parametrize(
    "bias", [lambda p: 0, lambda p: p**-0.5, lambda p: 8 / p, lambda p: -2 * p ** (-2 / 3), lambda p: p**-0.5 - 6 / p]
)
def test_a_true_limit_is_confirmed_and_a_wrong_one_refuted(bias):
    assert verdicts("limit", 2, biased(bias), tolerance=0.025) == {"confirmed"}
    assert verdicts("limit", 1.75, biased(bias), tolerance=0.025) == {"refuted"}


def test_the_value_at_the_largest_size_is_not_taken_for_the_limit():
    assert "confirmed" not in verdicts("limit", 2.25, biased(lambda p: 4 * p**-0.5), tolerance=0.025, budget=20)


@pytest.mark.parametrize(
    "bias",
    [lambda p: 2 / math.log(p), lambda p: 2 / math.log(4 * p), lambda p: p ** (-1 / 3), lambda p: math.log(p) / p**0.5],
)
def test_a_slow_bias_does_not_refute_a_true_limit(bias):
    assert "refuted" not in verdicts("limit", 2, biased(bias), tolerance=0.025, budget=50, seeds=6)


def test_the_edge_of_marchenko_pastur_and_its_erratum():
    def top(rng, p, c):
        z = rng.standard_normal((p, round(p / c)))
        return np.linalg.eigvalsh(z @ z.T)[-1] * float(c) / p

    c = sp.Symbol("c", positive=True)
    d = rs.Derivation("mp")
    edge = d.limit("edge", "", (1 + sp.sqrt(c)) ** 2, top, at={"c": 0.5}, sizes=(16, 32, 64, 128))
    d.erratum("E1", "A square is missing.", edge, predict=1 + sp.sqrt(c))
    assert [(r.id, r.verdict, r.expected) for r in d.verify()] == [
        ("mp.edge", "confirmed", "confirmed"),
        ("mp.edge.E1", "refuted", "refuted"),
    ]


def test_one_wrong_component_refutes():
    def powers(rng):
        return rng.standard_normal((2000, 1)) ** [2, 4]

    assert only_result("exact", [1, 3], powers).verdict == "confirmed"
    assert only_result("exact", [1, 2], powers).deciding.note == "component 2 of 2"


def test_drawn_points_find_a_formula_that_is_right_only_at_its_own_point():
    claim = "exact", lambda k: 2 * k, lambda rng, k: k + rng.chisquare(float(k * k), 2000)
    options = {"at": {"k": 1}, "over": {"k": rs.strategies.numbers(2, 5)}}
    assert only_result(*claim, **options).verdict == "confirmed"
    results = [only_result(*claim, effort="default", **options) for _ in range(2)]
    assert results[0].verdict == "refuted"
    assert results[0] == results[1]


def test_identities_are_exact_and_shrink():
    over = {"a": st.integers(), "b": st.integers()}
    assert only_result("identity", lambda a, b: ((a + b) ** 2, a * a + 2 * a * b + b * b), over=over).as_expected
    wrong = only_result("identity", lambda a, b: ((a + b) ** 2, a * a + b * b), over=over)
    assert (wrong.verdict, wrong.deciding.point) == ("refuted", {"a": "1", "b": "1"})
    assert only_result("identity", lambda: (1 + sp.Rational(1, 10**30), 1)).verdict == "refuted"
    assert only_result("identity", lambda: (0.1 + 0.2, 0.3)).verdict == "confirmed"


@pytest.mark.parametrize(
    ("exponent", "formula", "verdict"),
    [
        (0.5, sp.sqrt(P) + 100, "confirmed"),
        (0.25, sp.sqrt(P), "refuted"),
        (None, 1 / P, "refuted"),
        (None, 0, "confirmed"),
    ],
)
def test_rates(exponent, formula, verdict):
    assert only_result("rate", exponent, formula).verdict == verdict


def test_a_rate_is_no_better_than_the_formula_under_it():
    d = rs.Derivation("t")
    d.rate("rate", "", 1, P, rests_on=[d.exact("mean", "", 4, chi_square)])
    assert [result.verdict for result in d.verify()] == ["refuted", "inconclusive"]


def test_claims_share_the_draws_of_one_simulator():
    calls = []

    def simulate(rng):
        calls.append(1)
        return {"a": rng.normal(1, 0.01, 100), "b": rng.normal(2, 0.01, 100)}

    d = rs.Derivation("t")
    d.exact("a", "", 1, simulate, observe="a")
    d.exact("b", "", 2, simulate, observe="b")
    assert all(result.as_expected for result in d.verify())
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("kind", "arguments", "options", "message"),
    [
        ("exact", (1, lambda rng: np.nan), {}, "the simulator gave nan"),
        ("exact", (1, lambda rng: 1 / 0), {}, "ZeroDivisionError"),
        ("exact", (1, lambda: 1), {}, "argument named rng"),
        ("exact", (0, chi_square), {}, "give scale="),
        ("exact", (sp.oo, chi_square), {}, "the formula gave inf"),
        ("exact", (P, chi_square), {}, "needs a value for p"),
        ("exact", (1, lambda rng: {"a": 1}), {}, "observe=None must name"),
        ("exact", (1, lambda rng: np.ones((3, 2))), {}, r"shape \(3, 2\)"),
        ("exact", (3, chi_square), {"tolerance": 0.05}, "tolerance=0.05 must lie"),
        ("limit", (3, chi_square), {"sizes": (8, 16, 32)}, "four or more"),
        ("identity", (lambda: None,), {}, "returns a pair"),
        ("identity", (lambda: (np.nan, np.nan),), {}, "NaN"),
    ],
)
def test_a_broken_claim_is_an_error_and_no_verdict(kind, arguments, options, message):
    with pytest.raises(rs.InputError, match=message):
        only_result(kind, *arguments, **options)


def test_a_printed_form_cannot_change_the_tolerance():
    d = rs.Derivation("t")
    with pytest.raises(rs.InputError, match="changing one or more of"):
        d.erratum("E1", "", d.exact("mean", "", 3, chi_square), tolerance=1e-9)


@pytest.mark.parametrize("excess", [0.9, 1.0, 1.1])
def test_a_limit_next_to_its_threshold_is_not_refuted(excess):
    c = 0.5
    strength = excess * c**0.5

    def overlap(rng, p):
        x = rng.standard_normal((p, 2 * p))
        x[0] *= (1 + strength) ** 0.5
        return np.linalg.eigh(x @ x.T)[1][0, -1] ** 2

    limit = max(0, (1 - c / strength**2) / (1 + c / strength))
    options = {"sizes": (16, 32, 64, 128), "scale": 0.25, "budget": 300, "seeds": 2}
    assert "refuted" not in verdicts("limit", limit, overlap, **options)
