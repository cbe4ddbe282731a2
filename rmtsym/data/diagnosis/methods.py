"""Each method: its score for the engines, its prediction from the derived moments, and the algorithm itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.linalg
import sympy as sp
from scipy.optimize import brentq
from scipy.special import ndtr

from ...core.errors import NotComputable
from ...core.scalars import dot, logdet, tr
from ...simulate.discriminants import lda_class_scores, lower_factor, qda_class_scores
from ...simulate.kernel_methods import lssvm_class_scores
from ...simulate.mixture import Mixture
from ...simulate.reduced import sample_qda
from . import many, ridge, scores
from .similar import require_gaussian_products
from .task import Task
from .unbiased import UnbiasedEstimates, g, mu
from .validation import Samples

_SHAPE_DRAWS = 20_000


@dataclass(frozen=True)
class Classifier:
    """`moments` gives the mean and the variance of `score` in each class. `predict` gives the errors on two
    classes, `predict_many` the confusion matrix of more, and `run` a score for each class. `most` limits the training
    set, and `check` refuses data that the method cannot be run on.
    """

    title: str
    score: Callable[[], sp.Expr]
    moments: Callable[[], scores.Moments]
    predict: Callable[["Classifier", Task], np.ndarray]
    predict_many: Callable[[Task], np.ndarray]
    run: Callable[[Samples, np.ndarray, float], np.ndarray]
    most: int = 10**9
    check: Callable[[Task], None] = lambda _: None


def _margins(method: Classifier, task: Task) -> np.ndarray:
    """How many standard deviations each class's mean score lies on its own side of 0."""
    means, variances = (
        [task.estimates(each, task.folds.sizes, clip=True) for each in part] for part in method.moments()
    )
    if min(variances) <= 0:
        raise NotComputable("the estimate of the score's variance is not positive")
    return np.array([1, -1]) * means / np.sqrt(variances)


def _ridge(method: Classifier, task: Task) -> np.ndarray:
    seen = [ridge.observe(training, task.ridge) for training in task.folds.trainings()]
    (products, forms, leverages), gap = (np.mean(each, axis=0) for each in zip(*seen, strict=True)), np.array([1, -1])
    numbers = [gap @ products @ gap, *(forms @ gap @ gap), *leverages, *task.folds.sizes]
    values = dict(zip([*ridge.observables(2), *ridge.sizes(2)], numbers, strict=True))
    means, variances = (np.array([float(each.xreplace(values)) for each in part]) for part in method.moments())
    if variances.min() <= 0:
        raise NotComputable("the score does not vary within a class")
    return ndtr(np.array([-1, 1]) * means / np.sqrt(variances))


def _check_qda(task: Task) -> None:
    estimates, least = task.estimates, min(task.folds.sizes)
    if least <= estimates.p + 4:
        raise NotComputable(f"it needs more than p + 4 = {estimates.p + 4} training points in each class, not {least}")
    for each in task.pairs.moments:
        lower_factor(each.covariance, "a class's covariance")


def _qda(method: Classifier, task: Task) -> np.ndarray:
    """The score is skewed. Its mean and variance are the derived ones; the rest of its law is that of a stand-in."""
    stand_in, errors = _stand_in(task.estimates, task.folds.sizes), []
    for a, (sign, margin) in enumerate(zip((1, -1), _margins(method, task), strict=True), 1):
        draws = sign * sample_qda(stand_in, a, _SHAPE_DRAWS, task.rng, rule="debiased")
        errors.append(np.mean(draws - draws.mean() < -margin * draws.std()))
    return np.array(errors)


def _stand_in(estimates: UnbiasedEstimates, sizes: Sequence[int]) -> Mixture:
    """Classes like the sample's, with the spread of its eigenvalues and its gap shrunk to their unbiased sizes."""
    ratios, basis = scipy.linalg.eigh(*estimates.covariances)
    logs = np.log(np.maximum(ratios, 1e-12 * ratios[-1]))
    level, spread = estimates(logdet(g.C1) - logdet(g.C2)) / estimates.p, logs - logs.mean()
    target = estimates(tr(g.C1 * g.C2.inv()) + tr(g.C2 * g.C1.inv()))

    def excess(kept: float) -> float:
        return float(2 * np.cosh(level + kept * spread).sum() - target)

    kept = 0.0 if excess(0) >= 0 else 1.0 if excess(1) <= 0 else brentq(excess, 0, 1)
    gap = estimates.gap @ basis
    gap *= np.sqrt(estimates(dot(mu, g.C2.inv() * mu), clip=True) / max(gap @ gap, 1e-300))
    return Mixture((gap, 0 * gap), (np.exp(level + kept * spread), np.ones(len(gap))), sizes)


@cache
def _kernel_moments() -> scores.Moments:
    """The leading terms of the expansion. The data are scaled so that tau = 2."""
    found = scores.MACHINE.formulas

    def concrete(formula: sp.Expr) -> sp.Expr:
        return scores.MACHINE.kernel.substitute(formula, scores.GAUSS).xreplace({g.tau: sp.S(2)})

    return list(map(concrete, found.means or ())), list(map(concrete, found.variances))


def _lssvm(method: Classifier, task: Task) -> np.ndarray:
    """The leading terms, from unbiased estimates, and what the next ones add for classes like the sample's."""
    classes = task.similar
    try:
        kept = scores.MACHINE.predict(classes, scores.GAUSS).errors
    except NotComputable as reason:
        raise NotComputable(str(reason).split(". ")[0]) from None
    limit = scores.MACHINE.limit(classes, scores.GAUSS).errors
    return np.asarray(np.clip(ndtr(-_margins(method, task)) + kept - limit, 0, 1))


def _centroid(method: Classifier, task: Task) -> np.ndarray:
    margins = _margins(method, task)
    for a, margin in enumerate(margins):
        require_gaussian_products(task.similar, a, margin)
    return np.asarray(ndtr(-margins))


def _nearest_centroid(training: Samples, x: np.ndarray, _: float) -> np.ndarray:
    means = np.array([points.mean(axis=0) for points in training])
    gaps = means - means.mean(axis=0)
    return np.asarray((x - means.mean(axis=0)) @ gaps.T - np.vecdot(gaps, gaps) / 2)


def methods(stretch: float) -> dict[str, Classifier]:
    """`stretch` is the number of columns of the data as they are held, over the true dimension."""

    def lssvm(training: Samples, x: np.ndarray, _: float) -> np.ndarray:
        return lssvm_class_scores(training, x, lambda t: np.exp(-stretch * t / 2))

    return {
        "centroid": Classifier(
            "nearest centroid",
            scores.centroid,
            lambda: scores.exact_moments(scores.centroid()),
            _centroid,
            many.centroid,
            _nearest_centroid,
        ),
        "lda": Classifier(
            "ridge LDA",
            scores.ridge_lda,
            ridge.moments,
            _ridge,
            many.ridge_lda,
            lambda training, x, ridge: lda_class_scores(training, x, ridge, debias=True),
        ),
        "qda": Classifier(
            "QDA",
            scores.qda,
            lambda: scores.exact_moments(scores.qda()),
            _qda,
            many.qda,
            lambda training, x, _: qda_class_scores(training, x, "debiased"),
            check=_check_qda,
        ),
        "lssvm": Classifier("LS-SVM", scores.lssvm, _kernel_moments, _lssvm, many.lssvm, lssvm, most=2000),
    }
