"""d.check_fluctuations confirms a right law, and each of its three claims can fail."""

import numpy as np
import scipy.stats
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
SIZES = {p: 12, n: 48}


def verdicts(expression, values):
    d = rs.Derivation("law")
    d.check_fluctuations(expression, values, budget=1000)
    return [result.verdict for result in d.verify()]


def test_a_right_law_is_confirmed():
    Z = rs.iid_matrix("Z", p, n, entries="uniform")
    assert verdicts(rs.logdet(sp.Identity(p) + Z * Z.T / n), SIZES) == ["confirmed"] * 3


def test_a_wrong_bias_and_a_wrong_variance_are_refuted():
    result = rs.fluctuations(rs.tr(rs.wishart("W", n, sp.Identity(p))))
    right = result.law(SIZES)
    result.law = lambda values: scipy.stats.norm(right.mean() + 0.3 * right.std(), 1.2 * right.std())
    assert verdicts(result, SIZES)[:2] == ["refuted", "refuted"]


def test_a_wrong_shape_is_refuted_where_the_moments_are_right():
    """With a single sample this form is the square of a normal number."""
    v = rs.vector("v", p)
    form = rs.dot(v, rs.wishart("W", n, sp.Identity(p)) * v)
    found = verdicts(form, {v: np.ones(2), n: 1})
    assert found[0] == "confirmed" and found[1] != "refuted" and found[2] == "refuted"
