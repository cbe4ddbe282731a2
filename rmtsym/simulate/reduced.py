"""Exact samplers for the oracle, LDA and QDA that never form a training set.

Rotation invariance and Bartlett's decomposition reduce each score to a few independent chi-squares. Each function
draws for a new point of class `label`, and each draw has a training set of its own.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from ..core.classes import require_two_classes
from ..core.errors import NotComputable
from ..core.memory import check_size
from ..core.threads import threads_by_size
from .arrays import Array, whole_number
from .discriminants import fit_lda, lda_class_scores, qda_class_scores, qda_constants
from .mixture import Mixture, dense, index
from .variates import normals

_BATCH = 2**17  # random numbers drawn at once, so that they stay in the cache
_POINTS = 8  # new points for each log det, and inverse-Wishart factors for each point, in `qda_errors`
_TEST_POINTS = 256  # for each training set, where the new point is not integrated out


def sample_oracle(mixture: Mixture, label: int, draws: int, rng: Generator) -> Array:
    """Draws of twice the log ratio of the densities."""
    own, sign = _as_first(mixture, label)
    distances = _Distances(own)

    def batch(size: int) -> Array:
        near, far = distances.draw((size,), rng)
        return sign * (far - near - distances.log_ratio)

    return _in_batches(batch, draws, len(distances.ratios))


def sample_lda(mixture: Mixture, label: int, draws: int, rng: Generator) -> Array:
    """Draws of the LDA score, for equal covariances and no ridge, at a cost that does not grow with p."""
    own, sign = _as_first(mixture, label)
    if not mixture.has_equal_covariances:
        raise NotComputable("the reduced LDA sampler needs equal covariances; lda_errors takes any")
    N, distance2 = sum(own.sizes) - 2, _Distances(own).distance2

    def batch(size: int) -> Array:
        margin, deviation, length = _lda_margins(own, distance2, size, rng)
        scale = N * length / rng.chisquare(N - own.p + 1, size)
        return sign * scale * (margin + deviation * rng.standard_normal(size))

    return _in_batches(batch, draws, 8)


@threads_by_size
def lda_errors(
    mixture: Mixture, label: int | None, draws: int, rng: Generator, ridge: float = 0, debias: bool = False
) -> Array:
    """Independent values whose mean is LDA's error on a class, or with `label=None` a column for each class. Between
    two Gaussian classes the new point is integrated out, not drawn."""
    labels = range(1, len(mixture.sizes) + 1) if label is None else [label]
    if not mixture.is_gaussian or len(mixture.sizes) > 2:
        scores = partial(lda_class_scores, ridge=ridge, debias=debias)
        errors = np.array([_by_counting(scores, mixture, each, draws, rng) for each in labels])
    elif ridge == 0 and not debias and mixture.has_equal_covariances:
        errors = np.array([_plain_lda_errors(_as_first(mixture, each)[0], draws, rng) for each in labels])
    else:
        errors = np.empty((len(own := list(map(index, labels))), _checked(draws)))
        for i in range(draws):
            direction, threshold = (each @ [1, -1] for each in fit_lda(mixture.training(rng), ridge, debias))
            for row, a in enumerate(own):
                spread = mixture.roots[a] @ direction if mixture.roots[a].ndim == 2 else mixture.roots[a] * direction
                errors[row, i] = ndtr((-1) ** a * (threshold - mixture.means[a] @ direction) / np.linalg.norm(spread))
    return errors.T if label is None else errors[0]


def _plain_lda_errors(mixture: Mixture, draws: int, rng: Generator) -> Array:
    distance2 = _Distances(mixture).distance2

    def batch(size: int) -> Array:
        margin, deviation, _ = _lda_margins(mixture, distance2, size, rng)
        return ndtr(-margin / deviation)

    return _in_batches(batch, draws, 8)


def sample_qda(mixture: Mixture, label: int, draws: int, rng: Generator, rule: str = "plug-in") -> Array:
    """Draws of the QDA score, for any covariances, at a cost of order p."""
    own, sign = _as_first(mixture, label)
    distances = _Distances(own)
    return sign * _in_batches(lambda size: _qda(own, distances, rule, size, 1, rng).ravel(), draws, own.p)


def qda_errors(mixture: Mixture, label: int, draws: int, rng: Generator, rule: str = "plug-in") -> Array:
    """Independent values whose mean is QDA's error on a class.

    Most of the noise comes from two chi-squares that cost little, so each value averages many of those.
    """
    require_two_classes(len(mixture.sizes), "this sampler")
    if not mixture.is_gaussian:
        return _by_counting(partial(qda_class_scores, rule=rule), mixture, label, draws, rng)
    own, _ = _as_first(mixture, label)
    distances = _Distances(own)

    def batch(size: int) -> Array:
        return (_qda(own, distances, rule, size, _POINTS, rng) < 0).mean(axis=(0, 1))

    return _in_batches(batch, draws, own.p + _POINTS * (len(distances.ratios) + _POINTS))


class _Distances:
    """The squared Mahalanobis distances from a point of class 1 to both classes.

    They are |w|^2 and the sum of (sqrt(l) w + e)^2, with l the eigenvalues of C2^-1 C1. Equal l share one chi-square.
    """

    def __init__(self, mixture: Mixture):
        (first, second), gap = mixture.roots, mixture.means[0] - mixture.means[1]
        if first.ndim == second.ndim == 1:
            ratios, gap = mixture.covariances[0] / mixture.covariances[1], gap / second
        elif mixture.has_equal_covariances:
            ratios, gap = np.ones(mixture.p), np.linalg.solve(second, gap)
        else:
            vectors, singular, _ = np.linalg.svd(np.linalg.solve(dense(second), dense(first)))
            ratios, gap = singular**2, np.linalg.solve(dense(second), gap) @ vectors
        self.ratios, groups, self.counts = np.unique(ratios, return_inverse=True, return_counts=True)
        self.shifts = np.sqrt(np.bincount(groups, gap**2))
        self.distance2, self.log_ratio = float(gap @ gap), float(np.log(ratios).sum())

    def draw(self, shape: tuple[int, ...], rng: Generator) -> tuple[Array, Array]:
        w = normals((math.prod(shape), len(self.ratios)), rng)
        squares, repeated = w * w, self.counts > 1
        squares[:, repeated] += rng.chisquare(self.counts[repeated] - 1, (len(w), repeated.sum()))
        far = squares @ self.ratios + w @ (2 * np.sqrt(self.ratios) * self.shifts) + self.distance2
        return squares.sum(axis=1).reshape(shape), np.maximum(far, 0).reshape(shape)


def _lda_margins(mixture: Mixture, distance2: float, size: int, rng: Generator) -> tuple[Array, Array, Array]:
    """The mean and deviation of a positive multiple of the score, given d = m1 - m2 and S, and |d|; all whitened.

    S^-1 d is along d/|d| + g/sqrt(K), with g standard normal across d. Only the plane of d and mu matters.
    """
    p, (n1, n2) = mixture.p, mixture.sizes
    if n1 + n2 - 2 < p:
        raise NotComputable(f"the pooled covariance of {n1 + n2} points in dimension {p} is singular; give a ridge")
    noise, mu = 1 / n1 + 1 / n2, np.sqrt(distance2)
    d = mu + np.sqrt(noise) * rng.standard_normal(size) + 1j * np.sqrt(noise * _chisquare(p - 1, size, rng))
    length = np.abs(d)
    # The mean of x - (m1 + m2)/2 given d, turned so that d is real. What is left of it has variance 1 + 1/n.
    u = (mu / 2 - (1 / n1 - 1 / n2) * (d - mu) / (2 * noise)) * d.conj() / length
    K, g = rng.chisquare(n1 + n2 - p, size), rng.standard_normal(size) * (p > 1)
    variance = (1 + 1 / (n1 + n2)) * (1 + (g * g + _chisquare(p - 2, size, rng)) / K)
    return u.real + u.imag * g / np.sqrt(K), np.sqrt(variance), length


def _qda(mixture: Mixture, distances: _Distances, rule: str, size: int, points: int, rng: Generator) -> Array:
    """Scores of shape (points, points, size). Each has the exact law, and the last axis is independent."""
    p, scores = mixture.p, np.full((points, points, size), -distances.log_ratio)
    for sign, n, distance2 in zip((-1, 1), mixture.sizes, distances.draw((points, size), rng), strict=True):
        factor, offset = qda_constants(rule, n, p)
        to_sample_mean = rng.noncentral_chisquare(p, n * distance2) / n
        K = rng.chisquare(n - p, scores.shape)  # the last pivot of the scatter matrix: in its inverse and its det
        scores += sign * (factor * to_sample_mean / K + np.log(K) + (_log_pivots(n, p, size, rng) - offset))
    return scores


def _log_pivots(n: int, p: int, size: int, rng: Generator) -> Array:
    """The sum of log chi2(n - i) for 0 < i < p. By Legendre's duplication, chi2(j + 1) chi2(j) is Gamma(j) squared."""
    pairs = n - np.arange(2.0, p, 2)
    total = 2 * np.log(rng.standard_gamma(pairs, (size, len(pairs)))).sum(axis=1)
    return total if p % 2 else total + np.log(rng.chisquare(n - p + 1, size))


