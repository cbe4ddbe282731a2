"""A formula in results that are single numbers, such as a product of two overlaps or the root of a variance."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.floats import without_floats
from ..core.limit_of import LimitOf, as_result
from ..core.results import Part, Result
from ..core.steps import Step, Steps
from ..core.types import Expression
from ..core.value_of import ValueOf, holds_value
from ..core.values import resolve
from .digits import check_digits
from .evaluate import evaluate, presented
from .grids import ParameterGrid

# The digits that a part is taken to have in doubles, and those that the formula must keep of them.
_OF_A_DOUBLE, _KEPT = 12, 9
# The spare digits of the parts, in one run after another. What cancels beyond the last counts as 0.
_SPARE = 5, 25, 100


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Expression]:
    def method(self: "Operand", other: Any) -> Expression:
        if isinstance(other, np.ndarray | list | tuple):
            raise InputError("a result takes arithmetic with scalars: write a symbol, and give it the array")
        return operation(other, self._sympy_()) if reflected else operation(self._sympy_(), other)

    return method


class Operand:
    """A result with `sources`, whose arithmetic and SymPy functions give expressions for `evaluate`."""

    __array_ufunc__ = None

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, True)
    __lt__, __le__, __gt__, __ge__ = map(_arithmetic, (operator.lt, operator.le, operator.gt, operator.ge))

    def __neg__(self) -> Expression:
        return -self._sympy_()

    def __abs__(self) -> Expression:
        return sp.Abs(self._sympy_())

    def _sympy_(self) -> Expression:
        return ValueOf(self, self._label())

    def _combination(self, formula: sp.Expr) -> "Combination":
        return Combination(formula)

    def _label(self) -> sp.Expr:
        raise NotImplementedError


class Combination(Result):
    """Each part is evaluated on its own, with more digits where the `formula` magnifies their errors."""

    def __init__(self, formula: sp.Expr) -> None:
        self.formula = without_floats(formula)
        self._parts = list(dict.fromkeys(_parts(self.formula)))
        self._results = [result for part in self._parts if (result := _result(part)) is not part]
        sources = (source for part in self._parts for source in getattr(_result(part), "sources", [part]))
        self.sources = tuple(dict.fromkeys(sources))

    def __reduce__(self) -> tuple[Any, ...]:
        return Combination, (self.formula,)

    def _sympy_(self) -> Expression:
        return self.formula

    @property
    def steps(self) -> Steps:
        steps: list[Step] = []
        for result in self._results:
            steps += [step for step in result.steps if step not in steps]
        return Steps([*steps, Step("assumed", "Consider", [self.formula])])

    def parts(self) -> Iterable[Part]:
        return [self.formula, *self._results]

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        given = resolve(sp.Tuple(*self.sources), values)
        # One part may hold p and no matrix, so the scalars are read from all of them together.
        scalars = {symbol.name: value for symbol, value in given.items() if isinstance(symbol, sp.Symbol)}
        named = {getattr(key, "name", key): value for key, value in values.items()} | scalars
        if not (grids := {name: value for name, value in scalars.items() if np.ndim(value)}):
            return self._at(named, digits)
        grid = ParameterGrid(grids)
        return grid.shaped(np.array([self._at(named | point, digits) for point in grid], object if digits else None))

    def _at(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        if digits is None:
            value, error = self._with_error(values, None)
            if error <= abs(value) / 10**_KEPT:
                return presented(value, None)
        wanted = 16 if digits is None else check_digits(digits)
        for spare in _SPARE:
            try:
                value, error = self._with_error(values, wanted + spare)
            except InputError as reason:
                if digits is None:
                    raise NotComputable(f"the terms of {self.formula} cancel in doubles; and {reason}") from None
                raise
            if error <= abs(value) / 10 ** (wanted + 2):
                return presented(value, digits)
        if error < abs(value):
            raise NotComputable(f"the terms of {self.formula} cancel to about {_SPARE[-1]} digits: ask for more digits")
        return presented(sp.S.Zero, digits)

    def _with_error(self, values: Mapping[Any, Any], digits: int | None) -> tuple[sp.Expr, sp.Expr]:
        """The value, and how far it moves with the last digit of each part."""
        places = digits or _OF_A_DOUBLE
        numbers = {part: sp.N(sp.S(evaluate(_result(part), values, digits)), places + 20) for part in self._parts}

        def at(point: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
            try:
                value = sp.N(self.formula.xreplace(point), places + 20)
            except (TypeError, ValueError) as error:  # SymPy's, where numbers that are not real are compared
                raise NotComputable(f"{self.formula} has no value here: {error}") from None
            if not (value.is_number and value.is_finite):
                raise NotComputable(f"{self.formula} has no finite value here")
            return value

        value, step = at(numbers), 1 + sp.Rational(1, 10 ** (places - 1))
        moved = (at(numbers | {part: number * step}) for part, number in numbers.items())
        return value, sp.Add(*(abs(other - value) for other in moved))


def _result(part: sp.Expr) -> Any:
    return part.result if isinstance(part, ValueOf) else as_result(part)


def _parts(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The results in `expr`, and the largest scalars that hold none."""
    if isinstance(expr, ValueOf | LimitOf):
        yield expr
    elif isinstance(expr, sp.Expr) and not holds_value(expr):
        yield from () if expr.is_number else [expr]
    elif any(arg.is_Matrix or arg.free_symbols - expr.free_symbols for arg in expr.args):
        # Only scalar functions are taken apart, and none that binds a variable.
        next(iter(expr.atoms(ValueOf))).refuse()
    else:
        for arg in expr.args:
            yield from _parts(arg)
