"""Irrational numbers as nearby rationals, each moved on purpose by a little more than its rounding error.

Sums and products of rationals are exact, so these roundings are the only errors. A second pass moves each the other
way: whatever digits the two passes share have survived cancellation, and no jump lay between them.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import gmpy2
import sympy as sp
from flint import acb, arb, fmpq

from ..core.errors import NotComputable
from ..core.exclusive import arb_precision
from ..core.parse import shorten
from ..core.polygamma import MultiPolygamma

_ELEMENTARY = ("exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf", "erfc")
_QUICK: dict[Any, Callable[..., acb]] = {getattr(sp, name): getattr(acb, name) for name in _ELEMENTARY}
_QUICK[sp.Pow] = acb.__pow__
_SLOW: dict[Any, Callable[..., acb]] = {
    sp.gamma: acb.gamma,
    sp.loggamma: acb.lgamma,
    sp.polygamma: lambda order, x: x.polygamma(order),
}
_FACTORIALS = sp.gamma, sp.loggamma, sp.polygamma, sp.factorial, sp.binomial, sp.rf, sp.ff, sp.harmonic, sp.beta
_MOST_FACTORS = 10_000
_MOST_BITS = 1_000_000  # of an exact power
_MOST_EXPONENT = 10**7  # of 2, in a rounded number
_MOST_EVALF_BITS = 100_000


class Rounding:
    """One pass, to `digits`. Each number moves by `sway` times a share of its own.

    It notes what the pass met: the `count` of roundings, the greatest `spread` in bits between a number and 1, whether
    every number `is_algebraic`, and whether one `is_slow` to get to many digits.
    """

    def __init__(self, digits: int, sway: int = 1) -> None:
        self.bits, self.digits, self.sway = math.ceil(digits * math.log2(10)), digits, sway
        self.count = self.spread = 0
        self.is_algebraic, self.is_slow = True, False
        self.number = cache(self._number)

    def _number(self, value: sp.Expr) -> sp.Expr:
        """Any SymPy number, as a + b i with rational a and b."""
        if value.is_Rational or value is sp.I or value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            return value
        if isinstance(value, MultiPolygamma):
            return self.number(value.rewrite(sp.polygamma))
        if isinstance(value, sp.Add | sp.Mul | sp.Pow | sp.Function) and all(a.is_number for a in value.args):
            return self.applied(value.func, [*map(self.number, value.args)])
        return self._by_sympy(value)

    def applied(self, function: Any, args: Sequence[sp.Expr]) -> sp.Expr:
        """A SymPy function, sum, product or power of numbers that are already rounded."""
        if not all(arg.is_finite for arg in args) or issubclass(function, MultiPolygamma):
            return self.number(function(*args))
        in_arb, longest = _QUICK.get(function) or _SLOW.get(function), max(map(height, args))
        if is_long(function, args):
            self.is_algebraic = False
            if not in_arb:
                return self._by_sympy(function(*args, evaluate=False))
        elif function is sp.Abs and not args[0].is_Rational:
            return self.applied(sp.Pow, [sp.expand(args[0] * args[0].conjugate()), sp.S.Half])
        elif function is sp.Pow and not args[1].is_Integer and (root := _rational_root(*args)) is not None:
            return root ** args[1].p
        elif not in_arb or (function is sp.Pow and args[1].is_Integer):
            value = function(*args)
            if value.is_Rational or not isinstance(value, sp.Expr) or value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
                return value
            if _is_gaussian(value):
                real, imaginary = value.as_real_imag()
                return real + sp.I * imaginary
            return self._by_sympy(value) if value.func == function else self.number(value)
        self.is_algebraic &= function is sp.Pow and bool(args[1].is_Rational)
        self.is_slow |= function in _SLOW
        self.spread = max(self.spread, longest if longest < self.bits else 0)
        if function is sp.log and args[0].is_Rational and abs(args[0] - 1) < sp.S.Half:
            in_arb, args = acb.log1p, [args[0] - 1]
        return self._in_arb(in_arb, args, longest)

    def _in_arb(self, function: Callable[..., acb], args: Sequence[sp.Expr], longest: int) -> sp.Expr:
        bits = self.bits + 32
        while True:
            with arb_precision(bits):
                ball = function(*(acb(*(arb(fmpq(x.p, x.q)) for x in arg.as_real_imag())) for arg in args))
                parts = ball.real, ball.imag
                is_last = bits > 4 * (self.bits + longest)
                if is_last and not ball.is_finite():
                    return sp.nan
                if ball.is_finite() and (is_last or all(part.rel_accuracy_bits() > self.bits for part in parts)):
                    real, imaginary = (_rational(part.mid() + self.sway * part.rad()) for part in parts)
                    return real + sp.I * imaginary if ball.is_exact() else self.moved(real + sp.I * imaginary)
            bits *= 2

    def _by_sympy(self, value: sp.Expr) -> sp.Expr:
        self.is_algebraic = False
        self.is_slow |= not value.is_NumberSymbol
        # SymPy rounds the arguments first, so the precision must hold them whole: acosh(1 + 1e-300) is not 0.
        if (longest := height(value)) > _MOST_EVALF_BITS:
            raise NotComputable(f"the argument of {value.func.__name__} needs too many digits")
        parts = value.evalf(self.digits + 5 + longest // 3).as_real_imag()
        if not all(part.is_Number and part.is_finite for part in parts):
            raise NotComputable(f"{shorten(value)} has no numerical value")
        _check_exponent(max((abs(part._mpf_[2]) for part in parts if part.is_Float), default=0))
        return self.moved(sp.Rational(parts[0])) + sp.I * self.moved(sp.Rational(parts[1]))

    def moved(self, value: sp.Expr, size: sp.Expr | None = None) -> sp.Expr:
        """A `value` that is right to this precision next to its `size`, which is its own unless given."""
        if not (size := value if size is None else size):
            return value
        if not value.is_Rational:
            real, imaginary = value.as_real_imag()
            own = None if size is value else size
            return self.moved(real, own) + sp.I * self.moved(imaginary, own)
        self.count += 1
        exponent = abs(size.p).bit_length() - size.q.bit_length()
        self.spread = max(self.spread, abs(exponent))
        # Shares that follow no line, so that no small combination of the numbers cancels them too.
        share = 2**20 + pow(7, 100 + self.count, 1_000_003)
        unit = sp.S(2) ** (exponent - self.bits - 8)
        return (value // unit + self.sway * share) * unit


def is_long(function: Any, args: Sequence[sp.Basic]) -> bool:
    """Whether SymPy would work out an enormous exact number from these arguments."""
    if function is sp.Pow and args[0].is_number and args[1].is_Rational:
        return bool(abs(args[1]) * height(args[0]) > _MOST_BITS and abs(args[1]) > 1)
    return function in _FACTORIALS and any(arg.is_Rational and abs(arg) > _MOST_FACTORS for arg in args)


def height(value: sp.Basic) -> int:
    """The bits of the longest numerator or denominator in `value`, of which 1 has none."""
    return int(max((max(abs(part.p), part.q).bit_length() - 1 for part in value.atoms(sp.Rational)), default=0))


def _rational_root(base: sp.Expr, exponent: sp.Expr) -> sp.Rational | None:
    """The root that `exponent` takes, if it is rational. SymPy would look for the factors of the base."""
    if not (base.is_Rational and base >= 0 and exponent.is_Rational and exponent.q < _MOST_FACTORS):
        return None
    (top, is_whole), (bottom, is_also) = (gmpy2.iroot(int(part), int(exponent.q)) for part in (base.p, base.q))
    return sp.Rational(int(top), int(bottom)) if is_whole and is_also else None


def _is_gaussian(value: sp.Expr) -> bool:
    """Whether `value` is made of rationals and i by arithmetic alone."""
    if value.is_Add or value.is_Mul or (value.is_Pow and value.exp.is_Integer):
        return all(map(_is_gaussian, value.args))
    return bool(value.is_Rational or value is sp.I)


def _rational(ball: arb) -> sp.Rational:
    mantissa, exponent = map(int, ball.mid().man_exp())
    _check_exponent(abs(exponent + mantissa.bit_length()))
    return mantissa * sp.S(2) ** exponent


def _check_exponent(exponent: int) -> None:
    if exponent > _MOST_EXPONENT:
        raise NotComputable(
            "a part of the expression is too large or too small to work with: its exponent passes 3 million. "
            "Work with its logarithm"
        )
