"""The LaTeX printer. A node prints itself through SymPy's ``_latex(self, printer)`` hook."""

import re

import numpy as np
import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

from .characters import GREEK
from .matrices import Covariance
from .scalars import Dot, LogDet, Tr, brackets, product, split_conditions
from .term_order import in_reading_order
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
        if isinstance(expr, Dot | Tr | sp.MatrixExpr) and (found := brackets(expr)):
            expr = expr.xreplace({bracket: bracket.definition for bracket in found})
        return str(super()._print(sp.sympify(expr) if isinstance(expr, complex) else expr, **options))

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        # SymPy knows a Greek letter by its name.
        spelled = re.sub(r"[^\W\d_]+", lambda word: GREEK.get(word[0], word[0]), string)
        if _LETTERS.fullmatch(spelled):
            text = re.sub(r"(?<=[{ ])(infty|max|min)(?=[} ])", r"\\\1", super()._deal_with_super_sub(spelled, style))
            # A word is set upright, and apart from its neighbours, or it would read as a product of letters.
            return re.sub(r"^([a-z]{3,}|[A-Z]{3,})(?![A-Za-z])", r"\\operatorname{\1}", text)
        return rf"\text{{{to_latex(string)}}}"

    def _hprint_Function(self, func: str) -> str:
        if _LETTERS.fullmatch(func):
            return str(super()._hprint_Function(func))
        # SymPy uses the result as a %-format.
        return self._deal_with_super_sub(func).replace("%", "%%")

    def _as_ordered_terms(self, expr: sp.Add, order: str | None = None) -> list[sp.Expr]:
        """As a person would write them: 1 + c but n + 1, and never a minus sign first if that can be helped."""
        terms = super()._as_ordered_terms(expr, order)
        if expr.is_number and expr.has(sp.I):
            return list(terms)
        if not any(term.is_integer for term in terms if not term.is_number):
            terms.sort(key=lambda term: term != 1 and not isinstance(term, sp.Identity))
        return in_reading_order(terms)

    def _print_Add(self, expr: sp.Add, order: str | None = None) -> str:
        if (joined := _with_one_logdet(expr)) is not expr:
            return self._print(joined)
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
        text = re.sub(r"^(- )?\\left\((\\frac\{\d+\}\{\d+\})\\right\)", r"\1\2", super()._print_MatMul(expr))
        # A name of two letters needs a gap before the next factor.
        return re.sub(r"(\{\\Delta \S+\}) (?=[A-Za-z{]|\\(?!right))", r"\1\\, ", text)

    def _print_Pow(self, expr: sp.Pow) -> str:
        base, exponent = expr.args
        if isinstance(base, Dot) and base.is_square_norm and exponent.is_Rational and exponent > 0:
            norm = rf"\left\|{self._print(base.right)}\right\|"
            return norm if 2 * exponent == 1 else f"{norm}^{{{2 * exponent}}}"
        if isinstance(base, Tr) and exponent.is_Integer and exponent > 0:
            # tr(C)^2 could be read as the trace of a square.
            return rf"\left({self._print(base)}\right)^{{{exponent}}}"
        return str(super()._print_Pow(expr))

    def _needs_mul_brackets(self, expr: sp.Expr, first: bool = False, last: bool = False) -> bool:
        is_clear = isinstance(expr, Dot) and (last or expr.is_square_norm)
        return not is_clear and bool(super()._needs_mul_brackets(expr, first, last))

    def _print_Mul(self, expr: sp.Mul) -> str:
        if (joined := _under_one_root(expr)) is not expr:
            return self._print(joined)
        above, below = sp.fraction(expr, exact=True) if expr.is_commutative else (expr, sp.S.One)
        if below == 1:
            return str(super()._print_Mul(expr))
        if self._in_fraction:
            # A fraction inside a fraction would be set too small to read.
            top = rf"\left({self._print(above)}\right)" if above.is_Add else self._print(above)
            bottom = self._print(below)
            return rf"{top}/\left({bottom}\right)" if below.is_Add or below.is_Mul else f"{top}/{bottom}"
        # SymPy sends a reciprocal here too, whose arguments are not its factors.
        if expr.is_Mul and len(sums := [factor for factor in expr.args if _is_long_sum(factor)]) == 1:
            scale = sp.Mul(*(factor for factor in expr.args if factor is not sums[0]), evaluate=False)
            return rf"{self._print(scale)} \left({self._print(sums[0])}\right)"
        self._in_fraction = True
        text = str(super()._print_Mul(expr))
        self._in_fraction = False
        return text

    def _print_Transpose(self, expr: sp.Transpose) -> str:
        return self._raised(expr.arg, r"\top")

    def _print_Adjoint(self, expr: sp.Adjoint) -> str:
        if isinstance(expr.arg, sp.Transpose):
            return rf"\overline{{{self._print(expr.arg.arg)}}}"
        return self._raised(expr.arg, "*")

    def _print_MatPow(self, expr: sp.MatPow) -> str:
        return self._raised(expr.base, str(expr.exp) if expr.exp.is_Rational else self._print(expr.exp))

    def _raised(self, base: sp.MatrixExpr, exponent: str) -> str:
        text = self._print(base)
        compound = isinstance(base, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose) or "^" in text
        return (rf"\left({text}\right)" if compound else text) + f"^{{{exponent}}}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        """Each case at full size, with room between the rows."""
        rows = [
            rf"\displaystyle {self._print(_without_minus(value))} & "
            + (r"\text{otherwise}" if condition == sp.true else rf"\text{{for }} {self._print(condition)}")
            for value, condition in expr.args
        ]
        return r"\begin{cases} " + r" \\[1.5ex] ".join(rows) + r" \end{cases}"

    def _print_Identity(self, expr: sp.Identity) -> str:
        return "I"


def _is_long_sum(expr: sp.Expr) -> bool:
    """Whether a sum of traces reads better beside a fraction than above its line: it has many terms, or fractions."""
    if not (expr.is_Add and expr.has(Tr, Dot, LogDet)):
        return False
    return len(expr.args) > 2 or any(sp.fraction(term, exact=True)[1] != 1 for term in expr.args)


def _with_one_logdet(expr: sp.Add) -> sp.Expr:
    """log det A B^-1 for log det A - log det B, where both are covariances."""
    terms = [term.as_coeff_Mul() for term in expr.args if not term.is_Matrix]
    logs = [(k, log.arg) for k, log in terms if isinstance(log, LogDet) and isinstance(log.arg, Covariance)]
    if len(logs) != 2:
        return expr
    (k, A), (other, B) = sorted(logs, key=lambda log: log[1].name)
    if k + other != 0 or A.shape != B.shape:
        return expr
    return expr - k * LogDet(A) + k * LogDet(B) + k * LogDet(product([A, sp.Inverse(B)]))


def _without_minus(expr: sp.Basic) -> sp.Basic:
    """c/(1 - c) for -c/(c - 1)."""
    if expr.is_Mul and expr.is_commutative and expr.as_coeff_Mul()[0].is_negative:
        for factor in expr.args:
            base, exponent = factor.as_base_exp()
            if exponent == -1 and base.is_Add and len(base.args) == 2 and base.args[0] == -1 and not base.is_integer:
                return -expr / factor / -base
    return expr


def _under_one_root(expr: sp.Mul) -> sp.Expr:
    """The square roots above the line joined, and those below it. SymPy writes 1/sqrt(2 n) as sqrt(2)/(2 sqrt(n))."""
    number, factors = expr.as_coeff_mul()
    # The roots of other quantities may have been split in order to choose a branch.
    roots = [f for f in factors if f.is_Pow and (f.base.is_nonnegative or isinstance(f.base, Tr | Dot))]
    above, below = ([root.base for root in roots if root.exp == half] for half in (sp.S.Half, -sp.S.Half))
    rest = [factor for factor in factors if factor not in roots or abs(factor.exp) != sp.S.Half]
    if below and above and above[0].is_Integer and number.q % above[0] == 0:
        number, below, above = number * above[0], [above[0], *below], above[1:]
    if max(len(above), len(below)) < 2 or not expr.is_commutative:
        return expr
    joined = [_Root(sp.Mul(*bases)) ** sign for bases, sign in ((above, 1), (below, -1)) if bases]
    return sp.Mul(number, *rest, *joined)


class _Root(sp.Function):
    """A square root that SymPy leaves whole."""

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        return rf"\sqrt{{{printer._print(self.args[0])}}}"


def latex(value: object) -> str:
    """The LaTeX form of an expression, or of any result of the engines."""
    own = getattr(value, "latex", None)
    if callable(own):
        return str(own())
    bare, conditions = split_conditions(value) if isinstance(value, sp.Basic) else (value, [])
    printer = _Printer(_SETTINGS)
    return printer.doprint(bare) + "".join(rf"\qquad ({printer.doprint(holds)})" for holds in conditions)
