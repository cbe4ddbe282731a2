"""The terms of the kernel matrix whose norm does not vanish, for classes at the minimal rates or closer."""

from functools import cache
from math import factorial
from typing import NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.features import GaussianFeatures
from ...core.mean import Mean
from ...core.scalars import dot
from ...core.steps import Step, equation
from ...core.text import Prose
from ...symbolic.kernel_matrices.entries import POINTS, Entries, K
from ...symbolic.kernel_matrices.powers import norms, power
from ...symbolic.kernel_matrices.series import Monomial
from ...symbolic.kernel_matrices.setting import p, tau
from ...symbolic.smoothing import derivative_mean, polynomial_parts, product_of

own = sp.Symbol("omega", positive=True)
_NAMES = (*sp.symbols("alpha beta eta"), own)
_KEPT = Monomial(product=1), Monomial(product=2), Monomial(left=1, right=1)
_DEGREE = 2
# The Gaussian means of the activation's derivatives, and of its square, at the variance tau/2.
_SLOPES, _SECOND_MOMENT = sp.symbols(f"G:{2 * _DEGREE + 3}", positive=True), sp.Symbol("Q", positive=True)


class Linearised(NamedTuple):
    """The `coefficients` of g_ij, g_ij^2 and s_i s_j, and what the diagonal has beside them. All else has a norm of
    order p**`rest` at most."""

    coefficients: tuple[sp.Expr, ...]
    rest: sp.Expr

    def at(self, sigma: sp.Expr, variance: float) -> list[float]:
        """The coefficients of an activation, where tau/2 is this `variance`."""
        features = GaussianFeatures(sigma, np.array([variance**0.5]))
        values = {_SECOND_MOMENT: features.second_moments[0], tau: 2 * variance}
        for k, (h,) in enumerate(features.coefficients(_DEGREE + 1)):
            values[_SLOPES[k]] = h * (factorial(k) / variance**k) ** 0.5
        return [max(float(each.xreplace(values)), 0.0) for each in self.coefficients]

    def step(self, sigma: sp.Expr) -> Step:
        values = {_SECOND_MOMENT: derivative_mean(product_of(sigma, sigma), 0, sp.S.Zero, tau / 2)}
        values |= {_SLOPES[k]: derivative_mean(sigma, k, sp.S.Zero, tau / 2) for k in range(_DEGREE + 1)}
        formulas = [x if x.has(Mean) else sp.factor(x) for x in (each.xreplace(values) for each in self.coefficients)]
        text = (
            r"Let $g_{ij} = x_i^\top x_j/p$, and let $s_i$ be $\|x_i\|^2/p$ less its mean, $\tau/2$. An intercept "
            "centres the kernel matrix. Without one, a mean feature that is not zero gives it an eigenvalue of order "
            r"$n$, which acts in the same way, but leaves a Schur complement. The terms in both points that count are "
            r"$\alpha g_{ij}$, the class means of $\beta g_{ij}^2$, and $\eta s_i s_j$, and the diagonal has $\omega$ "
            rf"more. By their moments, all the others have a norm of order at most $p^{{{self.rest}}}$. Here"
        )
        return Step("derived", Prose(text), list(map(equation, _NAMES, formulas)))


def has_level(sigma: sp.Expr) -> bool:
    """Whether the mean feature is not zero."""
    return polynomial_parts(sigma)[0] != 0


@cache
def linearised(centred: bool) -> Linearised:
    """For every activation at once, from Mehler's series and the heat equation."""
    x, z = POINTS
    terms = range(_DEGREE + 2)

    def smoothed(k: int, point: sp.MatrixExpr) -> sp.Expr:
        step = (dot(point, point) / p - tau / 2) / 2
        return sp.Add(*(_SLOPES[k + 2 * j] * step**j / sp.factorial(j) for j in range(len(terms) - k)))

    kernel = sp.Add(*(smoothed(k, x) * smoothed(k, z) * (dot(x, z) / p) ** k / sp.factorial(k) for k in terms))
    found, scale = Entries(kernel, K, centred, False).series(_DEGREE)
    # Beyond the series, a Frobenius norm is n times an entry.
    rest = max([1 + scale + (_DEGREE + 1) * norms().order, *map(_left_out, found)])
    if rest >= 0:
        raise NotComputable("the kernel matrix is not a Gram matrix and terms of finite rank, in the limit")
    linear, square, product = (sp.factor(found.get(monomial, sp.S.Zero)) for monomial in _KEPT)
    diagonal = _SECOND_MOMENT - kernel.xreplace({dot(x, z): p * tau / 2}).xreplace(dict.fromkeys(_SLOPES[2:], 0))
    return Linearised((linear, square, product, sp.expand(diagonal)), rest)


def _left_out(term: Monomial) -> sp.Expr:
    """The exponent of p in the norm of what is not kept of a term, where tr dC^2 is of order p."""
    if term not in _KEPT:
        return (term.left + term.right) * norms().order + power(term.product).norm(sp.S.One, centred=False)
    if term.product > 1:
        return max(power(term.product).degenerate_norm, power(term.product).one_point_norm(sp.S.One, centred=True))
    return -sp.oo
