"""Matrices as numbers: dense or diagonal, with leading axes for a batch of parameters, in doubles or to any digits."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import Arithmetic, nonnegative
from ..precision import arithmetic_of


class Operand(NamedTuple):
    """`array` has shape (..., p) if `diagonal`, and (..., p, q) otherwise."""

    array: Any
    diagonal: bool

    @property
    def numbers(self) -> Arithmetic:
        return arithmetic_of(self.array)

    @property
    def T(self) -> "Operand":
        return self if self.diagonal else Operand(self.array.swapaxes(-1, -2), False)

    @property
    def H(self) -> "Operand":
        return Operand(np.conj(self.T.array), self.diagonal)

    def __matmul__(self, other: "Operand") -> "Operand":
        a, b = self.array, other.array
        if self.diagonal:
            return Operand(a * b if other.diagonal else a[..., :, None] * b, other.diagonal)
        if other.diagonal:
            return Operand(a * b[..., None, :], False)
        return Operand(self.numbers.product(a, b), False)

    def entries(self) -> Any:
        """Its diagonal."""
        return self.array if self.diagonal else np.diagonal(self.array, axis1=-2, axis2=-1)

    def dense(self) -> Any:
        return self.array[..., None] * np.eye(self.array.shape[-1], dtype=int) if self.diagonal else self.array

    def eigenvalues(self) -> Any:
        if self.diagonal:
            return self.array
        symmetric = abs(self.array - self.H.array).max() <= 1e-12 * abs(self.array).max()
        return (np.linalg.eigvalsh if symmetric else np.linalg.eigvals)(self.array)

    def log_modulus(self, log: Any, weights: Any) -> Any:
        """log |det|. `weights` are as in `trace_of_product`."""
        if self.diagonal:
            logarithms = log(abs(self.array))
            return logarithms.sum(axis=-1) if weights is None else logarithms @ weights
        return self.numbers.log_modulus(self.array)

    def power(self, exponent: Fraction | int) -> "Operand":
        if exponent == 1:
            return self
        if exponent != int(exponent):
            return self._root(Fraction(exponent))
        if exponent < 0:
            return Operand(1 / self.array if self.diagonal else self.numbers.inverse(self.array), self.diagonal).power(
                -exponent
            )
        return self @ self.power(exponent - 1)

    def _root(self, exponent: Fraction) -> "Operand":
        power = self.numbers.convert(exponent)
        if not self.diagonal:
            return Operand(self.numbers.power(self.array, power), False)
        return Operand((nonnegative(self.array) if self.array.dtype == float else self.array) ** power, True)


def combination(terms: list[tuple[Any, Operand | None]]) -> Operand:
    """The sum of scalars times matrices, None standing for the identity."""
    diagonal: Any = 0
    dense = []
    for scalar, matrix in terms:
        scalar = np.asarray(scalar)[..., None]
        if matrix is None or matrix.diagonal:
            diagonal = diagonal + (scalar if matrix is None else scalar * matrix.array)
        else:
            dense.append(scalar[..., None] * matrix.array)
    if not dense:
        return Operand(diagonal, True)
    total = sum(dense[1:], dense[0])
    if len(dense) < len(terms):
        # The diagonal may have a batch axis, or be complex, where the rest has not.
        total = total + 0 * diagonal[..., :1, None]
        places = np.arange(total.shape[-1])
        total[..., places, places] += diagonal
    return Operand(total, False)


def trace_of_product(left: Operand, right: Operand, weights: Any) -> Any:
    """`weights` are the multiplicities of the diagonal entries, or None if each counts once."""
    if not (left.diagonal or right.diagonal):
        return np.einsum("...ij,...ji->...", left.array, right.array)
    fixed, varying = sorted((left.entries(), right.entries()), key=np.ndim)
    fixed = fixed if weights is None else fixed * weights
    return varying @ fixed if fixed.ndim == 1 else (varying * fixed).sum(axis=-1)


def simplest(array: Any, tolerance: float = 0.0) -> Operand:
    """A matrix, as a diagonal one if its other entries are at most `tolerance` times its largest."""
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        sizes = abs(array)
        bound = tolerance * sizes.max()
        np.fill_diagonal(sizes, 0)
        if sizes.max() <= bound:
            entries = np.diagonal(array).copy()
            return Operand(
                entries.real if entries.dtype == complex and abs(entries.imag).max() <= bound else entries, True
            )
    return Operand(array, array.ndim == 1)
