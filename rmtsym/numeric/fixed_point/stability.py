"""The size of the matrices that say whether a fixed point is stable."""

import numpy as np

from ..exact_arrays import doubles


def spectral_radius(matrices: np.ndarray) -> np.ndarray:
    """NaN for a matrix that is not finite."""
    matrices = doubles(matrices)
    if matrices.shape[1] == 1:
        return np.where(np.isfinite(matrices), abs(matrices), np.nan).ravel()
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
