"""Scalars with a profile, a graph or a mask as smooth functions of traces, forms and log dets; or a refusal."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.ensembles import Diagonal, ensemble_of
from ...core.entrywise import DiagonalPart, Hadamard
from ...core.errors import NotComputable
from ...core.independent import BernoulliMatrix
from ...core.parse import shorten
from ...core.scalars import LogDet, Tr
from ..dyson.finite_rank import as_row_times_column, has_hidden_rank, is_large, with_corrections, with_cuts
from ..dyson.scale import Scale
from ..dyson.thin import bulk, has_thin
from ..profiles.pencil import ProfilePencil, pencil_of
from ..rewrite.entrywise import Rewriting
from ..rewrite.independent import Independent, with_forms_as_factors
from ..rewrite.magnitudes import Magnitudes
from ..rewrite.masks import Provisos
from .conjugates import analytic
from .cumulants import check_degrees
from .expansion import partial_slope
from .scope import check_known
from .smoothness import ELEMENTARY, SIMULATE, coefficients, vanishes
from .statistic import check_edges

_MOST_PAIRS = 144


class Slopes(NamedTuple):
    """The derivatives of a scalar in its traces, forms and log dets."""

    gradient: dict[sp.Expr, sp.Expr]
    curvature: dict[tuple[sp.Expr, sp.Expr], sp.Expr]

    def without(self, minor: Collection[sp.Expr]) -> "Slopes":
        curvature = {pair: x for pair, x in self.curvature.items() if not any(node in minor for node in pair)}
        return Slopes({node: x for node, x in self.gradient.items() if node not in minor}, curvature)


class Lemma(sp.Expr):
    """What the terms of finite rank add to a log det. Beside it, that log det stands for its bulk."""

    is_commutative = True


class Expanded:
    """A scalar as `expr`, in which the terms of finite rank in each trace are forms; and its `slopes`.

    Inside an inverse or a log det, such a term has a noise of order p^(-1/2), and the `leading` slopes leave that out.
    It counts in a covariance with a form, and where the bulk cancels. In both cases one side `is_form`.
    """

    def __init__(self, scalar: sp.Expr, finite: frozenset[sp.Expr]) -> None:
        cut = with_cuts(scalar, finite)
        self.expr = with_corrections(cut, finite, lambda node: isinstance(node, Tr))
        gradient, curvature = slopes_of(self.expr)
        parts = {x: [x, Lemma(x)] if isinstance(x, LogDet) and has_thin(x, finite) else [x] for x in gradient}
        self.slopes = Slopes(
            {part: slope for x, slope in gradient.items() for part in parts[x]},
            {pair: slope for (x, y), slope in curvature.items() for pair in product(parts[x], parts[y])},
        )
        bulks = cut.xreplace({x: x.func(bulk(x.arg, finite)) for x in elementary(cut) if has_hidden_rank(x, finite)})
        self.is_form = not any(is_large(node, finite) for node in elementary(sp.expand(bulks, deep=False)))
        minor = {node for node in self.slopes.gradient if not (is_large(node, finite) or cut.has(node))}
        self.leading = self.slopes if self.is_form else self.slopes.without(minor)


def independent(sources: Sequence[sp.Expr], finite: frozenset[sp.Expr] = frozenset()) -> Independent:
    """The sources in matrices of independent entries. `finite` holds further dimensions that do not grow."""
    check_known(sources, also=(Hadamard, DiagonalPart, BernoulliMatrix))
    for matrix in (node for node in nodes(with_forms_as_factors(sp.Tuple(*sources))) if node.is_Matrix):
        for scalar in filter(is_random, coefficients(matrix)):
            raise NotComputable(
                f"beside a profile, a graph or a mask, no fluctuation is derived for {shorten(matrix)}, which has the "
                f"random scalar {shorten(scalar)} inside it. Only a form that multiplies a term of rank one is taken. "
                f"{SIMULATE}"
            )
    if not (rough := Rewriting(sources, finite)).is_needed:
        # A plain spike may stand in one list with a masked one.
        scale = Scale(sources)
        scale.finite, scale.sizes = scale.finite | finite, scale.sizes - finite
        rough.sizes, rough.provisos = Magnitudes(scale), Provisos()
    for node in nodes(sp.Tuple(*rough.plain)):
        if isinstance(ensemble_of(node), Diagonal):
            raise NotComputable(
                f"beside a profile, a graph or a mask, no fluctuation is derived for the random diagonal {node}, whose "
                f"entries are as large as the rest of their matrix. Give it as a fixed matrix. {SIMULATE}"
            )
    return Independent(rough)


def check_pencil(pencil: ProfilePencil, exact: Independent) -> None:
    check_edges(len({edge[:2] for edge in pencil.edges}))
    pairs = {(e[:2], f[:2]) for e, f in product(pencil.edges, repeat=2) if e.noise.pairs_with(f.noise)}
    if len(pairs) > _MOST_PAIRS:
        raise NotComputable(
            f"beside a profile, a graph or a mask, at most {_MOST_PAIRS} pairs of random factors are taken in one "
            f"trace, form or log det, as in the 12th power of a graph. This has {len(pairs)}. {SIMULATE}"
        )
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
