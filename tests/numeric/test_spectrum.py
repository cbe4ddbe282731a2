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
    ],
)
def test_refusals(matrix, values, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        rs.spectrum(matrix, values).support()
