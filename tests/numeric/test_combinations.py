"""Arithmetic on the quantities of a spike, and on biases and variances."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
theta, q = sp.symbols("theta q", positive=True)
I, u, v, Z = sp.Identity(p), rs.vector("u", p), rs.vector("v", n), rs.gaussian_matrix("Z", p, n)
WIGNER = rs.spikes(theta * u * u.T + ((G := rs.gaussian_matrix("G", p, p)) + G.T) / sp.sqrt(2 * p))
UNIT = {u: np.full(100, 0.1)}


def test_the_optimal_weight_with_missing_entries():
    """Nadakuditi's weight is that of complete data at the strength q theta^2."""
    Y = rs.hadamard(rs.bernoulli_matrix("M", p, n, q), theta * u * v.T + Z / sp.sqrt(n))
    spikes = rs.spikes(Y * Y.T)
    weight = theta * sp.sqrt(spikes.left_overlap(u) * spikes.right_overlap(v))
    found = rs.evaluate(weight, UNIT | {v: np.full(400, 0.05), theta: np.array([0.5, 2]), q: 0.6})
    c, s = 1 / 4, 0.6 * 4
    assert found == pytest.approx([0, 2 * np.sqrt((1 - c * (1 + s) / (s * (s + c))) * (1 - (c + s) / (s * (s + 1))))])


def test_a_gap_that_cancels_keeps_its_digits():
    gap = pickle.loads(pickle.dumps(WIGNER.location() - WIGNER.edge()))
    # It is (theta - 1)^2/theta.
    assert rs.evaluate(gap, UNIT | {theta: "1.000001"}) == pytest.approx(1e-12 / 1.000001, rel=1e-9, abs=0)
    assert str(rs.evaluate(gap, UNIT | {theta: 3}, digits=20)) == "1.3333333333333333333"
    assert rs.evaluate(gap, UNIT | {theta: 0.5}) == 0
    cases = [rs.define("g", gap) + 1, sp.Piecewise((gap, WIGNER.location() > 3), (-1, True))]
    assert rs.evaluate(cases, UNIT | {theta: 2}) == pytest.approx([1.5, -1])


def test_variances_equivalents_and_sizes_mix():
    logdet = rs.logdet(Z * Z.T / n)
    F, mean = rs.fluctuations(logdet), rs.equivalent(rs.tr((Z * Z.T / n).inv()) / p)
    found = rs.evaluate(mean * sp.sqrt(F.variance) * p / n + F.bias, {p: 100, n: 400})
    assert found == pytest.approx(np.sqrt(-2 * np.log(0.75)) / 3 + np.log(0.75) / 2)
    d = rs.Derivation("ratio")
    d.show(F.variance / F.bias)
    d.identity("right", "", lambda: (F.variance / F.bias, -4))
    d.identity("wrong", "", lambda: (F.variance / F.bias, -2))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted"]


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x.subs(theta, 2),
        lambda x: sp.diff(x, theta),
        lambda x: rs.derivative(x, theta),
        lambda x: rs.equivalent(x * rs.tr(G * G.T) / p**2),
        lambda x: rs.evaluate(rs.tr((I + x * u * u.T).inv()), UNIT | {theta: 2}),
        lambda x: rs.evaluate(sp.Integral(sp.exp(x * q), (q, 0, 1)), UNIT | {theta: 2, q: 1}),
        lambda x: rs.evaluate(x * u, UNIT | {theta: 2}),
    ],
)
def test_what_needs_a_formula_is_refused(use):
    with pytest.raises(rs.InputError, match="known only as a number"):
        use(theta * WIGNER.location())
