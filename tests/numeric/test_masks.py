"""Limits with masks, random graphs and diagonal parts, against known values and against draws in NumPy."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
q, theta = sp.symbols("q theta", positive=True)
I, C, P, Z = sp.Identity(p), rs.covariance("C", p), rs.symmetric("P", p), rs.gaussian_matrix("Z", p, n)
v, j, ones = rs.vector("v", p), rs.vector("j", n), rs.ones(p)
B, X = rs.bernoulli_matrix("B", p, n, q), rs.sqrt(C) * Z
S = X * X.T / n
PAIRS = {C: rs.Blocks([[[2, 1], [1, 2]]], [2]), n: 8, q: "1/2"}


def graph(chance, size=p):
    return rs.bernoulli_matrix("K", size, size, chance, symmetric=True)


def hollow(matrix):
    return matrix - rs.diagonal_part(matrix)


def trace(matrix):
    return rs.equivalent(rs.tr((matrix + I).inv()) / p)


def drawn_graph(rng, chances):
    upper = np.triu(rng.random(chances.shape) < chances, 1)
    return 1.0 * upper + upper.T


def agrees(limit, draws, size):
    """Within four standard errors, and a bias of order 1/p."""
    allowed = 4 * np.std(draws, axis=0, ddof=1) / len(draws) ** 0.5 + abs(np.array(limit)) / size
    return (abs(np.mean(draws, axis=0) - limit) < allowed).all()


def test_known_values():
    masked, thinned = rs.hadamard(B, X), rs.hadamard(B, Z)
    assert rs.evaluate(trace(masked * masked.T / n), PAIRS) == pytest.approx(0.567468596, abs=1e-9)
    punctured = rs.hadamard(hollow(graph(q)) + I, Z * Z.T / n)
    assert rs.evaluate(trace(punctured), {p: 1, n: 2, q: 0.5}) == pytest.approx(0.533482224, abs=1e-9)
    edges = rs.spectrum(thinned * thinned.T / n, {p: 100, n: 400, q: 0.5}).support()
    assert edges == [pytest.approx((0.125, 1.125))]


def test_a_mask_on_data_that_also_stand_unmasked():
    """The two are correlated, so the masked data are not just a matrix of another covariance."""
    masked, rng = rs.hadamard(B, X), np.random.default_rng(0)
    limit = rs.equivalent(rs.tr((masked * masked.T / n + I).inv() * masked * X.T) / (n * p))
    root, draws = np.kron(np.eye(100), np.linalg.cholesky([[2, 1], [1, 2]])), []
    for _ in range(6):
        x = root @ rng.normal(size=(200, 400))
        y = x * (rng.random(x.shape) < 0.5)
        draws.append(np.trace(np.linalg.solve(y @ y.T / 400 + np.eye(200), y @ x.T)) / 80_000)
    assert agrees(rs.evaluate(limit, PAIRS), draws, 200)


def test_a_punctured_kernel():
    data = rs.hadamard(B, 3 * v * j.T + Z)
    spikes = rs.spikes(rs.hadamard(hollow(graph("1/2", n)), data.T * data / p))
    rng, mean, labels, draws = np.random.default_rng(0), np.full(200, 200**-0.5) * 0.7, np.resize([1, -1], 400), []
    for _ in range(6):
        x = (3 * np.outer(mean, labels) + rng.normal(size=(200, 400))) * (rng.random((200, 400)) < 0.5)
        eigenvalues, vectors = np.linalg.eigh(drawn_graph(rng, np.full((400, 400), 0.5)) * (x.T @ x) / 200)
        draws.append([eigenvalues[-1], (vectors[:, -1] @ labels) ** 2 / 400])
    found = rs.evaluate([spikes.location(), spikes.overlap(j)], {v: mean, j: labels, q: 0.5})
    assert agrees(found, draws, 200)


def test_the_threshold_of_two_faint_blocks():
    """Kesten and Stigum's: the strength must pass the deviation of an entry."""
    mean = ones * ones.T / 5
    spikes = rs.spikes((graph(mean + theta * v * v.T / sp.sqrt(p)) - mean) / sp.sqrt(p))
    assert spikes.threshold(theta).subs({rs.dot(v, v): p}) == sp.Rational(2, 5)


