"""The robust kernel with shrinkage, against known values and against the plain iteration in NumPy."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

K = rs.RobustKernel
TEXTURE, SCATTER = "atoms([0.5, 5.5], [0.9, 0.1])", "atoms([1, 3])"
t = sp.Symbol("t")


@pytest.mark.parametrize(
    ("weight", "shrinkage", "gamma"),
    [("1/t", 0.7, "1.841170631"), ("2/(1+t)", 0.8, "1.965697412"), ("2/(1+t)", 0.3, "3.567101801")],
)
def test_known_values_of_gamma(weight, shrinkage, gamma):
    model = pickle.loads(pickle.dumps(K(weight, TEXTURE, 2, SCATTER, shrinkage=shrinkage)))
    assert str(model.gamma(10)) == gamma
    assert model.support(30)[-1][1] == model.spectrum().support(30)[-1][1] == model.edge(30)


def test_the_second_moment_of_tylers_estimator():
    law = K("1/t", TEXTURE, 2, SCATTER, shrinkage=0.7).spectrum()
    assert rs.evaluate(rs.Mean(t**2, t, law)) == pytest.approx(3.787716063, abs=5e-10)
    assert rs.evaluate(rs.Mean(1 / t, t, law)) == pytest.approx(1, abs=1e-12) and law.atoms() == [(0.7, 0.5)]


def test_shrunk_tyler_has_a_closed_form():
    """With one texture, the weight is 1/(1 - c (1 - shrinkage)) = 5, and the rest is a spiked sample covariance."""
    model = K("1/t", 1, 2, shrinkage="3/5")
    exact = {"edge": sp.Rational(3, 5) + 2 * (1 + sp.sqrt(2)) ** 2, "threshold": sp.sqrt(2), "gamma": sp.S.One}
    for name, value in exact.items():
        assert abs(getattr(model, name)(40) - value.evalf(50)) < 1e-38
    assert model.spike(4, 20) == sp.Float("15.6", 20) and float(model.alignment(4)) == 0.7


def test_against_the_plain_iteration():
    rng, n, p, strength = np.random.default_rng(0), 200, 400, 16
    signs, scatter, found = np.resize([1, -1], n), np.resize([1.0, 3.0], p), []
    textures = np.repeat([0.5, 5.5], [180, 20])
    for _ in range(6):
        x = rng.normal(size=(n, p))
        x *= np.sqrt(textures[:, None] * scatter / (x**2).mean(axis=1, keepdims=True))
        x[:, 0] += np.sqrt(strength) * signs
        gram, weights = x @ x.T, np.ones(n)
        for _ in range(25):
            # By the push-through identity, X Chat^-1 X' needs only the Gram matrix.
            weights = 2 / (1 + np.linalg.solve(0.2 * gram * weights / n + 0.8 * np.eye(n), gram).diagonal() / p)
        estimate = 0.2 * (x.T * weights) @ x / n + 0.8 * np.eye(p)
        values, vectors = np.linalg.eigh(0.2 * gram * np.sqrt(np.outer(weights, weights)) / n + 0.8 * np.eye(n))
        entries = np.sqrt(n) * signs * vectors[:, -1] * np.sign(signs @ vectors[:, -1])
        found.append([values[-1], entries.mean() ** 2, entries[:180].mean(), np.mean(values < 1.2), weights[0]])
    spike, alignment, entry, share, weight = np.mean(found, axis=0)
    model = K("2/(1+t)", TEXTURE, 2, SCATTER, 1, shrinkage=0.8)
    assert spike == pytest.approx(float(model.spike(strength)), rel=0.03)
    assert alignment == pytest.approx(float(model.alignment(strength)), abs=0.02)
    assert entry == pytest.approx(model.entry_law(strength, [0.5])[0][0], rel=0.02)
    assert (1 + share) / 2 == pytest.approx(model.cdf(1.2), abs=0.01)
    assert weight == pytest.approx(model.weights([0.5])[0], rel=0.03)
    drawn = rs.robust_eigenpairs(x, shrinkage=0.8)
    assert drawn.values == pytest.approx(np.linalg.eigvalsh(estimate)[: -n - 1 : -1], rel=1e-5)


def test_no_shrinkage_is_the_limit_of_little():
    plain, shrunk = (K("min(1, 2/t)", "lognormal(0, 1)", "1/5", [1, 3], shrinkage=share) for share in (0, "1e-30"))
    assert shrunk.gamma(25) == plain.gamma(25) and shrunk.spike(6, 25) == plain.spike(6, 25)


def test_proved_values():
    model = K("2/(1+t)", TEXTURE, 2, shrinkage=0.3)
    assert model.gamma(25) in model.gamma(20, certify=True) and model.spike(40, 25) in model.spike(40, 20, certify=True)


def test_a_kink_at_the_pole_of_g():
    """Huber's phi stops at 2, where c (1 - shrinkage) phi is 1. No point is then weighted down."""
    model = K("min(1, 2/t)", "pareto(3)", 2, shrinkage=0.75)
    assert model.weights([1, 1e30]).tolist() == [1, 1] and model.edge() == np.inf
    assert model.cdf(2.0) == pytest.approx(K("1/(1+0*tau)", "pareto(3)", 2, shrinkage=0.75).cdf(2.0), rel=1e-9)


