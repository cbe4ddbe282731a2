"""Fixed matrices whose values have a low rank, such as the chances of a block model, written as products."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ....core.checks import nodes
from ....core.entrywise import DiagonalPart, Hadamard
from ....core.fields import adjoint, is_complex
from ....core.matrices import is_hermitian, matrix, symmetric
from ....core.values import Values
from ....core.variables import RandomSource
from ....symbolic.dyson.sizes import LARGEST_RANK
from .profile import classes

_ROUNDING = 1e-12
_REFILLS = 40


class Factored(NamedTuple):
    """Expressions, the values with those of the factors, and the dimensions that do not grow."""

    exprs: list[sp.Expr]
    given: Values
    finite: frozenset[sp.Expr]


def factored(exprs: Sequence[sp.Expr], given: Values, finite: frozenset[sp.Expr], exactly: bool) -> Factored:
    """Each such matrix becomes U M W*, plus a diagonal if its own is all that stands out. `exactly` allows no rounding."""
    rule, values, whole = {}, Values(given), sp.Tuple(*exprs)
    sizes = {sp.expand(size) for node in nodes(whole) if node.is_Matrix for size in node.shape} - finite
    for symbol in sp.ordered(set(_added(whole))):
        array = given[symbol]
        if not isinstance(array, np.ndarray) or array.ndim < 2 or finite.intersection(symbol.shape):
            continue
        parts = _blocks(array) or (None if exactly else _low_rank(array.astype(complex if is_complex(symbol) else float)))
        if parts is None or sizes.intersection(map(sp.Integer, parts[1].shape)):
            continue
        left, middle, right, diagonal = parts
        field = "complex" if is_complex(symbol) else "real"
        u, w = matrix(f"{symbol}:U", symbol.rows, len(middle), field), matrix(f"{symbol}:W", symbol.cols, middle.shape[1], field)
        if is_hermitian(symbol) and np.array_equal(left, right):
            w, m = u, symmetric(f"{symbol}:M", len(middle), field)
        else:
            m = matrix(f"{symbol}:M", *middle.shape, field)
        values |= {u: left, m: middle, w: right}
        rule[symbol], finite = u * m * adjoint(w), finite | set(m.shape)
        if diagonal is not None:
            rest = symmetric(f"{symbol}:D", symbol.rows, field)
            values[rest], rule[symbol] = diagonal, rule[symbol] + rest
    return Factored([_replaced(expr, rule) for expr in exprs], values, finite)


def _is_closed(node: sp.Basic) -> bool:
    """Whether the matrices in it are used entry by entry, or under a root."""
    is_root = isinstance(node, sp.MatPow) and not node.exp.is_Integer
    return is_root or isinstance(node, Hadamard | DiagonalPart | RandomSource)


def _added(expr: sp.Basic) -> Iterable[sp.MatrixSymbol]:
    if isinstance(expr, sp.MatrixSymbol):
        yield expr
    elif not _is_closed(expr):
        yield from (symbol for arg in expr.args for symbol in _added(arg))


def _replaced(expr: sp.Basic, rule: dict[Any, Any]) -> Any:
    if expr in rule or _is_closed(expr) or not expr.has(*rule):
        return rule.get(expr, expr)
    rebuilt = expr.func(*(_replaced(arg, rule) for arg in expr.args))
    return rebuilt.doit(deep=False) if isinstance(rebuilt, sp.MatMul | sp.MatAdd | sp.Transpose) else rebuilt


def _most(array: np.ndarray) -> int:
    return min(LARGEST_RANK, min(array.shape) // 4)


def _blocks(array: np.ndarray) -> tuple[Any, ...] | None:
    (rows, left), (cols, right) = classes(array), classes(array.T)
    if max(len(rows), len(cols)) > _most(array):
        return None
    return np.eye(len(rows), dtype=int)[left], array[rows][:, cols], np.eye(len(cols), dtype=int)[right], None


def _low_rank(array: np.ndarray) -> tuple[Any, ...] | None:
    """A graph without loops has zeros on its diagonal. These are filled in from the leading terms, until all fits."""
    found = _truncated(array)
    if found[3] <= _ROUNDING or array.shape[0] != array.shape[1] or np.diagonal(array).any():
        return (*found[:3], None) if found[3] <= _ROUNDING else None
    filled, error = array.copy(), np.inf
    for _ in range(_REFILLS):
        # The missing diagonal moves no singular value by more than its own largest entry.
        left, middle, right, _ = _truncated(filled, 2 * min(error, abs(array).max()))
        entries = np.einsum("ij,jj,ij->i", left, middle, right.conj())
        error = abs(entries - np.diagonal(filled)).max()
        np.fill_diagonal(filled, entries)
        if error <= _ROUNDING / 100 * abs(array).max():
            found = _truncated(filled)
            return (*found[:3], -entries) if found[3] <= _ROUNDING else None
    return None


def _truncated(array: np.ndarray, least: float = 0.0) -> tuple[Any, Any, Any, float]:
    """The leading terms, from the range of a few products, and the share of the norm that is left beside them."""
    most = _most(array)
    probes = np.cos(np.arange(array.shape[1] * (most + 4)).reshape(array.shape[1], -1) ** 2.0)
    basis = np.linalg.qr(array @ probes)[0]
    if least:
        basis = np.linalg.qr(array @ (array.conj().T @ basis))[0]
    if array.shape[0] == array.shape[1] and np.array_equal(array, array.conj().T):
        values, vectors = np.linalg.eigh(basis.conj().T @ array @ basis)
        left = right = basis @ vectors
    else:
        vectors, values, rows = np.linalg.svd(basis.conj().T @ array, full_matrices=False)
        left, right = basis @ vectors, rows.conj().T
    kept = np.argsort(-abs(values))[: max(1, min(most, (abs(values) > max(least, _ROUNDING / 10 * abs(values).max())).sum()))]
    left, middle, right = left[:, kept], np.diag(values[kept]), right[:, kept]
    return left, middle, right, float(np.linalg.norm(array - left @ middle @ right.conj().T) / np.linalg.norm(array))
