"""The laws in doubles: piecewise polynomials, fitted on first use to the solution of the Painlevé equation.

The fitted function is y = log(-log F). It is smooth in both tails, and gives F and 1 - F without cancellation.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np
from flint import arb
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from ...core.exclusive import arb_precision
from .painleve import HastingsMcLeod, log_law

Array = NDArray[np.float64]

# Beyond these values of the Painlevé variable, the tails and the density of each law underflow.
LOWEST, HIGHEST = -27, 110
_TOP = 9  # above every y of a double
_PANEL_NODES = 15
_DEGREE, _CELLS = 5, 48  # of the polynomials that are looked up, and their number in a unit length


def stretch(beta: int) -> float:
    """The Painlevé variable, over the variable of the law."""
    return math.sqrt(2) if beta == 4 else 1.0


class Lookup:
    """`function` on [lower, upper], by polynomials of low degree on equal cells. Outside, its values at the ends."""

    def __init__(self, function: Callable[[Array], Array], lower: int, upper: int) -> None:
        self._ends = lower * _CELLS, upper * _CELLS - 1e-9
        nodes = (1 + chebyshev.chebpts1(_DEGREE + 1)) / 2
        # A negative cell is counted from the end of the table, so that no offset rounds the point.
        cells = np.r_[0 : upper * _CELLS, lower * _CELLS : 0]
        values = function((cells + nodes[:, None]) / _CELLS)
        self._rows = np.linalg.solve(np.vander(nodes), values - values[0])
        self._rows[-1] += values[0]

    def __call__(self, x: Array) -> Array:
        if x.shape == (1,) and self._ends[0] <= (position := x.item() * _CELLS) <= self._ends[1]:
            # For one point, NumPy's calls would cost several times the arithmetic.
            index, total = math.floor(position), 0.0
            for coefficient in self._rows[:, index].tolist():
                total = total * (position - index) + coefficient
            return np.array([total])
        place = np.minimum(np.maximum(x * _CELLS, self._ends[0]), self._ends[1])
        cell = np.floor(place)
        place -= cell
        value, *rows = self._rows.take(cell.astype(np.intp), axis=1)
        for row in rows:
            value *= place
            value += row
        return value


class InDoubles:
    """Each method takes an array with at least one axis."""

    def __init__(self, beta: int) -> None:
        self._beta = beta

    def cdf(self, x: Array) -> Array:
        return np.exp(-np.exp(self._level(x)))

    def sf(self, x: Array) -> Array:
        return -np.expm1(-np.exp(self._level(x)))

    def pdf(self, x: Array) -> Array:
        return np.exp(self._log_density(x))

    def point(self, depth: Array) -> Array:
        """The x at which -log F is `depth`."""
        return self._inverse(np.sqrt(np.maximum(_TOP - np.log(depth), 0)))

    def _lookup(self, function: Callable[[Array], Array]) -> Lookup:
        scale = stretch(self._beta)
        return Lookup(function, math.ceil(LOWEST / scale), math.floor(HIGHEST / scale))

    @cached_property
    def _level(self) -> Lookup:
        return self._lookup(partial(self._on_panels, 0))

    @cached_property
    def _log_density(self) -> Lookup:
        return self._lookup(partial(self._on_panels, 1))

    @cached_property
    def _inverse(self) -> Lookup:
        return Lookup(self._solve, 0, 28)

    def _solve(self, z: Array) -> Array:
        """Newton's method for y(x) = _TOP - z^2. A level that no double reaches gives an end of the range."""
        grid = np.linspace(HIGHEST - 1, LOWEST + 0.2, 2000) / stretch(self._beta)
        levels = self._level(grid)
        level = np.clip(_TOP - z * z, levels[0], levels[-1])
        x = np.interp(level, levels, grid)
        for _ in range(3):
            y = self._level(x)
            x += (y - level) * np.exp(y - np.exp(y) - self._log_density(x))
        return x

    def _on_panels(self, which: int, x: Array) -> Array:
        knots, series = self._panels
        s = x * stretch(self._beta)
        panel = np.clip(np.searchsorted(knots, s), 1, len(knots) - 1) - 1
        place = (2 * s - (knots[panel] + knots[panel + 1])) / np.diff(knots)[panel]
        return np.asarray(chebyshev.chebval(place, series[which][:, panel], tensor=False))

    @cached_property
    def _panels(self) -> tuple[Array, list[Array]]:
        """The Chebyshev series of y and of the logarithm of the density, between the knots of the solution."""
        solution, nodes = _solution(), chebyshev.chebpts1(_PANEL_NODES)
        knots = np.r_[solution.knots[::-1], np.linspace(solution.knots[0], HIGHEST, 7)[1:]]
        values = np.empty((2, len(nodes), len(knots) - 1))
        with arb_precision(128):
            for panel, (lower, upper) in enumerate(pairwise(knots)):
                for index, node in enumerate(nodes):
                    depth, rate = log_law(self._beta, solution.at((arb(node) * (upper - lower) + upper + lower) / 2))
                    values[:, index, panel] = float(depth.log()), float((rate * stretch(self._beta)).log() - depth)
        series = [chebyshev.chebfit(nodes, table - table[0], len(nodes) - 1) for table in values]
        for coefficients, table in zip(series, values, strict=True):
            coefficients[0] += table[0]
        return knots, series


in_doubles = cache(InDoubles)


@cache
def _solution() -> HastingsMcLeod:
    return HastingsMcLeod(8, LOWEST)
