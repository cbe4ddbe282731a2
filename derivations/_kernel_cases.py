"""What the derivations of the two kernel classifiers share: classes of growing dimension, and claims about runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp
from rmtsym.derivations._two_classes import (
    CASE_COLUMNS,
    DIMENSION,
    NEAR_IDENTITY,
    PRINTED,
    REGIMES,
    error_rate,
    exactly,
)

import rmtsym as rs

TAU = 2
BENT = r"With $f'''(\tau) = -f''(\tau)$, the error tends to that of a quadratic kernel."


@dataclass(frozen=True)
class Case:
    """A model on classes in dimension p.

    `distances` are |mu|^2, tr dC and the entries of dC's traceless part. `kernel` is f, f' and f'' at tau, or f.
    If `bent`, the algorithm runs with those three and a third derivative of -f''(tau), which the formula is not told.
    """

    model: Any
    p: int
    distances: tuple[float, float, float]
    kernel: Any
    shares: tuple[float, float] = (0.5, 0.5)
    bent: bool = False

    @cached_property
    def classes(self) -> rs.Mixture:
        sizes, equal = [int(share * self.p) for share in self.shares], self.model.mixture.equal_norms
        return rs.Mixture.near_identity(self.p, sizes, *self.distances, equal_norm=equal)

    @cached_property
    def f(self) -> Any:
        if callable(self.kernel):
            return self.kernel
        if not self.bent:
            return rs.quadratic_kernel(TAU, *self.kernel)
        value, slope, curvature = self.kernel
        return lambda t: value + (slope + curvature) * (t - TAU) + curvature * np.expm1(TAU - t)

    @property
    def row(self) -> list[Any]:
        kernel = self.kernel(sp.Symbol("t")) if callable(self.kernel) else exactly(*self.kernel)
        sizes = exactly(*(share * self.p for share in self.shares))
        return [*map(exactly, self.distances), sizes, kernel, "equal" if self.model.mixture.equal_norms else "as drawn"]

    @property
    def unit(self) -> float:
        """What brings the statistic to order 1."""
        return self.p if self.model.regime == 1 else self.p**1.5

    @cached_property
    def predicted(self) -> dict[str, float]:
        found = self.model.limit(self.classes, self.kernel)
        means, variances = np.array(found.means) * self.unit, (np.array(found.deviations) * self.unit) ** 2
        return {"error": found.error, "signal": means[0] - means[1], "variance": variances.mean()}

    def measured(self, statistic: np.ndarray, first: Any, second: Any, new: Any) -> dict[str, Any]:
        """The same three quantities, from one row of values for each class; and control variates, from the points."""
        values = statistic * self.unit
        signal, variance = values[0].mean() - values[1].mean(), values.var(axis=1, ddof=1).mean()
        controls = self.classes.controls(first, second, *np.split(new, 2))
        return {"error": error_rate(values), "signal": signal, "variance": variance, "controls": controls}


def relative_gap(statistic: np.ndarray, other: np.ndarray) -> float:
    """The root mean square of a difference, over the deviation of the statistic within a class."""
    return float(np.sqrt(np.mean((statistic - other) ** 2) / statistic.var(axis=1, ddof=1).mean()))


class Cases:
    """Named cases as functions of p, and claims that what `run` measures on one tends to its formula."""

    def __init__(self, d: rs.Derivation, method: str, run: Callable[..., Any], cases: Mapping[str, Any]) -> None:
        self.d, self.method = d, method
        self.at = cache(lambda case, p: cases[case](p))
        self._simulate = lambda rng, p, case: run(self.at(case, p), rng)
        caption = rs.Prose(
            rf"The cases of the claims. {NEAR_IDENTITY} The kernel is quadratic about $\tau = {TAU}$, with these "
            r"values there. In a bent case it is a line plus a multiple of $e^{-t}$, with the same three."
        )
        header = [*CASE_COLUMNS, rs.Prose("$f, f', f''$"), "norms"]
        d.table(caption, header, "assumed", name="cases", appendix=True)(
            lambda: [[name, *case(DIMENSION).row] for name, case in cases.items()]
        )

    def claim(self, case: str, what: str, statement: str, sizes: Sequence[int], predict: Any = None) -> Any:
        def formula(p: int) -> float:
            return self.at(case, p).predicted[what]

        return self.d.limit(
            f"{case}.{what}",
            rs.Prose(statement),
            formula if predict is None else predict,
            self._simulate,
            observe=what,
            controls="controls",
            at={"case": case},
            sizes=sizes,
        )

    def check_rates(self, model: Any, rests_on: Sequence[Any], **options: Any) -> Any:
        """The rates of the model's regime, against the printed ones."""
        return self.d.check_rates(
            model.rates,
            name=f"regime-{model.regime}",
            method=rs.Prose(f"{self.method}, {REGIMES[model.regime]}"),
            printed=PRINTED[model.regime],
            rests_on=rests_on,
            show=False,
            **options,
        )


def third_derivative_verb(*models: Any) -> str:
    """Whether f''' is in a signal, a threshold or a variance at the minimal rates of regime 3, in words."""
    regimes = [model.rates.at(norm_mu=0, trace_dC2=sp.S.Half).asymptotic for model in models]
    terms = [sp.Tuple(regime.signal, regime.threshold, *regime.variances) for regime in regimes]
    holds = any(term.has(model.kernel.derivative(3)) for term, model in zip(terms, models, strict=True))
    return "hold" if holds else "are free of"
