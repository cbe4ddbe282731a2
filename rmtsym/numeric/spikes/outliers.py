"""The spikes of a perturbed matrix as numbers: where they are, when they appear, and their overlaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.values import Blocks
from ...symbolic.dyson.concentration import Concentration
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation
from ...symbolic.dyson.sizes import with_rank_one
from ...symbolic.dyson.structure import Structure
from ...symbolic.dyson.thin import bulk
from ..digits import IN_DOUBLES, Effort
from ..spectra.expression import spectrum
from ..spectra.spectrum import Spectrum
from .axis import NEAR, Axis, SoftEdge
from .crossings import crossings, refined, winding

# Distances from an edge, in units of the scale of the bulk. No round number is among them, since spikes often are.
_DISTANCES = np.exp(np.r_[-31, -24, -18, -12, -9, np.arange(-7, 4, 0.75), np.arange(5, 41, 5)] + 0.0123)
_REMOTE = np.exp(np.arange(45, 231, 5) + 0.0123)  # visited only if a spike lies beyond those
_STRENGTHS = np.exp(np.r_[-345:-60:5, -60:60, 60:346:5] + 0.0123)
_CIRCLE, _LEAST_LONG = 16, 100


@dataclass(frozen=True, eq=False)
class Outlier:
    """A spike in doubles, at z = `place`. Its `coordinate` is z, or that of `fold` if it is very near that edge.

    Within `reach` of that coordinate there is no other singularity.
    """

    place: float
    multiplicity: int
    coordinate: float
    reach: float
    fold: SoftEdge | None


class GapEnd(NamedTuple):
    """One end of a gap in the bulk."""

    place: float
    scale: float
    fold: SoftEdge | None


class Outliers:
    """A `strength` is a parameter left without a value. A side is 1 above the bulk and -1 below it."""

    def __init__(
        self, limit: Limit, perturbation: Perturbation, values: Mapping[Any, Any], strength: Sequence[sp.Symbol] = ()
    ) -> None:
        self._perturbation, self._values = perturbation, values
        self._finite = limit.system.algebra.finite
        self._axis = Axis(limit, perturbation, values, strength=strength)
        self._given = self._axis.rough.given
        self._structure = Structure(self._given)
        if long := [vector for vector, value in self._given.items() if is_long(vector, value)]:
            matrix = perturbation.matrix
            Concentration([matrix], self._finite, long).check_matrix(matrix)
        self.rough, self.end, self.beyond = self._axis.rough, cache(self._end), cache(self._beyond)
        self.centre = cache(self._centre)

    def edge(self, side: int, effort: Effort) -> Any:
        """An outer edge of the bulk."""
        if fold := self.end(side).fold:
            return self._axis.edge(fold, effort)[0, -1].real
        digits = None if effort.numbers is DOUBLES else effort.numbers.digits
        ends = [end for pair in self._bulk.support(digits) for end in pair]
        ends += [place for place, _ in self._bulk.atoms(digits)]
        return sp.S(max(ends) if side > 0 else min(ends))

    def everywhere(self) -> list[Outlier]:
        """Every spike, largest first."""
        self.check_real(None)
        return self._all

    @cached_property
    def _all(self) -> list[Outlier]:
        found = [*self.beyond(1), *self.beyond(-1)]
        for (_, lower), (upper, _) in pairwise(self._blocks):
            if (width := upper - lower) > 0:
                left = GapEnd(lower, width, self._axis.fold_at(lower, 1, width))
                right = GapEnd(upper, width, self._axis.fold_at(upper, -1, width))
                found += self._between(left, right)
        found = [root for root in found if not root.fold or self.centre(root, IN_DOUBLES)[0] is not None]
        return sorted(found, key=lambda root: -root.place)

    def _beyond(self, side: int) -> list[Outlier]:
        """The spikes on one side of the bulk, farthest first."""
        end, infinity = self.end(side), GapEnd(side * np.inf, 1.0, None)
        if np.isinf(end.place):
            return []
        return self._between(end, infinity)[::-1] if side > 0 else self._between(infinity, end)

    def location(self, root: Outlier, effort: Effort) -> Any:
        return self.centre(root, effort)[1]

    def circle(self, root: Outlier, axis: Axis, effort: Effort, upper_half: bool) -> tuple[Any, Any]:
        """Rows of `axis` on a circle round a spike, and the spike. The trapezoid rule on it has the full precision."""
        numbers = effort.numbers
        centre, place = self.centre(root, effort)
        if root.fold and axis.rough.unknowns != self.rough.unknowns:
            # Further unknowns may be singular at the edge, so the circle keeps clear of it.
            root, centre = Outlier(root.place, 1, root.place, abs(root.place - root.fold.place), None), place
            if root.reach <= 1e-11 * abs(root.place):
                raise NotComputable("the spike is too close to the bulk for this overlap to be computed")
        angles = range(1, _CIRCLE * (1 if upper_half else 2), 2)
        turns = np.array([numbers.convert(sp.exp(sp.I * sp.pi * k / _CIRCLE)) for k in angles])
        radius = 10.0 ** (-numbers.digits / _CIRCLE)
        points = centre + turns * numbers.convert(root.reach * radius)
        near = root.place + turns.astype(complex) * root.reach * max(radius, 1e-3)
        return axis.around(root.fold, points, effort) if root.fold else axis.at(points, effort, near), place

    def check_real(self, root: Outlier | None, side: int = 1) -> None:
        """Refuse if an outlier is not real: any at all, or one that lies farther out on this `side` than `root`.

        The determinant is analytic off the bulk, so the argument principle counts its zeros.
        """
        if self._has_real_spectrum(of_bulk=False):
            return
        scale = self.end(side).scale
        if root and abs(root.place - self.end(side).place) > NEAR * scale:
            line = root.place - side * min(root.reach, abs(root.place - self.end(side).place)) / 2
            heights = scale * _DISTANCES[_DISTANCES > NEAR]
            loops = [line + side * 1j * np.r_[heights[::-1], -heights]]
            count = sum(each.multiplicity for each in self.beyond(side) if side * (each.place - line) > 0)
        else:
            boxes = _boxes(self._blocks, scale)
            loops = [_clockwise(*box) for box in boxes]
            outside = (each for each in self._all if not any(a < each.place < b for a, b, _ in boxes))
            count = sum(each.multiplicity for each in outside)
        if sum(winding(self._at, loop) for loop in loops) != count:
            raise NotComputable(
                "this matrix has outliers that are not real, or not apart, and spikes finds the real ones only; "
                "for the singular values of M, pass M * M.adjoint()"
            )

    def threshold(self, effort: Effort) -> Any:
        """The least positive strength at which the spike equation holds at the upper edge."""
        place, _, fold = self.end(1)
        if np.isinf(place):
            return sp.oo
        if fold is None:
            raise NotComputable("the bulk ends at an atom or at the end of a law, and not where two roots meet")

        def matrices(chosen: Effort) -> Any:
            return partial(self._matrices, self._axis.edge(fold, chosen), chosen)

        # With parallel vectors the determinant cancels at a great strength, and rounding would make roots.
        with DOUBLES.active():
            table = matrices(IN_DOUBLES)(_STRENGTHS)
            conditions = abs(DOUBLES.inverse(table).mT * table).sum(axis=(1, 2))
        strengths = _STRENGTHS[conditions < 1e14]
        if not strengths.size:
            raise NotComputable("the spike equation holds at the edge at every strength: change the other strengths")
        roots = crossings(matrices(IN_DOUBLES), strengths)
        with effort.numbers.active():
            return refined(matrices(effort), roots[0][0], roots[0][0], effort.numbers) if roots else sp.oo

    def determinants(self, z: np.ndarray) -> np.ndarray:
        """The determinant whose roots are the spikes, in doubles, at real points outside the bulk."""
        return np.asarray(np.linalg.det(self._at(z)).real)

    def _has_real_spectrum(self, of_bulk: bool) -> bool:
        matrix = self._perturbation.matrix
        return self._structure.has_real_spectrum(bulk(matrix, self._finite) if of_bulk else matrix)

    def _at(self, z: Any) -> Any:
        return self._matrices(self._axis.at(z, IN_DOUBLES, z), IN_DOUBLES)

    @cached_property
    def _bulk(self) -> Spectrum:
        sizes = {symbol.name: value for symbol, value in self._given.items() if isinstance(symbol, sp.Symbol)}
        return spectrum(with_rank_one(self._perturbation.matrix, self._finite), {**self._values, **sizes})

    @cached_property
    def _blocks(self) -> list[tuple[float, float]]:
        """The intervals and atoms of the bulk, in increasing order."""
        atoms = [(float(place), float(place)) for place, _ in self._bulk.atoms()]
        blocks = sorted([*((float(lower), float(upper)) for lower, upper in self._bulk.support()), *atoms])
        return [block for i, block in enumerate(blocks) if all(earlier[1] < block[1] for earlier in blocks[:i])]

    def _end(self, side: int) -> GapEnd:
        if not self._has_real_spectrum(of_bulk=True):
            self._blocks  # noqa: B018  (the survey refuses a bulk with a part off the real axis)
        if fold := self._axis.outer_fold(side):
            return GapEnd(fold.place, fold.scale, fold)
        place = self._blocks[-1][1] if side > 0 else self._blocks[0][0]
        ends = [end for block in self._blocks for end in block if np.isfinite(end)] or [0.0]
        scale = max(ends) - min(ends) or abs(ends[0]) or 1.0
        return GapEnd(place, scale, self._axis.fold_at(place, side, scale) if np.isfinite(place) else None)

    def _between(self, lower: GapEnd, upper: GapEnd) -> list[Outlier]:
        """The spikes in one gap, in increasing order."""
        grid, found = [], []
        for end, side in ((lower, 1), (upper, -1)):
            if np.isfinite(end.place):
                distances = end.scale * (np.r_[NEAR, _DISTANCES[_DISTANCES > NEAR]] if end.fold else _DISTANCES)
                grid += list(end.place + side * distances[distances < (upper.place - lower.place) / 2])
                found += self._near(end.fold) if end.fold else []
        points = np.unique(grid)
        for end, side, other in ((lower, 1, upper), (upper, -1, lower)):
            if np.isinf(other.place) and self._has_spike_beyond(points, side):
                points = np.union1d(points, end.place + side * end.scale * _REMOTE)
                if self._has_spike_beyond(points, side):
                    raise NotComputable("a spike lies too far from the bulk to be found: give it a smaller strength")
        roots = crossings(self._at, points)
        singular = [lower.place, upper.place, *(root.place for root in found)]
        found += [Outlier(z, count, z, _reach(z, [*singular, *dict(roots)]), None) for z, count in roots]
        return sorted(found, key=lambda root: root.place)

    def _has_spike_beyond(self, z: Any, side: int) -> bool:
        """Far out the determinant tends to a constant, but each spike that is farther still gives it a factor 1/z."""
        matrices = self._matrices(self._axis.at(z, IN_DOUBLES, z)[::side][-2:], IN_DOUBLES)
        with DOUBLES.active():
            inner, outer = DOUBLES.log_modulus(matrices)
            return bool(inner - outer > 1)

    def _near(self, fold: SoftEdge) -> list[Outlier]:
        """The spikes very near an edge, and those that doubles cannot tell from them, just short of emerging."""
        start, stop = fold.edge[0, fold.coordinate].real, fold.outside[0, fold.coordinate].real
        grid = np.sort([start - 1e-9 * (stop - start), stop])
        roots = crossings(lambda s: self._matrices(self._axis.around(fold, s, IN_DOUBLES), IN_DOUBLES), grid)
        found = []
        for s, count in roots:
            place = float(self._axis.around(fold, np.array([s]), IN_DOUBLES)[0, -1].real)
            found.append(Outlier(place, count, s, _reach(s, [s + stop - start, *dict(roots)]), fold))
        return found

    def _centre(self, root: Outlier, effort: Effort) -> tuple[Any, Any]:
        """The coordinate and the z of a spike; or None and the edge, if it turns out not to have emerged."""
        axis, fold = self._axis, root.fold

        def rows(coordinates: Any) -> Any:
            return axis.around(fold, coordinates, effort) if fold else axis.at(coordinates, effort)

        with effort.numbers.active():
            centre = refined(lambda s: self._matrices(rows(s), effort), root.coordinate, root.reach, effort.numbers)
            if fold is None:
                return centre, centre
            edge, k = axis.edge(fold, effort)[0], fold.coordinate
            emerged = (centre - edge[k].real) * fold.move[0, k].real > 0
            return (centre, rows(np.array([centre]))[0, -1].real) if emerged else (None, edge[-1].real)

    def _matrices(self, rows: Any, effort: Effort, *strength: Any) -> Any:
        """The small matrix of the determinant lemma, at each row (unknowns, z), or at one row for each `strength`."""
        point, sizes = self._axis.problem(effort).point(rows[:, :-1], rows[:, -1], *strength), self._perturbation.sizes
        with effort.numbers.active():
            lengths = dict(zip(sizes, map(int, point(list(sizes.values()))), strict=True))

            def block(i: int, j: int) -> Any:
                shape = (max(map(len, (rows, *strength))), lengths[i], lengths[j])
                if (i, j) not in self._perturbation.capacitance:
                    return np.zeros(shape, dtype=int)
                operand = point.matrix(self._perturbation.capacitance[i, j])
                if operand.diagonal:
                    operand = operand._replace(array=np.broadcast_to(operand.array, shape[:2]))
                return np.broadcast_to(operand.dense(), shape)

            return np.block([[block(i, j) for j in sizes] for i in sizes])


def _reach(place: float, singular: Sequence[float]) -> float:
    return min(abs(place - other) for other in singular if other != place)


def is_long(leaf: Any, value: Any) -> bool:
    """Whether this is a vector with entries of order 1. A short array stands for any size, and does not tell."""
    if not isinstance(leaf, sp.MatrixSymbol) or leaf.cols != 1:
        return False
    entries, counts = (value.blocks, value.counts) if isinstance(value, Blocks) else (value, np.ones(len(value)))
    squares = (abs(DOUBLES.read(entries)).reshape(len(entries), -1) ** 2).mean(axis=1)
    return bool(sum(counts) >= _LEAST_LONG and np.average(squares, weights=np.array(counts, float)) > 1 / 4)


def _boxes(blocks: Sequence[tuple[float, float]], scale: float) -> list[tuple[float, float, float]]:
    """Thin rectangles that hold the bulk and do not meet, each as its two ends and half its height."""
    margin, boxes = 1.23 * NEAR * scale, list[tuple[float, float, float]]()
    for lower, upper in np.clip(blocks, -1e12 * scale, 1e12 * scale):
        start = boxes.pop()[0] if boxes and lower - margin <= boxes[-1][1] else lower - margin
        boxes.append((start, upper + margin, margin))
    return boxes


def _clockwise(lower: float, upper: float, height: float) -> Any:
    along = lower + (upper - lower) * (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
    return np.r_[along + 1j * height, along[::-1] - 1j * height]
