"""rs.evaluate: arrays, exact numbers or spectral laws put into a result."""

from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np
import sympy as sp

from ..core.checks import check, check_extent
from ..core.conditions import law_conditions
from ..core.errors import InputError, NotComputable
from ..core.exclusive import exclusive
from ..core.fields import complex_parts
from ..core.floats import without_floats
from ..core.limit_of import as_result
from ..core.matrices import as_expression, same_size
from ..core.solution import Solution, in_equations
from ..core.tree import instances
from ..core.truncated import whole
from ..core.types import Value
from ..core.value_of import holds_value
from ..core.values import Values, resolve
from ..symbolic.algebra.lowering import is_real_valued
from .digits import Digits, check_dense, check_digits
from .exact_arrays import collected, doubles
from .grids import ParameterGrid
from .passes import one_pass, settled
from .precision import Multiprecision
from .substitution import Substitution, numbers_of
from .vanishing import limit_at_zero, vanishing_symbol

_DOUBLES_BOUND = 1e-11  # on the relative error of a formula with solutions, past which more digits are carried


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
    diagonal of a square matrix is returned. Where an equivalent or a formula with solutions has no value at a parameter
    of 0, such as a ridge, it gives the limit from above.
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
    expression = as_result(expression)
    if hasattr(expression, "_evaluate") and not isinstance(expression, sp.Basic):
        check_laws(getattr(expression, "sources", ()), values)
        return expression._evaluate(values, digits)
    if isinstance(expression, list | tuple):
        # One formula of a list may hold p and no matrix, so sizes are read from all of them together.
        formulas = (each for each in expression if isinstance(each, sp.Expr) and not holds_value(each))
        shared = resolve(sp.Tuple(*map(_checked, formulas)), values)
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
        if expr.has(Solution):
            return _implicit_or_limit(expr, point, None if digits is None else check_digits(digits))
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
    symbols = instances(expr, sp.Symbol)
    return {s: value for s, value in given.items() if isinstance(value, np.ndarray) and s in symbols}


def _without_digits(expr: sp.Expr, given: Values, in_doubles: bool, may_be_exact: bool) -> Any:
    if may_be_exact and not in_doubles:
        run = Substitution(given, None, in_doubles=False)
        exact = one_pass(expr, run)
        if not run.is_rounded:
            result = sp.Matrix(exact).applyfunc(collected) if expr.is_Matrix else collected(exact.item())
            return result.expand(log=False, func=False) if result.has(sp.Pow, sp.I) else result
    rounded = doubles(settled(expr, given, None, in_doubles))
    if expr.is_Matrix:
        return rounded
    # Terms that are conjugate to each other need not round alike.
    is_noise = 0 < abs(rounded.imag) < 1e-6 * abs(rounded.real) and complex_parts(expr) and is_real_valued(expr)
    return (rounded.real if is_noise else rounded).item()


def _to_digits(expr: sp.Expr, given: Values, digits: int) -> Any:
    exact = settled(expr, given, digits)
    result = np.empty(exact.shape, dtype=object)
    for place, value in np.ndenumerate(exact):
        result[place] = presented(value, digits)
    return result[()]


def presented(value: sp.Expr, digits: int | None) -> Any:
    """An exact number as a user gets it: to `digits`, or as a double."""
    if digits is None:
        return doubles(np.array(value, dtype=object)).item()
    numbers = Multiprecision(digits + 30)
    with numbers.active():
        real, imaginary = (Digits.rounded(numbers.convert(part), digits) for part in value.as_real_imag())
    return sp.S(real) + sp.I * sp.S(imaginary) if imaginary else real


def _implicit_or_limit(expr: sp.Expr, given: Values, digits: int | None) -> Any:
    try:
        return _implicit(expr, given, digits)
    except NotComputable as refusal:
        symbol, shapes = vanishing_symbol(in_equations(expr), given, refusal), []

        def compute(place: Any, wanted: int | None) -> Any:
            result = _implicit(expr, Values(given | {symbol: place}), wanted)
            shapes.append(np.shape(result))
            return result.ravel().tolist() if expr.is_Matrix else [result]

        limits = [presented(limit, digits) for limit in limit_at_zero(compute, symbol, digits, refusal)]
        return np.array(limits, dtype=object if digits else None).reshape(shapes[0]) if expr.is_Matrix else limits[0]


def _implicit(expr: sp.Expr, given: Values, digits: int | None) -> Any:
    """A formula with solutions. Its doubles are taken only if their error is bounded, as a root magnifies it."""
    from .solutions.roots import setting_at

    if digits is not None:
        return _to_digits(expr, given, digits)
    if expr.is_Matrix:
        names = {part: sp.Dummy() for part in _coefficients(expr) if part.has(Solution)}
        numbers = {name: _implicit(part, given, None) for part, name in names.items()}
        return _without_digits(expr.xreplace(names), Values(given | numbers), in_doubles=True, may_be_exact=False)
    (bounds,) = setting_at(given, numbers_of).ranges([expr], {})
    if bounds.is_within(_DOUBLES_BOUND)[0]:
        return float(bounds.middle[0])
    try:
        check_dense(given.values())
    except InputError as error:
        if bounds.is_within(1e3 * _DOUBLES_BOUND)[0]:
            return float(bounds.middle[0])
        value = numbers_of([expr], given, 16, 1, True)[0][0] if np.isnan(bounds.lower[0]) else sp.S.Zero
        if value.has(sp.I):
            return presented(value, None)
        raise NotComputable(f"the terms of {expr} cancel in doubles, or it is undefined; and {error}") from None
    return _without_digits(expr, given, in_doubles=False, may_be_exact=False)


def _coefficients(matrix: sp.Expr) -> list[sp.Expr]:
    """The scalars that stand directly in a matrix expression."""
    parts = list(matrix) if isinstance(matrix, sp.MatrixBase) else matrix.args
    return [each for part in parts for each in (_coefficients(part) if part.is_Matrix else [part])]


def _has_columns(values: Mapping[Any, Any]) -> bool:
    """Whether the user writes vectors as columns. If not, a vector comes back flat."""
    return any(getattr(value, "shape", ())[1:] == (1,) for value in values.values())
