"""Batches of dense or diagonal matrices. Every array has the same leading batch axes, which broadcast."""

from dataclasses import dataclass
from math import prod

import numpy as np

from ..core.errors import NotComputable
from ..core.memory import check_size
from .arrays import is_hermitian


@dataclass(frozen=True, eq=False)
class Factor:
    """Matrices in the last two axes. A diagonal one is held as a column, of one entry if it is constant."""

    array: np.ndarray
    size: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size, self.size) if self.size else self.array.shape[-2:]

    @property
    def T(self) -> "Factor":
        return self if self.size else Factor(self.array.mT)

    def conjugate(self) -> "Factor":
        return Factor(self.array.conj(), self.size) if np.iscomplexobj(self.array) else self

    def diagonal_part(self) -> "Factor":
        return self if self.size else Factor(np.linalg.diagonal(self.array)[..., None], self.shape[0])

    def full(self) -> np.ndarray:
        check_size(self.array.size * self.size)
        return self.array * np.eye(self.size) if self.size else self.array

    def __matmul__(self, other: "Factor") -> "Factor":
        if self.size:
            return Factor(self.array * other.array, other.size)
        return Factor(self.array * other.array.mT if other.size else contract(self.array, other.array))

    def __add__(self, other: "Factor") -> "Factor":
        if self.size and other.size:
            return Factor(self.array + other.array, self.size)
        if not (self.size or other.size):
            return Factor(self.array + other.array)
        diagonal, dense = (self.array, other.array) if self.size else (other.array, self.array)
        check_size(prod(shape := np.broadcast_shapes(diagonal.shape, dense.shape)))
        total = np.array(np.broadcast_to(dense, shape), np.result_type(diagonal, dense))
        np.einsum("...ii->...i", total)[...] += diagonal[..., 0]
        return Factor(total)

    def power(self, exponent: float) -> "Factor":
        """The inverse, or a fractional power. It is infinite if a matrix is singular, and NaN if it has no root."""
        if self.size:
            return Factor(self.array**exponent, self.size)
        if exponent == -1:
            return Factor(_inverse(self.array))
        if not is_hermitian(self.array):
            raise NotComputable(f"the power {exponent:g} needs a symmetric or Hermitian positive semi-definite matrix")
        values, vectors = np.linalg.eigh(self.array)
        values = np.where(values < -1e-10 * values[..., -1:], np.nan, values.clip(0))
        return Factor(vectors * values[..., None, :] ** exponent @ vectors.conj().mT)

    def eigen(self) -> tuple[np.ndarray, "Factor", "Factor"] | None:
        """The eigenvalues as a column, the eigenvectors and their inverse; None unless they are real and a basis.

        Eigenvalues within rounding of 0 are made 0.
        """
        if self.size:
            unit = Factor(np.ones_like(self.array.real[..., :1, :]), self.size)
            return None if self.array.imag.any() else (self.array.real, unit, unit)
        if is_hermitian(self.array):
            values, vectors = np.linalg.eigh(self.array)
            inverse, rounding = vectors.conj().mT, 1e-15 * self.shape[0]
        else:
            values, vectors = np.linalg.eig(self.array)
            inverse, rounding = _inverse(vectors), 1e-11
            if not abs(inverse).max() < 1e7 or abs(values.imag).max() > 1e-9 * abs(values).max():
                return None
        return _rounded(values, rounding), Factor(vectors), Factor(inverse)

    def eigenvalues(self) -> np.ndarray | None:
        """Those of `eigen`, without the vectors; None unless the matrices are dense and Hermitian."""
        if self.size or not is_hermitian(self.array):
            return None
        return _rounded(np.linalg.eigvalsh(self.array), 1e-15 * self.shape[0])

    def slogdet(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.size:
            return tuple(np.linalg.slogdet(self.array))
        entries = np.broadcast_to(self.array[..., 0], (*self.array.shape[:-2], self.size))
        return np.sign(entries).prod(axis=-1), np.log(np.abs(entries)).sum(axis=-1)


def _rounded(values: np.ndarray, rounding: float) -> np.ndarray:
    return np.where(abs(values) <= rounding * abs(values).max(axis=-1, keepdims=True), 0, values.real)[..., None]


def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    check_size(prod(map(max, left.shape, right.shape)))
    return left * right


def contract(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The broadcast matrix product. Axes that only one side has become its rows or columns, for one large product."""
    # Where only the replicates differ and each has a whole matrix, merging them would gain nothing, and cost a copy.
    varying = left if len(left) > len(right) else right
    if left.shape[1:-2] == right.shape[1:-2] and (
        left.shape[-2] * right.shape[-1] > 1 if len(left) == len(right) else min(varying.shape[-2:]) >= 16
    ):
        check_size(prod(varying.shape[:-2]) * left.shape[-2] * right.shape[-1])
        return left @ right
    axes = range(left.ndim - 2)
    mine = [k for k in axes if left.shape[k] > 1 and right.shape[k] == 1]
    theirs = [k for k in axes if right.shape[k] > 1 and left.shape[k] == 1]
    shared = [k for k in axes if k not in mine + theirs]
    row, col, inner = left.ndim - 2, left.ndim - 1, left.shape[-1]
    sizes = [*map(max, left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]]
    check_size(prod(sizes))
    count = prod(sizes[k] for k in shared)
    a = left.transpose(*shared, *theirs, *mine, row, col).reshape(count, -1, inner)
    b = right.transpose(*shared, *mine, *theirs, col, row).reshape(count, -1, inner)
    result = np.vecdot(a.conj(), b)[..., None] if a.shape[1] == b.shape[1] == 1 else a @ b.mT
    order = [*shared, *mine, row, *theirs, col]
    return result.reshape([sizes[k] for k in order]).transpose(sorted(range(len(order)), key=order.__getitem__))


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """The inverses, or infinities if any matrix is singular to working precision."""
    try:
        inverses = np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.full_like(matrices, np.inf)
    growth = np.abs(inverses).max(axis=(-2, -1)) * np.abs(matrices).max(axis=(-2, -1))
    return np.full_like(matrices, np.inf) if np.median(growth) > 1e14 else inverses
