"""A block matrix is the sum of E_i A_ij E_j', where E_i places a vector in the i-th block. So the engines need to know
only that E_i' E_j is I or 0."""

from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from .matrices import Argument, MatrixNode


class Embedding(MatrixNode):
    """The columns of the identity that belong to the block `place`, among blocks of the given `sizes`."""

    sizes = Argument[sp.Tuple](0)
    place = Argument[sp.Integer](1)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.Add(*self.sizes), self.sizes[self.place]

    def array(self, size: Any) -> np.ndarray:
        """Its entries. `size` gives the number that a size stands for."""
        sizes = [size(each) for each in self.sizes]
        return np.eye(sum(sizes), sizes[self.place], -sum(sizes[: self.place]), dtype=int)

    def _column(self) -> list[str]:
        return [("1" if self.cols == 1 else "I") if k == self.place else "0" for k in range(len(self.sizes))]

    def _sympystr(self, printer: Any) -> str:
        return f"[{'; '.join(self._column())}]"

    def _latex(self, printer: Any) -> str:
        return r"\left[\begin{smallmatrix}" + r"\\".join(self._column()) + r"\end{smallmatrix}\right]"


def embedded(expr: sp.Basic) -> Any:
    """`expr` with each block matrix as such a sum."""
    if not expr.has(sp.BlockMatrix):
        return expr
    if not isinstance(expr, sp.BlockMatrix):
        return expr.func(*map(embedded, expr.args))
    lefts, rights = (_embeddings(sizes) for sizes in (expr.rowblocksizes, expr.colblocksizes))
    terms = (
        left * embedded(sp.sympify(expr.blocks[i, j])) * right.T
        for (i, left), (j, right) in product(enumerate(lefts), enumerate(rights))
    )
    return sum(terms, sp.ZeroMatrix(*expr.shape))


def _embeddings(sizes: list[sp.Expr]) -> list[sp.MatrixExpr]:
    if len(sizes) == 1:
        return [sp.Identity(sizes[0])]
    return [Embedding(sp.Tuple(*map(sp.expand, sizes)), sp.Integer(k)) for k in range(len(sizes))]
