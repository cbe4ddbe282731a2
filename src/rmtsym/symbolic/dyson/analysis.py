"""Whether a limit says anything: the orders of each value, of its error and of its fluctuation.

For M of norm 1, a trace is of order p, and its error and fluctuation are of order 1. A form between unit vectors is of
order 1, with an error of order 1/p and a fluctuation of order 1/sqrt(p). Sums, products and functions carry these
along. An expression is refused where the gap to its limit neither vanishes nor is small against that limit.
"""

from collections.abc import Callable
from functools import cache, reduce

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.scalars import Dot, LogDet, Tr
from ..coefficients import Coefficient
from ..normal_mean import NormalMean
from .finite_rank import as_row_times_column, has_hidden_rank
from .letters import Fixed, Trace
from .norms import Norm, Norms
from .orders import NEVER, RESOLUTION, Estimate, Scale, as_order, largest
from .shorten import is_within_reach
from .system import System
from .tidy import MOST_LEAVES, size

# f(s a) = s f(a) for s > 0.
_HOMOGENEOUS = sp.Abs, sp.re, sp.im, sp.conjugate, sp.Min, sp.Max
# Constant on either side of 0; and those that level off far from it.
_STEPS, _SATURATING = (sp.sign, sp.Heaviside), (sp.tanh, sp.erf, sp.erfc, sp.atan)
_JUMPING = sp.floor, sp.ceiling, sp.frac, sp.Mod
# Stands for the order of exp(p).
_EXPONENTIAL = 1000.0
# A sum has cancelled once it has lost this share of the orders between its terms and their error.
_LOST = 0.75


