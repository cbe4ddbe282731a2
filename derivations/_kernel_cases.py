"""What the derivations of the two kernel classifiers share: classes of growing dimension, and claims about runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

import rmtsym as rs

TAU = 2
SIGNS = np.array([[1], [-1]])


def gauss(t: Any) -> Any:
    return sp.exp(-t / 2) if isinstance(t, sp.Expr) else np.exp(-t / 2)


@dataclass(frozen=True)
class Case:
    """`distances` are |mu|^2, tr dC and the entries of dC's traceless part. `kernel` is f, f' and f'' at tau, or f.

    If `bent`, the algorithm runs with those three and a third derivative of -f''(tau), which the formula is not told.
    """

    model: Any
    distances: tuple[float, float, float]
    kernel: Any
    shares: tuple[float, float] = (0.5, 0.5)
    bent: bool = False


@dataclass(frozen=True)
class Setting:
    """A case in dimension p."""

    case: Case
    p: int

    @cached_property
    def classes(self) -> rs.Mixture:
        sizes, equal = [int(share * self.p) for share in self.case.shares], self.case.model.mixture.equal_norms
        return rs.Mixture.near_identity(self.p, sizes, *self.case.distances, equal_norm=equal)

    @cached_property
    def f(self) -> Any:
        if callable(self.case.kernel):
            return self.case.kernel
        if not self.case.bent:
            return rs.quadratic_kernel(TAU, *self.case.kernel)
        value, slope, curvature = self.case.kernel
        return lambda t: value + (slope + curvature) * (t - TAU) + curvature * np.expm1(TAU - t)

    @property
    def unit(self) -> float:
        """What brings the statistic to order 1."""
        return self.p if self.case.model.regime == 1 else self.p**1.5

    @cached_property
    def predicted(self) -> dict[str, float]:
        found = self.case.model.limit(self.classes, self.case.kernel)
        means, variances = np.array(found.means) * self.unit, (np.array(found.deviations) * self.unit) ** 2
        return {"error": found.error, "signal": means[0] - means[1], "variance": variances.mean()}

    def points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.vstack([self.classes.draw(label, count, rng) for label in (1, 2)])

    def measured(self, statistic: np.ndarray) -> dict[str, Any]:
        """The same three quantities, from one row of values for each class."""
        values = statistic * self.unit
        signal, variance = values[0].mean() - values[1].mean(), values.var(axis=1, ddof=1).mean()
        return {"error": np.mean(SIGNS * values < 0), "signal": signal, "variance": variance}


def relative_gap(statistic: np.ndarray, other: np.ndarray) -> float:
    """The root mean square of a difference, over the deviation of the statistic within a class."""
    return float(np.sqrt(np.mean((statistic - other) ** 2) / statistic.var(axis=1, ddof=1).mean()))


class Cases:
    """Named cases as functions of p, and claims that what `run` measures on one tends to its formula."""

    def __init__(self, d: rs.Derivation, run: Callable[..., Any], cases: Mapping[str, Callable[[int], Case]]) -> None:
        self.d = d
        self.at = cache(lambda case, p: Setting(cases[case](p), p))
        self._simulate = lambda rng, p, case: run(self.at(case, p), rng)

    def formula(self, case: str, what: str) -> Callable[[int], float]:
        return lambda p: self.at(case, p).predicted[what]

    def claim(self, case: str, what: str, statement: str, sizes: Sequence[int], predict: Any = None) -> Any:
        return self.d.limit(
            f"{case}.{what}", rs.Prose(statement), self.formula(case, what) if predict is None else predict,
            self._simulate, observe=what, at={"case": case}, sizes=sizes,
        )  # fmt: skip


def holds_third_derivative(model: Any, **point: object) -> bool:
    """Whether f''' is in the signal, the threshold or a variance at this point."""
    regime = model.rates.at(**point).asymptotic
    return bool(sp.Tuple(regime.signal, regime.threshold, *regime.variances).has(model.kernel.derivative(3)))
