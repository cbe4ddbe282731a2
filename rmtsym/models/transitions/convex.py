"""A threshold that is the least value of a `Distance`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from ...core.arithmetic import DOUBLES
from ...core.steps import Step
from ...numeric.digits import IN_DOUBLES, Digits, Effort
from ...numeric.enclosure.balls import Balls
from ...numeric.enclosure.interval import Attempt
from .distance import Distance, proved_minimum
from .problem import Problem, as_columns

_AGREEMENT = 1e-13  # of two runs in doubles
_ARGUMENT = Step(
    "evaluated",
    "The function is convex, so it lies above its tangent planes. In ball arithmetic, its slopes at points on all "
    "sides of the estimate are shown to surround 0. A level combination of those planes bounds the least value from "
    "below, and the value at the estimate bounds it from above.",
)


class Convex(Problem):
    """A subclass builds the distance. `has_quadrature` says that its terms depend on the effort."""

    has_quadrature = False

    @abstractmethod
    def distance(self, effort: Effort, *columns: Any) -> Distance:
        """At columns of parameters in the numbers of `effort`."""

    def check(self, distance: Distance, t: Any) -> None:
        """Refuses a problem, from its minimiser in doubles, on which finer runs would not settle."""

    def rough(self, *columns: np.ndarray) -> np.ndarray:
        found, t = self.distance(IN_DOUBLES, *columns).minimum()
        pending = np.flatnonzero(found > 0) if self.has_quadrature else np.arange(0)
        for effort in (Effort(DOUBLES, fineness, 1.3) for fineness in (1.3, 2, 3, 5)):
            if pending.size:
                finer, t[pending] = self.distance(effort, *(each[pending] for each in columns)).minimum(t[pending])
                settled, found[pending] = abs(finer / found[pending] - 1) < _AGREEMENT, finer
                pending = pending[~settled]
        found[pending] = np.nan
        return np.asarray(found)

    def digits(self, count: int, *point: sp.Expr) -> Digits:
        return self._solved(count, point)[0]

    def _solved(self, count: int, point: Sequence[sp.Expr]) -> tuple[Digits, Distance, Any]:
        """The digits, with the distance and the minimiser of the last run."""
        with DOUBLES.active():
            distance = self.distance(IN_DOUBLES, *as_columns(DOUBLES, point))
            value, t = distance.minimum()
            self.check(distance, t)
        t = t if value[0] > 0 else None

        def compute(effort: Effort) -> Any:
            nonlocal distance, t
            distance = self.distance(effort, *as_columns(effort.numbers, point))
            value, t = distance.minimum(t)
            return value[0]

        return self.confirm(compute, count), distance, t

    def enclosure(self, attempt: Attempt, balls: Balls, *point: sp.Expr) -> tuple[arb, Sequence[Step]]:
        metric, enclose = self.in_balls(balls, *point)
        _, distance, t = self._solved(attempt.accuracy(1) * 2 // 3, point)
        with distance.numbers.active():
            jacobian = distance.expansion(t).jacobian
        t, jacobian = balls.lift(t[0]), balls.lift(jacobian[0])
        return proved_minimum(enclose, metric, t, jacobian, balls, attempt.accuracy(1)), [_ARGUMENT]

    def in_balls(self, balls: Balls, *point: sp.Expr) -> tuple[Any, Any]:
        """The metric, and a function of t and some digits that encloses the value and the slope."""
        distance = self.distance(Effort(balls), *as_columns(balls, point))

        def enclose(t: Any, digits: int) -> tuple[arb, Any]:
            found = distance.expansion(t[None], 1)
            return found.value[0], found.slope[0]

        return distance.metric, enclose
