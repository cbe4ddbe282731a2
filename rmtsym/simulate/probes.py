"""Statistics of drawn data whose mean is exactly 0, and with which an algorithm's results tend to move.

A claim takes them as its `controls`. Their means follow from the law of the data, and from no engine.
"""

import numpy as np
from scipy.special import betainc

from .arrays import Array


class ClassProbes:
    """For one class of a mixture, whose classes have on average the mean `centre` and the diagonal `variances`."""

    def __init__(self, mean: Array, C: Array, kurtosis: float, centre: Array, variances: Array) -> None:
        own, gap = C if C.ndim == 1 else C.diagonal(), mean - centre
        self._mean, self._along = mean, gap / (np.sqrt(gap @ (C @ gap if C.ndim == 2 else C * gap)) or 1)
        spread = 2 * np.sum(C**2) + kurtosis * own @ own  # the variance of the squared norm
        self._is_spread = bool(1e-9 * own @ own < spread < np.inf)
        excess = own - variances - np.mean(own - variances)
        excess *= abs(excess).max() > 1e-9 * own.max()
        norm = np.full(len(own), spread**-0.5 if self._is_spread else 0)
        self._weights = np.array([norm, excess / (np.linalg.norm(excess * own) or 1)])
        self._expected = (self._weights @ own)[:, None]
        # The square of a norm has too heavy a tail to be of use, unless that of the entries is light.
        self._squares_norms = self._is_spread and kurtosis <= 0

    def controls(self, points: Array) -> list[float]:
        """The first two moments of the noise along the class's mean and of its squared norm, and its squares weighted
        by what the class has of variance above the others."""
        noise, count = points - self._mean, len(points)
        along = noise @ self._along
        norms, shapes = self._weights @ np.square(noise, out=noise).T - self._expected
        return [
            along.sum() / count,
            float(along @ along / count - self._along.any()),
            norms.sum() / count,
            norms @ norms / count - 1 if self._squares_norms else 0,
            shapes.sum() / count,
        ]


def elliptical_controls(along: Array, margin: float, textures: Array, weights: Array, dimension: int) -> Array:
    """`along` is sqrt(tau) times one coordinate of a point on the sphere of radius sqrt(`dimension`).

    These are its weighted first and second moments, and the share of it below -`margin`. Each has the mean 0 given the
    textures, so the `weights` may be any function of those.
    """
    with np.errstate(all="ignore"):
        loads = weights * textures
        shapes = np.array([weights, np.sqrt(weights), weights * loads / (loads + np.median(loads))])
        shapes = np.where(np.isfinite(shapes), shapes, 0)
        first = shapes @ along / np.sqrt(shapes**2 @ textures)
        second = shapes @ (along**2 - textures) / np.sqrt(shapes**2 @ textures**2)
        chances = betainc((dimension - 1) / 2, 0.5, (1 - margin**2 / textures / dimension).clip(0)) / 2
        found = np.array([*first, *second, np.sum((along < -margin) - chances) / len(along) ** 0.5])
    return np.where(np.isfinite(found), found, 0) / len(along) ** 0.5
