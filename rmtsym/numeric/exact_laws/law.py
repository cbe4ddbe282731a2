"""rs.exact_law: the distribution of a statistic of Gaussian data, and its thresholds."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import check, names
from ...core.conditions import exceeds
from ...core.errors import InputError, NotComputable
from ...core.exclusive import exclusive
from ...core.floats import without_floats
from ...core.latex import latex
from ...core.results import Part, Result
from ...core.steps import Step, Steps
from ...core.text import Prose
from ...core.types import Value
from ...core.variables import with_class
from ...symbolic.exact_laws.display import Formula, formula_of
from ...symbolic.exact_laws.factors import INDEX, NoReduction, refusal
from ...symbolic.exact_laws.moments import cumulant_of
from ...symbolic.exact_laws.reduction import reduced
from ...symbolic.exact_laws.shapes import shape_of
from ..digits import Digits, check_digits
from ..evaluate import check_laws, evaluate
from ..real_arrays import real_array
from .constants import Constants
from .cores import Builder
from .distribution import Distribution


class ExactLaw(Result):
    """The law of `statistic`. Without `digits`, results are doubles. With them, every digit is right, and a float in
    the input stands for the decimal that it prints as."""

    def __init__(self, statistic: object, values: Mapping[Any, Any] | None = None, given: int | None = None) -> None:
        with exclusive():
            self.statistic = without_floats(with_class(check(statistic), given))
            self._values = {} if values is None else values
            self._constants = Constants(self.statistic, self._values)
            if values is not None:
                check_laws([self.statistic], values)
            self._scalars, self._first, self._last = reduced([self.statistic], self._constants.known)
            if not self._last.factors:
                raise refusal(f"it is the constant {self._scalars.meaning(self._last.exprs[0])}")
            self._check_sizes()
            self._distributions: dict[int | None, Distribution] = {}
            if values is not None:
                self._distribution(None)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactLaw, (self.statistic, self._values or None)

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> "ExactLaw":
        given = {getattr(key, "name", key) for key in values}
        kept = {key: value for key, value in self._values.items() if getattr(key, "name", key) not in given}
        return ExactLaw(self.statistic, {**kept, **values})

    def _check_sizes(self) -> None:
        sizes = sorted(self._scalars.positive, key=str)
        for factor in self._last.factors:
            if factor.count is None or self._constants.known(factor.count) != 0:
                sizes += [degrees.subs(INDEX, end) for degrees in factor.degrees for end in (1, factor.count or 1)]
        for size in sizes:
            if (value := self._constants.known(size)) is not None and value <= 0:
                needed = exceeds(size, 0) if size.free_symbols else "more degrees of freedom"
                raise InputError(f"the statistic needs {needed}: at these sizes a matrix in it is singular")
        for covariance in self._scalars.inverted:
            self._constants.require_definite(covariance)

    def _distribution(self, digits: int | None) -> Distribution:
        if digits not in self._distributions:
            finer = None if digits is None else check_digits(digits) + 20
            if any(self._constants(expr, finer) != value for expr, value in self._scalars.found.items()):
                raise NotComputable("the reduction holds at these values in doubles, but not to so many digits")
            factors, meaning = self._last.factors, self._scalars.meaning
            build = Builder(factors, lambda expr: self._constants.real(meaning(expr), finer))
            self._distributions[digits] = Distribution(*build(self._shape), digits)
        return self._distributions[digits]

    @cached_property
    def _shape(self) -> Any:
        return shape_of(self._last.exprs[0], self._last.factors)

    @cached_property
    def formula(self) -> Formula:
        """The statistic as a function of independent factors, and the law of each."""
        return formula_of(self._scalars, self._last, names(self.statistic))

    def support(self) -> tuple[float, float]:
        return self._distribution(None).support

    def sf(self, x: Any, digits: int | None = None) -> Value:
        """P(X > x), at a number or an array."""
        return self._at(x, 1, digits)

    def cdf(self, x: Any, digits: int | None = None) -> Value:
        """P(X <= x), at a number or an array."""
        return self._at(x, -1, digits)

    def pdf(self, x: Any, digits: int | None = None) -> Value:
        """The density, at a number or an array. It is 0 at the ends of the support."""
        return self._at(x, 0, digits)

    def isf(self, probability: Any, digits: int | None = None) -> Value:
        """The threshold that is exceeded with this `probability`, or with each in an array."""
        return self._quantile(probability, 1, digits)

    def ppf(self, probability: Any, digits: int | None = None) -> Value:
        """The x at which the cdf is `probability`."""
        return self._quantile(probability, -1, digits)

    def mean(self, digits: int | None = None) -> Value:
        return self._cumulant(1, digits)

    def var(self, digits: int | None = None) -> Value:
        return self._cumulant(2, digits)

    def _at(self, x: Any, side: int, digits: int | None) -> Any:
        points = real_array(x, "x", infinite=True)
        return _shaped(self._distribution(digits).tails(points.ravel(), side), points)

    def _quantile(self, probability: Any, side: int, digits: int | None) -> Any:
        levels = real_array(probability, "probability")
        if np.any(outside := (levels < 0) | (levels > 1)):
            raise InputError(f"probability must lie between 0 and 1, not {levels[outside].flat[0]}")
        return _shaped(self._distribution(digits).quantiles(levels.ravel(), side), levels)

    @exclusive()
    def _cumulant(self, order: int, digits: int | None) -> Any:
        distribution, positive, name = self._distribution(digits), set[sp.Expr](), ("mean", "variance")[order - 1]
        try:
            formula = cumulant_of(self._last.exprs * order, self._last.factors, positive)
        except NoReduction:
            return distribution.moment(order)
        for size in positive:
            if not self._constants.real(self._scalars.meaning(size)) > 0:
                needed = f": it needs {exceeds(size, 0)}" if size.free_symbols else ""
                raise NotComputable(f"the {name} does not exist{needed}")
        value = evaluate(self._scalars.meaning(formula), self._constants.values, digits)
        if digits is None:
            return complex(value).real
        return value if isinstance(value, Digits) else Digits(str(sp.re(value).evalf(digits)))

    def parts(self) -> Iterable[Part]:
        place = ", ".join(
            f"{latex(key)} = {latex(sp.S(value))}" for key, value in sorted(self._constants.scalars.items(), key=str)
        )
        return [*self.formula.parts(), *([Prose(f"at ${place}$")] if place else [])]

    @property
    def steps(self) -> Steps:
        text = (
            "Whiten each source, and rotate the vectors onto the first axes. By Schur complements and Bartlett's "
            "decomposition, the statistic has the law of a function of independent variables:"
        )
        steps = [Step("derived", text, [formula_of(self._scalars, self._first, names(self.statistic))])]
        if found := self._scalars.found:
            facts = [sp.Eq(expr, value, evaluate=False) for expr, value in found.items()]
            steps.insert(0, Step("evaluated", "At these values:", facts))
        if rules := list(dict.fromkeys(filter(None, self._last.rules))):
            steps.append(Step("derived", f"Fewer will do, since {'; '.join(rules)}:", [self.formula]))
        if self._values:
            steps.append(Step("evaluated", self._distribution(None).variable.method))
        return Steps(steps)


def _shaped(values: np.ndarray, like: np.ndarray) -> Any:
    return values.reshape(like.shape) if like.ndim else values.item()


def exact_law(statistic: object, values: Mapping[Any, Any] | None = None, given: int | None = None) -> ExactLaw:
    """The exact distribution of a real scalar `statistic` of real or complex Gaussian data.

    `values` are as for `rs.evaluate`, and are needed only for what the law depends on. Without them the result has
    its ``formula`` alone. `given` is the class of a new point.
    """
    return ExactLaw(statistic, values, given)
