"""The checker's own error rates, on simulators whose truth is planted."""

import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st
from scipy.stats import norm

import rmtsym as rs
from rmtsym.verify.extrapolation import limit_interval
from rmtsym.verify.samples import RunningMean

P = sp.Symbol("p")


def only_result(kind, *arguments, seed=0, effort="quick", **options):
    d = rs.Derivation("t")
    getattr(d, kind)("claim", "", *arguments, **options)
    return d.verify(seed=seed, effort=effort)[0]


def verdicts(kind, *arguments, seeds=2, **options):
    return {only_result(kind, *arguments, seed=seed, **options).verdict for seed in range(seeds)}


def chi_square(rng):
    return rng.chisquare(3, 500)


def biased(bias):
    return lambda rng, p: 2 + bias(p) + rng.standard_normal(500) / p**0.5


def test_a_true_mean_is_confirmed_under_every_seed():
    assert verdicts("exact", 3, chi_square, seeds=12) == {"confirmed"}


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
        (0.25, P ** sp.Rational(1, 3), "refuted"),
        (0.333, lambda p: p ** (1 / 3), "refuted"),
        (1 / 3, lambda p: p ** (1 / 3), "confirmed"),
        (1, P + P**0.97, "confirmed"),
        (1, P * (1 + 1 / sp.log(P)), "confirmed"),
        (1, P * (2 + sp.sin(P)), "confirmed"),
        (1, lambda p: p + 1e6 * p**0.5, "confirmed"),
        (0.5, P + 10**30 * sp.sqrt(P), "refuted"),
        (-1, P * (1 / P - sp.log(1 + 1 / P)), "confirmed"),
        (-2, sp.exp(-P), "refuted"),
    ],
)
def test_rates(exponent, formula, verdict):
    assert only_result("rate", exponent, formula).verdict == verdict


@pytest.mark.parametrize(
    ("exponent", "formula", "power"), [(0, sp.log(P), "1"), (1, lambda p: p / math.log(p) ** 0.5, "-0.5")]
)
def test_a_logarithm_refutes_a_rate_and_is_named(exponent, formula, power):
    result = only_result("rate", exponent, formula)
    assert result.verdict == "refuted"
    assert f"(log p)^{power};" in result.deciding.note
    assert only_result("rate", exponent, formula, approximate=True).verdict == "confirmed"


@pytest.mark.parametrize(
    ("exponent", "formula"),
    [
        (-1, lambda p: p * (1 / p - math.log(1 + 1 / p))),
        (0, lambda p: p * (1 / p - math.log(1 + 1 / p))),
        (-2, lambda p: 1 - math.cos(1 / p)),
        (None, lambda p: (1 + 1 / p) - 1),
        (-20, lambda p: p**-20.0),
    ],
)
def test_floats_that_lose_their_digits_give_no_verdict(exponent, formula):
    with pytest.raises(rs.InputError, match="lose their digits"):
        only_result("rate", exponent, formula)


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
    results = d.verify()
    assert all(result.as_expected for result in results)
    assert len(calls) == results[0].deciding.calls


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
        ("exact", (3, chi_square), {"budget": 0}, "budget=0 must be a positive"),
        ("rate", (1, P), {"sizes": (64,)}, "cannot show a slope"),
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
    options = {"sizes": (16, 32, 64, 128), "scale": 0.25, "budget": 300, "seeds": 1}
    assert "refuted" not in verdicts("limit", limit, overlap, **options)


def test_first_order_in_c_is_refuted():
    def inverse_trace(rng, p):
        z = rng.standard_normal((p, 4 * p))
        return 4 * np.trace(np.linalg.inv(z @ z.T))

    wrong, right = (only_result("limit", value, inverse_trace) for value in (1 + 1 / 4, 4 / 3))
    assert (wrong.verdict, right.verdict) == ("refuted", "confirmed")
    assert right.deciding.interval[0] < 4 / 3 < right.deciding.interval[1]
    assert right.resolution < 0.01


def test_an_outlier_eigenvalue_is_not_its_population_spike():
    def top(rng, p):
        z = rng.standard_normal((p, 2 * p))
        z[0] *= 3
        return np.linalg.eigvalsh(z @ z.T)[-1] / (2 * p)

    assert only_result("limit", 9, top).verdict == "refuted"


def biased_variance(rng):
    return rng.standard_normal((1000, 50)).var(axis=1)


def test_a_small_gap_refutes_unless_an_approximation_is_claimed():
    assert only_result("exact", 1, biased_variance).verdict == "refuted"
    near = only_result("exact", 1, biased_variance, approximate=True)
    assert near.outcome.startswith("confirmed as an approximation within 2.5%, at ±0.")
    assert only_result("exact", 1, biased_variance, approximate=True, tolerance=0.01).verdict == "refuted"


