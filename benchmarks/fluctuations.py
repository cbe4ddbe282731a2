"""Deriving and evaluating a variance. The peer simulates it to 1% in NumPy, which takes 20,000 draws."""

from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp
from harness import Row, seconds
from sympy.core.cache import clear_cache

import rmtsym as rs

SIZE, SAMPLES, TIMED, NEEDED = 200, 400, 200, 20_000
p, n = sp.symbols("p n", positive=True, integer=True)
C, A, I, v = rs.covariance("C", p), rs.symmetric("A", p), sp.Identity(p), rs.vector("v", p)
X = rs.sqrt(C) * rs.iid_matrix("Z", p, n, entries="uniform")
Q = (X * X.T / n + I).inv()
error = Q * X * (X.T * v + rs.gaussian("e", 0, sp.Identity(n))) / n - v
c, a, unit, eye = np.linspace(0.5, 3, SIZE), np.linspace(2, 0.1, SIZE), np.full(SIZE, SIZE**-0.5), np.eye(SIZE)
VALUES = {C: c, A: a, v: unit, n: SAMPLES}

Simulated = Callable[[np.ndarray, np.ndarray], float]


def two_resolvents(covariance: np.ndarray, noise: np.ndarray) -> float:
    inverse = np.linalg.inv(covariance + eye)
    return float(a @ inverse**2 @ c)


def risk(covariance: np.ndarray, noise: np.ndarray) -> float:
    return float(c @ np.linalg.solve(covariance + eye, noise - unit) ** 2)


JOBS: list[tuple[str, Callable[[], object], Simulated]] = [
    ("log det", lambda: rs.logdet(X * X.T / n + I), lambda S, _: np.linalg.slogdet(S + eye)[1]),
    ("tr QAQC", lambda: rs.tr(Q * A * Q * C), two_resolvents),
    ("risk of ridge regression", lambda: rs.dot(error, C * error), risk),
    (
        "spike",
        lambda: rs.spikes(X * X.T / n + 8 * v * v.T).location(),
        lambda S, _: np.linalg.eigvalsh(S + 8 * np.outer(unit, unit))[-1],
    ),
]


def simulate(statistic: Simulated) -> float:
    rng, draws = np.random.default_rng(0), []
    for _ in range(TIMED):
        data = np.sqrt(3 * c)[:, None] * rng.uniform(-1, 1, (SIZE, SAMPLES))
        draws.append(statistic(data @ data.T / SAMPLES, data @ rng.standard_normal(SAMPLES) / SAMPLES))
    return float(np.var(draws, ddof=1))


def rows() -> Iterator[Row]:
    rs.fluctuations(rs.tr(X * X.T))  # loads the engine
    for title, expression, statistic in JOBS:
        clear_cache()
        made: list[rs.Fluctuations] = []
        took = seconds(lambda: made.append(rs.fluctuations(expression())), repeats=1)  # noqa: B023
        yield Row(f"Derive the variance: {title}", took, target="1 s")
        variance, simulated = made[0].variance, simulate(statistic)
        ours = seconds(lambda variance=variance: rs.evaluate(variance, VALUES))
        theirs = seconds(lambda statistic=statistic: simulate(statistic), repeats=1) * NEEDED / TIMED
        accuracy = f"{rs.evaluate(variance, VALUES):.3g}; {TIMED} draws give {simulated:.3g} +/- 10%"
        peer = f"NumPy, scaled from {TIMED} draws"
        yield Row(f"Evaluate it, p = {SIZE}: {title}", ours, peer, theirs, "0.2 s, 100x", accuracy)
