import pytest
import sympy as sp

import rmtsym as rs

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
