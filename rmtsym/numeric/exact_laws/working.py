"""The two kinds of number that the laws work in, and the trapezoid rule in either.

NumPy's exp and log call the methods of Arb's balls, so one formula serves arrays of balls and of long doubles.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

import numpy as np
from flint import acb, arb, fmpq
from numpy.typing import NDArray

from ...core.errors import NotComputable
from ...core.exclusive import arb_precision

Array = NDArray[Any]
Integrand = Callable[[Array], Array]

_SPARE_DIGITS = 20
_UNDERFLOW = 1e-310
# B_2k/(2k (2k - 1)), which give Stirling's series to 1e-17 from this modulus on.
_STIRLING, _FAR = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156), 12
_BLOCK, _MOST_NODES, _MOST_HALVINGS = 12, 4000, 12


class Working:
    """Long doubles, for results that are right as doubles."""

    digits = 15
    is_doubles = True

    @property
    def tolerance(self) -> Any:
        return self.number(Fraction(1, 10 ** (self.digits + 1)))

    @property
    def agreement(self) -> Any:
        """Halving the step squares the error of a trapezoid rule, so two rules need only agree to this."""
        return self.number(Fraction(1, 10 ** (2 * self.digits // 3)))

    def number(self, value: Fraction | int) -> Any:
        high = float(value)
        return np.longdouble(high) + float(value - Fraction(high))

    def lift(self, values: Any) -> Array:
        return np.asarray(values, dtype=np.longdouble)

    def joined(self, real: Array, imaginary: Array) -> Array:
        return real + 1j * imaginary

    def parts(self, values: Array) -> tuple[Array, Array]:
        return values.real, values.imag

    def exp(self, values: Array) -> Array:
        """For many values at once, each needed only as a double."""
        return np.exp(values.astype(complex if values.dtype.kind == "c" else float))

    def loggamma(self, values: Array) -> Array:
        """Right to about 1e-19 of its size, away from the negative axis."""
        from scipy.special import loggamma

        short = values.astype(complex if values.dtype.kind == "c" else float)
        far, found = abs(short) > _FAR, np.empty_like(values)
        found[~far] = loggamma(short[~far])
        u, inverse = values[far], 1 / short[far]
        series = np.polyval(_STIRLING[::-1], inverse**2) * inverse
        found[far] = (u - 0.5) * np.log(u) - u + (series + math.log(2 * math.pi) / 2)
        return found

    @property
    def pi(self) -> Any:
        return np.pi


class InBalls(Working):
    """Arb's balls, for results that are right to `digits`. Their radii show only the rounding."""

    is_doubles = False

    def __init__(self, digits: int) -> None:
        self.digits = digits

    def active(self) -> AbstractContextManager[None]:
        return arb_precision(math.ceil((self.digits + _SPARE_DIGITS) * math.log2(10)))

    def number(self, value: Fraction | int) -> Any:
        return arb(fmpq(value.numerator, value.denominator))

    def lift(self, values: Any) -> Array:
        return each(_ball, values)

    def joined(self, real: Array, imaginary: Array) -> Array:
        return each(acb, real, imaginary)

    def parts(self, values: Array) -> tuple[Array, Array]:
        return each(lambda value: value.real, values), each(lambda value: value.imag, values)

    def exp(self, values: Array) -> Array:
        return np.exp(values)

    def loggamma(self, values: Array) -> Array:
        return each(lambda value: value.lgamma(), values)

    @property
    def pi(self) -> Any:
        return arb.pi()


IN_DOUBLES = Working()


def each(function: Callable[..., Any], *arrays: Any) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=object)


def _ball(value: Any) -> arb:
    if isinstance(value, np.longdouble):
        return arb(float(value)) + float(value - float(value))
    return arb(value)


def long_doubles(balls: Array) -> Array:
    high = balls.astype(float)
    return high.astype(np.longdouble) + (balls - high).astype(float)


def trapezoid(integrand: Integrand, centre: float, step: float, work: Working, bound: Integrand | None = None) -> Any:
    """The integral over the line of an analytic function whose features the `step` resolves.

    It goes out from the `centre` until the function is negligible, and so is any `bound` on it, which has one peak.
    """
    step = 2.0 ** math.floor(math.log2(step))
    first = round(centre / step) - _BLOCK
    values = integrand(work.lift(step * np.arange(first, first + 2 * _BLOCK + 1)))
    while True:
        size = abs(values).sum()
        ends = np.array([abs(values[:2]).max(), abs(values[-2:]).max()])
        if bound:
            ends = ends + bound(work.lift(step * np.array([first, first + len(values) - 1])))
        left, right = (not end <= work.tolerance * size + _UNDERFLOW * work.is_doubles for end in ends)
        if not (left or right):
            break
        if len(values) > _MOST_NODES * work.digits or not size < math.inf:
            raise NotComputable("its integrand decays too slowly, if at all")
        more = max(_BLOCK, len(values) // 4)
        before, after = np.arange(-more * left, 0), len(values) + np.arange(more * right)
        new = integrand(work.lift(step * (first + np.concatenate([before, after]))))
        values, first = np.concatenate([new[: len(before)], values, new[len(before) :]]), first - len(before)
    if size == 0:
        return size
    kept = np.flatnonzero([not abs(value) < work.tolerance * size / len(values) for value in values])
    start, count = step * (first + kept[0] - 1), kept[-1] - kept[0] + 2
    total, size = values.sum() * step, size * step
    for _ in range(_MOST_HALVINGS):
        middles = integrand(work.lift(start + step * (np.arange(count) + 0.5))).sum() * step
        if abs(middles - total) < work.agreement * size + _UNDERFLOW * work.is_doubles:
            return (total + middles) / 2
        total, step, count = (total + middles) / 2, step / 2, 2 * count
        if count > _MOST_NODES * work.digits:
            break
    raise NotComputable("its quadrature does not settle")
