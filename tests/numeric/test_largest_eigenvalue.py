"""The law of the largest eigenvalue, against closed forms and draws in plain NumPy."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq

import rmtsym as rs

p, n, k = sp.symbols("p n k", positive=True, integer=True)
I, C, T, v = sp.Identity(p), rs.covariance("C", p), rs.covariance("T", n), rs.vector("v", p)
Z, G, H = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), rs.gaussian_matrix("H", p, p)
white, S, spiked = (rs.wishart("W", n, each) / n for each in (I, C, I + v * v.T))
wigner, skew = (G + G.T) / sp.sqrt(2 * p), (H - H.T) / sp.sqrt(2 * p)
SIZES, E1 = {p: 60, n: 120}, np.eye(60, 1)

V, M, P = rs.matrix("V", p, n), rs.matrix("M", p, n), rs.symmetric("P", p)
gram, shifted = rs.hadamard(V, Z) * rs.hadamard(V, Z).T / n, (M + Z / sp.sqrt(n)) * (M + Z / sp.sqrt(n)).T
U = rs.gaussian_matrix("U", p, p, field="complex")
real_type, complex_type = (rs.hadamard(P, X + X.adjoint()) / sp.sqrt(2 * p) for X in (G, U))
ONES = rs.ones(p) * rs.ones(p).T


def blocks(variances, *shape):
    return np.kron(np.sqrt(variances), np.ones(shape))


def wishart_exceeds(level, rows, degrees, beta, draws=40_000):
    """How often a white Wishart matrix has an eigenvalue above `level`, by the pivots of its tridiagonal form."""
    rng = np.random.default_rng(0)
    pivot, above, previous = np.ones(draws), np.zeros(draws, bool), 0
    for i in range(rows):
        diagonal = rng.chisquare(beta * (degrees - i), draws) / beta
        below = rng.chisquare(beta * (rows - i), draws) / beta if i else 0
        pivot, previous = level - diagonal - below - previous * below / pivot, diagonal
        above |= pivot < 0
    return above.mean()


@pytest.mark.parametrize(("field", "beta"), [("real", 1), ("complex", 2)])
@pytest.mark.parametrize(("rows", "degrees"), [(50, 50), (50, 200), (50, 20), (5, 20)])
def test_a_white_test_holds_its_level(field, beta, rows, degrees):
    top = rs.largest_eigenvalue(rs.wishart("W", n, I, field=field), {p: rows, n: degrees})
    assert top.beta == beta
    assert wishart_exceeds(top.isf(0.05), *sorted([rows, degrees]), beta) == pytest.approx(0.05, abs=0.01)


def test_every_way_to_write_a_white_matrix_has_the_same_centring():
    roots = np.sqrt([59.5, 119.5])
    expected = roots.sum() ** 2 / 120, roots.sum() * (1 / roots).sum() ** (1 / 3) / 120
    for matrix, more in ((white, {}), (Z.T * Z / n, {}), (S / 2, {C: 2}), (S, {C: np.eye(60)})):
        top = rs.largest_eigenvalue(matrix, SIZES | more)
        assert (top.centre, top.scale) == pytest.approx(expected, rel=1e-13)


def test_both_solvers_give_el_karouis_scale():
    t = np.array([1.0, 3.0])
    xi = brentq(lambda xi: np.mean((t * xi / (1 - t * xi)) ** 2) / 2 - 1, 0, 0.33, xtol=1e-16)
    edge, cube = ((1 + np.mean((t * xi / (1 - t * xi)) ** power) / 2) / xi**power for power in (1, 3))
    X, values = rs.sqrt(C) * Z, SIZES | {C: "atoms([1, 3])"}
    inverse_map, general = (rs.largest_eigenvalue(S, values), rs.largest_eigenvalue(X * T * X.T / n, values | {T: 1}))
    for top in (inverse_map, general):
        assert (top.centre, top.scale) == pytest.approx((edge, (cube / 120**2) ** (1 / 3)), rel=1e-9)
    assert repr(rs.evaluate(inverse_map, {}, digits=25)) == repr(rs.evaluate(general, {}, digits=25))


@pytest.mark.parametrize(
    ("matrix", "beta"),
    [
        (wigner, 1),
        (wigner + sp.I * skew, 2),
        (sp.I * skew, 2),
        ((A := rs.gaussian_matrix("A", p, p, field="complex")) * A.adjoint() / p, 2),
        ((A + A.T) * (A + A.T).adjoint() / p, 1),
    ],
)
def test_beta_comes_from_the_symmetry_and_not_from_the_field(matrix, beta):
    assert rs.largest_eigenvalue(matrix, {p: 100}).beta == beta


def covariances(rng, degrees):
    data = rng.normal(size=(600, 60, degrees))
    return data @ data.mT / degrees


def f_matrices(rng):
    root = np.linalg.inv(np.linalg.cholesky(covariances(rng, 240)))
    return root @ covariances(rng, 120) @ root.mT


@pytest.mark.parametrize(
    ("matrix", "more", "draw"),
    [
        (white * (rs.wishart("V", k, I) / k).inv(), {k: 240}, f_matrices),
        (white.inv(), {}, lambda rng: np.linalg.inv(covariances(rng, 120))),
        (spiked, {v: E1 * 0.3**0.5}, lambda rng: (d := np.sqrt(1 + 0.3 * E1)) * covariances(rng, 120) * d.T),
    ],
)
def test_other_expressions_against_draws(matrix, more, draw):
    top = rs.largest_eigenvalue(matrix, SIZES | more)
    found = np.linalg.eigvalsh(draw(np.random.default_rng(0)))[:, -1]
    # The error of the law is of the order of p^(-1/3), which is 0.26.
    assert found.mean() == pytest.approx(top.mean(), abs=0.3 * top.scale)
    assert found.std() == pytest.approx(top.var() ** 0.5, rel=0.2)


def test_a_separable_profile_is_a_kronecker_model():
    rows, columns, X = np.repeat([1, 3], 10), np.repeat([1, 2], 20), rs.sqrt(C) * Z
    kronecker = rs.largest_eigenvalue(X * T * X.T / n, {C: rows**2, T: columns**2})
    top = rs.largest_eigenvalue(gram, {V: np.outer(rows, columns)})
    assert (top.centre, top.scale, top.beta) == pytest.approx((kronecker.centre, kronecker.scale, 1), rel=1e-9)


@pytest.mark.parametrize(("matrix", "beta"), [(real_type, 1), (complex_type, 2)])
def test_a_profile_holds_its_level(matrix, beta):
    rng = np.random.default_rng(0)
    deviations = (half := rng.uniform(0.3, 1.5, (30, 30))) + half.T
    top = rs.largest_eigenvalue(matrix, {P: deviations})
    noise = rng.normal(size=(3000, 30, 30, beta)) @ np.array([1, 1j][:beta])
    found = np.linalg.eigvalsh(deviations * (noise + noise.conj().mT) / np.sqrt(60 * beta))[:, -1]
    assert top.beta == beta and np.mean(found > top.isf(0.05)) == pytest.approx(0.05, abs=0.02)


def test_the_largest_eigenvalue_of_a_random_graph_is_that_of_furedi_and_komlos():
    graph = rs.bernoulli_matrix("B", p, p, "3/10", symmetric=True)
    top = rs.largest_eigenvalue(graph - rs.diagonal_part(graph), {p: 2000})
    assert top.beta is None and (top.centre, top.var()) == pytest.approx((1999 * 0.3 + 0.7, 2 * 0.21), abs=2e-3)


@pytest.mark.parametrize("kind", ["adjacency", "centred", "modularity"])
def test_a_block_model_holds_its_level(kind):
    """The mean makes a normal spike, and so do the communities. Without them there is a Tracy-Widom edge."""
    graph, chances = rs.bernoulli_matrix("B", p, p, P, symmetric=True), blocks([[0.49, 0.04], [0.04, 0.36]], 20, 20)
    upper = np.triu(np.random.default_rng(0).random((3000, 40, 40)) < chances)
    drawn = 1.0 * (upper | upper.mT)
    degrees, hollow = drawn.sum(axis=2, keepdims=True), drawn * (1 - np.eye(40))
    matrix, draws = {
        "adjacency": (graph - rs.diagonal_part(graph), hollow),
        "centred": (graph - rs.diagonal_part(graph) - P, hollow - chances),
        "modularity": (
            graph - graph * ONES * graph / rs.dot(rs.ones(p), graph * rs.ones(p)),
            drawn - degrees * degrees.mT / degrees.sum(axis=1, keepdims=True),
        ),
    }[kind]
    top, found = rs.largest_eigenvalue(matrix, {P: chances}), np.linalg.eigvalsh(draws)[:, -1]
    assert top.beta == (1 if kind == "centred" else None)
    assert np.mean(found > top.isf(0.05)) == pytest.approx(0.05, abs=0.02)


def test_a_mask_moves_the_edge_as_its_kurtosis_does():
    X, R = rs.hadamard(rs.bernoulli_matrix("B", p, n, "3/4"), Z), rs.iid_matrix("R", p, n, kurtosis=1)
    masked, plain = (rs.largest_eigenvalue(matrix / n, SIZES) for matrix in (X * X.T, 3 * R * R.T / 4))
    assert (masked.centre, masked.scale) == pytest.approx((plain.centre, plain.scale), rel=1e-7)


def test_a_pivot_that_vanishes_by_the_order_of_elimination_is_no_spike():
    first, second = rs.wishart("W", n, I), rs.wishart("V", k, I)
    top = rs.largest_eigenvalue(first * (first + second).inv(), {p: 20, n: 40, k: 60})
    assert top.centre == pytest.approx((np.sqrt(0.4 * 0.8) + np.sqrt(0.2 * 0.6)) ** 2)


def test_a_weak_spike_inside_an_array_is_taken():
    mean = np.full((30, 60), 0.5 / 1800**0.5)
    data = mean + np.random.default_rng(0).normal(size=(3000, 30, 60)) / 60**0.5
    level = np.mean(np.linalg.eigvalsh(data @ data.mT)[:, -1] > rs.largest_eigenvalue(shifted, {M: mean}).isf(0.05))
    assert level == pytest.approx(0.05, abs=0.02)


def test_above_the_threshold_the_law_is_normal():
    top = rs.largest_eigenvalue(spiked, SIZES | {v: E1 * 2})
    assert top.beta is None and top.scale == pytest.approx(np.sqrt(2 * 25 * (1 - 0.5 / 16) / 120), rel=1e-11)
    root = np.sqrt(1 + 4 * E1)
    found = np.linalg.eigvalsh(root * covariances(np.random.default_rng(0), 120) * root.T)[:, -1]
    assert top.cdf(np.quantile(found, [0.1, 0.5, 0.9])) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)


def test_centring_the_data_costs_one_degree_of_freedom():
    ones = rs.ones(n)
    centred = rs.largest_eigenvalue(Z * (sp.Identity(n) - ones * ones.T / n) * Z.T / n, SIZES)
    fewer = rs.largest_eigenvalue(rs.wishart("W", n - 1, I) / n, SIZES)
    assert centred.centre == pytest.approx(fewer.centre, abs=0.002 * fewer.scale)


@pytest.mark.parametrize(
    ("matrix", "values", "message"),
    [
        (S, SIZES | {C: "lognormal(0, 1)"}, "unbounded"),
        (S, {p: 60, n: 6000, C: "beta(1, 8)"}, "end of a law"),
        (-white, {p: 60, n: 60}, "hard edge"),
        (-white, {p: 60, n: 30}, "atom at 0"),
        (S, {n: 2000, C: np.r_[4, np.ones(999)]}, "write them with vectors"),
        (S, {n: 2000, C: np.r_[1.707, np.ones(999)]}, "write them with vectors"),
        (spiked, SIZES | {v: E1 * 0.8}, "too near its threshold"),
        (spiked, SIZES | {v: E1}, "too near its threshold"),
        (wigner * wigner, {p: 60}, "second edge"),
        (skew * skew.T, {p: 60}, "repeated"),
        (wigner + sp.I * skew / 4, {p: 60}, "too nearly real"),
        (Z * rs.diagonal("D", n, "uniform(1, 2)") * Z.T / n, SIZES, "hides the Tracy-Widom scale"),
        ((R := rs.iid_matrix("R", p, n, entries="student(3)")) * R.T / n, SIZES, "no moment of order 4"),
        ((R := rs.iid_matrix("R", p, n, entries="student(5)")) * R.T / n, SIZES, "a single entry"),
        (rs.bernoulli_matrix("B", p, p, "1/9", symmetric=True) - ONES / 9, {p: 100}, "the whole edge moves"),
        (white - rs.diagonal_part(white), SIZES, "not independent"),
        (gram + v * v.T, {V: np.ones((60, 120)), v: E1}, "too near its threshold"),
        (real_type, {P: blocks([[1, 0], [0, 1]], 30, 30)}, "separate parts"),
        (complex_type, {P: blocks([[1, 0.05], [0.05, 1]], 30, 30)}, "too inhomogeneous"),
        (real_type, {P: 1 + 0.6 * np.eye(60)}, "too inhomogeneous"),
        (gram, {V: np.sqrt(1 + 0.7 * E1) * np.ones(120)}, "write them with vectors"),
        (shifted, {M: np.full((30, 60), 0.9 / 1800**0.5)}, "write them with vectors"),
        (white, {p: 60}, "n has no value"),
    ],
)
def test_refusals(matrix, values, message):
    with pytest.raises(rs.RmtsymError, match=message):
        rs.largest_eigenvalue(matrix, values)


def test_the_shift_from_the_bias_is_the_halving_at_no_kurtosis():
    kappa = sp.Symbol("kappa")
    R = rs.iid_matrix("R", p, n, kurtosis=kappa)
    gaussian, plain, signs = (
        rs.largest_eigenvalue(matrix, SIZES | more)
        for matrix, more in ((white, {}), (R * R.T / n, {kappa: 0}), (R * R.T / n, {kappa: -2}))
    )
    assert plain.centre == pytest.approx(gaussian.centre, abs=1e-3 * gaussian.scale)
    data = np.random.default_rng(0).choice([-1.0, 1.0], size=(600, 60, 120))
    assert np.linalg.eigvalsh(data @ data.mT / 120)[:, -1].mean() == pytest.approx(signs.mean(), abs=0.25 * signs.scale)


def test_a_sample_covariance_is_a_wishart_matrix():
    found = rs.largest_eigenvalue(rs.sample("x", n + 1, v, I).covariance, SIZES | {v: E1})
    assert found.centre == pytest.approx(rs.largest_eigenvalue(white, SIZES).centre, rel=1e-13)


def test_a_claim_can_hold_and_can_fail():
    d = rs.Derivation("top")
    d.check_largest_eigenvalue(white, {p: 10, n: 20}, budget=1500)
    # Without the halving, the centre is a third of a scale too high at this size.
    d.check_largest_eigenvalue(wigner, {p: 8}, tolerance=0.04, budget=1500)
    assert [result.verdict for result in d.verify()][:3] == ["confirmed", "confirmed", "refuted"]
