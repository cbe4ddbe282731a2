"""Operations on matrices that depend on the basis: Hadamard products, diagonal parts and sums over indices."""

from math import prod
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .errors import InputError, NotComputable
from .fields import conjugate
from .matrices import Argument, MatrixNode, Ones, Wrapper, as_matrix, is_positive, is_symmetric, same_size
from .nonlinear import Entrywise
from .reality import are_adjoint
from .scalars import product
from .tree import nodes
from .types import Expression

# The most terms of an `IndexSum` in doubles, and in exact numbers: some seconds' work.
_MOST_TERMS, _MOST_EXACT_TERMS = 2 * 10**9, 10**6
# The indices of each operand and those of the result, as in NumPy's einsum.
Subscripts = tuple[list[str], str]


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

    nonnegative_parts = operands = real_parts

    @property
    def subscripts(self) -> Subscripts:
        return ["ij"] * len(self.args), "ij"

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
        rest = min(rest, rest.T, key=lambda side: (len(text := str(side)), text))
        whole = rest if is_diagonal(rest) else sp.Basic.__new__(cls, rest)
        return whole if scale == 1 else scale * whole

    body = Argument[sp.MatrixExpr](0)
    operands = Argument[tuple[sp.MatrixExpr, ...]](slice(None))
    subscripts: Subscripts = ["ii"], "ii"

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


class IndexSum(MatrixNode):
    """A sum of products of entries that has no formula in matrices, such as one over the edges of a tetrahedron.

    Arguments: the subscripts, as in NumPy's einsum, then the matrices. A column has one subscript.
    """

    keyword = "einsum"
    precedence = PRECEDENCE["Func"]
    operands = real_parts = Argument[tuple[sp.MatrixExpr, ...]](slice(1, None))

    @property
    def subscripts(self) -> Subscripts:
        inputs, output = self.args[0].name.split("->")
        return inputs.split(","), output

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        sizes, output = index_sizes(self), self.subscripts[1]
        return sizes[output[0]], sizes.get(output[1:], sp.S.One)

    def conjugated(self) -> sp.MatrixExpr:
        return IndexSum(self.args[0], *map(conjugate, self.operands))

    _eval_conjugate = conjugated

    def _eval_adjoint(self) -> sp.MatrixExpr:
        return self.conjugated().T

    def of_arrays(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Its value, from those of its operands, whose entries lie in their last two axes."""
        inputs, output = self.subscripts
        arrays = [array if len(names) == 2 else array[..., 0] for names, array in zip(inputs, arrays, strict=True)]
        sizes = {
            name: size
            for names, array in zip(inputs, arrays, strict=True)
            for name, size in zip(names, array.shape[-len(names) :], strict=True)
        }
        most = _MOST_EXACT_TERMS if arrays[0].dtype == object else _MOST_TERMS
        if prod(sizes.values()) > most:
            raise NotComputable(
                f"{self} has more than {most:,} terms at these sizes: give smaller matrices, as arrays of floats"
            )
        total = np.einsum(f"...{',...'.join(inputs)}->...{output}", *arrays, optimize=True)
        return total if len(output) == 2 else total[..., None]

    def _sympystr(self, printer: Any) -> str:
        return f"{self.keyword}({self.args[0].name!r}, {', '.join(map(printer._print, self.operands))})"

    def _latex(self, printer: Any) -> str:
        inputs, output = self.subscripts
        summed = "".join(sorted(set("".join(inputs)) - set(output)))
        pairs = zip(inputs, self.operands, strict=True)
        entries = " ".join(f"{{{printer.parenthesize(matrix, PRECEDENCE['Pow'])}}}_{{{ij}}}" for ij, matrix in pairs)
        return rf"\left[\sum_{{{summed}}} {entries}\right]_{{{output}}}"


def index_sizes(node: Hadamard | DiagonalPart | IndexSum) -> dict[str, sp.Expr]:
    """The range of each subscript."""
    operands = zip(node.subscripts[0], node.operands, strict=True)
    return {name: size for names, matrix in operands for name, size in zip(names, matrix.shape, strict=False)}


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


def is_entrywise(expr: sp.Basic) -> bool:
    """Whether `expr` holds a Hadamard product, a diagonal part, a function of the entries or a Bernoulli matrix."""
    kinds = Hadamard | DiagonalPart | Entrywise
    return any(isinstance(node, kinds) or getattr(node, "is_mask", False) for node in nodes(expr))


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
