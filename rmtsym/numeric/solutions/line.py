"""The one root of one equation.

The range is cut into rays, each of which starts at an end of the range or at 0. The distance along a ray is searched on
a logarithmic scale, so that a root next to any of those places keeps all its digits.
"""

from contextlib import suppress
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import gmpy2
import numpy as np
import sympy as sp
from scipy.optimize import brentq

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.kinks import switches
from ...core.solution import Solution
from ...symbolic.derivative import derivative
from .intervals import EPSILON, UNDEFINED, WHOLE_LINE, Interval
from .refinement import refined
from .scan import Findings, is_narrow, scanned
from .setting import Setting, shown
from .subdivision import GREATEST, LEAST, Span, merged, subdivided

_SHARE = sp.Rational(48713, 100003)  # where two rays meet
_EXACT_REACH, _MOST_EXACT = 1e100, 1500  # of the samples that doubles cannot give
_WORK = 400_000  # entries over all the boxes of a ray


class Ray:
    """The equation as a function of the distance from `origin` in a `direction`, up to `length`."""

    def __init__(self, setting: Setting, node: Solution, origin: sp.Expr, direction: int, length: float) -> None:
        self.setting, self.origin, self.direction, self.length = setting, origin, direction, min(length, GREATEST)
        # The variable is numbered as the unknown is, so that it is not that of a solution inside the equation.
        self.variable = sp.Dummy("distance", dummy_index=node.unknowns[0].dummy_index, positive=True)
        self.equation = _along(node, origin + direction * self.variable)
        self._exact_samples = 0

    def enclose(self, box: Interval, careful: bool = False) -> Interval:
        return self.setting.ranges([self.equation], {self.variable: box}, careful)[0]

    def at(self, places: Any, careful: bool = False) -> Interval:
        return self.enclose(Interval(*[np.array(places, dtype=float, ndmin=1)] * 2), careful)

    def position(self, distance: Any) -> float:
        return float(self.setting.ranges([self.origin], {})[0].middle[0] + self.direction * float(distance))

    def search(self) -> Findings:
        ranges, found = self.setting.ranges, Findings()
        self.at(min(1.0, self.length / 3))
        spans = [(LEAST, self.length)]
        if not ranges.is_pointwise:
            slope = slope_of(self.equation, self.variable)
            proved = subdivided(
                self.enclose,
                lambda box: ranges([slope], {self.variable: box})[0] if slope is not None else _unknown(box),
                self.length,
                100 if ranges.is_rough else int(np.clip(_WORK // ranges.entries, 100, 4000)),
            )
            found.roots, spans = [(Fraction(a), Fraction(b)) for a, b in proved.roots], merged(proved.undecided)
        for span in spans:
            if len(found.roots) > 1:
                break
            more = scanned(self._samples, span)
            found.roots, found.breaks = found.roots + more.roots, found.breaks + more.breaks
            found.multiple, found.vanishes = found.multiple + more.multiple, found.vanishes or more.vanishes
            found.is_complete &= more.is_complete and (more.has_pole or not self._hides_pole(span))
        return found

    def _hides_pole(self, span: Span) -> bool:
        """A pole too weak for the samples to show has a root beside it."""
        if not is_narrow(span):
            return False
        box = self.enclose(Interval(np.array(span[:1]), np.array(span[1:])))
        return bool(self.at(span).is_finite.all() and not box.is_finite[0])

    def _samples(self, places: Any) -> list[Any]:
        values = self.at([float(place) for place in places])
        is_good = values.is_within(1e-2) | np.isnan(values.lower)
        return [
            gmpy2.mpfr(float(value), 53) if good and place == float(place) else self._exact_sample(place)
            for place, value, good in zip(places, values.middle, is_good, strict=True)
        ]

    def _exact_sample(self, place: Fraction) -> Any:
        if not 1 / _EXACT_REACH < place < _EXACT_REACH:
            return None
        self._exact_samples += 1 + self.setting.ranges.entries // 200
        if self._exact_samples > _MOST_EXACT:
            raise NotComputable(
                f"its roots could not be counted near {self.position(place):.6g}, where it may have a multiple root or "
                "many poles: narrow the range with between="
            )
        try:
            value = self.setting.rough(self.equation, {self.variable: place})
        except NotComputable:
            return gmpy2.nan()
        except InputError:  # a full matrix that is too large for digits
            return None
        return gmpy2.mpfr(gmpy2.mpq(value.numerator, value.denominator), 53)


def _unknown(box: Interval) -> Interval:
    return WHOLE_LINE.where(box.lower > 0, UNDEFINED)


@lru_cache(maxsize=256)
def _along(node: Solution, place: sp.Expr) -> sp.Expr:
    return node.equations[0].xreplace({node.unknowns[0]: place})


@lru_cache(maxsize=256)
def slope_of(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    """Unbounded wherever a Piecewise changes its case, as it may jump there. None if there is no formula for it."""
    tests = (test for cases in expr.atoms(sp.Piecewise) for test in cases.atoms(sp.Rel) if test.has(variable))
    jumps = [sp.DiracDelta(*switches(test)) for test in tests]
    with suppress(NotComputable):
        slope = derivative(expr, variable) + sp.Add(*jumps)
        return None if slope.has(sp.Derivative) or slope.free_symbols - expr.free_symbols else slope
    return None


class Stretch(NamedTuple):
    """The numbers ``origin + direction * distance``, for distances up to `length`."""

    origin: sp.Expr
    direction: int
    length: float


def stretches(setting: Setting, lower: sp.Expr, upper: sp.Expr) -> list[Stretch]:
    """Those that cover the open range, in order. If 0 lies inside, it is in none of them."""

    def number(expr: sp.Expr) -> float:
        if expr.is_infinite or expr == 0:
            return float(expr)
        (box,) = setting.ranges([expr], {})
        return float(box.middle[0] if box.is_within(1e-12)[0] else setting.rough(expr, {}))

    if not number(upper - lower) > 0:
        raise NotComputable(f"the range from {shown(lower)} to {shown(upper)} is empty at these values")
    found = []
    for a, b in [(lower, sp.S.Zero), (sp.S.Zero, upper)] if number(lower) < 0 < number(upper) else [(lower, upper)]:
        length = number(b - a)
        rays = Stretch(a, 1, length * float(_SHARE)), Stretch(b, -1, length * float(1 - _SHARE))
        found += [ray for ray in rays if not ray.origin.is_infinite]
    return found


class LineRoot:
    """The root of the one equation of `node`. It refuses unless there is exactly one, and that is simple."""

    def __init__(self, setting: Setting, node: Solution) -> None:
        self._setting, self._node = setting, node
        rays = [Ray(setting, node, *stretch) for stretch in stretches(setting, *node.ranges[0])]
        searched = [(ray, ray.search()) for ray in rays]
        roots: list[tuple[Ray, Any]] = [(ray, bracket) for ray, found in searched for bracket in found.roots]
        inner = [ray for ray in rays if ray.origin == 0 and ray.origin not in node.ranges[0]]
        if inner and self._vanishes_at(sp.S.Zero):
            roots.append((inner[0], None))
            searched[0][1].multiple += [] if _is_simple_at_zero(inner) else [Fraction(0)]
        if any(found.vanishes for _, found in searched):
            raise NotComputable("it has several roots: the equation holds along a whole stretch of the range")
        if len(roots) > 1:
            first, second, *_ = sorted(
                ray.position(_polished(ray, bracket)[0]) if bracket else 0 for ray, bracket in roots
            )
            pair = (
                f"{first:.12g} and {second:.12g}" if second - first > 1e-11 * abs(first) else f"two near {first:.12g}"
            )
            raise NotComputable(f"it has several roots, among them {pair}: choose one with between=")
        if multiple := [ray.position(place) if place else 0 for ray, found in searched for place in found.multiple]:
            raise NotComputable(
                f"it has a double root at {multiple[0]:.12g}, or one at a kink or otherwise not simple, or several "
                "that agree to 45 digits. A small change in the equation may remove or split such a root"
            )
        if not all(found.is_complete for _, found in searched):
            raise NotComputable("its roots could not be counted, for poles or rapid changes: narrow it with between=")
        if not roots:
            raise NotComputable("it has no root" + self._nearest_thing(searched))
        self._ray, self._bracket = roots[0]

    def _vanishes_at(self, place: sp.Expr) -> bool:
        with suppress(NotComputable, InputError):
            equation = _along(self._node, place)
            if equation.has(sp.nan, sp.zoo) or self._setting.ranges([equation], {})[0].sign[0]:
                return False
            return self._setting.rough(equation, {}) == 0
        return False

    def _nearest_thing(self, searched: list[tuple[Ray, Findings]]) -> str:
        if ends := [end for end in self._node.ranges[0] if not end.is_infinite and self._vanishes_at(end)]:
            return f" inside the range, which is open: the equation holds at its end, {shown(ends[0])}"
        if breaks := [ray.position(place) for ray, found in searched for place in found.breaks]:
            return f": the equation changes sign at {breaks[0]:.6g}, but by a pole or a jump"
        ray = searched[0][0]
        if all(np.isnan(each.at(np.geomspace(LEAST, each.length, 9)).lower).all() for each, _ in searched):
            place = Fraction(ray.position(min(1.0, ray.length / 3)))
            self._setting.at(self._node.equations, {self._node.unknowns[0]: place}, 20)
        return ""

    @cached_property
    def _distance(self) -> tuple[Fraction, Fraction]:
        return _polished(self._ray, self._bracket)

    def intervals(self) -> list[Interval]:
        if self._bracket is None:
            return [Interval.about(np.float64(0))]
        distance, error = self._distance
        place = Interval.about(np.array([float(distance)]), float(error))
        ray = self._ray
        return self._setting.ranges([ray.origin + ray.direction * ray.variable], {ray.variable: place})

    def to_digits(self, digits: int) -> list[Fraction]:
        if self._bracket is None:
            return [Fraction(0)]
        ray, (start, error) = self._ray, self._distance

        def residuals(point: Any, working: int, sway: int) -> list[Fraction]:
            return self._setting.at([ray.equation], {ray.variable: point[0]}, working, sway)[0]

        # A root in a narrow bracket may have another close by, so that steps are measured against the bracket.
        scale = min(start, 4 * (self._bracket[1] - self._bracket[0]))
        (distance,) = refined(residuals, [start], [scale], -np.log10(float(error / scale)), digits)
        if not self._bracket[0] <= distance <= self._bracket[1]:
            raise NotComputable("Newton's method leaves the bracket of its root")
        return [self._setting.at([ray.origin], {}, digits + 30)[0][0] + ray.direction * distance]


def _is_simple_at_zero(rays: list[Ray]) -> bool:
    """Whether the chords from a root at 0 have about one slope, on either side and at two tiny lengths."""
    lengths = Fraction(1, 10**60), Fraction(1, 10**80)
    slopes = [ray.direction * ray.setting.rough(ray.equation, {ray.variable: x}) / x for ray in rays for x in lengths]
    return all(abs(slope - slopes[0]) < abs(slopes[0]) / 2 for slope in slopes)


def _polished(ray: Ray, bracket: tuple[Fraction, Fraction]) -> tuple[Fraction, Fraction]:
    """The root as far as doubles show it, and a bound on its error."""
    lower, upper = map(float, bracket)
    with DOUBLES.active():
        while upper > 2 * lower:
            places = np.geomspace(lower, upper, 10)
            signs = ray.at(places).sign
            first, last = np.flatnonzero(signs == signs[0])[-1], np.flatnonzero(signs == -signs[0])[0]
            if last - first > 4:
                break
            lower, upper = places[first], places[last]
        with suppress(ValueError, RuntimeError):
            root = brentq(lambda x: ray.at(x, True).middle[0], lower, upper, xtol=LEAST, rtol=4 * EPSILON, maxiter=60)
            for shares in ([1e-15, 4e-15, 2e-14], [1e-13, 1e-12, 1e-10], [1e-7, 1e-4]):
                signs = ray.at(root * (1 + np.outer([-1, 1], shares).ravel()), True).sign.reshape(2, -1)
                for share in np.array(shares)[
                    (signs[0] * signs[1] < 0) & (16 * root * np.array(shares) < upper - lower)
                ][:1]:
                    return Fraction(root), Fraction(root * share)
    return _bisected(ray, *bracket)


def _bisected(ray: Ray, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
    """Where doubles see nothing but their rounding."""
    with suppress(InputError):
        rises = ray.setting.rough(ray.equation, {ray.variable: lower}) < 0
        for _ in range(6):
            middle = (lower + upper) / 2
            is_below = (ray.setting.rough(ray.equation, {ray.variable: middle}) < 0) == rises
            lower, upper = (middle, upper) if is_below else (lower, middle)
    return (lower + upper) / 2, (upper - lower) / 2
