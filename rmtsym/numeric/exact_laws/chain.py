"""The monotone map from a variable to the statistic, and back, with a running bound on its rounding."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...symbolic.exact_laws.factors import NoReduction
from ...symbolic.exact_laws.shapes import EXP, LOG, SINE, Map, fraction
from ..enclosure.balls import Balls
from .constants import sign
from .working import Array, InBalls, Working, long_doubles

_TOLERATED = 2e-14
_MOST_DIGITS = 20_000
# The least error that is asked of a result, given that result.
Unit = Callable[[Array], Any]


class Chain:
    """`maps` with exact numbers, from the innermost out, on the half line of this `side`, or on the line if it is 0."""

    def __init__(self, maps: Iterable[Map], side: int) -> None:
        self._forward = _merged(maps)
        self._backward = _merged(step.inverse for step in reversed(self._forward))
        ends, self.direction = [sp.S.Zero if side > 0 else -sp.oo, sp.S.Zero if side < 0 else sp.oo], 1
        for step in self._forward:
            ends, turn = _image(step, *ends)
            self.direction *= turn
        self.ends = ends

    @cached_property
    def rough_ends(self) -> tuple[float, float]:
        return float(self.ends[0].evalf(20)), float(self.ends[1].evalf(20))

    def in_doubles(self, points: Array, backward: bool, unit: Unit) -> tuple[Array, Array]:
        """The images and the slopes. Where doubles lose too much, long doubles take over, and then balls."""
        values, slopes, errors = self.run(points, backward, points.dtype.type)
        doubtful = ~(errors * np.finfo(points.dtype).eps <= _TOLERATED * unit(values)) | ~np.isfinite(values)
        if doubtful.any():
            values, slopes = values.astype(np.longdouble), slopes.astype(np.longdouble)
            if points.dtype != np.longdouble:
                found = self.in_doubles(points[doubtful].astype(np.longdouble), backward, unit)
            else:
                found = self.in_balls(lambda work: work.lift(points[doubtful]), backward, unit, 20)
                with InBalls(20).active():
                    found = long_doubles(found[0]), long_doubles(found[1])
            values[doubtful], slopes[doubtful] = found
        return values, slopes

    def in_balls(
        self, points: Callable[[InBalls], Array], backward: bool, unit: Unit, digits: int
    ) -> tuple[Array, Array]:
        """The same to `digits`. `points` gives them at any precision."""
        work = InBalls(digits)
        while work.digits < _MOST_DIGITS:
            with work.active():
                values, slopes, _ = self.run(points(work), backward, work.digits)
                least = work.lift(np.broadcast_to(unit(values), values.shape)) * InBalls(digits + 10).tolerance
                if all(value.rad() <= error for value, error in zip(values, least, strict=True)):
                    return values, slopes
            work = InBalls(4 * work.digits)
        raise NotComputable(f"the statistic cancels to more than {_MOST_DIGITS:,} digits at this point")

    def at(self, points: Array, work: Working) -> Array:
        """The images, in the numbers of `work` and with no check."""
        return self.run(points, False, np.longdouble if work.is_doubles else work.digits)[0]

    def run(self, x: Array, backward: bool, kind: Any) -> tuple[Array, Array, Any]:
        """The images, the slopes, and the errors in units of the rounding. `kind` is a float type, or digits."""
        slope, error = np.ones_like(x), 0
        for step in self._backward if backward else self._forward:
            if step.weights:
                a, b, c, d = _numbers(step.weights, kind)
                if c == 0:
                    value, own, rounding = a * x + b, a, abs(a * x) + abs(b)
                else:
                    bottom = c * x + d
                    value, own = (a * x + b) / bottom, (a * d - b * c) / bottom / bottom
                    rounding = (abs(a * x) + abs(b) + abs(value) * (abs(c * x) + abs(d))) / abs(bottom)
            elif step in (EXP, LOG):
                value = np.exp(x) if step == EXP else np.log(x)
                own, rounding = value if step == EXP else 1 / x, abs(value)
            else:
                square = 1 + x * x if step == SINE else (1 - x) * (1 + x)
                value = x / np.sqrt(square)
                own, rounding = 1 / (square * np.sqrt(square)), abs(value)
            x, slope, error = value, slope * own, error * abs(own) + rounding
        return x, slope, error


@lru_cache(maxsize=256)
def _numbers(weights: tuple[sp.Expr, ...], kind: Any) -> list[Any]:
    if isinstance(kind, int):
        return list(map(Balls(kind + 20).convert, weights))
    with np.errstate(all="ignore"):
        numbers = [_long_double(weight).astype(kind) for weight in weights]
    # A weight that underflows must spoil the bound on the error.
    return [
        x if w == 0 or abs(x) > np.finfo(kind).tiny else kind(math.nan) for x, w in zip(numbers, weights, strict=True)
    ]


def _long_double(number: sp.Expr) -> Any:
    negative, mantissa, exponent, _ = sp.Float(number.evalf(25), 25)._mpf_
    return np.ldexp(Working().number(Fraction(int(mantissa))), max(-(10**6), min(exponent, 10**6))) * (-1) ** negative


def _merged(maps: Iterable[Map]) -> list[Map]:
    """Fractions are composed, and a logarithm undoes the exponential before it."""
    found: list[Map] = []
    pending = list(maps)[::-1]
    while pending:
        step = pending.pop()
        if step.weights and found and found[-1].weights:
            (a, b, c, d), (e, f, g, h) = step.weights, found.pop().weights
            pending.append(fraction(a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h))
        elif step.weights:
            a, b, c, d = (weight if sign(weight) else sp.S.Zero for weight in step.weights)
            step = fraction(a / d, b / d) if c == 0 else fraction(a, b, c, d)
            found += [step] * (step != fraction(1))
        elif step == LOG and found[-1:] == [EXP]:
            found.pop()
        elif step == LOG and found[-2:-1] == [EXP] and (affine := _logarithm(found[-1])):
            del found[-2:]
            pending.append(affine)
        else:
            found.append(step)
    return found


def _logarithm(step: Map) -> Map | None:
    """What a multiple of y, or of 1/y, does to log y."""
    a, b, c, d = step.weights or (sp.S.One,) * 4
    if b == c == 0 and sign(a / d) > 0:
        return fraction(1, sp.log(a / d))
    return fraction(-1, sp.log(b / c)) if a == d == 0 and sign(b / c) > 0 else None


def _image(step: Map, low: sp.Expr, high: sp.Expr) -> tuple[list[sp.Expr], int]:
    """The ends of the image of an interval, and whether the map rises."""
    if step.weights:
        a, b, c, d = step.weights
        if not (turn := sign(a * d - b * c)):
            raise NoReduction("it is constant at these values")
        if c != 0 and sign(low + d / c) < 0 < sign(high + d / c):
            raise NoReduction("it has a pole inside the range of its factors")

        def at(end: sp.Expr, infinity: sp.Expr) -> sp.Expr:
            if end.is_infinite:
                return infinity if c == 0 else a / c
            return infinity if not sign(c * end + d) else (a * end + b) / (c * end + d) * abs(sign(a * end + b))

        return [at(low, -turn * sp.oo), at(high, turn * sp.oo)][::turn], turn
    if step == LOG:
        if sign(low) < 0:
            raise NoReduction("it takes a power or the logarithm of something that may be negative")
        return [sp.log(low) if sign(low) else -sp.oo, sp.log(high)], 1
    if step == EXP:
        return [sp.exp(low), sp.exp(high)], 1
    return [sp.sign(end) if end.is_infinite else end / sp.sqrt(1 + end**2) for end in (low, high)], 1
