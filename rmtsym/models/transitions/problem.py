"""What the transitions share on their way to the user: arrays, confirmed digits, proofs, and the result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError, NotComputable
from ...core.parse import exact
from ...core.steps import Step, Steps, equation
from ...core.teacher import parameter
from ...numeric.digits import Digits, Effort, check_digits, confirmed
from ...numeric.enclosure.balls import Balls
from ...numeric.enclosure.interval import Attempt, Enclosure, proved
from ...numeric.grids import ParameterGrid

USUAL_DIGITS, _FEW_DIGITS = 15, 7
_UNDERFLOW = 1e-280
_UNSETTLED = "Newton's method did not settle, as where it is below about 1e-300. Take less extreme parameters"


class Problem(ABC):
    """One quantity as a function of scalar parameters. These come as exact numbers, or to `rough` as columns."""

    name: str
    symbol: sp.Symbol
    batch = 2_000  # points in one call of `rough`
    rough_digits: int | None = None  # if digits are slow: how many doubles give, which are then shown by default
    small = 1e-12  # Below this value, the terms of a normal tail cancel, and doubles give only `_FEW_DIGITS`.

    @abstractmethod
    def steps(self, *point: sp.Expr) -> Sequence[Step]: ...

    def known(self, *point: sp.Expr) -> tuple[float, str] | None:
        """The value and its reason, where it needs no computing."""
        return None

    @abstractmethod
    def rough(self, *columns: np.ndarray) -> np.ndarray:
        """Doubles, with NaN wherever they are not shown to be accurate."""

    @abstractmethod
    def digits(self, count: int, *point: sp.Expr) -> Digits: ...

    @abstractmethod
    def enclosure(self, attempt: Attempt, balls: Balls, *point: sp.Expr) -> tuple[arb, Sequence[Step]]:
        """A ball that is proved to hold the value, and the argument."""

    def confirm(self, compute: Callable[[Effort], Any], count: int, lost: int = 0) -> Digits:
        """`compute`, a function of an `Effort`, to `count` digits."""

        def run(effort: Effort) -> dict[str, Any]:
            if not (value := compute(effort)) > 0:
                reason = "it is below 1e-300000000" if value == 0 else _UNSETTLED
                raise NotComputable(f"{self.name} could not be found: {reason}")
            return {self.name: value}

        return confirmed(run, count, lost)[self.name]


class Transition(Digits):
    """A threshold, or an error on one side of it: its right digits, with the `steps` that lead to them."""

    __slots__ = ("_point", "_problem")

    def __init__(self, decimal: Decimal, problem: Problem, point: Sequence[sp.Expr]) -> None:
        super().__init__(decimal)
        self._problem, self._point = problem, point

    @property
    def steps(self) -> Steps:
        value = equation(self._problem.symbol, sp.Float(str(self), self.digits))
        return Steps([*_steps(self._problem, self._point), Step("evaluated", "At these values:", [value])])

    def _evaluate(self, values: object, digits: int | None) -> Any:
        """For `evaluate`, which may ask for more digits than are held."""
        return float(self) if digits is None else _at(self._problem, self._point, check_digits(digits), False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Transition, (self.decimal, self._problem, self._point)


def share(value: object, what: str) -> Any:
    """A parameter from 0 to 1."""
    found = parameter(value, what, "non-negative")
    if not getattr(found, "free_symbols", None) and (greatest := np.max(found)) > 1:
        raise InputError(f"{what} is a share, from 0 to 1, not {greatest}")
    return found


def answer(problem: Problem, parameters: dict[str, Any], digits: int | None, certify: bool) -> Any:
    """A `Transition` or an `Enclosure`; or for arrays of parameters, an array of those or of doubles."""
    digits = None if digits is None else check_digits(digits)
    if not isinstance(certify, bool | np.bool_):
        raise InputError(f"certify is True or False, not {certify!r}")
    for name, value in parameters.items():
        if getattr(value, "free_symbols", None):
            raise InputError(f"{name} must be a number or an array of numbers here, not the formula {value}")
    arrays = {name: value for name, value in parameters.items() if isinstance(value, np.ndarray)}
    if not arrays:
        return _at(problem, list(parameters.values()), digits, certify)
    grid = ParameterGrid(arrays)
    count = int(np.prod(grid.shape))

    def one(index: int) -> Any:
        point = parameters | {name: exact(column[index], name) for name, column in grid.columns.items()}
        return _at(problem, list(point.values()), digits, certify)

    if digits or certify:
        found = np.empty(count, dtype=object)
        found[:] = [one(index) for index in range(count)]
        return grid.shaped(found)
    columns = [grid.columns[name] if name in arrays else np.full(count, float(at)) for name, at in parameters.items()]
    parts = (slice(start, start + problem.batch) for start in range(0, count, problem.batch))
    with DOUBLES.active():
        found = np.concatenate([problem.rough(*(each[part].astype(float) for each in columns)) for part in parts])
    for index in np.flatnonzero(~(found >= problem.small)):
        found[index] = one(int(index))
    return grid.shaped(found)


def _steps(problem: Problem, point: Sequence[sp.Expr]) -> list[Step]:
    known = problem.known(*point)
    return [*problem.steps(*point), *([Step("assumed", known[1])] if known else [])]


def _at(problem: Problem, point: Sequence[sp.Expr], digits: int | None, certify: bool) -> Transition | Enclosure:
    if known := problem.known(*point):
        if certify:
            return Enclosure.exactly(known[0], _steps(problem, point))
        return Transition(Decimal(known[0]), problem, point)
    if certify:

        def prove(attempt: Attempt, balls: Balls) -> Enclosure:
            ball, argument = problem.enclosure(attempt, balls, *point)
            return Enclosure.of(ball, attempt.digits, [*_steps(problem, point), *argument])

        return proved(problem.name, prove, digits or USUAL_DIGITS)
    if digits is None and (shown := problem.rough_digits):
        with DOUBLES.active():
            [rough] = problem.rough(*as_columns(DOUBLES, point))
        if rough > _UNDERFLOW:
            shown = shown if rough >= problem.small else min(shown, _FEW_DIGITS)
            return Transition(Decimal(f"{rough:.{shown - 1}e}"), problem, point)
    return Transition(problem.digits(digits or problem.rough_digits or USUAL_DIGITS, *point).decimal, problem, point)


def as_columns(numbers: Arithmetic, point: Sequence[sp.Expr]) -> list[Any]:
    """One point, as a batch."""
    return [numbers.array([value]) for value in point]
