"""A mixture on the embedding in which each point has its own variance, fitted by EM.

Given its class a, the point z_i is Student with centre m_a and scatter s_a (alpha + t_i) S, where t_i is the texture
measured off the embedding. Its weight in the means is then 1/(alpha + t_i), as in the paper, and the likelihood
chooses alpha. The Student tail covers what t_i misses, which in low dimension is all of the texture.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtr, gammaln, xlogy

from .embedding import EmbeddedPoints

_PRIOR_COUNT = 10  # Added to each class, so that sizes and scales which the data leave open stay near equal.


class ClassShape(NamedTuple):
    """Whether S is a multiple of the identity, and whether each class has a factor s_a of its own."""

    spherical: bool
    scaled: bool = False


SPHERICAL, TIED = ClassShape(True), ClassShape(False)


@dataclass(frozen=True)
class FittedMixture:
    shape: ClassShape
    means: np.ndarray
    proportions: np.ndarray
    scales: np.ndarray
    scatter: np.ndarray
    alpha: float
    degrees: float

    @property
    def parameters(self) -> int:
        k, d = self.means.shape
        return k * d + (k - 1) * (1 + self.shape.scaled) + (1 if self.shape.spherical else d * (d + 1) // 2)

    def explain(self, points: EmbeddedPoints) -> "Fit":
        """The E step."""
        d = len(self.scatter)
        whiten = np.linalg.inv(np.linalg.cholesky(self.scatter))
        z, means = whiten @ points.z.T, self.means @ whiten.T
        squares = np.einsum("ji,ji->i", z, z) - 2 * (means @ z) + np.vecdot(means, means)[:, None]
        variances = self.alpha + points.textures
        distances = np.maximum(squares, 0) / variances / self.scales[:, None]
        logs = _log_student(distances, self.degrees, d)
        logs += (np.log(self.proportions) - d / 2 * np.log(self.scales))[:, None]
        top = logs.max(axis=0)
        posterior = np.exp(np.maximum(logs - top, -100))
        total = posterior.sum(axis=0)
        likelihoods = top + np.log(total) - d / 2 * np.log(variances) + np.log(np.diag(whiten)).sum()
        return Fit(self, points, posterior / total, distances, float(points.mass @ likelihoods))


@dataclass(frozen=True)
class Fit:
    """For each class (row) and point (column), its posterior probability and its squared distance."""

    mixture: FittedMixture
    points: EmbeddedPoints
    posterior: np.ndarray
    distances: np.ndarray
    likelihood: float

    @property
    def tails(self) -> np.ndarray:
        """The factor by which the Student tail lowers each weight."""
        return (self.mixture.degrees + len(self.mixture.scatter)) / (self.mixture.degrees + self.distances)

    @property
    def weights(self) -> np.ndarray:
        return (self.posterior * self.tails).sum(axis=0) / (self.mixture.alpha + self.points.textures)

    @property
    def error(self) -> float:
        """The share of points that the fit expects to label wrongly."""
        return 1 - float(np.average(self.posterior.max(axis=0), weights=self.points.mass))

    @property
    def merit(self) -> float:
        """The log-likelihood less Schwarz's penalty."""
        return self.likelihood - self.mixture.parameters / 2 * np.log(len(self.points.z))


def fit_single(points: EmbeddedPoints, shape: ClassShape) -> Fit:
    """One elliptical law: the model without classes."""
    squares = np.vecdot(points.z, points.z)
    weights = 1 / (squares + np.median(squares) + np.finfo(float).tiny ** 0.5)
    return _iterate(_maximise(points, np.ones((1, len(squares))), weights / weights.mean(), shape, 0.1, 8.0), points)


def radial_gain(single: Fit) -> float:
    """What the log-likelihood of `single` gains when the law of the radius is free, and not only Student's."""
    mass, degrees, d = single.points.mass, single.mixture.degrees, len(single.mixture.scatter)
    shells = round(len(mass) ** (1 / 3))
    levels = fdtr(d, degrees, single.distances[0] / d)
    # Each shell gets its observed share. They are finer near the centre, where the law of a texture can have a pole.
    bounds = np.concatenate([[0], np.logspace(-20, -1, 20), np.arange(1, shells + 1) ** 2]) / shells**2
    counts, expected = np.histogram(levels, bounds, weights=mass)[0], mass.sum() * np.diff(bounds)
    return float(max(xlogy(counts, counts / expected).sum() - np.count_nonzero(counts) / 2, 0))


