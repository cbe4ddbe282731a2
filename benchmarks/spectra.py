"""The density of a sample covariance on 1,000 points, against rmtool, freealg, QuEST and Picard iteration.

QuEST is timed if R has the package nlshrink.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import sympy as sp
from harness import Row, in_r, seconds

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
    warnings.filterwarnings("ignore", "All roots returned")
    return lambda: rmtool.Lmz2pdf(polynomial, grid).best_density()


def free_algebra(population: np.ndarray, c: float, grid: np.ndarray) -> Callable[[], np.ndarray]:
    from freealg.distributions import DeformedMarchenkoPastur

    return lambda: DeformedMarchenkoPastur(population, np.full(len(population), 1 / len(population)), c).density(grid)


PEERS = {"rmtool": polynomial_method, "freealg": free_algebra, "Picard": lambda *arguments: partial(picard, *arguments)}


def error(density: np.ndarray, law: rs.SampleCovariance, grid: np.ndarray, step: int) -> str:
    return f"{abs(density[::step] - law.density(grid[::step], digits=17).astype(float)).max():.0e}"


def compare(population: np.ndarray, c: float, peers: list[str]) -> Iterator[Row]:
    law, step = rs.SampleCovariance(population, c), 1 + len(population) // 50
    grid = np.linspace(0.9 * law.support()[0][0], 1.02 * law.support()[-1][1], 1000)
    job = f"Density on 1,000 points, {len(population):,} population eigenvalues, c = {c}"
    ours = seconds(lambda: rs.SampleCovariance(population, c).density(grid), 5)
    accuracy = f"error {error(law.density(grid), law, grid, step)}"
    if not peers:
        yield Row(job, ours, accuracy=accuracy)
    for peer in peers:
        if peer == "Picard" or find_spec(peer):
            solve = PEERS[peer](population, c, grid)
            yield Row(job, ours, peer, seconds(solve, 2), f"{accuracy}, peer {error(solve(), law, grid, step)}")
        else:
            yield Row(job, ours, f"{peer} is not installed", None, accuracy)


def against_quest() -> Row:
    """QuEST chooses its own points, and gives the distribution function too. Both are timed on that job."""
    job, population = "Density and distribution function at QuEST's points, 500 eigenvalues", np.linspace(1, 10, 500)
    call, output = "nlshrink:::QuEST(seq(1, 10, length.out = 500), 1000)", "unlist(c(result$x_list, result$f_list))"
    found = in_r("nlshrink", call, output)
    grid, density = np.reshape(found[1], (2, -1)) if found else (np.linspace(0.3, 19, 500), None)

    def both() -> tuple[np.ndarray, np.ndarray]:
        law = rs.SampleCovariance(population, 0.5)
        return law.density(grid), law.cdf(grid)

    law = rs.SampleCovariance(population, 0.5)
    accuracy = f"error of the density {error(both()[0], law, grid, 11)}"
    if not found:
        return Row(job, seconds(both), "nlshrink is not installed", None, accuracy)
    return Row(job, seconds(both), "QuEST (R)", found[0], f"{accuracy}, peer {error(density, law, grid, 11)}")


def rows() -> Iterator[Row]:
    yield from compare(np.array([1.0, 3, 7]), 0.1, ["rmtool", "freealg", "Picard"])
    yield from compare(np.linspace(1, 10, 500), 0.5, ["Picard"])
    yield against_quest()
    yield from compare(np.linspace(1, 10, 10_000), 0.5, [])
    p, n = sp.symbols("p n", positive=True, integer=True)
    C, T = rs.covariance("C", p), rs.covariance("T", n)
    X = rs.sqrt(C) * rs.gaussian_matrix("Z", p, n)
    values, grid = {C: np.linspace(1, 8, 200), T: np.linspace(1, 2, 400)}, np.linspace(0, 30, 1000)
    job = "Every edge, and the density on 1,000 points, of a separable covariance with 200 + 400 eigenvalues"
    yield Row(job, seconds(lambda: rs.spectrum(X * T * X.T / n, values).density(grid)))
