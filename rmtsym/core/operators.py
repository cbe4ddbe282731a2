"""The signs of a mean and a variance, for the left side of a displayed equation. They compute nothing."""

from typing import Any, ClassVar

import sympy as sp


class _Operator(sp.Expr):
    is_commutative = True
    signs: ClassVar[tuple[str, str]]

    def _sympystr(self, printer: Any) -> str:
        return f"{self.signs[0]}[{', '.join(map(printer._print, self.args))}]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        body = rf"{self.signs[1]}\left[{', '.join(map(printer._print, self.args))}\right]"
        return body if exp is None else f"{body}^{{{exp}}}"


class MeanOf(_Operator):
    """E[X]."""

    signs = ("E", r"\mathbb{E}")


class VarianceOf(_Operator):
    """Var[X]."""

    signs = ("Var", r"\operatorname{Var}")


class CovarianceOf(_Operator):
    """Cov[X, Y]."""

    signs = ("Cov", r"\operatorname{Cov}")
