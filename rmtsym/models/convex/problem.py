"""One loss on one kind of data, for rows of parameters: the two sides of the fixed point, put together."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.laws import Atoms, Law
from ...core.losses import ConvexObjective
from ...core.teacher import Teacher
from ...numeric.convex.graph import Graph
from ...numeric.digits import IN_DOUBLES, Effort
from ...numeric.quadrature import rule
from .existence import orders
from .noise import is_symmetric
from .samples import Columns, Labelled, Responses, Samples
from .weights import Dense, Diagonal, Forces, Response, Taught, Weights, common_axes

_FEW_LAWS = 40
_FLOOR = 1e-280  # of s^2 and kappa under a lasso, which can shrink them past the range of doubles


class Problem:
    """The `System` of the solver. `data` is a teacher, or a mixture with these `labels` and this `texture`."""

    def __init__(
        self,
        objective: ConvexObjective,
        graph: Graph,
        columns: Columns,
        data: Any,
        labels: tuple[int, ...],
        texture: Law,
    ) -> None:
        self.graph, self.columns, self.data, self.is_regression = graph, columns, data, objective.is_regression
        self.has_lasso, self.has_intercept = bool((columns.given["lasso"] != 0).any()), objective.intercept
        self._in_doubles: Weights | None = None
        self.responses: dict[Any, Response] = {}  # at roots, for the several quantities that are read off each
        self.samples: Samples
        self.weights: Weights
        growth = orders(graph, data.noise if self.is_regression else None, texture)
        if isinstance(data, Teacher):
            if data.link == "sign" and isinstance(data.noise, Atoms) and (columns.given["signal"] == 0).any():
                raise InputError("a sign teacher needs a positive signal; for random labels take a logistic one with 0")
            # Where the two labels mirror each other, b = 0 solves its own equation.
            mirrored = not self.is_regression and is_symmetric(data.noise) and (columns.given["offset"] == 0).all()
            kind, signs = (Responses, [1]) if self.is_regression else (Labelled, [1] if mirrored else [1, -1])
            self.samples = kind(graph, columns, texture, np.array(signs), growth, data)
            self.weights, self.sizes = Taught(data, columns, self.has_lasso), (1,)
        else:
            self.samples, self.sizes = Samples(graph, columns, texture, np.array(labels), growth), data.sizes
            self._read_mixture(data)
            mirrored = len(labels) == 2 and len(set(data.sizes)) == 1 and data.has_equal_covariances
        self.classes, self.free = (
            len(self.sizes),
            (not self.is_regression, True, True, self.has_intercept and not mirrored),
        )

    @cached_property
    def is_costly(self) -> bool:
        """Whether the samples' means are integrals in two or more variables."""
        laws = [self.samples.texture, *([self.data.noise] if isinstance(self.data, Teacher) else [])]
        counts = (len(law) if isinstance(law, Atoms) else 1 if getattr(law, "is_normal", 0) else np.inf for law in laws)
        return math.prod(counts) > _FEW_LAWS or getattr(self.data, "link", "") == "logistic"

    def _read_mixture(self, data: Any) -> None:
        if not data.is_gaussian:
            raise NotComputable(
                "the fixed point holds for Gaussian or elliptical classes; for other entries or equal norms, "
                "rs.sample_convex simulates the estimator"
            )
        means, shared = np.array(data.means), (data.sizes, self.has_intercept)
        if all(C.ndim == 1 for C in data.covariances):
            self.weights = Diagonal(means, np.array(data.covariances), *shared)
            return
        if self.has_lasso:
            raise NotComputable(
                "with a lasso the covariances must be diagonal, so that each weight solves a problem of its own; "
                "rs.sample_convex simulates the estimator for any"
            )
        self.weights = Dense(means, data.covariances, *shared)
        if turned := common_axes(means, data.covariances):
            self._in_doubles = Diagonal(*turned, *shared)

    def shares(self, effort: Effort) -> Any:
        return np.array(self.sizes, effort.numbers.dtype) / effort.numbers.convert(sum(self.sizes))

    def means(self, rows: Any, state: Any, effort: Effort) -> Any:
        return self.samples.means(rows, state, effort)

    def weighed(self, rows: Any, means: Any, effort: Effort, extra: Any = 0, with_lasso: bool = True) -> Response:
        """With `extra` added to the ridge."""
        numbers, shares = effort.numbers, self.shares(effort)
        ridge, lasso, ratio = (self.columns(name, rows, numbers) for name in ("ridge", "lasso", "ratio"))
        penalties = (each[:, None] for each in (ridge + extra, lasso * with_lasso, ratio))
        forces = Forces(*(means[..., k] * shares for k in range(3)), *penalties)
        return ((numbers is DOUBLES and self._in_doubles) or self.weights)(rows, forces, effort)

    def response(self, rows: Any, means: Any, easing: Any, effort: Effort) -> Any:
        ridge, variance, kappa = 0, _FLOOR * (self.has_lasso and not self.is_regression), _FLOOR * self.has_lasso
        if easing.any():
            more, squares = [each[rows] for each in self._mildness], easing[:, None] ** 2
            ridge, variance, kappa = easing * more[0], variance + squares * more[1], kappa + squares * more[2]
        found, shares, sqrt = self.weighed(rows, means, effort, ridge), self.shares(effort), effort.numbers.sqrt
        balance = (means[..., 3] @ shares) / sqrt(means[..., 1] @ shares)
        return np.hstack([found.m, sqrt(found.variance + variance), found.kappa + kappa, balance[:, None]])

    def training_loss(self, rows: Any, state: Any, effort: Effort) -> Any:
        noise = self.data.noise if self.is_regression else None
        samples = replace(self.samples, orders=orders(self.graph, noise, self.samples.texture, of_loss=True))
        return self.pooled(samples.loss(rows, state, effort), effort)

    def pooled(self, by_class: Any, effort: Effort) -> Any:
        return (by_class * self.shares(effort)).sum(axis=1)

    def class_index(self, label: int) -> int:
        """Users count the classes of a mixture from 1. A teacher's are those of the labels 1 and -1."""
        return min(label, len(self.samples.labels)) - 1

    @cached_property
    def _scales(self) -> tuple[Any, Any, Any]:
        """For each row, a typical size of t, a typical slope of the loss, and a guess of b."""
        table, count = self.graph.table(DOUBLES), len(self.columns.given["ridge"])
        unit, centre = np.full(count, abs(table.r[table.is_corner]).max(initial=0) or 1.0), np.zeros(count)
        if self.is_regression:
            noise, rows = rule(self.data.noise, DOUBLES), np.arange(count)
            low, median, high = noise.points[np.searchsorted(np.cumsum(noise.weights), [0.1, 0.5, 0.9])]
            centre = median + self.columns("offset", rows, DOUBLES)
            unit = np.hypot((high - low) / 2, np.sqrt(self.columns("signal", rows, DOUBLES)) / 2)
            unit, centre = (unit, centre) if self.has_intercept else (np.hypot(unit, centre), 0 * centre)
            unit = np.where(unit > 0, unit, 1)
        sides = (-1, 1) if self.is_regression else (-1, 0)
        slopes = {
            u: sum(abs(self.graph.subgradient(DOUBLES, side * u, -1)[0]) for side in sides) / 2 for u in set(unit)
        }
        return unit, np.array([min(slopes[u], 1e8 * u) or 1.0 for u in unit]), centre

    def _quadratic(self, rows: Any, extra: Any) -> Response:
        """The weights' answer to a parabola of the loss's own size, with the lasso counted as a ridge."""
        unit, slope, _ = (each[rows, None] for each in self._scales)
        signs = 1 if isinstance(self.data, Teacher) else self.samples.labels
        means = np.stack(np.broadcast_arrays(signs * slope / 3, slope**2 / 4, slope / unit / 3, 0 * unit), axis=-1)
        return self.weighed(rows, means, IN_DOUBLES, extra + self.columns("lasso", rows, DOUBLES) / unit[:, 0], False)

    @cached_property
    def _mildness(self) -> tuple[Any, Any, Any]:
        """What an easing of 1 adds to the ridge, to s^2 and to kappa. Under that ridge, x'w is of the size of t."""
        unit, slope, _ = self._scales
        far = self._quadratic(np.arange(len(unit)), 1e30 * slope / unit)
        sizes = far.kappa * slope[:, None] + (0 if self.is_regression else np.hypot(far.m, np.sqrt(far.variance)))
        ridge = np.maximum(1e30 * sizes.max(axis=1) / unit, self.is_regression) * slope / unit
        return 3 * ridge, unit[:, None] ** 2 / 4, (unit / slope)[:, None] / 10

    def start(self, rows: Any, easing: Any) -> Any:
        found = self._quadratic(rows, easing * self._mildness[0][rows] if easing.any() else 0)
        unit, slope, centre = (each[rows, None] for each in self._scales)
        m, s = found.m * (not self.is_regression), np.sqrt(found.variance)
        shrink = 1 if self.is_regression else np.minimum(1.5 * unit / np.hypot(m, s).max(axis=1, keepdims=True), 1)
        s = np.maximum(s * shrink, unit * (1 + easing[:, None]) / 3)
        return np.hstack([m * shrink, s, found.kappa + easing[:, None] * unit / slope / 10, centre])

    def leeway(self, b: Any) -> Any:
        if self.is_regression or not self.free[3]:
            return 0 * b
        table = self.graph.table(DOUBLES)
        return abs(abs(b[:, None]) - np.append(abs(table.r[table.is_corner]), 0)).min(axis=1)

    def positive_share(self, row: int) -> float:
        """Of the label 1."""
        if not isinstance(self.data, Teacher):
            return float(self.shares(IN_DOUBLES) @ (self.samples.labels > 0))
        masses = self.samples.masses(np.array([row]), np.array([[[0.0, 1, 1, 0]]]), IN_DOUBLES)[0]
        return float(masses[0]) if len(masses) > 1 else 0.5
