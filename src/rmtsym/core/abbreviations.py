"""Names for sub-expressions. An abbreviation prints as its name and means its definition."""

from typing import Any

import sympy as sp

from .errors import InputError
from .latex import latex
from .matrices import MatrixNode, as_expression, as_name, is_positive, is_symmetric
from .reality import is_real
from .samples import Point
from .scalars import ScalarNode
from .types import Expression


class _Sealed(sp.Atom):
    """An expression that SymPy's rewriting cannot reach: simplify and factor fail on sums of matrices."""

    __slots__ = ("content",)

    def __new__(cls, content: sp.Expr) -> "_Sealed":
        sealed = super().__new__(cls)
        sealed.content = content
        return sealed

    def __getnewargs__(self) -> tuple[sp.Expr]:
        return (self.content,)

    def _hashable_content(self) -> tuple[sp.Expr]:
        return (self.content,)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.content))


class _Defined(_Sealed):
    """The content of a name from `define`, which a report must explain."""

    __slots__ = ()


class Abbreviation(sp.Basic):
    """Arguments: the name in plain text, the name in LaTeX, the sealed definition."""

    precedence = 1000

    @property
    def definition(self) -> sp.Expr:
        return self.args[2].content

    @property
    def real_parts(self) -> tuple[sp.Expr, ...]:
        return (self.definition,)

    nonnegative_parts = real_parts

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic:
        return self.definition.subs(old, new) if unfold(self.definition).has(old) else self

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set(self.definition.free_symbols)

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0].name)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(self.args[1].name) + ("" if exp is None else f"^{{{exp}}}")


class ScalarAbbreviation(Abbreviation, ScalarNode):
    """A named scalar."""

    def _is_real(self) -> bool:
        return is_real(self.definition)


class MatrixAbbreviation(Abbreviation, MatrixNode):
    """A named vector or matrix."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.definition.shape

    @property
    def positive(self) -> bool:  # type: ignore[override]
        return is_positive(self.definition)

    def _eval_transpose(self) -> sp.MatrixExpr:
        return self if is_symmetric(self.definition) else sp.Transpose(self)


def abbreviate(name: str, source: str, definition: sp.Expr, seal: type[_Sealed] = _Sealed) -> sp.Expr:
    """`definition` under a name. `source` is LaTeX markup, so it never comes from a user."""
    node = MatrixAbbreviation if isinstance(definition, sp.MatrixExpr) else ScalarAbbreviation
    return node(as_name(name), as_name(source), seal(definition))


def define(name: str, expression: object) -> Expression:
    """`expression` under a name. The engines see the expression, and a report shows the name and defines it once."""
    definition = as_expression(expression)
    if any(point.index < 0 for point in definition.atoms(Point)):
        raise InputError(f"{name} depends on the point of an average: give a name to the whole average instead")
    return abbreviate(name, latex(sp.Symbol(as_name(name).name)), definition, _Defined)


def defined(expr: sp.Basic) -> list[Abbreviation]:
    """The names from `define` in `expr`, each after those that its definition uses."""
    names = sorted((name for name in expr.atoms(Abbreviation) if isinstance(name.args[2], _Defined)), key=str)
    return list(dict.fromkeys(each for name in names for each in [*defined(name.definition), name]))


def unfold(expr: sp.Basic) -> sp.Basic:
    """`expr` with every abbreviation written out."""
    return expr.xreplace({node: unfold(node.definition) for node in expr.atoms(Abbreviation)})
