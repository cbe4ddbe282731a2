"""What comparing the two sides of an identity finds, and how numbers are compared: each on its own scale."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from .claims import Identity, Verdict, combined

# Numbers with more digits than a double may lose this many of them on the way.
_GUARD_DIGITS = 3
# The rounding errors of an array scale with its largest entry, to this share of the tolerance.
_ROUNDING = 0.01


class Comparison(NamedTuple):
    """`resolution` is the relative gap that would have been seen: 0 for exact values, and None for True or False."""

    verdict: Verdict
    note: str = ""
    resolution: float | None = 0.0


def joined(comparisons: Iterable[Comparison]) -> Comparison:
    """The first that refutes, without a look at the others; or else the weakest."""
    seen = []
    for comparison in comparisons:
        if comparison.verdict == "refuted":
            return comparison
        seen.append(comparison)
    verdict = combined(comparison.verdict for comparison in seen)
    alike = (comparison for comparison in seen if comparison.verdict == verdict)
    return max(alike, key=lambda comparison: (comparison.resolution or 0, bool(comparison.note)))


def as_sympy(value: Any) -> Any:
    """With every digit that it has. SymPy would round an mpmath number to the precision of the moment."""
    if isinstance(value, Decimal) and value.is_finite():
        return sp.Float(str(value), max(15, len(value.as_tuple().digits)))
    if isinstance(value, mpmath.mpc):
        return as_sympy(value.real) + sp.I * as_sympy(value.imag)
    if isinstance(value, mpmath.mpf) and mpmath.isnormal(value):
        return sp.Float(value, precision=max(mpmath.mp.prec, value._mpf_[3]))
    return sp.sympify(value, strict=True)


def as_array(side: Any) -> np.ndarray:
    """Of objects. NumPy would round a result of ``rs.evaluate`` to a double."""

    def kept(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(kept, value))
        return value._sympy_() if hasattr(value, "_sympy_") else value

    return np.asarray(kept(side), dtype=object)


def tolerance_of(claim: Identity, *sides: sp.Basic) -> float:
    """0 for exact sides. Otherwise the claim's own, or what the digits of the shortest float allow."""
    floats = sp.Tuple(*sides).atoms(sp.Float)
    if not floats or claim.fixed_tolerance:
        return claim.tolerance * bool(floats)
    digits = min(mpmath.libmp.prec_to_dps(number._prec) for number in floats)
    if digits > 15:
        return max(10.0 ** (_GUARD_DIGITS - digits), 1e-300)
    return min(max(claim.tolerance, 10.0 ** (1 - digits)), claim.cap)


def compare_numbers(claim: Identity, a: sp.Expr, b: sp.Expr, largest: Any, in_matrix: bool) -> Comparison:
    """For numbers of which one at least is a float. `largest` is the largest entry that stands beside them."""
    tolerance = tolerance_of(claim, a, b)
    first, second = (side.n(15 - math.floor(math.log10(tolerance))) for side in (a, b))
    gap = abs(first - second)
    if gap.is_finite and gap <= tolerance * max(abs(first), abs(second), claim.scale):
        return Comparison("confirmed", resolution=tolerance)
    if gap.is_finite and not claim.scale:
        # A zero has no scale of its own.
        floor = tolerance * min(largest or 1, 1)
        is_rounding = gap <= _ROUNDING * tolerance * largest
        if gap <= floor and (a.is_zero or b.is_zero or (in_matrix and is_rounding)):
            return Comparison("confirmed", f"zeros to within {float(floor):.0e}", tolerance)
        if is_rounding:
            note = f"{shown(a)} and {shown(b)} differ, perhaps by rounding beside {float(largest):.3g}: "
            return Comparison("inconclusive", note + "give scale=, the size that counts", tolerance)
    return Comparison("refuted", f"{shown(a)} is not {shown(b)}", tolerance)


def shown(value: Any) -> str:
    return f"{float(value):.12g}" if isinstance(value, sp.Float) and value._prec <= 53 else str(value)
