"""The inverse of a pencil with profiles, as it is seen between its noises.

It is G + R K^-1 L, where G is the inverse of the bulk and K the Schur complement on the small nodes. R and L have a
few columns and rows, and carry a vector from the small nodes through the bulk.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ....core.checks import nodes
from ....core.matrices import is_symmetric
from ....symbolic.profiles.pencil import Port
from ...dyson.operands import Operand
from ...dyson.profiles.limits import capacitance
from ...dyson.profiles.system import State
from .entries import EntryCumulants, Sum, Term, transposed


class Slot(NamedTuple):
    """All the noise between two ports, with its transpose."""

    start: Port
    end: Port
    terms: Sum
    turned: Sum


class Thin(NamedTuple):
    """``left @ right``, which is of finite rank. It serves as an `Operand`."""

    left: Any
    right: Any
    diagonal: bool = False

    @property
    def T(self) -> "Thin":
        return Thin(self.right.T, self.left.T)

    @property
    def array(self) -> Any:
        return self.left @ self.right

    def entries(self) -> Any:
        return (self.left * self.right.T).sum(axis=1)


Block = Any  # an `Operand`, a `Thin`, or None if it vanishes


class Sheet:
    """The blocks of a matrix from the end of one slot to the start of another, by their numbers.

    A `faint` one is a bulk of order 1/p, and a `thin` one is of finite rank.
    """

    def __init__(self, block: Callable[[int, int], Block], is_thin: bool = False, is_faint: bool = False) -> None:
        self.block, self.is_thin, self.is_faint = cache(block), is_thin, is_faint
        self.diagonal = cache(lambda e, f: found.entries() if (found := self.block(e, f)) else None)


class Green(Sheet):
    """G at the `whole` state of a pencil. That is the pencil of `matrix`, or of a shift of it."""

    def __init__(self, state: State, matrix: sp.MatrixExpr, cumulants: EntryCumulants) -> None:
        super().__init__(lambda e, f: self.between(self.slots[e].end, self.slots[f].start))
        self.pencil, self.cumulants, self._state, self._matrix = state.system.pencil, cumulants, state, matrix
        self.values, self.numbers = state.system.values, state.system.numbers
        sums: dict[tuple[Port, Port], Sum] = {}
        for edges, is_diagonal in ((self.pencil.edges, False), (self.pencil.diagonals, True)):
            for start, end, weight, noise in edges:
                sums[start, end] = *sums.get((start, end), ()), Term(weight, noise, is_diagonal)
        self.slots = [Slot(*ports, terms, transposed(terms)) for ports, terms in sums.items()]
        size = self.values.given.size
        self.shapes = [(size(start.factor.cols), size(end.factor.rows)) for start, end in sums]
        self.between, self.right, self.left = cache(self._between), cache(self._right), cache(self._left)

    @cached_property
    def is_symmetric(self) -> bool:
        """Then the transposed pencil is one of the same matrix, and the two channels give the same."""
        # A 1 x 1 matrix equals its transpose, however that is written.
        parts = self._matrix.args if self._matrix.is_MatMul else [self._matrix]
        has_number = any(x.is_Matrix and x.shape == (1, 1) for x in nodes(sp.Tuple(*parts)))
        return not has_number and is_symmetric(self._matrix)

    @cached_property
    def capacitance(self) -> Any:
        return capacitance(self._state)[0]

    @cached_property
    def small_inverse(self) -> Any:
        return self.numbers.inverse(self.capacitance)

    @cached_property
    def whole_thin(self) -> Sheet:
        """R K^-1 L."""
        return self.thin(self.small_inverse, np.eye(len(self.capacitance), dtype=int))

    def place(self, node: int) -> slice:
        """The rows of K that belong to a small node."""
        sizes = [self._size(each) for each in self.pencil.small]
        start = sum(sizes[: self.pencil.small.index(node)])
        return slice(start, start + self._size(node))

    def thin(self, columns: Any, rows: Any) -> Sheet:
        """R `columns` `rows` L."""
        left = cache(lambda e: self.right(self.slots[e].end) @ columns)
        right = cache(lambda f: rows @ self.left(self.slots[f].start))
        return Sheet(lambda e, f: Thin(left(e), right(f)) if left(e).any() and right(f).any() else None, is_thin=True)

    def _between(self, end: Port, start: Port) -> Operand | None:
        if end.node in self.pencil.small or start.node in self.pencil.small:
            return None
        return _single(self._state.between(end, start))

    def _right(self, end: Port) -> Any:
        """R, from this port. The elimination has left minus its blocks."""
        blocks = np.hstack([self._border(end.node, small, -1) for small in self.pencil.small])
        return (self.values.matrix(end.factor) @ Operand(blocks, False)).array

    def _left(self, start: Port) -> Any:
        blocks = np.vstack([self._border(small, start.node, 1) for small in self.pencil.small])
        return (Operand(blocks, False) @ self.values.matrix(start.factor)).array

    def _border(self, i: int, j: int, sign: int) -> Any:
        is_inner = i in self.pencil.small and j in self.pencil.small
        if not is_inner and (block := _single(self._state.blocks.get((i, j)))):
            return sign * block.dense()
        return np.eye(self._size(i), self._size(j), dtype=int) * self.numbers.convert(int(i == j))

    def _size(self, node: int) -> int:
        return self.values.given.size(self.pencil.sizes[node])


def _single(block: Operand | None) -> Operand | None:
    """Without the axis for a batch of shifts."""
    return block and block._replace(array=np.reshape(block.array, block.array.shape[-1 if block.diagonal else -2 :]))
