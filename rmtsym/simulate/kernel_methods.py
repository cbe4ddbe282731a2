"""LS-SVM, semi-supervised scores and spectral clustering, run on data with the kernel itself and no expansion.

A kernel f is a NumPy function of |x - z|^2/p, or of x'z/p with ``inner=True``. It need not be positive definite.
"""

from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh
from scipy.linalg.blas import dsymv
from scipy.linalg.lapack import dposv
from scipy.sparse.linalg import LinearOperator, eigsh

from ..core.errors import InputError, NotComputable
from ..core.memory import check_size
from .arrays import Array, class_samples, real_array, samples, squared_norms, whole_number

Kernel = Callable[[Array], Array]

MATRICES = ("centred", "plain", "laplacian")
_BLOCK = 30_000


def quadratic_kernel(tau: float, value: float, slope: float, curvature: float) -> Kernel:
    """The parabola with this value and these two derivatives at tau."""

    def kernel(t: Array) -> Array:
        gap = t - tau
        found = curvature / 2 * gap
        found += slope
        found *= gap
        found += value
        return found

    return kernel


def kernel_matrix(f: Kernel, rows: ArrayLike, columns: ArrayLike | None = None, inner: bool = False) -> Array:
    """f between each point of `rows` and each point of `columns`, which are `rows` again by default."""
    return _kernel(f, samples(rows) if columns is None else samples(rows, columns), inner)


