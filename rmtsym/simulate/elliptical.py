"""Mixtures of elliptical classes with a common texture and scatter."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.memory import check_size
from ..core.results import Part, Result
from .arrays import check_symmetric, covariance_root, per_point, real_array
from .sampling import Seed, generator, normals, sample


class _Arrays(NamedTuple):
    data: np.ndarray
    labels: np.ndarray
    textures: np.ndarray


class EllipticalSample(Result, _Arrays):
    """One sample in each row of `data`, its class in `labels` and its tau in `textures`."""

    def parts(self) -> Iterable[Part]:
        sizes = ", ".join(map(str, np.bincount(self.labels)))
        return [f"Elliptical sample in dimension {self.data.shape[1]}, with classes of {sizes} points"]


def elliptical_mixture(
    means: ArrayLike,
    sizes: ArrayLike,
    texture: object = "1",
    scatter: ArrayLike | None = None,
    *,
    seed: Seed = None,
    stratified: bool = False,
) -> EllipticalSample:
    """Draw x_i = mu_a + sqrt(tau_i) C^(1/2) w_i, with w_i uniform on the sphere of radius sqrt(p), class by class.

    `means` has one class in each row. `texture` is a law, or an array with the tau of each point. `scatter` is C, as a
    matrix or its diagonal. With `stratified`, each class has one tau in each of its cells of equal probability.
    """
    centres = np.atleast_2d(real_array(means, "means"))
    counts = np.atleast_1d(np.asarray(sizes, dtype=object))
    if centres.ndim != 2 or not centres.size or counts.shape != (len(centres),):
        raise InputError(f"means needs one row for each of the {counts.size} sizes, but has shape {centres.shape}")
    if not all(isinstance(count, Integral) and int(count) >= 0 for count in counts):
        raise InputError(f"sizes must be non-negative integers, not {counts.tolist()}")
    n, p = int(counts.sum()), centres.shape[1]
    check_size(n * p)
    root = None if scatter is None else _root(real_array(scatter, "scatter"), p)
    rng = generator(seed)
    if isinstance(texture, np.ndarray | list | tuple):
        textures = per_point(texture, n, "an array of textures")
    else:
        textures = np.concatenate([sample(texture, count, rng, stratified) for count in counts])
    data = normals((n, p), rng)
    data *= (np.sqrt(textures) * np.sqrt(p / np.vecdot(data, data)))[:, None]
    if root is not None:
        data = data * root if root.ndim == 1 else data @ root
    for centre, block in zip(centres, np.split(data, np.cumsum(counts)[:-1]), strict=True):
        block += centre
    return EllipticalSample(data, np.repeat(np.arange(len(counts)), counts.astype(int)), textures)


def _root(scatter: np.ndarray, p: int) -> np.ndarray:
    if scatter.shape not in {(p,), (p, p)}:
        raise InputError(f"scatter must have shape ({p}, {p}) or ({p},), like the means, not {scatter.shape}")
    check_symmetric(scatter, "scatter")
    return covariance_root(scatter, "scatter", scatter.ndim == 1)