def test_the_resolution_is_the_half_width_and_is_bought_while_cheap():
    result = only_result("exact", 3, chi_square)
    low, high = result.deciding.interval
    assert result.resolution == pytest.approx((high - low) / 6)
    assert result.resolution <= 0.003 < only_result("exact", 3, chi_square, cost=1000).resolution
    assert only_result("exact", 3, chi_square, budget=100).deciding.calls == 100


def test_beside_a_formula_near_zero_the_width_is_absolute():
    result = only_result("exact", 3e-9, chi_square, budget=100)
    low, high = result.deciding.interval
    assert result.outcome == f"refuted at ±{(high - low) / 2:.2g} in absolute terms"
    assert result.resolution == pytest.approx((high - low) / 2 / 3e-9)
    unsettled = only_result("exact", 3e-9, lambda rng: rng.standard_normal(100), budget=10)
    assert unsettled.outcome.startswith("inconclusive at ±0.1") and "give scale=" in unsettled.deciding.note


@pytest.mark.parametrize("unit", [1e-150, 1, 100, -1e150])
def test_a_rare_event_is_not_refuted_in_any_units(unit):
    def event(rng):
        return unit * (rng.standard_normal(10) > 3.5)

    def excess(rng):
        return unit * (np.maximum(rng.standard_normal(10), 3) - 2.999)

    for budget in 30, 1000:
        assert "refuted" not in verdicts("exact", unit * norm.sf(3.5), event, budget=budget, seeds=8)
        mean = 0.001 + norm.pdf(3) - 3 * norm.sf(3)
        assert "refuted" not in verdicts("exact", unit * mean, excess, budget=budget, seeds=8)


def test_a_rare_outlier_is_seen_before_any_verdict():
    def draw(rng):
        return rng.normal(1, 0.01) * (100 if rng.random() < 1 / 200 else 1)

    assert verdicts("exact", 1, draw, seeds=4) == {"refuted"}
    assert only_result("exact", 1.495, draw).verdict == "confirmed"


def test_a_constant_sample_refutes_only_what_no_rare_event_explains():
    assert only_result("exact", 0.3, lambda rng: rng.random(1000) > 2).verdict == "refuted"
    assert only_result("exact", 3, lambda rng: 2).verdict == "refuted"
    unseen = only_result("exact", 0.5, lambda rng: 1e12 * (rng.random(1000) < 5e-13), budget=300)
    assert (unseen.verdict, "rare event" in unseen.deciding.note) == ("inconclusive", True)


@pytest.mark.parametrize("own", [lambda rng: rng.spawn(1)[0], lambda rng: np.random.default_rng(rng.integers(2**32))])
def test_a_simulator_that_hands_its_seed_on_is_not_taken_to_be_cheap(own):
    result = only_result("limit", 1, lambda rng, p: own(rng).normal(1, 0.05))
    assert (result.verdict, result.deciding.calls < 500) == ("confirmed", True)


def test_draws_that_were_not_kept_are_made_again(monkeypatch):
    d = rs.Derivation("t")
    d.exact("mean", "", 3, chi_square)
    d.exact("square", "", 15, chi_square, observe=lambda draw: draw**2)
    kept = d.verify()
    monkeypatch.setattr("rmtsym.verify.draws._KEPT", 10_000)
    assert d.verify() == kept


def test_calls_may_differ_in_their_numbers_of_replicates():
    assert only_result("exact", 3, lambda rng: rng.chisquare(3, rng.integers(400, 600))).verdict == "confirmed"


@pytest.mark.parametrize("error", [1e-2, 2e-3, 2e-4])
def test_the_largest_gaussian_is_never_refuted(error):
    # The means of the largest of p Gaussians over the root of 2 log p, which tend to 1 like log log p/log p.
    sizes, means = (32, 64, 128, 256), [0.7861187, 0.8126525, 0.8329007, 0.8488522]
    for noisy in np.random.default_rng(0).normal(means, error, (200, 4)):
        samples = [RunningMean(10_000, mean, error, 0, 0, 0, 0) for mean in noisy]
        assert limit_interval(sizes, samples, 2.5e-8, cautious=True)[1] > 1


def test_a_limit_that_the_means_have_passed_through_is_not_refuted():
    # The share of a quadratic kernel's eigenvalues below the limiting quartile. It turns back to 1/4 near p = 700.
    means, errors = [0.224603, 0.239487, 0.24729, 0.25176], [6e-4, 4.6e-4, 3.4e-4, 2.6e-4]
    samples = [RunningMean(10_000, mean, error, 0, 0, 0, 0) for mean, error in zip(means, errors, strict=True)]
    low, _ = limit_interval((32, 64, 128, 256), samples, 2.5e-8, cautious=True)
    assert means[0] < low < 0.25
