"""Limits of complex data, other entries and Haar matrices, against known answers and plain NumPy."""

import numpy as np
import pytest
import sympy as sp
from scipy.stats import unitary_group

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
I, lam = sp.Identity(p), sp.Symbol("lambda", positive=True)
A, B, v = rs.covariance("A", p), rs.covariance("B", p), rs.vector("v", p)
C, s = rs.covariance("C", p, field="complex"), rs.vector("s", p, field="complex")
U, Z = rs.haar("U", p, field="complex"), rs.gaussian_matrix("Z", p, n, field="complex")
ROTATED = U * B * U.adjoint()


def limit(expr, values, digits=None):
    return rs.evaluate(rs.equivalent(expr), values, digits)


@pytest.mark.parametrize(
    ("matrix", "expected"), [(A + ROTATED, 0.258646763), (rs.sqrt(A) * ROTATED * rs.sqrt(A), 0.387312766)]
)
@pytest.mark.parametrize("values", [{A: [1, 3], B: [0.5, 2]}, {A: "atoms([1, 3])", B: "atoms([0.5, 2])", p: 2}])
def test_free_sum_and_product(matrix, expected, values):
    assert float(limit(rs.tr((I + matrix).inv()) / p, values, 20)) == pytest.approx(expected, abs=1e-9)


def test_a_coefficient_counts_in_every_free_cumulant():
    assert limit(rs.tr((I + lam * U * A * U.adjoint()).inv()) / p, {A: [1, 3], lam: 5}) == pytest.approx(11 / 96)


def test_two_haar_matrices_and_their_adjoints_have_kestens_law():
    first, second = rs.haar("O1", p), rs.haar("O2", p)
    law = rs.spectrum(first + first.T + second + second.T, {p: 10})
    assert np.ravel(law.support()) == pytest.approx([-(12**0.5), 12**0.5])
    assert law.density(1) == pytest.approx(2 * 11**0.5 / (15 * np.pi))


def test_free_projections_meet_in_atoms():
    law = rs.spectrum(A + ROTATED, {A: "atoms([0, 1], [0.7, 0.3])", B: "atoms([0, 1], [0.6, 0.4])", p: 10})
    assert np.ravel(law.atoms()) == pytest.approx([0, 0.3, 1, 0.1])


def test_matrices_that_never_meet_need_only_their_eigenvalues():
    size, rng = 200, np.random.default_rng(0)
    a, b = (x @ x.T / size for x in rng.normal(size=(2, size, size)))
    u, trace = unitary_group.rvs(size, random_state=rng), rs.tr((I + A + ROTATED).inv()) / p
    found = limit(trace, {A: a, B: b})
    assert found == pytest.approx(limit(trace, {A: np.linalg.eigvalsh(a), B: np.linalg.eigvalsh(b)}), rel=1e-12)
    assert found == pytest.approx(np.mean(1 / (1 + np.linalg.eigvalsh(a + u @ b @ u.conj().T))), abs=1 / size)
    with pytest.raises(rs.NotComputable, match="eigenvectors"):
        limit(rs.tr((I + A + B + ROTATED).inv()) / p, {A: "uniform(0, 1)", B: "uniform(0, 1)", p: 10})


def test_a_spike_beside_a_rotated_law():
    # The spike solves E 1/(z - t) = 1.
    spike = rs.spikes(ROTATED + v * v.T).location()
    assert rs.evaluate(spike, {B: "uniform(0, 1)", v: np.full(4, 0.5)}) == pytest.approx(1 / (1 - np.exp(-1)))


def test_an_enclosed_point_is_refused_and_the_remedy_works():
    with pytest.raises(rs.NotComputable, match="enclosed"):
        limit(rs.tr((U - lam * I).inv() * U) / p, {p: 10, lam: 0.5})
    assert limit(rs.tr(U.adjoint() * (I - lam * U.adjoint()).inv() * U) / p, {p: 10, lam: 0.5}) == pytest.approx(1)


def test_a_norm_does_not_depend_on_the_field_of_a_spike():
    """The conjugate of the resolvent shares its unknowns, in which the coefficients stand at the other end."""
    found = []
    for noise in (Z, rs.gaussian_matrix("Z", p, n)):
        u, Y = noise * rs.ones(n) / n, rs.gaussian_matrix("Y", p, n)
        x = ((I + 4 * u * u.adjoint()) * Y * Y.T / n + I).inv() * v
        found.append(limit(rs.dot(x, x), {v: np.full(400, 0.05), n: 800}))
    assert found[0] == pytest.approx(found[1], rel=1e-12)


def test_the_sinr_of_a_loaded_beamformer():
    size, rng = 60, np.random.default_rng(0)
    lags = np.subtract.outer(range(size), range(size))
    covariance, steering = 0.8 ** abs(lags) * np.exp(0.7j * lags), np.exp(1j * np.arange(size)) / size**0.5
    data = np.linalg.cholesky(covariance) @ (rng.normal(size=(200, size, 2 * size, 2)) @ [1, 1j]) / 2**0.5
    drawn = np.linalg.solve(data @ data.conj().mT / (2 * size) + np.eye(size) / 10, steering)
    ratios = abs(drawn.conj() @ steering) ** 2 / np.einsum("ki,ij,kj->k", drawn.conj(), covariance, drawn).real
    w = (rs.wishart("W", n, C, field="complex") / n + I / 10).inv() * s
    sinr = limit(sp.Abs(rs.dot(w, s)) ** 2 / rs.dot(w, C * w), {C: covariance, s: steering, n: 2 * size})
    assert sinr == pytest.approx(ratios.mean(), rel=2 / size)


