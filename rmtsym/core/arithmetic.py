"""Number types. A compiled `Program` runs unchanged on any of them, and each does its own linear algebra."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np

from .errors import NotComputable

OnArrays = Callable[..., Any]
# SymPy works out a constant such as sqrt(2 pi) in multiprecision, and a program asks for it at each call.
_constant = lru_cache(maxsize=1 << 10)(complex)


class Arithmetic:
    """Numbers of one kind and precision, held singly or in NumPy arrays, with their elementwise functions."""

    digits: int
    epsilon: Any
    dtype: type = object
    log_range = math.inf  # the logarithm of a number that is close to overflow
    exp: OnArrays
    log: OnArrays
    log1p: OnArrays
    sqrt: OnArrays
    sin: OnArrays
    cos: OnArrays
    tanh: OnArrays
    atan: OnArrays
    erf: OnArrays
    erfc: OnArrays
    loggamma: OnArrays
    isfinite: OnArrays
    minimum: OnArrays = np.minimum
    maximum: OnArrays = np.maximum
    # Matrices lie in the last two axes. What a singular one gives is not finite. See `Doubles` for each.
    product: OnArrays = np.matmul
    inverse: OnArrays
    solve: OnArrays
    log_modulus: OnArrays
    eigh: OnArrays
    power: OnArrays

    def active(self) -> AbstractContextManager[Any]:
        """The context in which operators on these numbers have this precision."""
        raise NotImplementedError

    def convert(self, value: Any) -> Any:
        """An exact SymPy number, or a number of another type, as one of this type."""
        raise NotImplementedError

    def array(self, values: Iterable[Any]) -> Any:
        return np.array([self.convert(value) for value in values], dtype=object)

    def lift(self, array: np.ndarray) -> Any:
        """`array` in these numbers. A double is the binary fraction that it holds."""
        return self.array(array.flat).reshape(array.shape)

    def read(self, array: np.ndarray) -> Any:
        """A user's `array` in these numbers. A float is the decimal that it prints."""
        raise NotImplementedError

    def step(self, value: Any) -> Any:
        """Heaviside's function, with the value 0 at 0."""
        return np.where(value > 0, self.convert(1), self.convert(0))[()]


class Doubles(Arithmetic):
    """NumPy's doubles, real or complex."""

    digits = 16
    epsilon = 2.0**-52
    dtype = float
    log_range = 700
    exp, log, log1p, sqrt, tanh, atan, isfinite = np.exp, np.log, np.log1p, np.sqrt, np.tanh, np.arctan, np.isfinite
    sin, cos = np.sin, np.cos
    erf = np.vectorize(math.erf, otypes=[float])
    erfc = np.vectorize(math.erfc, otypes=[float])
    loggamma = np.vectorize(math.lgamma, otypes=[float])

    def active(self) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")

    def convert(self, value: Any) -> Any:
        if getattr(value, "is_Rational", False):
            return np.float64(value.p / value.q)
        number = _constant(value) if getattr(value, "is_number", False) else complex(value)
        return np.complex128(number) if number.imag else np.float64(number.real)

    def __reduce__(self) -> str:
        return "DOUBLES"

    def array(self, values: Iterable[Any]) -> Any:
        return np.asarray(values if isinstance(values, np.ndarray) else list(values), dtype=float)

    def lift(self, array: np.ndarray) -> Any:
        return array

    def read(self, array: np.ndarray) -> Any:
        if array.dtype.kind not in "cO":
            return array.astype(float, copy=False)
        array = array.astype(complex, copy=False)
        return array if array.imag.any() else array.real

    def inverse(self, matrices: Any) -> Any:
        try:
            return np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            return np.array([*map(self.inverse, matrices)]) if matrices.ndim > 2 else np.full_like(matrices, np.nan)

    def solve(self, matrices: Any, rights: Any) -> Any:
        """A stack of small linear systems, each with one or more columns on its right."""
        if matrices.shape[-1] == 1:
            return rights / matrices
        # Equilibrated, since one unknown can be 1e30 times another.
        sizes = abs(matrices).max(axis=2, keepdims=True)
        matrices, rights = matrices / sizes, rights / sizes
        singular = ~(abs(np.linalg.det(matrices)) > 0)[:, None, None]
        if not singular.any():
            return np.linalg.solve(matrices, rights)
        regular = np.where(singular, np.eye(matrices.shape[-1]), matrices)
        return np.where(singular, np.nan, np.linalg.solve(regular, rights))

    def log_modulus(self, matrices: Any) -> Any:
        """log |det|."""
        return np.linalg.slogdet(matrices)[1]

    def eigh(self, matrix: Any) -> tuple[Any, Any]:
        """The eigenvalues of one symmetric matrix in decreasing order, and the eigenvectors as columns."""
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1], vectors[:, ::-1]

    def power(self, matrices: Any, exponent: Any) -> Any:
        """Of positive semi-definite matrices. `exponent` is a number of this type."""
        values, vectors = np.linalg.eigh(matrices)
        return (vectors * nonnegative(values)[..., None, :] ** exponent) @ vectors.mT.conj()


DOUBLES = Doubles()


def nonnegative(eigenvalues: np.ndarray) -> np.ndarray:
    """The eigenvalues of a matrix under a root, with those that rounding has made negative set to 0."""
    if (eigenvalues < -1e-10 * abs(eigenvalues).max()).any():
        raise NotComputable("a matrix under a square root must be positive semi-definite")
    return np.asarray(np.maximum(eigenvalues, 0))
