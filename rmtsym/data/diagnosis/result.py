"""A diagnosis, and how it reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from ...core.results import Grid, Part, Result, stacked
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ..files.options import shown
from .distances import DISTANCES, Distance
from .methods import methods
from .unbiased import mean_of, observed, terms

_TITLES = {"norm_mu2": "|mu|^2", "trace_dC": "tr dC", "trace_dC2": "tr dC^2"}
_TYPESET = {"norm_mu2": r"\|\mu\|^2", "trace_dC": r"\mathrm{tr}\,\Delta C", "trace_dC2": r"\mathrm{tr}\,\Delta C^2"}
# The key of each distance among the rates, the power of that quantity which it is, and its power of a variance.
_RATES = {"norm_mu2": ("norm_mu", 2, 1), "trace_dC": ("trace_dC", 1, 1), "trace_dC2": ("trace_dC2", 1, 2)}
_SCORES = Prose(
    r"QDA is the debiased rule. The score of LS-SVM is its leading term, the centred contrast of mean affinities, for "
    r"$f(t) = e^{-t/2}$ on data scaled so that $\operatorname{tr} C = p$. For the rates of ridge LDA, the resolvent "
    "stands in as a fixed matrix."
)


@dataclass(frozen=True)
class Outlook:
    """One method, trained on `sizes` points: its minimal `rates`, and its error on each class.

    `refusal` says why it has no prediction, or was not run at all.
    """

    title: str
    rates: dict[str, Any]
    sizes: tuple[int, int]
    predicted_by_class: tuple[float, ...] | None = None
    cross_validated_by_class: tuple[float, ...] | None = None
    standard_error: float | None = None
    refusal: str | None = None

    @property
    def predicted(self) -> float | None:
        """The mean of the two classes' errors, from the derived formulas."""
        return None if self.predicted_by_class is None else sum(self.predicted_by_class) / 2

    @property
    def cross_validated(self) -> float | None:
        return None if self.cross_validated_by_class is None else sum(self.cross_validated_by_class) / 2


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """`p` counts the columns that vary. `scaled` has the distances in units of their mean `variance`."""

    classes: tuple[str, str]
    sizes: tuple[int, int]
    p: int
    constant_columns: int
    variance: float
    ridge: float
    scaled: dict[str, Distance]
    methods: dict[str, Outlook]

    @property
    def distances(self) -> dict[str, Distance]:
        """|mu1 - mu2|^2, tr(C1 - C2) and tr (C1 - C2)^2, in the units of the data."""
        return {name: each.times(self.variance ** _RATES[name][2]) for name, each in self.scaled.items()}

    def over_rate(self, method: str, distance: str) -> float | None:
        """The scaled distance over the power of p that the method needs; None if it has no such rate."""
        key, power, _ = _RATES[distance]
        rate, value = self.methods[method].rates[key], self.scaled[distance].value
        size = abs(value) if distance == "trace_dC" else max(value, 0)
        return size / self.p ** float(power * rate) if isinstance(rate, sp.Rational) else None

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        fields = ("predicted", "cross_validated", "standard_error", "predicted_by_class", "cross_validated_by_class")
        return {
            "classes": self.classes,
            "sizes": self.sizes,
            "p": self.p,
            "variance": self.variance,
            "ridge": self.ridge,
            "distances": {name: {**vars(each), "interval": each.interval} for name, each in self.distances.items()},
            "methods": {
                key: {
                    **{name: getattr(outlook, name) for name in (*fields, "refusal")},
                    "training_sizes": outlook.sizes,
                    "rates": {name: None if rate is None else str(rate) for name, rate in outlook.rates.items()},
                    "over_rate": {name: self.over_rate(key, name) for name in _RATES},
                }
                for key, outlook in self.methods.items()
            },
        }

    @property
    def steps(self) -> Steps:
        products = dict.fromkeys(product for formula in DISTANCES.values() for product in terms(formula))
        means = [equation(sp.Function("E")(observed(sp.Mul(*each))), mean_of(each)) for each in products]
        steps = [
            Step(
                "assumed", Prose(r"The rows are independent, class $a$ is $N(\mu_a, C_a)$, and $\mu = \mu_1 - \mu_2$.")
            ),
            Step("derived", "Each product of traces is estimated without bias by solving means such as these:", means),
            Step("assumed", Prose(r"In $\operatorname{tr}\Delta C^2$, a U-statistic frees that from the kurtosis.")),
            Step("assumed", "A standard error is the larger of the derived Gaussian one and the jackknife's."),
            Step("assumed", _SCORES),
        ]
        for method in methods(1).values():
            mean, variance = (_in_gap(part[0]) for part in method.moments())
            formulas = [equation(sp.Symbol("M1"), mean), equation(sp.Symbol("V1"), variance)]
            steps.append(Step("derived", f"The mean and variance of the score of {method.title} in class 1:", formulas))
        laws = Prose(
            r"For ridge LDA, with $d$ the gap of the sample means and $Q$ the resolvent, $q = d^T Q d$, "
            r"$w_a = d^T Q S_a Q d$ and $h_a = \operatorname{tr}(S_a Q)/(n_1 + n_2 - 2)$. "
            "Scores are Gaussian, except that QDA's takes its shape from draws for classes with the estimated traces. "
            "LS-SVM's next terms, and the kurtosis of the nearest centroid's score, are those of such classes too."
        )
        return Steps(
            [*steps, Step("assumed", laws), Step("simulated", "The cross-validation runs each method itself.")]
        )

    def parts(self) -> Iterable[Part]:
        (first, second), (n1, n2) = map(shown, self.classes), self.sizes
        constant = f", leaving out {self.constant_columns} constant columns" if self.constant_columns else ""
        return [
            f"Class 1 is {first} ({n1} rows) and class 2 is {second} ({n2} rows), in p = {self.p}{constant}.",
            self._distance_grid(),
            f"Each distance over the order that a method needs, in units of the mean variance {self.variance:.4g}:",
            self._rate_grid(),
            "Error, as the mean of the two classes' errors:",
            self._error_grid(),
            *self._remarks(),
        ]

    def latex(self) -> str:
        distances = [rf"{_TYPESET[name]} = {each.latex()}" for name, each in self.distances.items()]
        return stacked([*distances, self._error_grid().latex()])

    def _distance_grid(self) -> Grid:
        rows = []
        for name, each in self.distances.items():
            interval = "{:.4g} to {:.4g}".format(*each.interval)
            numbers = f"{each.value:.4g}", f"{each.standard_error:.3g}", interval, f"{each.plug_in:.4g}"
            rows.append([_TITLES[name], *numbers])
        return Grid(["distance", "estimate", "standard error", "95% interval", "plug-in"], rows)

    def _rate_grid(self) -> Grid:
        def cell(method: str, name: str) -> str:
            key, power, _ = _RATES[name]
            rate, ratio = self.methods[method].rates[key], self.over_rate(method, name)
            if ratio is None:
                return rate or "blind to it"
            order = {0: "1", 1: "p"}.get(power * rate, f"p^({power * rate})")
            return f"{ratio:.3g} x {order}" + " (may be 0)" * (math.prod(self.scaled[name].interval) <= 0)

        rows = ([outlook.title, *(cell(key, name) for name in _RATES)] for key, outlook in self.methods.items())
        return Grid(["method", *_TITLES.values()], list(rows))

    def _error_grid(self) -> Grid:
        rows = []
        for each in self.methods.values():
            if each.cross_validated is not None:
                predicted = "none" if each.predicted is None else f"{each.predicted:.1%}"
                validated = f"{each.cross_validated:.1%} +/- {each.standard_error:.1%}"
                rows.append([each.title, predicted, validated, "{} + {}".format(*each.sizes)])
        return Grid(["method", "predicted", "cross-validated", "training rows"], rows)

    def _remarks(self) -> list[str]:
        return [
            f"{each.title} {'is left out' if each.cross_validated is None else 'has no prediction'}: {each.refusal}."
            for each in self.methods.values()
            if each.refusal
        ]


def _in_gap(formula: sp.Expr) -> sp.Expr:
    return sp.Add(*(coefficient * sp.Mul(*product) for product, coefficient in terms(formula).items()))
