"""The real axis outside the bulk of a perturbed matrix: the solution along it, and the edges at which it ends."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation
from ..digits import IN_DOUBLES, Effort
from ..dyson.equations import Equations
from ..dyson.problem import Problem
from ..fixed_point.folds import Folds, folds, sizes_of, with_one_held
from ..fixed_point.newton import narrowed, newton_step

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
    def move(self) -> Any:
        return (self.outside - self.edge)[:, :-1]

    @property
    def coordinate(self) -> int:
        """The real unknown that moves most. In it, the solution is analytic through the edge."""
        sizes = sizes_of(self.edge[:, :-1], self.move)
        return int(np.argmax((abs(self.outside.imag)[:, :-1] <= 1e-9 * sizes) * abs(self.move) / sizes))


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
        self._z = perturbation.z
        self._idle = [np.ones(1)] * len(strength)
        problem = partial(Problem, limit, values, [self._z, *strength], results=[perturbation.singular, *results])
        self.problem, self._curve = cache(problem), cache(self._with_z)
        self._refined: dict[float, Any] = {}
        self.rough = self.problem(IN_DOUBLES)
        # A search to many digits asks again and again at points that doubles cannot tell apart.
        self._solved = lru_cache(4)(lambda *z: self.rough.solve(np.array(z)))

    def _with_z(self, effort: Effort) -> Equations:
        return Equations(self.rough.system, self.problem(effort).setting, self.rough.equations, [self._z])

    def at(self, z: Any, effort: Effort, near: Any = None) -> Any:
        """Rows (unknowns, z). Doubles solve at `near`, if they could not tell the points `z` apart."""
        x = self._solved(*(z.astype(float) if near is None else near).tolist())
        return np.column_stack([x if effort == IN_DOUBLES else self.problem(effort).refine(x, z), z])

    def around(self, fold: SoftEdge, s: Any, effort: Effort) -> Any:
        """The rows (unknowns, z) at which the coordinate of `fold` is `s`."""
        k, numbers = fold.coordinate, effort.numbers
        share = narrowed((s.astype(complex) - fold.edge[0, k]) / fold.move[0, k])[:, None]
        guess = fold.edge + (fold.outside - fold.edge) * share
        with numbers.active():
            start = numbers.lift(guess).astype(np.result_type(guess, s))
            start[:, k] = s
            return self.problem(effort).checked(with_one_held(self._curve(effort).linearised, start, k, numbers))

    def edge(self, fold: SoftEdge, effort: Effort) -> Any:
        """The row of `fold`, with this `effort`. Each run starts from the last."""
        if effort == IN_DOUBLES:
            return fold.edge
        self._refined[fold.place] = self._fold_near(self._refined.get(fold.place, fold.edge), fold.move, effort)
        return self._refined[fold.place]

    def _fold_near(self, row: Any, move: Any, effort: Effort) -> Any:
        numbers = effort.numbers
        with numbers.active():
            guess = Folds(row[:, -1], row[:, :-1], move).map(numbers.lift)
            found = folds(self._curve(effort).linearised, guess, numbers)
        return self.problem(effort).checked(np.column_stack([found.x, found.z]))

    def _fold_from(self, row: Any, distance: float) -> Any:
        """In doubles, the row of a fold that lies about `distance` from a solution."""
        with DOUBLES.active():
            slopes = newton_step(*self._curve(IN_DOUBLES).linearised(0, row), DOUBLES)[1]
        return self._fold_near(row, distance * slopes[..., 0], IN_DOUBLES)

    def fold_at(self, place: float, side: int, scale: float) -> SoftEdge | None:
        """The fold at the edge `place`, which has a gap on its `side`; None if the edge is of another kind."""
        if not self.rough.unknowns:
            return None
        z = np.array([place + side * NEAR * scale])
        outside = np.column_stack([self.rough.solve(z, *self._idle), z])
        edge = self._fold_from(outside, NEAR * scale)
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
        inner, step, calm = None, outer, 2 * outer
        for _ in range(160):
            z = outer - step if inner is None else (outer + inner) / 2
            found = rough.refine(x, np.array([z]), *idle)
            if np.isnan(found).any() and inner is not None and abs(outer - inner) < 1e-3 * abs(calm - outer):
                found = rough.solve(np.array([z]), *idle)
            if np.isnan(radius := beyond(found, z)):
                inner = z
                if abs(outer - inner) <= 1e-9 * abs(calm - outer):
                    break
                continue
            x, outer, step, calm = found, z, 2 * step, z if radius < 0.5 else calm
            if radius > 0.8:
                place = float(self._fold_from(np.column_stack([x, [z]]), 1e-2 * abs(calm - z))[0, -1].real)
                fold = self.fold_at(place, side, abs(calm - place)) if side * (z - place) > 0 else None
                if fold and beyond(fold.outside[:, :-1], fold.outside[0, -1]) < 1:
                    return fold
        return None
