"""Orders of magnitude, as exponents of the dimension p and up to logarithms.

`order` gives that of a scalar. An `Estimate` adds those of its error and its fluctuation, where it is random.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import sympy as sp

from ..core.bounds import OfOrder
from ..core.classes import SampleSize, p
from ..core.errors import NotComputable
from ..core.scalars import Dot, Tr

NEVER = -math.inf
# Orders come in halves, or in quarters under a root. One that is read from a number is counted as the nearest of these.
RESOLUTION = 0.2
# The number of points, which grows like p.
n = sp.Symbol("n", positive=True, integer=True)


def order(
    expr: sp.Expr,
    known: Mapping[sp.Expr, sp.Expr] | None = None,
    rule: Callable[[sp.Expr], sp.Expr | float | None] | None = None,
    generic: bool = False,
) -> sp.Expr:
    """An exponent of p that bounds a scalar. It is -oo for 0.

    A part has the order in `known`, or else the one that `rule` gives it, if any. Otherwise p and n are of order p, and
    other symbols, vectors and matrices of order 1. If the symbols are `generic`, no sum cancels, so any sum may divide.
    """

    def of(node: sp.Expr) -> sp.Expr:
        if known and node in known:
            return sp.S(known[node])
        if rule and (found := rule(node)) is not None:
            return sp.S(found)
        if isinstance(node, SampleSize):
            return node.growth
        if node.is_Atom:
            return -sp.oo if node == 0 else sp.Integer(node in (p, n))
        if isinstance(node, Tr):
            return of(node.arg.rows)
        if isinstance(node, Dot | sp.log):
            return sp.S.Zero
        if isinstance(node, sp.Add | sp.Abs | OfOrder):
            return max(map(of, node.args))
        if node.is_Mul:
            return sp.Add(*map(of, node.args))
        if node.is_Pow and node.exp.is_Number:
            base = of(node.base)
            if node.exp > 0 or (base.is_finite and (generic or node.base.is_Atom or node.base.is_positive)):
                return node.exp * base
        elif isinstance(node, sp.Pow | sp.Function | sp.Max | sp.Min):
            if max(map(of, node.args)) <= 0:
                return sp.S.Zero
            raise NotComputable(f"the argument of {node.func.__name__} grows with p, in {node}; divide it by p")
        raise NotComputable(f"the order of {node} is not known")

    return of(expr)


def leading_terms(expr: sp.Expr, order: Callable[[sp.Expr], sp.Expr] = order) -> sp.Expr:
    """The terms of the highest order."""
    terms = {term: order(term) for term in sp.Add.make_args(sp.expand_mul(expr))}
    top = max(terms.values())
    return sp.Add(*(term for term, exponent in terms.items() if exponent == top))


class Estimate(NamedTuple):
    """The orders of a limit, of the mean less that limit, and of the spread about that mean."""

    value: float
    error: float = NEVER
    fluctuation: float = NEVER

    @property
    def gap(self) -> float:
        """The order of the distance between a draw and the limit."""
        return max(self.error, self.fluctuation)

    @property
    def concentrates(self) -> bool:
        """Whether the gap is small against the value."""
        return self.gap == NEVER or self.gap < self.value - RESOLUTION

    @property
    def converges(self) -> bool:
        """Whether the gap tends to 0."""
        return self.gap < -RESOLUTION

    def times(self, other: "Estimate") -> "Estimate":
        # The product of two fluctuations has a mean: their covariance.
        both = self.gap + other.gap
        return Estimate(
            self.value + other.value,
            max(self.value + other.error, self.error + other.value, both),
            max(self.value + other.fluctuation, self.fluctuation + other.value, both),
        )

    def shifted(self, order: float) -> "Estimate":
        return Estimate(*(each + order for each in self))

    def through(self, value: float, slope: float, reach: float) -> "Estimate":
        """Of a smooth function, with these orders of its value, of its slope, and of the range where that holds."""
        return Estimate(value, slope + max(self.error, 2 * self.gap - reach), slope + self.fluctuation)

    def power(self, exponent: float) -> "Estimate":
        if self.value == NEVER or not self.concentrates:
            return Estimate(*(exponent * each if each > NEVER else NEVER for each in (self.value, self.gap, self.gap)))
        return self.through(exponent * self.value, (exponent - 1) * self.value, self.value)


def largest(estimates: Iterable[Estimate]) -> Estimate:
    """Of a sum in which nothing cancels."""
    return Estimate(*map(max, zip(Estimate(NEVER), *estimates, strict=True)))


def as_fraction(order: float) -> sp.Expr:
    return -sp.oo if order == NEVER else sp.Rational(round(4 * order), 4)


def as_order(order: float) -> sp.Expr:
    """O(p^order), to be shown."""
    return sp.S.Zero if order == NEVER else OfOrder(p ** as_fraction(order))
