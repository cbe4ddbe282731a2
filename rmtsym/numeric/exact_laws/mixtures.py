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
        self._square, self._peak, self.integrals = square, peak, square.integrals
        self.spread, self.method = math.exp(square.mean / 2), f"It is symmetric, so take its square. {square.method}"

    def tail(self, y: Array, side: int, work: Working) -> Array:
        y = work.lift(y)
        away = y != 0
        found, logs = work.lift(np.full(len(y), 0.5)), 2 * np.log(abs(y[away]))
        half = self._square.tail(logs, abs(side), work) / 2 if away.any() else logs
        if side:
            found[away] = np.where(side * y[away] > 0, half, 1 - half)
        else:
            found[away], found[~away] = 2 * half / abs(y[away]), 0 if away.all() else self._peak(work)
        return found

    def quantiles(self, levels: Array, side: int) -> Array:
        found, away = IN_DOUBLES.lift(np.zeros(len(levels))), levels < 0.5
        found[away] = side * np.exp(self._square.quantiles(2 * levels[away], 1) / 2)
        return found

    def refined(self, start: Any, level: Any, side: int, work: InBalls) -> Any:
        return work.number(0) if level == work.number(Fraction(1, 2)) else super().refined(start, level, side, work)


class Conditional(Variable):
    """A variable whose tails are known given `outer`.

    Given its mean it is like `typical`, with this `spread`. `means` are its own there, and one deviation to each side.
    """

    def __init__(self, outer: Variable, typical: Variable, means: Array, spread: float) -> None:
        moved = float(abs(means[2] - means[1])) / 2
        self.mean, self.spread = float(means[0]), math.hypot(moved, spread)
        self._outer, self._step = outer, 0.8 * min(outer.spread * spread / max(moved, spread), 1)
        self.integrals = typical.integrals + 1
        self.method = f"Hold one factor fixed. {typical.method} The trapezoid rule then averages over that factor."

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

            # A tail is at most 1, so no second bump can hide where the density of the outer variable is negligible.
            return trapezoid(integrand, outer.mean, self._step, work, bound=lambda u: outer.tail(u, 0, work))

        return work.lift([mean(point) for point in work.lift(y)])


class Noncentral(Conditional):
    """y = `inner` + `offset`, where the Poisson mean of the first is `shift`. Both are functions of `outer`."""

    def __init__(self, outer: Variable, inner: Variable, offset: Parameter, shift: Parameter | None) -> None:
        self._inner, self._offset, self._shift = inner, offset, shift
        u = IN_DOUBLES.lift(outer.mean + outer.spread * np.array([0, -1, 1]))
        typical = [inner] * 3
        if shift and isinstance(inner, Single):
            typical = [Single(inner.a, inner.b, Fraction(float(each))) for each in shift(u, IN_DOUBLES)]
        super().__init__(outer, typical[0], offset(u, IN_DOUBLES) + [each.mean for each in typical], typical[0].spread)

    def given(self, u: Array, y: Any, side: int, work: Working) -> Array:
        points = y - self._offset(u, work)
        if self._shift is None or not isinstance(self._inner, Single):
            return self._inner.tail(points, side, work)
        return self._inner.shifted(points, side, self._shift(u, work), work)


class Shifted(Conditional):
    """y = `centre` + `scale` times `inner`, which is symmetric. Both are functions of `outer`."""

    def __init__(self, outer: Variable, inner: Variable, centre: Parameter, scale: Parameter) -> None:
        self._inner, self._centre, self._scale = inner, centre, scale
        u = IN_DOUBLES.lift(outer.mean + outer.spread * np.array([0, -1, 1]))
        super().__init__(outer, inner, centre(u, IN_DOUBLES), inner.spread * float(scale(u, IN_DOUBLES)[0]))

    def given(self, u: Array, y: Any, side: int, work: Working) -> Array:
        scale = self._scale(u, work)
        found = self._inner.tail((y - self._centre(u, work)) / scale, side, work)
        return found if side else found / scale