def _kernel(f: Kernel, sets: Sequence[Array], inner: bool) -> Array:
    """Of one set of checked points with itself, or with a second."""
    p = sets[0].shape[1]
    check_size(len(sets[0]) * len(sets[-1]))
    # A common offset would cancel in the squared distances.
    centre = 0 if inner else np.full(len(sets[0]), 1 / len(sets[0])) @ sets[0]
    sets = [points - centre for points in sets]
    for points in sets:
        points *= ((1 if inner else 2) / p) ** 0.5
    K, halves = sets[0] @ sets[-1].T, [squared_norms(points) / 2 for points in sets]
    # A block of rows stays in the cache from its inner products to its kernel values.
    step = max(1, _BLOCK // K.shape[1])
    for start in range(0, len(K), step):
        block = K[start : start + step]
        if not inner:
            np.subtract(halves[-1], block, out=block)
            block += halves[0][start : start + step, None]
            np.abs(block, out=block)  # rounding can take a square just below 0
            if len(sets) == 1:
                block.ravel()[start :: len(K) + 1] = 0
        values = real_array(f(block), "the kernel matrix")
        if values.shape != block.shape:
            raise InputError("a kernel must act on each entry of an array")
        block[:] = values
    return K


def lssvm_class_scores(
    classes: Sequence[ArrayLike], x: ArrayLike, f: Kernel, gamma: float = 1, inner: bool = False
) -> Array:
    """A column for each of the `classes`: the output for its indicator, less its share of the training points. Without
    that, the largest class would always win."""
    return _lssvm(*class_samples(classes, x), f, gamma, inner)


def _lssvm(training: Sequence[Array], x: Array, f: Kernel, gamma: float, inner: bool) -> Array:
    if not (isinstance(gamma, Real) and 0 < float(gamma) < np.inf):
        raise InputError(f"gamma must be positive, not {gamma!r}")
    X, indicators = np.concatenate(training), _indicators(training)
    system = _kernel(f, [X], inner)
    system.ravel()[:: len(X) + 1] += len(X) / gamma
    solved = _solve(system, np.column_stack([indicators - indicators.mean(axis=0), np.ones(len(X))]), "K + n/gamma I")
    labels, ones = solved[:, :-1], solved[:, -1:]
    b = labels.sum(axis=0) / ones.sum()
    return np.asarray(_kernel(f, [X, x], inner).T @ (labels - b * ones) + b)


def lssvm_scores(
    first: ArrayLike, second: ArrayLike, x: ArrayLike, f: Kernel, gamma: float = 1, inner: bool = False
) -> Array:
    """S(x) = sum of alpha_i f(x_i, x) + b, trained with labels +1 and -1. Its right threshold is (n1 - n2)/n."""
    training, x = class_samples((first, second), x)
    return (_lssvm(training, x, f, gamma, inner) + _indicators(training).mean(axis=0)) @ [1, -1]


def semi_supervised_class_scores(
    classes: Sequence[ArrayLike], unlabelled: ArrayLike, f: Kernel, inner: bool = False
) -> Array:
    """A column of (I - K_uu D_u^-1)^-1 K_ul D_l^-1 Y_l for each of the `classes`, divided by its labelled count."""
    return _propagated(*class_samples(classes, unlabelled), f, inner)


def _propagated(training: Sequence[Array], unlabelled: Array, f: Kernel, inner: bool) -> Array:
    """I - K_uu D_u^-1 is (D_u - K_uu) D_u^-1, whose first factor is symmetric."""
    u, indicators = len(unlabelled), _indicators(training)
    K = _kernel(f, [np.concatenate([unlabelled, *training])], inner)
    degrees = _degrees(K)
    laplacian, weights = -K[:u, :u], indicators / indicators.sum(axis=0) / degrees[u:, None]
    laplacian.ravel()[:: u + 1] += degrees[:u]
    return degrees[:u, None] * _solve(laplacian, K[:u, u:] @ weights, "I - K_uu D_u^-1")


def semi_supervised_scores(
    first: ArrayLike, second: ArrayLike, unlabelled: ArrayLike, f: Kernel, inner: bool = False
) -> Array:
    """Y_u = (I - K_uu D_u^-1)^-1 K_ul D_l^-1 Y_l: two columns, to be divided by the labelled counts and compared."""
    training, unlabelled = class_samples((first, second), unlabelled)
    return _propagated(training, unlabelled, f, inner) * list(map(len, training))


def kernel_eigenpairs(
    points: ArrayLike, f: Kernel, count: int = 1, matrix: str = "centred", inner: bool = False
) -> tuple[Array, Array]:
    """The largest eigenvalues, in decreasing order, and their eigenvectors as columns.

    `matrix` is "centred" (P K P with P = I - 11'/n, without its constant eigenvector), "plain" (K) or
    "laplacian" (n D^-1/2 K D^-1/2).
    """
    if matrix not in MATRICES:
        raise InputError(f"matrix must be one of {', '.join(MATRICES)}, not {matrix!r}")
    K = kernel_matrix(f, points, inner=inner)
    n = len(K)
    if matrix == "centred":
        means = K @ np.full(n, 1 / n)
        K -= means
        K -= (means - means.mean())[:, None]
        K -= 2 * np.linalg.norm(K) / n  # sends the constant vector below the spectrum
    elif matrix == "laplacian":
        scales = np.sqrt(n / _degrees(K))
        K *= np.outer(scales, scales)
    return _largest(K, count)


def two_means(points: ArrayLike) -> NDArray[np.int_]:
    """Labels 1 and 2 from k-means with k = 2: Lloyd's steps from the best cut along each axis, exact on a line."""
    (points,) = samples(np.column_stack([real_array(points, "the points")]))
    points, n = points - points.mean(axis=0), len(points)
    if n < 2:
        raise InputError("two clusters need at least two points")
    best, gain = np.zeros(n, bool), 0.0
    sizes = np.arange(1, n)
    for column in points.T:
        order = np.argsort(column)
        gains = (np.cumsum(points[order], axis=0)[:-1] ** 2).sum(axis=1) / (sizes * (n - sizes))
        side, last = np.zeros(n, bool), -1.0
        side[order[: gains.argmax() + 1]] = True
        # With centred points, the between-cluster sum of squares is n |sum of one side|^2/(n1 n2).
        while side.any() and not side.all():
            size, total = side.sum(), points[side].sum(axis=0)
            found = total @ total / (size * (n - size))
            if found <= last:
                break
            if found > gain:
                best, gain = side, found
            side, last = points @ total > total @ total * (1 / size - 1 / (n - size)) / 2, found
    return np.where(best == best[0], 1, 2)


def _indicators(classes: Sequence[Array]) -> Array:
    return np.eye(len(classes)).repeat(list(map(len, classes)), axis=0)


def _largest(matrix: Array, wanted: int) -> tuple[Array, Array]:
    n = len(matrix)
    if whole_number(wanted, "count") >= n:
        raise InputError(f"count must be below the number of points, {n}, not {wanted}")
    if n < 150 * wanted or not matrix.any():
        values, vectors = eigh(matrix, subset_by_index=(n - wanted, n - 1), check_finite=False)
    else:
        # One triangle is half as much to read from memory.
        product = LinearOperator((n, n), lambda vector: dsymv(1.0, matrix.T, vector), dtype=float)
        values, vectors = eigsh(product, wanted, which="LA", v0=np.cos(np.arange(n) ** 2), tol=1e-10)
    return values[::-1], vectors[:, ::-1]


def _degrees(K: Array) -> Array:
    degrees = K @ np.ones(len(K))
    if degrees.min() <= 0:
        raise NotComputable("the kernel gives a point a degree that is not positive; add a constant to it")
    return degrees


def _solve(matrix: Array, right: Array, name: str) -> Array:
    """The matrix is symmetric. Most are positive definite too, which halves the work."""
    _, solved, failed = dposv(matrix.T, right, lower=1)
    if not failed:
        return np.asarray(solved)
    try:
        return np.asarray(np.linalg.solve(matrix, right), float)
    except np.linalg.LinAlgError:
        raise NotComputable(f"{name} is singular") from None
