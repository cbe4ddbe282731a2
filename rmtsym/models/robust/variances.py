"""The variances of the spike and of the alignment, at order 1/n, for two equal classes with opposite means.

The alignment is the slope in t of the spike of K + t j j'/n. So one covariance, that of two such spikes, gives both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.mean import Mean
from ...core.named import Named, unfold
from ...core.steps import Step, equation
from ...core.text import Prose
from .equivalent import resolvents
from .leave_one_out import weight_theory
from .symbols import E, b, c, delta, gamma, l, psi_of, rho, sigma, tau, v, z
from .theory import theory

t = sp.Symbol("t", real=True)
eta = sp.Function("eta")(tau)  # d log v/d log gamma
beta, psi = sp.Symbol("beta", positive=True), psi_of(tau * gamma)
Derivative = Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class Variances:
    """n times the variances of the spike and of the alignment: given the textures, and what drawing them adds.

    The textures act `directly`, and `through_gamma` too if Maronna's equation sets the scale of the weights.
    """

    noise: tuple[sp.Expr, ...]
    directly: tuple[sp.Expr, ...]
    through_gamma: tuple[sp.Expr, ...]
    steps: tuple[Step, ...]


@cache
def variances(is_shrunk: bool) -> Variances:
    bulk, N, R = theory(isotropic=False).bulk, resolvents().N, resolvents().left
    R_seen = R.xreplace({sigma: rho})
    # To first order in t. The eigenvector has the parts R mu and j_i f_i/sqrt(n) in the pencil of the data.
    entry = (sp.sqrt(v) + t / z * E(sp.sqrt(v) / N)) / N
    h = Named("h_t", E(v / N) + t / z * E(sp.sqrt(v) / N) ** 2)
    secular = bulk.q.definition + 1 / h.definition
    norm = bulk.along(secular)
    alignment = (-secular.diff(t) / norm).xreplace({t: sp.S.Zero})

    def in_t(expr: sp.Expr) -> sp.Expr:
        """The slope at t = 0, as the spike moves."""
        start = expr.xreplace({t: sp.S.Zero})
        return expr.diff(t).xreplace({t: sp.S.Zero}) + alignment * bulk.along(start)

    # Each kernel is the mean of a factor at one spike times the same factor at the other.
    kernels = {
        sp.Symbol("A"): (lambda pair: l * Mean(rho * pair, rho), R_seen),
        sp.Symbol("B"): (lambda pair: E(b * pair), entry / h.definition),
        sp.Symbol("s_1"): (lambda pair: c * Mean(sigma**2 * pair, sigma), R),
        sp.Symbol("s_2"): (lambda pair: E(b**2 * pair), 1 / N),
    }
    A, B, s1, s2 = kernels
    covariance = 2 / beta * (2 * A * B + A**2 * s2 + B**2 * s1) / (1 - s1 * s2)
    noise = _at_one_spike(covariance, kernels, norm, in_t)

    def from_textures(moved_gamma: sp.Expr) -> tuple[sp.Expr, ...]:
        moved_delta = _influence(bulk.fixed_point, moved_gamma) / (1 - bulk.gain)
        spike = -(_influence(secular, moved_gamma) + secular.diff(delta) * moved_delta) / norm
        return tuple(E((each - E(each)) ** 2) for each in (spike.xreplace({t: sp.S.Zero}), in_t(spike)))

    balance = unfold(weight_theory(is_shrunk).balance)
    moved_gamma = -_influence(balance, sp.S.Zero) / _rate(balance)

    first, second, Phi = sp.Symbol("lambda_1"), sp.Symbol("lambda_2"), sp.Function("Phiprime")
    steps = (
        Step(
            "assumed",
            Prose(
                r"Given the textures, each weight differs from $v$ by about $p^{-1/2}$, nearly independently of the "
                r"others, which moves the spike by $1/n$ only. The spike of $K + t\,jj^\top/n$ is a root of "
                r"$\Phi = q + 1/h_t$, and the alignment is its slope at $t = 0$. Two such spikes are jointly normal, "
                r"with $A = \mu^\top R_1 C R_2 \mu$, $s_1 = \operatorname{tr}(C R_1 C R_2)/n$, "
                r"$s_2 = \mathbb{E}[b^2/(N_1 N_2)]$ and $B = \mathbb{E}[b f_1 f_2]$. Here $\beta$ is 1 for real data "
                r"and 2 for complex. Tyler's estimator, unless it is shrunk, has a fixed trace, so the deviation of "
                r"its spike is divided by $(1 + \ell\,\mathbb{E}[v]/\operatorname{tr} C)^2$."
            ),
            [
                h.equation(),
                equation(sp.Symbol("f"), entry / h),
                equation(sp.Symbol("n") * sp.Function("Cov")(first, second), covariance / (Phi(first) * Phi(second))),
            ],
        ),
        Step(
            "derived",
            Prose(
                r"Drawn textures move every mean over $\tau$ by $n^{-1/2}$, and with them $\delta$ and Maronna's "
                r"$\gamma$. Differentiating the equations in the law of $\tau$ gives the influence of one texture. "
                r"Its variance, over $n$, adds to that of the noise. With $\eta = d\log v/d\log\gamma$, the influence "
                r"on $\log\gamma$ " + ("follows from" if is_shrunk else "is, up to a constant,")
            ),
            [equation(weight_theory(True).balance, sp.S.One) if is_shrunk else moved_gamma],
        ),
    )
    return Variances(noise, from_textures(sp.S.Zero), from_textures(moved_gamma), steps)


def _at_one_spike(
    covariance: sp.Expr, kernels: dict[sp.Symbol, tuple[Derivative, sp.Expr]], norm: sp.Expr, in_t: Derivative
) -> tuple[sp.Expr, ...]:
    """`covariance` over the two norms at t1 = t2 = 0, and its mixed derivative there."""
    t1, t2, n0, n1 = (sp.Dummy() for _ in range(4))
    values, series = {n0: norm.xreplace({t: sp.S.Zero}), n1: in_t(norm)}, {}
    for name, (mean, factor) in kernels.items():
        start, slope, terms = factor.xreplace({t: sp.S.Zero}), in_t(factor), [sp.Dummy() for _ in range(3)]
        values |= dict(zip(terms, map(mean, (start**2, start * slope, slope**2)), strict=True))
        series[name] = terms[0] + (t1 + t2) * terms[1] + t1 * t2 * terms[2]
    whole = covariance.xreplace(series) / ((n0 + t1 * n1) * (n0 + t2 * n1))
    return tuple(each.subs({t1: 0, t2: 0}).xreplace(values) for each in (whole, whole.diff(t1).diff(t2)))


def _influence(expr: sp.Expr, moved_gamma: sp.Expr) -> sp.Expr:
    """The change of `expr` with the mass at tau, at fixed z and delta, if log gamma changes by `moved_gamma`."""
    a = resolvents().a
    expr = expr.xreplace({a: a.definition})
    masks = {mean: sp.Dummy() for mean in sp.ordered(expr.atoms(Mean)) if mean.variable == tau}
    masked, back = expr.xreplace(masks), {mask: mean for mean, mask in masks.items()}
    return sp.Add(
        *(
            masked.diff(mask).xreplace(back) * (mean.integrand + _rate(mean) * moved_gamma)
            for mean, mask in masks.items()
        )
    )


def _rate(mean: sp.Expr) -> sp.Expr:
    """The derivative in log gamma, through the weights."""
    N, step = resolvents().N, sp.Dummy()
    moved = {part: part * (1 + rate * step) for part, rate in ((b, eta), (v, eta), (psi, 1 + eta), (gamma, 1))}
    return mean.xreplace({N: N.definition}).xreplace(moved).diff(step).xreplace({step: sp.S.Zero})
