"""Spikes of matrices that are complex or not Hermitian, or whose perturbation is random."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
theta, I = sp.Symbol("theta"), sp.Identity(p)
v, u, U, V = rs.vector("v", p), rs.vector("u", p), rs.matrix("U", p, 2), rs.matrix("V", p, 2)
A, B, G = rs.gaussian_matrix("A", p, n), rs.gaussian_matrix("B", p, n), rs.gaussian_matrix("G", p, p)
H, S, R = (G + G.T) / sp.sqrt(2 * p), A * A.T / n, I + v * v.T
COMPLEX = (A + sp.I * B) * (A - sp.I * B).T / (2 * n)
E = np.eye(40)
VALUES = {v: E[0], u: 0.6 * E[0] + 0.8 * E[1], n: 160}
# (1 - c/l^2)/(1 + c/l) at c = 1/4 and l = 3.
PCA = 35 / 39


def overlap(matrix, vector, values=VALUES, digits=None):
    return rs.evaluate(rs.spikes(matrix).overlap(vector), values, digits=digits)


@pytest.mark.parametrize("noise", [S, COMPLEX])
def test_hermitian_matrices_and_complex_vectors(noise):
    spikes = rs.spikes(R * noise * R)
    for vector, share in [(v, 1), (sp.I * v, 1), (v + sp.I * u, 1.36 / 2)]:
        quantity = spikes.overlap(vector)
        assert rs.evaluate([quantity, quantity.formula], VALUES) == pytest.approx([share * PCA] * 2, rel=1e-12)
    # Its bilinear square is 0.
    assert rs.evaluate(spikes.overlap(v + sp.I * u), VALUES | {u: E[1]}) == pytest.approx(PCA / 2)
    assert str(rs.evaluate(spikes.overlap(v), VALUES, digits=25)) == str(sp.Rational(35, 39).evalf(25))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("strength", [1 + 1e-4, 3.0])
def test_a_spike_next_to_the_edge_of_a_complex_bulk(strength):
    skew = sp.I * (G - G.T) / sp.sqrt(2 * p)
    spikes, values = rs.spikes(skew + theta * v * v.T), VALUES | {theta: strength}
    found = rs.evaluate([spikes.location(), spikes.overlap(v), spikes.threshold(theta)], values)
    assert found == pytest.approx([strength + 1 / strength, 1 - 1 / strength**2, 1], rel=1e-7)


def test_the_right_singular_vector_of_complex_data():
    j = rs.vector("j", n)
    data = sp.sqrt(3) * v * j.T + (A + sp.I * B) / sp.sqrt(2)
    quantity = rs.spikes(data * data.T.subs(sp.I, -sp.I) / n).right_overlap(j)
    assert rs.evaluate(quantity, VALUES | {j: 1}) == pytest.approx((1 - 1 / 36) / (1 + 1 / 3))


def test_the_right_singular_vector_below_the_bulk():
    # For Y = (I - 0.9 v v')A, the right vector is Y'x/sqrt(n lambda), and A'v = Y'v/0.1.
    damping, c, ell = I - 0.9 * v * v.T, 1 / 4, -0.99
    spikes = rs.spikes(damping * S * damping)
    expected = (1 - c / ell**2) / (1 + c / ell) * (1 + ell) * (1 + c / ell) / 0.01
    assert rs.evaluate(spikes.right_overlap(A.T * v, -1), VALUES) == pytest.approx(expected)


def test_a_vector_orthogonal_to_the_left_eigenvector():
    # The eigenvectors of H + 3 v u' are Qv and Qu, with Q the resolvent of H at 1.8 + 1/1.8.
    spikes, share = rs.spikes(H + 3 * v * u.T), 1 - 1 / 1.8**2
    assert rs.evaluate(spikes.overlap(v - 0.6 * u), VALUES) == pytest.approx(0.64 * share)
    assert rs.evaluate(spikes.left_overlap(u - 0.6 * v), VALUES) == pytest.approx(0.64 * share)


def test_a_complex_matrix_that_is_not_hermitian():
    spikes, values = rs.spikes(H + 3 * (v + sp.I * u) * v.T), VALUES | {u: E[1]}
    found = rs.evaluate([spikes.location(), spikes.overlap(v + sp.I * u), spikes.overlap(v - sp.I * u)], values)
    assert found == pytest.approx([10 / 3, 8 / 9, 0]) and isinstance(found[0], float)
    assert overlap((I + 3 * v * v.T) * COMPLEX, v, digits=20) == overlap((I + 3 * v * v.T) * S, v, digits=20)


def test_the_eigenspace_of_a_repeated_spike_with_an_oblique_projection():
    # The right eigenspace is that of QU whatever V is, if V'U = I.
    values = {U: E[:, :2], V: E[:, :2] + E[:, 2:4] * [1, 2], u: (E[0] + E[1] + E[2] + E[3]) / 2}
    assert overlap(H + 3 * U * V.T, u, values) == pytest.approx(8 / 9 / 2)
    left = rs.spikes(H + 3 * U * V.T).left_overlap(u)
    assert rs.evaluate(left, values) == pytest.approx(8 / 9 * (1 / 2 + 9 / 20))


def test_a_real_spike_beyond_others_that_are_not_real():
    w = rs.vector("w", p)
    spikes, values = rs.spikes(H + 5 * w * w.T + 3 * (v * u.T - u * v.T)), VALUES | {w: E[2]}
    assert rs.evaluate(spikes.location(), values) == pytest.approx(5.2)
    for quantity in (spikes, spikes.location(1), spikes.location(-1)):
        with pytest.raises(rs.NotComputable, match="not real"):
            rs.evaluate(quantity, values)


@pytest.mark.parametrize(
    ("matrix", "vector", "values", "reason"),
    [
        (H + 3 * sp.I * v * v.T, v, {}, "not real"),
        (H + 3 * v * v.T + (4 + sp.I) * u * u.T, v, {u: E[1]}, "not real"),
        (H + theta * v * v.T, v, {theta: 3 + 1j}, "not real"),
        (H + 3 * v * v.T, v + theta * u, {theta: 1j}, r"a \+ sp.I\*b"),
        (H + 3 * v * v.T, u, {u: 0}, "is zero"),
        (H + U * sp.ImmutableMatrix([[3, 1], [0, 3]]) * U.T, u, {U: E[:, :2]}, "too few eigenvectors"),
        (
            H / 9 + rs.matrix("M", p, p) + v * v.T,
            v,
            {"M": [[0, 0, 0], [0, 5, 1], [0, -1, 5]], v: [1, 0, 0], u: 1},
            "real",
        ),
    ],
)
def test_refusals(matrix, vector, values, reason):
    with pytest.raises(rs.RmtsymError, match=reason):
        overlap(matrix, vector, VALUES | values)


def test_quantities_pickle():
    spikes = rs.spikes(R * S * R)
    for result in (spikes, spikes.edge(), spikes.location(-1), spikes.left_overlap(u), spikes.threshold(rs.dot(v, v))):
        assert rs.evaluate(pickle.loads(pickle.dumps(result)), VALUES) == rs.evaluate(result, VALUES)


x, PAIR = rs.gaussian("x", 0, I), v * v.T + u * u.T


@pytest.mark.parametrize(
    "matrix",
    [
        H + v * v.T * x * x.T * v * v.T,
        H + PAIR * x * x.T * PAIR,
        H + rs.dot(x, v) * v * v.T,
        H + 3 * v * v.T + x * v.T,
        (I + x * v.T) * S,
        H + sp.sqrt(p) * v * v.T * H * v * v.T,
    ],
)
def test_a_strength_that_stays_random_is_refused(matrix):
    with pytest.raises(rs.NotComputable, match="stays random"):
        rs.spikes(matrix)


def test_the_values_can_make_a_strength_random():
    j = rs.vector("j", n)
    spikes = rs.spikes(H + (3 + rs.dot(v, A * j) / sp.sqrt(n)) * v * v.T)
    assert rs.evaluate(spikes.location(), VALUES | {j: 160**-0.5}) == pytest.approx(10 / 3)
    with pytest.raises(rs.NotComputable, match="stays random"):
        rs.evaluate(spikes.location(), VALUES | {j: np.ones(160)})


@pytest.mark.parametrize(
    ("matrix", "vector", "expected"),
    [
        (H + 3 * v * v.T + rs.dot(x, v) * u * u.T / sp.sqrt(p), v, 8 / 9),
        (H + 3 * x * x.T / rs.dot(x, x), x, 8 / 9),
        (H + 3 * v * v.T * S * v * v.T, v, 8 / 9),
        (H + 3 * v * v.T + x * v.T / sp.sqrt(p), v, 8 / 9 * 9 / 10),
        (H + x * x.T, x, 1 - 1 / 40**2),
        # Sv is a fixed direction to H, of squared length 1 + c.
        (H + 3 * S * v * v.T * S, S * v, 1 - 1 / 3.75**2),
    ],
)
def test_random_directions_whose_strength_settles(matrix, vector, expected):
    assert overlap(matrix, vector) == pytest.approx(expected, rel=1e-9)
