"""The chance that each of k Gaussian scores is the largest, to any precision, by a recursion over their ties.

Let P_S be the chance that the scores in the set S are the largest, given that they are equal. Move the mean along a
ray, m + t v. Given the tie, score j exceeds it by a Gaussian variable, whose mean is h_j(t) deviations, and

    dP_S/dt = - sum over j outside S of h_j' phi(h_j) P_{S + j}.

Each h_j is linear in t, so P_S ends at 0 or 1. The system is triangular: one cumulative integral for each set gives
all k orthant probabilities at once, at a cost of k 2^k in place of a quadrature in k - 1 dimensions.
"""

import math
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from ...core.arithmetic import DOUBLES, Arithmetic

MOST_SCORES = 12
# Scores are dependent if their covariance has an eigenvalue below this share of the largest.
_DEPENDENT = 3e-11
# The change of any h_j over one panel.
_STEP = 4.0
# The most values of all the P_S together, in doubles and to any digits.
_WORK, _PRECISE_WORK = 2e7, 1.5e6


class Contest(NamedTuple):
    """`flows[a, e]` is the density of a tie for the lead between a and e: the slope of a's chance in e's mean is
    minus that."""

    chances: Any
    flows: Any


class _Level(NamedTuple):
    """The sets of one size, with a column for each score outside a set: h(0), h', and the row of the larger set."""

    starts: Any
    slopes: Any
    larger: np.ndarray
    deviations: Any


def contest(mean: Any, covariance: Any, numbers: Arithmetic = DOUBLES) -> Contest | None:
    """None if there are too many scores in the race, or they are so nearly dependent that the work is too great."""
    zero = numbers.convert(0)
    chances, flows = np.full(len(mean), zero), np.full(covariance.shape, zero)
    if (covariance := _regular(covariance, numbers)) is None:
        return None
    best = int(np.argmax(mean))
    variances = np.diag(covariance) + covariance[best, best] - 2 * covariance[best]
    others = np.delete(np.arange(len(mean)), best)
    gaps = ((mean[best] - mean[others]) ** 2 / variances[others]).astype(float)
    # A score whose chance to pass the best is lost in the rounding of another's takes no part. Digits are relative.
    reach = 2 * math.log(10) * numbers.digits
    racing = np.append(best, others[gaps < min(gaps.min() + reach, 1400)] if numbers is DOUBLES else others)
    if len(racing) > MOST_SCORES:
        return None
    if len(racing) > 1:
        levels = _levels(mean[racing], covariance[np.ix_(racing, racing)], numbers)
        if (found := _integrated(levels, reach, gaps.min() ** 0.5, numbers)) is None:
            return None
        chances[racing], flows[np.ix_(racing, racing)] = found
    chances[best] = zero
    if numbers is DOUBLES:
        chances[chances < 1e-14 * chances.sum()] = 0
    chances[best] = 1 - chances.sum()
    return Contest(chances, flows)


def _regular(covariance: Any, numbers: Arithmetic) -> Any:
    """With a little noise on scores that are dependent. A chance moves by the variance of that noise, which doubles
    can bear and further digits cannot."""
    centred = covariance - covariance.mean(axis=0)
    centred = centred - centred.mean(axis=1)[:, None]
    levels = numbers.eigh(centred)[0]
    if levels[-2] > (floor := levels[0] * _DEPENDENT):
        return centred
    return centred + floor * np.eye(len(levels)) if numbers is DOUBLES else None


def _levels(mean: Any, covariance: Any, numbers: Arithmetic) -> list[_Level]:
    """The ray raises the first score. The others move a little too, at unrelated speeds, so that no h' vanishes."""
    k = len(mean)
    speeds = np.append(1, (np.exp(np.sqrt(np.arange(2, k + 1))) % 1 - 0.5) / 4)
    rays, covariances = np.array([[mean, numbers.lift(speeds) * numbers.sqrt(covariance[0, 0])]]).mT, covariance[None]
    rays, covariances, levels = rays.repeat(k, axis=0), covariances.repeat(k, axis=0), []
    for first, outside, larger, parents, added in _sets(k):
        rows = np.arange(len(first))[:, None]
        # The covariances of each score's excess over the tie with all scores, and its own mean and variance.
        links = covariances[rows, outside] - covariances[rows, first[:, None]]
        excess = rays[rows, outside] - rays[rows, first[:, None]]
        slots = np.arange(outside.shape[1])
        variances = links[rows, slots, outside] - links[rows, slots, first[:, None]]
        deviations = numbers.sqrt(abs(variances))
        levels.append(_Level(excess[..., 0] / deviations, excess[..., 1] / deviations, larger, deviations))
        link = links[parents, added]
        regression = (link / variances[parents, added, None])[..., None]
        rays = rays[parents] - regression * excess[parents, added][:, None]
        covariances = covariances[parents] - regression * link[:, None]
    return levels


