import numpy as np
import pytest

import rmtsym as rs
from rmtsym.numeric.precision import Multiprecision

NUMBERS = Multiprecision(40)
ROWS = np.random.default_rng(0).integers(-9, 10, (9, 9))


@pytest.mark.parametrize("matrix", [ROWS @ ROWS.T, ROWS[:, :3] @ ROWS[:, :3].T, np.eye(9, dtype=int) + 1, [[5]]])
def test_eigenpairs_and_roots_to_many_digits(matrix):
    with NUMBERS.active():
        matrix = NUMBERS.array(np.ravel(matrix)).reshape(np.shape(matrix))
        values, vectors = NUMBERS.eigh(matrix)
        assert (np.diff(values) <= 0).all()
        assert abs(vectors.T @ vectors - np.eye(len(matrix), dtype=int)).max() < 1e-39
        assert abs(matrix @ vectors - vectors * values).max() < 1e-38 * values[0]
        root = NUMBERS.power(matrix, NUMBERS.convert(0.5))
        assert abs(root @ root - matrix).max() < 1e-38 * values[0]


def test_the_oracle_in_balls_agrees_with_a_rotation_that_is_exact():
    variances, mean = np.arange(1, 33) / 16, np.arange(32) / 64
    reflection = np.eye(32) - 1 / 16
    dense = reflection * variances @ reflection
    for others in ((1, 1), (variances, dense)):
        truth = rs.oracle_error((mean, 0 * mean), (variances, others[0]), digits=25)
        assert rs.oracle_error((reflection @ mean, 0 * mean), (dense, others[1]), digits=25) == truth
    assert rs.oracle_error((mean, mean), (dense, dense), digits=25) == (0.5, 0.5)
