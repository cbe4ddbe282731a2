"""The reduced samplers against a scikit-learn loop. Each time is that needed for a standard error of 0.001.

A sampler is run to that precision, set-up included. The loop's time is scaled up from a shorter run.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from harness import Row, seconds
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import rmtsym as rs

STANDARD_ERROR = 1e-3


def loop(model: object, mixture: rs.Mixture, fits: int, points: int, rng: np.random.Generator) -> np.ndarray:
    labels = np.repeat([1, 2], mixture.sizes)
    errors = []
    for _ in range(fits):
        model.fit(np.vstack(mixture.training(rng)), labels)
        errors.append(np.mean(model.predict(mixture.draw(1, points, rng)) == 2))
    return np.array(errors)


def cost(job: Callable[[], np.ndarray]) -> tuple[float, str]:
    """The CPU time for STANDARD_ERROR, scaled from one run of `job`, and that run's estimate."""
    start = time.process_time()
    values = job()
    elapsed, variance = time.process_time() - start, values.var(ddof=1) / len(values)
    return elapsed * variance / STANDARD_ERROR**2, f"{values.mean():.4f} +/- {variance**0.5:.4f}"


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for p, fits in ((100, 150), (400, 30)):
        toeplitz = 0.3 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
        means, sizes = (np.full(p, 3 / p**0.5), np.zeros(p)), (2 * p, 2 * p)
        halves = np.repeat([1, -1], p // 2) / p**0.25
        linear = rs.lda_errors, LinearDiscriminantAnalysis(solver="lsqr")  # its fastest solver
        quadratic = rs.qda_errors, QuadraticDiscriminantAnalysis()
        cases = {
            "LDA, Toeplitz C": (linear, (toeplitz, toeplitz)),
            "QDA, two eigenvalues": (quadratic, (1 + halves / 2, 1 - halves / 2)),
            "QDA, p eigenvalues": (quadratic, (np.eye(p), np.eye(p) + (toeplitz - np.eye(p)) * 2 / p**0.25)),
        }
        for name, ((sampler, model), covariances) in cases.items():
            mixture = rs.Mixture(means, covariances, sizes)
            pilot = sampler(mixture, 1, 5000, rng)
            draws = max(100, round(pilot.var() / STANDARD_ERROR**2))
            ours, estimate = seconds(partial(sampler, mixture, 1, draws, rng)), f"{pilot.mean():.3f}"
            theirs, other = min(cost(partial(loop, model, mixture, fits, points, rng)) for points in (250, 1000))
            peer = "scikit-learn, the better of 250 and 1000 test points a fit"
            yield Row(f"{name}, p = {p}", ours, peer, theirs, f"error {estimate}; scikit-learn {other}")
