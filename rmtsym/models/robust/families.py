"""A family of weights: its phase diagram, and its best member."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core import parse
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.law_input import as_law
from ...core.results import Result
from ...core.steps import Step, Steps
from ...core.weights import Weight, read_weight
from ...numeric.digits import Digits, Effort, check_digits, confirmed
from ...numeric.roots import increasing_root
from .kernel import MAX_STRENGTHS, RobustKernel, non_negative
from .sample import Array

CRITERIA = ("alignment", "error", "threshold")
_MAX_VALUES = 2000
_DEFAULT_RANGE = np.geomspace(1e-4, 1e4, 65)


def read_family(value: object) -> Weight:
    """A weight with one free parameter, whatever its name."""
    if isinstance(value, Weight):
        names = {str(value.parameter)} if value.parameter else set()
    else:
        words = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()", str(value)))
        names = words - {"t", "tau", "E", *parse.CONSTANTS}
    if len(names) != 1:
        found = ", ".join(sorted(names)[:5]) or "none"
        raise InputError(f"a family of weights has one parameter, as in (1+alpha)/(alpha+t); this one has {found}")
    return read_weight(value, names.pop())


@dataclass(frozen=True, repr=False)
class PhaseDiagram(Result):
    """`thresholds[i]` and `alignments[i, j]` belong to `values[i]` of the parameter and to `strengths[j]`."""

    family: Weight
    values: Array
    strengths: Array
    thresholds: Array
    alignments: Array
    _first: RobustKernel

    @property
    def steps(self) -> Steps:
        return self._first.steps

    def __repr__(self) -> str:
        rows, columns = self.alignments.shape
        return f"Phase diagram of {self.family}: {rows} values of {self.family.parameter} by {columns} strengths"

    def latex(self) -> str:
        return rf"\text{{phase diagram of }} {self.family.latex()}"


def phase_diagram(
    family: object, values: ArrayLike, strengths: ArrayLike, texture: object, ratio: object, **scatter: Any
) -> PhaseDiagram:
    """The threshold and the alignment over a grid, in doubles. `scatter`, `direction`, `samples` and `field` are as in
    `RobustKernel`."""
    weights, law = read_family(family), as_law(texture, "texture")
    grid = non_negative(strengths, "strengths").ravel()
    if (rows := np.size(values)) > _MAX_VALUES or rows * grid.size > MAX_STRENGTHS:
        raise InputError(
            f"a phase diagram has at most {_MAX_VALUES:,} values of {weights.parameter} and {MAX_STRENGTHS:,} cells, "
            f"not {rows:,} by {grid.size:,}"
        )
    models = [RobustKernel(weights.at(value), law, ratio, **scatter) for value in np.ravel(values)]
    if not models:
        raise InputError(f"values must hold at least one value of {weights.parameter}")
    thresholds = np.array([model.rough("threshold", 0.0) for model in models])
    alignments = np.array([model.alignment(grid) for model in models])
    parameters = np.array([float(model.weight.value) for model in models])  # type: ignore[arg-type]
    return PhaseDiagram(weights, parameters, grid, thresholds, alignments, models[0])


@dataclass(frozen=True, repr=False)
class BestWeight(Result):
    """The `value` of the parameter at which the `criterion` is best, its `score` there, and that member's `model`."""

    value: Digits
    criterion: str
    score: Digits
    model: RobustKernel

    @property
    def steps(self) -> Steps:
        found = (
            f"The {self.criterion} is best at {self.model.weight.parameter} = {self.value}, where it is {self.score}."
        )
        return Steps([*self.model.steps, Step("evaluated", found)])

    def __repr__(self) -> str:
        return f"{self.model.weight.parameter} = {self.value}, where the {self.criterion} is {self.score}"

    def latex(self) -> str:
        name = latex(self.model.weight.parameter)
        return rf"{name} = {self.value.latex()}, \quad \text{{{self.criterion}}} = {self.score.latex()}"


