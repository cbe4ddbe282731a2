"""An estimator on its data, solved over a whole grid of parameters; and quantities that still wait for values."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.laws import Law
from ...core.losses import ConvexObjective, t, with_values
from ...core.parse import exact
from ...core.program import Program
from ...core.results import Part, Result
from ...core.steps import Steps
from ...numeric.convex.graph import graph_of
from ...numeric.digits import check_digits
from ...numeric.grids import ParameterGrid
from .problem import Problem
from .samples import Columns
from .solution import ROUGH_TOLERANCE, Reading, Solution

_MOST_POINTS = 10_000
_SPARE_DIGITS = 8  # of each quantity in a formula


@dataclass(frozen=True, eq=False)
class Task:
    """An estimator, its data and its `parameters` by name. A mixture has `labels`."""

    objective: ConvexObjective
    data: Any
    labels: tuple[int, ...]
    texture: Law
    parameters: Mapping[str, Any]

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        found = {symbol for value in self.parameters.values() for symbol in getattr(value, "free_symbols", ())}
        return tuple(sorted(found, key=str))

    def at(self, values: Mapping[Any, Any]) -> "Task":
        task = Task(self.objective, self.data, self.labels, self.texture, with_values(self.parameters, values))
        if task.symbols:
            raise InputError(f"give values for {', '.join(map(str, task.symbols))}")
        return task

    def steps(self) -> Steps:
        from .exposition import derivation

        return derivation(self.objective, self.data, self.labels, self.texture, self.parameters)


class Curve:
    """One problem for each set of values of the loss's own parameters. `reasons` holds the points without a root."""

    def __init__(self, task: Task) -> None:
        self.grid = ParameterGrid({name: np.asarray(value) for name, value in task.parameters.items()})
        self.varied = [name for name, value in task.parameters.items() if np.ndim(value)]
        columns, self.size = self.grid.columns, len(self.grid.columns["ridge"])
        if self.size > _MOST_POINTS:
            raise InputError(f"the parameters span {self.size:,} points, and the limit is {_MOST_POINTS:,}")
        symbols, groups = sorted(task.objective.loss.free_symbols - {t}, key=str), dict[Any, list[int]]()
        for row in range(self.size):
            groups.setdefault(tuple((x, exact(columns[f"loss {x.name}"][row])) for x in symbols), []).append(row)
        self._solutions: list[tuple[list[int], Solution]] = []
        self.reasons: dict[int, str] = {}
        for values, rows in groups.items():
            own = Columns({name: column[rows] for name, column in columns.items()})
            try:
                graph = graph_of(task.objective.loss, values)
                solution = Solution(Problem(task.objective, graph, own, task.data, task.labels, task.texture))
            except NotComputable as error:
                if len(groups) == 1:
                    raise
                self.reasons |= dict.fromkeys(rows, str(error))
            else:
                self._solutions.append((rows, solution))
                self.reasons |= {rows[row]: reason for row, reason in solution.reasons.items()}

    def whole(self) -> "Curve":
        """The curve, unless a point of it has no root."""
        if not self.reasons:
            return self
        row, reason = min(self.reasons.items())
        place = ", ".join(f"{name.split()[-1]} = {float(self.grid.columns[name][row]):.6g}" for name in self.varied)
        raise NotComputable(f"at {place}: {reason}" if place else reason)

    def values(self, reading: Reading, digits: int | None, name: str) -> Any:
        found = np.empty(self.size, object if digits else float)
        for rows, solution in self._solutions:
            found[rows] = solution.values(reading, digits, name)
        return self.grid.shaped(found) if self.grid.shape else found.item()

    def rough(self, reading: Reading) -> np.ndarray:
        """Flat doubles, with NaN where they would have fewer than nine digits."""
        found = np.full(self.size, np.nan)
        for rows, solution in self._solutions:
            values, errors = solution.rough(reading)
            found[rows] = np.where(errors < ROUGH_TOLERANCE, values, np.nan)
        return found


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[["Quantity", Any], Any]:
    def method(self: "Quantity", other: Any) -> "Quantity":
        if isinstance(other, Quantity) and other.task is not self.task:
            raise InputError("quantities of two predictions cannot be combined; evaluate each first")
        formula, readings = (other.formula, other.readings) if isinstance(other, Quantity) else (exact(other), {})
        pair = (formula, self.formula) if reflected else (self.formula, formula)
        return Quantity(self.task, operation(*pair), {**self.readings, **readings})

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Quantity(Result):
    """A `formula` in the `readings` of a task that holds symbols, for `rs.evaluate` and `rs.optimum`."""

    task: Task
    formula: sp.Expr
    readings: Mapping[sp.Symbol, Reading]
    has_costly_digits = True

    @property
    def sources(self) -> tuple[sp.Symbol, ...]:
        return self.task.symbols

    @property
    def steps(self) -> Steps:
        return self.task.steps()

    def parts(self) -> Iterable[Part]:
        return [f"{self.formula}, as a function of {', '.join(map(str, self.sources))}"]

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        from ...numeric.evaluate import evaluate

        curve = Curve(self.task.at(values)).whole()
        if self.formula.is_Symbol:
            return curve.values(self.readings[self.formula], digits, self.formula.name)
        working = None if digits is None else check_digits(digits) + _SPARE_DIGITS
        found = [curve.values(reading, working, symbol.name) for symbol, reading in self.readings.items()]

        def combined(*numbers: Any) -> Any:
            return evaluate(
                self.formula, dict(zip(self.readings, map(str, numbers) if digits else numbers, strict=True)), digits
            )

        return np.frompyfunc(combined, len(found), 1)(*found) if digits and curve.varied else combined(*found)

    def _survey(self, values: Mapping[Any, Any]) -> tuple[np.ndarray, dict[int, str]]:
        """Doubles for a search, with NaN and a reason where there is no value."""
        curve = Curve(self.task.at(values))
        with np.errstate(all="ignore"):
            (found,) = Program([self.formula], [*self.readings])(DOUBLES, *map(curve.rough, self.readings.values()))
        found = np.broadcast_to(found, curve.size)
        return found, dict.fromkeys(
            np.flatnonzero(np.isnan(found)).tolist(), "doubles do not settle it"
        ) | curve.reasons

    def __neg__(self) -> "Quantity":
        return Quantity(self.task, -self.formula, self.readings)

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __pow__ = _arithmetic(operator.pow)
