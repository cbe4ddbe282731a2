"""A classifier's statistic at the given p, and the terms that are still left out of that.

Given the new point, the statistic is a sum over independent training points, and so nearly Gaussian whatever the
covariances. Its mean and variance come from a table of the kernel, and are averaged over the new point.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.interpolate import PchipInterpolator
from scipy.special import betaincinv, ndtr

from ...core.results import Grid, Result
from ..next_term.population import Array, Population
from ..next_term.rule import ERROR, STRENGTH, Change
from ..next_term.table import KernelTable, gamma_quantiles, gauss_rule

RADII, _LEVELS = 11, (np.arange(250) + 0.5) / 250
# Nodes for each radius.
_EACH = 6


class _ByClass(NamedTuple):
    means: tuple[float, ...]
    deviations: tuple[float, ...]
    errors: tuple[float, ...]


class Prediction(_ByClass, Result):
    """For a new point of each class: the mean and the deviation of its score, and the error at threshold 0."""

    @property
    def error(self) -> float:
        return sum(self.errors) / 2

    @property
    def confusion(self) -> np.ndarray:
        """The chance that a point goes to each class, with a row for each true class."""
        first, second = self.errors
        return np.array([[1 - first, first], [second, 1 - second]])

    def changes(self, other: "Prediction", cause: str) -> Iterator[Change]:
        for a, (mean, deviation, error) in enumerate(zip(*self, strict=True)):
            name, size = f"class {a + 1}", max(abs(mean), deviation)
            yield Change(cause, f"the error on {name}", error, other.errors[a], ERROR)
            yield Change(cause, f"the mean score of {name}", mean, other.means[a], STRENGTH * size)
            yield Change(cause, f"the deviation in {name}", deviation, other.deviations[a], STRENGTH * deviation)

    def parts(self) -> list[Grid]:
        rows = [[f"class {a}", *(f"{x:.4g}" for x in row)] for a, row in enumerate(zip(*self, strict=True), 1)]
        return [Grid(["", "mean", "deviation", "error"], rows)]


class Linear(NamedTuple):
    """The statistic of x is `gain` times the mean of `slope` k(x, z) + `offset` over the training points z, plus
    `shift`. Each has a value at each node. The inverse in the algorithm is a series in `feedback` times K/n.
    """

    slope: Array
    offset: Array
    gain: Array
    shift: Array
    feedback: float


def table_of(classes: Population, entry: sp.Expr, remedy: str) -> KernelTable:
    return KernelTable(
        classes, entry, [gauss_rule(RADII, skewness) for skewness in classes.radius_skewness], remedy, bends=True
    )


def refined(table: KernelTable, variants: Mapping[str, Linear]) -> tuple[Prediction, list[Change]]:
    """The prediction for the first of the `variants`, and how its next terms and the other variants would change it."""
    (_, first), *others = variants.items()
    law = _Law(table, first)
    found = law.prediction()
    moved = [
        ("the few directions that hold much of the variance", _Law(table, first, with_kurtosis=True).prediction()),
        ("the skewness and the kurtosis of the score", law.prediction(with_shape=True)),
        ("the inverse in the algorithm, along the largest variances,", law.prediction(with_feedback=True)),
    ]
    changes = [change for cause, other in moved for change in found.changes(other, cause)]
    wrong = found._replace(errors=tuple(error + table.impossible for error in found.errors))
    changes += found.changes(wrong, "the few directions that hold much of the variance")
    # The variants exclude each other, so only the largest change to each quantity counts.
    rivals = zip(*(found.changes(_Law(table, other).prediction(), cause) for cause, other in others), strict=True)
    return found, changes + [max(each, key=lambda change: change.share) for each in rivals]


class _Law:
    """The mean and the next three cumulants of the statistic, given each radius of the new point."""

    def __init__(self, table: KernelTable, linear: Linear, with_kurtosis: bool = False) -> None:
        self.table, self.linear = table, linear
        classes, a, w = table.classes, table.labels, table.nodes
        # The first term of Edgeworth's series for the inner product.
        tilt = classes.product_kurtosis[np.ix_(a, a)][..., None] / 24 * (w**4 - 6 * w**2 + 3)
        chances = table.chances * (1 + with_kurtosis * tilt)
        shares = linear.gain[:, None, None] * (table.values * linear.slope[:, None] + linear.offset[:, None])
        mean, cumulants, unsteady = linear.shift, np.zeros((3, len(a))), np.zeros(len(a))
        for b in (0, 1):
            weights = chances[:, a == b] * table.within[a == b, None]
            own = shares[:, a == b]
            centre = np.sum(weights * own, axis=(1, 2))
            own = own - centre[:, None, None]
            squares = weights * own * own
            second, third, fourth = (np.sum(x, axis=(1, 2)) for x in (squares, squares * own, squares * own * own))
            mean = mean + classes.shares[b] * centre
            part = np.array([second, third, fourth - 3 * second**2]) * classes.shares[b]
            cumulants += part / classes.n ** np.arange(1, 4)[:, None]
            unsteady += part[0] / classes.n * np.sqrt(classes.unexplained[a, b])

        def by_radius(values: Array) -> Array:
            return (values * table.given).reshape(2, -1, _EACH).sum(axis=2)

        along = by_radius(mean * table.places)
        residual = by_radius(mean * table.residual_signs)
        second, third, fourth = map(by_radius, cumulants)
        # Along mu the mean is a parabola, and the noise of the training points has a slope.
        square = table.places**2 - 1
        self.bend = by_radius(mean * square) / np.maximum(by_radius(square**2), 1e-9)
        self.noise_slope = by_radius(np.log(np.maximum(cumulants[0], 1e-300)) * table.places)
        self.along, self.bend_variance = along, self.bend**2 * by_radius(square**2)
        skewness = classes.residual_skewness[:, None]
        self.mean = by_radius(mean)
        self.variances = np.array([second, along**2, residual**2])
        self.third = third + skewness * residual**3
        # A variance that fluctuates makes a scale mixture. The residual has the kurtosis of a Gamma law.
        self.fourth = fourth + 3 * by_radius(unsteady) ** 2 + 1.5 * skewness**2 * residual**4

    def _feedback(self) -> tuple[float, Array]:
        """The factors that the second term of the inverse puts on the mean, and on the parts of the variance."""
        table, classes = self.table, self.table.classes
        slope = table.weights @ (table.values @ (table.chances * table.nodes) / table.deviations) @ table.weights
        # The variance of the points along mu, and along the directions that make each part of the noise.
        above = np.array([classes.gap_forms[0], np.diag(classes.along), classes.gap_forms[1], [0, 0]]) @ classes.shares
        below = classes.gap2, classes.shares @ classes.squares, classes.shares @ classes.gap_forms[0], 0
        factors = 1 + self.linear.feedback * slope / classes.p * above / np.where(below, below, np.inf)
        return factors[0], factors[1:] * np.abs(factors[1:])

    def prediction(self, with_feedback: bool = False, with_shape: bool = False) -> Prediction:
        scores = self.table.scores.reshape(2, -1, _EACH)[..., 0]
        weights = self.table.within.reshape(2, -1, _EACH).sum(axis=2)
        gain, gains = self._feedback() if with_feedback else (1, np.ones(3))
        found = []
        for a, sign in enumerate((1, -1)):
            centre = weights[a] @ self.mean[a]
            mean = self.mean[a] + (gain - 1) * centre
            variance = np.maximum(gains @ self.variances[:, a], 1e-300)
            deviation = np.sqrt(weights[a] @ (variance + self.bend_variance[a] + (self.mean[a] - centre) ** 2))
            parts = [sign * mean, np.sqrt(variance), sign * self.third[a] / variance, self.fourth[a] / variance]
            parts += [sign * self.along[a] * abs(gains[1]) ** 0.5, sign * self.bend[a], self.noise_slope[a]]
            parts += [*np.sqrt(np.abs(gains[::2, None] * self.variances[::2, a]))]
            if not np.isfinite(parts).all():
                return Prediction(*[(np.nan, np.nan)] * 3)
            # The error given the radius can be nearly a step, which a Gauss rule would not resolve.
            radii = np.clip(gamma_quantiles(_LEVELS, self.table.classes.radius_skewness[a]), *scores[a][[0, -1]])
            given_radius = PchipInterpolator(scores[a], parts, axis=1)
            margin, spread, third, fourth, along, bend, slope, noise, residual = given_radius(radii)
            u = np.clip(-margin / spread, -40, 40)
            shape = third / spread * (u**2 - 1) / 6 + fourth / spread / spread * (u**3 - 3 * u) / 24
            z = _symmetric_quantiles(self.table.classes.gap_kurtosis[a])[:, None]
            stretch = np.exp(slope * z)
            others = np.sqrt(noise**2 * stretch / stretch.mean(axis=0) + residual**2 + 1e-300)
            error = ndtr(-(margin + along * z + bend * (z**2 - 1)) / others).mean(axis=0)
            error -= np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi) * shape if with_shape else 0
            found.append((float(gain * centre), float(deviation), float(error.mean())))
        return Prediction(*zip(*found, strict=True))


def _symmetric_quantiles(kurtosis: float) -> Array:
    """Of the standardised symmetric Beta law with this kurtosis, from two points at 1 to the normal law at 3."""
    shape = 3 / max(3 - kurtosis, 1e-3) - 3 / 2
    return (2 * betaincinv(shape, shape, _LEVELS) - 1) * np.sqrt(2 * shape + 1)