def best_weight(
    family: object,
    texture: object,
    ratio: object,
    strength: object = None,
    *,
    criterion: str = "alignment",
    bounds: Sequence[object] | None = None,
    digits: int = 15,
    **scatter: Any,
) -> BestWeight:
    """The member of `family` with the greatest alignment, or the least error or threshold.

    The parameter is scanned between its `bounds`, or else from 1e-4 to 1e4 wherever it gives a valid weight, and the
    best point of the scan is refined. `scatter`, `direction` and `field` are as in `RobustKernel`.
    """
    if criterion not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}, not {parse.shorten(criterion)}")
    if scatter.get("samples") is not None:
        raise InputError("the best weight is found for the limit; for samples, compare the rows of a phase_diagram")
    if strength is None and criterion != "threshold":
        raise InputError(f"the best {criterion} depends on the strength, which is missing")
    weights, law, digits = read_family(family), as_law(texture, "texture"), check_digits(digits)
    level = parse.positive(1 if strength is None else strength, "strength")
    # The error falls as the signal-to-noise ratio rises, and that is the cheaper one to find.
    measure = "snr" if criterion == "error" else criterion

    @lru_cache(maxsize=16)
    def member(value: sp.Expr) -> RobustKernel:
        return RobustKernel(weights.at(value), law, ratio, **scatter)

    grid = _grid(bounds)
    merits, faults = np.full(len(grid), -np.inf), []
    for index, value in enumerate(grid):
        try:
            merits[index] = _merit(measure, member(value).rough(measure, float(level)))
        except InputError as fault:
            faults.append(fault)
    if len(faults) == len(grid) or (faults and bounds is not None):
        raise faults[0]
    best = int(np.argmax(merits))
    if not 0 < merits[best] < np.inf or np.ptp(merits[np.isfinite(merits)]) < 1e-9 * merits[best]:
        raise NotComputable(
            f"no value of {weights.parameter} is best: the {criterion} is the same for all that were tried"
        )
    lower, upper = (grid[i if 0 <= i < len(grid) and merits[i] > -np.inf else best] for i in (best - 1, best + 1))
    found: Any = grid[best]

    def optimum(effort: Effort) -> dict[str, Any]:
        nonlocal found
        numbers = effort.numbers
        unit = numbers.convert(upper - lower)
        step = numbers.epsilon ** (numbers.convert(1) / 3)

        def merit(x: Any) -> Any:
            model = member(_rational(x * unit))
            return _merit(measure, numbers.convert(model.evaluator.once(measure, level, effort)))

        def descent(x: Any) -> tuple[Any, Any]:
            left, middle, right = (merit(x + shift * step) for shift in (-1, 0, 1))
            if not left and not right:
                return x - numbers.convert(grid[best]) / unit, 0 * x
            return (left - right) / (2 * step), (2 * middle - left - right) / step**2

        ends = numbers.convert(lower) / unit + 2 * step, numbers.convert(upper) / unit - 2 * step
        root = increasing_root(descent, numbers.convert(found) / unit, *ends, numbers)
        found = root * unit
        return {str(weights.parameter): lower if root <= ends[0] else upper if root >= ends[1] else found}

    # A central difference keeps two thirds of the digits. The score is taken at a value with digits to spare.
    (finer,) = confirmed(optimum, digits, lost=digits // 2 + 4).values()
    is_at_end = float(finer) in (float(lower), float(upper))
    if bounds is None and is_at_end:
        raise NotComputable(
            f"the {criterion} keeps improving as {weights.parameter} goes to {float(finer):.3g}; give bounds"
        )
    model = member(sp.Rational(str(finer)))
    at_best = model if is_at_end else member(_rational(found))
    score = at_best.threshold(digits) if criterion == "threshold" else getattr(at_best, criterion)(level, digits)
    return BestWeight(finer, criterion, score, model)


def _rational(number: Any) -> sp.Rational:
    return sp.Rational(*map(int, number.as_integer_ratio()))


def _merit(measure: str, value: Any) -> Any:
    return value if measure != "threshold" else 1 / value if value else np.inf


def _grid(bounds: Sequence[object] | None) -> list[sp.Expr]:
    if bounds is None:
        return [sp.Rational(f"{value:.3g}") for value in _DEFAULT_RANGE]
    if isinstance(bounds, str) or np.shape(np.array(bounds, dtype=object)) != (2,):
        raise InputError(f"bounds must be two numbers, not {parse.shorten(bounds)}")
    lower, upper = (parse.exact(end, "a bound") for end in bounds)
    if not lower < upper:
        raise InputError(f"the lower bound {lower} must be below the upper bound {upper}")
    spacing = np.geomspace if lower > 0 else np.linspace
    return [lower, *map(parse.exact, spacing(float(lower), float(upper), 33)[1:-1]), upper]
