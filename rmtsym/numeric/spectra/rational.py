"""A real rational function f, with its critical points and the solutions of f(x) = z. It holds for any number type."""

from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial.polynomial import polyder, polyval

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable


class RationalFunction:
    """`turns` holds the real critical points, and `poles` the real poles."""

    def __init__(self, formula: sp.Expr, x: sp.Symbol, numbers: Arithmetic) -> None:
        top, bottom = (sp.Poly(side, x, extension=True) for side in sp.fraction(sp.together(formula)))
        self._top, self._bottom = top, bottom = top.cancel(bottom, include=True)
        self.degree, self._numbers, self._digits = max(top.degree(), bottom.degree()), numbers, 2 * numbers.digits + 20
        if self.degree < 1:
            raise NotComputable("at these values the expression is a multiple of the identity, and is not random")
        turns = self._real_roots(top.diff() * bottom - top * bottom.diff())
        self.poles, self.turns = (numbers.array(points) for points in (self._real_roots(bottom), turns))
        # Written around a critical point, f loses no digits next to it.
        self._expansions = [self._around(centre) for centre in (sp.S.Zero, *turns)]
        self.turn_values = numbers.array(value for _, value, _, _ in self._expansions[1:])
        excess, lead = top.degree() - bottom.degree(), top.LC() / bottom.LC()
        far = [lead * sp.oo * sign**excess if excess > 0 else lead * int(excess == 0) for sign in (-1, 1)]
        self.at_infinity = [numbers.convert(value) for value in far]

    def __call__(self, x: Any) -> Any:
        if abs(x) == np.inf:
            return self.at_infinity[int(x > 0)]
        centre, value, top, bottom = min(self._expansions, key=lambda expansion: abs(x - expansion[0]))
        below = polyval(x - centre, bottom)
        found, size = value + polyval(x - centre, top) / below, abs(value) + polyval(abs(x - centre), abs(top / below))
        return found if abs(found) > 16 * self._numbers.epsilon * size else abs(0 * found)

    def solve(self, z: Any, turns: np.ndarray) -> tuple[Any, Any]:
        """For each z, the solutions and f' there. They are most accurate next to 0 and to the chosen `turns`."""
        expansions = [self._expansions[index] for index in (0, *(turns + 1))]
        nearest = np.argmin([abs(z - value).astype(float) for _, value, _, _ in expansions], axis=0)
        roots, slopes = (np.zeros((len(z), self.degree), z.dtype) for _ in range(2))
        for index in np.unique(nearest):
            centre, value, top, bottom = expansions[index]
            series = top[:, None] - (z[nearest == index] - value) * bottom[:, None]
            steps = self._numbers.lift(_rough_roots(series.astype(complex)))
            for _ in range(self._numbers.digits.bit_length() - 1):
                slope = polyval(steps, polyder(series), tensor=False)
                steps = steps - polyval(steps, series, tensor=False) / np.where(slope == 0, 1, slope)
            roots[nearest == index] = (centre + steps).T
            slopes[nearest == index] = (polyval(steps, polyder(series), tensor=False) / polyval(steps, bottom)).T
        return roots, slopes

    def _real_roots(self, polynomial: sp.Poly) -> list[sp.Expr]:
        """Each root once."""
        monic = polynomial.sqf_part().monic().all_coeffs()
        simple = [c if c.is_Rational else sp.Rational(sp.N(c, 2 * self._digits)) for c in monic]
        roots = sp.Poly(simple, polynomial.gen).real_roots() if len(simple) > 1 else []
        return [sp.N(root, self._digits) for root in roots]

    def _around(self, centre: sp.Expr) -> tuple[Any, Any, Any, Any]:
        """f(centre + u) = value + top(u)/bottom(u), with coefficients in increasing order."""
        rows = []
        for polynomial in (self._top, self._bottom):
            given = [sp.N(polynomial.nth(k), self._digits) for k in range(self.degree + 1)]
            terms = [
                [sp.binomial(k, j) * c * centre ** (k - j) for k, c in enumerate(given) if k >= j]
                for j in range(len(given))
            ]
            rows.append([self._sum(row) for row in terms])
        top, bottom = rows
        value = top[0] / bottom[0] if bottom[0] else sp.S.Zero
        top = [self._sum([above, -value * below]) for above, below in zip(top, bottom, strict=True)]
        numbers = self._numbers
        return numbers.convert(centre), numbers.convert(value), numbers.array(top), numbers.array(bottom)

    def _sum(self, terms: list[sp.Expr]) -> sp.Expr:
        """The sum, or 0 if only rounding is left of it."""
        total = sp.Add(*terms)
        return total if abs(total) * 10 ** (self._digits - 8) > max(map(abs, terms)) else sp.S.Zero


def _rough_roots(series: np.ndarray) -> np.ndarray:
    """The roots of each column, as a column. A real polynomial has exactly real ones, and NaN marks a lost degree."""
    degree = len(series) - 1
    companions = np.tile(np.eye(degree, k=-1, dtype=complex), (series.shape[1], 1, 1))
    with DOUBLES.active():
        companions[:, 0] = -(series[-2::-1] / series[-1]).T
    finite, real = np.isfinite(companions).all(axis=(1, 2)), ~series.imag.any(axis=0)
    roots = np.full((series.shape[1], degree), np.nan, complex)
    roots[finite & real] = np.linalg.eigvals(companions[finite & real].real)
    roots[finite & ~real] = np.linalg.eigvals(companions[finite & ~real])
    if degree > 1 and (lost := series[-1] == 0).any():
        roots[lost, 1:] = _rough_roots(series[:-1, lost]).T
    return roots.T
