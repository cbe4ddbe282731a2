"""The textures that a sample of n points holds."""

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError
from ...core.laws import Atoms, Law
from ...core.parse import exact, shorten
from ...numeric.quadrature import rule

Array = NDArray[np.float64]

MIN_DIMENSION = 10
MAX_SAMPLES = 10**9
_CELL = 0.05  # ranks whose log-odds are closer than this share one atom


def sample_size(samples: object, ratio: sp.Expr) -> int:
    size = exact(samples, "samples")
    if not size.is_Integer or not 0 < size <= MAX_SAMPLES:
        raise InputError(f"samples must be a whole number from 1 to {MAX_SAMPLES:,}, not {shorten(samples)}")
    if size * ratio < MIN_DIMENSION:
        raise InputError(
            f"{size} samples at the ratio {ratio} have the dimension {float(size * ratio):.3g}, but a prediction needs "
            f"at least {MIN_DIMENSION}; sample_robust_kernel draws a data set of any size"
        )
    return int(size)


def quantiles(law: Law, odds: Array) -> Array:
    """The values of `law` at these log-odds of the level, which keep both tails accurate."""
    nodes = rule(law, DOUBLES, fineness=32)
    below, above = np.cumsum(nodes.weights), np.cumsum(nodes.weights[::-1])[::-1]
    with DOUBLES.active():
        if isinstance(law, Atoms):
            return law.values[np.searchsorted(np.log(below[:-1] / above[1:]), odds)]
        levels = np.log((below - nodes.weights / 2) / (above - nodes.weights / 2))
        return np.exp(np.interp(odds, levels, np.log(nodes.points)))


def typical(law: Law, count: int) -> tuple[Array, NDArray[np.int64]]:
    """The quantiles (i - 1/2)/count of `law`, as increasing values and how often each occurs."""
    if isinstance(law, Atoms):
        counts = np.diff(np.round(count * np.cumsum(law.probabilities)), prepend=0).astype(int)
        return law.values[counts > 0], counts[counts > 0]
    reach = np.log(4 * count)
    ranks = np.unique(np.round(count / (1 + np.exp(np.linspace(-reach, reach, int(2 * reach / _CELL))))))
    middles = (ranks[1:] + ranks[:-1]) / 2
    values, cells = np.unique(quantiles(law, np.log(middles / (count - middles))), return_inverse=True)
    return values, np.bincount(cells, np.diff(ranks)).astype(int)


def as_atoms(values: Array, counts: NDArray[np.int64], law: Law) -> Atoms:
    return Atoms(values.tolist(), counts.tolist(), f"{counts.sum():,} quantiles of {law}")
