"""The random matrix that stands for a kernel matrix, with one part for each term of the kernel's expansion."""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.matrices import covariance, sqrt, symmetric, vector
from ...core.scalars import dot, tr
from ...core.variables import gaussian, gaussian_matrix
from ...numeric.dyson.spikes import Spikes, spikes
from ...symbolic.lower import normal_form
from ...symbolic.moments import expectation, variance
from ...symbolic.rates.entry import clustering_rates
from ..mixture import GaussianMixture
from .expansion import ENTRIES, g, p, s_i, s_j, terms

n = sp.Symbol("n", positive=True, integer=True)
A, B, F, Q, shift, t = sp.symbols("A B F Q a t", real=True)
gap2, q, w, balance, trace_C, trace_C2 = sp.symbols("ell q w kappa t_1 t_2", positive=True)
C, direction, v, psi = covariance("C", p), vector("e", p), vector("v", n), vector("psi", n)
dC = symmetric("Delta_C", p)
MONOMIALS = {A: g, F: s_i * s_j, B: g**2}


class Norms(NamedTuple):
    """The mean of |x|^2/p over all points, the difference of its class means, and its mean variance in a class."""

    mean: sp.Expr
    gap: sp.Expr
    variance: sp.Expr


@cache
def norm_moments() -> Norms:
    """A bounded mean of the points adds only terms of a lower order, and is left out."""
    share, own = sp.Dummy("share"), covariance("C_a", p)
    x = gaussian("x", sp.ZeroMatrix(p, 1), own)
    names = {tr(C): trace_C, tr(C * C): trace_C2, tr(dC): t, tr(dC * dC): q}

    def by_class(moment: sp.Expr) -> list[sp.Expr]:
        return [normal_form(moment.xreplace({own: C + part * dC})).xreplace(names) for part in (1 - share, -share)]

    def overall(first: sp.Expr, second: sp.Expr) -> sp.Expr:
        total = sp.expand(share * first + (1 - share) * second)
        return sp.factor(sp.rem(total, share * (1 - share) - balance, share))

    means, variances = (by_class(moment(dot(x, x) / p)) for moment in (expectation, variance))
    return Norms(overall(*means), sp.factor(means[0] - means[1]), overall(*variances))


class Power(NamedTuple):
    """For the matrix of g_ij^k: n times the contrast of its class means, n times the variance of its degenerate part,
    and the exponent of p in the root of that."""

    signal: sp.Expr
    variance: sp.Expr
    exponent: sp.Expr


@cache
def power(k: int, equal_norms: bool) -> Power:
    data = GaussianMixture(equal_norms=equal_norms)
    found = clustering_rates(data, lambda x, z: (dot(x, z) / data.p) ** k).at(norm_mu=0, trace_dC2=sp.S.Half)
    names = {dot(data.mu, data.mu): gap2, tr(data.dC * data.dC): q, tr(data.C1 * data.C1): trace_C2}
    names |= {data.p: p, data.n1: n - data.n2}
    signal, noise = (sp.expand(part.xreplace(names)) for part in (found.signal, found.variances[0]))
    return Power(signal, noise, found.exponents["noise"])


class Coefficients(NamedTuple):
    """`values` gives A, F, B, Q, w and a in the derivatives of f. `linear` is the Gram part's share of the variance."""

    values: dict[sp.Symbol, sp.Expr]
    linear: sp.Expr


@cache
def coefficients(equal_norms: bool, name: str) -> Coefficients:
    """For the matrix of that `name` in ENTRIES."""
    kept = terms(ENTRIES[name], equal_norms).kept
    values = {symbol: kept.get(monomial, sp.S.Zero) for symbol, monomial in MONOMIALS.items()}
    square = power(2, equal_norms)
    values[Q] = values[B] * square.signal.coeff(q) * p**2 / n
    values[w] = values[B] ** 2 * square.variance
    # The expansion holds off the diagonal only, so the Gram matrix loses its own.
    values[shift] = values[A] * norm_moments().mean
    return Coefficients(values, values[A] ** 2 * power(1, equal_norms).variance)


def matrix(
    gram: bool, wigner: bool, means: bool = False, covariances: bool = False, norms: bool = False
) -> sp.MatrixExpr:
    """The equivalent matrix, with only the named terms."""
    terms = []
    if gram:
        data = sqrt(C) * gaussian_matrix("Z", p, n)
        if means:
            data += sp.sqrt(n * balance * gap2) * direction * v.T
        terms += [A / p * data.T * data, -shift * sp.Identity(n)]
    if wigner:
        noise = gaussian_matrix("G", n, n)
        terms.append(sp.sqrt(w / (2 * n)) * (noise + noise.T))
    if covariances:
        terms.append(n * balance * Q * q / p**2 * v * v.T)
    if norms:
        deviations = psi + sp.sqrt(n * balance) * norm_moments().gap * v
        terms.append(F * deviations * deviations.T)
    return sum(terms[1:], terms[0])


@cache
def model(**terms: bool) -> Spikes:
    return spikes(matrix(**terms))
