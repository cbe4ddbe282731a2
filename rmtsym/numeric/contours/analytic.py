"""A user's function at complex points. Balls show what cancels, as in (1 - exp(-t))/t, and more bits make up for it."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import acb, arb, fmpq

from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ...core.kinks import CORNERS, followed
from ...core.matrix_function import EIGENVALUE
from ...core.parse import shorten
from ..precision import as_ball

_METHODS = {sp.loggamma: "lgamma"} | {
    getattr(sp, name): name
    for name in [
        "exp",
        "log",
        "sin",
        "cos",
        "tan",
        "cot",
        "sinc",
        "sinh",
        "cosh",
        "tanh",
        "coth",
        "sech",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
        "erf",
        "erfc",
        "gamma",
    ]
}
_CONSTANTS = {sp.pi: acb.pi, sp.E: lambda: acb(1).exp(), sp.I: lambda: acb(0, 1)}
_MOST_LOST_BITS, _HALVINGS = 4096, 8


def values(image: sp.Expr, points: Sequence[Any], bits: int) -> list[acb]:
    """At doubles or gmpy2 numbers, right to `bits`. A value is not finite at a singular point."""
    function, found, spare = _compiled(image), [], 24
    with arb_precision(bits + spare):
        for point in points:
            ball = acb(point) if isinstance(point, float | complex) else acb(as_ball(point))
            value = function(ball) if spare == 24 else None
            while value is None or (value.rel_accuracy_bits() < bits and spare < _MOST_LOST_BITS):
                spare *= 1 if value is None else 3
                with arb_precision(bits + spare):
                    value = function(ball)
            found.append(value)
    return found


def over(image: sp.Expr, lower: float, upper: float) -> acb:
    """A ball that holds every value on an interval."""
    with arb_precision(80):
        return _compiled(image)(acb(arb(lower).union(arb(upper))))


def branch(image: sp.Expr, lower: float, upper: float) -> sp.Expr | None:
    """The analytic formula that `image` is on an interval; None if it may have a kink or a step there."""
    try:
        return followed(image, lambda switch: _sign(switch, lower, upper)) if image.has(*CORNERS) else image
    except _MayVanish:
        return None


class _MayVanish(Exception):
    pass


def _sign(image: sp.Expr, lower: float, upper: float, halvings: int = _HALVINGS) -> int:
    ball = over(image, lower, upper)
    if ball.imag == 0 and (ball.real > 0 or ball.real < 0):
        return 1 if ball.real > 0 else -1
    if not halvings:
        raise _MayVanish
    # The halves share a point, so they have one sign.
    _sign(image, lower, (lower + upper) / 2, halvings - 1)
    return _sign(image, (lower + upper) / 2, upper, halvings - 1)


@lru_cache(maxsize=1 << 10)
def _compiled(expr: sp.Expr) -> Callable[[acb], acb]:
    if expr == EIGENVALUE:
        return lambda z: z
    if expr.is_Rational:
        fraction = fmpq(int(expr.p), int(expr.q))
        return lambda _: acb(fraction)
    if expr in _CONSTANTS:
        return lambda _: _CONSTANTS[expr]()
    if expr in (sp.oo, -sp.oo, sp.zoo, sp.nan):
        return lambda _: acb("nan")
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.func in _METHODS):
        raise NotComputable(
            f"{expr.func.__name__} is not continued to complex points, so it has no contour integral. The functions "
            f"are powers, {', '.join(function.__name__ for function in _METHODS)}, and steps and kinks off the spectrum"
        )
    parts = [*map(_compiled, expr.args)]
    if expr.is_Pow:
        return lambda z: parts[0](z) ** parts[1](z)
    if expr.func in _METHODS:
        name = _METHODS[expr.func]
        return lambda z: getattr(parts[0](z), name)()
    operation = add if expr.is_Add else mul
    return lambda z: reduce(operation, [part(z) for part in parts])


def written(image: sp.Expr) -> str:
    """As it is echoed in a message."""
    short = {x: sp.Float(x, 6) for x in image.atoms(sp.Rational) if max(abs(x.p), x.q) > 10**6}
    return shorten(image.xreplace({EIGENVALUE: sp.Symbol("t"), **short}))
