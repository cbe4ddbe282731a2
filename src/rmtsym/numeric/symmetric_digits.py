"""The spectral decomposition of a symmetric matrix of multiprecision numbers, as one vector sees it."""

from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from ..core.errors import NotComputable

Array = NDArray[Any]


def cholesky(matrix: Array) -> Array:
    """The lower triangular L with L L' = matrix."""
    root = np.zeros_like(matrix)
    for k in range(len(matrix)):
        column = matrix[k:, k] - root[k:, :k] @ root[k, :k]
        if not column[0] > 0:
            raise NotComputable("to any digits, the covariance must be positive definite")
        root[k:, k] = column / gmpy2.sqrt(column[0])
    return root


def diagonalise(matrix: Array, vector: Array, epsilon: Any) -> tuple[Array, Array]:
    """The eigenvalues, and the components of `vector` along the eigenvectors, which are never formed."""
    diagonal, beside, vector = _tridiagonal(matrix.copy(), vector.copy())
    negligible = epsilon * max(map(abs, diagonal + beside))
    last = len(diagonal) - 1
    while last > 0:
        first = last
        while first > 0 and abs(beside[first - 1]) > negligible:
            first -= 1
        if first == last:
            last -= 1
        else:
            _qr_step(diagonal, beside, vector, first, last)
    return np.array(diagonal, dtype=object), vector


def _tridiagonal(matrix: Array, vector: Array) -> tuple[list[Any], list[Any], Array]:
    """Householder's reduction, with each reflection applied to the vector too."""
    beside = []
    for k in range(1, len(matrix)):
        u, rest = matrix[k:, k - 1].copy(), matrix[k:, k:]
        length = gmpy2.copy_sign(gmpy2.sqrt(u @ u), gmpy2.mpfr(u[0]))
        beside.append(-length)
        if length:
            u[0] += length
            u /= gmpy2.sqrt(length * u[0])  # the reflection is I - u u'
            image = rest @ u
            update = np.outer(u, image - (u @ image) / 2 * u)
            rest -= update + update.T
            vector[k:] -= (u @ vector[k:]) * u
    return list(matrix.diagonal()), beside, vector


def _qr_step(d: list[Any], e: list[Any], vector: Array, first: int, last: int) -> None:
    """One implicit QR step with Wilkinson's shift: rotations chase a bulge down the diagonal d and its neighbour e."""
    half = (d[last - 1] - d[last]) / 2
    shift = d[last] - e[last - 1] ** 2 / (half + gmpy2.copy_sign(gmpy2.hypot(half, e[last - 1]), gmpy2.mpfr(half)))
    x, bulge = d[first] - shift, e[first]
    for k in range(first, last):
        radius = gmpy2.hypot(x, bulge)
        c, s = x / radius, bulge / radius
        if k > first:
            e[k - 1] = radius
        mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k]
        d[k], d[k + 1], e[k] = d[k] + s * mixed, d[k + 1] - s * mixed, c * mixed - e[k]
        vector[k], vector[k + 1] = c * vector[k] + s * vector[k + 1], c * vector[k + 1] - s * vector[k]
        if k + 1 < last:
            x, bulge, e[k + 1] = e[k], s * e[k + 1], c * e[k + 1]
