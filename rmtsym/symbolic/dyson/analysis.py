"""Whether a limit says anything: the orders of each value, of its error and of its fluctuation.

For M of norm 1, a trace is of order p, and its error and fluctuation are of order 1. A form between unit vectors is of
order 1, with an error of order 1/p and a fluctuation of order 1/sqrt(p). Sums, products and functions carry these
along. An expression is refused where the gap to its limit neither vanishes nor is small against that limit.
"""

from functools import cache, reduce

import sympy as sp

from ...core.errors import NotComputable
from ...core.laws import NORMAL
from ...core.mean import Mean
from ...core.scalars import Dot, LogDet, Tr
from ..orders import NEVER, RESOLUTION, Estimate, largest
from . import refusals
from .cancellation import Cancellations, Drop
from .finite_rank import as_row_times_column, has_hidden_rank
from .norms import NormOrder, NormOrders
from .scale import Scale
from .system import System

# f(s a) = s f(a) for s > 0.
_HOMOGENEOUS = sp.Abs, sp.re, sp.im, sp.conjugate, sp.Min, sp.Max
# Constant on either side of 0; and those that level off far from it.
_STEPS, _SATURATING = (sp.sign, sp.Heaviside), (sp.tanh, sp.erf, sp.erfc, sp.atan)
_JUMPING = sp.floor, sp.ceiling, sp.frac, sp.Mod
# Stands for the order of exp(p).
_EXPONENTIAL = 1000.0


