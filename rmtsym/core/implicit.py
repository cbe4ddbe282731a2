"""The names in a displayed system. They look like symbols, but depend on the parameters through its equations."""

import sympy as sp

from .matrices import Symmetric


class Implicit:
    """Marks an unknown of a fixed point, or a scalar or matrix that is defined beside it."""


class ImplicitScalar(Implicit, sp.Symbol):
    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return new if old == sp.Symbol(self.name) else None


class ImplicitMatrix(Implicit, sp.MatrixSymbol):
    pass


class ImplicitSymmetric(Implicit, Symmetric):
    pass
