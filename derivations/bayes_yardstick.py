"""The Bayes error as a yardstick: logistic regression, the SVM, the LS-SVM, LDA, QDA and the kernel methods."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from rmtsym.derivations._two_classes import PAPER
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation("bayes-yardstick", "Classifiers against the Bayes error")

KERNEL, P = "exp(-t/2)", 1000
STRENGTH, RATIO, LABELLED = 1, 0.25, 0.1
ZETA = sp.Symbol("zeta")
LOSSES = {"Logistic regression": "log(1 + exp(-t))", "SVM": "max(0, 1 - t)", "Linear LS-SVM": "(1 - t)**2/2"}


@cache
def classes(p: int, strength: float = STRENGTH, ratio: float = RATIO) -> rs.Mixture:
    """N(mu, I) and N(-mu, I), with |mu|^2 = `strength` and p/`ratio` points in all."""
    return rs.Mixture.near_identity(p, [round(p / ratio / 2)] * 2, mean_gap2=4 * strength)


def classifier(name: str, ridge: Any) -> rs.ConvexClassifier:
    return rs.ConvexClassifier(LOSSES[name], ridge=ridge, intercept=False)


def clustering(strength: float, ratio: float) -> rs.KernelClustering:
    return rs.KernelClustering(KERNEL, P, classes(P, strength, ratio).sizes, mean_gap2=4 * strength, regime=1)


def clustering_error(strength: float, ratio: float) -> float:
    alignment = float(clustering(strength, ratio).alignment())
    return float(ndtr(-np.sqrt(alignment / (1 - alignment))))


def propagation_error(strength: float, ratio: float, labelled: float) -> float:
    return float(rs.SemiSupervised().limit(classes(P, strength, ratio / labelled), KERNEL).error)


d.heading("The least error of any method")
d.show(rs.bayes_error(STRENGTH, RATIO, LABELLED))
d.proposition(
    rs.Prose(
        r"Let two equally likely classes be $\mathcal{N}(\pm\mu, I)$, with $|\mu|^2 = S$ and a direction that is not "
        "known. Of $n = p/c$ points, let the share $f$ be labelled. With $z$ standard normal, of tail $Q$, no "
        r"method has a limiting error below $Q(\sqrt q)$, where $q$ is the largest root of"
    ),
    "u",
    "q",
)
d.text(
    rs.Prose(r"That is at $S = 1$, $c = 1/4$ and $f = 1/10$. Below, $S$ and $c$ keep these values unless they vary.")
)


def sampled_rule(rng: np.random.Generator, labelled: float, p: int = 200) -> float:
    n = round(p / RATIO)
    y, points = rng.choice([-1, 1], n), rng.standard_normal((n, p))
    points[:, 0] += np.sqrt(STRENGTH) * y
    w = rs.posterior_mean(points, y * (np.arange(n) < labelled * n), STRENGTH, seed=rng)
    # Without labels, the two clusters have no names.
    return float(ndtr(-np.sqrt(STRENGTH) * abs(w[0]) / np.linalg.norm(w)))


d.exact(
    "gibbs",
    rs.Prose(r"The Bayes rule, found by Gibbs sampling at $p = 200$, has this error."),
    lambda labelled: rs.bayes_error(STRENGTH, RATIO, labelled),
    sampled_rule,
    at={"labelled": LABELLED},
    over={"labelled": st.sampled_from([0, 0.03, 0.3, 1])},
    approximate=True,
    tolerance=0.025,
    cost=20,
)

d.heading("Logistic regression, the SVM and the LS-SVM")
d.text(
    "Each minimises a mean loss of the margin, plus a ridge. The classes are equally likely and opposite, so there is "
    "no intercept. For the logistic loss, at a ridge of 0.1:"
)
CHECK: dict[str, Any] = {"sizes": (8, 16, 32, 64), "cost": 100}
d.check_convex(classifier("Logistic regression", "1/10"), classes, name="logistic", **CHECK)
d.check_convex(classifier("SVM", "1/10"), classes, name="svm", show=False, **CHECK)
d.text(
    "As the ridge grows, every point pulls equally, and the weights tend to the difference of the sample means. With "
    "all labels known, that is the Bayes rule for these classes. So the losses differ only in what a small ridge costs "
    "them."
)
SETTINGS: dict[str, Any] = {
    "at": {"strength": STRENGTH, "ratio": RATIO},
    "over": {"ratio": st.sampled_from([0.125, 2])},
}
d.identity(
    "large-ridge",
    "At a ridge of 1e8, the three losses reach the Bayes error.",
    lambda strength, ratio: (
        [classifier(name, 10**8).predict(classes(8, strength, ratio)).error for name in LOSSES],
        rs.bayes_error(strength, ratio),
    ),
    **SETTINGS,
)


@d.figure(
    "losses",
    rs.Prose(
        r"Left: against the ridge, with single fits at $p = 200$. Right: against $p/n$ at a ridge of 0.001. The dotted "
        r"line is where the classes become separable. The square loss peaks at $p = n$."
    ),
)
def losses(figure: Any, rng: np.random.Generator) -> None:
    left, right = figure.subplots(1, 2)
    ridges, ratios, tried = np.geomspace(1e-3, 100, 60), np.geomspace(0.03, 4, 120), np.geomspace(3e-3, 30, 5)
    for name in LOSSES:
        [line] = left.semilogx(ridges, classifier(name, ridges).predict(classes(8)).error, label=name)
        fits = [rs.sample_convex(classifier(name, ridge), classes(200), seed=rng).error for ridge in tried]
        left.plot(tried, fits, "o", color=line.get_color())
        right.semilogx(ratios, classifier(name, 1e-3).predict(classes(8), ratio=ratios).error)
    left.axhline(float(rs.bayes_error(STRENGTH, RATIO)), color="black", linestyle="--", label="Bayes")
    right.plot(ratios, rs.bayes_error(STRENGTH, ratios), "k--")
    right.axvline(float(rs.separability(classes(8), False)), color="grey", linestyle=":")
    left.set(xlabel="ridge", ylabel="error")
    right.set(xlabel="$p/n$")
    left.legend()


d.heading("The other methods")
d.text(f"These are the methods of the paper {PAPER}. Each error comes from that method's own engine.")
d.text(
    rs.Prose(
        r"The kernel is $e^{-t/2}$. The kernel LS-SVM is optimal here at any ridge of order $n$. Label propagation "
        r"gains nothing from its unlabelled points. Spectral clustering starts to work where the Bayes rule does, at "
        r"$S^2 = c$, and stays close to it. QDA estimates $p^2$ numbers that do not differ, and tends to chance."
    )
)
d.assume(
    rs.Prose(
        r"In clustering, an entry of the eigenvector is normal. The alignment $\zeta$ is the part of it that is signal:"
    ),
    rs.equation(sp.Symbol("E"), sp.Function("Q")(sp.sqrt(ZETA / (1 - ZETA)))),
)
d.identity(
    "lssvm",
    "The limit of the kernel LS-SVM is the Bayes error.",
    lambda strength, ratio: (
        rs.LeastSquaresSVM().limit(classes(P, strength, ratio), KERNEL).error,
        rs.bayes_error(strength, ratio),
    ),
    **SETTINGS,
)
d.identity(
    "propagation",
    "The limit of label propagation is the Bayes error of the labelled points alone.",
    lambda strength, ratio: (propagation_error(strength, ratio, LABELLED), rs.bayes_error(strength, ratio / LABELLED)),
    **SETTINGS,
)


def same_threshold(ratio: float) -> bool:
    below, above = rs.bayes_error(float(clustering(1, ratio).threshold()) / 4 * np.array([0.999, 1.001]), ratio, 0)
    return bool(below == 0.5 > above)


d.identity(
    "clustering",
    "The Bayes error without labels leaves 1/2 within 0.1% of the threshold of spectral clustering.",
    same_threshold,
    at={"ratio": RATIO},
    over=SETTINGS["over"],
)


@d.table(
    "How far each method is from the Bayes error with the same labels. QDA's error is simulated.",
    ["Method", "Share labelled", "Error", "Bayes error", "Excess"],
)
def distances() -> Iterator[list[Any]]:
    data, rng = classes(P), np.random.default_rng(0)
    lda, machine = rs.RidgeLDA(data.means, (1, 1), data.sizes), rs.ExtremeLearningMachine("relu", intercept=True)
    errors: dict[tuple[str, Any], Any] = {
        ("Kernel LS-SVM", 1): rs.LeastSquaresSVM().limit(data, KERNEL).error,
        ("LDA, ridge 1", 1): lda.errors(1),
        **{(f"{name}, ridge 0.1", 1): classifier(name, 0.1).predict(data).error for name in LOSSES},
        ("LDA", 1): lda.errors(0),
        **{
            (rs.Prose(rf"ELM, ReLU, ${width}p$ neurons, ridge 1"), 1): machine.discrimination.limiting_errors(
                data, neurons=width * P, ridge=1
            )
            for width in (16, 2)
        },
        (rs.Prose(f"QDA, debiased, at $p = {P}$"), 1): rs.qda_errors(data, 1, 20_000, rng, rule="debiased"),
        ("Label propagation", LABELLED): propagation_error(STRENGTH, RATIO, LABELLED),
        ("Spectral clustering", 0): clustering_error(STRENGTH, RATIO),
    }
    for (name, labelled), found in errors.items():
        error, least = float(np.mean(found)), float(rs.bayes_error(STRENGTH, RATIO, labelled))
        yield [name, f"{labelled:.0%}", f"{error:.3f}", f"{least:.3f}", f"{round(error - least, 9) + 0:.3f}"]


@d.figure(
    "labels", rs.Prose(r"What unlabelled points are worth, and the threshold $S^2 = c$ when no point has a label.")
)
def labels(figure: Any) -> None:
    left, right = figure.subplots(1, 2)
    shares, strengths = np.array([1, 2, 4, 8, 16, 32, 64, 125, 250, 500, 1000]) / 1000, np.linspace(0.1, 2, 96)
    left.semilogx(shares, rs.bayes_error(STRENGTH, RATIO, shares), "k--", label="Bayes")
    left.plot(shares, [propagation_error(STRENGTH, RATIO, share) for share in shares], label="Label propagation")
    left.axhline(clustering_error(STRENGTH, RATIO), color="C1", label="Spectral clustering")
    for share, style in ((0, "--"), (0.01, "-."), (1, ":")):
        right.plot(
            strengths, rs.bayes_error(strengths, RATIO, share), f"k{style}", label=f"Bayes, {share:.0%} labelled"
        )
    # Below its threshold clustering is at chance, and above it the error falls like a square root.
    least = float(clustering(1, RATIO).threshold()) / 4
    above = least + (strengths[-1] - least) * np.linspace(0, 1, 20)[1:] ** 2
    errors = [clustering_error(strength, RATIO) for strength in (strengths[0], 0.9999 * least, *above)]
    right.plot([strengths[0], least, *above], errors, "C1", zorder=1)
    left.set(xlabel="share labelled", ylabel="error")
    right.set(xlabel="strength $S$")
    left.legend()
    right.legend()
