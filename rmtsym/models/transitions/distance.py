"""The least mean squared distance: a convex function of a few numbers t, for a batch of problems at once.

    F(t) = sum over j of weight_j H(row_j' B t - bar_j rho, s),    rho^2 = 1 + t' B0 t,    s = rho or 1.

B is the Gram matrix of the directions that t combines, and B0 the part of it that is not the intercept's. B may be
singular, so the work is done on the `slope` g, of which the gradient is B g. Its Jacobian is regular.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from ...core.arithmetic import Arithmetic
from ...numeric.enclosure.balls import Balls
from ...numeric.enclosure.roots import require
from .theory import shortfall_program

_STEPS, _SEARCHES = 80, 50


class Expansion(NamedTuple):
    """F, its slope and their Jacobian; and for each term, the slope of its M and its curvature in M."""

    value: Any
    slope: Any
    jacobian: Any = None
    moves: Any = None
    bends: Any = None


@dataclass(frozen=True)
class Distance:
    """`weights` and `bars` have the axes (problem, term), and `rows` one more. `in_norm` is 0 for the intercept and 1
    for the other entries of t. With `spread`, s = rho."""

    numbers: Arithmetic
    weights: Any
    rows: Any
    bars: Any
    metric: Any
    in_norm: Any
    spread: bool = False

    def __getitem__(self, chosen: Any) -> "Distance":
        return replace(self, weights=self.weights[chosen], rows=self.rows[chosen], bars=self.bars[chosen])

    def norm(self, t: Any) -> Any:
        """rho, as a column."""
        return self.numbers.sqrt(1 + (self.in_norm * t * (t @ self.metric)).sum(axis=1, keepdims=True))

    def margins(self, t: Any) -> Any:
        """The M of each term."""
        return (self.rows * (t @ self.metric)[:, None]).sum(axis=2) - self.bars * self.norm(t)

    def _terms(self, t: Any, order: int) -> tuple[Any, list[Any]]:
        """rho, and the weighted H with its derivatives up to that `order`."""
        rho = self.norm(t)
        found = shortfall_program(order)(self.numbers, self.margins(t), rho if self.spread else rho * 0 + 1)
        return rho, [self.weights * each for each in found]

    def value(self, t: Any) -> Any:
        return self._terms(t, 0)[1][0].sum(axis=1)

    def expansion(self, t: Any, order: int = 2) -> Expansion:
        rho, (h, h_m, h_s, *higher) = self._terms(t, order)
        unit = (self.in_norm * t / rho)[:, None]  # the slope of rho
        in_rho = (h_s * int(self.spread) - h_m * self.bars).sum(axis=1, keepdims=True)
        slope = (h_m[:, None] @ self.rows)[:, 0] + in_rho * unit[:, 0]
        if not higher:
            return Expansion(h.sum(axis=1), slope)
        h_mm, h_ms, h_ss = higher
        moves, swells = self.rows - self.bars[..., None] * unit, unit * int(self.spread)
        mixed = (h_ms[:, None] @ moves).mT * swells
        second = (h_mm[..., None] * moves).mT @ moves + mixed + mixed.mT
        second = second + h_ss.sum(axis=1)[:, None, None] * swells.mT * swells
        bend_of_rho = (np.diag(self.in_norm) - unit.mT * unit @ self.metric) / rho[..., None]
        return Expansion(h.sum(axis=1), slope, second @ self.metric + in_rho[..., None] * bend_of_rho, moves, h_mm)

    def minimum(self, start: Any = None) -> tuple[Any, Any]:
        """The least values and their places, by Newton's method with a line search. NaN marks a failure."""
        numbers, (count, _, size) = self.numbers, self.rows.shape
        t = numbers.lift(np.zeros((count, size)) if start is None else start).copy()
        least, active = numbers.lift(np.full(count, np.nan)), np.arange(count)
        for _ in range(_STEPS):
            part = self[active]
            here = part.expansion(t[active])
            step = -numbers.solve(here.jacobian, here.slope[..., None])[..., 0]
            fall = -(step * (here.slope @ self.metric)).sum(axis=1) / 2
            # A small fall shows convergence only where the step is too short to change most of the curvature.
            shifts = abs((here.moves * (step @ self.metric)[:, None]).sum(axis=2))
            is_quadratic = (here.bends * shifts**2 * np.where(shifts > 1e-3, 1, -1)).sum(axis=1) <= 0
            done = is_quadratic & (abs(fall) <= numbers.epsilon**0.75 * here.value)
            least[active[done]] = (here.value - fall)[done]
            far = np.flatnonzero(~done & ~(is_quadratic & (fall < 1e-6 * here.value)) & (fall > 0))
            step[far] *= part[far]._length(t[active[far]], step[far], here.value[far])[:, None]
            t[active] += step
            if not (active := active[~done & (fall > 0)]).size:
                break
        return least, t

    def _length(self, t: Any, step: Any, value: Any) -> np.ndarray:
        """Halved until F falls, or doubled while it does: in a Gaussian tail Newton's steps are far too short."""
        length, best = np.ones(len(t)), self.value(t + step)
        factor, going = np.where(best < value, 2, 0.5), np.arange(len(t))
        for _ in range(_SEARCHES):
            if not going.size:
                break
            trial = self[going].value(t[going] + (length * factor)[going, None] * step[going])
            better = (trial < best[going]) | ~(best[going] < value[going])
            going = going[better]
            length[going], best[going] = (length * factor)[going], trial[better]
        return length


def proved_minimum(
    enclose: Callable[[Any, int], tuple[arb, Any]], metric: Any, t: Any, jacobian: Any, balls: Balls, digits: int
) -> arb:
    """A ball that holds the least value of a convex F, whose value and slope `enclose` gives to some digits.

    `t` and `jacobian` are estimates. At points t +- d_j the slopes are shown to surround 0. So a convex combination of
    the tangent planes there and at t is level, and F lies above it everywhere.
    """
    value, slope = enclose(t, digits)
    size = len(t)
    radius = (value / arb(10) ** (digits // 3)).mid()
    offsets = np.frompyfunc(arb.mid, 1, 1)(balls.inverse(jacobian).T * radius)
    loss = arb(0)
    for side in (1, -1):
        for offset, aim in zip(offsets * side, np.eye(size, dtype=int) * side, strict=True):
            there = enclose(t + offset, digits // 3 + 5)[1]
            require(abs(there - aim * radius).sum() < radius / 2, "the slopes were not shown to surround 0")
            loss = loss.max(((there - slope) @ metric @ offset).abs_upper())
    # The hull of those slopes holds every vector whose entries sum, in absolute value, to less than half the radius.
    return value.union(value - loss * abs(slope).sum() / (radius / 2))
