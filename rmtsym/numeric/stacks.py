"""Matrices held as runs of equal blocks, in doubles, in balls or in exact numbers.

A dense matrix is one block, a diagonal one is p blocks of size 1, and the identity is one block repeated p times.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from ..core.arithmetic import DOUBLES
from ..core.errors import NotComputable
from .exact_arrays import (
    EXACT,
    Imprecise,
    as_complex,
    as_real,
    doubles,
    has_imaginary,
    is_balls,
    is_hermitian,
    kind_of,
    number,
    one_kind,
)
from .matrix_images import matrix_image
from .precision import Multiprecision, as_rational

# The most entries that are ever written out for a matrix that was not given densely.
MOST_ENTRIES = 30_000_000


@dataclass(frozen=True, eq=False)
class Stack:
    """``blocks[k]`` repeated ``counts[k]`` times: down the diagonal, down a column or along a row."""

    blocks: np.ndarray
    counts: np.ndarray
    layout: str = "diagonal"

    @staticmethod
    def of(blocks: np.ndarray, counts: Any, layout: str = "diagonal") -> "Stack":
        counts = np.array([int(count) for count in counts], dtype=object)
        return Stack(blocks[counts > 0], counts[counts > 0], layout)

    @staticmethod
    def of_array(array: np.ndarray) -> "Stack":
        """A 2-D array, or a diagonal."""
        if array.ndim == 2 and (min(array.shape) > 1 or array.size == 1):
            return Stack(array[None], np.ones(1, dtype=int))
        layout = "diagonal" if array.ndim == 1 else "column" if array.shape[1] == 1 else "row"
        return Stack(array.reshape(-1, 1, 1), np.ones(array.size, dtype=int), layout)

    @property
    def is_exact(self) -> bool:
        return kind_of(self.blocks) is EXACT

    @property
    def width(self) -> int:
        return max(self.blocks.shape[1:])

    @property
    def T(self) -> "Stack":
        layout = {"column": "row", "row": "column"}.get(self.layout, self.layout)
        return Stack(self.blocks.mT, self.counts, layout)

    def conjugate(self) -> "Stack":
        return replace(
            self, blocks=np.frompyfunc(_conjugate, 1, 1)(self.blocks) if is_balls(self.blocks) else self.blocks.conj()
        )

    def dense(self) -> np.ndarray:
        number, (rows, cols) = int(self.counts.sum()), self.blocks.shape[1:]
        if number == 1:
            return self.blocks[0]
        if number * rows * cols * (number if self.layout == "diagonal" else 1) > MOST_ENTRIES:
            raise NotComputable(
                f"this would write out a matrix of size {number * self.width:,}: at that size, give every matrix as "
                "a diagonal or as rs.Blocks of one shape"
            )
        blocks = np.repeat(self.blocks, self.counts.astype(int), axis=0)
        if self.layout != "diagonal":
            return np.concatenate(blocks, axis=0 if self.layout == "column" else 1)
        zero = one_kind(np.array([sp.S.Zero]), self.blocks[:1])[0][0]
        full = np.full((number, rows, number, cols), zero, dtype=blocks.dtype)
        full[np.arange(number), :, np.arange(number), :] = blocks
        return full.reshape(number * rows, number * cols)

    def scaled(self, factor: sp.Expr) -> "Stack":
        return replace(self, blocks=np.multiply(*one_kind(self.blocks, np.array([factor]))))

    def __add__(self, other: "Stack") -> "Stack":
        if pair := _aligned(self, other) if self.layout == other.layout else None:
            return replace(pair[0], blocks=pair[0].blocks + pair[1].blocks)
        left, right = one_kind(self.blocks, other.blocks)
        return Stack.of_array(replace(self, blocks=left).dense() + replace(other, blocks=right).dense())

    def __matmul__(self, other: "Stack") -> "Stack":
        layouts = self.layout, other.layout
        if layouts == ("row", "column"):
            return Stack.of_array(np.array([[self.T.inner(other)]], dtype=object))
        if layouts == ("column", "row") and self.dense().size * other.dense().size > MOST_ENTRIES:
            raise NotComputable(
                f"this would write out an outer product of size {self.dense().size:,}: take it out of the inverse or "
                "the log det first, by Sherman and Morrison's formula"
            )
        if layouts[0] != "column" and layouts[1] != "row" and (pair := _aligned(self, other)):
            layout = other.layout if self.layout == "diagonal" else self.layout
            return Stack(_product(pair[0].blocks, pair[1].blocks), pair[0].counts, layout)
        if self._is_diagonal():
            return Stack.of_array(np.multiply(*one_kind(replace(self, layout="column").dense(), other.dense())))
        if other._is_diagonal():
            return (other @ self.T).T
        return Stack.of_array(_product(*one_kind(self.dense()[None], other.dense()[None]))[0])

    def _is_diagonal(self) -> bool:
        return self.layout == "diagonal" and self.width == 1 and self.counts.sum() > 1

    def inner(self, other: "Stack") -> sp.Expr:
        """The sum of the products of corresponding entries."""
        if pair := _aligned(self, other) if self.layout == other.layout else None:
            return pair[0].total((pair[0].blocks * pair[1].blocks).sum(axis=(1, 2)))
        return number(np.multiply(*one_kind(self.dense(), other.dense())).sum())

    def entrywise(self, other: "Stack") -> "Stack":
        """The product entry by entry."""
        if pair := _aligned(self, other) if self.layout == other.layout else None:
            return replace(pair[0], blocks=pair[0].blocks * pair[1].blocks)
        return Stack.of_array(np.multiply(*one_kind(self.dense(), other.dense())))

    def diagonal_part(self) -> "Stack":
        if self.counts.sum() == 1:
            return Stack.of_array(np.diagonal(self.blocks[0]))
        return replace(self, blocks=self.blocks * np.eye(self.width, dtype=int))

    def diagonal(self) -> "Stack":
        return Stack(np.linalg.diagonal(self.blocks)[..., None], self.counts, "column")

    def trace(self) -> sp.Expr:
        return self.total(np.trace(self.blocks, axis1=1, axis2=2))

    def total(self, terms: np.ndarray) -> sp.Expr:
        """The sum over the blocks of one term for each run."""
        return kind_of(terms).total(terms, self.counts)

    def inverse(self) -> "Stack":
        return replace(self, blocks=kind_of(self.blocks).inverse(self.blocks))

    def logdet(self) -> sp.Expr:
        logs, negative = kind_of(self.blocks).log_determinants(self.blocks)
        if self.counts[negative].sum() % 2:
            raise ZeroDivisionError
        return self.total(logs)

    def root(self, exponent: sp.Expr, digits: int) -> "Stack":
        """A fractional power of a positive semi-definite matrix. Exact blocks come to `digits`."""
        if is_balls(self.blocks):
            raise Imprecise
        if has_imaginary(self.blocks):
            real = replace(self, blocks=as_real(self.blocks)).root(exponent, digits)
            return replace(self, blocks=as_complex(real.blocks))
        if not is_hermitian(doubles(self.blocks)):
            raise NotComputable(f"the power {exponent} needs a symmetric or Hermitian positive semi-definite matrix")
        numbers = Multiprecision(digits) if self.is_exact else DOUBLES
        with numbers.active():
            powers = numbers.power(numbers.lift(self.blocks), numbers.convert(exponent))
        return replace(self, blocks=np.frompyfunc(as_rational, 1, 1)(powers) if self.is_exact else powers)

    def function(self, image: Callable[[sp.Expr], sp.Expr], digits: int) -> "Stack | None":
        """f of a matrix, from its `image` of an exact eigenvalue. Exact blocks come to `digits`.

        None unless the eigenvalues are real and the eigenvectors a basis.
        """
        if is_balls(self.blocks):
            raise Imprecise
        numbers = Multiprecision(digits + 5) if self.is_exact else DOUBLES
        with numbers.active():
            found = [matrix_image(numbers.lift(block), image, numbers) for block in self.blocks]
        if any(block is None for block in found):
            return None
        return replace(self, blocks=np.array(found))


def _conjugate(ball: arb | acb) -> arb | acb:
    return ball.conjugate() if isinstance(ball, acb) else ball


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of two stacks of blocks of one kind."""
    return left * right if left.shape[2] == 1 else kind_of(left).product(left, right)


