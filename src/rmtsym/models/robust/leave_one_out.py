"""The limit of the weights (Theorem 1), from the identity that takes one point out of the estimator."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from .symbols import E, c, gamma, psi_of, s, solve_linear, tau, u, v_of, y


@dataclass(frozen=True)
class WeightTheory:
    """s is a point's quadratic form and y the same form with the point left out of the estimator."""

    g: sp.Expr  # y as a function of s
    relation: sp.Expr  # 1 exactly when y = g(s), and increasing in s
    psi: sp.Expr  # psi(g(s))
    balance: sp.Expr  # 1 at the true gamma
    estimator: sp.Expr  # of tau_i, in q_i, d_i, c and gamma
    steps: Steps


@cache
def weight_theory() -> WeightTheory:
    n, p, d, q = sp.symbols("n p d_i q_i", positive=True)
    x = sp.MatrixSymbol("x_i", p, 1)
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

    # tr(Chat^-1 own_term)/p is each point's share of tr(Chat^-1 Chat)/p = 1.
    share = n * own_term.as_coeff_matrices()[0] * s
    in_psi = sp.cancel(share.subs(s, s_from_y).subs(d, psi_of(y) / y))
    balance = E(in_psi.subs(y, tau * gamma))
    estimator = y_from_s.subs(s, q) / gamma

    i = sp.Symbol("i")
    steps = [
        Step(
            "assumed",
            Prose(
                r"The model. A point of class $a$ is $x_i = \mu_a + \sqrt{\tau_i}\, C^{1/2} w_i$, with $w_i$ uniform "
                r"on the sphere of radius $\sqrt p$, and $p/n \to c < 1$. $\mathbb{E}$ is the mean over the texture "
                r"$\tau$. Maronna's estimator gives each point a weight $d_i$, and the kernel is $K = \frac{1}{n} "
                r"D^{1/2} X^\top X D^{1/2}$ with $D = \mathrm{diag}(d_i)$."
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
                r"Concentration of quadratic forms: $x_i$ is nearly independent of $\hat C_{-i}$, so $y - \tau_i "
                r"\gamma \to 0$, where $\gamma$ is the limit of $\frac{1}{p} \mathrm{tr}\, C \hat C^{-1}$."
            ),
        ),
        Step(
            "derived",
            Prose(
                r"Hence $d_i - v(\tau_i \gamma) \to 0$ with $v = u \circ g^{-1}$, whatever the means. Solving the same "
                r"identity for $s$ gives $v$ as a fixed point. Put $\psi(y) = y\, v(y)$."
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
    return WeightTheory(g, relation, psi, balance, estimator, Steps(steps))
