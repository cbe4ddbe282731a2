"""The region of exponents, and orders of magnitude that are linear on it."""

from typing import NamedTuple

import sympy as sp
from gmpy2 import mpq

HALF = mpq(1, 2)
# A quantity that is zero gets this exponent. It is so far below any that can be asked for that the two never mix.
ZERO = mpq(-(10**6))
LARGEST_MEAN = mpq(8)
QUANTITIES = ("norm_mu", "trace_dC", "trace_dC2")


def vanishes(exponent: mpq) -> bool:
    return bool(exponent < -(10**4))


def to_sympy(exponent: mpq) -> sp.Expr:
    if vanishes(-abs(exponent)):
        return sp.oo if exponent > 0 else -sp.oo
    return rational(exponent)


def rational(number: mpq) -> sp.Rational:
    return sp.Rational(int(number.numerator), int(number.denominator))


def from_sympy(number: sp.Rational) -> mpq:
    return mpq(int(number.p), int(number.q))


class Point(NamedTuple):
    """Exponents of p in |mu|, |tr dC| and tr dC^2, and in a bound on ||dC||. `scalar`: dC is a multiple of I."""

    mu: mpq
    trace: mpq
    square: mpq
    norm: mpq
    scalar: bool

    @staticmethod
    def of(mu: mpq = ZERO, trace: mpq = ZERO, square: mpq = ZERO) -> "Point":
        """The point at which each quantity left out is as small as it can be."""
        if vanishes(square) and not vanishes(trace):
            return Point(mu, trace, 2 * trace - 1, trace - 1, True)
        return Point(mu, trace, square, min(mpq(0), square / 2), False)

    @staticmethod
    def on_axis(axis: int, exponent: mpq) -> "Point":
        return Point.of(*(exponent if i == axis else ZERO for i in range(3)))


class Order(NamedTuple):
    """The powers of p, |mu|, |tr dC|, tr dC^2 and ||dC|| in a bound."""

    p: mpq = mpq(0)
    mu: mpq = mpq(0)
    trace: mpq = mpq(0)
    square: mpq = mpq(0)
    norm: mpq = mpq(0)

    def plus(self, other: "Order", times: mpq = 1) -> "Order":
        """The order of this bound multiplied by a power of the other."""
        a, b, c, d, e = self
        v, w, x, y, z = other
        return Order(a + times * v, b + times * w, c + times * x, d + times * y, e + times * z)

    def at(self, point: Point) -> mpq:
        a, b, c, d, e = self
        return a + b * point[0] + c * point[1] + d * point[2] + e * point[3]

    @property
    def gaps(self) -> mpq:
        """The degree in dC."""
        return self.trace + 2 * self.square + self.norm


ONE = Order()
