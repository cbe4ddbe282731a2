"""From rough roots to values that are confirmed: each is computed with finer rules until it no longer changes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ..digits import Digits, Effort, confirmed
from ..precision import Multiprecision
from .panels import TooMuchWork
from .solver import Solver

# At (rows, their unknowns, an effort): one number for each row.
Output = Callable[[Any, Any, Effort], Any]

TOLERANCE = 1e-12  # the relative error of a double
_LADDER = [Effort(DOUBLES, fineness, depth) for fineness, depth in [(1, 1), (1.25, 1.15), (2, 1.4), (3.2, 1.7), (6, 2)]]
_COSTLY_LADDER = [Effort(DOUBLES, 0.8, 0.85), _LADDER[0], Effort(DOUBLES, 1.4, 1.2), *_LADDER[2:]]
_MOST_STEPS = 25


class Roots:
    """The roots of `solver` next to `rough`, polished at whatever effort is asked for."""

    def __init__(self, solver: Solver, rough: Any, is_costly: bool) -> None:
        self.solver, self._rough = solver, rough
        self._ladder, self._aim = (_COSTLY_LADDER, 1e-11) if is_costly else (_LADDER, TOLERANCE / 2)
        self._known: dict[Effort, tuple[Any, Any]] = {}
        self._latest = rough.copy()
        self._best: dict[int, tuple[Any, Any, float]] = {}  # in multiprecision: a row's root, a Jacobian, its digits
        with DOUBLES.active():
            rows = np.flatnonzero(~np.isnan(rough[:, 0]))
            self._jacobians = np.full((len(rough), *[solver.unknowns] * 2), np.nan)
            if rows.size:
                self._jacobians[rows] = [solver.jacobians[row] for row in rows.tolist()]
                # The error of a rough rule would swamp a small singular value.
                if (delicate := rows[solver.magnification(rough[rows], self._jacobians[rows]) > 300]).size:
                    self._linearise(delicate, _LADDER[0])
                    self._linearise(delicate, _LADDER[0])
            # A rounding error in each equation moves the root by this share.
            self.noise = solver.magnification(self._latest, self._jacobians) * DOUBLES.epsilon

    def _linearise(self, rows: Any, effort: Effort) -> None:
        residual, self._jacobians[rows] = self.solver.linearised(rows, self._latest[rows], 0.0 * rows, effort)
        self._latest[rows] += self.solver.step(self._latest[rows], residual, self._jacobians[rows], DOUBLES)

    def _polished(self, rows: Any, x: Any, jacobians: Any, effort: Effort, aim: Any) -> Any:
        """Chord steps, until they are below `aim` or no longer shrink. A row whose steps stay large becomes NaN."""
        solver, numbers = self.solver, effort.numbers
        x, going = x.copy(), np.arange(len(rows))
        last: Any = np.full(len(rows), np.inf, numbers.dtype)
        for _ in range(_MOST_STEPS):
            step = solver.step(x[going], solver.residual(rows[going], x[going], effort), jacobians[going], numbers)
            x[going] += step
            size = abs(step / solver.sizes(x[going])).max(axis=1)
            is_lost = ~(size < 0.1) | ((size > last[going] / 2) & (size > 1e-6))
            x[going[is_lost]] = np.nan
            going_on = ~is_lost & (size > aim[going]) & (size < last[going] / 2)
            last[going], going = size, going[going_on]
            if not going.size:
                break
        return x

    def _in_doubles(self, rows: Any, effort: Effort) -> Any:
        x, is_known = self._known.setdefault(effort, (self._rough * np.nan, np.isnan(self._rough[:, 0])))
        if (new := rows[~is_known[rows]]).size:
            # A chord step leaves a small share of itself, which grows with the condition. The next rule checks that.
            slack = np.maximum(1e-11 / self.noise[new], 1) if effort == self._ladder[0] else 1
            aim = np.maximum(self.noise[new], self._aim * slack)
            x[new], is_known[new] = self._polished(new, self._latest[new], self._jacobians[new], effort, aim), True
            self._latest[new] = np.where(np.isnan(x[new]), self._latest[new], x[new])
        return x[rows]

    def _in_digits(self, row: int, effort: Effort) -> Any:
        rows, numbers = np.array([row]), effort.numbers
        roots = self._known.setdefault(effort, ({}, None))[0]
        if row not in roots:
            gain = max(-np.log10(self.noise[row]) - 10, 1)
            x, jacobian, gain = self._best.get(row, (self._latest[rows], self._jacobians[rows], gain))
            if 6 * gain < numbers.digits:
                if numbers.digits > 150 and row not in self._best:
                    self.solver.residual(rows, _lifted(x, effort), effort)  # which refuses too much work at once
                # Each chord step adds `gain` digits, so a better Jacobian at fewer digits saves most of the steps.
                half = Effort(Multiprecision(numbers.digits // 2 + 12))
                with half.numbers.active():
                    x = self._in_digits(row, half) if numbers.digits > 50 else _lifted(x, half)
                    jacobian = self.solver.linearised(rows, x, 0 * rows, half)[1]
                gain = max(half.numbers.digits / 2 + np.log10(DOUBLES.epsilon / self.noise[row]), numbers.digits / 6)
            aim = np.array([numbers.epsilon * numbers.convert(10) ** int(gain - 1)])
            roots[row] = x = self._polished(rows, _lifted(x, effort), _lifted(jacobian, effort), effort, aim)
            if not (x == x).all():
                del roots[row]
                raise NotComputable("Newton's method does not converge in multiprecision")
            self._best[row] = x, jacobian, gain
        return roots[row]

    def to_digits(self, output: Output, row: int, digits: int, name: str) -> Digits:
        lost = max(int(np.log10(self.noise[row] / DOUBLES.epsilon)) - 1, 0)
        rows = np.array([row])
        return confirmed(lambda run: {name: output(rows, self._in_digits(row, run), run)[0]}, digits, lost)[name]

    def doubles(self, output: Output, rows: Any) -> tuple[Any, Any]:
        """The values at `rows`, and estimates of their relative errors."""
        values, errors = np.full(len(rows), np.nan), np.full(len(rows), np.inf)
        going = np.flatnonzero(~np.isnan(self._rough[rows, 0]))
        with DOUBLES.active():
            for level, effort in enumerate(self._ladder):
                if not going.size:
                    break
                try:
                    x, found = self._in_doubles(rows[going], effort), np.full(len(going), np.nan)
                    if (good := ~np.isnan(x[:, 0])).any():
                        found[good] = output(rows[going][good], x[good], effort)
                except TooMuchWork:
                    break
                change = np.where(found == values[going], 0, np.nan_to_num(abs(found / values[going] - 1), nan=np.inf))
                # What finer rules do not shrink is rounding, which only more digits mend.
                is_rounding = (level > 1) & (change > errors[going] / 4) & (change < 1e-9)
                values[going], errors[going] = found, np.maximum(change, self.noise[rows[going]])
                going = going[~is_rounding & (change > np.maximum(self._aim, 10 * self.noise[rows[going]]))]
        return values, errors


def _lifted(array: Any, effort: Effort) -> Any:
    return effort.numbers.array(array.ravel()).reshape(array.shape)
