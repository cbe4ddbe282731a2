"""A matrix with a variance profile and a part of finite rank."""

import sympy as sp

from ...core.checks import names
from ...core.errors import InputError
from ...core.fields import conjugate
from ...core.scalars import Dot
from ..dyson.concentration import Concentration
from ..dyson.universality import check_extremes
from ..rewrite.chances import Factoring
from ..rewrite.entrywise import Rewriting
from ..rewrite.independent import Independent
from .pencil import pencil_of


class ProfilePerturbation:
    """That of the one source of `rewriting`. In `matrix` it is rewritten, and its chances are products."""

    def __init__(self, rewriting: Rewriting) -> None:
        (source,), (plain,), sizes = rewriting.sources, rewriting.plain, rewriting.sizes
        self.rewriting, self.factoring = rewriting, Factoring([plain], sizes.chances, sizes.scale.finite)
        self.matrix, self.finite = self.factoring(plain), self.factoring.finite
        self.z = sp.Symbol(next(name for name in ("z", "z_0", "z_1") if name not in names(source)))
        check_extremes(plain, self.finite)
        self.check_strengths([])
        self.pencil = pencil_of(sp.Inverse(self.matrix), self.finite)
        if not self.pencil.small:
            raise InputError(
                f"{source} has no term of finite rank that can move an eigenvalue; write one with vectors, or with "
                "matrices of a few columns"
            )
        self.node = [*self.pencil.inverses][-1]

    @property
    def shifted(self) -> sp.MatrixExpr:
        return self.matrix - self.z * sp.Identity(self.matrix.rows)

    def check_strengths(self, long: list[sp.MatrixExpr]) -> None:
        """The entries of the `long` vectors are of order 1."""
        rough = self.rewriting.rough if isinstance(self.rewriting, Independent) else self.rewriting
        sizes = rough.sizes
        plain = sizes.plain(rough.plain[0])
        Concentration([plain], sizes.scale.finite, [*long, *sizes.scale.readings]).check_matrix(plain)

    def form(self, vector: sp.MatrixExpr, matrix: sp.MatrixExpr) -> sp.Expr:
        """a* M^-1 a."""
        return Dot(conjugate(vector), sp.MatMul(sp.Inverse(matrix), vector))