def test_a_sample_against_data():
    model, means = K("1/t", "gamma(5, 1/5)", 2, samples=60, shrinkage=0.8), np.outer([3, -3], np.eye(1, 120))
    samples = (rs.elliptical_mixture(means, [30, 30], "gamma(5, 1/5)", seed=seed) for seed in range(300))
    found = [rs.robust_eigenpairs(data, "1/t", labels, shrinkage=0.8) for data, labels, _ in samples]
    spikes, alignments = np.array([(draw.spike, draw.alignment) for draw in found]).T
    assert np.median(spikes) == pytest.approx(float(model.spike(9)), rel=0.03)
    assert alignments.mean() == pytest.approx(float(model.alignment(9)), abs=0.02)
    assert spikes.std() == pytest.approx(float(model.spike_sd(9)), rel=0.15)


def test_the_best_scatter_error_is_that_of_ledoit_and_wolf():
    """c s/(c + s), where s is the variance of the eigenvalues of C over their squared mean."""
    best = rs.best_shrinkage("1/t", TEXTURE, 2, criterion="scatter_error", scatter=SCATTER, digits=20)
    assert str(best.score) == "0.22222222222222222222" and not best.is_at_end


def test_the_best_alignment_beats_its_neighbours():
    setting = "2/(1+t)", "abs(student(1))", "1/4"
    best = rs.best_shrinkage(*setting, 8, digits=12)
    assert all(K(*setting, shrinkage=float(best.value) + step).alignment(8) < best.score for step in (-1e-3, 1e-3))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: K("1/t", 1, 2, shrinkage=0.5), "must exceed"),
        (lambda: K("2/(1+t)", 1, 2), "give a shrinkage"),
        (lambda: K("2/(1+t)", 1, 2, shrinkage=1), "below 1"),
        (lambda: K("2/(1+t)", 1, 2, samples=99, shrinkage=0.8).detection_threshold(0.05), "only without shrinkage"),
        (lambda: K("2/(1+t)", 1, 2, [1, 3], shrinkage=0.8).gamma(certify=True), "scatter is the identity"),
        (lambda: K("2/(1+t)", 1, 2, shrinkage=0.8).support(certify=True), "without shrinkage"),
        (lambda: K("2/(1+t)", "pareto(2)", 2, shrinkage=0.5).scatter_error(), "may be infinite"),
        (lambda: rs.best_shrinkage("1/t", TEXTURE, 2, 8), "the same for all"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(rs.RmtsymError, match=message):
        ask()
