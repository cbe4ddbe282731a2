"""Robust spectral clustering: accuracy, false alarms, speed and memory. Accuracies are means over draws, in percent.

The MNIST rows need RMTSYM_DATA to name a folder that holds mnist.npz. RMTSYM_SEED picks other draws.
"""

import os
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from harness import Row, seconds
from scipy.linalg import toeplitz
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import rmtsym as rs
from rmtsym.data.clustering import matched_accuracy
from rmtsym.data.datasets import read_mnist

SEED = int(os.environ.get("RMTSYM_SEED", "2718"))
SIZES = (500, 500, 1000)
CAUCHY = "abs(student(1))"
Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(SEED)
    for part in (speed, paper_settings, pure_noise, awkward_data, gaussian_mixtures, images):
        yield from part(rng)


def score(labels: np.ndarray, truth: np.ndarray) -> float:
    return 100 * matched_accuracy(labels, truth)


def fitted(data: np.ndarray, k: int, times: list[float], **options: str) -> rs.RobustSpectralClustering:
    start = time.process_time()
    model = rs.RobustSpectralClustering(k, **options).fit(data)
    times.append(time.process_time() - start)
    return model


def k_means(data: np.ndarray, k: int) -> np.ndarray:
    return KMeans(k, n_init=10, random_state=0).fit_predict(data)


def correlated(p: int) -> np.ndarray:
    return toeplitz(0.5 ** np.arange(p))


def speed(rng: np.random.Generator) -> Iterator[Row]:
    # With its default gamma the affinity underflows, so scikit-learn gets a width that suits the data.
    for texture, name, scatter in ((CAUCHY, "I", None), ("1", "I", None), (CAUCHY, "Toeplitz", correlated(500))):
        data, truth, _ = rs.elliptical_mixture(4 * np.eye(3, 500), SIZES, texture, scatter, seed=rng)
        ours, theirs = rs.RobustSpectralClustering(3), SpectralClustering(3, gamma=1 / 1000, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # that outliers disconnect its graph
            times = [seconds(partial(model.fit, data)) for model in (ours, theirs)]
        accuracy = f"{score(ours.labels_, truth):.1f} against {score(theirs.labels_, truth):.1f}"
        job = f"p = 500, n = 2000, texture {texture}, C = {name}"
        yield Row(job, times[0], "SpectralClustering", times[1], accuracy)
    data, truth, _ = rs.elliptical_mixture(4 * np.eye(3, 100), (50_000, 50_000, 100_000), CAUCHY, seed=rng)
    model = fitted(data, 3, times := [])
    tracemalloc.start()
    model.fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    accuracy = f"{score(model.labels_, truth):.1f}; peak memory {peak / data.nbytes:.1f} times the data"
    yield Row("p = 100, n = 200,000", times[0], accuracy=accuracy)


def paper_method(data: np.ndarray, truth: np.ndarray, alpha: str) -> list[float]:
    """k-means on the top two, and the top three, eigenvectors of the robust kernel."""
    fit = rs.maronna(data, f"(1 + {alpha})/({alpha} + t)", tol=1e-5)
    values, vectors = np.linalg.eigh(fit.scatter)
    embedding = np.sqrt(fit.weights)[:, None] * (data @ vectors[:, -3:]) / np.sqrt(values[-3:])
    return [score(k_means(embedding[:, -count:], 3), truth) for count in (2, 3)]


def paper_settings(rng: np.random.Generator) -> Iterator[Row]:
    for texture in ("student(1)**2", CAUCHY):
        for s in (4, 2):
            means, times, results, paper = s * np.eye(3, 500), [], [], []
            for _ in range(20):
                data, truth, tau = rs.elliptical_mixture(means, SIZES, texture, seed=rng)
                reference = (np.log(SIZES) + (data @ means.T - s**2 / 2) / tau[:, None]).argmax(axis=1)
                model, moved = fitted(data, 3, times), fitted(data + 1000 * rng.normal(size=500), 3, times)
                found = [model.labels_, moved.labels_, reference, fitted(data, 3, [], method="two-step").labels_]
                results.append(
                    [*(score(labels, truth) for labels in found), 100 * (model.expected_accuracy_ or np.nan)]
                )
                paper.append([paper_method(data, truth, alpha) for alpha in ("1/8", "1/4", "1/2", "1", "2")])
            ours, offset, best, two_step, expected = np.nanmean(results, axis=0)
            worst = np.nanmax([abs(result[0] - result[-1]) for result in results])
            yield Row(
                f"texture {texture}, s = {s}, 20 draws",
                float(np.mean(times)),
                accuracy=f"{ours:.2f}, with an offset {offset:.2f}; reference rule {best:.2f}; paper at its best alpha "
                f"{np.mean(paper, axis=0).max():.2f}; two-step {two_step:.2f}; expected {expected:.2f} "
                f"(at worst {worst:.1f} off)",
            )


def pure_noise(rng: np.random.Generator) -> Iterator[Row]:
    textures = ("1", CAUCHY, "student(1)**2")
    for p, n in ((500, 2000), (50, 200)):
        for name, scatter in (("I", None), ("Toeplitz", correlated(p))):
            times: list[float] = []
            draws = (rs.elliptical_mixture(np.zeros(p), n, textures[i % 3], scatter, seed=rng) for i in range(200))
            alarms = sum(fitted(draw.data, 2 + i % 2, times).structure_found_ for i, draw in enumerate(draws))
            job = f"pure noise, p = {p}, n = {n}, C = {name}, three textures, k = 2 and 3"
            yield Row(job, float(np.mean(times)), accuracy=f"structure found in {alarms} of 200")


def awkward_data(rng: np.random.Generator) -> Iterator[Row]:
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "as drawn": lambda x: x,
        "times 1e-150": lambda x: x * 1e-150,
        "times 1e150": lambda x: x * 1e150,
        "a column in other units": lambda x: x * np.r_[np.ones(199), 1e4],
        "every column in other units": lambda x: x * 10 ** rng.uniform(-2, 2, 200),
        "constant columns": lambda x: np.hstack([x, np.full((800, 50), 7.0)]),
        "nearly constant columns": lambda x: np.hstack([x, 7 + 1e-9 * x[::-1, :25], rng.random((800, 25)) < 0.003]),
        "duplicated columns": lambda x: np.hstack([x, x[:, 100:150], np.tile(x[:, -1:], 10)]),
        "zero rows": lambda x: np.vstack([x, np.zeros((300, 200))]),
        "repeated rows": lambda x: np.vstack([x, x[::3], np.tile(x[0], (300, 1))]),
    }
    draws = [rs.elliptical_mixture(4 * np.eye(3, 200), (200, 200, 400), CAUCHY, seed=rng) for _ in range(10)]
    for name, change in changes.items():
        times: list[float] = []
        scores = [score(fitted(change(data), 3, times).labels_[:800], truth) for data, truth, _ in draws]
        yield Row(f"p = 200, n = 800, {name}", float(np.mean(times)), accuracy=f"{np.mean(scores):.1f}")


