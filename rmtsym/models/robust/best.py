"""The best member of a family of weights, and the best shrinkage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core import parse
from ...core.errors import InputError, NotComputable
from ...core.latex import latex
from ...core.law_input import as_law
from ...core.results import Result
from ...core.steps import Step, Steps
from ...core.weights import read_weight
from ...numeric.digits import Digits, Effort, check_digits, confirmed
from ...numeric.roots import increasing_root
from .families import read_family
from .kernel import RobustKernel
from .symbols import varrho

CRITERIA = ("alignment", "error", "threshold", "scatter_error")
_WITHOUT_STRENGTH = CRITERIA[2:]
_DEFAULT_RANGE = np.geomspace(1e-4, 1e4, 65)
# Shares of the range of the shrinkage, evenly spaced in their log-odds.
_SHARES = 1 / (1 + np.geomspace(999, 1 / 999, 33))


@dataclass(frozen=True, repr=False)
class BestMember(Result):
    """The `value` of the `parameter` at which the `criterion` is best, its `score` there, and the `model` there.

    If it `is_at_end` of the range that was searched, a value beyond may be better.
    """

    value: Digits
    criterion: str
    score: Digits
    model: RobustKernel
    parameter: sp.Symbol
    is_at_end: bool

    @property
    def steps(self) -> Steps:
        return Steps([*self.model.steps, Step("evaluated", f"The best is {self}.")])

    def __repr__(self) -> str:
        end = " (the end of the range)" * self.is_at_end
        return f"{_name(self.parameter)} = {self.value}{end}, where the {_words(self.criterion)} is {self.score}"

    def latex(self) -> str:
        score = rf"\text{{{_words(self.criterion)}}} = {self.score.latex()}"
        return rf"{latex(self.parameter)} = {self.value.latex()}, \quad {score}"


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
) -> BestMember:
    """The member of `family` with the greatest alignment, or the least error, threshold or scatter_error.

    The parameter is scanned between its `bounds`, or else from 1e-4 to 1e4 wherever it gives a valid weight, and the
    best point of the scan is refined. `scatter`, `direction`, `field` and `shrinkage` are as in `RobustKernel`.
    """
    level, weights, law = _level(criterion, strength, scatter), read_family(family), as_law(texture, "texture")
    grid = [sp.Rational(f"{value:.3g}") for value in _DEFAULT_RANGE] if bounds is None else _grid(bounds)

    def member(value: sp.Expr) -> RobustKernel:
        return RobustKernel(weights.at(value), law, ratio, **scatter)

    found = _search(member, weights.parameter, grid, bounds is not None, criterion, level, digits)
    if bounds is None and found.is_at_end:
        raise NotComputable(
            f"the {_words(criterion)} keeps improving as {weights.parameter} goes to {float(found.value):.3g}; "
            "give bounds"
        )
    return found


def best_shrinkage(
    weight: object,
    texture: object,
    ratio: object,
    strength: object = None,
    *,
    criterion: str = "alignment",
    bounds: Sequence[object] | None = None,
    digits: int = 15,
    **scatter: Any,
) -> BestMember:
    """The shrinkage with the greatest alignment, or the least error, threshold or scatter_error.

    It is scanned between its `bounds`, or else over the values that give an estimator, to within a thousandth of each
    open end. `scatter`, `direction` and `field` are as in `RobustKernel`.
    """
    if "shrinkage" in scatter:
        raise InputError("best_shrinkage finds the shrinkage: give bounds to limit it")
    level, u, law = _level(criterion, strength, scatter), read_weight(weight), as_law(texture, "texture")
    least = u.least_shrinkage(parse.positive(ratio, "ratio")) if u.variable == "t" else sp.S.Zero
    shares = [0, *(sp.Rational(f"{share:.3g}") for share in _SHARES)]
    grid = [least + (1 - least) * share for share in shares] if bounds is None else _grid(bounds)

    def member(value: sp.Expr) -> RobustKernel:
        return RobustKernel(u, law, ratio, shrinkage=value, **scatter)

    return _search(member, varrho, grid, bounds is not None, criterion, level, digits)


def _level(criterion: str, strength: object, options: dict[str, Any]) -> sp.Expr:
    """The strength, once the question is known to make sense."""
    if criterion not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}, not {parse.shorten(criterion)}")
    if options.get("samples") is not None:
        raise InputError(
            "the best value is found for the limit; for samples, compare a few models, or the rows of a phase_diagram"
        )
    if strength is None and criterion not in _WITHOUT_STRENGTH:
        raise InputError(f"the best {criterion} depends on the strength, which is missing")
    return parse.positive(1 if strength is None else strength, "strength")


def _search(
    build: Callable[[sp.Expr], RobustKernel],
    parameter: sp.Symbol,
    grid: list[sp.Expr],
    is_given: bool,
    criterion: str,
    level: sp.Expr,
    digits: int,
) -> BestMember:
    """Scan the `grid` and refine its best point. Unless the grid `is_given`, a value with no model is passed over."""
    member, digits = lru_cache(maxsize=16)(build), check_digits(digits)
    # The error falls as the signal-to-noise ratio rises, and that is the cheaper one to find.
    measure = "snr" if criterion == "error" else criterion
    merits, faults = np.full(len(grid), -np.inf), []
    # Heavy tails leave the error of the scatter infinite until the weights bound the noise.
    passed_over = (InputError, NotComputable) if criterion == "scatter_error" else (InputError,)
    for index, value in enumerate(grid):
        try:
            merits[index] = _merit(measure, member(value).rough(measure, float(level)))
        except passed_over as fault:
            faults.append(fault)
    if len(faults) == len(grid) or (faults and is_given):
        raise faults[0]
    best = int(np.argmax(merits))
    if not 0 < merits[best] < np.inf or np.ptp(merits[np.isfinite(merits)]) < 1e-9 * merits[best]:
        raise NotComputable(
            f"no value of {_name(parameter)} is best: the {_words(criterion)} is the same for all that were tried"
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
        return {_name(parameter): lower if root <= ends[0] else upper if root >= ends[1] else found}

    # A central difference keeps two thirds of the digits. The score is taken at a value with digits to spare.
    (finer,) = confirmed(optimum, digits, lost=digits // 2 + 4).values()
    is_at_end = float(finer) in (float(lower), float(upper))
    model = member(sp.Rational(str(finer)))
    at_best = model if is_at_end else member(_rational(found))
    score = getattr(at_best, criterion)(*([] if criterion in _WITHOUT_STRENGTH else [level]), digits)
    return BestMember(finer, criterion, score, model, parameter, is_at_end)


def _name(parameter: sp.Symbol) -> str:
    return "shrinkage" if parameter == varrho else str(parameter)


def _words(criterion: str) -> str:
    return criterion.replace("_", " ")


def _rational(number: Any) -> sp.Rational:
    return sp.Rational(*map(int, number.as_integer_ratio()))


def _merit(measure: str, value: Any) -> Any:
    return value if measure not in _WITHOUT_STRENGTH else 1 / value if value else np.inf


def _grid(bounds: Sequence[object]) -> list[sp.Expr]:
    if isinstance(bounds, str) or np.shape(np.array(bounds, dtype=object)) != (2,):
        raise InputError(f"bounds must be two numbers, not {parse.shorten(bounds)}")
    lower, upper = (parse.exact(end, "a bound") for end in bounds)
    if not lower < upper:
        raise InputError(f"the lower bound {lower} must be below the upper bound {upper}")
    spacing = np.geomspace if lower > 0 else np.linspace
    return [lower, *map(parse.exact, spacing(float(lower), float(upper), 33)[1:-1]), upper]
