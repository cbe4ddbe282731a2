"""The edge and the spikes as points on the real branch, and the value of any of the theory's formulas there.

A point is sought by xi, where position = pole/(1 + exp(xi)). So its distance to the pole, which may be 1e-78, and its
distance to 0, which is tiny for a strong spike, are both logarithms.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...core.program import Program, Rule
from ...numeric.digits import Effort
from ...numeric.roots import increasing_root
from .equivalent import resolvents
from .signals import Signal
from .symbols import b, b_max, c, compiled, gamma, l, rho, sigma, tau, v, z
from .theory import Theory, theory
from .weighting import Nodes, Weighting

_NEAR_POLE = -4.5  # below this xi, N falls under 1/100, and the rule is rebuilt to follow it


@lru_cache(maxsize=16)
def _with_slope(formulas: Theory, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return expr, expr.diff(formulas.position) + expr.diff(z) * formulas.slope


@lru_cache(maxsize=1)
def _eigenvalue_equation() -> Program:
    limit = resolvents()
    return Program([limit.fixed_point, limit.fixed_point.diff(z)], [limit.a, z, c])


@dataclass
class BranchPoint:
    """One point of the branch, or an array of them."""

    formulas: Theory
    effort: Effort
    nodes: Nodes
    ratio: Any
    xi: Any
    position: Any
    rules: dict[Any, Any]
    z: Any = None
    a: Any = None
    strength: Any = None
    on_branch: Any = True

    def __call__(self, *expressions: sp.Expr) -> list[Any]:
        values = self.position, self.ratio, self.nodes.gamma, self.nodes.v, self.nodes.b, self.strength, self.z
        program = compiled(expressions, self.formulas.position, c, gamma, v, b, l, z)
        return program(self.numbers, *values, rules=self.rules)

    @property
    def numbers(self) -> Arithmetic:
        return self.effort.numbers

    @property
    def gap(self) -> Any:
        """The distance to the pole, relative to the pole's distance to 0."""
        return 1 / (1 + self.numbers.exp(-self.xi))

    @property
    def distance(self) -> Any:
        """The distance to the pole."""
        return -self.position * self.numbers.exp(self.xi)

    def general(self) -> tuple[Any, Any, dict[Any, Any]]:
        """delta, z and the rules, for the formulas of a general C, in doubles."""
        if not self.formulas.isotropic:
            return self.position, self.z, self.rules
        identity = Rule(np.ones(1), np.ones(1))
        return self.ratio * self.position, self(self.formulas.x)[0], self.rules | {sigma: identity, rho: identity}

    def see(self, signal: Signal) -> "BranchPoint":
        """The same point, with this `signal` in the formulas."""
        strength, direction = signal.seen(self.effort, self.a, self.z)
        return replace(self, strength=strength, rules={**self.rules, rho: direction})


