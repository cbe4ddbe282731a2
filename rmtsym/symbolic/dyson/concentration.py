"""Whether the eigenvalues of a matrix have a limit. They have none if the strength of a term stays random."""

from collections.abc import Iterable
from itertools import product

import sympy as sp

from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.parse import shorten
from ...core.scalars import Tr
from ..orders import NEVER, RESOLUTION, Estimate
from .analysis import Analysis
from .scale import Scale
from .structure import Structure
from .system import System


class Concentration:
    """The orders in p of the parts of `sources`. `finite` holds the dimensions that do not grow.

    A fixed vector has a norm of order 1, unless it is among the `long` ones, whose entries are of order 1.
    """

    def __init__(
        self, sources: list[sp.MatrixExpr], finite: frozenset[sp.Expr], long: Iterable[sp.MatrixExpr] = ()
    ) -> None:
        scale = Scale(sources)
        scale.finite, scale.readings = scale.finite | finite, dict.fromkeys(long, 1 / 2)
        self._analysis, self._finite = Analysis(System(finite), scale), finite

    def check_matrix(self, matrix: sp.MatrixExpr) -> None:
        """Each term of a sum must concentrate, or vanish against the bulk of that sum."""
        is_real = Structure().has_real_spectrum(matrix)
        for node in (matrix, *(node for node in nodes(matrix) if isinstance(node, sp.MatAdd))):
            if (bulk := self._analysis.matrix(node).bulk.value) == NEVER:
                continue
            for term in self._terms(node):
                norm = self._analysis.matrix(term)
                _require(norm.whole, bulk, term)
                # The eigenvalue of a b' is b'a, which can be mere noise however large the two vectors are.
                if not is_real and term.is_square and norm.bulk.value == NEVER and norm.whole.value > bulk + RESOLUTION:
                    _require(self._analysis.scalar(Tr(term)), bulk, term)

    def check_bulk(self, matrix: sp.MatrixExpr) -> None:
        if not self._analysis.matrix(matrix).bulk.concentrates:
            raise NotComputable(
                f"{shorten(matrix)} has a coefficient that stays random, so its spectrum has no limit. Give that "
                "coefficient a symbol, or simulate the matrix with rs.draw"
            )

    def check_vector(self, vector: sp.MatrixExpr) -> None:
        if not self._analysis.matrix(vector).whole.concentrates:
            raise NotComputable(f"{shorten(vector)} has a coefficient that stays random, so its overlap has no limit")

    def _terms(self, matrix: sp.MatrixExpr) -> list[sp.MatrixExpr]:
        """Sums of finite rank are multiplied out, which brings their vectors next to those of the other factors."""
        if isinstance(matrix, sp.MatAdd):
            return [term for arg in matrix.args for term in self._terms(arg)]
        if not isinstance(matrix, sp.MatMul):
            return [matrix]
        scale, factors = matrix.as_coeff_matrices()
        choices = (self._terms(factor) if self._is_thin(factor) else [factor] for factor in factors)
        return [sp.MatMul(scale, *chosen).doit(deep=False) for chosen in product(*choices)]

    def _is_thin(self, matrix: sp.MatrixExpr) -> bool:
        return not self._finite.intersection(matrix.shape) and self._analysis.matrix(matrix).bulk.value == NEVER


def _require(size: Estimate, bulk: float, term: sp.MatrixExpr) -> None:
    if not (size.concentrates or size.gap < bulk - RESOLUTION):
        raise NotComputable(
            f"the spikes have no limit: the strength of {shorten(term)} stays random, as a product such as v'x of "
            "a fixed and a Gaussian vector does. Give that strength a symbol, or simulate the matrix with rs.draw"
        )
