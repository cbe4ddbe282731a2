"""`rs.draw` against the loop that one would write in NumPy. The accuracy compares the two samples' laws."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from harness import Row, seconds
from scipy.stats import ks_2samp

import rmtsym as rs

# The dimension, and the number of draws.
SIZES = (8, 10_000), (32, 2000), (128, 200), (400, 20)

p, n = sp.symbols("p n", positive=True, integer=True)
C, mu, I = rs.covariance("C", p), rs.vector("mu", p), sp.Identity(p)
Z, G = rs.gaussian_matrix("Z", p, n), rs.gaussian_matrix("G", p, p)
a, b, x = rs.sample("a", n, mu, C), rs.sample("b", n, 0, C), rs.gaussian("x", 0, C)
X, noise = rs.sqrt(C) * Z, rs.gaussian("e", 0, sp.Identity(n))
miss = (X * X.T / n + I).inv() * X * (X.T * mu + noise) / n - mu


def jobs(size: int, rng: np.random.Generator) -> dict[str, tuple[Any, Callable[[], Any]]]:
    """Each expression, and one draw of it by hand. C is diagonal, and n = 2p."""
    count, eye, normal = 2 * size, np.eye(size), rng.standard_normal
    variances, mean = (values(size)[key] for key in (C, mu))
    roots = np.sqrt(variances)

    def points() -> np.ndarray:
        return normal((count, size)) * roots

    def covariance() -> np.ndarray:
        return (data := points()).T @ data / count

    def ridge() -> float:
        data = points()
        error = np.linalg.solve(data.T @ data / count + eye, data.T @ (data @ mean + normal(count)) / count) - mean
        return error**2 @ variances

    def lda() -> float:
        first, second = points() + mean, points()
        m1, m2, pooled = first.mean(axis=0), second.mean(axis=0), np.cov(first.T) + np.cov(second.T)
        return (normal(size) * roots - (m1 + m2) / 2) @ np.linalg.solve(pooled, m1 - m2)

    def pairs() -> float:
        gram = (data := points()) @ data.T
        squares = gram.diagonal()
        return (np.exp((2 * gram - squares - squares[:, None]) / size).sum() - count) / (count * (count - 1))

    def wigner() -> float:
        matrix = (half := normal((size, size))) + half.T
        return np.sum((matrix @ matrix) ** 2)

    S, gap = X * X.T / n, a.mean - b.mean
    return {
        "a quadratic form": (rs.dot(x, x), lambda: np.sum((normal(size) * roots) ** 2)),
        "tr S^2": (rs.tr(S * S), lambda: np.sum(covariance() ** 2)),
        "the trace of a resolvent": (rs.tr((S + I).inv()), lambda: np.linalg.inv(covariance() + eye).trace()),
        "a form in S^-1": (rs.dot(mu, S.inv() * mu), lambda: mean @ np.linalg.solve(covariance(), mean)),
        "log det(S + I)": (rs.logdet(S + I), lambda: np.linalg.slogdet(covariance() + eye)[1]),
        "tr S^(1/2)": (rs.tr(rs.sqrt(S)), lambda: np.sqrt(np.linalg.eigvalsh(covariance())).sum()),
        "the risk of ridge regression": (rs.dot(miss, C * miss), ridge),
        "LDA's score": (rs.dot(x - (a.mean + b.mean) / 2, (a.covariance + b.covariance).inv() * gap), lda),
        "a mean of tanh": (
            b.average(lambda u: sp.tanh(rs.dot(u, x))),
            lambda: np.tanh(points() @ (normal(size) * roots)).mean(),
        ),
        "a kernel over pairs": (b.pair_average(lambda u, v: sp.exp(-rs.dot(u - v, u - v) / p)), pairs),
        "a Wigner matrix's fourth moment": (rs.tr((G + G.T) ** 4), wigner),
    }


def values(size: int) -> dict[Any, Any]:
    return {C: np.linspace(1, 2, size), mu: np.full(size, size**-0.5), p: size, n: 2 * size}


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for size, draws in SIZES:
        for name, (expression, once) in jobs(size, rng).items():
            ours = partial(rs.draw, expression, values(size), draws, rng)

            def loop(once: Callable[[], Any] = once, draws: int = draws) -> np.ndarray:
                return np.array([once() for _ in range(draws)])

            accuracy = f"Kolmogorov-Smirnov p = {ks_2samp(ours(), loop()).pvalue:.2f}"
            yield Row(f"{draws} draws of {name}, p = {size}", seconds(ours), "a loop", seconds(loop), accuracy=accuracy)
