"""A user's formula to full relative accuracy, even where it cancels, as (1 - exp(-t))/t does for small t.

The formula is evaluated together with a running bound on its rounding error. The few points where that bound is large
are evaluated again in ball arithmetic, at a precision that rises until the ball is small.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from .arithmetic import Arithmetic
from .exclusive import arb_precision
from .program import Program

_TOLERATED_GROWTH = 64
_MAX_BITS = 1 << 17


class Accurate:
    """`expr` as a function of `inputs`. The first input is an array, and the others are exact SymPy numbers.

    If `expr` should be `nonzero`, a value of 0 is taken for an overflow on the way. With a `scale`, the error need only
    be small next to that.
    """

    def __init__(
        self, expr: sp.Expr, inputs: Sequence[sp.Symbol], nonzero: bool = False, scale: sp.Expr = sp.S.Zero
    ) -> None:
        self._nonzero = nonzero
        self._plain = Program([expr], inputs)
        self._bounded = Program([expr, _error(expr), scale], inputs) if _may_cancel(expr) else None

    def __call__(self, numbers: Arithmetic, points: Any, *constants: sp.Expr) -> Any:
        converted = [numbers.convert(constant) for constant in constants]
        value, *bound = (self._bounded or self._plain)(numbers, points, *converted)
        value = np.array(np.broadcast_to(value, points.shape), dtype=points.dtype)
        trusted = numbers.isfinite(value)
        if self._nonzero:
            trusted = trusted & (value != 0)
        if bound:
            error, scale = bound
            trusted = trusted & (error <= _TOLERATED_GROWTH * (abs(value) + abs(scale)))
        if not trusted.all():
            doubtful = ~trusted & numbers.isfinite(points) & (points != 0)

            def formula(balls: Arithmetic, ball: Any) -> Any:
                return self._plain(balls, ball, *map(balls.convert, constants))[0]

            value[doubtful] = [in_balls(formula, numbers, point) for point in points[doubtful]]
        return value


def in_balls(function: Callable[[Arithmetic, Any], Any], numbers: Arithmetic, point: Any) -> Any:
    """``function(balls, point)`` to the accuracy of `numbers`."""
    import flint
    import gmpy2

    wanted = math.ceil(numbers.digits * math.log2(10))
    mantissa, exponent = map(int, gmpy2.mpfr(point, 1).as_mantissa_exp())
    bits = wanted + 64
    while bits <= _MAX_BITS:
        with arb_precision(bits):
            ball = function(_Balls(bits), flint.arb((mantissa, exponent)))
        if ball.rel_accuracy_bits() >= wanted:
            top, shift = map(int, ball.mid().man_exp())
            with gmpy2.context(gmpy2.get_context(), precision=wanted + 16):
                return numbers.convert(gmpy2.mpfr(top) * gmpy2.exp2(shift))
        if not ball.is_finite() and bits > 4 * (wanted + abs(exponent)):
            break
        bits = max(2 * bits, min(wanted + abs(exponent), _MAX_BITS))
    return numbers.convert(0 if ball.is_finite() else math.nan)


class _Balls(Arithmetic):
    """Single Arb balls: just enough to run a formula."""

    def __init__(self, bits: int) -> None:
        from flint import arb

        self.digits = math.ceil(bits / math.log2(10))
        self.exp, self.log, self.sqrt, self.tanh, self.atan = arb.exp, arb.log, arb.sqrt, arb.tanh, arb.atan
        self.sin, self.cos, self.erf, self.minimum, self.maximum = arb.sin, arb.cos, arb.erf, arb.min, arb.max

    def convert(self, value: Any) -> Any:
        from flint import arb

        if isinstance(value, int):
            return arb(value)
        if value.is_Rational:
            return arb(int(value.p)) / int(value.q)
        sign, mantissa, exponent, _ = value.evalf(self.digits + 5)._mpf_
        return (-1) ** sign * arb((int(mantissa), exponent)) * arb(1, (1, -3 * self.digits))


def _may_cancel(expr: sp.Expr) -> bool:
    """False if every sum adds terms of one sign, so that only a few units in the last place can be lost."""
    sums = (part for part in expr.atoms(sp.Add) if not part.is_number)
    mixed = any(not all(term.is_nonnegative for term in part.args) for part in sums)
    return mixed or any(not part.is_number for part in expr.atoms(sp.log))


def _error(expr: sp.Expr) -> sp.Expr:
    """A first-order bound on the rounding error of `expr`, in units of the machine epsilon."""
    size = sp.Abs(expr, evaluate=expr.is_Number)
    if expr.is_Atom or expr.is_number:
        return size
    if expr.is_Add or expr.func in (sp.Min, sp.Max, sp.Abs):
        if expr.is_Add or expr.func is sp.Abs:
            return sp.Add(*map(_error, expr.args))
        return sp.Add(
            *(_error(part) * sp.Heaviside(size / 8 - sp.Abs(part - expr, evaluate=False)) for part in expr.args)
        )
    if isinstance(expr, sp.Heaviside | sp.sign):
        return sp.S.Zero
    stand_ins = [part if part.is_number else sp.Dummy() for part in expr.args]
    general, back = expr.func(*stand_ins), dict(zip(stand_ins, expr.args, strict=True))
    slopes = [(general.diff(dummy).xreplace(back), part) for dummy, part in back.items() if dummy.is_Dummy]
    return size + sp.Add(*(sp.Abs(slope, evaluate=slope.is_Number) * _error(part) for slope, part in slopes))
