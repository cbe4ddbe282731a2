"""The spikes of a perturbed matrix as numbers: where they are, when they appear, and their overlaps."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation, Residue
from ..digits import Effort
from ..spectra.expression import spectrum
from .branch import Equations
from .crossings import crossings, refined
from .problem import IN_DOUBLES, Problem, polished

# Logarithms of the distance from an edge. Near one, everything is nearly linear in the root of that distance.
_STEPS = np.r_[-31, -24, -18, -14, -11, -9, np.arange(-7.5, 4, 0.75), 5, 7, 10, 14, 20, 28, 40] + 0.0123
_CIRCLE = 16


class Root(NamedTuple):
    """A spike in doubles. The nearest edge or other spike is `reach` away."""

    place: float
    multiplicity: int
    reach: float


class Outliers:
    """`results` are the further formulas that will be evaluated, and `strength` is a parameter left without a value."""

    def __init__(
        self,
        limit: Limit,
        perturbation: Perturbation,
        values: Mapping[Any, Any],
        results: Sequence[sp.Expr] = (),
        strength: Sequence[sp.Symbol] = (),
    ) -> None:
        self._limit, self._perturbation, self._values = limit, perturbation, values
        self._free, self._results = [perturbation.z, *strength], [perturbation.singular, *results]
        self._problems: dict[Effort, Problem] = {}
        self.rough = self._problem(IN_DOUBLES)
        self.bulk = spectrum(perturbation.matrix, values)

    @cached_property
    def blocks(self) -> list[tuple[float, float]]:
        """The intervals and atoms of the bulk, in increasing order."""
        atoms = [(float(place), float(place)) for place, _ in self.bulk.atoms()]
        return sorted([*((float(lower), float(upper)) for lower, upper in self.bulk.support()), *atoms])

    def edge(self, top: bool, digits: int | None) -> Any:
        """The upper or the lower end of the bulk."""
        ends = [*(end for pair in self.bulk.support(digits) for end in pair), *(a for a, _ in self.bulk.atoms(digits))]
        return max(ends) if top else min(ends)

    def everywhere(self) -> list[Root]:
        """Every spike, largest first."""
        gaps = [(left[1], right[0]) for left, right in pairwise(self.blocks) if left[1] < right[0]]
        inside = [root for lower, upper in gaps for root in self._between(lower, upper)]
        return sorted([*self.beyond(top=True), *inside, *self.beyond(top=False)], reverse=True)

    def beyond(self, top: bool) -> list[Root]:
        """The spikes above the bulk or below it, farthest first."""
        edge = max(upper for _, upper in self.blocks) if top else self.blocks[0][0]
        if np.isinf(edge):
            return []
        return self._between(edge, np.inf)[::-1] if top else self._between(-np.inf, edge)

    def location(self, root: Root, effort: Effort) -> Any:
        with effort.numbers.active():
            return refined(
                lambda z: self._matrices(self._solution(z, effort), effort, z), root.place, root.reach, effort.numbers
            )

    def overlap(self, root: Root, residue: Residue, effort: Effort) -> Any:
        """Residues by the trapezoid rule on a circle, small enough that its error is below the precision."""
        numbers = effort.numbers
        with numbers.active():
            reach = root.reach
            turns = np.array([numbers.convert(sp.exp(sp.I * sp.pi * k / _CIRCLE)) for k in range(1, _CIRCLE, 2)])
            offsets = turns * numbers.convert(reach * 10.0 ** (-numbers.digits / _CIRCLE))
            z = self.location(root, effort) + offsets
            # Doubles cannot tell so small a circle from its centre, so their solution is taken on a larger one.
            near = root.place + turns.astype(complex) * reach * 10.0 ** max(-numbers.digits / _CIRCLE, -5)
            forms = [residue.form] if residue.norm is None else list(residue)
            table = self._problem(effort).compile(forms)(self._solution(z, effort, near), z)
            first, *second = (
                sum(v.real for v in offsets ** (k + 1) * column) / len(z) for k, column in enumerate(table.T)
            )
            if abs(first) <= numbers.epsilon**0.8:
                return numbers.convert(0)
            return first**2 / second[0] if second else -first

    def threshold(self, effort: Effort) -> Any:
        """The least positive strength at which the spike equation holds at the upper edge."""
        edge = max(upper for _, upper in self.blocks)
        if np.isinf(edge):
            return sp.oo

        def matrices(chosen: Effort) -> Any:
            x, z = self._at_edge(edge, chosen)
            return lambda ls: self._matrices(x.repeat(len(ls), axis=0), chosen, z.repeat(len(ls)), ls)

        roots = crossings(matrices(IN_DOUBLES), np.exp(np.arange(-60.0, 60) + 0.0123))
        if not roots:
            return sp.oo
        with effort.numbers.active():
            return refined(matrices(effort), roots[0][0], roots[0][0], effort.numbers)

    def _problem(self, effort: Effort) -> Problem:
        if effort not in self._problems:
            self._problems[effort] = Problem(self._limit, self._values, self._free, effort, self._results)
        return self._problems[effort]

    def _solution(self, z: Any, effort: Effort, near: Any = None) -> Any:
        x = self.rough.solution(z.astype(float) if near is None else near)
        return x if effort == IN_DOUBLES else self._problem(effort).refine(x, z)

    @cached_property
    def _scale(self) -> float:
        ends = [end for block in self.blocks for end in block if np.isfinite(end)]
        return max(ends) - min(ends) or abs(ends[0]) or 1.0

    def _between(self, lower: float, upper: float) -> list[Root]:
        if np.isinf(upper - lower):
            grid = (
                lower + self._scale * np.exp(_STEPS) if np.isinf(upper) else upper - self._scale * np.exp(_STEPS[::-1])
            )
        else:
            half = (upper - lower) * np.exp(_STEPS[_STEPS < -0.7])
            grid = np.r_[lower + half, (lower + upper) / 2, upper - half[::-1]]
        roots = crossings(lambda z: self._matrices(self.rough.solve(z), IN_DOUBLES, z), np.unique(grid))
        places = [lower, *(place for place, _ in roots), upper]
        return [
            Root(place, count, min(place - places[i], places[i + 2] - place)) for i, (place, count) in enumerate(roots)
        ]

    def _at_edge(self, edge: float, effort: Effort) -> tuple[Any, Any]:
        """The unknowns and z at an edge, where the equations fold: Newton's method on them and on the fold."""
        z, problem = self._perturbation.z, self._problem(effort)
        outside, idle = np.array([edge + 1e-10 * self._scale]), [np.ones(1)] * (len(self._free) - 1)
        x = np.column_stack([self.rough.solution(outside, *idle), outside])
        extended = problem.equations | {z: z + self._perturbation.fold}
        for chosen in dict.fromkeys([self.rough, problem]):
            x = polished(Equations(problem.system, chosen.setting, extended), x, {})
            if not abs(x[0, -1] - edge) <= 1e-8 * self._scale:
                raise NotComputable(
                    "the bulk does not end as a square root, so the threshold is not a fold of its equations"
                )
        return x[:, :-1], x[:, -1]

    def _matrices(self, x: Any, effort: Effort, *free: Any) -> Any:
        """The small matrix of the determinant lemma at each point."""
        point, sizes = self._problem(effort).point(x, *free), self._perturbation.sizes
        with effort.numbers.active():
            lengths = dict(zip(sizes, map(int, point(list(sizes.values()))), strict=True))

            def block(i: int, j: int) -> Any:
                shape = (len(x), lengths[i], lengths[j])
                if (i, j) not in self._perturbation.capacitance:
                    return np.zeros(shape, dtype=int)
                operand = point.matrix(self._perturbation.capacitance[i, j])
                if operand.diagonal:
                    operand = operand._replace(array=np.broadcast_to(operand.array, shape[:2]))
                return np.broadcast_to(operand.dense(), shape)

            return np.block([[block(i, j) for j in sizes] for i in sizes])
