"""The nodes that stand in for masks and random diagonal parts, once an expression is rewritten for its limit."""

from collections import Counter
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .coefficients import AlongSide
from .ensembles import RandomMatrix
from .entrywise import DiagonalPart, Hadamard
from .fields import conjugate, is_complex
from .matrices import Argument, MatrixNode, Ones, Wrapper, is_positive, is_symmetric
from .tree import nodes


class Typical(Wrapper):
    """A random diagonal matrix, taken for its mean `body`. Its entries spread about that by p to the power `spread`."""

    keyword = "typical"
    body = Argument[sp.MatrixExpr](0)
    spread = Argument[sp.Expr](1)
    is_diagonal = True
    precedence = PRECEDENCE["Func"]

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.body,)

    nonnegative_parts = real_parts

    def conjugated(self) -> sp.MatrixExpr:
        return Typical(conjugate(self.body), self.spread) if is_complex(self.body) else self

    _eval_conjugate = _eval_adjoint = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self


class Remainder(Typical):
    """What a series leaves out of a matrix. It is taken for its `body`, 0, and its norm is p to the power `spread`."""

    keyword = "remainder"
    is_diagonal = False

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if self.is_square else Remainder(self.body.T, self.spread)


class Jitter(MatrixNode):
    """The diagonal of a matrix of independent entries, less its mean."""

    keyword = "jitter"
    mask = Argument[sp.MatrixExpr](0)
    is_diagonal = True

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.mask.shape

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self


class KernelDiagonal(Jitter):
    """The diagonal of a function of the entries of a Gram matrix, which follows another rule than the rest."""

    keyword = "diagonal_part"

    def _latex(self, printer: Any) -> str:
        return str(printer._print(DiagonalPart(self.mask)))


class Amplitude(MatrixNode):
    """A function of each entry of the fixed matrix `body`, as the standard deviations of a noise."""

    body = Argument[sp.MatrixExpr](0)
    precedence = PRECEDENCE["Func"]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.body.shape

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return self.args

    def conjugated(self) -> sp.MatrixExpr:
        return self.func(conjugate(self.body))

    _eval_conjugate = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if is_symmetric(self.body) else self.func(self.body.T)

    def _eval_adjoint(self) -> sp.MatrixExpr:
        return self.conjugated().T


class Deviation(Amplitude):
    """The root of q (1 - q), for each chance q."""

    keyword = "deviation"

    def _latex(self, printer: Any) -> str:
        chance = printer.parenthesize(self.body, PRECEDENCE["Mul"])
        return rf"\sqrt{{{chance} \odot (1 - {chance})}}"


class OffDiagonal(Amplitude):
    """A square matrix with zeros put on its diagonal."""

    keyword = "off_diagonal"

    def written_out(self) -> sp.MatrixExpr:
        return self.body - DiagonalPart(self.body)

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{offdiag}}\left({printer._print(self.body)}\right)"


class RowMeans(MatrixNode):
    """The diagonal matrix of the means along each row of `profile` times the diagonal matrix `weights`.

    The entries of a profile are of order 1, so this is as large as the weights.
    """

    keyword = "row_means"
    profile, weights = Argument[sp.MatrixExpr](0), Argument[sp.MatrixExpr](1)
    is_diagonal = True
    precedence = PRECEDENCE["Func"]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.profile.rows, self.profile.rows

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return self._has_squares and is_positive(self.weights)

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.weights,) if self._has_squares else self.args

    @property
    def _has_squares(self) -> bool:
        """Whether each factor of the profile stands with its conjugate."""
        counts = Counter(self.profile.args if isinstance(self.profile, Hadamard) else [self.profile])
        return all(k == counts[conjugate(x)] and (is_complex(x) or k % 2 == 0) for x, k in counts.items())

    def written_out(self) -> sp.MatrixExpr:
        rows, cols = self.profile.shape
        return DiagonalPart(self.profile * self.weights * Ones(cols) * Ones(rows).T) / cols

    def conjugated(self) -> sp.MatrixExpr:
        return RowMeans(*map(conjugate, self.args))

    _eval_conjugate = _eval_adjoint = conjugated

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self

    def _sympystr(self, printer: Any) -> str:
        return f"{self.keyword}({printer._print(self.profile * self.weights)})"

    def _latex(self, printer: Any) -> str:
        return rf"\operatorname{{rowmeans}}\left({printer._print(self.profile * self.weights)}\right)"


def is_fixed_by_entries(matrix: sp.Basic) -> bool:
    """Whether it is made of the entries of fixed matrices, so that a limit takes it for one letter."""
    is_entrywise = isinstance(matrix, Hadamard | DiagonalPart | RowMeans | AlongSide)
    return is_entrywise and not any(isinstance(node, RandomMatrix) for node in nodes(matrix))


def untagged(expr: Any) -> Any:
    """`expr` with each typical diagonal as its mean."""
    if not expr.has(Typical):
        return expr
    if isinstance(expr, Typical):
        return untagged(expr.body)
    rebuilt = expr.func(*map(untagged, expr.args))
    return rebuilt.doit(deep=False) if isinstance(rebuilt, sp.MatAdd | sp.MatMul) else rebuilt
