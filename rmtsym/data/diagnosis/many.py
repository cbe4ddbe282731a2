"""Each method's confusion matrix on three or more classes, from the joint law of its scores."""

from functools import cache

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.program import Program
from ...core.scalars import dot
from ...models.kernel_classifiers.base import MOST_CLASSES
from ...numeric.orthants.law import ScoreLaw
from ...symbolic.moments.expectations import variance
from . import ridge, scores
from .similar import require_gaussian_products
from .task import Task
from .unbiased import g


@cache
def _own_noise() -> sp.Expr:
    """The variance over the training set of the mean score of class 1 in class 2, which is -|mu2 - m1|^2/2."""
    gap = g.mu2 - g.sample_means[0]
    return variance(dot(gap, gap) / 2, conditions=False)


def centroid(task: Task) -> np.ndarray:
    """Given the training set, the scores in class b have the covariances m_a' C_b m_e. S_b is independent of the
    sample means, so it stands in for C_b without bias."""
    pairs, sizes = task.pairs, task.folds.sizes
    leads, variances = (pairs.table(part[0], sizes, clip=True) for part in scores.exact_moments(scores.centroid()))
    seen = []
    for training in task.folds.trainings():
        means = np.array([points.mean(axis=0) for points in training])
        seen.append([np.cov((means - means.mean(axis=0)) @ points.T) for points in training])
    noises = pairs.table(_own_noise(), sizes, clip=True).T
    # In its own class, a score has the same noise with no gap.
    own = _own_noise().xreplace({g.mu2: g.mu1})
    noises += np.diag(pairs.table(own, sizes).max(axis=1))
    law = ScoreLaw.gaussian(-leads, np.mean(seen, axis=0) + noises.clip(0)[..., None] * np.eye(len(sizes)))
    for a, e in pairs.pairs:
        margin = leads[a, e] / np.sqrt(max(variances[a, e], 1e-300))
        require_gaussian_products(task.similar.pair(a + 1, e + 1), 0, margin)
    return law.confusion


def ridge_lda(task: Task) -> np.ndarray:
    """The formulas are those of the first two classes among three, the last of which stands for any other."""
    sizes, seen = np.array(task.folds.sizes), [ridge.observe(each, task.ridge) for each in task.folds.trainings()]
    products, forms, leverages = (np.mean(each, axis=0) for each in zip(*seen, strict=True))
    (lead, _), (*_, spread) = ridge.moments(3)
    q, _, _, w, h1, h2, h3 = ridge.observables(3)
    counts = sizes[:, None], sizes, sizes.sum() - sizes[:, None] - sizes - len(sizes) + 3
    gaps = np.diag(products)[:, None] + np.diag(products) - 2 * products
    (leads,) = Program([lead], [q, h1, h2, *ridge.sizes(3)])(DOUBLES, gaps, leverages[:, None], leverages, *counts)
    (covariances,) = Program([spread], [w, h3])(DOUBLES, forms, leverages[:, None, None])
    return ScoreLaw.gaussian(-leads * (1 - np.eye(len(sizes))), covariances).confusion


def qda(task: Task) -> np.ndarray:
    raise NotComputable("its scores are skewed, and their law is derived for two classes only")


def lssvm(task: Task) -> np.ndarray:
    """The law for Gaussian classes with the sample's unbiased distances."""
    if len(task.folds.sizes) > MOST_CLASSES:
        raise NotComputable(f"its next terms are found for at most {MOST_CLASSES} classes")
    try:
        return scores.MACHINE.predict(task.similar, scores.GAUSS).confusion
    except NotComputable as reason:
        raise NotComputable(str(reason).split(". ")[0]) from None
