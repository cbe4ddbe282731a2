"""The Hastings-McLeod solution of q'' = s q + 2 q^3, which is Ai(s) at +oo, and the laws that its integrals give.

It is continued leftwards by Taylor series, from where the cubic term is below rounding. Arb serves for its speed only:
radii are dropped at each step.
"""

import math
from bisect import bisect_left
from operator import mul
from typing import Any, NamedTuple

import gmpy2
from flint import arb, arb_poly

from ...core.exclusive import arb_precision

_GUARD = 30  # nats


class Integrals(NamedTuple):
    """q(s), and the integrals over x > s of q^2, of (x - s) q^2 and of q. Each is a number or a Taylor series."""

    q: Any
    u: Any
    v: Any
    w: Any


class LogLaw(NamedTuple):
    """-log F, and F'/F. Neither cancels in a tail."""

    depth: Any
    rate: Any


def lost_nats(lowest: float) -> float:
    """Where q is near sqrt(-s/2), an error grows leftwards at the rate sqrt(-2s)."""
    return math.sqrt(8) / 3 * max(-lowest, 0) ** 1.5


class HastingsMcLeod:
    """The solution on s >= `lowest`, to `digits` digits. Its numbers are worked on at the precision `bits`."""

    def __init__(self, digits: int, lowest: int) -> None:
        wanted = digits * math.log(10) + _GUARD
        nats = wanted + lost_nats(lowest)
        self.bits = math.ceil(nats / math.log(2))
        # The asymptotic series for the integral of Ai has the error exp(-2 s^(3/2)/3).
        self.knots, self._pieces = [float(math.ceil((1.5 * nats) ** (2 / 3)))], list[Integrals]()
        with arb_precision(self.bits):
            state, slope = _airy(arb(self.knots[0]), self.bits)
            while (s := self.knots[-1]) > lowest:
                # The poles of q fill sectors round the imaginary axis, and come no nearer to the real one than 2.
                step = min(max(1, int(abs(s) / 3)) / 2, s - lowest)
                piece = _taylor(s, step, state, slope, self.bits - int(lost_nats(s) / math.log(2)))
                state = Integrals(*(series(1).mid() for series in piece))
                slope = (-piece.q.derivative()(1) / step).mid()
                self.knots.append(s - step)
                self._pieces.append(piece)

    def at(self, s: arb) -> Integrals:
        if s >= self.knots[0]:
            return _airy(s, self.bits)[0]
        index = max(bisect_left(self.knots, -float(s), key=lambda knot: -knot), 1) - 1
        offset = (self.knots[index] - s) / (self.knots[index] - self.knots[index + 1])
        return Integrals(*(series(offset) for series in self._pieces[index]))


def log_law(beta: int, at: Integrals) -> LogLaw:
    """F2 = exp(-v), F1 = exp(-(v + w)/2), and F4(s/sqrt(2)) = exp(-v/2) cosh(w/2). The rate is in s."""
    q, u, v, w = at
    if beta == 2:
        return LogLaw(v, u)
    if beta == 1:
        return LogLaw((v + w) / 2, (u + q) / 2)
    return LogLaw(v / 2 - (2 * (w / 4).sinh() ** 2).log1p(), (u - q * (w / 2).tanh()) / 2)


def _airy(s: arb, bits: int) -> tuple[Integrals, arb]:
    """The integrals and q' where q = Ai. Since Ai = Ai''/s, integration by parts gives a series for w."""
    value, slope = s.airy_ai(), s.airy_ai(derivative=1)
    w, factor, k = arb(0), 1 / s, 0
    while factor * s > arb(2) ** -bits and k * k < s**3:
        w -= factor * (slope + (k + 1) * value / s)
        factor, k = factor * (k + 1) * (k + 2) / s**3, k + 3
    u = slope**2 - s * value**2
    return Integrals(value, u, -(2 * s * u + value * slope) / 3, w), slope


def _taylor(s: float, step: float, start: Integrals, slope: arb, bits: int) -> Integrals:
    """The series in t, for the point s - t step. Both s and `step` are halves of whole numbers.

    The recurrence is for r = q/q(s), in fixed point: its terms get shorter as they fall, and the series ends at 0.
    They are rounded towards 0, since a term that stayed at -1 would feed the products for ever.
    """

    def fixed(number: arb) -> Any:
        return gmpy2.mpz(int((number * 2**bits).mid().floor().unique_fmpz()))

    r, square, size = [gmpy2.mpz(2) ** bits, fixed(-step * slope / start.q)], list[Any](), fixed(2 * start.q**2)
    place, length = int(2 * s), int(2 * step)
    while max(map(abs, r[-3:])) > 16:
        n = len(r) - 2
        half = 2 * sum(map(mul, r[: (n + 1) // 2], r[n::-1]))
        square.append(gmpy2.t_div_2exp(size * (half if n % 2 else half + r[n // 2] ** 2), 2 * bits))
        second = place * r[n] - (length * r[n - 1] if n else 0) + (sum(map(mul, square, r[n::-1])) >> bits - 1)
        r.append(gmpy2.t_div(length**2 * second, 8 * (n + 1) * (n + 2)))
    q = arb_poly(list(map(int, r))) * (start.q / 2**bits)
    u = start.u + step * (q * q).truncate(len(r)).integral()
    return Integrals(q, u, start.v + step * u.integral(), start.w + step * q.integral())
