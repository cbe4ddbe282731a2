"""The lowering of what is not a polynomial: powers, inverses, determinants and smooth functions."""

from functools import singledispatch
from typing import TYPE_CHECKING

import sympy as sp
from gmpy2 import mpq

from ...core.checks import is_random
from ...core.errors import InputError, NotComputable
from ...core.kernel import kernel_of
from ...core.polygamma import MultiPolygamma
from ...core.scalars import Dot, LogDet
from . import letters, scatters, smooth, special
from .chaos import Chaos, most
from .curves import Curve, Elementary, Symbolic
from .region import HALF, from_sympy
from .ring import Poly
from .vertices import Scope

if TYPE_CHECKING:
    from .lowering import Lowering

_ANALYTIC = (
    *(sp.exp, sp.sin, sp.cos, sp.tan, sp.asin, sp.acos, sp.atan),
    *(sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc),
)
_HIGHEST_POWER = 12


@singledispatch
def rule(expr: sp.Expr, lowering: "Lowering", scope: Scope) -> Chaos:
    raise NotComputable(f"rates has no rule for {expr}, of type {type(expr).__name__}")


@rule.register(sp.MatPow)
def _(expr: sp.MatPow, lowering: "Lowering", scope: Scope) -> Chaos:
    power, base = _exponent(expr), lowering.value(expr.base, scope)
    if power >= 0 and power.denominator == 1:
        return lowering.product([lowering.value(sp.Identity(expr.rows), scope)] + [base] * int(power), scope)
    if expr.rows == 1:
        return _apply(lowering, lowering.space.power_curve(power), base, scope, expr)
    scale, word = lowering.sums.as_product(base, expr.base)
    if power.denominator == 1:
        word = letters.join(*[letters.invert(word)] * int(-power))
    elif len({letter.family for letter, _ in word}) < 2:
        word = tuple((letter, degree * power) for letter, degree in word)
    else:
        raise NotComputable(f"rates cannot take the root of the product {expr.base}")
    factor = _apply(lowering, lowering.space.power_curve(power), lowering.scalar(scale), scope, expr)
    return factor.times(lowering.matrix(word), scope)


@rule.register(LogDet)
def _(expr: LogDet, lowering: "Lowering", scope: Scope) -> Chaos:
    space = lowering.space
    scale, word = lowering.sums.as_product(lowering.value(expr.arg, scope), expr.arg)
    of_word = sum((space.logdet(letter).scaled(power) for letter, power in word), Poly())
    of_scale = _apply(lowering, space.log, lowering.scalar(scale), scope, expr).scaled(Poly.of(space.p))
    return of_scale.plus(lowering.scalar(of_word))


@rule.register(sp.Pow)
def _(expr: sp.Pow, lowering: "Lowering", scope: Scope) -> Chaos:
    base = expr.base
    if not expr.exp.is_Rational:
        return lowering.value(sp.exp(expr.exp * sp.log(base), evaluate=False), scope)
    power = _exponent(expr)
    if power > 0 and power.denominator == 1:
        return lowering.product([lowering.value(base, scope)] * int(power), scope)
    norms = [x for x in sp.Mul.make_args(base) if _is_square_norm(x.as_base_exp()[0])]
    if norms and base.is_Mul:
        parts = [sp.Pow(x, expr.exp) for x in (*norms, sp.Mul(*(x for x in base.args if x not in norms)))]
        return lowering.product([lowering.value(part, scope) for part in parts], scope)
    if base.is_Add and not base.has(sp.MatrixExpr) and not (factored := sp.factor(base)).is_Add:
        if power.denominator == 1:
            return lowering.value(factored**expr.exp, scope)
        base = factored
    return _apply(lowering, lowering.space.power_curve(power), lowering.value(base, scope), scope, expr)


@rule.register(sp.Abs)
def _(expr: sp.Abs, lowering: "Lowering", scope: Scope) -> Chaos:
    inner = lowering.value(expr.args[0], scope)
    return _apply(lowering, lowering.space.power_curve(HALF), inner.times(inner, scope), scope, expr)


@rule.register(sp.log)
def _(expr: sp.log, lowering: "Lowering", scope: Scope) -> Chaos:
    if isinstance(expr.args[0], sp.Determinant):
        return lowering.value(LogDet(expr.args[0].arg), scope)
    return _apply(lowering, lowering.space.log, lowering.value(expr.args[0], scope), scope, expr)


@rule.register(MultiPolygamma)
def _(expr: MultiPolygamma, lowering: "Lowering", scope: Scope) -> Chaos:
    return lowering.scalar(special.polygamma_sum(lowering.space, expr, lambda part: lowering.value(part).mean))


@rule.register(sp.Function)
def _(expr: sp.Function, lowering: "Lowering", scope: Scope) -> Chaos:
    space, kernel = lowering.space, kernel_of(expr)
    if kernel is None and isinstance(expr, sp.core.function.AppliedUndef) and len(expr.args) == 1:
        raise InputError(f"make {expr.func} with rs.kernel({str(expr.func)!r}), which says that it is smooth")
    if kernel is not None:
        if expr.differentiated and is_random(expr):
            raise NotComputable(f"{expr} is a derivative of a kernel; give that function a name of its own")
        curve: Curve = lowering.kernels.setdefault(kernel, lowering.kernels.get(kernel) or Symbolic(space, kernel))
    elif expr.func in _ANALYTIC:
        curve = space.once(("curve", expr.func), lambda: Elementary(space, expr.func))
    else:
        raise NotComputable(f"rates cannot expand {expr}: {expr.func} is not one of the smooth functions it knows")
    return _apply(lowering, curve, lowering.value(expr.args[0], scope), scope, expr, getattr(expr, "differentiated", 0))


def _apply(lowering: "Lowering", curve: Curve, argument: Chaos, scope: Scope, node: sp.Expr, k: int = 0) -> Chaos:
    spread = most(argument.error, *(size for graph, size in argument.sizes.items() if graph))
    if lowering.wisharts:
        spread = most(spread, scatters.spread(lowering.space, argument.mean))
    centre = smooth.centre_of(curve, lowering.mean(argument), spread, node)
    if curve.degree is not None and centre and node.has(sp.MatrixExpr):
        lowering.guarded.setdefault(centre.key, (centre, node))
    if spread is None:
        if curve is lowering.space.log and not centre:
            raise InputError(f"the argument of {node} is zero")
        return lowering.scalar(curve.at(k, centre))
    if not lowering.coincident:
        lowering.expanded.append((curve, centre))
        if isinstance(curve, Symbolic):
            curve.centres.append(centre)
    deviation = argument.plus(lowering.scalar(centre.scaled(-1)))
    return smooth.taylor(curve, centre, deviation, spread, lowering.degree, scope)


def _is_square_norm(expr: sp.Expr) -> bool:
    return isinstance(expr, Dot) and expr.left == expr.right


def _exponent(expr: sp.Expr) -> mpq:
    if not expr.exp.is_Rational or abs(expr.exp) > _HIGHEST_POWER * (1 if expr.has(sp.MatrixExpr) else 8):
        raise NotComputable(f"the exponent of {expr} must be a fraction of size at most {_HIGHEST_POWER}")
    return from_sympy(expr.exp)
