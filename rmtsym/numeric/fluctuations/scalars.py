"""The scalars whose fluctuations are asked for, and whether they are still linear in the noise at given values."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.independent import BernoulliMatrix, IidMatrix
from ...core.parse import shorten
from ...core.reality import is_real
from ...core.values import resolve
from ...symbolic.dyson.analysis import Analysis
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.scale import Scale
from ...symbolic.dyson.sizes import SMALL
from ...symbolic.fluctuations.scope import Scope
from ...symbolic.fluctuations.smoothness import SIMULATE, check_linear
from ...symbolic.rewrite.independent import Independent
from ..dyson.guard import LEAST_DIMENSION, Guard
from ..dyson.lindeberg import check_lindeberg
from ..dyson.parameters import stand_ins
from ..dyson.point import SystemPoint
from ..dyson.provisos import check_rewriting
from ..dyson.results import evaluate_results, over_grid
from ..evaluate import evaluate

Values = Mapping[Any, Any]
_MOST_ROWS = 1_000_000


class _Linearity(Guard):
    _is_repeated = False

    def check(self, given: Any, point: SystemPoint, columns: Mapping[sp.Symbol, Any]) -> None:
        # A very small matrix stands for its repeats, among which no direction stands out.
        self._is_repeated = any(size.xreplace(given) <= SMALL for size in self._sizes(given))
        super().check(given, point, columns)

    def _analyse(self, scale: Scale, drop: Any, strictly: bool = False) -> None:
        if scale.noisy and not self._is_repeated:
            raise NotComputable(
                f"a few directions dominate {shorten(next(iter(scale.noisy)))} at these values, so its noise is not "
                f"normal. {SIMULATE}"
            )
        scale.noisy = {}
        analysis = Analysis(self._system, scale, drop)
        for expr in self._exprs:
            check_linear(analysis, expr, scale.finite)


class Scalars:
    """Each solution in the `sources` stands in the `scope` as one more parameter."""

    def __init__(self, sources: Sequence[sp.Expr], ranks: frozenset[sp.Expr] = frozenset()) -> None:
        self.items = self.sources = tuple(sources)
        self.stand_ins = stand_ins(sources)
        self.scope = Scope([source.xreplace(self.stand_ins) for source in sources], ranks)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scalars, (self.sources, self.scope.finite)

    @cached_property
    def _guarded(self) -> tuple[Limit, Guard]:
        scope = self.scope
        return Limit(scope.system, self.sources, scope.limits), _Linearity(scope.system, scope.exprs, scope.limits)

    def is_real(self, k: int) -> bool:
        return is_real(self.sources[k])

    def check(self, values: Values) -> None:
        numbers(*self._guarded, values, None)
        check_entries(self.sources, values)


def check_entries(sources: Sequence[sp.Expr], values: Values) -> None:
    """Refuses a kurtosis that no law has, and entries or a mask so sparse that a few of them set the law."""
    whole = sp.Tuple(*sources)
    if not (matrices := whole.atoms(IidMatrix, BernoulliMatrix)):
        return
    check_lindeberg(whole, values)
    given = {symbol: value for symbol, value in resolve(whole, values).items() if isinstance(symbol, sp.Symbol)}
    for matrix in matrices:
        law = matrix.ensemble
        if isinstance(matrix, BernoulliMatrix):
            # The rewriting judges a matrix of chances, row by row.
            chance, *sizes = evaluate([1 if law.chance.is_Matrix else law.chance, *matrix.shape], given)
            if np.any(chance * np.maximum(np.minimum(*sizes), LEAST_DIMENSION) < SMALL):
                raise NotComputable(f"{matrix} keeps fewer than {SMALL} entries of a row or a column. {SIMULATE}")
        elif law.kurtosis.free_symbols and law.kurtosis.free_symbols <= given.keys():
            least = np.min(evaluate(law.kurtosis, given))
            if least < -2:
                raise InputError(f"no law has this excess kurtosis: that of {matrix} is at least -2, or -1 if complex")


def check_independent(exact: Independent, values: Values) -> None:
    """Refuses the values that its rough rewriting refuses, but for a term that is too large to be left out there."""
    given = {x: value for x, value in resolve(sp.Tuple(*exact.sources), values).items() if isinstance(value, sp.Expr)}
    sizes = (sp.S(size.xreplace(given)) for size in exact.sizes.scale.sizes)
    if any(size.is_number and size > _MOST_ROWS for size in sizes):
        raise NotComputable(
            f"the second order of a graph or a mask is summed row by row, for at most {_MOST_ROWS:,} rows. "
            "rs.equivalent and rs.spikes give the limit"
        )
    rough, lenient = exact.rough, copy(exact.rough)
    lenient.provisos = replace(rough.provisos, faint=[])
    check_rewriting(lenient, values)
    check_entries(exact.sources, values)
    if rough.provisos.faint:
        try:
            check_rewriting(rough, values)
        except NotComputable:
            # Such a term is kept here, as a profile. That must not be too thin.
            check_rewriting(exact, values)


def numbers(limit: Limit, guard: Guard, values: Values, digits: int | None) -> Any:
    compute = partial(evaluate_results, limit, guard, digits=digits)
    return over_grid(limit, values, compute, together=guard if digits is None else None)
