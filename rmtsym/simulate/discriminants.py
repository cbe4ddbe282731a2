"""The oracle, LDA and QDA, run on data. A positive score means class 1."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, cho_solve, cholesky, solve_triangular
from scipy.special import digamma

from ..core.classes import require_two_classes
from ..core.errors import InputError, NotComputable
from ..core.threads import threads_by_size
from .arrays import Array, check_ridge, samples
from .mixture import Mixture

RULES = ("plug-in", "half-corrected", "debiased")


@threads_by_size
def oracle_scores(mixture: Mixture, x: ArrayLike) -> Array:
    """Twice the log ratio of the two Gaussian densities, at each row of x."""
    require_two_classes(len(mixture.sizes), "the oracle")
    x, _ = samples(x, mixture.means[0])
    distances = []
    for mean, covariance in zip(mixture.means, mixture.covariances, strict=True):
        if covariance.ndim == 1:
            distances.append((x - mean) ** 2 @ (1 / covariance) + np.log(covariance).sum())
        else:
            distances.append(_distance(covariance, x - mean, 1))
    return distances[1] - distances[0]


def fit_lda(first: Array, second: Array, ridge: float, debias: bool) -> tuple[Array, float]:
    """The direction and the threshold of LDA: its score is ``x @ direction - threshold``."""
    check_ridge(ridge)
    (n1, p), n2 = first.shape, len(second)
    N, m1, m2 = n1 + n2 - 2, first.mean(axis=0), second.mean(axis=0)
    if min(n1, n2) < 2:
        raise InputError(f"LDA needs two points in each class, not {n1} and {n2}")
    if ridge == 0 and p > N:
        raise NotComputable(f"the pooled covariance of {n1 + n2} points in dimension {p} is singular; give a ridge")
    Z = np.vstack([first - m1, second - m2]) / np.sqrt(N)
    wide = p > len(Z)  # then Woodbury's identity moves the work to the smaller Gram matrix
    factor = lower_factor(Z @ Z.T if wide else Z.T @ Z, "the pooled covariance", ridge)
    if wide:
        direction = (m1 - m2 - Z.T @ cho_solve((factor, True), Z @ (m1 - m2))) / ridge
    else:
        direction = cho_solve((factor, True), m1 - m2)
    threshold = direction @ (m1 + m2) / 2
    if debias:
        squares = (solve_triangular(factor, np.eye(len(Z)) if wide else Z.T, lower=True) ** 2).sum(axis=0)
        leverages = 1 - ridge * squares if wide else squares
        u1, u2 = leverages[:n1].sum() / (n1 - 1), leverages[n1:].sum() / (n2 - 1)
        if max(u1, u2) > 1 - 1e-10:
            raise NotComputable("the bias of LDA cannot be estimated with so few points; give a ridge")
        threshold += N * (u2 / (1 - u2) / n2 - u1 / (1 - u1) / n1) / 2
    return direction, float(threshold)


@threads_by_size
def lda_scores(first: ArrayLike, second: ArrayLike, x: ArrayLike, ridge: float = 0, debias: bool = False) -> Array:
    """(x - (m1 + m2)/2)' (S + ridge I)^-1 (m1 - m2), with S pooled. `debias` subtracts an estimate of its bias."""
    first, second, x = samples(first, second, x)
    direction, threshold = fit_lda(first, second, ridge, debias)
    return x @ direction - threshold


def qda_constants(rule: str, n: int, p: int) -> tuple[float, float]:
    """The k and o of a class's distance k (x - m)' A^-1 (x - m) + log det A - o, where A is its scatter matrix."""
    if rule not in RULES:
        raise InputError(f"rule must be one of {', '.join(RULES)}, not {rule!r}")
    least = p + (3 if rule == "debiased" else 1)
    if n < least:
        raise NotComputable(f"{rule} QDA in dimension {p} needs {least} points in each class, not {n}")
    if rule == "debiased":
        return n - p - 2, p / n + float(np.sum(digamma((n - np.arange(1, p + 1)) / 2) + np.log(2)))
    return n if rule == "plug-in" else n - p, p * np.log(n)


@threads_by_size
def qda_scores(first: ArrayLike, second: ArrayLike, x: ArrayLike, rule: str = "plug-in") -> Array:
    """The distance to class 2 less the distance to class 1, under one of `RULES`."""
    first, second, x = samples(first, second, x)
    distances = []
    for points in (first, second):
        factor, offset = qda_constants(rule, *points.shape)
        mean = points.mean(axis=0)
        centred = points - mean
        distances.append(_distance(centred.T @ centred, x - mean, factor) - offset)
    return distances[1] - distances[0]


def lower_factor(matrix: Array, name: str, ridge: float = 0) -> Array:
    """The Cholesky factor of matrix + ridge I."""
    shifted = matrix + ridge * np.eye(len(matrix))
    try:
        factor = cholesky(shifted, lower=True, check_finite=False)
        if (np.diag(factor) ** 2 > 1e-13 * np.diag(shifted)).all():  # rounding can hide a zero pivot
            return factor
    except LinAlgError:
        pass
    raise NotComputable(f"{name} is singular")


def _distance(matrix: Array, gaps: Array, factor: float) -> Array:
    root = lower_factor(matrix, "a class's covariance")
    whitened = solve_triangular(root, gaps.T, lower=True, check_finite=False)
    return factor * np.einsum("ij,ij->j", whitened, whitened) + 2 * np.log(np.diag(root)).sum()