def test_the_conjugate_of_circular_data_acts_as_an_independent_copy():
    stacked = sp.BlockMatrix([[Z], [Z.conjugate()]])
    support = rs.spectrum(stacked * stacked.adjoint() / n, {p: 1, n: 4}).support()
    assert np.ravel(support) == pytest.approx([(1 - 0.5**0.5) ** 2, (1 + 0.5**0.5) ** 2])


def test_the_entropy_of_a_circular_gaussian():
    x = rs.gaussian("x", s, C, field="complex")
    assert sp.expand(rs.expectation(-rs.log_density(x, s, C))) == p + p * sp.log(sp.pi) + rs.logdet(C)


def test_heavy_tails_keep_a_spectrum_but_no_edge():
    X = rs.iid_matrix("X", p, n, entries="student(3)")
    S = X * X.T / n
    assert limit(rs.tr((S + I).inv()) / p, {p: 1, n: 2}) == pytest.approx((17**0.5 - 3) / 2)
    for refused in (lambda: rs.equivalent(rs.tr(S * S) / p), lambda: rs.spikes(S + v * v.T)):
        with pytest.raises(rs.NotComputable, match="no moment of order 4"):
            refused()


def test_rates_say_that_they_are_real():
    with pytest.raises(rs.NotComputable, match="real data only"):
        rs.rates(rs.dot(s, rs.gaussian("x", 0, C, field="complex")))


def test_claims_about_other_ensembles():
    d, X = rs.Derivation("mine"), rs.sqrt(C) * rs.iid_matrix("X", p, n, entries="qpsk")
    form = rs.equivalent(rs.dot(s, (X * X.adjoint() / n + lam * I).inv() * s))
    kappa = rs.solution("kappa", lambda k: k - lam - k * rs.tr(C * (C + k * I).inv()) / n, between=(0, sp.oo))
    for name, matrix in (("right", C), ("transposed", C.T)):
        published = kappa / lam * rs.dot(s, (matrix + kappa * I).inv() * s)
        d.identity(name, "The published form.", lambda published=published: (form, published))
    d.check_equivalent(rs.logdet(A + ROTATED) / p, {A: "atoms([1, 3])", B: "uniform(0, 1)"}, sizes=(8, 16, 32, 64))
    assert [result.verdict for result in d.verify()] == ["confirmed", "refuted", "confirmed"]


@pytest.mark.parametrize("digits", [None, 20])
def test_fixed_points_of_complex_matrices(digits):
    matrix, vector = np.array([[2, 1j], [-1j, 2]]), np.array([1, 1j])
    for target, expected in (
        (rs.tr(C * C), 10),
        (rs.tr(C * C.T), 6),
        (rs.dot(s, C * s), (vector.conj() @ matrix @ vector).real),
        (rs.dot(v, C * C * v), 10),
    ):
        root = rs.solution("root", lambda k, target=target: k**3 + k - target, between=(0, sp.oo))
        found = float(rs.evaluate(root, {C: matrix, s: vector, v: [1, 1]}, digits))
        assert found**3 + found == pytest.approx(expected)


@pytest.mark.parametrize(
    "law", [{"entries": "atoms([0, 1], [0.999, 0.001])"}, {"entries": "lognormal(0, 3)"}, {"kurtosis": 500}]
)
def test_entries_that_are_sparse_at_the_given_size_are_refused(law):
    X = rs.iid_matrix("X", p, n, **law)
    S = X * X.T / n
    for job in (
        lambda values: limit(rs.tr((S + I).inv()) / p, values),
        lambda values: rs.spectrum(S, values).stieltjes(-1),
    ):
        with pytest.raises(rs.NotComputable, match="few large entries"):
            job({p: 500, n: 1000})
        assert job({p: 10**14, n: 2 * 10**14}) == pytest.approx((17**0.5 - 3) / 2)


@pytest.mark.parametrize(
    "law", ["lognormal(0, 1)", "student(3)", "exponential(1)", "qpsk", "atoms([0, 1], [0.9, 0.1])"]
)
def test_common_laws_are_not_taken_for_sparse(law):
    X = rs.iid_matrix("X", p, n, entries=law)
    assert limit(rs.tr((X * X.adjoint() / n + I).inv()) / p, {p: 100, n: 200}) == pytest.approx((17**0.5 - 3) / 2)


def test_a_law_that_changes_with_the_size_has_no_limit():
    X = rs.iid_matrix("X", p, n, kurtosis=n)
    with pytest.raises(rs.NotComputable, match="changes with its size"):
        rs.equivalent(rs.tr((X * X.T / n) ** 2) / p)


def test_sparse_entries_have_no_fluctuations_either():
    X = rs.iid_matrix("X", p, n, entries="atoms([-1, 0, 1], [0.0005, 0.999, 0.0005])")
    for subject in (rs.logdet(I + X * X.T / n), rs.spikes(X * X.T / n + 5 * v * v.T).location()):
        with pytest.raises(rs.NotComputable, match="few large entries"):
            rs.evaluate(rs.fluctuations(subject).variance, {v: np.full(200, 200**-0.5), n: 400})


def test_a_normal_limit_is_labelled_assumed():
    S = Z * Z.adjoint() / n
    profile = rs.hadamard(rs.matrix("V", p, n), Z)
    spike = rs.spikes(S + 5 * v * v.T).location()
    for subject in (rs.tr(S * S), [spike, rs.tr(S * S)], rs.logdet(I + profile * profile.adjoint() / n)):
        assumed = [step for step in rs.fluctuations(subject).steps if "limit is normal" in str(step.text)]
        assert [step.label for step in assumed] == ["assumed"]
