"""What the formula of a limit shows, and norms cannot: that it vanishes, or lies below the order of its terms."""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.reality import is_nonnegative
from ...core.scalars import Dot, LogDet, ScalarNode
from ..algebra.coefficients import Coefficient
from ..orders import NEVER, RESOLUTION, Estimate, order
from .letters import Fixed, Trace
from .scale import Scale
from .system import System
from .tidy import MOST_LEAVES, size

# At given values, the number of orders by which a formula lies below the given terms, or else below its own.
# It is infinite if the formula vanishes there, and minus infinity if that is not known.
Drop = Callable[[sp.Expr, tuple[sp.Expr, ...]], float]
# A sum has cancelled once it has lost this share of the orders between its terms and their error.
_LOST = 0.75


def all_cancels(formula: sp.Expr, terms: tuple[sp.Expr, ...]) -> float:
    """The worst that values can do: every random part has the limit 0."""
    return -NEVER


class Cancellations:
    """The limits in `system`. Without `drop`, only what cancels on paper is seen. `norm` orders a fixed matrix."""

    def __init__(self, system: System, scale: Scale, drop: Drop | None, norm: Callable[[sp.MatrixExpr], float]) -> None:
        self._system, self._scale, self._drop, self._norm = system, scale, drop, norm

    def falls_to_error(self, expr: sp.Add, terms: Estimate) -> bool:
        """Whether the values bring a sum, whose terms have these orders, down to the order of its error."""
        limits = self._system.limits
        if not self._drop or terms.gap == NEVER or expr not in limits or _is_increment(expr):
            return False
        drop = self._drop(limits[expr], tuple(limits.get(term, term) for term in expr.args))
        # The log det of a Wishart matrix is p log n, but its error is that of a term of order p.
        if expr.has(LogDet) and (absolute := self._drop(limits[expr], (sp.S.One,))) > NEVER:
            drop = min(drop, terms.value + absolute)
        return drop > _LOST * (terms.value - terms.gap)

    def order(self, expr: sp.Expr) -> float:
        """The order of the limit of `expr`, where that vanishes or has a closed form; otherwise infinite."""
        system = self._system
        if self._drop is all_cancels and not is_random(expr):
            return -NEVER  # a fixed factor of 0 would hide the noise beside it
        if (limit := self._limits(expr).get(expr, expr if expr.is_Atom else None)) is None:
            return -NEVER
        if self._drop and self._drop(limit, ()) == -NEVER:
            return NEVER
        if self._drop and any(isinstance(node, sp.Inverse) and is_random(node) for node in nodes(expr)):
            # A residual is small where the noise is, and so is its error, which the norms do not show.
            return -NEVER
        if system.is_closed(limit) and system.is_within_reach(limit, MOST_LEAVES):
            limit = system.unfolded(limit)
        if size(limit) > MOST_LEAVES:
            return -NEVER
        try:
            return float(order(in_lowest_terms(limit), rule=self._leaf_order, generic=True))
        except NotComputable:
            return -NEVER

    def against_noise(self, expr: sp.Expr, gap: float) -> float:
        """At the values, the order of a form of either sign whose `gap` does not vanish; else infinite.

        A long vector may be nearly orthogonal to the other one. That makes the limit small, and leaves the noise.
        """
        base, limit = self._scale.base, self._system.limits.get(expr)
        if not (self._drop and base and isinstance(expr, Dot)) or limit is None or gap < -RESOLUTION:
            return -NEVER
        if is_nonnegative(expr):
            return -NEVER
        # On the way from a smaller size to the base, the limit may grow as its bound does.
        return gap - self._drop(limit, (sp.Float(base**gap),)) + self._scale.shortfall * (gap + 1 / 2)

    def _leaf_order(self, formula: sp.Expr) -> float | None:
        """Of a number, a parameter or a trace of fixed matrices. An unknown or a function has none."""
        meaning = self._system.algebra.meanings.get(formula)
        if formula.is_number or (formula.is_Symbol and not formula.is_Dummy):
            return self._scale.of_leaf(formula)
        if isinstance(meaning, Trace) and all(isinstance(letter.base, Fixed) for letter in meaning.word):
            orders = [self._norm(x.base.node) * float(x.power) for x in meaning.word]
            bound = NEVER if NEVER in orders else sum(orders) + self._scale.of_size(meaning.word[0].rows)
            return min(bound, -self._drop(formula, (sp.S.One,))) if self._drop else bound
        if not (formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Rational)):
            raise NotComputable(f"{formula} is no closed form")
        return None

    def _limits(self, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """The limits that are known. That of `expr` is derived, unless the values are being looked at."""
        if self._drop is None:
            self._system.scalar(expr)
        return self._system.limits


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


@lru_cache(maxsize=1 << 10)
def in_lowest_terms(formula: sp.Expr) -> sp.Expr:
    """As a rational function of its symbols, traces and forms."""
    names = {node: sp.Dummy() for node in nodes(formula) if isinstance(node, ScalarNode)}
    return Coefficient.of(formula.xreplace(names)).expr().xreplace({name: node for node, name in names.items()})
