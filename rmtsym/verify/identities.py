"""Whether an identity holds at one point."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ..core.checks import check, nodes
from ..core.errors import InputError
from ..core.implicit import Implicit
from ..core.limit_of import as_result
from ..core.scalars import split_conditions
from ..core.solution import Solution
from ..symbolic.algebra.lowering import lower
from ..symbolic.algebra.polynomial import Polynomial
from ..symbolic.moments.contraction import canonical
from .claims import Identity, Point, arguments
from .comparison import Comparison, as_array, as_sympy, compare_numbers, joined, shown, tolerance_of
from .fixed_point import bound
from .generic import at_generic_values, has_branches, is_limit

_EXACTLY = Comparison("confirmed")
_LEVELS = np.array([1e-4, 0.01, 0.1, 0.3, 0.6, 0.9, 0.99])


def compare(claim: Identity, point: Point) -> Comparison:
    sides = claim.sides(**arguments(claim.sides, point))
    if isinstance(sides, bool | np.bool_) or sides is sp.true or sides is sp.false:
        return Comparison("confirmed", "", None) if sides else Comparison("refuted", "the statement is false", None)
    if not isinstance(sides, tuple) or len(sides) != 2:
        raise InputError(f"an identity returns a pair (left, right), True or False, not {type(sides).__name__}")
    if all(side is None for side in sides):
        raise InputError("both sides are None: is a return missing? To claim that x is None, return `x is None`")
    sides = tuple(map(_plain_side, sides))
    if any(is_limit(part) for side in sides for part in _listed(side)):
        return _compare_limits(claim, *sides)
    found = _compare_plain(claim, sides)
    formulas = sp.Tuple(*(part for side in sides for part in _listed(side) if isinstance(part, sp.Basic)))
    if found.verdict == "refuted" and any(isinstance(node, Implicit) for node in nodes(formulas)):
        raise InputError(
            "the sides differ for free values of an equivalent's unknowns, but may agree at its fixed point: "
            "give the result of rs.equivalent itself as one side, and not its .value"
        )
    return found


def _plain_side(side: Any) -> Any:
    """An optimum stands for its value, a law for some quantiles, and a function of equivalents for its equivalent."""
    if hasattr(side, "isf"):
        return side.isf(_LEVELS)
    if isinstance(side, list | tuple):
        return [*map(_plain_side, side)]
    return side.value if is_limit(side) and hasattr(side, "argument") else as_result(side)


def _compare_plain(claim: Identity, sides: tuple[Any, Any]) -> Comparison:
    if any(isinstance(side, sp.MatrixExpr) and not isinstance(side, sp.MatrixBase) for side in sides):
        return _compare_matrices(claim, *sides)
    left, right = map(as_array, sides)
    if left.shape != right.shape and left.ndim and right.ndim:
        raise InputError(f"the two sides have the shapes {left.shape} and {right.shape}")
    pairs = [(_entry(a), _entry(b)) for a, b in np.broadcast(left, right)]
    if not pairs:
        raise InputError("the two sides are empty")
    numbers = [pair for pair in pairs if all(isinstance(x, sp.Expr) and x.is_number and x.is_finite for x in pair)]
    # What is compared with a zero may be all rounding error, so it sets no scale.
    largest = max((min(abs(a.n()), abs(b.n())) for a, b in numbers), default=0)
    in_matrix = max(left.ndim, right.ndim) > 1
    return joined(_compare_entries(claim, a, b, largest, in_matrix) for a, b in pairs)


def _listed(side: Any) -> list[Any]:
    return list(side) if isinstance(side, list | tuple) else [side]


def _entry(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    entry = as_sympy(value)
    if entry.has(sp.nan):
        raise InputError("one side of the identity is NaN")
    return entry


def _require_distinct_names(*sides: Any) -> None:
    """Two symbols of one name print alike, so a refutation would read "x is not x"."""
    whole = sp.Tuple(*sides)
    sizes = sp.Tuple(*(size for node in nodes(whole) if node.is_Matrix for size in node.shape))
    named: dict[str, sp.Basic] = {}
    for symbol in sp.ordered(whole.free_symbols | sizes.free_symbols):
        if isinstance(symbol, sp.Symbol) and not symbol.is_Dummy and named.setdefault(symbol.name, symbol) != symbol:
            raise InputError(
                f"two different symbols are named {symbol.name}: {sp.srepr(named[symbol.name])} and "
                f"{sp.srepr(symbol)}. Use one of them on both sides; those of an equivalent are in its .unknowns"
            )


def _compare_entries(claim: Identity, a: Any, b: Any, largest: Any, in_matrix: bool) -> Comparison:
    """Exact values must agree exactly; a tolerance applies only where a side holds a floating-point number."""
    if not (isinstance(a, sp.Expr) and isinstance(b, sp.Expr)):
        return _EXACTLY if a == b else Comparison("refuted", f"{shown(a)} is not {shown(b)}")
    both, tolerance = sp.Tuple(a, b), tolerance_of(claim, a, b)
    if both.has(sp.MatrixExpr):
        return _compare_matrices(claim, a, b)
    if a == b:
        return Comparison("confirmed", resolution=tolerance)
    _require_distinct_names(a, b)
    left, right = split_conditions(a)[0], split_conditions(b)[0]
    if tolerance and left.is_number and right.is_number:
        return compare_numbers(claim, left, right, largest, in_matrix)
    gap = left - right
    if sp.expand(gap) == 0:
        return Comparison("confirmed", resolution=tolerance)
    if both.has(Solution):
        return at_generic_values(*_balanced(left, right), tolerance)
    equal = None if both.free_symbols and (tolerance or has_branches(both)) else gap.equals(0)
    if equal is not None:
        return _EXACTLY if equal else Comparison("refuted", f"{a} is not {b}")
    if gap.is_number and not both.free_symbols:
        raise InputError(f"cannot decide whether {a} equals {b}: compare them as floats")
    return at_generic_values(*_balanced(left, right), tolerance)


class _Entry(NamedTuple):
    """One entry of a side. If it is of an equivalent, the other side may use the names of that `result`."""

    value: Any
    result: Any = None
    formula: Any = None


def _compare_limits(claim: Identity, left: Any, right: Any) -> Comparison:
    """Each of several limits has a leading order of its own."""
    from ..numeric.dyson.equivalent import Equivalent
    from ..numeric.equivalents import equivalent

    def entries(side: Any) -> list[_Entry]:
        if getattr(side, "several", False):
            return [_Entry(equivalent(x), side, formula) for x, formula in zip(side.sources, side.value, strict=True)]
        parts = (part if is_limit(part) else check(part) for part in _listed(side))
        return [_Entry(part, part, part.value) if isinstance(part, Equivalent) else _Entry(part) for part in parts]

    lefts, rights = entries(left), entries(right)
    if len(lefts) != len(rights):
        raise InputError(f"the two sides have {len(lefts)} and {len(rights)} entries")
    return joined(_compare_limit(claim, a, b) for a, b in zip(lefts, rights, strict=True))


def _compare_limit(claim: Identity, first: _Entry, second: _Entry) -> Comparison:
    parts = [part for x in (first.value, second.value) for part in (x.sources if is_limit(x) else [x])]
    sides = []
    for entry, other in (first, second), (second, first):
        if other.result is None or is_limit(entry.value):
            sides.append(entry.value)
        elif entry.value == other.formula:
            return _EXACTLY
        else:
            parts += other.result.unknowns
            sides.append(bound(entry.value, other.result))
    _require_distinct_names(*parts)
    return at_generic_values(sides[0], sides[1], tolerance_of(claim, *parts))


def _compare_matrices(claim: Identity, first: Any, second: Any) -> Comparison:
    """Normal forms decide between polynomials in free letters. Quotients and inverses of sums obey further laws."""
    left, right = (split_conditions(check(side))[0] for side in (first, second))
    _require_distinct_names(left, right)
    if left.is_Matrix != right.is_Matrix and 0 not in (left, right):
        raise InputError(f"one side is a matrix and the other a scalar: {left} and {right}")
    tolerance = tolerance_of(claim, first, second)
    gap = canonical(lower(left) - lower(right) if 0 in (left, right) else lower(check(left - right)))
    if not gap:
        return Comparison("confirmed", resolution=tolerance)
    if _is_free(gap) and not tolerance and not sp.Tuple(left, right).has(Solution):
        return Comparison("refuted", f"the left side exceeds the right by {gap}")
    if any(not lower(side) for side in (left, right)):
        left, right = _balanced(gap.expr(), sp.S.Zero)
    return at_generic_values(left, right, tolerance)


def _balanced(left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Gaps are measured against the sides, so a sum that should vanish has one term set against the others."""
    total = left if right == 0 else right if left == 0 else None
    if not isinstance(total, sp.Add):
        return left, right
    first, *others = total.args
    return first, -total.func(*others)


def _is_free(gap: Polynomial) -> bool:
    """Whether no law joins its terms. A matrix of a given size obeys some, such as that of Cayley and Hamilton."""
    return (
        all(atom.word for atom in gap.atoms())
        and all(
            isinstance(part.base, sp.MatrixSymbol) and not (part.rows * part.cols).is_number for part in gap.letters()
        )
        and any(value != 0 and value.is_rational_function() for value in (each.expr() for each in gap.terms.values()))
    )
