"""The orders of scalars with masks, profiles or diagonal parts, found again at the user's values, as `Guard` does."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.checks import is_random, nodes
from ...core.laws import Law
from ...core.values import Values, resolve
from ...symbolic.dyson.analysis import Analysis
from ...symbolic.dyson.limit import Limit
from ...symbolic.rewrite.entrywise import Rewriting
from ...symbolic.rewrite.orders import SourceOrders
from .fixed_values import FixedValues
from .guard import LEAST_DIMENSION, Guard, norms_of
from .results import evaluate_results, over_grid

# A sum below this share of its terms is 0, but for rounding.
_ROUNDING = 1e-12
Judge = Callable[[Analysis, sp.Expr], object]


class Readings:
    """The `norms` of the leaves at the values `given`. Orders are powers of `base`, for the `least` size."""

    def __init__(self, rewriting: Rewriting, given: Values) -> None:
        self._rewriting, self._given = rewriting, given
        sizes, values = rewriting.sizes, FixedValues(given, DOUBLES)
        known = (size for size in sizes.scale.sizes if size.free_symbols <= given.keys())
        self.least = min((abs(values.scalar(size)) for size in known), default=LEAST_DIMENSION)
        self.base = max(self.least, LEAST_DIMENSION)
        # A profile is judged by its own rule.
        outside = sp.Tuple(*map(sizes.plain, rewriting.plain)).free_symbols & sizes.scale.leaves & given.keys()
        self.norms = {leaf: norms_of(given[leaf], leaf) for leaf in outside if not isinstance(given[leaf], Law)}

    def check(self, limit: Callable[[sp.Expr], complex | None], judge: Judge = Analysis.accepted) -> None:
        """Refuses a source that `judge` refuses. `limit` gives that of a rewritten scalar, if it is known."""
        value = cache(lambda part: limit(self._rewriting.without_tags(part)))

        def drop(part: sp.Expr, terms: tuple[sp.Expr, ...]) -> float:
            if (terms == (1,) and self.least < self.base) or _unbound(part, self._given):
                return -math.inf
            whole, *parts = map(value, [part, *(terms or (part.args if part.is_Add else ()))])
            if whole is None or None in parts:
                return -math.inf
            share = abs(whole) / (max((abs(x or 0) for x in parts), default=1) or 1)
            return math.inf if share <= _ROUNDING * (part.is_Add and not terms) else -math.log(share, self.base)

        floor = -math.inf if self.least == self.base else 0.0
        orders = {x: round(math.log(mean, self.base), 1) if mean else -math.inf for x, (mean, _) in self.norms.items()}
        sizes = self._rewriting.sizes.at(self.base, {leaf: max(order, floor) for leaf, order in orders.items()})
        analysis = SourceOrders(self._rewriting, sizes, drop)
        for source in self._rewriting.sources:
            judge(analysis, source)


def check_sums(rewriting: Rewriting, limit: Limit, guard: Guard, values: Mapping[Any, Any]) -> None:
    """For the Dyson engine, whose own `guard` does not see what a rewriting has left out."""
    sources = sp.Tuple(*rewriting.sources) if rewriting.is_lossy else sp.Tuple()
    if not (sums := [node for node in nodes(sources) if type(node) is sp.Add and is_random(node)]):
        return

    def check(point: Mapping[Any, Any]) -> list[float]:
        given = resolve(sources, point)
        parts = [rewriting.without_tags(x) for node in sums if not _unbound(node, given) for x in (node, *node.args)]
        formulas = Limit(limit.system, limit.sources, [*map(limit.system.scalar, parts)])
        Readings(rewriting, given).check(
            dict(zip(parts, evaluate_results(formulas, guard, point, None), strict=True)).get
        )
        return [0.0]

    over_grid(limit, values, check)


def _unbound(part: sp.Expr, given: Values) -> bool:
    """Whether `part` holds a symbol without a value, as the variable of a mean around it."""
    return any(symbol.is_Symbol and symbol not in given for symbol in part.free_symbols)
