"""The weighted data, defined once, and what the engines make of their resolvents, in the letters of the model."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.errors import NotComputable
from ...core.matrices import matrix, sqrt, vector
from ...core.mean import Mean
from ...core.named import Named
from ...core.scalars import Tr, dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import diagonal, gaussian_matrix
from ...numeric.equivalents import equivalent
from ...symbolic.dyson.limit import Limit
from .point import PointLaw
from .symbols import C, E, algebra, b, c, delta, in_eigenbasis, mu, n, p, q, sigma, tau, v, varrho, z

labels = vector("j", n)
_weight = sp.Function("weight", positive=True)


def weighted_data(means: sp.MatrixExpr) -> sp.MatrixExpr:
    """sqrt(n) Y, where Y Y' is the estimate of scatter and Y' Y the kernel. `means` has the mean of each point."""
    # The engine keeps its means over tau symbolic, so the law that is named here plays no part.
    textures = diagonal("tau", n, "uniform(0, 1)")
    return (means + sqrt(C) * gaussian_matrix("W", p, n) * sqrt(textures)) * sqrt(textures.apply(_weight))


@cache
def point_law() -> PointLaw:
    means = matrix("M", p, n)
    return PointLaw.of(weighted_data(means), means, _weight)


@dataclass(frozen=True)
class Resolvents:
    """(Y Y' - z)^-1 of the noise alone acts as R. That is a function of C, so it is given by its values."""

    N: Named
    a: Named  # R is (a C - z)^-1
    equations: tuple[sp.Equality, sp.Equality]  # of R and of delta, as matrices
    fixed_point: sp.Expr  # delta equals this
    left: sp.Expr  # R on the eigenvalue sigma of C

    @property
    def R(self) -> sp.MatrixExpr:
        return self.equations[0].lhs

    @property
    def steps(self) -> tuple[Step, ...]:
        limit = Prose(
            r"In the limit each weight is replaced by $v$, and the $w_i$ by the columns of a standard Gaussian matrix "
            r"$W$. The means are fixed, the classes are independent of the textures, and traces and bilinear forms of "
            r"resolvents concentrate."
        )
        dyson = Prose(
            r"The weighted noise is then $Z = C^{1/2} W \mathrm{diag}(b_i)^{1/2}/\sqrt n$. Its Dyson equation, "
            r"linearised and reduced, has one unknown $\delta$. In bilinear forms, $(Z Z^\top - z)^{-1}$ acts as $R$."
        )
        return (
            Step("assumed", limit, [v.equation(), b.equation()]),
            Step("derived", dyson, [self.N.equation(), *self.equations]),
        )


@cache
def resolvents() -> Resolvents:
    Y = weighted_data(sp.ZeroMatrix(p, n))
    limit = equivalent(dot(mu, (Y * Y.T / n - z * sp.Identity(p)).inv() * mu))
    (fixed_point,), (definition,) = limit.equations, limit.definitions
    R, inverse = definition.lhs, _in_textures(definition.rhs, limit)
    (denominator,) = {power.base for mean in inverse.atoms(Mean) for power in mean.atoms(sp.Pow)}
    N = Named("N", denominator)
    inverse = inverse.xreplace({denominator: N})
    a = Named("a", E(b / N))
    on_eigenvalue = in_eigenbasis(inverse, {}).xreplace({a.definition: a})
    image = fixed_point.rhs / _unit(limit)
    traces = {trace: p * Mean(in_eigenbasis(trace.args[0], {R: on_eigenvalue}), sigma) for trace in image.atoms(Tr)}
    left = on_eigenvalue * limit.value / dot(mu, R * mu)
    return Resolvents(N, a, (equation(R, inverse), equation(delta, image)), image.xreplace(traces).subs(p, c * n), left)


@cache
def kernel_form() -> sp.Expr:
    """The limit of j' (K - z)^-1 j/n, where point i has the mean j_i mu and |j|^2 = n. Here q is mu' R mu."""
    Y = weighted_data(mu * labels.T)
    limit = equivalent(dot(labels, (Y.T * Y / n - z * sp.Identity(n)).inv() * labels) / n)
    (definition,), noise = limit.definitions, resolvents()

    # The engine's unknowns for Y' Y are -z times those for Y Y'.
    def rescaled(expr: sp.Basic) -> sp.Basic:
        expr = _in_textures(expr, limit).xreplace({delta: -z * delta})
        return expr.xreplace({sp.expand(-z * noise.N.definition): -z * noise.N})

    if sp.expand(-z * rescaled(definition.rhs.arg) - noise.equations[0].rhs.arg).doit() != sp.ZeroMatrix(p, p):
        raise NotComputable("the Dyson equations of the kernel and of the estimate of scatter do not agree")
    form = rescaled(limit.value).xreplace({dot(mu, definition.lhs * mu): -z * q, dot(labels, labels): n})
    # Its denominator as 1 + F.
    (pole,) = {power for power in form.atoms(sp.Pow) if power.has(q)}
    constant, varying = pole.base.as_independent(q, as_Add=True)
    return form.xreplace({pole: 1 / (constant * (1 + varying / constant))})


@cache
def class_determinant() -> sp.Determinant:
    """It vanishes at the spikes of k classes. The columns of M are their means, and those of J their indicators."""
    from ...numeric.spikes.interface import spikes

    k = sp.Symbol("k", positive=True, integer=True)
    Y = weighted_data(matrix("M", p, k) * matrix("J", n, k).T)
    found, N = spikes(Y * Y.T / n), resolvents().N
    return _in_textures(found.equation.lhs, found).xreplace({N.definition: N})


@cache
def scatter_error() -> sp.Expr:
    """The limit of the mean squared eigenvalue of the estimate less C, once each is scaled to the trace p."""
    Y = weighted_data(sp.ZeroMatrix(p, n))
    estimate, truth = (each * p / tr(each) for each in ((1 - varrho) * Y * Y.T / n + varrho * sp.Identity(p), C))
    limit = equivalent(tr((estimate - truth) ** 2) / p)
    value = _in_textures(limit.value, limit)
    moments = {trace: p * Mean(in_eigenbasis(trace.args[0], {}), sigma) for trace in value.atoms(Tr)}
    return algebra(sp.factor, value.xreplace(moments).subs(p, c * n))


def _in_textures(expr: sp.Basic, limit: Limit) -> sp.Basic:
    """An engine's formula in tau, v, b and delta."""
    scaled, drawn = {unknown: _unit(limit) * delta for unknown in limit.unknowns}, point_law().drawn(tau)

    def translated(mean: Mean) -> sp.Expr:
        integrand = mean.integrand.xreplace({_weight(mean.variable): v, mean.variable: drawn, **scaled})
        content, primitive = integrand.subs(tau * v, b).as_content_primitive()
        return content * E(primitive)

    return expr.xreplace({mean: translated(mean) for mean in expr.atoms(Mean)} | scaled)


def _unit(limit: Limit) -> sp.Expr:
    """The engine's unknown takes in any constant factor of the noise, which here belongs to tau."""
    (fixed_point,) = limit.equations
    return abs(sp.Mul(*(factor for factor in sp.Mul.make_args(fixed_point.rhs) if factor.is_number)))
