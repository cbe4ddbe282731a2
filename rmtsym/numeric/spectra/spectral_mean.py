"""A mean over a limiting spectrum: on a contour if the integrand is analytic there, and otherwise along the axis."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.kinks import kinks
from ...core.laws import SpectralLaw
from ...core.matrix_function import EIGENVALUE, at_zero
from ...core.mean import Mean
from ...core.program import Program, Rule
from ..contours.cover import Cover, pieces
from ..digits import Effort
from ..precision import part

_NOISE = 500  # roundings: a mean below this, against its terms, is 0
_MOST_NODES = 10_000  # on each half of a piece


class SpectralMean:
    """`plain` is the integrand of `mean` as a `Program` takes it."""

    lost = 0

    def __init__(self, mean: Mean, plain: sp.Expr, solver: Any) -> None:
        assert isinstance(mean.law, SpectralLaw)
        if mean.integrand.has(Mean):
            raise NotComputable(f"a mean inside {mean} depends on its variable, and a spectrum is integrated alone")
        self._mean, self._plain, self._spectrum = mean, plain, mean.law.spectrum
        self._solver, self._image = solver, mean.integrand.xreplace({mean.variable: EIGENVALUE})
        self._cover: Cover | None = None
        with suppress(NotComputable):
            cover = Cover(pieces(self._spectrum, []), "the law")
            with DOUBLES.active():
                cover.rules(self._demands(cover), DOUBLES)
            self._cover = cover

    def _demands(self, cover: Cover) -> list[dict[sp.Expr, sp.Expr]]:
        return [{self._image: at_zero(self._image) if cover.has_zero else sp.oo}]

    def at(self, effort: Effort) -> tuple[Any, Any]:
        """The mean, and the sum of the moduli of its terms."""
        numbers = effort.numbers
        with numbers.active():
            terms = self._on_contour(self._cover, effort) if self._cover else self._on_axis(effort)
            total, size = terms.sum(), abs(terms).sum()
            noise = _NOISE * numbers.convert(10) ** -numbers.digits * size
            real, imaginary = (x if not abs(x) <= noise else 0 * x for x in (total.real, total.imag))
            return (real + 1j * imaginary if imaginary and self._image.has(sp.I) else real), size

    def _on_contour(self, cover: Cover, effort: Effort) -> Any:
        (rule,) = cover.rules(self._demands(cover), effort.numbers)
        points = rule.nodes.points[~rule.nodes.residue[0]]
        points = points[: len(points) // 2]
        below = part(points, "imag") < 0
        m = self._solver.stieltjes(np.where(below, np.conj(points), points), effort)
        m = np.where(below, np.conj(m), m)
        atoms = self._atoms(effort) if rule.nodes.plan.zero else []
        masses = [min(atoms, key=lambda atom: abs(atom[0]))[1]] if atoms else []
        return rule.coefficients[self._image] * np.concatenate([-m, -np.conj(m), masses])

    def _atoms(self, effort: Effort) -> list[Any]:
        return [effort.numbers.array(map(effort.numbers.convert, atom)) for atom in self._solver.atoms(effort)]

    @cached_property
    def _program(self) -> Program:
        return Program([self._plain], [self._mean.variable])

    def _on_axis(self, effort: Effort) -> Any:
        """Not finite if the integrand has not died away at the last nodes."""
        numbers, terms = effort.numbers, []
        for (place, share), (rough, _) in zip(self._atoms(effort), self._spectrum.atoms(), strict=True):
            value = self._program(numbers, place)[0] if rough else numbers.convert(at_zero(self._image))
            terms.append(np.array([share * value]))
        rules = self._rules(replace(effort, fineness=effort.fineness * self._fineness))
        spread = [rule.weights * self._program(numbers, rule.points)[0] for rule in rules]
        whole, last = np.concatenate(terms + spread), max((abs(x[k]) for x in spread for k in (0, -1)), default=0)
        return whole if last <= numbers.epsilon**0.7 * abs(whole).sum() else numbers.array([math.nan])

    def _rules(self, effort: Effort) -> list[Rule]:
        """For the density, between its edges and the kinks of the integrand."""
        rules = []
        for lower, upper in self._solver.edges(effort):
            found = kinks(self._mean.integrand, self._mean.variable, (float(lower), float(upper)))
            for a, b in pairwise([lower, *(kink.locate(effort.numbers) for kink in found), upper]):
                points, lengths = _double_exponential(a, b, (a is lower, b is upper), effort)
                rules.append(Rule(points, lengths * self._solver.density(points, effort)))
        return rules

    @cached_property
    def _fineness(self) -> float:
        """The least at which the density has its whole mass."""
        mass = 1 - sum(share for _, share in self._spectrum.atoms())
        with DOUBLES.active():
            for fineness in 2.0 ** np.arange(6):
                if abs(sum(rule.weights.sum() for rule in self._rules(Effort(DOUBLES, fineness))) - mass) < 1e-12:
                    return float(fineness)
        raise NotComputable(
            f"{self._mean} has no contour round the spectrum, and the density cannot be integrated along the axis: it "
            "has a cusp, or is infinite at a place other than 0"
        )


def _double_exponential(lower: Any, upper: Any, are_edges: tuple[bool, bool], effort: Effort) -> tuple[Any, Any]:
    """Points and lengths. They keep clear of a soft edge, where the density vanishes and its root is double."""
    numbers = effort.numbers
    nats = numbers.digits * math.log(10)
    reach, step = math.asinh(min(2.5 * effort.depth, 5) * nats / 2), 3 / (nats * effort.fineness)
    if reach / step > _MOST_NODES:
        raise NotComputable(
            f"a mean over a spectrum does not settle on {2 * _MOST_NODES:,} points: its integrand has a pole "
            "on the support, or too many digits are asked for"
        )
    rising = numbers.exp(numbers.array(range(-int(reach / step), int(reach / step) + 1)) * step)
    odds, slopes = numbers.exp(rising - 1 / rising), (rising + 1 / rising) * step
    if upper == math.inf or lower == -math.inf:
        if upper == math.inf and lower == -math.inf:
            raise NotComputable("the spectrum fills the whole axis: split the mean with sp.Heaviside")
        offsets = odds * (abs(lower if upper == math.inf else upper) or 1)
        points, lengths = lower + offsets if upper == math.inf else upper - offsets, offsets * slopes
    else:
        above, below = (upper - lower) * odds / (1 + odds), (upper - lower) / (1 + odds)
        points, lengths = np.where(odds < 1, lower + above, upper - below), above * slopes / (1 + odds)
    kept = np.ones(len(points), bool)
    for end, is_edge in zip((lower, upper), are_edges, strict=True):
        if abs(end) < math.inf:
            kept &= abs(points - end) > abs(end) * (numbers.epsilon**0.7 if is_edge else 2 * numbers.epsilon)
    return points[kept], lengths[kept]
