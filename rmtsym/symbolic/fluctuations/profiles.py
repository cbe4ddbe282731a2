"""Scalars with a profile, a graph or a mask as smooth functions of traces, forms and log dets; or a refusal."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import Diagonal, ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import NotComputable
from ...core.independent import BernoulliMatrix
from ...core.parse import shorten
from ...core.scalars import LogDet, Tr
from ..dyson.finite_rank import as_row_times_column, with_corrections, with_cuts
from ..profiles.pencil import ProfilePencil, pencil_of
from ..rewrite.entrywise import Rewriting
from ..rewrite.independent import Independent
from .conjugates import analytic
from .cumulants import check_degrees
from .expansion import partial_slope
from .scope import check_known
from .smoothness import ELEMENTARY, SIMULATE, coefficients, vanishes
from .statistic import check_edges


class Slopes(NamedTuple):
    """The derivatives of a scalar in its traces and log dets."""

    gradient: dict[sp.Expr, sp.Expr]
    curvature: dict[tuple[sp.Expr, sp.Expr], sp.Expr]


def independent(sources: Sequence[sp.Expr], finite: frozenset[sp.Expr] = frozenset()) -> Independent:
    """The sources in matrices of independent entries. `finite` holds further dimensions that do not grow."""
    check_known(sources, also=(Hadamard, DiagonalPart, BernoulliMatrix))
    for matrix in (node for node in nodes(sp.Tuple(*sources)) if node.is_Matrix):
        for scalar in filter(is_random, coefficients(matrix)):
            raise NotComputable(
                f"beside a profile, a graph or a mask, no fluctuation is derived for {shorten(matrix)}, which has the "
                f"random scalar {shorten(scalar)} inside it. {SIMULATE}"
            )
    exact = Independent(rough := Rewriting(sources, finite))
    for node in nodes(sp.Tuple(*rough.plain)):
        if isinstance(ensemble_of(node), Diagonal):
            raise NotComputable(
                f"beside a profile, a graph or a mask, no fluctuation is derived for the random diagonal {node}, whose "
                f"entries are as large as the rest of their matrix. Give it as a fixed matrix. {SIMULATE}"
            )
    return exact


def in_forms(expr: sp.Expr, finite: frozenset[sp.Expr]) -> sp.Expr:
    """With the terms of finite rank in each trace as forms."""
    return with_corrections(with_cuts(expr, finite), finite, lambda node: isinstance(node, Tr))


def check_pencil(pencil: ProfilePencil, exact: Independent) -> None:
    check_edges(len({edge[:2] for edge in pencil.edges}))
    inside = {edge[:2] for loop in pencil.loops for edge in loop}
    outside = {
        (edge[:2], factor.source)
        for edge in pencil.edges
        for factor in exact.letters.get(edge.noise.source, [edge.noise])
        if edge[:2] not in inside
    }
    degrees = Counter(source for _, source in outside)
    check_degrees({source: (ensemble_of(source), degree) for source, degree in degrees.items()})


def elementary(expr: sp.Basic) -> list[sp.Expr]:
    return [node for node in sp.ordered(expr.atoms(*ELEMENTARY)) if is_random(node)]


def signed_matrices(node: sp.Expr, finite: frozenset[sp.Expr]) -> Counter[sp.MatrixExpr]:
    """Those whose pencils make up `node`. The determinant of a pencil holds those of its inner inverses too."""
    if not isinstance(node, LogDet):
        return Counter([as_row_times_column(node)])

    def of_log_det(matrix: sp.MatrixExpr) -> Counter[sp.MatrixExpr]:
        found = Counter([sp.Inverse(matrix)])
        for inner in [*pencil_of(sp.Inverse(matrix), finite).inverses.values()][:-1]:
            found.subtract(of_log_det(inner))
        return found

    return of_log_det(node.arg)


def slopes_of(expr: sp.Expr) -> Slopes:
    written = analytic(expr)
    symbols = {node: sp.Dummy() for node in elementary(written)}
    back = {symbol: node for node, symbol in symbols.items()}

    def gradient(formula: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        return {node: slope for node, symbol in symbols.items() if (slope := partial_slope(formula, symbol)) != 0}

    first = gradient(written.xreplace(symbols))
    if is_random(expr) and not first:
        raise vanishes(expr)
    second = {(x, y): slope.xreplace(back) for x in first for y, slope in gradient(first[x]).items()}
    return Slopes({x: slope.xreplace(back) for x, slope in first.items()}, second)
