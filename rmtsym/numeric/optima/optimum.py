"""rs.optimum: the value of a parameter at which a formula or an equivalent is least."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.checks import check, nodes
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.latex import latex
from ...core.limit_of import as_result
from ...core.results import Part, Result
from ...core.solution import as_range, solution_steps
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.truncated import whole
from ...core.types import Value
from ...symbolic.derivative import derivative
from ...symbolic.dyson.compact import length
from ...symbolic.dyson.limit import Asymptotic
from ..digits import Digits, check_digits
from ..dyson.equivalent import Equivalent
from ..precision import Multiprecision
from .descent import Descent, Minimum, in_doubles
from .objective import Objective
from .survey import Survey

MOST_DIGITS = 900  # values need twice the digits of their argument
_PLATEAU_DIGITS = 50, 130
_FAR = 100
_LONGEST_SLOPE = 100  # in symbols, with its definitions. A longer one is not written out
_MOST_VALLEYS, _TIE_DIGITS = 12, 30


class _Problem(NamedTuple):
    expression: Any
    variable: sp.Symbol
    values: Mapping[Any, Any]
    between: sp.Tuple
    maximise: bool


class Optimum(Result):
    """The best `argument` of a parameter, and the `value` there: floats, or `Digits` if those were asked for."""

    argument: Value
    value: Value

    def __init__(self, problem: _Problem, digits: int | None) -> None:
        self._problem = problem
        self.sources = tuple(getattr(problem.expression, "sources", [problem.expression]))
        sources = sp.Tuple(*self.sources, problem.variable, problem.between)
        objective = Objective(problem.expression, sources, problem.variable, problem.values, 1 - 2 * problem.maximise)
        if arrays := [symbol for symbol, value in objective.given.items() if symbol.is_Symbol and np.ndim(value)]:
            raise InputError(f"{arrays[0]} must be a single number here; got an array")
        found = _Search(objective, problem.between, digits).least()
        self.argument, self.value = (_shown(x, digits) for x in (found.argument, objective.sign * found.value))
        self._is_smooth = found.is_smooth

    @cached_property
    def steps(self) -> Steps:
        """The first-order condition, and the numbers."""
        expression, variable = self._problem[:2]
        steps, unknown = [], sp.Derivative(sp.Function("f")(variable), variable)
        if self._is_smooth:
            limit = []
            try:
                slope = unknown if hasattr(expression, "_survey") else derivative(expression, variable)
            except NotComputable:
                slope = unknown
            if isinstance(slope, Equivalent) and sum(map(length, _formulas(slope))) > _LONGEST_SLOPE:
                ((label, _, value),) = expression.headlines()
                steps, slope = expression.system_steps(), sp.Derivative(label, variable, evaluate=False)
                limit = [Asymptotic(label, value, evaluate=False)]
            elif isinstance(slope, Equivalent):
                steps, slope = slope.system_steps(), slope.value
            text = Prose(f"At the optimum, the slope in ${latex(variable)}$ vanishes:")
            steps = [
                *solution_steps([slope, *limit]),
                *steps,
                Step("derived", text, [equation(slope, sp.S.Zero), *limit]),
            ]
        return Steps([*steps, Step("evaluated", self._sentence())])

    def _sentence(self) -> Prose:
        kind, variable = "greatest" if self._problem.maximise else "least", self._problem.variable
        # Only ten digits of a double are promised.
        value, argument = (float(f"{x:.10g}") if isinstance(x, float) else x for x in (self.value, self.argument))
        return Prose(f"The {kind} value is ${latex(value)}$, at ${latex(variable)} = {latex(argument)}$.")

    def parts(self) -> Iterable[Part]:
        return [self._sentence()]

    def __repr__(self) -> str:
        kind = "maximum" if self._problem.maximise else "minimum"
        return f"{kind} {self.value} at {self._problem.variable} = {self.argument}"

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        """The best value, with `values` in place of those that it was found at."""
        names = {getattr(key, "name", key) for key in values}
        kept = {key: x for key, x in self._problem.values.items() if getattr(key, "name", key) not in names}
        expression, variable, _, between, maximise = self._problem
        return optimum(expression, variable, {**kept, **values}, digits, between=between, maximise=maximise).value


def _formulas(slope: Equivalent) -> list[sp.Expr]:
    return [slope.value, *(line.rhs for line in slope.definitions)]


def optimum(
    expression: object,
    variable: sp.Symbol,
    values: Mapping[Any, Any] | None = None,
    digits: int | None = None,
    *,
    between: Sequence[Any] | None = None,
    maximise: bool = False,
) -> Optimum:
    """The value of `variable` at which a scalar or an equivalent is least, or greatest if `maximise`.

    It is sought strictly `between` two bounds, by default wherever the symbol is declared to lie. It refuses if the
    best value is only approached at an end, is taken at several places, or if part of the range has no value.
    """
    expression = as_result(expression)
    if not isinstance(expression, Equivalent) and not hasattr(expression, "_survey"):
        expression = without_floats(check(whole(expression)))
    if getattr(expression, "several", False) or getattr(expression, "is_Matrix", False):
        raise InputError("optimum needs one scalar; got a matrix or an equivalent of a list")
    if not isinstance(variable, sp.Symbol):
        raise InputError(f"the variable must be a scalar symbol; got {variable!r}")
    if variable.is_integer:
        raise InputError(f"{variable} is a whole number: write it with a real one, as in subs({variable}, c*p)")
    held = set(nodes(sp.Tuple(*getattr(expression, "sources", [expression]))))
    # A name in a user's text has no assumptions of its own.
    if variable not in held and not (hasattr(expression, "_survey") and variable.name in map(str, held)):
        raise InputError(
            f"the expression does not hold {variable}, or holds a symbol of that name with other assumptions"
        )
    if digits is not None and check_digits(digits) > MOST_DIGITS:
        raise InputError(f"an optimum has at most {MOST_DIGITS} digits, not {digits:,}")
    if not isinstance(values, Mapping | None):
        raise InputError(f"values must be a dict from symbols to numbers or arrays; got {type(values).__name__}")
    if between is None:
        between = (0 if variable.is_nonnegative else -sp.oo, 0 if variable.is_nonpositive else sp.oo)
    if not isinstance(between, list | tuple | sp.Tuple) or len(between) != 2:
        raise InputError(f"between must be a pair such as (0, sp.oo); got {between!r}")
    lower, upper = ends = as_range(between)
    if ends.has(variable):
        raise InputError(f"the bounds of {variable} cannot depend on it; got {between!r}")
    if (variable.is_nonnegative and lower.is_extended_negative) or (
        variable.is_nonpositive and upper.is_extended_positive
    ):
        raise InputError(
            f"{variable} is declared to have one sign, and {between!r} holds the other: declare it real=True"
        )
    return Optimum(_Problem(expression, variable, dict(values or {}), ends, bool(maximise)), digits)


class _Valley(NamedTuple):
    """The least value on a run of samples, with its `minimum`; or else why that is not an answer."""

    value: Fraction
    minimum: Minimum | None
    flaw: str = ""


class _Search:
    def __init__(self, objective: Objective, between: sp.Tuple, digits: int | None) -> None:
        self._objective, self._between, self._digits = objective, between, digits
        self._has_digits = objective.has_digits or digits is not None
        self._survey = Survey(objective, *between)

    def least(self) -> Minimum:
        runs, name = self._survey.valleys(), self._objective.variable
        if len(runs) > _MOST_VALLEYS:
            raise NotComputable(f"it has many local optima in {name} of about one height: choose with between=")
        digits = self._digits if len(runs) == 1 or not self._has_digits else max(self._digits or 0, _TIE_DIGITS)
        best, *others = sorted((self._valley(run, digits) for run in runs), key=lambda valley: valley.value)
        if others and (others[0].value - best.value) * 10 ** (digits or 10) <= abs(best.value):
            places = [f"{float(v.minimum.argument):.10g}" if v.minimum else "an end" for v in (best, others[0])]
            raise NotComputable(
                f"it has several optima of the same value, at {name} = {' and at '.join(sorted(places))}: choose one "
                "with between="
            )
        if best.minimum is None:
            raise NotComputable(best.flaw)
        return best.minimum

    def _valley(self, run: list[int], digits: int | None) -> _Valley:
        x, f, objective = self._survey.x, self._survey.f, self._objective
        value, last = Fraction(f[run].min()), len(x) - 1
        is_narrow = run[0] > 0 and run[-1] < last and x[run[-1]] - x[run[0]] < 0.01 * abs(x[run[0]])
        if is_narrow:
            k = run[np.argmin(f[run])]
            lower, upper, reach = x[run[0] - 1], x[run[-1] + 1], min(0.03 * abs(x[k]), x[k] - x[0], x[-1] - x[k])
            if digits is None and (found := in_doubles(objective, lower, x[k], upper, reach)):
                return _Valley(found.value, found)
        for working in _PLATEAU_DIGITS * self._has_digits:
            if len(run) > 1:
                heights = self._heights(run, working)
                value = min(heights.values())
                run = [k for k in run if heights[k] == value]
        if len(run) == 1 and 0 < run[0] < last and self._has_digits:
            below, place, above = map(Fraction, x[run[0] - 1 : run[0] + 2])
            found = self._descend(below, place, above, digits or 16)
            return _Valley(found.value, found)
        return _Valley(value, None, self._flaw(run, value))

    def _heights(self, run: list[int], digits: int) -> dict[int, Fraction]:
        """From ordinary numbers outwards. Once an exponential has died away, its digits are slow or not to be had."""
        x, heights = self._survey.x, dict[int, Fraction]()
        for k in sorted(run, key=lambda k: abs(x[k])):
            side = 1 if x[k] > 0 else -1
            inner = [heights.get(k - side * gap) for gap in (1, 2, 3)]
            if abs(x[k]) > _FAR and inner[0] is not None and len(set(inner)) == 1 and self._objective.has_exponentials:
                heights[k] = inner[0]
            else:
                heights[k] = self._objective.exact(Fraction(x[k]), digits)
        return heights

    def _descend(self, lower: Fraction, place: Fraction, upper: Fraction, digits: int) -> Minimum:
        """No digits of 0 can be confirmed, so that it stands for whatever is within 1e-100 of it."""
        if not place:
            heights = {
                x: self._objective.exact(x, 250 + digits) for x in (place, *(k / Fraction(10**100) for k in (-1, 1)))
            }
            if not (place := min(heights, key=heights.__getitem__)):
                rise = max(heights.values()) - heights[place]
                return Minimum(place, heights[place], rise * 10**150 < 1)
            lower, upper = (Fraction(0), upper) if place > 0 else (lower, Fraction(0))
        return Descent(self._objective, lower, place, upper).to_digits(digits)

    def _flaw(self, run: list[int], value: Fraction) -> str:
        x, name, sign = self._survey.x, self._objective.variable, self._objective.sign
        if len(run) == len(x):
            return f"it is flat: it does not change with {name} at these values"
        if run[0] == 0 or run[-1] == len(x) - 1:
            k = 0 if run[0] == 0 else -1
            trend = ("falls" if sign > 0 else "rises") + " or is flat" * (len(run) > 1)
            end = str(self._between[k]).replace("oo", "infinity")
            return (
                f"the best {name} is {end}, at an end of the range, and not inside it: the value {trend} all the way "
                f"there, and is {sign * float(value):.10g} at {name} = {x[k]:.14g}"
            )
        return (
            f"it is flat where it is best, from {name} = {x[run[0]]:.6g} to {x[run[-1]]:.6g}"
            + ", as far as doubles show: ask for digits=" * (not self._has_digits)
        )


def _shown(number: Fraction, digits: int | None) -> Any:
    if digits is None:
        return float(number)
    return Digits.rounded(Multiprecision(digits + 30).convert(sp.Rational(*number.as_integer_ratio())), digits)
