"""The models of three or more classes against plain NumPy, and the time of their confusion matrices.

    python benchmarks/classes.py classifiers|clustering [CASES] [SEED]
    python benchmarks/classes.py diagnosis|times

A case is a random kernel, spectrum and p, with 3 to 6 classes of random sizes, means and covariances. The gap is the
largest difference in a class's error from the simulation, which runs to a standard error of 0.005.
"""

import os
import sys
from itertools import product
from pathlib import Path

import numpy as np
from harness import HEADER, Row, seconds, show
from next_terms import DISTANCE, GRAPH, SVM, distances, function, is_settled, random_classes
from scipy.linalg import eigh, toeplitz
from scipy.optimize import linear_sum_assignment
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans

import rmtsym as rs
from rmtsym.data.datasets import read_mnist


def points(means, covariances, counts, rng, equal_norm=None):
    parts = zip(means, covariances, counts, strict=True)
    X = np.vstack([mean + rng.standard_normal((count, len(C))) * C**0.5 for mean, C, count in parts])
    return X if equal_norm is None else X * (equal_norm / np.vecdot(X, X))[:, None] ** 0.5


def classifier_errors(is_svm, f, means, covariances, sizes, equal_norm, rng):
    k, n, each, found = len(sizes), sum(sizes), 300 // len(sizes), []
    Y, truth = np.eye(k).repeat(sizes, axis=0), np.arange(k).repeat(each)
    while not is_settled(found, 0.005):
        X, Z = (points(means, covariances, counts, rng, equal_norm) for counts in (sizes, [each] * k))
        if is_svm:
            solved = np.linalg.solve(f(distances(X, X)) + n * np.eye(n), np.column_stack([Y, np.ones(n)]))
            b = solved[:, :k].sum(axis=0) / solved[:, k].sum()
            scores = f(distances(Z, X)) @ (solved[:, :k] - b * solved[:, k:]) + b - Y.mean(axis=0)
        else:
            K = f(distances(*[np.vstack([Z, X])] * 2))
            walk, u = (K / K.sum(axis=0))[: len(Z)], len(Z)
            scores = np.linalg.solve(np.eye(u) - walk[:, :u], walk[:, u:] @ Y / sizes)
        found.append(np.bincount(truth, scores.argmax(axis=1) != truth) / each)
    return np.mean(found, axis=0)


def random_means(k, levels, sizes, rng):
    """In general position, on a line, or with one class far from the others."""
    layout = str(rng.choice(["general", "general", "line", "one far"]))
    means = rng.standard_normal((k, len(levels))) * levels ** rng.choice([0, 0, 1])
    means = np.outer(np.arange(k), means[0]) if layout == "line" else means
    gap = means[0] - means[1]
    noise = gap**2 @ levels / (gap @ gap) + (levels @ levels / min(sizes)) ** 0.5
    means *= (rng.uniform(2, 10) * noise / (gap @ gap)) ** 0.5
    means[-1] *= 4 if layout == "one far" else 1
    return means - np.average(means, axis=0, weights=sizes), layout


