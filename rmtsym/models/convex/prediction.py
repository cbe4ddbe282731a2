"""What a convex estimator does on given data, as p and n grow."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.parse import exact
from ...core.results import Grid, Part, Result
from ...core.steps import Step, Steps
from ...core.teacher import Teacher, parameter
from ...core.types import Value
from ...numeric.digits import check_digits
from . import readings
from .curve import Curve, Quantity, Task
from .existence import Diverges
from .problem import Problem
from .solution import Reading

_MOST_SHOWN = 8
_WORDS = {
    "squared_error": "squared error",
    "training_loss": "training loss",
    "norm2": "squared norm",
    "active": "active share",
}


class NoSuchQuantity(InputError, AttributeError):
    """So that hasattr and a notebook's completion work."""


class ConvexPrediction(Result):
    """Each quantity is a float, `Digits`, or an array of the parameters' shape.

    While a parameter is a symbol, a quantity waits for `rs.evaluate` or `rs.optimum`.
    """

    has_costly_digits = True

    def __init__(self, task: Task, digits: int | None) -> None:
        self.task, self.sources = task, task.symbols
        self.digits = None if digits is None else check_digits(digits)
        self._curve = None if self.sources else Curve(task).whole()
        self._values: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ConvexPrediction, (self.task, self.digits)

    def _read(self, name: str, reading: Reading) -> Any:
        if self._curve is None:
            return Quantity(self.task, sp.Symbol(name), {sp.Symbol(name): reading})
        if name not in self._values:
            self._values[name] = self._curve.values(reading, self.digits, name)
        return self._values[name].copy() if self._curve.varied else self._values[name]

    def _require(self, holds: bool, name: str, wanted: str) -> None:
        if not holds:
            raise NoSuchQuantity(f"{name} is defined for {wanted} only")

    @property
    def error(self) -> Value:
        """The chance that a new point is on the wrong side."""
        self._require(not self.task.objective.is_regression, "error", "a classifier (a regression has squared_error)")
        return self._read("error", partial(readings.distribution, sp.S.Zero, "below", False, None))

    @property
    def errors(self) -> tuple[Value, ...]:
        """Of each class. A teacher's are those of the labels 1 and -1."""
        self._require(not self.task.objective.is_regression, "errors", "a classifier")
        reading, count = partial(readings.distribution, sp.S.Zero, "below", False), len(self.task.labels) or 2
        return tuple(self._read(f"error_{a}", partial(reading, a)) for a in range(1, count + 1))

    @property
    def training_error(self) -> Value:
        """The share of the training points whose margin is negative."""
        self._require(not self.task.objective.is_regression, "training_error", "a classifier")
        return self._read("training_error", partial(readings.distribution, sp.S.Zero, "below", True, None))

    @property
    def training_loss(self) -> Value:
        """The mean loss of the training points, without the penalty."""
        return self._read("training_loss", Problem.training_loss)

    @property
    def intercept(self) -> Value:
        return self._read("intercept", readings.intercept)

    @property
    def norm2(self) -> Value:
        """|w|^2."""
        return self._read("norm2", readings.norm2)

    @property
    def active(self) -> Value:
        """The share of the weights that are not 0."""
        return self._read("active", readings.active)

    @property
    def bias(self) -> Value:
        """The factor by which w overstates w0: w'C w0 / w0'C w0."""
        self._require(isinstance(self.task.data, Teacher), "bias", "a teacher")
        return self._read("bias", readings.bias)

    @property
    def squared_error(self) -> Value:
        """(w - w0)' C (w - w0)."""
        self._require(isinstance(self.task.data, Teacher), "squared_error", "a teacher")
        return self._read("squared_error", readings.squared_error)

    def margins(self, training: bool = False, of_class: int | None = None) -> "Margins":
        """The law of y (x'w + b), or of a regression's residual, on new or on `training` points."""
        count = 0 if self.task.objective.is_regression else len(self.task.labels) or 2
        if of_class is not None and of_class not in range(1, count + 1):
            raise InputError(f"there are {count} classes, counted from 1; got {of_class!r}")
        return Margins(self, bool(training), of_class)

    @cached_property
    def steps(self) -> Steps:
        """The derivation of the fixed point from the loss, and what its root gives."""
        if self._curve is None or self._curve.varied:
            return self.task.steps()
        listed = ", ".join(f"{_WORDS.get(name, name)} {self._text(value)}" for name, value in self._shown().items())
        return Steps([*self.task.steps(), Step("evaluated", f"At these parameters the root gives: {listed}.")])

    def _text(self, value: Any) -> str:
        return str(value) if self.digits else f"{value:.6g}"

    def _shown(self) -> dict[str, Any]:
        objective, parameters, found = self.task.objective, self.task.parameters, {}
        names = ["squared_error" if objective.is_regression else "error", "training_loss", "norm2"]
        names += ["intercept"] * objective.intercept + ["active"] * bool(np.any(parameters["lasso"] != 0))
        for name in names + ["bias"] * bool(np.all(parameters.get("signal", 0) != 0)):
            with suppress(Diverges):
                found[name] = getattr(self, name)
        return found

    def parts(self) -> Iterable[Part]:
        if (curve := self._curve) is None:
            return [f"A prediction that waits for {', '.join(map(str, self.sources))}", self.task.objective]
        if not curve.varied:
            return [Grid(["quantity", "limit"], [[name, self._text(value)] for name, value in self._shown().items()])]
        texts = {name.split()[-1]: [f"{float(x):.6g}" for x in curve.grid.columns[name]] for name in curve.varied}
        texts |= {name: [*map(self._text, values.ravel())] for name, values in self._shown().items()}
        rows, more = [*zip(*texts.values(), strict=True)], curve.size - _MOST_SHOWN
        return [Grid([*texts], rows[:_MOST_SHOWN]), *[f"and {more} more rows"] * (more > 0)]

    @property
    def _headline(self) -> Any:
        """What stands for the whole in `rs.evaluate` and `rs.optimum`."""
        return self.squared_error if self.task.objective.is_regression else self.error

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        return ConvexPrediction(self.task.at(values), digits or self.digits)._headline

    def _survey(self, values: Mapping[Any, Any]) -> Any:
        return self._headline._survey(values)


