"""Why a `whole` expression has no deterministic equivalent: the `part` at fault, its `gap`, and what to do instead."""

import sympy as sp

from ...core.errors import NotComputable
from ...core.parse import shorten
from ..orders import as_order

_OTHERWISE = "rs.expectation and rs.variance give the exact moments of a polynomial, and rs.draw simulates anything"


def does_not_concentrate(part: sp.Expr, whole: sp.Expr, gap: float, at_values: bool) -> NotComputable:
    return NotComputable(
        f"{shorten(part)} does not concentrate{_where(at_values)}: it fluctuates by {as_order(gap)}, as much as its "
        f"limit or more{_within(part, whole)}. For a mean over a new point x, such as a test error, write "
        "rs.mean_over(expression, x). On paper a fixed vector has a norm of order 1, so write sqrt(p)*v for one whose "
        f"entries are of order 1. {_OTHERWISE}"
    )


def cancels(part: sp.Expr, whole: sp.Expr, gap: float, at_values: bool) -> NotComputable:
    return NotComputable(
        f"the leading order of {shorten(part)} cancels{_where(at_values)}. What is left is no larger than its error "
        f"and its fluctuation, which are {as_order(gap)}{_within(part, whole)}. rs.fluctuations gives the "
        f"mean and the variance of what is left. {_OTHERWISE}"
    )


def does_not_converge(part: sp.Expr, whole: sp.Expr, gap: float, at_values: bool) -> NotComputable:
    return NotComputable(
        f"{shorten(part)} stays within {as_order(gap)} of its limit{_where(at_values)}, but does not converge to it"
        f"{_within(part, whole)}. Ask for that part alone, or normalise it"
    )


def _where(at_values: bool) -> str:
    return " at these values" if at_values else ""


def _within(part: sp.Expr, whole: sp.Expr) -> str:
    return "" if part == whole else f", so {shorten(whole)} has no deterministic equivalent"
