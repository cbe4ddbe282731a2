"""Where a formula with min, max or abs changes from one smooth piece to another, on the positive half-line."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from .accurate import Accurate
from .arithmetic import DOUBLES, Arithmetic
from .program import Program

# Steps of 1% around 1, growing out to 1e-100 and 1e100.
GRID = np.exp(2.3 * np.sinh(np.linspace(-5.3, 5.3, 2400)))

_CORNERS = (sp.Min, sp.Max, sp.Abs)


@dataclass(frozen=True)
class Kink:
    """The root of `condition`, a formula in `variable`, next to `place`."""

    place: float
    condition: sp.Expr
    variable: sp.Symbol

    @cached_property
    def _program(self) -> Program:
        return Program([self.condition, self.condition.diff(self.variable)], [self.variable])

    def locate(self, numbers: Arithmetic) -> Any:
        """The place to the accuracy of `numbers`. Each Newton step doubles the digits."""
        place = numbers.convert(self.place)
        for _ in range(0 if numbers is DOUBLES else numbers.digits.bit_length()):
            value, slope = self._program(numbers, place)
            place -= value / slope if value else 0
        return place

    def __getstate__(self) -> dict[str, Any]:
        return {"place": self.place, "condition": self.condition, "variable": self.variable}


def kinks(expr: sp.Expr, variable: sp.Symbol) -> tuple[Kink, ...]:
    """The kinks of `expr`, in increasing order."""
    found: dict[float, Kink] = {}
    for corner in expr.atoms(*_CORNERS):
        for left, right in combinations(_options(corner), 2):
            for place in sign_changes(left - right, variable):
                if piece(expr, variable, place * (1 - 1e-9)) != piece(expr, variable, place * (1 + 1e-9)):
                    found[float(f"{place:.11e}")] = Kink(place, piece(left - right, variable, place), variable)
    return tuple(found[place] for place in sorted(found))


def piece(expr: sp.Expr, variable: sp.Symbol, place: float) -> sp.Expr:
    """The smooth formula that `expr` follows around `place`."""

    def choose(corner: sp.Expr) -> sp.Expr:
        options = _options(corner)
        with DOUBLES.active():
            values = Program(options, [variable])(DOUBLES, np.float64(place))
        return options[int(np.argmin(values) if isinstance(corner, sp.Min) else np.argmax(values))]

    return expr.replace(lambda part: isinstance(part, _CORNERS), choose)


def _options(corner: sp.Expr) -> tuple[sp.Expr, ...]:
    return (corner.args[0], -corner.args[0]) if isinstance(corner, sp.Abs) else corner.args


def sign_changes(expr: sp.Expr, variable: sp.Symbol) -> list[float]:
    """The points at which `expr` changes sign."""
    plain = Program([expr], [variable])
    places = []
    with DOUBLES.active():
        signs = np.sign(Accurate(expr, [variable])(DOUBLES, GRID))
        grid, signs = GRID[abs(signs) == 1], signs[abs(signs) == 1]
        for index in np.flatnonzero(signs[1:] != signs[:-1]):
            lower, upper = grid[index : index + 2]
            for _ in range(7):
                finer = np.linspace(lower, upper, 257)
                crossing = max(1, int(np.argmax(np.sign(plain(DOUBLES, finer)[0]) != signs[index])))
                lower, upper = finer[crossing - 1 : crossing + 1]
            places.append(float(upper))
    return places
