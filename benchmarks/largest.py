"""The Tracy-Widom law against the TracyWidom package, and laws of the largest eigenvalue against draws."""

import importlib.util
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp
from harness import Row, seconds

import rmtsym as rs

SET_UP = """
import time, rmtsym as rs
law, start = rs.TracyWidom({beta}), time.process_time()
law.cdf(0), law.pdf(0), law.ppf(0.5)
print(time.process_time() - start)
"""
# Weight, texture, ratio and strength.
KERNELS = (
    ("2/(1+t)", "abs(student(1))", "1/4", 6),
    ("min(1, 2/t)", "lognormal(0, 1)", "2/5", 30),
    ("3/(2+t)", "exponential(1)", "1/4", 5),
    ("1/t", "gamma(5, 1/5)", "1/4", 4),
    ("1/(1+tau)", "exponential(1)", "1/4", 3),
)


def tracy_widom(beta: int) -> Iterator[Row]:
    printed = subprocess.run([sys.executable, "-c", SET_UP.format(beta=beta)], capture_output=True, check=True).stdout
    yield Row(f"beta = {beta}, set-up", float(printed))
    law, x, levels = rs.TracyWidom(beta), np.linspace(-6, 4, 1000), np.linspace(0.001, 0.999, 1000)
    peer = importlib.import_module("TracyWidom").TracyWidom(beta) if importlib.util.find_spec("TracyWidom") else None
    for name, other, points in (("cdf", "cdf", x), ("pdf", "pdf", x), ("ppf", "cdfinv", levels)):
        ours, job = getattr(law, name), f"beta = {beta}, {name} at 1,000 points"
        truth = ours(points[::37], digits=20).astype(float)
        time, accuracy = seconds(partial(ours, points), 300), f"error {abs(ours(points[::37]) - truth).max():.0e}"
        if peer is None:
            yield Row(job, time, "TracyWidom is not installed", accuracy=accuracy)
            continue
        theirs = getattr(peer, other)
        accuracy += f"; TracyWidom {abs(theirs(points[::37]) - truth).max():.0e}"
        yield Row(job, time, "TracyWidom", seconds(partial(theirs, points), 300), accuracy)
    tail = law.isf(10.0 ** -np.arange(1, 101, 3))
    error = abs(law.sf(tail) / law.sf(tail, digits=20).astype(float) - 1).max()
    yield Row(f"beta = {beta}, tails to 1e-100", seconds(partial(law.sf, tail), 300), accuracy=f"relative {error:.0e}")
    yield Row(f"beta = {beta}, 100 digits", seconds(partial(law.cdf, -beta, 100 + beta), 1))


def share(events: np.ndarray) -> str:
    return f"{100 * events.mean():.1f} ± {100 * events.std() / len(events) ** 0.5:.1f}%"


def levels() -> Iterator[Row]:
    p, n, k = sp.symbols("p n k", positive=True, integer=True)
    I, C, v, G = sp.Identity(p), rs.covariance("C", p), rs.vector("v", p), rs.gaussian_matrix("G", p, p)
    white, signs = rs.wishart("W", n, I) / n, rs.iid_matrix("R", p, n, entries="rademacher")
    spiked = rs.wishart("W", n, I + v * v.T) / n
    V, deviations = rs.matrix("V", p, n), np.random.default_rng(0).uniform(0.3, 1.5, (50, 100))
    X, Y = (rs.hadamard(V, rs.gaussian_matrix("Z", p, n, field=field)) for field in ("real", "complex"))
    P, O, Z = rs.symmetric("P", p), rs.matrix("O", p, n), rs.gaussian_matrix("Z", p, n)
    graph, seen = rs.bernoulli_matrix("B", p, p, P, symmetric=True), rs.hadamard(rs.bernoulli_matrix("M", p, n, O), Z)
    graph, half = graph - rs.diagonal_part(graph), np.ones((25, 25))
    chances = {"random graph": np.full((50, 50), 0.3), "block model": np.kron([[0.6, 0.2], [0.2, 0.4]], half)}
    cases = {f"white, n = {size}": (white, {n: size}, 40_000) for size in (25, 50, 100, 500)} | {
        "white, complex": (rs.wishart("W", n, I, field="complex") / n, {}, 20_000),
        "C = 1 and 3": (rs.wishart("W", n, C) / n, {C: "atoms([1, 3])"}, 5000),
        "Wigner": ((G + G.T) / sp.sqrt(2 * p), {}, 5000),
        "F-matrix": (white * (rs.wishart("V", k, I) / k).inv(), {k: 200}, 5000),
        "profile": (X * X.T / n, {V: deviations}, 5000),
        "profile, complex": (Y * Y.adjoint() / n, {V: deviations}, 5000),
        "signs": (signs * signs.T / n, {}, 5000),
        "spike 1.3": (spiked, {v: np.eye(50, 1) * 0.3**0.5}, 5000),
        "spike 5": (spiked, {v: np.eye(50, 1) * 2}, 5000),
        "missing data": (seen * seen.T / n, {O: np.kron([[0.5, 0.7], [0.9, 0.8]], np.ones((25, 50)))}, 5000),
    }
    for name, value in chances.items():
        cases |= {name: (graph, {P: value}, 5000), f"{name}, centred": (graph - P, {P: value}, 5000)}
    for name, (matrix, more, count) in cases.items():
        values = {p: 50, n: 100} | more
        solve = np.linalg.eigvals if name == "F-matrix" else np.linalg.eigvalsh
        found = [solve(rs.draw(matrix, values, 1000, seed=seed)).real.max(axis=1) for seed in range(count // 1000)]
        time = seconds(partial(rs.largest_eigenvalue, matrix, values), 1)
        level = share(np.concatenate(found) > rs.largest_eigenvalue(matrix, values).isf(0.05))
        yield Row(f"5% test at p = 50: {name}", time, accuracy=f"level {level}")


def top_pairs(weight: str, texture: str, p: int, n: int, strength: float, count: int) -> np.ndarray:
    rng, means = np.random.default_rng(0), np.outer([1, -1], np.eye(1, p)) * strength**0.5
    samples = (rs.elliptical_mixture(means, [n // 2] * 2, texture, seed=rng) for _ in range(count))
    pairs = (rs.robust_eigenpairs(data, weight, labels) for data, labels, _ in samples)
    return np.array([(pair.spike, pair.alignment) for pair in pairs])


def robust(n: int) -> Iterator[Row]:
    for weight, texture, ratio, strength in KERNELS:
        model, p = rs.RobustKernel(weight, texture, ratio, samples=n), int(n * sp.S(ratio))
        job, time = f"{weight}, {texture}, n = {n}", seconds(partial(model.spike_sd, strength), 1)
        ours = np.array([model.spike_sd(strength), model.alignment_sd(strength)], dtype=float)
        spike, alignment = top_pairs(weight, texture, p, n, strength, 800).std(axis=0) / ours
        yield Row(f"{job}: deviations", time, accuracy=f"drawn over derived {spike:.2f}, {alignment:.2f} (± 0.03)")
        time = seconds(partial(model.detection_threshold, 0.05), 1)
        alarms = top_pairs(weight, texture, p, n, 0, 2000)[:, 0] > float(model.detection_threshold(0.05))
        yield Row(f"{job}: 5% threshold", time, accuracy=f"level {share(alarms)}")


def rows() -> Iterator[Row]:
    for beta in (1, 2, 4):
        yield from tracy_widom(beta)
    yield from levels()
    yield from robust(100)
    yield from robust(400)
