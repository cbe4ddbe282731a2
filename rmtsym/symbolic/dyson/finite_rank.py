"""Terms of finite rank, taken out of traces and log dets as bilinear forms. Every rewriting here is exact.

Between the inverses such a term may be all there is, as in tr(Q u u' Q). Inside an inverse or a log det it adds O(1) to
a value of order p, which counts where the value is not normalised, or where the bulk cancels.
"""

from collections.abc import Callable
from functools import cache, reduce
from operator import add, mul

import sympy as sp

from ...core.matrices import is_positive
from ...core.scalars import Dot, LogDet, Tr, product
from .pencil import LARGEST_POWER, as_factors
from .thin import has_thin, is_thin_gram

# The most rows of the determinant lemma's small matrix, which is multiplied out.
_LARGEST_LEMMA = 4

# A term of finite rank: a few columns times a few rows.
Thin = tuple[sp.MatrixExpr, sp.MatrixExpr]


def with_cuts(expr: sp.Expr, finite: frozenset[sp.Expr]) -> sp.Expr:
    """`expr` with the terms of finite rank that stand between inverses as forms, and no product inside a form."""

    def cut(node: sp.Expr) -> sp.Expr:
        if isinstance(node, LogDet) or not has_thin(node, finite):
            return node
        if is_large(node, finite):
            bulk, thin = _Splitter(finite, inside=False)(node.arg)
            return Tr(bulk) + sp.Add(*map(_form, thin)) if thin else node
        forms = _product_of_forms(as_row_times_column(node))
        return node if forms is None else forms

    return _rewritten(expr, cut)


def with_corrections(expr: sp.Expr, finite: frozenset[sp.Expr], wanted: Callable[[sp.Expr], bool]) -> sp.Expr:
    """`expr` with each `wanted` trace and log det as that of its bulk, plus forms."""
    split = _Splitter(finite, inside=True)

    def corrected(node: sp.Expr) -> sp.Expr:
        if not (is_large(node, finite) and wanted(node)):
            return node
        bulk, thin = split(node.arg)
        if isinstance(node, Tr):
            return Tr(bulk) + sp.Add(*map(_form, thin))
        columns = [
            (column * _unit(column.cols, k), _unit(row.rows, k).T * row)
            for column, row in thin
            for k in range(column.cols)
        ]
        if bulk.is_ZeroMatrix or not is_positive(bulk) or len(columns) > _LARGEST_LEMMA:
            return node
        small = sp.Matrix([[_form((bulk.inv() * u, row)) for u, _ in columns] for _, row in columns])
        names = {entry: sp.Dummy() for entry in small}
        lemma = (sp.eye(len(columns)) + small.xreplace(names)).det(method="laplace") if columns else sp.S.One
        return LogDet(bulk) + sp.log(lemma.xreplace({name: entry for entry, name in names.items()}))

    return _rewritten(expr, corrected)


def has_hidden_rank(node: sp.Expr, finite: frozenset[sp.Expr]) -> bool:
    """Whether `node` is a trace or a log det, with a term of finite rank that its leading order leaves out."""
    return is_large(node, finite) and has_thin(node, finite) and bool(_Splitter(finite, inside=True)(node.arg)[1])


def is_large(node: sp.Basic, finite: frozenset[sp.Expr]) -> bool:
    """Whether `node` is the trace or the log det of a matrix that grows."""
    return isinstance(node, Tr | LogDet) and sp.expand(node.arg.rows) not in finite


def as_row_times_column(form: sp.Expr) -> sp.MatrixExpr:
    return product([sp.Transpose(form.left), form.right]) if isinstance(form, Dot) else form.args[0]


