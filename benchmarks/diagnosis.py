"""rs.diagnose: predicted against cross-validated errors, in points, and the coverage of its intervals.

The MNIST rows need RMTSYM_DATA to name a folder that holds mnist.npz. RMTSYM_SEED picks other draws.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row
from scipy.linalg import toeplitz

import rmtsym as rs
from rmtsym.data.datasets import read_mnist

SEED = int(os.environ.get("RMTSYM_SEED", "2718"))


def random_mixture(rng: np.random.Generator, dimensions: tuple[int, ...], sizes: tuple[int, int]) -> rs.Mixture:
    """Correlated classes that differ in mean, and may differ in scale and in shape."""
    p = int(rng.choice(dimensions))
    gap = rng.standard_normal(p)
    gap *= np.sqrt(rng.uniform(1, 9)) / np.linalg.norm(gap)
    rho, scale = rng.uniform(0, 0.5), 1 + rng.choice([0, 1, 2]) / np.sqrt(p)
    first, second = (toeplitz(r ** np.arange(p)) for r in (rho, rho + rng.choice([0, 0.1, 0.25])))
    return rs.Mixture((gap, 0 * gap), (scale * first, second), tuple(rng.integers(*sizes, size=2).tolist()))


def gaussian(rng: np.random.Generator, dimensions: tuple[int, ...], sizes: tuple[int, int]) -> Iterator[Row]:
    gaps, covered, times = {}, {}, []
    for _ in range(50):
        mixture = random_mixture(rng, dimensions, sizes)
        start = time.process_time()
        result = rs.diagnose(np.vstack(mixture.training(rng)), np.repeat([1, 2], mixture.sizes))
        times.append(time.process_time() - start)
        gap, difference = np.subtract(*mixture.means), np.subtract(*mixture.matrices)
        truths = gap @ gap, np.trace(difference), (difference**2).sum()
        for (name, estimate), truth in zip(result.distances.items(), truths, strict=True):
            covered.setdefault(name, []).append(estimate.interval[0] <= truth <= estimate.interval[1])
        for outlook in result.methods.values():
            if outlook.refusal is None:
                gaps.setdefault(outlook.title, []).append(100 * (outlook.predicted - outlook.cross_validated))
    job = f"50 Gaussian data sets, p = {min(dimensions)} to {max(dimensions)}, {sizes[0]} to {sizes[1]} in a class"
    mean_gaps = "; ".join(f"{title} {np.abs(each).mean():.2f} ({np.mean(each):+.2f})" for title, each in gaps.items())
    yield Row(job, float(np.median(times)), accuracy=f"mean absolute (signed) gap: {mean_gaps}")
    coverage = "; ".join(f"{name} {np.mean(each):.0%}" for name, each in covered.items())
    yield Row("the same, 95% intervals", float(np.median(times)), accuracy=coverage)


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    yield from gaussian(rng, (50, 100, 150), (250, 500))
    yield from gaussian(rng, (10, 20, 40), (100, 200))
    yield from gaussian(rng, (400, 800), (100, 200))
    if "RMTSYM_DATA" not in os.environ:
        return
    pixels, digits = read_mnist(Path(os.environ["RMTSYM_DATA"]) / "mnist.npz")
    for pair in ((1, 7), (3, 6), (3, 8)):
        chosen = np.concatenate([rng.choice(np.flatnonzero(digits == a), 1000, replace=False) for a in pair])
        start = time.process_time()
        outlooks = rs.diagnose(pixels[chosen], digits[chosen]).methods.values()
        elapsed = time.process_time() - start
        cells = [
            f"{each.title}: {each.refusal or f'{100 * each.predicted:.1f} against {100 * each.cross_validated:.1f}'}"
            for each in outlooks
        ]
        job = "MNIST {} and {}, 1000 of each: predicted against cross-validated".format(*pair)
        yield Row(job, elapsed, accuracy="; ".join(cells))
