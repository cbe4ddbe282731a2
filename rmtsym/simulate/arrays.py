"""Users' arrays and numbers on their way into the simulator."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.errors import InputError
from ..core.fields import Field

Array = NDArray[np.float64]


def real_array(value: ArrayLike, name: str) -> np.ndarray:
    array = _doubles(value, name, "real numbers")
    if array.dtype == complex:
        raise InputError(f"{name} must be a rectangular array of real numbers, not of complex ones")
    return array


def array_over(field: Field, value: ArrayLike, name: str) -> np.ndarray:
    """An argument of a function that takes a `field`. Real numbers stay real in either."""
    array = _doubles(value, name, "real numbers" if field == "real" else "numbers")
    if array.dtype == complex and field == "real":
        raise InputError(f'{name} must be real, unless field="complex" is given')
    return array


def _doubles(value: ArrayLike, name: str, kind: str) -> np.ndarray:
    """`value` in real or complex doubles, all finite. It is copied only if it must be."""
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(complex)
            array = array if (abs(array.imag) > 0).any() else array.real.copy()
        array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of {kind}") from None
    # A sum of squares takes one fast pass, and is finite only if every entry is.
    if array.flags.c_contiguous and math.isfinite(np.vdot(array, array).real):
        return array
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(map(int, np.argwhere(~finite)[0]))
        fault = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(f"{name} must be finite, but the entry {list(place)} is {fault}")
    return array


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, int | Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def samples(*given: ArrayLike) -> list[Array]:
    """Sets of points, one in each row, checked to be finite and of one dimension."""
    sets = [np.atleast_2d(real_array(points, "a sample")) for points in given]
    if any(points.ndim != 2 or points.size == 0 or points.shape[1] != sets[0].shape[1] for points in sets):
        shapes = ", ".join(str(points.shape) for points in sets)
        raise InputError(f"samples hold one point in each row, all of one dimension, but their shapes are {shapes}")
    return sets


def class_samples(classes: Iterable[ArrayLike], x: ArrayLike) -> tuple[list[Array], Array]:
    """The training points of each class, and the new points."""
    is_listed = isinstance(classes, Iterable) and getattr(classes, "ndim", 3) == 3
    *training, new = samples(*(classes if is_listed else ()), x)
    if len(training) < 2:
        raise InputError("classes must be a list of two or more samples, one for each class, as from Mixture.training")
    return training, new


def data_matrix(given: ArrayLike, may_be_complex: bool = False) -> np.ndarray:
    data = _doubles(given, "data", "numbers") if may_be_complex else real_array(given, "data")
    if data.ndim != 2 or not data.size:
        raise InputError(f"data must be a matrix with one sample in each row, not of shape {data.shape}")
    return data


def squared_norms(rows: np.ndarray) -> Array:
    return np.vecdot(rows, rows).real


def outer_sum(rows: np.ndarray) -> np.ndarray:
    """The sum of x x* over the rows x. BLAS makes a real one exactly symmetric, but not a complex one Hermitian."""
    total: np.ndarray = rows.T @ rows.conj()
    return total / 2 + total.conj().T / 2 if np.iscomplexobj(total) else total


def per_point(given: Any, n: int, name: str) -> Array:
    """Weights or textures."""
    values = real_array(given, name)
    if values.shape != (n,) or (values < 0).any():
        raise InputError(f"{name} must be {n} non-negative numbers, one for each point")
    return values


def check_ridge(ridge: object) -> None:
    if not (isinstance(ridge, Real) and 0 <= float(ridge) < np.inf):
        raise InputError(f"ridge must be zero or positive, not {ridge!r}")


def check_symmetric(matrix: Array, name: str) -> None:
    if not is_hermitian(matrix):
        raise InputError(f"{name} must be {'Hermitian' if np.iscomplexobj(matrix) else 'symmetric'}")


def is_hermitian(matrices: np.ndarray) -> bool:
    return bool(np.abs(matrices - matrices.conj().mT).max() <= 1e-10 * np.abs(matrices).max())


def covariance_root(covariance: np.ndarray, name: str, is_diagonal: bool, definite: bool = False) -> np.ndarray:
    """The symmetric root of each matrix, or the roots of a diagonal. Non-Gaussian entries need this root."""
    if np.iscomplexobj(covariance) and not is_hermitian(covariance[..., None] if is_diagonal else covariance):
        raise InputError(f"{name} must be real or Hermitian")
    values, vectors = (covariance.real, None) if is_diagonal else np.linalg.eigh(covariance)
    least = values.min()
    if least <= 0 if definite else least < -1e-10 * np.abs(values).max():
        kind = "definite" if definite else "semidefinite"
        raise InputError(f"{name} must be positive {kind}, but it has the eigenvalue {least:.3g}")
    roots = np.sqrt(values.clip(0))
    return np.asarray(roots if vectors is None else (vectors * roots[..., None, :]) @ vectors.conj().mT)