class Margins(Result):
    """A law on the line. An array of places adds its axes after those of the parameters."""

    def __init__(self, prediction: ConvexPrediction, is_fitted: bool, label: int | None) -> None:
        self._prediction, self._is_fitted, self._label = prediction, is_fitted, label

    def cdf(self, x: object) -> Value:
        """The chance of a value up to x."""
        return self._at(x, "up to")

    def pdf(self, x: object) -> Value:
        """The density of what is not in an atom."""
        return self._at(x, "density")

    def mass(self, x: object) -> Value:
        """The chance of x itself. Training points gather at each kink of the loss."""
        return self._at(x, "mass")

    def _at(self, places: object, kind: str) -> Any:
        def at(place: Any) -> Any:
            reading = partial(readings.distribution, exact(place, "a place"), kind, self._is_fitted, self._label)
            return self._prediction._read(f"{kind} {place} of the {self}", reading)

        if not isinstance(given := parameter(places, "a place"), np.ndarray):
            return at(given)
        if self._prediction.sources:
            raise InputError("while a parameter is a symbol, ask for one place at a time")
        found = np.array([at(place) for place in given.flat], object if self._prediction.digits else float)
        return np.moveaxis(found, 0, -1).reshape(found.shape[1:] + given.shape)

    def parts(self) -> Iterable[Part]:
        kind = "residuals" if self._prediction.task.objective.is_regression else "margins"
        return [
            f"law of the {'training' if self._is_fitted else 'test'} {kind}"
            + f" in class {self._label}" * bool(self._label)
        ]
