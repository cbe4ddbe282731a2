"""Contours round a spectrum, chosen for the functions that are integrated on them.

A rule with nodes z and coefficients c stands for the rational function r(x) = sum of c/(z - x), and gives r(S) in place
of f(S). So it is accepted only if r is f on the spectrum. That shows a pole, a branch cut or growth inside a loop,
without any search for them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.exclusive import arb_precision
from ..precision import middle
from . import analytic
from .loops import Loop, candidates, half_rule
from .poles import Poles, partial_fractions

Piece = tuple[float, float]
# The functions on each loop of a nest, from the outside in. Each has its value at 0, if a cover `has_zero`.
Demands = Sequence[Mapping[sp.Expr, sp.Expr]]

_PLACES = np.array([0, 0.0137, 0.1913, 0.4771, 0.8329, 1])  # at which a rule is tried, as shares of an interval
_ROUNDING = 1e-13  # doubles place an atom or a spike to this share of the scale of the spectrum
_TOUCHING = 1e-7  # pieces that are this close, against their place, are one
_PADDING = 1e-9  # an edge is known to this share of its piece
_ROUND_ZERO = 2.5  # the width of the loop round 0, which lies farther than that from the next piece
_UNDERFLOW, _MOST_GROWTH, _MOST_KEPT = 1e-280, 100, 8
_SCREENS = 0.1, 4  # the digits at which a loop is tried before its full rule is


class Plan(NamedTuple):
    """`loops`, and one round an isolated eigenvalue at 0, where a function need only have a value."""

    loops: tuple[Loop, ...]
    zero: Loop | None


class Nodes(NamedTuple):
    """Of the loops of `plan` at one `depth` of their nest."""

    plan: Plan
    depth: int
    numbers: Arithmetic

    def _halves(self) -> list[tuple[Any, Any]]:
        loops = [loop.inner(self.depth) for loop in (*self.plan.loops, self.plan.zero) if loop]
        return [half_rule(loop, loop.half_count(self.numbers.digits + 1), self.numbers) for loop in loops]

    @property
    def points(self) -> Any:
        """The second half are the conjugates of the first."""
        return _mirrored(np.concatenate([points for points, _ in self._halves()]))

    @property
    def residue(self) -> tuple[Any, Any]:
        """Which of the points lie round 0, and their weights."""
        weights = self._halves()[-1][1] if self.plan.zero else np.zeros(0)
        half = len(self.points) // 2
        return np.tile(np.arange(half) >= half - len(weights), 2), _mirrored(weights)


class Rule(NamedTuple):
    """For each function, its `coefficients` at the nodes off 0, and then its value at 0 if that is an eigenvalue."""

    nodes: Nodes
    coefficients: dict[sp.Expr, Any]


def pieces(law: Any, spikes: list[float]) -> list[Piece]:
    """Of a limiting spectrum: intervals that are apart, in increasing order. An isolated point has no length."""
    points = [*spikes, *(place for place, _ in law.atoms())]
    ends = abs(np.array([*law.support(), *zip(points, points, strict=True)]))
    if np.isinf(ends).any():
        raise NotComputable(
            "its limiting spectrum is unbounded. Give a law with a bounded support, or an array; for tr f(M)/p, "
            "rs.Mean(f(t), t, rs.spectrum(M, values)) integrates along the axis"
        )
    points = [x if abs(x) > _ROUNDING * ends.max() else 0.0 for x in points]
    found: list[Piece] = []
    for lower, upper in sorted([*law.support(), *zip(points, points, strict=True)]):
        if found and lower - found[-1][1] <= _TOUCHING * abs(lower):
            lower, upper = found[-1][0], max(upper, found.pop()[1])
        found.append((lower, upper))
    return found


class Cover:
    """The spectrum of `matrix` lies in `pieces`, which are apart and in increasing order. Some are points."""

    def __init__(self, pieces: Sequence[Piece], matrix: object) -> None:
        self._exact, self._matrix, self._plans = list(pieces), matrix, list[Plan]()
        gaps = [np.inf, *(right[0] - left[1] for left, right in pairwise(pieces)), np.inf]
        self._pieces, self._zero = list[Piece](), None
        for (lower, upper), gap in zip(pieces, map(min, pairwise(gaps)), strict=True):
            # An interval that is short against its surroundings is widened, but never across 0 or a gap.
            reach = min(gap, min(abs(lower), abs(upper)) or upper - lower or (gap if gap < np.inf else 1))
            pad = max(min(_PADDING * (upper - lower), reach / 100), (reach / 100 - (upper - lower)) / 2)
            if lower == upper == 0:
                self._zero = Loop(-pad, pad, None, _ROUND_ZERO)
            self._pieces.append((lower - pad, upper + pad))

    @property
    def has_zero(self) -> bool:
        """Whether 0 is an isolated eigenvalue."""
        return self._zero is not None

    def rules(self, demands: Demands, numbers: Arithmetic) -> list[Rule]:
        """One for each depth. Loops that have served are tried first, since the kernels on them are known."""
        trial = _Trial(self._pieces, demands, numbers)
        for plan in self._plans:
            if rules := trial.rules(plan):
                return rules
        for images in demands:
            for image, origin in images.items():
                self._check_defined(image, origin)
        failure = _NoLoop(*self._pieces[0])
        for zero in dict.fromkeys([self._zero, None]):
            sides = [[x for x in self._pieces if x != zero[:2] and (x[0] > 0) == up] for up in (0, 1)] if zero else []
            try:
                loops = [loop for group in sides or [self._pieces] if group for loop in trial.loops(group)]
            except _NoLoop as error:
                failure = error
                continue
            if rules := trial.rules(plan := Plan(tuple(loops), zero)):
                self._plans = [*self._plans[-_MOST_KEPT:], plan]
                return rules
        raise self._refusal(demands, *failure.args)

    def poles(self, image: sp.Expr, origin: sp.Expr, variant: int) -> tuple[Poles, Any]:
        """Fewer nodes, in doubles, for a function that `rules` has shown to be analytic on the spectrum."""
        pieces = [piece for piece in self._pieces if not self._zero or piece != self._zero[:2]]
        return partial_fractions(image, pieces or self._pieces, origin if self._zero else None, variant)

    def _check_defined(self, image: sp.Expr, origin: sp.Expr) -> None:
        inner = [x for lower, upper in self._exact for x in (lower + (upper - lower) * _PLACES[1:-1]).tolist() if x]
        for x in [*inner[:: 1 + len(inner) // 40], *([0] if self._zero else [])]:
            formula = analytic.branch(image, x, x) if x else origin
            value = analytic.values(formula, [float(x)], 53)[0] if formula is not None else None
            if value is not None and (not value.is_finite() or (value.imag != 0 and not image.has(sp.I))):
                raise NotComputable(
                    f"{analytic.written(image)} is infinite or not real at t = {x:.6g}, which is in the limiting "
                    f"spectrum of {self._matrix}" + ": that matrix is singular here, so add a ridge to it" * (x == 0)
                )

    def _refusal(self, demands: Demands, lower: float, upper: float) -> NotComputable:
        functions = " or ".join(sorted({analytic.written(image) for images in demands for image in images}))
        lower, upper = next(own for own, piece in zip(self._exact, self._pieces, strict=True) if piece[1] >= upper)
        return NotComputable(
            f"there is no contour round [{lower:.6g}, {upper:.6g}], in the limiting spectrum of {self._matrix}: "
            f"{functions} has a pole, a branch point or a kink there or very near, or varies too fast. For tr f(M)/p, "
            "rs.Mean(f(t), t, rs.spectrum(M, values)) integrates along the axis; rs.draw simulates anything"
        )


class _NoLoop(Exception):
    pass


class _Trial:
    """Tries loops on the functions of `demands`."""

    def __init__(self, pieces: Sequence[Piece], demands: Demands, numbers: Arithmetic) -> None:
        self._pieces, self._demands, self._numbers = pieces, demands, numbers
        self._targets: dict[tuple[sp.Expr, float, float], _Target] = {}

    def loops(self, group: Sequence[Piece]) -> Iterator[Loop]:
        """One round all of `group` if it can be; otherwise the group is cut at its widest gap."""
        lower, upper = group[0][0], group[-1][1]
        targets = [self._target(image, lower, upper) for images in self._demands for image in images]
        for loop in candidates(lower, upper) if all(target.formula is not None for target in targets) else ():
            screens = (target.fit(loop, digits, DOUBLES) for digits in _SCREENS for target in targets)
            if all(found is not None for found in screens) and self._coefficients(loop) is not None:
                yield loop
                return
        if len(group) == 1:
            raise _NoLoop(lower, upper)
        cut = max(range(1, len(group)), key=lambda k: group[k][0] - group[k - 1][1])
        yield from (*self.loops(group[:cut]), *self.loops(group[cut:]))

    def rules(self, plan: Plan) -> list[Rule] | None:
        found = [*map(self._coefficients, plan.loops)]
        rules = [Rule(Nodes(plan, depth, self._numbers), {}) for depth in range(len(self._demands))]
        for depth, images in enumerate(self._demands):
            for image, origin in images.items():
                if None in found or (plan.zero and origin == sp.oo):
                    return None
                halves = [each[depth, image][side] for side in (0, 1) for each in found if each]
                last = [self._numbers.convert(origin)] if plan.zero else []
                rules[depth].coefficients[image] = np.concatenate(
                    [*halves, np.array(last, np.result_type(complex, self._numbers.dtype))]
                )
        return rules

    def _coefficients(self, loop: Loop) -> dict[tuple[int, sp.Expr], Any] | None:
        found = {}
        for depth, images in enumerate(self._demands):
            for image in images:
                target = self._target(image, loop.lower, loop.upper)
                if (fit := target.fit(loop.inner(depth), self._numbers.digits + 1, self._numbers)) is None:
                    return None
                found[depth, image] = target.rescaled(fit).reshape(2, -1)
        return found

    def _target(self, image: sp.Expr, lower: float, upper: float) -> "_Target":
        if (key := (image, lower, upper)) not in self._targets:
            self._targets[key] = _Target(*key, self._pieces, self._numbers)
        return self._targets[key]


class _Target:
    """What a rule must give: f on the pieces between `lower` and `upper`, and 0 on the others. It is scaled to 1."""

    def __init__(
        self, image: sp.Expr, lower: float, upper: float, pieces: Sequence[Piece], numbers: Arithmetic
    ) -> None:
        self.formula, self._numbers = analytic.branch(image, lower, upper), numbers
        inside = lower + (upper - lower) * _PLACES
        others = [end for piece in pieces for end in piece if not lower <= end <= upper]
        self._places = np.array([*inside, *others])
        if self.formula is None:
            return
        self._values = analytic.values(self.formula, inside.tolist(), 4 * numbers.digits)
        self._scale = max(abs(value).mid() for value in self._values)
        is_tiny = numbers is DOUBLES and self._scale < _UNDERFLOW
        self._is_zero = self.formula == 0 or (is_tiny and abs(analytic.over(self.formula, lower, upper)) < _UNDERFLOW)

    def fit(self, loop: Loop, digits: float, numbers: Arithmetic) -> Any:
        """The coefficients of a rule for this many digits, or None if it does not reach them."""
        if self.formula is None:
            return None
        points, weights = half_rule(loop, loop.half_count(digits), numbers)
        # A function that is 0 needs no loop, but the kernel is taken on it, so it must keep off the other pieces.
        if self._is_zero:
            heights, wanted = np.ones(2 * len(points)), np.ones(len(_PLACES))
        else:
            asked = _mirrored(points) if self.formula.has(sp.I) else points
            heights = self._scaled(analytic.values(self.formula, asked.tolist(), int(3.4 * numbers.digits)), numbers)
            heights = heights if len(asked) > len(points) else _mirrored(heights)
            wanted = self._scaled(self._values, numbers)
        if not np.all(abs(heights) < _MOST_GROWTH):
            return None
        points, coefficients = _mirrored(points), _mirrored(weights) * heights
        gaps = points - numbers.array(self._places)[:, None]
        errors = abs((coefficients / gaps).sum(axis=1) - np.pad(wanted, (0, len(gaps) - len(wanted))))
        # Each node is rounded, which moves its pole.
        rounding = numbers.epsilon * (abs(coefficients / gaps) * (1 + abs(points / gaps))).sum(axis=1)
        allowed = 300 * numbers.convert(10) ** -digits
        if not np.all(errors <= allowed + np.minimum(4 * rounding, 1e3 * allowed)):
            return None
        return 0 * coefficients if self._is_zero else coefficients

    def rescaled(self, coefficients: Any) -> Any:
        return coefficients * (float(self._scale) if self._numbers is DOUBLES else middle(self._scale))

    def _scaled(self, balls: Sequence[Any], numbers: Arithmetic) -> Any:
        with arb_precision(4 * numbers.digits):
            ratios = [ball / self._scale for ball in balls]
            return np.array([*map(complex, ratios)]) if numbers is DOUBLES else np.array([*map(middle, ratios)])


def _mirrored(half: Any) -> Any:
    return np.concatenate([half, np.conj(half)])
