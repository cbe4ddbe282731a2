"""Limits of matrix functions, against a simulation in NumPy to a standard error of 1%."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from harness import Row, seconds

import rmtsym as rs

p, n = sp.symbols("p n", positive=True, integer=True)
t = sp.Symbol("t", positive=True)
C, beta = rs.covariance("C", p), rs.vector("beta", p)
X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
S = X * X.T / n
y = X.T * beta + rs.gaussian("noise", 0, sp.Identity(n)) / 2
error = rs.matrix_function(lambda s: (1 - sp.exp(-t * s)) / s, S) * X * y / n - beta
RISK, ROOT = rs.dot(error, C * error), rs.tr(rs.sqrt(S))

SIZE, POINTS, DRAWS = 400, 800, 20
SPECTRUM, SIGNAL, TIMES = np.linspace(0.5, 3, SIZE), np.full(SIZE, SIZE**-0.5), np.geomspace(0.01, 100, 50)
VALUES = {C: SPECTRUM, beta: SIGNAL, n: POINTS}


def data(rng: np.random.Generator) -> np.ndarray:
    return np.sqrt(SPECTRUM)[:, None] * rng.normal(size=(SIZE, POINTS))


def curve(rng: np.random.Generator) -> np.ndarray:
    x = data(rng)
    values, vectors = np.linalg.eigh(x @ x.T / POINTS)
    drive = vectors.T @ (x @ (SIGNAL @ x + rng.normal(size=POINTS) / 2)) / POINTS
    return ((-np.expm1(-TIMES[:, None] * values) / values * drive) @ vectors.T - SIGNAL) ** 2 @ SPECTRUM


def rows() -> Iterator[Row]:
    rng, curves = np.random.default_rng(0), []
    each = seconds(lambda: curves.append(curve(rng)), DRAWS)
    needed = (100 * np.std(curves, axis=0) / np.mean(curves, axis=0)).max() ** 2
    yield Row("Derive the risk of gradient flow", seconds(lambda: rs.equivalent(RISK), 1))
    found = rs.evaluate(rs.equivalent(RISK), VALUES | {t: TIMES})
    gap = abs(found / np.mean(curves, axis=0) - 1).max()
    ours = seconds(lambda: rs.evaluate(rs.equivalent(RISK), VALUES | {t: TIMES}))
    yield Row(f"That risk at 50 times, p = {SIZE}", ours, "NumPy to 1%", each * needed, f"{gap:.1%} from {DRAWS} draws")
    yield Row("The best stopping time", seconds(lambda: rs.optimum(rs.equivalent(RISK), t, VALUES)))
    few = {C: rs.Blocks([1, 3], [200, 200]), beta: 0.05, n: POINTS, t: 2}
    yield Row("The risk to 30 digits, two eigenvalues", seconds(lambda: rs.evaluate(rs.equivalent(RISK), few, 30)))
    yield Row("Derive the variance of tr sqrt(S)", seconds(lambda: rs.fluctuations(ROOT).variance, 1))
    variances = [rs.fluctuations(ROOT).variance for _ in range(3)]
    ours = seconds(lambda: rs.evaluate(variances.pop(), VALUES))
    # The variance of N normal draws has the relative error sqrt(2/N).
    draw = seconds(lambda: np.linalg.eigvalsh((x := data(rng)) @ x.T))
    yield Row(f"That variance, p = {SIZE}", ours, "NumPy to 1%", 20_000 * draw)
