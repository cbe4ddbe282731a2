"""The chance that each of k Gaussian scores is the largest, against integrals of one variable and closed forms."""

import mpmath
import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr

import rmtsym as rs
from rmtsym.numeric.orthants.points import rough_chances
from rmtsym.numeric.orthants.ties import contest


def independent(means, deviations):
    z = (np.linspace(-40, 40, 8001)[:, None] - means) / deviations
    below = log_ndtr(z)
    return (np.exp(below.sum(axis=1)[:, None] - below - z * z / 2) / deviations).sum(axis=0) / 100 / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("lead", [0, 3, 15])
@pytest.mark.parametrize("k", [2, 3, 6, 10])
def test_independent_scores_with_any_common_noise(k, lead):
    rng = np.random.default_rng(k)
    means, deviations, common = rng.normal(size=k) + lead * np.eye(k)[0], rng.uniform(0.5, 1.5, k), rng.normal(size=k)
    # A term that is added to every score changes nothing, however it is correlated with them.
    mixing = np.eye(k) + common
    found = contest(means, mixing @ np.diag(deviations**2) @ mixing.T).chances
    expected = independent(means, deviations)
    assert found[1:] == pytest.approx(expected[1:], abs=1e-9 * expected[1:].sum())


def test_two_close_rivals_share_a_tiny_error():
    """The rivals of the first score are nearly one, so their tie is as likely as either's lead."""
    means, deviations = np.array([12, 0, 0.05]), np.array([1, 0.1, 0.1])
    found = contest(means, np.diag(deviations**2)).chances
    assert found[1:] == pytest.approx(independent(means, deviations)[1:], rel=1e-8, abs=0)


def test_four_correlated_scores_to_20_digits():
    """With no mean, an orthant in three dimensions is 1/8 plus the arcsines of the correlations over 4 pi."""
    root = np.array([[2, 0, 0, 0], [1, 1, 0, 0], [-1, 2, 1, 0], [3, 1, -2, 1]])
    moments = np.zeros((4, 4)), np.array([root @ root.T] * 4, float)
    law = rs.ScoreLaw.gaussian(*moments).to_digits(lambda effort: tuple(map(effort.numbers.lift, moments)), 20)
    gaps = root[0] - root[1:]
    V = (gaps @ gaps.T).tolist()
    with mpmath.workdps(35):
        angles = (mpmath.asin(V[i][j] / mpmath.sqrt(V[i][i] * V[j][j])) for i, j in ((0, 1), (0, 2), (1, 2)))
        assert abs(mpmath.mpf(law.confusion[1, 0]) - sum(angles) / (4 * mpmath.pi) - 0.125) < 1e-20


def test_scores_of_one_variable_cut_a_line():
    centres = np.array([-1, 0.5, 1, 3])
    cuts = np.concatenate([[-np.inf], (centres[1:] + centres[:-1]) / 2, [np.inf]])
    found = contest(0.3 * centres - centres**2 / 2, np.outer(centres, centres))
    assert found.chances == pytest.approx(np.diff(ndtr(cuts - 0.3)), abs=1e-9)


def test_the_flows_are_the_slopes_of_the_chances():
    rng = np.random.default_rng(0)
    mean, root = rng.normal(size=5), rng.normal(size=(5, 5))
    up, down = (contest(mean + step * np.eye(5)[2], root @ root.T).chances for step in (1e-5, -1e-5))
    assert np.delete((down - up) / 2e-5 - contest(mean, root @ root.T).flows[2], 2) == pytest.approx(0, abs=1e-9)


def test_many_scores_and_mixtures_hold_their_stated_accuracy():
    rng = np.random.default_rng(1)
    means, deviations = rng.normal(size=(2, 15)), rng.uniform(0.7, 1.3, (2, 15))
    assert contest(means[0], np.diag(deviations[0] ** 2)) is None
    found, accuracy = rough_chances(means, deviations[..., None] ** 2 * np.eye(15))
    assert np.abs(found - np.mean([*map(independent, means, deviations)], axis=0)).max() < accuracy < 0.01
