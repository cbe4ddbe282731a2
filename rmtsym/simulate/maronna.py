"""Maronna's robust estimator of scatter."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..core.errors import InputError, NotComputable
from ..core.results import Result
from ..core.steps import Step, Steps
from ..core.text import Prose
from ..core.threads import threads_by_size
from ..core.weights import Weight, as_weight
from .arrays import data_matrix, outer_sum
from .reweighting import reweight

_parsed = lru_cache(maxsize=256)(as_weight)


@dataclass(frozen=True, eq=False, repr=False)
class MaronnaFit(Result):
    """The solution of C = (1/n) sum_i d_i x_i x_i*, with d_i = u(q_i) and q_i = x_i* C^-1 x_i / p.

    x_i is row i of the data as a column, and * the conjugate transpose. `weights` holds the d_i, `forms` the q_i, and
    `residual` the greatest |d_i / u(q_i) - 1|.
    """

    scatter: np.ndarray
    weights: np.ndarray
    forms: np.ndarray
    iterations: int
    residual: float
    weight: Weight

    @property
    def leave_one_out(self) -> np.ndarray:
        """x_i* C_(-i)^-1 x_i / p, where C_(-i) lacks the term of x_i. It estimates gamma tau_i."""
        ratio = len(self.scatter) / len(self.forms)
        return self.forms / np.maximum(1 - ratio * self.weights * self.forms, np.finfo(float).eps)

    @property
    def steps(self) -> Steps:
        text = f"The solution of ${self.latex()}$ in {self.iterations} iterations, to residual {self.residual:.1e}."
        return Steps([Step("evaluated", Prose(text))])

    def latex(self) -> str:
        row = "x_i^*" if np.iscomplexobj(self.scatter) else r"x_i^\top"
        equation = rf"\hat C = \frac1n \sum_{{i=1}}^n u\left(\tfrac1p {row} \hat C^{{-1}} x_i\right) x_i {row}"
        return rf"{equation}, \quad u(t) = {self.weight.latex()}"

    def __repr__(self) -> str:
        return (
            f"Maronna scatter for u(t) = {self.weight}: n = {len(self.forms)}, p = {len(self.scatter)}, "
            f"{self.iterations} iterations, residual {self.residual:.1e}"
        )


@threads_by_size
def maronna(data: ArrayLike, weight: object = "2/(1+t)", tol: float = 1e-10) -> MaronnaFit:
    """The scatter of `data` (one sample in each row) about the origin. Tyler's, for "1/t", has trace p.

    For complex data it is Hermitian, and estimates a multiple of E x x*.
    """
    u = _parsed(weight) if isinstance(weight, str) else as_weight(weight)
    u.validate()
    if not isinstance(tol, Real) or not 1e-15 <= float(tol) < 1:
        raise InputError(f"tol must lie between 1e-15 and 1, not {tol!r}")
    data = data_matrix(data, may_be_complex=True)
    n, p = data.shape
    if n <= p:
        raise InputError(f"Maronna's estimator needs n > p, but data has n = {n} rows (samples) and p = {p} columns")
    live = data.any(axis=1)
    rows = data if live.all() else _without_zero_rows(data, live, u)
    with np.errstate(all="ignore"):
        solution = reweight(rows, n, u, tol)
        log_weights, live_forms = solution.log_weights, solution.forms
        scaled = rows * np.exp(log_weights / 2)[:, None]
        if u.is_tyler:
            size = np.abs(scaled).max()
            scaled /= size
            norm = np.linalg.norm(scaled) / np.sqrt(n * p)
            scaled /= norm
            log_weights, live_forms = log_weights - 2 * np.log(size * norm), live_forms * size * size * norm**2
        scatter = outer_sum(scaled) / n
        weights, forms = np.full(n, float(u.at_zero)), np.zeros(n)
        weights[live], forms[live] = np.exp(log_weights), live_forms
    if not np.isfinite(scatter).all() or scatter.diagonal().real.min() < np.finfo(float).tiny:
        raise NotComputable("In these units the scatter is outside the range of doubles. Rescale the data.")
    return MaronnaFit(scatter, weights, forms, solution.iterations, solution.residual, u)


def _without_zero_rows(data: np.ndarray, live: np.ndarray, u: Weight) -> np.ndarray:
    n, kept = len(data), int(live.sum())
    if not u.at_zero.is_finite:
        raise InputError(
            f"row {int(np.argmin(live))} of data is zero, where the weight {u} is infinite. Drop that row."
        )
    if kept < data.shape[1]:
        raise InputError(f"The data are rank deficient: only {kept} rows are not zero, in dimension {data.shape[1]}.")
    if sp.Rational(kept, n) * u.phi_sup <= 1:
        raise InputError(
            f"{n - kept} of the {n} rows are zero. The estimator exists only if the share of the others "
            f"exceeds 1/sup phi = {1 / u.phi_sup}, where phi(t) = t u(t)."
        )
    return data[live]
