"""A survey of the whole real axis, which finds every edge and atom of a law from its Stieltjes transform.

The axis is cut into panels until m is a polynomial on each, up to a mass of about 1e-13. Next to a singular point the
polynomial is in a root of the distance. A piece of the support or a gap of more mass cannot hide in a panel, since m is
not analytic across it. A lighter piece shows in the signs of the pivots. In the end the masses must add up to 1.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ..digits import IN_DOUBLES
from ..fixed_point.folds import Folds
from .certificates import FINER
from .curve import Roots
from .gaps import hidden, too_light, unexplained
from .poles import Poles, poles, precise_poles
from .positions import locate
from .tracking import Tracker

_ORDER = 24
_NODES = (1 + chebyshev.chebpts1(_ORDER)) / 2
_FIT = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _ORDER - 1))
_TOLERANCE, _LOOSE, _SHARE = 1e-13, 1e-11, 1e-7
_MOST_ROUNDS, _MOST_PANELS, _MOST_FINDS = 200, 20_000, 6
_FAR = 1e30


@dataclass(frozen=True, eq=False)
class Mark:
    """A singular point, next to which m is analytic in distance**(1/root). `fold` or `pole` is how it was found."""

    root: int = 2
    mass: float = 0.0
    fold: Folds | None = None
    pole: Poles | None = None


PLAIN = Mark()


class Panel(NamedTuple):
    """The points ``origin + length * s**power`` for 0 < s < 1."""

    origin: float
    length: float
    power: int


class Patch(NamedTuple):
    """A finished panel. `mass` is a Chebyshev series for the mass between s = 0 and s."""

    inside: bool
    mass: np.ndarray


def _series(values: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Chebyshev series of each row, and its last coefficients. Nodes too close to a pole may be missing."""
    series = np.where(missing, 0, values) @ _FIT.T
    tails = np.where(missing.any(axis=1, keepdims=True), np.inf, series[:, -3:])
    for row in np.flatnonzero(missing.any(axis=1) & (missing.sum(axis=1) <= _ORDER // 3)):
        kept = ~missing[row]
        fit = chebyshev.chebfit(2 * _NODES[kept] - 1, values[row, kept], kept.sum() - 1 - missing[row].sum() // 2)
        series[row], tails[row] = np.pad(fit, (0, _ORDER - len(fit))), fit[-3:] / 100  # such a fit is held to 1e-11
    return series, tails


class AxisSurvey:
    """The `edges` of the support as rows, its `atoms`, and the `marks` of all singular points."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._certificate = tracker, tracker.certificate
        self.marks = {0.0: PLAIN}
        self._cuts = {-np.inf, -3.1 * tracker.scale, 0.0, 3.1 * tracker.scale, np.inf}
        self._patches: dict[Panel, Patch] = {}
        self._light: list[np.ndarray] = []
        self._places, self._states = np.empty(0), np.empty(0, bool)
        self._resolve()
        self.patches = [self._patches[panel] for panel in self.panels]
        self.atoms = [(place, mark.mass) for place, mark in sorted(self.marks.items()) if mark.mass]
        self._before = np.cumsum([0, *(patch.mass.sum() for patch in self.patches)])
        total = self._before[-1] + sum(mass for _, mass in self.atoms)
        if not abs(total - 1) < 1e-8:
            raise NotComputable(f"the eigenvalues are not all real: the mass on the real axis comes to {total:.9g}")
        self.edges = self._edges()

    def mass_below(self, x: np.ndarray) -> np.ndarray:
        """The mass of the density to the left of each x."""
        index = np.searchsorted(self.cuts, x, side="right") - 1
        origin, length, power = np.array(self.panels)[index].T
        series = np.array([patch.mass for patch in self.patches])[index]
        partial = chebyshev.chebval(2 * ((x - origin) / length) ** (1 / power) - 1, series.T, tensor=False)
        return np.where(length * power > 0, self._before[index] + partial, self._before[index + 1] - partial)

    def _resolve(self) -> None:
        """Cut the axis until every panel is done and every gap is shown to be empty."""
        for _ in range(_MOST_ROUNDS):
            self.cuts = self._ordered_cuts()
            self.panels = [self._panel(lower, upper) for lower, upper in pairwise(self.cuts)]
            fresh = [index for index, panel in enumerate(self.panels) if panel not in self._patches]
            if fresh and len(self.panels) > _MOST_PANELS:
                break
            if fresh:
                self._examine(fresh)
            elif not self._find_light_pieces():
                return
        place = self.cuts[fresh[0]] if fresh else self._light[-1].mean()
        raise NotComputable(f"the spectrum could not be resolved near {place:.6g}")

    def _edges(self) -> np.ndarray:
        states = np.array([False, *(self._patches[panel].inside for panel in self.panels), False])
        return np.asarray(self.cuts[states[1:] != states[:-1]].reshape(-1, 2))

    def _ordered_cuts(self) -> np.ndarray:
        """A panel has a singular point at one end at most."""
        for lower, upper in pairwise(sorted(self._cuts)):
            if lower in self.marks and upper in self.marks:
                self._cuts.add(0.47 * lower + 0.53 * upper)
        return np.array(sorted(self._cuts))

    def _panel(self, lower: float, upper: float) -> Panel:
        if np.isinf(upper - lower):
            return Panel(0.0, min(lower, upper, key=abs), -2)
        if upper in self.marks:
            return Panel(upper, lower - upper, self.marks[upper].root)
        return Panel(lower, upper - lower, self.marks[lower].root if lower in self.marks else 1)

    def _examine(self, fresh: list[int]) -> None:
        origin, length, power = np.array([self.panels[index] for index in fresh]).T[:, :, None]
        x, speed = origin + length * _NODES**power, abs(length * power) * _NODES ** (power - 1)
        roots = self._tracker.solve(x.ravel() + 0j)
        m, dm, error = (array.reshape(x.shape) for array in (roots.m, roots.dm, roots.error))
        inside = self._note(roots).reshape(x.shape)

        atoms = [(place, mark.mass) for place, mark in self.marks.items() if mark.mass]
        rest = m - sum(mass / (place - x) for place, mass in atoms)
        rest += (power < 0) * (1 - sum(mass for _, mass in atoms)) / x
        missing = np.isnan(m)
        errors = abs(_series(rest * speed, missing)[1]).max(axis=1)
        rounding = DOUBLES.epsilon * (abs(x * dm) * (1 if self._certificate.is_light else 64) + 16 * abs(m))
        noise = 4 * (np.nan_to_num(rounding + abs(error)) * speed).mean(axis=1)
        # No more can be told of a panel that is as narrow as the spacing of doubles.
        narrow = abs(length[:, 0]) < 2e-14 * abs(origin[:, 0]) + 1e-45 * self._tracker.scale
        at_pole = np.array([bool(self.marks.get(place, PLAIN).pole) for place in origin[:, 0]])
        at_pole &= not self._certificate.is_light
        loose = ~inside.any(axis=1) | at_pole
        # Without more digits, the approach to a hard edge with a logarithm in it must stop short.
        narrow |= at_pole & (abs(length[:, 0]) < 1e-8 * self._tracker.scale) & ~missing.any(axis=1)
        # A light piece is resolved to a share of its own mass, so that a gap cannot hide in it either.
        own = np.inf if self._certificate.has_tails else _SHARE * np.nan_to_num(m.imag * speed).max(axis=1)
        done = narrow | (
            (errors < np.where(loose, _LOOSE, np.minimum(_TOLERANCE, own)) + noise)
            & ((inside | missing).all(axis=1) | ~inside.any(axis=1))
        )
        if (missing.all(axis=1) & ~narrow).any():
            place = x[missing.all(axis=1)][0, 0]
            if any(places[0] <= place <= places[-1] for places in self._light):
                raise too_light(place)
            raise NotComputable(
                f"there is no stable root near {place:.6g}: the eigenvalues are not real, or have no limit, or the "
                "equations are singular at an edge there. In the last case, move a fixed eigenvalue by 1%"
            )
        heights = _series(np.where(inside, m.imag, 0) * speed / np.pi, missing)[0]
        for row in np.flatnonzero(done):
            mass = chebyshev.chebint(heights[row], lbnd=-1, scl=0.5)
            self._patches[self.panels[fresh[row]]] = Patch(bool(inside[row].sum() > (~missing[row]).sum() / 2), mass)

        marks = dict(self.marks)
        stubborn = self._find_folds()
        sizes = np.nan_to_num(abs(rest))
        rows = np.flatnonzero(~done & (sizes.max(axis=1) > 2 * np.median(sizes, axis=1)) & (power[:, 0] > 0))
        peaks = sizes[rows].argmax(axis=1)
        spacing = abs(np.gradient(x[rows], axis=1))[np.arange(len(rows)), peaks]
        # A peak at the end of a panel belongs to its neighbour, unless that end is a mark of unknown kind.
        bare = [marks.get(origin[row, 0]) is PLAIN for row in rows]
        new = ((peaks > 0) | np.array(bare, bool)) & (peaks < _ORDER - 1)
        self._find_poles((x[rows, peaks] + 2j * spacing)[new])
        changed = np.array([place for place, mark in self.marks.items() if marks.get(place) is not mark])
        for row in np.flatnonzero(~done):
            lower, upper = self.cuts[fresh[row] : fresh[row] + 2]
            if not ((lower <= changed) & (changed <= upper)).any():
                self._cuts.add(
                    origin[row, 0] + length[row, 0] * (0.5 if power[row, 0] == 1 else 0.25 if power[row, 0] > 0 else 16)
                )
        for lower, upper in stubborn:
            if not ((lower <= changed) & (changed <= upper)).any():
                self._cuts |= {lower, upper}

    def _find_light_pieces(self) -> bool:
        """Check every gap from end to end. Returns whether one of them turned out to hold a part of the support."""
        tracker, certificate = self._tracker, self._certificate
        soft = {place: mark.fold.x for place, mark in self.marks.items() if mark.fold}
        # At a soft edge the root is known. Next to any other singular point it is taken as close as can be.
        steps = {place: 1e-9 * abs(place) or 1e-15 * tracker.scale for place in self.marks.keys() - soft.keys()}
        beside = [place + side * step for place, step in steps.items() for side in (-1, 1)]
        tracker.solve(np.array([*beside, -_FAR * tracker.scale, _FAR * tracker.scale]) + 0j)
        # Only what the patches hold may explain a change of sign, so a piece cannot be found and then lost.
        edges = self._edges()
        held = locate(tracker.known.z.real, edges, IN_DOUBLES)[1]
        gaps = tracker.known[~held & ~certificate.inside(tracker.known)]
        middles = np.clip(edges, -_FAR * tracker.scale, _FAR * tracker.scale).mean(axis=1)
        spectrum = [*middles, *(place for place, mark in self.marks.items() if mark.pole)]
        stretches = unexplained(certificate, np.r_[gaps.z.real, [*soft]], np.vstack([gaps.x, *soft.values()]), spectrum)
        found = hidden(tracker, stretches)
        for places in found:
            if sum(places[0] <= earlier[-1] and earlier[0] <= places[-1] for earlier in self._light) >= _MOST_FINDS:
                raise too_light(places.mean())
        self._light += found
        for places in found:
            self._cuts |= {places[0], places[-1], *places[self._note(tracker.solve(places + 0j))][:1]}
        self._find_folds()
        return bool(found)

    def _note(self, roots: Roots) -> np.ndarray:
        """Remember which of these points lie in the support, and return that."""
        found, inside = roots.found, np.zeros(len(roots.z), bool)
        inside[found] = self._certificate.inside(roots[found])
        self._places = np.append(self._places, roots.z.real[found])
        self._states = np.append(self._states, inside[found])
        return inside

    def _find_folds(self) -> list[tuple[float, float]]:
        """Mark the soft edge between any two neighbours of which one is in the support. Returns the other pairs."""
        order = np.argsort(self._places)
        places, states = self._places[order], self._states[order]
        changes = np.flatnonzero(states[1:] != states[:-1])
        marked = np.sort(list(self.marks))
        slack = 1e-13 * abs(places)
        lower, upper = places[changes] - slack[changes], places[changes + 1] + slack[changes + 1]
        bare = np.searchsorted(marked, lower) == np.searchsorted(marked, upper, side="right")
        changes, lower, upper = changes[bare], lower[bare], upper[bare]
        if not len(changes):
            return []
        start = self._tracker.solve(places[changes + states[changes + 1]] + 0j)
        # The root leaves the real axis along the direction in which the real branch turns.
        found = self._tracker.curve.folds(Folds(start.z.real + 0j, start.x.real + 0j, start.x.imag))
        good = (lower <= found.z.real) & (found.z.real <= upper) & (abs(found.z.imag) <= 1e-13 * abs(found.z))
        good[good] = self._certificate.is_edge(found[good])
        stubborn = []
        for index, change in enumerate(changes):
            pair = places[change], places[change + 1]
            if good[index]:
                self._mark(found.z[index].real, Mark(fold=found[index : index + 1]))
            elif pair[1] - pair[0] < 1e-15 * abs(pair[0]):
                self._mark(pair[0], PLAIN)
            else:
                stubborn.append(pair)
        return stubborn

    def _find_poles(self, z: np.ndarray) -> None:
        if not len(z):
            return
        tracker = self._tracker
        found = poles(tracker.solve(z), tracker.attempt, 1e-4, tracker.scale)
        for index, place in enumerate(found.location):
            pole = Poles(*(array[index : index + 1] for array in found))
            if pole.order[0] and not self.marks.get(place, PLAIN).pole:
                self._confirm(pole)
            elif pole.last.z[0].imag < z[index].imag / 200 and not pole.order[0]:
                self._enclose(pole)

    def _confirm(self, rough: Poles) -> None:
        """Go on down, to tell a singular point from a narrow piece of the support."""
        tracker = self._tracker
        if self._certificate.is_light:
            pole = precise_poles(self._certificate.curve_with(FINER), rough.last, 1e-12, tracker.scale)
        else:
            pole = poles(rough.last, tracker.attempt, 1e-12, tracker.scale)
        place, order, mass = (float(array[0]) for array in pole[:3])
        if not order or pole.last.z[0].imag > 1e-7 * (abs(place) or tracker.scale):
            self._enclose(pole)
            return
        place = min([*self.marks, place], key=lambda other: abs(other - place) > 1e-11 * abs(place))
        root = Fraction(order).limit_denominator(8).denominator
        if not self.marks.get(place, PLAIN).pole:
            self._mark(place, Mark(root if place else max(2, root), mass, pole=rough))

    def _enclose(self, feature: Poles) -> None:
        z = complex(feature.last.z[0])
        self._cuts |= {z.real - 100 * z.imag, z.real + 100 * z.imag}

    def _mark(self, place: float, mark: Mark) -> None:
        self.marks[float(place)] = mark
        self._cuts.add(float(place))
