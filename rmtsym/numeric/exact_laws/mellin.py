"""The logarithm of a product of Gamma and Beta variables, by inverting its moment generating function.

With K(s) the logarithm of that function, P(Y > y) is the integral of exp(K(s) - s y)/(2 pi i s) up a line with
Re s > 0. Through the saddle point nothing cancels, however small the tail. Every pole is real, so the line may be bent
into a hyperbola on which the integrand dies out quickly.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from ...core.errors import NotComputable
from .variable import Variable
from .working import IN_DOUBLES, Array, InBalls, Working, each, long_doubles

# The slopes of the asymptotes. A steeper bend would spoil the decay of a nearly normal law.
_BENDS = np.array([0, -0.40625, 0.40625])
# Nearby points share a contour, within this many standard deviations of the tilted law.
_SHARED = 3
_MOST_CANCELLATION = 300
_UNDERFLOW = -760
_PROBES = 14


class GammaProduct(Variable):
    """y + `centre` has the generating function prod (Gamma(a + w s)/Gamma(a))^m, for `gammas` {(a, w): m}."""

    integrals = 1
    method = (
        "The moments of the product are ratios of Gamma functions. Its tails are their inverse Mellin transform, "
        "summed by the trapezoid rule on a contour through the saddle point, and confirmed at half the step."
    )

    def __init__(self, gammas: Mapping[tuple[Fraction, Fraction], int], centred: bool = True) -> None:
        from scipy.special import digamma

        self._exact = [(a, w, m) for (a, w), m in gammas.items() if m]
        self._long = [np.array([IN_DOUBLES.number(row[k]) for row in self._exact]) for k in range(3)]
        a, w, m = self._short = [column.astype(float) for column in self._long]
        poles = -a[m > 0] / w[m > 0]
        self._poles = {1: poles[poles > 0].min(initial=math.inf), -1: poles[poles < 0].max(initial=-math.inf)}
        weights: dict[Fraction, int] = {}
        for _, weight, count in self._exact:
            weights[weight] = weights.get(weight, 0) + count
        if sum(weight * count for weight, count in weights.items()) == 0 and abs(np.sign(w).sum()) == len(w):
            # The Gamma functions balance, so y is bounded. By Stirling's formula, this centre puts the bound at 0.
            self.sign = -int(np.sign(w[0]))
            self.centre = sp.Add(*(count * sp.S(weight) * sp.log(abs(weight)) for weight, count in weights.items()))
        else:
            self.centre = sp.Rational(float((m * w) @ digamma(a)) if centred else 0)
        self._centre = IN_DOUBLES.number(Fraction(str(self.centre.evalf(25))))
        self.mean, variance = self._slopes(0.0, 0.0, 1.0)
        self.spread = math.sqrt(variance)

    def _lost_digits(self, reach: float) -> int:
        """Those that the sum of the log-Gammas may lose, for |s| up to `reach`."""
        a, w, m = self._short
        u = a + abs(w) * reach
        return math.ceil(math.log10(u.max() * math.log(u.max() + 3)) + math.log10(m @ m) / 2)

    def _slopes(self, s: float, y: float, unit: float) -> tuple[float, float]:
        """The first two derivatives of K(s) - s y in s/`unit`, to a few digits."""
        from scipy.special import digamma, zeta

        a, w, m = self._short
        if (lost := self._lost_digits(abs(s))) < 12:
            first = (m * w) @ digamma(a + w * s) - float(self._centre)
            return unit * (first - y), unit * unit * float((m * w * w) @ zeta(2, a + w * s))
        work = InBalls(lost)
        with work.active():
            a, w, m, centre = self._parameters(work)
            first, second = (np.array([acb(u).polygamma(k).real for u in a + w * s]) for k in (0, 1))
            return float(((m * w) @ first - centre - y) * unit), float((m * w * w) @ second * unit * unit)

    def _parameters(self, work: Working) -> list[Any]:
        if work.is_doubles:
            return [*self._long, self._centre]
        columns = [np.array([work.number(row[k]) for row in self._exact]) for k in range(3)]
        return [*columns, arb(str(self.centre.evalf(work.digits + 20)))]

    def _exponent(self, s: Array, y: Any, work: Working) -> Array:
        """K(s) - s y."""
        lost = self._lost_digits(float(max(abs(s))))
        if lost > (19 if np.finfo(np.longdouble).eps < 1e-18 else 16) - 12:
            finer = InBalls(work.digits + lost)
            with finer.active():
                # The log-Gammas cancel, and their radii would not: the nodes are taken as exact.
                nodes = each(lambda node: node.mid(), finer.joined(*map(finer.lift, work.parts(s))))
                found = self._summed(nodes, finer.lift([y])[0], finer)
                return work.joined(*map(long_doubles, finer.parts(found))) if work.is_doubles else found
        return self._summed(s, y, work)

    def _summed(self, s: Array, y: Any, work: Working) -> Array:
        a, w, m, centre = self._parameters(work)
        origin = work.loggamma(a)
        blocks = np.array_split(s, 1 + len(s) * len(a) // 10**5)
        sums = [((work.loggamma(a + w * block[:, None]) - origin) * m).sum(axis=1) for block in blocks]
        return np.concatenate(sums) - s * (centre + y)

    def _saddle(self, y: float, side: int) -> tuple[float, float] | None:
        """Its place on that side of 0, and its width. None if it is out of range."""
        from scipy.optimize import brentq

        pole = abs(self._poles[side])

        def place(v: float) -> float:
            return side / (self.spread * math.exp(-v) + 1 / pole)

        def slope(v: float) -> float:
            return math.asinh(min(self._slopes(place(v), y, place(v))[0], 1e300) - 1)

        limit = min(690 + math.log(self.spread), 30 + math.log(self.spread * pole))
        low, high = -3.0, 1.0
        while slope(low) > 0:
            low *= 2
        while slope(high) < 0:
            if high >= limit:
                return None
            low, high = high, min(2 * high, limit)
        s = place(brentq(slope, low, high, xtol=1e-6))
        return s, abs(s) / math.sqrt(1 + self._slopes(s, y, s)[1])

    def tail(self, y: Array, side: int, work: Working) -> Array:
        return self.tail_and_density(y, side, work)[side == 0]

    def tail_and_density(self, y: Array, side: int, work: Working) -> tuple[Array, Array]:
        y = work.lift(y)
        rough, found = y.astype(float), work.lift(np.zeros((2, len(y))))
        for outward in (1, -1):
            chosen = (rough >= self.mean) == (outward > 0)
            pending = np.flatnonzero(chosen & np.isfinite(rough) & (not self.sign or self.sign * rough > 0))
            pending = pending[np.argsort(outward * rough[pending])]
            while len(pending):
                if (saddle := self._saddle(rough[pending[0]], outward)) is None:
                    if not work.is_doubles:
                        raise NotComputable("this point is too far in the tail")
                    break
                near = pending[abs(rough[pending] - rough[pending[0]]) * saddle[1] <= _SHARED][:2000]
                if (result := self._on_contour(y[near], *saddle, work)) is None:
                    break
                values, settled = result
                found[:, near[settled]] = values[:, settled]
                pending = np.concatenate([near[~settled], pending[len(near) :]])
            if outward != side:
                found[0, chosen] = 1 - found[0, chosen]
        return found[0], found[1]

    def _on_contour(self, y: Array, saddle: float, width: float, work: Working) -> tuple[Array, Array] | None:
        """The smaller tail and the density, and where both are settled, as they are at y[0]. None on underflow."""

        def path(t: Array, bend: Any) -> tuple[Array, Array]:
            sinh, cosh = np.sinh(t), np.cosh(t)
            return work.joined(bend * (cosh - 1), sinh) * width, work.joined(bend * sinh, cosh)

        [top] = work.parts(self._exponent(work.joined(work.lift([saddle]), work.lift([0.0])), y[0], work))[0]
        if work.is_doubles and top + max(0, math.log(abs(saddle))) < _UNDERFLOW:
            return None
        # The bend on which the integrand first becomes negligible, without rising on the way.
        heights, floor = np.zeros((3, 0)), -(work.digits + 3) * math.log(10)
        while not (ended := (heights < floor) & (np.maximum.accumulate(heights, axis=1) < 3)).any():
            if heights.shape[1] > 12 * work.digits:
                raise NotComputable("the density is singular at this point")
            t = (heights.shape[1] + 1 + np.arange(_PROBES)) / 2
            steps = path(work.lift(t), _BENDS[:, None])[0].ravel()
            real = work.parts(self._exponent(steps + saddle, y[0], work))[0] - top
            heights = np.hstack([heights, real.astype(float).reshape(3, -1) + t])
        last, bend = np.argwhere(ended.T)[0]
        length, rate = (last + 1 + (len(y) > 1)) / 2, 2 * math.ceil(work.digits * 0.7)
        for _ in range(6):
            steps, slopes = path(work.lift(np.arange(int(length * rate) + 1)) / rate, _BENDS[bend])
            heads = np.exp(self._exponent(steps + saddle, y[0], work) - top) * slopes
            heads[0] /= 2
            shifts = work.exp(-np.outer(y - y[0], steps))
            sums, settled = [], np.ones(len(y), dtype=bool)
            for weights in (heads * (abs(saddle) / (steps + saddle)), heads):
                terms = work.parts(shifts * weights.astype(shifts.dtype))[1]
                sums.append(total := terms.sum(axis=1))
                settled &= abs(total - 2 * terms[:, ::2].sum(axis=1)) < abs(total) * work.agreement
                settled &= abs(shifts[:, -1] * weights[-1]) < abs(total) * (10 * work.tolerance)
                settled &= abs(terms).sum(axis=1) < abs(total) * _MOST_CANCELLATION
            if settled[0]:
                scale = np.exp(top - saddle * (y - y[0])) * width / (work.pi * rate)
                return np.array([scale * sums[0] / saddle, scale * sums[1]]), settled
            rate *= 2
        raise NotComputable("the inverse Mellin transform does not settle at this point")
