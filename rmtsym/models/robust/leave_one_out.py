"""The limit of the weights (Theorem 1), from the identity that takes one point out of the estimator."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.errors import NotComputable
from ...core.latex import latex
from ...core.matrices import symmetric
from ...core.operators import MeanOf, VarianceOf
from ...core.scalars import dot, tr
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...symbolic.moments.expectations import expectation, variance
from ...symbolic.orders import leading_terms, order
from .symbols import C, E, c, d, gamma, j, n, p, point, psi_of, s, solve_linear, tau, u, v_of, y


@dataclass(frozen=True)
class WeightTheory:
    """s is a point's quadratic form and y the same form with the point left out of the estimator."""

    g: sp.Expr  # y as a function of s
    relation: sp.Expr  # 1 exactly when y = g(s), and increasing in s
    with_own_term: sp.Expr  # s as a function of y and of the weight d_i
    limit: sp.Expr  # of y
    psi: sp.Expr  # psi(g(s))
    balance: sp.Expr  # 1 at the true gamma
    estimator: sp.Expr  # of tau_i, in q_i, d_i, c and gamma
    steps: Steps


@cache
def weight_theory() -> WeightTheory:
    q, x = sp.Symbol("q_i", positive=True), sp.MatrixSymbol("x_i", p, 1)
    whole, rest = sp.MatrixSymbol("Chat", p, p), sp.MatrixSymbol("Chat_-i", p, p)
    own_term = d / n * x * x.T
    form, left_out = x.T * whole.inv() * x / p, x.T * rest.inv() * x / p

    # Multiply Chat = Chat_-i + own_term by x' Chat_-i^-1 on the left and by Chat^-1 x on the right.
    def sandwich(middle: sp.MatrixExpr) -> sp.Expr:
        coefficient, factors = (x.T * rest.inv() * middle * whole.inv() * x).doit().as_coeff_matrices()
        scalars = {(x.T, whole.inv(), x): p * s, (x.T, rest.inv(), x): p * y}
        return coefficient * sp.Mul(*(scalars[tuple(factors[i : i + 3])] for i in range(0, len(factors), 3)))

    identity = sp.expand((sandwich(rest) + sandwich(own_term) - sandwich(whole)) / p).subs(p, c * n)
    y_from_s, s_from_y = solve_linear(identity, y), solve_linear(identity, s)
    g = y_from_s.subs(d, u(s))
    psi = g * u(s)

    moments, limit = _concentration()

    # tr(Chat^-1 own_term)/p is each point's share of tr(Chat^-1 Chat)/p = 1.
    share = n * own_term.as_coeff_matrices()[0] * s
    in_psi = sp.cancel(share.subs(s, s_from_y).subs(d, psi_of(y) / y))
    balance = E(in_psi.subs(y, limit))
    estimator = solve_linear(limit - y, tau).subs(y, y_from_s.subs(s, q))

    i = sp.Symbol("i")
    steps = [
        Step(
            "assumed",
            Prose(
                r"The model. A point of class $a$ is $x_i = \mu_a + \sqrt{\tau_i}\, C^{1/2} w_i$, with $w_i$ uniform "
                r"on the sphere of radius $\sqrt p$, and $p/n \to c < 1$. $\mathbb{E}$ is the mean over the texture "
                r"$\tau$. Maronna's estimator gives each point a weight $d_i$, through a function $u$. The kernel is "
                r"$K = \frac{1}{n} D^{1/2} X^\top X D^{1/2}$, where $X$ has the columns $x_i$ and "
                r"$D = \mathrm{diag}(d_i)$."
            ),
            [equation(whole, sp.Sum(own_term, (i, 1, n))), equation(d, u(q)), equation(q, form)],
        ),
        Step(
            "derived",
            Prose(
                r"Let $\hat C_{-i}$ be $\hat C$ without the term of $x_i$. Multiplying their difference by the two "
                r"inverses ties $s = q_i$ to the form $y$ that leaves $x_i$ out, and so defines $y = g(s)$."
            ),
            [equation(y, left_out), equation(identity + y, y), equation(sp.Function("g")(s), g)],
        ),
        Step(
            "assumed",
            Prose(
                r"The other weights hardly depend on $x_i$, so it is treated as independent of $P = \hat C_{-i}^{-1}$, "
                r"which stays bounded, and as Gaussian. $\gamma$ is the limit of $\frac{1}{p} \mathrm{tr}\, C P$."
            ),
        ),
        Step(
            "derived",
            Prose(
                r"Given $P$ and $\tau$, and for the mean $\mu$, $y$ has these moments. A trace is of order $p$ and a "
                rf"form in $\mu$ of order 1, so $y$ tends to ${latex(limit)}$."
            ),
            [equation(MeanOf(y), moments[0]), equation(VarianceOf(y), moments[1])],
        ),
        Step(
            "derived",
            Prose(
                r"Hence $d_i - v(\tau_i \gamma) \to 0$ with $v = u \circ g^{-1}$, whatever the means. Solving the same "
                r"identity for $s$ gives $v$ as a fixed point. Put $\psi(y) = y\, v(y)$ and "
                r"$\varphi(s) = s\, u(s)$."
            ),
            [equation(v_of(y), u(s_from_y.subs(d, v_of(y)))), equation(psi_of(sp.Function("g")(s)), psi)],
        ),
        Step(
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
    relation = sp.expand((identity + y) / y).subs(d, u(s))
    return WeightTheory(g, relation, s_from_y, limit, psi, balance, estimator, Steps(steps))


def _concentration() -> tuple[list[sp.Expr], sp.Expr]:
    """The mean and the variance of the form that leaves the point out, and its limit."""
    P = symmetric("P", p)
    moments = [moment(dot(point, P * point) / p).subs(j, 1) for moment in (expectation, variance)]
    if order(moments[1]) >= 0:
        raise NotComputable(f"the quadratic forms do not concentrate: their variance is {moments[1]}")
    return moments, leading_terms(moments[0]).xreplace({tr(C * P): p * gamma})
