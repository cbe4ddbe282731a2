"""Compares two formulas at generic values. Two analytic functions that differ do so almost everywhere."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from ..core.checks import check, is_random, nodes
from ..core.entrywise import is_entrywise
from ..core.errors import InputError, NotComputable
from ..core.fields import is_complex
from ..core.matrices import Symmetric
from .comparison import Comparison, as_array
from .generic_values import GenericPoints, Region, fixed, nudge, repeated, special_regions

_TRIES, _POINTS, _LEAST_POINTS, _WIDE_POINTS = 30, 6, 2, 24
_DIGITS = 20
# Sizes are multiplied by the square of this to compare limits, so that what is below the leading order does not show.
_LARGE = 10**8
_COPIES = np.array([4, 6, 8, 12, 16, 24])
_DRAWN, _EXTRAPOLATED = 1e-8, 1e-4
_ENTIRE = (sp.exp, sp.erf, sp.erfc, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh)

Pair = tuple[np.ndarray, np.ndarray]
Compute = Callable[[Any, Any, dict[Any, Any]], Pair]


def is_limit(side: object) -> bool:
    """Whether `side` is an engine's result that holds to leading order."""
    return hasattr(side, "sources") and hasattr(side, "_evaluate")


def has_branches(whole: sp.Basic) -> bool:
    """Whether it may be one analytic function here and another there, as |x|, min(x, 1) and sqrt(x^2 - 2x + 1) are."""

    def branches(node: sp.Basic) -> bool:
        if node.is_Matrix or node.is_number:
            return False
        if isinstance(node, sp.log | sp.gamma) or (isinstance(node, sp.Pow) and not node.exp.is_integer):
            return not node.args[0].is_positive
        return isinstance(node, sp.Min | sp.Max | sp.Function) and not isinstance(node, (*_ENTIRE, AppliedUndef))

    return any(map(branches, nodes(whole)))


def at_generic_values(left: Any, right: Any, tolerance: float) -> Comparison:
    """A side may be a limit. `tolerance` is the relative margin for sides that hold floats, and 0 for exact ones."""
    if is_limit(left) or is_limit(right):
        return _limits(left, right, max(tolerance, 1e-8))
    margin = tolerance or 10.0 ** (4 - _DIGITS)
    left, right = _without_functions(check(left), check(right))
    whole = _whole(left, right)
    regions = [Region(), Region((2, 15), wide=True)]
    if is_random(whole):
        regions += special_regions(whole, Region((2, 15)))
        return _search(left, right, _drawn, regions, max(margin, _DRAWN), max(margin, 1e-5))
    if not any(map(_is_written_out, nodes(whole))):
        regions.append(Region((2, 10**5), diagonal=True, wide=True))
    regions += special_regions(whole, regions[-1]._replace(wide=False))
    compute = partial(_evaluated, digits=max(_DIGITS, 4 - math.floor(math.log10(margin))))
    return _search(left, right, compute, regions, margin, margin)


def _is_written_out(node: sp.Basic) -> bool:
    """Whether its cost grows with the sizes, as that of a sum or of an outer product does."""
    if isinstance(node, sp.MatMul):
        return any(factor.is_Matrix and factor.cols == 1 for factor in node.args[:-1])
    return isinstance(node, sp.Sum | sp.Product)


def _limits(left: Any, right: Any, margin: float) -> Comparison:
    if any(not is_limit(side) and is_random(_whole(side)) for side in (left, right)):
        raise InputError("a limit is compared with a formula or another limit, and this other side is random")
    whole = _whole(left, right)
    dense = partial(_search, left, right, _extrapolated, [Region((3, 12)), Region((2, 15))], *[_EXTRAPOLATED] * 2)
    if fixed(whole) and is_entrywise(whole):
        return dense()  # entries are written out, and a diagonal matrix would be its own diagonal part
    regions = [Region(sizes, _LARGE, diagonal=True) for sizes in ((5, 15), (1, 1000))]
    found = _search(left, right, _evaluated, regions + special_regions(whole, regions[0]), margin, margin)
    # Only diagonal matrices can be that large, and they commute. Dense ones are tried at small sizes.
    squares = [symbol for symbol in fixed(whole) if 1 not in symbol.shape]
    if found.verdict == "refuted" or (len(squares) < 2 and all(isinstance(symbol, Symmetric) for symbol in squares)):
        return found
    return dense()


