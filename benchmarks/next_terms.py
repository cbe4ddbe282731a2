"""How far the kernel models' answers are from plain NumPy, and how many good answers they refuse.

    python benchmarks/next_terms.py classifiers|clustering [CASES] [SEED]

A case is a random kernel, scale, covariance, pair of class sizes and p. An answer is good if it is within the models'
stated accuracy of the simulation, which runs to a standard error of 0.005 for an error rate and 0.01 otherwise.
"""

import sys
from collections import defaultdict

import numpy as np
import sympy as sp
from scipy.linalg import eigh

import rmtsym as rs

DISTANCE = [
    "exp(-t/2)", "exp(-t/8)", "exp(-3*t/2)", "1/(1 + t)", "1/(1 + t)**3", "exp(-sqrt(t))", "1/sqrt(1 + t**2)",
    "exp(-t**2/8)", "30*exp(-t/3)", "(1 + sqrt(3*t))*exp(-sqrt(3*t))", "5 - log(1 + t)", "1 + (t - 5/2)**2",
]  # fmt: skip
INNER = ["(1 + t)**3", "exp(t)", "exp(3*t)", "tanh(4*t)", "sin(8*t) + t", "t + 3*t**2"]
SVM, GRAPH = rs.LeastSquaresSVM(), rs.SemiSupervised()


def function(kernel):
    return sp.lambdify(sp.Symbol("t"), sp.sympify(kernel), "numpy")


