"""A formula or an equivalent, as a function of one parameter that is to be made least."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.point_mean import PointMean
from ...core.solution import in_equations
from ...core.values import Values, resolve
from ..evaluate import evaluate
from ..solutions.intervals import Interval
from ..solutions.line import Stretch, slope_of
from ..solutions.roots import setting_at
from ..solutions.scan import is_narrow
from ..solutions.subdivision import GREATEST, subdivided
from ..substitution import numbers_of

_LARGEST_DENSE = 40  # rows of a full matrix for which digits are used, when none were asked for
_HUGE = 1e200  # larger values count as this, and those below its reciprocal as 0
_DISTANCE = sp.Dummy("distance", positive=True)


class Objective:
    """`sign` times `expression`, of the `sources`. `reasons` says why there is no value at a place."""

    def __init__(
        self, expression: Any, sources: sp.Tuple, variable: sp.Symbol, values: Mapping[Any, Any], sign: int
    ) -> None:
        self._expression, self.variable, self.sign = expression, variable, sign
        self._values = {key: value for key, value in values.items() if getattr(key, "name", key) != variable.name}
        self.given = resolve(sources, {**self._values, variable: -1 if variable.is_nonpositive else 1})
        self.setting = setting_at(self.given, numbers_of)
        self.has_digits = all(np.ndim(x) < 2 or min(np.shape(x)) <= _LARGEST_DENSE for x in self.given.values())
        self.has_digits &= not getattr(expression, "has_costly_digits", False)
        self.has_exponentials = sources.has(sp.exp, sp.erf, sp.erfc, sp.tanh, sp.cosh, Mean, PointMean)
        # Otherwise it is the output of a solver, which gives its own doubles and reasons.
        self.is_formula = not hasattr(expression, "_survey")
        self.reasons: dict[float, str] = {}
        self.exact, self._cancels = lru_cache(maxsize=64)(self._exact), False

    def _evaluate(self, place: Any, digits: int | None = None) -> Any:
        return evaluate(self._expression, {**self._values, self.variable: place}, digits)

    def _exact(self, place: Fraction, digits: int) -> Fraction:
        try:
            value = self._evaluate(place, digits)
        except NotComputable as error:
            raise NotComputable(f"it has no value at {self.variable} = {float(place):.10g}: {error}") from None
        if isinstance(value, sp.Expr) or not value.decimal.is_finite():
            raise NotComputable(f"it is {value}, and not a real number")
        return self.sign * Fraction(value.decimal)

    def check_doubles(self, places: Sequence[float]) -> None:
        """The doubles of an equivalent carry no bound on their error, so they are tried at these extreme places."""
        if self.has_digits and not isinstance(self._expression, sp.Expr):
            for place, value in zip(places, self.doubles(places), strict=True):
                with suppress(NotComputable):
                    self._cancels |= abs(value - float(self.exact(Fraction(place), 50))) > 1e-10 * abs(value)

    def doubles(self, places: Sequence[float]) -> np.ndarray:
        """NaN where there is no real value."""
        if not self.is_formula:
            values, reasons = self._expression._survey({**self._values, self.variable: np.array(places)})
            self.reasons |= {places[k]: reason for k, reason in reasons.items()}
            return np.asarray(self.sign * values)
        if not isinstance(self._expression, sp.Expr) and not self._cancels:
            with suppress(NotComputable):
                if not np.iscomplexobj(batch := self._evaluate(np.array(places))):
                    return np.asarray(self.sign * batch)
        return np.array([*map(self._double, places)])

    def _double(self, place: float) -> float:
        try:
            if self._cancels:
                return float(self.exact(Fraction(place), 50))
            if isinstance(self._expression, sp.Expr):
                ranges = setting_at(self._at(place), numbers_of).ranges
                (found,) = ranges([self._expression], {})
                if abs(found).lower[0] > _HUGE:
                    return float(self.sign * found.sign[0] * _HUGE)
                if abs(found).upper[0] < 1 / _HUGE:
                    return 0.0
                if found.is_within(1e-11)[0]:
                    return float(self.sign * found.middle[0])
            if isinstance(value := self._evaluate(place), complex):
                raise NotComputable("it is not real")
            return float(self.sign * value)
        except NotComputable as error:
            self.reasons[place] = str(error)
            return np.nan

    def _at(self, place: float) -> Values:
        if any(getattr(value, "free_symbols", None) for value in self._values.values()):
            return resolve(sp.Tuple(*self.given), {**self._values, self.variable: place})
        return Values(self.given | {self.variable: place})

    def turning_points(self, stretch: Stretch) -> list[float]:
        """Distances along `stretch` that bracket the zeros of the slope, where interval arithmetic can find those."""
        expr, ranges = self._expression, self.setting.ranges
        if not isinstance(expr, sp.Expr) or self.variable in in_equations(expr):
            return []
        slope = slope_of(expr.xreplace({self.variable: stretch.origin + stretch.direction * _DISTANCE}), _DISTANCE)
        if slope is None or (bend := slope_of(slope, _DISTANCE)) is None or not slope.has(_DISTANCE):
            return []
        ranges([slope, bend], {_DISTANCE: Interval(np.ones(1), np.full(1, 2.0))})
        if ranges.is_pointwise:
            return []
        found = subdivided(
            lambda box: ranges([slope], {_DISTANCE: box})[0],
            lambda box: ranges([bend], {_DISTANCE: box})[0],
            min(stretch.length, GREATEST),
            int(np.clip(400_000 // ranges.entries, 100, 2000)),
            enough=40,
        )
        narrow = [span for span in found.undecided if is_narrow(span)]
        return [x for span in found.roots for x in np.geomspace(*span, 3).tolist()] + [a for a, _ in narrow[:20]]
