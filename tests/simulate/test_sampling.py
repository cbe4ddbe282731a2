import numpy as np
import pytest
from scipy import stats

import rmtsym as rs
from rmtsym.simulate import sampling
from rmtsym.simulate.sampling import quantile, sample

LAWS = {
    "abs(student(1))": stats.halfcauchy(),
    "student(3)**2": stats.f(1, 3),
    "exponential(2)": stats.expon(scale=0.5),
    "gamma(0.1, 3)": stats.gamma(0.1, scale=3),
    "invgamma(3, 2)": stats.invgamma(3, scale=2),
    "lognormal(1, 0.5)**2": stats.lognorm(1, scale=np.exp(2)),
    "pareto(1.5)": stats.pareto(1.5),
    "1/pareto(2)": stats.beta(2, 1),
    "uniform(1, 4)": stats.uniform(1, 3),
    "21*beta(1, 20)": stats.beta(1, 20, scale=21),
}


@pytest.mark.parametrize("law", LAWS)
def test_laws_against_scipy(law):
    levels = np.array([1e-4, 0.1, 0.5, 0.8, 1 - 1e-6])
    np.testing.assert_allclose(quantile(law, levels), LAWS[law].ppf(levels), rtol=1e-8)
    assert stats.kstest(sample(law, 20000, 0), LAWS[law].cdf).pvalue > 1e-6
    cells = np.floor(200 * LAWS[law].cdf(sample(law, 200, 0, stratified=True)))
    assert sorted(cells) == list(range(200)) != list(cells)


def test_atoms():
    law = "atoms([0.5, 4], [0.2, 0.8])"
    assert (sample(law, 50, 0, stratified=True) == 4).sum() == 40
    assert (sample(law, 20000, 0) == 4).mean() == pytest.approx(0.8, abs=0.015)


def test_points_lie_on_their_ellipsoids():
    means, scatter = np.array([[1.0, 0, 0], [0, 5, 0]]), np.array([[2, 1, 0], [1, 2, 0], [0, 0, 3]])
    data, labels, textures = rs.elliptical_mixture(means, [3000, 5000], "uniform(1, 3)", scatter, seed=0)
    noise = data - means[labels]
    assert np.bincount(labels).tolist() == [3000, 5000]
    np.testing.assert_allclose(np.vecdot(noise @ np.linalg.inv(scatter), noise), 3 * textures)
    np.testing.assert_allclose(noise.T @ noise / 8000, 2 * scatter, atol=0.35)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.eye(2), [5]), "one row for each"),
        ((np.eye(2), [5, 2.5]), "integers"),
        ((np.eye(2), [5, 5], "student(1)"), "negative"),
        ((np.eye(2), [5, 5], np.ones(3)), "10 non-negative"),
        ((np.eye(2), [5, 5], "1", [[1, 2], [2, 1]]), "semidefinite"),
        ((np.eye(2), [10**12, 5]), "limit"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(rs.InputError, match=cause):
        rs.elliptical_mixture(*arguments)


def test_more_numbers_than_memory_holds_are_refused():
    x, mixture = rs.gaussian("x", 0, rs.covariance("C", 10**5)), rs.Mixture(([0], [1]), entries="uniform")
    for job in (
        lambda: rs.draw(x, {"C": 1}, 10**6),
        lambda: rs.draw(rs.dot(x, x), {"C": 1}, 10**11),
        lambda: mixture.draw(1, 10**11, np.random.default_rng(0)),
        lambda: sampling.sample("pareto(2)", (10**10, 10**10)),
    ):
        with pytest.raises(rs.InputError, match="the limit is 250,000,000"):
            job()


@pytest.mark.parametrize("entries", ["gaussian", "uniform", "rademacher", "student"])
def test_a_mixture_knows_its_kurtosis_and_its_values(entries):
    mixture, g = rs.Mixture(([0], [1]), (1, 2), entries=entries, degrees=20), rs.GaussianMixture()
    draws = mixture.draw(1, 400_000, np.random.default_rng(0)).ravel()
    assert stats.kurtosis(draws) == pytest.approx(mixture.kurtosis, abs=0.06)
    assert rs.evaluate(rs.tr(g.C2) + rs.dot(g.mu2, g.mu2) + g.n1, mixture.values) == 4
