"""Weighted k-means from many starts at once. In one matrix product the starts cost little more than a single one."""

import numpy as np


def seeded(z: np.ndarray, weights: np.ndarray, k: int, starts: int, rng: np.random.Generator) -> np.ndarray:
    """Labels (starts, n) by the nearest of k points chosen by greedy k-means++."""
    n, each = len(z), np.arange(starts)
    squares = np.vecdot(z, z)
    nearest, labels = np.full((starts, n), np.inf), np.zeros((starts, n), dtype=int)
    for a in range(k):
        odds = np.cumsum(weights * (nearest if a else np.ones((starts, 1))), axis=1)
        draws = rng.random((starts, 2 + int(np.log(k)) if a else 1))
        picks = np.array([np.searchsorted(row, row[-1] * draw) for row, draw in zip(odds, draws, strict=True)])
        distances = np.maximum(squares - 2 * (z[picks] @ z.T) + squares[picks][..., None], 0)
        best = distances[each, (np.minimum(distances, nearest[:, None]) @ weights).argmin(axis=1)]
        labels[best < nearest] = a
        nearest = np.minimum(nearest, best)
    return labels


def best_partition(
    z: np.ndarray, weights: np.ndarray, k: int, labels: np.ndarray, steps: int = 30, left_out: bool = False
) -> np.ndarray:
    """Run Lloyd's iteration from each row of `labels`, and return the results from the best to the worst.

    With `left_out` a point does not count in the mean of its own class, which in high dimension would hold it there.
    """
    size = np.sqrt(weights @ np.vecdot(z, z) / weights.sum())
    # Single precision is enough to sort points, once the farthest are drawn in so that their squares stay finite.
    z, weights = np.clip(z / size, -1e12, 1e12).astype(np.float32), (weights / weights.mean()).astype(np.float32)
    squares = np.vecdot(z, z)
    labels, costs, moving = labels.copy(), np.zeros(len(labels)), np.arange(len(labels))
    for _ in range(steps):
        pulls = (labels[moving, None] == np.arange(k)[:, None]) * weights
        pulls /= pulls.sum(axis=2, keepdims=True) + np.float32(1e-20)
        means = pulls.reshape(-1, len(z)) @ z
        distances = (np.vecdot(means, means)[:, None] - 2 * (means @ z.T)).reshape(pulls.shape)
        if left_out:
            # The noise in a mean's squared length goes too, or it would drive points out of the small classes.
            distances -= (pulls**2 @ squares)[..., None]
            whole = distances + squares + pulls**2 * squares
            distances = whole / np.maximum(1 - pulls, np.float32(0.1)) ** 2 - squares
        least = distances.min(axis=1)
        new = np.zeros(least.shape, dtype=int)
        for a in range(1, k):
            new[distances[:, a] == least] = a
        moved = (new != labels[moving]) @ weights
        labels[moving], costs[moving] = new, least @ weights
        moving = moving[moved > 1e-3 * len(z)]
        if not len(moving):
            break
    return labels[np.argsort(costs, kind="stable")]


def rearranged(z: np.ndarray, weights: np.ndarray, k: int, labels: np.ndarray) -> np.ndarray:
    """With many classes, every start leaves two of them sharing a cluster and another one split.

    So merge the two closest clusters and halve a wide one, for as long as that lowers the cost.
    """
    for _ in range(k // 4):
        pulls = (labels == np.arange(k)[:, None]) * weights
        sizes = pulls.sum(axis=1) + 1e-300
        means = pulls @ z / sizes[:, None]
        merging = ((means[:, None] - means) ** 2).sum(axis=2) / (1 / sizes[:, None] + 1 / sizes)
        kept, freed = np.unravel_index((merging + np.diag(np.full(k, np.inf))).argmin(), (k, k))
        residuals, merged = z - means[labels], np.where(labels == freed, kept, labels)
        trials = [labels]
        for wide in np.argsort(-pulls @ np.vecdot(residuals, residuals))[:3]:
            axis = np.linalg.eigh((residuals.T * pulls[wide]) @ residuals)[1][:, -1]
            trials.append(np.where((labels == wide) & (residuals @ axis > 0), freed, merged))
        labels, previous = best_partition(z, weights, k, np.array(trials))[0], labels
        if np.mean(labels != previous) < 0.2 / k:
            break
    return labels
