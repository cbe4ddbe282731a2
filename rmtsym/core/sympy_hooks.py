"""SymPy's diff, limit and series, made right or refused on traces, log dets and moments.

SymPy takes a node that it does not know for a constant, so that the gradient of tr(A A) and the limit of tr(C)/p both
come out as 0. It offers a node no hook for either, and swallows a refusal raised on the way. So importing this module
wraps those entry points, those at which exp, log or a product meets a function of a matrix, how Max compares, and how
`str` gives an adjoint and the terms of a sum. An expression without a node of ours goes through them untouched.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import sympy as sp
from sympy.functions.elementary.miscellaneous import MinMaxBase
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter
from sympy.tensor.array.array_derivatives import ArrayDerivative

import rmtsym

from .errors import NotComputable
from .fields import complex_parts
from .matrices import ComplexMatrix, MatrixNode, Symmetric, refuse_matrix_function
from .matrix_function import matrix_function
from .polygamma import MultiPolygamma, by_stirling
from .scalars import Provided, ScalarNode
from .term_order import in_reading_order


def _wrap(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in place of a method, which it gets as its first argument."""

    def decorate(function: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        is_of_class = hasattr(original, "__self__")
        method = wraps(original)(lambda *args, **options: function(original, *args, **options))
        setattr(owner, name, staticmethod(method) if is_of_class else method)

    return decorate


@_wrap(ArrayDerivative, "_dispatch_eval_derivative_n_times")
def _(original: Any, expr: sp.Basic, variable: sp.Basic, order: sp.Expr) -> Any:
    is_ours = isinstance(expr, sp.Expr) and (
        expr.has(ScalarNode, MatrixNode) or (expr.is_scalar and expr.has(Symmetric, ComplexMatrix))
    )
    if is_ours and isinstance(variable, sp.Symbol | sp.MatrixSymbol) and not isinstance(expr, sp.MatrixBase):
        return rmtsym.derivative(expr, variable, order)
    return original(expr, variable, order)


@_wrap(sp.Limit, "doit")
def _(original: Any, limit: sp.Limit, **hints: Any) -> Any:
    expr, x, point, side = limit.args
    if not _is_ours(expr):
        return original(limit, **hints)
    return _on_stand_ins(
        "limit", expr, x, point, side, lambda plain: original(sp.Limit(plain, x, point, side), **hints)
    )


@_wrap(sp.Expr, "series")
def _(
    original: Any, expr: sp.Expr, x: Any = None, x0: Any = 0, n: Any = 6, dir: str = "+", *more: Any, **rest: Any
) -> Any:
    if not _is_ours(expr):
        return original(expr, x, x0, n, dir, *more, **rest)
    if x is None or n is None:
        raise NotComputable("the series of a moment or a trace needs its variable and its order")

    def compute(plain: sp.Expr) -> sp.Expr:
        if x0 is sp.oo and any(function.has(x) for function in plain.atoms(sp.polygamma)):
            return by_stirling(plain, x, n)
        return original(plain, x, x0, n, dir, *more, **rest)

    return _on_stand_ins("series", expr, x, x0, dir, compute)


def _take_matrices(function: type[sp.Function]) -> None:
    @_wrap(function, "eval")
    def _(original: Any, *args: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], sp.MatrixExpr) and _is_ours(args[0]):
            return matrix_function(function, args[0])
        return original(*args)


for _function in (sp.exp, sp.log, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.erf):
    _take_matrices(_function)


@_wrap(MinMaxBase, "_is_connected")
def _(original: Any, first: sp.Expr, second: sp.Expr) -> Any:
    # To compare its arguments Max factors them, which fails on a sum of matrices inside a form.
    nodes = sp.Tuple(first, second).atoms(ScalarNode)
    masks = {
        node: sp.Dummy(real=True, nonnegative=node.is_nonnegative or None) for node in nodes if node.has(sp.MatAdd)
    }
    return original(*(x.xreplace(masks) for x in (first, second)))


@_wrap(sp.MatMul, "as_coeff_matrices")
def _(original: Any, product: sp.MatMul) -> Any:
    try:
        return original(product)
    except NotImplementedError:
        for factor in product.args:
            refuse_matrix_function(factor)
        raise


