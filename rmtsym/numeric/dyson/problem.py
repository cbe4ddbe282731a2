"""A derived system with numbers in it. Parameters that are left `free` take arrays, and so does everything else."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.laws import Law
from ...core.program import Rule
from ...core.values import resolve
from ...symbolic.dyson.core import Core
from ...symbolic.dyson.limit import Limit
from ..digits import IN_DOUBLES, Effort
from ..fixed_point.newton import narrowed
from .binding import bind
from .branch import StableBranch
from .equations import Equations
from .point import SystemPoint


class Problem:
    """The system x = F(x, *free) of `limit`. Arrays of unknowns have one row for each value of the free parameters.

    Values are needed only for what the equations and `results` use; by default those are the results of `limit`.
    """

    def __init__(
        self,
        limit: Limit,
        values: Mapping[Any, Any],
        free: Sequence[sp.Symbol] = (),
        effort: Effort = IN_DOUBLES,
        results: Sequence[sp.Expr] | None = None,
        rule: Callable[[Law], Rule] | None = None,
    ) -> None:
        self.system, self.free, self.numbers = limit.system, list(free), effort.numbers
        self.results = list(limit.results if results is None else results)
        self._stages = self.system.relevant(self.results)[0]
        self.unknowns = [unknown for stage in self._stages for unknown in stage.unknowns]
        self.equations = {unknown: self.system.equations[unknown] for unknown in self.unknowns}
        self.given = resolve(sp.Tuple(*limit.sources), values)
        with self.numbers.active():
            self.setting = bind(limit, self.results, self.given, self.free, effort, rule)

    def point(self, x: Any, *free: Any) -> SystemPoint:
        return SystemPoint(self.setting, dict(zip([*self.unknowns, *self.free], [*x.T, *free], strict=True)))

    def compile(self, exprs: Sequence[sp.Expr]) -> Callable[..., Any]:
        """Formulas of the system as a function of (x, *free), with one column for each."""

        def function(x: Any, *free: Any) -> Any:
            with self.numbers.active():
                return self.point(x, *free).table(exprs, len(x))

        return function

    def radius(self, x: Any, *free: Any) -> Any:
        """The largest spectral radius of a stability matrix: below 1 on the true branch only, and 1 on the support."""
        known = dict(zip([*self.unknowns, *self.free], [*x.T, *free], strict=True))
        with self.numbers.active():
            return np.max([np.zeros(len(x)), *(b.radius(known, len(x)) for b in self._branches.values())], axis=0)

    def solve(self, *free: Any) -> Any:
        """The unknowns on the true branch, in doubles. A row is NaN if an inverse is not bounded there."""
        x, failures = self._solved(free)
        x[failures >= 0] = np.nan
        return x

    def solution(self, *free: Any) -> Any:
        """As `solve`, but refuses with the reason where there is no solution."""
        x, failures = self._solved(free)
        if (failures >= 0).any():
            raise _unbounded(self._stages[failures.max()].core)
        return x

    def inertia(self, x: Any, *free: Any) -> list[int] | None:
        """The signs of the pivots at one real solution; None if it lies within the spectrum of a continuous law."""
        with self.numbers.active():
            return self.point(x, *free).inertia(
                [pivot for _, core in self._stages if core for pivot in core.pivots.values()]
            )

    def check_laws(self, x: Any) -> None:
        """Quadrature sees a continuous law as separate points, between and beyond which there seem to be gaps."""
        if self.setting.span and not any(map(np.iscomplexobj, [x, *self.setting.parameters.values()])):
            for core in (stage.core for stage in self._stages if stage.core):
                with self.numbers.active():
                    if self.point(x).inertia(list(core.pivots.values())) is None:
                        raise _unbounded(core)

    def refine(self, x: Any, *free: Any) -> Any:
        """A solution in doubles, to the precision of this problem."""
        if not x.size:
            return x
        with self.numbers.active():
            known = dict(zip(self.free, free, strict=True))
            return self.checked(self._equations.roots(self.numbers.lift(x), known))

    def checked(self, rows: Any) -> Any:
        """Rows that Newton's method has refined. In doubles a failure stays as NaN, which a search can go round."""
        if self.numbers is not DOUBLES and (rows != rows).any():
            raise NotComputable("the fixed point could not be refined: it is too close to an edge of the support")
        return narrowed(rows)

    @cached_property
    def _equations(self) -> Equations:
        return Equations(self.system, self.setting, self.equations)

    @cached_property
    def _branches(self) -> dict[int, StableBranch]:
        stages = enumerate(self._stages)
        return {i: StableBranch(self.system, self.setting, core) for i, (_, core) in stages if core and core.noise}

    def _solved(self, free: Sequence[Any]) -> tuple[Any, Any]:
        """The unknowns, and for each row the first stage that failed, or -1."""
        known = {symbol: narrowed(np.atleast_1d(value) + 0.0) for symbol, value in zip(self.free, free, strict=True)}
        count = max(map(len, known.values()), default=1)
        failures = np.full(count, -1)
        with self.numbers.active():
            for i, (unknowns, core) in enumerate(self._stages):
                if i in self._branches:
                    found = self._branches[i].solve(known, count)
                elif not core:
                    linear = Equations(self.system, self.setting, {u: self.equations[u] for u in unknowns})
                    found = dict(zip(unknowns, linear.roots(np.zeros((count, len(unknowns))), known).T, strict=True))
                else:
                    continue
                failures[(failures < 0) & ~np.isfinite(list(found.values())).all(axis=0)] = i
                known |= {unknown: found[unknown] for unknown in unknowns}
        return np.array([known[unknown] for unknown in self.unknowns]).reshape(-1, count).T, failures


def _unbounded(core: Core | None) -> NotComputable:
    inverted = " or of ".join(map(str, core.pencil.inverses.values())) if core else "a sample covariance"
    return NotComputable(
        f"there is no limit at these values: the inverse of {inverted} is unbounded, "
        "since 0 lies in the limiting spectrum of that matrix, at an edge or an atom of it, or enclosed by it"
    )
