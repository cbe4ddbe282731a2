"""Multiprecision numbers: gmpy2's, singly or in NumPy arrays of objects. Arb does what it does faster."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import Any

import gmpy2
import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, arb_mat

from ..core.accurate import in_balls
from ..core.arithmetic import DOUBLES, Arithmetic, nonnegative
from ..core.errors import NotComputable
from ..core.exclusive import arb_precision, exclusive
from .eigen import diagonalise

_ARB_DIGITS = 400  # from here on, Arb's exponential repays the conversions
_exp = np.frompyfunc(gmpy2.exp, 1, 1)


@dataclass(unsafe_hash=True)
class Multiprecision(Arithmetic):
    """Real or complex numbers of `digits` significant digits. The precision holds in one thread, while `active`."""

    digits: int
    log, log1p, sqrt, tanh, atan, loggamma = (
        np.frompyfunc(getattr(gmpy2, name), 1, 1) for name in ("log", "log1p", "sqrt", "tanh", "atan", "lngamma")
    )
    sin, cos = np.frompyfunc(gmpy2.sin, 1, 1), np.frompyfunc(gmpy2.cos, 1, 1)
    isfinite = np.vectorize(gmpy2.is_finite, otypes=[bool])

    def __post_init__(self) -> None:
        self.bits = math.ceil(self.digits * math.log2(10)) + 8
        with self.active():
            self.epsilon = gmpy2.exp2(1 - self.bits)

    def active(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = gmpy2.context(precision=self.bits)
        return context

    def array(self, values: Iterable[Any]) -> Any:
        if isinstance(values, np.ndarray) and values.dtype == float:
            return np.array([gmpy2.mpfr(value, self.bits) for value in values.tolist()], dtype=object)
        return super().array(values)

    def read(self, array: np.ndarray) -> Any:
        if array.dtype.kind == "c":
            real, imaginary = self.read(array.real), self.read(array.imag)
            return real + imaginary * 1j if array.imag.any() else real
        if array.dtype.kind != "f":
            return self.lift(array)
        return np.array([gmpy2.mpfr(repr(entry), self.bits) for entry in array.ravel().tolist()]).reshape(array.shape)

    def convert(self, value: Any) -> Any:
        if isinstance(value, sp.Expr):
            if value.is_Rational:
                return gmpy2.mpfr(gmpy2.mpq(int(value.p), int(value.q)), self.bits)
            with exclusive():
                parts = value.evalf(self.digits + 8).as_real_imag()
            if not all(part.is_Number for part in parts):
                raise NotComputable(f"{value} has no numerical value")
            real, imaginary = (gmpy2.mpfr(str(part).replace("oo", "inf"), self.bits) for part in parts)
            return gmpy2.mpc(real, imaginary, self.bits) if imaginary else real
        if isinstance(value, complex | gmpy2.mpc):
            return gmpy2.mpc(value, self.bits)
        return gmpy2.mpfr(value.item() if isinstance(value, np.generic) else value, self.bits)

    def _error_function(self, name: str, values: Any) -> Any:
        def one(value: Any) -> Any:
            # At high precision MPFR's series takes seconds, and at the square root of 3 it aborts the process.
            if self.digits < 100 or not 0 < value * value < 4 * self.bits:
                return getattr(gmpy2, name)(value)
            return in_balls(lambda _, ball: getattr(ball, name)(), self, value)

        return np.frompyfunc(one, 1, 1)(values)

    erf = partialmethod(_error_function, "erf")
    erfc = partialmethod(_error_function, "erfc")

    def exp(self, values: Any) -> Any:
        if self.digits < _ARB_DIGITS or not np.ndim(values):
            return _exp(values)

        def one(value: Any) -> Any:
            # Beyond this size MPFR overflows or underflows, as it should.
            return middle(as_ball(value).exp()) if abs(value) < 1e8 else gmpy2.exp(value)

        with arb_precision(gmpy2.get_context().precision + 48):
            return np.frompyfunc(one, 1, 1)(values)

    def product(self, left: Any, right: Any) -> Any:
        # Conversion costs more than it saves unless all three dimensions are large.
        return left @ right if min(*left.shape[-2:], right.shape[-1]) < 8 else _in_arb(lambda a, b: a * b, left, right)

    def inverse(self, matrices: Any) -> Any:
        identity = np.eye(matrices.shape[-1], dtype=object)
        return _in_arb(lambda a, b: a.solve(b, nonstop=True, algorithm="approx"), matrices, identity)

    def solve(self, matrices: Any, rights: Any) -> Any:
        """Gauss-Jordan elimination with row pivoting."""
        count, size = matrices.shape[:2]
        if size == 1:
            return rights / matrices
        table, stack = np.concatenate([matrices, rights], axis=2), np.arange(count)
        for column in range(size):
            pivots = column + abs(table[:, column:, column]).argmax(axis=1)
            row = table[stack, pivots, column:] / table[stack, pivots, column, None]
            table[stack, pivots] = table[:, column]
            table[:, :, column:] -= table[:, :, column, None] * row[:, None]
            table[:, column, column:] = row
        return table[:, :, size:]

    def log_modulus(self, matrices: Any) -> Any:
        determinants = _in_arb(lambda a, b: b * a.det(), matrices, np.eye(1, dtype=object))
        return self.log(abs(determinants.ravel()))

    def eigh(self, matrix: Any) -> tuple[Any, Any]:
        # The guard bits cover the rounding of all the rotations, so that equal eigenvalues come out equal.
        with gmpy2.context(precision=self.bits + 16):
            values, rows = diagonalise(matrix, np.eye(len(matrix), dtype=int) * gmpy2.mpfr(1))
        order = np.argsort(values)[::-1]
        return values[order], rows[order].T

    def power(self, matrices: Any, exponent: Any) -> Any:
        if matrices.ndim > 2:
            return np.array([self.power(matrix, exponent) for matrix in matrices], dtype=object)
        if is_complex(matrices):
            root, size = self.power(realified(matrices), exponent), len(matrices)
            return root[:size, :size] + root[size:, :size] * 1j
        values, vectors = self.eigh(matrices)
        return self.product(vectors * nonnegative(values) ** exponent, vectors.T)

    def cholesky(self, matrix: Any) -> Any:
        """The lower triangular L with L L' = matrix."""
        root = np.zeros_like(matrix)
        for k in range(len(matrix)):
            column = matrix[k:, k] - root[k:, :k] @ root[k, :k]
            if not column[0] > 0:
                raise NotComputable("to any digits, the covariance must be positive definite")
            root[k:, k] = column / gmpy2.sqrt(column[0])
        return root


