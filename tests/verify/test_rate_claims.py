import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.symbolic.rates.results.rates import Rates
from rmtsym.verify.checker import Checker, Settings
from rmtsym.verify.checks.rate_family import Family

g = rs.GaussianMixture()
(m1, m2), (S1, S2) = g.sample_means, g.sample_covariances
CENTROID = rs.dot(g.x - (m1 + m2) / 2, m1 - m2)


def verdicts(rates, **options):
    d = rs.Derivation("mine")
    d.check_rates(rates, **options)
    return {result.id.removeprefix("mine.rates."): result.verdict for result in d.verify()}


@pytest.mark.parametrize(
    "rates",
    [
        lambda: CENTROID / sp.sqrt(rs.dot(g.x, g.x)),
        lambda: rs.dot(g.x - (m1 + m2) / 2, (S1 + sp.Symbol("lambda") * sp.Identity(g.p)).inv() * (m1 - m2)),
        lambda: rs.detection_rates(rs.dot(m1 - m2, m1 - m2) - rs.tr(S1) / g.n1 - rs.tr(S2) / g.n2),
        lambda: rs.clustering_rates(g, lambda a, b: rs.kernel("f")(rs.dot(a, b) / g.p)),
    ],
)
def test_every_kind_of_result_is_confirmed(rates):
    found = verdicts(rates(), law=False)
    assert {"mean", "variance", "norm_mu", "norm_mu.below", "leading"} <= found.keys()
    assert set(found.values()) == {"confirmed"}


def test_naive_bayes_is_drawn_with_enough_points_and_has_moments_at_any_size():
    first, second = (-rs.dot(g.x - m, rs.diagonal_part(S).inv() * (g.x - m)) for m, S in ((m1, S1), (m2, S2)))
    rates = rs.rates(first - second)
    family, point = Family(rates, {}, {}, 0), rates.leading.points[0]
    assert family.arrays(point, 12)[g.n1] == 48
    assert min(family.moments(point, 2**64).variances) > 0


def test_a_printed_exponent_that_differs_is_refuted():
    found = verdicts(CENTROID, printed={"norm_mu": sp.Rational(1, 4), "trace_dC": sp.S.Half, "trace_dC2": None})
    assert [name for name, verdict in found.items() if verdict != "confirmed"] == [
        "norm_mu.rates-norm_mu",
        "trace_dC.rates-trace_dC",
    ]
    assert found["gaussian"] == "confirmed"


def test_the_simulation_can_refute():
    found = verdicts(CENTROID, sampler=rs.sample_oracle, law=False)
    assert found["variance"] == "refuted"
    assert found["norm_mu"] == "inconclusive"


def some_verdicts(rates, names, **options):
    d, checker = rs.Derivation("mine"), Checker(Settings(0, "quick", 1))
    d.check_rates(rates, **options)
    claims = {claim.id.removeprefix("mine.rates."): claim for claim in d.claims}
    return {checker.check(claims[name]).verdict for name in names}


DISTANCE = g.average(2, lambda z: rs.dot(z - g.x, z - g.x)) - g.average(1, lambda z: rs.dot(z - g.x, z - g.x))
HALF_SIGNAL = rs.dot(g.mu, g.mu)


@pytest.mark.parametrize(
    "wrong, names",
    [
        ({"errors": (7, 7), "best_errors": (7, 7)}, ["errors", "leading"]),
        ({"means": (HALF_SIGNAL, -HALF_SIGNAL)}, ["means", "leading"]),
        ({"bias": 0, "threshold": 0}, ["threshold", "leading"]),
    ],
)
def test_wrong_errors_means_and_thresholds_are_refuted(monkeypatch, wrong, names):
    assert some_verdicts(DISTANCE, names) == {"confirmed"}
    for name, value in wrong.items():
        monkeypatch.setattr(Rates, name, value)
    assert some_verdicts(DISTANCE, names) == {"refuted"}


def test_the_moments_are_simulated_on_each_axis():
    def sampler(classes, label, draws, rng):
        """Right unless the means coincide."""
        return rs.sample_oracle(classes, label, draws, rng) + 5 * (not classes.means[0].any())

    first, second = (rs.dot(g.x - m, C.inv() * (g.x - m)) + rs.logdet(C) for m, C in ((g.mu1, g.C1), (g.mu2, g.C2)))
    oracle = rs.rates(second - first)
    assert some_verdicts(oracle, ["mean", "norm_mu.moments", "norm_mu"], sampler=sampler) == {"confirmed"}
    assert some_verdicts(oracle, ["trace_dC.moments", "trace_dC2.moments"], sampler=sampler) == {"refuted"}
    assert some_verdicts(oracle, ["trace_dC"], sampler=sampler) == {"inconclusive"}
