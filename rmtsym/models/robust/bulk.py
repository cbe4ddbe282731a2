"""The real branch to the right of the spectrum, and the condition for its edge."""

from dataclasses import dataclass

import sympy as sp

from ...core.mean import Mean
from ...core.named import Named
from ...core.steps import Step, equation
from ...core.text import Prose
from .equivalent import resolvents
from .symbols import algebra, b, b_max, c, delta, l, m, rho, sigma, solve_linear, z


@dataclass(frozen=True)
class Bulk:
    """Functions of a `position` on the branch, which runs from a pole of 1/N up to 0.

    For C = I the position is the Stieltjes transform m, and the eigenvalue `x` is explicit. For a general C it is
    delta, and `x` is the symbol z at which `fixed_point` equals delta.
    """

    position: sp.Symbol
    N: Named
    pole: sp.Expr  # the position at which N first vanishes, in terms of b_max
    fixed_point: sp.Expr
    x: sp.Expr
    slope: sp.Expr  # of x
    gain: sp.Expr  # the slope of the fixed-point map: below 1 on the branch, and 1 where x is stationary
    q: sp.Expr  # mu' (Z Z' - z)^-1 mu
    steps: tuple[Step, ...]

    def on_branch(self, expr: sp.Expr) -> sp.Expr:
        """A formula in the N of a general C, named or written out, in terms of this position."""
        general = resolvents().N
        return expr.xreplace({general: self.N, general.definition: self.N})

    def along(self, expr: sp.Expr) -> sp.Expr:
        """The derivative of `expr` in z, along the branch."""
        return expr.diff(z) + expr.diff(self.position) / self.slope


def isotropic_bulk() -> Bulk:
    limit = resolvents()
    N = Named("N", limit.N.definition.subs(delta, c * m))

    def at_identity(expr: sp.Expr) -> sp.Expr:
        over_sigma = {mean: mean.integrand for mean in expr.atoms(Mean) if mean.variable == sigma}
        return expr.xreplace(over_sigma).xreplace({limit.a: limit.a.definition}).xreplace({sigma: 1, limit.N: N})

    fixed_point = at_identity(limit.fixed_point) / c
    x = Named("x", solve_linear(1 / fixed_point - 1 / m, z))
    slope = Named("xprime", x.diff(m))
    gain = algebra(sp.cancel, fixed_point.diff(m).xreplace({z: x.definition}))
    q = l * at_identity(limit.left).xreplace({z: x.definition})
    pole = solve_linear(N.definition.xreplace({b: b_max}), m)
    steps = (
        Step(
            "derived",
            Prose(
                r"For $C = I$, $\delta = c\,m$, where $m$ is the Stieltjes transform of the limiting spectrum of "
                r"$\hat C$. The fixed point is linear in $z$, so its inverse $z = x(m)$ is explicit."
            ),
            [N.equation(), equation(m, fixed_point), x.equation()],
        ),
        Step(
            "derived",
            Prose(
                r"Its slope, and the pole $m_0$ at which $N$ first vanishes, with $b_{\max}$ the supremum of $b$, are"
            ),
            [slope.equation(), equation(sp.Symbol("m_0"), pole)],
        ),
        Step(
            "assumed",
            Prose(
                r"The support (Silverstein and Choi). A real $z = x(m)$ lies to the right of the spectrum exactly when "
                r"$m_0 < m < 0$ and $x'(m) > 0$. So the edge is $x(m_+)$, where $m_+$ is the root of $x'$ in "
                r"$(m_0, 0)$, or $m_0$ if there is none. If $b$ is unbounded then $m_0 = 0$, and the edge is infinite."
            ),
        ),
    )
    return Bulk(m, N, pole, fixed_point, x, slope, gain, q, steps)


def general_bulk() -> Bulk:
    limit = resolvents()
    fixed_point = limit.fixed_point
    pole = solve_linear(limit.N.definition.xreplace({b: b_max}), delta)
    gain = Named("G", fixed_point.diff(delta))
    slope = Named("zprime", (1 - gain) / fixed_point.diff(z))
    q = Named("q", l * Mean(limit.left.xreplace({sigma: rho}), rho))
    steps = (
        Step(
            "derived",
            Prose(
                r"Let $\sigma$ be an eigenvalue of $C$ drawn uniformly, and $\rho$ one drawn in proportion to the "
                r"squared component of the mean $\mu$ along it. With $\ell = |\mu|^2$, the form $q = \mu^\top R \mu$ "
                r"is a mean over $\rho$. The fixed point defines $z$ as a function of $\delta$."
            ),
            [limit.a.equation(), equation(delta, fixed_point), q.equation()],
        ),
        Step(
            "derived",
            Prose(r"Differentiating it gives the gain $G$ of the fixed-point map, and the slope $z'$ of $z(\delta)$."),
            [gain.equation(), slope.equation()],
        ),
        Step(
            "assumed",
            Prose(
                r"The support, as for $C = I$. The branch to the right of the spectrum runs from $\delta = 0$ down to "
                r"the edge $\delta_+$, where $G$ reaches 1, or else $1/N$ or $R$ has a pole. The threshold is the "
                r"strength whose spike lies there."
            ),
        ),
    )
    return Bulk(delta, limit.N, pole, fixed_point, z, slope, gain, q, steps)
