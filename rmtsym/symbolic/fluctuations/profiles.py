"""Scalars with a variance profile as smooth functions of traces and log dets, and those as pencils; or a refusal."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import NotComputable
from ...core.parse import shorten
from ...core.scalars import LogDet, Tr
from ..dyson.thin import has_thin
from ..profiles.pencil import ProfilePencil, pencil_of
from ..rewrite.entrywise import Rewriting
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


def has_weights_alone(sources: Sequence[sp.Expr]) -> bool:
    """Whether they hold fixed weights on random entries, and no mask or random diagonal part."""
    whole = sp.Tuple(*sources)
    products = [node for node in whole.atoms(Hadamard, DiagonalPart) if is_random(node)]
    has_mask = any(getattr(node, "is_mask", False) for node in nodes(whole))
    are_weights = all(isinstance(node, Hadamard) and sum(map(is_random, node.args)) == 1 for node in products)
    return bool(products) and are_weights and not has_mask


def check_profiles(rewriting: Rewriting) -> None:
    """A stand-in for a random matrix has its first order alone, so the `rewriting` must be exact."""
    finite = rewriting.sizes.scale.finite
    if not rewriting.is_exact:
        check_known(rewriting.sources)
    for node in elementary(sp.Tuple(*rewriting.plain)):
        if not isinstance(node, Tr | LogDet) or has_thin(node, finite):
            raise NotComputable(
                f"beside a variance profile, no fluctuation is derived for {shorten(node)}, which is a form or holds "
                f"a term of finite rank. In a trace or a log det, give a fixed term as one full matrix. {SIMULATE}"
            )
        if any(map(is_random, coefficients(node.arg))):
            raise NotComputable(
                f"beside a variance profile, no fluctuation is derived for {shorten(node)}, which has a random scalar "
                f"inside its matrix. {SIMULATE}"
            )
        for pencil in signed_pencils(node, finite):
            check_known([edge.noise.source for edge in pencil.edges])
            check_edges(len(pencil.edges))
            outside = (edge.noise.source for edge in pencil.edges if not any(edge in loop for loop in pencil.loops))
            check_degrees({source: (ensemble_of(source), degree) for source, degree in Counter(outside).items()})


def elementary(expr: sp.Basic) -> list[sp.Expr]:
    return [node for node in sp.ordered(expr.atoms(*ELEMENTARY)) if is_random(node)]


def signed_pencils(node: sp.Expr, finite: frozenset[sp.Expr]) -> Counter[ProfilePencil]:
    """The determinant of a pencil holds those of its inner inverses, which a log det must lose again."""
    if isinstance(node, Tr):
        return Counter([pencil_of(node.arg, finite)])

    def of_log_det(matrix: sp.MatrixExpr) -> Counter[ProfilePencil]:
        found = Counter([pencil := pencil_of(sp.Inverse(matrix), finite)])
        for inner in [*pencil.inverses.values()][:-1]:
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
