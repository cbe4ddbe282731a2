"""The LaTeX printer. A node prints itself through SymPy's ``_latex(self, printer)`` hook."""

import re

import numpy as np
import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

from .scalars import Dot, Tr, split_conditions
from .text import to_latex

# Names that SymPy sets as letters with sub- and superscripts. Any other name is text, never markup.
_LETTERS = re.compile(r"[A-Za-z][A-Za-z0-9]*((_|__|\^)[A-Za-z0-9+*-]+)*")
_SETTINGS = {"fold_frac_powers": True}


class _Printer(LatexPrinter):
    _in_fraction = False

    def _print(self, expr: object, **options: object) -> str:
        """Results keep their own form inside a list or a tuple, and arrays are set as matrices."""
        if not isinstance(expr, sp.Basic) and callable(own := getattr(expr, "latex", None)):
            return str(own())
        if isinstance(expr, np.ndarray) and expr.ndim == 2:
            return str(super()._print(sp.Matrix(expr), **options))
        if isinstance(expr, np.ndarray | np.generic):
            return self._print(expr.tolist())
        return str(super()._print(sp.sympify(expr) if isinstance(expr, complex) else expr, **options))

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        if _LETTERS.fullmatch(string):
            text = re.sub(r"(?<=[{ ])(infty|max|min)(?=[} ])", r"\\\1", super()._deal_with_super_sub(string, style))
            # A word is set upright, and apart from its neighbours, or it would read as a product of letters.
            return re.sub(r"^([a-z]{3,})(?![A-Za-z])", r"\\operatorname{\1}", text)
        return rf"\text{{{to_latex(string)}}}"

    def _hprint_Function(self, func: str) -> str:
        if _LETTERS.fullmatch(func):
            return str(super()._hprint_Function(func))
        # SymPy uses the result as a %-format.
        return self._deal_with_super_sub(func).replace("%", "%%")

    def _as_ordered_terms(self, expr: sp.Add, order: str | None = None) -> list[sp.Expr]:
        """As a person would write them: 1 + c but n + 1, and never a minus sign first if that can be helped."""
        terms = super()._as_ordered_terms(expr, order)
        if not any(term.is_integer for term in terms if not term.is_number):
            terms.sort(key=lambda term: term != 1)
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        terms.remove(first)
        return [first, *terms]

    def _print_Add(self, expr: sp.Add, order: str | None = None) -> str:
        # A matrix term hides its sign inside its coefficient.
        return str(super()._print_Add(expr, order)).replace("+ - ", "- ")

    def _print_MatMul(self, expr: sp.MatMul) -> str:
        scale, factors = expr.as_coeff_matrices()
        above, below = sp.fraction(scale, exact=True)
        if self._in_fraction and below != 1:
            # 1/n W would read as 1/(nW).
            top = factors if above == 1 else [above, *factors]
            bottom = self.parenthesize(below, PRECEDENCE["Mul"])
            return f"{self._print(sp.Basic.__new__(sp.MatMul, *top))}/{bottom}"
        return re.sub(r"^(- )?\\left\((\\frac\{\d+\}\{\d+\})\\right\)", r"\1\2", super()._print_MatMul(expr))

    def _print_Pow(self, expr: sp.Pow) -> str:
        base, exponent = expr.args
        if isinstance(base, Dot) and base.left == base.right and exponent.is_Rational and exponent > 0:
            norm = rf"\left\|{self._print(base.left)}\right\|"
            return norm if 2 * exponent == 1 else f"{norm}^{{{2 * exponent}}}"
        if isinstance(base, Tr) and exponent.is_Integer and exponent > 0:
            # tr(C)^2 could be read as the trace of a square.
            return rf"\left({self._print(base)}\right)^{{{exponent}}}"
        return str(super()._print_Pow(expr))

    def _needs_mul_brackets(self, expr: sp.Expr, first: bool = False, last: bool = False) -> bool:
        is_norm = isinstance(expr, Dot) and expr.left == expr.right
        return not is_norm and bool(super()._needs_mul_brackets(expr, first, last))

    def _print_Mul(self, expr: sp.Mul) -> str:
        above, below = sp.fraction(expr, exact=True) if expr.is_commutative else (expr, sp.S.One)
        if below == 1:
            return str(super()._print_Mul(expr))
        if self._in_fraction:
            # A fraction inside a fraction would be set too small to read.
            top = rf"\left({self._print(above)}\right)" if above.is_Add else self._print(above)
            bottom = self._print(below)
            return rf"{top}/\left({bottom}\right)" if below.is_Add or below.is_Mul else f"{top}/{bottom}"
        self._in_fraction = True
        text = str(super()._print_Mul(expr))
        self._in_fraction = False
        return text

    def _print_Transpose(self, expr: sp.Transpose) -> str:
        return self._raised(expr.arg, r"\top")

    def _print_MatPow(self, expr: sp.MatPow) -> str:
        return self._raised(expr.base, self._print(expr.exp))

    def _raised(self, base: sp.MatrixExpr, exponent: str) -> str:
        text = self._print(base)
        compound = isinstance(base, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose) or "^" in text
        return (rf"\left({text}\right)" if compound else text) + f"^{{{exponent}}}"

    def _print_Identity(self, expr: sp.Identity) -> str:
        return "I"


def latex(value: object) -> str:
    """The LaTeX form of an expression, or of any result of the engines."""
    own = getattr(value, "latex", None)
    if callable(own):
        return str(own())
    bare, conditions = split_conditions(value) if isinstance(value, sp.Basic) else (value, [])
    return "".join(
        [
            _Printer(_SETTINGS).doprint(bare),
            *(rf"\qquad ({_Printer(_SETTINGS).doprint(holds)})" for holds in conditions),
        ]
    )
