"""Linear discriminant analysis with a ridge, among Gaussian classes whose covariances may differ."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from ..core.arithmetic import DOUBLES
from ..core.errors import InputError, NotComputable
from ..core.laws import Law
from ..core.matrices import covariance, vector
from ..core.parse import exact
from ..core.results import Part, Result
from ..core.samples import Sample, sample
from ..core.scalars import dot, tr
from ..core.steps import Step, Steps, equation
from ..core.text import Prose
from ..core.types import Value
from ..core.values import Blocks, resolve
from ..numeric.digits import IN_DOUBLES, MAX_DIGITS, Effort, check_digits
from ..numeric.dyson.equivalent import Equivalent
from ..numeric.dyson.problem import Problem
from ..numeric.equivalents import equivalent
from ..numeric.evaluate import evaluate
from ..numeric.orthants.law import ScoreLaw
from .lda_pairs import AllPairs

p, n1, n2 = sp.symbols("p n1 n2", positive=True, integer=True)
ridge = sp.Symbol("gamma", nonnegative=True)
mu = vector("mu", p)
MOST_COVARIANCES = 26
_GUARD = 10
_TWO = r", so the errors are $\Phi(-M_1/\sqrt{V_1})$ and $\Phi(M_2/\sqrt{V_2})$."
_MANY = (
    ". It is the score of class 1 less that of class 2, and relabelling gives every other pair. The variances of the "
    "differences fix the joint law, and the chance that a score is the largest is that of an orthant."
)


def rule(first: Sample, second: Sample, *others: Sample) -> tuple[sp.MatrixExpr, sp.MatrixExpr, sp.MatrixExpr]:
    """The definition: Q, d and m of (x - m)' Q d, the score of the first class less that of the second."""
    samples = first, second, *others
    pooled = sp.MatAdd(*(each.scatter for each in samples)) / sum(each.size - 1 for each in samples)
    return (pooled + ridge * sp.Identity(p)).inv(), first.mean - second.mean, (first.mean + second.mean) / 2


