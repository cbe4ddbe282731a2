"""What the derivations of the classification paper share: its regimes and printed rates, and runs on two classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

import rmtsym as rs

PAPER = "Classification asymptotics in the random matrix regime"
# The regimes of a kernel method, and the minimal exponents that the paper prints for each.
REGIMES = {1: r"$f'(\tau) \neq 0$", 2: r"$f'(\tau) = 0$", 3: r"$f'(\tau) \asymp p^{-1/2}$"}
PRINTED = {
    1: {"norm_mu": 0, "trace_dC": sp.S.Half, "trace_dC2": 1},
    2: {"trace_dC2": sp.S.Half},
    3: {"norm_mu": 0, "trace_dC2": sp.S.Half},
}
RATE_COLUMNS = [*map(rs.Prose, [r"$\|\mu\|$", r"$|\operatorname{tr}\Delta C|$", r"$\operatorname{tr}\Delta C^2$"])]

# How `rs.Mixture.near_identity` makes its classes, for the captions of tables of cases.
NEAR_IDENTITY = (
    r"The covariances are $I \pm \Delta C/2$, with $\Delta C$ diagonal and $(\Delta C)_{kk} = "
    r"\operatorname{tr}\Delta C/p + (-1)^k \delta$. The entries of $\mu$ are equal, and "
    r"$n_1\mu_1 + n_2\mu_2 = 0$."
)
CASE_COLUMNS = ["case", *map(rs.Prose, [r"$\|\mu\|^2$", r"$\operatorname{tr}\Delta C$", r"$\delta$", "$n_1, n_2$"])]
DIMENSION = sp.Symbol("p", positive=True)


def exactly(*values: Any) -> Any:
    """One cell of a table of cases."""
    found = [sp.nsimplify(value, rational=True) for value in values]
    return sp.Tuple(*found) if len(found) > 1 else found[0]


def gauss(t: Any) -> Any:
    return sp.exp(-t / 2) if isinstance(t, sp.Expr) else np.exp(-t / 2)


def new_points(classes: rs.Mixture, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.vstack([classes.draw(label, count, rng) for label in (1, 2)])


def error_rate(scores: np.ndarray) -> float:
    """The share of wrong signs, in scores of class 1 that are followed by as many of class 2."""
    return float(np.mean(scores.reshape(2, -1) * [[1], [-1]] < 0))


def both_classes(sampler: Callable[..., np.ndarray], classes: rs.Mixture, *arguments: Any) -> np.ndarray:
    """The draws of a sampler such as `rs.lda_errors`, with a column for each class."""
    return np.column_stack([sampler(classes, label, *arguments) for label in (1, 2)])
