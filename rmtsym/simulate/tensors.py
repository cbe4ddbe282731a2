"""Batches of matrices, kept as unevaluated sums of products wherever evaluating would take more memory.

Every array has the same leading batch axes, which broadcast: the replicate, the new point, and one for each index of
an average. So x_i - x_j stays a sum of two terms, and its square norm comes from a Gram matrix.
"""

from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from .factors import Factor, contract, times

# A scalar, with the batch axes alone, times a product.
Term = tuple[np.ndarray, tuple[Factor, ...]]


class Tensor:
    """A sum of terms."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms: list[Term] = []
        for term in terms:
            k = next((k for k, x in enumerate(self.terms) if _is_cheap_sum(term, x)), None) if self.terms else None
            if k is None:
                self.terms.append(term)
            else:
                self.terms[k] = _single(_evaluated(self.terms[k]) + _evaluated(term))

    @staticmethod
    def of(array: np.ndarray, size: int = 0) -> "Tensor":
        """Matrices, or diagonal matrices of the given size from their columns of entries."""
        return Tensor([_single(Factor(array, size))])

    @property
    def T(self) -> "Tensor":
        return Tensor((scale, _transposed(chain)) for scale, chain in self.terms)

    def conjugate(self) -> "Tensor":
        return Tensor((scale.conj(), tuple(map(Factor.conjugate, chain))) for scale, chain in self.terms)

    @property
    def entries(self) -> int:
        return sum(scale.size + sum(factor.array.size for factor in chain) for scale, chain in self.terms)

    def scaled(self, scalar: np.ndarray) -> "Tensor":
        return Tensor((times(scale, scalar), chain) for scale, chain in self.terms)

    def __matmul__(self, other: "Tensor") -> "Tensor":
        return Tensor(_joined(left, right) for left in self.terms for right in other.terms)

    def evaluated(self) -> Factor:
        return reduce(Factor.__add__, map(_evaluated, self.terms))

    def trace(self) -> np.ndarray:
        return _total_trace(self.terms)

    def trace_with(self, other: "Tensor") -> np.ndarray:
        """tr(self other), without the product."""
        return _total_trace((a * b, left + right) for a, left in self.terms for b, right in other.terms)

    def square_norm(self) -> np.ndarray:
        """tr(self' self), with each cross term made once."""
        pairs = combinations_with_replacement(self.terms, 2)
        total = _total_trace(
            ((1 if left is right else 2) * left[0] * right[0], _transposed(left[1]) + right[1]) for left, right in pairs
        )
        # Taken from a Gram matrix, it can fall just below zero.
        return total.clip(0, out=total) if np.isrealobj(total) else total

    def summed(self, axis: int, length: int) -> "Tensor":
        """The sum along a batch axis."""
        return Tensor(_summed(term, axis, length) for term in self.terms)


def _transposed(chain: tuple[Factor, ...]) -> tuple[Factor, ...]:
    return tuple(factor.T for factor in chain[::-1])


def _single(factor: Factor) -> Term:
    return np.array(1.0, ndmin=factor.array.ndim - 2), (factor,)


def _evaluated(term: Term) -> Factor:
    scale, chain = term
    if scale.size == 1 and scale.item() == 1:
        return reduce(Factor.__matmul__, chain)
    # The scalar goes where there are fewer entries. After the product, it lets BLAS see that one is symmetric.
    if chain[0].shape[1] >= chain[-1].shape[1] and not chain[0].size:
        chain = (reduce(Factor.__matmul__, chain),)
    return reduce(Factor.__matmul__, chain[1:], Factor(times(chain[0].array, scale[..., None, None]), chain[0].size))


def _batch(*arrays: np.ndarray, axes: int) -> int:
    return _broadcast_size(axes, *[array.shape for array in arrays])


@lru_cache(maxsize=1 << 12)
def _broadcast_size(axes: int, *shapes: tuple[int, ...]) -> int:
    return prod(map(max, zip(*(shape[:axes] for shape in shapes), strict=True)))


def _is_cheap_sum(first: Term, second: Term) -> bool:
    factors = first[1] + second[1]
    rows, cols = factors[0].shape[0], factors[-1].shape[1]
    entries = rows if all(factor.size for factor in factors) else rows * cols
    batch = _batch(first[0], second[0], *(factor.array for factor in factors), axes=first[0].ndim)
    return batch * entries <= 2 * max(rows, *(factor.array.size for factor in factors))


def _joined(left: Term, right: Term) -> Term:
    """The product of two terms. Neighbours are multiplied unless that takes more memory, as an outer product does."""
    scale, chain = times(left[0], right[0]), list(left[1])
    for factor in right[1]:
        while chain and _is_cheap_product(chain[-1], factor):
            factor = chain.pop() @ factor
            if factor.shape == (1, 1):
                scale, factor = times(scale, factor.array[..., 0, 0]), Factor(np.ones((1,) * factor.array.ndim), 1)
        chain.append(factor)
    return scale, tuple(chain)


def _is_cheap_product(left: Factor, right: Factor) -> bool:
    rows, cols = left.shape[0], right.shape[1]
    entries = _batch(left.array, right.array, axes=left.array.ndim - 2) * (1 if left.size and right.size else cols)
    return rows * cols == 1 or entries * rows <= 4 * max(rows, left.array.size, right.array.size)


def _halves(chain: tuple[Factor, ...]) -> tuple[Factor, Factor]:
    """A product of several factors as one of two, cut where it is narrowest, and then nearest its middle."""
    cut = min(range(1, len(chain)), key=lambda k: (chain[k].shape[0], abs(2 * k - len(chain))))
    return reduce(lambda right, left: left @ right, chain[cut - 1 :: -1]), reduce(Factor.__matmul__, chain[cut:])


def _total_trace(terms: Iterable[Term]) -> np.ndarray:
    """The largest array is passed over as few times as can be: scalars go into a smaller factor, and sums in place."""
    parts = []
    for scale, chain in terms:
        k = min(range(len(chain)), key=lambda k: chain[k].array.size)
        traces = _batch(*(factor.array for factor in chain), axes=scale.ndim)
        if scale.size == 1 and scale.item() != 1 and 4 * chain[k].array.size < traces:
            chain = (*chain[:k], Factor(chain[k].array * scale.item(), chain[k].size), *chain[k + 1 :])
            scale = np.ones_like(scale)
        parts.append(_trace(chain) if scale.size == 1 and scale.item() == 1 else times(scale, _trace(chain)))
    total, *others = sorted(parts, key=np.size, reverse=True)
    for part in others:
        fits = np.broadcast_shapes(total.shape, part.shape) == total.shape and total.dtype == part.dtype
        total = np.add(total, part, out=total if fits else None)
    return total


def _trace(chain: tuple[Factor, ...]) -> np.ndarray:
    if len(chain) > 1:
        left, right = _halves(chain)
        if not (left.size or right.size):
            first, second = left.array, right.array.mT
            if first.shape == second.shape and first.strides[-1] != second.strides[-1]:
                return np.einsum("...ij,...ij", first, second)  # flattening would copy one of them
            flat = [array.reshape(*array.shape[:-2], 1, -1) for array in (first, second)]
            return contract(flat[0], flat[1].mT)[..., 0, 0]
        chain = (left @ right,)
    [factor] = chain
    return factor.array.mean(axis=(-2, -1)) * factor.size if factor.size else np.linalg.trace(factor.array)


def _summed(term: Term, axis: int, length: int) -> Term:
    scale, chain = term
    if all(factor.array.shape[axis] == 1 for factor in chain):
        return scale.mean(axis, keepdims=True) * length, chain
    if len(chain) == 1:
        [factor] = chain
        shape = factor.array.shape[-2:]
        weights = _inward(scale[..., None, None], axis, length)
        flat = factor.array.reshape(*factor.array.shape[:-2], -1, 1)
        total = contract(weights, _inward(flat, axis, length).mT)
        return _single(Factor(total.reshape(*total.shape[:-2], *shape), factor.size))
    left, right = _halves(chain)
    weighted = times(left.full(), scale[..., None, None])
    return _single(Factor(contract(_inward(weighted, axis, length), _inward(right.full().mT, axis, length).mT)))


def _inward(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    """A batch axis merged into the columns."""
    array = np.broadcast_to(array, (*array.shape[:axis], length, *array.shape[axis + 1 :]))
    moved = np.expand_dims(np.moveaxis(array, axis, -2), axis)
    return moved.reshape(*moved.shape[:-2], -1)
