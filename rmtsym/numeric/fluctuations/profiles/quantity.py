"""A centre, a bias, a variance or a covariance under a variance profile, a graph or a mask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ....core.errors import NotComputable
from ....core.independent import BernoulliMatrix
from ....core.results import Part, Result
from ....core.steps import Step, Steps
from ....core.types import Expression
from ....symbolic.dyson.limit import Asymptotic
from ....symbolic.dyson.presentation import Presentation
from ....symbolic.fluctuations.terms import Term
from ...dyson.parameters import Parameters
from ...dyson.results import over_grid
from ..quantity import NORMAL_LIMIT, Shape, TermsOperand, label, shaped, table
from ..scalars import Values
from .subject import WithProfiles

_LADDER = (
    "The bias and the covariance come from the ladder of pairings over this fixed point, with terms for the skewness "
    "and the kurtosis of the entries. It has a row for each entry of the unknowns, so it is summed in numbers."
)
_EXACT = (
    "For the bias and the covariance, each entry of a graph or a mask is its chance plus a noise with its own "
    "cumulants, and the diagonal keeps its own variance. Nothing is left out of that."
)


class _Shown(Presentation):
    """The centres of the scalars of `subject`, over their fixed point."""

    def __init__(self, subject: WithProfiles, centres: Any) -> None:
        self.sources, self.conditions = tuple(subject.items[k] for k in subject.places), []
        solutions = {symbol: node for node, symbol in subject.stand_ins.items()}
        display = replace(centres.display, values=centres.display.values[: len(self.sources)])
        self.display = display.mapped(lambda formula: formula.xreplace(solutions))

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        return [(label(Term("centre", k), self.labels), "~", x) for k, x in enumerate(self.as_printed[0].values)]


class ProfileTerms(TermsOperand, Result):
    """The `terms` of `subject`, as `Quantity` has those of scalars. Only the centres are formulas."""

    def __init__(self, subject: WithProfiles, terms: Sequence[Term], shape: Shape) -> None:
        self._subject, self._terms, self._shape, self.sources = subject, list(terms), shape, subject.sources
        self._has_noise = any(term.kind != "centre" for term in terms)
        self.linear = subject.linear

    def __reduce__(self) -> tuple[Any, ...]:
        return ProfileTerms, (self._subject, self._terms, self._shape)

    @cached_property
    def _shown(self) -> list[Any]:
        """What states the centres: the scalars together, and then each quantity of a spike."""
        subject = self._subject
        scalars = [_Shown(subject, subject.scalars.formulas or subject.scalars.centres)] if subject.scalars else []
        return [*scalars, *(item.quantity for item in subject.spikes.values())]

    @property
    def value(self) -> Expression:
        """The formula of a centre; a tuple for a list."""
        if self._has_noise:
            raise NotComputable(
                "under a profile, a graph or a mask, only the centre is a formula: rs.evaluate gives the rest"
            )
        formulas = {k: item.quantity.formula for k, item in self._subject.spikes.items()}
        formulas |= {k: self._shown[0].display.values[j] for j, k in enumerate(self._subject.places)}
        return shaped([formulas[term.first] for term in self._terms], self._shape, sp.ImmutableMatrix)

    @property
    def equations(self) -> list[sp.Equality]:
        """One fixed-point equation for each unknown."""
        return list(dict.fromkeys(line for part in self._shown for line in part.equations))

    @property
    def definitions(self) -> list[sp.Equality]:
        """The named matrices of the equations, each after those that it uses."""
        return list(dict.fromkeys(line for part in self._shown for line in part.definitions))

    @property
    def steps(self) -> Steps:
        subject, steps = self._subject, list[Step]()
        if subject.scalars:
            centres = [Asymptotic(left, right, evaluate=False) for left, _, right in self._shown[0].headlines()]
            system = (subject.scalars.formulas or subject.scalars.centres).system_steps()
            steps += subject.scalars.exact.rough.with_steps(system)
            steps.append(Step("derived", "To leading order,", centres))
        for item in subject.spikes.values():
            steps += [step for step in (*item.spikes.steps, *item.quantity.steps) if step not in steps]
        exact = [Step("derived", _EXACT)] * sp.Tuple(*self.sources).has(BernoulliMatrix)
        return Steps([*steps, *[*exact, NORMAL_LIMIT, Step("derived", _LADDER)] * self._has_noise])

    def parts(self) -> Iterable[Part]:
        return [*self._shown, *[_LADDER] * self._has_noise]

    def _evaluate(self, values: Values, digits: int | None) -> Any:
        found = Parameters(self.sources, self._subject.stand_ins, self._solved)(values, digits)
        return shaped(np.moveaxis(found, -1, 0) if isinstance(found, np.ndarray) else found, self._shape, table)

    def _solved(self, values: Values, digits: int | None) -> Any:
        return over_grid(self._subject.limit, values, lambda point: self._subject.numbers(self._terms, point, digits))
