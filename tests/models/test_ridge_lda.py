import numpy as np
import pytest

import rmtsym as rs
from rmtsym.core.errors import NotComputable

INDEX = np.arange(100)
TOEPLITZ = 0.5 ** abs(INDEX[:, None] - INDEX)


def model(gap, covariances, sizes):
    return rs.RidgeLDA((np.full(100, (gap / 100) ** 0.5), np.zeros(100)), covariances, sizes)


@pytest.mark.parametrize(
    ("lda", "options", "expected"),
    [
        (model(4, (1, 1), (150, 300)), {}, (0.2350, 0.1966)),
        (model(4, (TOEPLITZ, 2), (150, 250)), {}, (0.3025, 0.3464)),
        (model(0, (4, 1), (100, 100)), {}, (0.5880, 0.3282)),
        (model(9, (TOEPLITZ, TOEPLITZ), (30, 50)), {"ridge": 0.5}, (0.3308, 0.2333)),
        (model(9, (TOEPLITZ, TOEPLITZ), (30, 50)), {"ridge": 0.5, "debias": True}, (0.2800, 0.2800)),
    ],
)
def test_known_errors(lda, options, expected):
    assert lda.errors(**options) == pytest.approx(expected, abs=6e-5)


def test_the_best_ridge():
    lda = rs.RidgeLDA((0.2 * (-1.0) ** INDEX, np.zeros(100)), (TOEPLITZ, TOEPLITZ), (80, 100))
    errors = np.mean(lda.errors(lda.best_ridge() * np.array([1, 0.99, 1.01, 100]), debias=True), axis=0)
    assert np.argmin(errors) == 0
    assert model(4, (1, 1), (80, 100)).best_ridge() == np.inf


def test_too_few_points_need_a_ridge():
    with pytest.raises(NotComputable, match="unbounded"):
        model(4, (1, 1), (30, 50)).errors()
