"""Mixtures of more than two classes, and what refuses them."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import rmtsym as rs

THREE = rs.Mixture(np.eye(3, 6), (1, 2, 3), (20, 30, 40))
SIGNS = rs.Mixture(np.eye(3, 6), sizes=(20, 30, 40), entries="rademacher")
SAMPLERS = rs.sample_oracle, rs.sample_lda, rs.sample_qda, rs.qda_errors


@pytest.mark.parametrize(
    "call",
    [
        *(lambda rng, sampler=sampler: sampler(THREE, 1, 5, rng) for sampler in SAMPLERS),
        lambda rng: rs.qda_errors(SIGNS, 1, 5, rng),
        lambda rng: rs.oracle_scores(THREE, np.zeros(6)),
        lambda rng: rs.oracle_error(THREE.means, THREE.covariances),
        lambda rng: rs.sample_elm(THREE, 10, "relu", 1, rng),
        lambda rng: rs.ExtremeLearningMachine("relu").discrimination.errors(THREE, 10, 1),
        lambda rng: rs.Mixture.near_identity(6, THREE.sizes),
        lambda rng: rs.Separation(rs.GaussianMixture()).error(rs.Separation.d2, THREE.values),
    ],
)
def test_what_compares_two_classes_refuses_three(call):
    with pytest.raises(rs.InputError, match="compares two classes, not 3"):
        call(np.random.default_rng(0))


def test_a_pair_draws_as_the_mixture_of_those_two_classes():
    whole = rs.Mixture(THREE.means, THREE.covariances, THREE.sizes, equal_norm=True)
    whole.training(np.random.default_rng(0))
    alone = rs.Mixture(np.eye(3, 6)[[2, 0]], (3, 1), (40, 20), equal_norm=True)
    drawn, expected = (np.vstack(each.training(np.random.default_rng(1))) for each in (whole.pair(3, 1), alone))
    assert np.array_equal(drawn, expected)
    for labels in ((1, 1), (1, 4), (0, 1)):
        with pytest.raises(rs.InputError):
            whole.pair(*labels)


def test_lda_and_lssvm_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    training, x, labels = THREE.training(rng), THREE.draw(2, 7, rng), np.repeat([0, 1, 2], THREE.sizes)
    lda = LinearDiscriminantAnalysis().fit(np.vstack(training), labels)
    theirs = lda.decision_function(x) - np.log(lda.priors_)
    ours = rs.lda_class_scores(training, x)
    # Its pooled covariance has the divisor n in some versions, and n - k in others.
    assert np.std(ours / (theirs - theirs.mean(axis=1, keepdims=True))) < 1e-9
    ridge = Ridge(alpha=6 * 90 / 2).fit(np.vstack(training), np.eye(3)[labels])
    ours = rs.lssvm_class_scores(training, x, lambda t: t, gamma=2, inner=True)
    assert ours == pytest.approx(ridge.predict(x) - np.divide(THREE.sizes, 90))


def test_lda_errors_count_the_mistakes_among_all_classes():
    errors = rs.lda_errors(THREE, 3, 150, np.random.default_rng(0), ridge=1)
    assert errors.mean() == pytest.approx(rs.RidgeLDA(THREE).errors(1)[2], abs=0.02)


def test_clusters_are_matched_to_classes():
    found, truth = [7, 7, 5, 5, 5, 9], list("aaabbc")
    assert rs.confusion_matrix(found, truth, clusters=True) == pytest.approx(
        np.array([[2, 1, 0], [0, 3, 0], [0, 0, 3]]) / 3
    )
    assert rs.clustering_accuracy(found, truth) == 5 / 6
    assert rs.confusion_matrix(list("abbbbc"), truth)[0] == pytest.approx([1 / 3, 2 / 3, 0])
    with pytest.raises(rs.InputError, match="clusters=True"):
        rs.confusion_matrix(found, truth)