@_wrap(StrPrinter, "doprint")
def _(original: Any, printer: Any, expr: object) -> Any:
    printer.is_formula = isinstance(expr, sp.Basic) and not printer.order and expr.has(ScalarNode)
    return original(printer, expr)


@_wrap(StrPrinter, "_print_Basic")
def _(original: Any, printer: StrPrinter, expr: sp.Basic) -> Any:
    if not (isinstance(expr, sp.Adjoint) and complex_parts(expr)):
        return original(printer, expr)
    if isinstance(expr.arg, sp.Transpose):
        return f"conj({printer._print(expr.arg.arg)})"
    return f"{printer.parenthesize(expr.arg, PRECEDENCE['Pow'])}.adjoint()"


@_wrap(StrPrinter, "_as_ordered_terms")
def _(original: Any, printer: StrPrinter, expr: sp.Add, order: str | None = None) -> Any:
    terms = original(printer, expr, order)
    return in_reading_order(terms) if getattr(printer, "is_formula", False) else terms


def _is_ours(expr: sp.Expr) -> bool:
    return bool(expr.has(ScalarNode, MatrixNode, Symmetric, ComplexMatrix, MultiPolygamma))


def _on_stand_ins(
    what: str, expr: sp.Expr, variable: sp.Symbol, point: Any, side: Any, compute: Callable[[sp.Expr], sp.Expr]
) -> sp.Expr:
    """`compute` of a scalar in which a symbol stands for each node, times the conditions as they stand near `point`."""
    if expr.is_Matrix:
        raise NotComputable(f"SymPy has no {what} of a matrix: take that of rs.tr(A * M), or of its scalar factors")
    stand_ins, proviso = dict[sp.Expr, sp.Expr](), sp.S.One
    traversal = sp.preorder_traversal(expr)
    for node in traversal:
        if isinstance(node, ScalarNode | sp.Trace | sp.Determinant):
            traversal.skip()
            if isinstance(node, Provided):
                stand_ins[node] = sp.S.One
                proviso *= _near(node, variable, point, side)
            elif _depends(node, variable):
                raise NotComputable(
                    f"{node} depends on {variable}, so SymPy cannot take its {what}. For a size, take "
                    "rs.expand_in_size or rs.equivalent; for a parameter, use subs or rs.derivative"
                )
            elif node not in stand_ins:
                stand_ins[node] = sp.Dummy(real=node.is_real)
    plain = expr.xreplace(stand_ins).replace(
        lambda node: isinstance(node, MultiPolygamma), lambda node: node.rewrite(sp.polygamma)
    )
    try:
        result = compute(plain)
    except (NotImplementedError, sp.PoleError) as error:
        raise NotComputable(f"SymPy cannot find this {what}: {' '.join(str(error).split())}") from None
    result = result.xreplace({symbol: node for node, symbol in stand_ins.items() if symbol.is_Dummy})
    return sp.Add(proviso * result.removeO(), result.getO() or 0) if what == "series" else proviso * result


def _depends(node: sp.Basic, variable: sp.Symbol) -> bool:
    hidden = (part.definition for part in sp.preorder_traversal(node) if hasattr(part, "definition"))
    return bool(node.has(variable) or any(_depends(part, variable) for part in hidden))


def _near(proviso: Provided, variable: sp.Symbol, point: Any, side: Any) -> sp.Expr:
    """What a condition asks of the other symbols, if it is to hold wherever `variable` is near enough to `point`."""
    condition = proviso.condition
    if not condition.has(variable):
        return proviso
    if not hasattr(condition, "gts"):
        raise NotComputable(f"the moment needs {condition}, which depends on {variable}: pass conditions=False")
    gap = condition.gts - condition.lts
    end = sp.limit(gap, variable, point, side)
    if end.has(sp.oo, -sp.oo):
        end = end.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One}).replace(sp.sign, lambda size: size)
    elif end == 0:
        end = gap.subs(variable, point + sp.Dummy(positive=True) * (-1 if str(side) == "-" else 1))
    if end.is_nonpositive:
        raise NotComputable(
            f"the moment exists in this form only for {condition}, which fails as {variable} tends to {point}"
        )
    return Provided(end > 0)
