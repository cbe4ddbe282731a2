"""The spectral decomposition of a symmetric matrix, in doubles or in gmpy2 numbers at their current precision."""

from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import NotComputable
from . import precise

Array = NDArray[Any]


def symmetric_eigen(matrix: Array, numbers: Arithmetic) -> tuple[Array, Array]:
    """The eigenvalues in decreasing order, and the eigenvectors as columns."""
    if numbers is DOUBLES:
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1], vectors[:, ::-1]
    # The guard bits cover the rounding of all the rotations, so that equal eigenvalues come out equal.
    with numbers.active(), gmpy2.context(precision=gmpy2.get_context().precision + 16):
        values, rows = diagonalise(matrix, np.eye(len(matrix), dtype=int) * gmpy2.mpfr(1))
    order = np.argsort(values)[::-1]
    return values[order], rows[order].T


def fractional_power(matrices: Array, exponent: Any) -> Array:
    """A power of each positive semi-definite matrix in the last two axes. `exponent` is a number of their type."""
    if matrices.dtype != object:
        values, vectors = np.linalg.eigh(matrices)
        return (vectors * nonnegative(values)[..., None, :] ** exponent) @ vectors.mT
    if matrices.ndim > 2:
        return np.array([fractional_power(matrix, exponent) for matrix in matrices], dtype=object)
    values, rows = diagonalise(matrices, np.eye(len(matrices), dtype=int) * gmpy2.mpfr(1))
    powers: Array = precise.product(rows.T * nonnegative(values) ** exponent, rows)
    return powers


def nonnegative(eigenvalues: Array) -> Array:
    """The eigenvalues of a matrix under a root, with those that rounding has made negative set to 0."""
    if (eigenvalues < -1e-10 * abs(eigenvalues).max()).any():
        raise NotComputable("a matrix under a square root must be positive semi-definite")
    return np.asarray(np.maximum(eigenvalues, 0))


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
