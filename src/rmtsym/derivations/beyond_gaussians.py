"""Which error formulas survive when the entries of the data are not Gaussian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtr

import rmtsym as rs

d = rs.Derivation(
    "beyond-gaussians", "Beyond Gaussians", source="Classification asymptotics in the random matrix regime", section="4"
)
DEGREES, RUNS = 9, 20
KURTOSIS = {"uniform": -6 / 5, "rademacher": -2.0, "student": 6 / (DEGREES - 4)}

d.assume(
    rs.Prose(
        r"Let $x = \mu_a + C_a^{1/2} z$, with $C_a$ diagonal. The entries of $z$ are independent, of mean 0, variance "
        rf"1 and excess kurtosis $\kappa$: uniform ($\kappa = {KURTOSIS['uniform']:g}$), Rademacher "
        rf"($\kappa = {KURTOSIS['rademacher']:g}$), or Student with {DEGREES} degrees of freedom "
        rf"($\kappa = {KURTOSIS['student']:g}$). "
        r"A form $u^\top z$ with $u$ spread over all coordinates, or a form "
        r"between two points, has the Gaussian limit whatever the law. But $\operatorname{Var}[z^\top A z] = "
        r"2\operatorname{tr}A^2 + \kappa\sum_i A_{ii}^2$. So a formula should survive unless the norm of a point is "
        r"among its leading noises. Where the classes differ in scale it is, and that part of the variance is "
        r"multiplied by $1 + \kappa/2$. The claims below test both predictions."
    )
)

Moments = Callable[[rs.Mixture], Any]


@dataclass(frozen=True, eq=False)
class Case:
    """A method on classes that differ in one way: its Gaussian `formula`, and the `measure` of one run."""

    method: str
    difference: str
    classes: Callable[..., rs.Mixture]
    formula: Callable[..., float]
    measure: Callable[[rs.Mixture, Any], float]
    sizes: tuple[int, ...] = (16, 32, 64, 128)
    tolerance: float = 0.08

    @property
    def sees_norms(self) -> bool:
        return self.difference == "scale"

    def gaussian(self, p: int) -> list[float]:
        return [self.formula(self.classes(p))] * len(KURTOSIS)

    def corrected(self, p: int) -> list[float]:
        return [self.formula(self.classes(p), kurtosis) for kurtosis in KURTOSIS.values()]

    def simulate(self, rng: Any, p: int) -> list[float]:
        return [self.measure(self.classes(p, entries=entries, degrees=DEGREES), rng) for entries in KURTOSIS]


def classes(points: float = 0.5, means: float = 0, scale: float = 0, shape: float = 0, **rates: float) -> Any:
    """n_a = points p, |mu|^2 = means, tr dC = scale sqrt(p), and a traceless dC of norm `shape`.

    `rates` gives powers of p by which the means or the shape are multiplied.
    """

    def build(p: int, **law: Any) -> rs.Mixture:
        # The entries of the mean all differ, or a form in Rademacher entries would fall on a lattice.
        mean = np.sqrt(means * p ** rates.get("of_means", 0) * np.arange(1, p + 1) / (p * (p + 1) / 2))
        gap = scale / p**0.5 + shape * p ** rates.get("of_shape", 0) * np.resize([1, -1], p)
        return rs.Mixture((mean / 2, -mean / 2), (1 + gap / 2, 1 - gap / 2), (round(points * p),) * 2, **law)

    return build


def normal_error(moments: Moments, m: rs.Mixture, kurtosis: float = 0) -> float:
    """From the signal, the variance over the data, and any other. What scale adds to the first is the norm's noise."""
    signal, variance, *others = map(float, moments(m))
    if kurtosis:
        variance += kurtosis / 2 * (variance - float(moments(rs.Mixture(m.means, (1, 1), m.sizes))[1]))
    return float(ndtr(-signal / 2 / (variance + sum(others)) ** 0.5))


def error_of(scores: Callable[[rs.Mixture, np.ndarray, Any], np.ndarray], m: rs.Mixture, rng: Any) -> float:
    tests = min(m.p, 128)
    x = np.vstack([m.draw(label, tests, rng) for label in (1, 2)])
    return float(np.mean(scores(m, x, rng) * np.repeat([1, -1], tests) < 0))


def classifier(method: str, moments: Moments, scores: Callable[..., np.ndarray]) -> Callable[..., Case]:
    return lambda difference, classes, *sizes: Case(
        method, difference, classes, partial(normal_error, moments), partial(error_of, scores), *sizes
    )


def at_classes(formulas: list[sp.Expr], m: rs.Mixture) -> Any:
    values = dict(zip(("mu1", "mu2", "C1", "C2", "n1"), (*m.means, *m.covariances, m.sizes[0]), strict=True))
    return rs.evaluate(formulas, values | {"C": m.covariances[0], "m": 2 * m.p})


@cache
def leading(method: str) -> list[sp.Expr]:
    """The signal and the variance that the Gaussian derivations give."""
    from rmtsym.derivations import lda, oracle, qda

    if method == "ELM":
        elm = rs.ExtremeLearningMachine("relu", intercept=True).discrimination
        return [elm.leading.signal, elm.leading.noise**2, elm.large_ridge_variances[0] - elm.leading.variances[0]]
    g = rs.GaussianMixture(equal_sizes=True, equal_covariances=True)
    rates = rs.rates({"Oracle": oracle.score, "LDA": lda.lda(g), "QDA": qda.qda(g, "debiased")}[method])
    return [rates.signal, rates.noise**2]


