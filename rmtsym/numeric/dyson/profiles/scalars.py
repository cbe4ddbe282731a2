"""The equivalents of scalars that hold a profile: their equations, their orders and their numbers."""

import math
from collections.abc import Mapping
from typing import Any

import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.checks import is_random, nodes
from ....core.errors import NotComputable
from ....core.parse import shorten
from ....core.scalars import Dot, LogDet, Tr
from ....core.values import resolve
from ....symbolic.dyson.analysis import Analysis
from ....symbolic.dyson.finite_rank import as_row_times_column, with_cuts
from ....symbolic.dyson.new_point import check_test_sizes
from ....symbolic.dyson.universality import check_scalars
from ....symbolic.orders import RESOLUTION, Estimate
from ....symbolic.profiles.display import ProfileLimit, Writer
from ....symbolic.profiles.pencil import pencil_of
from ....symbolic.rewrite.entrywise import Rewriting
from ....symbolic.rewrite.orders import SourceOrders
from ...digits import IN_DOUBLES, Effort
from ..few_directions import suspects
from ..results import could_be_real, final_value, over_grid, settled
from ..rewritten_orders import Readings
from .limits import Limits


class ProfileScalars(ProfileLimit):
    """Of the sources of `rewriting`. `estimates` has their orders on paper."""

    def __init__(self, rewriting: Rewriting) -> None:
        super().__init__(rewriting.sources, rewriting)
        check_scalars(rewriting.plain, self.finite)
        orders = SourceOrders(rewriting, rewriting.sizes)
        self.estimates = [self._judged(orders, source) for source in rewriting.sources]
        # What has no pencil is refused at once.
        for node in self._elementary():
            pencil_of(sp.Inverse(node.arg) if isinstance(node, LogDet) else as_row_times_column(node), self.finite)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rewriting,)

    def _judged(self, analysis: Analysis, source: sp.Expr) -> Estimate:
        return analysis.accepted(source)

    def _written(self, writer: Writer) -> list[sp.Expr]:
        return [writer.scalar(with_cuts(expr, self.finite)) for expr in self.rewriting.plain]

    def _elementary(self) -> list[sp.Expr]:
        cut = with_cuts(sp.Tuple(*self.rewriting.plain), self.finite)
        return [node for node in nodes(cut) if isinstance(node, Tr | Dot | LogDet) and is_random(node)]

    def numbers(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        """One for each source, with further axes before that if the values span a grid."""
        return over_grid(self, values, lambda point: self._numbers(point, digits))

    def _numbers(self, values: Mapping[Any, Any], digits: int | None) -> list[Any]:
        rough = self.checked(values)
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
        limits, found = self.checked(values, factored=False), {}
        with DOUBLES.active():
            for name in self.unknowns:
                pencil, index = self._writing[1][name]
                vector = limits.system(pencil).spread(limits.solution(pencil))[index][0]
                found[name] = vector if name.is_Matrix else vector[0].item()
        return found

    def checked(self, values: Mapping[Any, Any], factored: bool = True) -> Limits:
        """The limits in doubles, if the sources concentrate at these values."""
        given = resolve(sp.Tuple(*self.sources), values)
        check_test_sizes(self.sources, given)
        with DOUBLES.active():
            limits = Limits.at(self.rewriting, given, factored)
            self._check_orders(limits)
        return limits

    def _check_orders(self, limits: Limits) -> None:
        def limit(part: sp.Expr) -> complex:
            return complex(self._value(limits, part, IN_DOUBLES, False))

        readings = Readings(self.rewriting, limits.values.given)
        readings.check(limit, self._judged)
        peaks = [(leaf, math.log(top, readings.base)) for leaf, (_, top) in readings.norms.items() if top > 1]
        for node in suspects(self._elementary(), peaks) if readings.least == readings.base else ():
            if limits.spread(limits.factoring(node)) >= readings.base**-RESOLUTION:
                raise NotComputable(
                    f"{shorten(node)} does not concentrate at these values: a few directions of a fixed matrix "
                    "dominate it. Write them as vectors, or simulate it with rs.draw"
                )