class _Splitter:
    """A large matrix as its bulk and its terms of finite rank. Those `inside` inverses count too, or not."""

    def __init__(self, finite: frozenset[sp.Expr], inside: bool) -> None:
        self._finite, self._inside = finite, inside
        self._split = cache(self._parts)

    def __call__(self, matrix: sp.MatrixExpr) -> tuple[sp.MatrixExpr, list[Thin]]:
        return self._split(matrix)

    def _parts(self, matrix: sp.MatrixExpr) -> tuple[sp.MatrixExpr, list[Thin]]:
        if isinstance(matrix, sp.MatAdd):
            bulks, thins = zip(*map(self, matrix.args), strict=True)
            return reduce(add, bulks), [term for thin in thins for term in thin]
        if isinstance(matrix, sp.Transpose):
            bulk, thin = self(matrix.arg)
            return bulk.T, [(row.T, column.T) for column, row in thin]
        is_power = isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer and abs(matrix.exp) <= LARGEST_POWER
        if is_power and matrix.exp == -1:
            bulk, thin = self(matrix.base) if self._inside else (matrix, [])
            if not thin or bulk.is_ZeroMatrix:
                return matrix, []
            # The resolvent identity: M^-1 = B^-1 - B^-1 (M - B) M^-1.
            return bulk.inv(), [(-bulk.inv() * column, row * matrix) for column, row in thin]
        if not (is_power or matrix.is_MatMul or is_thin_gram(matrix, self._finite)):
            return matrix, []
        scale, factors = as_factors(matrix)
        for k, factor in enumerate(factors[:-1], 1):
            if sp.expand(factor.cols) in self._finite:
                return sp.ZeroMatrix(*matrix.shape), [(scale * product(factors[:k]), product(factors[k:]))]
        bulks, thins = zip(*map(self, factors), strict=True)
        terms = [
            (scale * product([*bulks[:k], column]), product([row, *factors[k + 1 :]]))
            for k, thin in enumerate(thins)
            for column, row in thin
            if not any(bulk.is_ZeroMatrix for bulk in bulks[:k])
        ]
        return scale * reduce(mul, bulks), terms


def _rewritten(expr: sp.Expr, rule: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Inner traces, forms and log dets first, since they may be coefficients inside the outer ones."""

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        args = [visit(arg) for arg in node.args]
        node = node if args == list(node.args) else node.func(*args)
        node = Tr(node.arg) if isinstance(node, sp.Trace) else node
        return rule(node) if isinstance(node, Tr | Dot | LogDet) else node

    return visit(expr)


def _form(term: Thin) -> sp.Expr:
    column, row = term
    scalar = product([row, column])
    if (forms := _product_of_forms(scalar)) is not None:
        return forms
    scale, factors = flattened(scalar)
    return scale * _as_scalar(factors) if row.rows == 1 else Tr(scalar)


def _as_scalar(factors: list[sp.MatrixExpr]) -> sp.Expr:
    if len(factors) < 2:
        return Tr(*factors) if factors else sp.S.One
    return Dot(transposed(factors[0]), product(factors[1:]))


def transposed(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    return matrix.arg if isinstance(matrix, sp.Transpose) else sp.Transpose(matrix)


def _product_of_forms(matrix: sp.MatrixExpr) -> sp.Expr | None:
    """The trace of u' A v w' B z as two forms; None if the product has no such cut."""
    scale, factors = flattened(matrix)
    if matrix.rows == 1 and len(factors) == 1 and isinstance(number := factors[0], sp.MatPow | sp.MatAdd):
        parts = [_form((sp.Identity(1), part)) for part in number.args if part.is_Matrix]
        return scale * (sp.Add(*parts) if number.is_MatAdd else parts[0] ** number.exp)
    cuts = [k for k, factor in enumerate(factors[:-1], 1) if factor.cols == 1]
    if not cuts:
        return None
    # The trace of a small matrix is turned, so that it starts at a cut.
    if matrix.rows != 1:
        return scale * _form((sp.Identity(1), product(factors[cuts[0] :] + factors[: cuts[0]])))
    pieces = zip([0, *cuts], [*cuts, len(factors)], strict=True)
    return scale * sp.Mul(*(_form((sp.Identity(1), product(factors[start:end]))) for start, end in pieces))


def flattened(matrix: sp.MatrixExpr) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    if isinstance(matrix, sp.Transpose) and isinstance(matrix.arg, sp.MatMul | sp.Transpose):
        scale, factors = flattened(matrix.arg)
        return scale, [transposed(factor) for factor in factors[::-1]]
    if not matrix.is_MatMul:
        return sp.S.One, [] if matrix.is_Identity else [matrix]
    scale, factors = matrix.as_coeff_matrices()
    scales, parts = zip(*map(flattened, factors), strict=True)
    return sp.Mul(scale, *scales), [factor for part in parts for factor in part]


def _unit(size: sp.Expr, index: int) -> sp.MatrixExpr:
    return sp.Identity(1) if size == 1 else sp.ImmutableMatrix(sp.eye(size)[:, index])
