"""A matrix expression read as a kernel: one formula for its entry, in an inner product and in the two norms."""

from functools import reduce
from operator import mul

import sympy as sp

from ...core.activations import t
from ...core.checks import is_random
from ...core.entrywise import DiagonalPart, Hadamard, is_diagonal
from ...core.matrices import Ones
from ...core.nonlinear import Entrywise
from ..kernel_matrices.series import g, r_i, r_j, s_i, s_j
from .terms import is_all_ones

NORMS, RESTS = (s_i, s_j), (r_i, r_j)
# This is 1 on the diagonal, and 0 off it.
SAME = sp.Dummy("same", real=True)


class NoKernel(Exception):
    """The entries depend on more than one inner product, or on more than one norm for each side."""


class KernelEntry:
    """`formula` is the entry of `matrix`, and `arguments` are those of its functions. Of the `matrices`, g stands for
    an entry of one, and s_i and s_j for diagonal entries of the others.

    `degrees` has a symbol for each mean along a row or a column, with that side and the kernel that is averaged.
    """

    def __init__(self, matrix: sp.MatrixExpr) -> None:
        self.matrices: dict[sp.Symbol, sp.MatrixExpr] = {}
        self.arguments: list[sp.Expr] = []
        self.degrees: dict[sp.Dummy, tuple[int, sp.Expr]] = {}
        self.formula = self._entry(matrix)
        if g not in self.matrices:
            raise NoKernel

    def _entry(self, matrix: sp.MatrixExpr) -> sp.Expr:
        if isinstance(matrix, Entrywise):
            entry = {t: self._entry(matrix.matrix)}
            self.arguments += [x.xreplace(entry) for x in _arguments(matrix.image)]
            return matrix.image.xreplace(entry)
        if isinstance(matrix, Hadamard):
            return sp.Mul(*map(self._entry, matrix.args))
        if isinstance(matrix, sp.Identity | DiagonalPart):
            return SAME * (1 if matrix.is_Identity else self._entry(matrix.body))
        if matrix.is_MatAdd and matrix.has(DiagonalPart, Entrywise):
            return sp.Add(*map(self._entry, matrix.args))
        scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
        if is_random(scale):
            raise NoKernel
        for side in (0, 1):
            while len(factors) > 1 and is_scaling(factors[-side]):
                scale *= self._weight(factors.pop(-side), side)
        if len(factors) == 1 and factors[0] != matrix:
            return scale * self._entry(factors[0])
        return scale if is_all_ones(middle := reduce(mul, factors)) else scale * self._named(g, middle)

    def _weight(self, diagonal: sp.Expr, side: int) -> sp.Expr:
        """The entry of a diagonal matrix that scales the rows, or the columns."""
        if not diagonal.is_Matrix and not is_random(diagonal):
            return diagonal
        if isinstance(diagonal, sp.MatAdd | sp.MatMul | sp.MatPow):
            operation = sp.Add if diagonal.is_MatAdd else sp.Mul if diagonal.is_MatMul else sp.Pow
            return operation(*(self._weight(arg, side) for arg in diagonal.args))
        if isinstance(diagonal, sp.Identity):
            return sp.S.One
        if not (isinstance(diagonal, DiagonalPart) and is_random(diagonal)):
            raise NoKernel
        for body in (diagonal.body, diagonal.body.T):
            *head, ones, last = body.args if body.is_MatMul else (None, body)
            if head and isinstance(ones, Ones) and isinstance(last.T, Ones):
                summed, mean = reduce(mul, head), sp.Dummy()
                self.degrees[mean] = side, self._entry(summed.T if side else summed)
                return ones.rows * mean
        return self._named(NORMS[side], diagonal.body)

    def _named(self, symbol: sp.Symbol, matrix: sp.MatrixExpr) -> sp.Symbol:
        if self.matrices.setdefault(symbol, matrix) != matrix or not is_random(matrix):
            raise NoKernel
        return symbol

    def about(self, formula: sp.Expr, centres: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        """In the deviations from the `centres`. Those of the other points average out of a degree, but for a share of
        order 1/p."""
        means: dict[sp.Symbol, sp.Expr] = {x: centre + x for x, centre in centres.items()}
        for mean, (side, kernel) in self.degrees.items():
            means[mean] = kernel.xreplace(means).xreplace(dict.fromkeys((g, NORMS[1 - side], SAME), sp.S.Zero))
            means[mean] *= 1 + RESTS[side]
        return formula.xreplace(means)


def _arguments(image: sp.Expr) -> list[sp.Expr]:
    """What must concentrate: t, unless it stands only within functions, as in exp(-t/p)."""
    calls = [call for call in image.atoms(sp.Function) if len(call.args) == 1 and call.has(t)]
    return [t] if image.xreplace({call: sp.Dummy() for call in calls}).has(t) else [x.args[0] for x in calls]


def is_scaling(matrix: sp.MatrixExpr) -> bool:
    """Whether it is a diagonal matrix that is made of random norms or degrees."""
    return is_square_diagonal(matrix) and any(map(is_random, matrix.atoms(DiagonalPart)))


def is_square_diagonal(matrix: sp.MatrixExpr) -> bool:
    return bool(matrix.is_square and is_diagonal(matrix))
