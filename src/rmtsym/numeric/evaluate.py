"""rs.evaluate: arrays, exact numbers or spectral laws put into a result."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from ..core.checks import check
from ..core.errors import InputError, NotComputable
from ..core.matrices import same_size
from ..core.values import Blocks, Values, resolve
from .entries import doubles, is_balls, number
from .grids import Grid
from .substitution import Substitution, to_digits

# Scalars are rounded to this many digits on the way to a double: a log det at p = 10**24 still keeps all of its own.
_WORKING_DIGITS = 80
# A value that is still rounding noise at this many digits is taken to be zero.
_ZERO_DIGITS = 1000


def evaluate(
    expression: Any, values: Mapping[Any, Any] | None = None, digits: int | None = None, diagonal: bool = False
) -> Any:
    """The value of a result, or of each in a list.

    A key of `values` is a symbol or its name, and sizes follow from the arrays. A square matrix may be a 2-D array, a
    1-D array (its diagonal), a number (times the identity), a law (its spectrum) or `Blocks`. A scalar may be an
    array, which gives an array of values. Exact numbers give an exact result, and any float gives floats. With
    `digits`, a float is the decimal that it prints, and every digit of the result is right. With `diagonal`, only the
    diagonal of a square matrix is returned.
    """
    values = {} if values is None else values
    if hasattr(expression, "_evaluate") and not isinstance(expression, sp.Basic):
        return expression._evaluate(values, digits)
    if isinstance(expression, list | tuple):
        # One formula of a list may hold p and no matrix, so sizes are read from all of them together.
        shared = resolve(sp.Tuple(*(check(each) for each in expression if isinstance(each, sp.Expr))), values)
        sizes = {key: value for key, value in shared.items() if isinstance(value, sp.Integer)}
        return [evaluate(each, {**values, **sizes}, digits, diagonal) for each in expression]
    expr = check(expression)
    if diagonal and not (expr.is_Matrix and same_size(*expr.shape)):
        raise InputError(f"diagonal=True needs a square matrix; got {expr}")
    given = resolve(expr, values)
    expr = sp.DiagonalOf(expr) if diagonal else expr
    grids = {s: value for s, value in given.items() if isinstance(value, np.ndarray) and s in expr.atoms(sp.Symbol)}
    result = _over_grid(expr, given, Grid(grids), digits) if grids else _at_point(expr, given, digits)
    if isinstance(result, np.ndarray) and expr.is_Matrix and expr.cols == 1 and (diagonal or not _has_columns(values)):
        return result[..., 0]
    return result


def _over_grid(expr: sp.Expr, given: Values, grid: Grid, digits: int | None) -> np.ndarray:
    results = [_at_point(expr, Values(given | point), digits) for point in grid]
    return grid.shaped(np.array(results, dtype=object if digits else None))


def _at_point(expr: sp.Expr, given: Values, digits: int | None) -> Any:
    if digits is not None:
        return _to_digits(expr, given, digits)
    in_doubles = any(map(_is_float, given.values()))
    run = Substitution(given, _WORKING_DIGITS if in_doubles else None, in_doubles)
    result = _result(expr, run)
    if in_doubles or run.is_rounded:
        return doubles(result) if expr.is_Matrix else doubles(result).item()
    result = sp.Matrix(result) if expr.is_Matrix else result.item()
    return result.expand(log=False, func=False) if result.has(sp.Pow, sp.I) else result


def _result(expr: sp.Expr, run: Substitution) -> np.ndarray:
    result = run.matrix(expr).dense() if expr.is_Matrix else np.array(run.scalar(expr), dtype=object)
    if is_balls(result):
        return np.frompyfunc(number, 1, 1)(result)
    for entry in result.flat if result.dtype == object else ():
        if not isinstance(entry, sp.Expr) or entry.has(sp.zoo, sp.nan):
            raise NotComputable("the expression is undefined at these values: it divides by zero")
        if entry.free_symbols:
            name = min(symbol.name for symbol in entry.free_symbols)
            raise NotComputable(f"{name} is given as a law, which fixes its traces but not its entries")
    return result


def _to_digits(expr: sp.Expr, given: Values, digits: int) -> Any:
    """Two runs at different precisions must agree. A value that shrinks as fast as the precision grows is zero."""
    from .digits import Digits, check_digits, confirmed

    earlier: dict[Any, sp.Expr] = {}
    shape: list[int] = []

    def compute(effort: Any) -> dict[Any, sp.Expr]:
        working = int(effort.depth * (effort.numbers.digits + _WORKING_DIGITS))
        # If the first two runs differ, the value may be zero, which exact matrices show at once.
        if effort.depth == 1:
            result = to_digits(partial(_result, expr), expr, given, working)
        else:
            result = _result(expr, Substitution(given, working, in_doubles=False))
        shape[:] = result.shape
        parts = {}
        for place, entry in np.ndenumerate(result):
            for side, value in enumerate(number(entry).as_real_imag()):
                fading = abs(value) * 10**6 < abs(earlier.get((place, side), 0)) and working > _ZERO_DIGITS
                earlier[place, side], parts[place, side] = value, sp.S.Zero if fading else value
        return parts

    parts = confirmed(compute, check_digits(digits))

    def entry(place: tuple[int, ...]) -> Digits | sp.Expr:
        real, imaginary = parts[place, 0], parts[place, 1]
        return sp.S(real) + sp.I * sp.S(imaginary) if imaginary else real

    result = np.empty(shape, dtype=object)
    for place in np.ndindex(*shape):
        result[place] = entry(place)
    return result if shape else result[()]


def _is_float(value: object) -> bool:
    array = value.blocks if isinstance(value, Blocks) else value
    return isinstance(array, float | complex) or (isinstance(array, np.ndarray) and array.dtype.kind in "fc")


def _has_columns(values: Mapping[Any, Any]) -> bool:
    """Whether the user writes vectors as columns. If not, a vector comes back flat."""
    return any(getattr(value, "shape", ())[1:] == (1,) for value in values.values())