def trained(scores: Callable[..., np.ndarray], *options: Any) -> Callable[..., np.ndarray]:
    return lambda m, x, rng: scores(*m.training(rng), x, *options)


def direct(method: str, scores: Callable[..., np.ndarray]) -> Callable[..., Case]:
    return classifier(method, lambda m: at_classes(leading(method), m), scores)


def with_kernel(method: str, model: Any, slopes: tuple[float, ...], scores: Callable[..., Any]) -> Callable[..., Case]:
    def moments(m: rs.Mixture) -> tuple[float, float]:
        found = model.predict(m, slopes)
        return found.means[0] - found.means[1], float(np.mean(np.square(found.deviations)))

    f = rs.quadratic_kernel(2, *slopes)
    return classifier(method, moments, trained(scores, f))


def elm_scores(m: rs.Mixture, x: np.ndarray, rng: Any) -> np.ndarray:
    points, labels = np.vstack(m.training(rng)) / m.p**0.5, np.repeat([1, -1], m.sizes)
    return rs.elm_scores(points, labels, x / m.p**0.5, 2 * m.p, "relu", 1e4, rng, intercept=True)[1]


def propagated(*arguments: Any) -> np.ndarray:
    return rs.semi_supervised_scores(*arguments) @ [1, -1]


@cache
def alignment(means: float) -> float:
    return float(rs.KernelClustering("exp(-t/2)", 2, (2, 2), means).alignment())


def aligned(m: rs.Mixture, rng: Any) -> float:
    top = rs.kernel_eigenpairs(np.vstack(m.training(rng)), lambda t: np.exp(-t / 2))[1][:, 0]
    return float(np.mean(top * np.repeat([1, -1], m.sizes)) ** 2 * len(top))


oracle = direct("Oracle", lambda m, x, rng: rs.oracle_scores(m, x))
lda = direct("LDA", trained(rs.lda_scores))
qda = direct("QDA", trained(rs.qda_scores, "debiased"))
elm = direct("ELM", elm_scores)
svm, graph = rs.LeastSquaresSVM(), rs.SemiSupervised()
lssvm, curved = (with_kernel("LS-SVM", svm, (1, -0.5, f2), rs.lssvm_scores) for f2 in (0.125, 1))
flat = with_kernel("LS-SVM", rs.LeastSquaresSVM(2, equal_norms=True), (1, 0, 1), rs.lssvm_scores)
semi, semi_curved = (with_kernel("Semi-supervised", graph, (1, -0.25, f2), propagated) for f2 in (0.0625, 0.5))

SMALL = (12, 24, 48, 96)
CASES = [
    oracle("means", classes(means=1)),
    oracle("scale", classes(means=0.5, scale=1.5)),
    lda("means", classes(2, means=2), SMALL),
    qda("means", classes(3, means=0.5, of_means=0.5), SMALL),
    lssvm("means", classes(means=2)),
    curved("scale", classes(scale=2)),
    flat("shape, equal norms", partial(classes(shape=1.3, of_shape=-0.25), equal_norm=True)),
    semi("means", classes(means=2)),
    semi_curved("scale", classes(scale=2)),
    Case("Clustering", "means", classes(1, means=12), lambda m: alignment(12), aligned, (32, 64, 128, 256), 0.025),
    elm("means", classes(means=3)),
    elm("scale", classes(1, scale=4)),
]

claims = [
    d.limit(
        f"{case.method}.{case.difference}".lower().replace(", ", ".").replace(" ", "-"),
        f"{case.method}, for classes that differ in {case.difference}: the Gaussian formula holds for all three laws.",
        case.gaussian,
        case.simulate,
        sizes=case.sizes,
        tolerance=case.tolerance,
    )
    for case in CASES
    if not case.sees_norms
]
scale = next(case for case in CASES if case.sees_norms)
kurtosis = d.limit(
    "oracle.scale",
    "Oracle, for classes that differ in scale: the formula with the kurtosis holds for all three laws.",
    scale.corrected,
    scale.simulate,
    sizes=scale.sizes,
)
d.erratum(
    "G1",
    "The Gaussian error formulas do not carry over to classes that differ in scale: the kurtosis enters.",
    kurtosis,
    predict=scale.gaussian,
)


@d.table(
    f"The Gaussian formula, and the mean of {RUNS} runs for each law, with the largest standard error. "
    "Where the Gaussian formula should fail, the one with the kurtosis is in brackets; a claim tests it for the oracle "
    "only. The figures are errors; for clustering they are alignments.",
    ["method", "classes differ in", "p", "formula", "uniform", "Rademacher", "Student", "s.e."],
    label="simulated",
)
def survival(rng: Any) -> Iterator[list[Any]]:
    for case in CASES:
        p = case.sizes[-1]
        runs = np.array([case.simulate(rng, p) for _ in range(RUNS)])
        cells, error = [f"{mean:.3f}" for mean in runs.mean(axis=0)], runs.std(axis=0, ddof=1).max() / RUNS**0.5
        if case.sees_norms:
            cells = [f"{cell} ({value:.3f})" for cell, value in zip(cells, case.corrected(p), strict=True)]
        yield [case.method, case.difference, p, f"{case.gaussian(p)[0]:.3f}", *cells, f"{error:.3f}"]


d.covers("Footnote 1 and conclusion: the results reach beyond Gaussian data", *claims, kurtosis, note="Erratum G1.")
