"""Equations of a Dyson system in the form that Newton's method takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from ...symbolic.dyson.system import System
from ..fixed_point.newton import as_linearised, narrowed, newton
from .point import Setting, SystemPoint

Known = Mapping[sp.Symbol, Any]


class Equations:
    """``unknowns = rights``, with the symbolic Jacobian. A row holds the unknowns, and then any `parameters`."""

    def __init__(
        self,
        system: System,
        setting: Setting,
        equations: Mapping[sp.Symbol, sp.Expr],
        parameters: Sequence[sp.Symbol] = (),
    ) -> None:
        self.setting, self.unknowns, self._columns = setting, list(equations), [*equations, *parameters]
        rights = list(equations.values())
        self.exprs = rights + [system.diff(right, column) for right in rights for column in self._columns]

    def point(self, x: Any, known: Known) -> SystemPoint:
        return SystemPoint(self.setting, {**known, **dict(zip(self._columns, x.T, strict=True))})

    def linearised(self, rows: Any, x: Any, known: Known | None = None) -> tuple[Any, Any]:
        table = self.point(x, chosen(known or {}, rows)).table(self.exprs, len(x))
        return as_linearised(table, x[:, : len(self.unknowns)])

    def roots(self, guess: Any, known: Known) -> Any:
        """The roots near the rows of `guess`; NaN where there is no quick convergence."""
        return narrowed(newton(lambda rows, x: self.linearised(rows, x, known), guess, self.setting.numbers).x)


def chosen(known: Known, rows: Any) -> dict[sp.Symbol, Any]:
    return {symbol: values[rows] for symbol, values in known.items()}
