import numpy as np
import pytest

import rmtsym as rs
from rmtsym.simulate.transitions import in_half_space


def test_covers_count_holds_at_any_size():
    # Exactly 128 of the 256 labellings of 8 points in general position in 4 dimensions are separable.
    points = np.random.default_rng(0).normal(size=(8, 4)) * [1e-9, 1, 1, 1e9]
    labellings = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)
    found = [rs.is_separable(points, labels, intercept=False) for labels in labellings]
    assert sum(found) == sum(rs.is_separable(points[:, :3] + [0, 5, 0], labels) for labels in labellings) == 128
    assert found[:64] == [in_half_space(labels[:, None] * points / [1e-9, 1, 1, 1e9]) for labels in labellings[:64]]


def test_margins_and_ties():
    points, labels = [[0, 0], [3, 4], [6, 8], [1.5, 2]], [1, -1, -1, 1]
    assert rs.is_separable(points, labels, margin=1.2499) and not rs.is_separable(points, labels, margin=1.2501)
    assert rs.separable_size(points, labels, margin=2) == 3 and rs.separable_size(points, labels, False) == 0
    assert not rs.is_separable([[0], [1], [1]], [1, 1, -1])
    with pytest.raises(rs.InputError, match="labels"):
        rs.is_separable(points, [0, 1, 1, 0])


def test_basis_pursuit_recovers_from_the_size_that_is_found():
    A, w = np.random.default_rng(0).normal(size=(30, 30)), np.append([5, -1e-3, 2], np.zeros(27))
    n = rs.recovery_size(A, w)
    assert rs.basis_pursuit(A[:n], A[:n] @ w) == pytest.approx(w, abs=1e-9)
    assert abs(rs.basis_pursuit(A[: n - 1], A[: n - 1] @ w)).sum() < abs(w).sum() - 1e-9


def test_the_sampler_finds_the_posterior_mean():
    points, labels = np.array([[1.0, 0.5], [-0.3, 1], [1.5, -2]]), np.array([1, 0, 0])
    sums = np.array([[1, a, b] for a in (1, -1) for b in (1, -1)]) @ points
    precision = 3 + 2 / 4
    exact = np.average(sums / precision, axis=0, weights=np.exp((sums**2).sum(axis=1) / (2 * precision)))
    assert rs.posterior_mean(points, labels, 4, sweeps=8000, seed=0) == pytest.approx(exact, abs=0.04)
