"""Draws of the ensembles that are not made of Gaussian vectors. Matrices lie in the last two axes."""

from collections.abc import Callable

import numpy as np

from ..core.errors import InputError
from ..core.fields import Field
from ..core.independent import law_cumulant
from ..core.laws import Law
from ..core.memory import check_size
from .sampling import sample
from .variates import normals

Shape = tuple[int, ...]


def in_field(draw: Callable[[], np.ndarray], field: Field) -> np.ndarray:
    """A complex number of variance 1 has two independent parts of variance 1/2."""
    return draw() if field == "real" else (draw() + 1j * draw()) * 0.5**0.5


def isometries(shape: Shape, field: Field, rng: np.random.Generator) -> np.ndarray:
    """Gram-Schmidt on Gaussian columns is uniform. LAPACK's QR differs from it by the phases on the diagonal of R."""
    if shape[-1] > shape[-2]:
        raise InputError(f"a Haar matrix of size {shape[-2]} cannot have {shape[-1]} orthonormal columns")
    columns, triangle = np.linalg.qr(in_field(lambda: normals(shape, rng), field))
    return columns * np.sign(np.linalg.diagonal(triangle))[..., None, :]


def standardised(law: Law, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    mean, variance = (float(law_cumulant(law, order)) for order in (1, 2))
    return (sample(law, shape, rng, signed=True) - mean) / variance**0.5


def three_points(skewness: float, kurtosis: float, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """The simplest law with mean 0, variance 1 and these cumulants: on 0 and the roots of x^2 - s x = m4 - s^2."""
    spread = kurtosis + 3 - skewness**2
    if spread < 1 - 1e-12:
        raise InputError(f"no law has the skewness {skewness:g} and the excess kurtosis {kurtosis:g}")
    low, high = np.sort(np.roots([1, -skewness, -spread]))
    check_size(np.prod(shape, dtype=object))
    levels = rng.random(shape) * (high - low)
    return np.where(levels < -1 / low, low, np.where(levels < 1 / high - 1 / low, high, 0.0))


def zeros_and_ones(chances: np.ndarray, shape: Shape, symmetric: bool, rng: np.random.Generator) -> np.ndarray:
    if np.iscomplexobj(chances) or chances.min() < 0 or chances.max() > 1:
        raise InputError("the chances of a Bernoulli matrix must lie between 0 and 1")
    check_size(np.prod(shape, dtype=object))
    ones = (rng.random(shape) < chances).astype(float)
    return np.triu(ones) + np.triu(ones, 1).mT if symmetric else ones
