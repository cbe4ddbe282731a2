"""A scalar function, applied to each entry of a matrix."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.precedence import PRECEDENCE

from .activations import as_activation, t
from .errors import InputError
from .fields import is_complex
from .matrices import Argument, MatrixNode, Ones, as_matrix, is_symmetric
from .parse import shorten
from .scalars import Tr
from .tree import nodes
from .types import Expression

# Every Entrywise binds this, so that equal functions compare equal, in any process.
ENTRY = sp.Dummy("t", real=True, dummy_index=4)


class Entrywise(MatrixNode):
    """f(M_ij), for a real function and a real matrix. Arguments: a Lambda, the matrix."""

    function = Argument[sp.Lambda](0)
    matrix = Argument[sp.MatrixExpr](1)
    operands = real_parts = Argument[tuple[sp.MatrixExpr, ...]](slice(1, None))
    precedence = PRECEDENCE["Func"]

    @staticmethod
    def of(image: sp.Expr, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """`image` is the function's value at `t`. A function of a function is one function, and a line is none."""
        scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
        if len(factors) == 1 and isinstance(inner := factors[0], Entrywise):
            image, matrix = image.xreplace({t: scale * inner.image}), inner.matrix
        if matrix.shape == (1, 1):
            return image.xreplace({t: Tr(matrix)}) * sp.Identity(1)
        if not image.is_polynomial(t) or sp.degree(image, t) > 1:
            return Entrywise(sp.Lambda(ENTRY, image.xreplace({t: ENTRY})), matrix)
        rows, cols = matrix.shape
        ones = Ones(rows) if cols == 1 else Ones(cols).T if rows == 1 else Ones(rows) * Ones(cols).T
        return image.diff(t) * matrix + image.xreplace({t: sp.S.Zero}) * ones

    @property
    def image(self) -> sp.Expr:
        return self.function.expr.xreplace({ENTRY: t})

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.matrix.shape

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if is_symmetric(self.matrix) else Entrywise(self.function, self.matrix.T)

    def _sympystr(self, printer: Any) -> str:
        return f"entrywise({printer._print(self.image)!r}, {printer._print(self.matrix)})"

    def _latex(self, printer: Any) -> str:
        matrix = printer._print(self.matrix)
        return rf"\left[{printer._print(self.image)}\right]_{{t = \left({matrix}\right)_{{ij}}}}"


def entrywise(function: str | Callable[[Expression], object], matrix: object) -> Expression:
    """The matrix with the entries f(M_ij). `function` is a name such as "relu", text in t, or a SymPy function."""
    image, argument = as_activation(function, "the function"), as_matrix(matrix, "the second argument of entrywise")
    if not isinstance(image, sp.Expr) or any(node.is_Matrix or isinstance(node, AppliedUndef) for node in nodes(image)):
        raise InputError(f"the function must be a formula in its argument and in scalar symbols; got {shorten(image)}")
    if callable(function) and sp.S(function(ENTRY)).has(t):
        raise InputError("the name t stands for the argument of the function: give its parameter another name")
    if is_complex(sp.Tuple(image, argument)):
        raise InputError(f"entrywise takes a real function of a real matrix; got {image} of {shorten(argument)}")
    return Entrywise.of(image, argument)


def is_nonlinear(expr: sp.Basic) -> bool:
    return any(isinstance(node, Entrywise) for node in nodes(expr))
