"""The kernel methods and the extreme learning machine against other statements of the same algorithms."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import rmtsym as rs


def gauss(t):
    return np.exp(-t / 2)


def data(sizes=(9, 14)):
    m, rng = rs.Mixture.near_identity(6, sizes, 9, trace=2), np.random.default_rng(0)
    return *m.training(rng), m.draw(1, 5, rng)


def test_kernel_matrix_far_from_the_origin():
    first, second, _ = data()
    assert rs.kernel_matrix(gauss, first + 1e6, second + 1e6) == pytest.approx(gauss(cdist(first, second) ** 2 / 6))
    assert rs.kernel_matrix(np.sqrt, first) == pytest.approx(cdist(first, first) / 6**0.5)
    assert rs.kernel_matrix(np.tanh, first, second, inner=True) == pytest.approx(np.tanh(first @ second.T / 6))


def test_linear_lssvm_is_ridge_regression():
    first, second, x = data()
    fitted = Ridge(alpha=6 * 23 / 2).fit(np.vstack([first, second]), np.repeat([1, -1], [9, 14]))
    assert rs.lssvm_scores(first, second, x, lambda t: t, gamma=2, inner=True) == pytest.approx(fitted.predict(x))


def test_semi_supervised_scores_are_the_fixed_point_of_propagation():
    first, second, x = data()
    K = rs.kernel_matrix(gauss, np.vstack([first, second, x]))
    scores = np.repeat([[1.0, 0], [0, 1], [0, 0]], [9, 14, 5], axis=0)
    for _ in range(100):
        scores[23:] = (K / K.sum(axis=0) @ scores)[23:]
    assert rs.semi_supervised_scores(first, second, x, gauss) == pytest.approx(scores[23:])


@pytest.mark.parametrize("half", [10, 220])
@pytest.mark.parametrize("matrix", ["centred", "plain", "laplacian"])
def test_eigenpairs(half, matrix):
    X, n = np.vstack(data((half, half))[:2]), 2 * half
    K, P = rs.kernel_matrix(gauss, X), np.eye(n) - 1 / n
    M = {"centred": P @ K @ P, "plain": K, "laplacian": n * K / np.sqrt(np.outer(K.sum(0), K.sum(0)))}[matrix]
    values, vectors = rs.kernel_eigenpairs(X, gauss, 2, matrix)
    assert values == pytest.approx(np.linalg.eigvalsh(M)[:-3:-1])
    assert M @ vectors == pytest.approx(vectors * values, abs=1e-7)


def test_the_constant_vector_is_never_the_top_of_a_centred_kernel():
    values, vectors = rs.kernel_eigenpairs(data()[0], lambda t: -gauss(t))
    assert values[0] < 0 and vectors.sum() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_two_means_is_optimal_on_a_line(seed):
    points = np.random.default_rng(seed).exponential(size=9)

    def cost(side):
        return sum(len(part) * part.var() for part in (points[side], points[~side]))

    least = min(cost(np.array([True, *rest])) for rest in itertools.product([True, False], repeat=8) if not all(rest))
    assert cost(rs.two_means(points) == 1) == pytest.approx(least)


def test_two_means_finds_oblique_clusters():
    points = np.vstack(rs.Mixture.near_identity(3, (30, 200), 150).training(np.random.default_rng(0)))
    assert rs.clustering_accuracy(rs.two_means(points), np.repeat(["b", "a"], [30, 200])) == 1
    assert rs.clustering_accuracy([1, 1, 2, 2], [2, 1, 1, 1]) == 0.75


@pytest.mark.parametrize("neurons", [8, 40])
@pytest.mark.parametrize("intercept", [False, True])
def test_elm_is_ridge_regression_on_random_features(neurons, intercept):
    first, second, x = data()
    X, y = np.vstack([first, second]), np.repeat([1, -1], [9, 14])
    W = np.random.default_rng(1).standard_normal((neurons, 6)).T
    fitted = Ridge(alpha=23 * 0.3, fit_intercept=intercept).fit(np.maximum(X @ W, 0), y)
    outputs = rs.elm_scores(X, y, x, neurons, "relu", 0.3, np.random.default_rng(1), intercept)
    assert np.concatenate(outputs) == pytest.approx(fitted.predict(np.maximum(np.vstack([X, x]) @ W, 0)))


def test_refusals():
    first, second, x = data()
    with pytest.raises(rs.NotComputable, match="degree"):
        rs.semi_supervised_scores(first, second, x, lambda t: -t)
    with pytest.raises(rs.InputError, match="gamma"):
        rs.lssvm_scores(first, second, x, gauss, gamma=0)
    with pytest.raises(rs.NotComputable, match="ridge"):
        rs.elm_scores(first, np.ones(9), x, 8, "linear", 0, np.random.default_rng(0))
