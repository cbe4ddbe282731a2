"""Arrays whose entries are exact SymPy numbers, Arb balls at Arb's current precision, or doubles.

Where two kinds meet, the result is of the rougher kind.
"""

from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx, fmpq, fmpq_mat

from ..core.errors import NotComputable
from .precise import ball_matrices

# Balls are worked with this many bits more than a result must keep.
SPARE_BITS = 128


class Imprecise(Exception):
    """Balls have lost too many digits, so that exact numbers must do the work."""


def is_balls(array: np.ndarray) -> bool:
    return isinstance(array.flat[0], arb | acb)


def is_exact(array: np.ndarray) -> bool:
    return array.dtype == object and not is_balls(array)


def number(value: Any) -> sp.Expr:
    """A double as the exact number that it holds, or a tight ball as its midpoint."""
    if isinstance(value, sp.Expr):
        return value
    if isinstance(value, arb | acb):
        if not value.is_finite() or value.rel_accuracy_bits() < ctx.prec - SPARE_BITS:
            raise Imprecise
        return _sympy_number(value.real.mid().fmpq()) + sp.I * _sympy_number(value.imag.mid().fmpq())
    if not np.isfinite(value):
        raise NotComputable("a value passes the range of doubles: give exact numbers, or ask for digits=")
    return sp.Rational(float(value.real)) + sp.I * sp.Rational(float(value.imag))


def doubles(array: np.ndarray) -> np.ndarray:
    if array.dtype != object:
        return array
    if any(getattr(entry, "free_symbols", None) for entry in array.flat):
        raise NotComputable("a law gives no eigenvectors, so it cannot meet another matrix or vector in one product")
    array = array.astype(complex)
    return array if array.imag.any() else array.real


def balls(array: np.ndarray) -> np.ndarray:
    """A float is the decimal that it prints."""
    if is_balls(array):
        return array
    return np.array([*map(_ball, array.ravel().tolist())], dtype=object).reshape(array.shape)


def one_kind(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not first.dtype == second.dtype == object:
        return doubles(first), doubles(second)
    return (balls(first), balls(second)) if is_balls(first) or is_balls(second) else (first, second)


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of two stacks of matrices of one kind."""
    if left.shape[2] == 1:
        return left * right
    if left.dtype == object and len(left) == 1 and (pair := _in_flint(left[0], right[0])):
        return _from_flint(pair[0] * pair[1])[None]
    return left @ right


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of exact numbers or balls."""
    if not (found := _in_flint(matrix)):
        return np.array(sp.Matrix(matrix).inv(), dtype=object)
    if not is_balls(matrix):
        return _from_flint(found[0].inv())
    try:
        return _from_flint(found[0].inv())
    except ZeroDivisionError:
        raise Imprecise from None


def determinant(matrix: np.ndarray) -> sp.Expr:
    """Of exact numbers or balls."""
    if not (found := _in_flint(matrix)):
        return sp.Matrix(matrix).det()
    return (number if is_balls(matrix) else _sympy_number)(found[0].det())


def _ball(value: Any) -> arb | acb:
    if isinstance(value, float | int):
        return arb(repr(value))
    if isinstance(value, complex):
        return acb(_ball(value.real), _ball(value.imag))
    if value.is_Rational:
        return arb(fmpq(value.p, value.q))
    real, imaginary = value.as_real_imag()
    if not (real.is_Rational and imaginary.is_Rational):
        raise Imprecise
    return acb(_ball(real), _ball(imaginary))


def _in_flint(*matrices: np.ndarray) -> list[Any]:
    """Empty unless the entries are balls or rationals."""
    if is_balls(matrices[0]):
        return ball_matrices(*matrices)
    if not all(entry.is_Rational for matrix in matrices for entry in matrix.flat):
        return []
    return [fmpq_mat(*matrix.shape, [fmpq(entry.p, entry.q) for entry in matrix.flat]) for matrix in matrices]


def _from_flint(matrix: Any) -> np.ndarray:
    entries = [*map(_sympy_number, matrix.entries())] if isinstance(matrix, fmpq_mat) else matrix.entries()
    return np.array(entries, dtype=object).reshape(matrix.nrows(), -1)


def _sympy_number(value: fmpq) -> sp.Rational:
    return sp.Rational.from_coprime_ints(int(value.p), int(value.q)) if value.q != 1 else sp.Integer(int(value.p))
