"""Deterministic equivalents of the two resolvents of the weighted noise Z, whose column i has covariance b_i C/n."""

from dataclasses import dataclass
from functools import cache

import sympy as sp

from ...core.mean import Mean, Named
from ...core.steps import Step, equation
from ...core.text import Prose
from .symbols import E, b, c, delta, sigma, v, z


@dataclass(frozen=True)
class Resolvents:
    """Both equivalents are functions of one matrix each, so each is given by its value on one eigenvalue."""

    fixed_point: sp.Expr  # delta equals this
    left: sp.Expr  # (Z Z' - z)^-1 on the eigenvalue sigma of C
    right: sp.Expr  # (Z' Z - z)^-1 at a point of texture tau
    N: Named
    steps: tuple[Step, ...]


@cache
def resolvents() -> Resolvents:
    N = Named("N", 1 + delta * b)
    left, right = 1 / (sigma * E(b / N) - z), -1 / (z * N)
    fixed_point = c * Mean(sigma * left, sigma)
    step = Step(
        "assumed",
        Prose(
            r"Deterministic equivalent (Silverstein and Bai). The weighted noise $Z$ has independent columns of "
            r"covariance $b_i C/n$. Then $(Z Z^\top - z)^{-1}$ acts as a function $R$ of the eigenvalues $\sigma$ of $C$, "
            r"and $(Z^\top Z - z)^{-1}$ as a function $\tilde R$ of the textures."
        ),
        [
            v.equation(),
            b.equation(),
            N.equation(),
            equation(sp.Symbol("R"), left),
            equation(sp.Symbol("Rtilde"), right),
            equation(delta, fixed_point),
        ],
    )
    return Resolvents(fixed_point, left, right, N, (step,))
