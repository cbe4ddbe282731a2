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
from .generic import difference, is_limit


def failure(claim: Identity, point: Point) -> str | None:
    """What is wrong at `point`, or None if the identity holds there."""
    sides = claim.sides(**arguments(claim.sides, point))
    if isinstance(sides, bool | np.bool_) or sides is sp.true or sides is sp.false:
        return None if sides else "the statement is false"
    if not isinstance(sides, tuple) or len(sides) != 2:
        raise InputError(f"an identity returns a pair (left, right), True or False, not {type(sides).__name__}")
    if any(map(is_limit, sides)):
        return difference(*sides)
    if any(isinstance(side, sp.MatrixExpr) and not isinstance(side, sp.MatrixBase) for side in sides):
        return _matrix_failure(*sides)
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
    return next(filter(None, (_entry_failure(a, b, claim.tolerance * size) for a, b in pairs)), None)


def _shown(value: Any) -> str:
    return f"{float(value):.12g}" if isinstance(value, sp.Float) else str(value)


def _entry(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    entry = sp.sympify(value, strict=True)
    if entry.has(sp.nan):
        raise InputError("one side of the identity is NaN")
    return entry


def _entry_failure(a: Any, b: Any, margin: Any) -> str | None:
    if isinstance(a, sp.Expr) and isinstance(b, sp.Expr) and (a.has(sp.MatrixExpr) or b.has(sp.MatrixExpr)):
        return _matrix_failure(a, b)
    return None if _equal(a, b, margin) else f"{_shown(a)} is not {_shown(b)}"


def _matrix_failure(*sides: Any) -> str | None:
    """Normal forms decide between polynomials in free letters. Quotients and inverses of sums obey further laws."""
    left, right = (split_conditions(check(side))[0] for side in sides)
    if left.is_Matrix != right.is_Matrix and 0 not in (left, right):
        raise InputError(f"one side is a matrix and the other a scalar: {left} and {right}")
    gap = lower(left) - lower(right) if 0 in (left, right) else lower(check(left - right))
    if not gap:
        return None
    return f"the left side exceeds the right by {gap}" if _is_free(gap) else difference(left, right)


def _is_free(gap: Polynomial) -> bool:
    """Whether no law joins its terms. A matrix of a given size obeys some, such as that of Cayley and Hamilton."""
    return (
        all(atom.word for atom in gap.atoms())
        and all(
            isinstance(part.base, sp.MatrixSymbol) and not (part.rows * part.cols).is_number for part in gap.letters()
        )
        and any(bool(value.expr().is_rational_function()) for value in gap.terms.values())
    )


def _equal(a: Any, b: Any, margin: Any) -> bool:
    """Exact values must agree exactly; `margin` applies only where a side is a floating-point number."""
    if a == b or not (isinstance(a, sp.Expr) and isinstance(b, sp.Expr)):
        return bool(a == b)
    gap = split_conditions(a)[0] - split_conditions(b)[0]
    if gap.is_number and (a.has(sp.Float) or b.has(sp.Float)):
        return bool(abs(gap) <= margin)
    if sp.expand(gap) == 0:
        return True
    equal = gap.equals(0)
    if equal is None and gap.is_number:
        raise InputError(f"cannot decide whether {a} equals {b}: compare them as floats")
    return not difference(a, b) if equal is None else bool(equal)
