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


def by_entries() -> Iterator[Row]:
    """A profile without equal rows, and a block model. The peer is one draw in NumPy, times those that are needed."""
    rng, V, P = np.random.default_rng(0), rs.matrix("V", p, n), rs.symmetric("P", p)
    data, graph = rs.hadamard(V, rs.gaussian_matrix("Z", p, n)), rs.bernoulli_matrix("G", p, p, P, symmetric=True)
    S, adjacency = data * data.T / n, (graph - rs.diagonal_part(graph)) / sp.sqrt(p)
    deviations, chances = rng.uniform(0.5, 1.5, (500, 1000)), np.kron([[0.6, 0.2], [0.2, 0.4]], np.ones((250, 250)))
    values, ridge = {V: deviations, P: chances, v: np.full(500, 500**-0.5)}, np.eye(500)
    spikes = rs.spikes(S + 5 * v * v.T)

    def gram() -> np.ndarray:
        drawn = deviations * rng.standard_normal(deviations.shape)
        return drawn @ drawn.T / 1000

    def edges() -> np.ndarray:
        upper = np.triu(rng.random(chances.shape) < chances, 1)
        return (upper | upper.T) / 500**0.5

    jobs = {
        "profile, log det": (rs.logdet(S + I), lambda: np.linalg.slogdet(gram() + ridge)),
        "profile, resolvent": (rs.tr((S + I).inv()), lambda: np.linalg.inv(gram() + ridge)),
        "profile, form": (rs.dot(v, (S + I).inv() * v), lambda: np.linalg.solve(gram() + ridge, values[v])),
        "profile, spike": (spikes.location(), lambda: np.linalg.eigvalsh(gram() + 0.01)),
        "profile, overlap": (spikes.overlap(v), lambda: np.linalg.eigh(gram() + 0.01)),
        "block model, triangles": (rs.tr(adjacency**3), lambda: ((drawn := edges()) @ drawn * drawn).sum()),
        "block model, second spike": (rs.spikes(adjacency).location(1), lambda: np.linalg.eigvalsh(edges())),
    }
    for title, (scalar, draw) in jobs.items():
        ours = seconds(lambda scalar=scalar: rs.evaluate(rs.fluctuations(scalar), values), repeats=1)
        yield Row(f"Bias and variance, p = 500: {title}", ours, "NumPy, scaled from one draw", seconds(draw) * NEEDED)


def rows() -> Iterator[Row]:
    rs.fluctuations(rs.tr(X * X.T))  # loads the engine
    for title, expression, statistic in JOBS:
        clear_cache()
        made: list[rs.Fluctuations] = []
        took = seconds(lambda: made.append(rs.fluctuations(expression())), repeats=1)  # noqa: B023
        yield Row(f"Derive the variance: {title}", took)
        variance, simulated = made[0].variance, simulate(statistic)
        ours = seconds(lambda variance=variance: rs.evaluate(variance, VALUES))
        theirs = seconds(lambda statistic=statistic: simulate(statistic), repeats=1) * NEEDED / TIMED
        accuracy = f"{rs.evaluate(variance, VALUES):.3g}; {TIMED} draws give {simulated:.3g} +/- 10%"
        peer = f"NumPy, scaled from {TIMED} draws"
        yield Row(f"Evaluate it, p = {SIZE}: {title}", ours, peer, theirs, accuracy)
    yield from by_entries()
