"""Separability, exact recovery and the Bayes error: thirty digits, proofs, and curves against SciPy by hand."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, seconds
from scipy import integrate, optimize, special

import rmtsym as rs

AXES, HALVES = np.eye(400), np.repeat([0, 1], 200)
JOBS = {
    "random labels, margin 1/2": partial(rs.separability, margin="1/2"),
    "logistic teacher, signal 5": partial(rs.separability, rs.Teacher("logistic", signal=5)),
    "logistic teacher, signal 100, offset 3": partial(rs.separability, rs.Teacher("logistic", signal=100, offset=3)),
    "probit teacher, offset 1": partial(rs.separability, rs.Teacher("sign", offset=1, noise="normal(0, 1)")),
    "two classes": partial(rs.separability, rs.Mixture((AXES[0], -AXES[0]), sizes=(3, 7))),
    "20 classes": partial(rs.separability, rs.Mixture(2 * AXES[:20]), labels=[1, -1] * 10),
    "unequal diagonal covariances": partial(rs.separability, rs.Mixture(AXES[:2], (1 + 2 * HALVES, 2 - HALVES))),
    "basis pursuit": partial(rs.recovery_threshold, "1/10"),
    "Bayes error": partial(rs.bayes_error, 2, "1/2", "1/10"),
}


def density(x: float) -> float:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def square(u: float) -> float:
    return (1 + u * u) * special.ndtr(u) + u * density(u)


def logistic(signal: float) -> float:
    """With no offset, the intercept is 0 by symmetry, which this peer is told."""

    def mean(t: float) -> float:
        return integrate.quad(lambda v: 2 * density(v) * special.expit(signal**0.5 * v) * square(-t * v), -10, 10)[0]

    return optimize.minimize_scalar(mean).fun


def pursuit(sparsity: float) -> float:
    return optimize.minimize_scalar(lambda t: sparsity * (1 + t * t) + 2 * (1 - sparsity) * square(-t)).fun


def bayes(strength: float, ratio: float = 0.5, labelled: float = 0.1) -> float:
    def gap(q: float) -> float:
        u = labelled + (1 - labelled) * integrate.quad(lambda z: density(z) * np.tanh(q + q**0.5 * z), -10, 10)[0]
        return strength**2 * u / (ratio + strength * u) - q

    return special.ndtr(-(optimize.brentq(gap, 0, strength) ** 0.5))


CURVES = {
    "logistic teacher": (lambda x: rs.separability(rs.Teacher("logistic", signal=x)), logistic, (0.1, 100)),
    "basis pursuit": (rs.recovery_threshold, pursuit, (0.01, 0.99)),
    "Bayes error": (lambda x: rs.bayes_error(x, 0.5, 0.1), bayes, (0.1, 10)),
}


def rows() -> Iterator[Row]:
    for name, job in JOBS.items():
        proof = seconds(partial(job, digits=30, certify=True))
        yield Row(name, seconds(partial(job, digits=30)), accuracy=f"30 digits; proved in {proof:.2f} s")
    for name, (ours, theirs, ends) in CURVES.items():
        grid, peer = np.linspace(*ends, 100), np.vectorize(theirs)
        gap = f"differ by {np.max(abs(ours(grid) / peer(grid) - 1)):.0e}"
        yield Row(f"{name}, 100 points", seconds(partial(ours, grid)), "SciPy", seconds(partial(peer, grid)), gap)
