"""Named sub-expressions. Each prints as its name and means its definition."""

from functools import cached_property
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.precedence import PRECEDENCE

from .errors import InputError
from .fields import Field, is_complex
from .matrices import Leaf, Wrapper, as_expression, as_name
from .reality import is_real
from .samples import SamplePoint
from .scalars import ScalarNode
from .tree import instances
from .types import Expression


class _Defined(Leaf):
    """The content of a name from `define`, which a report must explain."""

    __slots__ = ()


class Named(sp.Expr):
    """A sub-expression that prints as `name`, and is differentiated and evaluated as its `definition`.

    `markup` replaces the name in LaTeX. It is inserted as it stands, so it never comes from a user.
    """

    precedence = 1000

    def __new__(cls, name: str | Str, definition: sp.Expr, markup: str | Str = "") -> "Named":
        held = sp.sympify(definition, strict=True)
        if not isinstance(held, Leaf) and held.has(sp.MatrixExpr):
            # SymPy's simplify and factor fail on sums of matrices, so these are kept out of their reach.
            held = Leaf(held)
        kind = NamedMatrix if isinstance(getattr(held, "content", held), sp.MatrixExpr) else NamedScalar
        return sp.Expr.__new__(kind, Str(str(name)), held, Str(str(markup)))

    @property
    def symbol(self) -> Expression:
        return sp.Symbol(self.args[0].name)

    @property
    def definition(self) -> Expression:
        return self.args[1].content if isinstance(self.args[1], Leaf) else self.args[1]

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.definition,)

    nonnegative_parts = real_parts

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set(self.definition.free_symbols)

    def equation(self) -> Expression:
        """``name = definition``, for display."""
        return sp.Eq(self, self.definition, evaluate=False)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        if not isinstance(self.args[1], Leaf):
            return None
        return self.definition.subs(old, new) if unfold(self.definition).has(old) else self

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0].name)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(self.args[2].name or printer._print(self.symbol)) + (f"^{{{exp}}}" if exp else "")


class NamedScalar(Named, ScalarNode):
    """A named scalar."""

    def sort_key(self, order: str | None = None) -> Any:
        # A name that holds a leaf sorts as a trace does, after the plain symbols.
        return super().sort_key(order) if isinstance(self.args[1], Leaf) else self.symbol.sort_key(order)

    def _is_real(self) -> bool:
        return is_real(self.definition)

    def _eval_is_positive(self) -> bool | None:
        return self.definition.is_positive

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.definition.diff(symbol)


class NamedMatrix(Named, Wrapper):
    """A named vector or matrix."""

    body = Named.definition

    @property
    def field(self) -> Field:
        return "complex" if is_complex(self.definition) else "real"


class Bracket(NamedMatrix):
    """a + b or a - b for two matrix symbols, as one factor. SymPy's simplify and solve fail on the plain sum."""

    precedence = PRECEDENCE["Add"]
    is_bracket = True

    def __new__(cls, first: sp.MatrixExpr, sign: int, second: sp.MatrixExpr) -> sp.MatrixExpr:
        if first == second or not all(isinstance(part, sp.MatrixSymbol) for part in (first, second)):
            return first + sign * second
        return sp.Expr.__new__(cls, first, sp.Integer(sign), second)

    @cached_property
    def body(self) -> Expression:
        return self.args[0] + self.args[1] * self.args[2]

    @property
    def definition(self) -> Expression:
        return self.body

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])} {'+' if self.args[1] > 0 else '-'} {printer._print(self.args[2])}"


def abbreviate(name: str, markup: str, definition: sp.Expr) -> sp.Expr:
    """`definition` under a name that an engine chooses, and that no rewriting enters."""
    return Named(name, Leaf(definition), markup)


def define(name: str, expression: object) -> Expression:
    """`expression` under a name. The engines see the expression, and a report shows the name and defines it once."""
    definition = as_expression(expression)
    if any(point.index < 0 for point in definition.atoms(SamplePoint)):
        raise InputError(f"{name} depends on the point of an average: give a name to the whole average instead")
    return Named(as_name(name), _Defined(definition))


def defined(expr: sp.Basic) -> list[Named]:
    """The names from `define` in `expr`, each after those that its definition uses."""
    names = sorted((name for name in expr.atoms(Named) if isinstance(name.args[1], _Defined)), key=str)
    return list(dict.fromkeys(each for name in names for each in [*defined(name.definition), name]))


def unfold(expr: sp.Basic) -> sp.Basic:
    """`expr` with every name replaced by its definition."""
    return expr.xreplace({node: unfold(node.definition) for node in instances(expr, Named)})
