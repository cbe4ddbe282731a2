"""Proved 30-digit thresholds over every family of laws, and the edges of sample covariance spectra."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, seconds

import rmtsym as rs

DIGITS = 30
TEXTURES = [
    "atoms([1, 3, 7])",
    "abs(student(1))",
    "student(1)**2",
    "exponential(1)",
    "gamma(1/10, 3)",
    "invgamma(3, 1)",
    "lognormal(0, 1)",
    "pareto(2)",
    "uniform(0, 1)",
    "21*beta(1, 20)",
    "5*lognormal(1, 1)**(-3/2)",
]
MODELS = [(weight, texture) for texture in TEXTURES for weight in ("3/(2+t)", "min(1, 2/t)")]
MODELS += [("1/t", "pareto(2)"), ("3/(2+t)", "exponential(1)**200")]
POPULATIONS = {
    "atoms([1, 3, 7])": "atoms([1, 3, 7])",
    "uniform(1, 2)": "uniform(1, 2)",
    "1,000 eigenvalues": np.random.default_rng(0).lognormal(size=1000),
}


def threshold(weight: str, texture: str) -> rs.Enclosure:
    return rs.RobustKernel(weight, texture, "1/4").threshold(DIGITS, certify=True)


def support(population: object) -> object:
    return rs.SampleCovariance(population, "1/10").support(DIGITS, certify=True)


def rows() -> Iterator[Row]:
    # Each time is for a new model, and includes the estimate that the proof starts from.
    for weight, texture in MODELS:
        time = seconds(partial(threshold, weight, texture), repeats=1)
        yield Row(f"proved threshold, u = {weight}, {texture}", time, accuracy=f"{DIGITS} digits")
    model = rs.RobustKernel("2/(1+t)", "student(1)**2", "1/4")
    time = seconds(partial(model.gamma, 50, certify=True), 1)
    yield Row("proved gamma, u = 2/(t+1), student(1)**2", time, accuracy="50 digits")
    for name, population in POPULATIONS.items():
        yield Row(f"proved support, {name}", seconds(partial(support, population), 1), accuracy=f"{DIGITS} digits")
