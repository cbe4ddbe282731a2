"""What each method of clustering hands to the estimator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Found:
    """`posterior` has one row for each class, and `rule` gives the same for new data."""

    rule: Callable[[np.ndarray], np.ndarray]
    posterior: np.ndarray
    weights: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    alpha: float
    evidence: float
    accuracy: float
    standardized: bool = False
