"""The check of a rate: the slope of log |formula| in log p. It has no noise, so it is compared exactly.

What is left of the slope's gap to the exponent is told by how it changes as p grows. That of a wrong exponent stays,
that of a factor (log p)**k falls like k/log p, and that of a lower-order term falls faster.
"""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, RmtsymError
from ..core.floats import without_floats
from .claims import Point, Rate, Verdict, value_at
from .results import Evidence

# Slopes that differ by less than this are equal.
_EQUAL = 1e-9
# A formula that can be evaluated at this size is in closed form, so the size is squared, up to three times.
_CLOSED_FORM, _SQUARINGS = 2**32, 3
# A gap that falls by less than this, against that of a logarithm, belongs to a factor that is unbounded or vanishes.
_LOGARITHMIC = 0.8
# A second difference of log |formula| above this, over steps of 1/64 in p, is no curvature.
_ROUGH = 1e-3


def check_slope(claim: Rate, point: Point) -> Evidence:
    formula = _Formula(claim, point)
    sizes, exponent = sorted(set(claim.sizes)), value_at(claim.exponent, point)
    logs = [formula.log(p) for p in sizes]
    if not all(log < math.inf for log in logs):
        raise InputError(f"the formula is not a finite number at every p in {sizes}")
    vanishes = [log == -math.inf for log in logs]
    claims_zero = exponent is None or exponent == -sp.oo
    if formula.is_float:
        _require_digits(formula, sizes, logs, claims_zero)
    if claims_zero:
        note = "the formula vanishes" if all(vanishes) else "the formula does not vanish"
        return Evidence("confirmed" if all(vanishes) else "refuted", {}, note=note, resolution=0.0)
    if any(vanishes):
        return Evidence("refuted" if all(vanishes) else "inconclusive", {}, note="the formula vanishes", resolution=0.0)

    ladder, exponent = dict(zip(sizes, logs, strict=True)), float(exponent)
    if len(ladder) == 2:
        middle = 2 * math.isqrt(sizes[0] * sizes[1] // 4)
        ladder[middle] = formula.log(middle)
    if not claim.approximate:
        for p in _further(sizes[-1]):
            # A function may be costly, so it is left as soon as its slope is the exponent.
            if callable(claim.formula) and abs(_slopes(ladder)[-1] - exponent) <= _EQUAL:
                break
            if not math.isfinite(log := formula.log_or_nan(p)):
                break
            ladder[p] = log
    verdict, (low, high), note = (_within_margin if claim.approximate else _exactly)(ladder, exponent, claim.tolerance)
    return Evidence(verdict, {}, exponent, (low, high), claim.tolerance, note=note, resolution=(high - low) / 2)


Finding = tuple[Verdict, tuple[float, float], str]


def _within_margin(ladder: dict[int, float], exponent: float, margin: float) -> Finding:
    slopes = _slopes(ladder)
    low, high = min(slopes), max(slopes)
    if exponent - margin <= low and high <= exponent + margin:
        return "confirmed", (low, high), ""
    if low > exponent + margin or high < exponent - margin:
        return "refuted", (low, high), ""
    return "inconclusive", (low, high), "the slope has not settled: give larger sizes"


def _exactly(ladder: dict[int, float], exponent: float, tolerance: float) -> Finding:
    slopes, log_sizes = _slopes(ladder), np.array([math.log(p) for p in sorted(ladder)])
    slope, drift = slopes[-1], abs(slopes[-1] - slopes[-2])
    if abs(slope - exponent) <= _EQUAL:
        return "confirmed", (slope - _EQUAL, slope + _EQUAL), ""
    if max(ladder) > _CLOSED_FORM and (slope - exponent) / (slopes[-2] - exponent or math.inf) > 1 and drift > 1:
        return "refuted", (min(slopes[-2:]), max(slopes[-2:])), "the formula changes faster than any power of p"
    # The power of log p that would explain the gap, between each two sizes.
    powers = ((np.array(slopes) - exponent) * np.diff(log_sizes) / np.diff(np.log(log_sizes)))[-3:]
    if powers.min() * powers.max() < 0 and drift > _EQUAL:
        # A factor that oscillates, or corrections of both signs.
        drift = max(drift, float(np.ptp(slopes[-3:])))
    # A slope that settles like 1/log p has this far to go.
    reach = _EQUAL + 1.25 * drift * log_sizes[-2] / (log_sizes[-1] - log_sizes[-2])
    interval = float(slope - reach), float(slope + reach)
    if abs(slope - exponent) > reach:
        return "refuted", interval, ""
    if powers.min() * powers.max() <= 0 or powers[-1] / powers[-2] < _LOGARITHMIC:
        if reach <= tolerance:
            return "confirmed", interval, ""
    elif np.ptp(powers) < abs(powers[-1]) * (0.5 if max(ladder) > _CLOSED_FORM else 0.01):
        # The slope at the largest sizes is what refutes: it tends to the exponent, but too slowly.
        note = (
            f"a logarithm is missing: the formula over p^{exponent:.6g} behaves like (log p)^{powers[-1]:.2g}; "
            "approximate=True claims the exponent up to such a factor"
        )
        return "refuted", (min(slopes[-2:]), max(slopes[-2:])), note
    return "inconclusive", interval, "the slope has not settled: give larger sizes"


def _slopes(ladder: dict[int, float]) -> list[float]:
    return [(b - a) / (math.log(q) - math.log(p)) for (p, a), (q, b) in itertools.pairwise(sorted(ladder.items()))]


def _further(size: int) -> Iterator[int]:
    """Squares, which keep the parity of a size and whatever divides it."""
    return (size ** (2 ** (k + 1)) for k in range(_SQUARINGS if size >= _CLOSED_FORM else 0))


class _Formula:
    def __init__(self, claim: Rate, point: Point) -> None:
        self._formula: Any = without_floats(claim.formula) if isinstance(claim.formula, sp.Expr) else claim.formula
        self._point, self.is_float = point, False

    def log(self, p: int) -> float:
        """log |formula|, which is -inf at a zero and NaN where there is no finite value."""
        value = value_at(self._formula, {**self._point, "p": p})
        if callable(self._formula) and isinstance(value, float | complex | np.inexact):
            self.is_float = True
            # A number that is about to underflow has lost its digits.
            value = 0 if abs(complex(value)) < sys.float_info.min else value
        # SymPy rounds the argument of log(1 + 1/p) before it sees the cancellation, so the digits grow with p.
        size = abs(sp.N(sp.sympify(value, strict=True), 30 + 2 * int(p).bit_length())).evalf(20)
        return math.nan if not size.is_finite else -math.inf if size.is_zero else float(sp.log(size))

    def log_or_nan(self, p: int) -> float:
        """At a size that the claim did not name, where the formula need not be defined."""
        try:
            with np.errstate(all="ignore"):
                return self.log(p)
        except (ArithmeticError, ValueError, TypeError, RmtsymError):
            return math.nan


def _require_digits(formula: _Formula, sizes: list[int], logs: list[float], claims_zero: bool) -> None:
    """Floats that cancel can give a smooth, wrong value at a large p. On the way there they turn rough."""
    early = (formula.log_or_nan(2**14) - formula.log_or_nan(2**10)) / math.log(2**4)
    late = (logs[-1] - logs[0]) / math.log(sizes[-1] / sizes[0])
    if abs(early - late) < 1 / 64:
        return
    was_smooth = False
    for k in range(8, sizes[-1].bit_length()):
        steps = [8 * round(1.1 * 2**k * (65 / 64) ** j / 8) for j in range(3)]
        ladder = {p: formula.log_or_nan(p) for p in steps}
        if len(ladder) == 3 and all(map(math.isfinite, ladder.values())):
            is_lost = np.ptp(_slopes(ladder)) > 64 * _ROUGH * max(1, abs(_slopes(ladder)[0]) / 4)
            was_smooth |= not is_lost
        else:
            is_lost = -math.inf in ladder.values() and not claims_zero
        if was_smooth and is_lost:
            raise InputError(
                f"the formula is computed in floats, which lose their digits near p = 2**{k}: "
                "write it as a SymPy expression in p, with sympy.log for math.log"
            )
