"""Scalars with matrix functions, as formulas in contour integrals of traces and forms of resolvents.

By Cauchy's formula f(S) is the integral of f(z) (z - S)^-1 dz/(2 pi i) round the spectrum, and a trace or a form is
linear in each of its factors.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import sympy as sp

from ...core.checks import names, nodes
from ...core.entrywise import is_entrywise
from ...core.errors import NotComputable
from ...core.matrices import Argument
from ...core.matrix_function import EIGENVALUE, MatrixFunction
from ...core.mean import Mean
from ...core.parse import shorten
from ...core.scalars import Dot, LogDet, ScalarNode, Tr, product
from ..dyson.new_point import without_new_points
from ..dyson.scale import Scale
from .words import Applied, Term, Word, Words, holds_function, nested

MOST_FUNCTIONS = 4


class Contour(NamedTuple):
    """The `variable` runs round the spectrum of `base`. Those of one matrix are nested, and `depth` counts inwards."""

    variable: sp.Symbol
    base: sp.MatrixExpr
    depth: int

    @property
    def resolvent(self) -> sp.MatrixExpr:
        return sp.Inverse(sp.MatAdd(self.variable * sp.Identity(self.base.rows), -self.base))


class Integral(NamedTuple):
    """Of `kernel` times one function for each contour, given by its value at `EIGENVALUE`. There may be none."""

    kernel: sp.Expr
    contours: tuple[Contour, ...] = ()
    images: tuple[sp.Expr, ...] = ()

    def shown(self, kernel: sp.Expr) -> sp.Expr:
        variables = [contour.variable for contour in self.contours]
        functions = [image.xreplace({EIGENVALUE: z}) for image, z in zip(self.images, variables, strict=True)]
        return ContourIntegral(sp.Mul(*functions, kernel), *variables) if variables and kernel != 0 else kernel


class ContourIntegral(sp.Expr):
    """Over each variable, divided by 2 pi i. It is for display."""

    is_commutative = True
    is_number = False
    integrand = Argument[sp.Expr](0)
    variables = Argument[tuple[sp.Symbol, ...]](slice(1, None))

    def _sympystr(self, printer: Any) -> str:
        return f"contour({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        steps = " ".join(rf"\frac{{d{printer._print(z)}}}{{2 \pi i}}" for z in self.variables)
        body = r"\oint " * len(self.variables) + rf"{printer.parenthesize(self.integrand, 50)} \, {steps}"
        return body if exp is None else rf"\left({body}\right)^{{{exp}}}"


class Part(sp.Dummy):
    """Stands for an integral, and prints as the user's own term."""

    def _sympystr(self, printer: Any) -> str:
        return str(self.name)


