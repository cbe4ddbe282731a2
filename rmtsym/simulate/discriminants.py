"""The oracle, LDA and QDA, run on data. Between two classes, a positive score means class 1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri
from scipy.special import digamma

from ..core.classes import require_two_classes
from ..core.errors import InputError, NotComputable
from ..core.threads import threads_by_size, threads_for
from .arrays import Array, check_ridge, class_samples, samples, squared_norms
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
            gaps = x - mean
            distances.append(np.square(gaps, out=gaps) @ (1 / covariance) + np.log(covariance).sum())
        else:
            distances.append(_distance(covariance, x - mean, 1))
    return distances[1] - distances[0]


def fit_lda(classes: Sequence[Array], ridge: float, debias: bool) -> tuple[Array, Array]:
    """The directions and the thresholds of LDA: its scores are ``x @ directions - thresholds``."""
    check_ridge(ridge)
    sizes, p = np.array([len(points) for points in classes]), classes[0].shape[1]
    N, means = sizes.sum() - len(sizes), np.array([points.mean(axis=0) for points in classes])
    if sizes.min() < 2:
        raise InputError(f"LDA needs two points in each class, not {' and '.join(map(str, sizes))}")
    if ridge == 0 and p > N:
        raise NotComputable(f"the pooled covariance of {sizes.sum()} points in dimension {p} is singular; give a ridge")
    Z = np.vstack([points - mean for points, mean in zip(classes, means, strict=True)]) / np.sqrt(N)
    wide = p > len(Z)  # then Woodbury's identity moves the work to the smaller Gram matrix
    factor = lower_factor(Z @ Z.T if wide else Z.T @ Z, "the pooled covariance", ridge)
    centre = means.mean(axis=0)
    gaps = (means - centre).T
    solved = cholesky_solve(factor, Z @ gaps if wide else gaps)
    directions = (gaps - Z.T @ solved) / ridge if wide else solved
    thresholds = np.vecdot(directions.T, centre + gaps.T / 2)
    if debias:
        squares = _whitened_squares(factor, np.eye(len(Z)) if wide else Z)
        u = np.add.reduceat(1 - ridge * squares if wide else squares, np.cumsum(sizes) - sizes) / (sizes - 1)
        if u.max() > 1 - 1e-10:
            raise NotComputable("the bias of LDA cannot be estimated with so few points; give a ridge")
        thresholds -= N * u / (1 - u) / sizes / 2
    return directions, thresholds


def lda_class_scores(classes: Sequence[ArrayLike], x: ArrayLike, ridge: float = 0, debias: bool = False) -> Array:
    """A column for each of the `classes`: m_a' (S + ridge I)^-1 (x - m_a/2), with S pooled, less the average column.

    `debias` subtracts an estimate of each one's bias.
    """
    training, x = class_samples(classes, x)
    with threads_for(min(x.shape[1], sum(map(len, training)))):
        directions, thresholds = fit_lda(training, ridge, debias)
        return x @ directions - (thresholds - thresholds.mean())  # the directions sum to 0


def lda_scores(first: ArrayLike, second: ArrayLike, x: ArrayLike, ridge: float = 0, debias: bool = False) -> Array:
    """(x - (m1 + m2)/2)' (S + ridge I)^-1 (m1 - m2), with S pooled. `debias` subtracts an estimate of its bias."""
    return lda_class_scores((first, second), x, ridge, debias) @ [1, -1]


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


def qda_class_scores(classes: Sequence[Array], x: Array, rule: str) -> Array:
    """A column for each class: minus the distance to it."""
    scores = []
    for points in classes:
        factor, offset = qda_constants(rule, *points.shape)
        mean = points.mean(axis=0)
        centred = points - mean
        scores.append(offset - _distance(centred.T @ centred, x - mean, factor))
    return np.column_stack(scores)


@threads_by_size
def qda_scores(first: ArrayLike, second: ArrayLike, x: ArrayLike, rule: str = "plug-in") -> Array:
    """The distance to class 2 less the distance to class 1, under one of `RULES`."""
    return qda_class_scores(*class_samples((first, second), x), rule) @ [1, -1]


def lower_factor(matrix: Array, name: str, ridge: float = 0) -> Array:
    """The Cholesky factor of matrix + ridge I."""
    shifted = np.array(matrix.T, order="F")
    diagonal = np.einsum("ii->i", shifted)
    diagonal += ridge
    least = 1e-13 * diagonal  # rounding can hide a zero pivot
    factor, failed = dpotrf(shifted, lower=1, overwrite_a=1)
    if failed or not (factor.diagonal() ** 2 > least).all():
        raise NotComputable(f"{name} is singular")
    return np.asarray(factor)


def cholesky_solve(factor: Array, right: Array) -> Array:
    return np.asarray(dpotrs(factor, right, lower=1)[0])


def _distance(matrix: Array, gaps: Array, factor: float) -> Array:
    root = lower_factor(matrix, "a class's covariance")
    return factor * _whitened_squares(root, gaps) + 2 * np.log(root.diagonal()).sum()


def _whitened_squares(root: Array, rows: Array) -> Array:
    """|L^-1 x|^2 for each row x. BLAS multiplies by a triangle much faster than it solves with one."""
    return squared_norms(dtrmm(1.0, dtrtri(root, lower=1)[0], rows.T, lower=1).T)
