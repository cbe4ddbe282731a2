"""Real and complex matrices, and their conjugates.

A matrix is real unless it is declared with ``field="complex"``. In a checked expression, only such a matrix X stands
under an adjoint, and it has four forms: X, X.T, Adjoint(X), and its conjugate Adjoint(X.T).
"""

from functools import lru_cache
from typing import Any, Literal

import sympy as sp

from .errors import InputError
from .tree import nodes

Field = Literal["real", "complex"]


class ComplexField(sp.Atom):
    """The last argument of a complex random variable. A real one has none."""

    def _sympystr(self, printer: Any) -> str:
        return "complex"


def as_field(field: object) -> Field:
    if field == "real":
        return "real"
    if field == "complex":
        return "complex"
    raise InputError(f'field must be "real" or "complex"; got {field!r}')


def mark(field: object) -> tuple[ComplexField, ...]:
    """What a random variable of this field adds to its arguments."""
    return (ComplexField(),) if as_field(field) == "complex" else ()


def field_of(node: sp.Basic) -> Field:
    """The field with which a matrix, a random variable or a sample was declared."""
    return "complex" if ComplexField() in node.args[-1:] else "real"


@lru_cache(maxsize=1 << 12)
def complex_parts(expr: sp.Basic) -> tuple[sp.Basic, ...]:
    """The matrices, variables and names in `expr` that are declared complex. A complex scalar does not count."""
    return tuple(node for node in nodes(expr) if getattr(node, "field", None) == "complex")


@lru_cache(maxsize=1 << 12)
def conjugate(expr: sp.Expr) -> sp.Expr:
    """The conjugate of a scalar, or of each entry of a matrix, taken down to the matrices that are declared complex.

    A node of ours that is made of other expressions says how in ``conjugated``.
    """
    if hasattr(expr, "conjugated"):
        return expr.conjugated()
    if isinstance(expr, sp.Adjoint):
        return plain_adjoints(expr.arg).T
    if isinstance(expr, sp.Transpose):
        return conjugate(expr.arg).T
    if isinstance(expr, sp.MatPow):
        return expr.func(conjugate(expr.base), expr.exp)
    if isinstance(expr, sp.MatAdd | sp.MatMul):
        return expr.func(*map(conjugate, expr.args)).doit(deep=False)
    if isinstance(expr, sp.BlockMatrix):
        return sp.BlockMatrix([list(map(conjugate, row)) for row in expr.blocks.tolist()])
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(conjugate)
    if isinstance(expr, sp.Add | sp.Mul | sp.Trace | sp.Determinant) or (expr.is_Pow and expr.exp.is_integer):
        return expr.func(*map(conjugate, expr.args))
    return expr if expr.is_Matrix and not complex_parts(expr) else sp.conjugate(expr)


def adjoint(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """The conjugate transpose. Where nothing is declared complex or holds i, symbols are taken to be real."""
    return conjugate(matrix).T if is_complex(matrix) else matrix.T


def is_complex(expr: sp.Basic) -> bool:
    """Whether it is complex by the way it is written."""
    return bool(complex_parts(expr)) or _holds_i(expr)


@lru_cache(maxsize=1 << 12)
def _holds_i(expr: sp.Basic) -> bool:
    return any(node is sp.I for node in nodes(expr))


@lru_cache(maxsize=1 << 12)
def plain_adjoints(expr: sp.Basic) -> sp.Basic:
    """`expr` with its adjoints taken down to complex matrices. SymPy leaves those of real ones, and of products."""
    found = [node for node in nodes(expr) if isinstance(node, sp.Adjoint)]
    forms = {node: conjugate(plain_adjoints(node.arg)).T for node in found}
    changed = {node: form for node, form in forms.items() if form != node}
    return expr.xreplace(changed) if changed else expr
