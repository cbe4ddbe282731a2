"""The limit of the weights (Theorem 1), from the identity that takes one point out of the estimator."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.matrices import symmetric
from ...core.mean import Mean
from ...core.named import Named, unfold
from ...core.scalars import tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...numeric.enclosure.signs import establish, integrand
from ...symbolic.leave_one_out import concentrated, put_back
from .equivalent import resolvents
from .symbols import (
    C,
    E,
    algebra,
    b,
    c,
    d,
    delta,
    gamma,
    j,
    n,
    p,
    point,
    psi_of,
    s,
    sigma,
    solve_linear,
    tau,
    u,
    v_of,
    varrho,
    y,
    z,
)


@dataclass(frozen=True)
class WeightTheory:
    """s is a point's quadratic form and y the same form with the point left out of the estimator."""

    g: sp.Expr  # y as a function of s
    relation: sp.Expr  # 1 exactly when y = g(s), and increasing in s
    with_own_term: sp.Expr  # s as a function of y and of the weight d_i
    limit: sp.Expr  # of y
    psi: sp.Expr  # psi(g(s))
    balance: sp.Expr  # 1 at the true gamma, and increasing in gamma
    estimator: sp.Expr  # of tau_i, in q_i, d_i, c and gamma
    eigenvalue: sp.Expr  # of the estimator, where the weighted sum of the points has z
    steps: Steps


@cache
def weight_theory(is_shrunk: bool = False) -> WeightTheory:
    """With the shrinkage varrho, or with 0 in its place."""
    shrinkage, kept = (varrho, Named("varrhobar", 1 - varrho)) if is_shrunk else (sp.S.Zero, sp.S.One)
    q, x = sp.Symbol("q_i", positive=True), sp.MatrixSymbol("x_i", p, 1)
    whole, rest = sp.MatrixSymbol("Chat", p, p), sp.MatrixSymbol("Chat_-i", p, p)
    own_term = kept * d / n * x * x.T
    eigenvalue = kept * z + shrinkage

    back = put_back(lambda solution: own_term * solution, x, rest, s, y, leverage=y, scale=p, name="chi")
    y_from_s, s_from_y = (back.solved(unknown).subs(p, c * n) for unknown in (y, s))
    g = y_from_s.subs(d, u(s))
    psi = g * u(s)
    limit, concentration = _concentration()

    # tr(Chat^-1 own_term)/p is each point's share of tr(Chat^-1 Chat)/p = 1.
    share = n * own_term.as_coeff_matrices()[0] * s
    of_points = E(algebra(sp.cancel, share.subs(s, s_from_y).subs(d, psi_of(y) / y)).subs(y, limit))
    balance, ending = _with_identity(of_points, eigenvalue) if is_shrunk else (of_points, None)
    estimator = solve_linear(limit - y, tau).subs(y, y_from_s.subs(s, q))

    total = sp.Sum(own_term, (sp.Symbol("i"), 1, n))
    regime = r"$p/n \to c$, which may exceed 1" if is_shrunk else r"$p/n \to c < 1$"
    steps = [
        Step(
            "assumed",
            Prose(
                r"The model. A point of class $a$ is $x_i = \mu_a + \sqrt{\tau_i}\, C^{1/2} w_i$, with $w_i$ uniform "
                rf"on the sphere of radius $\sqrt p$, and {regime}. $\mathbb{{E}}$ is the mean over the texture "
                r"$\tau$. Maronna's estimator gives each point a weight $d_i$, through a function $u$. The kernel is "
                r"$K = \frac{1}{n} D^{1/2} X^\top X D^{1/2}$, where $X$ has the columns $x_i$ and "
                r"$D = \mathrm{diag}(d_i)$. $\hat C_{-i}$ is $\hat C$ without the term of $x_i$, and $\chi$ and "
                r"$\chi_{-i}$ are their inverses times $x_i$."
                + r" The shrinkage is $\varrho = 1 - \bar\varrho$."
                * is_shrunk
            ),
            [
                equation(whole, sp.Add(total, shrinkage * sp.Symbol("I"), evaluate=False) if is_shrunk else total),
                equation(d, u(q)),
                equation(q, x.T * whole.inv() * x / p),
            ],
        ),
        *back.steps,
        Step(
            "assumed",
            Prose(
                r"The other weights hardly depend on $x_i$, so it is treated as Gaussian and as independent of "
                r"$\hat C_{-i}$, whose inverse $P$ stays bounded. $\gamma$ is the limit of "
                r"$\frac{1}{p} \mathrm{tr}\, C P$."
            ),
        ),
        concentration,
        Step(
            "derived",
            Prose(
                r"Solved for $y$, the relation is $y = g(s)$. Hence $d_i - v(\tau_i \gamma) \to 0$ with "
                r"$v = u \circ g^{-1}$, whatever the means. Solved for $s$, it gives $v$ as a fixed point. Put "
                r"$\psi(y) = y\, v(y)$ and $\varphi(s) = s\, u(s)$."
            ),
            [
                equation(sp.Function("g")(s), g),
                equation(v_of(y), u(s_from_y.subs(d, v_of(y)))),
                equation(psi_of(sp.Function("g")(s)), psi),
            ],
        ),
        ending
        or Step(
            "derived",
            Prose(
                r"The trace of $\hat C^{-1} \hat C = I$ says that the mean of $d_i q_i$ is 1. This is the equation for "
                r"$\gamma$."
            ),
            [equation(balance, sp.S.One)],
        ),
        Step(
            "derived",
            Prose(r"As $y$ tends to $\tau_i \gamma$, it gives an estimator of each texture, with no second inverse."),
            [equation(sp.Symbol("tauhat_i"), estimator)],
        ),
    ]
    relation = sp.expand(back.relation.subs(p, c * n) / y + 1).subs(d, u(s))
    return WeightTheory(g, relation, s_from_y, limit, psi, balance, estimator, eigenvalue, Steps(steps))


