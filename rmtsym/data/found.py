"""What each method of clustering hands to the estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class NoiseModel(NamedTuple):
    """Each distinct row's weight times its texture, and the dimension: they fix the spectrum that noise would have."""

    levels: np.ndarray
    dimension: int


@dataclass(frozen=True)
class Found:
    """`posterior` has one row for each class, and `rule` gives the same for new data."""

    rule: Callable[[np.ndarray], np.ndarray]
    posterior: np.ndarray
    weights: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    noise: NoiseModel
    alpha: float
    evidence: float | None = None
    accuracy: float | None = None
    withheld: str | None = None  # why there is no accuracy
    standardized: bool = False
