from functools import cache

import numpy as np
import pytest
from scipy import stats

import rmtsym as rs
from rmtsym.core.errors import NotComputable
from rmtsym.models import ridge_lda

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


def redefine(monkeypatch, change):
    rule = ridge_lda.rule
    monkeypatch.setattr(ridge_lda, "rule", lambda *samples: change(*rule(*samples), *samples))
    monkeypatch.setattr(ridge_lda, "_formulas", cache(ridge_lda.ScoreLimits))


def test_every_output_follows_a_doubled_ridge(monkeypatch):
    lda = rs.RidgeLDA((0.2 * (-1.0) ** INDEX, np.zeros(100)), (TOEPLITZ, TOEPLITZ), (80, 100))
    errors, best, text = [lda.errors(1, debias) for debias in (False, True)], lda.best_ridge(), lda.latex()
    steps = lda.steps.latex()
    redefine(monkeypatch, lambda Q, gap, centre, *_: (Q.subs(ridge_lda.ridge, 2 * ridge_lda.ridge), gap, centre))
    assert np.allclose([lda.errors(0.5, debias) for debias in (False, True)], errors, rtol=1e-10)
    assert lda.best_ridge() == pytest.approx(best / 2, rel=1e-4)
    assert r"2 \gamma" in lda.latex() and r"2 \gamma" not in text
    assert r"2 \gamma" in lda.steps.latex() and r"2 \gamma" not in steps


def test_the_errors_follow_a_moved_centre(monkeypatch):
    redefine(monkeypatch, lambda Q, gap, _, first, second: (Q, gap, (3 * first.mean + second.mean) / 4))
    rng, mean, margins = np.random.default_rng(0), np.full(100, 0.3), []
    for _ in range(60):
        first, second = mean + rng.standard_normal((100, 100)), rng.standard_normal((200, 100))
        pooled = (99 * np.cov(first.T) + 199 * np.cov(second.T)) / 298
        w = np.linalg.solve(pooled + np.eye(100), first.mean(0) - second.mean(0))
        centre = (3 * first.mean(0) + second.mean(0)) / 4
        margins.append(np.array([mean - centre, centre]) @ w / np.linalg.norm(w))
    assert model(9, (1, 1), (100, 200)).errors(1) == pytest.approx(stats.norm.sf(margins).mean(0), abs=0.01)
