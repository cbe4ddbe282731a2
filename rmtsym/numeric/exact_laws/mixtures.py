"""Variables with a sign, and those whose law is known given one other variable."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from .single import Single
from .variable import Variable
from .working import IN_DOUBLES, Array, InBalls, Working, trapezoid

# A function of the outer variable.
Parameter = Callable[[Array, Working], Array]


class Symmetric(Variable):
    """y has a fair sign, and log y^2 is the variable `square`. Its density at 0 is `peak`."""

    mean = 0.0

    def __init__(self, square: Variable, peak: Callable[[Working], Any]) -> None:
        self._square, self._peak = square, peak
        self.spread, self.method = math.exp(square.mean / 2), f"It is symmetric, so take its square. {square.method}"

    def tail(self, y: Array, side: int, work: Working) -> Array:
        y = work.lift(y)
        away = y != 0
        found, logs = work.lift(np.full(len(y), 0.5)), 2 * np.log(abs(y[away]))
        half = self._square.tail(logs, abs(side), work) / 2 if away.any() else logs
        if side:
            found[away] = np.where(side * y[away] > 0, half, 1 - half)
        else:
            found[away], found[~away] = 2 * half / abs(y[away]), self._peak(work)
        return found

    def quantiles(self, levels: Array, side: int) -> Array:
        found, away = IN_DOUBLES.lift(np.zeros(len(levels))), levels < 0.5
        found[away] = side * np.exp(self._square.quantiles(2 * levels[away], 1) / 2)
        return found

    def refined(self, start: Any, level: Any, side: int, work: InBalls) -> Any:
        return work.number(0) if level == work.number(Fraction(1, 2)) else super().refined(start, level, side, work)


class Conditional(Variable):
    """A variable whose tails, given `outer`, are known. `narrowest` is the least width of their features in `outer`."""

    def __init__(self, outer: Variable, narrowest: float) -> None:
        self._outer, self._step = outer, min(outer.spread, narrowest, 1) * 0.8

    def given(self, u: Array, y: Any, side: int, work: Working) -> Array:
        raise NotImplementedError

    def tail(self, y: Array, side: int, work: Working) -> Array:
        outer = self._outer

        def mean(point: Any) -> Any:
            if not abs(point) < math.inf:
                return float(side * point < 0)

            def integrand(u: Array) -> Array:
                found = outer.tail(u, 0, work)
                if (live := found > 1e-320 if work.is_doubles else found != 0).any():
                    found[live] *= self.given(u[live], point, side, work)
                return found

            return trapezoid(integrand, outer.mean, self._step, min(700, 1000 * self._step), work)

        return work.lift([mean(point) for point in work.lift(y)])


class Noncentral(Conditional):
    """y = `inner` + `offset`, where the Poisson mean of the first is `shift`. Both are functions of `outer`."""

    def __init__(self, outer: Variable, inner: Variable, offset: Parameter, shift: Parameter | None) -> None:
        self._inner, self._offset, self._shift = inner, offset, shift
        u = IN_DOUBLES.lift(outer.mean + outer.spread * np.array([0, -1, 1]))
        typical = [inner] * 3
        if shift and isinstance(inner, Single):
            typical = [Single(inner.a, inner.b, Fraction(float(each))) for each in shift(u, IN_DOUBLES)]
        means = offset(u, IN_DOUBLES).astype(float) + [each.mean for each in typical]
        moved = abs(means[2] - means[1]) / 2
        self.mean, self.spread = means[0], math.hypot(moved, typical[0].spread)
        super().__init__(outer, outer.spread * typical[0].spread / max(moved, 1e-300))
        self.method = f"Given the other factors: {typical[0].method} The trapezoid rule averages over those."

    def given(self, u: Array, y: Any, side: int, work: Working) -> Array:
        points = y - self._offset(u, work)
        if self._shift is None or not isinstance(self._inner, Single):
            return self._inner.tail(points, side, work)
        return self._inner.shifted(points, side, self._shift(u, work), work)


class Normal(Conditional):
    """y is normal given `outer`, with the mean `centre` and the standard deviation `scale`."""

    method = "Given the other factors it is normal. The trapezoid rule averages its tails over those."

    def __init__(self, outer: Variable, centre: Parameter, scale: Parameter) -> None:
        self._centre, self._scale = centre, scale
        u = IN_DOUBLES.lift(outer.mean + outer.spread * np.array([0, -1, 1]))
        means, own = centre(u, IN_DOUBLES).astype(float), float(scale(u, IN_DOUBLES)[0])
        moved = abs(means[2] - means[1]) / 2
        self.mean, self.spread = means[0], math.hypot(moved, own)
        super().__init__(outer, outer.spread * own / max(moved, 1e-300))

    def given(self, u: Array, y: Any, side: int, work: Working) -> Array:
        scale = self._scale(u, work)
        z = (y - self._centre(u, work)) / scale
        return work.normal_tail(side * z) if side else np.exp(-z * z / 2) / (scale * np.sqrt(2 * work.pi))
