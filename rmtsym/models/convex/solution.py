"""The root of one problem at each row of its parameters, the reason where there is none, and what is read off it."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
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
_LEAST_VALUE = 1e-250  # a smaller one is given as 0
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
            below, above = (problem.graph.subgradient(DOUBLES, 0.0, side)[0] for side in (-1, 1))
            if not problem.is_regression and below <= 0 <= above:
                raise NotComputable("the loss is least at the margin 0, so w = 0 is best; try it at t - 1")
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
        self.roots = Roots(self.solver, rough, problem.is_costly)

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
        """From the ends of the path that was lost."""
        problem, (first, last, easing) = self.problem, self.solver.lost[row]
        states = self.solver.state(np.array([first, last]))
        (_, s, kappa, _), (_, growth, leverage, _) = states[1].max(axis=0), (states[1] / states[0]).max(axis=0)
        bending = (problem.means(np.array([row]), states[1:], IN_DOUBLES)[0, :, 2] * kappa).max() if s > 0 else 1
        if growth < 1e-6:
            if problem.is_regression:
                return f"the error falls below {s * s:.1g}, as it does where w0 is recovered exactly; add some noise"
            return (
                f"x'w falls below {s:.1g}, as it does where the best w is 0 and the intercept alone decides; take "
                "a loss without a kink, intercept=False, or a smaller lasso"
            )
        if growth > 1e4:
            return f"x'w grows beyond {s:.1g}, as it does on data that are separable or all but; give a larger ridge"
        if leverage > 1e20 and not problem.columns.given["ridge"][row]:
            return "every point can be fitted where the loss is least, so there is no single minimiser; give a ridge"
        if problem.free[3] and bending < 1e-4:
            return (
                f"the intercept is not determined: a share of {bending:.1g} of the points lies where the loss bends, "
                "and the others pull on b equally from both sides; lower the penalty, or take intercept=False"
            )
        return f"the fixed point was lost, {easing:.1g} of the way from a mild problem; rs.sample_convex simulates it"

    def _output(self, reading: Reading, rows: Any, x: Any, effort: Effort) -> Any:
        values = reading(self.problem, rows, self.solver.state(x), effort)
        return np.where(abs(values) < _LEAST_VALUE, 0, values)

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
        is_quick = not problem.is_costly and all(piece.is_quadratic for piece in problem.graph.pieces)
        for row in np.flatnonzero(errors > (TOLERANCE if is_quick else ROUGH_TOLERANCE)).tolist():
            try:
                values[row] = float(self.roots.to_digits(output, row, 13, name))
            except NotComputable:
                if errors[row] > ROUGH_TOLERANCE:
                    raise NotComputable(
                        f"{name} does not settle to nine digits within the limit on work. Laws given as atoms need "
                        "no quadrature, and rs.sample_convex simulates any"
                    ) from None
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
