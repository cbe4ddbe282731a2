"""The Taylor series of a scalar or a matrix in one variable."""

import sympy as sp

from ..core.errors import NotComputable
from ..core.scalars import Dot, LogDet, Tr
from .algebra.lowering import lower
from .derivative import derivative

_SINGULAR = sp.nan, sp.zoo, sp.oo, -sp.oo


class NotSmooth(NotComputable):
    """A derivative has no finite value at the centre of the series."""


class Taylor:
    """Of a scalar `function` of numbers, in `variable` about `centre`. Each derivative is found once."""

    def __init__(self, function: sp.Expr, variable: sp.Symbol, centre: sp.Expr = sp.S.Zero) -> None:
        self._derivatives, self.variable, self.centre = [function], variable, centre

    def derivative(self, k: int) -> sp.Expr:
        """As a function of the variable, which is what Lagrange's remainder needs."""
        while len(self._derivatives) <= k:
            self._derivatives.append(self._slope(self._derivatives[-1]))
        return self._derivatives[k]

    def coefficient(self, k: int) -> sp.Expr:
        value = self._at_centre(self.derivative(k))
        # A corner at the centre shows as a delta at 0.
        if value.has(*_SINGULAR) or any(delta.args[0] == 0 for delta in value.atoms(sp.DiracDelta)):
            raise NotSmooth(f"{self._derivatives[0]} is not smooth at {self.variable} = {self.centre}")
        return value / sp.factorial(k)

    def coefficients(self, degree: int) -> list[sp.Expr]:
        return [self.coefficient(k) for k in range(degree + 1)]

    def _slope(self, expr: sp.Expr) -> sp.Expr:
        return expr.diff(self.variable)

    def _at_centre(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.variable: self.centre})


class MatrixTaylor(Taylor):
    """Of any expression in matrices. Factors keep their order, and every term is in normal form."""

    def _slope(self, expr: sp.Expr) -> sp.Expr:
        return _normal(derivative(expr, self.variable))

    def _at_centre(self, expr: sp.Expr) -> sp.Expr:
        try:
            value = _normal(super()._at_centre(expr))
        except (NotComputable, ZeroDivisionError, sp.matrices.exceptions.NonInvertibleMatrixError):
            return sp.nan
        return sp.nan if any(node.arg.is_ZeroMatrix for node in value.atoms(LogDet)) else value


def _normal(expr: sp.Expr) -> sp.Expr:
    """The normal form, inside the arguments of functions too."""
    if not expr.is_Matrix:
        expr = expr.xreplace({node: lower(node).expr() for node in expr.atoms(Tr, Dot, LogDet)})
    return lower(expr).expr()
