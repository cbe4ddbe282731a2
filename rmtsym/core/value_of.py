"""A result that is one number, such as the overlap of a spike or a variance, as part of a SymPy expression."""

from itertools import count
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import sympy as sp

from .errors import InputError
from .named import Named
from .tree import nodes

# Results of one label are told apart, and sorted, by the order of their first use.
_SERIALS, _COUNTER = WeakKeyDictionary[Any, int](), count()


class ValueOf(sp.AtomicExpr):
    """It prints as `label`. Only `evaluate` looks into its `result`."""

    __slots__ = ("label", "result", "serial")
    is_commutative, is_number = True, False
    result: Any
    label: sp.Expr
    serial: int

    def __new__(cls, result: Any, label: sp.Expr) -> "ValueOf":
        node: ValueOf = super().__new__(cls)
        node.result, node.label, node.serial = result, label, _SERIALS.setdefault(result, next(_COUNTER))
        return node

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.result, self.label

    def _hashable_content(self) -> tuple[int]:
        return (self.serial,)

    @property
    def free_symbols(self) -> set[sp.Basic]:
        parts = set(nodes(sp.Tuple(*self.result.sources)))
        sizes = sp.Tuple(*(size for part in parts if part.is_Matrix for size in part.shape))
        return {part for part in parts if isinstance(part, sp.Symbol | sp.MatrixSymbol)} | set(sizes.free_symbols)

    def refuse(self) -> NoReturn:
        raise InputError(
            f"{self} is known only as a number, from rs.evaluate, so it cannot go into an engine, a derivative or "
            "subs. Evaluate it first, or take the closed form in its formula or its value, if it has one"
        )

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> "ValueOf":
        return self.refuse() if not old.has(ValueOf) and old.free_symbols & self.free_symbols else self

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr:
        return self.refuse() if symbol in self.free_symbols else sp.S.Zero

    def _eval_derivative_n_times(self, symbol: sp.Basic, order: int) -> sp.Expr:
        return self._eval_derivative(symbol)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.label))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(printer._print(self.label if exp is None else sp.Pow(self.label, sp.Symbol(exp), evaluate=False)))


def with_values_in_sight(expr: sp.Expr) -> sp.Expr:
    """`expr` without the names that hide such a result."""
    return expr.xreplace({node: with_values_in_sight(node.definition) for node in nodes(expr) if _names_value(node)})


def _names_value(node: sp.Basic) -> bool:
    return isinstance(node, Named) and holds_value(node.definition)


def holds_value(expr: object) -> bool:
    """Whether `expr` is such a result, or an expression in one."""
    if isinstance(expr, sp.Basic):
        return any(isinstance(node, ValueOf) or _names_value(node) for node in nodes(expr))
    return hasattr(expr, "_combination")
