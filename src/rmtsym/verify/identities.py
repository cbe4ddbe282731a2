"""Whether an identity holds at one point."""

from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError
from ..symbolic.lower import lower
from .claims import Identity, Point, arguments


def failure(claim: Identity, point: Point) -> str | None:
    """What is wrong at `point`, or None if the identity holds there."""
    sides = claim.sides(**arguments(claim.sides, point))
    if isinstance(sides, bool | np.bool_) or sides is sp.true or sides is sp.false:
        return None if sides else "the statement is false"
    if not isinstance(sides, tuple) or len(sides) != 2:
        raise InputError(f"an identity returns a pair (left, right), True or False, not {type(sides).__name__}")
    if any(isinstance(side, sp.MatrixExpr) and side.has(sp.MatrixSymbol) for side in sides):
        return f"{sides[0]} is not {sides[1]}" if lower(sides[0] - sides[1]) else None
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
    return next((f"{_shown(a)} is not {_shown(b)}" for a, b in pairs if not _equal(a, b, claim.tolerance * size)), None)


def _shown(value: Any) -> str:
    return f"{float(value):.12g}" if isinstance(value, sp.Float) else str(value)


def _entry(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    entry = sp.sympify(value, strict=True)
    if entry.has(sp.nan):
        raise InputError("one side of the identity is NaN")
    return entry


def _equal(a: Any, b: Any, margin: Any) -> bool:
    """Exact values must agree exactly; `margin` applies only where a side is a floating-point number."""
    if a == b or not (isinstance(a, sp.Expr) and isinstance(b, sp.Expr)):
        return bool(a == b)
    gap = a - b
    if gap.has(sp.MatrixSymbol):
        return not lower(gap)
    if gap.is_number and (a.has(sp.Float) or b.has(sp.Float)):
        return bool(abs(gap) <= margin)
    if sp.expand(gap) == 0:
        return True
    equal = gap.equals(0)
    if equal is None:
        raise InputError(f"cannot decide whether {a} equals {b}: compare them at values drawn with over=")
    return bool(equal)
