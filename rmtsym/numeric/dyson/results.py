"""Numbers for the user: in doubles, or with every digit confirmed by a finer run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import nodes
from ...core.coefficients import GaussianMean
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import NotComputable
from ...core.fields import complex_parts
from ...core.laws import Continuous
from ...core.matrix_function import MatrixFunction
from ...core.mean import Mean
from ...core.nonlinear import Entrywise
from ...core.reality import is_real
from ...core.values import Values, resolve
from ...symbolic.dyson.limit import Limit
from ..digits import IN_DOUBLES, Effort, confirmed
from ..grids import ParameterGrid
from ..means import mean_value
from .fixed_values import to_sympy
from .guard import Guard
from .point import REAL_DIGITS
from .problem import Problem

_BATCH = 500_000  # matrix entries that are worked on at once


def over_grid(
    limit: Limit, values: Mapping[Any, Any], compute: Callable[[Mapping[Any, Any]], Any], together: Guard | None = None
) -> Any:
    """``compute(values)``; or an array of its results, if some scalars are given as arrays.

    If `compute` gives the results of `limit` in doubles, points may be solved in batches, `together` with their guard.
    """
    given = resolve(sp.Tuple(*limit.sources), values)
    grids = {s.name: value for s, value in given.items() if isinstance(s, sp.Symbol) and np.ndim(value)}
    if not grids:
        return compute(values)
    grid = ParameterGrid(grids)
    others = {key: value for key, value in values.items() if getattr(key, "name", key) not in grids}
    if together and _can_batch(limit, given, grid.columns):
        found = _in_batches(limit, together, given, grid.columns)
    else:
        found = [compute(others | point) for point in grid]
    table = np.array(found, dtype=object)
    plain = all(isinstance(entry, float | complex) for entry in table.flat)
    return grid.shaped(np.array(found) if plain else table)


def _can_batch(limit: Limit, given: Values, columns: Mapping[str, Any]) -> bool:
    """Not if the grid sets a size or a fixed matrix, mixes real and complex points, or meets a quadrature."""
    matrices = [node for source in limit.sources for node in nodes(source) if node.is_Matrix]
    fixed = sp.Tuple(
        *(size for node in matrices for size in node.shape),
        *sp.Tuple(*limit.sources).atoms(sp.MatrixBase, Hadamard, DiagonalPart, MatrixFunction, Entrywise),
    )
    return (
        not any(symbol.name in columns for symbol in fixed.free_symbols)
        and all(
            column.dtype.kind in "if" or (column.dtype.kind == "c" and column.imag.all()) for column in columns.values()
        )
        and not limit.system.algebra.laws
        and not any(isinstance(value, Continuous) for value in given.values())
    )


def _in_batches(limit: Limit, guard: Guard, given: Values, columns: Mapping[str, Any]) -> list[list[Any]]:
    """The matrices are prepared once, which is most of the work if they are dense."""
    free = [symbol for symbol in given if isinstance(symbol, sp.Symbol) and symbol.name in columns]
    problem = Problem(limit, given, free, results=guard.formulas(given))
    symbols, may_be_real = list(sp.Tuple(*limit.results).free_symbols), could_be_real(limit, given)
    size, found = 1 + _BATCH // max(np.size(getattr(value, "blocks", value)) for value in given.values()), []
    for start in range(0, len(columns[free[0].name]), size):
        points = [columns[symbol.name][start : start + size] + 0.0 for symbol in free]
        x = problem.solution(*points)
        point = problem.point(x, *points)
        with DOUBLES.active():
            guard.check(given, point, dict(zip(free, points, strict=True)))
            table = point.table(symbols, len(x))
        for row in table:
            scalar = dict(zip(symbols, row, strict=True)).__getitem__
            found.append(
                [_plain(complex(result_value(result, scalar, IN_DOUBLES, may_be_real))) for result in limit.results]
            )
    return found


def _plain(value: complex) -> float | complex:
    return complex(value) if value.imag else float(value.real)


def evaluate_results(limit: Limit, guard: Guard, values: Mapping[Any, Any], digits: int | None) -> list[Any]:
    formulas = [*limit.results, *guard.formulas(resolve(sp.Tuple(*limit.sources), values))]
    rough = Problem(limit, values, results=formulas)
    x = rough.solution()
    rough.check_laws(x)
    first = rough.point(x)
    with DOUBLES.active():
        guard.check(rough.given, first, {})

    def compute(effort: Effort) -> list[Any]:
        problem = rough if effort == IN_DOUBLES else Problem(limit, values, effort=effort, results=formulas)
        point = first if problem is rough else problem.point(problem.refine(x))
        with effort.numbers.active():
            return [
                result_value(result, point.scalar, effort, could_be_real(limit, rough.given))
                for result in limit.results
            ]

    return settled(compute, digits, rough)


def settled(
    compute: Callable[[Effort], Sequence[Any]], digits: int | None, rough: Problem | None, lost: int = 0
) -> list[Any]:
    """The values of `compute`. In doubles, quadrature over a continuous law is refined until they stop changing."""
    if digits is not None:

        def parts(effort: Effort) -> dict[str, Any]:
            numbers = enumerate(map(effort.numbers.convert, compute(effort)), 1)
            return {f"the {part} part of value {i}": getattr(v, part) for i, v in numbers for part in ("real", "imag")}

        found = list(confirmed(parts, digits, lost).values())
        return [sp.S(a) + sp.I * sp.S(b) if b else a for a, b in zip(found[::2], found[1::2], strict=True)]
    last = np.array(compute(IN_DOUBLES), dtype=complex)
    if rough and any(isinstance(law, Continuous) for law in rough.setting.laws):
        for fineness in (1.5, 3, 8, 24, 100):
            before, last = last, np.array(compute(Effort(DOUBLES, fineness, 2.0)), dtype=complex)
            if np.allclose(before, last, rtol=1e-11, atol=0):
                break
        else:
            raise NotComputable("a mean over a continuous law diverges, or is too close to a pole to be computed")
    return [_plain(value) for value in last]


def could_be_real(limit: Limit, given: Values) -> bool:
    """Whether complex matrices may leave an imaginary part that is only rounding."""
    scalars = (np.array(value, dtype=complex) for symbol, value in given.items() if isinstance(symbol, sp.Symbol))
    has_complex = bool(complex_parts(sp.Tuple(*limit.sources)))
    return has_complex and (any(map(is_real, limit.sources)) or not any(value.imag.any() for value in scalars))


def _without_rounding(expr: sp.Basic, numbers: Mapping[sp.Symbol, sp.Expr], digits: int) -> sp.Basic:
    """`expr` at `numbers`, with each part that is real but for rounding made so, as a step or a root needs."""
    if expr.is_Atom:
        value = numbers.get(expr, expr)
    else:
        value = expr.func(*(_without_rounding(arg, numbers, digits) for arg in expr.args))
    if not (isinstance(value, sp.Expr) and value.is_number and value.has(sp.I) and value.is_finite):
        return value
    real, imaginary = value.evalf(digits + 5).as_real_imag()
    return real if abs(imaginary) * 10 ** int(REAL_DIGITS * digits) <= abs(real) else real + sp.I * imaginary


def result_value(result: sp.Expr, scalar: Callable[[sp.Symbol], Any], effort: Effort, may_be_real: bool) -> Any:
    """The outermost formula may hold any SymPy function, so SymPy evaluates it."""
    digits = effort.numbers.digits + 5
    numbers = {symbol: to_sympy(np.ravel(scalar(symbol))[0], digits) for symbol in result.free_symbols}
    return final_value(result, numbers, effort, may_be_real)


def final_value(result: sp.Expr, numbers: Mapping[sp.Symbol, sp.Expr], effort: Effort, may_be_real: bool) -> Any:
    digits = effort.numbers.digits + 5
    value = _without_rounding(result, numbers, effort.numbers.digits) if may_be_real else result.xreplace(numbers)
    closed = [mean for mean in value.atoms(Mean) if not mean.free_symbols]
    means = {mean: to_sympy(mean_value(mean, effort.numbers), digits) for mean in closed}
    means |= {mean: to_sympy(mean.value(effort.numbers), digits) for mean in value.atoms(GaussianMean)}
    value = value.xreplace(means).evalf(digits)
    if not value.is_number:
        raise NotComputable(f"{value} has no numerical value")
    if not value.is_finite:
        raise NotComputable("there is no finite limit at these values: a matrix that is inverted is singular")
    return value
