"""A diagnosis, and how it reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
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
_MANY = Prose(
    "With more than two classes, those formulas give each pair's difference of scores, and the scores are jointly "
    "Gaussian. For the nearest centroid and LDA, their covariances in a class are read from its sample covariance. "
    "LS-SVM's law is that of Gaussian classes with the estimated distances."
)
_MOST_SHOWN = 12
Confusion = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Outlook:
    """One method, trained on `sizes` points: its minimal `rates`, and its confusion matrix, with a row for each true
    class.

    `refusal` says why it has no prediction, or was not run at all.
    """

    title: str
    rates: dict[str, Any]
    sizes: tuple[int, ...]
    predicted_confusion: Confusion | None = None
    cross_validated_confusion: Confusion | None = None
    standard_error: float | None = None
    refusal: str | None = None

    @property
    def predicted_by_class(self) -> tuple[float, ...] | None:
        return _errors(self.predicted_confusion)

    @property
    def cross_validated_by_class(self) -> tuple[float, ...] | None:
        return _errors(self.cross_validated_confusion)

    @property
    def predicted(self) -> float | None:
        """The mean of the classes' errors, from the derived formulas."""
        return None if self.predicted_by_class is None else fmean(self.predicted_by_class)

    @property
    def cross_validated(self) -> float | None:
        return None if self.cross_validated_by_class is None else fmean(self.cross_validated_by_class)


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """`p` counts the columns that vary. `scaled` has the distances between the two classes whose means are
    `closest`, and `scaled_pairs` tables of them for all pairs, in units of the columns' mean `variance`."""

    classes: tuple[str, ...]
    sizes: tuple[int, ...]
    p: int
    constant_columns: int
    variance: float
    ridge: float
    scaled: dict[str, Distance]
    methods: dict[str, Outlook]
    closest: tuple[str, str]
    scaled_pairs: dict[str, np.ndarray] = field(compare=False)

    @property
    def distances(self) -> dict[str, Distance]:
        """|mu1 - mu2|^2, tr(C1 - C2) and tr (C1 - C2)^2, in the units of the data."""
        return {name: each.times(self.variance ** _RATES[name][2]) for name, each in self.scaled.items()}

    @property
    def pairs(self) -> dict[str, np.ndarray]:
        """The same estimates for every pair of classes, as three tables."""
        return {name: table * self.variance ** _RATES[name][2] for name, table in self.scaled_pairs.items()}

    def over_rate(self, method: str, distance: str) -> float | None:
        """The scaled distance over the power of p that the method needs; None if it has no such rate."""
        key, power, _ = _RATES[distance]
        rate, value = self.methods[method].rates[key], self.scaled[distance].value
        size = abs(value) if distance == "trace_dC" else max(value, 0)
        return size / self.p ** float(power * rate) if isinstance(rate, sp.Rational) else None

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        kinds = [kind + part for kind in ("predicted", "cross_validated") for part in ("", "_by_class", "_confusion")]
        return {
            "classes": self.classes,
            "sizes": self.sizes,
            "p": self.p,
            "variance": self.variance,
            "ridge": self.ridge,
            "distances": {name: {**vars(each), "interval": each.interval} for name, each in self.distances.items()},
            "closest": self.closest,
            "pairs": {name: table.tolist() for name, table in self.pairs.items()},
            "methods": {
                key: {
                    **{name: getattr(outlook, name) for name in (*kinds, "standard_error", "refusal")},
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
        steps += [Step("assumed", laws), *[Step("assumed", _MANY)] * (len(self.classes) > 2)]
        return Steps([*steps, Step("simulated", "The cross-validation runs each method itself.")])

    def parts(self) -> Iterable[Part]:
        (first, second), k = map(shown, self.closest), len(self.classes)
        where = f"in p = {self.p}" + f", leaving out {self.constant_columns} constant columns" * bool(
            self.constant_columns
        )
        if k == 2:
            yield f"Class 1 is {first} ({self.sizes[0]} rows) and class 2 is {second} ({self.sizes[1]} rows), {where}."
        else:
            yield f"{k} classes of {_span(self.sizes)} rows, {where}. The closest are {first} and {second}:"
        yield self._distance_grid()
        yield f"Each distance over the order that a method needs, in units of the mean variance {self.variance:.4g}:"
        yield self._rate_grid()
        yield f"Error, as the mean of the {'two' if k == 2 else k} classes' errors:"
        yield self._error_grid()
        if k > 2:
            which = "the worst classes" if k > _MOST_SHOWN else "each class"
            yield f"The error on {which}, predicted / cross-validated:"
            yield self._class_grid()
        yield from self._remarks()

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
                sizes = " + ".join(map(str, each.sizes)) if len(each.sizes) <= 4 else f"{_span(each.sizes)} in each"
                rows.append([each.title, predicted, validated, sizes])
        return Grid(["method", "predicted", "cross-validated", "training rows"], rows)

    def _class_grid(self) -> Grid:
        """With the class that the best method most often takes each one for."""
        run = [each for each in self.methods.values() if each.cross_validated is not None]
        best = min(run, key=lambda each: each.cross_validated or 0)
        mistakes = np.array(best.cross_validated_confusion) * (1 - np.eye(len(self.classes)))

        def cell(each: Outlook, a: int) -> str:
            sides = each.predicted_by_class, each.cross_validated_by_class
            return " / ".join("none" if side is None else f"{side[a]:.1%}" for side in sides)

        rows = []
        for a in sorted(np.argsort(-mistakes.sum(axis=1), kind="stable")[:_MOST_SHOWN]):
            rival = shown(self.classes[mistakes[a].argmax()]) if mistakes[a].any() else "none"
            rows.append([shown(self.classes[a]), *(cell(each, a) for each in run), rival])
        return Grid(["class", *(each.title for each in run), "mostly taken for"], rows)

    def _remarks(self) -> list[str]:
        return [
            f"{each.title} {'is left out' if each.cross_validated is None else 'has no prediction'}: {each.refusal}."
            for each in self.methods.values()
            if each.refusal
        ]


def _errors(confusion: Confusion | None) -> tuple[float, ...] | None:
    return None if confusion is None else tuple(sum(row[:a] + row[a + 1 :]) for a, row in enumerate(confusion))


def _span(sizes: tuple[int, ...]) -> str:
    return " to ".join(map(str, sorted({min(sizes), max(sizes)})))


def _in_gap(formula: sp.Expr) -> sp.Expr:
    return sp.Add(*(coefficient * sp.Mul(*product) for product, coefficient in terms(formula).items()))
