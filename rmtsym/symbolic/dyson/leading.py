"""From the user's scalars to those whose limits are taken, each with its orders; or a refusal."""

import math
from collections.abc import Sequence

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.memory import without_gc
from ..orders import NEVER, RESOLUTION, Estimate
from .analysis import Analysis
from .cancellation import in_lowest_terms
from .finite_rank import has_hidden_rank, is_large, with_corrections, with_cuts
from .new_point import without_new_points
from .scale import Scale
from .sizes import finite_sizes
from .system import System
from .thin import bulk
from .universality import check_scalars


@without_gc()
def leading_order(sources: Sequence[sp.Expr]) -> tuple[System, list[sp.Expr], list[Estimate]]:
    """The system of `sources`, the same scalars as they enter it, and their orders."""
    finite = finite_sizes(sources)
    check_scalars(sources, Scale(sources).finite)
    exprs = [with_visible_ranks(without_new_points(source), finite) for source in sources]
    system = System(finite)
    for expr in exprs:
        system.scalar(expr)
    analysis = Analysis(system, Scale([*sources, *exprs]))
    return system, exprs, [analysis.accepted(expr) for expr in exprs]


def with_visible_ranks(expr: sp.Expr, finite: frozenset[sp.Expr]) -> sp.Expr:
    """A term of finite rank inside a trace or a log det is kept, unless it vanishes in the limit beside the bulk."""
    cut = with_cuts(expr, finite)
    hidden = {node for node in nodes(cut) if has_hidden_rank(node, finite)}
    if cut == expr and not hidden:
        return expr
    plain = with_corrections(cut, finite, lambda node: node in hidden and not is_random(node))
    converges, large = gap_of(plain) < -RESOLUTION, [node for node in nodes(cut) if is_large(node, finite)]
    if converges and len(large) == 1 and not bulk(large[0].arg, finite).is_ZeroMatrix:
        return plain
    corrected = with_corrections(cut, finite, lambda _: True) if hidden else cut
    # Where the same bulk stands twice, it cancels draw by draw, and its error with it.
    corrected = min(corrected, in_lowest_terms(corrected), key=gap_of)
    return plain if converges and gap_of(plain) <= gap_of(corrected) else corrected


def gap_of(expr: sp.Expr) -> float:
    """The order of the error, from the norms alone."""
    scale = Scale([expr])
    try:
        return Analysis(System(scale.finite), scale, drop=lambda *_: NEVER).scalar(expr).gap
    except NotComputable:
        return math.inf
