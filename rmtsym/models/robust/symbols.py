"""The letters of the model.

x_i = mu_a + sqrt(tau_i) C^(1/2) w_i is a point of class a, tau its texture, c = p/n, and u the weight function. The
point's weight d_i tends to v = v(tau gamma), and b = tau v. A strength l is an eigenvalue of the classes' Gram matrix,
and along its eigenvector the point has the mean j_i mu. q is mu' R mu, where R is the equivalent of the resolvent.
The shrinkage varrho is the share of the identity in the estimator.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import covariance, vector
from ...core.mean import Mean
from ...core.named import Named
from ...core.program import Program
from ...core.variables import gaussian

c, tau, gamma, l = sp.symbols("c tau gamma ell", positive=True)
s, y = sp.symbols("s y", positive=True)  # a quadratic form, and the same form with its own point left out
p, n = sp.symbols("p n", positive=True, integer=True)
m, delta, z, q = sp.symbols("m delta z q", real=True)
sigma, rho = sp.symbols("sigma rho", positive=True)  # an eigenvalue of C: any one, and one seen from the mean
varrho = sp.Symbol("varrho", nonnegative=True)
u, v_of, psi_of = sp.Function("u"), sp.Function("v"), sp.Function("psi")

v = Named("v", v_of(tau * gamma))
b, b_max = Named("b", tau * v), sp.Symbol("b_max")

d, j = sp.Symbol("d_i", positive=True), sp.Symbol("j_i", real=True)
C, mu = covariance("C", p), vector("mu", p)
point = gaussian("x_i", j * mu, tau * C)


def E(integrand: sp.Expr) -> sp.Expr:
    """The mean over the texture."""
    return Mean(integrand, tau)


@lru_cache(maxsize=256)
def compiled(expressions: tuple[sp.Expr, ...], *inputs: sp.Expr) -> Program:
    return Program(expressions, inputs)


def in_eigenbasis(expr: sp.Expr, entries: Mapping[sp.MatrixExpr, sp.Expr]) -> sp.Expr:
    """An entry of `expr` in the eigenbasis of C: the same formula in scalars, given the other matrices' `entries`."""
    if not isinstance(expr, sp.MatrixExpr):
        return expr
    if expr == C or expr.is_Identity or expr in entries:
        return entries.get(expr, sigma if expr == C else sp.S.One)
    if not isinstance(expr, sp.MatAdd | sp.MatMul | sp.MatPow):
        raise NotComputable(f"the definition of the data holds {expr}, which is no part of an elliptical point")
    operation = sp.Add if expr.is_MatAdd else sp.Mul if expr.is_MatMul else sp.Pow
    return operation(*(in_eigenbasis(part, entries) for part in expr.args))


def algebra(operation: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    """`operation` on `expr`, with its means and names held as if they were symbols."""
    masks = {part: sp.Dummy() for part in sorted(expr.atoms(Mean, Named), key=sp.default_sort_key)}
    return operation(expr.xreplace(masks)).xreplace({mask: part for part, mask in masks.items()})


def one_mean(expr: sp.Expr, N: Named) -> sp.Expr:
    """A linear combination of means as a single mean, with `N` cancelled from its numerator."""
    integrand = algebra(sp.together, expr.xreplace({mean: mean.integrand for mean in expr.atoms(Mean)}))
    above, below = sp.fraction(integrand)
    return E(algebra(sp.cancel, algebra(sp.expand, above.xreplace({N: N.definition})) / below))


def solve_linear(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """The root of `expr`, which has degree 1 in `unknown`."""
    slope, constant = expr.diff(unknown), expr.subs(unknown, 0)
    return constant / -slope if slope.subs(c, 0) == -1 else -constant / slope
