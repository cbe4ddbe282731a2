"""A deterministic equivalent as part of a SymPy expression, which is what sp.sqrt or sp.log makes of it."""

from typing import Any

import sympy as sp

import rmtsym

from .named import Named, NamedScalar, abbreviate
from .tree import nodes
from .value_of import ValueOf, holds_value, with_values_in_sight


class LimitOf(NamedScalar):
    """The equivalent of its `definition`. The engines see the definition, and `evaluate` takes the limit."""

    def __new__(cls, *args: Any) -> "LimitOf":
        node: LimitOf = sp.Expr.__new__(cls, *(abbreviate("limit", "", *args).args if len(args) == 1 else args))
        return node

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return sp.S(rmtsym.equivalent(self).subs(old, new)) if self.definition.has(old) else self

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S(rmtsym.derivative(self, symbol))

    def _sympystr(self, printer: Any) -> str:
        return f"equivalent({printer._print(self.definition)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\overline{{{printer._print(self.definition)}}}" + (f"^{{{exp}}}" if exp else "")


def as_result(value: Any) -> Any:
    """An expression that holds results, as the one result that it is. Anything else is left as it is."""
    if isinstance(value, sp.Expr) and holds_value(value):
        value = with_values_in_sight(value)
        held = next(node for node in nodes(value) if isinstance(node, ValueOf))
        return held.result if held == value else held.result._combination(value)
    return rmtsym.equivalent(value) if isinstance(value, sp.Expr) and _holds_limit(value) else value


def _holds_limit(expr: sp.Expr) -> bool:
    names = (node for node in nodes(expr) if isinstance(node, Named))
    return any(isinstance(name, LimitOf) or _holds_limit(name.definition) for name in names)