class Analysis:
    """The orders of expressions whose limits come from `system`: on paper, or at the values that `drop` sees."""

    def __init__(self, system: System, scale: Scale, drop: Drop | None = None) -> None:
        self._system, self._scale, self._drop = system, scale, drop
        self._norms = NormOrders(scale, lambda expr: self.scalar(expr), self._small_matrix)
        self._formulas = Cancellations(system, scale, drop, lambda node: self.matrix(node).whole.value)
        self.scalar, self.matrix = cache(self._scalar), self._norms.of
        # Forms whose mean is 0, or far below their spread; and sums that fall to the order of their error.
        self._centred: set[sp.Expr] = set()
        self._lost: set[sp.Expr] = set()
        self._forms: dict[sp.MatrixExpr, sp.Expr] = {}

    def accepted(self, expr: sp.Expr) -> Estimate:
        """The orders of `expr`, if its limit is worth stating. Noise about 0 may be stated as 0, with its order."""
        found = self.scalar(expr)
        if not (found.converges or self._is_centred(expr) or (found.concentrates and not self._is_lost(expr))):
            raise self._refusal(expr, expr)
        return found

    def _scalar(self, expr: sp.Expr) -> Estimate:
        if expr.is_Atom or expr.is_number:
            return Estimate(self._scale.of_leaf(expr))
        if isinstance(expr, Dot | Tr):
            matrix = as_row_times_column(expr)
            found = self._form(expr, matrix) if self._norms.is_small(matrix.rows) else self._trace(expr)
            if found.value == NEVER or expr not in self._scale.noisy:
                return found
            # The value that the norms give is only a bound, and here one that a few directions do not reach.
            noisy = self._scale.noisy[expr]
            return noisy if found.concentrates else largest([found, noisy])
        if isinstance(expr, LogDet):
            return self._logdet(expr)
        if isinstance(expr, Mean) and expr.law == NORMAL:
            return self.scalar(expr.integrand)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return reduce(Estimate.times, map(self.scalar, expr.args))
        if expr.is_Pow and expr.exp.is_Rational:
            if expr.exp < 0:
                self._require(expr.base, expr)
            return self.scalar(expr.base).power(float(expr.exp))
        if isinstance(expr, sp.Piecewise):
            for condition in expr.atoms(sp.Rel):
                self._require(condition.lhs - condition.rhs, expr)
            return largest(self.scalar(value) for value, _ in expr.args)
        if isinstance(expr, _HOMOGENEOUS):
            found = largest(map(self.scalar, expr.args))
            is_smooth = found.concentrates and len(expr.args) == 1
            return found if is_smooth else found._replace(error=found.gap)
        return self._function(expr)

    def _trace(self, expr: Tr) -> Estimate:
        norm, rows = self.matrix(expr.arg), self._scale.of_size(expr.arg.rows)
        found = largest([norm.bulk.shifted(rows), norm.whole])
        if norm.gaussian or norm.diagonal:
            # The p independent entries of a diagonal leave a fluctuation of order sqrt(p).
            own = norm.bulk.value + rows - 1
            spread = max(own + norm.diagonal / 2, norm.whole.value - 1 / 2)
            tails = self._scale.tails.shifted(found.value)
            found = largest([found, Estimate(NEVER, max(own, norm.whole.value - 1), spread), tails])
        return self._settled(expr, norm, found)

    def _form(self, expr: sp.Expr, matrix: sp.MatrixExpr) -> Estimate:
        self._forms.setdefault(matrix, expr)
        norm = self.matrix(matrix)
        if norm.whole.value == NEVER and frozenset() not in norm.parities:
            self._centred.add(expr)
            error = norm.whole.gap if self._scale.is_skewed else NEVER
            return norm.whole._replace(error=error).shifted(self._scale.readings.get(expr, 0.0))
        if self._drop and norm.whole.value == NEVER and self._system.limits.get(expr, 0) != 0:
            self._centred.add(expr)
        return norm.whole

    def _small_matrix(self, matrix: sp.MatrixExpr, norm: NormOrder) -> Estimate:
        """The entries of U' M V, where no dimension in between is small."""
        found, bound = norm.whole, norm.whole.value
        if norm.gaussian or norm.diagonal:
            error = bound - (1 / 2 if self._scale.is_skewed else 1)
            found = largest([found, Estimate(NEVER, error, bound - 1 / 2), self._scale.tails.shifted(bound)])
        if frozenset() not in norm.parities:
            return Estimate(NEVER, NEVER, found.gap + norm.slack)
        if matrix.shape == (1, 1):
            return self._settled(self._forms.get(matrix) or Tr(matrix), norm, found)
        return found._replace(value=bound + norm.parities[frozenset()])

    def _logdet(self, expr: LogDet) -> Estimate:
        norm, rows = self.matrix(expr.arg), self._scale.of_size(expr.arg.rows)
        bound = norm.whole if self._norms.is_small(expr.arg.rows) else norm.bulk
        if bound.value == NEVER or not (bound.concentrates and norm.whole.concentrates):
            raise NotComputable(f"{expr} has no deterministic equivalent: its matrix is singular, or stays random")
        own = largest([Estimate(NEVER, 0.0, norm.diagonal / 2), self._scale.tails.shifted(rows)])
        if not (norm.gaussian or norm.diagonal):
            own = Estimate(NEVER, 0.0 if has_hidden_rank(expr, self._system.algebra.finite) else NEVER)
        return largest([bound.shifted(rows - bound.value), own])

    def _settled(self, expr: sp.Expr, norm: NormOrder, bound: Estimate) -> Estimate:
        """A trace or a form has the order of its bound, unless its limit, or that of its leading terms, falls short."""
        value = min(bound.value + norm.parities.get(frozenset(), NEVER), self._formulas.order(expr))
        if min(value, norm.rest) > NEVER and self._formulas.order(Tr(norm.leading)) == NEVER:
            value = min(value, bound.value + norm.rest - norm.whole.value)
        value = min(value, self._formulas.against_noise(expr, bound.gap))
        found = bound._replace(value=value)
        return (
            found if found.concentrates else Estimate(value, found.error + norm.slack, found.fluctuation + norm.slack)
        )

    def _sum(self, expr: sp.Add) -> Estimate:
        terms = [self.scalar(term) for term in expr.args]
        found = largest(terms)
        if sum(term.value >= found.value - RESOLUTION for term in terms) < 2 or found.value == NEVER:
            return found
        value = min(found.value, self._formulas.order(expr))
        if self._formulas.falls_to_error(expr, found):
            self._lost.add(expr)
        return found._replace(value=value)

    def _function(self, expr: sp.Expr) -> Estimate:
        if not isinstance(expr, sp.Function | sp.Pow) or not all(isinstance(arg, sp.Expr) for arg in expr.args):
            if not expr.has(Tr, Dot, LogDet):
                return Estimate(0.0)
            raise NotComputable(f"there is no rule for the limit of {type(expr).__name__}, in {expr}")
        if expr.is_Pow:
            return self._exponential(expr.exp * sp.log(expr.base), expr)
        inner = largest(map(self.scalar, expr.args[:1] if isinstance(expr, _STEPS) else expr.args))
        argument = expr.args[0]
        if isinstance(expr, _JUMPING) and inner.gap > NEVER:
            raise NotComputable(f"{expr} has jumps, so its limit does not follow from that of {argument}")
        if isinstance(expr, _STEPS) or (isinstance(expr, _SATURATING) and not inner.converges):
            self._require(argument, expr)
            return inner.through(0.0, -inner.value, inner.value) if inner.value > NEVER else Estimate(0.0)
        if isinstance(expr, sp.exp):
            return self._exponential(argument, expr)
        if isinstance(expr, sp.log | sp.arg | sp.loggamma):
            self._require(argument, expr)
            grows = max(inner.value, 0) if isinstance(expr, sp.loggamma) else 0.0
            found = inner.through(grows, grows - inner.value, inner.value) if inner.value > NEVER else Estimate(0.0)
        else:
            for each in expr.args:
                self._require_convergence(each, expr)
            # Near 0 an odd function is as small as its argument.
            vanishes = len(expr.args) == 1 and inner.value < 0 and expr.func(0) == 0
            found = inner.through(inner.value if vanishes else 0.0, 0.0, 0.0)
        return found._replace(value=min(found.value, self._formulas.order(expr)))

    def _exponential(self, exponent: sp.Expr, expr: sp.Expr) -> Estimate:
        """The gap of the exponent is the relative gap of the power."""
        self._require_convergence(exponent, expr)
        inner, limit = self.scalar(exponent), self._system.limits.get(exponent, exponent)
        order = 0.0
        if inner.value > RESOLUTION and self._scale.base is None:
            order = _EXPONENTIAL if limit.is_positive else -_EXPONENTIAL if limit.is_negative else 0.0
        return inner.through(order, order, 0.0)

    def _require(self, part: sp.Expr, whole: sp.Expr) -> None:
        """`whole` is singular where `part` is 0, so `part` must stay away from there."""
        if not self.scalar(part).concentrates:
            raise self._refusal(part, whole)

    def _require_convergence(self, part: sp.Expr, whole: sp.Expr) -> None:
        found = self.scalar(part)
        # At a given p, a constant factor counts as a small power of it.
        if found.converges or (self._scale.base and found.concentrates and found.gap <= RESOLUTION):
            return
        raise self._refusal(part, whole)

    def _is_centred(self, expr: sp.Expr) -> bool:
        random = [arg for arg in expr.args if not self.scalar(arg).concentrates] if expr.is_Add or expr.is_Mul else []
        if len(random) == (len(expr.args) if expr.is_Add else 1):
            return all(map(self._is_centred, random))
        return expr in self._centred

    def _is_lost(self, expr: sp.Expr) -> bool:
        """A bound on an error is no reason to refuse a small denominator, so a near cancellation counts only on top."""
        if expr.is_Pow:
            return bool(expr.exp.is_positive) and self._is_lost(expr.base)
        if expr.is_Add and expr not in self._lost:
            return any(self._is_lost(term) and not self.scalar(term).converges for term in expr.args)
        return expr in self._lost or ((expr.is_Mul or isinstance(expr, sp.Abs)) and any(map(self._is_lost, expr.args)))

    def _cause(self, expr: sp.Expr) -> sp.Expr:
        """The innermost part that does not concentrate."""
        if isinstance(expr, Tr | Dot | LogDet) or expr in self._lost:
            return expr
        parts = [arg for arg in expr.args if isinstance(arg, sp.Expr)]
        failing = [part for part in parts if not self.scalar(part).concentrates or self._is_lost(part)]
        worst = max(failing, key=lambda part: self.scalar(part).gap, default=None)
        is_own = worst is None or (expr.is_Add and self.scalar(worst).gap < self.scalar(expr).gap)
        return expr if is_own else self._cause(worst)

    def _refusal(self, part: sp.Expr, whole: sp.Expr) -> NotComputable:
        cause, found = self._cause(part), self.scalar(part)
        at_values, gap = self._drop is not None, self.scalar(cause).gap
        if found.concentrates and cause not in self._lost:
            return refusals.does_not_converge(part, whole, found.gap, at_values)
        is_form = isinstance(cause, Dot | Tr) and self._norms.is_small(as_row_times_column(cause).rows)
        is_form = is_form or cause in self._scale.noisy
        return (refusals.does_not_concentrate if is_form else refusals.cancels)(cause, whole, gap, at_values)
