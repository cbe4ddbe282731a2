"""What a prediction is made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...simulate.mixture import Mixture
from .pairs import PairEstimates
from .similar import many_similar_classes, similar_classes
from .unbiased import UnbiasedEstimates
from .validation import Splits


@dataclass(frozen=True)
class Task:
    """Predict for the training sets of `folds`. The data are scaled so that tr C = p.

    `estimates` are those of the two closest classes.
    """

    estimates: UnbiasedEstimates
    pairs: PairEstimates
    folds: Splits
    ridge: float
    rng: np.random.Generator

    @cached_property
    def similar(self) -> Mixture:
        sizes = self.folds.sizes
        return similar_classes(self.estimates, sizes) if len(sizes) == 2 else many_similar_classes(self.pairs, sizes)
