"""The value of an expression, as it is written, on one batch of replicates."""

from functools import reduce
from itertools import combinations
from math import perm
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

import rmtsym

from ..core.block_matrices import Embedding
from ..core.checks import is_random
from ..core.conditions import Semidefinite
from ..core.ensembles import RandomMatrix
from ..core.entrywise import DiagonalPart, Hadamard, IndexSum
from ..core.errors import InputError, NotComputable
from ..core.matrices import Ones
from ..core.matrix_function import EIGENVALUE, MatrixFunction, at_zero, not_real, undefined
from ..core.named import Named
from ..core.nonlinear import Entrywise
from ..core.polygamma import MultiPolygamma
from ..core.reality import is_real
from ..core.samples import Average
from ..core.scalars import Dot, LogDet, Provided, Tr
from ..core.solution import Solution
from ..core.variables import DiagonalFunction
from .arrays import covariance_root, is_hermitian
from .factors import Factor, times
from .grams import upper_factors, upper_inverses
from .operations import halved, in_numpy, is_number, left_length, scale_and_factors, whole_power
from .sources import Sources
from .tensors import Tensor


class Batch(Sources):
    """Adds a rule for each operation, so that any expression has a value."""

    @property
    def entries(self) -> int:
        return sum(value.entries if isinstance(value, Tensor) else np.size(value) for value in self.memo.values())

    def results(self) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return [self._result(expr) for expr in self.plan.expressions]

    def _result(self, expr: sp.Expr) -> np.ndarray:
        array = self.value(expr).evaluated().full() if expr.is_Matrix else self.value(expr)
        if np.isnan(array).any():
            raise NotComputable(
                f"{expr} is undefined on some draws: 0 is divided by 0, or a root or a log meets a negative number"
            )
        shape = array.shape[len(self.unit) :]
        return np.broadcast_to(array.reshape(*array.shape[:2], *shape), (self.replicates, self.points, *shape))

    def value(self, expr: sp.Expr) -> Any:
        return self.remembered("value", lambda: self._matrix(expr) if expr.is_Matrix else self._number(expr), expr)

    def _number(self, expr: sp.Expr) -> np.ndarray:
        """A Hermitian form is real, but for rounding."""
        array = self._scalar(expr)
        return array.real if array.dtype.kind == "c" and self.fact(is_real, expr) else array

    def _scalar(self, expr: sp.Expr) -> np.ndarray:
        if expr.is_Symbol or self.fact(is_number, expr):
            number = self.values[expr] if expr.is_Symbol else expr
            if np.ndim(number):
                raise InputError(f"{expr} must have one value in a simulation; got an array")
            return np.full(self.unit, complex(number) if complex(number).imag else complex(number).real)
        if expr.is_Add or expr.is_Mul:
            return reduce(np.add if expr.is_Add else times, sorted(map(self.value, expr.args), key=np.size))
        if expr.is_Pow and expr.exp.is_Integer:
            return whole_power(self.value(expr.base), int(expr.exp))
        if expr.is_Pow:
            return self.value(expr.base) ** self.value(expr.exp)
        if isinstance(expr, Dot):
            left, right = self.value(expr.left), self.value(expr.right)
            return left.square_norm() if left is right else left.T.trace_with(right)
        if isinstance(expr, Tr | sp.Trace):
            return self._trace(expr.arg)
        if isinstance(expr, LogDet) and (factors := self._upper_factors(expr.args[0])) is not None:
            return 2 * np.log(np.linalg.diagonal(factors).real).sum(axis=-1)
        if isinstance(expr, LogDet | sp.Determinant):
            matrix = self.value(expr.args[0]).evaluated()
            if isinstance(expr, LogDet) and not matrix.size and expr not in self.plan.regular:
                # Rounding gives a singular matrix a finite log det, so look at the first batch of each closely.
                if np.isinf(matrix.power(-1).array).any():
                    raise _singular(expr)
                self.plan.regular.add(expr)
            signs, logs = matrix.slogdet()
            return logs + np.log(signs) if isinstance(expr, LogDet) else signs * np.exp(logs)
        if isinstance(expr, Average):
            body, axes = self.value(expr.body), tuple(2 + point.index for point in expr.points)
            if len(axes) == 1:
                # Over a short axis, einsum is several times as fast as mean.
                total = np.einsum("...i->...", np.moveaxis(body, axes[0], -1))
                return np.expand_dims(total / body.shape[axes[0]], axes)
            # Where two indices meet, the body may be undefined.
            weights = self._weights(expr)
            labels = range(body.ndim)
            # The weights are symmetric, so they can be read in the order in which the body lies in memory.
            if (body.strides[axes[0]] < body.strides[axes[1]]) != (axes[0] > axes[1]):
                weights = weights.swapaxes(*axes[:2])
            total = np.einsum(body, labels, weights, labels, [k for k in labels if k not in axes])
            if np.isfinite(total).all():
                return np.expand_dims(total, axes)
            return np.where(weights > 0, body, 0).sum(axes, keepdims=True) * weights.max()
        if isinstance(expr, Named):
            return self.value(expr.definition)
        if isinstance(expr, Solution):
            # A fixed number that the user's own equation defines, and no engine's answer.
            return self._batched(rmtsym.evaluate(expr, self.values))
        if isinstance(expr, Provided):
            self._require(expr.condition)
            return np.ones(self.unit)
        if isinstance(expr, MultiPolygamma):
            return self._scalar(expr.subs({symbol: self.values[symbol] for symbol in expr.free_symbols}).evalf(20))
        if isinstance(expr, AppliedUndef):
            function, arguments = self.values[expr.name], [self.value(argument) for argument in expr.args]
            if isinstance(function, sp.Lambda):
                return self.value(function(*expr.args))
            return self._batched(function(*arguments))
        function, leaves = self.fact(in_numpy, expr)
        return self._batched(function(*map(self.value, leaves)))

    def _require(self, condition: sp.Basic) -> None:
        """A condition on a symbol that has no value says nothing against the others."""
        if not all(symbol in self.values for symbol in condition.free_symbols):
            return
        if isinstance(condition, Semidefinite):
            matrix = self.value(condition.matrix).evaluated()
            covariance_root(matrix.array, f"the covariance {condition.matrix}", matrix.size > 0)
            return
        left, right = (self.value(side).item() for side in condition.args)
        if left.imag or right.imag or not condition.func(left.real, right.real):
            raise NotComputable(f"the moment exists in this form only for {condition}")

    def _batched(self, result: Any) -> np.ndarray:
        """What a function returned, in doubles and with the batch axes even if it is a constant."""
        return np.array(result, dtype=np.result_type(result, float), copy=None, ndmin=len(self.unit))

    def _trace(self, matrix: sp.MatrixExpr) -> np.ndarray:
        scale, factors = self.fact(scale_and_factors, matrix)
        if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer and abs(matrix.exp) > 1:
            factors = self.fact(halved, matrix)
        if len(factors) < 2:
            images = self._images(factors[0])
            return self.value(matrix).trace() if images is None else times(self.value(scale), images.sum(axis=(-2, -1)))
        half = len(factors) // 2
        return times(self.value(scale), self._product(factors[:half]).trace_with(self._product(factors[half:])))

    def _images(self, expr: sp.MatrixExpr) -> np.ndarray | None:
        """The eigenvalues of a function of a random Hermitian matrix, if they are finite. They need no eigenvectors."""
        is_root = isinstance(expr, sp.MatPow) and expr.exp.is_Rational and not expr.exp.is_Integer
        if not (is_root or isinstance(expr, MatrixFunction)) or not self.fact(is_random, expr):
            return None
        matrix = expr.base if is_root else expr.matrix
        values = self.remembered("eigenvalues", lambda: self.value(matrix).evaluated().eigenvalues(), matrix)
        if values is None:
            return None
        images = values ** float(expr.exp) if is_root else self._applied(expr.function, values)
        return images if np.isfinite(images).all() else None

    def _upper_factors(self, expr: sp.MatrixExpr) -> np.ndarray | None:
        """Cholesky's, for a random dense matrix that has them."""

        def compute() -> np.ndarray | None:
            matrix = self.value(expr).evaluated()
            return None if matrix.size else upper_factors(matrix.array)

        return self.remembered("factors", compute, expr) if self.fact(is_random, expr) else None

    def _weights(self, average: Average) -> np.ndarray:
        """The weight of each choice of indices, which is zero unless they are distinct."""
        size, arity = self.size(average.sample.size), len(average.points)
        if size < arity:
            raise InputError(f"{average} needs {arity} distinct points, and its sample has {size}")
        if (average, "weights") not in self.plan.fixed:
            axes = range(len(self.unit))
            indices = [np.arange(size).reshape([-1 if k == 2 + x.index else 1 for k in axes]) for x in average.points]
            distinct = reduce(np.logical_and, (i != j for i, j in combinations(indices, 2)), np.ones(self.unit, bool))
            self.plan.fixed[average, "weights"] = distinct / perm(size, arity)
        return self.plan.fixed[average, "weights"]

    def _matrix(self, expr: sp.MatrixExpr) -> Tensor:
        if isinstance(expr, sp.MatrixSymbol) or self.fact(self.plan.is_given, expr):
            return self.given(expr)
        if isinstance(expr, RandomMatrix):
            return self.draw(expr)
        if isinstance(expr, sp.MatAdd):
            return Tensor(term for arg in expr.args for term in self.value(arg).terms)
        if isinstance(expr, sp.MatMul):
            scale, factors = self.fact(scale_and_factors, expr)
            return self._product(factors).scaled(self.value(scale))
        if isinstance(expr, sp.Transpose):
            return self.value(expr.arg).T
        if isinstance(expr, sp.Adjoint):
            return self.value(expr.arg).conjugate().T
        if isinstance(expr, Hadamard):
            return Tensor.of(reduce(times, (self.value(factor).evaluated().full() for factor in expr.args)))
        if isinstance(expr, Entrywise):
            return Tensor.of(self._applied(expr.function, self.value(expr.matrix).evaluated().full()))
        if isinstance(expr, IndexSum):
            return Tensor.of(expr.of_arrays([self.value(matrix).evaluated().full() for matrix in expr.operands]))
        if isinstance(expr, DiagonalPart):
            part = self.value(expr.body).evaluated().diagonal_part()
            return Tensor.of(part.array.real if self.fact(is_real, expr) else part.array, part.size)
        if isinstance(expr, sp.MatPow):
            return self._power(expr)
        if isinstance(expr, Average):
            weights = self._weights(expr)
            terms = [(np.where(weights > 0, times(s, weights), 0), chain) for s, chain in self.value(expr.body).terms]
            size = self.size(expr.sample.size)
            return reduce(lambda total, point: total.summed(2 + point.index, size), expr.points, Tensor(terms))
        if isinstance(expr, DiagonalFunction):
            entries = self.value(expr.diagonal).evaluated()
            return Tensor.of(self._applied(expr.function, entries.array), entries.size)
        if isinstance(expr, MatrixFunction):
            return self._function(expr)
        return self._constant(expr)

    def _applied(self, function: sp.Lambda, entries: np.ndarray) -> np.ndarray:
        compiled, leaves = self.fact(in_numpy, function.expr)
        bound = function.variables[0]
        arguments = [entries if leaf == bound else self.value(leaf)[..., None, None] for leaf in leaves]
        return np.asarray(compiled(*arguments) + np.zeros_like(entries))

    def _function(self, expr: MatrixFunction) -> Tensor:
        matrix = self.value(expr.matrix).evaluated()
        if (found := matrix.eigen()) is None:
            raise not_real(expr)
        values, vectors, inverse = found
        images = self._applied(expr.function, values)
        if not np.isfinite(images).all() and (limit := at_zero(expr.image)) != sp.oo:
            images = np.where(values == 0, self.value(limit)[..., None, None], images)
        if not np.isfinite(images).all():
            raise undefined(expr)
        result = vectors @ Factor(images, matrix.shape[0]) @ inverse
        is_complex = np.iscomplexobj(images) or np.iscomplexobj(matrix.array)
        return Tensor.of(result.array if is_complex else result.array.real, result.size)

    def _constant(self, expr: sp.MatrixExpr) -> Tensor:
        rows, cols = map(self.size, expr.shape)
        if isinstance(expr, sp.Identity):
            return Tensor.of(np.ones((*self.unit, 1, 1)), rows)
        if isinstance(expr, sp.ZeroMatrix | Ones | sp.OneMatrix):
            return Tensor.of(np.full((*self.unit, rows, cols), float(not expr.is_ZeroMatrix)))
        if isinstance(expr, Embedding):
            return Tensor.of(expr.array(self.plan.size).astype(float).reshape(*self.unit, rows, cols))
        if isinstance(expr, sp.MatrixBase):
            entries = np.stack(np.broadcast_arrays(*map(self.value, expr)), axis=-1)
            return Tensor.of(entries.reshape(*entries.shape[:-1], rows, cols))
        raise NotComputable(f"cannot simulate {expr}: there is no rule for {type(expr).__name__}")

    def _product(self, factors: tuple[sp.MatrixExpr, ...]) -> Tensor:
        """From the vector, if there is one. A product B M B' is made from its left half, once."""
        if len(factors) == 1:
            return self.value(factors[0])

        cut = self.fact(left_length, *factors)

        def compute() -> Tensor:
            if cut:
                return self._product(factors[:cut]) @ self._product(factors[cut:])
            side = self._product(factors[: len(factors) // 2])
            return (side @ self.value(factors[len(factors) // 2]) if len(factors) % 2 else side) @ side.T

        return self.remembered("product", compute, *factors)

    def _power(self, expr: sp.MatPow) -> Tensor:
        exponent = self.value(expr.exp).item()
        if isinstance(exponent, complex):
            raise NotComputable(f"cannot simulate {expr}: its exponent is complex")
        if exponent in (0, 1):
            return self.value(expr.base if exponent else sp.Identity(expr.rows))
        if exponent.is_integer() and exponent != -1:
            half = int(exponent / 2)
            root = self.value(self.fact(sp.MatPow, expr.base, sp.Integer(half)))
            rest = int(exponent) - 2 * half
            root = Tensor.of((whole := root.evaluated()).array, whole.size) if half == -1 else root
            return root @ root @ self.value(self.fact(sp.MatPow, expr.base, sp.Integer(rest))) if rest else root @ root
        if exponent == -1 and not isinstance(expr, sp.Inverse):
            return self.value(self.fact(sp.Inverse, expr.base))
        if exponent == -1 and (factors := self._upper_factors(expr.base)) is not None:
            # The inverse stays a product V V*, which a trace or a vector never has to carry out.
            side = Factor(upper_inverses(factors))
            return Tensor([(np.ones(self.unit), (side, side.conjugate().T))])
        base = self.value(expr.base).evaluated()
        if exponent != -1 and not base.size and self.fact(is_random, expr) and not is_hermitian(base.array):
            return self._function(MatrixFunction.of(EIGENVALUE**expr.exp, expr.base))
        power = base.power(exponent)
        if np.isinf(power.array).any():
            raise _singular(expr)
        return Tensor.of(power.array, power.size)


def _singular(expr: sp.Expr) -> NotComputable:
    return NotComputable(f"{expr.args[0]} is singular at these sizes, so {expr} does not exist")
