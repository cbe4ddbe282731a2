"""The orders of a scalar that holds masks, profiles or diagonal parts.

Each trace, form and log det has those of its rewritten form. What the rewriting leaves out differs from one to the
next, so their errors never cancel, even where the rewritten forms do.
"""

from functools import cache

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.point_mean import PointMean
from ...core.scalars import Dot, LogDet, Tr
from ...core.typical import Typical
from ...core.variables import gaussian_matrix
from ..dyson import refusals
from ..dyson.analysis import Analysis
from ..dyson.cancellation import Cancellations, Drop
from ..dyson.finite_rank import with_cuts
from ..dyson.system import System
from ..orders import NEVER, Estimate, largest
from .entrywise import Rewriting
from .magnitudes import Magnitudes


class _Measured(Cancellations):
    """With no formula to look at, a limit falls short of its bound only where its value is 0."""

    def order(self, expr: sp.Expr) -> float:
        return NEVER if self._drop and self._drop(expr, ()) == -NEVER else -NEVER


class SourceOrders(Analysis):
    """Of the sources of `rewriting`. At values, `drop` takes their own parts for formulas."""

    def __init__(self, rewriting: Rewriting, sizes: Magnitudes, drop: Drop | None = None) -> None:
        system = System(sizes.scale.finite)
        system.limits = {node: node for node in nodes(sp.Tuple(*rewriting.sources))}
        super().__init__(system, sizes.scale, drop)
        self._formulas = _Measured(system, sizes.scale, drop, sizes.whole)
        self._rewriting, self._sizes, self._spread = rewriting, sizes, cache(self._with_spread)

    def _scalar(self, expr: sp.Expr) -> Estimate:
        if not isinstance(expr, Tr | Dot | LogDet | PointMean):
            return super()._scalar(expr)
        stand_in = with_cuts(self._sizes.plain(self._spread(self._rewriting.rewritten(expr))), self._scale.finite)
        found = self._sizes.analysis.scalar(stand_in)
        if found.value > NEVER and is_random(expr) and self._formulas.order(expr) == NEVER:
            found = found._replace(value=NEVER)
        if self._rewriting.has_kernel(expr):
            # The diagonal of a kernel matrix is known only to within p^(-1/2) of the norm.
            written = [self._rewriting.written(expr.arg)] if isinstance(expr, Tr) else []
            bounds = (self._sizes.bulk(x) + self._scale.of_size(x.rows) - 1 / 2 for x in written)
            return found._replace(error=max([found.error + 1 / 2, *bounds]))
        if found.value == NEVER and not isinstance(expr, LogDet):
            self._centred.add(expr)
        return found

    def _sum(self, expr: sp.Add) -> Estimate:
        """A bound on a term of profiles may be far above its value, so terms of any orders may cancel."""
        found = largest(map(self.scalar, expr.args))
        if self._formulas.falls_to_error(expr, found):
            self._lost.add(expr)
        return found._replace(value=min(found.value, self._formulas.order(expr)))

    def _with_spread(self, expr: sp.Basic) -> sp.Basic:
        """`expr` with a noise as large as the spread of each typical diagonal."""
        if not expr.has(Typical):
            return expr
        args = [*map(self._spread, expr.args)]
        if not isinstance(expr, Typical):
            return expr.func(*args)
        size = max(expr.shape, key=self._scale.of_size) ** (expr.spread - sp.S.Half)
        return sp.MatAdd(args[0], size * gaussian_matrix(f"#{expr}", *expr.shape))


def with_rewriting(rewriting: Rewriting, estimates: list[Estimate]) -> list[Estimate]:
    """`estimates`, which are those of the rewritten scalars, with the errors of the rewriting; or a refusal."""
    if rewriting.is_exact:
        return estimates
    orders, found = SourceOrders(rewriting, rewriting.sizes), []
    for source, own, error in zip(rewriting.sources, estimates, rewriting.errors(), strict=True):
        whole = largest([own, orders.scalar(source)._replace(value=NEVER), error])
        if not (whole.converges or whole.concentrates):
            if rewriting.is_lossy and (own.concentrates or own.converges):
                raise refusals.cancels(source, source, whole.gap, at_values=False)
            whole = orders.accepted(source) if rewriting.is_lossy else own
        found.append(whole)
    return found
