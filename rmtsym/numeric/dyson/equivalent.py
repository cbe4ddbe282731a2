"""rs.equivalent: from a scalar function of random matrices to its fixed-point equations."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.checks import check, check_real, is_random, variables
from ...core.errors import InputError, NotComputable
from ...core.floats import without_floats
from ...core.latex import latex
from ...core.point_mean import PointMean
from ...core.samples import ScalarAverage
from ...core.scalars import Tr
from ...core.steps import Step, Steps
from ...core.types import Expression, Value
from ...core.variables import with_class
from ...symbolic.dyson.leading import leading_order
from ...symbolic.dyson.limit import Asymptotic, Limit
from ...symbolic.dyson.sizes import all_sizes
from ...symbolic.orders import as_fraction, as_order
from .guard import Guard
from .results import evaluate_results, over_grid


class Orders(NamedTuple):
    """Exponents of p: of a limit, of the mean less that limit, and of the spread about the mean. -oo stands for 0."""

    value: Expression
    error: Expression
    fluctuation: Expression

    def _repr_markdown_(self) -> str:
        return ", ".join(f"{name} ${latex(as_order(float(order)))}$" for name, order in self._asdict().items())


class Equivalent(Limit):
    """The deterministic equivalent of one scalar, or of several over one system."""

    def __init__(self, sources: Sequence[sp.Expr], several: bool) -> None:
        system, self._exprs, self._estimates = leading_order(sources)
        super().__init__(system, sources, [system.scalar(expr) for expr in self._exprs])
        self.several = several

    @property
    def orders(self) -> Orders | tuple[Orders, ...]:
        """The exponents of p in the value, in its error and in its fluctuation; a tuple if several were asked for."""
        return self._as_asked([Orders(*map(as_fraction, estimate)) for estimate in self._estimates])

    @property
    def value(self) -> Expression:
        """The equivalent, in the unknowns and the named matrices; a tuple if several were asked for."""
        return self._as_asked(self.display.values)

    @property
    def unfolded(self) -> Expression:
        """`value` with its named scalars written out."""
        values = self.display.values
        for line in reversed(self.definitions):
            values = values if line.lhs.is_Matrix else [value.xreplace({line.lhs: line.rhs}) for value in values]
        return self._as_asked(values)

    @property
    def steps(self) -> Steps:
        relations = [Asymptotic(left, right, evaluate=False) for left, _, right in self.headlines()]
        return Steps([*self.system_steps(), Step("derived", "To leading order,", relations)])

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        # A limit of 0 says nothing of the size of a draw, so its order stands beside it.
        gaps = (estimate.gap for estimate in self._estimates)
        values = (as_order(gap) if value == 0 else value for value, gap in zip(self.display.values, gaps, strict=True))
        return [(source, "~", value) for source, value in zip(self.sources, values, strict=True)]

    def __repr__(self) -> str:
        gaps = ", ".join(str(as_order(estimate.gap)) for estimate in self._estimates)
        return f"{super().__repr__()}\n  {'within':<11}  {gaps}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_guard"}

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.system, self._exprs, self.results)

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None = None) -> dict[Expression, Value]:
        """The value of each of `unknowns`."""
        results = [self.display.symbols[unknown] for unknown in self.unknowns]
        numbers = evaluate_results(Limit(self.system, self.sources, results), self._guard, values, digits)
        return dict(zip(self.unknowns, numbers, strict=True))

    def _as_asked(self, results: Any) -> Any:
        return tuple(results) if self.several else results[0]

    def _derivative(self, variable: sp.Basic, differentiate: Callable[[sp.Expr], sp.Expr]) -> "Equivalent":
        """The scalars are analytic in a parameter, so the derivative of the limit is the limit of the derivative."""
        pairs = zip(self.sources, self._exprs, strict=True)
        exprs = [expr if source.has(PointMean, ScalarAverage) else source for source, expr in pairs]
        laws = [arg for expr in exprs for each in variables(expr) for arg in each.args]
        if is_random(variable) or sp.Tuple(*laws, *all_sizes(exprs)).has(variable):
            raise NotComputable(
                f"{variable} is a size, is random, or belongs to the law of a random variable. To differentiate in a "
                "parameter of a law, write the variable with standard noise, as in mu + s*rs.gaussian('z', 0, I)"
            )
        return Equivalent([differentiate(expr) for expr in exprs], self.several)

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        compute = partial(evaluate_results, self, self._guard, digits=digits)
        numbers = over_grid(self, values, compute, together=self._guard if digits is None else None)
        if isinstance(numbers, np.ndarray):
            numbers = np.moveaxis(numbers, -1, 0)
        return self._as_asked(numbers)


def equivalent(expr: object, given: int | None = None) -> Equivalent:
    """The deterministic equivalent of a function of traces, bilinear forms and logdets of rational expressions.

    A list of scalars shares one system. `given` is the class of a new point, if there is one.
    """
    several = isinstance(expr, list | tuple)
    written = expr if isinstance(expr, list | tuple) else [expr]
    sources = [
        without_floats(check(with_class(check_real(each, "deterministic equivalent"), given))) for each in written
    ]
    if not sources:
        raise InputError("equivalent needs at least one scalar; got an empty list")
    sources = [Tr(source) if source.is_Matrix and source.shape == (1, 1) else source for source in sources]
    for source in sources:
        if source.is_Matrix:
            raise InputError(f"equivalent needs a scalar, such as rs.tr(M)/p or rs.dot(u, M * v); {source} is a matrix")
    check(sp.Function("together")(*sources))
    return Equivalent(sources, several)
