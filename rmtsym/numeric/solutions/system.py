"""The one root of several equations, by Newton's method from many starts. This is a search, and not a proof."""

from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.solution import Solution
from .intervals import Interval
from .line import stretches
from .refinement import refined
from .setting import Setting

_STEPS, _MOST_CANDIDATES = 60, 8
_LONGEST = 12  # of a step in a logarithm
_WORK = 60_000  # entries over all the starts
_ZERO_DIGITS = 60  # an unknown that may be 0 is taken for 0 if it is this far below the digits asked for


class SystemRoot:
    """The root of the equations of `node`. It refuses unless the search finds exactly one, and that is simple."""

    def __init__(self, setting: Setting, node: Solution) -> None:
        self._setting, self._node = setting, node
        self._stretches = [stretches(setting, *ends) for ends in node.ranges]
        ends = [[self._number(end) for end in pair] for pair in node.ranges]
        self._lower, self._upper = np.array(ends).T
        with DOUBLES.active():
            probe = self._residuals(self._starts(1), False)[0]
            ranges = setting.ranges
            count = 16 if ranges.is_pointwise else int(np.clip(_WORK // ranges.entries, 48, 200 * len(ends)))
            runs = [self._newton(self._starts(count // 2, seed), False, _STEPS, bool(seed)) for seed in (0, 1)]
            roots, errors = self._distinct(*map(np.concatenate, zip(*runs, strict=True)))
            roots, errors = self._distinct(*self._newton(roots[:_MOST_CANDIDATES], True, _STEPS // 4))
            if len(roots) and not all(map(self._is_simple, roots, errors)):
                raise NotComputable(
                    "its Jacobian is singular at a root, or nearly so: it has a double root or several close ones, "
                    f"near {_shown(roots[0])}"
                )
        if len(roots) > 1:
            raise NotComputable(
                f"it has several roots, among them {_shown(roots[0])} and {_shown(roots[1])}: choose one with between="
            )
        if not len(roots):
            if np.isnan(probe).any():
                setting.at(node.equations, dict(zip(node.unknowns, map(Fraction, self._starts(1)[0]), strict=True)), 20)
            raise NotComputable(
                f"it has no root that Newton's method finds from {count} starts. If there is one, narrow the ranges "
                "with between=, and see that the equations are independent"
            )
        self._root, self._error = roots[0], errors[0]

    def _number(self, end: sp.Expr) -> float:
        return float(end if end.is_Number else self._setting.ranges([end], {})[0].middle[0])

    def _starts(self, count: int, seed: int = 0) -> np.ndarray:
        """Most lie at ordinary distances from 0 or an end of the range, and a quarter at any up to 1e40."""
        rng, columns = np.random.default_rng(seed), []
        reach = np.resize([1, 2, 4, 40], count)
        for options in self._stretches:
            origin, direction, length = np.array([(self._number(s.origin), *s[1:]) for s in options])[
                rng.integers(len(options), size=count)
            ].T
            distance = 10.0 ** (rng.uniform(-1, 1, count) * np.where(rng.random(count) < 0.7, reach, 1))
            columns.append(origin + direction * np.where(np.isinf(length), distance, length / (1 + 1 / distance)))
        return np.column_stack(columns)

    def _scales(self, x: Any) -> Any:
        """The distance to the nearer end, or to 0; but a root may be 0 itself."""
        has_zero = (self._lower < 0) & (self._upper > 0)
        size = np.where(has_zero, np.maximum(abs(x), 1e-3), abs(x))
        return np.minimum(size, np.minimum(x - self._lower, self._upper - x))

    def _residuals(self, x: Any, careful: bool, in_logs: bool = False) -> tuple[Any, Any]:
        """With their errors. `in_logs`, the positive terms over the negative ones, which makes powers linear."""
        boxes = {unknown: Interval(column, column) for unknown, column in zip(self._node.unknowns, x.T, strict=True)}
        sums = [sp.Add.make_args(equation) for equation in self._node.equations]
        terms = self._setting.ranges([term for each in sums for term in each], boxes, careful)
        values, errors = (np.column_stack([getattr(term, part) for term in terms]) for part in ("middle", "radius"))
        firsts = np.cumsum([0, *map(len, sums[:-1])])
        above, below, errors = (
            np.add.reduceat(a, firsts, axis=1) for a in (values.clip(0), -values.clip(None, 0), errors)
        )
        return (np.log(above / below), errors / above) if in_logs else (above - below, errors)

    def _linearised(self, x: Any, careful: bool, width: float, in_logs: bool = False) -> tuple[Any, Any, Any]:
        """The residuals, their errors, and the inverse of the Jacobian, from differences over this share of a scale."""
        count, size = x.shape
        steps = width * self._scales(x)
        places = np.concatenate([x[:, None], x[:, None] + steps[:, None] * np.eye(size)], axis=1)
        values, errors = (
            each.reshape(count, size + 1, size) for each in self._residuals(places.reshape(-1, size), careful, in_logs)
        )
        slopes = (values[:, 1:] - values[:, :1]).mT / width
        inverse = DOUBLES.solve(slopes, np.broadcast_to(np.eye(size), slopes.shape))
        return values[:, 0], errors[:, 0], inverse * self._scales(x)[..., None]

    def _newton(self, x: Any, careful: bool, steps: int, in_logs: bool = False) -> tuple[Any, Any]:
        """The places at which the runs settle, and estimates of their errors."""
        # A fixed rule makes steps of the jumps under a mean, and a difference must reach across several of them.
        width = 0.1 if self._setting.ranges.is_rough and not careful else 1e-6
        roots, errors = [x[:0]], [x[:0]]
        before, least = x, np.full(len(x), np.inf)
        for left in reversed(range(steps)):
            if not len(x):
                break
            values, noise, inverse = self._linearised(x, careful, width, in_logs)
            step, error, scales = -_times(inverse, values), 2 * _times(abs(inverse), noise), self._scales(x)
            # At a double root the steps shrink slowly, so that what is near enough at the end counts too.
            is_settled = (abs(step) <= np.maximum(error, (1e-15 if left else 1e-4) * scales)).all(axis=1)
            is_root = is_settled & (error < 0.3 * scales).all(axis=1)
            roots.append((x + step)[is_root])
            errors.append((error + abs(step))[is_root])
            if in_logs:
                # On a half-line, the step is taken in the logarithm of the distance from its end.
                distance = x - np.where(np.isinf(self._upper), self._lower, self._upper)
                scaled = distance * np.expm1(np.clip(step / distance, -_LONGEST, _LONGEST))
                step = np.where(np.isinf(self._lower) != np.isinf(self._upper), scaled, step)
            room = np.where(step < 0, x - self._lower, self._upper - x)
            moved = x + np.where(abs(step) < room, step, np.sign(step) * room * (0.7 if left > steps - 8 else 0.99))
            # A step that has raised the residuals is cut back, and the next try is judged more kindly.
            size = np.linalg.norm(values, axis=1)
            is_worse = ~(size < least) & (not (careful or in_logs))
            back = is_worse[:, None]
            x, before = np.where(back, (3 * before + x) / 4, moved), np.where(back, before, x)
            is_alive = (np.isfinite(x) & (x != before).any(axis=1)[:, None] & (self._scales(x) > 1e-13 * abs(x))).all(1)
            x, before, least = (a[is_alive & ~is_settled] for a in (x, before, np.where(is_worse, 1.2 * least, size)))
        return np.concatenate(roots), np.concatenate(errors)

    def _distinct(self, roots: Any, errors: Any) -> tuple[Any, Any]:
        kept: list[int] = []
        for k in np.argsort((errors / self._scales(roots)).max(axis=1)):
            if not any((abs(roots[k] - roots[j]) <= 4 * (errors[k] + errors[j])).all() for j in kept):
                kept.append(k)
        return roots[kept], errors[kept]

    def _is_simple(self, root: Any, error: Any) -> bool:
        """Whether the Jacobian is the same on either side of the root."""
        forward, backward = (self._linearised(root[None], True, width)[2] for width in (1e-5, -1e-5))
        scales = self._scales(root)
        change = DOUBLES.inverse(backward / scales[:, None])
        gap = (forward / scales[:, None]) @ change - np.eye(len(root))
        return bool(abs(gap).max() < 0.1 and (error < 1e-6 * scales).all())

    def intervals(self) -> list[Interval]:
        return [Interval.about(x, error) for x, error in zip(self._root, self._error, strict=True)]

    def to_digits(self, digits: int) -> list[Fraction]:
        def residuals(point: Any, working: int, sway: int) -> list[Fraction]:
            return self._setting.at(
                self._node.equations, dict(zip(self._node.unknowns, point, strict=True)), working, sway
            )[0]

        scales = self._scales(self._root)
        may_vanish = abs(self._root) < 1e-3 * scales
        floor = Fraction(1, 10 ** (digits + _ZERO_DIGITS)) * bool(may_vanish.any())
        known = -np.log10((self._error / scales).max() + 1e-16)
        start, units = [*map(Fraction, self._root)], [*map(Fraction, scales)]
        root = refined(residuals, start, units, known, 2 * digits + _ZERO_DIGITS if floor else digits + 3)
        return [x * (abs(x) > floor or not small) for x, small in zip(root, may_vanish, strict=True)]


def _times(matrices: Any, vectors: Any) -> Any:
    return (matrices @ vectors[..., None])[..., 0]


def _shown(root: Any) -> str:
    return f"({', '.join(f'{x:.8g}' for x in root)})"
