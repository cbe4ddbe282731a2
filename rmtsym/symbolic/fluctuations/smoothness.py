"""Whether a scalar is linear in its noise, to leading order.

The leading order may cancel in a sum, and one factor of a product may be mere noise. Any other function is expanded
about the limit of its argument, so that argument must concentrate, and away from where the function is singular.
"""

from collections.abc import Iterator

import sympy as sp

from ...core.checks import is_random
from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.parse import shorten
from ...core.scalars import Dot, LogDet, Tr
from ..dyson.analysis import Analysis
from ..dyson.finite_rank import as_row_times_column, flattened, is_large
from ..dyson.thin import is_thin_gram

ELEMENTARY = Tr, Dot, LogDet
SIMULATE = "rs.draw simulates the expression as it is"
_SINGULAR_AT_0 = sp.Abs, sp.sign, sp.Heaviside, sp.log, sp.arg


def check_linear(analysis: Analysis, expr: sp.Expr, finite: frozenset[sp.Expr]) -> None:
    if not is_random(expr):
        return
    estimate = analysis.scalar
    if isinstance(expr, ELEMENTARY):
        parts = steady = [part for matrix in expr.args for part in coefficients(matrix) if is_random(part)]
        if not estimate(expr).concentrates and holds_products(expr, finite):
            analysis.accepted(expr)
    elif expr.is_Add or expr.is_Mul or isinstance(expr, sp.re | sp.im | sp.conjugate):
        parts = [arg for arg in expr.args if is_random(arg)]
        steady = [arg for arg in parts if not estimate(arg).concentrates][1:] if expr.is_Mul else []
    else:
        parts, steady = _arguments(expr), [place for place in _singular(expr) if is_random(place)]
    for part in steady:
        if not estimate(part).concentrates:
            raise NotComputable(
                f"{shorten(part)} fluctuates by as much as its limit, so {shorten(expr)} is not linear in the noise "
                f"and has no normal law. Ask for the fluctuations of that part alone. {SIMULATE}"
            )
    if not (isinstance(expr, (*ELEMENTARY, sp.re, sp.im, sp.conjugate)) or expr.is_Add or expr.is_Mul):
        analysis.accepted(expr)
    for part in parts:
        check_linear(analysis, part, finite)


def vanishes(expr: sp.Expr) -> NotComputable:
    return NotComputable(
        f"the noise of {shorten(expr)} vanishes to first order. What may be left, such as a product of noises, has no "
        f"normal law. {SIMULATE}"
    )


def holds_products(node: sp.Expr, finite: frozenset[sp.Expr]) -> bool:
    """Whether this is a form with a term of finite rank between its inverses. That term is a product of forms."""
    return not (is_large(node, finite) or isinstance(node, LogDet)) and has_cut(as_row_times_column(node), finite)


def has_cut(matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> bool:
    factors = flattened(matrix)[1]
    sums = (factor for factor in factors if factor.is_MatAdd)
    inner = [term for total in sums for term in total.args]
    inner += [x.arg for x in factors if isinstance(x, sp.Transpose)]
    inner += [x.base for x in factors if isinstance(x, sp.MatPow) and x.exp.is_Integer and x.exp > 0]
    is_cut = any(factor.cols in finite for factor in factors[:-1]) or any(is_thin_gram(x, finite) for x in factors)
    return is_cut or any(has_cut(part, finite) for part in inner)


def coefficients(matrix: sp.Basic) -> Iterator[sp.Expr]:
    for arg in matrix if isinstance(matrix, sp.MatrixBase) else matrix.args:
        if isinstance(arg, sp.Lambda):
            yield from sp.ordered(arg.atoms(*ELEMENTARY))
        elif isinstance(arg, sp.Expr):
            yield from coefficients(arg) if arg.is_Matrix else [arg]


def _arguments(expr: sp.Expr) -> list[sp.Expr]:
    if isinstance(expr, Mean):
        return list(sp.ordered(expr.atoms(*ELEMENTARY)))
    return [case.expr for case in expr.args] if isinstance(expr, sp.Piecewise) else list(expr.args)


def _singular(expr: sp.Expr) -> list[sp.Expr]:
    """The scalars at whose zeros `expr` is not smooth, or is flat as a power is."""
    if isinstance(expr, sp.Piecewise):
        return [test.lhs - test.rhs for test in sp.ordered(expr.atoms(sp.Rel))]
    if isinstance(expr, sp.Min | sp.Max):
        return [a - b for k, a in enumerate(expr.args) for b in expr.args[:k]]
    return [expr.args[0]] if expr.is_Pow or isinstance(expr, _SINGULAR_AT_0) else []
