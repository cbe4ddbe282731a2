"""The mean of a random graph as a product. Its chances have a low rank in a block model, which only the values show."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, names, nodes
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.fields import Field, adjoint, conjugate, is_complex
from ...core.matrices import is_hermitian, matrix, symmetric
from ...core.typical import RowMeans
from ...core.variables import RandomSource


class Factors(NamedTuple):
    """``left * middle * right.adjoint() + rest``, where `middle` is small."""

    left: sp.MatrixExpr
    middle: sp.MatrixExpr
    right: sp.MatrixExpr
    rest: sp.MatrixExpr

    @property
    def matrix(self) -> sp.MatrixExpr:
        return self.left * self.middle * adjoint(self.right) + self.rest


class Factoring:
    """`parts` has the factors of each of the `chances`, alone or times fixed entries, that `exprs` add or multiply."""

    def __init__(
        self, exprs: Collection[sp.Expr], chances: Collection[sp.MatrixExpr], finite: frozenset[sp.Expr]
    ) -> None:
        found = {x for expr in exprs for x in _opened(expr) if x.has(*chances) and finite.isdisjoint(x.shape)}
        self.parts, self._rule = dict[sp.MatrixExpr, Factors](), dict[sp.MatrixExpr, sp.MatrixExpr]()
        for node in sp.ordered(found):
            if node not in self._rule:
                taken = names(*exprs, *(part for factors in self.parts.values() for part in factors))
                self.parts[node] = factors = _factors(node, taken)
                # A transpose keeps the same factors, so that a Gram matrix still shows that it is one.
                self._rule |= {mirror(node): mirror(factors.matrix) for mirror in (sp.transpose, adjoint, conjugate)}
                self._rule[node] = factors.matrix
        self.finite = finite | {part.middle.rows for part in self.parts.values()}

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        if expr in self._rule:
            return self._rule[expr]
        if _is_closed(expr) or not expr.has(*self._rule):
            return expr
        rebuilt = expr.func(*map(self, expr.args))
        return rebuilt.doit(deep=False) if isinstance(rebuilt, sp.MatMul | sp.MatAdd | sp.Transpose) else rebuilt


def _factors(node: sp.MatrixExpr, taken: set[str]) -> Factors:
    name = "".join(sorted(leaf.name for leaf in nodes(node) if isinstance(leaf, sp.MatrixSymbol)))
    while not taken.isdisjoint(f"{stem}_{name}" for stem in "kUMWD"):
        name += "'"
    rank = sp.Symbol(f"k_{name}", positive=True, integer=True)
    field: Field = "complex" if is_complex(node) else "real"
    left = matrix(f"U_{name}", node.rows, rank, field)
    if is_hermitian(node):
        return Factors(left, symmetric(f"M_{name}", rank, field), left, symmetric(f"D_{name}", node.rows, field))
    middle, right = matrix(f"M_{name}", rank, rank, field), matrix(f"W_{name}", node.cols, rank, field)
    return Factors(left, middle, right, matrix(f"D_{name}", node.rows, node.cols, field))


def _is_closed(node: sp.Basic) -> bool:
    """Whether the matrices in it are used entry by entry, or under a root."""
    is_root = isinstance(node, sp.MatPow) and not node.exp.is_Integer
    return is_root or isinstance(node, Hadamard | DiagonalPart | RowMeans | RandomSource)


def _opened(expr: sp.Basic) -> Iterator[sp.MatrixExpr]:
    if isinstance(expr, sp.MatrixSymbol | Hadamard) and not is_random(expr):
        yield expr
    elif not _is_closed(expr):
        yield from (part for arg in expr.args for part in _opened(arg))
