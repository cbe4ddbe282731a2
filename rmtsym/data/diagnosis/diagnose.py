"""``rs.diagnose``."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...core.errors import InputError, NotComputable
from ...core.memory import check_size
from ...core.threads import threads_by_size
from ...models.kernel_classifiers.method import derived_rates
from ...models.next_term.rule import ERROR
from ...simulate.arrays import data_matrix
from ..files.options import listing
from .distances import distances
from .methods import Classifier, methods
from .pairs import PairEstimates
from .result import Diagnosis, Outlook
from .task import Task
from .unbiased import UnbiasedEstimates
from .validation import Splits

FEWEST = 10  # Points in a class.
MOST_CLASSES = 50
MAX_ORDER = 5000  # Of the matrices that are multiplied and inverted: min(n, p).


@threads_by_size
def diagnose(data: ArrayLike, labels: ArrayLike, *, ridge: float = 1.0, seed: int = 0) -> Diagnosis:
    """How far apart the classes of `labels` are, and the error that each method should make on `data`.

    `data` has one sample in each row. Class 1 is the label that sorts first. `ridge` is that of LDA, in units of the
    columns' mean variance. `seed` draws the folds of the cross-validation.
    """
    if not isinstance(ridge, Real) or not 1e-6 <= float(ridge) <= 1e6:
        raise InputError(f"ridge must lie between 1e-6 and 1e6, not {ridge!r}")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, not {seed!r}")
    data = data_matrix(data)
    if min(data.shape) > MAX_ORDER:
        raise InputError(f"data has shape {data.shape}: rows or columns must number at most {MAX_ORDER}")
    names, members = classes_of(labels, len(data))
    scaled, unit = _scaled(data, members)
    p = scaled.shape[1]
    if p > len(scaled):  # Every method sees only inner products, which a basis of the points' span keeps.
        scaled = np.linalg.qr(scaled.T, mode="r").T
    classes = [scaled[rows] for rows in members]
    check_size(len(classes) * scaled.shape[1] ** 2)
    pairs = PairEstimates(classes, p)
    tables = pairs.distances()
    a, e = min((pair for pair in pairs.pairs if pair[0] < pair[1]), key=tables["norm_mu2"].__getitem__)
    estimates = UnbiasedEstimates([pairs.moments[a], pairs.moments[e]], p)
    outlooks = {}
    for key, method in methods(scaled.shape[1] / p).items():
        task = Task(estimates, pairs, Splits(classes, method.most, seed), ridge, np.random.default_rng(seed))
        outlooks[key] = _outlook(method, task)
    found, closest = distances(estimates), (names[a], names[e])
    return Diagnosis(names, pairs.sizes, p, data.shape[1] - p, unit**2, ridge, found, outlooks, closest, tables)


def classes_of(labels: ArrayLike, n: int) -> tuple[tuple[str, ...], list[np.ndarray]]:
    labels = np.asarray(labels)
    if labels.shape not in ((n,), (n, 1)):
        raise InputError(f"labels must hold one label for each of the {n} rows, but has shape {labels.shape}")
    labels = labels.ravel() if labels.dtype.kind in "biuf" else labels.ravel().astype(str)
    values, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    names = [str(value) for value in values]
    if {"nan", "<NA>"} & set(names):
        raise InputError(f"the label at index {int(np.isin(labels.astype(str), ['nan', '<NA>']).argmax())} is missing")
    if not 2 <= len(names) <= MOST_CLASSES:
        raise InputError(
            f"a diagnosis compares 2 to {MOST_CLASSES} classes, but the labels have {len(names)}: {listing(names)}"
        )
    if counts.min() < FEWEST:
        raise InputError(f"class {listing([names[counts.argmin()]])} has {counts.min()} rows, and needs {FEWEST}")
    return tuple(names), [np.flatnonzero(index == a) for a in range(len(names))]


def _scaled(data: np.ndarray, members: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """The columns that vary, centred and divided by one `unit` so that their variance within a class averages 1."""
    if not 1e-60 < np.abs(data).max() < 1e60:
        raise InputError("the largest entry must lie between 1e-60 and 1e60, since fourth powers are taken. Rescale.")
    varying = data[:, data.max(axis=0) > data.min(axis=0)]
    varying -= varying.mean(axis=0)
    if not any(np.ptp(varying[rows], axis=0).any() for rows in members):
        raise InputError("no column varies within a class, so there is no noise to measure")
    unit = float(np.sqrt(np.mean([varying[rows].var(axis=0, ddof=1) for rows in members])))
    if unit < 1e-12 * np.abs(varying).max():
        raise InputError("the variation within the classes is lost in the rounding of the gap between them")
    varying /= unit
    return varying, unit


def _outlook(method: Classifier, task: Task) -> Outlook:
    minimal = derived_rates(method.score()).minimal
    rates = {
        name: rate if isinstance(rate, sp.Rational) or rate is None else str(rate) for name, rate in minimal.items()
    }
    try:
        method.check(task)
        validated, error = task.folds.confusion(lambda training, x: method.run(training, x, task.ridge))
    except NotComputable as reason:
        return Outlook(method.title, rates, task.folds.sizes, refusal=str(reason))
    measured = Outlook(method.title, rates, task.folds.sizes, None, _rows(validated), error)
    try:
        mistakes = _mistakes(method, task)
    except NotComputable as reason:
        return replace(measured, refusal=str(reason))
    # Noise in the estimates can reverse a signal that is 0. No method is worse than chance.
    mistakes /= max(mistakes.sum() / (len(mistakes) - 1), 1)
    if abs(mistakes.sum() + np.trace(validated) - len(mistakes)) > len(mistakes) * max(3 * error, ERROR):
        theory = f"which gives {mistakes.sum() / len(mistakes):.1%}"
        return replace(measured, refusal=f"the cross-validation contradicts the Gaussian theory, {theory}")
    return replace(measured, predicted_confusion=_rows(mistakes + np.diag(1 - mistakes.sum(axis=1))))


def _mistakes(method: Classifier, task: Task) -> np.ndarray:
    """The predicted confusion matrix, with 0 on its diagonal."""
    k = len(task.folds.sizes)
    found = method.predict(method, task)[:, None] if k == 2 else method.predict_many(task)
    return np.asarray(found * (1 - np.eye(k)))


def _rows(table: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, table.tolist()))
