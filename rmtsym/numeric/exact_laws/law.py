"""rs.exact_law: the distribution of a statistic of Gaussian data, and its thresholds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import sympy as sp

from ...core.checks import check, names
from ...core.errors import InputError, NotComputable
from ...core.exclusive import exclusive
from ...core.floats import without_floats
from ...core.latex import latex
from ...core.matrices import is_positive
from ...core.parse import shorten
from ...core.results import Part, Result
from ...core.steps import Step, Steps
from ...core.text import Prose
from ...core.types import Value
from ...core.variables import with_class
from ...symbolic.exact_laws.display import Formula, formula_of
from ...symbolic.exact_laws.factors import INDEX, Factor, NoReduction
from ...symbolic.exact_laws.merging import Merger, State
from ...symbolic.exact_laws.moments import Moments, condition
from ...symbolic.exact_laws.reduction import reduced, sizes_of
from ...symbolic.exact_laws.shapes import Shape, normal_in, shape_of
from ...symbolic.exact_laws.tidying import tidy
from ..digits import Digits, check_digits
from ..evaluate import check_laws, evaluate
from ..real_arrays import probabilities, real_array, shaped_like
from .constants import Constants
from .cores import Builder
from .distribution import Cancels, Distribution, as_double

_GUARD_DIGITS, _SPARE_DIGITS = 20, (0, 40, 150)


class ExactLaw(Result):
    """The law of `statistic`. Without `digits`, results are doubles. With them, every digit is right, and a float in
    the input stands for the decimal that it prints as."""

    def __init__(self, statistic: object, values: Mapping[Any, Any] | None = None, given: int | None = None) -> None:
        self.statistic = without_floats(with_class(check(statistic), given))
        self._constants = Constants(self.statistic, {} if values is None else values)
        self._values = dict(values or {})
        for size in sizes_of(self.statistic):
            self._constants.require_whole(size)
        check_laws([self.statistic], self._values)
        self._distributions: dict[tuple[int | None, int], Distribution] = {}
        with self._refusals():
            self._scalars, self._first = reduced(self.statistic, self._constants)
            self._last = Merger(self._scalars)(self._first)
            self._check_sizes()
            if not self._last.factors:
                raise NoReduction(f"it is the constant {self._scalars.written(self._last.expr)}")
        if self._values:
            self._distribution(None)

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            with exclusive():
                yield
        except NoReduction as reason:
            raise NotComputable(
                f"no exact law is known for {shorten(self.statistic)}: {reason}. rs.draw gives draws, and np.quantile "
                "of those a threshold"
            ) from None

    @property
    def sources(self) -> list[sp.Expr]:
        return [self.statistic]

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
                needed = condition(size) if size.free_symbols else "more degrees of freedom"
                raise InputError(f"the statistic needs {needed}: at these sizes a matrix in it is singular")
        bases = {power.base for power in self.statistic.atoms(sp.MatPow) if power.exp.is_negative}
        for matrix in sorted(self._scalars.inverted | set(filter(is_positive, bases)), key=str):
            self._constants.require_definite(matrix)

    def _distribution(self, digits: int | None, spare: int = 0) -> Distribution:
        finer, scalars = None if digits is None else check_digits(digits) + spare + _GUARD_DIGITS, self._scalars
        if (digits, spare) not in self._distributions:
            for expr, value in scalars.found.items() if digits else ():
                if self._constants(expr, finer) != value:
                    raise NotComputable(
                        f"the law needs {shorten(expr)} to be {value}, and it is so only as far as doubles show: give "
                        "exact numbers, or leave out digits"
                    )
            with self._refusals():
                if self._last.expr.has(sp.I) and len(self._last.single("normal")) > 1:
                    raise NoReduction("it is complex: take its sp.Abs or its sp.re")
                shape, factors = self._shape
                build = Builder(scalars, factors, partial(self._number, finer))
                self._distributions[digits, spare] = Distribution(*build(shape), digits, spare)
        return self._distributions[digits, spare]

    def _number(self, digits: int | None, fixed: sp.Expr, is_shift: bool = False) -> sp.Expr:
        return self._constants.real(self._scalars.written(fixed), digits, is_shift)

    def _settled(self, compute: Callable[[Distribution], Any], digits: int | None) -> Any:
        """With more spare digits for as long as the result cancels."""
        for spare in _SPARE_DIGITS[:-1]:
            with suppress(Cancels):
                return compute(self._distribution(digits, spare))
        return compute(self._distribution(digits, _SPARE_DIGITS[-1]))

    @cached_property
    def _shape(self) -> tuple[Shape, tuple[Factor, ...]]:
        shape, factors = shape_of(self._last.expr, self._last.factors), self._last.factors
        if normal_in(shape.core, factors):
            # A root may have hidden that its mean needs only the ratio of two factors, as in a correlation.
            core, factors, _ = Merger(self._scalars)(State(shape.core, factors))
            shape = shape._replace(core=core)
        return shape, factors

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
        return shaped_like(self._settled(lambda own: own.tails(points.ravel(), side), digits), points)

    def _quantile(self, probability: Any, side: int, digits: int | None) -> Any:
        levels, _ = probabilities(probability)
        return shaped_like(self._settled(lambda own: own.quantiles(levels.ravel(), side), digits), levels)

    @exclusive()
    def _cumulant(self, order: int, digits: int | None) -> Any:
        self._distribution(digits)
        scalars, last = self._scalars, self._last
        found = [self._closed_form(last._replace(expr=last.expr**power)) for power in range(1, order + 1)]
        for size in (size for _, short in found for size in short):
            needed = f": it needs {condition(size)}" if size.free_symbols else ""
            raise NotComputable(f"the {('mean', 'variance')[order - 1]} does not exist{needed}")
        moments = [moment for moment, _ in found if moment is not None]
        if len(moments) < order:
            return self._by_quadrature(order, digits)
        formula = moments[0] if order == 1 else tidy(moments[1] - moments[0] ** 2)
        finer = None if digits is None else digits + _GUARD_DIGITS
        numbers = {
            k: self._constants(scalars.written(k), finer) for k in formula.free_symbols & scalars.meanings.keys()
        }
        value = evaluate(sp.re(formula.xreplace(numbers), evaluate=False), self._constants.scalars, digits or 17)
        return value if digits else as_double(value)

    def _closed_form(self, state: State) -> tuple[sp.Expr | None, list[sp.Expr]]:
        """Its mean, if that has one, and the sizes that should be positive for it to exist, but are not."""
        moments, mean = Moments(self._scalars), None
        with suppress(NoReduction):
            mean = moments(state)
        sizes = sorted(map(self._scalars.written, moments.positive), key=str)
        return mean, sorted((size for size in sizes if not self._constants.real(size) > 0), key=self._constants.real)

    def _by_quadrature(self, order: int, digits: int | None) -> Any:
        if self._distribution(None).variable.integrals > 1:
            raise NotComputable("the moment has no closed form, and would be a triple integral. rs.draw gives draws")
        # A quadrature is slow to diverge, and the moment mostly has a closed form without the noncentralities.
        central = tuple(replace(factor, noncentrality=sp.S.Zero) for factor in self._last.factors)
        if self._closed_form(State(self._last.expr**order, central))[1]:
            raise NotComputable("the moment has no closed form, and may not exist: it does not for central factors")
        expr, normals = self._last.expr, self._last.single("normal")
        is_odd = any(tidy(expr + expr.xreplace({z.symbol: -z.symbol})) == 0 for z in normals)
        is_odd &= all(factor.noncentrality == 0 for factor in self._last.factors)
        if is_odd and order == 1:
            # Only to show that it exists.
            self._distribution(None).moment(0, 1)
            return Digits("0") if digits else 0.0
        return self._settled(lambda own: own.moment(0 if is_odd or order == 1 else None, order), digits)

    def parts(self) -> Iterable[Part]:
        used = names(self.statistic)
        given = sorted(((key, value) for key, value in self._constants.scalars.items() if key.name in used), key=str)
        place = ", ".join(f"{latex(key)} = {latex(sp.S(value))}" for key, value in given)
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


def exact_law(statistic: object, values: Mapping[Any, Any] | None = None, given: int | None = None) -> ExactLaw:
    """The exact distribution of a real scalar `statistic` of real or complex Gaussian data.

    `values` are as for `rs.evaluate`, and are needed only for what the law depends on. Without them the result has
    its ``formula`` alone. `given` is the class of a new point.
    """
    return ExactLaw(statistic, values, given)
