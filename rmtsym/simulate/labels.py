"""Labels from k-means, and found labels against the true ones."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from ..core.errors import InputError
from ..core.memory import check_size
from ..core.threads import one_thread
from .arrays import Array, real_array, samples, whole_number

_STARTS = 20


def k_means(points: ArrayLike, count: int, seed: int = 0) -> NDArray[np.int_]:
    """Labels 1 to `count`, from the best of 20 runs of Lloyd's iteration. A point is a row, or a number."""
    from sklearn.cluster import KMeans

    (points,) = samples(np.column_stack([real_array(points, "the points")]))
    if whole_number(count, "count") > (distinct := len(np.unique(points, axis=0))):
        raise InputError(f"{count} clusters need as many distinct points, and there are {distinct}")
    with one_thread():
        model = KMeans(count, n_init=_STARTS, tol=0, random_state=whole_number(seed, "seed", least=0))
        return np.asarray(model.fit_predict(points) + 1, int)


def confusion_matrix(found: ArrayLike, truth: ArrayLike, clusters: bool = False) -> Array:
    """Row b holds the shares of the b-th class of `truth`, in sorted order, that go to each class.

    `found` holds a label for each point, or a row of scores, of which the largest decides. With `clusters` the labels
    are arbitrary names, and are matched to the classes so that the most points are right.
    """
    names, true = np.unique(np.ravel(truth), return_inverse=True)
    if np.ndim(found) == 2 and np.shape(found)[1] > 1:
        scores = real_array(found, "the scores")
        if scores.shape[1] != len(names):
            raise InputError(f"there are {scores.shape[1]} scores for each point, and {len(names)} true classes")
        given = scores.argmax(axis=1)
    elif clusters:
        given = np.unique(np.ravel(found), return_inverse=True)[1]
    elif np.isin(found, names).all():
        given = np.searchsorted(names, np.ravel(found))
    else:
        raise InputError("a found label is none of the true ones; for the names of clusters, give clusters=True")
    counts = _counts(given, true)
    if clusters:
        counts = counts[:, linear_sum_assignment(counts, maximize=True)[1]]
    return counts[: len(names)] / np.bincount(true)[:, None]


def clustering_accuracy(labels: ArrayLike, truth: ArrayLike) -> float:
    """The share of points in the right cluster, with the clusters named so that it is the largest."""
    counts = _counts(*(np.unique(np.ravel(each), return_inverse=True)[1] for each in (labels, truth)))
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def _counts(given: np.ndarray, true: np.ndarray) -> np.ndarray:
    """A square table, with a row for each true label."""
    if not len(given) == len(true) > 0:
        raise InputError(f"labels and truth must have one length, above 0; got {len(given)} and {len(true)}")
    size = int(max(given.max(), true.max())) + 1
    check_size(size**2)
    return np.bincount(true * size + given, minlength=size**2).reshape(size, size)
