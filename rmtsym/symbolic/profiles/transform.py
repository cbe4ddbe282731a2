"""The Stieltjes transform of a matrix with a variance profile, in formulas."""

import sympy as sp

from ...core.scalars import tr
from ..dyson.concentration import Concentration
from ..dyson.thin import bulk
from ..dyson.universality import check_coefficients
from ..rewrite.entrywise import Rewriting
from .display import ProfileLimit, Writer
from .pencil import pencil_of


class ProfileTransform(ProfileLimit):
    """That of the one source of `rewriting`, at `z`."""

    def __init__(self, rewriting: Rewriting, z: sp.Symbol) -> None:
        (matrix,), (plain,) = rewriting.sources, rewriting.plain
        super().__init__([_transform(matrix, z)], rewriting)
        self._plain = _transform(bulk(plain, self.finite), z)
        check_coefficients(plain, self.finite)
        Concentration([sized := rewriting.sizes.plain(plain)], self.finite).check_bulk(sized)
        pencil_of(sp.Inverse(plain), self.finite)

    def _written(self, writer: Writer) -> list[sp.Expr]:
        return [writer.scalar(self._plain)]

    @property
    def value(self) -> sp.Expr:
        return self.display.values[0]

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(self.sources[0], "~", self.value)]


def _transform(matrix: sp.MatrixExpr, z: sp.Symbol) -> sp.Expr:
    return tr((matrix - z * sp.Identity(matrix.rows)).inv()) / matrix.rows
