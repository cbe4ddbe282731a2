"""Derivatives that keep the order of factors. SymPy's are wrong for traces, resolvents and log det."""

from collections.abc import Callable
from functools import cache
from numbers import Integral
from typing import Any, Protocol, TypeVar, overload

import sympy as sp

from ..core.activations import t
from ..core.checks import check, nodes
from ..core.entrywise import Hadamard
from ..core.errors import InputError, NotComputable
from ..core.fields import conjugate
from ..core.floats import without_floats
from ..core.implicit import Implicit
from ..core.limit_of import as_result
from ..core.matrices import Hermitian, Symmetric, as_matrix, is_hermitian, is_symmetric, same_size
from ..core.matrix_function import EIGENVALUE, MatrixFunction, affine
from ..core.mean import Mean
from ..core.nonlinear import ENTRY, Entrywise
from ..core.point_mean import PointMean, mean_over
from ..core.reality import is_real
from ..core.samples import Average, Statistic, average_over
from ..core.scalars import Dot, LogDet, Provided, ScalarNode, Tr
from ..core.solution import Solution
from ..core.types import Expression
from ..core.variables import DiagonalFunction, Variable
from .algebra.lowering import lower
from .moments.pairing import hole, unsealed

_JUMPS = sp.Heaviside, sp.sign, sp.floor, sp.ceiling


class _Limit(Protocol):
    def _derivative(self, variable: sp.Basic, differentiate: Callable[[sp.Expr], sp.Expr]) -> Any: ...


Limit = TypeVar("Limit", bound=_Limit)


@overload
def derivative(expression: Limit, variable: sp.Basic, order: int = 1, direction: object = None) -> Limit: ...
@overload
def derivative(expression: object, variable: sp.Basic, order: int = 1, direction: object = None) -> Expression: ...
def derivative(expression: Any, variable: sp.Basic, order: int = 1, direction: object = None) -> Any:
    """The derivative of a scalar or a matrix with respect to a symbol. Random variables keep their values.

    For a matrix or vector `variable`, it is the derivative in the given `direction`; with none, the gradient of a
    scalar, which is symmetric if the variable is. A result of `equivalent` is differentiated through its fixed point,
    and a `solution` through its equation.
    """
    expression = as_result(expression)
    if hasattr(expression, "_derivative"):
        return expression._derivative(variable, lambda expr: derivative(expr, variable, order, direction))
    expr = without_floats(check(expression))
    if implicit := sorted(str(node) for node in nodes(expr) if isinstance(node, Implicit) and node != variable):
        raise NotComputable(
            f"a fixed point defines {', '.join(implicit)}, which may move with {variable}. Pass the result of "
            f"rs.equivalent itself, not its value: rs.derivative(result, {variable})"
        )
    variable = without_floats(variable) if isinstance(variable, Variable) else variable
    if not isinstance(order, Integral) or not 0 <= int(order) <= 32:
        raise InputError(f"order must be a whole number from 0 to 32; got {order!r}")
    if isinstance(variable, sp.Symbol):
        if direction is not None:
            raise InputError(f"direction is for a matrix or a vector, and {variable} is a scalar")
        rivals = (symbol for symbol in expr.atoms(sp.Symbol) if symbol != variable and not symbol.is_Dummy)
        if not variable.is_Dummy and any(symbol.name == variable.name for symbol in rivals):
            raise InputError(f"the expression holds another symbol named {variable}, with different assumptions")
        step: sp.Expr = sp.S.One
    elif not isinstance(variable, sp.MatrixSymbol | Variable):
        raise InputError(f"the variable must be a scalar, vector or matrix symbol; got {variable!r}")
    elif direction is None:
        if expr.is_Matrix or order != 1:
            raise InputError("a gradient is of a scalar, and of order 1; give direction= for anything else")
        if getattr(variable, "field", "real") == "complex":
            raise NotComputable(f"{variable} is complex, so it has no one gradient: give direction=")
        return _gradient(expr, variable)
    else:
        step = check(as_matrix(direction, "direction"))
        if not all(map(same_size, step.shape, variable.shape)):
            raise InputError(f"direction has shape {step.shape}, but {variable} has shape {variable.shape}")
        if isinstance(variable, Symmetric) and not is_symmetric(step):
            raise InputError(f"{variable} is symmetric, so its direction must be too; got {step}")
        if isinstance(variable, Hermitian) and not is_hermitian(step):
            raise InputError(f"{variable} is Hermitian, so its direction must be too; got {step}")
    differential = _Differential(variable, step)
    for done in range(int(order)):
        # Each slope of a solution is a quotient, and those of quotients swell unless like terms are collected.
        expr = differential.of(lower(expr).expr() if done > 1 and not expr.is_Matrix and expr.has(Solution) else expr)
    return expr


