"""The delta method in numbers. Each item is a function of nodes, and each node is a sum of statistics."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from ....core.arithmetic import DOUBLES
from ....symbolic.fluctuations.conjugates import conjugated
from ....symbolic.fluctuations.profiles import Lemma, Slopes, slopes_of
from ...digits import Effort
from ...dyson.profiles.limits import Limits
from ...evaluate import evaluate
from .cumulants import linear_in
from .entries import EntryCumulants
from .scalars import SmoothScalars, Statistics
from .spikes import AtProfileSpike
from .statistic import Channels, Parts, Small, Statistic


class Item(NamedTuple):
    """Its `centre` at first order, its `limit` with nothing left out, and the rest as in `Expanded`."""

    centre: Callable[[], sp.Expr]
    limit: Callable[[], sp.Expr]
    slopes: Slopes
    leading: Slopes
    is_form: bool


class Noise:
    """Results are SymPy numbers. If it `keeps_minor` terms, the leading slopes are all the slopes."""

    def __init__(self, cumulants: EntryCumulants, keeps_minor: bool) -> None:
        self._cumulants, self._keeps_minor, self._channels = cumulants, keeps_minor, Channels()
        self._given, numbers = cumulants.values.given, cumulants.values.numbers
        self._digits = None if numbers is DOUBLES else numbers.digits
        self._filled, self._number = cumulants.values.filled, cumulants.values.as_sympy
        self.items, self.linear, self._of_spikes = dict[int, Item](), set[object](), dict[sp.Expr, Parts]()
        self._parts, self._between, self._own = cache(self._parts_of), cache(self._covariance_of), cache(self._bias_of)

    def add_scalars(self, places: Sequence[int], scalars: SmoothScalars, rough: Limits, exact: Limits) -> None:
        self._filled, self._statistics = exact.values.filled, Statistics(exact, self._cumulants, self._channels)
        formulas = cache(lambda: evaluate(scalars.formulas, self._given, self._digits))

        def centre(j: int) -> sp.Expr:
            if scalars.formulas:
                return sp.S(formulas()[j])
            return rough.values.filled(rough.factoring(scalars.exact.rough.plain[j]))

        for j, (k, each) in enumerate(zip(places, scalars.expanded, strict=False)):
            leading = each.slopes if self._keeps_minor else each.leading
            self.items[k] = Item(
                partial(centre, j), partial(self._filled, each.expr), each.slopes, leading, each.is_form
            )

    def add_spike(self, k: int, spike: AtProfileSpike, outlier: Any, effort: Effort) -> None:
        node = sp.Dummy()
        limit, self._of_spikes[node] = spike.expanded(outlier, effort, self._cumulants, self._channels)

        @cache
        def centre() -> sp.Expr:
            is_rough = spike.exact.plain == spike.exact.rough.plain
            return self._number(limit) if is_rough else sp.S(evaluate(spike.quantity, self._given, self._digits))

        slopes = Slopes({node: sp.S.One}, {})
        self.items[k] = Item(centre, partial(self._number, limit), slopes, slopes, is_form=True)

    def covariance(self, j: int, k: int, is_conjugated: bool) -> sp.Expr:
        one, other = self.items[j], self.items[k]
        sides = (a.slopes if b.is_form else a.leading for a, b in ((one, other), (other, one)))
        first, second = ([(x, self._filled(a)) for x, a in side.gradient.items()] for side in sides)
        if is_conjugated:
            second = [(y, sp.conjugate(a) * self._filled(b)) for x, a in second for y, b in _conjugate(x).items()]
        return sp.Add(*(a * b * self._between(*sp.ordered([x, y])) for (x, a), (y, b) in product(first, second)))

    def bias(self, k: int) -> sp.Expr:
        """The mean, less the `limit`."""
        gradient, curvature = self.items[k].leading
        curved = (self._filled(a) * self._between(*sp.ordered(pair)) / 2 for pair, a in curvature.items())
        return sp.Add(*(self._filled(a) * self._own(x) for x, a in gradient.items()), *curved)

    def quadratic(self, k: int) -> sp.Expr:
        """The mean of the products of two noises within its forms."""
        slopes = self.items[k].leading.gradient.items()
        parts = ((a, w * part.curvature) for x, a in slopes for part, w in self._parts(x) if isinstance(part, Small))
        return sp.Add(*(self._filled(a) * self._number(value) for a, value in parts))

    def _parts_of(self, node: sp.Expr) -> Parts:
        return self._of_spikes[node] if node in self._of_spikes else self._statistics(node)

    def _covariance_of(self, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        self.linear.update(*(linear_in(x.green, x.thin) for x, _ in self._parts(first) if isinstance(x, Small)))
        others, is_mirrored = self._parts(second), second in self._of_spikes
        return self._total(first, lambda x: sum(b * x.covariance(y) for y, b in others), is_mirrored)

    def _bias_of(self, node: sp.Expr) -> sp.Expr:
        return self._total(node, lambda statistic: statistic.bias(), is_mirrored=True)

    def _total(self, node: sp.Expr, term: Callable[[Statistic], Any], is_mirrored: bool) -> sp.Expr:
        """Over its parts. If the `term` is mirrored, the lower half of the circle round a spike gives the conjugate."""
        parts = self._parts(node)
        if is_mirrored and node in self._of_spikes:
            return self._number(2 * sum(weight * term(x) for x, weight in parts[: len(parts) // 2]).real)
        return self._number(sum(weight * term(x) for x, weight in parts))


def _conjugate(node: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """As a gradient. A log det is taken only of a positive matrix, so it is real."""
    return {node: sp.S.One} if isinstance(node, Lemma) else slopes_of(conjugated(node)).gradient
