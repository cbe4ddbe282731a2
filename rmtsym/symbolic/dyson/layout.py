"""The lines of a result, for a terminal and for a page. In LaTeX short lines share a row, and long ones are broken."""

from collections.abc import Sequence

import sympy as sp
from sympy.printing.str import StrPrinter

from ...core.latex import latex
from ...core.term_order import in_reading_order
from .compact import length

# The number of symbols that fit on one row of a page.
_ROW = 46
_SIGNS = {"~": r"\simeq", "=": "="}


class _Printer(StrPrinter):
    def _as_ordered_terms(self, expr: sp.Add, order: str | None = None) -> list[sp.Expr]:
        return in_reading_order(expr.as_ordered_terms())

    def _print_Equality(self, line: sp.Equality) -> str:
        return f"{self._print(line.lhs)} = {self._print(line.rhs)}"

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        return f"Matrix({self._print(matrix.tolist())})"


def text(line: sp.Basic) -> str:
    """With an added term first in each sum, and on one line even if it holds a small matrix."""
    return str(_Printer().doprint(line))


def aligned(
    headlines: Sequence[tuple[sp.Basic, str, sp.Basic]], lines: Sequence[sp.Equality], conditions: Sequence[sp.Basic]
) -> str:
    rows, room = list[str](), 0.0
    for left, relation, right in headlines:
        is_zero = right == 0 and _width(left) > _ROW / 2
        rows.append(
            f"{latex(right)} &= {_broken(left)}" if is_zero else f"{latex(left)} &{_SIGNS[relation]} {_broken(right)}"
        )
    for line in lines:
        if (width := _width(line.rhs) + 7) <= room:
            rows[-1] += rf", \qquad {latex(line)}"
            room -= width
        else:
            rows.append(f"{latex(line.lhs)} &= {_broken(line.rhs)}")
            room = _ROW + 5 - width
    if conditions:
        rows.append(r"&\text{provided } " + r", \quad ".join(map(latex, conditions)))
    return r"\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}"


def _width(expr: sp.Basic) -> float:
    """In symbols. A fraction is as wide as its longer part, and a matrix as its columns."""
    if isinstance(expr, sp.MatrixBase):
        return sum(2 + max(map(_width, expr[:, j])) for j in range(expr.cols))
    if expr.is_Add:
        return sum(1 + _width(term) for term in expr.args)
    if expr.is_Mul and not expr.is_Matrix:
        sides = sp.fraction(expr)
        return max(sum(_width(factor) + factor.is_Add for factor in sp.Mul.make_args(side)) for side in sides)
    if isinstance(expr, sp.MatMul | sp.MatPow | sp.Pow | sp.Function):
        return 1 + sum(_width(arg) for arg in expr.args if not arg.is_Number)
    return length(expr)


def _broken(expr: sp.Basic) -> str:
    """A sum that is too wide, over several rows; likewise the widest sum in a product."""
    if _width(expr) <= _ROW or expr.is_Matrix:
        return latex(expr)
    if expr.is_Add:
        rows, room = list[str](), 0.0
        for term in in_reading_order(expr.as_ordered_terms()):
            is_subtracted = term.could_extract_minus_sign()
            piece = ("- " if is_subtracted else "+ " * bool(rows)) + _broken(-term if is_subtracted else term)
            if _width(term) + 1 > room:
                rows, room = [*rows, ""], _ROW
            rows[-1], room = f"{rows[-1]} {piece}", room - _width(term) - 1
        return r" \\ &\quad".join(rows)
    if expr.is_Mul or expr.is_Pow:
        widest = max(sp.Mul.make_args(expr), key=_width)
        base, exponent = widest.as_base_exp()
        rest, power = (
            sp.Mul(*(x for x in sp.Mul.make_args(expr) if x != widest)),
            "" if exponent == 1 else f"^{{{exponent}}}",
        )
        if (base.is_Add or base != widest) and exponent.is_Rational:
            front = "" if rest == 1 else rf"\Bigl({_broken(rest)}\Bigr)" if rest.is_Add else _broken(rest)
            gap = r" \\ &\quad\times" if _width(rest) > _ROW / 5 else ""
            return rf"{'-' if rest == -1 else front}{gap} \Bigl({_broken(base)}\Bigr){power}"
    return latex(expr)
