"""A centre, a bias, a variance or a covariance under a variance profile."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ....core.errors import NotComputable
from ....core.results import Part, Result
from ....core.steps import Step, Steps
from ....core.types import Expression
from ....symbolic.dyson.limit import Asymptotic
from ....symbolic.dyson.presentation import Presentation
from ....symbolic.fluctuations.terms import Term
from ...dyson.parameters import Parameters
from ...dyson.results import over_grid
from ..quantity import NORMAL_LIMIT, NoArithmetic, Shape, label, shaped, table
from ..scalars import Values
from .subject import WithProfiles

_LADDER = (
    "The bias and the covariance come from the ladder of pairings over this fixed point, with a term for the kurtosis. "
    "It has a row for each entry of the unknowns, so it is summed in numbers."
)


class _Shown(Presentation):
    """The centres of `subject`, over their fixed point."""

    def __init__(self, subject: WithProfiles) -> None:
        self.sources, self.conditions = subject.sources, []
        solutions = {symbol: node for node, symbol in subject.stand_ins.items()}
        self.display = subject.centres.display.mapped(lambda formula: formula.xreplace(solutions))

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(label(Term("centre", k), self.labels), "~", x) for k, x in enumerate(self.as_printed[0].values)]


class ProfileTerms(NoArithmetic, Result):
    """The `terms` of `subject`, as `Quantity` has those of scalars. Only the centres are formulas."""

    def __init__(self, subject: WithProfiles, terms: Sequence[Term], shape: Shape) -> None:
        self._subject, self._terms, self._shape, self.sources = subject, list(terms), shape, subject.sources
        self._has_noise = any(term.kind != "centre" for term in terms)
        self.linear: set[object] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return ProfileTerms, (self._subject, self._terms, self._shape)

    @cached_property
    def _shown(self) -> _Shown:
        return _Shown(self._subject)

    @property
    def value(self) -> Expression:
        """The formula of a centre; a tuple for a list."""
        if self._has_noise:
            raise NotComputable("under a variance profile, only the centre is a formula: rs.evaluate gives the rest")
        return shaped([self._shown.display.values[term.first] for term in self._terms], self._shape, sp.ImmutableMatrix)

    @property
    def equations(self) -> list[sp.Equality]:
        """One fixed-point equation for each unknown."""
        return self._shown.equations

    @property
    def definitions(self) -> list[sp.Equality]:
        """The named matrices of the equations, each after those that it uses."""
        return self._shown.definitions

    @property
    def steps(self) -> Steps:
        centres = [Asymptotic(left, right, evaluate=False) for left, _, right in self._shown.headlines()]
        steps = [*self._subject.centres.system_steps(), Step("derived", "To leading order,", centres)]
        return Steps([*steps, *[NORMAL_LIMIT, Step("derived", _LADDER)] * self._has_noise])

    def parts(self) -> Iterable[Part]:
        return [self._shown, *[_LADDER] * self._has_noise]

    def _evaluate(self, values: Values, digits: int | None) -> Any:
        found = Parameters(self.sources, self._subject.stand_ins, self._solved)(values, digits)
        return shaped(np.moveaxis(found, -1, 0) if isinstance(found, np.ndarray) else found, self._shape, table)

    def _solved(self, values: Values, digits: int | None) -> Any:
        return over_grid(self._subject.centres, values, lambda point: self._subject.numbers(self._terms, point, digits))
