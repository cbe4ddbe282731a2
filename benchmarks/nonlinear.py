"""Limits with a function of the entries, derived and evaluated, against a simulation in NumPy of one draw."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np
import sympy as sp
from harness import Row, seconds
from sympy.core.cache import clear_cache

import rmtsym as rs

D, WIDTH, POINTS, RIDGE = 1000, 2000, 3000, 0.1
ACTIVATIONS = {"tanh": np.tanh, "relu": lambda t: np.maximum(t, 0)}
_RUNS = count()


def risk(activation: str) -> float:
    """In names of its own, so that no cache knows it."""
    clear_cache()
    run = next(_RUNS)
    d, N, n = sp.symbols(f"d{run} N{run} n{run}", positive=True, integer=True)
    W, X = rs.gaussian_matrix(f"W{run}", N, d) / sp.sqrt(d), rs.gaussian_matrix(f"X{run}", d, n)
    beta, x, F = rs.vector("beta", d), rs.gaussian("x", 0, sp.Identity(d)), rs.entrywise(activation, W * X)
    weights = (F * F.T / n + RIDGE * sp.Identity(N)).inv() * F * X.T * beta / n
    loss = (rs.dot(weights, rs.entrywise(activation, W * x)) - rs.dot(beta, x)) ** 2
    return rs.evaluate(rs.equivalent(rs.mean_over(loss, x)), {beta: np.full(D, D**-0.5), N: WIDTH, n: POINTS})


def drawn_risk(activation: Callable[[np.ndarray], np.ndarray]) -> float:
    rng = np.random.default_rng(0)
    weights, (train, test) = rng.standard_normal((WIDTH, D)) / D**0.5, rng.standard_normal((2, D, POINTS))
    features = activation(weights @ train)
    fitted = np.linalg.solve(features @ features.T + POINTS * RIDGE * np.eye(WIDTH), features @ train[0])
    return float(np.mean((fitted @ activation(weights @ test) - test[0]) ** 2))


def spike() -> float:
    clear_cache()
    run = next(_RUNS)
    d, n = sp.symbols(f"d{run} n{run}", positive=True, integer=True)
    mu, j = rs.vector("mu", d), rs.vector("j", n)
    points = mu * j.T + rs.gaussian_matrix(f"X{run}", d, n)
    K = rs.entrywise("sign", points.T * points / sp.sqrt(d)) / sp.sqrt(d)
    values = {mu: np.full(D, (2 / D) ** 0.5), j: np.resize([1, -1], POINTS)}
    return rs.evaluate(rs.spikes(K - rs.diagonal_part(K)).location(), values)


def drawn_spike() -> float:
    points = np.random.default_rng(0).standard_normal((D, POINTS)) + (2 / D) ** 0.5 * np.resize([1, -1], POINTS)
    return float(np.linalg.eigvalsh(np.sign(points.T @ points) - np.eye(POINTS))[-1] / D**0.5)


def rows() -> Iterator[Row]:
    jobs = {
        f"Test risk of {name} features": (partial(risk, name), partial(drawn_risk, f))
        for name, f in ACTIVATIONS.items()
    }
    for job, (ours, theirs) in (jobs | {"Spike of the sign kernel": (spike, drawn_spike)}).items():
        gap = f"the draw is {abs(theirs() / ours() - 1):.1%} off"
        yield Row(f"{job}, d = {D:,}", seconds(ours, 2), "one draw in NumPy", seconds(theirs, 1), gap)