class Integrals:
    """`formulas` are the `sources` in the symbols of `parts`."""

    def __init__(self, sources: Sequence[sp.Expr]) -> None:
        if is_entrywise(sp.Tuple(*sources)):
            raise NotComputable(
                "no contour integral is derived beside a mask, a profile, a graph, a diagonal part or rs.entrywise. "
                "For tr f(M)/p, take rs.Mean(f(t), t, rs.spectrum(M, values)); rs.draw simulates anything"
            )
        self.scale = Scale(sources)
        self._words, self._symbols = Words(self.scale), dict[Integral, Part]()
        self._letters = _letters(names(*sources))
        self._contours: dict[tuple[sp.MatrixExpr, int], Contour] = {}
        exprs = [without_new_points(source) for source in sources]
        self._bound = {mean.variable for expr in exprs for mean in expr.atoms(Mean)}
        self.formulas = [self._formula(expr, sp.S.One) for expr in exprs]
        used = sp.Tuple(*self.formulas).free_symbols
        self.parts = {symbol: integral for integral, symbol in self._symbols.items() if symbol in used}

    def contour(self, base: sp.MatrixExpr, depth: int) -> Contour:
        if (base, depth) not in self._contours:
            self._contours[base, depth] = Contour(sp.Symbol(next(self._letters)), base, depth)
        return self._contours[base, depth]

    def _formula(self, expr: sp.Expr, sizes: sp.Expr) -> sp.Expr:
        """Of `sizes` times `expr`. They go into the kernel, since a normalised trace drops terms of finite rank."""
        if not _has_matrix(expr):
            return sizes * expr if isinstance(expr, sp.Expr) else expr
        is_closed = isinstance(expr, sp.Expr) and not expr.free_symbols & self._bound
        if is_closed and not holds_function(expr) and not expr.is_Mul:
            return self._symbol(Integral(sizes * expr), sizes * expr)
        if isinstance(expr, ScalarNode | sp.Trace):
            return sp.Add(*(self._term(expr, sizes, *term) for term in self._terms(expr)))
        if expr.is_Add:
            plain = [x for x in expr.args if _has_matrix(x) and not holds_function(x) and is_closed]
            terms = [sp.Add(*plain), *(term for term in expr.args if term not in plain)]
            return sp.Add(*(self._formula(term, sizes) for term in terms))
        if expr.is_Mul:
            inner, outer = sp.sift(expr.args, _has_matrix, binary=True)
            own, rest = self._words.split(sp.Mul(*outer))
            if len(inner) == 1:
                return rest * self._formula(inner[0], sizes * own)
            return sizes * sp.Mul(*outer, *(self._formula(factor, sp.S.One) for factor in inner))
        if any(arg.is_Matrix for arg in expr.args):
            raise nested(expr)
        whole = expr.func(*(self._formula(arg, sp.S.One) for arg in expr.args))
        return whole if sizes == 1 else sizes * whole

    def _terms(self, expr: sp.Expr) -> list[Term]:
        if isinstance(expr, Tr | sp.Trace):
            return self._words.terms(expr.arg)
        if isinstance(expr, Dot):
            return self._words.product([expr.left.T, expr.right])
        if isinstance(expr, LogDet) and (whole := self._words.applied(expr.arg)):
            return [(sp.S.One, (Applied(sp.log(whole.image), whole.base),))]
        raise nested(expr)

    def _term(self, whole: sp.Expr, sizes: sp.Expr, coefficient: sp.Expr, word: Word) -> sp.Expr:
        scale, word = self._words.merged(word, is_cyclic=not isinstance(whole, Dot))
        own, rest = self._words.split(scale * coefficient)
        functions = [factor for factor in word if isinstance(factor, Applied)]
        if len(functions) > MOST_FUNCTIONS:
            raise NotComputable(
                f"{shorten(whole)} has {len(functions)} matrix functions in one product, with other matrices between "
                f"them, and at most {MOST_FUNCTIONS} are integrated. rs.draw simulates the expression as it is"
            )
        bases = [function.base for function in functions]
        contours = [self.contour(base, bases[:k].count(base)) for k, base in enumerate(bases)]
        resolvents = (contour.resolvent for contour in contours)
        kernel = _closed([next(resolvents) if isinstance(x, Applied) else x for x in word])
        written = _closed([MatrixFunction.of(*x) if isinstance(x, Applied) else x for x in word])
        integral = Integral(sizes * own * kernel, tuple(contours), tuple(function.image for function in functions))
        return self._formula(rest, sp.S.One) * self._symbol(integral, sizes * own * written)

    def _symbol(self, integral: Integral, written: sp.Expr) -> sp.Expr:
        return self._symbols.setdefault(integral, Part(str(written))) if _has_matrix(integral.kernel) else written


def _closed(factors: list[sp.MatrixExpr]) -> sp.Expr:
    is_form = factors[0].rows == 1 and len(factors) > 1
    return Dot(factors[0].T, product(factors[1:])) if is_form else Tr(product(factors))


def _has_matrix(expr: sp.Basic) -> bool:
    return any(node.is_Matrix for node in nodes(expr))


def _letters(taken: set[str]) -> Iterator[str]:
    candidates = (f"{stem}_{k}" if k > 1 else stem for k in count(1) for stem in "zw")
    return (name for name in candidates if name not in taken)
