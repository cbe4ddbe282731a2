"""Tails of a generalised chi-square to any digits: the contour is chosen in doubles, and summed in Arb."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import acb, arb, fmpq

from ..core.errors import NotComputable
from ..core.exclusive import arb_precision
from .chisquare_contour import Integrand, Path

_MOST_NODES = 400_000
Terms = list[tuple[Fraction, Fraction, Fraction]]


def upper_tail(terms: Terms, s: Fraction, x: Fraction, guide: Integrand, unit: Fraction, digits: int) -> arb:
    """P(X > x), or the density, to `digits`. `guide` is the integrand of X/unit, in doubles.

    X is s Z plus the sum of w chi2(k, lam), for each (w, k, lam) of `terms`.
    """
    c = Fraction(guide.c) / unit
    size = abs(c * x) + sum(k + lam for _, k, lam in terms) + (s * c) ** 2
    lost = 0  # digits that cancel in the sum, which only the sum itself shows
    while lost < 1000:
        depth = (digits + lost + 4) * math.log(10)
        path = _path(guide, depth)
        with arb_precision(int(depth / math.log(2)) + math.ceil(size).bit_length() + 96):
            value, peak = _integral(terms, s, x, c, path, guide.density, depth)
            if value * 10 ** (lost + 3) > peak and value.rel_accuracy_bits() > digits * math.log2(10):
                return value
        lost = 2 * lost + 10
    raise NotComputable("the contour integral cancels to more than 1000 digits")


def _path(guide: Integrand, depth: float) -> Path:
    """Of the contours on which the integrand falls far enough, the one on which it turns least."""
    step, found = 1 / 16, []
    with np.errstate(all="ignore"):
        for path in guide.paths():
            logs = guide.follow(path, step, depth + 5)
            if logs is not None:
                turning = np.abs(np.diff(logs.imag)).max() + step * depth * math.pi / 8 / path.strip
                found.append((turning * len(logs), replace(path, end=step * len(logs))))
    if not found:
        raise NotComputable("the contour integral converges too slowly at this point; ask for fewer digits")
    return min(found, key=lambda pair: pair[0])[1]


def _integral(
    law: Terms, s: Fraction, x: Fraction, c: Fraction, path: Path, density: bool, depth: float
) -> tuple[arb, arb]:
    """The integral, with the step halved until two sums agree, and the size that its peak alone would give it."""
    terms = [(_ball(2 * w * c), _ball(k / 2), _ball(lam * w * c)) for w, k, lam in law]
    drift, normal = _ball(-c * x), _ball((s * c) ** 2 / 2)
    along, up = arb(path.scale * math.sin(path.bend)), arb(path.scale * math.cos(path.bend))
    factor = _ball(c) if density else arb(1)

    def integrand(u: arb) -> arb:
        sinh, cosh = u.sinh_cosh()
        t = acb(1 + along * (cosh - 1), up * sinh)  # in units of c
        logs, rate = acb(0), drift + normal * t
        for y, half_k, pull in terms:
            gap = 1 - y * t
            logs += half_k * gap.log()
            if not pull.is_zero():
                rate += pull / gap
        value = (rate * t - logs).exp() * acb(along * sinh, up * cosh)
        return (value if density else value / t).imag

    count = math.ceil(path.end * (depth + 6) / (2 * math.pi * path.strip))
    step, peak = arb(path.end) / count, integrand(arb(0))
    total = peak / 2 + sum(integrand(step * j) for j in range(1, count + 1))
    while count < _MOST_NODES:
        midpoints = sum(integrand(step * (j + 0.5)) for j in range(count))
        agreed = abs(midpoints - total) * step < peak * arb(-depth).exp()
        total, step, count = total + midpoints, step / 2, 2 * count
        if agreed:
            return factor * total * step / arb.pi(), factor * peak
    raise NotComputable("the contour integral converges too slowly at this point; ask for fewer digits")


def _ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))
