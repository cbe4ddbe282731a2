"""From a SymPy expression to the normal form, one rule for each kind of node."""

from fractions import Fraction
from functools import lru_cache, reduce, singledispatch
from operator import mul

import sympy as sp

from ..core.checks import check
from ..core.errors import InputError
from ..core.matrices import Ones
from ..core.scalars import Dot, LogDet, Tr, product
from .coefficients import Coefficient
from .polynomial import ATOMIC, Polynomial, peel
from .words import Letter, letter, opaque

HIGHEST_POWER = 64


def normal_form(expression: object) -> sp.Expr:
    """`expression` multiplied out, with equal traces and bilinear forms collected."""
    return lower(check(expression)).expr()


@lru_cache(maxsize=1 << 12)
def lower(expr: sp.Expr) -> Polynomial:
    """The normal form of a checked expression. Do not change the result in place: it is shared."""
    return _lower(expr) if expr.has(*ATOMIC) else Polynomial.scalar(Coefficient.of(expr))


@singledispatch
def _lower(expr: sp.Expr) -> Polynomial:
    if isinstance(expr, sp.MatrixExpr):
        return Polynomial.of_word((letter(expr),))
    return Polynomial.scalar(1, (opaque(expr),))


@_lower.register(sp.MatAdd)
@_lower.register(sp.Add)
def _(expr: sp.Expr) -> Polynomial:
    return Polynomial.sum(map(lower, expr.args))


@_lower.register(sp.MatMul)
@_lower.register(sp.Mul)
def _(expr: sp.Expr) -> Polynomial:
    return reduce(mul, map(lower, expr.args))


@_lower.register(sp.MatPow)
@_lower.register(sp.Pow)
def _(expr: sp.Expr) -> Polynomial:
    exponent = sp.Rational(str(expr.exp)) if expr.exp.is_Float else expr.exp
    if not exponent.is_Rational or (not expr.is_Matrix and not (exponent.is_Integer and exponent > 0)):
        return _lower.dispatch(object)(expr)
    if abs(exponent) > HIGHEST_POWER:
        raise InputError(f"the exponent {exponent} of {expr.base} is past the limit of {HIGHEST_POWER}")
    return lower(expr.base) ** Fraction(int(exponent.p), int(exponent.q))


@_lower.register(sp.Transpose)
def _(expr: sp.Transpose) -> Polynomial:
    return lower(expr.arg).T


@_lower.register(sp.Identity)
def _(expr: sp.Identity) -> Polynomial:
    return Polynomial.of_word((), expr.shape)


@_lower.register(sp.ZeroMatrix)
def _(expr: sp.ZeroMatrix) -> Polynomial:
    return Polynomial({}, expr.shape)


@_lower.register(sp.OneMatrix)
def _(expr: sp.OneMatrix) -> Polynomial:
    column = () if expr.rows == 1 else (letter(Ones(expr.rows)),)
    row = () if expr.cols == 1 else (letter(Ones(expr.cols)).T,)
    return Polynomial.of_word(column + row, expr.shape)


@_lower.register(sp.Trace)
@_lower.register(Tr)
def _(expr: Tr) -> Polynomial:
    return lower(expr.arg).trace()


@_lower.register(Dot)
def _(expr: Dot) -> Polynomial:
    return (lower(expr.left).T * lower(expr.right)).trace()


@_lower.register(sp.log)
def _(expr: sp.log) -> Polynomial:
    if isinstance(expr.args[0], sp.Determinant):
        return lower(LogDet(expr.args[0].arg))
    return _lower.dispatch(object)(expr)


@_lower.register(LogDet)
def _(expr: LogDet) -> Polynomial:
    """Positive factors come out of the determinant; others may not, since their signs could cancel."""
    matrix = lower(expr.arg)
    if len(matrix.terms) != 1:
        return _logdet(matrix.expr())
    scale, word = matrix.monomial_parts()
    if scale.expr().is_negative:
        return _logdet(matrix.expr())
    before, middle, after = peel(word, _is_positive)
    total = lower(expr.arg.rows * sp.expand_log(sp.log(scale.expr()), force=_is_one_sided(scale.expr())))
    for part in before + after:
        total += _logdet(part.base) * Coefficient.of(sp.Rational(part.power.numerator, part.power.denominator))
    # B M B' with a square B, as when a covariance is given by any factor of it.
    while len(middle) > 2 and middle[0] is middle[-1].T and middle[0].rows == middle[0].cols:
        total += _logdet(product([middle[0].node, middle[-1].node]))
        middle = middle[1:-1]
    if len(middle) == len(word) > 0:
        return total + _logdet(product([part.node for part in middle]))
    return total + lower(LogDet(product([part.node for part in middle]))) if middle else total


def _logdet(matrix: sp.MatrixExpr) -> Polynomial:
    return Polynomial.scalar(1, (opaque(LogDet(matrix)),))


def _is_positive(part: Letter) -> bool:
    return bool(getattr(part.base, "positive", False))


def _is_one_sided(scale: sp.Expr) -> bool:
    """Whether a positive scale is a single power, such as 1/(n - 1), whose base must then be positive too."""
    return bool(scale.is_Pow and scale.exp.is_odd)