@cache
def _sets(k: int) -> list[tuple[np.ndarray, ...]]:
    """For the sets of each size: a member, the scores outside, and the row of the set with each of those added. Then
    for each set of the next size, one row and column that lead to it."""
    found: list[tuple[np.ndarray, ...]] = []
    for size in range(1, k):
        sets = list(combinations(range(k), size))
        rows = {each: row for row, each in enumerate(combinations(range(k), size + 1))}
        outside = [[j for j in range(k) if j not in each] for each in sets]
        larger = np.array([[rows[tuple(sorted((*s, j)))] for j in js] for s, js in zip(sets, outside, strict=True)])
        ways = np.divmod(np.unique(larger, return_index=True)[1], k - size)
        found.append((np.array(sets)[:, 0], np.array(outside), larger, *ways))
    return found


def _integrated(levels: list[_Level], reach: float, lead: float, numbers: Arithmetic) -> tuple[Any, Any] | None:
    """The first score is ahead of its closest rival by `lead` deviations."""
    windows = [_windows(level, reach, np.inf if level is levels[0] else lead) for level in levels]
    nodes, to_end = _panel(numbers)
    work = _WORK if numbers is DOUBLES else _PRECISE_WORK
    sets = sum(len(level.starts) for level in levels)
    edges = _edges(np.hstack([each.reshape(3, -1) for each in windows]), work / len(nodes) / sets)
    if edges is None:
        return None
    ends = numbers.lift(edges)
    halves = np.diff(ends) / 2
    times = ends[:-1, None] + halves[:, None] * (nodes + 1)
    zero, one, root = numbers.convert(0), numbers.convert(1), numbers.sqrt(numbers.convert(2 * sp.pi))
    chances = np.full((1, *times.shape), one)
    for level, (begin, end, _) in zip(levels[::-1], windows[::-1], strict=True):
        larger, flux = chances, np.full((len(begin), *times.shape), zero)
        active = (begin[..., None] < edges[1:]) & (end[..., None] > edges[:-1])
        for j in range(begin.shape[1]):
            s, panel = np.nonzero(active[:, j])
            h = level.starts[s, j, None] + level.slopes[s, j, None] * times[panel]
            weights = (level.slopes[s, j] * halves[panel] / root)[:, None]
            flux[s, panel] += weights * numbers.exp(h * h / -2) * larger[level.larger[s, j], panel]
        if (used := active.any(axis=1)).any():
            flux[used] = numbers.product(flux[used], to_end)
        last = np.where((level.slopes < 0).all(axis=1), one, zero)
        beyond = np.cumsum(np.column_stack([last, flux[:, :0:-1, 0]]), axis=1)[:, ::-1]
        chances = flux + beyond[..., None]
    pairs, k = levels[0], len(chances)
    flows = np.full((k, k), zero)
    density = numbers.exp(pairs.starts**2 / -2) / (root * pairs.deviations)
    flows[~np.eye(k, dtype=bool)] = (density * larger[pairs.larger, 0, 0]).ravel()
    return chances[:, 0, 0], flows


def _windows(level: _Level, reach: float, deepest: float) -> np.ndarray:
    """The times between which each phi(h) counts, and the longest panel there. A chance in the tail is an integral
    that starts in the tail, so one that starts within `deepest` is resolved relative to its first value."""
    starts, slopes = level.starts.astype(float), level.slopes.astype(float)
    depth = np.where(starts * slopes > 0, np.minimum(np.abs(starts), deepest), 0)
    half = np.sqrt(depth**2 + reach) / np.abs(slopes)
    step = _STEP / np.maximum(depth / _STEP, 1) / np.abs(slopes)
    return np.array([-starts / slopes - half, -starts / slopes + half, step])


def _edges(windows: np.ndarray, most: float) -> np.ndarray | None:
    """Each panel is as long as the windows that it meets allow. None if that takes more than `most` panels."""
    (begin, end, step), edges = windows, [0.0]
    while (ahead := end > edges[-1]).any():
        begin, end, step = begin[ahead], end[ahead], step[ahead]
        edges.append(float(np.min(np.maximum(begin, edges[-1] + step))))
        if not (len(edges) < most and edges[-2] < edges[-1] < np.inf):
            return None
    return np.array(edges if len(edges) > 1 else [0.0, 1.0])


@cache
def _panel(numbers: Arithmetic) -> tuple[Any, Any]:
    """Chebyshev's points, and the matrix that takes a row of values there to the integrals from each point to 1."""
    count = 8 + 3 * numbers.digits // 2
    nodes = numbers.lift(chebyshev.chebpts2(count))
    integrals = -chebyshev.chebint(numbers.lift(np.eye(count)), lbnd=1)
    values = numbers.product(chebyshev.chebvander(nodes, count), integrals)
    return nodes, numbers.product(values, numbers.inverse(chebyshev.chebvander(nodes, count - 1))).T
