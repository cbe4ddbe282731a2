"""A formula in the unknowns and the named parts of an equivalent, as a side of an identity."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from ..core.checks import check
from ..core.matrices import Ones
from ..numeric.evaluate import evaluate

# The unknowns have this many digits more than the formula, whose terms may cancel.
_SPARE_DIGITS = 20


def bound(formula: sp.Expr, limit: Any) -> Any:
    """`formula`, tied to `limit` if it holds one of its names."""
    for line in reversed(limit.definitions):
        formula = formula.xreplace({line.lhs: line.rhs})
    return _AtFixedPoint(check(formula), limit) if formula.free_symbols & set(limit.unknowns) else formula


class _AtFixedPoint:
    """It is evaluated as a limit is. Its `sources` hold every symbol that needs a value, and so not the unknowns."""

    def __init__(self, formula: sp.Expr, limit: Any) -> None:
        self._formula, self._limit = formula, limit
        self.sources = (
            *limit.sources,
            formula.xreplace({x: Ones(x.rows) if x.is_Matrix else sp.pi for x in limit.unknowns}),
        )

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> Any:
        unknowns = self._limit.fixed_point(values, digits and digits + _SPARE_DIGITS)
        return evaluate(self._formula, {**values, **unknowns}, digits)
