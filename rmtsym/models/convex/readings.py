"""What is read off a root. Each takes a problem, rows, their states and an effort, and gives a number for each row."""

from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.teacher import Teacher
from ...numeric.digits import Effort
from .problem import Problem
from .weights import Response


def _weights(problem: Problem, rows: Any, state: Any, effort: Effort) -> Response:
    if (key := (effort, *rows, *state.flat)) not in problem.responses:
        problem.responses[key] = problem.weighed(rows, problem.means(rows, state, effort), effort)
    return problem.responses[key]


def _unless_rounding(value: Any, scale: Any, effort: Effort) -> Any:
    """A symmetry makes some values 0, and no digit of their rounding errors could be confirmed."""
    return np.where(abs(value) < 300 * effort.numbers.epsilon * scale, 0 * scale, value)


def intercept(problem: Problem, rows: Any, state: Any, effort: Effort) -> Any:
    b = state[:, 0, 3]
    if problem.has_intercept and not isinstance(problem.data, Teacher):
        b = b - _weights(problem, rows, state, effort).centre
    return _unless_rounding(b, state[:, 0, 1], effort)


def norm2(problem: Problem, rows: Any, state: Any, effort: Effort) -> Any:
    return _weights(problem, rows, state, effort).norm2


def active(problem: Problem, rows: Any, state: Any, effort: Effort) -> Any:
    return _weights(problem, rows, state, effort).active if problem.has_lasso else 1 + 0 * state[:, 0, 1]


def bias(problem: Problem, rows: Any, state: Any, effort: Effort) -> Any:
    signal = problem.columns("signal", rows, effort.numbers)
    if not signal.all():
        raise NotComputable("the bias is relative to the teacher, whose signal is 0")
    along = _weights(problem, rows, state, effort).m[:, 0] if problem.is_regression else state[:, 0, 0]
    return along / effort.numbers.sqrt(signal)


def squared_error(problem: Problem, rows: Any, state: Any, effort: Effort) -> Any:
    m, s = state[:, 0, 0], state[:, 0, 1]
    return (
        s * s
        if problem.is_regression
        else s * s + (m - effort.numbers.sqrt(problem.columns("signal", rows, effort.numbers))) ** 2
    )


def distribution(
    place: sp.Expr,
    kind: str,
    is_fitted: bool,
    label: int | None,
    problem: Problem,
    rows: Any,
    state: Any,
    effort: Effort,
) -> Any:
    """Of the margins or residuals: the chance "below" a place or "up to" it, its "mass", or the "density" there."""
    numbers, samples, zero = effort.numbers, problem.samples, effort.numbers.convert(0)
    at = numbers.convert(place)
    # A kink is known to rounding only, so a place that close to one is that kink.
    at = next((end for end in problem.graph.ends(numbers)[1:-1] if abs(end - at) <= 8 * numbers.epsilon * abs(at)), at)

    def on_side(side: int) -> Any:
        slope, curvature = problem.graph.subgradient(numbers, at, side) if is_fitted else (zero, zero)
        return samples.distribution(rows, state, effort, at, slope, curvature if kind == "density" else None)

    found = on_side(1) - on_side(-1) if kind == "mass" else on_side(-1 if kind == "below" else 1)
    if label is None:
        return problem.pooled(found, effort)
    index = problem.class_index(label)
    return found[:, index] / (samples.masses(rows, state, effort)[:, index] if isinstance(problem.data, Teacher) else 1)
