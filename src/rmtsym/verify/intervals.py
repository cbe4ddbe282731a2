"""Confidence intervals for a mean, and for the limit of means at growing sizes.

A `guarded` interval is one that may refute a formula, so it also allows for heavy tails and for slow biases.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtri, stdtrit

Array = NDArray[np.float64]
Interval = tuple[float, float]

# A bias is a sum of terms a p**-b (log p)**k, each written (b, k).
Bias = Sequence[tuple[float, float]]
_USUAL: list[Bias] = [[(b, 0)] for b in (1 / 2, 0.58, 2 / 3, 0.8, 1, 1.25, 1.5, 2)]
_SLOW: list[Bias] = [[(1 / 4, 0)], [(1 / 3, 0)], [(0.41, 0)], [(0, -1)], [(0, -1 / 2)], [(1 / 2, 1)]]
_MIXED: list[Bias] = [[(1 / 2, 0), (1, 0)], [(1, 0), (2, 0)]]
# No model of the bias is exact: a guarded fit trusts it only to this share of the drift between the sizes.
_MODEL_ERROR = 0.005
# The heaviest tail allowed for is x**-1.1. With a heavier one, no feasible sample says anything about the mean.
_HEAVIEST = 1 / 1.1


@dataclass(frozen=True)
class Sample:
    """What the intervals need of independent replicates.

    `lean` is their third central moment over their second. Beyond the `extreme` one, their tail is taken to be
    no heavier than x**(-1/heaviness).
    """

    count: int
    mean: float
    error: float
    lean: float
    extreme: float
    heaviness: float

    @classmethod
    def of(cls, values: Array) -> "Sample":
        count, mean = len(values), float(values.mean())
        if values.min() == values.max():
            # An indicator that has never changed may still be a rare event, whose lean is 1.
            return cls(count, float(values[0]), 0.0, float(values[0] in (0, 1)), 0.0, 0.0)
        spread = float(np.abs(values - mean).max())
        deviations = (values - mean) / spread
        squares = deviations * deviations
        second, third = float(squares.mean()), float(squares @ deviations / count)
        error = spread * math.sqrt(second / (count - 1))
        return cls(count, mean, error, spread * abs(third) / second, *_tail(values))

    def radius(self, risk: float, guarded: bool) -> float:
        """Student's half-width, plus the Cornish-Fisher term without which skewed laws and rare events escape it."""
        z = -ndtri(risk / 2)
        radius = -stdtrit(self.count - 1, risk / 2) * self.error + self.lean * (2 * z**2 + 1) / (6 * self.count)
        # With probability `risk`, a part of the tail as likely as log(1/risk)/count has not been seen at all.
        mean_excess = self.extreme * self.heaviness / (1 - self.heaviness)
        return float(radius - guarded * math.log(risk) * mean_excess / self.count)

    def interval(self, risk: float, guarded: bool = False) -> Interval:
        radius = self.radius(risk, guarded)
        return self.mean - radius, self.mean + radius


def _tail(values: Array) -> tuple[float, float]:
    """The largest distance from the median, and Hill's index of those distances plus five standard errors."""
    k = math.isqrt(len(values))
    top = np.partition(np.abs(values - np.median(values)), -k - 1)[-k - 1 :]
    hill = float(np.log(top[1:] / top[0]).mean()) if top[0] > 0 else 1.0
    return float(top.max()), min(hill * (1 + 5 / math.sqrt(k)), _HEAVIEST)


def limit_interval(sizes: Sequence[int], samples: Sequence[Sample], risk: float, guarded: bool = False) -> Interval:
    """Every L for which L plus some bias of a single order fits the means: a profile-likelihood interval.

    Where none fits, slow biases and those of two terms are admitted. A misfit that is still left is counted as
    noise, and so widens the interval.
    """
    z = float(-ndtri(risk / 2))
    p = np.array(sizes, dtype=float)
    means = np.array([sample.mean for sample in samples])
    errors = np.array([sample.radius(risk, guarded) / z for sample in samples])
    # A witness without noise is still fitted, as if it had a little.
    errors = np.maximum(errors, max(1e-2 * errors.max(), 1e-9 * np.abs(means).max(), 1e-100))
    errors = np.hypot(errors, guarded * _MODEL_ERROR * np.ptp(means))
    critical = float(chdtri(len(sizes) - 2, 0.01))

    fits = [_fit(p, means, errors, bias) for bias in (_USUAL + _SLOW if guarded else _USUAL)]
    if min(misfit for _, _, misfit in fits) > critical:
        fits = [_fit(p, means, errors, bias) for bias in _USUAL + _SLOW + _MIXED]
    best = min(misfit for _, _, misfit in fits)
    allowed = best + z**2 * max(1.0, best / critical)
    reaches = [(limit, error * (allowed - misfit) ** 0.5) for limit, error, misfit in fits if misfit < allowed]
    return min(limit - reach for limit, reach in reaches), max(limit + reach for limit, reach in reaches)


def _fit(p: Array, means: Array, errors: Array, bias: Bias) -> tuple[float, float, float]:
    """The intercept of a weighted least-squares fit, its standard error, and the chi-square that is left."""
    design = np.column_stack([(p / p[0]) ** -b * np.log(p) ** k for b, k in ((0, 0), *bias)])
    solver = np.linalg.pinv(design / errors[:, None])
    coefficients = solver @ (means / errors)
    misfit = np.sum(((design @ coefficients - means) / errors) ** 2)
    return float(coefficients[0]), float(np.linalg.norm(solver[0])), float(misfit)
