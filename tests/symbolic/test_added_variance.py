import pytest
import sympy as sp

import rmtsym as rs

g = rs.GaussianMixture(identity=True)
SCORE = rs.dot(g.mu, g.x)


def test_noise_of_variance_p_needs_a_signal_of_its_root():
    found = rs.rates(SCORE, variance=rs.dot(g.x, g.x))
    assert found.minimal["norm_mu"] == sp.Rational(1, 4)
    assert found.asymptotic.variances == (g.p, g.p)
    assert found.gaussian


def test_a_variance_that_stays_random_gives_no_gaussian_error():
    found = rs.rates(SCORE, variance=rs.dot(rs.ones(g.p), g.x) ** 2 / g.p)
    assert found.minimal["norm_mu"] == 0
    assert found.errors is None


def test_the_claims_draw_the_added_noise():
    d = rs.Derivation("noisy")
    d.check_rates(rs.rates(SCORE, variance=3 * rs.dot(g.x, g.x) / g.p))
    assert {result.verdict for result in d.verify()} == {"confirmed"}


def test_a_negative_variance_is_refused():
    with pytest.raises(rs.InputError, match="negative"):
        rs.rates(SCORE, variance=-1)
