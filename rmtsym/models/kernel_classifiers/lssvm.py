"""The least-squares support vector machine."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.bounds import Norm
from ...core.classes import require_two_classes
from ...core.errors import InputError, NotComputable
from ...core.parse import positive
from ...core.steps import Step, Steps, equation
from ...core.text import Prose
from ...core.types import Expression
from ...symbolic.entry_bounds import EntryBound
from ...symbolic.rates.results.regime import RateFormulas, Regime
from ...symbolic.taylor import Taylor
from ..next_term.population import Array
from ..next_term.table import NodeTable
from . import lssvm_series as names
from .base import KernelClassifier
from .method import Affinity
from .prediction import Linear

# The exponent of p in the norm of the centred kernel matrix. It is the one fact that is assumed.
CENTRED_NORM = sp.S.Zero


class LeastSquaresSVM(KernelClassifier):
    """LS-SVM with labels +1 and -1. Its score is `threshold` plus `scale` times the statistic of ``score``.

    With more classes the labels are their indicators, and a point goes where the output less the class's share is
    largest. The ridge is n/`gamma`. It drops out of the limit, and counts in the next terms.
    """

    machine = names.LSSVM
    symbol = sp.Symbol("T")
    algorithms = "lssvm_scores", "lssvm_class_scores"

    def __init__(self, regime: int = 1, *, equal_norms: bool = False, gamma: object = 1) -> None:
        super().__init__(regime, equal_norms=equal_norms)
        self.gamma = positive(gamma, "gamma")

    @cached_property
    def _parts(self) -> list[sp.Expr]:
        sizes = dict(zip(names.SIZES, (self.mixture.n1, self.mixture.n2), strict=True))
        return [part.xreplace(sizes) for part in self.machine.parts]

    @property
    def threshold(self) -> Expression:
        """The limit of the score for every new point, to which it must be compared."""
        return self._parts[0]

    @property
    def scale(self) -> Expression:
        return self._parts[1]

    def _score(self, affinity: Affinity) -> sp.Expr:
        g = self.mixture

        def mean(label: int, point: sp.MatrixExpr) -> sp.Expr:
            return g.average(label + 1, lambda other: affinity(other, point))

        means = {symbol: mean(a, g.x) for a, symbol in enumerate(names.NEW)}
        means |= {names.PAIRS[i, j]: g.average(i + 1, partial(mean, j)) for i, j in names.PAIRS if i <= j}
        return self._parts[2].xreplace(means)

    def _contrasts(self, shares: Array) -> Array:
        """The output for the indicator of a class, less its share, over `gamma`."""
        return np.diag(shares) - np.outer(shares, shares)

    def _linear(self, table: NodeTable, means: Array, labels: Array) -> dict[str, Linear]:
        """The statistic is k_c' a, and the series in K_c sums to an inverse between the nodes."""
        classes, weights = table.classes, table.weights
        feedback = float(self.machine.feedback.xreplace({names.n: sp.S(classes.n), names.gamma: self.gamma}))
        centring = np.eye(len(weights)) - weights
        kernel = (means - table.centre) * weights + np.diag(table.diagonal - np.diag(means)) / classes.n
        system = np.eye(len(weights)) - feedback * centring @ kernel @ centring
        slope = np.linalg.solve(system, (labels / classes.shares)[table.labels])
        rows = table.row_means(means, weights, classes.n)
        return {"": Linear(slope, -slope * rows, np.ones(len(slope)), np.zeros(len(slope)), feedback)}

    @property
    def remainder(self) -> Expression:
        return self.machine.remainder / self.scale

    @cached_property
    def _centred_entry(self) -> EntryBound:
        g, affinity = self.mixture, self._affinity(self.kernel)

        def offset(point: sp.MatrixExpr) -> sp.Expr:
            return affinity(point, g.x) - g.average(None, partial(affinity, point))

        return EntryBound(g, lambda point: offset(point) - g.average(None, offset))

    def _exponents(self, regime: Regime) -> dict[sp.Expr, sp.Expr]:
        growth, entry = self.mixture.n1.growth, self._centred_entry.exponent(regime.point)
        norms = {names.y: growth / 2, names.K_c: CENTRED_NORM, names.k_c: growth / 2 + entry}
        return {Norm(name): exponent for name, exponent in norms.items()} | {names.n: growth}

    @property
    def reduction(self) -> Steps:
        found, S, R, T = self.machine, sp.Symbol("S"), sp.Symbol("R"), self.symbol
        definition = (
            "The score of a new point is $S$, where $K$ is the kernel matrix of the $n$ training points, $k$ holds "
            r"their kernels with the new point, and $y$ their labels, $\pm 1$."
        )
        centring = (
            r"The derivative of $S$ along $K + u\mathbf{1}^\top + \mathbf{1}u^\top$ and $k + u + c\mathbf{1}$ is zero. "
            r"So $K$ and $k$ can be replaced by $K_c = PKP$ and $k_c = P(k - K\mathbf{1}/n)$, with "
            r"$P = I - \mathbf{1}\mathbf{1}^\top/n$."
        )
        norm = r"The centred kernel matrix $K_c$ has a norm of order at most 1."
        series = "So the inverse is a series in $K_c/n$. Its remainder $R$ is bounded as its first term, $R_2$:"
        means = (
            "The labels are constant on each class. So with $k_a$ the mean of $k$ over class $a$, and $K_{ab}$ that "
            "of $K$ over a pair of classes,"
        )
        terms = [equation(S, found.series.series + R), equation(sp.Symbol("R_2"), found.following)]
        statistic = [equation(S, self.threshold + self.scale * T + R), equation(T, self._parts[2])]
        return Steps(
            [
                Step("assumed", Prose(definition), [equation(S, found.written), equation(names.b, found.intercept)]),
                Step("derived", Prose(centring)),
                Step("assumed", Prose(norm)),
                Step("derived", Prose(series), [*terms, equation(R, found.remainder)]),
                Step("derived", Prose(means), statistic),
            ]
        )

    @cached_property
    def best_ratio(self) -> Expression:
        """The f'(tau)/f''(tau) that maximises the signal over the root of the average variance."""
        return self._best_ratio(self.formulas)

    def _best_ratio(self, formulas: RateFormulas) -> sp.Expr:
        slope, curvature, ratio = self.derivative(1), self.derivative(2), sp.Dummy("ratio")
        if self.regime == 2:
            return sp.S.Zero
        higher = {self.derivative(j): 0 for j in range(3, 6)}
        signal, variance = (
            x.xreplace({slope: ratio, curvature: 1} | higher) for x in (formulas.signal, sp.Add(*formulas.variances))
        )
        # The signal is u + v r and the variance A + B r + C r^2, so the condition for a maximum is linear in r.
        (u, v), (A, B, C) = (Taylor(x, ratio).coefficients(degree) for x, degree in ((signal, 1), (variance, 2)))
        return sp.factor(2 * v * A - u * B) / (2 * u * sp.factor_terms(C) - v * B)

    def best_slope(self, classes: Any, curvature: float = 1) -> float:
        """The best f'(tau) for these `classes`, an ``rs.Mixture``, given f''(tau)."""
        if not curvature > 0:
            raise InputError(f"the best kernel has f''(tau) > 0; got curvature={curvature!r}")
        formulas = self._formulas_for(classes)
        require_two_classes(len(classes.sizes), "best_slope")
        best = self.best_ratio if formulas is self.formulas else self._best_ratio(formulas)
        ratio = self._numbers(classes, (1, 0, curvature))(best)
        if not ratio.is_finite:
            raise NotComputable("the covariances are equal, so the best kernel has f''(tau) = 0 and any f'(tau) < 0")
        return curvature * float(ratio)
