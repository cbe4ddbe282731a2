"""The real axis outside the bulk of a perturbed matrix: the solution along it, and the edges at which it ends."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation
from ..digits import IN_DOUBLES, Effort
from ..dyson.branch import Equations
from ..dyson.problem import Problem, polished

# Closer to an edge than this share of the scale, z is a poor coordinate: the solution moves like its square root.
NEAR = 1e-6


class SoftEdge(NamedTuple):
    """An edge at which two roots meet, as rows (unknowns, z): the `edge` itself, and a point `outside` by NEAR."""

    edge: Any
    outside: Any
    scale: float

    @property
    def place(self) -> float:
        return float(self.edge[0, -1].real)

    @property
    def coordinate(self) -> int:
        """The real unknown that moves most. In it, the solution is analytic through the edge."""
        sizes = np.maximum(abs(self.edge), abs(self.outside))[0, :-1]
        is_real = abs(self.outside.imag)[0, :-1] <= 1e-9 * sizes
        return int(np.argmax(is_real * abs(self.outside - self.edge)[0, :-1] / np.where(sizes > 0, sizes, 1)))


class Axis:
    """The equations of `perturbation`, with what `results` need. A `strength` is a parameter left without a value."""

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
        self._idle = [np.ones(1)] * len(strength)
        self._problems: dict[Effort, Problem] = {}
        self.rough = self.problem(IN_DOUBLES)

    def problem(self, effort: Effort) -> Problem:
        if effort not in self._problems:
            self._problems[effort] = Problem(self._limit, self._values, self._free, effort, self._results)
        return self._problems[effort]

    def at(self, z: Any, effort: Effort, near: Any = None) -> Any:
        """Rows (unknowns, z). Doubles solve at `near`, if they could not tell the points `z` apart."""
        x = self.rough.solve(z.astype(float) if near is None else near)
        return np.column_stack([x if effort == IN_DOUBLES else self.problem(effort).refine(x, z), z])

    def around(self, fold: SoftEdge, s: Any, effort: Effort) -> Any:
        """The rows (unknowns, z) at which the coordinate of `fold` is `s`."""
        k, z = fold.coordinate, self._perturbation.z
        equations = dict(self.rough.equations)
        held = self.rough.unknowns[k]
        equations[z] = z + equations.pop(held) - held
        share = ((s.astype(complex) - fold.edge[0, k]) / (fold.outside - fold.edge)[0, k])[:, None]
        start = fold.edge + (fold.outside - fold.edge) * (share if share.imag.any() else share.real)
        found = polished(self._equations(equations, effort), np.delete(start, k, axis=1), {held: s})
        return np.column_stack([found[:, :k], s, found[:, k:]])

    def edge(self, start: Any, effort: Effort) -> Any:
        """Newton's method from a row near a fold, on the equations and the determinant of their Jacobian."""
        z = self._perturbation.z
        return polished(self._equations(self.rough.equations | {z: z + self._perturbation.fold}, effort), start, {})

    def fold_at(self, place: float, side: int, scale: float) -> SoftEdge | None:
        """The fold at the edge `place`, which has a gap on its `side`; None if the edge is of another kind."""
        z = np.array([place + side * NEAR * scale])
        outside = np.column_stack([self.rough.solve(z, *self._idle), z])
        edge = self.edge(outside, IN_DOUBLES)
        return SoftEdge(edge, outside, scale) if abs(edge[0, -1] - place) <= 1e-3 * NEAR * scale else None

    def outer_fold(self, side: int) -> SoftEdge | None:
        """The upper edge if `side` is 1, or the lower, by bisection from far outside; None if it is not a fold.

        A point is beyond the whole bulk if its root is stable, and its pivots have the signs that they have far away.
        """
        rough, idle = self.rough, self._idle

        def beyond(x: Any, z: float) -> float:
            """The stability radius, or NaN at a point that is not beyond the bulk."""
            radius = rough.radius(x, np.array([z]), *idle)[0]
            return radius if radius < 1 and rough.inertia(x, np.array([z]), *idle) == signs else np.nan

        far = np.array([side * 1e40])
        x = rough.solve(far, *idle)
        if not (rough.unknowns and np.isfinite(x).all() and (signs := rough.inertia(x, far, *idle))):
            return None
        for outer in side * 10.0 ** np.arange(1, 40, 2):
            x = rough.solve(np.array([outer]), *idle)
            if beyond(x, outer) < 1:
                break
        else:
            return None
        equations, inner, step, calm = self._equations(rough.equations, IN_DOUBLES), None, outer, 2 * outer
        for _ in range(160):
            z = outer - step if inner is None else (outer + inner) / 2
            found = polished(equations, x, dict(zip(self._free, [np.array([z]), *idle], strict=True)))
            if np.isnan(found).any() and inner is not None and abs(outer - inner) < 1e-3 * abs(calm - outer):
                found = rough.solve(np.array([z]), *idle)
            if np.isnan(radius := beyond(found, z)):
                inner = z
                if abs(outer - inner) <= 1e-9 * abs(calm - outer):
                    break
                continue
            x, outer, step, calm = found, z, 2 * step, z if radius < 0.5 else calm
            if radius > 0.8:
                place = float(self.edge(np.column_stack([x, [z]]), IN_DOUBLES)[0, -1].real)
                fold = self.fold_at(place, side, abs(calm - place)) if side * (z - place) > 0 else None
                if fold and beyond(fold.outside[:, :-1], fold.outside[0, -1]) < 1:
                    return fold
        return None

    def _equations(self, equations: Mapping[sp.Symbol, sp.Expr], effort: Effort) -> Equations:
        return Equations(self.rough.system, self.problem(effort).setting, equations)
