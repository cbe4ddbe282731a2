"""The spikes of a matrix with a variance profile as numbers. The search is that of `Outliers`, on another system."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError, NotComputable
from ...core.fields import conjugate, is_complex
from ...core.parse import shorten
from ...core.scalars import Dot
from ...core.values import resolve
from ...symbolic.dyson.finite_rank import as_row_times_column
from ...symbolic.profiles.perturbation import ProfilePerturbation
from ..digits import IN_DOUBLES, Effort
from ..dyson.branch import MARGIN
from ..dyson.profiles.branch import in_blocks, margins, roots, stable_roots
from ..dyson.profiles.limits import Limits, capacitance, trace
from ..dyson.profiles.pinned import Pinned, profile_folds
from ..dyson.profiles.system import ProfileSystem, State
from ..fixed_point.folds import Folds
from ..fixed_point.newton import narrowed
from ..spectra.profiles import ProfileSolver, check_real_spectrum, too_costly
from ..spectra.spectrum import Spectrum
from .axis import Axis, SoftEdge
from .outliers import Outlier, Outliers, is_long

_MOST_COST = 1e6  # of one point, of which a search takes some hundreds


class _Equations:
    """What `Axis` asks of a `Problem`, for the resolvent of `perturbation` at the values of `limits`."""

    def __init__(self, perturbation: ProfilePerturbation, limits: Limits) -> None:
        self.limits, self.given, self.numbers = limits, limits.values.given, limits.numbers
        with self.numbers.active():
            self.system, self.node = limits.system(perturbation.pencil), perturbation.node
        self.unknowns = range(self.system.size)
        self._places, self._roots = np.empty(0), np.empty((0, self.system.size))

    def solve(self, z: Any) -> Any:
        """On the true branch, and NaN in the bulk. A root passes the same test however it was guessed."""
        x = np.full((len(z), self.system.size), np.nan)
        if len(self._places) and not np.iscomplexobj(z):
            x = self.refine(self._roots[abs(self._places - z[:, None]).argmin(axis=1)], z)
            x[~(self.radius(x, z) < 1)] = np.nan
        if (cold := np.isnan(x).any(axis=1)).any():
            found = stable_roots(self.system, {self.node: -z[cold]}, cold.sum())
            x = x.astype(np.result_type(x, found))
            x[cold] = found
        if not np.iscomplexobj(z) and (good := np.isfinite(x).all(axis=1)).any():
            self._places, self._roots = np.r_[self._places, z[good]], np.vstack([self._roots, x[good]])
        return x

    def refine(self, x: Any, z: Any) -> Any:
        with self.numbers.active():
            return self.checked(roots(self.system, self.numbers.lift(x), {self.node: -z}))

    def checked(self, rows: Any) -> Any:
        if self.numbers is not DOUBLES and (rows != rows).any():
            raise NotComputable("the fixed point could not be refined: it is too close to an edge of the support")
        return rows if rows.dtype == object else narrowed(np.where(rows == rows, rows, np.nan))

    def radius(self, x: Any, z: Any) -> Any:
        with DOUBLES.active():
            return 1 - margins(self.system, x, {self.node: -z}, 1 - MARGIN)

    def inertia(self, x: Any, z: Any) -> list[int]:
        with DOUBLES.active():
            pivots = State(self.system, x, {self.node: -z}).pivots
            return [int(np.sum(pivot.eigenvalues().real < 0)) for pivot in pivots]


class _Axis(Axis):
    def __init__(self, perturbation: ProfilePerturbation, limits: Limits) -> None:
        self._idle, self._refined = [], {}
        self.problem = cache(lambda effort: _Equations(perturbation, limits.with_numbers(effort.numbers)))  # type: ignore[arg-type, return-value]
        self.rough = self.problem(IN_DOUBLES)
        self._solved = cache(lambda *z: self.rough.solve(np.array(z)))

    def equations(self, effort: Effort) -> _Equations:
        return self.problem(effort)  # type: ignore[return-value]

    def around(self, fold: SoftEdge, s: Any, effort: Effort) -> Any:
        k, own = fold.coordinate, self.equations(effort)
        share = narrowed((s.astype(complex) - fold.edge[0, k]) / fold.move[0, k])[:, None]
        with own.numbers.active():
            guess = own.numbers.lift(fold.edge + (fold.outside - fold.edge) * share)
            move, normal = own.numbers.lift(fold.move).repeat(len(s), axis=0), np.zeros(guess[:, 1:].shape, int)
            normal[:, k] = 1
            return own.checked(Pinned(own.system, own.node, guess[:, :-1], move, normal).at(s, guess[:, -1]))

    def _fold_near(self, row: Any, move: Any, effort: Effort) -> Any:
        own = self.equations(effort)
        with own.numbers.active():
            found = profile_folds(own.system, own.node, Folds(row[:, -1], row[:, :-1], move).map(own.numbers.lift))
        return own.checked(np.column_stack([found.x, found.z]))

    def _fold_from(self, row: Any, distance: float) -> Any:
        own = self.equations(IN_DOUBLES)
        with DOUBLES.active():
            state = State(own.system, row[:, :-1], {own.node: -row[:, -1]})
            slopes = state.response(state.pushes(own.system.pencil.port(own.node)), 1e-6)
        return self._fold_near(row, distance * slopes, IN_DOUBLES)


class ProfileOutliers(Outliers):
    """`others` are further expressions that need values. A `strength` is a symbol of the part of finite rank."""

    _axis: _Axis

    def __init__(
        self,
        perturbation: ProfilePerturbation,
        values: Mapping[Any, Any],
        others: Sequence[sp.Expr] = (),
        strength: sp.Symbol | None = None,
    ) -> None:
        rewriting, self._strength = perturbation.rewriting, strength
        given = resolve(sp.Tuple(*rewriting.sources, *others), {**values, **({strength: 1} if strength else {})})
        self._own = perturbation
        with DOUBLES.active():
            self._limits = Limits.at(rewriting, given)
        for node in self._limits.ranks.whole:
            raise NotComputable(
                f"{shorten(node)} has no low rank at these values, so the mean of the graph is no perturbation of "
                "finite rank. rs.spectrum gives the bulk, and rs.draw the eigenvalues"
            )
        self._given = given
        check_real_spectrum([*rewriting.sources, perturbation.matrix], given)
        perturbation.check_strengths([vector for vector, value in given.items() if is_long(vector, value)])
        self._axis = _Axis(perturbation, self._limits)
        if self._axis.equations(IN_DOUBLES).system.cost > _MOST_COST:
            raise too_costly("the search for spikes")
        self.rough, self.end, self.beyond = self._axis.rough, cache(self._end), cache(self._beyond)
        self.centre = cache(self._centre)

    def _has_real_spectrum(self, of_bulk: bool) -> bool:
        return True

    @cached_property
    def _bulk(self) -> Spectrum:
        return Spectrum(ProfileSolver(self._own.rewriting, self._given))

    def _matrices(self, rows: Any, effort: Effort, *strength: Any) -> Any:
        own = self._axis.equations(effort)

        def matrices(system: ProfileSystem, part: Any) -> Any:
            return capacitance(State(system, part[:, :-1], {own.node: -part[:, -1]}, whole=True))

        with effort.numbers.active():
            if not strength:
                return in_blocks(lambda chosen: matrices(own.system, rows[chosen]), len(rows), own.system)
            return np.concatenate([matrices(own.system.with_value(self._strength, x), rows) for x in strength[0]])

    def near(self, root: Outlier, steps: Any, effort: Effort) -> tuple[Limits, Any]:
        """The limits, and the rows (unknowns, z) at these small complex `steps` from a spike."""
        own, z = self._axis.equations(effort), self.location(root, effort) + steps
        guess = self._axis.at(np.array([root.place]), IN_DOUBLES)[:, :-1].repeat(len(z), axis=0) + 0j
        return own.limits, np.column_stack([own.refine(guess, z), z])

    def overlap(self, vector: sp.MatrixExpr, root: Outlier, effort: Effort) -> Any:
        """For a Hermitian matrix: minus the residue of a* Q a, by the trapezoid rule on a circle, over a* a."""
        numbers, limits = effort.numbers, self._axis.equations(effort).limits
        with numbers.active():
            centre, place = self.centre(root, effort)
            if centre is None:
                return 0
            if not (length := limits.values.scalar(Dot(conjugate(vector), vector)).real):
                raise InputError(f"an overlap needs a direction, but {vector} is zero")
            pencil = limits.pencil(as_row_times_column(self._own.form(vector, self._own.matrix)))
            system, is_real = limits.system(pencil), not is_complex(sp.Tuple(self._own.matrix, vector))
            rows, _ = self.circle(root, self._axis, effort, upper_half=is_real)
            shifts = {[*pencil.inverses][-1]: -rows[:, -1]}
            # A fixed vector adds no noise to the pencil, so the unknowns are the same.
            forms = trace(State(system, rows[:, :-1], shifts, whole=True))
            overlap = -((rows[:, -1] - place) * forms).sum().real / (len(rows) * length)
            return overlap if abs(overlap) > numbers.epsilon**0.8 else 0
