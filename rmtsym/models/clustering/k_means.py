"""k-means on infinitely many points from Gaussian classes with one diagonal covariance.

Each centre is the mean of its cell, which is a fixed point of its own. A cell is where one of k linear scores is the
largest, so its mass is an orthant probability, and by Stein's lemma its mean follows from the densities on its faces.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ...numeric.orthants.law import EXACT, ScoreLaw
from ...numeric.orthants.points import normal_points
from ...numeric.orthants.ties import contest
from ...numeric.partitions import best_partition, seeded
from ..next_term.population import Array

_POINTS, _STARTS, _STEPS = 1024, 12, 60
# Samples of the limit law on which k-means is run, to see what a finite n does to it, and their most points.
_SAMPLES, _LARGEST = 32, 4000


@dataclass
class Embedding:
    """Class b has the share ``shares[b]`` of the points, and the law N(``means[b]``, diag ``variances``)."""

    shares: Any
    means: Any
    variances: Any
    numbers: Arithmetic = DOUBLES

    def scores(self, centres: Any) -> tuple[Any, Any]:
        """The moments in each class of c'x - |c|^2/2, which is largest for the nearest centre c."""
        covariance = (centres * self.variances) @ centres.T
        return self.means @ centres.T - (centres**2).sum(axis=1) / 2, np.array([covariance] * len(centres))

    def step(self, centres: Any) -> Any:
        """Lloyd's step less `centres`; None where the orthants cannot be had exactly."""
        masses, totals = 0, 0
        for share, mean, *law in zip(self.shares, self.means, *self.scores(centres), strict=True):
            if (found := contest(*law, numbers=self.numbers)) is None:  # type: ignore[misc]
                return None
            slopes = found.flows.sum(axis=1)[:, None] * centres - found.flows @ centres
            masses, totals = masses + share * found.chances, totals + share * np.outer(found.chances, mean)
            totals = totals + share * slopes * self.variances
        return totals / np.asarray(masses)[:, None] - centres

    @cached_property
    def centres(self) -> Array:
        """The best that many starts find on evenly spread points, refined, and in the order of their classes."""
        points, labels = self._cloud
        found = _centres(points, self.shares[labels], labels, _STARTS, np.random.default_rng(0))
        found = _accelerated(self.step, found)
        return found[self._matched(found)[1]]

    def law(self) -> ScoreLaw:
        """Without exact orthants the centres are those of the evenly spread points, and as rough as a count on them."""
        found = ScoreLaw.gaussian(*self.scores(self.centres))
        return replace(found, accuracy=found.accuracy + _POINTS**-0.75) if found.accuracy > EXACT else found

    def refined(self, precise: "Embedding") -> Any:
        """The centres in the numbers of `precise`. With the Jacobian in doubles, each step gains about seven digits."""
        size, numbers = self.centres.size, precise.numbers
        centres = numbers.lift(self.centres)
        for _ in range(numbers.digits):
            if (residual := precise.step(centres)) is None or abs(residual).max() < 1e3 * numbers.epsilon:
                break
            centres = centres - (numbers.lift(self._inverse_jacobian) @ residual.reshape(size)).reshape(centres.shape)
        return centres

    @cached_property
    def _inverse_jacobian(self) -> Array:
        """A turn among the directions that hold only noise changes nothing, so the Jacobian may be singular."""
        moves = 1e-5 * np.eye(self.centres.size).reshape(-1, *self.centres.shape)
        steps = [self.step(self.centres + sign * move) for move in moves for sign in (1, -1)]
        if any(step is None for step in steps):
            raise NotComputable(f"the centres of these {len(self.shares)} classes take too much work for digits")
        return np.linalg.pinv((np.array(steps[::2]) - steps[1::2]).reshape(len(moves), -1).T / 2e-5, rcond=1e-7)

    def errors_from(self, sizes: Array) -> Array:
        """The mean errors of the centres that k-means finds in samples of these `sizes`, made orthonormal as
        eigenvectors are. They differ from the limit's where two partitions cost nearly the same."""
        labels = np.arange(len(sizes)).repeat(np.ceil(sizes * min(_LARGEST / sizes.sum(), 1)).astype(int))
        rng, errors = np.random.default_rng(0), []
        for _ in range(_SAMPLES):
            points = self.means[labels] + rng.standard_normal((len(labels), len(self.variances))) * self.variances**0.5
            points -= points.mean(axis=0)
            points = points @ DOUBLES.power(points.T @ points / len(points), -0.5)
            errors.append(self._matched(_centres(points, np.ones(len(points)), labels, _STARTS // 3, rng))[0])
        return np.mean(errors, axis=0)

    def rough_errors(self) -> Array:
        """Those of `centres` on the evenly spread points, on which `errors_from` counts too."""
        return self._matched(self.centres)[0]

    @cached_property
    def _cloud(self) -> tuple[Array, np.ndarray]:
        noise = normal_points(len(self.variances), _POINTS) * self.variances**0.5
        return np.vstack(self.means[:, None] + noise), np.arange(len(self.shares)).repeat(_POINTS)

    def _matched(self, centres: Array) -> tuple[Array, np.ndarray]:
        """The errors, and the centre that stands for each class, so that the most points are right."""
        (points, labels), k = self._cloud, len(centres)
        nearest = (points @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1)
        confusion = np.bincount(labels * k + nearest, minlength=k * k).reshape(k, k) / _POINTS
        rows, order = linear_sum_assignment(self.shares[:, None] * confusion, maximize=True)
        return 1 - confusion[rows, order], order


def _centres(points: Array, weights: Array, labels: np.ndarray, starts: int, rng: np.random.Generator) -> Array:
    """From the true `labels` and from random starts."""
    k = labels.max() + 1
    best = best_partition(points, weights, k, np.vstack([labels, seeded(points, weights, k, starts, rng)]), _STEPS)[0]
    pulls = (best == np.arange(k)[:, None]) * weights
    return np.asarray(pulls @ points / np.maximum(pulls.sum(axis=1, keepdims=True), 1e-300))


def _accelerated(step: Callable[[Array], Array | None], start: Array) -> Array:
    """Anderson's acceleration, since Lloyd's iteration crawls where the cost is flat and a Jacobian costs k^2 steps."""
    places, residuals = [start.ravel()], []
    for _ in range(_STEPS):
        if (residual := step(places[-1].reshape(start.shape))) is None:
            return start
        residuals.append(residual.ravel())
        if np.abs(residual).max() < 1e-12:
            return places[-1].reshape(start.shape)
        moves, changes = (np.diff(each[-start.size - 1 :], axis=0) for each in (places, residuals))
        sizes = np.linalg.norm(changes, axis=1, keepdims=True)
        mixing = np.linalg.lstsq((changes / sizes).T, residuals[-1], rcond=1e-8)[0]
        places.append(places[-1] + residuals[-1] - mixing @ ((moves + changes) / sizes))
    raise NotComputable("the centres of k-means do not settle: several partitions of these classes cost about the same")
