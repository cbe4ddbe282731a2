"""The density of a sample covariance on 1,000 points, against rmtool and against warm-started Picard iteration."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import sympy as sp
from harness import Row, seconds

import rmtsym as rs


def picard(population: np.ndarray, c: float, grid: np.ndarray) -> np.ndarray:
    """The usual recipe: iterate just above the axis, starting each point from the last."""
    density, m = [], 1j
    for z in grid + 1e-6j:
        for _ in range(10_000):
            m, last = 1 / (c * np.mean(population / (1 + population * m)) - z), m
            if abs(m - last) < 1e-9:
                break
        density.append(m.imag / (c * np.pi))
    return np.array(density)


def polynomial_method(population: np.ndarray, c: float, grid: np.ndarray) -> Callable[[], np.ndarray]:
    import rmtool

    atoms = rmtool.atomLmz([int(value) for value in population], [sp.Rational(1, len(population))] * len(population))
    polynomial = rmtool.AtimesWish(atoms, sp.Rational(str(c)))
    return lambda: rmtool.Lmz2pdf(polynomial, grid).best_density()


def row(population: np.ndarray, c: float, peer: str = "", target: str = "") -> Row:
    law = rs.SampleCovariance(population, c)
    grid = np.linspace(0.9 * law.support()[0][0], 1.02 * law.support()[-1][1], 1000)
    job = f"Density on 1,000 points, {len(population):,} population eigenvalues, c = {c}"
    ours = seconds(lambda: rs.SampleCovariance(population, c).density(grid), 5)
    chosen = slice(None, None, 1 + len(population) // 50)
    exact = law.density(grid[chosen], digits=17).astype(float)
    accuracy = f"error {abs(law.density(grid)[chosen] - exact).max():.0e}"
    if not peer or (peer == "rmtool" and not find_spec(peer)):
        return Row(job, ours, peer and f"{peer} is not installed", None, target, accuracy)
    solve = polynomial_method(population, c, grid) if peer == "rmtool" else lambda: picard(population, c, grid)
    return Row(job, ours, peer, seconds(solve), target, f"{accuracy}, peer {abs(solve()[chosen] - exact).max():.0e}")


def rows() -> Iterator[Row]:
    yield row(np.array([1.0, 3, 7]), 0.1, "rmtool", "10x")
    yield row(np.linspace(1, 10, 500), 0.5, "Picard", "20x")
    yield row(np.linspace(1, 10, 10_000), 0.5)
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, T = rs.covariance("C", p), rs.covariance("T", n)
    X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
    values, grid = {C: np.linspace(1, 8, 200), T: np.linspace(1, 2, 400)}, np.linspace(0, 30, 1000)
    job = "Every edge, and the density on 1,000 points, of a separable covariance with 200 + 400 eigenvalues"
    yield Row(job, seconds(lambda: rs.spectrum(X * T * X.T / n, values).density(grid)))
