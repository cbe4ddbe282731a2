"""The same chances from Sobol's points, for many scores and for a law that is Gaussian only given one variable."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats.qmc import Sobol

_BLOCKS = 8


@lru_cache(maxsize=4)
def normal_points(dimension: int, count: int) -> np.ndarray:
    """They fill the standard normal law evenly, and most so in the first coordinates. The scrambling is fixed."""
    return np.asarray(ndtri(Sobol(dimension, seed=0).random(count) + 2.0**-31))


def rough_chances(means: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, float]:
    """For an even mixture of Gaussian laws, whose number is a power of 2 up to 256. With the chances comes a bound on
    their error: three standard errors of the blocks of points, which overstates that of the whole net.

    Each score is integrated out in closed form, given the differences between the others.
    """
    laws, k = means.shape
    count = 2 ** int(np.clip(np.log2(6e7 / k**2), 12, 16))
    points = normal_points(k - 1 + (laws > 1), count)
    # The first coordinate chooses the law. A net gives each law the same number of points from each block.
    order = np.argsort((ndtr(points[:, 0]) * laws).astype(int), kind="stable")
    points = points[order, 1 - k :].reshape(laws, -1, k - 1)
    centring = np.eye(k) - 1 / k
    levels, axes = np.linalg.eigh(centring @ covariances @ centring - np.trace(covariances.mean(axis=0)) / k)
    roots, axes = np.sqrt(np.maximum(levels[:, :0:-1], 1e-12 * levels[:, -1:]))[:, None], axes[..., :0:-1]
    scores = means[:, None] + points @ (axes * roots).mT
    precisions = np.sum((axes / roots) ** 2, axis=2)[:, None]
    centres = scores - points @ (axes / roots).mT / precisions
    second, first = np.moveaxis(np.partition(scores, -2, axis=2)[..., -2:, None], 2, 0)
    wins = ndtr((centres - np.where(scores == first, second, first)) * np.sqrt(precisions))
    blocks = wins.reshape(laws, _BLOCKS, -1, k).mean(axis=(0, 2))
    best = np.argmax(blocks.sum(axis=0))
    blocks[:, best] += 1 - blocks.sum(axis=1)
    return blocks.mean(axis=0), float(3 * blocks.std(axis=0, ddof=1).max() / _BLOCKS**0.5 + 1 / count)