def fit_mixture(points: EmbeddedPoints, posterior: np.ndarray, guide: Fit, shape: ClassShape, steps: int = 60) -> Fit:
    """EM from a first `posterior`, with the weights of `guide`, an earlier fit to the same rows."""
    alpha, degrees = guide.mixture.alpha, guide.mixture.degrees
    tails = guide.weights * (alpha + points.textures)
    return _iterate(_maximise(points, posterior, tails, shape, alpha, degrees), points, steps)


def _iterate(mixture: FittedMixture, points: EmbeddedPoints, steps: int = 60) -> Fit:
    fit = mixture.explain(points)
    for _ in range(steps):
        mixture = _maximise(points, fit.posterior, fit.tails, mixture.shape, *_better_weights(fit))
        previous, fit = fit, mixture.explain(points)
        if abs(fit.likelihood - previous.likelihood) < 0.05 + 1e-5 * len(points.z):
            break
    return fit


def _maximise(
    points: EmbeddedPoints, posterior: np.ndarray, tails: np.ndarray, shape: ClassShape, alpha: float, degrees: float
) -> FittedMixture:
    z, textures, mass = points
    d = z.shape[1]
    # Dividing by the sum of the tails, not by the count, has the same fixed point and reaches it much sooner.
    shares = posterior * tails * mass
    sizes = shares.sum(axis=1) + 1e-30
    pulls = shares / (alpha + textures)
    totals = pulls.sum(axis=1) + 1e-30
    means = pulls @ z / totals[:, None]
    scales = np.ones(len(means))
    whole = (z.T * pulls.sum(axis=0)) @ z
    ridge = 1e-10 * np.diag(np.diag(whole) + 1e-10 * np.trace(whole))
    scatter = (whole - (means.T * totals) @ means + ridge) / sizes.sum()
    if shape.spherical:
        scatter = np.trace(scatter) / d * np.eye(d)
    if shape.scaled:
        inverse = np.linalg.inv(scatter)
        spreads = pulls @ np.vecdot(z @ inverse, z) - totals * np.vecdot(means @ inverse, means)
        scales = (np.maximum(spreads, 0) + _PRIOR_COUNT) / (d * sizes + _PRIOR_COUNT)
    counts = posterior @ mass + _PRIOR_COUNT
    return FittedMixture(shape, means, counts / counts.sum(), scales, scatter, alpha, degrees)


def _better_weights(fit: Fit) -> tuple[float, float]:
    """A step towards the best alpha and the best degrees, each with the rest held and the overall scale left free."""
    (z, textures, mass), alpha, degrees = fit.points, fit.mixture.alpha, fit.mixture.degrees
    d = z.shape[1]
    distances = (fit.posterior * fit.distances).sum(axis=0)
    new_degrees = _climb(lambda value: mass @ _log_student(distances, value, d), degrees, 0.5, 1e4)
    if not textures.any():
        return alpha, new_degrees
    squares = mass * (alpha + textures) * (fit.posterior * fit.tails * fit.distances).sum(axis=0) + 1e-300

    def profile(value: float) -> float:
        return -mass @ np.log(value + textures) - mass.sum() * np.log(squares @ (1 / (value + textures)))

    return _climb(profile, alpha, 1e-4, 1e2), new_degrees


def _climb(function: Callable[[float], float], start: float, lower: float, upper: float) -> float:
    """One Newton step towards a maximum, in the logarithm, and of length at most 2."""
    step = 0.1
    low, middle, high = (function(start * np.exp(h)) for h in (-step, 0, step))
    slope, curvature = (high - low) / (2 * step), (high - 2 * middle + low) / step**2
    return float(min(max(start * np.exp(slope / max(-curvature, abs(slope) / 2, 1e-9)), lower), upper))


def _log_student(distances: np.ndarray, degrees: float, d: int) -> np.ndarray:
    constant = gammaln((degrees + d) / 2) - gammaln(degrees / 2) - d / 2 * np.log(degrees)
    return constant - (degrees + d) / 2 * np.log1p(distances / degrees)
