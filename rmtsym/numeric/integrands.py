"""A first look at an integrand: where its rule must be cut, and how far into the tails it must reach."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.kinks import CORNERS, Kink, branches, kinks, switches
from ..core.laws import Continuous, Signed
from .charts import chart_of, reach
from .precision import Multiprecision

# Multiprecision numbers end at about exp(-7e8), so the profile stops at a density of exp(-FARTHEST).
FARTHEST = 1e8
_WAVE_DEPTH = 400  # minus the logarithm of the mass beyond the last kink that is sought in a wave
_DIGITS, _ROUGH = 60, Multiprecision(16)
_OFFSETS = (1e-45, 1e-35, 1e-6, 1e-3, 0.1)


def lines(integrand: sp.Expr, variables: Sequence[sp.Symbol]) -> list[tuple[sp.Expr, ...]]:
    """Where the integrand may have a kink, a pole or a steep rise, as the coefficients (a, b, ...) of a + b x + ...

    The last coefficient that is not 0 is 1.
    """
    parts = [switch for corner in integrand.atoms(*CORNERS) for switch in switches(corner)]
    parts += [call.args[0] for call in integrand.atoms(sp.Function) if not call.is_Piecewise]
    parts += [power.base for power in integrand.atoms(sp.Pow) if not (power.exp.is_Integer and power.exp > 0)]
    parts += [power.base for part in parts for power in part.atoms(sp.Pow)]  # as for the peak of 1/(1 + x**2)
    found = [line for factor in _factors(parts, variables) if (line := _line(factor, variables))]
    # The inner mean has a kink of its own where two lines cross.
    crossing = [line for line in found if len(line) > 2 and line[2]]
    found += [[a[0] * b[2] - b[0] * a[2], a[1] * b[2] - b[1] * a[2], 0] for a, b in combinations(crossing, 2)]
    scaled = (tuple(c / last for c in line) for line in found if (last := next((c for c in line[:0:-1] if c), 0)))
    return list({tuple(round(float(c), 12) if sp.S(c).is_Float else c for c in line): line for line in scaled}.values())


def curved_kinks(integrand: sp.Expr, variable: sp.Symbol, law: Continuous | Signed) -> list[Kink]:
    """The kinks and poles that `lines` cannot find."""
    poles = [power.base for power in integrand.atoms(sp.Pow) if power.exp.is_negative and not power.base.is_positive]
    poles = [pole for pole in _factors(poles, [variable]) if not (_line(pole, [variable]) or pole.has(sp.I))]
    # The slope of a solution divides by that of its equation, which is monotone.
    poles = [pole for pole in poles if not any(hasattr(call, "on_arrays") for call in pole.atoms(sp.Function))]
    tests = _factors([switch for corner in integrand.atoms(*CORNERS) for switch in switches(corner)], [variable])
    parts = [sp.sign(pole) for pole in poles] + [integrand] * (not all(_line(test, [variable]) for test in tests))
    support = wave_window(law) if parts and oscillates(integrand, variable) else law.support
    return [kink for part in parts for kink in kinks(part, variable, support)]


def wave_window(law: Continuous | Signed) -> list[float]:
    """A wave has kinks without end. They are sought in this interval, outside which the law has no mass left."""
    return sorted(chart_of(law, DOUBLES).values(np.array(reach(law, _WAVE_DEPTH))))


def oscillates(integrand: sp.Expr, variable: sp.Symbol) -> bool:
    return any(wave.has(variable) for wave in integrand.atoms(sp.sin, sp.cos))


def _factors(parts: Sequence[sp.Expr], variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    factors = (factor for part in parts for branch in branches(part) for factor in sp.Mul.make_args(branch))
    return list(sp.ordered({f.base if f.is_Pow else f for f in factors if f.has(*variables)}))


def _line(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr] | None:
    if expr.has(sp.I) or not expr.is_polynomial(*variables):
        return None
    slopes = [expr.diff(variable) for variable in variables]
    return None if sp.Tuple(*slopes).has(*variables) else [expr.xreplace(dict.fromkeys(variables, sp.S.Zero)), *slopes]


class Profile:
    """The logarithm of ``|function| * density`` at a few points, out to the far tails and next to each cut.

    Two runs of a rule agree if both stop short of a rare event that rules the mean. This finds such an event.
    """

    def __init__(
        self,
        law: Continuous | Signed,
        function: Callable[[Arithmetic, Any], Any],
        cuts: Callable[[Arithmetic], list[Any]],
        lost: int,
    ) -> None:
        self._numbers = numbers = Multiprecision(_DIGITS + lost)
        self._function, self._chart, self._rough = function, chart_of(law, numbers), chart_of(law, DOUBLES)
        with numbers.active(), DOUBLES.active():
            unit = min(self._rough.spread, 1)
            places = numbers.array(sorted({y for cut in cuts(numbers) if (y := self._chart.locate(cut)) is not None}))
            offsets = np.multiply.outer(numbers.array([-unit, unit]), numbers.array(_OFFSETS))
            beside = np.add.outer(places, offsets)
            sizes = self._sizes(beside.ravel()).reshape(beside.shape)
            # Next to a pole that cannot be integrated, |function| times the distance does not fall.
            has_pole = (sizes[..., 0] - sizes[..., 1] > 0.99 * math.log(_OFFSETS[1] / _OFFSETS[0])).any()

            first, last = (math.asinh(end / unit) for end in reach(law, FARTHEST))
            spaced = unit * np.sinh(np.linspace(first, last, 80))
            y = np.concatenate([numbers.array(spaced), (places[1:] + places[:-1]) / 2])
            self._y, self._logs = np.r_[y, beside[..., 2:].ravel()], np.r_[self._sizes(y), sizes[..., 2:].ravel()]
            heights = self._heights()
            # A tail diverges if no more of the mean lies in the bulk than in the last stretch that is seen.
            masses = heights + np.log1p(abs(self._y.astype(float)))
            self.diverges = bool(has_pole or not len(masses) or max(masses[[0, -1]]) > masses.max() - 1)
            self.peaks = [] if self.diverges else self._remote_peak(heights, places)
            self.height = self._heights().max(initial=-math.inf)

    def depth(self, digits: int) -> float:
        """What a rule must add to its depth, so that it drops nothing that shows in `digits` digits of the mean."""
        nats = digits * math.log(10)
        with DOUBLES.active():
            excess = np.max(self._logs[self._heights() > self.height - nats] - self.height, initial=0)
        # In steps, so that most integrands share one cached rule. The spare digits of a run cover a small excess.
        return math.ceil(8 * excess / nats) / 8 if excess > 3 else 0.0

    def _sizes(self, y: Any) -> Any:
        values = self._function(self._numbers, self._chart.values(y)) if len(y) else y
        with _ROUGH.active():
            return _ROUGH.log(abs(np.broadcast_to(values, y.shape))).astype(float)

    def _heights(self) -> Any:
        """It first sorts the points, and drops those at which the function overflows."""
        order = np.argsort(self._y.astype(float))
        order = order[self._logs[order] < math.inf]
        self._y, self._logs = self._y[order], self._logs[order]
        return self._logs + self._rough.log_density(self._y.astype(float)) - self._rough.log_density(np.zeros(1))

    def _remote_peak(self, heights: Any, places: Any) -> list[Any]:
        best = int(np.argmax(heights))
        if not self._logs[best] - heights[best] > 15 or (abs(places - self._y[best]) < 0.2).any():
            return []
        for _ in range(5):
            y = self._numbers.array(np.linspace(float(self._y[best - 1]), float(self._y[best + 1]), 18)[1:-1])
            self._y, self._logs = np.r_[self._y, y], np.r_[self._logs, self._sizes(y)]
            best = min(max(int(np.argmax(self._heights())), 1), len(self._y) - 2)
        return list(self._chart.values(self._y[best : best + 1]))
