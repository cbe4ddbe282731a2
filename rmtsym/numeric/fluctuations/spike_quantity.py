"""A bias, a variance or a covariance of spikes and overlaps: in closed form, or else as residues."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.results import Result, stacked
from ...core.steps import Step, Steps, equation
from ...core.types import Expression
from ...symbolic.dyson import layout
from ...symbolic.dyson.compact import compact, length
from ...symbolic.dyson.limit import Asymptotic, Limit
from ...symbolic.dyson.universality import regime
from ...symbolic.fluctuations.residues import NotClosed, Pole, Rational
from ...symbolic.fluctuations.scope import Scope
from ...symbolic.fluctuations.terms import Term, derive
from ..dyson.results import over_grid
from ..spikes.quantities import SpikeQuantity
from .quantity import NORMAL_LIMIT, SECOND_ORDER, Quantity, Shape, TermsOperand, label, shaped, table
from .scalars import Scalars, Values
from .spikes import AtSpike, WithSpikes

_LONGEST_FORMULA = 200
_RESIDUE, _COVARIANCE, _BIAS = map(sp.Function, ("Res", "Cov", "bias"))


class SpikeTerms(TermsOperand, Result):
    """The `terms` of `subject`, as `Quantity` has those of scalars."""

    def __init__(self, subject: WithSpikes, terms: Sequence[Term], shape: Shape) -> None:
        self._subject, self._terms, self._shape, self.sources = subject, list(terms), shape, subject.sources
        subject.derive(terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpikeTerms, (self._subject, self._terms, self._shape)

    @property
    def value(self) -> Expression:
        """The formula; a tuple for a list, and a matrix for a covariance. Each residue is taken at the spike."""
        return shaped(self._formulas, self._shape, sp.ImmutableMatrix)

    @property
    def linear(self) -> set[object]:
        return self._subject.pointwise.linear

    @property
    def steps(self) -> Steps:
        relations = [Asymptotic(left, right, evaluate=False) for left, _, right in self._headlines]
        steps = [regime(self.sources), NORMAL_LIMIT, Step("derived", SECOND_ORDER, [*relations, *self._definitions])]
        steps.append(Step("derived", "The spike has left the bulk provided that", self._conditions))
        for other in self._others:
            stated = regime(other.sources).text, NORMAL_LIMIT.text
            steps += [step for step in other.steps if step.text not in stated]
        return Steps(steps)

    def __repr__(self) -> str:
        lines = [f"{layout.text(left)} ~ {layout.text(right)}" for left, _, right in self._headlines]
        for title, formulas in (("where", self._definitions), ("provided", self._conditions)):
            lines += [f"  {title if i == 0 else '':<11}  {layout.text(formula)}" for i, formula in enumerate(formulas)]
        return "\n".join([*(lines if self._headlines else []), *map(repr, self._others)])

    def latex(self) -> str:
        own = [layout.aligned(self._headlines, self._definitions, self._conditions)] if self._headlines else []
        return stacked([*own, *(other.latex() for other in self._others)])

    def _evaluate(self, values: Values, digits: int | None) -> Any:
        limit = Limit(self._spikes[0].spikes.system, self.sources, [])
        found = over_grid(limit, values, lambda point: self._subject.numbers(self._terms, point, digits))
        return shaped(np.moveaxis(found, -1, 0) if isinstance(found, np.ndarray) else found, self._shape, table)

    @property
    def _spikes(self) -> list[AtSpike]:
        return [item for item in self._subject.items if isinstance(item, AtSpike)]

    @property
    def _headlines(self) -> list[tuple[sp.Basic, str, sp.Basic]]:
        lines = [(label(term, self._names), "~", x) for term, x in zip(self._terms, self._formulas, strict=True)]
        return [line for line in lines if line[0] != line[2]]

    @cached_property
    def _others(self) -> list[Quantity | SpikeQuantity]:
        """The results that state what has no line here, each over its own fixed point."""
        items, found = self._subject.items, list[Quantity | SpikeQuantity]()
        for term in self._terms:
            if isinstance(item := items[term.first], AtSpike) and term.kind in ("centre", "mean"):
                found += [] if item.quantity.is_closed else [item.quantity]
        plain = [k for k, item in enumerate(items) if not isinstance(item, AtSpike)]
        terms = [term for term in self._terms if self._is_plain(term)]
        terms = [Term(kind, plain.index(j), plain.index(k) if k in plain else 0) for kind, j, k in terms]
        return [*found, *([Quantity(Scalars([items[k] for k in plain]), terms, "list")] if terms else [])]

    def _is_plain(self, term: Term) -> bool:
        places = term[1:] if term.kind == "covariance" else [term.first]
        return not any(isinstance(self._subject.items[k], AtSpike) for k in places)

    @cached_property
    def _names(self) -> list[sp.Basic]:
        names = [item.quantity.name if isinstance(item, AtSpike) else item for item in self._subject.items]
        return [x if names.count(x) == 1 else sp.Symbol(f"{x}_{k}") for k, x in enumerate(names, 1)]

    @property
    def _definitions(self) -> list[sp.Basic]:
        forms = (equation(self._form(k), each[0]) for k, each in enumerate(self._subject.forms))
        return [line for line in forms if any(formula.has(line.lhs.func) for formula in self._formulas)]

    @property
    def _conditions(self) -> list[sp.Basic]:
        return list(dict.fromkeys(item.quantity.formula.args[0].cond for item in self._spikes))

    @cached_property
    def _formulas(self) -> list[sp.Expr]:
        return [*map(self._formula, self._terms)]

    def _formula(self, term: Term) -> sp.Expr:
        kind, j, k = term
        if self._is_plain(term):
            return label(term, self._names)
        if kind == "mean":
            return self._formula(Term("centre", j)) + self._formula(Term("bias", j))
        if kind == "centre":
            return _closed_form(self._subject.items[j], otherwise=label(term, self._names))
        try:
            formula = self._closed(j, j if kind == "bias" else k, kind == "bias")
            return formula if length(formula) <= _LONGEST_FORMULA else self._as_residues(term)
        except NotClosed:
            return self._as_residues(term)

    def _closed(self, j: int, k: int, is_bias: bool) -> sp.Expr:
        subject = self._subject
        items, points = [subject.items[j], subject.items[k]], [subject.z, subject.pointwise.w]
        if not all(isinstance(item, AtSpike) and item.origin.location(item.index).is_closed for item in items):
            raise NotClosed
        forms = [subject.forms[j][0], subject.forms[k][0].xreplace({subject.z: points[1]})]
        terms = [Term("centre", 0), Term("centre", 1), Term("product", 0, 1), *[Term("bias", 0)] * is_bias]
        derived = derive(Scope(forms, subject.pointwise.ranks), terms, rounded=False)
        rational, limits = Rational(derived.system), derived.results[:2]
        places = (item.origin.location(item.index).formula.args[0].expr for item in items)
        first, second = (Pole(derived.system, rational, *each) for each in zip(points, limits, places, strict=True))
        a, b = (int(item.vector is None) for item in items)
        weights = [pole.moment(rational.of(limits[k], {*points}), 0, 1) for k, pole in enumerate((first, second))]

        def total(place: int, moment: Any) -> sp.Expr:
            """The term of the kurtosis stays apart."""
            parts = (moment(rational.of(part, {*points})) for part in derived.summands[place])
            return sp.Add(*(compact(rational.shown(part / weights[0] ** a)) for part in parts))

        if not is_bias:
            return total(2, lambda x: second.moment(first.moment(x, a, 2), b, 2) / weights[1] ** b)
        bias = total(3, lambda x: first.moment(x, a, 3))
        bias -= total(2, lambda x: second.moment(first.moment(x, 1, 2), 0, 2) / weights[1]) if a else 0
        return compact(bias)

    def _form(self, k: int, point: sp.Symbol | None = None) -> sp.Expr:
        return sp.Function(f"m_{k + 1}" if len(self._names) > 1 else "m")(point or self._subject.z)

    def _as_residues(self, term: Term) -> sp.Expr:
        (kind, j, k), z, w = term, self._subject.z, self._subject.pointwise.w
        items = self._subject.items

        def form(k: int, point: sp.Symbol) -> sp.Expr:
            return self._form(k, point) if isinstance(items[k], AtSpike) else items[k]

        def integral(k: int, point: sp.Symbol, formula: sp.Expr) -> sp.Expr:
            if not isinstance(items[k], AtSpike):
                return formula
            if items[k].vector is not None:
                return -_RESIDUE(formula, point)
            scale, rest = formula.as_independent(point, as_Add=False)
            return scale * _RESIDUE((point - self._names[k]) * rest, point) / _RESIDUE(self._form(k), z)

        if kind != "bias":
            return integral(k, w, integral(j, z, _COVARIANCE(form(j, z), form(k, w))))
        bias = integral(j, z, _BIAS(form(j, z)))
        if isinstance(items[j], AtSpike) and items[j].vector is None:
            bias -= _RESIDUE(integral(j, z, _COVARIANCE(form(j, z), form(j, w))), w) / _RESIDUE(self._form(j), z)
        return bias


def _closed_form(item: AtSpike | sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    return item.quantity.formula.args[0].expr if isinstance(item, AtSpike) and item.quantity.is_closed else otherwise
