"""The three distances between two classes, with their standard errors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp
from scipy.special import ndtri

from ...core.results import Result
from ...core.scalars import dot, tr
from ...symbolic.moments.expectations import variance
from .unbiased import UnbiasedEstimates, estimator, g, mu

DISTANCES = {"norm_mu2": dot(mu, mu), "trace_dC": tr(g.C1 - g.C2), "trace_dC2": tr((g.C1 - g.C2) ** 2)}


@dataclass(frozen=True)
class Distance(Result):
    """An unbiased `value`, which may be negative where the truth is near 0, and the biased `plug_in` beside it."""

    value: float
    standard_error: float
    plug_in: float

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        half = float(ndtri(0.975)) * self.standard_error
        return self.value - half, self.value + half

    def latex(self) -> str:
        return rf"\text{{{self.value:.4g}}} \pm \text{{{self.standard_error:.3g}}}"

    def times(self, factor: float) -> "Distance":
        return Distance(self.value * factor, self.standard_error * factor, self.plug_in * factor)


def distances(estimates: UnbiasedEstimates) -> dict[str, Distance]:
    gap, difference = estimates.gap, estimates.covariances[0] - estimates.covariances[1]
    plug_ins = gap @ gap, np.trace(difference), (difference**2).sum()
    corrections = 0.0, 0.0, -sum(kurtosis_bias(estimates, a) for a in (0, 1))
    found = {}
    for (name, formula), plug_in, correction, sampled in zip(
        DISTANCES.items(), plug_ins, corrections, _jackknife(estimates), strict=True
    ):
        # The variance is no less than it would be if both classes had the law of one of them.
        spread, *alike = _variances(formula, estimates.p, *estimates.sizes)
        least = max(min(estimates(each) for each in alike), 0)
        # Heavy tails make it more than the Gaussian formula says. The jackknife sees that, but for a quadratic
        # statistic it counts the variance of identical classes twice.
        heavy = sampled - (least if name != "trace_dC" else 0)
        error = np.sqrt(max(estimates(spread, clip=True), least, heavy))
        found[name] = Distance(estimates(formula) + correction, float(error), float(plug_in))
    return found


@lru_cache(maxsize=256)
def _variances(formula: sp.Expr, p: int, n1: int, n2: int) -> tuple[sp.Expr, ...]:
    """That of the unbiased estimator, then the same with both classes like the first, and like the second."""
    spread = variance(estimator(formula, p, n1, n2), conditions=False)
    return spread, *(spread.xreplace({mu: 0 * mu, g.C1: C, g.C2: C}) for C in (g.C1, g.C2))


def kurtosis_bias(estimates: UnbiasedEstimates, a: int) -> float:
    """The Gaussian estimate of tr C_a^2 less the one that is unbiased under any law: the mean over distinct i, j, k, l
    of ((x_i - x_j)'(x_k - x_l))^2 / 4, summed here in closed form."""
    points, S = estimates.centred[a], estimates.covariances[a]
    n, fourth = len(points), (np.vecdot(points, points) ** 2).sum()
    general = ((n - 1) * ((n - 1) * (n - 2) * (S**2).sum() + np.trace(S) ** 2) - n * fourth) / (n * (n - 2) * (n - 3))
    return estimates(tr((g.C1, g.C2)[a] ** 2)) - float(general)


def _jackknife(estimates: UnbiasedEstimates) -> np.ndarray:
    """The variances of the three estimates, from what each point contributes to them with the others held."""
    difference, total = estimates.covariances[0] - estimates.covariances[1], np.zeros(3)
    for sign, points in zip((1, -1), estimates.centred, strict=True):
        n, squares = len(points), np.vecdot(points, points)
        along = sign * points @ estimates.gap - squares / (n - 1)
        forms = sign * np.vecdot(points @ difference, points) - squares**2 / (n - 1)
        total += np.var([2 * along, squares, 2 * forms], axis=1, ddof=1) / n
    return total
