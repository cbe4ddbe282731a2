"""Exact moments, with cold caches and the SymPy output included, and the interpreter against a plain loop.

PyRTNI2 is not on PyPI: to time it too, put its folder on PYTHONPATH.
"""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from importlib.util import find_spec
from itertools import count

import numpy as np
import sympy as sp
from harness import Row, seconds

import rmtsym as rs

_runs = count()


class Model:
    """Symbols that no earlier run has seen, so that no cache of rmtsym or of SymPy knows them."""

    def __init__(self) -> None:
        sp.core.cache.clear_cache()
        tag = next(_runs)
        self.p, n, m, self.tau = sp.symbols(f"p{tag} n{tag} m{tag} tau{tag}", positive=True, integer=True)
        self.A, self.B = rs.symmetric(f"A{tag}", self.p), rs.matrix(f"B{tag}", self.p, self.p)
        mu, C, D = rs.vector(f"mu{tag}", self.p), rs.covariance(f"C{tag}", self.p), rs.covariance(f"D{tag}", self.p)
        self.w, self.x = rs.gaussian("w", 0, sp.Identity(self.p)), rs.gaussian("x", mu, C)
        self.W = rs.wishart("W", n, C)
        self.samples = rs.sample("a", n, mu, C), rs.sample("b", m, -mu, D)

    def kernel_score(self, degree: int) -> sp.Expr:
        def affinity(point: sp.MatrixExpr) -> sp.Expr:
            return (rs.dot(point - self.x, point - self.x) / self.p - self.tau) ** degree

        return self.samples[0].average(affinity) - self.samples[1].average(affinity)

    def qda_score(self) -> sp.Expr:
        first, second = (
            rs.dot(self.x - s.mean, s.covariance.inv() * (self.x - s.mean)) + rs.logdet(s.covariance)
            for s in self.samples
        )
        return second - first


def cold(job: Callable[[Model], object]) -> float:
    return seconds(lambda: job(Model()))


def pairings_of_the_peer() -> None:
    """E (w'Aw)^6 as a tensor network. Its 10,395 terms are left uncollected."""
    import rtni2

    p = sp.Symbol("p")
    w, A = rtni2.tensor(name="w", dims=[p]), rtni2.matrix(name="A", dims=[[p], [p]])
    parts = []
    for _ in range(6):
        left, middle, right = w.clone(), A.clone(), w.clone()
        left(0) * middle.out(0)
        middle.inn(0) * right(0)
        parts += [left, middle, right]
    with redirect_stdout(None):
        network = rtni2.tensornetworks(parts)
        network.integrate("w", "real_gaussian")
    assert len(network) == 10_395


def rows() -> Iterator[Row]:
    rs.expectation(rs.tr(Model().W))
    ours = cold(lambda g: rs.expectation(rs.dot(g.w, g.A * g.w) ** 6))
    if find_spec("rtni2"):
        yield Row("E (w'Aw)^6", ours, "PyRTNI2", seconds(pairings_of_the_peer, 1), "200x, 0.05 s")
    else:
        yield Row("E (w'Aw)^6", ours, "PyRTNI2 (not installed)", target="200x, 0.05 s")
    jobs = {
        "E (x'Ax)^12, with a mean and a covariance": lambda g: rs.expectation(rs.dot(g.x, g.A * g.x) ** 12),
        "E tr W^12": lambda g: rs.expectation(rs.tr(g.W**12)),
        "E tr (WB)^8": lambda g: rs.expectation(rs.tr((g.W * g.B) ** 8)),
    }
    yield from (Row(name, cold(job), target="1 s") for name, job in jobs.items())
    jobs = {
        "E tr W^-6": lambda g: rs.expectation(rs.tr(g.W**-6)),
        "Variance of the QDA score": lambda g: rs.variance(g.qda_score()),
        "Variance of a second-order kernel score": lambda g: rs.variance(g.kernel_score(2)),
        "Variance of a third-order kernel score": lambda g: rs.variance(g.kernel_score(3)),
    }
    yield from (Row(name, cold(job)) for name, job in jobs.items())
    yield from map(simulation, (8, 256))


def simulation(p: int) -> Row:
    """A Gaussian kernel average, on 2 p training points and 100 new ones."""
    from scipy.spatial.distance import cdist

    draws, spectrum, rng = 10_000 // p, np.linspace(1, 2, p), np.random.default_rng(0)
    C = rs.covariance("C", p)
    x, sample = rs.new_point("x", (0, C)), rs.sample("a", 2 * p, 0, C)
    score = sample.average(lambda point: sp.exp(-rs.dot(point - x, point - x) / p))

    def loop() -> None:
        for _ in range(draws):
            points, new = (rng.standard_normal((size, p)) * np.sqrt(spectrum) for size in (2 * p, 100))
            np.exp(-cdist(new, points, "sqeuclidean") / p).mean(axis=1)

    ours = seconds(lambda: rs.draw(score, {C: spectrum}, draws, rng, given=1, points=100))
    return Row(f"{draws} draws of a kernel score, p = {p}", ours, "a SciPy loop", seconds(loop))
