"""Limits with variance profiles, against iterations in NumPy and against the engine that has no profiles."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import brentq

import rmtsym as rs
from rmtsym.numeric.fixed_point.krylov import gmres

p, n = sp.symbols("p n", positive=True, integer=True)
lam, theta = sp.symbols("lambda theta", positive=True)
I, V, A, R = sp.Identity(p), rs.matrix("V", p, n), rs.matrix("A", p, n), rs.symmetric("R", p)
Z, G, v, j = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p), rs.vector("v", p), rs.vector("j", n)
X, W = rs.hadamard(V, Z), rs.hadamard(R, G + G.T) / sp.sqrt(2 * p)
S = X * X.T / n
Q = (S + lam * I).inv()
RNG = np.random.default_rng(0)
DEVIATIONS, MEANS = RNG.uniform(0, 2, (20, 30)), RNG.normal(size=(20, 30)) / 5
SYMMETRIC, VECTOR = 1 + np.add.outer(*[np.linspace(0, 1, 20) ** 2] * 2), np.linspace(0, 0.4, 20)
AT = {V: DEVIATIONS, A: MEANS, R: SYMMETRIC, v: VECTOR, lam: 0.3}


def resolvent(z, deviations=DEVIATIONS, means=0 * MEANS):
    """The limit of (Y Y' - z)^-1, from that of the Hermitian matrix [[0, Y], [Y', 0]] by damped iteration."""
    rows, cols = deviations.shape
    variances, found = deviations**2 / cols, np.eye(rows + cols) * (1j if np.imag(z) else 1)
    for _ in range(600):
        g = np.diag(found)
        left, right = np.diag(variances @ g[rows:] - z), np.diag(1 + g[:rows] @ variances)
        found = (found + np.linalg.inv(np.block([[left, means], [-means.T, right]]))) / 2
    return found[:rows, :rows]


def wigner(z):
    g = np.zeros(20)
    for _ in range(3000):
        g = -1 / (z + SYMMETRIC**2 @ g / 20)
    return g


@pytest.mark.parametrize("entries", [{}, {"field": "complex"}, {"entries": "rademacher"}], ids=str)
def test_traces_and_forms_beside_a_mean(entries):
    noise = (rs.iid_matrix if "entries" in entries else rs.gaussian_matrix)("Z", p, n, **entries)
    Y = A + rs.hadamard(V, noise) / sp.sqrt(n)
    inverse, expected = (Y * Y.adjoint() + lam * I).inv(), resolvent(-0.3, means=MEANS)
    found = rs.evaluate(rs.equivalent([rs.tr(R * inverse) / p, rs.dot(v, inverse * v)]), AT)
    assert found == pytest.approx([np.trace(SYMMETRIC @ expected) / 20, VECTOR @ expected @ VECTOR], rel=1e-12)


def test_a_log_det_is_the_integral_of_the_trace():
    nodes, weights = np.polynomial.legendre.leggauss(8)
    integral = sum(w * np.trace(resolvent(-1.5 - x / 2)) for x, w in zip(nodes, weights, strict=True)) / 40
    ends = rs.evaluate(rs.equivalent(rs.logdet(S + lam * I) / p), AT | {lam: [1, 2]})
    assert ends[1] - ends[0] == pytest.approx(integral, rel=1e-10)


def test_a_profile_of_rank_one_is_a_separable_covariance():
    C, T, noise = rs.covariance("C", p), rs.covariance("T", n), rs.gaussian("e", 0, sp.Identity(n))

    def scalars(x):
        gram = x * x.T / n + lam * I
        error = gram.inv() * x * (x.T * v + noise) / n - v
        return rs.equivalent([rs.dot(error, error), rs.logdet(gram) / p, rs.tr(gram.inv() * C * gram.inv()) / p])

    rows, cols = np.array([1, 3]), np.array([1, 2, 2, 5])
    values = {V: np.outer(rows, cols), C: rows**2, T: cols**2, v: [1, 2], lam: "1/3"}
    ours, theirs = (rs.evaluate(scalars(x), values, digits=25) for x in (X, rs.sqrt(C) * Z * rs.sqrt(T)))
    assert list(map(str, ours)) == list(map(str, theirs))
    law, other = rs.spectrum(S, values), rs.spectrum(rs.sqrt(C) * Z * T * Z.T * rs.sqrt(C) / n, values)
    assert law.support(digits=20) == other.support(digits=20)
    assert law.cdf([3, 40]) == pytest.approx(other.cdf([3, 40]), abs=1e-10)


def test_the_printed_equations_hold_at_the_fixed_point():
    limit = rs.equivalent(rs.tr(Q) / p).rename(d_1="g")
    unknowns, named = limit.fixed_point(AT), {line.lhs: line.rhs for line in limit.definitions}
    assert [str(x) for x in unknowns] == ["g", "d_2"]
    for line in limit.equations:
        assert rs.evaluate(line.rhs.xreplace(named), AT | unknowns) == pytest.approx(unknowns[line.lhs], rel=1e-12)
    assert rs.evaluate(limit.value.xreplace(named), AT | unknowns) == pytest.approx(np.trace(resolvent(-0.3)) / 20)


def test_the_density_and_the_transform():
    law = rs.spectrum(S, AT)
    assert law.stieltjes(1 + 0.5j) == pytest.approx(np.trace(resolvent(1 + 0.5j)) / 20, rel=1e-12)
    expected = np.trace(resolvent(1.5 + 1e-13j)).imag / (20 * np.pi)
    assert law.density([-1, 1.5, 9]) == pytest.approx([0, expected, 0], rel=1e-10)


def test_columns_of_zeros_give_an_atom():
    """Next to it, the unknowns of the other columns are far smaller than theirs."""
    deviations = DEVIATIONS * (np.arange(30) < 10)
    law = rs.spectrum(S, {V: deviations})
    assert law.density(0) == 0
    assert law.stieltjes(1e-7) == pytest.approx(-0.5e7, rel=1e-5)
    assert law.atoms() == [(0, pytest.approx(0.5))]


def test_a_hard_edge_has_an_infinite_density():
    assert rs.spectrum(S, {V: [[1, 1], [1, 0]]}).density(0) == np.inf


def test_the_spike_of_a_matrix_of_wigner_type():
    spikes = rs.spikes(W + theta * v * v.T)
    place = brentq(lambda z: 1 + 6 * VECTOR**2 @ wigner(z), 5, 20, xtol=1e-14)
    slope = VECTOR**2 @ wigner(place + 1e-9j).imag * 1e9
    found = rs.evaluate([spikes.location(), spikes.overlap(v)], AT | {theta: 6})
    assert found == pytest.approx([place, 1 / (36 * slope * VECTOR @ VECTOR)], rel=1e-10)
    edge, threshold = rs.evaluate([spikes.edge(), spikes.threshold(theta)], AT | {theta: 1})
    assert edge == pytest.approx(rs.spectrum(W, AT).support()[0][1], rel=1e-13)
    assert threshold == pytest.approx(-1 / (VECTOR**2 @ wigner(edge + 1e-5)), rel=1e-2)


def test_singular_vectors_agree_with_a_separable_covariance():
    C, values = rs.covariance("C", p), {V: [[1] * 4, [2] * 4], "C": [1, 4], v: [1, 1], j: [1, -1] * 2, theta: 3}
    found = []
    for noise in (X, rs.sqrt(C) * Z):
        Y = theta * v * j.T + noise
        spikes = rs.spikes(Y * Y.T / n)
        found.append(rs.evaluate([spikes.location(), spikes.right_overlap(j), spikes.threshold(theta)], values, 20))
    assert found[0] == found[1]


def test_an_unknown_that_cancels_does_not_stop_newton_short():
    U, Y = rs.iid_matrix("U", p, n, "uniform"), rs.gaussian_matrix("Y", p, n, field="complex")
    crosses = [(Z + noise) * (Z + Y).adjoint() / n for noise in (rs.hadamard(V, U), U)]
    values = {V: np.ones((20, 40)), v: VECTOR}
    ours, theirs = (rs.evaluate(rs.spikes(x + x.adjoint() + 9 * v * v.T).location(), values) for x in crosses)
    assert ours == pytest.approx(theirs, rel=1e-12)


def test_gmres():
    matrices, rights = np.eye(30) + RNG.normal(size=(3, 30, 30)) / 10, RNG.normal(size=(3, 30)) * [[1], [0], [1j]]
    found = gmres(lambda x: (matrices @ x[..., None])[..., 0], rights, np.full(3, 1e-13))
    assert found == pytest.approx(np.linalg.solve(matrices, rights[..., None])[..., 0], abs=1e-11)


BAND = np.eye(200) + np.eye(200, k=1) + np.eye(200, k=-1)
REFUSED = {
    "in the bulk": (lambda: rs.tr((S - I).inv()) / p, AT, "is unbounded"),
    "in the disc": (lambda: rs.tr((rs.hadamard(R, G) / sp.sqrt(p) - I).inv()) / p, AT, "is unbounded"),
    "thin": (lambda: rs.tr((W + 9 * I).inv()) / p, {R: BAND}, "too thin"),
    "cancels": (lambda: rs.tr(S) - rs.tr(V * V.T) / n, AT, "cancels"),
    "a law": (lambda: rs.tr(R * Q) / p, AT | {R: "uniform(1, 2)"}, "given as a law"),
    "dependent": (lambda: rs.tr(rs.hadamard(R, Z * Z.T)) / p**2 + rs.tr(Q), AT, "not independent"),
    "Haar": (lambda: rs.tr((S + rs.haar("U", p) + 3 * I).inv()) / p, AT, "Haar matrix, beside a variance profile"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_equivalents(name):
    scalar, values, reason = REFUSED[name]
    with pytest.raises(rs.NotComputable, match=reason):
        rs.evaluate(rs.equivalent(scalar()), values)


def test_refused_spectra():
    with pytest.raises(rs.NotComputable, match="written as a Hermitian one"):
        rs.spectrum(rs.hadamard(R, G), AT)
    with pytest.raises(rs.NotComputable, match="moment of order 4"):
        heavy = rs.hadamard(V, rs.iid_matrix("H", p, n, "student(3)"))
        rs.spikes(heavy * heavy.T / n + v * v.T)