def _chisquare(degrees: int, size: int, rng: Generator) -> Array:
    return 2 * rng.standard_gamma(max(degrees, 0) / 2, size)


def _as_first(mixture: Mixture, label: int) -> tuple[Mixture, int]:
    """The mixture in which `label` is class 1, and the sign that this gives a score."""
    require_two_classes(len(mixture.sizes), "this sampler")
    if not mixture.is_gaussian:
        raise NotComputable("a reduced sampler is exact only for Gaussian data that are not rescaled")
    return (mixture.swapped(), -1) if index(label) else (mixture, 1)


def _checked(draws: int) -> int:
    check_size(whole_number(draws, "draws"))
    return int(draws)


def _in_batches(batch: Callable[[int], Array], draws: int, cost: int) -> Array:
    size = max(1, _BATCH // cost)
    return np.concatenate([batch(min(size, draws - done)) for done in range(0, _checked(draws), size)])


def _by_counting(scores: Callable[..., Array], mixture: Mixture, label: int, draws: int, rng: Generator) -> Array:
    own = index(label, len(mixture.sizes))
    tests = (mixture.draw(label, _TEST_POINTS, rng) for _ in range(_checked(draws)))
    return np.array([np.mean(scores(mixture.training(rng), x).argmax(axis=1) != own) for x in tests])
