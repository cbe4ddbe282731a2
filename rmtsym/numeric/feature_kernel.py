"""The kernel of a random feature in doubles: by its closed form where it has one, or else by Mehler's series."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from ..core.features import GaussianFeatures
from ..symbolic.activations import OpenKernel, a, b, feature_kernel, r


def kernel_values(sigma: sp.Expr, first: np.ndarray, second: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """E sigma(w'x) sigma(w'z) for standard normal w. The norms of x and z broadcast against their `cosines`."""
    if not isinstance(kernel := feature_kernel(sigma), OpenKernel):
        with np.errstate(all="ignore"):
            values = _compiled(kernel)(first, second, cosines)
        # At large norms, the factors of a closed form can overflow where their product does not.
        if np.isfinite(values).all():
            return values + 0 * cosines
    norms = np.union1d(first, second)
    return GaussianFeatures(sigma, norms).kernel(np.searchsorted(norms, first), np.searchsorted(norms, second), cosines)


@lru_cache(maxsize=32)
def _compiled(kernel: sp.Expr) -> Callable[..., np.ndarray]:
    return sp.lambdify((a, b, r), kernel, ["scipy", "numpy"])
