"""Every edge of a law whose inverse map is x(w) = w + r E[t w/(w - t)], and the proof that there is no other.

The complement of the support is the image of the windows, outside the support of t, in which x' > 0. The gain 1 - x' is
convex in each gap of that support, so a gap holds at most one window. Each gap is shown to be either open, with both
ends of its window enclosed, or closed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.errors import NotComputable
from ...core.laws import Atoms, Law
from ...core.mean import Mean
from ...core.named import Named
from ...core.steps import Step
from ..digits import Effort, confirmed
from .balls import Balls, compiled, sign
from .formulas import enclose
from .interval import Attempt, Enclosure, proved
from .means import Features
from .roots import bracket, require
from .signs import establish, integrand

t, w = sp.symbols("t w")
_q = Named("q", t / (w - t))
_NEIGHBOURS = 12
_MAX_TERMS = 4_000_000

_STEPS = (
    Step(
        "assumed",
        "The complement of the support is the image of the real windows in which the inverse map increases, and their "
        "images are in the same order as they are (Silverstein and Choi).",
    ),
    Step(
        "evaluated",
        "Enclosed in ball arithmetic, from the derived inverse map. Its slope is concave between two eigenvalues, and "
        "every such gap is proved to hold one window or none.",
    ),
)


class Itself:
    """The features of a law that is the law of t itself."""

    breaks: Sequence[arb] = ()

    def at(self, points: Any) -> list[Any]:
        return [points]

    around = at


def enclose_support(
    x: sp.Expr,
    law: Law,
    roots: Callable[[Effort], Any],
    digits: int,
    features: Callable[[Attempt, Balls], Features] = lambda *_: Itself(),
) -> list[tuple[Enclosure, Enclosure]]:
    """The intervals of the support. `x` is a formula in `w` with a mean over `t`.

    t is the first of `features`, a continuous non-decreasing function of a variable drawn from `law`, and is 0 only
    where that variable is. `roots` estimates the w of each edge, in rows of two.
    """

    def prove(attempt: Attempt, balls: Balls) -> list[tuple[Enclosure, Enclosure]]:
        found = confirmed(
            lambda effort: {f"edge {i + 1}": root for i, root in enumerate(np.ravel(roots(effort)))},
            attempt.accuracy(1) + 2,
        )
        estimates = [
            balls.convert(root.decimal) if root.decimal.is_finite() else arb.pos_inf() for root in found.values()
        ]
        edges = _Proof(_Map(x), law, features(attempt, balls), attempt, balls).edges(estimates)
        return list(zip(edges[::2], edges[1::2], strict=True))

    return [] if law.zero_mass == 1 else proved("the support", prove, digits)


@lru_cache(maxsize=16)
class _Map:
    """The inverse map and its gain, with the facts that the proof uses."""

    def __init__(self, x: sp.Expr) -> None:
        gain = 1 - x.diff(w)
        term = sp.factor(integrand(gain))
        establish("the slope of the inverse map is at most 1", term)
        establish("the gain is convex", term.diff(w, 2))
        establish("the gain falls away from each eigenvalue", -term.diff(w) * (w - t))
        establish("the inverse map takes 0 to 0", sp.factor(integrand(x)).subs(w, 0), vanishes=True)
        self.rate = term.subs(w, 0)
        self.terms = compiled([term, sp.factor(term.diff(w))], [t, w])
        self.x, self.gain = map(self._in_q, (x, gain))

    @staticmethod
    def _in_q(expr: sp.Expr) -> sp.Expr:
        """q is monotone in t, and unlike t it stays bounded."""
        q = sp.Dummy("q")
        (eigenvalue,) = sp.solve(_q.definition - q, t)
        return Mean(sp.expand(sp.cancel(integrand(expr).subs(t, eigenvalue))).subs(q, _q), t)


@dataclass(frozen=True)
class _Quotient:
    """q = t/(w - t) at one w outside the support, written so that t occurs once."""

    features: Features
    w: arb

    @property
    def breaks(self) -> Sequence[arb]:
        return self.features.breaks

    def at(self, points: Any) -> list[Any]:
        return [self.w / (self.w - self.features.at(points)[0]) - 1]

    def around(self, boxes: Any) -> list[Any]:
        return [self.w / (self.w - self.features.around(boxes)[0]) - 1]


class _Proof:
    def __init__(self, inverse: _Map, law: Law, features: Features, attempt: Attempt, balls: Balls) -> None:
        self.inverse, self.law, self.features, self.attempt, self.balls = inverse, law, features, attempt, balls
        if isinstance(law, Atoms):
            first = int(bool(law.zero_mass))
            self.lows = self.highs = features.at(balls.array(law.exact_values[first:]))[0]
            self.masses = balls.array(law.exact_probabilities[first:])
        else:
            ends = features.at(balls.array(law.support))[0]
            self.lows, self.highs = ends[:1], ends[1:]

    def edges(self, estimates: list[arb]) -> list[Enclosure]:
        """The first estimate ends the window from minus infinity, and the last starts the one to plus infinity."""
        if len(estimates) * len(self.lows) > _MAX_TERMS:
            raise NotComputable(f"{len(estimates):,} edges of {len(self.lows):,} eigenvalues are too many to certify")
        require(len(estimates) >= 2, "no edge was found")
        edges = [self._least(estimates[0])]
        opened: list[int] = []
        middles = np.array([low.mid() for low in self.lows], dtype=object)
        for start, stop in zip(estimates[1:-1:2], estimates[2:-1:2], strict=True):
            gap = int(np.searchsorted(middles, ((start + stop) / 2).mid())) - 1
            require(max(opened, default=-1) < gap < len(self.lows) - 1, "the estimates of the edges are out of order")
            left, right = self.highs[gap], self.lows[gap + 1]
            edges += [self._edge(start, left, right), self._edge(stop, right, left)]
            opened.append(gap)
        self._close(sorted(set(range(len(self.lows) - 1)) - set(opened)))
        if self.highs[-1] == arb.pos_inf():
            return [*edges, Enclosure.exactly(np.inf, _STEPS)]
        return [*edges, self._edge(estimates[-1], self.highs[-1], arb.pos_inf())]

    def _least(self, estimate: arb) -> Enclosure:
        """The gain rises up to the least eigenvalue, and is known exactly at w = 0, where x is 0."""
        excess = sign(self.inverse.rate * (1 - self.law.zero_mass) - 1)
        if excess == 0 or (excess < 0 and self.lows[0].is_zero()):
            return Enclosure.exactly(0, _STEPS)
        return self._edge(estimate, self.lows[0], arb.neg_inf())

    def _edge(self, estimate: arb, pole: arb, beyond: arb) -> Enclosure:
        """The end, on the side of `pole`, of the window in the gap that reaches from there to `beyond`."""
        require(estimate.is_finite() and (pole < beyond or beyond < pole), "an edge could not be placed in a gap")
        side, width = 1 if pole < beyond else -1, self.attempt.width(1)
        outer, inner = bracket(estimate, width)[::side]
        require(side * pole < side * inner < side * beyond, "an edge could not be told apart from an eigenvalue")
        gain, x = self._at(inner, self.inverse.gain, self.inverse.x)
        require(gain < 1, "the inverse map is not shown to increase on one side of the estimate of an edge")
        if side * (outer - pole) > width * abs(pole):
            (gain,) = self._at(outer, self.inverse.gain)
            require(gain > 1, "the inverse map is not shown to decrease on one side of the estimate of an edge")
        else:
            outer = pole
        # The window ends between the two points, and inside it the slope of x lies between 0 and 1.
        return Enclosure.of(x.union(x + outer - inner), self.attempt.digits, _STEPS)

    def _at(self, point: arb, *formulas: sp.Expr) -> list[arb]:
        requests = [(formula, {w: point}) for formula in formulas]
        return enclose(requests, self.law, _Quotient(self.features, point), [_q], self.balls, self.attempt.accuracy(2))

    def _close(self, gaps: list[int]) -> None:
        """Show that the gain exceeds 1 throughout these gaps. Its terms are positive, so a few may be enough."""
        if not gaps:
            return
        left = np.array(gaps)
        beyond = self.lows[left + 1] * (1 + self.attempt.width(1))
        least = self.inverse.terms(self.balls, self.lows[left], beyond)[0] * self.masses[left]
        for gap in left[[not bound > 1 for bound in least]]:
            near = slice(max(gap - _NEIGHBOURS, 0), gap + 2 + _NEIGHBOURS)
            require(
                self._stays_above_one(gap, near) or self._stays_above_one(gap, slice(None)),
                f"the spectrum may or may not split between the eigenvalues {self.lows[gap].str(8, radius=False)} "
                f"and {self.lows[gap + 1].str(8, radius=False)}",
            )

    def _stays_above_one(self, gap: int, atoms: slice) -> bool:
        """Bisect towards the least gain, until the tangent, which lies below it, stays above 1."""
        lower, upper = self.lows[gap].lower(), self.lows[gap + 1].upper()
        for _ in range(self.balls.bits // 2):
            middle = ((lower + upper) / 2).mid()
            if not self.lows[gap] < middle < self.lows[gap + 1]:
                break
            gain, slope = (
                terms @ self.masses[atoms] for terms in self.inverse.terms(self.balls, self.lows[atoms], middle)
            )
            if gain - abs(slope) * (upper - lower) > 1:
                return True
            if not (gain > 1 and (slope > 0 or slope < 0)):
                break
            lower, upper = (lower, middle) if slope > 0 else (middle, upper)
        return False
