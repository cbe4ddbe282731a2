"""Whether an identity holds at one point."""

from typing import Any

import numpy as np
import sympy as sp

from ..core.checks import check
from ..core.errors import InputError
from ..core.scalars import split_conditions
from ..symbolic.lower import lower
from ..symbolic.polynomial import Polynomial
from .claims import Identity, Point, arguments
from .generic import difference, has_branches, is_limit


def failure(claim: Identity, point: Point) -> str | None:
    """What is wrong at `point`, or None if the identity holds there."""
    sides = claim.sides(**arguments(claim.sides, point))
    if isinstance(sides, bool | np.bool_) or sides is sp.true or sides is sp.false:
        return None if sides else "the statement is false"
    if not isinstance(sides, tuple) or len(sides) != 2:
        raise InputError(f"an identity returns a pair (left, right), True or False, not {type(sides).__name__}")
    if any(is_limit(part) for side in sides for part in (side if isinstance(side, list | tuple) else [side])):
        return _limit_failure(*sides, claim.tolerance)
    if any(isinstance(side, sp.MatrixExpr) and not isinstance(side, sp.MatrixBase) for side in sides):
        return _matrix_failure(*sides, claim.tolerance)
    left, right = (np.asarray(side, dtype=object) for side in sides)
    if left.shape != right.shape and left.ndim and right.ndim:
        raise InputError(f"the two sides have the shapes {left.shape} and {right.shape}")
    pairs = [(_entry(a), _entry(b)) for a, b in np.broadcast(left, right)]
    if not pairs:
        raise InputError("the two sides are empty")
    # Rounding errors in a matrix scale with its largest entry.
    size = max(
        (abs(x) for pair in pairs for x in pair if isinstance(x, sp.Expr) and x.is_number and x.is_finite), default=0
    )
    return next(filter(None, (_entry_failure(a, b, claim.tolerance, size) for a, b in pairs)), None)


def _shown(value: Any) -> str:
    return f"{float(value):.12g}" if isinstance(value, sp.Float) else str(value)


def _entry(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    entry = sp.sympify(value, strict=True)
    if entry.has(sp.nan):
        raise InputError("one side of the identity is NaN")
    return entry


def _entry_failure(a: Any, b: Any, tolerance: float, size: Any) -> str | None:
    if isinstance(a, sp.Expr) and isinstance(b, sp.Expr):
        both = sp.Tuple(a, b)
        if both.has(sp.MatrixExpr):
            return _matrix_failure(a, b, tolerance)
        if a != b and both.free_symbols and (both.has(sp.Float) or has_branches(both)) and sp.expand(a - b) != 0:
            return difference(*_balanced(split_conditions(a)[0], split_conditions(b)[0]), tolerance)
    return None if _equal(a, b, tolerance, size) else f"{_shown(a)} is not {_shown(b)}"


def _limit_failure(left: Any, right: Any, tolerance: float) -> str | None:
    """Each of several limits has a leading order of its own."""
    from ..numeric.dyson.equivalent import equivalent

    def parts(side: Any) -> list[Any]:
        if getattr(side, "several", False):
            return [equivalent(source) for source in side.sources]
        return list(side) if isinstance(side, list | tuple) else [side]

    lefts, rights = parts(left), parts(right)
    if len(lefts) != len(rights):
        raise InputError(f"the two sides have {len(lefts)} and {len(rights)} entries")
    return next(filter(None, (difference(a, b, tolerance) for a, b in zip(lefts, rights, strict=True))), None)


def _matrix_failure(first: Any, second: Any, tolerance: float) -> str | None:
    """Normal forms decide between polynomials in free letters. Quotients and inverses of sums obey further laws."""
    left, right = (split_conditions(check(side))[0] for side in (first, second))
    if left.is_Matrix != right.is_Matrix and 0 not in (left, right):
        raise InputError(f"one side is a matrix and the other a scalar: {left} and {right}")
    gap = lower(left) - lower(right) if 0 in (left, right) else lower(check(left - right))
    if not gap:
        return None
    if _is_free(gap) and not sp.Tuple(first, second).has(sp.Float):
        return f"the left side exceeds the right by {gap}"
    if any(not lower(side) for side in (left, right)):
        left, right = _balanced(gap.expr(), sp.S.Zero)
    return difference(left, right, tolerance)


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
        and any(bool(value.expr().is_rational_function()) for value in gap.terms.values())
    )


def _equal(a: Any, b: Any, tolerance: float, size: Any) -> bool:
    """Exact values must agree exactly; `tolerance` applies only where a side is a floating-point number."""
    if a == b or not (isinstance(a, sp.Expr) and isinstance(b, sp.Expr)):
        return bool(a == b)
    gap = split_conditions(a)[0] - split_conditions(b)[0]
    if gap.is_number and (a.has(sp.Float) or b.has(sp.Float)):
        return bool(abs(gap) <= tolerance * size)
    if sp.expand(gap) == 0:
        return True
    equal = gap.equals(0)
    if equal is None and gap.is_number:
        raise InputError(f"cannot decide whether {a} equals {b}: compare them as floats")
    return not difference(a, b, tolerance) if equal is None else bool(equal)
