"""Newton's method from a root in doubles to any digits, on residuals whose rounding errors are seen."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np

from ...core.errors import NotComputable
from ..precision import Multiprecision

_SPARE_DIGITS, _MOST_LOST, _MOST_STEPS = 12, 1000, 40

# At (a point, digits, the sway of their `Rounding`): the value of each equation.
Residuals = Callable[[Sequence[Fraction], int, int], Sequence[Fraction]]


def refined(
    residuals: Residuals, start: Sequence[Fraction], scales: Sequence[Fraction], known: float, digits: int
) -> list[Fraction]:
    """The root next to `start`, which has `known` digits against the `scales`, to `digits`.

    It is accepted once the residuals, rounded the other way, ask for a step below those digits. If the terms of an
    equation cancel, the steps stop shrinking, and more digits are carried.
    """
    lost, point, units = 0, np.array(start, dtype=object), np.array(scales, dtype=object)
    for _ in range(_MOST_STEPS):
        aim = min(int(2 * max(known, 4)), digits) + 3
        working, width = aim + lost + _SPARE_DIGITS, Fraction(1, 10 ** (aim // 2 + 3))
        here = np.array(residuals(list(point), working, 1), dtype=object)
        beside = [residuals(list(point + shift), working, 1) for shift in np.diag(units * width)]
        slopes = (np.array(beside, dtype=object) - here).T / width
        step = _solved(slopes, here, working)
        before, known = known, 0.0 if step is None else _digits(step, working)
        if step is not None and known > 1:
            grid = 10 ** (working + 3)
            point, known = point - units * [Fraction(round(each * grid), grid) for each in step], 2 * known - 1
            if (aim > digits and known >= digits) or known > aim + 3:
                check = _solved(slopes, np.array(residuals(list(point), working, -3), dtype=object), working)
                if (known := _digits(check, working)) >= digits:
                    return list(point)
        if known < 1.3 * before or known < 2:
            if lost == _MOST_LOST:
                break
            lost = min(2 * lost + 15, _MOST_LOST)
    raise NotComputable("Newton's method does not settle on it: it may be a multiple root, or lie at a kink")


def _solved(matrix: np.ndarray, right: np.ndarray, digits: int) -> Any:
    """None if the matrix is singular."""
    numbers = Multiprecision(digits)
    with numbers.active():
        lift = np.frompyfunc(lambda value: gmpy2.mpfr(gmpy2.mpq(value.numerator, value.denominator)), 1, 1)
        sizes = abs(lift(matrix)).max(axis=1, keepdims=True)
        step = numbers.solve((lift(matrix) / sizes)[None], (lift(right)[:, None] / sizes)[None]).ravel()
    return [Fraction(*map(int, each.as_integer_ratio())) for each in step] if numbers.isfinite(step).all() else None


def _digits(step: Sequence[Fraction], most: int) -> float:
    size = max(map(abs, step))
    return min(math.log10(size.denominator) - math.log10(size.numerator), most) if size else most
