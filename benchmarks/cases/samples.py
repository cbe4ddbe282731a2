"""Samplers, the algorithms themselves, and users' data. Where a size is p, the samples have a few times p points."""

import zipfile
from functools import partial

import numpy as np
import pandas as pd
import sympy as sp

import rmtsym as rs

from . import Job, case, correlated

rng = np.random.default_rng(0)


def mixture(p: int, equal: bool = False) -> rs.Mixture:
    covariances = correlated(p, 0.3), correlated(p, 0.3 if equal else 0.4)
    return rs.Mixture((np.full(p, 2 / p**0.5), np.zeros(p)), covariances, (2 * p, 2 * p))


def elliptical(p: int, n: int) -> tuple[np.ndarray, ...]:
    return rs.elliptical_mixture(4 * np.eye(2, p), (n // 2, n // 2), "abs(student(1))", seed=0)


def write_table(rows: int, name: str = "data.csv") -> str:
    data, labels, _ = rs.elliptical_mixture(2 * np.eye(2, 50), (rows // 2, rows // 2), seed=0)
    table = pd.DataFrame(data.round(5)).add_prefix("x").assign(kind=labels)
    (table.to_csv if name.endswith(".csv") else table.to_excel)(name, index=False)
    return name


def gaussian_kernel(t: np.ndarray) -> np.ndarray:
    return np.exp(-t / 2)


def draws(p: int, count: int, kernel: bool) -> Job:
    g = rs.GaussianMixture()
    (m1, m2), data = g.sample_means, mixture(p)
    if kernel:
        score = g.average(1, lambda a: sp.exp(-rs.dot(a - g.x, a - g.x) / g.p))
    else:
        score = rs.dot(g.x - (m1 + m2) / 2, g.pooled_covariance.inv() * (m1 - m2))
    return partial(rs.draw, score, data.values, count, 0, given=1, points=10)


case("draw: an LDA score, p = 20", "draws", 1000)(lambda count: draws(20, count, False))
case("draw: an LDA score, 10 draws", "p", 50)(lambda p: draws(p, 10, False))
case("draw: a kernel score, 10 draws", "p", 50)(lambda p: draws(p, 10, True))


@case("elliptical_mixture, dense scatter", "p", 100)
def elliptical_mixture(p: int) -> Job:
    return partial(rs.elliptical_mixture, np.eye(2, p), (2 * p, 2 * p), "pareto(2)", correlated(p), seed=0)


case("maronna", "p", 100)(lambda p: partial(rs.maronna, elliptical(p, 4 * p)[0]))
case("maronna, p = 20", "n", 10_000)(lambda n: partial(rs.maronna, elliptical(20, n)[0], "1/t"))


@case("Mixture: training, draw, swapped, dense", "p", 100)
def training(p: int) -> Job:
    def job() -> object:
        data = mixture(p)
        return data.training(rng), data.swapped().draw(1, p, rng), data.matrices, data.values, data.kurtosis

    return job


@case("sample_oracle, sample_lda, sample_qda, dense, 1,000 draws", "p", 100)
def samplers(p: int) -> Job:
    pairs = (rs.sample_oracle, mixture(p)), (rs.sample_lda, mixture(p, True)), (rs.sample_qda, mixture(p))
    return lambda: [sampler(data, 1, 1000, rng) for sampler, data in pairs]


@case("lda_errors and qda_errors, dense, 1,000 draws", "p", 100)
def errors(p: int) -> Job:
    return lambda: (rs.lda_errors(mixture(p, True), 1, 1000, rng), rs.qda_errors(mixture(p), 1, 1000, rng))


case("lda_errors with a ridge, 10 draws", "p", 50)(lambda p: partial(rs.lda_errors, mixture(p), 1, 10, rng, 0.5))


@case("oracle_scores, lda_scores, qda_scores", "p", 100)
def discriminants(p: int) -> Job:
    data = mixture(p)
    sets = *data.training(rng), data.draw(1, p, rng)
    return lambda: (rs.oracle_scores(data, sets[2]), rs.lda_scores(*sets), rs.qda_scores(*sets))


@case("kernel_matrix, lssvm_scores, semi_supervised_scores, p = 100", "n", 300)
def kernel_methods(n: int) -> Job:
    sets, f = np.split(rng.standard_normal((3 * n // 2, 100)), 3), gaussian_kernel
    return lambda: (
        rs.kernel_matrix(rs.quadratic_kernel(2, 1, -0.5, 1), *sets[:2]),
        rs.lssvm_scores(*sets, f),
        rs.semi_supervised_scores(*sets, f),
    )


@case("kernel_eigenpairs, two_means, clustering_accuracy, p = 100", "n", 300)
def spectral(n: int) -> Job:
    data, truth, _ = rs.elliptical_mixture(3 * np.eye(2, 100), (n // 2, n // 2), seed=0)
    return lambda: rs.clustering_accuracy(rs.two_means(rs.kernel_eigenpairs(data, gaussian_kernel, 2)[1]), truth + 1)


@case("elm_scores, as many neurons as points, p = 100", "n", 300)
def elm(n: int) -> Job:
    points = rng.standard_normal((n, 100)) / 10
    return partial(rs.elm_scores, points, np.sign(points[:, 0]), points, n, "relu", 0.1, rng)


@case("sample_elm, as many neurons as points", "p", 50)
def sample_elm(p: int) -> Job:
    return partial(rs.sample_elm, mixture(p), 4 * p, "relu", 1, rng)


@case("sample_robust_kernel and robust_eigenpairs", "p", 100)
def robust_kernel(p: int) -> Job:
    data, labels, _ = elliptical(p, 4 * p)
    draw = partial(rs.sample_robust_kernel, "2/(1+t)", "abs(student(1))", "1/4", p, 0, strength=8)
    return lambda: (draw().alignment, rs.robust_eigenpairs(data, "2/(1+t)", labels).alignments)


def clusters(p: int, n: int) -> Job:
    data = elliptical(p, n)[0]

    def job() -> object:
        model = rs.RobustSpectralClustering(2).fit(data)
        return model.predict(data), model.predict_proba(data), model.findings(), model.steps, model.latex()

    return job


case("RobustSpectralClustering: every method", "p", 100)(lambda p: clusters(p, 4 * p))
case("the same, p = 50", "n", 5000)(partial(clusters, 50))


def diagnosis(p: int, n: int) -> Job:
    return partial(rs.diagnose, *rs.elliptical_mixture(2 * np.eye(2, p), (n // 2, n // 2), seed=0)[:2])


case("diagnose", "p", 50)(lambda p: diagnosis(p, 4 * p))
case("diagnose, p = 20", "n", 1000)(partial(diagnosis, 20))
case("read_table, CSV of 50 columns", "rows", 2000)(lambda rows: partial(rs.read_table, write_table(rows), "kind"))
case("read_table, Excel", "rows", 200)(lambda rows: partial(rs.read_table, write_table(rows, "data.xlsx"), "kind"))


@case("read_mnist", "images", 6000)
def mnist(count: int) -> Job:
    np.savez("mnist.npz", x_train=np.zeros((count, 28, 28), np.uint8), y_train=np.zeros(count, np.uint8))
    return partial(rs.read_mnist, "mnist.npz")


@case("read_bonn", "sets", 1)
def bonn(count: int) -> Job:
    with zipfile.ZipFile("Z.zip", "w") as archive:
        for k in range(100):
            archive.writestr(f"Z{k:03}.txt", "\n".join(map(str, range(4097))))
    return lambda: [rs.read_bonn("Z.zip") for _ in range(count)]


@case("separability, recovery_threshold, bayes_error", "points", 50)
def transitions(count: int) -> Job:
    grid = np.linspace(0.05, 0.95, count)
    teacher = rs.Teacher("logistic", signal=10 * grid)
    return lambda: (rs.separability(teacher), rs.recovery_threshold(grid), rs.bayes_error(2, 1, grid))


@case("separable_size, recovery_size, posterior_mean", "p", 30)
def transition_witnesses(p: int) -> Job:
    points, labels = rng.standard_normal((3 * p, p)), rng.choice([-1, 1], 3 * p)
    return lambda: (
        rs.separable_size(points, labels),
        rs.recovery_size(points[:p], np.arange(p) < p // 10),
        rs.posterior_mean(points, labels * (np.arange(3 * p) < p), 1, seed=0),
    )
