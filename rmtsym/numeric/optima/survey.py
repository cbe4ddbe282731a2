"""Samples of an objective over its whole range, in doubles, and the places at which its least value may lie."""

import math
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ..solutions.line import stretches
from ..solutions.scan import GRID, bends
from .objective import Objective

REACH = 1e41
NOISE = 1e-10  # values that agree so far are compared with more digits
_NEAREST = 1e-12  # to an end of the range that is not 0
_EXTREME = 1e8  # beyond this, or this close to an end, a solver may give up although there is a value
_FINE, _FINEST = 0.05, 1e-3  # relative widths: of any panel, and of those beside a low point
_MOST_SAMPLES = 800


class Survey:
    """The values `f` at the increasing places `x`, between `lower` and `upper`."""

    def __init__(self, objective: Objective, lower: sp.Expr, upper: sp.Expr) -> None:
        self._objective, self._known = objective, dict[float, float]()
        new, self._extreme = self._first_places(lower, upper)
        objective.check_doubles([new[0], new[-1]])
        while new:
            if len(self._known) > _MOST_SAMPLES:
                raise NotComputable(
                    f"it rises and falls too often in {objective.variable}: narrow the range with between="
                )
            self._known |= zip(new, objective.doubles(new).tolist(), strict=True)
            self.x, self.f = self._defined()
            new = [x for k in sorted(self._coarse()) if (x := between(*self.x[k : k + 2].tolist())) not in self._known]

    def _first_places(self, lower: sp.Expr, upper: sp.Expr) -> tuple[list[float], set[float]]:
        setting, places, extreme = self._objective.setting, set(), set()
        far = _EXTREME if self._objective.is_formula else _EXTREME**0.5
        for stretch in stretches(setting, lower, upper):
            origin, longest = float(setting.rough(stretch.origin, {})), min(stretch.length, REACH * 1e200)
            least = _NEAREST * abs(origin) or min(1 / REACH, longest / 1e10)
            inner = np.linspace(0, longest, 6)[1:].tolist() if stretch.length < math.inf else []
            grid = [least, *(x for x in GRID if least < x < min(longest, max(REACH, 1e6 * abs(origin)))), *inner]
            grid = [x for k, x in enumerate(grid) if x > abs(origin) / 50 or not k % 3]
            for distance in (*grid, *(x for x in self._objective.turning_points(stretch) if least < x < REACH)):
                remoteness = max((abs(origin) or min(1, longest)) / distance, distance / max(1, abs(origin)))
                if self._objective.is_formula or remoteness < far**2:
                    places.add(origin + stretch.direction * distance)
                if remoteness >= far:
                    extreme.add(origin + stretch.direction * distance)
        return sorted(places | ({0.0} if min(places) < 0 < max(places) else set())), extreme

    def _defined(self) -> tuple[Any, Any]:
        """Places without a value are left out if they are extreme, and lie beyond all the others."""
        x = sorted(self._known)
        f = np.array([self._known[place] for place in x])
        good = np.flatnonzero(~np.isnan(f))
        first, last = (good[0], good[-1]) if len(good) > 2 else (0, len(x))
        missing = [x[k] for k in np.flatnonzero(np.isnan(f)) if first <= k <= last or x[k] not in self._extreme]
        if missing:
            place = min(missing, key=lambda place: abs(math.log(abs(place) or 1e-300)))
            if not len(good):
                raise NotComputable(
                    f"it has no value at any {self._objective.variable}: {self._objective.reasons[place]}"
                )
            raise NotComputable(
                f"it has no value on part of the range, as at {self._objective.variable} = {place:.6g}: "
                f"{self._objective.reasons[place]}. Leave that part out with between="
            )
        return np.array(x[first : last + 1]), np.clip(f[first : last + 1], -1e308, 1e308)

    def _coarse(self) -> set[int]:
        """The panels that need one more sample: at a bend in the height above the least value, or at a low point."""
        x, f = self.x, self.f
        heights = np.minimum(f / 2 - f.min() / 2 + 1e3 * NOISE * abs(f.min()) + 1e-300, 1e300)
        widths = np.diff(x) / np.maximum(abs(x[1:]), abs(x[:-1]))
        panels = set()
        for k in range(1, len(x) - 1):
            order = slice(None, None, 1 if x[k] > 0 else -1)
            places, values = abs(x[k - 1 : k + 2])[order].tolist(), heights[k - 1 : k + 2][order].tolist()
            if (x[k - 1] > 0 or x[k + 1] < 0) and bends(places, values):
                panels |= {j for j in (k - 1, k) if widths[j] > max(_FINE, widths[k - 1 : k + 1].max() / 3)}
            if self._is_low(k) and max(f[k - 1], f[k + 1]) - f[k] > NOISE * abs(f[k]) and x[k - 1] * x[k + 1] > 0:
                panels |= {j for j in (k - 1, k) if widths[j] > _FINEST}
        return panels

    def _is_low(self, k: int) -> bool:
        """Whether a local minimum here might dip to the least value, or the sample is as low as that."""
        f, level = self.f, self.f.min()
        beside = f[max(k - 1, 0) : k + 2]
        rise = beside.max() / 2 - f[k] / 2 if f[k] == beside.min() and 0 < k < len(f) - 1 else 0
        return bool(f[k] / 2 - rise <= level / 2 + NOISE * abs(level))

    def valleys(self) -> list[list[int]]:
        """Runs of neighbouring samples, of which one holds the least value."""
        return [list(run) for is_low, run in groupby(range(len(self.x)), self._is_low) if is_low]


def between(a: Any, b: Any) -> Any:
    """The middle of two doubles or fractions: on a logarithmic scale, if they lie far apart on one side of 0."""
    if a * b > 0 and max(a / b, b / a) > 2:
        middle = math.copysign(math.sqrt(abs(a)) * math.sqrt(abs(b)), a)
        return Fraction(middle) if isinstance(a, Fraction) else middle
    return (a + b) / 2
