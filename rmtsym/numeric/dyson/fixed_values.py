"""Expressions in fixed matrices as numbers, in the user's own basis, where entries and diagonals have a meaning."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, reduce
from operator import matmul
from typing import Any

import gmpy2
import numpy as np
import sympy as sp

from ...core.activations import t
from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.block_matrices import Embedding
from ...core.coefficients import BIAS, VARIANCE, AlongSide, FeatureCovariance, GaussianMean, GaussianMeans
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import InputError, NotComputable
from ...core.features import GaussianFeatures
from ...core.laws import Law
from ...core.matrices import Ones
from ...core.mean import Mean
from ...core.parse import exact, shorten
from ...core.program import Program
from ...core.scalars import Dot, LogDet, ScalarNode, Tr
from ...core.typical import Deviation, OffDiagonal, RowMeans
from ...core.values import Blocks, Values
from ..feature_kernel import kernel_values
from ..precision import as_rational
from .operands import Operand, combination, simplest, trace_of_product

_MOST_ENTRIES = 25_000_000


class FixedValues:
    """At the values `given`. `limit` has the value of a random trace, form or log det, as a SymPy number."""

    def __init__(self, given: Values, numbers: Arithmetic, limit: Callable[[sp.Expr], Any] | None = None) -> None:
        self.given, self.numbers, self._limit = given, numbers, limit or self.fixed_scalar
        self.matrix, self.scalar = cache(self._matrix), cache(self._scalar)

    def with_value(self, symbol: sp.Symbol, value: Any) -> "FixedValues":
        """The matrices that do not hold `symbol` are shared. It may stand in no trace or form."""
        other = FixedValues(Values(self.given | {symbol: self.as_sympy(value)}), self.numbers, self._limit)
        other.matrix = cache(lambda expr: other._matrix(expr) if expr.has(symbol) else self.matrix(expr))
        return other

    def _scalar(self, expr: sp.Expr) -> Any:
        return self.numbers.convert(self.filled(expr))

    def filled(self, expr: sp.Expr, bound: frozenset[sp.Symbol] = frozenset()) -> sp.Expr:
        """A scalar with the numbers in it, for SymPy to evaluate. The `bound` variables of means stay."""
        if isinstance(expr, Mean):
            return Mean(self.filled(expr.integrand, bound | {expr.variable}), *expr.args[1:])
        if isinstance(expr, Tr | Dot | LogDet):
            return sp.S(self._limit(expr))
        if isinstance(expr, ScalarNode) or expr.is_Matrix:
            raise NotComputable(f"{shorten(expr)} is not a trace, a bilinear form or a logdet")
        if isinstance(expr, GaussianMean) and not expr.free_symbols & bound:
            return self.as_sympy(expr.func(*map(self.filled, expr.args)).value(self.numbers))
        if not expr.is_Symbol or expr in bound:
            return expr.func(*(self.filled(arg, bound) for arg in expr.args)) if expr.args else expr
        if np.ndim(value := self.given[expr]):
            raise InputError(f"{expr} must be a single number here; got an array")
        if isinstance(value, sp.Expr):
            return value
        return exact(value.real, str(expr)) + sp.I * exact(value.imag, str(expr))

    def fixed_scalar(self, node: sp.Expr) -> sp.Expr:
        """A trace, a form or a log det of fixed matrices."""
        if isinstance(node, LogDet):
            return self.as_sympy(self.matrix(node.arg).log_modulus(self.numbers.log, None))
        if isinstance(node, Dot):
            return self.as_sympy(trace_of_product(self.matrix(node.left).T, self.matrix(node.right), None))
        return self.as_sympy(self.matrix(node.arg).entries().sum())

    def as_sympy(self, value: Any) -> sp.Expr:
        number = np.ravel(value)[0] * self.numbers.convert(1)
        if not self.numbers.isfinite(number):
            raise NotComputable("there is no finite limit at these values: a matrix that is inverted is singular")
        return to_sympy(number, self.numbers.digits + 5)

    def _matrix(self, expr: sp.MatrixExpr) -> Operand:
        if isinstance(expr, AlongSide):
            return self._along_side(expr)
        numbers, parts = self.numbers, [self.matrix(arg) for arg in expr.args if arg.is_Matrix]
        if isinstance(expr, sp.MatrixSymbol | sp.MatrixBase | Embedding):
            return self._leaf(expr)
        if isinstance(expr, sp.Identity | sp.ZeroMatrix | sp.OneMatrix | Ones):
            is_diagonal = expr.is_square and (expr.is_Identity or expr.is_ZeroMatrix)
            shape = self._shape(expr)[: 1 if is_diagonal else 2]
            return Operand(np.full(shape, numbers.convert(int(not expr.is_ZeroMatrix))), is_diagonal)
        if expr.is_MatAdd:
            return combination([(1, part) for part in parts])
        if expr.is_MatMul:
            whole = reduce(matmul, parts)
            return whole._replace(array=whole.array * self.scalar(expr.as_coeff_matrices()[0]))
        if isinstance(expr, sp.MatPow):
            if not expr.exp.is_Rational:
                raise NotComputable(f"the exponent of {expr} must be a rational number")
            return parts[0].power(Fraction(int(expr.exp.p), int(expr.exp.q)))
        if isinstance(expr, sp.Transpose | sp.Adjoint):
            return (parts[0] if isinstance(expr, sp.Transpose) else conjugated(parts[0])).T
        if isinstance(expr, Hadamard):
            return reduce(by_entries, parts)
        if isinstance(expr, DiagonalPart):
            return Operand(parts[0].entries(), True)
        if isinstance(expr, RowMeans):
            return Operand((parts[0].dense() * parts[1].entries()).sum(axis=1) / len(parts[1].array), True)
        if isinstance(expr, OffDiagonal):
            return combination([(1, parts[0]), (-1, Operand(parts[0].entries(), True))])
        if isinstance(expr, Deviation):
            chances = self.chances(expr.body).array
            return parts[0]._replace(array=numbers.sqrt(np.maximum(chances * (1 - chances), 0 * chances)))
        raise NotComputable(f"{shorten(expr)} is not built from fixed matrices by sums, products and powers")

    def _along_side(self, node: AlongSide) -> Operand:
        numbers, covariance = self.numbers, self.matrix(node.covariance)
        variances, means = covariance.entries(), self.matrix(node.mean).dense().ravel()
        if isinstance(node, GaussianMeans):
            formula = self.filled(node.function.expr, frozenset({VARIANCE, BIAS}))
            return Operand(Program([formula], [VARIANCE, BIAS])(numbers, variances, means)[0] + 0 * variances, True)
        is_centred = isinstance(node, FeatureCovariance)
        if is_centred and (covariance.diagonal or simplest(covariance.array).diagonal):
            return self.matrix(node.variances)
        if numbers is not DOUBLES:
            raise NotComputable(f"the kernel of {node.image} of correlated entries is computed in doubles only")
        sigma, deviations = self.filled(node.image, frozenset({t})), np.sqrt(variances)
        cosines = (covariance.dense() / np.outer(deviations, deviations).clip(1e-300)).clip(-1, 1)
        np.fill_diagonal(cosines, 1)
        features, everyone = GaussianFeatures(sigma, deviations, means), np.arange(len(variances))
        if means.any():
            whole = features.kernel(everyone[:, None], everyone, cosines)
        else:
            whole = kernel_values(sigma, deviations[:, None], deviations, cosines)
        if is_centred:
            (level, line), spike = features.coefficients(2), self.matrix(node.spike).dense()
            whole -= np.outer(level, level) + spike @ spike.T + (0 if node.has_line else np.outer(line, line) * cosines)
        return Operand((whole + whole.T) / 2, False)

    def chances(self, expr: sp.MatrixExpr) -> Operand:
        operand = self.matrix(expr)
        if np.iscomplexobj(operand.array) or operand.array.min() < -1e-15 or operand.array.max() > 1 + 1e-15:
            raise InputError(f"the chances {shorten(expr)} of a Bernoulli matrix must lie between 0 and 1")
        return operand

    def _shape(self, expr: sp.MatrixExpr) -> tuple[int, ...]:
        shape = tuple(map(self.given.size, expr.shape))
        if max(shape) > _MOST_ENTRIES:
            raise InputError(f"a profile or a diagonal part is written out, and a size of {max(shape):,} is too large")
        return shape

    def _leaf(self, expr: sp.MatrixExpr) -> Operand:
        if isinstance(expr, sp.MatrixBase):
            return simplest(np.array([[self.scalar(entry) for entry in row] for row in expr.tolist()]))
        value = expr.array(self.given.size) if isinstance(expr, Embedding) else self.given[expr]
        if isinstance(value, Law):
            raise NotComputable(
                f"{expr} is given as a law, which does not say how its eigenvectors lie against a mask, a profile or "
                "a diagonal; give it as an array, or as rs.Blocks"
            )
        if not isinstance(value, Blocks):
            return simplest(self.numbers.read(value))
        if self._shape(expr)[0] ** (value.blocks.ndim - 1) > _MOST_ENTRIES:
            raise InputError(f"{expr} is too large to write out")
        whole = value.written_out(self.numbers.read(value.blocks))
        if whole.ndim == 2:
            return simplest(whole)
        return Operand(whole, True) if expr.is_square else Operand(whole.reshape(self._shape(expr)), False)


def to_sympy(value: Any, digits: int) -> sp.Expr:
    if value.imag:
        return to_sympy(value.real, digits) + sp.I * to_sympy(value.imag, digits)
    real = gmpy2.mpfr(value.real, 1)
    return sp.Float(as_rational(real), digits) if gmpy2.is_finite(real) else sp.nan


def by_entries(left: Operand, right: Operand) -> Operand:
    """The Hadamard product."""
    if left.diagonal or right.diagonal:
        return Operand(left.entries() * right.entries(), True)
    return Operand(left.array * right.array, False)


def conjugated(operand: Operand) -> Operand:
    return operand._replace(array=operand.array.conj())


def entrywise_value(node: sp.MatrixExpr, given: Values, numbers: Arithmetic) -> Any:
    """A diagonal part or a Hadamard product of fixed matrices, in the form in which a user would give it."""
    body = given.get(node.body) if isinstance(node, DiagonalPart) else None
    if isinstance(body, Blocks) and body.blocks.ndim == 1:
        return body
    with numbers.active():
        return FixedValues(given, numbers).matrix(node).array
