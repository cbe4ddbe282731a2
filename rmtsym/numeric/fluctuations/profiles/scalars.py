"""Scalars with a profile, a graph or a mask, as smooth functions of statistics.

The centre is the limit of `rs.equivalent`, whose rewriting leaves out what is small at first order. The mean and the
covariance come from one that leaves out nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property

import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.checks import is_random
from ....core.errors import NotComputable
from ....core.scalars import Dot, LogDet
from ....symbolic.dyson.analysis import Analysis
from ....symbolic.dyson.finite_rank import is_large, with_cuts
from ....symbolic.dyson.thin import has_thin
from ....symbolic.fluctuations.new_points import without_points
from ....symbolic.fluctuations.profiles import (
    Expanded,
    Lemma,
    check_pencil,
    elementary,
    independent,
    signed_matrices,
)
from ....symbolic.fluctuations.restating import with_differences
from ....symbolic.fluctuations.smoothness import check_linear
from ....symbolic.fluctuations.terms import Term
from ....symbolic.orders import Estimate
from ....symbolic.profiles.pencil import pencil_of
from ....symbolic.rewrite.chances import Factoring
from ...dyson.profiles.limits import Limits, capacitance
from ...dyson.profiles.scalars import ProfileScalars
from ...dyson.profiles.system import State
from ..quantity import Quantity
from ..scalars import Scalars, Values, check_independent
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
        # Two terms of finite rank cut a trace into a product of forms, of which only one may be mere noise.
        for term in with_cuts(source, self.finite).atoms(sp.Mul, sp.Pow):
            powers = [x.as_base_exp() for x in sp.Mul.make_args(term) if not term.is_Matrix]
            forms = [(x, k) for x, k in powers if isinstance(x, Dot) and is_random(x) and k.is_Integer]
            if sum(k for _, k in forms) > 1 and sum(k for x, k in forms if not analysis.scalar(x).concentrates) > 1:
                check_linear(analysis, term, self.finite)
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
    """The `sources`, `expanded` in traces, forms and log dets of matrices of independent entries."""

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        self.exact = exact = independent([without_points(with_differences(source)) for source in sources])
        self.centres = Centres(exact.rough)
        factoring = Factoring(exact.plain, exact.sizes.chances, exact.sizes.scale.finite)
        self.expanded = [Expanded(factoring(expr), factoring.finite) for expr in exact.plain]
        whole = sp.Tuple(*(each.expr for each in self.expanded))
        for node in elementary(whole):
            for matrix in signed_matrices(node, factoring.finite):
                check_pencil(pencil_of(matrix, factoring.finite), exact)
        self.has_chances = bool(factoring.parts)
        self._is_rough = whole.args == exact.rough.plain and not has_thin(whole, factoring.finite)

    @cached_property
    def formulas(self) -> Quantity | None:
        """The centres as `rs.equivalent` has them, if the stand-ins have no profile and so scalar unknowns."""
        rough = self.exact.rough
        with suppress(NotComputable):
            if not rough.has_profile:
                terms = [Term("centre", k) for k in range(len(rough.plain))]
                return Quantity(Scalars(rough.plain, self.centres.finite), terms, "list")
        return None

    def limits(self, values: Values) -> tuple[Limits, Limits]:
        """In doubles: those of the centres, and those of the expanded scalars."""
        check_independent(self.exact, values)
        rough = self.centres.checked(values)
        with DOUBLES.active():
            # Its limit refuses a log det that is not of a positive matrix.
            for node in sp.Tuple(*self.exact.rough.plain).atoms(LogDet):
                rough.values.filled(rough.factoring(node))
            return rough, rough if self._is_rough else _ExactLimits.at(self.exact, rough.values.given)


class Statistics:
    """Those that make up each trace, form and log det, at these `limits`."""

    def __init__(self, limits: Limits, cumulants: EntryCumulants, channels: Channels) -> None:
        self._limits, self._cumulants, self._channels = limits, cumulants, channels
        self._green = cache(self._green_of)

    def __call__(self, node: sp.Expr) -> Parts:
        finite, whole = self._limits.finite, node.args[0] if isinstance(node, Lemma) else node
        greens = [(self._green(matrix), sign) for matrix, sign in signed_matrices(whole, finite).items() if sign]
        if isinstance(node, Lemma):
            return [(Small(green, self._channels), sign) for green, sign in greens if green.pencil.small]
        kind = Statistic if isinstance(node, LogDet) else Trace if is_large(node, finite) else Form
        return [(kind(green, self._channels), sign) for green, sign in greens]

    def _green_of(self, matrix: sp.MatrixExpr) -> Green:
        return Green(_state(self._limits, matrix), matrix, self._cumulants)


def _state(limits: Limits, matrix: sp.MatrixExpr) -> State:
    pencil = limits.pencil(matrix)
    return State(limits.system(pencil), limits.solution(pencil), {}, whole=True)
