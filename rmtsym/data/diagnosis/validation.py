"""Repeated, stratified cross-validation in which every training set has the same sizes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

FOLDS = 10
_MOST_TESTS = 1000  # From one class in one fold.
Pair = Sequence[np.ndarray]


class Splits:
    """Training sets of `sizes` points, at most `most` in all. Small samples are split more often."""

    def __init__(self, classes: Pair, most: int, seed: int) -> None:
        self.classes, counts = classes, np.array([len(points) for points in classes])
        self.held = -(-counts // FOLDS)
        sizes = counts - self.held
        if sizes.sum() > most:
            sizes = np.minimum(sizes, np.maximum(sizes * most // sizes.sum(), 20))
        self.sizes = int(sizes[0]), int(sizes[1])
        rng, repeats = np.random.default_rng(seed), int(np.clip(2000 // counts.sum(), 1, 5))
        self.orders = [[rng.permutation(count) for count in counts] for _ in range(repeats)]

    def trainings(self) -> Iterator[Pair]:
        """The training sets of the first split."""
        return (self._split(self.orders[0], fold)[0] for fold in range(FOLDS))

    def _split(self, orders: Pair, fold: int) -> tuple[Pair, Pair]:
        training, tests = [], []
        for points, order, held, size in zip(self.classes, orders, self.held, self.sizes, strict=True):
            turned = np.roll(order, -(fold * len(order) // FOLDS))
            training.append(points[turned[held : held + size]])
            tests.append(turned[: min(held, _MOST_TESTS)])
        return training, tests

    def errors(self, classify: Callable[[Pair, np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
        """The error on each class, and the binomial standard error of their mean."""
        wrong, tried = ([np.zeros(len(points)) for points in self.classes] for _ in range(2))
        for orders, fold in product(self.orders, range(FOLDS)):
            training, tests = self._split(orders, fold)
            scores = classify(training, np.vstack([self.classes[a][tests[a]] for a in (0, 1)]))
            for a, signed in enumerate((scores[: len(tests[0])], -scores[len(tests[0]) :])):
                wrong[a][tests[a]] += (signed < 0) + (signed == 0) / 2
                tried[a][tests[a]] += 1
        shares = [w[t > 0] / t[t > 0] for w, t in zip(wrong, tried, strict=True)]
        errors = np.array([share.mean() for share in shares])
        counts = np.array([len(share) for share in shares])
        # One added success and one added failure keep it above 0 when no point is missed.
        smoothed = (errors * counts + 1) / (counts + 2)
        return errors, float(np.sqrt((smoothed * (1 - smoothed) / counts).sum()) / 2)
