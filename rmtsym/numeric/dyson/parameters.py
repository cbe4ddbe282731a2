"""The values of an equivalent's parameters that need work of their own: solutions, and a ridge of 0."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import nodes
from ...core.errors import NotComputable
from ...core.solution import Solution, outermost_solutions
from ...core.values import resolve
from ...symbolic.substitutions import ridges
from ..digits import MAX_DIGITS, Digits
from ..evaluate import evaluate, presented
from ..grids import ParameterGrid
from ..vanishing import limit_at_zero, vanishing_symbol

_SPARE_DIGITS = 20, 45, 150
_CANCELLED = 2  # the powers of a tiny ridge that the terms of a formula are expected to lose

# At (values, digits): one number for each result, with further axes before that if the values span a grid.
Compute = Callable[[Mapping[Any, Any], int | None], Any]


def stand_ins(sources: Sequence[sp.Expr]) -> dict[Solution, sp.Symbol]:
    """A symbol for each solution, which the engine takes for one more parameter."""
    whole, found = sp.Tuple(*sources), {}
    taken = {str(node.name) for node in nodes(whole) if hasattr(node, "name") and not node.is_Dummy}
    for node in outermost_solutions(whole):
        name = node.label
        while name in taken:
            name += "'"
        taken.add(name)
        found[node] = sp.Symbol(name, **node.unknowns[node.index].assumptions0)
    return found


class Parameters:
    """`compute` for the equivalent of `sources`, whose solutions stand in its system as `symbols`."""

    def __init__(self, sources: Sequence[sp.Expr], symbols: Mapping[Solution, sp.Symbol], compute: Compute) -> None:
        self._sources, self._symbols, self._compute = sp.Tuple(*sources), symbols, compute

    def __call__(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        if not self._symbols:
            try:
                return self._compute(values, digits)
            except NotComputable as error:
                refusal = error
        given, candidates = resolve(self._sources, values), ridges(self._sources)
        grids = {s: value for s, value in given.items() if isinstance(s, sp.Symbol) and np.ndim(value)}
        if not grids:
            return self._at_point(values, digits) if self._symbols else self._limit(values, digits, refusal)
        grid = ParameterGrid(grids)
        is_alone = np.full(np.prod(grid.shape), bool(self._symbols))
        for symbol in (symbol for symbol in candidates & given.keys() if symbol.is_Symbol):
            is_alone |= grid.columns.get(symbol, given[symbol]) == 0
        together = {symbol: column[~is_alone] for symbol, column in grid.columns.items()}
        batch = iter(() if is_alone.all() else self._compute(_with(values, together), digits))
        rows = [
            self._at_point(_with(values, point), digits) if alone else list(next(batch))
            for point, alone in zip(grid, is_alone, strict=True)
        ]
        return grid.shaped(np.array(rows, dtype=object if digits else None))

    def _at_point(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        try:
            return self._solved(values, digits)
        except NotComputable as refusal:
            return self._limit(values, digits, refusal)

    def _limit(self, values: Mapping[Any, Any], digits: int | None, refusal: NotComputable) -> list[Any]:
        symbol = vanishing_symbol(ridges(self._sources), resolve(self._sources, values), refusal)

        def compute(ridge: Any, wanted: int | None) -> Any:
            # Two runs can agree on what is left when a term is lost altogether, so the ridge must be seen beside 1.
            lost = _CANCELLED * len(str(ridge.q)) if wanted else 0
            return self._solved(_with(values, {symbol: ridge}), wanted and min(wanted + lost, MAX_DIGITS))

        return [presented(limit, digits) for limit in limit_at_zero(compute, symbol, digits, refusal)]

    def _solved(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        """With digits, the solutions are carried ever further, until the results no longer depend on that."""
        if not self._symbols:
            return self._compute(values, digits)

        def at(carried: int | None, wanted: int | None) -> Any:
            roots = evaluate(list(self._symbols), _with(values, self._sizes(values)), carried)
            roots = [sp.Rational(str(root)) if isinstance(root, Digits) else root for root in roots]
            return self._compute(_with(values, dict(zip(self._symbols.values(), roots, strict=True))), wanted)

        if digits is None:
            return at(None, None)
        runs = (at(min(digits + spare, MAX_DIGITS), digits) for spare in _SPARE_DIGITS)
        for before, last in pairwise(runs):
            if before == last:
                return last
        raise NotComputable("its terms cancel, and it was not shown to be 0: compare the two sides with d.identity")

    def _sizes(self, values: Mapping[Any, Any]) -> dict[sp.Symbol, Any]:
        """A solution may hold a size that only a matrix outside it gives."""
        return {s: value for s, value in resolve(self._sources, values).items() if isinstance(value, sp.Integer)}


def _with(values: Mapping[Any, Any], new: Mapping[sp.Symbol, Any]) -> dict[Any, Any]:
    names = {symbol.name for symbol in new}
    return {key: value for key, value in values.items() if getattr(key, "name", key) not in names} | dict(new)
