"""The limiting law of f(A) for a rational function f, from that of A."""

from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ..digits import Effort
from ..precision import part
from .positions import at_edges, locate, reached, same
from .rational import RationalFunction
from .spectrum import Solver, SquareRootEdge

# How far the terms of m may exceed it before m is taken from a circle, and before it is refused.
_CANCELLING, _HOPELESS = 1e2, 1e4


class End(NamedTuple):
    """The end x of a branch, its image y, and whether f' vanishes there."""

    y: Any
    x: Any
    critical: bool


class Shape(NamedTuple):
    """f, the indices of its critical points in the support, and the branches on which it is monotone, low end first."""

    f: RationalFunction
    turns: np.ndarray
    branches: list[list[End]]


class PushForward:
    """The image under `formula`, a function of `x`, of the law that `base` solves."""

    def __init__(self, base: Solver, formula: sp.Expr, x: sp.Symbol) -> None:
        self.base, self._formula, self._x = base, formula, x
        self._shape = cache(self._shape_with)

    def edges(self, effort: Effort) -> Any:
        merged: list[list[Any]] = []
        for low, high in sorted(self._shape(effort).branches):
            if merged and (low.y <= merged[-1][1] or same(low.y, merged[-1][1], effort)):
                merged[-1][1] = max(merged[-1][1], high.y)
            else:
                merged.append([low.y, high.y])
        return np.array(merged, dtype=effort.numbers.dtype).reshape(-1, 2)

    def atoms(self, effort: Effort) -> list[tuple[Any, Any]]:
        f = self._shape(effort).f
        merged: list[tuple[Any, Any]] = []
        for place, mass in sorted((f(place), mass) for place, mass in self._base_atoms(effort)):
            repeated = merged and same(place, merged[-1][0], effort)
            merged.append((place, mass + (merged.pop()[1] if repeated else 0)))
        return merged

    def square_root(self, index: int, effort: Effort) -> SquareRootEdge | None:
        """If several edges have this image, it is that of one of them."""
        place, (f, turns, branches) = self.edges(effort).flat[index], self._shape(effort)
        ends = [end for branch in branches for end in branch if same(end.y, place, effort)]
        if any(end.critical or abs(end.x) == np.inf for end in ends):
            return None
        x = np.array([ends[0].x])
        if not (edge := self.base.square_root(at_edges(x, self.base.edges(effort), effort)[1][0], effort)):
            return None
        roots, slopes = f.solve(np.array([place]) + 0j, turns)
        slope = slopes[0, np.nanargmin(abs(roots[0] - x).astype(float))].real
        return SquareRootEdge(place, edge.bend * slope**3, origin=edge.origin or edge)

    def density(self, x: Any, effort: Effort) -> Any:
        values = abs(0 * x)
        for branch, points, slopes in self._inverses(x, effort):
            inside = locate(x, np.array([[end.y for end in branch]]), effort)[1]
            values[inside] += self.base.density(points[inside], effort) / slopes[inside]
            for end in branch:
                at = same(x, end.y, effort)
                if at.any() and abs(end.x) < np.inf:
                    singular = end.critical or self.base.density(np.array([end.x]), effort)[0] == np.inf
                    values[at] += np.inf if singular else 0
        return values

    def cdf(self, x: Any, effort: Effort) -> Any:
        atoms, levels = self._base_atoms(effort), abs(0 * x)
        for (low, _), points, _ in self._inverses(x, effort):
            places, back = np.unique(np.append(points, low.x), return_inverse=True)
            finite, below = np.asarray(abs(places) < np.inf, bool), np.where(places > 0, 1, 0).astype(places.dtype)
            below[finite] = self.base.cdf(places[finite], effort)
            below = below - sum(mass * reached(places, place, effort) for place, mass in atoms)
            levels += abs(below[back[:-1]] - below[back[-1]])
        levels += sum(mass * reached(x, place, effort) for place, mass in self.atoms(effort))
        top = max([*self.edges(effort).flat, *(place for place, _ in self.atoms(effort))])
        return np.where(reached(x, top, effort), 1 + 0 * x, levels)

    def stieltjes(self, z: Any, effort: Effort) -> Any:
        numbers, (_, _, branches) = effort.numbers, self._shape(effort)
        atoms = [place for place, _ in self.atoms(effort)]
        for place in [*atoms, *(end.y for branch in branches for end in branch if end.critical)]:
            if same(z, place, effort).any():
                raise NotComputable(f"the Stieltjes transform is infinite at {float(place):g}, an atom or a hard edge")
        m, losses = self._sum(z, effort)
        # Where branches meet off the support, their terms cancel. There m is analytic: its own mean on a circle.
        count = 2 * numbers.digits + 2
        circle = numbers.exp(numbers.array(range(count)) * numbers.convert(2 * sp.pi / count) * 1j + 0.1j)
        blocks = [*self.edges(effort).astype(float), *([float(place)] * 2 for place in atoms)]
        for index in np.flatnonzero(~(losses < _CANCELLING)):
            point = complex(z[index])
            radius = min(abs(point - np.clip(point.real, *block)) for block in blocks) / 4
            around, worst = self._sum(z[index] + radius * circle, effort)
            if radius and worst.max() < min(_HOPELESS, losses[index]):
                mean = around.sum() / count
                m[index] = mean if point.imag else mean.real
            elif not losses[index] < _HOPELESS:
                raise NotComputable(f"the Stieltjes transform is too near a singular point at {point:g}")
        real = (part(z, "imag") == 0) & ~locate(part(z, "real"), self.edges(effort), effort)[1]
        m[real] = part(m[real], "real")
        return m

    def _sum(self, z: Any, effort: Effort) -> tuple[Any, np.ndarray]:
        """m by partial fractions, and the factor by which its terms exceed it."""
        f, turns, _ = self._shape(effort)
        roots, slopes = f.solve(z, turns)
        regular = np.asarray((roots == roots) & (slopes != 0), bool).all(axis=1)
        m, losses = 0 * z, np.full(len(z), np.inf)
        z, roots, slopes = z[regular], roots[regular].ravel(), slopes[regular].ravel()
        # As z comes down to the axis, a real root comes from below where f falls.
        heights = part(roots, "imag")
        below = np.where(heights == 0, part(slopes, "real") < 0, heights < 0).astype(bool)
        values = self.base.stieltjes(np.where(below, np.conj(roots), roots), effort)
        terms = (np.where(below, np.conj(values), values) / slopes).reshape(-1, f.degree)
        constant = 1 / (f.at_infinity[1] - z) if abs(f.at_infinity[1]) < np.inf else 0 * z
        m[regular] = terms.sum(axis=1) + constant
        reach = max([abs(edge) for edge in self.edges(effort).flat if abs(edge) < np.inf], default=0)
        losses[regular] = abs(terms).sum(axis=1) / (abs(m[regular]) + 1 / (abs(z) + reach))
        return m, losses

    def _inverses(self, y: Any, effort: Effort) -> list[tuple[list[End], Any, Any]]:
        """Each branch, its point whose image is nearest to y, and |f'| there."""
        f, turns, branches = self._shape(effort)
        roots, slopes = f.solve(y + 0j, turns)
        rough, rows, found = roots.astype(complex), np.arange(len(y)), []
        for low, high in branches:
            ends = sorted([low.x, high.x])
            distances = abs(rough - np.clip(rough.real, float(ends[0]), float(ends[1])))
            nearest = np.where(np.isnan(distances), np.inf, distances).argmin(axis=1)
            passed, inside = locate(y, np.array([[low.y, high.y]]), effort)
            points = np.where(passed, high.x, low.x).astype(y.dtype)
            points[inside] = np.clip(part(roots[rows, nearest][inside], "real"), *ends)
            found.append(([low, high], points, abs(slopes[rows, nearest])))
        return found

    def _base_atoms(self, effort: Effort) -> list[tuple[Any, Any]]:
        return [
            (effort.numbers.convert(place), effort.numbers.convert(mass)) for place, mass in self.base.atoms(effort)
        ]

    def _shape_with(self, effort: Effort) -> Shape:
        f, edges = RationalFunction(self._formula, self._x, effort.numbers), self.base.edges(effort)
        atoms = [place for place, _ in self._base_atoms(effort)]
        if _within(f.poles, edges, effort).any() or any(same(f.poles, place, effort).any() for place in atoms):
            raise NotComputable("the expression inverts a matrix that is singular in the limit")
        turns, branches = np.flatnonzero(_within(f.turns, edges, effort)), list[list[End]]()
        critical = [End(f.turn_values[index], f.turns[index], True) for index in turns]
        for lower, upper in edges:
            ends = [end for end in critical if _within(np.array([end.x]), np.array([[lower, upper]]), effort)[0]]
            ends += [End(f(x), x, False) for x in (lower, upper) if not same(f.turns, x, effort).any()]
            branches += map(sorted, pairwise(sorted(ends, key=lambda end: end.x)))
        return Shape(f, turns, branches)


def _within(points: Any, edges: Any, effort: Effort) -> np.ndarray:
    """Which points lie in the closed intervals."""
    inside = locate(points, edges, effort)[1]
    return inside | at_edges(points, edges, effort)[0] if len(edges) else inside
