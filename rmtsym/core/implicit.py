"""The names in a displayed system. They look like symbols, but depend on the parameters through its equations."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .entrywise import DiagonalPart
from .matrices import ComplexMatrix, MatrixNode, Ones, Symmetric
from .scalars import Dot


class Implicit:
    """Marks an unknown of a fixed point, or a scalar or matrix that is defined beside it."""


class ImplicitScalar(Implicit, sp.Symbol):
    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return new if old == sp.Symbol(self.name) else None


class ImplicitMatrix(Implicit, sp.MatrixSymbol):
    pass


class ImplicitSymmetric(Implicit, Symmetric):
    pass


class ImplicitComplex(Implicit, ComplexMatrix):
    pass


class Diag(MatrixNode):
    """As in NumPy: the diagonal matrix of a vector, or the vector on the diagonal of a matrix."""

    keyword = "diag"
    precedence = PRECEDENCE["Func"]

    def __new__(cls, inner: sp.MatrixExpr) -> sp.MatrixExpr:
        if isinstance(inner, Diag) and inner.is_square:
            return inner.args[0]
        return Ones(inner.rows) if inner.is_Identity else sp.Basic.__new__(cls, inner)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        rows, cols = self.args[0].shape
        return rows, rows if cols == 1 else sp.S.One

    def written_out(self) -> sp.MatrixExpr:
        inner, ones = self.args[0], Ones(self.rows)
        return DiagonalPart(inner * ones.T) if inner.cols == 1 else DiagonalPart(inner) * ones

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if self.args[0].cols == 1 else sp.Transpose(self)

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{diag}}\left({printer._print(self.args[0])}\right)"


class Entry(Dot):
    """e_k' a for a small named vector a, which prints as a_k."""

    @property
    def entry_name(self) -> sp.Symbol | None:
        is_named = isinstance(self.right, sp.MatrixSymbol) and isinstance(self.left, sp.MatrixBase)
        return sp.Symbol(f"{self.right.name}_{list(self.left).index(1) + 1}") if is_named else None

    def sort_key(self, order: str | None = None) -> Any:
        return self.entry_name.sort_key(order) if self.entry_name else super().sort_key(order)

    def _sympystr(self, printer: Any) -> str:
        return printer._print(self.entry_name) if self.entry_name else super()._sympystr(printer)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        if not self.entry_name:
            return super()._latex(printer, exp)
        return printer._print(self.entry_name) + (f"^{{{exp}}}" if exp else "")
