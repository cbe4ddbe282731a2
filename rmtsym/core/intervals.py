"""The range of a user's formula over an interval.

Arb's balls lose the sign of [1, 1e20], so each end is a ball of its own. Every function but a wave is
monotone, so the ends of its range are its values at the ends.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

from .exclusive import arb_precision

Interval = tuple[Any, Any]

_MAX_EXPONENT_BITS = 1 << 13
_MONOTONE = {sp.log: arb.log, sp.atan: arb.atan, sp.erfc: arb.erfc}


class _Unbounded(Exception):
    pass


def sign_over(expr: sp.Expr, ranges: Mapping[sp.Symbol, tuple[Any, Any]], bits: int) -> int | None:
    """The sign that `expr` is shown to have wherever its symbols lie in their `ranges`, of floats or exact numbers."""
    with arb_precision(bits):
        try:
            known = {
                symbol: (arb(lower), arb(upper)) if isinstance(lower, float) else _range(lower, {})
                for symbol, (lower, upper) in ranges.items()
            }
            lower, upper = _range(expr, known)
        except _Unbounded:
            return None
        return 1 if lower > 0 else -1 if upper < 0 else 0 if lower == upper else None


def _range(expr: sp.Expr, known: dict[sp.Expr, Interval]) -> Interval:
    if expr not in known:
        known[expr] = _derived(expr, known)
    return known[expr]


def _derived(expr: sp.Expr, known: dict[sp.Expr, Interval]) -> Interval:
    if expr.is_Rational:
        return _hull(arb(fmpq(int(expr.p), int(expr.q))))
    if expr in (sp.pi, sp.E):
        return _hull(arb.pi() if expr == sp.pi else arb.const_e())
    if expr.func is sp.log and sp.S.One in sp.Add.make_args(expr.args[0]):
        return _hull(*map(arb.log1p, _range(expr.args[0] - 1, known)))
    parts = [_range(part, known) for part in expr.args]
    if expr.is_Add:
        return _hull(*map(sum, zip(*parts, strict=True)))
    if expr.is_Mul:
        return reduce(_product, parts)
    if expr.is_Pow and expr.exp.is_Integer:
        (lower, upper), power = parts[0], int(expr.exp)
        return _hull(lower**power, upper**power, *[arb(0) ** power] * bool(lower < 0 < upper))
    if expr.is_Pow:
        return _hull(*map(_exp, _product(_hull(*map(arb.log, parts[0])), parts[1])))
    if expr.func is sp.exp or expr.func in _MONOTONE:
        return _hull(*map(_MONOTONE.get(expr.func, _exp), parts[0]))
    if expr.func in (sp.sin, sp.cos):
        return _wave(*parts[0], expr.func is sp.cos)
    raise _Unbounded


def _wave(lower: arb, upper: arb, is_cosine: bool) -> Interval:
    wave, slope = (arb.cos, arb.sin) if is_cosine else (arb.sin, arb.cos)
    is_monotone = upper - lower < 3 and slope(lower) * slope(upper) > 0
    return _hull(wave(lower), wave(upper)) if is_monotone else _hull(wave(lower.union(upper)))


def _product(left: Interval, right: Interval) -> Interval:
    return _hull(*(a * b for a in left for b in right))


def _exp(value: arb) -> arb:
    """Arb keeps exp(-1e300) apart from 0 only with as many more bits as that exponent has."""
    mantissa, exponent = map(int, value.man_exp())
    with arb_precision(ctx.prec + min(max(mantissa.bit_length() + exponent, 0), _MAX_EXPONENT_BITS)):
        return value.exp()


def _hull(*balls: Any) -> Interval:
    if not all(ball.is_finite() for ball in balls):
        raise _Unbounded
    return min(ball.lower() for ball in balls), max(ball.upper() for ball in balls)
