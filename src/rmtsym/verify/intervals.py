"""Confidence intervals for a mean, and for the limit of means at growing sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtri, stdtrit

Array = NDArray[np.float64]
Interval = tuple[float, float]

# Exponents b of a bias p**-b. The usual ones are 1/2, 2/3 and 1; at the sizes simulated, 1/log p looks like 1/5.
USUAL_ORDERS = (1 / 2, 0.58, 2 / 3, 0.8, 1.0, 1.25, 1.5, 2.0)
ALL_ORDERS = (1 / 5, 1 / 4, 1 / 3, 0.41, *USUAL_ORDERS)


@dataclass(frozen=True)
class Sample:
    """What the intervals need of independent replicates. `lean` is their third central moment over their second."""

    count: int
    mean: float
    error: float
    lean: float

    @classmethod
    def of(cls, values: Array) -> "Sample":
        mean = float(values.mean())
        if values.min() == values.max():
            # An indicator that has never changed may still be a rare event, whose lean is 1.
            return cls(len(values), float(values[0]), 0.0, float(values[0] in (0, 1)))
        spread = float(np.abs(values - mean).max())
        deviations = (values - mean) / spread
        second, third = float(np.mean(deviations**2)), float(np.mean(deviations**3))
        return cls(len(values), mean, spread * (second / (len(values) - 1)) ** 0.5, spread * abs(third) / second)

    def radius(self, risk: float) -> float:
        """Student's half-width, plus the Cornish-Fisher term without which skewed laws and rare events escape it."""
        z = -ndtri(risk / 2)
        return float(-stdtrit(self.count - 1, risk / 2) * self.error + self.lean * (2 * z**2 + 1) / (6 * self.count))

    def interval(self, risk: float) -> Interval:
        return self.mean - self.radius(risk), self.mean + self.radius(risk)


def limit_interval(sizes: Sequence[int], samples: Sequence[Sample], risk: float, orders: Sequence[float]) -> Interval:
    """Every L for which L + a p**-b fits the means, for some a and some b in `orders`: a profile-likelihood interval.

    Where no single order fits, slower orders and a bias of two terms are admitted. A misfit that is still left
    is counted as noise, and so widens the interval.
    """
    z = float(-ndtri(risk / 2))
    means = np.array([sample.mean for sample in samples])
    errors = np.array([sample.radius(risk) / z for sample in samples])
    # A witness without noise is still fitted, as if it had a little.
    errors = np.maximum(errors, max(1e-2 * errors.max(), 1e-9 * np.abs(means).max(), 1e-100))
    x = sizes[0] / np.array(sizes, dtype=float)
    critical = float(chdtri(len(sizes) - 2, 0.01))

    fits = [_fit(x, means, errors, [order]) for order in orders]
    if min(misfit for _, _, misfit in fits) > critical:
        models = [[order] for order in ALL_ORDERS] + [[1 / 2, 1.0], [1.0, 2.0]]
        fits = [_fit(x, means, errors, model) for model in models]
    best = min(misfit for _, _, misfit in fits)
    allowed = best + z**2 * max(1.0, best / critical)
    reaches = [(limit, error * (allowed - misfit) ** 0.5) for limit, error, misfit in fits if misfit < allowed]
    return min(limit - reach for limit, reach in reaches), max(limit + reach for limit, reach in reaches)


def _fit(x: Array, means: Array, errors: Array, orders: Sequence[float]) -> tuple[float, float, float]:
    """The intercept of a weighted least-squares fit in powers of x, its standard error, and the chi-square left."""
    design = np.column_stack([x**order for order in (0, *orders)])
    solver = np.linalg.pinv(design / errors[:, None])
    coefficients = solver @ (means / errors)
    misfit = np.sum(((design @ coefficients - means) / errors) ** 2)
    return float(coefficients[0]), float(np.linalg.norm(solver[0])), float(misfit)
