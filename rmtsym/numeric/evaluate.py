"""rs.evaluate: arrays, exact numbers or spectral laws put into a result."""

from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np
import sympy as sp

from ..core.checks import check, check_extent
from ..core.conditions import law_conditions
from ..core.errors import InputError
from ..core.exclusive import exclusive
from ..core.floats import without_floats
from ..core.matrices import as_expression, same_size
from ..core.truncated import whole
from ..core.types import Value
from ..core.values import Values, resolve
from .digits import Digits, check_digits
from .exact_arrays import doubles
from .grids import ParameterGrid
from .passes import one_pass, settled
from .precision import Multiprecision
from .substitution import Substitution


@overload
def evaluate(  # type: ignore[overload-overlap]
    expression: list[Any], values: Mapping[Any, Any] | None = None, digits: int | None = None, diagonal: bool = False
) -> list[Value]: ...
@overload
def evaluate(
    expression: object, values: Mapping[Any, Any] | None = None, digits: int | None = None, diagonal: bool = False
) -> Value: ...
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
    with exclusive():
        return _evaluate(expression, {} if values is None else values, digits, diagonal)


def check_laws(sources: Iterable[sp.Basic], values: Mapping[Any, Any]) -> None:
    """Refuses values at which a covariance in `sources` is not positive, or a sample is too small."""
    together = sp.Tuple(*sources)
    if conditions := law_conditions(together):
        given = resolve(together, values)
        grids = _grids(sp.Tuple(*conditions), given)
        for point in ParameterGrid(grids) if grids else [{}]:
            run = Substitution(Values(given | point), 30, in_doubles=False)
            for condition in conditions:
                run.require(condition, "the expression is defined only for")


def _checked(expression: Any) -> sp.Expr:
    """The limits come first: the search for truncated formulas visits a shared part each time."""
    expr = as_expression(expression)
    check_extent(expr)
    if expr.has(sp.Order):
        raise InputError(
            "the remainder O(...) of a series has no value: evaluate series.removeO(), or the exact formula"
        )
    return check(whole(expression))


def _evaluate(expression: Any, values: Mapping[Any, Any], digits: int | None, diagonal: bool) -> Any:
    if hasattr(expression, "_evaluate") and not isinstance(expression, sp.Basic):
        check_laws(getattr(expression, "sources", ()), values)
        return expression._evaluate(values, digits)
    if isinstance(expression, list | tuple):
        # One formula of a list may hold p and no matrix, so sizes are read from all of them together.
        shared = resolve(sp.Tuple(*(_checked(each) for each in expression if isinstance(each, sp.Expr))), values)
        named = {key if isinstance(key, str) else key.name for key, value in values.items() if np.isscalar(value)}
        sizes = {key: value for key, value in shared.items() if isinstance(value, sp.Integer) and key.name not in named}
        return [_evaluate(each, {**values, **sizes}, digits, diagonal) for each in expression]
    written = _checked(expression)
    expr = without_floats(written)
    if diagonal and not (expr.is_Matrix and same_size(*expr.shape)):
        raise InputError(f"diagonal=True needs a square matrix; got {expr}")
    given = resolve(written, values)
    expr = sp.DiagonalOf(expr) if diagonal else expr

    def at(point: Values) -> Any:
        if digits is not None:
            return _to_digits(expr, point, check_digits(digits))
        return _without_digits(expr, point, given.has_floats, may_be_exact=not written.has(sp.Float))

    if grids := _grids(expr, given):
        grid = ParameterGrid(grids)
        result = grid.shaped(np.array([at(Values(given | point)) for point in grid], dtype=object if digits else None))
    else:
        result = at(given)
    if isinstance(result, np.ndarray) and expr.is_Matrix and expr.cols == 1 and (diagonal or not _has_columns(values)):
        return result[..., 0]
    return result


def _grids(expr: sp.Basic, given: Values) -> dict[sp.Symbol, np.ndarray]:
    return {s: value for s, value in given.items() if isinstance(value, np.ndarray) and s in expr.atoms(sp.Symbol)}


def _without_digits(expr: sp.Expr, given: Values, in_doubles: bool, may_be_exact: bool) -> Any:
    if may_be_exact and not in_doubles:
        run = Substitution(given, None, in_doubles=False)
        exact = one_pass(expr, run)
        if not run.is_rounded:
            result = sp.Matrix(exact) if expr.is_Matrix else exact.item()
            return result.expand(log=False, func=False) if result.has(sp.Pow, sp.I) else result
    rounded = doubles(settled(expr, given, None, in_doubles))
    return rounded if expr.is_Matrix else rounded.item()


def _to_digits(expr: sp.Expr, given: Values, digits: int) -> Any:
    numbers = Multiprecision(digits + 30)

    def entry(value: sp.Expr) -> Digits | sp.Expr:
        with numbers.active():
            real, imaginary = (Digits.rounded(numbers.convert(part), digits) for part in value.as_real_imag())
        return sp.S(real) + sp.I * sp.S(imaginary) if imaginary else real

    exact = settled(expr, given, digits)
    result = np.empty(exact.shape, dtype=object)
    for place, value in np.ndenumerate(exact):
        result[place] = entry(value)
    return result[()]


def _has_columns(values: Mapping[Any, Any]) -> bool:
    """Whether the user writes vectors as columns. If not, a vector comes back flat."""
    return any(getattr(value, "shape", ())[1:] == (1,) for value in values.values())
