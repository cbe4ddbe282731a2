"""The region: all the ways in which two classes can move apart as p grows, each given by exponents of p."""

from typing import NamedTuple

import sympy as sp
from gmpy2 import mpq

HALF = mpq(1, 2)
# A quantity that is zero has the exponent -INF. It is so far below any that can be asked for that the two never mix.
INF = mpq(10**6)
LARGEST_MEAN = mpq(8)
QUANTITIES = ("norm_mu", "trace_dC", "trace_dC2")


def vanishes(exponent: mpq) -> bool:
    """Whether this is the exponent of a quantity that is zero."""
    return bool(exponent < -(10**4))


def to_sympy(exponent: mpq) -> sp.Expr:
    if vanishes(-abs(exponent)):
        return sp.oo if exponent > 0 else -sp.oo
    return rational(exponent)


def rational(number: mpq) -> sp.Rational:
    return sp.Rational(int(number.numerator), int(number.denominator))


def to_mpq(number: sp.Rational) -> mpq:
    return mpq(int(number.numerator), int(number.denominator))


class RegionPoint(NamedTuple):
    """Exponents of p in |mu|, |tr dC| and tr dC^2, and in a bound on ||dC||. `scalar`: dC is a multiple of I."""

    mu: mpq
    trace: mpq
    square: mpq
    norm: mpq
    scalar: bool

    @staticmethod
    def of(mu: mpq = -INF, trace: mpq = -INF, square: mpq = -INF) -> "RegionPoint":
        """The point at which each quantity left out is as small as it can be."""
        if vanishes(square) and not vanishes(trace):
            return RegionPoint(mu, trace, 2 * trace - 1, trace - 1, True)
        return RegionPoint(mu, trace, square, min(mpq(0), square / 2), False)

    @staticmethod
    def on_axis(axis: int, exponent: mpq) -> "RegionPoint":
        """The point at which the classes differ in only one of the `QUANTITIES`."""
        return RegionPoint.of(*(exponent if i == axis else -INF for i in range(3)))


class Order(NamedTuple):
    """An order of magnitude, as the powers of p, |mu|, |tr dC|, tr dC^2 and ||dC|| in a product."""

    p: mpq = mpq(0)
    mu: mpq = mpq(0)
    trace: mpq = mpq(0)
    square: mpq = mpq(0)
    norm: mpq = mpq(0)

    def plus(self, other: "Order", times: mpq = 1) -> "Order":
        """This order multiplied by a power of the other."""
        a, b, c, d, e = self
        v, w, x, y, z = other
        return Order(a + times * v, b + times * w, c + times * x, d + times * y, e + times * z)

    def at(self, point: RegionPoint) -> mpq:
        """Its exponent of p at a point of the region."""
        a, b, c, d, e = self
        return a + b * point[0] + c * point[1] + d * point[2] + e * point[3]

    def at_largest_dC(self, mu: mpq) -> mpq:
        """With bounded spectra, |tr dC| and tr dC^2 are at most of order p."""
        return self.p + self.mu * mu + self.trace + self.square


ORDER_ONE = Order()