def classifiers(rng):
    (p, _, levels, shape), kernel, is_svm = random_classes(rng), str(rng.choice(DISTANCE)), rng.random() < 0.5
    k, is_equal = int(rng.integers(3, 7)), rng.random() < 0.2
    sizes = rng.integers(160 // k, 480 // k, k)
    means, layout = random_means(k, levels, sizes, rng)
    changes = rng.choice([0, 0, 2 / p**0.5]) * rng.standard_normal((k, 1)) * (not is_equal)
    covariances = levels * np.exp(changes + rng.choice([0, 0, 0.3]) * rng.choice([-1, 1], (k, p)))
    norm = np.average(covariances.sum(axis=1), weights=sizes) if is_equal else None
    model, classes = SVM if is_svm else GRAPH, rs.Mixture(means, covariances, sizes, equal_norm=is_equal)
    model = type(model)(equal_norms=True) if is_equal else model
    truth = classifier_errors(is_svm, function(kernel), means, covariances, sizes, norm, rng)
    case = f"{type(model).__name__}, {kernel}, {classes}, {shape}, {layout}"
    return case, truth, lambda: model.predict(classes, kernel), lambda: model.limit(classes, kernel)


def clustering(rng):
    p, k, kernel = int(rng.choice([120, 240])), int(rng.integers(2, 6)), str(rng.choice(DISTANCE))
    sizes, levels = rng.integers(300 // k, 600 // k, k), np.resize([[1], [0.5, 1.5]][rng.integers(2)], p)
    means, layout = random_means(k, np.ones(p), sizes, rng)
    gaps = p * distances(means, means) * rng.uniform(1, 2) * (1 - np.eye(k))
    values, axes = eigh(-(gaps - gaps.mean(axis=0) - gaps.mean(axis=0)[:, None] + gaps.mean()) / 2)
    # Each direction is spread evenly over the levels.
    means = (axes * values.clip(0) ** 0.5) @ np.linalg.qr(rng.standard_normal((p // 2, k)))[0].T.repeat(2, axis=1)
    means /= 2**0.5
    given = {"mean_gap2": gaps, "covariance": levels[:2]}
    model, limit = (rs.KernelClustering(kernel, p, sizes, regime=regime, **given) for regime in (None, 1))
    count, sign, labels, found = k - 1, (-1) ** (model.end == "least"), np.arange(k).repeat(sizes), []
    while not is_settled(found, 0.005):
        K = sign * function(kernel)(distances(*[points(means, [levels] * k, sizes, rng)] * 2))
        K += K.mean() - K.mean(axis=0) - K.mean(axis=0)[:, None]
        K -= np.abs(K).sum() / len(K) ** 2
        vectors = eigh(K, subset_by_index=(len(K) - count, len(K) - 1))[1]
        counts = np.zeros((k, k))
        np.add.at(counts, (labels, KMeans(k, n_init=10, random_state=0).fit_predict(vectors)), 1)
        found.append(1 - counts[linear_sum_assignment(-counts)] / sizes)
    case = f"{kernel}, p={p}, sizes={sizes}, levels {levels[:2]}, {layout}"
    return case, np.mean(found, axis=0), lambda: model.law(count), lambda: limit.law(count)


def accuracy(kind, count=40, seed=0):
    rows = []
    for index in range(int(count)):
        case, truth, *methods = kind(np.random.default_rng([int(seed), index]))
        gaps, reason = [], ""
        for method in methods:
            try:
                gaps.append(np.abs(method().errors - truth).max())
            except rs.NotComputable as refusal:
                gaps.append(np.nan)
                reason = reason or str(refusal).split(". ")[0].split(": ")[-1]
        rows.append(gaps)
        print(f"{index}: gap {gaps[0]:.3f}, of the limit {gaps[1]:.3f}; {case}. {reason}", flush=True)
    gaps, limits = np.transpose(rows)
    given, good = ~np.isnan(gaps), limits <= 0.02
    print(
        f"{given.sum()} of {len(gaps)} answered, with gaps of {gaps[given].min():.3f} to {gaps[given].max():.3f} "
        f"({np.sum(gaps > 0.02)} beyond 0.02). The bare limit: {good.sum()} good, of which {np.sum(good & ~given)} "
        f"are refused; its largest gap is {np.nanmax(limits):.3f}"
    )


def held_out_gaps(data, labels, fresh, truth):
    """Each method's predicted error less its error on new points, when it is trained on as many rows."""
    result = rs.diagnose(data, labels)
    keep, unit, names = np.ptp(data, axis=0) > 0, result.variance**0.5, np.unique(labels)
    sizes, Z = result.methods["lda"].sizes, fresh[:, keep] / unit
    training = [data[labels == name][:size, keep] / unit for name, size in zip(names, sizes, strict=True)]
    scores = {
        "centroid": -distances(Z, np.array([each.mean(axis=0) for each in training])),
        "lda": rs.lda_class_scores(training, Z, 1, debias=True),
        "lssvm": rs.lssvm_class_scores(training, Z, lambda t: np.exp(-t / 2)),
    }
    errors = {key: 1 - np.diag(rs.confusion_matrix(each, truth)).mean() for key, each in scores.items()}
    return {key: 100 * ((result.methods[key].predicted or np.nan) - error) for key, error in errors.items()}


def gaussian_files(rng):
    for _ in range(12):
        k, p = rng.integers(3, 11), rng.choice([30, 100, 200])
        laws = [toeplitz(rng.uniform(0, 0.4) ** np.arange(p)) * (1 + rng.normal() / p**0.5) for _ in range(k)]
        classes = rs.Mixture(rng.normal(size=(k, p)) * rng.uniform(1.8, 3.5) / p**0.5, laws, rng.integers(50, 200, k))
        fresh = np.vstack([classes.draw(a + 1, 400, rng) for a in range(k)])
        yield np.vstack(classes.training(rng)), np.arange(k).repeat(classes.sizes), fresh, np.arange(k).repeat(400)


def mnist_files(rng):
    pixels, digits = read_mnist(Path(os.environ["RMTSYM_DATA"]) / "mnist.npz")
    for k, size in product((3, 4, 5), (50, 300)):
        rows = [rng.permutation(np.flatnonzero(digits == a)) for a in rng.choice(np.unique(digits), k, replace=False)]
        seen, fresh = (np.concatenate([each[part] for each in rows]) for part in (slice(size), slice(-800, None)))
        yield pixels[seen] * 1.0, digits[seen], pixels[fresh] * 1.0, digits[fresh]


def diagnosis():
    """MNIST needs RMTSYM_DATA to name a folder that holds mnist.npz."""
    for files in [gaussian_files, *[mnist_files] * ("RMTSYM_DATA" in os.environ)]:
        gaps = [held_out_gaps(*each) for each in files(np.random.default_rng(0))]
        for key in gaps[0]:
            given = [each[key] for each in gaps if not np.isnan(each[key])]
            found = (
                f", from {min(given):+.1f} to {max(given):+.1f} points, {np.mean(given):+.1f} on average"
                if given
                else ""
            )
            print(f"{files.__name__}, {key}: {len(given)} of {len(gaps)} predicted{found}", flush=True)


def genz(means, covariances):
    """SciPy's normal distribution function at its default tolerance of 1e-5, once for each entry."""
    k = len(means)
    differences = [np.delete(np.eye(k) - np.eye(k)[a], a, axis=0) for a in range(k)]
    laws = zip(means, covariances, strict=True)
    return [
        [multivariate_normal(D @ m, D @ V @ D.T, seed=0).cdf(np.zeros(k - 1)) for D in differences] for m, V in laws
    ]


def times():
    rng = np.random.default_rng(0)
    for k in (3, 5, 10):
        model = rs.RidgeLDA(rng.standard_normal((k, 200)) / 7, rng.uniform(0.5, 1.5, (k, 200)), [100] * k)
        law, theirs = model.law(1), []
        given = law.means, law.covariances
        ours = seconds(lambda given=given: rs.ScoreLaw.gaussian(*given))
        peer = seconds(lambda given=given, theirs=theirs: theirs.append(genz(*given)), repeats=1)
        gap = f"they differ by {np.abs(theirs[0] - law.confusion).max():.0e}"
        yield Row(f"Confusion matrix of {k} Gaussian scores", ours, "scipy.stats.multivariate_normal", peer, gap)
        yield Row(f"RidgeLDA.law, {k} diagonal covariances, p = 200", seconds(lambda model=model: model.law(1)))


if __name__ == "__main__":
    if sys.argv[1:] == ["times"]:
        show(HEADER, times())
    elif sys.argv[1:] == ["diagnosis"]:
        diagnosis()
    else:
        accuracy({"classifiers": classifiers, "clustering": clustering}[sys.argv[1]], *sys.argv[2:])
