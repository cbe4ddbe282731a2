"""The leading eigenvectors of a weighted scatter matrix, with each point left out of its own projection."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

_NEGLIGIBLE = 1e-13  # An eigenvalue below this share of the largest is rounding.


class EmbeddedPoints(NamedTuple):
    """Coordinates `z` (n, d), the texture that each point shows off those axes (median 1), and how much it counts."""

    z: np.ndarray
    textures: np.ndarray
    mass: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "EmbeddedPoints":
        return EmbeddedPoints(self.z[rows], self.textures[rows], self.mass[rows])

    def leading(self, count: int) -> "EmbeddedPoints":
        return self._replace(z=np.ascontiguousarray(self.z[:, :count]))


@dataclass(frozen=True)
class Embedding:
    """Orthonormal `axes` (p, d) about `centre`. `unit` is the median squared length off them, or 0 if none is left.

    `eigenvalues` are those of sum_i w_i x_i x_i' / n that are not zero, largest first, in a space of `dimension`.
    """

    centre: np.ndarray
    axes: np.ndarray
    unit: float
    eigenvalues: np.ndarray
    dimension: int
    weights: np.ndarray

    @property
    def spherical(self) -> bool:
        """Whether the eigenvalues off the axes stay under the edge, as they do when the scatter is the identity."""
        count = self.axes.shape[1]
        return bool((self.eigenvalues[count:] <= self.edge(count)).all())

    def edge(self, spikes: int) -> float:
        """The Marchenko-Pastur edge for the noise level of all but the first `spikes` eigenvalues."""
        level = self.eigenvalues[spikes:].sum() / max(self.dimension - spikes, 1)
        return float(level * (1 + np.sqrt(self.dimension / len(self.weights))) ** 2)

    def isolated(self, spikes: int) -> int:
        """How many eigenvalues pass that edge by three Tracy-Widom units. None do if there is no bulk."""
        n, p = len(self.weights), self.dimension
        unit = (n**-0.5 + p**-0.5) ** (1 / 3) / (n**0.5 + p**0.5)
        return int((self.eigenvalues > self.edge(spikes) * (1 + 3 * unit)).sum()) if self.unit else 0

    def project(self, data: np.ndarray) -> EmbeddedPoints:
        """The coordinates of points that had no part in the fit."""
        centred = data - self.centre
        z = centred @ self.axes
        textures = _rest(centred, z) / self.unit if self.unit else np.zeros(len(z))
        return EmbeddedPoints(z, textures, np.ones(len(z)))


def spatial_median(data: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Weiszfeld's iteration, for data that are already roughly centred."""
    squares = np.vecdot(data, data)
    floor = 1e-6 * np.median(squares[squares > 0])
    centre = np.zeros(data.shape[1])
    for _ in range(4):
        weights = mass / np.sqrt(np.maximum(squares - 2 * (data @ centre) + centre @ centre, floor))
        centre = weights @ data / weights.sum()
    return centre


def embed(data: np.ndarray, mass: np.ndarray, weights: np.ndarray, count: int) -> tuple[Embedding, EmbeddedPoints]:
    """Up to `count` leading axes of the scatter with these weights, and the points on them."""
    n, p = data.shape
    weights = weights * mass
    centre = weights @ data / weights.sum()
    centred = data - centre
    scaled = centred * np.sqrt(weights / n)[:, None]
    values, vectors = scipy.linalg.eigh(scaled.T @ scaled if p <= n else scaled @ scaled.T, driver="evd")
    values = values[values > _NEGLIGIBLE * values[-1]][::-1]
    count = min(count, len(values))
    axes = vectors[:, ::-1][:, :count]
    axes = np.ascontiguousarray(axes) if p <= n else scaled.T @ axes / np.sqrt(values[:count])
    del scaled
    z, textures, unit = centred @ axes, np.zeros(n), 0.0
    if count < len(values):
        share = weights * _rest(centred, z)
        z /= 1 + np.outer(share / share.sum(), _pull(values, count, n))
        rest = _rest(centred, z)
        unit = float(np.median(rest[rest > 0]))
        textures = rest / unit
    # With fewer points than columns the rank says nothing about the dimension.
    dimension = len(values) if len(values) < n - 1 else p
    return Embedding(centre, axes, unit, values, dimension, weights), EmbeddedPoints(z, textures, mass)


def extend(
    embedding: Embedding, points: EmbeddedPoints, data: np.ndarray, pulls: np.ndarray
) -> tuple[Embedding, EmbeddedPoints]:
    """Add the axes that join the class means, whose weights are the rows of `pulls`."""
    centred = data - embedding.centre
    inside = centred @ embedding.axes
    pulls = pulls / (pulls.sum(axis=1, keepdims=True) + 1e-300)
    contrasts = pulls[1:] - pulls[0]
    # Off the axes, the points sum to zero against each weighted eigenvector: that part of a contrast adds nothing.
    basis = np.column_stack([np.ones(len(data)), inside])
    weighted = basis.T * embedding.weights
    contrasts -= contrasts @ basis / np.vecdot(weighted, basis.T) @ weighted
    gaps = contrasts @ centred - contrasts @ inside @ embedding.axes.T
    left, sizes, axes = np.linalg.svd(gaps, full_matrices=False)
    kept = sizes > 1e-6 * np.sqrt(embedding.unit)
    # Each axis is a combination of the points, from which a point's own term is taken out again.
    own = (contrasts.T @ left[:, kept] / sizes[kept]) * _rest(centred, inside)[:, None]
    z = np.hstack([points.z, centred @ axes[kept].T - own])
    extended = replace(embedding, axes=np.hstack([embedding.axes, axes[kept].T]))
    return extended, EmbeddedPoints(z, _rest(centred, z) / embedding.unit, points.mass)


def _pull(values: np.ndarray, count: int, n: int) -> np.ndarray:
    """sum_j l_j / (l_k - l_j) over the bulk, for each leading eigenvalue l_k.

    A point turns each eigenvector towards itself. By Sherman-Morrison that multiplies its coordinate by 1/N_i, which
    is 1 plus this sum times the point's share of the bulk. Gaps below the spacing at the edge, n^(-2/3), are smoothed.
    """
    leading, bulk = values[:count, None], values[count:]
    return (bulk / (leading - bulk + 1j * leading * n ** (-2 / 3))).real.sum(axis=1)


def _rest(centred: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.maximum(np.vecdot(centred, centred) - np.vecdot(z, z), 0)
