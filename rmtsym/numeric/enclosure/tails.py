"""The distribution function of every continuous law, and its partial moments, in closed form."""

from collections.abc import Callable
from functools import reduce

import sympy as sp
from flint import arb, ctx

from ...core.laws import Continuous
from .balls import Balls


class Tails:
    """The mean of ``t**order`` over intervals, for t drawn from `law`. Order 0 gives probabilities."""

    def __init__(self, law: Continuous, order: sp.Expr, balls: Balls) -> None:
        self._family, self._rising = law.family, bool(law.power > 0)
        self._a, self._b = balls.convert(law.parameters[0]), balls.convert(law.parameters[-1])
        self._scale, self._root = balls.convert(law.scale), balls.convert(1 / law.power)
        self._order, self._factor = balls.convert(order * law.power), balls.convert(law.scale**order)
        self._known: dict[tuple[arb, bool], arb] = {}

    def between(self, lower: arb, upper: arb, from_above: bool) -> arb:
        """The ends are exact, and may be 0 and infinity. A small mass is best taken from the tail that it lies in."""
        near, far = (lower, upper) if from_above else (upper, lower)
        return self._factor * (self._tail(near, from_above) - self._tail(far, from_above))

    def _tail(self, point: arb, above: bool) -> arb:
        upwards = above == self._rising
        if point.is_zero() or point == arb.pos_inf():
            return self._base_tail(arb(0) if point.is_zero() == self._rising else arb.pos_inf(), upwards)
        if (point, above) not in self._known:
            x = (point / self._scale) ** self._root
            if not (x.is_finite() and x > 0):
                return arb.nan()
            # A tail is monotone, and x may straddle an end of the support.
            ends = [x] if x.is_exact() else [x.lower(), x.upper()]
            self._known[point, above] = reduce(arb.union, [self._base_tail(end, upwards) for end in ends])
        return self._known[point, above]

    def _base_tail(self, x: arb, above: bool) -> arb:
        """E[X**j; X > x] or E[X**j; X < x], for the family's own variable X."""
        a, b, j = self._a, self._b, self._order
        infinite = not x.is_finite()
        match self._family:
            case "gamma":
                share = arb(infinite != above) if infinite or x.is_zero() else _gamma_share(x, a + j, above)
                return ((a + j).lgamma() - a.lgamma()).exp() * share
            case "student":
                # X**2/(a + X**2) has the law beta(1/2, a/2).
                rest = arb(0) if infinite else a / (a + x * x)
                share = arb(1) if infinite else x * x / (a + x * x)
                return a ** (j / 2) * _beta_tail(
                    share, rest, (1 + j) / 2, (a - j) / 2, above, _log_beta(arb(0.5), a / 2)
                )
            case "beta":
                x = x if x < 1 else arb(1)
                return _beta_tail(x, 1 - x, a + j, b, above, _log_beta(a, b))
            case "lognormal":
                if infinite or x.is_zero():
                    share = arb(infinite != above)
                else:
                    score = (x.log() - a - j * b * b) / (b * arb(2).sqrt())
                    share = (score if above else -score).erfc() / 2
                return (j * a + j * j * b * b / 2).exp() * share
            case "pareto":
                share = arb(0) if infinite else x.max(arb(1)) ** (j - a)
                return a / (a - j) * (share if above else 1 - share)
        x = b if infinite else x.max(a).min(b)
        start, stop = (x, b) if above else (a, x)
        return (stop ** (j + 1) - start ** (j + 1)) / ((j + 1) * (b - a))


def _log_beta(a: arb, b: arb) -> arb:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def _beta_tail(x: arb, rest: arb, a: arb, b: arb, above: bool, log_divisor: arb) -> arb:
    """An incomplete beta integral, from x up to 1 = x + rest or down to 0, divided by exp(log_divisor)."""
    if above:
        x, rest, a, b = rest, x, b, a
    if x.is_zero() or rest.is_zero():
        share = arb(rest.is_zero())
    elif x * (a + b + 2) < a + 1:
        share = _beta_share(x, rest, a, b)
    else:
        share = 1 - _beta_share(rest, x, b, a)
    return (_log_beta(a, b) - log_divisor).exp() * share


# Arb's own incomplete gamma and beta functions can take seconds, and lose every digit, once a shape is in the hundreds.


def _beta_share(x: arb, rest: arb, a: arb, b: arb) -> arb:
    """P(X < x) for the law beta(a, b)."""
    first = (a * x.log() + b * rest.log() - _log_beta(a, b)).exp() / a
    return first * _series(lambda k: x * (a + b + k) / (a + 1 + k), x)


def _gamma_share(x: arb, a: arb, above: bool) -> arb:
    """P(X > x) or P(X < x) for the law gamma(a)."""
    height = (a * x.log() - x - a.lgamma()).exp()
    known = [arb(0).union(arb(1))]
    if x < a + ctx.prec:
        below = height / a * _series(lambda k: x / (a + 1 + k), arb(0))
        known.append(1 - below if above else below)
    if x > a:
        # Beyond x, the logarithm of the density falls at least at this rate.
        beyond = (height / x / (1 - (a - 1).max(arb(0)) / x)).union(arb(0))
        known.append(beyond if above else 1 - beyond)
    return min(known, key=arb.rad)


def _series(ratio: Callable[[int], arb], limit: arb) -> arb:
    """1 + r(0) + r(0) r(1) + ..., for positive ratios that move monotonically to `limit`."""
    total, term, negligible = arb(0), arb(1), arb((1, -ctx.prec))
    for k in range(3 * ctx.prec):
        total, term = total + term, term * ratio(k)
        if term < negligible * total:
            break
    # What is left is at most a geometric series.
    room = 1 - ratio(k + 1).max(limit)
    return total + term.union(term / room) if room > 0 else arb.nan()
