"""LDA with unequal covariances and a ridge: its errors, their bias and its removal, and the best ridge."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER

import rmtsym as rs

d = rs.Derivation("lda-ridge", "LDA with unequal covariances and a ridge", source=PAPER, section="3.2.1", cost=5)


def classes(p: int, spread: float = 2.0, ratio: float = 2.0) -> tuple[Any, Any, Any]:
    """Means, covariances and sizes. The covariances do not commute, and the second class has twice the points."""
    index = np.arange(p)
    mean = 1.5 * (1 + (-1.0) ** index) / np.sqrt(p)
    toeplitz = 0.7 ** abs(index[:, None] - index)
    first = round(p / ratio)
    return (mean, 0 * mean), (spread * toeplitz, np.where(index % 4 < 2, 0.5, 1.5)), (first, 2 * first)


@cache
def mixture(p: int, spread: float = 2.0, ratio: float = 2.0) -> rs.Mixture:
    return rs.Mixture(*classes(p, spread, ratio))


def predicted(p: int, spread: float, ratio: float, ridge: float, debias: bool) -> tuple[Any, ...]:
    return rs.RidgeLDA(*classes(p, spread, ratio)).errors(ridge, debias)


def simulated(rng: np.random.Generator, p: int, spread: float, ratio: float, ridge: float, debias: bool) -> np.ndarray:
    return rs.lda_errors(mixture(p, spread, ratio), None, 8, rng, ridge, debias)


example = rs.RidgeLDA(*classes(128))
best_ridge = cache(example.best_ridge)
d.show(example)
d.proposition(
    rs.Prose(
        r"Let LDA invert the pooled covariance plus a ridge $\gamma I$, with $n_a \asymp p$ and bounded $C_a$ and "
        r"$\mu$. Its errors tend to $\Phi(-M_1/\sqrt{V_1})$ and $\Phi(M_2/\sqrt{V_2})$, where $\Phi$ is the normal "
        "distribution function, $u_1$ and $u_2$ solve a linear system given below, and"
    ),
    "M1",
    "M2",
    "V1",
    "V2",
    "delta_1",
    "delta_2",
    "N",
    "R",
)
ridges, spreads = st.floats(0.3, 3), st.floats(0.5, 2)
for name, statement, at, over in [
    ("errors", "The errors with a ridge", {"ratio": 2.0, "ridge": 1.0, "debias": False}, {"ridge": ridges}),
    ("debiased", "The errors after debiasing", {"ratio": 2.0, "ridge": 1.0, "debias": True}, {"ridge": ridges}),
    ("no-ridge", "The errors without a ridge", {"ratio": 1.0, "ridge": 0.0, "debias": False}, {}),
]:
    d.limit(
        name,
        f"{statement}, on each class, against the algorithm itself.",
        predicted,
        simulated,
        sizes=(16, 32, 64, 128),
        at={"spread": 2.0, **at},
        over={"spread": spreads, **over},
    )

d.heading("The best ridge")
d.text(
    "The best ridge minimises the mean of the two errors. It is finite when the covariance says something about the "
    "direction of the means, and infinite when the nearest mean does best."
)


@d.table(
    rs.Prose(
        r"The best ridge at $p = 128$, $n_1 = 64$ and $n_2 = 128$, with $(C_1)_{ij} = 2 \cdot 0.7^{|i-j|}$ and "
        r"$\mu_2 = 0$. The diagonal $C_2$ repeats 0.5, 0.5, 1.5, 1.5, and $\mu_1$ repeats $3/\sqrt p$, 0. The "
        r"threshold is 0, or the estimate of $b$."
    ),
    ["threshold", "best ridge", "error, class 1", "error, class 2"],
)
def best() -> Iterator[list[Any]]:
    for debias in (False, True):
        ridge = best_ridge(debias)
        yield [
            "estimated" if debias else "zero",
            sp.oo if np.isinf(ridge) else ridge,
            *example.errors(min(ridge, 1e9), debias),
        ]


@d.figure(
    "ridge",
    "The error on each class against the ridge, for the same classes. Dots are means of 30 trained classifiers.",
)
def curves(figure: Any, rng: np.random.Generator) -> None:
    grid, points = np.geomspace(0.01, 100, 17), np.geomspace(0.01, 100, 7)
    for axes, debias in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        means = np.array([rs.lda_errors(mixture(128), None, 30, rng, ridge, debias).mean(axis=0) for ridge in points])
        for label, errors in enumerate(example.errors(grid, debias), 1):
            (line,) = axes.semilogx(grid, errors, label=f"class {label}")
            axes.plot(points, means[:, label - 1], "o", color=line.get_color(), markersize=3)
        axes.axvline(best_ridge(debias), color="grey", linestyle=":", label="best ridge")
        axes.set(xlabel=r"ridge $\gamma$", title="estimated threshold" if debias else "threshold 0")
    figure.axes[0].set(ylabel="error")
    figure.axes[0].legend()
