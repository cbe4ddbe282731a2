"""The three kinds of matrix from which `evaluate` reads exact scalars: of SymPy numbers, of Arb balls, or of doubles.

Where two kinds meet, the result is of the rougher kind.
"""

from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx, fmpq, fmpq_mat
from sympy.polys.matrices import DomainMatrix

from ..core.errors import NotComputable
from .precision import ball_matrices

# Balls are worked with this many bits more than a result must keep.
SPARE_BITS = 128


class Imprecise(Exception):
    """Balls have lost too many digits, so that exact numbers must do the work."""


def is_balls(array: np.ndarray) -> bool:
    return isinstance(array.flat[0], arb | acb)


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
    # A long array mostly repeats a few exact numbers, and each is slow to convert.
    distinct = {id(entry): entry for entry in array.flat}
    if any(getattr(entry, "free_symbols", None) for entry in distinct.values()):
        raise NotComputable("a law gives no eigenvectors, so it cannot meet another matrix or vector in one product")
    numbers = {key: complex(entry) for key, entry in distinct.items()}
    array = np.array([numbers[id(entry)] for entry in array.flat], complex).reshape(array.shape)
    return array if array.imag.any() else array.real


def balls(array: np.ndarray) -> np.ndarray:
    """A float is the decimal that it prints."""
    if is_balls(array):
        return array
    return np.array([*map(_ball, array.ravel().tolist())], dtype=object).reshape(array.shape)


