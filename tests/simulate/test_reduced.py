"""The reduced samplers against the algorithms run on data, and those against scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import rmtsym as rs


def mixture(p, sizes, equal=False, diagonal=False, **options):
    rng = np.random.default_rng(p)
    roots = rng.normal(size=(2, p, p)) / 2 + np.eye(p)
    covariances = rng.choice([1.0, 3.0], (2, p)) if diagonal else [root @ root.T + np.eye(p) / 2 for root in roots]
    return rs.Mixture(rng.normal(size=(2, p)), [covariances[0], covariances[0 if equal else 1]], sizes, **options)


def brute_force(scores, m, label, rng, draws=2500):
    return np.array([scores(*m.training(rng), m.draw(label, 1, rng))[0] for _ in range(draws)])


def assert_same_mean(first, second):
    assert abs(first.mean() - second.mean()) < 4.5 * np.hypot(stats.sem(first), stats.sem(second))


@pytest.mark.parametrize(("label", "diagonal"), [(1, False), (2, False), (2, True)])
def test_oracle_sampler(label, diagonal):
    m, rng = mixture(6, (1, 1), diagonal=diagonal), np.random.default_rng(1)
    direct = rs.oracle_scores(m, m.draw(label, 40000, rng))
    assert stats.ks_2samp(direct, rs.sample_oracle(m, label, 40000, rng)).pvalue > 1e-4


@pytest.mark.parametrize(("p", "sizes", "label"), [(1, (2, 7), 1), (2, (2, 9), 2), (6, (3, 9), 1), (6, (4, 4), 2)])
def test_lda_sampler(p, sizes, label):
    m, rng = mixture(p, sizes, equal=True), np.random.default_rng(2)
    reduced = rs.sample_lda(m, label, 200000, rng)
    assert stats.ks_2samp(brute_force(rs.lda_scores, m, label, rng), reduced).pvalue > 1e-4
    errors = rs.lda_errors(m, label, 50000, rng)
    assert_same_mean(errors, (reduced > 0) == (label == 2))
    assert_same_mean(errors, rs.lda_errors(m, label, 1500, rng, ridge=1e-9))


@pytest.mark.parametrize(
    ("p", "label", "rule", "diagonal"),
    [(1, 1, "debiased", True), (5, 2, "debiased", False), (6, 1, "plug-in", False), (6, 2, "half-corrected", True)],
)
def test_qda_sampler(p, label, rule, diagonal):
    m, rng = mixture(p, (p + 3, p + 9), diagonal=diagonal), np.random.default_rng(3)
    reduced = rs.sample_qda(m, label, 100000, rng, rule)
    direct = brute_force(lambda *data: rs.qda_scores(*data, rule), m, label, rng)
    assert stats.ks_2samp(direct, reduced).pvalue > 1e-4
    assert_same_mean(rs.qda_errors(m, label, 10000, rng, rule), (reduced > 0) == (label == 2))


def test_ridge_lda_errors_count_what_the_classifier_does():
    m, rng = mixture(12, (3, 6)), np.random.default_rng(4)
    direct = brute_force(lambda *data: rs.lda_scores(*data, ridge=2, debias=True), m, 2, rng)
    assert_same_mean(rs.lda_errors(m, 2, 1000, rng, ridge=2, debias=True), direct > 0)


def test_scores_agree_with_scikit_learn():
    m, rng = mixture(5, (20, 31)), np.random.default_rng(5)
    (first, second), x = m.training(rng), m.draw(1, 7, rng)
    data = np.vstack([first, second]), np.repeat([1, 0], m.sizes)
    quadratic = QuadraticDiscriminantAnalysis(priors=[0.5, 0.5]).fit(*data)
    assert rs.qda_scores(first, second, x) == pytest.approx(2 * quadratic.decision_function(x))
    ratios = rs.lda_scores(first, second, x) / (
        LinearDiscriminantAnalysis().fit(*data).decision_function(x) - np.log(20 / 31)
    )
    assert ratios == pytest.approx(ratios[0]) and 0.9 < ratios[0] < 1.1


@pytest.mark.parametrize("p", [4, 30])
def test_debiased_ridge_lda_follows_its_formula(p):
    m, rng = mixture(p, (5, 9)), np.random.default_rng(6)
    (first, second), x = m.training(rng), m.draw(1, 3, rng)
    A1, A2, m1, m2 = 4 * np.cov(first.T), 8 * np.cov(second.T), first.mean(axis=0), second.mean(axis=0)
    Q = np.linalg.inv((A1 + A2) / 12 + 0.7 * np.eye(p))
    u1, u2 = np.trace(A1 @ Q) / (12 * 4), np.trace(A2 @ Q) / (12 * 8)
    expected = (x - (m1 + m2) / 2) @ Q @ (m1 - m2) - 6 * (u2 / (1 - u2) / 9 - u1 / (1 - u1) / 5)
    assert rs.lda_scores(first, second, x, ridge=0.7, debias=True) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("entries", "fourth"), [("gaussian", 3), ("uniform", 1.8), ("rademacher", 1), ("student", 3.75)]
)
def test_entries_keep_the_mean_and_covariance(entries, fourth):
    m, rng = mixture(3, (1, 1), entries=entries, degrees=12), np.random.default_rng(7)
    points = m.draw(2, 200000, rng)
    assert points.mean(axis=0) == pytest.approx(m.means[1], abs=0.03)
    assert np.cov(points.T) == pytest.approx(m.matrices[1], abs=0.08)
    assert np.mean(np.linalg.solve(m.roots[1], (points - m.means[1]).T) ** 4) == pytest.approx(fourth, rel=0.04)


def test_equal_norms_and_counted_errors():
    m, rng = rs.Mixture.near_identity(10, (30, 90), 9, trace=4, equal_norm=True), np.random.default_rng(8)
    assert (m.draw(1, 5, rng) ** 2).sum(axis=1) == pytest.approx(10 + (0.25 - 0.75) * 2)
    assert 0.02 < rs.lda_errors(m, 2, 20, rng).mean() < 0.2 and 0.02 < rs.qda_errors(m, 1, 20, rng).mean() < 0.4


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rng: rs.Mixture([[0, 0], [1]]), "2 and 1 entries"),
        (lambda rng: rs.Mixture([[0, 0], [1, 1]], [1, [[1, 2], [2, 1]]]), "positive definite"),
        (lambda rng: rs.Mixture([[0], [1]], entries="student", degrees=2), "variance"),
        (lambda rng: rs.Mixture([[0], [1]]).draw(0, 5, rng), "1 or 2"),
        (lambda rng: rs.sample_lda(mixture(3, (9, 9)), 1, 5, rng), "equal covariances"),
        (lambda rng: rs.sample_qda(mixture(3, (3, 9)), 1, 5, rng), "needs 4 points"),
        (lambda rng: rs.sample_oracle(mixture(3, (3, 9), entries="uniform"), 1, 5, rng), "Gaussian"),
        (lambda rng: rs.lda_scores(np.eye(3), np.eye(3), np.eye(3)), "singular"),
        (lambda rng: rs.lda_scores(np.eye(3), np.eye(3), np.eye(2)), "one dimension"),
        (lambda rng: rs.lda_scores(np.eye(3), np.eye(3), np.eye(3), ridge=None), "ridge must be zero or positive"),
        (lambda rng: rs.lssvm_scores(np.eye(3), np.eye(3), np.eye(3), np.exp, gamma="1"), "gamma must be positive"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(rs.RmtsymError, match=cause):
        call(np.random.default_rng(0))


def test_lda_errors_of_both_classes_come_from_the_same_training_sets():
    classes = rs.Mixture(([1, 0, 0], [0, 1, 0]), (1, [1, 2, 3]), (9, 14))
    both, first, second = (rs.lda_errors(classes, label, 5, np.random.default_rng(0), 0.5) for label in (None, 1, 2))
    assert np.array_equal(both, np.c_[first, second])


def test_paired_new_points_share_their_noise():
    alike, rng = rs.Mixture(np.zeros((2, 4)), sizes=(9, 9)), np.random.default_rng(0)
    assert np.allclose(*rs.sample_elm(alike, 8, "relu", 1, rng, paired=True))
    assert not np.allclose(*rs.sample_elm(alike, 8, "relu", 1, rng))
