"""Operations on matrices that depend on the basis: the product entry by entry, and the diagonal part."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .errors import InputError
from .fields import conjugate
from .matrices import Argument, MatrixNode, Ones, Wrapper, as_matrix, is_positive, is_symmetric, same_size
from .reality import are_adjoint
from .scalars import product
from .tree import nodes
from .types import Expression


class Hadamard(MatrixNode):
    """The product entry by entry. Scalars come out of it, and its factors are sorted."""

    keyword = "hadamard"
    precedence = PRECEDENCE["Func"]

    def __new__(cls, *matrices: sp.MatrixExpr) -> sp.MatrixExpr:
        scale, factors = sp.S.One, list[sp.MatrixExpr]()
        for matrix in matrices:
            number, rest = _scale_and_rest(matrix)
            scale *= number
            factors += rest.args if isinstance(rest, Hadamard) else [rest]
        if any(factor.is_ZeroMatrix for factor in factors):
            return sp.ZeroMatrix(*factors[0].shape)
        factors = [factor for factor in factors if not isinstance(factor, sp.OneMatrix | Ones)] or factors[:1]
        others = sorted((factor for factor in factors if not factor.is_Identity), key=str)
        whole = sp.Basic.__new__(cls, *others) if len(others) > 1 else (others or factors)[0]
        whole = DiagonalPart(whole) if len(others) < len(factors) else whole
        return whole if scale == 1 else scale * whole

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape

    @property
    def positive(self) -> bool:  # type: ignore[override]
        """By Schur's product theorem."""
        return all(map(is_positive, self.args))

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return self.args

    nonnegative_parts = real_parts

    def conjugated(self) -> sp.MatrixExpr:
        return Hadamard(*map(conjugate, self.args))

    _eval_conjugate = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return Hadamard(*(factor if is_symmetric(factor) else factor.T for factor in self.args))

    def _eval_adjoint(self) -> sp.MatrixExpr:
        return self.conjugated().T

    def _latex(self, printer: Any) -> str:
        parts = (printer.parenthesize(factor, PRECEDENCE["Mul"]) for factor in self.args)
        return r"\left(" + r" \odot ".join(parts) + r"\right)"


class DiagonalPart(Wrapper):
    """A square matrix with zeros put off its diagonal."""

    keyword = "diagonal_part"
    precedence = PRECEDENCE["Func"]
    is_diagonal = True

    def __new__(cls, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        scale, rest = _scale_and_rest(matrix)
        rest = min(rest, rest.T, key=lambda side: (len(str(side)), str(side)))
        whole = rest if is_diagonal(rest) else sp.Basic.__new__(cls, rest)
        return whole if scale == 1 else scale * whole

    body = Argument[sp.MatrixExpr](0)

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return () if are_adjoint(self.body, self.body) else self.args

    @property
    def nonnegative_parts(self) -> tuple[sp.Expr, ...]:
        return self.args

    def conjugated(self) -> sp.MatrixExpr:
        return DiagonalPart(conjugate(self.body))

    _eval_conjugate = _eval_adjoint = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{diag}}\left({printer._print(self.body)}\right)"


def hadamard(*matrices: object) -> Expression:
    """The product, entry by entry, of matrices of one shape."""
    if len(matrices) < 2:
        raise InputError(f"hadamard needs at least two matrices; got {len(matrices)}")
    first, *others = (as_matrix(matrix, "each argument of hadamard") for matrix in matrices)
    for other in others:
        if not all(map(same_size, first.shape, other.shape)):
            raise InputError(f"hadamard needs one shape; {first} has {first.shape} and {other} has {other.shape}")
    return Hadamard(first, *others)


def diagonal_part(matrix: object) -> Expression:
    """The diagonal matrix with the diagonal of a square `matrix`."""
    square = as_matrix(matrix, "the argument of diagonal_part")
    if not same_size(*square.shape):
        raise InputError(f"diagonal_part needs a square matrix; {square} has shape {square.shape}")
    return DiagonalPart(square)


def is_diagonal(matrix: sp.MatrixExpr) -> bool:
    """Whether the structure of a square matrix shows it to be diagonal."""
    if isinstance(matrix, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose):
        return all(arg.rows == arg.cols and is_diagonal(arg) for arg in matrix.args if arg.is_Matrix)
    if isinstance(matrix, sp.MatrixBase):
        return bool(matrix.is_diagonal())
    return isinstance(matrix, sp.Identity | sp.ZeroMatrix) or getattr(matrix, "is_diagonal", False)


def with_our_products(expr: sp.Basic) -> sp.Basic:
    """`expr` with SymPy's product entry by entry as the node that the engines know."""
    if any(isinstance(node, sp.HadamardProduct) for node in nodes(expr)):
        return expr.replace(sp.HadamardProduct, hadamard)
    return expr


def _scale_and_rest(matrix: sp.MatrixExpr) -> tuple[sp.Expr, sp.MatrixExpr]:
    if not isinstance(matrix, sp.MatMul):
        return sp.S.One, matrix
    scale, factors = matrix.as_coeff_matrices()
    return scale, product(factors)
