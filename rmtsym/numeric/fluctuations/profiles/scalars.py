"""Scalars with a profile, a graph or a mask, as smooth functions of statistics.

The centre is the limit of `rs.equivalent`, whose rewriting leaves out what is small at first order. The mean and the
covariance come from one that leaves out nothing.
"""

from collections.abc import Sequence
from functools import cache

import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.checks import is_random
from ....core.scalars import LogDet
from ....symbolic.dyson.analysis import Analysis
from ....symbolic.dyson.finite_rank import is_large
from ....symbolic.dyson.thin import has_thin
from ....symbolic.fluctuations.conjugates import conjugated
from ....symbolic.fluctuations.profiles import (
    check_pencil,
    elementary,
    in_forms,
    independent,
    signed_matrices,
    slopes_of,
)
from ....symbolic.fluctuations.restating import with_differences
from ....symbolic.fluctuations.smoothness import check_linear
from ....symbolic.orders import Estimate
from ....symbolic.profiles.pencil import pencil_of
from ....symbolic.rewrite.chances import Factoring
from ...dyson.profiles.limits import Limits, capacitance
from ...dyson.profiles.scalars import ProfileScalars
from ...dyson.profiles.system import State
from ..scalars import Values, check_independent
from .entries import EntryCumulants
from .sheets import Green
from .statistic import Channels, Form, Parts, Small, Statistic, Trace


class Centres(ProfileScalars):
    """The leading order of a sum may cancel, as long as it is linear in the noise."""

    def _judged(self, analysis: Analysis, source: sp.Expr) -> Estimate:
        for node in elementary(source):
            if isinstance(node, LogDet):
                analysis.accepted(node)
        check_linear(analysis, source, self.finite)
        return analysis.scalar(source)


class _ExactLimits(Limits):
    def _limit(self, node: sp.Expr) -> sp.Expr:
        """A log det keeps its terms of finite rank."""
        found = super()._limit(node)
        if isinstance(node, LogDet) and is_random(node):
            for matrix, sign in signed_matrices(node, self.finite).items():
                if self.pencil(matrix).small:
                    small = capacitance(_state(self, matrix))[0]
                    found += sign * self.values.as_sympy(self.numbers.log_modulus(small))
        return found

    def _check_positive(self, node: LogDet) -> None:
        """The centres have done that, and the stand-ins may no longer show it."""


class SmoothScalars:
    """`exprs` are the `sources` in traces, forms and log dets of matrices of independent entries."""

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        self.exact = exact = independent([*map(with_differences, sources)])
        self.centres = Centres(exact.rough)
        factoring = Factoring(exact.plain, exact.sizes.chances, exact.sizes.scale.finite)
        self.exprs = [in_forms(factoring(expr), factoring.finite) for expr in exact.plain]
        for node in elementary(sp.Tuple(*self.exprs)):
            for matrix in signed_matrices(node, factoring.finite):
                check_pencil(pencil_of(matrix, factoring.finite), exact)
        self._has_ranks = has_thin(sp.Tuple(*self.exprs), factoring.finite)
        self.slopes = [*map(slopes_of, self.exprs)]
        self.conjugates = [slopes_of(conjugated(expr)) for expr in self.exprs]

    def limits(self, values: Values) -> tuple[Limits, Limits]:
        """In doubles: those of the centres, and those of `exprs`."""
        check_independent(self.exact, values)
        rough = self.centres.checked(values)
        with DOUBLES.active():
            # Its limit refuses a log det that is not of a positive matrix.
            for node in sp.Tuple(*self.exact.rough.plain).atoms(LogDet):
                rough.values.filled(rough.factoring(node))
            is_same = tuple(self.exprs) == self.exact.rough.plain and not self._has_ranks
            return rough, rough if is_same else _ExactLimits.at(self.exact, rough.values.given)


class Statistics:
    """Those that make up each trace, form and log det, at these `limits`."""

    def __init__(self, limits: Limits, cumulants: EntryCumulants, channels: Channels) -> None:
        self._limits, self._cumulants, self._channels = limits, cumulants, channels
        self._green = cache(self._green_of)

    def __call__(self, node: sp.Expr) -> Parts:
        finite, found = self._limits.finite, list[tuple[Statistic, int]]()
        for matrix, sign in signed_matrices(node, finite).items():
            green = self._green(matrix)
            if isinstance(node, LogDet):
                kinds = [Statistic, Small] if green.pencil.small else [Statistic]
            else:
                kinds = [Trace if is_large(node, finite) else Form]
            found += [(kind(green, self._channels), sign) for kind in kinds if sign]
        return found

    def _green_of(self, matrix: sp.MatrixExpr) -> Green:
        return Green(_state(self._limits, matrix), matrix, self._cumulants)


def _state(limits: Limits, matrix: sp.MatrixExpr) -> State:
    pencil = limits.pencil(matrix)
    return State(limits.system(pencil), limits.solution(pencil), {}, whole=True)
