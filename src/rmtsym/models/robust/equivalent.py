"""Deterministic equivalents of the two resolvents of the weighted noise Z, derived from its definition."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.matrices import covariance, sqrt, vector
from ...core.mean import Mean, Named
from ...core.scalars import Tr, dot
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import diagonal, gaussian_matrix
from ...numeric.dyson.equivalent import equivalent
from .symbols import E, algebra, b, c, delta, sigma, v, z


@dataclass(frozen=True)
class Resolvents:
    """Both equivalents are functions of one matrix each, so each is given by its value on one eigenvalue."""

    fixed_point: sp.Expr  # delta equals this
    left: sp.Expr  # (Z Z' - z)^-1 on the eigenvalue sigma of C
    right: sp.Expr  # (Z' Z - z)^-1 at a point of texture tau
    cross: sp.Expr  # a' (Z' Z - z)^-1 Z' mu, for fixed vectors a and mu
    N: Named
    steps: tuple[Step, ...]


@cache
def resolvents() -> Resolvents:
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, mu, a = covariance("C", p), vector("mu", p), vector("a", n)
    # The engine keeps its means over b symbolic, so the law that is named here plays no part.
    noise = sqrt(C) * gaussian_matrix("W", p, n) * sqrt(diagonal("b", n, "uniform(0, 1)"))
    Q = (noise * noise.T / n - z * sp.Identity(p)).inv()
    # (Z'Z - z)^-1 = (Z' Q Z - I)/z, and (Z'Z - z)^-1 Z' = Z' Q, so Q is the only inverse needed.
    limit = equivalent([dot(mu, Q * mu), dot(a, noise.T * Q * noise * a) / n, dot(a, noise.T * Q * mu)])
    (fixed_point,), (definition,) = limit.equations, limit.definitions
    along_mu, along_a, cross = limit.value

    (entry,) = {mean.variable for mean in definition.atoms(Mean)}
    (denominator,) = {power.base for mean in definition.atoms(Mean) for power in mean.atoms(sp.Pow)}
    letters = {entry: b, fixed_point.lhs: delta}
    N = Named("N", denominator.xreplace(letters))

    def in_textures(expr: sp.Basic) -> sp.Basic:
        means = {mean: E(mean.integrand.xreplace({denominator: N, **letters})) for mean in expr.atoms(Mean)}
        return expr.xreplace(means | letters)

    def on_eigenvalue(matrix: sp.Expr) -> sp.Expr:
        if not isinstance(matrix, sp.MatrixExpr):
            return in_textures(matrix)
        if matrix in (C, definition.lhs) or matrix.is_Identity:
            return sigma if matrix == C else sp.S.One if matrix.is_Identity else on_eigenvalue(definition.rhs)
        operation = sp.Add if matrix.is_MatAdd else sp.Mul if matrix.is_MatMul else sp.Pow
        return operation(*map(on_eigenvalue, matrix.args))

    traces = {trace: p * Mean(on_eigenvalue(trace.args[0]), sigma) for trace in fixed_point.atoms(Tr)}
    scalar_map = fixed_point.rhs.xreplace(traces).subs(p, c * n)
    left = on_eigenvalue(definition.lhs) * along_mu / dot(mu, definition.lhs * mu)
    inner = in_textures(sp.expand(along_a / dot(a, a)).xreplace(dict.fromkeys(traces, n * delta)))
    pushed = inner.xreplace({mean: mean.integrand for mean in inner.atoms(Mean)}).xreplace({N: N.definition})
    right = algebra(sp.factor, (pushed - 1) / z).xreplace({N.definition: N})

    R = definition.lhs
    steps = (
        Step(
            "assumed",
            Prose(
                r"In the limit each weight is replaced by $v$, and the sphere by a standard Gaussian matrix $W$. The "
                r"weighted noise is then $Z = C^{1/2} W \mathrm{diag}(b_i)^{1/2}/\sqrt n$, and traces and bilinear "
                r"forms of its resolvents concentrate."
            ),
            [v.equation(), b.equation()],
        ),
        Step(
            "derived",
            Prose(
                r"The Dyson equation of $Z$, linearised and reduced, has one unknown $\delta$. In bilinear forms, "
                r"$(Z Z^\top - z)^{-1}$ acts as $R$, and $(Z^\top Z - z)^{-1}$ as the diagonal matrix $\tilde R$."
            ),
            [
                N.equation(),
                equation(R, in_textures(definition.rhs)),
                equation(delta, fixed_point.rhs),
                equation(sp.Symbol("Rtilde"), right),
            ],
        ),
    )
    return Resolvents(scalar_map, left, right, cross, N, steps)
