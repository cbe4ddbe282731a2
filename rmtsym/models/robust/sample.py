"""The textures that a sample of n points holds, and what its size does to the error."""

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from scipy.special import erfc, i0e, i1e

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError
from ...core.fields import Field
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


def grouped(masses: Array, values: Array, cells: int) -> tuple[Array, Array]:
    """Neighbouring nodes merged into cells that shrink towards the ends: their masses, and their mean values."""
    masses, values = masses[masses > 1e-14], values[..., masses > 1e-14]
    if len(masses) <= cells:
        return masses, values
    below = np.cumsum(masses) - masses / 2
    scale = np.arcsinh(np.log(below / (masses.sum() - below)))
    starts = np.union1d(np.searchsorted(scale, np.linspace(scale[0], scale[-1], cells)), len(masses) - 1)
    totals = np.add.reduceat(masses, starts)
    return totals, np.add.reduceat(masses * values, starts, axis=-1) / totals


def gain_from_orientation(errors: Array, size: int, field: Field) -> Array:
    """An eigenvector has no sign or phase of its own, and is given the one that suits the classes of its `size` points.

    The margin 1/2 - error is about normal, and so is that of the imaginary part, around 0. The best orientation gives
    their modulus, whose mean is that of a folded normal law or of Rice's. This is its excess over the margin.
    """
    margin, deviation = 0.5 - errors, np.sqrt(2 * errors * (1 - errors) / size)
    square = (margin / deviation) ** 2
    if field == "real":
        return deviation * np.exp(-square) / np.sqrt(np.pi) - margin * erfc(margin / deviation)
    rice = deviation * np.sqrt(np.pi) / 2 * ((1 + square) * i0e(square / 2) + square * i1e(square / 2))
    # Far from 0 the difference cancels, and its leading term is accurate.
    return np.where(square < 1e4, rice - margin, margin / (4 * np.maximum(square, 1e4)))


def as_atoms(values: Array, counts: NDArray[np.int64], law: Law) -> Atoms:
    return Atoms(values.tolist(), counts.tolist(), f"{counts.sum():,} quantiles of {law}")
