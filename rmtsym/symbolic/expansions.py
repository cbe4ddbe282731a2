"""Taylor series of inverses, log determinants and smooth functions, with the order of the remainder."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import sympy as sp

from ..core.bounds import Norm, OfOrder
from ..core.checks import check_real
from ..core.errors import InputError, NotComputable
from ..core.floats import without_floats
from ..core.latex import latex
from ..core.matrices import Ones, Symmetric, as_expression, is_symmetric, same_size
from ..core.named import abbreviate
from ..core.results import Result
from ..core.scalars import Tr
from ..core.steps import Step, Steps, equation
from ..core.types import Expression
from .algebra.lowering import lower
from .algebra.words import Word
from .taylor import MatrixTaylor, NotSmooth

HIGHEST_DEGREE = 8
# The remainder starts with the first term that does not vanish, looked for this far beyond the series.
_LOOK_AHEAD = 3
_THETA = sp.Symbol("theta", positive=True)


@dataclass(frozen=True, repr=False)
class Expansion(Result):
    """``terms[k]`` is of degree k in the small quantities. The remainder starts with `next_term`, of degree `order`.

    `remainder` bounds all of it, for matrices of bounded norm with bounded inverses. It is 0 if the series is exact.
    Where it holds theta, that is some number between 0 and 1, as in Lagrange's form.
    """

    expression: sp.Expr
    terms: tuple[sp.Expr, ...]
    order: int | None
    next_term: sp.Expr | None
    remainder: sp.Expr

    @property
    def series(self) -> Expression:
        return sum(self.terms[1:], self.terms[0])

    @property
    def steps(self) -> Steps:
        formulas = [equation(self.expression, self.series)]
        if self.order is None:
            return Steps([Step("derived", "The Taylor series ends, and is exact:", formulas)])
        text = f"To degree {len(self.terms) - 1}, with a remainder R of degree {self.order},"
        text += " and some theta between 0 and 1," * self.remainder.has(_THETA)
        return Steps([Step("derived", text, [*formulas, equation(sp.Symbol("R"), self.remainder)])])

    def latex(self) -> str:
        return " + ".join(latex(part) for part in (self.series, self.remainder)[: 1 + bool(self.order)])

    def __repr__(self) -> str:
        return " + ".join(str(part) for part in (self.series, self.remainder)[: 1 + bool(self.order)])


def expand(expression: object, small: object, degree: int = 2) -> Expansion:
    """The Taylor series of a scalar or a matrix, with the order of factors kept.

    `small` is a scalar, vector or matrix symbol that is near zero, or a list of them. Or it maps symbols to the values
    that they are near, such as ``{C1: C2}``, and the series is in the differences.
    """
    written, expr = as_expression(expression), without_floats(check_real(expression, "expansion"))
    if not isinstance(degree, Integral) or not 0 <= degree <= HIGHEST_DEGREE:
        raise InputError(f"degree must be a whole number from 0 to {HIGHEST_DEGREE}; got {degree!r}")
    t, moved, names = sp.Dummy("t", real=True), {}, {}
    for symbol, centre in _centres(small, expr).items():
        step = symbol if centre is None else _difference(symbol, centre)
        names[step] = step if centre is None else _named_difference(symbol, centre)
        moved[symbol] = t * step if centre is None else centre + t * step
    series = MatrixTaylor(expr.xreplace(moved), t)
    try:
        terms = tuple(term.xreplace(names) for term in series.coefficients(degree))
        for k in range(degree + 1, degree + _LOOK_AHEAD + 2):
            if not lower(series.derivative(k)):
                return Expansion(written, terms, None, None, sp.S.Zero)
            if lower(following := series.coefficient(k)):
                break
    except NotSmooth:
        raise NotComputable(f"{written} is not smooth at the point of the expansion") from None
    # All earlier terms beyond the series vanish, so the remainder is this derivative at some t between 0 and 1.
    next_term = following.xreplace(names) if lower(following) else None
    return Expansion(written, terms, k, next_term, _bound(series.derivative(k), t, names))


def _centres(small: object, expr: sp.Expr) -> dict[Any, Any]:
    listed = list(small) if isinstance(small, Iterable) and not isinstance(small, sp.Basic | str) else [small]
    for symbol in listed or [small]:
        if not isinstance(symbol, sp.Symbol | sp.MatrixSymbol) or not expr.has(symbol):
            raise InputError(f"small= names scalar, vector or matrix symbols of the expression; got {symbol!r}")
    centres = {
        symbol: without_floats(check_real(small[symbol], "expansion")) if isinstance(small, Mapping) else None
        for symbol in listed
    }
    for symbol, centre in centres.items():
        if centre is not None and centre != 0:
            shapes = [getattr(x, "shape", ()) for x in (symbol, centre)]
            if len(shapes[0]) != len(shapes[1]) or not all(map(same_size, *shapes)):
                raise InputError(f"{symbol} cannot be near {centre}, which has another shape")
    return {symbol: None if centre == 0 else centre for symbol, centre in centres.items()}


def _difference(symbol: Any, centre: sp.Expr) -> sp.Expr:
    """A symbol of its own, so that the normal form does not multiply the difference out."""
    name = f"d({symbol.name})"
    if not symbol.is_Matrix:
        return sp.Symbol(name, real=True)
    return (Symmetric if is_symmetric(symbol) and is_symmetric(centre) else sp.MatrixSymbol)(name, *symbol.shape)


def _named_difference(symbol: Any, centre: sp.Expr) -> sp.Expr:
    return abbreviate(f"d{symbol.name}", rf"{{\Delta {latex(symbol)}}}", symbol - centre)


def _bound(slope: sp.Expr, t: sp.Dummy, names: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """A bound on a derivative for t between 0 and 1: each small factor gives its norm, and each trace the dimension or
    a Frobenius norm."""

    def norms(word: Word) -> list[sp.Expr]:
        kept = [part for part in word if part.base in names or 1 in (part.rows, part.cols)]
        sizes = (sp.sqrt(x.base.rows) if isinstance(x.base, Ones) else Norm(names.get(x.base, x.base)) for x in kept)
        return [size for size, part in zip(sizes, kept, strict=True) for _ in range(int(part.power))]

    def trace(word: Word) -> sp.Expr:
        factors = norms(word)
        # By Cauchy-Schwarz, two factors of a trace count with their Frobenius norms, and that of I is sqrt(p).
        frobenius = [sp.sqrt(Tr(x.args[0] * x.args[0].T)) for x in factors[:2]] + [sp.sqrt(word[0].rows)] * 2
        return sp.Mul(*frobenius[:2], *factors[2:])

    scalars = {symbol: Norm(name) for symbol, name in names.items() if not symbol.is_Matrix}

    def size(factor: sp.Expr) -> sp.Expr:
        """A function keeps its order, unless a trace or a parameter can carry its argument far in a small step."""
        if not factor.has(t):
            return factor.xreplace(scalars)
        if factor.free_symbols <= {t, *scalars}:
            return sp.S.One
        return Norm(factor.xreplace({t: _THETA}).xreplace(names))

    bounds = set()
    for (atoms, word), coefficient in lower(slope).terms.items():
        parts = (
            (sp.Mul(*norms(x.word)) if x.is_form else trace(x.word)) if x.word else abs(size(x.node)) for x in atoms
        )
        factor = sp.Mul(*parts, *norms(word))
        above, below = sp.fraction(sp.together(coefficient.expr()))
        factor /= sp.Mul(*map(size, sp.Mul.make_args(sp.factor(below).as_coeff_Mul()[1])))
        for summand in sp.Add.make_args(sp.expand(above, deep=False)):
            bounds.add(sp.Mul(*map(size, sp.Mul.make_args(summand.as_coeff_Mul()[1]))) * factor)
    small = {Norm(name) for name in names.values()}

    def is_below(first: sp.Expr, second: sp.Expr) -> bool:
        """Whether their ratio is a product of small quantities, over sizes."""
        powers = (first / second).as_powers_dict().items()
        return first != second and all(base in small if k.is_positive else base.is_integer for base, k in powers)

    return OfOrder(sp.Add(*(x for x in bounds if not any(is_below(x, other) for other in bounds))))
