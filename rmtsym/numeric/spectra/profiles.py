"""The limiting spectrum of a matrix with a variance profile: the general solver, on a curve of many unknowns."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.values import Values
from ...symbolic.dyson.structure import Structure
from ...symbolic.dyson.thin import bulk
from ...symbolic.rewrite.entrywise import Rewriting
from ..digits import IN_DOUBLES, Effort
from ..dyson.operands import Operand
from ..dyson.profiles.branch import in_blocks, margins, roots, stable_roots
from ..dyson.profiles.limits import Limits
from ..dyson.profiles.pinned import profile_bending, profile_folds
from ..dyson.profiles.stability import Modes, modes
from ..dyson.profiles.system import State, row_sums
from ..fixed_point.folds import Folds
from ..fixed_point.newton import narrowed
from .certificates import Stability, is_complex
from .curve import Allowance, DysonCurve, Roots
from .general import GeneralSolver
from .survey import AxisSurvey
from .tracking import Tracker

# The slopes of a root only serve to guess the next, and to find poles.
_SLOPES = 1e-6
# Entries of arrays that count as one unit of an `Allowance`, and the most units for the points of one call.
_UNIT, _MOST_WORK = 7, 3e7
_SURVEY_POINTS = 900
_NEAREST = 1e-13
_ARRAYS = 20  # that one step of Newton's method goes through


class ProfileCurve(DysonCurve):
    """That of the resolvent of `matrix`, at the values of `limits`. A `rough` curve in doubles seeds a precise one."""

    volumes, is_spent = 0, False

    def __init__(self, limits: Limits, matrix: sp.MatrixExpr, rough: "ProfileCurve | None" = None) -> None:
        self.limits, self.matrix, self.numbers = limits, matrix, limits.numbers
        pencil = limits.pencil(sp.Inverse(matrix))
        self.system, self.node = limits.system(pencil), [*pencil.inverses][-1]
        self.size, self._port = self.system.size, pencil.port(self.node)
        if self.node not in self.system.inner or not self.size:
            raise NotComputable("the expression has no random matrix paired with its adjoint, so no real limit")
        self.allowance = rough.allowance if rough else Allowance()
        self.start = rough.start if rough else self._first_solution()
        self.typical = rough.typical if rough else abs(self.start[1][0])

    def _first_solution(self) -> tuple[Any, Any]:
        for height in (1.0, 1e4, 1e12, 1e-6, 1e30):
            z = np.array([1j * height])
            if np.isfinite(x := stable_roots(self.system, {self.node: -z})).all():
                return z, x + 0j
        raise NotComputable(
            "the expression has no limiting spectrum: a matrix that it inverts is singular in the limit"
        )

    @property
    def dense_rows(self) -> int:
        return self.system.dense_rows

    @property
    def entries(self) -> int:
        return self.system.cost * _ARRAYS

    def work(self, points: int) -> float:
        """That of one run of Newton's method."""
        return 1000 + points * self.system.cost / _UNIT * (1 if self.numbers is DOUBLES else 100)

    def newton(self, z: Any, guess: Any) -> Roots:
        self.allowance.left -= self.work(int(np.sum(guess[:, 0] == guess[:, 0])))
        self.is_spent = self.allowance.left < 0
        if self.is_spent:
            raise too_costly("the search for the edges")
        x = roots(self.system, guess, {self.node: -z})
        found = Roots(z, x, np.full_like(x, np.nan), *(np.full_like(z, np.nan) for _ in range(3)))
        if (good := np.flatnonzero(x[:, 0] == x[:, 0])).size:
            table = in_blocks(lambda rows: self._with_slopes(x[good[rows]], z[good[rows]]), len(good), self.system)
            found.dx[good], found.m[good], found.dm[good] = table[:, :-2], table[:, -2], table[:, -1]
            found.error[good] = self.numbers.epsilon * abs(table[:, -2])
        return found

    def _with_slopes(self, x: Any, z: Any) -> Any:
        state = State(self.system, x, {self.node: -z})
        dx = state.response(state.pushes(self._port), _SLOPES)
        return np.column_stack([dx, *self._transform_of(state, dx)])

    def _transform_of(self, state: State, dx: Any) -> tuple[Any, Any]:
        port, parts = self._port, self.system.spread(dx)
        slope = row_sums(state.kernel(port, port, port, port)).sum(axis=-1)
        for index, start, end, weight in state.closures:
            if kernel := state.kernel(port, port, start, end):
                slope = slope + self.limits.values.scalar(weight) * (row_sums(kernel.T) * parts[index]).sum(axis=-1)
        entries = state.diagonal(port, port)
        return entries.sum(axis=-1) / entries.shape[-1], slope / entries.shape[-1]

    def transform(self, x: Any, z: Any, dx: Any, noise: Any) -> tuple[Any, Any, Any]:
        m, dm = self._transform_of(State(self.system, x, {self.node: -z}), dx)
        return m, dm, self.numbers.epsilon * abs(m)

    def rounding(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """How far Newton's method moves the unknowns for one rounding of each."""

        def noise(rows: slice) -> Any:
            state = State(self.system, x[rows], {self.node: -z[rows]})
            return abs(state.response(state.scales * self._signs, 1e-2) / state.scales).max(axis=1)

        return np.nan_to_num(in_blocks(noise, len(z), self.system), nan=np.inf) * DOUBLES.epsilon / 4

    @property
    def _signs(self) -> np.ndarray:
        return np.exp(1j * np.arange(1, self.size + 1) ** 2)

    def folds(self, guess: Folds) -> Folds:
        return profile_folds(self.system, self.node, guess)

    def _bending(self, found: Folds) -> tuple[Any, Any]:
        return profile_bending(self.system, self.node, found)

    def _rise(self, found: Folds, tangent: Any) -> Any:
        state = State(self.system, found.x, {self.node: -found.z})
        return self._transform_of(state, tangent)[1] - self._transform_of(state, 0 * tangent)[1]

    def pivots(self, x: Any, z: Any) -> np.ndarray:
        return in_blocks(lambda rows: self._pivots(x[rows], z[rows])[:, self._distinct], len(z), self.system)

    def _pivot_blocks(self, x: Any, z: Any) -> list[Operand]:
        return State(self.system, x, {self.node: -z}).pivots

    @cached_property
    def _distinct(self) -> np.ndarray:
        """Entries that agree at one complex point belong to equal rows."""
        return np.unique(self._pivots(*self.start[::-1])[0], return_index=True)[1]


class _Certificate(Stability):
    """The stability operator is too large for its eigenvalues, but one linear system shows whether they are small."""

    curve: ProfileCurve

    def __init__(self, curve: ProfileCurve) -> None:
        self.curve, self.curve_with = curve, cache(self._curve_with)
        self.is_light = curve.size <= 16 and curve.system.cost <= 200

    def _curve_with(self, effort: Effort) -> ProfileCurve:
        if effort == IN_DOUBLES:
            return self.curve
        with effort.numbers.active():
            return ProfileCurve(self.curve.limits.with_numbers(effort.numbers), self.curve.matrix, self.curve)

    def radius(self, curve: DysonCurve, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """About that, where it is at most 1 but for rounding; otherwise NaN."""
        with DOUBLES.active():
            return 1 - margins(self.curve.system, x.astype(complex), {self.curve.node: -z.astype(complex)}, 1 + 1e-6)

    def is_edge(self, folds: Folds) -> np.ndarray:
        """At a fold the Jacobian has the eigenvalue 1, and the stability operator bounds it."""
        return np.asarray(self.radius(self.curve, folds.x, folds.z) <= 1)


class ProfileSolver(GeneralSolver):
    """A density needs no search for the edges, since each root carries its own certificate."""

    def __init__(self, rewriting: Rewriting, given: Values) -> None:
        with DOUBLES.active():
            limits = Limits.at(rewriting, given)
            matrix = bulk(limits.factoring(rewriting.plain[0]), limits.finite)
            check_real_spectrum([*rewriting.sources, matrix], given)
            self._is_real, self._own = True, ProfileCurve(limits, matrix)
            self._certificate = _Certificate(self._own)
            self._tracker = Tracker(self._certificate)
        self._curve, self._mark = self._certificate.curve_with, cache(self._singular_point)

    def stieltjes(self, z: Any, effort: Effort) -> Any:
        if effort != IN_DOUBLES:
            return super().stieltjes(z, effort)
        found = self._solved(z)
        m = np.where((z.imag == 0) & ~is_complex(found), found.m.real, found.m)
        if not found.found.all():
            m[~found.found] = super().stieltjes(z[~found.found], effort)
        return m

    def density(self, x: Any, effort: Effort) -> Any:
        if effort != IN_DOUBLES:
            return super().density(x, effort)
        found = self._solved(x + 0j)
        values, lost = np.where(is_complex(found), found.m.imag / np.pi, 0), np.flatnonzero(~found.found)
        if (x[lost] == 0).any():
            # The atom of a singular matrix adds no density, if there is a gap on both sides.
            beside = self._solved(np.array([-_NEAREST, _NEAREST]) * self._tracker.scale + 0j)
            if beside.found.all() and not is_complex(beside).any():
                values[x == 0], lost = 0, lost[x[lost] != 0]
        if lost.size:
            values[lost] = super().density(x[lost], effort)
        return values

    def second_moments(self, z: float) -> list[Modes]:
        """The eigenvalues of the stability operator at a real z, and of the same map with plain transposes."""
        state = self.state(z)
        return [modes(state, conjugate) for conjugate in (True, False)]

    def state(self, z: float, whole: bool = False) -> State:
        """The inverse of the pencil at a real z outside the bulk."""
        point = np.array([z + 0j])
        return State(self._own.system, narrowed(self._roots(point, IN_DOUBLES).x), {self._own.node: -point.real}, whole)

    def _solved(self, z: Any) -> Roots:
        if self._own.work(len(z)) > _MOST_WORK:
            raise too_costly(f"solving at {len(z):,} points")
        found, scale = self._tracker.solve(z), self._tracker.scale
        # Within rounding of a singular point, only the search for the edges can tell what kind it is.
        reach = np.where(z == 0, scale, abs(z)) * _NEAREST / 10
        found.m[(z.imag == 0) & (abs(found.dm) * reach > abs(found.m) + 1 / scale)] = np.nan
        return found

    @cached_property
    def _survey(self) -> AxisSurvey:
        if self._own.work(_SURVEY_POINTS) > _MOST_WORK:
            raise too_costly("the search for the edges")
        try:
            return super()._survey
        except NotComputable as error:
            if self._own.is_spent:
                raise
            # The eigenvalues are known to be real, so that is not the cause.
            raise NotComputable(
                "the edges of this profile could not be resolved: its density is too singular at some point, as it is "
                "at 0 for a triangular profile, or has a part that is too light. density and stieltjes still work"
            ) from error


def check_real_spectrum(forms: list[sp.MatrixExpr], given: Values) -> None:
    """One of these `forms` of a matrix must show that its eigenvalues are real."""
    if not any(map(Structure(given).has_real_spectrum, forms)):
        raise NotComputable(
            "with a variance profile, the matrix must be written as a Hermitian one, or as a positive matrix times a "
            "Hermitian one. Declare a symmetric profile with rs.symmetric; for singular values, pass M * M.adjoint()"
        )


def too_costly(task: str) -> NotComputable:
    return NotComputable(
        f"{task} is past the bound on work for this variance profile. A full matrix beside a profile is inverted at "
        "every point: give smaller arrays with the same pattern, or write a matrix of low rank with its factors"
    )
