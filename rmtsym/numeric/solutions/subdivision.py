"""The roots of a formula in a positive variable, counted in interval arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...core.arithmetic import DOUBLES
from .intervals import Interval

LEAST, GREATEST = 1e-300, 1e300
# Places are moved off the round numbers, at which roots and poles tend to lie.
OFFSET = 1.0137281
_EXPONENTS = np.array([-100, -30, -10, -4, -2, -1, 0, 1, 2, 4, 10, 30, 100])
_NARROWEST = 1e-10
_PARTS = 4

Enclose = Callable[[Interval], Interval]
Span = tuple[float, float]


@dataclass
class Subdivision:
    """Each of `roots` holds exactly one, and there is none outside those and the `undecided` spans."""

    roots: list[Span] = field(default_factory=list)
    undecided: list[Span] = field(default_factory=list)


def subdivided(value: Enclose, slope: Enclose, top: float, budget: int, enough: float = 2) -> Subdivision:
    """Of the span up to `top`, until about `budget` boxes are spent or `enough` roots are found.

    A box is dropped if the formula cannot vanish on it. If the formula is bounded there and its slope has one sign,
    the signs at its ends decide. Any other box is cut up.
    """
    inner = OFFSET * 10.0**_EXPONENTS
    edges = np.array([LEAST, *inner[inner < top / 2], top])
    lower, upper, found = edges[:-1], edges[1:], Subdivision()
    with DOUBLES.active():
        while lower.size and len(found.roots) < enough:
            budget -= lower.size
            values = value(Interval(lower, upper))
            kept = values.may_vanish
            lower, upper, is_bounded = lower[kept], upper[kept], values.is_finite[kept]
            if not lower.size:
                break
            slopes, width = slope(Interval(lower, upper)), Interval.rounded(0 * lower, upper - lower)
            ends = value(Interval(np.r_[lower, upper], np.r_[lower, upper]))
            first, last = ends.map(lambda end: end[: len(end) // 2]), ends.map(lambda end: end[len(end) // 2 :])
            is_smooth = is_bounded & slopes.is_finite & first.is_finite & last.is_finite
            is_monotone = is_smooth & (slopes.sign * first.sign * last.sign != 0)
            # The mean value theorem does not suffer when the variable occurs several times.
            is_clear = is_smooth & (((first + slopes * width).sign != 0) | ((last + -slopes * width).sign != 0))
            found.roots += _spans(lower, upper, is_monotone & (first.sign != last.sign))
            is_open = ~(is_monotone | is_clear)
            is_noise = first.may_vanish & last.may_vanish
            is_cut = is_open & ~is_noise & (upper - lower > _NARROWEST * upper)
            # Far tails, where terms nearly cancel, must not use up the work that ordinary numbers need.
            order = np.flatnonzero(is_cut)[np.argsort(abs(np.log(lower) + np.log(upper))[is_cut])]
            is_cut[order[max(0, budget // (4 * _PARTS)) :]] = False
            found.undecided += _spans(lower, upper, is_open & ~is_cut)
            if not is_cut.any():
                break
            cuts = np.geomspace(lower[is_cut], upper[is_cut], _PARTS + 1)
            lower, upper = cuts[:-1].ravel(), cuts[1:].ravel()
    return found


def _spans(lower: np.ndarray, upper: np.ndarray, chosen: np.ndarray) -> list[Span]:
    return list(zip(lower[chosen].tolist(), upper[chosen].tolist(), strict=True))


def merged(spans: list[Span]) -> list[Span]:
    """With neighbours joined."""
    joined: list[Span] = []
    for lower, upper in sorted(spans):
        joined.append((joined.pop()[0] if joined and joined[-1][1] >= lower else lower, upper))
    return joined
