"""Names for sub-expressions. An abbreviation prints as its name and means its definition."""

from typing import Any

import sympy as sp

from .matrices import MatrixNode, as_name, is_positive, is_symmetric
from .scalars import ScalarNode


class Abbreviation(sp.Basic):
    """Arguments: the name in plain text, the name in LaTeX, the definition."""

    precedence = 1000
    # SymPy's rewriting stops here. It would otherwise reach the definition, and fail on its sums of matrices.
    is_Atom = True

    @property
    def definition(self) -> sp.Expr:
        return self.args[2]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set(self.definition.free_symbols)

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0].name)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(self.args[1].name) + ("" if exp is None else f"^{{{exp}}}")


class ScalarAbbreviation(Abbreviation, ScalarNode):
    """A named scalar."""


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


def abbreviate(name: str, latex: str, definition: sp.Expr) -> sp.Expr:
    """`definition` under a name. `latex` is markup, so it never comes from a user."""
    node = MatrixAbbreviation if isinstance(definition, sp.MatrixExpr) else ScalarAbbreviation
    return node(as_name(name), as_name(latex), definition)


def unfold(expr: sp.Basic) -> sp.Basic:
    """`expr` with every abbreviation written out."""
    return expr.xreplace({node: unfold(node.definition) for node in expr.atoms(Abbreviation)})