@pytest.mark.parametrize("kind", ["blocks", "no loops", "degrees"])
def test_a_block_model(kind):
    classes, rng = np.repeat([0, 1, 1], 100), np.random.default_rng(0)
    weights = np.linspace(0.7, 1.1, 300) if kind == "degrees" else np.ones(300)
    chances = np.array([[0.7, 0.2], [0.2, 0.5]])[classes][:, classes] * np.outer(weights, weights)
    pairs = [np.linalg.eigh(drawn_graph(rng, chances) / 300**0.5) for _ in range(12)]
    draws = [[*x[-2:], vectors[:100, -2].sum() ** 2 / 100] for x, vectors in pairs]
    given = chances - np.diag(np.diag(chances)) if kind == "no loops" else chances
    spikes = rs.spikes((graph(P) if kind == "no loops" else hollow(graph(P))) / sp.sqrt(p))
    found = rs.evaluate([spikes.location(1), spikes.location(), spikes.overlap(v, 1)], {P: given, v: classes == 0})
    assert agrees(found, draws, 300)


def test_the_correlation_matrix_and_the_hollow_one():
    rng, covariance = np.random.default_rng(0), np.kron(np.eye(100), [[1, 1], [1, 4]])
    data = [np.linalg.cholesky(covariance) @ rng.normal(size=(200, 400)) for _ in range(4)]
    scale = rs.sqrt(rs.diagonal_part(S)).inv()
    for matrix, twin in (scale * S * scale, np.corrcoef), (hollow(S), lambda x: np.cov(x) * (1 - np.eye(200))):
        draws = [np.mean(1 / (np.linalg.eigvalsh(twin(x)) - 1 - 1j)) for x in data]
        law = rs.spectrum(matrix, {C: rs.Blocks([covariance[:2, :2]], [1]), n: 4})
        assert agrees(law.stieltjes(1 + 1j), draws, 200)


def test_the_steps_say_what_is_assumed():
    masked = rs.hadamard(B, X)
    assert any(step.label == "assumed" and "universality" in step.text for step in trace(masked * masked.T / n).steps)


def test_checks_and_identities():
    d, diagonal = rs.Derivation("masks"), rs.equivalent(rs.tr(rs.diagonal_part(S) ** 2) / p)
    d.check_equivalent(trace(hollow(Z * Z.T / n) + I), {n: 2 * p})
    d.identity("right", "", lambda: (diagonal, rs.tr(C * rs.diagonal_part(C)) / p))
    d.identity("wrong", "", lambda: (diagonal, rs.tr(C * C) / p))
    assert [result.verdict for result in d.verify()] == ["confirmed", "confirmed", "refuted"]


REFUSED = {
    "sparse on paper": (lambda: rs.spectrum(graph(3 / p)), "too sparse"),
    "sparse": (lambda: rs.spectrum(graph(q), {p: 1000, q: 0.003}), "too sparse"),
    "a table of blocks": (lambda: rs.spectrum(graph(P), {P: [[0.6, 0.2], [0.2, 0.4]]}), "np.kron"),
    "chances above 1": (lambda: rs.spectrum(graph(P), {P: np.full((20, 20), 2.0)}), "between 0 and 1"),
    "full rank": (lambda: rs.evaluate(rs.spikes(graph(P)), {P: 0.3 + 0.4 * np.eye(20)[::-1]}), "no low rank"),
    "a resolvent": (lambda: trace(rs.diagonal_part((S + I).inv())), "polynomials"),
    "cancels": (lambda: rs.evaluate(rs.equivalent(rs.tr(rs.diagonal_part(S)) - rs.tr(C)), PAIRS), "cancels"),
    "a local spike": (
        lambda: rs.evaluate(rs.spikes(hollow(Z * Z.T / n + 3 * v * v.T)), {v: np.eye(200)[0], n: 400}),
        "not small at these values",
    ),
    "heavy tails": (lambda: trace(hollow((H := rs.iid_matrix("H", p, n, "student(3)")) * H.T / n)), "order 4"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    compute, reason = REFUSED[name]
    with pytest.raises(rs.RmtsymError, match=reason):
        compute()
