"""The paper's proposal: a first kernel gives the textures and the strength, and they choose alpha for a second."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..models.robust.families import phase_diagram
from ..models.robust.kernel import RobustKernel
from ..numeric.partitions import best_partition, seeded
from ..simulate.maronna import MaronnaFit, maronna
from .embedding import spatial_median
from .found import Found, NoiseModel
from .rows import Units, candidate_units

_FAMILY = "(1+alpha)/(alpha+t)"
_ATOMS = 200  # Quantiles that stand for the law of the textures.


@dataclass(frozen=True)
class _NearestCentre:
    """The entry of an eigenvector of the kernel is sqrt(u(q_i)) x_i'v, for v an eigenvector of the scatter."""

    units: Units
    origin: np.ndarray
    whiten: np.ndarray
    alpha: float
    centres: np.ndarray

    def embed(self, data: np.ndarray) -> np.ndarray:
        white = (self.units(data) - self.origin) @ self.whiten
        weights = (1 + self.alpha) / (self.alpha + np.vecdot(white, white) / white.shape[1])
        return white[:, : self.centres.shape[1]] * np.sqrt(weights)[:, None]

    def __call__(self, data: np.ndarray) -> np.ndarray:
        nearest = (np.vecdot(self.centres, self.centres) - 2 * self.embed(data) @ self.centres.T).argmin(axis=1)
        return (nearest == np.arange(len(self.centres))[:, None]).astype(float)


def two_step(data: np.ndarray, k: int, rng: np.random.Generator, shrinkage: float) -> Found:
    """k-means on the leading eigenvectors of the robust kernel. The method has no test, and expects no accuracy."""
    units, equal = candidate_units(data)[0], np.ones(len(data))
    centred = units(data)
    origin = spatial_median(centred, equal)
    centred -= origin
    if shrinkage and shrinkage <= (least := 1 - len(data) / centred.shape[1]):
        raise InputError(f"The shrinkage must exceed 1 - n/p = {least:.4g}, or no weight bounds the largest rows.")
    # The identity that the scatter is shrunk to has the size of a typical row.
    typical = np.median(np.vecdot(centred, centred)) / centred.shape[1]
    unit = typical**0.5 if shrinkage and typical else 1.0
    centred /= unit
    # Maronna's weight needs (1 - shrinkage) sup phi below n/p, and sup phi is 1 + alpha.
    largest = max(len(data) / ((1 - shrinkage) * centred.shape[1]) - 1, 1e-3)
    alpha = _best_alpha(_kernel(centred, min(1.0, largest / 2), shrinkage), largest)
    fit = _kernel(centred, alpha, shrinkage)
    values, vectors = np.linalg.eigh(fit.scatter)
    whiten = (vectors / np.sqrt(values))[:, ::-1]
    z = centred @ whiten[:, : max(k - 1, 1)] * np.sqrt(fit.weights)[:, None]
    classes = best_partition(z, equal, k, seeded(z, equal, k, 10, rng))[0] == np.arange(k)[:, None]
    centres = classes @ z / np.maximum(classes.sum(axis=1), 1)[:, None]
    rule = _NearestCentre(units, origin, whiten / unit, alpha, centres)
    noise = NoiseModel(fit.weights * fit.leave_one_out, len(values))
    of_rows = (values[::-1][: len(data)] - shrinkage) / (1 - shrinkage)
    return Found(rule, rule(data), fit.weights, z, of_rows, noise, alpha, withheld="this method has no model")


def _kernel(centred: np.ndarray, alpha: float, shrinkage: float) -> MaronnaFit:
    return maronna(centred, f"(1 + {alpha:.3g})/({alpha:.3g} + t)", tol=1e-6, shrinkage=shrinkage)


def _best_alpha(first: MaronnaFit, largest: float) -> float:
    values = np.linalg.eigvalsh(first.scatter)
    ratio = f"{len(values)}/{len(first.weights)}"
    # The leave-one-out forms estimate gamma tau_i, and gamma is the mean eigenvalue of the inverse.
    textures = np.quantile(first.leave_one_out / np.mean(1 / values), (np.arange(_ATOMS) + 0.5) / _ATOMS)
    model = RobustKernel(first.weight, textures, ratio, shrinkage=first.shrinkage)
    strengths = float(model.threshold(6)) * np.geomspace(1.05, 1e4, 60)
    strength = np.interp(values[-1], model.spike(strengths), strengths)
    alphas = [f"{alpha:.3g}" for alpha in np.geomspace(min(0.03, largest / 10), min(0.95 * largest, 30), 20)]
    diagram = phase_diagram(_FAMILY, alphas, [strength], textures, ratio, shrinkage=first.shrinkage)
    return float(alphas[diagram.alignments.argmax()])
