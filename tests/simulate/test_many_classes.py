"""Mixtures of more than two classes, and what refuses them."""

import numpy as np
import pytest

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