def arithmetic_of(array: np.ndarray) -> Arithmetic:
    """The type of an array of doubles, or of gmpy2 numbers at the precision that is active."""
    return _with_bits(gmpy2.get_context().precision) if array.dtype == object else DOUBLES


@cache
def _with_bits(bits: int) -> Multiprecision:
    return Multiprecision(int((bits - 8) / math.log2(10)))


def part(values: Any, name: str) -> Any:
    """The real or the imaginary part, which NumPy does not take of an array of objects."""
    if values.dtype != object:
        return getattr(values, name)
    return np.array([getattr(value, name) for value in values.flat], dtype=object).reshape(values.shape)


def is_complex(array: np.ndarray) -> bool:
    """Whether doubles or gmpy2 numbers are of a complex type."""
    return (
        any(isinstance(entry, gmpy2.mpc) for entry in array.flat) if array.dtype == object else array.dtype.kind == "c"
    )


def realified(matrix: Any) -> Any:
    """A + i B as [[A, -B], [B, A]], which keeps sums, products and adjoints, and has each eigenvalue twice."""
    real, imaginary = part(matrix, "real"), part(matrix, "imag")
    return np.block([[real, -imaginary], [imaginary, real]])


def as_rational(value: Any) -> sp.Rational:
    """A finite real double or gmpy2 number, exactly."""
    return sp.Rational(*map(int, value.as_integer_ratio()))


def ball_matrices(*arrays: Any) -> list[Any]:
    """Arrays of balls as Arb's matrices, all complex if any entry is."""
    is_complex = any(isinstance(entry, acb) for array in arrays for entry in array.flat)
    return [(acb_mat if is_complex else arb_mat)(array.tolist()) for array in arrays]


def middle(ball: Any) -> Any:
    """The midpoint of a ball, as a gmpy2 number."""
    if isinstance(ball, acb):
        return gmpy2.mpc(middle(ball.real), middle(ball.imag))
    if not (centre := ball.mid()).is_finite():
        return gmpy2.nan()
    mantissa, exponent = map(int, centre.man_exp())
    return gmpy2.mpfr(mantissa) * gmpy2.exp2(exponent)


def as_ball(value: Any) -> Any:
    if isinstance(value, gmpy2.mpc):
        return acb(as_ball(value.real), as_ball(value.imag))
    value = gmpy2.mpfr(value, 1)
    return arb(tuple(map(int, value.as_mantissa_exp()))) if gmpy2.is_finite(value) else arb("nan")


def _in_arb(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if left.ndim > 2 or right.ndim > 2:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))
        return np.array([_in_arb(operation, a, b) for a, b in zip(left, right, strict=True)], dtype=object)
    with arb_precision(gmpy2.get_context().precision + 16):
        result = operation(*ball_matrices(*map(np.frompyfunc(as_ball, 1, 1), (left, right))))
        return np.array([[middle(entry) for entry in row] for row in result.tolist()], dtype=object)
