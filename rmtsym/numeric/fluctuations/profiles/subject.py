"""Scalars and spikes that hold a profile, a graph or a mask, and their second order at given values."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import sympy as sp

from ....core.reality import is_real
from ....core.scalars import Tr
from ....core.values import resolve
from ....symbolic.fluctuations.profiles import Slopes
from ....symbolic.fluctuations.terms import Term
from ....symbolic.profiles.display import ProfileLimit
from ....symbolic.rewrite.independent import has_random_entries
from ...digits import IN_DOUBLES, Effort
from ...dyson.fixed_values import FixedValues
from ...dyson.parameters import stand_ins
from ...dyson.provisos import check_rewriting
from ...dyson.results import could_be_real, final_value, settled
from ...evaluate import evaluate
from ...spikes.quantities import SpikeQuantity
from ..scalars import Values
from ..spikes import sources_of
from .cumulants import linear_in
from .entries import EntryCumulants
from .scalars import SmoothScalars, Statistics
from .spikes import AtProfileSpike
from .statistic import Channels, Parts, Small


class WithProfiles:
    """Each solution in the `sources` stands in the `scalars` as one more parameter.

    `linear` names the matrices whose single entries stand in a form, among the covariances that were evaluated.
    """

    def __init__(self, written: Sequence[sp.Expr | SpikeQuantity]) -> None:
        self._written, self.sources, self.linear = tuple(written), sources_of(written), set[object]()
        self.items = [AtProfileSpike(each) if isinstance(each, SpikeQuantity) else each for each in written]
        self.spikes = {k: item for k, item in enumerate(self.items) if isinstance(item, AtProfileSpike)}
        self.places = [k for k in range(len(written)) if k not in self.spikes]
        self.stand_ins = stand_ins(plain := [self.items[k] for k in self.places])
        # The sizes of a rewriting come with its first mask or profile, which only a spike may hold.
        extra = [] if has_random_entries(sp.Tuple(*plain)) else [Tr(x.spikes.matrix) for x in self.spikes.values()]
        self.scalars = SmoothScalars([x.xreplace(self.stand_ins) for x in (*plain, *extra)]) if plain else None
        exact = [*(x.exact for x in self.spikes.values()), *([self.scalars.exact] if self.scalars else [])]
        self._letters = {matrix: letter for each in exact for matrix, letter in each.letters.items()}
        self.limit = ProfileLimit([source.xreplace(self.stand_ins) for source in self.sources], exact[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return WithProfiles, (self._written,)

    def is_real(self, k: int) -> bool:
        return k in self.spikes or is_real(self.items[k])

    def numbers(self, terms: Sequence[Term], values: Values, digits: int | None) -> list[Any]:
        given = resolve(sp.Tuple(*self.limit.sources), values)
        limits = self.scalars.limits(given) if self.scalars else ()
        if self.scalars and self.scalars.exact.rough.provisos.faint and {"centre", "bias"} & {x.kind for x in terms}:
            check_rewriting(self.scalars.exact.rough, given)
        outliers = {k: item.outlier(given) for k, item in self.spikes.items()}
        may_be_real = could_be_real(self.limit, given)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                noise = _Noise(EntryCumulants(FixedValues(given, effort.numbers), self._letters))
                if self.scalars:
                    noise.add_scalars(self.places, self.scalars, *(x.with_numbers(effort.numbers) for x in limits))
                for k, item in self.spikes.items():
                    noise.add_spike(k, item, outliers[k], given, effort)
                found = [final_value(self._term(noise, term), {}, effort, may_be_real) for term in terms]
                self.linear |= noise.linear
                return found

        return settled(compute, digits, None, (digits or 0) // 3 if outliers else 0)

    def _term(self, noise: "_Noise", term: Term) -> sp.Expr:
        kind, j, k = term
        if kind in ("covariance", "product"):
            found = noise.covariance(noise.slopes[j], (noise.conjugates if kind == "covariance" else noise.slopes)[k])
            real = (kind == "covariance" and j == k) or (self.is_real(j) and self.is_real(k))
        else:
            found, real = noise.centres[j]() if kind == "centre" else noise.bias(noise.slopes[j]), self.is_real(j)
            found += 0 if kind == "centre" else noise.limits[j]() - (noise.centres[j]() if kind == "bias" else 0)
        # What is known to be real is spared the rounding in its imaginary part.
        return sp.re(found) if real else found


class _Noise:
    """The delta method. Each item is a function of nodes, and each node a sum of statistics. Results are SymPy's."""

    def __init__(self, cumulants: EntryCumulants) -> None:
        self._cumulants, self._channels, self._number = cumulants, Channels(), cumulants.values.as_sympy
        self.slopes, self.conjugates, self.linear = dict[int, Slopes](), dict[int, Slopes](), set[object]()
        self.centres, self.limits = dict[int, Callable[[], sp.Expr]](), dict[int, Callable[[], sp.Expr]]()
        self._filled, self._of_spikes = cumulants.values.filled, dict[sp.Expr, Parts]()
        self._parts, self._between, self._own = cache(self._parts_of), cache(self._covariance_of), cache(self._bias_of)

    def add_scalars(self, places: Sequence[int], scalars: SmoothScalars, rough: Any, exact: Any) -> None:
        self._filled, self._statistics = exact.values.filled, Statistics(exact, self._cumulants, self._channels)
        for j, k in enumerate(places):
            self.slopes[k], self.conjugates[k] = scalars.slopes[j], scalars.conjugates[j]
            self.centres[k] = lambda j=j: rough.values.filled(rough.factoring(scalars.exact.rough.plain[j]))
            self.limits[k] = lambda j=j: exact.values.filled(scalars.exprs[j])

    def add_spike(self, k: int, item: AtProfileSpike, outlier: Any, values: Values, effort: Effort) -> None:
        node, digits = sp.Dummy(), None if effort == IN_DOUBLES else effort.numbers.digits
        limit, self._of_spikes[node] = item.expanded(outlier, effort, self._cumulants, self._channels)
        self.slopes[k] = self.conjugates[k] = Slopes({node: sp.S.One}, {})
        self.centres[k] = lambda: sp.S(evaluate(item.quantity, values, digits))
        self.limits[k] = lambda: self._number(limit)

    def covariance(self, first: Slopes, second: Slopes) -> sp.Expr:
        pairs = product(first.gradient.items(), second.gradient.items())
        return sp.Add(*(self._filled(a * b) * self._between(*sp.ordered([x, y])) for (x, a), (y, b) in pairs))

    def bias(self, slopes: Slopes) -> sp.Expr:
        curved = (self._filled(a) * self._between(*sp.ordered(pair)) / 2 for pair, a in slopes.curvature.items())
        return sp.Add(*(self._filled(a) * self._own(x) for x, a in slopes.gradient.items()), *curved)

    def _parts_of(self, node: sp.Expr) -> Parts:
        return self._of_spikes[node] if node in self._of_spikes else self._statistics(node)

    def _covariance_of(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        self.linear.update(*(linear_in(x.green, x.thin) for x, _ in self._parts(first) if isinstance(x, Small)))
        pairs = product(self._parts(first), self._parts(second))
        return self._number(sum(a * b * x.covariance(y) for (x, a), (y, b) in pairs))

    def _bias_of(self, node: sp.Expr) -> sp.Expr:
        return self._number(sum(weight * statistic.bias() for statistic, weight in self._parts(node)))
