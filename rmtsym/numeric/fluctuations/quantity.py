"""A centre, a bias, a variance or a covariance: formulas over a fixed point, and their values."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Literal, Self

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.reality import is_real
from ...core.results import stacked
from ...core.steps import Step, Steps
from ...core.text import to_latex
from ...core.types import Expression
from ...symbolic.dyson.formulas import Formulas
from ...symbolic.dyson.limit import Asymptotic, Limit
from ...symbolic.dyson.presentation import Presentation
from ...symbolic.fluctuations.shortening import for_print, printed_length
from ...symbolic.fluctuations.terms import Term, derive
from ..combination import Operand
from ..dyson.guard import Guard
from ..dyson.parameters import Parameters
from .scalars import Scalars, Values, numbers

Shape = Literal["scalar", "list", "matrix"]
NORMAL_LIMIT = Step("assumed", "The expansion in cumulants stops at the fourth, and the limit is normal.")
SECOND_ORDER = (
    "The pairings that join two pencils form a ladder, whose sum is the covariance. Those that cross within one pencil "
    "give the bias. The kurtosis of the entries adds a term to each, and a smooth function is expanded about its limit:"
)
_LONGEST_PRINTED = 300
_TOO_LONG = "The {kind} has {size:,} symbols, too many to print: its value, equations and definitions hold them."


class TermsOperand(Operand):
    """A single bias, mean or variance takes arithmetic."""

    sources: tuple[sp.Expr, ...]
    _terms: list[Term]
    _shape: Shape

    def _label(self) -> sp.Expr:
        if self._shape != "scalar":
            raise InputError("the terms of a list take no arithmetic: evaluate them first, or derive each on its own")
        return label(self._terms[0], self._names)

    @property
    def _names(self) -> Sequence[sp.Basic]:
        return getattr(self, "labels", [sp.Symbol("L")])


class Quantity(TermsOperand, Presentation):
    """The `terms` of some `scalars`. As a matrix, they are the entries on and above its diagonal, row by row."""

    def __init__(self, scalars: Scalars, terms: Sequence[Term], shape: Shape) -> None:
        self.derived = derive(scalars.scope, terms)
        super().__init__(self.derived.system, scalars.sources, self.derived.results)
        self._scalars, self._terms, self._shape = scalars, list(terms), shape

    def __getstate__(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name == "display"}
        return {"arguments": (self._scalars, self._terms, self._shape), **shown}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, *state.pop("arguments"))
        vars(self).update(state)

    def __copy__(self) -> "Quantity":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    @property
    def value(self) -> Expression:
        """The formula, in the unknowns and the named parts; a tuple for a list, and a matrix for a covariance."""
        return shaped([*map(self._with_solutions, self.display.values)], self._shape, sp.ImmutableMatrix)

    @property
    def linear(self) -> set[object]:
        return self.derived.linear

    @property
    def equations(self) -> list[sp.Equality]:
        """One fixed-point equation for each unknown."""
        return self.display.mapped(self._with_solutions).equations

    @property
    def definitions(self) -> list[sp.Equality]:
        """The named matrices and scalars of the formulas, each after those that it uses."""
        return self.display.mapped(self._with_solutions).definitions

    @property
    def unfolded(self) -> Expression:
        """`value` with its named scalars written out."""
        values = [self._with_solutions(self.display.unfolded(value)) for value in self.display.values]
        return shaped(values, self._shape, sp.ImmutableMatrix)

    @cached_property
    def as_printed(self) -> tuple[Formulas, list[sp.Basic]]:
        formulas, conditions = super().as_printed
        return formulas.mapped(self._with_solutions), conditions

    @property
    def steps(self) -> Steps:
        brief, notes = self._brief
        relations = [Asymptotic(left, right, evaluate=False) for left, _, right in brief.headlines()]
        regime, *steps = brief.steps_with(Step("derived", SECOND_ORDER, relations))
        return Steps([regime, NORMAL_LIMIT, *steps, *(Step("derived", note) for note in notes)])

    def __repr__(self) -> str:
        brief, notes = self._brief
        return "\n".join([*[Presentation.__repr__(brief)] * bool(brief.results), *notes])

    def latex(self) -> str:
        brief, notes = self._brief
        return stacked(
            [*[Presentation.latex(brief)] * bool(brief.results), *(rf"\text{{{to_latex(x)}}}" for x in notes)]
        )

    def headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        names, values = self.labels, self.as_printed[0].values
        return [(label(term, names), "~", value) for term, value in zip(self._terms, values, strict=True)]

    @cached_property
    def _for_print(self) -> list[sp.Expr]:
        return [
            sp.Add(*(parts if term.kind == "centre" else (for_print(self.system, part) for part in parts)))
            for term, parts in zip(self._terms, self.derived.summands, strict=True)
        ]

    @property
    def _lengths(self) -> list[int]:
        return [printed_length(self.system, formula) for formula in self._for_print]

    def _only(self, kept: Sequence[int]) -> Self:
        """A copy that shows the terms with these numbers."""
        other = self._unshown(kept)
        other._for_print, other.results = [self._for_print[k] for k in kept], tuple(self.results[k] for k in kept)
        return other

    def _unshown(self, kept: Sequence[int]) -> Self:
        other = copy(self)
        for name in ("display", "as_printed"):
            vars(other).pop(name, None)
        other._terms = [self._terms[k] for k in kept]
        return other

    @property
    def _brief(self) -> tuple["Quantity", list[str]]:
        """Itself without the formulas that would fill pages, and a sentence for each kind of those."""
        lengths = self._lengths
        long = {
            k: term for k, term in enumerate(self._terms) if term.kind != "centre" and lengths[k] > _LONGEST_PRINTED
        }
        if not long:
            return self, []
        brief, sizes = self._only([k for k in range(len(lengths)) if k not in long]), Counter[str]()
        for k, (kind, first, second) in long.items():
            sizes["variance" if kind == "covariance" and first == second else kind] += lengths[k]
        return brief, [_TOO_LONG.format(kind=kind, size=size) for kind, size in sizes.items()]

    def _formulas(self) -> Formulas:
        shown = copy(self)
        shown.results = tuple(self._for_print)
        return Presentation._formulas(shown)

    def _with_solutions(self, formula: sp.Expr) -> sp.Expr:
        return formula.xreplace({symbol: node for node, symbol in self._scalars.stand_ins.items()})

    @cached_property
    def _numbers(self) -> tuple[Limit, Guard]:
        """What is known to be real is spared the rounding in its imaginary part."""
        results = []
        for (kind, first, second), result in zip(self._terms, self.results, strict=True):
            is_variance = kind == "covariance" and first == second
            others = [self.sources[second]] * (kind in ("covariance", "product"))
            real = is_variance or all(map(is_real, [self.sources[first], *others]))
            results.append(sp.re(result, evaluate=False) if real else result)
        return Limit(self.system, self.sources, results), Guard(self.system, [], results)

    def _evaluate(self, values: Values, digits: int | None) -> Any:
        found = Parameters(self.sources, self._scalars.stand_ins, self._solved)(values, digits)
        return shaped(np.moveaxis(found, -1, 0) if isinstance(found, np.ndarray) else found, self._shape, table)

    def _solved(self, values: Values, digits: int | None) -> Any:
        self._scalars.check(values)
        return numbers(*self._numbers, values, digits)


def label(term: Term, names: Sequence[sp.Basic]) -> sp.Basic:
    kind, first, second = term
    if kind == "covariance" and first != second:
        return sp.Function("Cov")(names[first], names[second])
    return sp.Function("Var" if kind == "covariance" else kind)(names[first])


def shaped(entries: Any, shape: Shape, matrix: Any) -> Any:
    if shape != "matrix":
        return entries[0] if shape == "scalar" else tuple(entries)
    size = int((2 * len(entries)) ** 0.5)
    upper = dict(zip(combinations_with_replacement(range(size), 2), entries, strict=True))
    return matrix([[upper[i, j] if i <= j else _conjugate(upper[j, i]) for j in range(size)] for i in range(size)])


def table(rows: list[list[Any]]) -> np.ndarray:
    """The axes of a grid of parameters come first."""
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def _conjugate(entry: Any) -> Any:
    if isinstance(entry, np.ndarray):
        return np.vectorize(_conjugate, [entry.dtype])(entry)
    if isinstance(entry, sp.Expr):
        return sp.conjugate(entry) if entry.has(sp.I, sp.conjugate) else entry
    return entry.conjugate() if isinstance(entry, complex) else entry
