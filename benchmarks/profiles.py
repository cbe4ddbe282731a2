"""A variance profile of 500 x 1,000: an equivalent and a density, against a plain iteration in NumPy."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
import sympy as sp
from harness import Row, seconds
from sympy.core.cache import clear_cache

import rmtsym as rs

P, N, RIDGE = 500, 1000, 0.1
_RUNS = count()


def profiles() -> dict[str, np.ndarray]:
    """Standard deviations."""
    rng, s, t = np.random.default_rng(0), np.linspace(0, 1, P)[:, None], np.linspace(0, 1, N)
    return {
        "blocks": np.kron([[1, 2, 0, 1], [3, 0.5, 1, 4]], np.ones((P // 2, N // 4))) ** 0.5,
        "rank 3": (rng.uniform(0.2, 1, (P, 3)) @ rng.uniform(0.2, 1, (3, N))) ** 0.5,
        "smooth": 0.3 + 1.5 * np.exp(-8 * (s - t) ** 2),
        "band": 2.0 * (abs(s - t) < 0.15),
        "random": rng.uniform(0, 2, (P, N)),
    }


def gram() -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """In names of its own, so that no cache knows it."""
    clear_cache()
    run = next(_RUNS)
    p, n = sp.symbols(f"p{run} n{run}", positive=True, integer=True)
    V = rs.matrix(f"V{run}", p, n)
    X = rs.hadamard(V, rs.gaussian_matrix(f"Z{run}", p, n))
    return V, X * X.T / n


def equivalent(deviations: np.ndarray) -> float:
    V, S = gram()
    limit = rs.equivalent(rs.tr((S + RIDGE * sp.Identity(S.rows)).inv()) / S.rows)
    return rs.evaluate(limit, {V: deviations})


def law(deviations: np.ndarray) -> object:
    V, S = gram()
    return rs.spectrum(S, {V: deviations})


def iterated(deviations: np.ndarray, z: np.ndarray, tolerance: float, most: int = 5000) -> np.ndarray:
    """The Stieltjes transform by damped iteration, on all points at once. A point leaves when it has settled."""
    variances, active = deviations**2 / N, np.arange(len(z))
    g = np.ones((len(z), P)) * (-1 / z if z.dtype == float else 1j + 0 * z)[:, None]

    def times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return vectors @ matrix if z.dtype == float else vectors.real @ matrix + 1j * (vectors.imag @ matrix)

    for _ in range(most):
        step = 1 / (times(1 / (1 + times(g[active], variances)), variances.T) - z[active, None]) - g[active]
        g[active] += step if z.dtype == float else step / 2
        if not (active := active[abs(step).max(axis=1) > tolerance]).size:
            break
    return g.mean(axis=1)


def rows() -> Iterator[Row]:
    equivalent(np.ones((2, 4)))  # the imports
    for name, deviations in profiles().items():
        peer = partial(iterated, deviations, np.array([-RIDGE]), 1e-14)
        gap = f"{abs(equivalent(deviations) / peer()[0] - 1):.0e} apart"
        yield Row(f"tr Q/p, {name}", seconds(partial(equivalent, deviations)), "NumPy", seconds(peer), gap)
    for name, deviations in profiles().items():
        found, grid = {}, np.linspace(0.01, 4.5 * (deviations**2).mean(), 200)

        def ours(deviations: np.ndarray = deviations, grid: np.ndarray = grid, found: dict = found) -> None:
            found["ours"] = law(deviations).density(grid)

        def theirs(deviations: np.ndarray = deviations, grid: np.ndarray = grid, found: dict = found) -> None:
            found["theirs"] = iterated(deviations, grid + 1e-9j, 1e-9).imag / np.pi

        times = seconds(ours, 1), seconds(theirs, 1)
        # Next to an edge, the iteration has not settled after its 5,000 steps.
        gaps = abs(found["ours"] - found["theirs"])
        gap = f"{np.median(gaps):.0e} apart, and {gaps.max():.0e} at most"
        yield Row(f"Density on 200 points, {name}", times[0], "NumPy, to 1e-9", times[1], gap)
    for name, deviations in profiles().items():
        yield Row(f"Support, {name}", seconds(lambda deviations=deviations: law(deviations).support(), 1))