def random_classes(rng):
    p = int(rng.choice([40, 80, 160, 320]))
    n, share = rng.integers(160, 360), rng.choice([0.5, 0.35, 0.2])
    shape = rng.choice(["identity", "identity", "two levels", "spike", "three spikes", "power law"])
    levels = np.ones(p)
    if shape == "two levels":
        levels[: p // 2] = rng.uniform(2, 6)
    elif shape == "power law":
        levels = np.arange(1, p + 1) ** -rng.uniform(0.3, 1)
    elif "spike" in shape:
        levels[: 1 if shape == "spike" else 3] = p * 10 ** rng.uniform(-1.5, -0.2)
    levels *= rng.choice([0.3, 1, 1, 1, 3, 10]) / (1 if "spike" in shape else levels.mean())
    return p, (int(n * share), int(n * (1 - share))), levels, str(shape)


def distances(X, Z):
    return np.maximum(np.vecdot(X, X)[:, None] + np.vecdot(Z, Z) - 2 * X @ Z.T, 0) / X.shape[1]


def is_settled(runs, standard_error):
    return len(runs) >= 400 or (len(runs) >= 16 and np.std(runs, axis=0).max() < standard_error * len(runs) ** 0.5)


def classifier_errors(is_svm, f, means, covariances, sizes, rng):
    def points(counts):
        parts = zip(means, covariances, counts, strict=True)
        return np.vstack([mean + rng.standard_normal((count, len(C))) * C**0.5 for mean, C, count in parts])

    (n1, n2), n, found = sizes, sum(sizes), []
    while not is_settled(found, 0.005):
        X, Z = points(sizes), points((100, 100))
        if is_svm:
            right = np.column_stack([np.repeat([1, -1], sizes), np.ones(n)])
            labels, ones = np.linalg.solve(f(distances(X, X)) + n * np.eye(n), right).T
            b = labels.sum() / ones.sum()
            scores = f(distances(Z, X)) @ (labels - b * ones) + b - (n1 - n2) / n
        else:
            K = f(distances(*[np.vstack([Z, X])] * 2))
            walk = (K / K.sum(axis=0))[:200]
            scores = np.linalg.solve(np.eye(200) - walk[:, :200], walk[:, 200:] @ np.repeat([1 / n1, -1 / n2], sizes))
        found.append([np.mean(scores[:100] <= 0), np.mean(scores[100:] >= 0)])
    return np.mean(found, axis=0)


def classifiers(rng):
    """The gap is the larger of those of the two classes' errors."""
    (p, sizes, levels, shape), kernel, is_svm = random_classes(rng), str(rng.choice(DISTANCE)), rng.random() < 0.5
    gap = rng.standard_normal(p) * levels ** rng.choice([0, 0, 1])
    along = gap**2 @ levels / (gap @ gap)
    gap *= (rng.uniform(0.3, 2.5) * (4 * along + 4 * (levels @ levels / min(sizes)) ** 0.5) / (gap @ gap)) ** 0.5
    change = rng.choice([0, 0, 3 / p**0.5]) + rng.choice([0, 0, 0.6]) * (-1) ** np.arange(p)
    given = (gap, 0 * gap), (levels * (1 + change / 2), levels * (1 - change / 2)), sizes
    model, truth = SVM if is_svm else GRAPH, classifier_errors(is_svm, function(kernel), *given, rng)
    case = f"{kernel}, p={p}, sizes={sizes}, {shape}, levels {levels.min():.2g} to {levels.max():.2g}"

    def gap_of(method):
        return np.abs(method(rs.Mixture(*given), kernel).errors - truth).max()

    yield type(model).__name__, case, 0.02, lambda: gap_of(model.predict), lambda: gap_of(model.limit)


def top_eigenpair(f, argument, options, levels, sign, rng):
    """Of the classes, if an eigenvector shows them; or else the outermost that is not that of the norms."""
    (n1, n2), p, n = options["sizes"], len(levels), sum(options["sizes"])
    y, found = np.repeat([n2 / n, -n1 / n], (n1, n2)), []
    centres = np.array([0, 2] if argument == "distance" else [1, 0]) * levels.mean()
    while not is_settled(found and found / np.array([np.mean(found, axis=0)[0], 1]), 0.01):
        X = rng.standard_normal((n, p)) * (levels + y[:, None] * options["trace"] / p) ** 0.5
        X += y[:, None] * (options["mean_gap2"] / p) ** 0.5
        if options["equal_norms"]:
            X *= (levels.sum() / np.vecdot(X, X))[:, None] ** 0.5
        K = f(distances(X, X) if argument == "distance" else X @ X.T / p)
        if options["matrix"] == "laplacian":
            K *= K.mean() / np.outer(K.mean(axis=0), K.mean(axis=0)) ** 0.5
        K += np.diff(f(centres)) * np.eye(n)
        if options["matrix"] == "centred":
            K += K.mean() - K.mean(axis=0) - K.mean(axis=0)[:, None]
        values, vectors = eigh(sign * K, subset_by_index=(n - 3, n - 1))
        norms = np.vecdot(X, X) - np.vecdot(X, X).mean() + 1e-9 * rng.standard_normal(n)
        ones, of_norms, of_classes = ((x @ vectors) ** 2 / (x @ x) for x in (np.ones(n), norms, y))
        is_spiked = levels.max() > 8 * np.median(levels)
        counts = (ones < 0.5) & ((of_norms < 0.1 + of_classes) | is_spiked | bool(options["trace"]))
        place = np.flatnonzero(counts | (np.arange(3) == 0))[-1]
        found.append([sign * values[place], of_classes[place]])
    return np.mean(found, axis=0)


def clustering(rng):
    """The gap is relative for the spike, and absolute for the alignment."""
    (p, sizes, levels, shape), argument = random_classes(rng), str(rng.choice(["distance", "distance", "inner"]))
    kernel, is_equal = str(rng.choice(DISTANCE if argument == "distance" else INNER)), rng.random() < 0.25
    levels = np.round(levels, 4)
    threshold = 4 * (levels.mean() + (levels @ levels / sum(sizes)) ** 0.5) * sum(sizes) ** 2 / (4 * np.prod(sizes))
    options = {"sizes": sizes, "mean_gap2": round(threshold * rng.uniform(0.7, 3), 2), "equal_norms": is_equal}
    options["trace"] = 0 if is_equal else round(rng.choice([0, 0, 3]) * p**0.5 * levels.min(), 2)
    options["matrix"] = str(rng.choice(["centred", "centred", "laplacian"])) if argument == "distance" else "centred"
    model = rs.KernelClustering(kernel, p, covariance=levels, argument=argument, **options)
    limit = rs.KernelClustering(
        kernel, p, covariance=levels, argument=argument, regime=3 if is_equal else 1, end=model.end, **options
    )
    spike, alignment = top_eigenpair(function(kernel), argument, options, levels, (-1) ** (model.end == "least"), rng)
    case = f"{kernel} of {argument}, p={p}, {shape}, levels {levels.min():.2g} to {levels.max():.2g}, {options}"
    yield "spike", case, 0.05, *(lambda x=x: abs(x.spike() / spike - 1) for x in (model, limit))
    yield "alignment", case, 0.05, *(lambda x=x: abs(x.alignment() - alignment) for x in (model, limit))


def main(kind, count=100, seed=0):
    rows = defaultdict(list)
    for index in range(int(count)):
        for name, case, accuracy, answer, limit in {"classifiers": classifiers, "clustering": clustering}[kind](
            np.random.default_rng([int(seed), index])
        ):
            try:
                gap, reason = answer(), ""
            except rs.NotComputable as refusal:
                gap, reason = np.nan, str(refusal).split(". ")[0].split(": ")[-1]
            rows[name].append((gap, limit(), accuracy))
            if gap > accuracy or (reason and rows[name][-1][1] <= accuracy):
                print(
                    f"{index}: {name}, gap {gap:.3f}, of the limit {rows[name][-1][1]:.3f}; {case}. {reason}",
                    flush=True,
                )
    for name, table in rows.items():
        gaps, limits, accuracies = np.transpose(table)
        given, good = ~np.isnan(gaps), limits <= accuracies
        print(
            f"{name}: {given.sum()} of {len(gaps)} answered, with gaps of {gaps[given].min():.3f} to "
            f"{gaps[given].max():.3f} (median {np.median(gaps[given]):.3f}, {np.sum(gaps > accuracies)} beyond "
            f"{accuracies[0]}). The bare limit: {good.sum()} good, of which {np.sum(good & ~given)} are refused; "
            f"its largest gap is {limits.max():.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
