"""The terms of the kernel matrix whose norm does not vanish, for classes at the minimal rates or closer."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.errors import NotComputable
from ...core.scalars import dot
from ...core.steps import Step, equation
from ...core.text import Prose
from ...symbolic.activations import a, b, r
from ...symbolic.kernel_matrices.entries import POINTS, Entries, K
from ...symbolic.kernel_matrices.powers import norms, power
from ...symbolic.kernel_matrices.series import Monomial
from ...symbolic.kernel_matrices.setting import p, tau

own = sp.Symbol("omega", positive=True)
_NAMES = (*sp.symbols("alpha beta eta"), own)
_KEPT = Monomial(product=1), Monomial(product=2), Monomial(left=1, right=1)
_DEGREE = 2


class Linearised(NamedTuple):
    """The `coefficients` of g_ij, g_ij^2 and s_i s_j, and what the diagonal has beside them. All else has a norm of
    order p**`rest` at most."""

    coefficients: tuple[sp.Expr, ...]
    rest: sp.Expr

    @property
    def step(self) -> Step:
        text = (
            r"Let $g_{ij} = x_i^\top x_j/p$, and let $s_i$ be $\|x_i\|^2/p$ less its mean, $\tau/2$. An intercept "
            "centres the kernel matrix. Without one, a mean feature that is not zero gives it an eigenvalue of order "
            r"$n$, which acts in the same way, but leaves a Schur complement. The terms in both points that count are "
            r"$\alpha g_{ij}$, the class means of $\beta g_{ij}^2$, and $\eta s_i s_j$, and the diagonal has $\omega$ "
            rf"more. By their moments, all the others have a norm of order at most $p^{{{self.rest}}}$. Here"
        )
        return Step("derived", Prose(text), list(map(equation, _NAMES, self.coefficients)))


@cache
def linearised(kernel: sp.Expr, intercept: bool) -> Linearised:
    x, z = POINTS
    values = {a: sp.sqrt(dot(x, x) / p), b: sp.sqrt(dot(z, z) / p), r: dot(x, z) / p}
    entries = Entries(kernel.subs(r, r / (a * b)).xreplace(values), K, intercept or kernel.subs(r, 0) == 0, False)
    terms, scale = entries.series(_DEGREE)
    # Beyond the series, a Frobenius norm is n times an entry.
    rest = max([1 + scale + (_DEGREE + 1) * norms().order, *map(_left_out, terms)])
    if rest >= 0:
        raise NotComputable(f"the matrix of {kernel} is not a Gram matrix and terms of finite rank, in the limit")
    linear, square, product = (sp.factor(terms.get(monomial, sp.S.Zero)) for monomial in _KEPT)
    return Linearised((linear, square, product, sp.factor(entries.diagonal()[0] - linear * tau / 2)), rest)


def _left_out(term: Monomial) -> sp.Expr:
    """The exponent of p in the norm of what is not kept of a term, where tr dC^2 is of order p."""
    if term not in _KEPT:
        return (term.left + term.right) * norms().order + power(term.product).norm(sp.S.One, centred=False)
    if term.product > 1:
        return max(power(term.product).degenerate_norm, power(term.product).one_point_norm(sp.S.One, centred=True))
    return -sp.oo