def _gradient(expr: sp.Expr, variable: sp.MatrixExpr) -> sp.MatrixExpr:
    """The G for which the derivative in the direction H is tr(H' G)."""
    if variable.shape == (1, 1):
        return _Differential(variable, sp.Identity(1)).of(expr) * sp.Identity(1)
    marker = hole(variable.cols, variable.rows, "seal").node
    step = (marker + marker.T) / 2 if is_symmetric(variable) else marker.T
    slope = lower(_Differential(variable, step).of(expr))
    if any(not atom.word and atom.node.has(marker) for atom in slope.atoms()) or any(
        part.base != marker and part.base.has(marker) for part in slope.letters()
    ):
        raise NotComputable("no gradient passes through a mean, or a part of a complex number; give direction=")
    return unsealed(slope, variable.shape).expr()


class _Differential:
    """The change of each sub-expression when `variable` moves by `step`."""

    def __init__(self, variable: sp.Basic, step: sp.Expr) -> None:
        self.variable, self.step = variable, step
        self.of = cache(self._of)

    def _of(self, expr: sp.Expr) -> sp.Expr:
        if expr == self.variable:
            return self.step
        if not expr.has(self.variable) or isinstance(expr, Provided):
            return sp.ZeroMatrix(*expr.shape) if expr.is_Matrix else sp.S.Zero
        if isinstance(expr, Average):
            return average_over(self.of(expr.body), expr.points)
        if isinstance(expr, PointMean):
            if self._jumps(expr.body) or sp.Tuple(*expr.points).has(self.variable):
                raise NotComputable(
                    f"{expr} has a jump, or a point whose law holds {self.variable}, so its slope is not the mean of a "
                    "slope. Write the point with standard noise, and differentiate the result of rs.equivalent"
                )
            return mean_over(self.of(expr.body), *expr.points)
        if isinstance(expr, Mean):
            if self._jumps(expr.integrand):
                raise NotComputable(f"{expr} has a jump, so its slope is not the mean of a slope")
            return (
                expr.func(self.of(expr.integrand), *expr.args[1:]) if self.variable not in expr.args[1:] else sp.S.Zero
            )
        return self._of_matrix(expr) if expr.is_Matrix else self._of_scalar(expr)

    def _jumps(self, expr: sp.Expr) -> bool:
        """Whether `expr` may jump at a place that moves with the variable."""
        tests = (case.cond for cases in expr.atoms(sp.Piecewise) for case in cases.args)
        return any(place.has(self.variable) for place in (*expr.atoms(*_JUMPS), *tests))

    def _of_matrix(self, expr: sp.MatrixExpr) -> sp.MatrixExpr:
        if isinstance(expr, sp.MatAdd):
            return sp.MatAdd(*map(self.of, expr.args)).doit()
        if isinstance(expr, sp.MatMul):
            factors = expr.args
            terms = (sp.MatMul(*factors[:k], self.of(factor), *factors[k + 1 :]) for k, factor in enumerate(factors))
            return sp.MatAdd(*terms).doit()
        if isinstance(expr, sp.Transpose):
            return self.of(expr.arg).T
        if isinstance(expr, sp.Adjoint):
            return conjugate(self.of(expr.arg)).T
        if isinstance(expr, sp.MatPow):
            return self._of_power(expr.base, expr.exp)
        if isinstance(expr, DiagonalFunction):
            if expr.diagonal == self.variable:
                raise NotComputable(f"cannot differentiate {expr} in its own matrix {self.variable}")
            return expr.diagonal.apply(lambda entry: self.of(expr.function(entry)))
        if isinstance(expr, MatrixFunction):
            scale, bare, shift = affine(expr.matrix)
            if bare.has(self.variable):
                raise NotComputable(f"the derivative of {expr} has no closed form, except in its own trace")
            # A change of scale or shift commutes with the matrix.
            moved = sp.cancel(self.of(scale) / scale) * (EIGENVALUE - shift) if scale != 0 else 0
            return self._of_function(expr, moved + self.of(shift))
        if isinstance(expr, Entrywise):
            if expr.image.has(*_JUMPS, sp.Piecewise):
                raise NotComputable(f"{expr} may jump as an entry passes a step, so it has no derivative")
            own, slope = self.of(expr.function.expr).xreplace({ENTRY: t}), expr.image.diff(t)
            return Entrywise.of(own, expr.matrix) + Hadamard(Entrywise.of(slope, expr.matrix), self.of(expr.matrix))
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.of)
        if isinstance(expr, sp.MatrixSymbol | Variable | Statistic) or not expr.atoms(sp.MatrixExpr) - {expr}:
            return sp.ZeroMatrix(*expr.shape)
        raise NotComputable(f"cannot differentiate {expr}: there is no rule for {type(expr).__name__}")

    def _of_function(self, node: MatrixFunction, moved: sp.Expr) -> sp.MatrixExpr:
        """With the eigenvectors fixed, and each eigenvalue `moved`."""
        if node.image.has(*_JUMPS, sp.Piecewise):
            raise NotComputable(f"{node} may jump as an eigenvalue passes a step, so it has no derivative")
        return MatrixFunction.of(self.of(node.image) + node.image.diff(EIGENVALUE) * moved, node.matrix)

    def _of_power(self, base: sp.MatrixExpr, exponent: sp.Expr) -> sp.MatrixExpr:
        change = self.of(base)
        if change.is_ZeroMatrix and not exponent.has(self.variable):
            return change
        if not exponent.is_Integer:
            raise NotComputable(f"the derivative of {base**exponent} has no closed form, except in its own trace")
        # For a negative exponent, each inverse Q changes by -Q (dM) Q.
        left = range(int(exponent)) if exponent > 0 else range(int(exponent), 0)
        terms = (base**k * change * base ** (exponent - 1 - k) for k in left)
        return sp.sign(exponent) * sp.MatAdd(*terms).doit()

    def _of_solution(self, node: Solution) -> sp.Expr:
        """The implicit function theorem, by Cramer's rule. A root lies inside its range, so the bounds do not count."""
        rows = [[_Differential(unknown, sp.S.One).of(each) for unknown in node.unknowns] for each in node.equations]
        # SymPy's determinant would expand its entries, so it is taken of symbols.
        names = {entry: sp.Dummy() for entry in (*sp.flatten(rows), *map(self.of, node.equations)) if entry != 0}
        jacobian = sp.Matrix([[names.get(entry, 0) for entry in row] for row in rows])
        moved = jacobian.copy()
        moved[:, int(node.index)] = sp.Matrix([-names.get(self.of(each), sp.S.Zero) for each in node.equations])
        slope = moved.det(method="laplace") / jacobian.det(method="laplace")
        at_root = dict(zip(node.unknowns, node.system, strict=True))
        return slope.xreplace({name: entry.xreplace(at_root) for entry, name in names.items()})

    def _of_scalar(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, Solution):
            return self._of_solution(expr) if self.variable in expr.free_symbols else sp.S.Zero
        if isinstance(expr, Dot):
            return Dot(self.of(expr.left), expr.right) + Dot(expr.left, self.of(expr.right))
        if isinstance(expr, LogDet | sp.Determinant):
            slope = _trace(expr.arg.inv() * self.of(expr.arg))
            return slope if isinstance(expr, LogDet) else expr * slope
        if isinstance(expr, Tr | sp.Trace):
            matrix = expr.arg
            if isinstance(matrix, sp.MatPow) and not matrix.exp.has(self.variable):
                return matrix.exp * _trace(matrix.base ** (matrix.exp - 1) * self.of(matrix.base))
            if isinstance(matrix, MatrixFunction) and affine(matrix.matrix)[1].has(self.variable):
                slope = MatrixFunction.of(matrix.image.diff(EIGENVALUE), matrix.matrix)
                return _trace(self._of_function(matrix, sp.S.Zero)) + _trace(slope * self.of(matrix.matrix))
            return _trace(self.of(matrix))
        if _is_angular(expr):
            # No complex derivative exists: this is the one along the real axis.
            value, change = expr.args[0], self.of(expr.args[0])
            if isinstance(expr, sp.Abs | sp.arg):
                return expr * sp.re(change / value) if isinstance(expr, sp.Abs) else sp.im(change / value)
            return sp.I * expr * sp.im(change / value) if isinstance(expr, sp.sign) else expr.func(change)
        # The chain rule, with each trace or form standing as a plain symbol while SymPy differentiates.
        inner = {part: sp.Dummy(real=is_real(part) or None) for part in _outermost(expr)}
        outer = expr.xreplace(inner)
        slopes = [outer.diff(dummy) * self.of(part) for part, dummy in inner.items()]
        own = outer.diff(self.variable) if isinstance(self.variable, sp.Symbol) else sp.S.Zero
        total, parts = sp.Add(own, *slopes), {dummy: part for part, dummy in inner.items()}
        return total.subs(parts) if total.has(sp.Derivative) else total.xreplace(parts)


def _trace(matrix: sp.MatrixExpr) -> sp.Expr:
    """The trace, with sums and scalar factors taken out."""
    terms = (term.as_coeff_mmul() for term in (matrix.args if isinstance(matrix, sp.MatAdd) else [matrix]))
    return sp.Add(*(scale * Tr(rest.doit()) for scale, rest in terms))


def _outermost(expr: sp.Basic) -> set[sp.Expr]:
    if isinstance(expr, ScalarNode | Mean | sp.Trace | sp.Determinant) or _is_angular(expr):
        return {expr}
    return set().union(*map(_outermost, expr.args))


def _is_angular(expr: sp.Basic) -> bool:
    """Whether `expr` takes apart a number that may be complex."""
    return isinstance(expr, sp.re | sp.im | sp.conjugate | sp.Abs | sp.arg | sp.sign) and not is_real(expr.args[0])
