"""The Dyson equation of a resolvent, x = F(x, z), as a curve over the plane of z. It holds for any number type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.laws import Law
from ...core.program import Rule
from ...symbolic.dyson.letters import Base, Resolvent, Trace, entry, is_entrywise
from ...symbolic.dyson.limit import Limit
from ..digits import Effort
from ..dyson.equations import Equations
from ..dyson.operands import Operand
from ..dyson.point import SystemPoint
from ..dyson.problem import Problem
from ..fixed_point.folds import Folds, bending, folds
from ..fixed_point.newton import as_linearised, newton, newton_step
from ..fixed_point.paths import PathPoints
from ..fixed_point.stability import spectral_radius

_MOST_UNKNOWNS = 24
_NOTHING = 1e-100  # an unknown below this share of the largest counts as 0, since its square would underflow
_BLOCK = 100_000  # matrix entries that are worked on at once


@dataclass
class Allowance:
    """The work that is left. It is counted and not timed, so that every machine refuses the same inputs."""

    left: float = np.inf

    def spend(self, unknowns: int, operations: int, points: int, precise: bool) -> None:
        """One evaluation of the equations. Doubles are worked on as arrays, and other numbers one at a time."""
        self.left -= (100 + operations + unknowns**3 / 4) * (1 + points / (2 if precise else 300))
        if self.left < 0:
            raise NotComputable(
                f"the search for the edges passed its bound on work: these {unknowns} equations cancel too badly near "
                "a singular point. stieltjes still works off the real axis"
            )


@dataclass
class Roots(PathPoints):
    """For each z: the unknowns x, the Stieltjes transform m, their derivatives in z, and m's rounding error.

    NaN marks a failure.
    """

    dx: Any
    m: Any
    dm: Any
    error: Any

    @property
    def found(self) -> np.ndarray:
        return np.asarray(self.m == self.m, dtype=bool)


class DysonCurve:
    """`limit` is the equivalent of the Stieltjes transform at `z`. A `rough` curve in doubles seeds a precise one.

    `start` is one z, and x there on the right branch, in doubles. `typical` holds the usual sizes of the unknowns.
    The last `volumes` pivots are those of Haar matrices.
    ``rebuilt(effort, rule)`` is the same curve in other numbers, or with another quadrature.
    """

    def __init__(
        self,
        limit: Limit,
        z: sp.Symbol,
        values: Mapping[Any, Any],
        effort: Effort,
        rule: Callable[[Law], Rule] | None = None,
        rough: "DysonCurve | None" = None,
    ) -> None:
        self.z, self.numbers, system = z, effort.numbers, limit.system
        self.problem = Problem(limit, values, [z], effort, rule=rule)
        self.rebuilt = partial(DysonCurve, limit, z, values, rough=self)
        stages = system.relevant(limit.results)[0]
        kept, core = stages[-1] if stages else ((), None)
        if core is None or not core.equations:
            raise NotComputable("the expression has no random matrix paired with its adjoint, so no real limit")
        if len(core.equations) > _MOST_UNKNOWNS:
            raise NotComputable(
                f"the Dyson equation has {len(core.equations)} unknowns, and a spectrum is solved for at most "
                f"{_MOST_UNKNOWNS}"
            )
        self.allowance: Allowance = rough.allowance if rough else Allowance()
        self._far: tuple[Any, Any] = rough._far if rough else self._first_solution()
        self._idle: set[sp.Symbol] = rough._idle if rough else self._vanishing()
        kept = tuple(unknown for unknown in kept if unknown not in self._idle)
        # If every unknown has a closed form, as for a projection, m itself serves as one.
        equations = {unknown: system.equations[unknown] for unknown in kept} or {sp.Dummy("m"): limit.results[0]}
        self._core, self._unknowns, rights = core, list(equations), list(equations.values())
        self._linear = Equations(system, self.problem.setting, equations, [z]).exprs
        self._transform = [limit.results[0], *(system.diff(limit.results[0], name) for name in [*equations, z])]
        self.size, self.volumes = len(rights), len(core.volumes)

        self.start: tuple[Any, Any] = (
            rough.start if rough else (self._far[1], self.problem.compile(kept or rights)(*self._far) + 0j)
        )
        self.typical: np.ndarray = rough.typical if rough else abs(self.start[1][0])
        # A trace inside the expression, as in S/tr S, has a system of its own, which does not depend on z.
        solution = self.problem.refine(*self._far) if rough and len(stages) > 1 else self._far[0]
        self._known = {u: solution[0, i] for i, u in enumerate(self.problem.unknowns) if u not in kept}
        self._known |= dict.fromkeys(self._idle, self.numbers.convert(0))

    def _first_solution(self) -> tuple[Any, Any]:
        for height in (1.0, 1e4, 1e12, 1e-6, 1e30):
            z = np.array([1j * height])
            if np.isfinite(x := self.problem.solve(z)).all():
                return x, z
        raise NotComputable(
            "the expression has no limiting spectrum: a matrix that it inverts is singular in the limit, or its "
            "eigenvalues are not real"
        )

    def _vanishing(self) -> set[sp.Symbol]:
        """The unknowns that are 0 at every z, as those of a term whose factor is 0. They have no relative accuracy."""
        x, z = self._far
        zero = abs(x[0]) <= _NOTHING * abs(x).max(initial=0)
        if zero.any():
            zero &= abs(self.problem.solve(z * (1.1 - 0.3j))[0]) <= _NOTHING * abs(x).max()
        return {unknown for unknown, chosen in zip(self.problem.unknowns, zero, strict=True) if chosen}

    def point(self, x: Any, z: Any) -> SystemPoint:
        return SystemPoint(
            self.problem.setting, {**self._known, self.z: z, **dict(zip(self._unknowns, x.T, strict=True))}
        )

    def linearised(self, x: Any, z: Any) -> tuple[Any, Any]:
        """F - x, and its derivatives in x and then in z."""
        return as_linearised(self._table(self._linear, x, z), x)

    def radius(self, x: Any, z: Any) -> np.ndarray:
        """The spectral radius of the stability matrix. It is at most 1 on the right branch, and on no other."""
        k = len(self._core.stability)
        entries = [entry for row in self._core.stability for entry in row]
        return spectral_radius(self._table(entries, x, z).reshape(len(x), k, k))

    def contraction(self, x: Any, z: Any) -> np.ndarray:
        """The spectral radius of the Jacobian of the pencil's own equations, which the stability matrix bounds."""
        k = len(self._core.equations)
        known = self._known | dict.fromkeys(self._core.twin.shifts.values(), 0)
        jacobian = self._pencil.exprs[k:]
        unreduced = self._table(list(self._core.equations), x, z)
        table = self._table(jacobian, unreduced, z, lambda x, z: self._pencil.point(x, known | {self.z: z}))
        return spectral_radius(table.reshape(len(x), k, k))

    @cached_property
    def _pencil(self) -> Equations:
        return Equations(self.problem.system, self.problem.setting, self._core.twin.contracting)

    def pivots(self, x: Any, z: Any) -> np.ndarray:
        """At real points, the logarithm of each distinct eigenvalue of each pivot of the pencil, whatever its weight.

        A full matrix gives that of its determinant.
        """
        return self._in_blocks(self._pivots, x, z)

    def _pivots(self, x: Any, z: Any) -> np.ndarray:
        columns = []
        for pivot in self._pivot_blocks(x, z):
            sign, modulus = (pivot.array, 0) if pivot.diagonal else np.linalg.slogdet(pivot.array[..., None, :, :])
            columns.append(modulus + np.log(sign + np.zeros((len(z), 1), complex)))
        return np.concatenate(columns, axis=1)

    def _pivot_blocks(self, x: Any, z: Any) -> list[Operand]:
        point, blocks = self.point(x, z), []
        for pivot in self._core.pivots.values():
            if is_entrywise(pivot):
                along = [variable for variable in self.problem.setting.rules if variable in entry(pivot).free_symbols]
                values = point.on_nodes(entry(pivot), along) + np.zeros((len(z), *[1] * len(along)), complex)
                blocks.append(Operand(values.reshape(len(z), -1), True))
            else:
                blocks.append(point.matrix(pivot))
        return blocks

    def newton(self, z: Any, guess: Any) -> Roots:
        """The roots next to `guess`, on whichever branch that is."""
        epsilon = self.numbers.epsilon
        fine, coarse = epsilon**0.7, epsilon**0.3

        def settled(rows: Any, x: Any, step: Any, last: Any) -> Any:
            """Next to a singular point the formulas cancel, and the steps stall at the level of that noise."""
            small = abs(step) <= fine * abs(x)
            stalled = (abs(step) >= 0.9 * last) & (abs(step) <= coarse * abs(x) + 1000 * epsilon * self.typical)
            done = (small | stalled).all(axis=1)
            # From a real guess inside a narrow piece of the support the steps stall too, though at no root.
            if self.numbers is DOUBLES and (doubted := done & ~small.all(axis=1)).any():
                done[doubted] = self._is_root(z[rows[doubted]], x[doubted])
            return done

        x, slopes, step = newton(lambda rows, x: self.linearised(x, z[rows]), guess, self.numbers, 1, settled)
        roots = Roots(z, x, slopes[..., 0], *(np.full_like(z, np.nan) for _ in range(3)))
        good = np.flatnonzero(x[:, 0] == x[:, 0])
        noise = np.where(abs(step[good]) <= fine * abs(x[good]), 0, step[good])
        roots.m[good], roots.dm[good], roots.error[good] = self.transform(x[good], z[good], roots.dx[good], noise)
        return roots

    def folds(self, guess: Folds) -> Folds:
        """The soft edges next to `guess`."""
        return folds(lambda _, point: self.linearised(point[:, :-1], point[:, -1]), guess, self.numbers)

    def bends(self, found: Folds) -> Any:
        """The k for which z moves by k (dm)^2 at each fold."""
        tangent, second = self._bending(found)
        return second / (2 * self._rise(found, tangent) ** 2)

    def has_pole(self, fold: Folds, distance: float) -> bool:
        """Whether the pencil turns singular along the tangent, before z has moved by `distance` on the fold's parabola.

        One direction is enough, so this sees a lone eigenvalue of a fixed matrix, whatever its weight.
        """
        with DOUBLES.active():
            tangent, second = self._bending(fold)
            move = tangent * (2 * distance / abs(second[0])) ** 0.5
            for index in range(len(self._pivot_blocks(fold.x, fold.z)) - self.volumes):
                if abs(root := self._pivot_root(index, fold, move)) < 1:
                    # The next pivot may have a pole there, and then the determinant does not vanish.
                    far, near = (self._pivots(fold.x + (root + h) * move, fold.z).real.sum() for h in (1e-4, 1e-6))
                    if far - near > np.log(10):
                        return True
        return False

    def _pivot_root(self, index: int, fold: Folds, move: Any) -> complex:
        """The h at which a pivot is singular at x + h `move`, by Newton's method; NaN unless there is one nearby."""
        root: Any = 0.0
        nudge = 1e-5
        for _ in range(12):
            here, there = (self._pivot_blocks(fold.x + h * move, fold.z)[index] for h in (root, root + nudge))
            change = (there.array - here.array) / nudge
            rates = change / here.array if here.diagonal else np.linalg.eigvals(np.linalg.solve(here.array, change))
            step = -1 / rates.flat[abs(rates).argmax()]
            if abs(step) < 1e-7:
                return complex(root + step)
            # Stopping short keeps the pivot regular.
            if not abs(root := root + 0.99 * step) < 2:
                break
        return np.nan

    def _bending(self, found: Folds) -> tuple[Any, Any]:
        return bending(lambda _, point: self.linearised(point[:, :-1], point[:, -1]), found, self.numbers)

    def _rise(self, found: Folds, tangent: Any) -> Any:
        """The slope of m along `tangent`, at a fixed z."""
        return (self._table(self._transform, found.x, found.z)[:, 1:-1] * tangent).sum(axis=1)

    def rounding(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The relative noise of a Newton step in doubles, seen by taking it from two neighbouring points."""
        nudged = x * self._nudge
        step, dx = newton_step(*self.linearised(x, z), DOUBLES)
        other, other_dx = newton_step(*self.linearised(nudged, z), DOUBLES)
        noise = abs(step + x - other - nudged) / (abs(x) + abs(step) + self.typical)
        return np.maximum(noise.max(axis=1), 1e-5 * abs(dx - other_dx).max(axis=(1, 2)) / abs(dx).max(axis=(1, 2)))

    def _is_root(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Whether the residual in doubles is about as small as its own noise."""
        (residual, slopes), (other, _) = (self.linearised(start, z) for start in (x, x * self._nudge))
        sizes = abs(x) + self.typical
        noise = abs(residual - other) + self.numbers.epsilon * (
            sizes + (abs(slopes[..., :-1]) @ sizes[..., None])[..., 0]
        )
        return np.asarray((abs(residual) / sizes).max(axis=1) <= 100 * (noise / sizes).max(axis=1))

    @cached_property
    def _nudge(self) -> np.ndarray:
        return np.asarray(1 + 2e-15 * np.exp(1j * np.arange(1, self.size + 1) ** 2))

    def transform(self, x: Any, z: Any, dx: Any, noise: Any) -> tuple[Any, Any, Any]:
        """m, its derivative, and its error, given those of x."""
        table = self._table(self._transform, x, z)
        slope = (table[:, 1:-1] * dx).sum(axis=1)
        error = (abs(table[:, 1:-1]) * (abs(noise) + self.numbers.epsilon * abs(x))).sum(axis=1)
        return table[:, 0], table[:, -1] + slope, error

    @cached_property
    def needs(self) -> list[Any]:
        """The meaning of each symbol in the equations."""
        system = self.problem.system
        return [system.algebra.meanings.get(symbol) for symbol in system.needs(self._core.equations.values())]

    @cached_property
    def resolvents(self) -> list[Resolvent]:
        waiting: list[Base] = [letter.base for part in self.needs if isinstance(part, Trace) for letter in part.word]
        found: dict[Resolvent, None] = {}
        while waiting:
            if isinstance(base := waiting.pop(), Resolvent) and base not in found:
                found[base] = None
                waiting += [letter.base for word in base.argument for letter in word]
        return list(found)

    @cached_property
    def _inverted(self) -> list[Operand]:
        """What is inverted, at one z."""
        z, x = (self.numbers.lift(array) for array in self.start)
        point = self.point(x, z)
        return [point.matrix(base.argument) for base in self.resolvents]

    @property
    def dense_rows(self) -> int:
        """The size of the largest full matrix that is inverted."""
        return max([0, *(operand.array.shape[-1] for operand in self._inverted if not operand.diagonal)])

    @cached_property
    def _operations(self) -> int:
        """About how many operations on arrays the equations and their derivatives take."""
        system = self.problem.system
        meanings = [system.algebra.meanings.get(symbol) for symbol in system.needs(self._linear)]
        formulas = sp.Tuple(*self._linear, *(meaning for meaning in meanings if isinstance(meaning, sp.Expr)))
        return sum(len(node.args) for node in nodes(formulas)) + 20 * len(meanings)

    @cached_property
    def entries(self) -> int:
        """The size of the largest array that one z needs."""
        sizes = [operand.array.size for operand in self._inverted]
        return max([1, *sizes, int(np.prod([len(rule.points) for rule in self.problem.setting.rules.values()]))])

    def _table(
        self, exprs: Sequence[sp.Expr], x: Any, z: Any, point: Callable[[Any, Any], SystemPoint] | None = None
    ) -> Any:
        self.allowance.spend(self.size, self._operations, len(z), self.numbers is not DOUBLES)
        if not len(z):
            return np.zeros((0, len(exprs)), x.dtype)
        return self._in_blocks(lambda x, z: (point or self.point)(x, z).table(exprs, len(z)), x, z)

    def _in_blocks(self, function: Callable[[Any, Any], Any], x: Any, z: Any) -> np.ndarray:
        rows = 1 + _BLOCK // self.entries
        return np.concatenate([function(x[k : k + rows], z[k : k + rows]) for k in range(0, len(z), rows)])
