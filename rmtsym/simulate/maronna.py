"""Maronna's robust estimator of scatter."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..core.errors import InputError, NotComputable
from ..core.memory import check_size
from ..core.results import Result
from ..core.steps import Step, Steps
from ..core.text import Prose
from ..core.threads import threads_by_size
from ..core.weights import Weight, as_shrinkage, as_weight
from .arrays import data_matrix, outer_sum
from .reweighting import SolvedWeights, reweight
from .tyler import newton_weights

_parsed = lru_cache(maxsize=256)(as_weight)


@dataclass(frozen=True, eq=False, repr=False)
class MaronnaFit(Result):
    """The solution of C = (1 - r)/n sum_i d_i x_i x_i* + r I, with d_i = u(q_i) and q_i = x_i* C^-1 x_i / p.

    x_i is row i of the data as a column, * the conjugate transpose, and r the `shrinkage`. `weights` holds the d_i,
    `forms` the q_i, and `residual` the greatest |d_i / u(q_i) - 1|.
    """

    scatter: np.ndarray
    weights: np.ndarray
    forms: np.ndarray
    iterations: int
    residual: float
    weight: Weight
    shrinkage: float = 0.0

    @property
    def leave_one_out(self) -> np.ndarray:
        """x_i* C_(-i)^-1 x_i / p, where C_(-i) lacks the term of x_i. It estimates gamma tau_i."""
        ratio = (1 - self.shrinkage) * len(self.scatter) / len(self.forms)
        return self.forms / np.maximum(1 - ratio * self.weights * self.forms, np.finfo(float).eps)

    @property
    def steps(self) -> Steps:
        text = f"The solution of ${self.latex()}$ in {self.iterations} iterations, to residual {self.residual:.1e}."
        return Steps([Step("evaluated", Prose(text))])

    def latex(self) -> str:
        row = "x_i^*" if np.iscomplexobj(self.scatter) else r"x_i^\top"
        total = rf"\frac1n \sum_{{i=1}}^n u\left(\tfrac1p {row} \hat C^{{-1}} x_i\right) x_i {row}"
        if self.shrinkage:
            total = rf"(1 - \varrho) {total} + \varrho I, \quad \varrho = \text{{{self.shrinkage:g}}}"
        return rf"\hat C = {total}, \quad u(t) = {self.weight.latex()}"

    def __repr__(self) -> str:
        shrunk = f" with shrinkage {self.shrinkage:g}" * bool(self.shrinkage)
        return (
            f"Maronna scatter for u(t) = {self.weight}{shrunk}: n = {len(self.forms)}, p = {len(self.scatter)}, "
            f"{self.iterations} iterations, residual {self.residual:.1e}"
        )


@threads_by_size
def maronna(data: ArrayLike, weight: object = "2/(1+t)", tol: float = 1e-10, *, shrinkage: object = 0) -> MaronnaFit:
    """The scatter of `data` (one sample in each row) about the origin.

    `shrinkage` is the share of the identity in it, and lets the dimension exceed the number of samples. Without it,
    Tyler's scatter, for "1/t", has trace p. For complex data it is Hermitian, and estimates a multiple of E x x*.
    """
    u, share = _parsed(weight) if isinstance(weight, str) else as_weight(weight), as_shrinkage(shrinkage)
    if not isinstance(tol, Real) or not 1e-15 <= float(tol) < 1:
        raise InputError(f"tol must lie between 1e-15 and 1, not {tol!r}")
    data = data_matrix(data, may_be_complex=True)
    check_size(data.shape[1] ** 2 if share else 0)
    solution, rho = solve_weights(data, u, tol, share), float(share) if share else 0.0
    with np.errstate(all="ignore"):
        weights = np.exp(solution.log_weights)
        scatter = outer_sum(data * np.exp(solution.log_weights / 2)[:, None])
        scatter *= (1 - rho) / len(data)
        scatter.flat[:: len(scatter) + 1] += rho
    if not np.isfinite(scatter).all() or scatter.diagonal().real.min() < np.finfo(float).tiny:
        raise NotComputable("In these units the scatter is outside the range of doubles. Rescale the data.")
    return MaronnaFit(scatter, weights, solution.forms, solution.iterations, solution.residual, u, rho)


def solve_weights(data: np.ndarray, u: Weight, tol: float, shrinkage: sp.Expr) -> SolvedWeights:
    """The weights and the forms of all the rows. With fewer rows than columns, no p x p matrix is formed."""
    n, p = data.shape
    if n <= p and not shrinkage:
        raise InputError(
            f"Maronna's estimator needs n > p, or else shrinkage, but data has n = {n} rows (samples) and p = {p} "
            "columns"
        )
    if _is_plain_tyler(u, shrinkage, p, n):
        with np.errstate(all="ignore"):
            if found := newton_weights(data, tol):
                return found
    live = np.asarray(data.any(axis=1))
    rows = data if live.all() else _without_zero_rows(data, live, u, shrinkage)
    with np.errstate(all="ignore"):
        solution = reweight(rows, n, u, tol, float(shrinkage))
        log_weights, forms = np.full(n, np.log(float(u.at_zero))), np.zeros(n)
        log_weights[live], forms[live] = solution.log_weights, solution.forms
        if u.is_tyler and not shrinkage:
            scaled = rows * np.exp(log_weights / 2)[:, None]
            size = np.abs(scaled).max()
            norm = np.linalg.norm(scaled / size) / np.sqrt(n * p)
            log_weights, forms = log_weights - 2 * np.log(size * norm), forms * size * size * norm**2
    return solution._replace(log_weights=log_weights, forms=forms)


@lru_cache(maxsize=256)
def _is_plain_tyler(u: Weight, shrinkage: sp.Expr, p: int, n: int) -> bool:
    """Refuses a weight that defines no estimator."""
    u.validate(0, shrinkage, sp.Rational(p, n))
    return u.is_tyler and not shrinkage


def _without_zero_rows(data: np.ndarray, live: np.ndarray, u: Weight, shrinkage: sp.Expr) -> np.ndarray:
    n, kept = len(data), int(live.sum())
    if not u.at_zero.is_finite:
        raise InputError(
            f"row {int(np.argmin(live))} of data is zero, where the weight {u} is infinite. Drop that row."
        )
    if kept < (1 if shrinkage else data.shape[1]):
        raise InputError(f"The data are rank deficient: only {kept} rows are not zero, in dimension {data.shape[1]}.")
    if not shrinkage and sp.Rational(kept, n) * u.phi_sup <= 1:
        raise InputError(
            f"{n - kept} of the {n} rows are zero. The estimator exists only if the share of the others "
            f"exceeds 1/sup phi = {1 / u.phi_sup}, where phi(t) = t u(t)."
        )
    return data[live]
