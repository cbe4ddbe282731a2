"""rs.equivalent: from a scalar function of random matrices to its fixed-point equations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import check
from ...core.errors import InputError
from ...core.scalars import Tr
from ...core.steps import Step, Steps
from ...core.variables import with_class
from ...symbolic.dyson.limit import Asymptotic, Limit
from ...symbolic.dyson.sizes import finite_sizes
from ...symbolic.dyson.system import System
from .results import evaluate_results, over_grid


class Equivalent(Limit):
    """The deterministic equivalent of one scalar, or of several over one system."""

    def __init__(self, sources: Sequence[sp.Expr], several: bool) -> None:
        system = System(finite_sizes(sources))
        super().__init__(system, sources, [system.scalar(source) for source in sources])
        self.several = several

    @property
    def value(self) -> Any:
        """The equivalent, in the unknowns and the named matrices; a tuple if several were asked for."""
        return tuple(self.display.values) if self.several else self.display.values[0]

    @property
    def unfolded(self) -> Any:
        """`value` with its named scalars written out."""
        values = self.display.values
        for line in reversed(self.definitions):
            values = values if line.lhs.is_Matrix else [value.xreplace({line.lhs: line.rhs}) for value in values]
        return tuple(values) if self.several else values[0]

    @property
    def steps(self) -> Steps:
        relations = [Asymptotic(left, right, evaluate=False) for left, _, right in self.headlines()]
        return Steps([*self.system_steps(), Step("derived", "To leading order,", relations)])

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(source, "~", value) for source, value in zip(self.sources, self.display.values, strict=True)]

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        numbers = over_grid(self, values, lambda point: evaluate_results(self, point, digits), together=digits is None)
        if isinstance(numbers, np.ndarray):
            numbers = np.moveaxis(numbers, -1, 0)
        return tuple(numbers) if self.several else numbers[0]


def equivalent(expr: object, given: int | None = None) -> Equivalent:
    """The deterministic equivalent of a function of traces, bilinear forms and logdets of rational expressions.

    A list of scalars shares one system. `given` is the class of a new point, if there is one.
    """
    several = isinstance(expr, list | tuple)
    sources = [check(with_class(check(each), given)) for each in (expr if isinstance(expr, list | tuple) else [expr])]
    if not sources:
        raise InputError("equivalent needs at least one scalar; got an empty list")
    sources = [Tr(source) if source.is_Matrix and source.shape == (1, 1) else source for source in sources]
    for source in sources:
        if source.is_Matrix:
            raise InputError(f"equivalent needs a scalar, such as rs.tr(M)/p or rs.dot(u, M * v); {source} is a matrix")
    check(sp.Function("together")(*sources))
    return Equivalent(sources, several)
