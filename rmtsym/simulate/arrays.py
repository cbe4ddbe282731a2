"""Users' arrays on their way into the simulator."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError


def real_array(value: ArrayLike, name: str) -> np.ndarray:
    """`value` in doubles, all finite. It is copied only if it must be."""
    try:
        array = np.asarray(value)
        if np.iscomplexobj(array):
            raise TypeError
        array = array.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of real numbers") from None
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(map(int, np.argwhere(~finite)[0]))
        fault = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(f"{name} must be finite, but the entry {list(place)} is {fault}")
    return array


def covariance_root(covariance: np.ndarray, name: str, is_diagonal: bool, definite: bool = False) -> np.ndarray:
    """The symmetric root of each matrix, or the roots of a diagonal. Non-Gaussian entries need this root."""
    if np.iscomplexobj(covariance):
        raise InputError(f"{name} must be real")
    values, vectors = (covariance, None) if is_diagonal else np.linalg.eigh(covariance)
    least = values.min()
    if least <= 0 if definite else least < -1e-10 * np.abs(values).max():
        kind = "definite" if definite else "semidefinite"
        raise InputError(f"{name} must be positive {kind}, but it has the eigenvalue {least:.3g}")
    roots = np.sqrt(values.clip(0))
    return np.asarray(roots if vectors is None else (vectors * roots[..., None, :]) @ vectors.mT)
