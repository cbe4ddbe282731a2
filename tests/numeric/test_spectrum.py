import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.linalg import toeplitz

import rmtsym as rs

p, n, k = sp.symbols("p n k", positive=True, integer=True)
C, T, B = rs.covariance("C", p), rs.covariance("T", n), rs.symmetric("B", p)
Z, Y, G, H = (rs.gaussian_matrix(name, p, size) for name, size in zip("ZYGH", (n, k, p, p), strict=True))
X, S, S2 = rs.sqrt(C) * Z, Z * Z.T / n, Y * Y.T / k
W, W2 = (G + G.T) / sp.sqrt(2 * p), (H + H.T) / sp.sqrt(2 * p)
SEPARABLE = X * T * X.T / n


@pytest.mark.parametrize("population", ["atoms([1, 3, 7])", "atoms([0, 1, 9])", "uniform(1, 3)", "exponential(1)"])
@pytest.mark.parametrize("samples", [600, 60, 30])
def test_the_two_solvers_agree(population, samples):
    general = rs.spectrum(SEPARABLE, {p: 60, n: samples, C: population, T: 1})
    fast, x = rs.SampleCovariance(population, sp.Rational(60, samples)), np.linspace(-0.05, 12, 50)
    np.testing.assert_allclose(general.support(), fast.support(), rtol=1e-12)
    np.testing.assert_allclose(general.atoms(), fast.atoms(), rtol=1e-11)
    np.testing.assert_allclose(general.density(x), fast.density(x), atol=1e-11)
    np.testing.assert_allclose(general.cdf(x), fast.cdf(x), atol=1e-9)
    np.testing.assert_allclose(general.stieltjes(x + 0.01j), fast.stieltjes(x + 0.01j), rtol=1e-11)


def test_the_two_solvers_agree_to_many_digits():
    general = rs.spectrum(SEPARABLE, {p: 60, n: 40, C: "atoms([1, 30])", T: 1})
    fast = rs.SampleCovariance("atoms([1, 30])", "3/2")
    assert general.support(30) == fast.support(30) and general.atoms(30) == fast.atoms(30)
    assert general.density(20, 30) == fast.density(20, 30) and general.cdf(20, 18) == fast.cdf(20, 18)


def test_known_laws():
    assert rs.spectrum(W).support() == [(-2, 2)]
    assert rs.spectrum(W).density(0) == pytest.approx(1 / np.pi)
    edge = sp.sqrt((11 + 5 * sp.sqrt(5)) / 2)
    assert str(rs.spectrum(W * W2 + W2 * W, {p: 100}).support(30)[0][1]) == str(edge.evalf(30))
    # Fuss and Catalan's law, and Wachter's.
    assert rs.spectrum(S * S2, {p: 50, n: 50, k: 50}).support() == [pytest.approx((0, 27 / 4))]
    h = (1 / 2 + 1 / 3 - 1 / 6) ** 0.5
    edges = ((1 - h) * 1.5) ** 2, ((1 + h) * 1.5) ** 2
    assert rs.spectrum(S * S2.inv(), {p: 50, n: 100, k: 150}).support() == [pytest.approx(edges, rel=1e-13)]


def test_atoms_and_hard_edges_away_from_zero():
    law = rs.spectrum(S + B, {n: 20, B: np.repeat([-3, 3], 50)})
    assert law.atoms() == [pytest.approx((-3, 0.3)), pytest.approx((3, 0.3))]
    assert law.cdf([-3, 2]) == pytest.approx([0.3, 0.5], abs=1e-12)
    assert rs.spectrum(S + B, {p: 9, n: 9, B: 3}).support() == [pytest.approx((3, 7), rel=1e-14)]
    manova = rs.spectrum(S * (S + S2).inv(), {p: 200, n: 100, k: 150})
    assert manova.atoms() == [pytest.approx((0, 0.5)), pytest.approx((1, 0.25))]


def test_every_piece_of_the_support_is_found():
    tiny = rs.Blocks([1, 1e-8, 50], [10**6 - 2, 1, 1])
    assert len(rs.spectrum(SEPARABLE, {n: 4 * 10**6, C: tiny, T: 1}).support()) == 3
    # The gap of this deformed semicircle is about 1e-9 wide.
    entries = np.repeat([-1.000001, 1.000001], 5)
    assert len(rs.spectrum(W + B + S / 10**9, {n: 10, B: entries}).support()) == 2


def test_matrices_that_do_not_commute():
    values = {n: 60, C: toeplitz(0.7 ** np.arange(20)), B: np.repeat([0.0, 3.0], 10)}
    large = {n: 600, C: np.kron(np.eye(10), values[C]), B: np.tile(values[B], 10)}
    eigenvalues = np.linalg.eigvalsh(rs.draw(X * X.T / n + B, large, 4, 0))
    x = np.linspace(0, 9, 19)
    simulated = (eigenvalues.reshape(-1, 1) <= x).mean(axis=0)
    np.testing.assert_allclose(rs.spectrum(X * X.T / n + B, values).cdf(x), simulated, atol=0.012)