class Branch:
    """`scatter` is the law of the eigenvalues of C, in a given number type, or None if C = I."""

    def __init__(self, weighting: Weighting, scatter: Callable[[Effort], tuple[Rule, Any]] | None) -> None:
        self.weighting, self.scatter, self.formulas = weighting, scatter, theory(scatter is None)
        self._points: dict[tuple[Effort, Signal | None], BranchPoint] = {}
        self._starts: dict[Signal | None, Any] = {}

    def edge(self, effort: Effort) -> BranchPoint:
        """Where the gain reaches 1. If it stays below, the search stops at a distance from the pole that is too small
        to change the edge or the threshold, since x and h have bounded slopes there."""
        return self.solve(effort, None)

    def floor(self, numbers: Arithmetic) -> Any:
        """The least xi: N keeps its sign there in spite of rounding."""
        return numbers.log(64 * numbers.epsilon)

    def at_floor(self, xi: Any, numbers: Arithmetic) -> bool:
        return bool(xi <= self.floor(numbers) + 1)

    def solve(self, effort: Effort, signal: Signal | None) -> BranchPoint:
        """Where F = -1, for a `signal` above the threshold; without one, the edge."""
        if (effort, signal) in self._points:
            return self._points[effort, signal]
        numbers = effort.numbers
        nodes = self.weighting.nodes(effort)
        lower = self.floor(numbers) if signal is None else self.edge(effort).xi
        xi = self._root(effort, nodes, signal, self._start(effort, signal), lower)
        followed = np.inf
        for _ in range(5):
            nearest = np.min(xi)
            if nearest > _NEAR_POLE or abs(nearest - followed) < 2:
                break
            hints = () if self.at_floor(nearest, numbers) else nodes.nearly_top(numbers.exp(nearest))
            nodes, followed = self.weighting.nodes(effort, True, hints), nearest
            xi = self._root(effort, nodes, signal, xi, lower)
        point = self._point(effort, nodes, xi, signal)
        if len(self._points) > 200:
            self._points.clear()
            self._starts.clear()
        self._points[effort, signal] = point
        self._starts[signal] = xi - 1e9 if np.ndim(xi) == 0 and self.at_floor(xi, numbers) else xi
        return point

    def _start(self, effort: Effort, signal: Signal | None) -> Any:
        numbers = effort.numbers
        if signal not in self._starts and numbers is not DOUBLES:
            with DOUBLES.active(), suppress(NotComputable):  # a start, for problems within the range of doubles
                self.solve(Effort(DOUBLES), signal)
        start = self._starts.get(signal)
        if start is not None and np.ndim(start):
            return start
        if start is not None and numbers.isfinite(numbers.convert(start)):
            return numbers.convert(start)
        if signal is None:
            return numbers.convert(0)
        # Far from the edge F is proportional to the position.
        edge = self.edge(effort).see(signal)
        return numbers.log(np.maximum(-edge(self.formulas.F)[0] / (1 - edge.gap) - 1, edge.gap))

    def _root(self, effort: Effort, nodes: Nodes, signal: Signal | None, start: Any, lower: Any) -> Any:
        numbers = effort.numbers
        expressions = _with_slope(self.formulas, self.formulas.bulk.gain if signal is None else -self.formulas.F)

        def logarithm(xi: Any) -> tuple[Any, Any]:
            point = self._point(effort, nodes, xi, signal)
            value, slope = point(*expressions)
            height, rise = -numbers.log(value), slope / value * point.position * point.gap
            if np.all(point.on_branch):
                return height, rise
            # Past the pole of R there is no slope to follow, only the way back.
            return np.where(point.on_branch, height, 0 * value - 1), np.where(point.on_branch, rise, 0 * value)

        def blur(xi: Any) -> Any:
            return 32 * numbers.epsilon * numbers.exp(-xi)

        return increasing_root(logarithm, start, lower, min(1e6, numbers.log_range - 100), numbers, blur)

    def _point(self, effort: Effort, nodes: Nodes, xi: Any, signal: Signal | None) -> BranchPoint:
        numbers = effort.numbers
        ratio = numbers.convert(self.weighting.ratio)
        position = compiled((self.formulas.bulk.pole,), b_max, c)(numbers, nodes.top, ratio)[0] / (1 + numbers.exp(xi))
        point = BranchPoint(self.formulas, effort, nodes, ratio, xi, position, {tau: nodes.rule})
        if self.scatter is not None:
            point.rules[sigma], largest = self.scatter(effort)
            self._find_eigenvalue(point, largest)
        return point if signal is None else point.see(signal)

    def _find_eigenvalue(self, point: BranchPoint, largest: Any) -> None:
        """Solve the fixed point for z, to the right of the pole of R, by the logarithm of its distance to that pole."""
        numbers = point.numbers
        (point.a,) = point(resolvents().a)
        pole = point.a * largest

        def logarithm(eta: Any) -> tuple[Any, Any]:
            distance = pole * numbers.exp(eta)
            value, slope = _eigenvalue_equation()(numbers, point.a, pole + distance, point.ratio, rules=point.rules)
            return numbers.log(point.position / value), -slope / value * distance

        start = numbers.log(-point.ratio * largest / point.position / pole)
        eta = increasing_root(logarithm, start, self.floor(numbers), min(1e7, numbers.log_range - 50), numbers)
        point.z = pole * (1 + numbers.exp(eta))
        point.on_branch = eta > self.floor(numbers)
