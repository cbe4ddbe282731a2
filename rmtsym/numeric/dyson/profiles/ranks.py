"""Fixed matrices whose values have a low rank, such as the chances of a block model, written as products."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ....core.arithmetic import DOUBLES
from ....core.values import Values
from ....symbolic.dyson.sizes import LARGEST_RANK
from ....symbolic.rewrite.chances import Factoring
from ..fixed_values import FixedValues
from .profile import classes

_ROUNDING = 1e-12
_REFILLS = 40


class Factored(NamedTuple):
    """The values with those of the factors; the matrices that have none; and those whose factors are rounded."""

    given: Values
    whole: list[sp.MatrixExpr]
    rounded: list[sp.MatrixExpr]


def factored(factoring: Factoring, given: Values) -> Factored:
    """The rest of a matrix is 0, or a diagonal if its own is all that stands out, or else the whole of it."""
    found, values = Factored(Values(given), [], []), FixedValues(given, DOUBLES)
    for node, factors in factoring.parts.items():
        array, own = values.matrix(node).dense(), given.get(node)
        exact = own if isinstance(own, np.ndarray) and own.ndim == 2 else array
        blocks = _blocks(exact)
        parts = blocks or _low_rank(array)
        if exact is not own or (parts and not blocks):
            found.rounded.append(node)
        if not parts:
            found.whole.append(node)
            parts = np.zeros((len(array), 1)), np.zeros((1, 1)), np.zeros((array.shape[1], 1)), exact
        left, middle, right, rest = parts
        if rest is None:
            rest = np.zeros(len(array) if node.is_square else array.shape)
        rank = max(middle.shape)
        left, right = (np.pad(side, ((0, 0), (0, rank - side.shape[1]))) for side in (left, right))
        middle = np.pad(middle, [(0, rank - size) for size in middle.shape])
        found.given.update(zip(factors, (left, middle, right, rest), strict=True))
        found.given[factors.middle.rows] = sp.Integer(rank)
    return found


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
    kept = np.argsort(-abs(values))[
        : max(1, min(most, (abs(values) > max(least, _ROUNDING / 10 * abs(values).max())).sum()))
    ]
    left, middle, right = left[:, kept], np.diag(values[kept]), right[:, kept]
    return left, middle, right, float(np.linalg.norm(array - left @ middle @ right.conj().T) / np.linalg.norm(array))
