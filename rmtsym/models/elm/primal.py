"""The outputs in the space of the kernel's features, where the machine is ridge regression on the rows of Phi.

The kernel is that of the features plus `own` on its diagonal: P = Phi Phi' + own I, k = Phi phi and
kappa = |phi|^2 + own. Then Gamma = (Phi' Phi + (lambda + own) I)^-1 and u = Phi' y.
"""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.matrices import covariance, vector
from ...core.scalars import Dot, Tr, dot, tr
from ...symbolic.normal_form import normal_form
from .theory import eigenvalue, in_powers, lam, n, of_eigenvalue, theory, y

q = sp.Symbol("q", positive=True, integer=True)
Gamma, phi, u = covariance("Gamma", q), vector("phi", q), vector("u", q)


class Primal(NamedTuple):
    """The mean is phi' `to_mean` u, and the variance is `amplitude` (own + phi' `to_spread` phi)."""

    to_mean: sp.MatrixExpr
    to_spread: sp.MatrixExpr
    amplitude: sp.Expr
    ridge: sp.Expr


@cache
def primal(own: sp.Expr = sp.S.Zero) -> Primal:
    """Phi' f(Phi Phi') = f(Phi' Phi) Phi' for every function f, and the two products share their eigenvalues but 0."""
    found = theory()

    def shifted(node: sp.Expr) -> sp.Expr:
        return of_eigenvalue(node).subs(eigenvalue, eigenvalue + own)

    def matrix(function: sp.Expr) -> sp.MatrixExpr:
        return in_powers(function, Gamma, lam + own)

    def moved(node: Dot | Tr) -> sp.Expr:
        function = shifted(node)
        null = function.subs(eigenvalue, 0)
        if isinstance(node, Tr):
            return n * null + normal_form(tr(matrix(function - null)))
        return dot(y, y) * null + normal_form(dot(u, matrix((function - null) / eigenvalue) * u))

    def in_features(expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({node: moved(node) for node in expr.atoms(Dot, Tr)})

    to_mean = matrix(shifted(found.to_mean))
    to_spread = matrix(1 - eigenvalue * shifted(found.to_variance))
    return Primal(to_mean, to_spread, in_features(found.amplitude), in_features(found.ridge))
