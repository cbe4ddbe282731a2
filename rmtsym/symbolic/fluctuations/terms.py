"""The centres, biases and covariances of the scalars of a scope, as short formulas of one system."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import sympy as sp

from ...core.checks import is_random
from ...core.memory import without_gc
from ...core.scalars import LogDet, Tr
from ..dyson.finite_rank import is_large
from ..dyson.large_sizes import at_large_sizes
from ..dyson.system import System
from ..dyson.tidy import lowest, slope_of, tidy_logs
from .conjugates import conjugated
from .expansion import Expansion
from .scope import Scope
from .shortening import short
from .smoothness import vanishes

Kind = Literal["centre", "bias", "mean", "covariance", "product", "primitives"]


class Term(NamedTuple):
    """Of the scalar numbered `first`. A covariance conjugates the `second`, and a product does not.

    That of "primitives" is the product with log det M in place of each tr M^-1.
    """

    kind: Kind
    first: int
    second: int = 0


class Derived(NamedTuple):
    """What the kurtosis adds is a summand of its own. `linear` is that of `Cumulants`."""

    system: System
    summands: list[list[sp.Expr]]
    linear: set[object]

    @property
    def results(self) -> list[sp.Expr]:
        return [sp.Add(*parts) for parts in self.summands]


def _differ(system: System, first: sp.Expr, second: sp.Expr) -> bool:
    return first != second and lowest(tidy_logs(system.unfolded(first - second), ())) != 0


@without_gc()
def derive(scope: Scope, terms: Sequence[Term], rounded: bool = True) -> Derived:
    """If `rounded`, a centre in closed form has n for n - 1, as the equivalent has."""
    rounded &= any(term.kind in ("centre", "bias") for term in terms)
    centres = at_large_sizes(scope.system, scope.exprs, scope.estimates) if rounded else scope.limits
    if all(term.kind == "centre" for term in terms):
        return Derived(scope.system, [[centres[term.first]] for term in terms], set())
    expansion = Expansion(scope.exprs, scope.finite)
    system = expansion.system

    @cache
    def formula(k: int, bar: bool, has_minor: bool = False) -> sp.Expr:
        turn = conjugated if bar and not scope.are_real[k] else sp.S
        return expansion.formula(turn(scope.exprs[k]), [] if has_minor else [*map(turn, scope.minor[k])])

    def is_form(k: int) -> bool:
        """Then its covariance with a trace is of order 1/p, and so is that with the minor forms of the trace."""
        return not any(is_large(node, scope.finite) and is_random(node) for node in scope.exprs[k].atoms(Tr, LogDet))

    def noise(kind: str, first: int, second: int) -> sp.Expr:
        if kind == "primitives":
            logs = (scope.exprs[k].replace(Tr, lambda inverse: LogDet(inverse.arg)) for k in (first, second))
            return expansion.covariance(*(expansion.gradient(expansion.formula(log)) for log in logs))
        if kind in ("covariance", "product"):
            sides = formula(first, False, is_form(second)), formula(second, kind == "covariance", is_form(first))
            return expansion.covariance(*map(expansion.gradient, sides))
        return sp.S.Zero if kind == "centre" else expansion.bias(formula(first, False))

    noises = [noise(*term) for term in terms]
    limits = {term.first: formula(term.first, False) for term in terms if term.kind in ("centre", "mean")}
    expansion.close([*noises, *limits.values()])
    summands, marker = [], expansion.cumulants.marker
    for (kind, k, other), total in zip(terms, noises, strict=True):
        total = system.unfolded(total, [marker])
        parts = [short(system, part) for part in (total.xreplace({marker: sp.S.Zero}), slope_of(total, marker))]
        if kind == "covariance" and k == other and parts[0] == 0 and is_random(scope.exprs[k]):
            raise vanishes(scope.exprs[k])
        is_rounded = kind in ("centre", "bias") and _differ(scope.system, centres[k], scope.limits[k])
        if kind in ("centre", "mean") and not is_rounded:
            parts.append(limits[k])
        elif is_rounded:
            (centre,) = at_large_sizes(system, [scope.exprs[k]], [scope.estimates[k]])
            parts.append(centre if kind == "centre" else system.scalar(scope.exprs[k]) - centre)
        summands.append(parts)
    return Derived(system, summands, expansion.cumulants.linear)
