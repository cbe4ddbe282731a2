"""The root of one problem at each row of its parameters, the reason where there is none, and what is read off it."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.laws import Atoms
from ...core.teacher import Teacher
from ...numeric.convex.confirmation import TOLERANCE, Roots
from ...numeric.convex.solver import Solver
from ...numeric.digits import IN_DOUBLES, Effort
from .existence import check_intercept, orders, unpenalised_flaw
from .noise import tail_index
from .problem import Problem

# At (a problem, rows, their states, an effort): a number for each row.
Reading = Callable[[Problem, Any, Any, Effort], Any]

ROUGH_TOLERANCE = 1e-9  # where more digits would be slow
_FEW_LAWS = 40
_LEAST_ROOM = 0.3  # between the order of a moment and that of the tail, for the mean to lie within the range of doubles


class Solution:
    """`reasons` holds the rows that have no root."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.solver = problem, Solver(problem)
        rows = np.arange(len(problem.columns.given["ridge"]))
        self.reasons: dict[int, str] = {}
        with DOUBLES.active():
            ridge, lasso, ratio = (problem.columns(name, rows, DOUBLES) for name in ("ridge", "lasso", "ratio"))
            falls, rises = problem.graph.far_slopes
            if falls == rises == 0:
                raise NotComputable("the loss does not depend on t, so there is nothing to learn")
            for row in rows.tolist() if problem.has_intercept and not falls < 0 < rises else ():
                # If one slope vanishes, every share of the labels gives the same verdict.
                share = None if problem.is_regression else problem.positive_share(row) if falls and rises else 0.5
                check_intercept(problem.graph, share)
            for row in np.flatnonzero((ridge == 0) & ((lasso == 0) | (falls > 0) | (rises < 0))).tolist():
                threshold = None if problem.is_regression else partial(self._threshold, row)
                if flaw := unpenalised_flaw(problem.graph, ratio[row], threshold):
                    self.reasons[row] = f"{flaw}. Give a ridge, however small"
            rough, open_rows = np.full((len(rows), 3 * problem.classes + 1), np.nan), np.delete(rows, [*self.reasons])
            if open_rows.size:
                rough[open_rows] = self.solver.roots(open_rows)
            self.reasons |= {row: self._why(row) for row in open_rows[np.isnan(rough[open_rows, 0])].tolist()}
        self.roots = Roots(self.solver, rough)

    def _threshold(self, row: int) -> float:
        """The ratio from which the data are separable, or 1 where that is not known."""
        from ..transitions.separability import separability

        problem, data, options = self.problem, copy.copy(self.problem.data), {}
        if isinstance(data, Teacher):
            data.signal, data.offset = (np.array([float(problem.columns.given[x][row])]) for x in ("signal", "offset"))
        else:
            options = {"labels": problem.samples.labels.tolist(), "texture": problem.samples.texture}
        try:
            return float(np.ravel(separability(data, problem.has_intercept, **options))[0])
        except NotComputable:
            return 1.0

    def _why(self, row: int) -> str:
        """From the last point of the path on which the ridge came down."""
        problem, rows = self.problem, np.array([row])
        first, last = self.solver.last.get(row, problem.start(rows, np.zeros(1), True).repeat(2, axis=0))
        state = self.solver.state(last[None])
        _, s, kappa, _ = state[0].T
        bending = (problem.means(rows, state, IN_DOUBLES)[0, :, 2] * kappa).max()
        is_exact = problem.is_regression and isinstance(problem.data.noise, Atoms)
        if s.max() < (0.1 if is_exact else 1e-4) * self.solver.state(first[None])[0, :, 1].max():
            if problem.is_regression:
                return f"the error falls below {s.max() ** 2:.1g} on the way, as it does where w0 is recovered exactly. Add noise"
            return (
                f"x'w falls below {s.max():.1g} on the way: the best w is 0, and the intercept alone decides. "
                "Take a loss without a kink, intercept=False, or a smaller lasso"
            )
        if problem.free[3] and bending < 1e-4:
            return (
                f"the intercept is not determined: a share of at most {bending:.1g} of the points lies where the loss "
                "bends, and the others pull on b equally from both sides. Lower the ridge, or take intercept=False"
            )
        if s.max() > 1e3 * self.solver.state(first[None])[0, :, 1].max():
            return f"x'w grows beyond {s.max():.1g} on the way, as it does next to a threshold. Give a larger ridge"
        return "the fixed point was not found; rs.sample_convex simulates the estimator"

    def _output(self, reading: Reading, rows: Any, x: Any, effort: Effort) -> Any:
        return reading(self.problem, rows, self.solver.state(x), effort)

    def rough(self, reading: Reading) -> tuple[Any, Any]:
        """In doubles alone: the values, and their relative errors."""
        values, errors = self.roots.doubles(partial(self._output, reading), np.arange(len(self.roots.noise)))
        return values, np.where(self._outgrows_doubles(reading is Problem.training_loss), math.inf, errors)

    def values(self, reading: Reading, digits: int | None, name: str) -> Any:
        output, problem = partial(self._output, reading), self.problem
        if digits is not None:
            return np.array(
                [self.roots.to_digits(output, row, digits, name) for row in range(len(self.roots.noise))], object
            )
        values, errors = self.rough(reading)
        laws = [problem.samples.texture, *([problem.data.noise] if isinstance(problem.data, Teacher) else [])]
        count = math.inf if getattr(problem.data, "link", "") == "logistic" else 1
        count *= math.prod(
            len(x) if isinstance(x, Atoms) else 1 if getattr(x, "is_normal", 0) else math.inf for x in laws
        )
        for row in np.flatnonzero(errors > (TOLERANCE if count <= _FEW_LAWS else ROUGH_TOLERANCE)).tolist():
            try:
                values[row] = float(self.roots.to_digits(output, row, 13, name))
            except NotComputable as error:
                if errors[row] > ROUGH_TOLERANCE:
                    raise NotComputable(f"{name} is not to be had in doubles, and {error}") from None
        return values

    def _outgrows_doubles(self, of_loss: bool) -> bool:
        problem, texture = self.problem, self.problem.samples.texture
        noise = problem.data.noise if problem.is_regression else None
        needs = np.maximum(orders(problem.graph, noise, texture, of_loss), problem.samples.orders)
        return any(
            0 < x > tail_index(law) - _LEAST_ROOM
            for law, x in zip((noise, texture), needs, strict=True)
            if law is not None
        )
