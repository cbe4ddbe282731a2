"""The second order of scalars that are analytic in z, such as traces and forms of a resolvent, at arrays of points.

Both are linear, so the bias and the covariance of a contour integral are the integrals of these.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import names
from ...symbolic.dyson.limit import Limit
from ...symbolic.fluctuations.conjugates import conjugated
from ...symbolic.fluctuations.terms import Kind, Term, derive
from ..digits import IN_DOUBLES, Effort
from ..dyson.point import SystemPoint
from ..dyson.problem import Problem
from .scalars import Scalars, Values

_BATCH = 2_000_000  # matrix entries that are worked on at once


class Pointwise:
    """`exprs` in the symbol `z`, which has no assumptions. Points are arrays in the numbers of the `effort`.

    `ranks` are sizes that do not grow, beside the small numbers.
    """

    def __init__(self, exprs: Sequence[sp.Expr], z: sp.Symbol, ranks: frozenset[sp.Expr] = frozenset()) -> None:
        self._exprs, self.z, self.ranks = list(exprs), z, ranks
        self.w = sp.Symbol(next(name for k in range(99) if (name := "w" + "_0" * k) not in names(z, *exprs)))
        self._scalars, self.formula = cache(partial(Scalars, ranks=ranks)), cache(self._formula)
        # The matrices whose single entries stand in a form, among the covariances that were derived.
        self.linear: set[object] = set()

    def check(self, k: int, values: Values, point: complex) -> None:
        """Refuses the values at which a scalar does not concentrate."""
        self._scalars((self._exprs[k],)).check({**values, self.z: point})

    def centre(self, k: int, values: Values, points: Any, effort: Effort = IN_DOUBLES) -> Any:
        return self._table(self.formula("centre", k), values, points, points[:1], effort)[:, 0]

    def bias(self, k: int, values: Values, points: Any, effort: Effort = IN_DOUBLES) -> Any:
        return self._table(self.formula("bias", k), values, points, points[:1], effort)[:, 0]

    def covariance(
        self, j: int, k: int, values: Values, first: Any, second: Any, effort: Effort = IN_DOUBLES, bar: bool = False
    ) -> Any:
        """The table of E f_j(z) f_k(w) about the means, for z among the `first` points and w among the `second`.

        With `bar`, the second factor is the conjugate of f_k at the conjugate of w.
        """
        return self._table(self.formula("product", j, k, bar), values, first, second, effort)

    def _formula(self, kind: Kind, j: int, k: int = 0, bar: bool = False) -> Limit:
        def at_w(expr: sp.Expr) -> sp.Expr:
            real = sp.Dummy(real=True)
            return (conjugated(expr.xreplace({self.z: real})) if bar else expr).xreplace({real: self.w, self.z: self.w})

        scope = self._scalars((self._exprs[j],)).scope
        if kind == "product":
            scope = scope.beside(self._scalars((self._exprs[k],)).scope, at_w)
        derived = derive(scope, [Term(kind, 0, len(scope.exprs) - 1)], rounded=not self._exprs[j].has(self.z))
        self.linear |= derived.linear
        return Limit(derived.system, self._exprs, derived.results)

    def _table(self, limit: Limit, values: Values, first: Any, second: Any, effort: Effort) -> Any:
        """No unknown depends on both points, so each point is solved once."""
        free, count = [self.z, self.w], max(len(first), len(second))
        points = [np.resize(side, count) for side in (first, second)]
        problem = Problem(limit, values, free)
        x = problem.solution(*(side.astype(complex) for side in points))
        if effort != IN_DOUBLES:
            problem = Problem(limit, values, free, effort)
            x = problem.refine(x, *points)
        later = {self.w}
        for unknowns, _ in limit.system.stages:
            if later & limit.system.needs(limit.system.equations[unknown] for unknown in unknowns):
                later.update(unknowns)
        known = dict(zip([*problem.unknowns, *free], [*x.T, *points], strict=True))
        entries = max((np.size(getattr(value, "blocks", value)) for value in problem.given.values()), default=1)
        step, rows = 1 + _BATCH // (entries * len(second)), []
        with effort.numbers.active():
            for start in range(0, len(first), step):
                part = np.arange(start, min(start + step, len(first)))
                given = {s: a[None, : len(second)] if s in later else a[part, None] for s, a in known.items()}
                (block,) = SystemPoint(problem.setting, given)(limit.results)
                rows.append(np.broadcast_to(block, (len(part), len(second))))
        return np.concatenate(rows)