def _aligned(first: Stack, second: Stack) -> tuple[Stack, Stack] | None:
    """Both cut into the same runs of blocks of one width, if they can be."""
    if any(stack.blocks.shape[1] != stack.blocks.shape[2] and stack.layout == "diagonal" for stack in (first, second)):
        return None
    if first.width != second.width:
        narrow, wide = sorted((first, second), key=lambda stack: stack.width)
        if narrow.width > 1 or wide.counts.sum() == 1 or (narrow.counts % wide.width).any():
            return None
        pattern = np.ones((wide.width, 1), dtype=int)
        pattern = {"column": pattern, "row": pattern.T}.get(narrow.layout, np.eye(wide.width, dtype=int))
        widened = Stack(narrow.blocks * pattern, narrow.counts // wide.width, narrow.layout)
        first, second = (widened, wide) if narrow is first else (wide, widened)
    (left, right), counts = one_kind(first.blocks, second.blocks), first.counts
    if len(left) == 1 or len(right) == 1:
        counts = second.counts if len(left) == 1 else first.counts
        left, right = (np.broadcast_to(side, (len(counts), *side.shape[1:])) for side in (left, right))
    elif not np.array_equal(first.counts, second.counts):
        ends = np.union1d(first.counts.cumsum(), second.counts.cumsum())
        left, right = left[first.counts.cumsum().searchsorted(ends)], right[second.counts.cumsum().searchsorted(ends)]
        counts = np.diff(ends, prepend=0)
    return Stack(left, counts, first.layout), Stack(right, counts, second.layout)
