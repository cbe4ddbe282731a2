"""Which dimensions grow, and which are the ranks of perturbations."""

from collections.abc import Iterable

import sympy as sp

from ...core.checks import nodes
from ...core.samples import Sample
from ...core.variables import Variable
from .noise import noise_in

SMALL, LARGEST_RANK = 10, 50


def finite_sizes(exprs: Iterable[sp.Basic]) -> frozenset[sp.Expr]:
    """1, and the small numbers among the dimensions that no random matrix has. To count one as large is always safe."""
    sizes, random = _sizes(sp.Tuple(*exprs))
    return frozenset({sp.S.One} | _small(sizes) - random)


def all_sizes(exprs: Iterable[sp.Basic]) -> frozenset[sp.Expr]:
    """Every dimension, and every number of points."""
    whole = sp.Tuple(*exprs)
    return frozenset().union(*_sizes(whole), (sp.expand(sample.size) for sample in whole.atoms(Sample)))


def ranks(matrix: sp.MatrixExpr) -> frozenset[sp.Expr]:
    """The finite dimensions of a matrix that is known to hold a perturbation, by the first rule that finds one."""
    sizes, random = _sizes(matrix)
    own = {sp.expand(matrix.rows)}
    rules = finite_sizes([matrix]) & sizes, sizes - random, _small(sizes)
    return frozenset({sp.S.One} | next((found - own for found in rules if found - own), set()))


def with_rank_one(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> sp.MatrixExpr:
    """A matrix with the same bulk, in which every finite dimension is 1."""
    thin = {}
    for node in nodes(matrix):
        if isinstance(node, sp.MatrixSymbol | sp.MatrixBase | sp.Identity) or noise_in(node) == node:
            shape = tuple(1 if size in finite else size for size in node.shape)
            if shape != node.shape:
                thin[node] = sp.Identity(1) if shape == (1, 1) else sp.MatrixSymbol(f"thin{node.name}", *shape)
    return matrix.xreplace(thin).doit()


def _sizes(expr: sp.Basic) -> tuple[set[sp.Expr], set[sp.Expr]]:
    """Every dimension, and those of the random matrices."""
    matrices = [node for node in nodes(expr) if node.is_Matrix]
    random = {sp.expand(size) for x in matrices if isinstance(x, Variable) for size in (*x.shape, *x.ensemble.sizes)}
    return {sp.expand(size) for node in matrices for size in node.shape}, random


def _small(sizes: set[sp.Expr]) -> set[sp.Expr]:
    bound = min(SMALL, max((size / SMALL if size.is_Integer else SMALL for size in sizes), default=1))
    return {size for size in sizes if size.is_Integer and size <= bound}
