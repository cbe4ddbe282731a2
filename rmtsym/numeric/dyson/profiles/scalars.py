"""The equivalents of scalars that hold a profile: their equations, their orders and their numbers."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.checks import is_random, nodes
from ....core.errors import NotComputable
from ....core.laws import Law
from ....core.parse import shorten
from ....core.scalars import Dot, LogDet, Tr
from ....core.values import resolve
from ....symbolic.dyson.finite_rank import as_row_times_column, with_cuts
from ....symbolic.dyson.new_point import check_test_sizes
from ....symbolic.dyson.universality import check_scalars
from ....symbolic.orders import RESOLUTION
from ....symbolic.profiles.display import ProfileLimit, Writer
from ....symbolic.profiles.pencil import pencil_of
from ....symbolic.rewrite.entrywise import Rewriting
from ....symbolic.rewrite.orders import SourceOrders
from ...digits import Effort
from ..few_directions import suspects
from ..guard import LEAST_DIMENSION, norms_of
from ..results import final_value, could_be_real, over_grid, settled
from .limits import Limits

# A sum below this share of its terms is 0, but for rounding.
_ROUNDING = 1e-12


class ProfileScalars(ProfileLimit):
    """Of the sources of `rewriting`. `estimates` has their orders on paper."""

    def __init__(self, rewriting: Rewriting) -> None:
        super().__init__(rewriting.sources, rewriting)
        check_scalars(rewriting.plain, self.finite)
        orders = SourceOrders(rewriting, rewriting.sizes)
        self.estimates = [orders.accepted(source) for source in rewriting.sources]
        # What has no pencil is refused at once.
        for node in self._elementary():
            pencil_of(sp.Inverse(node.arg) if isinstance(node, LogDet) else as_row_times_column(node), self.finite)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProfileScalars, (self.rewriting,)

    def _written(self, writer: Writer) -> list[sp.Expr]:
        return [writer.scalar(with_cuts(expr, self.finite)) for expr in self.rewriting.plain]

    def _elementary(self) -> list[sp.Expr]:
        cut = with_cuts(sp.Tuple(*self.rewriting.plain), self.finite)
        return [node for node in nodes(cut) if isinstance(node, Tr | Dot | LogDet) and is_random(node)]

    def numbers(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        """One for each source, with further axes before that if the values span a grid."""
        return over_grid(self, values, lambda point: self._numbers(point, digits))

    def _numbers(self, values: Mapping[Any, Any], digits: int | None) -> list[Any]:
        rough = self._checked(values)
        is_real = could_be_real(self, rough.values.given)

        def compute(effort: Effort) -> list[Any]:
            with effort.numbers.active():
                limits = rough.with_numbers(effort.numbers)
                return [self._value(limits, expr, effort, is_real) for expr in self.rewriting.plain]

        return settled(compute, digits, None)

    def _value(self, limits: Limits, expr: sp.Expr, effort: Effort, is_real: bool) -> Any:
        return final_value(limits.values.filled(limits.factoring(expr)), {}, effort, is_real)

    def fixed_point(self, values: Mapping[Any, Any], digits: int | None) -> dict[sp.Expr, Any]:
        if digits is not None:
            raise NotComputable("the unknowns of a variance profile are given in doubles only; leave out digits")
        limits, found = self._checked(values, factored=False), {}
        with DOUBLES.active():
            for name in self.unknowns:
                pencil, index = self._writing[1][name]
                vector = limits.system(pencil).spread(limits.solution(pencil))[index][0]
                found[name] = vector if name.is_Matrix else vector[0].item()
        return found

    def _checked(self, values: Mapping[Any, Any], factored: bool = True) -> Limits:
        """The limits in doubles, if the sources concentrate at these values."""
        given = resolve(sp.Tuple(*self.sources), values)
        check_test_sizes(self.sources, given)
        with DOUBLES.active():
            limits = Limits.at(self.rewriting, given, factored)
            self._check_orders(limits)
        return limits

    def _check_orders(self, limits: Limits) -> None:
        """As `Guard` does, with the orders of the leaves and of each sum read from their values."""
        given, sizes = limits.values.given, self.rewriting.sizes
        least = min((abs(limits.values.scalar(size)) for size in sizes.scale.sizes), default=LEAST_DIMENSION)
        base = max(least, LEAST_DIMENSION)
        # A profile is judged by its own rule.
        outside = sp.Tuple(*map(sizes.plain, self.rewriting.plain)).free_symbols & sizes.scale.leaves
        norms = {leaf: norms_of(given[leaf], leaf) for leaf in outside if not isinstance(given[leaf], Law)}
        readings = {x: round(math.log(mean, base), 1) if mean else -math.inf for x, (mean, _) in norms.items()}
        readings = {leaf: order if least == base else max(order, 0.0) for leaf, order in readings.items()}

        @cache
        def value(part: sp.Expr) -> complex:
            rewritten = limits.factoring(self.rewriting.without_tags(part))
            return complex(final_value(limits.values.filled(rewritten), {}, Effort(DOUBLES), False))

        def drop(part: sp.Expr, terms: tuple[sp.Expr, ...]) -> float:
            if part.free_symbols - given.keys() or (terms == (1,) and least < base):
                return -math.inf
            parts = [abs(value(term)) for term in terms or (part.args if part.is_Add else ())]
            share = abs(value(part)) / (max(parts, default=1) or 1)
            return math.inf if share <= _ROUNDING * (part.is_Add and not terms) else -math.log(share, base)

        orders = SourceOrders(self.rewriting, sizes.at(base, readings), drop)
        for source in self.sources:
            orders.accepted(source)
        peaks = [(leaf, math.log(top, base)) for leaf, (_, top) in norms.items() if top > 1]
        for node in suspects(self._elementary(), peaks):
            if least == base and limits.spread(limits.factoring(node)) >= base**-RESOLUTION:
                raise NotComputable(
                    f"{shorten(node)} does not concentrate at these values: a few directions of a fixed matrix "
                    "dominate it. Write them as vectors, or simulate it with rs.draw"
                )
