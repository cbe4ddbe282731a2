"""The limiting law that an inverse map describes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.program import Rule
from ..digits import IN_DOUBLES, Effort
from ..precision import part
from . import branch
from .edges import Windows, gaps_between, windows
from .maps import CompoundPoisson, InverseMap
from .measure import Measure
from .positions import at_edges, locate
from .spectrum import SquareRootEdge


@dataclass(frozen=True, eq=False)
class InverseMapSolver:
    """The law of ``shift + x``, where x has the map `kind` over the measure of ``scale * t``.

    A compound Poisson law has the weight `share`, and the rest of the mass, of either sign, goes to its atom.
    If `measure` is only good for doubles, `finer` gives it to any digits.
    """

    measure: Measure
    finer: Callable[[int], Measure] | None
    kind: type[InverseMap]
    parameter: sp.Expr
    scale: sp.Expr = sp.S.One
    shift: sp.Expr = sp.S.Zero
    share: sp.Expr = sp.S.One
    _curves: dict[tuple[Effort, bool], InverseMap] = field(default_factory=dict)
    _supports: dict[Effort, tuple[Any, Any]] = field(default_factory=dict)

    def edges(self, effort: Effort) -> Any:
        return self._edges(effort)[1] + effort.numbers.convert(self.shift)

    def edge_roots(self, effort: Effort) -> Any:
        """The w at the edges, in the same rows."""
        return self._edges(effort)[0]

    def atoms(self, effort: Effort) -> list[tuple[Any, Any]]:
        return [(self.shift, 1 - self._mass)] if self._mass != 1 else []

    def square_root(self, index: int, effort: Effort) -> SquareRootEdge | None:
        w, convert = self.edge_roots(effort).ravel()[[index]], effort.numbers.convert
        if self.kind is CompoundPoisson and w[0] == 0:
            return None
        curve = self._curve(effort, real=True)
        jet = curve.jet(w)
        if not abs(jet.slope[0]) < 1e-6:
            return None
        # The slope of m in w, where x' = 0.
        rise = convert(self.share) / w[0] ** 2 if self.kind is CompoundPoisson else convert(1 / self.parameter)
        reach = float(abs(jet.curvature[0]) / 2 * abs(w - curve.rule.points).min() ** 2)
        return SquareRootEdge(self.edges(effort).flat[index], jet.curvature[0] / (2 * rise**2), lambda far: reach < far)

    def stieltjes(self, z: Any, effort: Effort) -> Any:
        numbers = effort.numbers
        z = z - numbers.convert(self.shift)
        if np.any(z == 0) and (self._mass != 1 or self._pinned):
            raise NotComputable(
                f"the Stieltjes transform is singular at {self.shift}, an atom or a hard edge of the law"
            )
        m = -numbers.convert(1 - self._mass) / z if self._mass != 1 else 0 * z
        if not self._mass:
            return m
        curve, w, real = self._roots(z, effort)
        m = m + numbers.convert(self._mass) * curve.stieltjes(w, z)
        m[real] = part(m[real], "real")
        return m

    def density(self, x: Any, effort: Effort) -> Any:
        numbers = effort.numbers
        x = x - numbers.convert(self.shift)
        values, inside = abs(0 * x), locate(x, self._edges(effort)[1], effort)[1]
        if inside.any():
            curve, w, _ = self._roots(x[inside], effort)
            heights = abs(part(curve.stieltjes(w, x[inside]), "imag")) / numbers.convert(sp.pi)
            values[inside] = self._with_tails(heights, curve, w, effort) * numbers.convert(self._mass)
        if self.kind is CompoundPoisson and self._rate == 1:
            values[x == 0] = np.inf
        return values

    def cdf(self, x: Any, effort: Effort) -> Any:
        numbers = effort.numbers
        x = x - numbers.convert(self.shift)
        edges = self._edges(effort)[1]
        passed, inside = locate(x, edges, effort)
        levels = abs(0 * x) + (passed == len(edges)).astype(int).astype(x.dtype)
        # In a gap the distribution function keeps the value that it has at the last edge.
        moving = inside | ((passed > 0) & (passed < len(edges)))
        if moving.any():
            places, back = np.unique(np.where(inside, x, edges[passed - 1, 1])[moving], return_inverse=True)
            curve, w, _ = self._roots(places, effort)
            level = 1 + part(curve.potential(w, places), "imag") / numbers.convert(sp.pi)
            levels[moving] = np.clip(level, 0, 1)[back]
        return numbers.convert(self._mass) * levels + np.where(x >= 0, numbers.convert(1 - self._mass), 0 * levels)

    def _with_tails(self, heights: Any, curve: InverseMap, w: Any, effort: Effort) -> Any:
        """Mend the density where Im w is lost to rounding. There the measure is thin, and x only moves its mass."""
        numbers = effort.numbers
        small = numbers.epsilon ** (1 / 3 if numbers is DOUBLES else 1 / 2)
        thin = np.flatnonzero(abs(part(w, "imag")) < small * abs(w))
        if not len(thin) or not self.measure.pieces:
            return heights
        scale = numbers.convert(self.scale)
        density, lengths = self._measure(effort).height(part(w[thin], "real") / scale, numbers)
        jet = curve.jet(w[thin])
        smooth = abs(part(w[thin], "imag")) < small * np.minimum(abs(scale) * lengths, abs(jet.slope / jet.curvature))
        count = self.parameter / min(self._rate, 1) if self.kind is CompoundPoisson else 1
        heights[thin[smooth]] = (numbers.convert(count / abs(self.scale)) * density / abs(jet.slope))[smooth]
        return heights

    @cached_property
    def _rate(self) -> sp.Expr:
        """The parameter of the map, once a compound Poisson law has dropped its jumps of size 0."""
        return self.parameter * (1 - self.measure.zero_mass) if self.kind is CompoundPoisson else self.parameter

    @cached_property
    def _mass(self) -> sp.Expr:
        """The mass of the density."""
        return self.share * min(self._rate, sp.S.One) if self.kind is CompoundPoisson else sp.S.One

    @property
    def _pinned(self) -> bool:
        return self.kind is CompoundPoisson and bool(self._rate == 1 or np.any(self.edge_roots(IN_DOUBLES) == 0))

    def _measure(self, effort: Effort) -> Measure:
        if self.finer is None or effort == IN_DOUBLES:
            return self.measure
        return self.finer(2 * effort.numbers.digits + 10)

    def _curve(self, effort: Effort, real: bool) -> InverseMap:
        numbers, real = effort.numbers, real or not self.measure.pieces
        if (effort, real) not in self._curves:
            rule = self._measure(effort).rule(effort, real)
            points, weights = rule.points * numbers.convert(self.scale), rule.weights
            if self.scale < 0:
                points, weights = points.conj(), weights.conj()
            if self.kind is CompoundPoisson:
                points, weights = points[points != 0], weights[points != 0]
            self._curves[effort, real] = self.kind(Rule(points, weights / weights.sum()), numbers, self._rate)
        return self._curves[effort, real]

    def _windows(self, effort: Effort, guess: Windows | None) -> Windows:
        ends = [end * effort.numbers.convert(self.scale) for end in self._measure(effort).blocks(effort.numbers)]
        lower, upper = ends if self.scale > 0 else ends[::-1]
        kept = (lower != 0) | (upper != 0) | (self.kind is not CompoundPoisson)
        return windows(self._curve(effort, real=True), gaps_between(lower[kept], upper[kept]), guess)

    @cached_property
    def _rough_windows(self) -> Windows:
        with DOUBLES.active():
            return self._windows(IN_DOUBLES, None)

    def _edges(self, effort: Effort) -> tuple[Any, Any]:
        """The intervals of the support as rows, in w and in x."""
        if self._mass and effort not in self._supports:
            found = self._rough_windows if effort == IN_DOUBLES else self._windows(effort, self._rough_windows)
            with DOUBLES.active():
                self._supports[effort] = self._images(found, effort)
        return self._supports.get(effort, (np.empty((0, 2)),) * 2)

    def _images(self, found: Windows, effort: Effort) -> tuple[Any, Any]:
        w = np.concatenate([[-np.inf], found.ends[found.open].ravel(), [np.inf]]).reshape(-1, 2)
        w = w[w[:, 0] < w[:, 1]]
        x, finite = w.copy(), (abs(w) < np.inf) & ((w != 0) | (self.kind is not CompoundPoisson))
        if finite.any():
            jet = self._curve(effort, real=True).jet(w[finite])
            x[finite] = np.where(abs(jet.value) > 16 * effort.numbers.epsilon * jet.size, jet.value, abs(0 * jet.size))
        return w, x

    def _roots(self, z: Any, effort: Effort) -> tuple[InverseMap, Any, np.ndarray]:
        """The map, its root for each z, and which of the roots are real."""
        with DOUBLES.active():
            w = self._rough_roots(z.astype(complex))
        curve = self._curve(effort, real=False)
        places, edges = self._edges(effort)
        x, on_axis = part(z, "real"), part(z, "imag") == 0
        real = on_axis & ~locate(x, edges, effort)[1]
        if effort.numbers is not DOUBLES:
            w = effort.numbers.lift(w)
            at_edge, nearest = at_edges(x, edges, effort)
            known = on_axis & at_edge
            w[known] = places.ravel()[nearest[known]] + 0j
            w[~known] = branch.refine(curve, z[~known], w[~known])
        w[real] = part(w[real], "real") + 0j
        return curve, w, real

    def _rough_roots(self, z: np.ndarray) -> np.ndarray:
        curve = self._curve(IN_DOUBLES, real=False)
        places, edges = self._edges(IN_DOUBLES)
        at_edge, nearest = at_edges(z.real, edges, IN_DOUBLES)
        w = places.ravel()[nearest].astype(complex)
        known = at_edge & (z.imag == 0)
        if self.kind is CompoundPoisson and self._rate < 1:
            w[z == 0], known = 0, known | (z == 0)
        inside = np.flatnonzero(locate(z.real, edges, IN_DOUBLES)[1] & (z.imag == 0) & ~known)
        rest = np.setdiff1d(np.flatnonzero(~known), inside, assume_unique=True)
        w[rest] = branch.solve(curve, z[rest])
        # On the support, Re w and (Im w)^2 are smooth up to the edges, so a few roots give a guess for the others.
        inside = inside[np.argsort(z.real[inside])]
        finite = np.isfinite(edges)
        knots, roots = edges[finite], places[finite].astype(complex)
        first = inside[:: max(1, len(inside) // 40)]
        w[first] = branch.solve(curve, z[first])
        if len(first) < len(inside):
            knots, order = np.unique(np.concatenate([knots, z.real[first]]), return_index=True)
            roots, x = np.concatenate([roots, w[first]])[order], z.real[inside]
            guess = np.interp(x, knots, roots.real) + 1j * np.sqrt(np.interp(x, knots, roots.imag**2))
            w[inside] = branch.solve(curve, z[inside], guess)
        return w