def shrinkage_steps(is_shrunk: bool) -> list[Step]:
    """How the spectrum of the estimator follows from that of the weighted sum."""
    if not is_shrunk:
        return []
    text = Prose(
        r"The shrinkage $\varrho$ changes no eigenvector. From here on, $\hat C$ and $K$ are the weighted sums alone. "
        r"Where they have the eigenvalue $z$, the estimator has this one, in which every result is given."
    )
    return [Step("derived", text, [unfold(weight_theory(True).eigenvalue)])]


@cache
def _concentration() -> tuple[sp.Expr, Step]:
    """The limit of y = x' P x/p for a bounded P that does not depend on the point, where gamma is tr(C P)/p."""
    P = symmetric("P", p)
    limit, step = concentrated(y, point.subs(j, 1), P, p)
    return limit.xreplace({tr(C * P): p * gamma}), step


def _with_identity(of_points: sp.Expr, eigenvalue: sp.Expr) -> tuple[sp.Expr, Step]:
    """The balance, as the points' share of tr(Chat^-1 Chat)/p over the share that the identity leaves them.

    Chat^-1 is a multiple of the resolvent of the weighted sum, at the z where the `eigenvalue` of Chat is 0.
    """
    noise, kept, shrinkage = resolvents(), eigenvalue.diff(z), eigenvalue.subs(z, 0)
    theta = Named("theta", of_points / gamma)
    a = noise.a.definition.xreplace({noise.N: noise.N.definition})
    a = a.xreplace({delta: kept * c * gamma, b: psi_of(tau * gamma) / gamma})
    establish("the resolvent has the points' share", integrand(kept * a - theta.definition), vanishes=True)
    inverse = algebra(sp.cancel, noise.left.xreplace({noise.a: theta / kept, z: -shrinkage / kept}) / kept)
    balance = theta * gamma / Mean(algebra(sp.cancel, 1 - shrinkage * inverse), sigma)
    text = Prose(
        r"The trace of $\hat C^{-1} \hat C = I$ says that $\theta \gamma$, the mean of $\bar\varrho\, d_i q_i$, and "
        r"$\frac{\varrho}{p} \mathrm{tr}\, \hat C^{-1}$ add up to 1. By the noise's Dyson equation at "
        r"$z = -\varrho/\bar\varrho$, $\hat C^{-1}$ acts as $(\theta C + \varrho)^{-1}$. With $\sigma$ an "
        r"eigenvalue of $C$, this is the equation for $\gamma$."
    )
    return balance, Step("derived", text, [theta.equation(), equation(gamma, gamma / balance)])
