"""Linear discriminant analysis with a ridge, between two Gaussian classes whose covariances may differ."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.matrices import covariance, vector
from ..core.results import Part, Result
from ..core.samples import Sample, sample
from ..core.scalars import dot, tr
from ..core.steps import Step, Steps, equation
from ..core.text import Prose
from ..core.types import Value
from ..core.values import resolve
from ..numeric.dyson.equivalent import Equivalent
from ..numeric.dyson.problem import Problem
from ..numeric.equivalents import equivalent
from ..numeric.evaluate import evaluate

p, n1, n2 = sp.symbols("p n1 n2", positive=True, integer=True)
ridge = sp.Symbol("gamma", nonnegative=True)
mu, C1, C2 = vector("mu", p), covariance("C1", p), covariance("C2", p)


def rule(first: Sample, second: Sample) -> tuple[sp.MatrixExpr, sp.MatrixExpr, sp.MatrixExpr]:
    """The definition: Q, d and m of the score (x - m)' Q d."""
    resolvent = ((first.scatter + second.scatter) / (n1 + n2 - 2) + ridge * sp.Identity(p)).inv()
    return resolvent, first.mean - second.mean, (first.mean + second.mean) / 2


class ScoreLimits:
    """Given the training set, the score of a new point is Gaussian. These are the limits of its mean and variance."""

    def __init__(self) -> None:
        # The rule commutes with translations, so only mu = mu1 - mu2 counts.
        samples = sample("X1", n1, mu / 2, C1), sample("X2", n2, -mu / 2, C2)
        resolvent, gap, centre = rule(*samples)
        direction = resolvent * gap
        self.means = [dot(each.population_mean - centre, direction) for each in samples]
        self.variances = [dot(direction, each.population_covariance * direction) for each in samples]
        self.leverages = [tr(each.covariance * resolvent) / (n1 + n2 - 2) for each in samples]

    @cached_property
    def debiasing(self) -> tuple[Equivalent, sp.Expr, list[sp.Symbol]]:
        """The limits of the bias and of the leverages, and the bias as a function of the leverages alone."""
        limit = equivalent([sum(self.means) / 2, *self.leverages])
        bias, *leverages = limit.unfolded
        symbols = list(sp.symbols("h1 h2"))
        (unknowns,) = sp.solve([a - b for a, b in zip(leverages, symbols, strict=True)], limit.unknowns, dict=True)
        return limit, sp.collect(sp.expand(bias), limit.unknowns, sp.factor).xreplace(unknowns), symbols

    @cached_property
    def errors(self) -> dict[bool, Equivalent]:
        """The error on each class, without and with debiasing."""
        _, estimate, symbols = self.debiasing
        thresholds = {False: 0, True: estimate.xreplace(dict(zip(symbols, self.leverages, strict=True)))}
        classes = list(zip((1, -1), self.means, self.variances, strict=True))
        return {
            debias: equivalent([sp.erfc(sign * (mean - level) / sp.sqrt(2 * v)) / 2 for sign, mean, v in classes])
            for debias, level in thresholds.items()
        }

    def steps(self) -> Steps:
        limit = equivalent([*self.means, *self.variances])
        names = sp.symbols("M1 M2 V1 V2")
        bias, estimate, symbols = self.debiasing
        definition = Prose(
            r"The score is $(x - (m_1 + m_2)/2)^\top Q (m_1 - m_2)$, with $m_a$ the sample means, "
            r"$Q = (S + \gamma I)^{-1}$ and $S$ the pooled covariance; $\mu = \mu_1 - \mu_2$. Given the training set "
            r"it is Gaussian in class $a$, with a mean $M_a$ and a variance $V_a$, so the errors are "
            r"$\Phi(-M_1/\sqrt{V_1})$ and $\Phi(M_2/\sqrt{V_2})$."
        )
        observed = Prose(
            r"The bias $b = (M_1 + M_2)/2$, and the mean leverages $h_a = \operatorname{tr}(S_a Q)/(n_1 + n_2 - 2)$ "
            r"of the sample covariances $S_a$, have limits in the same unknowns:"
        )
        b = sp.Symbol("b")
        return Steps(
            [
                Step("assumed", definition),
                *limit.system_steps(),
                Step("derived", "To leading order,", list(map(equation, names, limit.value))),
                Step("derived", observed, list(map(equation, [b, *symbols], bias.unfolded))),
                Step("derived", "So the data give the threshold that removes the bias:", [equation(b, estimate)]),
            ]
        )


_formulas = cache(ScoreLimits)


class RidgeLDA(Result):
    """The limiting errors of LDA trained on `sizes` points. A covariance is a number, a diagonal or a matrix."""

    def __init__(self, means: Sequence[Any], covariances: Sequence[Any], sizes: Sequence[int]) -> None:
        if not len(means) == len(covariances) == len(sizes) == 2:
            raise InputError("RidgeLDA takes two means, two covariances and two sizes")
        first, second = vector("mu1", p), vector("mu2", p)
        given = {first: means[0], second: means[1], C1: covariances[0], C2: covariances[1], n1: sizes[0], n2: sizes[1]}
        self._values = {**given, mu: evaluate(first - second, given)}
        checked = resolve(sp.Tuple(n1, n2, mu, C1, C2), self._values)
        self._shape = tuple(map(checked.size, (p, n1, n2)))
        if min(self._shape[1:]) < 2:
            raise InputError(f"LDA needs two points in each class, not {sizes[0]} and {sizes[1]}")

    def errors(self, ridge: Any = 0, debias: bool = False, digits: int | None = None) -> tuple[Value, Value]:
        """The error on each class. With `debias`, the threshold is the one estimated from the training set."""
        (size, *counts), gamma = self._shape, sp.Symbol("gamma")
        # `evaluate` would give the limit of a vanishing ridge, which is another rule than LDA.
        if size >= sum(counts) - 2 and np.any(np.equal(resolve(gamma, {gamma: ridge})[gamma], 0)):
            raise NotComputable("with so few points the inverse of the pooled covariance is unbounded: give a ridge")
        first, second = evaluate(_formulas().errors[bool(debias)], {**self._values, "gamma": ridge}, digits)
        return first, second

    def best_ridge(self, debias: bool = True) -> float:
        """The ridge with the least mean error; infinite if the error falls all the way, to that of the nearest mean."""
        from scipy.optimize import minimize_scalar

        problem = Problem(_formulas().errors[bool(debias)], self._values, [ridge])
        errors = problem.compile(problem.results)

        def error(logarithm: Any) -> Any:
            ridges = np.exp(np.atleast_1d(logarithm))
            return errors(problem.solution(ridges), ridges).mean(axis=1)

        grid = np.log(float(evaluate(tr(C1 + C2) / (2 * p), self._values))) + np.arange(-12.0, 13, 1.5)
        best = int(np.argmin([error(place)[0] for place in grid]))
        if best in (0, len(grid) - 1):
            return np.inf if best else 0.0
        found = minimize_scalar(
            lambda place: error(place)[0], bounds=grid[[best - 1, best + 1]], options={"xatol": 1e-7}
        )
        return float(np.exp(found.x))

    @property
    def steps(self) -> Steps:
        return _formulas().steps()

    def latex(self) -> str:
        return equivalent([*_formulas().means, *_formulas().variances]).latex()

    def parts(self) -> Iterable[Part]:
        return self.steps

    def __repr__(self) -> str:
        return "RidgeLDA(p={}, sizes=({}, {}))".format(*self._shape)
