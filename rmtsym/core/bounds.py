"""Orders of magnitude, for display."""

from typing import Any

import sympy as sp

from .scalars import ScalarNode


class OfOrder(ScalarNode):
    """A quantity of which only the order is known."""

    keyword = operator = "O"


class Norm(ScalarNode):
    """The size of a scalar, the length of a vector, or the operator norm of a matrix."""

    is_positive = True

    def _sympystr(self, printer: Any) -> str:
        bars = "||" if self._is_matrix else "|"
        return f"{bars}{printer._print(self.args[0])}{bars}"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        bars = r"\|" if self.args[0].is_Matrix else "|"
        return rf"\left{bars}{printer._print(self.args[0])}\right{bars}" + ("" if exp is None else f"^{{{exp}}}")

    @property
    def _is_matrix(self) -> bool:
        return isinstance(self.args[0], sp.MatrixExpr) and self.args[0].cols != 1
