"""Classes with any law of the entries, and one run of each algorithm on them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import error_rate, new_points

import rmtsym as rs

# The width of the hidden layer, and the number of new points in each class, over p.
NEURONS, TESTS = 2, 3

# What one run measures, and its control variates.
Run = tuple[float, np.ndarray]
Measure = Callable[[rs.Mixture, Any], Run]


def classes(points: float = 0.5, means: float = 0, scale: float = 0, shape: float = 0, **rates: float) -> Any:
    """n_a = points p, |mu|^2 = means, tr dC = scale sqrt(p), and a traceless dC of norm `shape`.

    `rates` gives powers of p by which the means or the shape are multiplied.
    """

    @cache
    def build(p: int, **law: Any) -> rs.Mixture:
        # The entries of the mean all differ, or a form in Rademacher entries would fall on a lattice.
        mean = np.sqrt(means * p ** rates.get("of_means", 0) * np.arange(1, p + 1) / (p * (p + 1) / 2))
        gap = scale / p**0.5 + shape * p ** rates.get("of_shape", 0) * np.resize([1, -1], p)
        return rs.Mixture((mean / 2, -mean / 2), (1 + gap / 2, 1 - gap / 2), (round(points * p),) * 2, **law)

    return build


def twins(m: rs.Mixture, rng: Any) -> np.ndarray:
    """New points of both classes from the same entries, which halves the draws. Twins seldom both err."""
    first = m.draw(1, TESTS * m.p, rng)
    if m.equal_norm:
        return np.vstack([first, m.draw(2, len(first), rng)])
    return np.vstack([first, m.means[1] + (first - m.means[0]) * (m.roots[1] / m.roots[0])])


def trained(scores: Callable[..., np.ndarray], *options: Any) -> Measure:
    def measure(m: rs.Mixture, rng: Any) -> Run:
        x, training = twins(m, rng), m.training(rng)
        return error_rate(scores(*training, x, *options)), m.controls(*training)

    return measure


def propagated(f: Any) -> Measure:
    """With 3p/4 unlabelled points of each class."""

    def measure(m: rs.Mixture, rng: Any) -> Run:
        x, (first, second) = new_points(m, 3 * m.p // 4, rng), m.training(rng)
        scores = rs.semi_supervised_scores(first, second, x, f) @ [1, -1]
        return error_rate(scores), m.controls(first, second, *np.split(x, 2))

    return measure


def elm(m: rs.Mixture, rng: Any) -> Run:
    x, training = twins(m, rng) / m.p**0.5, m.training(rng)
    points, labels = np.vstack(training) / m.p**0.5, np.repeat([1, -1], m.sizes)
    scores = rs.elm_scores(points, labels, x, NEURONS * m.p, "relu", 1e4, rng, intercept=True)[1]
    return error_rate(scores), m.controls(*training)


def aligned(kernel: str) -> Measure:
    t = sp.Symbol("t")
    f = sp.lambdify(t, rs.kernel(kernel)(t))

    def measure(m: rs.Mixture, rng: Any) -> Run:
        top = rs.kernel_eigenpairs(np.vstack(training := m.training(rng)), f)[1][:, 0]
        return float(np.mean(top * np.repeat([1, -1], m.sizes)) ** 2 * len(top)), m.controls(*training)

    return measure


def oracle(m: rs.Mixture, rng: Any) -> Run:
    x = twins(m, rng)
    return error_rate(rs.oracle_scores(m, x)), m.controls(x[: len(x) // 2])


lssvm = partial(trained, rs.lssvm_scores)
