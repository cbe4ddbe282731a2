"""The user's scalars as smooth functions of traces, forms and log dets; or a refusal."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import product

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.checks import is_random, nodes
from ...core.ensembles import Columns, Diagonal, Gram, RandomMatrix, Unlabelled
from ...core.errors import NotComputable
from ...core.haar import Isometry
from ...core.independent import Entries
from ...core.parse import shorten
from ...core.reality import is_real
from ...core.scalars import Dot, Tr
from ...core.variables import DiagonalFunction
from ..dyson.analysis import Analysis
from ..dyson.finite_rank import as_row_times_column, flattened, with_cuts
from ..dyson.leading import gap_of, with_visible_ranks
from ..dyson.scale import Scale
from ..dyson.sizes import finite_sizes
from ..dyson.system import System
from .new_points import without_points
from .restating import restated
from .smoothness import SIMULATE, check_linear, has_cut, holds_products

_RATIONAL = sp.MatAdd, sp.MatMul, sp.MatPow, sp.Transpose, sp.Adjoint, DiagonalFunction, Embedding


class Scope:
    """`exprs` are the `sources` as their equivalents take them, and `system` has their `limits`.

    The forms in `minor` were taken out of a larger trace, beside which their noise does not count. `ranks` are
    further sizes that do not grow.
    """

    def __init__(self, sources: Sequence[sp.Expr], ranks: frozenset[sp.Expr] = frozenset()) -> None:
        self.finite, self.are_real = finite_sizes(sources) | ranks, [*map(is_real, sources)]
        # A matrix may be restated only if every scalar allows it.
        plain = list(restated(sp.Tuple(*sources)))
        check_known(plain)
        plain = [without_points(source) for source in plain]
        exprs = [with_visible_ranks(expr, self.finite) for expr in plain]
        self.minor = [self._minor(*pair) for pair in zip(plain, exprs, strict=True)]
        self.system = System(self.finite)
        scale = Scale([*sources, *exprs])
        scale.finite |= ranks
        self._analysis = Analysis(self.system, scale)
        self.exprs = [self._multiplied_out(expr) for expr in exprs]
        self.limits = [self.system.scalar(expr) for expr in self.exprs]
        for expr in self.exprs:
            check_linear(self._analysis, expr, scale.finite)
        self.estimates = [self._analysis.scalar(expr) for expr in self.exprs]

    def beside(self, other: "Scope", change: Callable[[sp.Expr], sp.Expr]) -> "Scope":
        """With the scalars of `other` too, each under `change`. Those have no limits here, only covariances."""
        both = copy(self)
        both.finite, both.exprs = self.finite | other.finite, [*self.exprs, *map(change, other.exprs)]
        both.minor = [*self.minor, *(frozenset(map(change, forms)) for forms in other.minor)]
        both.are_real = [*self.are_real, *[False] * len(other.exprs)]
        return both

    def _minor(self, plain: sp.Expr, expr: sp.Expr) -> frozenset[sp.Expr]:
        cut = with_cuts(plain, self.finite)
        if cut == expr or gap_of(expr) < gap_of(cut):
            return frozenset()
        small = (node for node in expr.atoms(Tr, Dot) if isinstance(node, Dot) or node.arg.rows in self.finite)
        return frozenset(small) - cut.atoms(Tr, Dot)

    def _multiplied_out(self, expr: sp.Expr) -> sp.Expr:
        """In a form that does not concentrate, a product of two noises may lead. So each product is brought out."""
        rule = {}
        for form in sp.ordered(expr.atoms(Tr, Dot)):
            if holds_products(form, self.finite) and not self._analysis.scalar(form).concentrates:
                terms = self._terms(as_row_times_column(form))
                rule[form] = sp.Add(*(with_cuts(Tr(term), self.finite) for term in terms))
        return expr.xreplace(rule)

    def _terms(self, matrix: sp.MatrixExpr) -> list[sp.MatrixExpr]:
        if isinstance(matrix, RandomMatrix) or not has_cut(matrix, self.finite):
            return [matrix]
        if isinstance(matrix, sp.MatAdd):
            return [term for arg in matrix.args for term in self._terms(arg)]
        if isinstance(matrix, sp.Transpose):
            return [term.T for term in self._terms(matrix.arg)]
        is_power = isinstance(matrix, sp.MatPow)
        scale, factors = (sp.S.One, [matrix.base] * int(matrix.exp)) if is_power else flattened(matrix)
        return [sp.MatMul(scale, *chosen) for chosen in product(*map(self._terms, factors))]


def check_known(exprs: Sequence[sp.Basic], also: tuple[type, ...] = ()) -> None:
    """Another ensemble, or another operation on a random matrix, may have the right first order but not the second.

    The caller `also` knows the nodes of these kinds.
    """
    others = (node for node in nodes(sp.Tuple(*exprs)) if not isinstance(node, also))
    for node in sorted(others, key=lambda node: isinstance(node, RandomMatrix)):
        if isinstance(node, RandomMatrix):
            _check_ensemble(node)
        elif node.is_Matrix and not isinstance(node, _RATIONAL) and is_random(node):
            raise NotComputable(
                f"no fluctuation is known for {shorten(node)}, which is not built from its random matrices by sums, "
                f"products, transposes and inverses. {SIMULATE}"
            )


def _check_ensemble(node: RandomMatrix) -> None:
    law = node.ensemble
    if isinstance(law, Isometry):
        remedy = "One column is derived, and so is the projection U*U.adjoint() on several"
        raise node.refusal("fluctuation", f"{remedy}. {SIMULATE}")
    if isinstance(law, Entries) and not law.has_moment(4):
        raise NotComputable(
            f"the entries of {node}, from {law.law}, have no moment of order 4, so the largest of them set the "
            f"fluctuations, which are not normal. {SIMULATE}"
        )
    if isinstance(law, Unlabelled):
        raise node.without_class()
    if not isinstance(law, Columns | Gram | Entries | Diagonal):
        raise node.refusal("fluctuation", SIMULATE)
