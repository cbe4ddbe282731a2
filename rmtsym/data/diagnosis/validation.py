"""Repeated, stratified cross-validation in which every training set has the same sizes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

FOLDS = 10
_MOST_TESTS = 1000  # From one class in one fold.
Samples = Sequence[np.ndarray]


class Splits:
    """Training sets of `sizes` points, at most `most` in all. Small samples are split more often."""

    def __init__(self, classes: Samples, most: int, seed: int) -> None:
        self.classes, counts = classes, np.array([len(points) for points in classes])
        self.held = -(-counts // FOLDS)
        sizes = counts - self.held
        if sizes.sum() > most:
            sizes = np.minimum(sizes, np.maximum(sizes * most // sizes.sum(), 20))
        self.sizes = tuple(map(int, sizes))
        rng, repeats = np.random.default_rng(seed), int(np.clip(2000 // counts.sum(), 1, 5))
        self.orders = [[rng.permutation(count) for count in counts] for _ in range(repeats)]

    def trainings(self) -> Iterator[Samples]:
        """The training sets of the first split."""
        return (self._split(self.orders[0], fold)[0] for fold in range(FOLDS))

    def _split(self, orders: Samples, fold: int) -> tuple[Samples, Samples]:
        training, tests = [], []
        for points, order, held, size in zip(self.classes, orders, self.held, self.sizes, strict=True):
            turned = np.roll(order, -(fold * len(order) // FOLDS))
            training.append(points[turned[held : held + size]])
            tests.append(turned[: min(held, _MOST_TESTS)])
        return training, tests

    def confusion(self, classify: Callable[[Samples, np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
        """The confusion matrix of the largest score, and the binomial standard error of the classes' mean error."""
        k = len(self.classes)
        votes = [np.zeros((len(points), k)) for points in self.classes]
        for orders, fold in product(self.orders, range(FOLDS)):
            training, tests = self._split(orders, fold)
            scores = classify(training, np.vstack([self.classes[a][tests[a]] for a in range(k)]))
            best = scores == scores.max(axis=1, keepdims=True)
            shares = np.split(best / best.sum(axis=1, keepdims=True), np.cumsum(list(map(len, tests))))
            for own, rows, share in zip(votes, tests, shares, strict=False):
                own[rows] += share
        tried = [own[own.any(axis=1)] for own in votes]
        confusion = np.array([(own / own.sum(axis=1, keepdims=True)).mean(axis=0) for own in tried])
        counts = np.array(list(map(len, tried)))
        # One added success and one added failure keep it above 0 when no point is missed.
        smoothed = (np.diag(confusion) * counts + 1) / (counts + 2)
        return confusion, float(np.sqrt((smoothed * (1 - smoothed) / counts).sum()) / k)
