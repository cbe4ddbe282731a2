"""The robust kernel against nested mpmath.findroot and quad, for u = 2/(1+t), a squared Student texture and c = 1/4."""

import resource
import subprocess
import sys
from collections.abc import Iterator

import mpmath as mp
import numpy as np
from harness import Row, seconds

import rmtsym as rs
from rmtsym.core import weights
from rmtsym.numeric import charts, quadrature

MODEL = {"weight": "2/(1+t)", "texture": "student(1)**2", "ratio": "1/4"}


def fresh(**changes: object) -> rs.RobustKernel:
    """A model that shares nothing with earlier ones but the formulas, which are derived once in a process."""
    for cached in (
        weights._compiled,
        charts.reach,
        quadrature._in_doubles,
        quadrature._in_digits,
        quadrature._discrete,
    ):
        cached.cache_clear()
    return rs.RobustKernel(**MODEL | changes)


def five(digits: int, **changes: object) -> list[object]:
    model = fresh(**changes)
    scalars = [quantity(digits) for quantity in (model.gamma, model.edge, model.threshold)]
    return [*scalars, model.spike(8, digits), model.alignment(8, digits)]


def nested() -> mp.mpf:
    """The threshold alone, with v in closed form and both searches started next to their roots."""
    c = mp.mpf(1) / 4

    def v(y: mp.mpf) -> mp.mpf:
        linear = 1 + y * (1 - 2 * c)
        return 4 / (linear + mp.sqrt(linear**2 + 8 * c * y))

    def mean(f: object) -> mp.mpf:
        return mp.quad(lambda t: f(t) / (mp.pi * mp.sqrt(t) * (1 + t)), [0, 1, mp.inf])

    gamma = mp.findroot(lambda g: mean(lambda t: 1 / (c + 1 / (t * g * v(t * g)))) - 1, 1.35)
    m = mp.findroot(
        lambda m: 1 - c * m**2 * mean(lambda t: (c * m + 1 / (t * v(t * gamma))) ** -2), -0.85, verify=False
    )
    return -1 / (m * mean(lambda t: 1 / (c * m * t + 1 / v(t * gamma))))


def in_samples() -> Iterator[Row]:
    """`samples=n` against the mean over 100 data sets, or 1,000 where outliers make them vary."""
    rng = np.random.default_rng(0)
    for weight, texture, p, n, strengths in (
        ("3/(2+t)", "lognormal(0, 1/4)", 100, 400, (0.6, 2)),
        ("1", "lognormal(0, 1)", 100, 400, (4, 7)),
        ("1/t", "student(1)**2", 100, 400, (0.2, 2)),
        ("1", "gamma(4, 1/4)", 240, 400, (1.5, 5)),
    ):
        model, gaps = rs.RobustKernel(weight, texture, f"{p}/{n}", samples=n), []
        time = seconds(lambda model=model: model.error(1), 1)
        for strength in strengths:
            means = np.outer([1, -1], np.eye(1, p)) * strength**0.5
            draws = (
                rs.elliptical_mixture(means, [n // 2] * 2, texture, seed=rng)
                for _ in range(1000 if weight == "1" else 100)
            )
            found = [rs.robust_eigenpairs(data, weight, labels) for data, labels, _ in draws]
            simulated = np.mean([[draw.alignment, draw.error] for draw in found], axis=0)
            gaps.append(abs(simulated - [float(model.alignment(strength)), float(model.error(strength))]))
        accuracy = "alignment within {:.3f}, error within {:.3f}".format(*np.max(gaps, axis=0))
        yield Row(f"samples={n}, u = {weight}, texture {texture}", time, accuracy=accuracy)


def process_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "rmtsym", "threshold", *arguments], capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows() -> Iterator[Row]:
    truth = fresh().threshold(70)
    with mp.workdps(50):
        peer_time, peer = seconds(nested, 1), nested()
    with mp.workdps(70):
        right = int(-mp.log10(abs(peer / mp.mpf(truth) - 1)))
    yield Row(
        "gamma, edge, threshold, spike and alignment at 50 digits",
        seconds(lambda: five(50)),
        "nested findroot and quad (threshold only)",
        peer_time,
        f"50 digits right, against {right}",
    )
    yield Row("the same with Huber's kink", seconds(lambda: five(50, weight="min(1, 2/t)", texture="lognormal(0, 1)")))
    yield Row("the same with a general scatter", seconds(lambda: five(50, scatter="atoms([1, 3])")))
    samples = np.random.default_rng(0).standard_cauchy(10_000) ** 2
    yield Row("the same at 15 digits, for 10,000 sampled textures", seconds(lambda: five(15, texture=samples), 1))
    for digits in (300, 1000):
        yield Row(f"the same at {digits:,} digits", seconds(lambda digits=digits: five(digits), 1))

    grid = np.linspace(0.02, 2.98, 100), np.linspace(0.1, 12, 100)
    diagram = seconds(lambda: rs.phase_diagram("(1+alpha)/(alpha+t)", *grid, "abs(student(1))", "1/4"))
    yield Row("100 x 100 phase diagram", diagram)
    yield from in_samples()
    options = [f"--{name}={value}" for name, value in MODEL.items()]
    whole = min(process_seconds(*options, "--strength=8", "--digits=50") for _ in range(3))
    yield Row("rmtsym threshold at 50 digits, whole process", whole)
    yield Row("refusing 9**9**9, whole process", process_seconds(*options, "--weight=9**9**9"))
