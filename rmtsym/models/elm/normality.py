"""Why the output is asymptotically Gaussian over a layer of Gaussian features.

For a function S of standard normal variables, integration by parts gives E (S - E S) g(S) = E T g'(S), where T is a
product of two gradients of S. If T is constant, that is Stein's equation for the normal law. By Poincare's inequality
T fluctuates by at most the length of the gradient times the norm of the Hessian.
"""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.bounds import Norm, OfOrder
from ...core.errors import NotComputable
from ...core.latex import latex
from ...core.matrices import covariance, matrix, symmetric
from ...core.scalars import dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import gaussian_matrix
from ...symbolic.expansions import expand
from ...symbolic.moments.expectations import expectation
from ...symbolic.orders import order
from . import theory
from .primal import phi, q
from .theory import n, y


class Normality(NamedTuple):
    """The exponents of n in the gradient of the output, and in its Hessian."""

    gradient: sp.Expr
    hessian: sp.Expr
    steps: tuple[Step, ...]


@cache
def normality() -> Normality:
    # With X the standard normal weights over sqrt(n), the output depends on them through B = X X' alone.
    Phi, B, change = matrix("Phi", n, q), covariance("B", q), symmetric("Delta", q)
    output = dot(phi, B * Phi.T * (Phi * B * Phi.T + theory.penalty() * sp.Identity(n)).inv() * y)
    # A unit step in Z moves B = Z Z'/n by the norm of Z over n. Each further power of Z Z' gains that norm squared.
    Z = gaussian_matrix("Z", n, n)
    low, high = (order(expectation(tr((Z * Z.T) ** k))) for k in (3, 4))
    step = n ** ((high - low) / 2) / n
    moved = output.xreplace({B: B + change * step})
    bounds = [expand(moved, change, degree).remainder for degree in (0, 1)]
    sizes = {Norm(change): 0, Norm(phi): 0, Norm(y): sp.S.Half}
    gradient, hessian = (order(bound, sizes) for bound in bounds)
    if gradient + hessian >= 0:
        raise NotComputable("the derivatives of the output are too large to show that it is Gaussian")
    norms = Prose(
        r"Write the kernel as a product of features, $P = \Phi\Phi^\top$ and $k = \Phi\phi$. The Gaussian features are "
        r"then $\Phi$ and $\phi$ times one standard normal matrix $Z$, and the output $S$ depends on it through "
        r"$B = ZZ^\top/n$. The norm of $Z$ has the order that the ratio of its moments suggests, so a unit step in it "
        rf"moves $B$ by ${latex(step)}\,\Delta$ for a bounded $\Delta$. The norm of $\phi$ is of order 1, that of $y$ "
        r"is of order $\sqrt n$, and the matrices in $S$ are bounded."
    )
    text = Prose(
        r"That step moves $S$ by the terms $S_1$ and $S_2$ of first and second order. "
        r"Gaussian integration by parts gives Stein's equation for "
        r"$S$, with a coefficient $T$ of mean $v$ whose deviation Poincaré's inequality bounds by their product. So "
        r"$S(x)$ is Gaussian in the limit:"
    )
    names = sp.symbols("S_1 S_2")
    deviation = equation(sp.Symbol("T") - sp.Symbol("v"), OfOrder(n ** (gradient + hessian)))
    assumed = Step("assumed", norms, [equation(sp.Symbol("S"), output)])
    return Normality(gradient, hessian, (assumed, Step("derived", text, [*map(equation, names, bounds), deviation])))
