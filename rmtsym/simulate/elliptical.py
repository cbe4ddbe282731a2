"""Mixtures of elliptical classes with a common texture and scatter."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.fields import Field, as_field
from ..core.memory import check_size
from ..core.results import Part, Result
from .arrays import array_over, check_symmetric, covariance_root, per_point, squared_norms
from .ensembles import in_field
from .sampling import Seed, generator, sample
from .variates import normals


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
    field: Field = "real",
) -> EllipticalSample:
    """Draw x_i = mu_a + sqrt(tau_i) C^(1/2) w_i, with w_i uniform on the sphere of radius sqrt(p), class by class.

    `means` has one class in each row. `texture` is a law, or an array with the tau of each point. `scatter` is C, as a
    matrix or its diagonal. With `stratified`, each class has one tau in each of its cells of equal probability.
    With `field="complex"`, w_i lies on the complex sphere, so the noise is circular with E x x* = tau C. The means may
    then be complex, and C Hermitian.
    """
    field = as_field(field)
    centres = np.atleast_2d(array_over(field, means, "means"))
    counts = np.atleast_1d(np.asarray(sizes, dtype=object))
    if centres.ndim != 2 or not centres.size or counts.shape != (len(centres),):
        raise InputError(f"means needs one row for each of the {counts.size} sizes, but has shape {centres.shape}")
    if not all(isinstance(count, Integral) and int(count) >= 0 for count in counts):
        raise InputError(f"sizes must be non-negative integers, not {counts.tolist()}")
    n, p = int(counts.sum()), centres.shape[1]
    check_size(n * p * (2 if field == "complex" else 1))
    root = None if scatter is None else _root(array_over(field, scatter, "scatter"), p)
    rng = generator(seed)
    if isinstance(texture, np.ndarray | list | tuple):
        textures = per_point(texture, n, "an array of textures")
    else:
        textures = np.concatenate([sample(texture, count, rng, stratified) for count in counts])
    data = in_field(lambda: normals((n, p), rng), field)
    data *= (np.sqrt(textures) * np.sqrt(p / squared_norms(data)))[:, None]
    if root is not None:
        data = data * root if root.ndim == 1 else data @ root.conj()  # the transpose of a Hermitian root
    for centre, block in zip(centres, np.split(data, np.cumsum(counts)[:-1]), strict=True):
        block += centre
    return EllipticalSample(data, np.repeat(np.arange(len(counts)), counts.astype(int)), textures)


def _root(scatter: np.ndarray, p: int) -> np.ndarray:
    if scatter.shape not in {(p,), (p, p)}:
        raise InputError(f"scatter must have shape ({p}, {p}) or ({p},), like the means, not {scatter.shape}")
    if scatter.ndim == 2:
        check_symmetric(scatter, "scatter")
    return covariance_root(scatter, "scatter", scatter.ndim == 1)
