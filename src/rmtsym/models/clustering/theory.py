"""The random matrix that stands for the centred kernel matrix, with coefficients taken from the kernel's expansion."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import sympy as sp

from ...core.kernel import kernel
from ...core.matrices import covariance, sqrt, vector
from ...core.scalars import dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import gaussian_matrix
from ...numeric.dyson.spikes import Spikes, spikes
from ...symbolic.rates.entry import clustering_rates
from ..mixture import GaussianMixture

p, n = sp.symbols("p n", positive=True, integer=True)
f0, f1, f2, t = sp.symbols("f_0 f_1 f_2 t", real=True)
A, F, Q, shift = sp.symbols("A F Q a", real=True)
gap2, q, w, balance, trace_C, trace_C2 = sp.symbols("ell q w kappa t_1 t_2", positive=True)
C, direction, v, psi = covariance("C", p), vector("e", p), vector("v", n), vector("psi", n)

# The order in p of f'(tau) in each regime.
REGIMES: dict[int, dict[int, Any]] = {1: {}, 2: {1: None}, 3: {1: -sp.S.Half}}


@cache
def _study(regime: int, equal_norms: bool) -> tuple[GaussianMixture, Any, Any]:
    g, f = GaussianMixture(equal_norms=equal_norms), kernel("f", orders=REGIMES[regime])
    return g, f, clustering_rates(g, lambda x, y: f(dot(x - y, x - y) / g.p))


def rates(regime: int, equal_norms: bool) -> Any:
    return _study(regime, equal_norms)[2]


def _in_scalars(regime: int, equal_norms: bool, **point: Any) -> tuple[sp.Expr, sp.Expr]:
    """The signal, and the variance within a class, in the scalars of this module."""
    g, f, found = _study(regime, equal_norms)
    terms = found.at(**point)
    names = {dot(g.mu, g.mu): gap2, tr(g.dC): t, tr(g.dC * g.dC): q, tr(g.C1 * g.C1): trace_C2, g.p: p}
    names |= {f.derivative(1)(found.tau): f1, f.derivative(2)(found.tau): f2, g.n1: n - g.n2}
    signal, variance = (sp.expand(part.xreplace(names)) for part in (terms.signal, terms.variances[0]))
    return signal, variance


@dataclass(frozen=True)
class Coefficients:
    """`values` gives A, F, Q and w from the derivatives of f. `linear` is the Gram part's share of the variance."""

    values: dict[sp.Symbol, sp.Expr]
    linear: sp.Expr
    steps: tuple[Step, ...]


@cache
def coefficients(equal_norms: bool, centred: bool = True) -> Coefficients:
    signal, variance = _in_scalars(
        3, equal_norms, norm_mu=0, trace_dC2=sp.S.Half, **{} if equal_norms else {"trace_dC": sp.S.One / 4}
    )
    values = {A: signal.coeff(gap2) * p / n, F: signal.coeff(t, 2) * p**2 / n, Q: signal.coeff(q) * p**2 / n}
    linear = variance.subs(f2, 0)
    values[w] = variance - linear
    text = Prose(
        r"Write $f_k$ for the $k$-th derivative of $f$ at $\tau$, $\ell = |\mu|^2$, $t = \mathrm{tr}\,\Delta C$, "
        r"$q = \mathrm{tr}\,\Delta C^2$ and $t_k = \mathrm{tr}\,C^k$. The signal of the kernel's expansion is "
        r"$n (A \ell/p + F t^2/p^2 + Q q/p^2)$, and $w$ is the share of its quadratic term in the variance:"
    )
    steps = [Step("derived", text, [equation(symbol, value) for symbol, value in values.items()])]
    if not centred:
        # K holds f(tau + s_i + s_j) for the deviations s of the norms, which is a form in the vectors 1 and s.
        form = sp.Matrix([[f0, f1], [f1, values[F]]])
        values[F] = sp.expand(form.det() / form[0, 0]) if values[F] else values[F]
        text = Prose(
            r"Without centring, the constant vector has an eigenvalue of order $n$. Eliminating it from the terms in "
            r"the norms leaves, for the other eigenvalues of $K$ and of the normalised Laplacian,"
        )
        steps.append(Step("assumed", text, [equation(F, values[F])]))
    return Coefficients(values, linear, tuple(steps))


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
        deviations = psi + sp.sqrt(n * balance) * t / p * v
        terms.append(F * deviations * deviations.T)
    return sum(terms[1:], terms[0])


@cache
def model(**terms: bool) -> Spikes:
    return spikes(matrix(**terms))


def assumption(equivalent: sp.MatrixExpr) -> Step:
    text = Prose(
        r"The matrix $M = PKP - (f(0) - f_0) P$, with $P$ the centring projector, is its second-order expansion up "
        r"to a smaller norm. The degenerate quadratic term acts as an independent Wigner matrix, and the deviations "
        r"$\psi$ of the squared norms as a fixed vector orthogonal to $v$, with $|\psi|^2 = 2 n (t_2 + \kappa q)/p^2$. "
        r"The noise has one law in both classes, as $\Delta C$ is spread evenly over the spectrum of $C$. Here $v$ is "
        r"the centred unit class indicator, $e$ the direction of $\mu$, $\kappa = n_1 n_2/n^2$ and $a = A t_1/p$. "
        r"On raw data $f_1$ must be of order 1, so that $w$ is negligible."
    )
    return Step("assumed", text, [equation(sp.Symbol("M"), equivalent)])
