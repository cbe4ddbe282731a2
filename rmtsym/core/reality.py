"""Which scalars and matrices are real, or non-negative, at every value of their symbols for which they are defined.

Matrices are real unless their field is complex. A scalar symbol is what its assumptions say. SymPy's own deductions
stop at 1/(n - 1), which might divide by zero.
"""

from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef

from .fields import conjugate
from .matrices import is_palindrome, is_symmetric

_LEAVES = sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix


@lru_cache(maxsize=1 << 12)
def is_real(expr: sp.Basic) -> bool:
    """Whether a scalar, or each entry of a matrix, is known to be real. A node of ours names its `real_parts`."""
    if (parts := getattr(expr, "real_parts", None)) is not None:
        return getattr(expr, "field", "real") == "real" and all(map(is_real, parts))
    if getattr(expr, "field", "real") == "complex":
        return False
    if isinstance(expr, _LEAVES):
        return True
    if isinstance(expr, sp.MatrixBase):
        return all(map(is_real, expr))
    if isinstance(expr, sp.Pow | sp.MatPow):
        return is_real(expr.base) if expr.exp.is_integer else is_real(expr.exp) and _has_real_root(expr.base)
    if isinstance(expr, sp.Add | sp.Mul | sp.Transpose | sp.Adjoint | sp.Trace | sp.Determinant):
        return all(map(is_real, expr.args))
    if isinstance(expr, sp.log):
        return is_nonnegative(expr.args[0])
    return bool(isinstance(expr, sp.Expr) and (expr.is_extended_real or _on_stand_ins(expr).is_extended_real))


@lru_cache(maxsize=1 << 12)
def is_nonnegative(expr: sp.Basic) -> bool:
    """Whether a scalar is known not to be negative, or a matrix to be positive semi-definite.

    Unlike `matrices.is_positive`, it gives no scalar of unknown sign the benefit of the doubt.
    """
    if (parts := getattr(expr, "nonnegative_parts", None)) is not None:
        return all(map(is_nonnegative, parts))
    if isinstance(expr, sp.Pow | sp.MatPow):
        if expr.exp.is_even and (are_adjoint(expr.base, expr.base) if expr.is_Matrix else is_real(expr.base)):
            return True
        return is_real(expr.exp) and is_nonnegative(expr.base)
    if isinstance(expr, sp.MatMul):
        scale, factors = expr.as_coeff_matrices()
        return is_nonnegative(scale) and is_palindrome(factors, is_nonnegative, are_adjoint)
    if isinstance(expr, sp.Add | sp.Mul | sp.Transpose | sp.Trace) and all(map(is_nonnegative, expr.args)):
        return True
    if isinstance(expr, sp.MatrixBase):
        return bool((expr.is_symmetric() if is_real(expr) else expr.is_hermitian) and expr.is_positive_semidefinite)
    if expr.is_Matrix:
        is_known = isinstance(expr, sp.Identity | sp.ZeroMatrix) or getattr(expr, "positive", False)
        return is_known and (is_real(expr) or getattr(expr, "field", "real") == "complex")
    if expr.is_Add and expr.free_symbols and all(s.is_Symbol and s.is_integer for s in expr.free_symbols):
        # A count less a constant, such as the degrees of freedom n1 + n2 - 2, is positive at its least values.
        least = {s: 1 + sp.Dummy(nonnegative=True) for s in expr.free_symbols if s.is_positive}
        expr = expr.xreplace(least)
    return bool(expr.is_extended_nonnegative or _on_stand_ins(expr).is_extended_nonnegative)


def are_adjoint(left: sp.MatrixExpr, right: sp.MatrixExpr) -> bool:
    """Whether one matrix is known to be the conjugate transpose of the other."""
    if is_real(left):
        return bool(right == left.T or (left == right and is_symmetric(left)))
    return bool(right == conjugate(left).T)


def _has_real_root(base: sp.Expr) -> bool:
    return is_real(base) and is_nonnegative(base) if base.is_Matrix else is_nonnegative(base)


def _on_stand_ins(expr: sp.Expr) -> sp.Expr:
    """A function of symbols that have only the signs of its arguments, so that SymPy can deduce its own."""
    if not isinstance(expr, sp.Function | sp.Min | sp.Max) or isinstance(expr, sp.Piecewise | AppliedUndef):
        return expr
    if not all(isinstance(arg, sp.Expr) and not arg.is_Matrix and is_real(arg) for arg in expr.args):
        return expr
    return expr.func(
        *(a if a.is_number else sp.Dummy(real=True, nonnegative=is_nonnegative(a) or None) for a in expr.args)
    )