def real_and_imaginary(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if array.dtype != object:
        return array.real, array.imag
    return tuple(np.frompyfunc(_parts, 1, 2)(array))


def has_imaginary(array: np.ndarray) -> bool:
    """Whether it is of a complex type, or an entry holds i."""
    if array.dtype != object:
        return np.iscomplexobj(array)
    return any(isinstance(entry, acb) or (isinstance(entry, sp.Expr) and entry.has(sp.I)) for entry in array.flat)


def is_hermitian(blocks: np.ndarray) -> bool:
    """Of doubles, but for rounding."""
    return bool(np.abs(blocks - blocks.conj().mT).max() <= 1e-10 * np.abs(blocks).max())


def as_real(matrices: np.ndarray) -> np.ndarray:
    """A + i B as [[A, -B], [B, A]], which keeps products, inverses and adjoints, and doubles each eigenvalue."""
    real, imaginary = real_and_imaginary(matrices)
    return np.block([[real, -imaginary], [imaginary, real]])


def as_complex(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `as_real`, for doubles or SymPy numbers."""
    rows, cols = (size // 2 for size in matrices.shape[-2:])
    return matrices[..., :rows, :cols] + matrices[..., rows:, :cols] * (sp.I if matrices.dtype == object else 1j)


def collected(value: sp.Expr) -> sp.Expr:
    """A number that holds i, as a + b i. SymPy leaves products and quotients of these as they are."""
    if not (value.is_number and value.has(sp.I)):
        return value
    real, imaginary = _parts(value)
    return real + sp.I * imaginary if real.is_Rational and imaginary.is_Rational else value


def _parts(entry: Any) -> tuple[Any, Any]:
    if not isinstance(entry, sp.Expr):
        return entry.real, entry.imag
    real, rest = entry.as_coeff_Add()
    imaginary, unit = rest.as_coeff_Mul()
    return (real, imaginary) if unit is sp.I or not rest else entry.as_real_imag()


def one_kind(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not first.dtype == second.dtype == object:
        return doubles(first), doubles(second)
    return (balls(first), balls(second)) if is_balls(first) or is_balls(second) else (first, second)


class ExactBlocks:
    """The linear algebra of a stack of blocks of SymPy numbers. A singular block raises `ZeroDivisionError`."""

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if len(left) == 1 and (pair := self._in_flint(left[0], right[0])):
            return _from_flint(pair[0] * pair[1])[None]
        if not is_balls(left) and (has_imaginary(left) or has_imaginary(right)):
            pairs = [self._in_flint(as_real(a), as_real(b)) for a, b in zip(left, right, strict=True)]
            if all(pairs):
                return as_complex(np.array([_from_flint(a * b) for a, b in pairs]))
        return left @ right

    def inverse(self, blocks: np.ndarray) -> np.ndarray:
        if blocks.shape[1] > 1:
            return np.array([*map(self._inverse, blocks)])
        if any(entry == 0 for entry in blocks.flat):
            raise ZeroDivisionError
        return 1 / blocks

    def log_determinants(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each determinant, and where its sign was changed because it is real and negative."""
        values = [*map(self._determinant, blocks)]
        if 0 in values:
            raise ZeroDivisionError
        if any(value.has(sp.I) for value in values):
            return np.array([sp.log(value, evaluate=False) for value in values]), np.zeros(len(values), bool)
        logs = [sp.log(-value if value.is_negative else value) for value in values]
        return np.array(logs, dtype=object), np.array([bool(value.is_negative) for value in values])

    def total(self, terms: np.ndarray, counts: np.ndarray) -> sp.Expr:
        return collected(sp.Add(*(term * int(count) for term, count in zip(terms, counts, strict=True))))

    def _inverse(self, matrix: np.ndarray) -> np.ndarray:
        if found := self._in_flint(matrix):
            return _from_flint(found[0].inv())
        found = self._in_flint(as_real(matrix))
        return as_complex(_from_flint(found[0].inv())) if found else np.array(sp.Matrix(matrix).inv(), dtype=object)

    def _determinant(self, matrix: np.ndarray) -> sp.Expr:
        if found := self._in_flint(matrix):
            return _sympy_number(found[0].det())
        if self._in_flint(as_real(matrix)):
            gaussian = DomainMatrix.from_Matrix(sp.Matrix(matrix).applyfunc(collected)).convert_to(sp.QQ_I)
            return sp.QQ_I.to_sympy(gaussian.det())
        return sp.Matrix(matrix).det()

    def _in_flint(self, *matrices: np.ndarray) -> list[Any]:
        """Empty unless the entries are rationals."""
        if not all(entry.is_Rational for matrix in matrices for entry in matrix.flat):
            return []
        return [fmpq_mat(*matrix.shape, [fmpq(entry.p, entry.q) for entry in matrix.flat]) for matrix in matrices]


class BallBlocks(ExactBlocks):
    """The same at Arb's current precision. What balls cannot decide raises `Imprecise`."""

    def log_determinants(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if blocks.shape[1] > 1:
            return super().log_determinants(blocks)
        return np.array([entry.log() for entry in blocks.flat]), np.zeros(len(blocks), bool)

    def total(self, terms: np.ndarray, counts: np.ndarray) -> sp.Expr:
        return number(terms @ counts.astype(object))

    def _inverse(self, matrix: np.ndarray) -> np.ndarray:
        try:
            return super()._inverse(matrix)
        except ZeroDivisionError:
            raise Imprecise from None

    def _determinant(self, matrix: np.ndarray) -> sp.Expr:
        return number(ball_matrices(matrix)[0].det())

    def _in_flint(self, *matrices: np.ndarray) -> list[Any]:
        return ball_matrices(*matrices)


class DoubleBlocks:
    """The same in doubles."""

    product = np.matmul

    def inverse(self, blocks: np.ndarray) -> np.ndarray:
        # A pivot is rarely exactly zero in doubles, so the growth of the inverse is what shows a singular matrix.
        inverse = np.linalg.inv(blocks)
        if (np.abs(inverse).max(axis=(1, 2)) * np.abs(blocks).max(axis=(1, 2)) > 1e14).any():
            raise ZeroDivisionError
        return inverse

    def log_determinants(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signs, logs = np.linalg.slogdet(blocks)
        if not signs.all():
            raise ZeroDivisionError
        if np.iscomplexobj(signs) and np.array_equal(blocks, blocks.conj().mT):
            signs = np.sign(signs.real)
        return (logs + np.log(signs), np.zeros(len(logs), bool)) if np.iscomplexobj(signs) else (logs, signs < 0)

    def total(self, terms: np.ndarray, counts: np.ndarray) -> sp.Expr:
        return number(terms @ counts.astype(float))


EXACT, _BALLS, _DOUBLES = ExactBlocks(), BallBlocks(), DoubleBlocks()


def kind_of(array: np.ndarray) -> ExactBlocks | DoubleBlocks:
    return _DOUBLES if array.dtype != object else _BALLS if is_balls(array) else EXACT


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


def _from_flint(matrix: Any) -> np.ndarray:
    entries = [*map(_sympy_number, matrix.entries())] if isinstance(matrix, fmpq_mat) else matrix.entries()
    return np.array(entries, dtype=object).reshape(matrix.nrows(), -1)


def _sympy_number(value: fmpq) -> sp.Rational:
    return sp.Rational.from_coprime_ints(int(value.p), int(value.q)) if value.q != 1 else sp.Integer(int(value.p))
