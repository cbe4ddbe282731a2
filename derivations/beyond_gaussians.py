"""Which error formulas survive when the entries of the data are not Gaussian, and what replaces the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import PAPER
from scipy.special import ndtr

import rmtsym as rs
from rmtsym.derivations import _entry_witnesses as real
from rmtsym.derivations import lda as of_lda
from rmtsym.derivations import oracle as of_oracle
from rmtsym.derivations import qda as of_qda

d = rs.Derivation("beyond-gaussians", "Beyond Gaussians", source=PAPER, section="4", cost=5)
DEGREES, RUNS = 9, 12
LAWS: list[Any] = [{"entries": entries, "degrees": DEGREES} for entries in ("uniform", "rademacher", "student")]
KURTOSES = [rs.Mixture(([0], [0]), **law).kurtosis for law in LAWS]
QUANTITIES = {"means": "norm_mu", "scale": "trace_dC", "shape": "trace_dC2"}
g = rs.GaussianMixture()

d.assume(
    rs.Prose(
        r"Let $x = \mu_a + C_a^{1/2} z$, with $C_a$ diagonal and $\mu$ spread over all coordinates. The entries of $z$ "
        r"are independent and symmetric, of variance 1 and excess kurtosis $\kappa$. The claims use uniform, "
        rf"Rademacher and Student entries with {DEGREES} degrees of freedom, for which $\kappa$ is "
        rf"${KURTOSES[0]:g}$, ${KURTOSES[1]:g}$ and ${KURTOSES[2]:g}$. Classes differ in their means, in scale "
        r"($\Delta C \propto I$), or in shape ($\operatorname{tr}\Delta C = 0$)."
    )
)
norm = rs.rates(rs.dot(g.x, g.x)).asymptotic.with_kurtosis
kappa = norm.kappa
d.derive(
    rs.Prose(
        "The moment of a product of forms is a sum over the partitions of its vectors, with a cumulant for each block. "
        r"Gaussian entries leave only the pairs. With the blocks of four, $\lVert x \rVert^2$ has the variance"
    ),
    rs.equation(sp.Symbol("V_1"), sp.factor(norm.variances[0])),
)


@dataclass(frozen=True, eq=False)
class Case:
    """A method on classes that differ in one way. `formula` takes the classes, and `measure` runs the method on them.

    `rates` are those of its score, where the engine has their moments for any entries.
    """

    method: str
    formula: Callable[[rs.Mixture], float]
    measure: real.Measure
    rates: Any
    difference: str
    classes: Callable[..., rs.Mixture]
    sizes: tuple[int, ...] = (16, 32, 64, 128)
    tolerance: float = 0.08

    @property
    def name(self) -> str:
        return f"{self.method}.{self.difference}".lower().replace(" at ", ".").replace(" ", "-")

    @cached_property
    def leading(self) -> Any:
        """The formulas at the minimal rate for this difference."""
        return self.rates.critical[QUANTITIES[self.difference.split()[0]]].asymptotic.with_kurtosis

    @cached_property
    def survives(self) -> bool:
        """Whether the kurtosis is absent from the formula."""
        p = self.sizes[0]
        return bool(self.leading.universal if self.rates else np.allclose(self.corrected(p), self.gaussian(p)))

    @cached_property
    def _value(self) -> Callable[[rs.Mixture], float]:
        return cache(self.formula)

    def gaussian(self, p: int) -> list[float]:
        return [self._value(self.classes(p))] * len(LAWS)

    def corrected(self, p: int) -> list[float]:
        return [self._value(self.classes(p, **law)) for law in LAWS]

    def simulate(self, rng: Any, p: int) -> dict[str, Any]:
        values, controls = zip(*(self.measure(self.classes(p, **law), rng) for law in LAWS), strict=True)
        return {"values": values, "controls": np.concatenate(controls)}


def normal_error(signal: sp.Expr, variance: sp.Expr, m: rs.Mixture) -> float:
    values = m.values | {"C": m.covariances[0], "m": real.NEURONS * m.p, "kappa": m.kurtosis}
    numbers = rs.evaluate([signal, variance], values)
    return float(ndtr(-float(numbers[0]) / 2 / float(numbers[1]) ** 0.5))


def by_rates(method: str, rates: Any, measure: Any, *, any_entries: bool, added: sp.Expr = sp.S.Zero) -> Any:
    """For a score with a Gaussian limit. Its own noise has the variance `added`."""
    formulas = rates.asymptotic.with_kurtosis if any_entries else rates.asymptotic
    formula = partial(normal_error, formulas.signal, formulas.noise**2 + added)
    return partial(Case, method, formula, measure, rates if any_entries else None)


def by_model(method: str, model: Any, kernel: tuple[float, ...], algorithm: Any) -> Any:
    measure = algorithm(rs.quadratic_kernel(2, *kernel))
    return partial(Case, method, lambda m: model.limit(m, kernel).error, measure, model.rates)


@cache
def alignment(kernel: str, means: float, scale: float, factor: float) -> float:
    """The model sees the entries only through the variance of the norms, as a `factor` on that of N(0, I)."""
    p = 2**24
    model = rs.KernelClustering(kernel, p, (p, p), means, scale * p**0.5, norm_variance=factor, regime=1)
    return float(model.alignment())


def clustering(kernel: str, difference: str, means: float, scale: float, sizes: tuple[int, ...]) -> Case:
    def formula(m: rs.Mixture) -> float:
        spread = norm.noise**2
        found = rs.evaluate(spread, m.values | {"kappa": m.kurtosis})
        standard = rs.evaluate(spread, {"p": m.p, "C1": 1, "C2": 1, "kappa": 0})
        return alignment(kernel, means, scale, round(float(found / standard), 9))

    classes = real.classes(1, means, scale)
    return Case("Clustering", formula, real.aligned(kernel), None, difference, classes, sizes, 0.025)


balanced, alike = (rs.GaussianMixture(equal_sizes=True, equal_covariances=x) for x in (False, True))
hidden = rs.ExtremeLearningMachine("relu", intercept=True).discrimination
layer = hidden.large_ridge_variances[0] - hidden.leading.variances[0]
oracle = by_rates("Oracle", rs.rates(of_oracle.score), real.oracle, any_entries=True)
lda = by_rates("LDA", rs.rates(of_lda.lda(alike)), real.trained(rs.lda_scores), any_entries=False)
qda = by_rates(
    "QDA", rs.rates(of_qda.qda(balanced, "debiased")), real.trained(rs.qda_scores, "debiased"), any_entries=False
)
elm = by_rates("ELM", rs.rates(hidden.score()), real.elm, any_entries=True, added=layer)
svm, graph = rs.LeastSquaresSVM(), rs.SemiSupervised()
lssvm, curved = (by_model("LS-SVM", svm, (1, -0.5, f2), real.lssvm) for f2 in (0.125, 0.5))
flat, sphere = (by_model("LS-SVM", rs.LeastSquaresSVM(2, equal_norms=x), (1, 0, 1), real.lssvm) for x in (False, True))
semi, semi_curved = (by_model("Semi-supervised", graph, (1, -0.25, f2), real.propagated) for f2 in (0.0625, 0.25))

SMALL, LARGE = (12, 24, 48, 96), (32, 64, 128, 256)
CASES = [
    oracle("means", real.classes(means=1)),
    oracle("scale", real.classes(means=0.5, scale=1.5)),
    oracle("shape", real.classes(means=0.5, shape=1, of_shape=-0.5)),
    lda("means", real.classes(2, means=2), SMALL),
    qda("means", real.classes(3, means=0.5, of_means=0.5), SMALL),
    qda("shape", real.classes(3, shape=1, of_shape=-0.25), SMALL),
    lssvm("means", real.classes(means=2)),
    curved("scale", real.classes(scale=2.5)),
    flat("shape", real.classes(shape=2, of_shape=-0.25)),
    sphere("shape at equal norms", partial(real.classes(shape=1.3, of_shape=-0.25), equal_norm=True)),
    semi("means", real.classes(means=2)),
    # At p = 16 these classes differ by 80% in scale, and a bias of order 1/p hides a slower one of the other sign.
    semi_curved("scale", real.classes(scale=3.25), LARGE),
    clustering("exp(-t/2)", "means", 16, 0, LARGE),
    clustering("(t - 5/2)**2/2", "scale", 0, 7, LARGE),
    elm("means", real.classes(means=3)),
    elm("scale", real.classes(1, scale=6)),
]


def listed(cases: list[Case]) -> str:
    return "; ".join(f"{case.method} ({case.difference})" for case in cases)


d.heading("Where the kurtosis enters")
derived = [case for case in CASES if case.rates]
d.derive(
    rs.Prose(
        r"The same sum is taken over the expansion of each score. These have no $\kappa$ in their signal, threshold or "
        f"variances: {listed([case for case in derived if case.survives])}."
    )
)
for case in (case for case in derived if not case.survives):
    variance, others = case.leading.simplified.variances[0], sp.Tuple(case.leading.signal, case.leading.threshold)
    d.derive(
        rs.Prose(
            rf"{listed([case])}: the means {'also hold' if others.has(kappa) else 'are free of'} $\kappa$, and the "
            r"variance gains, as $\lVert\Delta C\rVert \to 0$,"
        ),
        rs.equation(sp.Symbol("V_kappa") - sp.Symbol("V_0"), sp.factor(variance - variance.subs(kappa, 0))),
        name=f"{case.method}-{case.difference}",
    )
d.proposition(
    rs.Prose(
        r"Let $x = \mu_a + C_a^{1/2} z$, with $C_a$ diagonal, $\mu$ spread over all coordinates, and independent "
        r"symmetric entries in $z$, of variance 1 and excess kurtosis $\kappa$. The Gaussian formulas then fail where "
        r"a score sees $\|x\|^2$. Write $V_\kappa$ for the variance of a score, so that $V_0$ is the Gaussian one. "
        r"For $\Delta C \propto I$ and "
        r"$\|\Delta C\| \to 0$, that of LS-SVM gains"
    ),
    "LS-SVM-scale",
)
d.text(
    "The engines do not reach an inverted sample covariance or a spectrum of such data, nor the limit law itself. "
    "There the claims alone decide. They test the Gaussian formulas of LDA and QDA as they stand, and that of "
    "clustering with the variance of the norms found above."
)

d.heading("Against the algorithms")
claims = []
for case in CASES:
    which = "Gaussian formula" if case.survives else "formula with the kurtosis"
    statement = f"{case.method}, for classes that differ in {case.difference}: the {which} holds for all three laws."
    formula = case.gaussian if case.survives else case.corrected
    options: dict[str, Any] = {"sizes": case.sizes, "tolerance": case.tolerance, "controls": "controls"}
    claims.append(d.limit(case.name, statement, formula, case.simulate, observe="values", **options))
changed = [case for case in CASES if not case.survives]
d.remark(
    "A33",
    "The paper says that many results hold for other laws, and gives no formula for them. Where classes differ in "
    f"their means, the Gaussian formulas stand. The kurtosis of the entries enters these: {listed(changed)}.",
    *claims,
    place="Footnote 1 and Section 4",
)


@d.table(
    f"The Gaussian formula, and the mean of {RUNS} runs for each law, with the largest standard error. "
    "Where the Gaussian formula fails, the one with the kurtosis is in brackets. "
    "The figures are errors; for clustering they are alignments.",
    ["method", "classes differ in", "p", "formula", "uniform", "Rademacher", "Student", "s.e."],
    label="simulated",
)
def survival(rng: Any) -> Iterator[list[Any]]:
    for case in CASES:
        p = case.sizes[-1]
        runs = np.array([case.simulate(rng, p)["values"] for _ in range(RUNS)])
        cells, error = [f"{mean:.3f}" for mean in runs.mean(axis=0)], runs.std(axis=0, ddof=1).max() / RUNS**0.5
        if not case.survives:
            cells = [f"{cell} ({value:.3f})" for cell, value in zip(cells, case.corrected(p), strict=True)]
        yield [case.method, case.difference, p, f"{case.gaussian(p)[0]:.3f}", *cells, f"{error:.3f}"]


d.covers("Footnote 1 and conclusion: the results reach beyond Gaussian data", *claims, note="Remark A33.")