class Analysis:
    """The orders of expressions whose limits come from `system`.

    At given values, ``drop(formula, terms)`` is the number of orders by which a formula lies below those terms, or
    below its own: infinite if it vanishes there, and minus infinity if that is not known. Without `drop`, only what
    cancels on paper is seen.
    """

    def __init__(
        self, system: System, scale: Scale, drop: Callable[[sp.Expr, tuple[sp.Expr, ...]], float] | None = None
    ) -> None:
        self._system, self._scale, self._drop = system, scale, drop
        self._norms = Norms(scale, lambda expr: self.scalar(expr), self._small_matrix)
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
            return self._form(expr, matrix) if self._norms.is_small(matrix.rows) else self._trace(expr)
        if isinstance(expr, LogDet):
            return self._logdet(expr)
        if isinstance(expr, NormalMean):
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
            found = largest([found, Estimate(NEVER, max(own, norm.whole.value - 1), spread)])
        return self._settled(expr, norm, found)

    def _form(self, expr: sp.Expr, matrix: sp.MatrixExpr) -> Estimate:
        self._forms.setdefault(matrix, expr)
        norm = self.matrix(matrix)
        if norm.whole.value == NEVER and frozenset() not in norm.parities:
            self._centred.add(expr)
            return norm.whole._replace(error=NEVER)
        if self._drop and norm.whole.value == NEVER and self._system.limits.get(expr, 0) != 0:
            self._centred.add(expr)
        return norm.whole

    def _small_matrix(self, matrix: sp.MatrixExpr, norm: Norm) -> Estimate:
        """The entries of U' M V, where no dimension in between is small."""
        found, bound = norm.whole, norm.whole.value
        if norm.gaussian or norm.diagonal:
            found = largest([found, Estimate(NEVER, bound - 1, bound - 1 / 2)])
        if frozenset() not in norm.parities:
            return Estimate(NEVER, NEVER, found.gap + norm.slack)
        if matrix.shape == (1, 1):
            return self._settled(self._forms.get(matrix) or Tr(matrix), norm, found)
        return found

    def _logdet(self, expr: LogDet) -> Estimate:
        norm, rows = self.matrix(expr.arg), self._scale.of_size(expr.arg.rows)
        bound = norm.whole if self._norms.is_small(expr.arg.rows) else norm.bulk
        if bound.value == NEVER or not (bound.concentrates and norm.whole.concentrates):
            raise NotComputable(f"{expr} has no deterministic equivalent: its matrix is singular, or stays random")
        own = Estimate(NEVER, 0.0, norm.diagonal / 2)
        if not (norm.gaussian or norm.diagonal):
            own = Estimate(NEVER, 0.0 if has_hidden_rank(expr, self._system.algebra.finite) else NEVER)
        return largest([bound.shifted(rows - bound.value), own])

    def _settled(self, expr: sp.Expr, norm: Norm, bound: Estimate) -> Estimate:
        """A trace or a form has the order of its bound, unless its limit, or that of its leading terms, falls short."""
        value = min(bound.value, self._formula_order(expr))
        if min(value, norm.rest) > NEVER and self._formula_order(Tr(norm.leading)) == NEVER:
            value = min(value, bound.value + norm.rest - norm.whole.value)
        found = bound._replace(value=value)
        return (
            found if found.concentrates else Estimate(value, found.error + norm.slack, found.fluctuation + norm.slack)
        )

    def _limits(self, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """The limits that are known. That of `expr` is derived, unless the values are being looked at."""
        if self._drop is None:
            self._system.scalar(expr)
        return self._system.limits

    def _sum(self, expr: sp.Add) -> Estimate:
        terms = [self.scalar(term) for term in expr.args]
        found = largest(terms)
        if sum(term.value >= found.value - RESOLUTION for term in terms) < 2 or found.value == NEVER:
            return found
        value = min(found.value, self._formula_order(expr))
        if self._drop and found.gap > NEVER and expr in (limits := self._system.limits) and not _is_increment(expr):
            drop = self._drop(limits[expr], tuple(limits.get(term, term) for term in expr.args))
            # The log det of a Wishart matrix is p log n, but its error is that of a term of order p.
            if expr.has(LogDet) and (absolute := self._drop(limits[expr], (sp.S.One,))) > NEVER:
                drop = min(drop, found.value + absolute)
            if drop > _LOST * (found.value - found.gap):
                self._lost.add(expr)
        return found._replace(value=value)

    def _formula_order(self, expr: sp.Expr) -> float:
        """The order of the limit of `expr`, where that vanishes or has a closed form; otherwise infinite."""
        system = self._system
        if (limit := self._limits(expr).get(expr, expr if expr.is_Atom else None)) is None:
            return -NEVER
        if self._drop and self._drop(limit, ()) == -NEVER:
            return NEVER
        if self._drop and any(isinstance(node, sp.Inverse) and is_random(node) for node in nodes(expr)):
            # A residual is small where the noise is, and so is its error, which the norms do not show.
            return -NEVER
        if system.is_closed(limit) and is_within_reach(system, limit, MOST_LEAVES):
            limit = system.unfolded(limit)
        if size(limit) > MOST_LEAVES:
            return -NEVER
        return self._closed_order(_in_lowest_terms(limit))

    def _closed_order(self, formula: sp.Expr) -> float:
        meaning = self._system.algebra.meanings.get(formula)
        if formula.is_number or (formula.is_Symbol and not formula.is_Dummy):
            return self._scale.of_leaf(formula)
        if isinstance(meaning, Trace) and all(isinstance(letter.base, Fixed) for letter in meaning.word):
            orders = [self.matrix(x.base.node).whole.value * float(x.power) for x in meaning.word]  # type: ignore[attr-defined]
            bound = NEVER if NEVER in orders else sum(orders) + self._scale.of_size(meaning.word[0].rows)
            return min(bound, -self._drop(formula, (sp.S.One,))) if self._drop else bound
        if not (formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Rational)):
            return -NEVER
        orders = [self._closed_order(arg) for arg in formula.args[: 1 if formula.is_Pow else None]]
        if -NEVER in orders or (formula.is_Pow and orders[0] == NEVER and formula.exp < 0):
            return -NEVER
        return max(orders) if formula.is_Add else sum(orders) if formula.is_Mul else orders[0] * float(formula.exp)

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
        return found._replace(value=min(found.value, self._formula_order(expr)))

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
        where = " at these values" if self._drop else ""
        name, gap = _brief(cause), as_order(self.scalar(cause).gap)
        within = "" if cause == whole else f", so {_brief(whole)} has no deterministic equivalent"
        exact = "rs.expectation and rs.variance give the exact moments of a polynomial, and rs.draw simulates anything"
        if found.concentrates and cause not in self._lost:
            return NotComputable(
                f"{_brief(part)} stays within {as_order(found.gap)} of its limit{where}, but does not converge to it, "
                f"so {_brief(whole)} has no deterministic equivalent. Ask for that part alone, or normalise it"
            )
        if cause.is_Add or not isinstance(cause, Dot | Tr) or not self._norms.is_small(as_row_times_column(cause).rows):
            return NotComputable(
                f"the leading order of {name} cancels{where}. What is left is no larger than its error and its "
                f"fluctuation, which are {gap}{within}. {exact}"
            )
        return NotComputable(
            f"{name} does not concentrate{where}: it fluctuates by {gap}, as much as its limit or more{within}. "
            "For a mean over a new point x, such as a test error, write rs.mean_over(expression, x). A fixed vector "
            f"counts as one of norm O(1), so write sqrt(p)*v for one whose entries are O(1). {exact}"
        )


def _is_increment(expr: sp.Add) -> bool:
    """Whether `expr` is one statistic at two values of a parameter, or a log det with and without a term.

    The errors of the two cancel along with their values.
    """

    def outline(part: sp.Basic) -> object:
        if part.is_MatMul or (part.is_Mul and is_random(part)):
            factors = tuple(outline(arg) for arg in part.args if arg.is_Matrix or is_random(arg))
            return factors[0] if len(factors) == 1 else factors
        if isinstance(part, LogDet):
            return frozenset(map(outline, part.arg.args if part.arg.is_MatAdd else [part.arg]))
        if part.is_MatAdd:
            return "sum", frozenset(map(outline, part.args))
        return (type(part).__name__, *map(outline, part.args)) if is_random(part) else str(part)

    first, second, *others = map(outline, expr.args)
    is_nested = isinstance(first, frozenset) and isinstance(second, frozenset) and (first < second or second < first)
    return not others and (first == second or is_nested)


def _brief(expr: sp.Expr) -> str:
    text = str(expr)
    return text if len(text) <= 160 else f"{text[:110]} ... {text[-40:]}"


@cache
def _in_lowest_terms(formula: sp.Expr) -> sp.Expr:
    return Coefficient.of(formula).expr()
