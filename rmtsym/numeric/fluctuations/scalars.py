"""The scalars whose fluctuations are asked for, and whether they are still linear in the noise at given values."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import NotComputable
from ...core.independent import BernoulliMatrix
from ...core.parse import shorten
from ...core.reality import is_real
from ...core.values import resolve
from ...symbolic.dyson.analysis import Analysis
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.scale import Scale
from ...symbolic.dyson.sizes import SMALL
from ...symbolic.fluctuations.scope import Scope
from ...symbolic.fluctuations.smoothness import SIMULATE, check_linear
from ..dyson.guard import LEAST_DIMENSION, Guard
from ..dyson.parameters import stand_ins
from ..dyson.results import evaluate_results, over_grid
from ..evaluate import evaluate

Values = Mapping[Any, Any]


class _Linearity(Guard):
    def _analyse(self, scale: Scale, drop: Any, strictly: bool = False) -> None:
        for node in scale.noisy:
            raise NotComputable(
                f"a few directions dominate {shorten(node)} at these values, so its noise is not normal. {SIMULATE}"
            )
        analysis = Analysis(self._system, scale, drop)
        for expr in self._exprs:
            check_linear(analysis, expr, self._system.algebra.finite)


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
        for mask in sp.Tuple(*self.sources).atoms(BernoulliMatrix):
            given = resolve(sp.Tuple(*self.sources), values)
            chance, *sizes = evaluate([mask.ensemble.chance, *mask.shape], {x: given[x] for x in given if x.is_Symbol})
            if np.any(chance * np.maximum(np.minimum(*sizes), LEAST_DIMENSION) < SMALL):
                raise NotComputable(f"{mask} keeps fewer than {SMALL} entries of a row or a column. {SIMULATE}")


def numbers(limit: Limit, guard: Guard, values: Values, digits: int | None) -> Any:
    compute = partial(evaluate_results, limit, guard, digits=digits)
    return over_grid(limit, values, compute, together=guard if digits is None else None)
