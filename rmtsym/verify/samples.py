"""Independent replicates, summarised as they arrive, and the confidence interval for their mean.

A `cautious` interval is one that may refute a formula, so it also allows for the part of a tail that has not been seen.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Array = NDArray[np.float64]
Interval = tuple[float, float]

# The heaviest tail allowed for is x**-1.1. With a heavier one, no feasible sample says anything about the mean.
_HEAVIEST = 1 / 1.1
_TAIL = 1000
# A sample in which fewer replicates than this leave one value is nearly constant.
_DEPARTURES = 10


@dataclass(frozen=True)
class RunningMean:
    """What the intervals need of the replicates of one component.

    `lean` is their third central moment over their second. Beyond the `extreme` one, their tail is taken to be no
    heavier than x**(-1/heaviness). A nearly constant sample shows no tail: it has a `jump`, the size that is assumed
    for an event that it has missed.
    """

    count: int
    mean: float
    error: float
    lean: float
    extreme: float
    heaviness: float
    jump: float

    def radius(self, risk: float) -> float:
        """Student's half-width, plus the Cornish-Fisher term without which skewed laws and rare events escape it."""
        z = -ndtri(risk / 2)
        skewness = self.lean * (2 * z**2 + 1) / (6 * self.count)
        return float(-stdtrit(self.count - 1, risk / 2) * self.error + skewness + self.jump * self._missed(risk))

    def unseen(self, risk: float) -> float:
        """How far the tail beyond the extreme replicate may move the mean."""
        return self._missed(risk) * self.extreme * self.heaviness / (1 - self.heaviness)

    def interval(self, risk: float, cautious: bool = False) -> Interval:
        radius = self.radius(risk) + cautious * self.unseen(risk)
        return self.mean - radius, self.mean + radius

    def _missed(self, risk: float) -> float:
        """The probability of an event that all replicates miss with probability `risk`."""
        return -math.log(risk) / self.count


class Tally:
    """The moments and the largest deviations of replicates with several components, in memory that does not grow."""

    def __init__(self, components: int) -> None:
        self.count = 0
        self._centre = np.zeros(components)
        # Sums of the first three powers of the deviations from the centre, in units of the largest, which is never 0.
        self._sums = np.zeros((3, components))
        self._unit = np.full(components, np.finfo(float).tiny)
        self._largest = [np.zeros(0)] * components

    def add(self, values: Array) -> None:
        """One replicate in each row. The median of the first lot is the centre."""
        if not self.count:
            self._centre = np.quantile(values, 0.5, axis=0, method="lower")
        deviations = np.subtract(values.T, self._centre[:, None], order="C")
        distances = np.abs(deviations)
        unit = np.maximum(self._unit, distances.max(axis=1))
        deviations /= unit[:, None]
        squares = deviations * deviations
        self._sums *= (self._unit / unit) ** np.array([[1], [2], [3]])
        self._sums += [deviations.sum(axis=1), squares.sum(axis=1), np.einsum("ij,ij->i", squares, deviations)]
        self._unit, self.count = unit, self.count + len(values)
        for k, (kept, new) in enumerate(zip(self._largest, distances, strict=True)):
            candidates = new[new > kept[0]] if len(kept) > _TAIL else new
            self._largest[k] = np.sort(np.concatenate([kept, candidates]))[-_TAIL - 1 :]

    def sample(self, k: int, jump: float) -> RunningMean:
        """Component `k`. It is given the `jump` if it is nearly constant."""
        first, second, third = self._sums[:, k] / self.count
        variance = max(second - first**2, 0.0)
        lean = abs(third - 3 * first * second + 2 * first**3) / variance if variance else 0.0
        unit, largest = float(self._unit[k]), self._largest[k]
        return RunningMean(
            self.count,
            float(self._centre[k] + unit * first),
            unit * math.sqrt(variance / (self.count - 1)),
            float(unit * lean),
            float(largest[-1]),
            _hill(largest[-math.isqrt(self.count) - 1 :]),
            jump * bool(np.count_nonzero(largest) < _DEPARTURES),
        )


def _hill(top: Array) -> float:
    """Hill's index of the sorted distances, plus five standard errors."""
    index = float(np.log(top[1:] / top[0]).mean()) if top[0] > 0 else 1.0
    return min(index * (1 + 5 / math.sqrt(len(top) - 1)), _HEAVIEST)
