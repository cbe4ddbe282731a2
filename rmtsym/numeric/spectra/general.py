"""The limiting law of any expression with real eigenvalues, from its Dyson equation."""

import math
from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...symbolic.dyson.limit import Limit
from ..digits import IN_DOUBLES, Effort
from ..fixed_point.folds import Folds
from ..precision import part
from .certificates import certificate, is_herglotz, widened
from .curve import DysonCurve, Roots
from .poles import precise_poles
from .positions import at_edges, locate, reached, same
from .spectrum import SquareRootEdge
from .survey import PLAIN, AxisSurvey
from .tracking import Tracker

# About thirty times what the hardest common law takes, that of a MANOVA matrix with hard edges.
_SURVEY_WORK = 3e7
_MOST_DENSE = 500  # rows of a full resolvent, of which a survey takes some ten thousand


class GeneralSolver:
    """`limit` is the equivalent of the Stieltjes transform at `z`. Multiprecision refines what doubles have found.

    `is_real` says that the structure of the matrix shows its eigenvalues to be real.
    """

    def __init__(self, limit: Limit, z: sp.Symbol, values: Mapping[Any, Any], is_real: bool) -> None:
        self._is_real = is_real
        with DOUBLES.active():
            self._certificate = certificate(DysonCurve(limit, z, values, IN_DOUBLES))
            self._tracker = Tracker(self._certificate)
        self._curve = self._certificate.curve_with
        self._mark = cache(self._singular_point)

    @cached_property
    def _survey(self) -> AxisSurvey:
        if self._tracker.curve.dense_rows > _MOST_DENSE:
            raise NotComputable(
                f"edges are sought for matrices that do not commute up to size {_MOST_DENSE}. stieltjes still works "
                "off the real axis"
            )
        allowance = self._tracker.curve.allowance
        allowance.left = _SURVEY_WORK
        try:
            with DOUBLES.active():
                survey = AxisSurvey(self._tracker)
                if not self._is_real:
                    self._check_real()
                return survey
        finally:
            allowance.left = np.inf

    def _check_real(self) -> None:
        """On a real support the stability radius is 1. In a thin ellipse it exceeds that by less than a root may."""
        roots = self._tracker.known[self._certificate.inside(self._tracker.known)]
        roots = roots[:: 1 + len(roots.z) // 40]
        if len(roots.z) and np.nanmedian(self._certificate.radius(self._tracker.curve, roots.x, roots.z)) > 1 + 1e-11:
            raise NotComputable("the eigenvalues are not real: they fill a thin region round the real axis")

    def edges(self, effort: Effort) -> Any:
        places = [self._mark(place, effort)[0] for place in self._survey.edges.flat]
        return np.array(places, effort.numbers.dtype).reshape(-1, 2)

    def atoms(self, effort: Effort) -> list[tuple[Any, Any]]:
        return [self._mark(place, effort)[:2] for place, _ in self._survey.atoms]

    def square_root(self, index: int, effort: Effort) -> SquareRootEdge | None:
        rough = self._survey.edges.flat[index]
        if not (fold := self._survey.marks.get(rough, PLAIN).fold):
            return None
        place, _, root = self._mark(rough, effort)
        found = Folds(np.array([place]), root, effort.numbers.lift(fold.move.real))
        has_pole = partial(self._tracker.curve.has_pole, fold.map(np.real))
        return SquareRootEdge(place, self._curve(effort).bends(found)[0].real, has_pole)

    def stieltjes(self, z: Any, effort: Effort) -> Any:
        m, real = 0 * z, part(z, "imag") == 0
        regular = np.ones(len(z), bool)
        if real.any():
            for place, at in self._hits(z, effort):
                root = self._mark(place, effort)[2]
                if self._survey.marks[place].pole:
                    raise NotComputable(f"the Stieltjes transform is infinite at {place:g}, an atom or a hard edge")
                if root is not None:
                    regular[at], m[at] = False, self._curve(effort).transform(root, z[at][:1], 0 * root, 0 * root)[0][0]
            real &= ~locate(part(z, "real"), self.edges(effort), effort)[1]
        m[regular] = self._roots(z[regular], effort).m
        m[real] = part(m[real], "real")
        return m

    def density(self, x: Any, effort: Effort) -> Any:
        values, inside = abs(0 * x), locate(x, self.edges(effort), effort)[1]
        for place, at in self._hits(x, effort):
            mark = self._survey.marks[place]
            if mark.mass and inside[at].any():
                raise NotComputable(f"the density has no value at {place:g}, where an atom lies inside the support")
            if mark.pole and not mark.mass:
                values[at], inside[at] = np.inf, False
        values[inside] = abs(part(self._roots(x[inside] + 0j, effort).m, "imag")) / effort.numbers.convert(sp.pi)
        return values

    def cdf(self, x: Any, effort: Effort) -> Any:
        atoms, edges = self.atoms(effort), self.edges(effort)
        beyond = [reached(x, location, effort) for location, _ in atoms]
        jumps = sum((mass * past for (_, mass), past in zip(atoms, beyond, strict=True)), 0 * x)
        passed, inside = locate(x, edges, effort)
        complete = np.all([passed == len(edges), *beyond], axis=0)
        if effort.numbers is DOUBLES:
            levels = np.clip(self._survey.mass_below(x) + jumps, 0, 1)
        else:
            levels = jumps.copy()
            for index in np.flatnonzero((inside | (passed > 0)) & ~complete):
                gap = edges.ravel()[2 * passed[index] - 1 :][:2]
                if inside[index] or len(gap) == 2:
                    levels[index] += self._mass_below(x[index] if inside[index] else (gap @ [0.625, 0.375]), effort)
                else:
                    levels[index] += 1 - sum(mass for _, mass in atoms)
        return np.where(complete, 1 + 0 * x, levels)

    def _mass_below(self, x: Any, effort: Effort) -> Any:
        """The mass of the density below x, from F(x) = 1/2 - (1/pi) times the integral of Re m(x + iy) over y > 0."""
        numbers, atoms = effort.numbers, self.atoms(effort)
        nats = numbers.digits * math.log(10)
        step = 4 / (nats * effort.fineness)
        reach = math.asinh(nats * (2 if np.isinf(self._survey.edges).any() else 1) / 8)
        rising = numbers.exp(numbers.array(range(-int(reach / step), int(reach / step) + 1)) * step)
        y = self._tracker.scale * numbers.exp(4 * (rising - 1 / rising))
        m = self._roots(x + 1j * y, effort).m - sum(mass / (location - x - 1j * y) for location, mass in atoms)
        integral = (part(m, "real") * y) @ (rising + 1 / rising) * 4 * step
        return (1 - sum((mass for _, mass in atoms), 0 * x)) / 2 - integral / numbers.convert(sp.pi)

    def _hits(self, z: Any, effort: Effort) -> list[tuple[float, np.ndarray]]:
        """The singular points that are among `z`, and where."""
        real = part(z, "real")[part(z, "imag") == 0].astype(float)
        places = np.sort([-np.inf, *self._survey.marks, np.inf])
        nearest = places[at_edges(real, places, IN_DOUBLES)[1]]
        # Doubles place a singular point to a few hundred roundings, so only these are worth refining.
        near = np.unique(nearest[abs(real - nearest) <= 2e-13 * abs(real)])
        hits = [(place, same(z, self._mark(place, effort)[0], effort)) for place in near]
        return [(place, at) for place, at in hits if at.any()]

    def _singular_point(self, place: float, effort: Effort) -> tuple[Any, Any, Any]:
        """Its location, the mass of its atom, and the root there if it is a soft edge."""
        numbers = effort.numbers
        mark = self._survey.marks.get(place, PLAIN)
        if numbers is DOUBLES:
            return place, mark.mass, mark.fold and mark.fold.x
        if np.isinf(place) or (place == 0 and not mark.mass):
            return numbers.convert(place), 0, None
        if mark.fold:
            fold = self._curve(effort).folds(mark.fold.map(np.real).map(numbers.lift))
            return fold.z[0].real, 0, fold.x
        if mark.pole:
            pole = precise_poles(self._curve(widened(effort)), mark.pole.last, numbers.epsilon, self._tracker.scale)
            return pole.location[0] if pole.order[0] else np.nan, pole.mass[0], None
        raise NotComputable(
            f"the edge at {place:g} is the end of a law, and is known in doubles only; leave out digits"
        )

    def _roots(self, z: Any, effort: Effort) -> Roots:
        rough, scale = z.astype(complex), self._tracker.scale
        if effort.numbers is not DOUBLES:
            rough = rough.real + 1j * np.clip(rough.imag, 1e-12 * abs(rough.real) * (rough.imag > 0), 1e30 * scale)
        with DOUBLES.active():
            roots = self._tracker.solve(rough)
            # At a cusp, or within rounding of an edge, the root is multiple. Just above the axis it is simple.
            for height in (1e-15 * abs(rough), 1e-15 * scale + abs(0 * rough)):
                if len(lost := np.flatnonzero(~roots.found)):
                    roots[lost] = self._tracker.solve((rough + 1j * height)[lost])
        if effort.numbers is not DOUBLES and roots.found.all():
            start = roots.map(effort.numbers.lift)
            # Far above the axis each unknown is a power of the height.
            rates = np.round(np.nan_to_num((roots.dx * rough[:, None] / roots.x).real) * 12) / 12
            growth = np.where(rough.imag >= 1e30 * scale, z / start.z, 1)[:, None]
            roots = self._curve(effort).newton(z, start.x * growth**rates)
            roots.m[~is_herglotz(roots.map(lambda array: array.astype(complex)))] = np.nan
        if not roots.found.all():
            raise NotComputable(
                f"the Stieltjes transform has no stable root at {rough[~roots.found][0]:g}: that is too near a "
                "singular point, or among eigenvalues that are not real"
            )
        return roots
