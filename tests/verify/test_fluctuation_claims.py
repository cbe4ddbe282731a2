"""d.check_fluctuations confirms a right law, and each of its three claims can fail."""

import numpy as np
import pytest
import scipy.stats
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
SIZES = {p: 12, n: 48}


def verdicts(expression, values):
    d = rs.Derivation("law")
    d.check_fluctuations(expression, values)
    return [result.verdict for result in d.verify()]


def test_a_right_law_is_confirmed():
    Z = rs.iid_matrix("Z", p, n, entries="uniform")
    assert verdicts(rs.logdet(sp.Identity(p) + Z * Z.T / n), SIZES) == ["confirmed"] * 3


@pytest.mark.parametrize(("shift", "factor", "wrong"), [(0.3, 1, 0), (0, 1.2, 1)], ids=["bias", "variance"])
def test_a_wrong_moment_is_refuted(shift, factor, wrong):
    result = rs.fluctuations(rs.tr(rs.wishart("W", n, sp.Identity(p))))
    right = result.law(SIZES)
    result.law = lambda values: scipy.stats.norm(right.mean() + shift * right.std(), factor * right.std())
    found = verdicts(result, SIZES)
    assert (found[wrong], found[1 - wrong]) == ("refuted", "confirmed")


def test_a_wrong_shape_is_refuted_where_the_moments_are_right():
    """With a single sample this form is the square of a normal number."""
    v = rs.vector("v", p)
    form = rs.dot(v, rs.wishart("W", n, sp.Identity(p)) * v)
    found = verdicts(form, {v: np.ones(2), n: 1})
    assert found[0] == "confirmed" and found[1] != "refuted" and found[2] == "refuted"