def against_k_means(job: str, draw: Draw, rng: np.random.Generator, with_impulses: bool = False) -> Iterator[Row]:
    times, noisy_times, results = [], [], []
    for _ in range(10):
        data, truth = draw(rng)
        k = len(set(truth))
        reduced = PCA(min(k, data.shape[1]), random_state=0).fit_transform(data)
        found = [fitted(data, k, times).labels_, k_means(data, k), k_means(reduced, k)]
        if with_impulses:
            size = 2 * data.std(axis=0).mean() * np.sqrt(np.abs(rng.standard_cauchy((len(data), 1))))
            noisy = data + size * rng.standard_normal(data.shape)
            found += [fitted(noisy, k, noisy_times).labels_, k_means(noisy, k)]
        results.append([score(labels, truth) for labels in found])
    ours, plain, reduced, *with_noise = np.mean(results, axis=0)
    accuracy = f"{ours:.1f}; k-means {plain:.1f}; PCA then k-means {reduced:.1f}"
    yield Row(job, float(np.mean(times)), accuracy=accuracy)
    if with_impulses:
        accuracy = "{:.1f}; k-means {:.1f}; clean k-means {:.1f}".format(*with_noise, plain)
        yield Row(f"{job}, with impulsive noise", float(np.mean(noisy_times)), accuracy=accuracy)


def gaussian(rng: np.random.Generator, p: int, sizes: tuple[int, ...], s: float, kind: str) -> tuple[np.ndarray, ...]:
    k, truth = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
    means = s * np.linalg.qr(rng.standard_normal((max(p, k), max(p, k))))[0][:k, :p]
    noise = rng.standard_normal((len(truth), p))
    if kind == "Toeplitz":
        noise = noise @ np.linalg.cholesky(correlated(p)).T
    if kind == "random for each class":
        for a in range(k):
            noise[truth == a] = noise[truth == a] @ rng.standard_normal((p, p)) * rng.uniform(0.6, 1.4) / np.sqrt(p)
    return means[truth] + noise, truth


def gaussian_mixtures(rng: np.random.Generator) -> Iterator[Row]:
    cases = [
        (2, (150, 150, 150), 3, "I"),
        (30, (60, 60), 2, "I"),
        (100, (100, 300, 600), 2.5, "I"),
        (300, (300, 300), 1.7, "I"),
        (60, (80,) * 10, 4, "I"),
        (800, (100, 100), 3.5, "I"),
        (8, (200, 200), 2, "Toeplitz"),
        (150, (300, 300, 300), 2.5, "Toeplitz"),
        (600, (150, 150), 4, "Toeplitz"),
        (3, (200, 200, 200), 3, "random for each class"),
        (40, (200, 200, 200, 200), 3.5, "random for each class"),
    ]
    for p, sizes, s, kind in cases:
        job = f"Gaussian, p = {p}, n = {sum(sizes)}, k = {len(sizes)}, C = {kind}"
        yield from against_k_means(job, partial(gaussian, p=p, sizes=sizes, s=s, kind=kind), rng)


def images(rng: np.random.Generator) -> Iterator[Row]:
    yield from against_k_means("bundled digits", lambda _: load_digits(return_X_y=True), rng, with_impulses=True)
    data, truth = load_digits(return_X_y=True)
    times, gaps = [], []
    for classes in combinations(range(10), 2):
        chosen = np.isin(truth, classes)
        if (expected := (model := fitted(data[chosen], 2, times)).expected_accuracy_) is not None:
            gaps.append(abs(100 * expected - score(model.labels_, truth[chosen])))
    accuracy = f"given for {len(gaps)}" + (f", at worst {max(gaps):.1f} off" if gaps else "")
    yield Row("expected accuracy on 45 pairs of digits", float(np.mean(times)), accuracy=accuracy)
    if "RMTSYM_DATA" not in os.environ:
        return
    pixels, digits = read_mnist(Path(os.environ["RMTSYM_DATA"]) / "mnist.npz")

    def pair(rng: np.random.Generator, classes: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.concatenate([rng.choice(np.flatnonzero(digits == a), 512, replace=False) for a in classes])
        return pixels[chosen].astype(float), digits[chosen]

    for classes in combinations((1, 3, 6, 7, 8), 2):
        job = "MNIST {} and {}, 512 of each".format(*classes)
        yield from against_k_means(job, partial(pair, classes=classes), rng, with_impulses=True)
