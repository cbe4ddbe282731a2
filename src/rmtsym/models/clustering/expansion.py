"""The entries of a kernel matrix to second order, once its top direction is taken out.

For centred points, s_i is the deviation of |x_i|^2/p from its mean and g_ij is x_i'x_j/p. Both are of order p^(-1/2).
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.kernel import Kernel
from ...core.matrices import vector
from ...core.scalars import dot
from ...symbolic.expansions import expand
from ...symbolic.lower import normal_form

p = sp.Symbol("p", positive=True, integer=True)
f0, tau = sp.symbols("f_0 tau", positive=True)
f1, f2, s_i, s_j, g = sp.symbols("f_1 f_2 s_i s_j g_ij", real=True)
# An entry of K, the means of its row and of its column, and the mean of all entries.
K, d_i, d_j, d = sp.symbols("K_ij d_i d_j dbar", positive=True)

ENTRIES = {
    "centred": K - d_i - d_j + d,
    # The Schur complement of the constant direction.
    "plain": K - d_i * d_j / d,
    # The normalised kernel has the eigenvector sqrt(d_i) exactly.
    "laplacian": f0 * (K / sp.sqrt(d_i * d_j) - sp.sqrt(d_i * d_j) / d),
}
Argument = Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]


class Terms(NamedTuple):
    """The coefficients of the monomials that count, and the terms of a smaller norm, with its exponent of p."""

    kept: dict[sp.Expr, sp.Expr]
    dropped: dict[sp.Expr, sp.Rational]


def distance(x: sp.MatrixExpr, z: sp.MatrixExpr) -> sp.Expr:
    return dot(x - z, x - z) / p


@cache
def kernel_series(equal_norms: bool, argument: Argument = distance) -> sp.Expr:
    """K_ij off the diagonal."""
    x, z, f = vector("x", p), vector("z", p), Kernel("f", {})
    products = {dot(x, x): p * (tau / 2 + s_i), dot(z, z): p * (tau / 2 + s_j), dot(x, z): p * g}
    inner = sp.expand(normal_form(argument(x, z)).xreplace(products))
    if equal_norms:
        inner = inner.xreplace({s_i: 0, s_j: 0})
    centre, small = inner.as_independent(s_i, s_j, g, as_Add=True)
    step = sp.Dummy("step", real=True)
    derivatives = {f.derivative(k)(centre): name for k, name in enumerate((f0, f1, f2))}
    return expand(f(centre + step), step, 2).series.xreplace(derivatives | {step: small})


@cache
def terms(entry: sp.Expr, equal_norms: bool, argument: Argument = distance) -> Terms:
    """The terms of `entry` in both points. One in a single point is a multiple of the direction that was taken out."""
    size = sp.Dummy("size")
    series = kernel_series(equal_norms, argument)
    # The points are centred, so a mean over one of them of any term that holds it is of second order.
    values = {K: series, d_i: series.subs({s_j: 0, g: 0}), d_j: series.subs({s_i: 0, g: 0}), d: f0}
    rests = {symbol: sp.Dummy("rest") for symbol in (d_i, d_j, d)}
    steps = {symbol: sp.Dummy("step", real=True) for symbol in values if entry.has(symbol)}
    outer = expand(entry.xreplace({symbol: f0 + step for symbol, step in steps.items()}), list(steps.values()), 2)
    graded = {small: size * small for small in (s_i, s_j, g)}
    deviations = {step: (values[x] - f0).xreplace(graded) + size**2 * rests.get(x, 0) for x, step in steps.items()}
    whole = sp.Poly(outer.series.xreplace(deviations), size)
    found = Terms({}, {})
    for (a, b, c), coefficient in sp.Poly(sum(whole.nth(k) for k in range(3)), s_i, s_j, g).terms():
        if c or (a and b):
            monomial, exponent = s_i**a * s_j**b * g**c, norm_exponent(a + b, c)
            if exponent < 0:
                found.dropped[sp.expand(coefficient) * monomial] = exponent
            else:
                found.kept[monomial] = sp.expand(coefficient)
    return found


def norm_exponent(norms: int, products: int) -> sp.Rational:
    """A bound on the norm of a matrix whose entries have these degrees in s and in g, up to logarithms.

    Each s scales rows or columns. The Gram matrix has a bounded norm, and any other at most n times its entries.
    """
    return (0 if products == 1 else 1 - sp.Rational(products, 2)) - sp.Rational(norms, 2)
