"""The logarithm of one Gamma variable, or of the ratio of two, central or not."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from .mellin import GammaProduct
from .variable import Variable
from .working import IN_DOUBLES, Array, Working, each

# Past these shapes the incomplete Gamma functions of SciPy lose digits, and those of Arb are slow.
_LARGEST_SHAPE, _LARGEST_SHAPE_IN_BALLS = 5000, 100
# The incomplete Beta function magnifies the rounding of an argument near 1 by its first shape.
_MAGNIFIED = 300
_LOG_RANGE = 700
_MOST_TERMS = 200_000


class Single(Variable):
    """The shapes are `a` and, for a ratio, `b`. The first gains a Poisson variable whose mean is `shift`."""

    def __init__(self, a: Fraction, b: Fraction | None = None, shift: Fraction = Fraction(0)) -> None:
        from scipy.special import digamma, zeta

        self.a, self.b, self.shift = a, b, shift
        shape = float(a + shift)
        self.mean = float(digamma(shape) - (digamma(float(b)) if b else 0))
        self.spread = math.sqrt(zeta(2, shape) + float(shift) / shape**2 + (zeta(2, float(b)) if b else 0))
        function = f"incomplete {'Beta' if b else 'Gamma'} function"
        self.method = f"Its tails are Poisson mixtures of {function}s." if shift else f"Its tails are the {function}."

    @cached_property
    def _inverted(self) -> GammaProduct:
        gammas = {(self.a, Fraction(1)): 1} | ({(self.b, Fraction(-1)): 1} if self.b else {})
        return GammaProduct(gammas, centred=False)

    def tail(self, y: Array, side: int, work: Working) -> Array:
        if self.shift:
            return self.shifted(y, side, work.lift([work.number(self.shift)]), work)
        if side == 0:
            return np.exp(self._log_density(work.lift(y), work))
        if work.is_doubles:
            found = self._in_doubles(y.astype(float, copy=False), side)
            doubtful = np.isnan(found) | (abs(y) > _LOG_RANGE)
        else:
            found = each(lambda point: self._in_balls(point, side, work), y)
            doubtful = np.array([value is None or not value.rad() < work.tolerance * value for value in found])
        if doubtful.any():
            found[doubtful] = self._inverted.tail(y[doubtful], side, work)
        return found

    def _in_doubles(self, y: Array, side: int) -> Array:
        from scipy.special import betainc, betaincc, expit, gammainc, gammaincc

        a = float(self.a)
        if not self.b:
            return (gammaincc if side > 0 else gammainc)(a, np.exp(y)) if a <= _LARGEST_SHAPE else y * math.nan
        first, second = (a, float(self.b))[::-side]
        if first < _MAGNIFIED:
            return betainc(first, second, expit(-side * y))
        found, near_one = np.empty_like(y), side * y < 0
        found[near_one] = betaincc(second, first, expit(side * y[near_one]))
        found[~near_one] = betainc(first, second, expit(-side * y[~near_one]))
        return found

    def _in_balls(self, y: Any, side: int, work: Working) -> Any:
        a = work.number(self.a)
        if self.b:
            return (1 / (1 + (side * y).exp())).beta_lower(*(a, work.number(self.b))[::-side], regularized=1)
        if self.a > _LARGEST_SHAPE_IN_BALLS:
            return None
        return (y.exp().gamma_upper if side > 0 else y.exp().gamma_lower)(a, regularized=1)

    def _log_share(self, y: Array) -> Array:
        """log(1/(1 + exp(-y))), without overflow."""
        return (y - abs(y)) / 2 - np.log1p(np.exp(-abs(y)))

    def _log_density(self, y: Array, work: Working) -> Array:
        a, b = work.number(self.a), work.number(self.b or 1)
        own, other, both = work.loggamma(work.lift([a, b, a + b]))
        if not self.b:
            return a * y - np.exp(y) - own
        return a * self._log_share(y) + b * self._log_share(-y) + (both - own - other)

    def shifted(self, y: Array, side: int, shifts: Array, work: Working) -> Array:
        """`tail` with these `shifts` for its own, one for each point or one for all."""
        y, rough = work.lift(y), shifts.astype(float)
        shifts = np.maximum(shifts, 1e-300) if work.is_doubles else shifts
        least, most, widths = rough.min(), rough.max(), 2.4 * math.sqrt(work.digits)
        while True:
            first = max(0, math.floor(least - widths * math.sqrt(least)))
            last = math.ceil(most + widths * (math.sqrt(most) + 1))
            # Points share their terms only while their Poisson weights overlap.
            is_spread = most - least > widths * math.sqrt(least) + 500
            if len(y) > 1 and (is_spread or len(y) * (last - first) > 5 * _MOST_TERMS):
                halves = zip(*(np.array_split(part, 2) for part in np.broadcast_arrays(y, shifts)), strict=True)
                return np.concatenate([self.shifted(points, side, own, work) for points, own in halves])
            if last - first > _MOST_TERMS:
                raise NotComputable(f"a noncentrality of {2 * most:.3g} needs more than {_MOST_TERMS:,} terms here")
            weights, values = self._terms(y, side, shifts, range(first, last + 1), work)
            terms = weights * values
            total = terms.sum(axis=1)
            # The terms have one peak. If all underflow, it may still lie outside, unless the weights underflow too.
            ends = [-1, 0] if first else [-1]
            if all(((terms[:, k] < total * work.tolerance) | (weights[:, k] == 0)).all() for k in ends):
                return total
            widths *= 2

    def _terms(self, y: Array, side: int, shifts: Array, counts: range, work: Working) -> tuple[Array, Array]:
        """The Poisson weights, and the central tails, each of which is its neighbour plus a positive term."""
        j = work.lift(np.array(counts, dtype=float))
        weights = work.exp(np.outer(np.log(shifts), j) - shifts[:, None] - work.loggamma(j + 1))
        start, shapes = Single(self.a + counts[0], self.b), j + work.number(self.a)
        growth = (work.loggamma(shapes + work.number(self.b)) if self.b else 0) - work.loggamma(shapes)
        logs = np.outer(self._log_share(y) if self.b else y, j - j[0]) + (growth - growth[0])
        densities = work.exp(logs + start._log_density(y, work)[:, None])
        if side == 0:
            return weights, densities
        steps = densities[:, :-1] / shapes[:-1].astype(densities.dtype)
        edge = (start if side > 0 else Single(self.a + counts[-1], self.b)).tail(y, side, work)
        return weights, np.cumsum(np.column_stack([edge, steps[:, ::side]]), axis=1)[:, ::side]

    def quantiles(self, levels: Array, side: int) -> Array:
        """SciPy's inverse, where one step of Newton's method confirms it."""
        from scipy.special import betaincinv, gammainccinv, gammaincinv, logit

        if self.shift:
            return super().quantiles(levels, side)
        a, short = float(self.a), levels.astype(float)
        if self.b:
            y = -side * logit(betaincinv(*(a, float(self.b))[::-side], short))
        else:
            y = np.log((gammainccinv if side > 0 else gammaincinv)(a, short))
        y = np.where(np.isfinite(y), y, self.mean)
        tail, density = self.tail_and_density(y, side, IN_DOUBLES)
        gap = np.log(tail / short)
        found = y + side * gap * tail / density
        if (doubtful := ~(abs(gap) < 1e-8)).any():
            found[doubtful] = super().quantiles(levels[doubtful], side)
        return found