class ScoreLimits:
    """Given the training set, the score of a new point is Gaussian. These are the limits of its mean in the two classes
    that it compares, and of its variance for each covariance, among `count` classes."""

    def __init__(self, count: int = 2, common: bool = False) -> None:
        self.sizes = sp.symbols(f"n1:{count + 1}", positive=True, integer=True)
        laws = [covariance("C" if common else f"C{a + 1}", p) for a in range(count)]
        # The rule commutes with translations, so only mu = mu1 - mu2 counts. The other classes only add their scatters.
        centres = [mu / 2, -mu / 2, *[0 * mu] * (count - 2)]
        samples = list(map(sample, (f"X{a + 1}" for a in range(count)), self.sizes, centres, laws))
        resolvent, gap, centre = rule(*samples)
        direction, self.covariances = resolvent * gap, list(dict.fromkeys(laws))
        self.means = [dot(each.population_mean - centre, direction) for each in samples[:2]]
        self.variances = [dot(direction, C * direction) for C in self.covariances]
        self.leverages = [tr(each.covariance * resolvent) / (sum(self.sizes) - count) for each in samples]
        self.leverages = self.leverages[: len(self.covariances)]

    @cached_property
    def limit(self) -> Equivalent:
        return equivalent([*self.means, *self.variances])

    @cached_property
    def pairs(self) -> AllPairs:
        return AllPairs(self.limit, self.covariances, self.sizes)

    @cached_property
    def debiasing(self) -> tuple[Equivalent, sp.Expr, list[sp.Symbol]]:
        """The limits of the bias and of the leverages, and the bias as a function of the leverages alone."""
        limit = equivalent([sum(self.means) / 2, *self.leverages])
        bias, *leverages = limit.unfolded
        symbols = list(sp.symbols(f"h1:{len(leverages) + 1}"))
        (unknowns,) = sp.solve([a - b for a, b in zip(leverages, symbols, strict=True)], limit.unknowns, dict=True)
        return limit, sp.collect(sp.expand(bias), limit.unknowns, sp.factor).xreplace(unknowns), symbols

    @cached_property
    def errors(self) -> dict[bool, Equivalent]:
        """For two classes, the error on each, without and with debiasing."""
        _, estimate, symbols = self.debiasing
        thresholds = {False: 0, True: estimate.xreplace(dict(zip(symbols, self.leverages, strict=True)))}
        classes = list(zip((1, -1), self.means, self.variances, strict=True))
        return {
            debias: equivalent([sp.erfc(sign * (mean - level) / sp.sqrt(2 * v)) / 2 for sign, mean, v in classes])
            for debias, level in thresholds.items()
        }

    def steps(self) -> Steps:
        limit, names = self.limit, sp.symbols(f"M1:3 V1:{len(self.variances) + 1}", seq=True)
        bias, estimate, symbols = self.debiasing
        definition = Prose(
            r"The score is $(x - (m_1 + m_2)/2)^\top Q (m_1 - m_2)$, with $m_a$ the sample means, "
            r"$Q = (S + \gamma I)^{-1}$ and $S$ the pooled covariance; $\mu = \mu_1 - \mu_2$. Given the training set "
            r"it is Gaussian in class $a$, with a mean $M_a$ and a variance $V_a$"
            + (_MANY if len(self.sizes) > 2 else _TWO)
            + " With one covariance, $V_1$ serves all classes, and $n_3 - 1$ is the sum of $n_a - 1$ over the others."
            * (len(self.covariances) == 1)
        )
        observed = Prose(
            r"The bias $b = (M_1 + M_2)/2$, and the mean leverages $h_a = \operatorname{tr}(S_a Q)/\sum_e (n_e - 1)$ "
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
    """The limiting errors of LDA trained on `sizes` points. A covariance is a number, a diagonal or a matrix.

    The score of class a is m_a' Q (x - m_a/2), with m_a its sample mean and Q the resolvent of the pooled covariance.
    An ``rs.Mixture`` may stand for all three arguments.
    """

    def __init__(self, means: Any, covariances: Sequence[Any] = (), sizes: Sequence[int] = ()) -> None:
        if hasattr(means, "is_gaussian"):
            if not means.is_gaussian or (covariances, sizes) != ((), ()):
                raise InputError("RidgeLDA takes a Mixture alone, with Gaussian entries and no rescaling")
            means, covariances, sizes = means.means, means.covariances, means.sizes
        k = len(means)
        if not k == len(covariances) == len(sizes) > 1:
            raise InputError(
                "RidgeLDA takes a mean, a covariance and a size for each of two or more classes; "
                f"got {k}, {len(covariances)} and {len(sizes)}"
            )
        counts = sp.symbols(f"n1:{k + 1}", positive=True, integer=True)
        symbols = [*(vector(f"mu{a + 1}", p) for a in range(k)), *(covariance(f"C{a + 1}", p) for a in range(k))]
        given = dict(zip([*symbols, *counts], [*means, *covariances, *sizes], strict=True))
        checked = resolve(sp.Tuple(*given), given)
        self._p, *self._sizes = map(checked.size, (p, *counts))
        if min(self._sizes) < 2:
            raise InputError(f"LDA needs two points in each class, not {' and '.join(map(str, sizes))}")
        common = k > 2 and all(_same(covariances[0], other) for other in covariances[1:])
        if k > MOST_COVARIANCES and not common:
            raise InputError(f"at most {MOST_COVARIANCES} classes may have covariances of their own, not {k}")
        self._shape = (3 if common else k), common
        self._means, self._covariances = [checked[x] for x in symbols[:k]], [checked[x] for x in symbols[k:]]
        self._covariances = self._covariances[: 1 if common else k]
        self._values = {x.name: value for x, value in given.items()} | {"p": self._p, "C": covariances[0]}

    def errors(self, ridge: Any = 0, debias: bool = False, digits: int | None = None) -> tuple[Value, ...]:
        """The error on each class. With `debias`, the thresholds are those estimated from the training set."""
        ridges = self._ridges(ridge)
        if len(self._sizes) == 2:
            # One normal tail for each class: the solver takes a whole array of ridges at once.
            values = self._with_gap(digits) | {"gamma": ridge}
            return tuple(evaluate(self._formulas.errors[bool(debias)], values, digits))
        if not np.ndim(ridges):
            return self.law(ridge, debias, digits).errors
        table = np.array([self.law(each, debias, digits).errors for each in ridges.flat], object if digits else float)
        return tuple(column.reshape(ridges.shape) for column in table.T)

    def law(self, ridge: Any = 0, debias: bool = False, digits: int | None = None) -> ScoreLaw:
        """The joint law of the scores in each class, with the errors and the confusion matrix."""
        if np.ndim(self._ridges(ridge)):
            raise InputError("a law is that of one ridge; errors takes an array of them")
        if any(isinstance(C, Law) for C in self._covariances):
            raise InputError("the law of a covariance's spectrum does not say how the means lie: give a diagonal")
        formulas = self._formulas
        counts = dict(zip(map(str, formulas.sizes), formulas.pairs.counts(self._sizes), strict=True))
        # The fixed point of the resolvent does not depend on the means.
        values = self._values | counts | {"gamma": ridge, "mu": 0}

        def moments(effort: Effort) -> tuple[Any, Any]:
            classes = self._means, self._covariances, self._sizes
            means, covariances, bias = formulas.pairs.moments(*classes, values, effort.numbers)
            return means - bias if debias else means, covariances

        with DOUBLES.active():
            found = ScoreLaw.gaussian(*moments(IN_DOUBLES))
        return found if digits is None else found.to_digits(moments, digits)

    def best_ridge(self, debias: bool = True) -> float:
        """The ridge with the least mean error; infinite if the error falls all the way, to that of the nearest mean."""
        from scipy.optimize import minimize_scalar

        error = self._mean_error(bool(debias))
        covariances = self._formulas.covariances
        level = evaluate(tr(sp.MatAdd(*covariances)) / (len(covariances) * p), self._values)
        grid = np.log(float(level)) + np.arange(-12.0, 13, 1.5)
        best = int(np.argmin([error(np.exp(place)) for place in grid]))
        if best in (0, len(grid) - 1):
            return np.inf if best else 0.0
        found = minimize_scalar(lambda x: error(np.exp(x)), bounds=grid[[best - 1, best + 1]], options={"xatol": 1e-7})
        return float(np.exp(found.x))

    def _mean_error(self, debias: bool) -> Callable[[float], Any]:
        if len(self._sizes) > 2:
            return lambda gamma: self.law(gamma, debias).error
        problem = Problem(self._formulas.errors[debias], self._with_gap(None), [ridge])
        errors = problem.compile(problem.results)
        return lambda gamma: errors(problem.solution(np.array([gamma])), np.array([gamma])).mean()

    def _with_gap(self, digits: int | None) -> dict[str, Any]:
        """A difference of floats is rounded, which would show in the digits after the sixteenth."""
        digits = None if digits is None else check_digits(digits)
        gap = evaluate(vector("mu1", p) - vector("mu2", p), self._values, digits and min(digits + _GUARD, MAX_DIGITS))
        return self._values | {"mu": gap if digits is None else [exact(str(x), "a mean") for x in gap.flat]}

    def _ridges(self, given: Any) -> Any:
        ridges = resolve(ridge, {ridge: given})[ridge]
        # `evaluate` would give the limit of a vanishing ridge, which is another rule than LDA.
        if self._p >= sum(self._sizes) - len(self._sizes) and np.any(np.equal(ridges, 0)):
            raise NotComputable("with so few points the inverse of the pooled covariance is unbounded: give a ridge")
        return ridges

    @property
    def _formulas(self) -> ScoreLimits:
        return _formulas(*self._shape)

    @property
    def steps(self) -> Steps:
        return self._formulas.steps()

    def latex(self) -> str:
        return self._formulas.limit.latex()

    def parts(self) -> Iterable[Part]:
        return self.steps

    def __repr__(self) -> str:
        return f"RidgeLDA(p={self._p}, sizes={tuple(self._sizes)})"


def _same(first: Any, second: Any) -> bool:
    return first is second or (not isinstance(first, Blocks) and np.array_equal(first, second))
