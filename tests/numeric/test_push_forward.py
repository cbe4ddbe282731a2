import numpy as np
import pytest
import sympy as sp

import rmtsym as rs
from rmtsym.numeric.spectra import general

p, n = sp.symbols("p n", positive=True, integer=True)
Z, Y, G, H = (rs.gaussian_matrix(name, p, size) for name, size in zip("ZYGH", (n, n, p, p), strict=True))
S, S2, ONE, C = Z * Z.T / n, Y * Y.T / n, sp.Identity(p), rs.covariance("C", p)
W, W2 = (G + G.T) / sp.sqrt(2 * p), (H + H.T) / sp.sqrt(2 * p)


def test_two_branches_add_up():
    law, base = rs.spectrum(S * S - 2 * S, {p: 100, n: 400}), rs.SampleCovariance(1, "1/4")
    assert law.support() == [pytest.approx((-1, 9 / 16), rel=1e-15)]
    assert [str(end) for end in law.support(25)[0]] == ["-1." + "0" * 24, "0.5625" + "0" * 21]
    y = np.array([-0.99, -0.75, -0.2, 0.5])
    root = np.sqrt(1 + y)
    np.testing.assert_allclose(law.density(y), (base.density(1 - root) + base.density(1 + root)) / (2 * root), 1e-12)
    np.testing.assert_allclose(law.cdf(y), base.cdf(1 + root) - base.cdf(1 - root), 1e-12)
    np.testing.assert_allclose(law.stieltjes(y).imag, np.pi * law.density(y), 1e-12)
    assert law.density(-1) == np.inf and law.cdf([-1, 9 / 16]).tolist() == [0, 1]
    assert "f(A)" in repr(law) and "f(A)" in str(law.steps)


def test_the_cube_of_a_wigner_matrix():
    law = rs.spectrum(W**3, {p: 10})
    assert law.support() == [(-8, 8)] and law.density(0) == np.inf
    assert str(law.density(1, 30)) == str((sp.sqrt(3) / (6 * sp.pi)).evalf(30)).rstrip("0")
    assert law.density(1e-30) == pytest.approx(1e20 / (3 * np.pi), rel=1e-13)
    assert law.cdf(law.quantile([0.1, 0.9])) == pytest.approx([0.1, 0.9])


def test_the_square_of_a_wigner_matrix_is_a_wishart_matrix():
    law, base, z = rs.spectrum(W * W, {p: 10}), rs.SampleCovariance(1, 1), np.array([-1, 1, 2 + 1j, 4, 5, 1e9j])
    np.testing.assert_allclose(law.stieltjes(z), base.stieltjes(z), 1e-12)
    assert law.cdf(1, 25) == base.cdf(1, 25)


def test_branches_that_meet_off_the_support():
    # m(0) is the second inverse moment of Marchenko and Pastur's law for the square, and its mean for the inverse.
    square, inverse = (rs.spectrum(matrix, {p: 100, n: 200}) for matrix in (S * S, S.inv()))
    assert square.stieltjes([0, 1e-20]) == pytest.approx([8, 8], rel=1e-12)
    assert str(square.stieltjes(0, 20).real) == "8." + "0" * 19
    assert inverse.stieltjes(0) == pytest.approx(1, rel=1e-12)


def test_atoms_and_unbounded_laws():
    law = rs.spectrum(S * (S + 2 * ONE).inv() + ONE, {p: 100, n: 25})
    assert law.atoms() == [(1, 0.75)] and law.support() == [pytest.approx((4 / 3, 20 / 11))]
    assert law.cdf([1, 1.2, 2]) == pytest.approx([0.75, 0.75, 1])
    A, values = rs.sqrt(C) * S * rs.sqrt(C), {p: 100, n: 200, C: "exponential(1)"}
    law, base = rs.spectrum(A - A * A, values), rs.spectrum(A, values)
    assert law.support() == [(-np.inf, 0.25)] and law.cdf(-6) == pytest.approx(1 - base.cdf(3))


@pytest.mark.parametrize(
    "matrix", [(S + W) * (S + W) - S - W, S**2 + S.inv(), (W * W + ONE).inv() * W, (S - ONE) ** 4, Z * Z.T * S / n]
)
def test_against_draws(matrix):
    values = {p: 200, n: 400}
    eigenvalues = np.linalg.eigvalsh(rs.draw(matrix, values, 2, 0)).ravel()
    levels = [0.1, 0.4, 0.7, 0.95]
    np.testing.assert_allclose(rs.spectrum(matrix, values).cdf(np.quantile(eigenvalues, levels)), levels, atol=0.015)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ((S - ONE).inv(), "singular"),
        ((W + ONE) ** 10**4, "degree"),
        (W**6 + W2**5 + S**4, "73 unknowns"),
        (W**16 * W2**16 * W**16 + S, "blocks"),
    ],
)
def test_refusals(matrix, cause):
    with pytest.raises(rs.NotComputable, match=cause):
        rs.spectrum(matrix, {p: 100, n: 200}).support()


def test_the_search_for_edges_is_bounded(monkeypatch):
    monkeypatch.setattr(general, "_SURVEY_WORK", 1e4)
    law = rs.spectrum(S * (S + S2).inv(), {p: 100, n: 70})
    with pytest.raises(rs.NotComputable, match="bound on work"):
        law.support()
    assert law.stieltjes(0.5 + 1j).imag > 0
