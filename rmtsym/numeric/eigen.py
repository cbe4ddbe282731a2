"""The spectral decomposition of a symmetric matrix, in gmpy2 numbers at their current precision."""

from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def diagonalise(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """The eigenvalues, and the components along the eigenvectors of `vector`, or of each column of a matrix."""
    diagonal, beside, vector = _tridiagonal(matrix.copy(), vector.copy())
    negligible = gmpy2.exp2(1 - gmpy2.get_context().precision) * max(map(abs, diagonal + beside))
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
            vector[k:] -= np.multiply.outer(u, u @ vector[k:])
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
        vector[k], vector[k + 1] = vector[k] * c + vector[k + 1] * s, vector[k + 1] * c - vector[k] * s
        if k + 1 < last:
            x, bulge, e[k + 1] = e[k], s * e[k + 1], c * e[k + 1]
