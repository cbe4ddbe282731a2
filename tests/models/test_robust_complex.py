"""The robust kernel of circular complex data, against kernels that are drawn and written out in plain NumPy."""

import json
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy.special import ndtr

import rmtsym as rs

K = rs.RobustKernel
PAPER = "2/(1+t)", "abs(student(1))", "1/4"
DIRECT, TEXTURES = ("1/(1+tau)", "atoms([1/2, 2])", "1/4"), np.array([0.5, 2])
HERMITIAN = np.array([[2, 0.6 + 0.8j], [0.6 - 0.8j, 2]])


def plain(means, textures, rng, root=None):
    """The eigenvalues and eigenvectors of the kernel with the weights 1/(1 + tau), largest first."""
    n, p = means.shape
    noise = rng.standard_normal((p, n)) + 1j * rng.standard_normal((p, n))
    noise *= np.sqrt(p * textures) / np.linalg.norm(noise, axis=0)
    Y = (means.T + (noise if root is None else root @ noise)) / np.sqrt(n * (1 + textures))
    values, vectors = np.linalg.eigh(Y @ Y.conj().T)
    return values[::-1], Y.conj().T @ vectors[:, :-4:-1] / np.sqrt(values[:-4:-1])


def signed_entries(p, strength, draws):
    rng, n = np.random.default_rng(0), 4 * p
    classes, textures = np.repeat([1, -1], n // 2), np.resize(TEXTURES, n)
    means = np.outer(classes, np.exp(1j * np.arange(p)) * np.sqrt(strength / p))
    entries = np.array([plain(means, textures, rng)[1][:, 0] for _ in range(draws)]) * classes * np.sqrt(n)
    return entries * np.exp(-1j * np.angle(entries.sum(axis=1, keepdims=True)))


def test_the_first_order_limits_are_those_of_real_data():
    real, model = K(*PAPER), K(*PAPER, field="complex")
    assert (model.gamma(), model.edge(), model.threshold()) == (real.gamma(), real.edge(), real.threshold())
    assert all(getattr(model, name)(8) == getattr(real, name)(8) for name in ("spike", "alignment", "snr"))


def test_the_entries_are_circular_and_only_their_real_part_errs():
    model, entries = K(*DIRECT, field="complex"), signed_entries(100, 2, 30)
    mean, deviation = model.entry_law(2, np.resize(TEXTURES, 400))
    noise = (entries - mean) / deviation
    assert abs(noise.mean()) < 0.03 and abs(np.mean(noise**2)) < 0.05
    assert [noise.real.var(), noise.imag.var()] == pytest.approx([0.5, 0.5], abs=0.04)
    assert np.mean(entries.real < 0) == pytest.approx(float(model.error(2)), abs=0.008)


def test_every_route_to_the_error_agrees():
    model = K(*DIRECT, field="complex")
    kappa, T = float(model.snr(2)), model.theory
    expected = pytest.approx(ndtr(-np.sqrt(2 * kappa / TEXTURES)).mean(), rel=1e-10)
    assert float(model.error(2)) == expected and model.error([2])[0] == expected
    assert T.margin == sp.sqrt(2 * T.kappa / T.tau) and K(*DIRECT).theory.margin == sp.sqrt(T.kappa / T.tau)
    assert "complex" in str(model.steps) and "complex" not in str(K(*DIRECT).steps)
    assert float(pickle.loads(pickle.dumps(model)).error(2)) == expected and "complex" in repr(model)
    tyler = K("1/t", *DIRECT[1:], field="complex")
    assert float(tyler.error(2, 12, certify=True)) == pytest.approx(float(tyler.error(2)), rel=1e-10)


@pytest.mark.parametrize("strength", [0, 0.6, 1.2])
def test_a_given_number_of_points(strength):
    model, entries = K(*DIRECT, samples=128, field="complex"), signed_entries(32, strength, 400)
    assert float(model.alignment(strength)) == pytest.approx(np.mean(entries.mean(axis=1).real ** 2), abs=0.03)
    assert float(model.error(strength)) == pytest.approx(np.mean(entries.real < 0), abs=0.02)


def test_complex_classes_with_a_hermitian_scatter():
    means, p, rng = np.array([[4, 3j], [-2 + 2j, 1], [1j, -4]]), 64, np.random.default_rng(0)
    found = K(*DIRECT, scatter=HERMITIAN, field="complex").classes(means, [1, 1, 2])
    labels, root = np.repeat([0, 1, 2], [p, p, 2 * p]), np.kron(np.eye(p // 2), np.linalg.cholesky(HERMITIAN))
    centres, indicators = np.pad(means, [(0, 0), (0, p - 2)])[labels], np.eye(3)[labels] / np.sqrt([p, p, 2 * p])
    draws = [plain(centres, np.resize(TEXTURES, 4 * p), rng, root) for _ in range(30)]
    assert found.multiplicities == (1, 1)
    for rank in range(2):
        assert np.mean([values[rank] for values, _ in draws]) == pytest.approx(float(found.spikes[rank]), rel=0.03)
        seen = np.array([indicators.T @ vectors[:, rank] for _, vectors in draws])
        assert seen.T @ seen.conj() / len(seen) == pytest.approx(found.overlaps[rank], abs=0.03)


def test_a_unitary_change_of_basis_keeps_every_digit():
    U = sp.Matrix([[3, 4 * sp.I], [4 * sp.I, 3]]) / 5
    scatter, means = (U * sp.diag(1, 3) * U.H).expand(), sp.Matrix([[6, 2], [-6, 4]])
    real = K(*DIRECT, scatter=[1, 3], direction=[1, 2])
    model = K(*DIRECT, scatter=scatter, direction=list(U * sp.Matrix([1, 2])), field="complex")
    assert model.spike(8, 25) == real.spike(8, 25)
    assert model.classes(means * U.T, digits=25).alignments == real.classes(means, digits=25).alignments
    assert K(*DIRECT, scatter, 3, field="complex").threshold() == K(*DIRECT, [1, 3], 3).threshold()


@pytest.mark.parametrize(("scatter", "along"), [(None, None), ([[2, 1], [1, 2]], None), ("atoms([1, 3])", [1, 3])])
def test_the_phase_of_a_class_turns_only_its_overlaps(scatter, along):
    means, phases = np.array([[6, 0], [0, 6], [3, -4]]), np.array([1, 1j, -1j])
    real = K(*DIRECT, scatter).classes(means, along=along)
    found = K(*DIRECT, scatter, field="complex").classes(means * phases[:, None], along=along)
    assert (found.spikes, found.multiplicities) == (real.spikes, real.multiplicities)
    assert found.overlaps[0] == pytest.approx(np.outer(phases.conj(), phases) * real.overlaps[0], abs=1e-12)


@pytest.mark.parametrize(("weight", "p"), [("2/(1+t)", 5), ("1/(1+tau)", 5), ("1/(1+tau)", 40)])
def test_eigenpairs_against_the_kernel_written_out(weight, p):
    means = np.outer([1, -1], np.exp(1j * np.arange(p)))
    X, labels, _ = rs.elliptical_mixture(means, [8, 16], "exponential(1)", seed=0, field="complex")
    found = rs.robust_eigenpairs(X, weight, labels, count=2)
    own = 1 / (1 + np.mean(abs(X) ** 2, axis=1)) if "tau" in weight else rs.maronna(X, weight).weights
    values, vectors = np.linalg.eigh(np.sqrt(np.outer(own, own)) * (X.conj() @ X.T) / 24)
    assert found.values == pytest.approx(values[::-1][: min(p, 24)], rel=1e-5)
    assert abs(found.vectors.conj().T @ vectors[:, :-3:-1]) == pytest.approx(np.eye(2), abs=1e-5)
    top = vectors[:, -1]
    assert found.alignment == pytest.approx(abs(top[:8].sum()) ** 2 / 8 + abs(top[8:].sum()) ** 2 / 16, rel=1e-5)
    assert found.signed.sum() == pytest.approx(np.sqrt(24) * abs(top @ (1 - 2 * labels)), rel=1e-5)
    assert np.sum(found.vectors**2, axis=0) == pytest.approx(abs(np.sum(vectors[:, :-3:-1] ** 2, axis=0)), abs=1e-5)


@pytest.mark.parametrize("direction", [[1, 0.6 - 0.8j], [1, 1j], 1])
def test_a_draw_takes_the_arguments_of_the_model(direction):
    options = {"scatter": HERMITIAN, "direction": direction, "field": "complex"}
    model, rng = K("2/(1+t)", *DIRECT[1:], **options), np.random.default_rng(0)
    draws = [rs.sample_robust_kernel("2/(1+t)", *DIRECT[1:], 64, rng, strength=6, **options) for _ in range(20)]
    for name, tolerance in {"spike": 0.25, "alignment": 0.03, "error": 0.012}.items():
        mean = np.mean([getattr(draw, name) for draw in draws])
        assert mean == pytest.approx(float(getattr(model, name)(6)), abs=tolerance)


def test_the_command(rmtsym):
    options = ["--weight", DIRECT[0], "--texture", DIRECT[1], "--ratio", "1/4", "--strength", 2, "--json"]
    found = json.loads(rmtsym("threshold", *options, "--field", "complex", "--means", "3+4j, 0; 0, 1/2").stdout)
    assert found["error"] == str(K(*DIRECT, field="complex").error(2))
    assert [float(row["strength"]) for row in found["classes"]] == [12.5, 0.125]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: K(*PAPER, field="quaternion"), "field must be"),
        (lambda: K(*PAPER, scatter=HERMITIAN), 'field="complex"'),
        (lambda: K(*PAPER).classes([[1j, 0]]), 'field="complex"'),
        (lambda: K(*PAPER, scatter=[[2, 1j], [1j, 2]], field="complex"), "Hermitian"),
        (lambda: K(*PAPER, scatter=[1, 2 + 1j], field="complex"), "diagonal"),
        (lambda: K(*PAPER, scatter=[[1, 2j], [-2j, 1]], field="complex"), "positive definite"),
        (lambda: K(*PAPER, HERMITIAN, [1, 0, 0, 0], field="complex"), "4 coordinates, but the scatter has 2"),
        (lambda: rs.elliptical_mixture([1j, 0], 5), 'field="complex"'),
        (lambda: rs.elliptical_mixture([0, 0], 5, scatter=[[2, 1j], [1j, 2]], field="complex"), "Hermitian"),
        (lambda: rs.sample_robust_kernel(*PAPER, 8, strength=1, scatter=HERMITIAN), 'field="complex"'),
        (lambda: rs.diagnose(np.eye(9, 2) * 1j, np.arange(9) % 2), "not of complex"),
        (lambda: rs.RobustSpectralClustering(2).fit(np.eye(9, 2) * 1j), "Complex data not supported"),
        (lambda: rs.RobustSpectralClustering(2).fit((np.eye(9, 2) * 1j).tolist()), "Complex data not supported"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.InputError, match=cause):
        call()