def test_the_inverse_map_is_derived():
    law = rs.spectrum(3 * sp.Identity(p) - 2 * X * X.T / n, {n: 20, C: toeplitz(0.5 ** np.arange(10))})
    ((lower, upper),) = rs.SampleCovariance(np.linalg.eigvalsh(toeplitz(0.5 ** np.arange(10))), "1/2").support()
    assert law.support() == [pytest.approx((3 - 2 * upper, 3 - 2 * lower))]
    assert float(law.support(20)[0][0]) == pytest.approx(3 - 2 * upper)
    assert "solved for" in str(law.steps) and len(rs.spectrum(SEPARABLE).equations) == 2


@pytest.mark.parametrize(
    ("matrix", "values", "cause"),
    [
        (Z, {}, "square"),
        (S, {p: 10}, "n has no value"),
        (G / sp.sqrt(p), {p: 100}, "real"),
        ((2 * G + G.T) / sp.sqrt(p), {p: 100}, "not real"),
        (S * S2.inv(), {p: 100, n: 200, k: 50}, "singular"),
        (S + rs.tr(G) / sp.sqrt(p) * sp.Identity(p), {p: 100, n: 200}, "stays random"),
        (rs.wishart("W", n, C - sp.Identity(p)) / n, {C: [0.5, 3], n: 4}, "negative eigenvalue"),
    ],
)
def test_refusals(matrix, values, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.spectrum(matrix, values).support()


@pytest.mark.parametrize(
    ("rare", "weight", "samples"),
    [
        ("100", "1e-12", 200),
        ("100", "1e-16", 200),
        ("1e-9", "1e-14", 200),
        ("1.5001", "1e-14", 200),  # 3e-8 from the edge
        ("0", "1e-12", 200),
        ("50", "1e-15", 25),
    ],
)
def test_a_piece_of_any_weight_is_found(rare, weight, samples):
    # Two Wishart matrices add up to one, whose support the inverse map gives.
    population = f"atoms([1, {rare}], [1 - {weight}, {weight}])"
    both = (rs.wishart("W", n, C) + rs.wishart("V", k, C)) / (n + k)
    law = rs.spectrum(both, {p: 100, n: samples, k: samples, C: population})
    known = rs.SampleCovariance(population, sp.Rational(50, samples))
    assert len(known.support()) + len(known.atoms()) >= 2
    np.testing.assert_allclose(law.support(), known.support(), rtol=1e-12)
    np.testing.assert_allclose(law.atoms(), known.atoms(), rtol=1e-6)


def test_light_pieces_of_other_origins():
    # One eigenvalue t of T gives a spike at t (1 + c E[s/(t - s)]) of the n x n matrix, scaled as that is.
    light = {p: 100, n: 200, T: "atoms([1, 100], [1 - 1e-14, 1e-14])"}
    assert rs.spectrum(SEPARABLE, light | {C: 1}).support()[1] == pytest.approx([50 + 100 / 99] * 2, rel=1e-6)
    assert len(rs.spectrum(SEPARABLE, light | {C: "uniform(1, 2)"}).support()) == 2
    # A few columns among many: a spike of strength 20 over the free sum, which has R(g) = g + 1/(1 - g).
    few = rs.spectrum(S + W + 20 * Y * Y.T / p, {p: 10**14, n: 10**14, k: 1})
    assert few.support()[1] == pytest.approx([20 + 1 / 20 + 20 / 19] * 2, rel=1e-6)
    twins = "atoms([1, 50, 50.00000224], [1 - 2e-15, 1e-15, 1e-15])"
    found = rs.spectrum(SEPARABLE, {p: 1, n: 4, C: twins, T: 1}).support()
    np.testing.assert_allclose(found, rs.SampleCovariance(twins, "1/4").support(), rtol=1e-12)


@pytest.mark.parametrize("weight", ["1e-24", "1e-60"])
def test_a_piece_too_light_to_resolve_is_refused(weight):
    with pytest.raises(rs.NotComputable, match=r"near 100\.505.* too light"):
        rs.spectrum(SEPARABLE, {p: 1, n: 2, C: f"atoms([1, 100], [1 - {weight}, {weight}])", T: 1}).support()


@pytest.mark.parametrize(("first", "second", "atoms"), [(50, 70, [(1, 0.4)]), (70, 50, [(0, 2 / 7), (1, 2 / 7)])])
def test_canonical_correlations_of_more_variables_than_samples(first, second, atoms):
    other = rs.gaussian_matrix("U", k, n)
    matrix = (Z * Z.T).inv() * Z * other.T * (other * other.T).inv() * other * Z.T
    law = rs.spectrum(matrix, {p: first, k: second, n: 100})
    # Wachter's edges.
    assert law.support() == [pytest.approx([(0.35**0.5 + sign * 0.15**0.5) ** 2 for sign in (-1, 1)], rel=1e-12)]
    np.testing.assert_allclose(law.atoms(), atoms, rtol=1e-11)


def test_a_stability_matrix_on_which_the_qr_iteration_stalls():
    # W^2 is a Wishart matrix of ratio 1, so the sum is one with weighted samples.
    known = rs.spectrum(Z * T * Z.T / p, {p: 1, T: [1, 0.5, 0.5]}).support()
    for size in (10, 60):
        np.testing.assert_allclose(rs.spectrum(W * W + S, {p: size, n: 2 * size}).support(), known, rtol=1e-12)


def test_a_projection_has_only_atoms():
    law = rs.spectrum(Z.T * (Z * Z.T).inv() * Z, {p: 30, n: 100})
    assert law.support() == [] and law.atoms() == [pytest.approx((0, 0.7)), pytest.approx((1, 0.3))]


def test_complex_hermitian_matrices():
    assert rs.spectrum(sp.I * (G - G.T) / sp.sqrt(2 * p), {p: 9}).support() == [(-2, 2)]
    assert rs.spectrum(W + sp.I * (H - H.T) / sp.sqrt(2 * p), {p: 9}).support() == [pytest.approx((-(8**0.5), 8**0.5))]
    data = rs.sqrt(C) * (Z + sp.I * rs.gaussian_matrix("V", p, n))
    law = rs.spectrum(data * data.T.subs(sp.I, -sp.I) / (2 * n), {p: 1, n: 4, C: "uniform(1, 3)"})
    np.testing.assert_allclose(law.support(), rs.SampleCovariance("uniform(1, 3)", "1/4").support(), rtol=1e-12)


theta = sp.Symbol("theta")


@pytest.mark.parametrize(
    ("matrix", "values"),
    [
        (W + sp.I * W2 / 2, {p: 9}),  # symmetric, and its eigenvalues fill an ellipse
        (W + theta * W2, {p: 9, theta: 0.5j}),
        (W + H / sp.sqrt(p) / 10**4, {p: 9}),
        (W + sp.sqrt(theta) * W2, {p: 9, theta: -0.25}),
        ((W + sp.I * W2 / 2) ** 2, {p: 9}),
        (S + sp.I * S2 / 9 + C, {p: 1, n: 2, k: 2, C: "uniform(1, 2)"}),
        ((C + theta * sp.Identity(p)) * W, {C: [1, 3], theta: -1.5}),
    ],
)
def test_eigenvalues_that_are_not_real_are_refused(matrix, values):
    with pytest.raises(rs.RmtsymError, match=r"real|Hermitian"):
        rs.spectrum(matrix, values).support()


def test_laws_pickle():
    for law in (rs.spectrum(S * S, {p: 1, n: 2}), rs.spectrum(S + W, {p: 1, n: 2}), rs.SampleCovariance([1, 2], 2)):
        assert law.support() == pickle.loads(pickle.dumps(law)).support()


def test_a_term_of_finite_rank_changes_nothing():
    vector = Z * rs.diagonal("D", n, "uniform(1, 2)") * rs.ones(n) / n
    values = {B: [-0.3, 0.15, -0.2], n: 6}
    expected = rs.spectrum(S + B, values).support()
    for size in (1, p**2):
        np.testing.assert_allclose(
            rs.spectrum(S + B + size * vector * vector.T, values).support(), expected, rtol=1e-11
        )
    spiked = rs.wishart("W", n, sp.Identity(p) + p**2 * rs.ones(p) * rs.ones(p).T) / n
    np.testing.assert_allclose(rs.spectrum(spiked + B, values).support(), expected, rtol=1e-11)


@pytest.mark.parametrize("factor", [0, 4e-16])
def test_a_random_term_whose_factor_vanishes(factor):
    law = rs.spectrum(theta * (X * X.T / n - C) + 3 * W, {theta: factor, C: [1, 2], n: 2})
    assert law.support() == [pytest.approx((-6, 6))]
    assert float(law.density(0, 20)) == pytest.approx(1 / (3 * np.pi))


def test_a_support_without_any_gap():
    first, second = rs.diagonal("s", n, "exponential(1)"), rs.diagonal("t", k, "gamma(2, 1)")
    law = rs.spectrum(Z * first * Z.T / n - Y * second * Y.T / k, {p: 1, n: 1, k: 1})
    assert law.support() == [(-np.inf, np.inf)]
