"""The random edges of a pencil, and which of them pair."""

from typing import NamedTuple

import sympy as sp

from ...core.ensembles import Ensemble, Standard, ensemble_of
from ...core.haar import Isometry
from ...core.independent import Entries
from .letters import Poly


class Side(NamedTuple):
    """The random matrix `name` as it stands in an edge. Only a complex one is ever `conjugated`.

    `order` is the size of a Haar matrix. It is None for independent entries of variance 1, and for a few Haar columns,
    which to leading order are such entries divided by the root of that size.
    """

    name: object
    ensemble: Ensemble
    transposed: bool
    conjugated: bool
    order: sp.Expr | None

    @property
    def is_complex(self) -> bool:
        return self.ensemble.field == "complex"

    @property
    def conjugate(self) -> "Side":
        return self._replace(conjugated=self.is_complex and not self.conjugated)

    @property
    def adjoint(self) -> "Side":
        """The only side that it pairs with, since E z^2 = 0 for a complex entry."""
        return self.conjugate._replace(transposed=not self.transposed)


class Noise(NamedTuple):
    """The edge ``weight * left * Z * right``, where Z is `side` and has this `shape`."""

    source: int
    target: int
    weight: sp.Expr
    left: Poly
    right: Poly
    side: Side
    shape: tuple[sp.Expr, sp.Expr]

    @property
    def name(self) -> object:
        return self.side.name

    @property
    def transposed(self) -> bool:
        return self.side.transposed

    @property
    def ensemble(self) -> Ensemble:
        """`Standard`, `Isometry`, or `Entries`, which has the cumulants."""
        return self.side.ensemble


def noise_in(expr: sp.Basic) -> sp.MatrixExpr | None:
    """The matrix of standardised noise that `expr` is, or is the adjoint or the conjugate of."""
    if isinstance(expr, sp.Adjoint):
        expr = expr.arg.arg if isinstance(expr.arg, sp.Transpose) else expr.arg
    return expr if isinstance(ensemble_of(expr), Standard | Entries | Isometry) else None