def _search(left: Any, right: Any, compute: Compute, regions: list[Region], *margins: float) -> Comparison:
    """The regions after the first have the second margin. They are tried if the sides have branches, or are seldom
    defined in the first."""
    whole = _whole(left, right)
    conditions = [condition for side in (left, right) for condition in getattr(side, "conditions", ())]
    points, is_piecewise = GenericPoints(whole, conditions), has_branches(whole)
    agreed, obstacle, resolution = 0, "", 0.0
    for index, region in enumerate(regions):
        if agreed >= _POINTS and not is_piecewise:
            break
        enough, margin = agreed + _WIDE_POINTS if index and is_piecewise else _POINTS, margins[index > 0]
        for _ in range(_TRIES):
            try:
                values = points.draw(region)
                a, b = compute(left, right, values)
            except (InputError, NotComputable) as error:
                obstacle = obstacle or str(error)
                continue
            points.keep_order()
            if note := _gap(a, b, margin, values):
                return Comparison("refuted", note, margin)
            agreed, resolution = agreed + 1, max(resolution, margin)
            if agreed >= enough:
                break
    if agreed < _LEAST_POINTS:
        raise InputError(f"the two sides cannot be compared at generic values: {obstacle}")
    order = "to leading order, " if is_limit(left) or is_limit(right) else ""
    return Comparison("confirmed", f"{order}at generic values", resolution)


def _gap(a: np.ndarray, b: np.ndarray, margin: float, values: dict[Any, Any]) -> str | None:
    """Each entry is measured on its own scale. Only floats leave a rounding error on that of the largest."""
    a, b = np.broadcast_arrays(a, b)
    sizes = np.maximum(abs(a), abs(b))
    floor = 1e-4 * sizes.max() if margin > 1e-15 else 0
    if not (differ := np.flatnonzero(abs(a - b) > margin * (sizes + floor))).size:
        return None
    scalars = {symbol: value for symbol, value in values.items() if not symbol.is_Matrix}
    place = ", ".join(f"{symbol} = {_shown(value, 4)}" for symbol, value in scalars.items())
    digits = max(12, 1 - math.floor(math.log10(margin)))
    first, second = (_shown(side.flat[differ[0]], digits) for side in (a, b))
    note = f"{first} is not {second}, at generic values" + (place and f" with {place}")
    if names := [str(symbol) for symbol, value in scalars.items() if sp.S(value).has(sp.I) and not symbol.is_imaginary]:
        note += f" (if {' and '.join(names)} cannot be complex, declare real=True or positive=True)"
    return note


def _evaluated(left: Any, right: Any, values: dict[Any, Any], digits: int = _DIGITS) -> Pair:
    from ..numeric.evaluate import evaluate

    a, b = (np.ravel(as_array(evaluate(side, values, digits))) for side in (left, right))
    a, b = (np.array([sp.S(entry) for entry in side]) for side in (a, b))
    given = _whole(left, right, *(value for value in values.values() if isinstance(value, sp.Expr)))
    if all(sp.Tuple(*side).has(sp.I) for side in (a, b)) and not is_complex(given):
        raise NotComputable("neither side is real")
    return a, b


def _extrapolated(left: Any, right: Any, values: dict[Any, Any]) -> Pair:
    """The right side is replaced by the left one times the limit of their ratio, as every matrix is repeated."""
    from ..numeric.evaluate import evaluate

    ratios, whole = [], _whole(left, right)
    for copies in _COPIES:
        a, b = (np.asarray(evaluate(side, repeated(values, int(copies), whole))).item() for side in (left, right))
        if not a and b:
            return np.array([a]), np.array([b])
        ratios.append(b / a if a else 1)
    rough, limit = (np.polyfit(1 / _COPIES[-k:], ratios[-k:], k - 1)[-1] for k in (len(ratios) - 1, len(ratios)))
    if not abs(limit - rough) < _EXTRAPOLATED / 10:
        raise NotComputable("they agree for matrices that commute, but for the others their ratio does not settle")
    return np.array([a]), np.array([a * limit])


def _drawn(left: Any, right: Any, values: dict[Any, Any]) -> Pair:
    """An identity between random expressions holds draw by draw."""
    from ..simulate.interpreter import Simulator

    a, b = Simulator([left, right], values)(1, 0)
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise NotComputable("a side is not finite")
    gap = abs(a - b).max()
    if gap > _DRAWN * max(abs(a).max(), abs(b).max()):
        # A true gap hardly moves with the values. One that is left by cancellation does, unless all digits are lost.
        nudged = (Simulator([left, right], nudge(values, step))(1, 0) for step in (1e-7, 3e-7, 7e-7))
        is_lost = gap < 1e-13 and not (a.any() and b.any())
        if is_lost or any(abs(c - d - (a - b)).max() > gap / 1000 for c, d in nudged):
            raise NotComputable("their difference is lost in rounding errors")
    return a, b


def _whole(*sides: Any) -> sp.Tuple:
    return sp.Tuple(*(part for side in sides for part in (side.sources if is_limit(side) else [check(side)])))


def _without_functions(*sides: sp.Expr) -> list[sp.Expr]:
    """The value of an unspecified function is one more parameter."""
    names = {call: sp.Symbol(str(call), real=True) for call in sp.Tuple(*sides).atoms(AppliedUndef)}
    return [side.xreplace(names) for side in sides]


def _shown(number: Any, digits: int) -> str:
    return sp.sstr(sp.N(number, digits), full_prec=False)
