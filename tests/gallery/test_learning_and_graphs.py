"""The derived results of chapters 4 to 7 against the textbook's formulas, which are typed in here."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import rmtsym as rs

from .test_spectra_and_inference import Z, fixed_point, run, stated


def test_alpha_beta_kernel():
    file, t, c = run("alpha-beta-kernel"), np.array([0.5, 1.5]), 1
    law = rs.spectrum(file.K - rs.diagonal_part(file.K), file.values)
    # The book leaves in the shift alpha tr C/p of the diagonal.
    wigner = 0.5**2 * 2 * np.mean(t**2) ** 2 / c
    m = fixed_point(lambda m: 1 / (-Z - 3 + 3 * np.mean(t / (1 + 3 * m * t / c)) - wigner * m), 1j)
    assert law.stieltjes(Z) == pytest.approx(m)


def test_scaling_kernel():
    file, a1 = run("scaling-kernel"), np.sqrt(2 / np.pi)
    m = fixed_point(lambda m: -1 / (Z + a1**2 * m / (1 + a1 * m) + (1 - a1**2) * m), 1j)
    assert rs.spectrum(file.K, file.values).stieltjes(Z) == pytest.approx(m)


def test_punctured_kernel():
    file = run("punctured-kernel")
    c, rho = file.c, file.rho
    quartic = rho**4 + 2 * rho**3 + (1 - c / file.epsilon) * rho**2 - 2 * c * rho - c
    assert sp.cancel(stated("punctured-kernel")["zeta"] - quartic / (rho * (1 + rho) ** 3)) == 0


def test_gradient_descent():
    file, c, norm2, time = run("gradient-descent"), 2 / 3, 2, 1.5
    spike, edges = c + 1 + norm2 + c / norm2, ((1 - c**0.5) ** 2, (1 + c**0.5) ** 2)

    def bulk(f):
        return integrate.quad(f, *edges, weight="alg", wvar=(0.5, 0.5))[0] / (2 * np.pi)

    def along_the_mean(power):
        def f(x):
            return ((1 - np.exp(-time * x)) / x) ** power

        return bulk(lambda x: f(x) / (spike - x)) + (norm2**2 - c) / norm2 * f(spike)

    variance = (norm2 + c) / norm2 * along_the_mean(2) + 0.3**2 * bulk(lambda x: np.exp(-2 * time * x) / (c * x))
    found = rs.evaluate(file.error.result, file.values(60, time))
    assert found == pytest.approx(stats.norm.sf(along_the_mean(1) / variance**0.5))


def test_echo_state():
    sigma, eta, delay = 0.6, 0.3, 2
    limit = (1 / 2) / (1 + (1 - sigma**2) * sigma ** (2 * delay) / eta**2)
    coarse, fine = (run("echo-state").theory(p, sigma, eta, delay) for p in (24, 48))
    assert 2 * fine - coarse == pytest.approx(limit, rel=1e-3)


def test_fourier_features():
    file, ridge = run("fourier-features"), 0.05
    X, y, n, N = file.points, file.labels, 200, 75
    scales = np.exp(-np.sum(X**2, axis=0) / 2)
    kernels = np.array([f(X.T @ X) * np.outer(scales, scales) for f in (np.cosh, np.sinh)])
    delta = np.ones(2)
    for _ in range(60):
        Q = np.linalg.inv(N / n * np.tensordot(1 / (1 + delta), kernels, 1) + ridge * np.eye(n))
        delta = np.einsum("aij,ij->a", kernels, Q) / n
    products = Q @ kernels
    feedback = np.eye(2) - N / n**2 * np.einsum("aij,bji->ab", products, products) / (1 + delta) ** 2
    noise = (
        np.einsum("aij,ij->a", products, Q) / n / (1 + delta) ** 2 @ np.linalg.solve(feedback, kernels @ Q @ y @ Q @ y)
    )
    expected = ridge**2 / n * (y @ Q @ Q @ y + N / n * noise)
    assert rs.evaluate(file.error, {file.X: X, file.y: y, file.N: N, file.ridge: ridge}) == pytest.approx(
        expected, 1e-5
    )


def test_block_model_and_its_modularity_matrix():
    file = run("block-model")
    q, theta, ones = file.q, file.theta, file.ones
    assert sp.cancel(file.zeta - (1 - q * (1 - q) / theta**2)) == 0
    assert sp.cancel(file.spike - (theta + q * (1 - q) / theta)) == 0
    degrees = (graph := file.A - rs.diagonal_part(file.A)) * ones
    modularity = rs.spikes((graph - degrees * degrees.T / rs.dot(degrees, ones)) / sp.sqrt(file.n))
    found = rs.evaluate([modularity.location(), modularity.overlap(file.j)], {file.j: [1, -1] * 200, q: 0.4, theta: 1})
    # Without loops, every eigenvalue is lower by q/sqrt(n).
    assert found == pytest.approx([1.24 - 0.4 / 20, 0.76])


def test_corrected_block_model():
    file, q = run("corrected-block-model"), np.array([0.4, 0.8])

    def resolvent(g):
        return 1 / (-Z * q.mean() - g[0] + g[1] * q)

    g = fixed_point(lambda g: np.array([resolvent(g).mean(), (q * resolvent(g)).mean()]), np.array([1j, 0.6j]))
    # Terms of the order 1/sqrt(n) are kept: the diagonal, and the classes' part in the variances.
    assert rs.spectrum(file.L, file.values).stieltjes(Z) == pytest.approx(q.mean() * g[0], rel=0.05)


def test_sparse_graph():
    file = run("sparse-graph")
    assert [sp.expand(2 * rate) for rate in file.growth] == [file.a + file.b, file.a - file.b]
