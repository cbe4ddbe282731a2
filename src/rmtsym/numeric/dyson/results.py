"""Numbers for the user: in doubles, or with every digit confirmed by a finer run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gmpy2
import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.laws import Continuous
from ...core.values import resolve
from ...symbolic.dyson.limit import Limit
from ..digits import Effort, confirmed
from .problem import IN_DOUBLES, Problem


def over_grid(limit: Limit, values: Mapping[Any, Any], compute: Callable[[Mapping[Any, Any]], Any]) -> Any:
    """``compute(values)``; or an array of its results, if some scalars are given as arrays."""
    given = resolve(sp.Tuple(*limit.sources), values)
    grids = {s.name: value for s, value in given.items() if isinstance(s, sp.Symbol) and np.ndim(value)}
    if not grids:
        return compute(values)
    try:
        arrays = np.broadcast_arrays(*grids.values())
    except ValueError:
        raise InputError(f"the arrays given for {sorted(grids)} do not broadcast together") from None
    others = {key: value for key, value in values.items() if getattr(key, "name", key) not in grids}
    points = zip(*(array.ravel().tolist() for array in arrays), strict=True)
    found = [compute(others | dict(zip(grids, point, strict=True))) for point in points]
    table = np.array(found, dtype=object)
    plain = all(isinstance(entry, float | complex) for entry in table.flat)
    return (np.array(found) if plain else table).reshape(arrays[0].shape + table.shape[1:])


def evaluate_results(limit: Limit, values: Mapping[Any, Any], digits: int | None) -> list[Any]:
    rough = Problem(limit, values)
    x = rough.solution()
    rough.check_laws(x)

    def compute(effort: Effort) -> list[Any]:
        problem = rough if effort == IN_DOUBLES else Problem(limit, values, effort=effort)
        point = problem.point(x if problem is rough else problem.refine(x))
        with effort.numbers.active():
            return [_value(result, point.scalar, effort) for result in limit.results]

    return settled(compute, digits, rough)


def settled(compute: Callable[[Effort], Sequence[Any]], digits: int | None, rough: Problem, lost: int = 0) -> list[Any]:
    """The values of `compute`. In doubles, quadrature over a continuous law is refined until they stop changing."""
    if digits is not None:

        def parts(effort: Effort) -> dict[str, Any]:
            numbers = enumerate(map(effort.numbers.convert, compute(effort)), 1)
            return {f"the {part} part of value {i}": getattr(v, part) for i, v in numbers for part in ("real", "imag")}

        found = list(confirmed(parts, digits, lost).values())
        return [sp.S(a) + sp.I * sp.S(b) if b else a for a, b in zip(found[::2], found[1::2], strict=True)]
    last = np.array(compute(IN_DOUBLES), dtype=complex)
    if any(isinstance(law, Continuous) for law in rough.setting.laws):
        for fineness in (1.5, 3, 8, 24, 100):
            before, last = last, np.array(compute(Effort(DOUBLES, fineness, 2.0)), dtype=complex)
            if np.allclose(before, last, rtol=1e-11, atol=0):
                break
        else:
            raise NotComputable("a mean over a continuous law diverges, or is too close to a pole to be computed")
    return [complex(value) if value.imag else float(value.real) for value in last]


def _value(result: sp.Expr, scalar: Callable[[sp.Symbol], Any], effort: Effort) -> Any:
    """The outermost formula may hold any SymPy function, so SymPy evaluates it."""
    digits = effort.numbers.digits + 5
    numbers = {symbol: _to_sympy(np.ravel(scalar(symbol))[0], digits) for symbol in result.free_symbols}
    value = result.xreplace(numbers).evalf(digits)
    if not value.is_number:
        raise NotComputable(f"{value} has no numerical value")
    if not value.is_finite:
        raise NotComputable("there is no finite limit at these values: a matrix that is inverted is singular")
    return value


def _to_sympy(value: Any, digits: int) -> sp.Expr:
    if value.imag:
        return _to_sympy(value.real, digits) + sp.I * _to_sympy(value.imag, digits)
    real = gmpy2.mpfr(value.real, 1)
    return sp.Float(sp.Rational(*map(int, real.as_integer_ratio())), digits) if gmpy2.is_finite(real) else sp.nan
