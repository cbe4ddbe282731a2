"""Stacks of small matrices, such as the Jacobians of a batch of Newton steps, in doubles or in multiprecision."""

from typing import Any

import numpy as np


def solve(matrices: Any, rights: Any) -> Any:
    """A stack of small linear systems, with a solution that is not finite where one is singular."""
    if matrices.shape[-1] == 1:
        return rights / matrices
    if matrices.dtype == object:
        return _eliminate(np.concatenate([matrices, rights], axis=2))
    # Equilibrated, since one unknown can be 1e30 times another.
    sizes = abs(matrices).max(axis=2, keepdims=True)
    matrices, rights = matrices / sizes, rights / sizes
    singular = ~(abs(np.linalg.det(matrices)) > 0)[:, None, None]
    return np.where(singular, np.nan, np.linalg.solve(np.where(singular, np.eye(matrices.shape[-1]), matrices), rights))


def _eliminate(table: Any) -> Any:
    """Gauss-Jordan elimination with row pivoting, on a stack of augmented matrices."""
    count, size = table.shape[:2]
    stack = np.arange(count)
    for column in range(size):
        pivots = column + abs(table[:, column:, column]).argmax(axis=1)
        row = table[stack, pivots, column:] / table[stack, pivots, column, None]
        table[stack, pivots] = table[:, column]
        table[:, :, column:] -= table[:, :, column, None] * row[:, None]
        table[:, column, column:] = row
    return table[:, :, size:]


def spectral_radius(matrices: np.ndarray) -> np.ndarray:
    """NaN for a matrix that is not finite."""
    matrices = matrices.astype(complex) if matrices.dtype == object else matrices
    finite = np.isfinite(matrices).all(axis=(1, 2))
    radii = np.full(len(matrices), np.nan)
    try:
        radii[finite] = abs(np.linalg.eigvals(matrices[finite])).max(axis=1, initial=0)
    except np.linalg.LinAlgError:
        # The QR iteration can stall on eigenvalues that come in pairs of opposite sign.
        radii[finite] = _by_squaring(matrices[finite])
    return radii


def _by_squaring(matrices: np.ndarray) -> np.ndarray:
    """Gelfand's formula, the limit of |A^k|^(1/k), at k = 2^60."""
    radii = np.ones(len(matrices))
    for doubling in range(60):
        norms = abs(matrices).max(axis=(1, 2))
        radii *= norms ** (0.5**doubling)
        matrices = matrices / np.where(norms > 0, norms, 1)[:, None, None]
        matrices = matrices @ matrices
    return radii
