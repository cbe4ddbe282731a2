"""Passes over an expression, ever finer, until two that round in opposite directions agree."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from gmpy2 import mpq

from ..core.checks import nodes
from ..core.errors import NotComputable, RmtsymError
from ..core.solution import Solution
from ..core.values import Values
from ..symbolic.algebra.lowering import lower
from ..symbolic.exact_numbers import simplest
from .exact_arrays import is_balls, number
from .rounding import Rounding, height
from .substitution import Substitution, to_digits

# The first passes carry this many digits more: a log det at p = 10**24 still keeps all of its own.
_SPARE_DIGITS = 64
_AGREEMENT = 4  # further digits on which two passes must agree
_DOUBLE_DIGITS, _LEAST_DOUBLE = 16, sp.Rational(1, 10**330)
# The most digits that a value may lose: where quadrature or a special function is needed, else, and with no array.
_MOST_LOST_SLOWLY, _MOST_LOST, _MOST_LOST_IN_SCALARS = 1_000, 20_000, 500_000


def one_pass(expr: sp.Expr, run: Substitution) -> np.ndarray:
    """The entries of `expr`, in doubles or as SymPy numbers. A scalar has no axis."""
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


def settled(expr: sp.Expr, values: Values, digits: int | None, in_doubles: bool = False) -> np.ndarray:
    """The entries of `expr`, right to `digits`; without those, as far as a double can show.

    With `in_doubles`, arrays of floats are worked in doubles, and what they lose is not seen.
    """
    wanted = (digits or _DOUBLE_DIGITS) + _AGREEMENT
    close = partial(_agree, tolerance=sp.Rational(1, 10**wanted), floor=0 if digits else _LEAST_DOUBLE)
    lost, known, shared = _SPARE_DIGITS, dict[Any, sp.Expr](), dict[sp.Expr, sp.Expr]()

    def passed(sway: int) -> tuple[np.ndarray, Rounding]:
        if (digits and lost == _SPARE_DIGITS) or (expr.has(Solution) and not in_doubles):
            return to_digits(lambda run: (one_pass(expr, run), run.rounding), expr, values, wanted + lost, sway)
        # Exact matrices show at once what balls cannot: that a value is zero.
        run = Substitution(values, wanted + lost, in_doubles, sway=sway, shared=shared)
        run.is_for_doubles = digits is None
        return one_pass(expr, run), run.rounding

    while True:
        result, rounding = passed(1)
        if not rounding.count:
            return result
        # The second sway has another size too, since a square would hide its sign.
        other = passed(-3)[0]
        if result.dtype != object:
            if np.abs(result - other).max() <= 1e-14 * np.abs(result).max():
                return result
            doubtful = [(place, 0) for place in np.ndindex(result.shape)]
        else:
            parts, others = _parts(result) | known, _parts(other) | known
            doubtful = [key for key in parts if not close(parts[key], others[key])]
            if doubtful and not known and lost > 4 * _SPARE_DIGITS:
                known = _rational_parts(expr, values, doubtful) if not (in_doubles or expr.has(Solution)) else {}
                doubtful = [key for key in doubtful if key not in known]
            if doubtful and rounding.is_algebraic and lost >= _algebraic_depth(expr, values, rounding):
                noise = sp.Rational(1, 10 ** (lost // 2))
                known |= {key: sp.S.Zero for key in doubtful if abs(parts[key]) + abs(others[key]) < noise}
                doubtful = [key for key in doubtful if key not in known]
            if not doubtful:
                parts |= known
                for place in np.ndindex(result.shape):
                    result[place] = parts[place, 0] + sp.I * parts[place, 1]
                return result
        most = _most_lost(values, rounding)
        if lost >= most:
            raise NotComputable(
                f"the value cancels to more than {lost:,} digits, or lies on a jump, and was not shown to be 0. "
                "Write it without the difference (erfc for 1 - erf); a float among the values, and no digits=, gives "
                "the nearest double"
            )
        lost = min(most, max(5 * lost, _SPARE_DIGITS + rounding.spread // 3))


def _parts(result: np.ndarray) -> dict[Any, sp.Expr]:
    return {(place, k): part for place, entry in np.ndenumerate(result) for k, part in enumerate(entry.as_real_imag())}


def _agree(first: sp.Expr, second: sp.Expr, tolerance: sp.Rational, floor: sp.Rational) -> bool:
    if first.is_Rational and second.is_Rational:
        # Python's own gcd is quadratic in the digits, of which there may be many thousands.
        a, b, share, least = (mpq(x.p, x.q) for x in map(sp.Rational, (first, second, tolerance, floor)))
        return bool(abs(a - b) <= share * abs(a) + least)
    return bool(first == second or (first.is_finite and abs(first - second) <= tolerance * abs(first) + floor))


def _most_lost(values: Values, rounding: Rounding) -> int:
    entries = max((np.size(getattr(value, "blocks", value)) for value in values.values()), default=1)
    if rounding.is_slow:
        return _MOST_LOST_SLOWLY
    if entries == 1:
        return min(max(_MOST_LOST, 2 * rounding.spread), _MOST_LOST_IN_SCALARS)
    return max(_MOST_LOST_SLOWLY, _MOST_LOST // math.isqrt(entries))


def _rational_parts(expr: sp.Expr, values: Values, keys: list[Any]) -> dict[Any, sp.Expr]:
    """Those of the parts that exact algebra shows to be rational, as 0 is."""
    with suppress(RmtsymError):
        run = Substitution(values, None, in_doubles=False, is_proof=True)
        result = one_pass(lower(expr).expr() if expr.has(sp.MatPow) else expr, run)
        if not run.is_rounded:
            found = {(place, side): simplest(result[place], side) for place, side in keys}
            return {key: value for key, value in found.items() if value.is_Rational}
    return {}


def _algebraic_depth(expr: sp.Expr, values: Values, rounding: Rounding) -> float:
    """The digits past which a value made of roots alone counts as 0, which exact algebra cannot show for a matrix root.

    Roots cancel as their series do: each part of the expression can remove one more order of its smallest number.
    """
    given = [np.ravel(getattr(value, "blocks", value)) for value in values.values()]
    numbers = {entry for array in given for entry in array.tolist() if isinstance(entry, int | float | sp.Expr)}
    longest = max(rounding.spread, height(sp.Tuple(expr, *(sp.nsimplify(x, rational=True) for x in numbers))))
    return max(_MOST_LOST_SLOWLY, longest * math.log10(2) * sum(1 for node in nodes(expr) if node.args))
