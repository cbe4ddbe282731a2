"""The largest parts of an expression that are smooth kernels of norms or degrees, each to be expanded as a whole.

A diagonal of norms may not be taken for its mean there, since it meets the large constant term of the kernel.
"""

from collections.abc import Callable
from functools import cache
from itertools import takewhile

import sympy as sp

from ...core.checks import is_random
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import NotComputable
from ...core.matrices import Ones
from ...core.nonlinear import Entrywise
from ...core.scalars import product
from ..kernel_matrices.series import g
from ..orders import NEVER
from .arguments import Preactivation
from .kernel_entries import KernelEntry, NoKernel, is_scaling, is_square_diagonal
from .kernels import VANISHING, KernelSeries
from .magnitudes import Magnitudes
from .products import has_mask

# What stands for a series, given whether a sum may cancel its terms along the vector of ones.
Summed = Callable[[KernelSeries, bool], sp.MatrixExpr]


class KernelSearch:
    """`visit` rewrites any part of the `whole`."""

    def __init__(self, whole: sp.Tuple, sizes: Magnitudes, visit: Callable[..., sp.Basic], summed: Summed) -> None:
        self._whole, self._sizes, self._visit, self._summed = whole, sizes, visit, summed
        self.series = cache(self._series)

    def rewritten(self, node: sp.Basic) -> sp.MatrixExpr | None:
        """What stands for `node`, if it is such a kernel, or if some of its terms or factors make one."""
        if not isinstance(node, Entrywise | Hadamard | sp.MatAdd | sp.MatMul) or not _has_norms(node):
            return None
        if node.is_MatMul:
            scale, factors = node.as_coeff_matrices()
            for k in (k for k, x in enumerate(factors) if x.has(Entrywise) and not is_scaling(x)):
                before, after = (len(list(takewhile(is_scaling, x))) for x in (factors[:k][::-1], factors[k + 1 :]))
                start, end = k - before, k + 1 + after
                if before + after and (found := self._kernel(product(factors[start:end]))) is not None:
                    left, right = (self._visit(product(x)) if x else 1 for x in (factors[:start], factors[end:]))
                    return self._visit(scale) * (left * found * right)
            return None
        if node.is_MatAdd:
            diagonals, others = sp.sift(node.args, is_square_diagonal, binary=True)
            found = self._kernel(sp.MatAdd(*others)) if len(others) > 1 else None
            return None if found is None else sum(map(self._visit, diagonals), found)
        return self._kernel(node)

    def _kernel(self, node: sp.MatrixExpr) -> sp.MatrixExpr | None:
        if node.rows == 1 != node.cols:
            return None if (found := self._kernel(node.T)) is None else found.T
        return None if (series := self.series(node)) is None else self._summed(series, self._may_cancel(node))

    def _series(self, node: sp.MatrixExpr) -> KernelSeries | None:
        if not _has_norms(node) or has_mask([node]):
            return None
        try:
            entry = KernelEntry(node)
            if len(entry.matrices) + len(entry.degrees) == 1:
                return None
            split = cache(lambda matrix: Preactivation(node, self._visit(matrix), self._sizes))
            parts = {x: split(matrix) for x, matrix in entry.matrices.items()}
            centres = {x: part.shift + (0 if x == g else part.mean_diagonal) for x, part in parts.items()}
            formulas = [entry.formula], entry.arguments, [kernel for _, kernel in entry.degrees.values()]
            (formula,), *others = ([entry.about(x, centres) for x in each] for each in formulas)
            series = KernelSeries(formula, parts, *others)
        except (NoKernel, NotComputable):
            return None
        are_even = all(not x.is_gaussian and (x.is_scaled or x.has_blocks or not x.uneven) for x in parts.values())
        return series if are_even and NEVER < series.step < VANISHING and parts[g].loose == NEVER else None

    def _may_cancel(self, node: sp.MatrixExpr) -> bool:
        marks, own = node.atoms(Entrywise), set(sp.MatAdd.make_args(node))
        for whole in self._whole.atoms(sp.MatAdd) - node.atoms(sp.MatAdd):
            large = {x for x in whole.args if x.has(Entrywise, Ones) and not is_square_diagonal(x)}
            if whole.shape == node.shape and len(large) > 1 and large != own and any(x.has(*marks) for x in large):
                return True
        return False


def _has_norms(matrix: sp.MatrixExpr) -> bool:
    return bool(matrix.has(Entrywise)) and any(map(is_random, matrix.atoms(DiagonalPart)))
