"""rs.fluctuations of graphs and masks, against exact moments and NumPy."""

import pickle

import numpy as np
import pytest
import sympy as sp

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
P, O, v, j = rs.symmetric("P", p), rs.matrix("O", p, n), rs.vector("v", p), rs.vector("j", n)
G, H = (rs.bernoulli_matrix(name, p, p, chance, symmetric=True) for name, chance in (("G", "1/5"), ("H", P)))
simple, blocks = ((graph - rs.diagonal_part(graph)) / sp.sqrt(p) for graph in (G, H))
centred = (G - rs.ones(p) * rs.ones(p).T / 5) / sp.sqrt(p)
Z, N = rs.iid_matrix("Z", p, n, "exponential(1)"), rs.gaussian_matrix("N", p, p)
seen = rs.hadamard(rs.bernoulli_matrix("B", p, n, O), Z + v * j.T)


def values(size):
    rows, cols = np.repeat([0, 1], size // 2), np.repeat([0, 1], size)
    return {
        P: np.array([[0.7, 0.1], [0.1, 0.5]])[rows][:, rows],
        O: np.array([[0.4, 0.5], [0.9, 0.6]])[rows][:, cols],
        v: (1 + rows) / np.linalg.norm(1 + rows),
        j: 1.0 + cols,
        p: size,
    }


POLYNOMIALS = {
    "triangles": rs.tr(blocks**3),
    "edges": rs.tr(simple**2),
    "a skewed form": rs.dot(v, centred**3 * v),
    "one mask twice": rs.tr((centred + rs.hadamard(G, N + N.T) / sp.sqrt(p)) ** 2) + rs.tr(centred**4),
    "with and without a mask": rs.tr(seen * Z.T) / n + rs.dot(v, seen * j) / n,
}


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_a_polynomial_approaches_its_exact_moments(name):
    """At four times the size, an error of order 1/p is a quarter. That of the mean is in standard deviations."""
    result, gaps = rs.fluctuations(scalar := POLYNOMIALS[name]), []
    exact = [rs.expectation(scalar), rs.variance(scalar)]
    for size in (32, 128):
        (mean, variance), found = (rs.evaluate(x, values(size)) for x in (exact, [result.mean, result.variance]))
        gaps.append(np.abs([(found[0] - mean) / variance**0.5, found[1] / variance - 1]))
    assert np.all(gaps[1] <= 0.3 * gaps[0] + 1e-12) and gaps[1].max() < 0.03


def test_the_communities_of_a_block_model_against_draws():
    spikes, given = rs.spikes(blocks), values(48)
    scalars = [spikes.location(), spikes.location(1), spikes.overlap(v), rs.logdet(sp.Identity(p) + blocks * blocks.T)]
    result = pickle.loads(pickle.dumps(rs.fluctuations(scalars)))
    upper = np.triu(np.random.default_rng(0).random((2000, 48, 48)) < given[P], 1)
    spectra, vectors = np.linalg.eigh((upper | upper.mT) / 48**0.5)
    draws = [spectra[:, -1], spectra[:, -2], (vectors[..., -1] @ given[v]) ** 2, np.log1p(spectra**2).sum(axis=1)]
    law = result.law(given)
    deviations = np.diagonal(law.cov) ** 0.5
    # Four standard errors.
    assert abs((np.mean(draws, axis=1) - law.mean) / deviations).max() < 0.09
    assert abs((np.cov(draws) - law.cov) / np.outer(deviations, deviations)).max() < 0.13
    assert rs.evaluate(result.centre, given)[:3] == pytest.approx(rs.evaluate(scalars[:3], given), rel=1e-12)
    assert "fixed point" in repr(result) and "Bernoulli" in repr(result.steps)


def test_a_spike_with_and_without_a_mask():
    data = rs.gaussian_matrix("X", p, n) + 3 * v * j.T
    kept = rs.hadamard(rs.bernoulli_matrix("B", p, n, O), data)
    spikes = [rs.spikes(x * x.T / n).location() for x in (data, kept)]
    together, alone = (rs.evaluate(rs.fluctuations(x).covariance, values(40)) for x in (spikes, spikes[:1]))
    assert together[0, 0] == pytest.approx(alone[0, 0], rel=1e-10)
    rng, given = np.random.default_rng(0), values(40)
    drawn = rng.standard_normal((1500, 40, 80)) + 3 * np.outer(given[v], given[j])
    tops = [np.linalg.eigvalsh(x @ x.mT / 80)[:, -1] for x in (drawn, drawn * (rng.random(drawn.shape) < given[O]))]
    # Four standard errors.
    assert abs((np.cov(tops) - together) / np.sqrt(np.outer(*[np.diagonal(together)] * 2))).max() < 0.15


def test_a_spike_to_many_digits():
    variance = rs.fluctuations(rs.spikes(simple).location()).variance
    assert float(rs.evaluate(variance, {p: 50}, digits=20)) == pytest.approx(rs.evaluate(variance, {p: 50}), rel=1e-11)


def test_the_triangles_of_a_random_graph():
    result = rs.fluctuations(rs.tr((G - rs.diagonal_part(G)) ** 3) / 6)
    assert result.centre.value == rs.equivalent(result.sources[0]).value
    assert rs.evaluate(result.mean, {p: 60}) == pytest.approx(60 * 59 * 58 / 750, rel=1e-13)
    assert rs.evaluate(rs.fluctuations(rs.tr(blocks**3)).bias, values(40), digits=20) == 0
    with pytest.raises(rs.NotComputable, match="at most 1,000,000 rows"):
        rs.evaluate(result.variance, {p: 2_000_000})


def test_a_trace_that_is_cut_into_two_noises_is_refused():
    with pytest.raises(rs.NotComputable, match="not linear in the noise"):
        rs.fluctuations(rs.tr((v * v.T * centred) ** 2))
    with pytest.raises(rs.NotComputable, match="product of two noises"):
        rs.fluctuations(rs.tr((P * (H - P)) ** 2)).law(values(32))


def test_a_vector_on_a_few_vertices_has_no_normal_form():
    with pytest.raises(rs.NotComputable, match="pass their own law on"):
        rs.fluctuations(rs.dot(v, centred * v)).law({v: np.r_[1, 1, np.zeros(98)]})
