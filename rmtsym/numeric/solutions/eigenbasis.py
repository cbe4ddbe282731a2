"""A trace or a form as a weighted sum over eigenvalues, where one basis makes all its matrices diagonal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.fields import complex_parts
from ...core.laws import Law
from ...core.matrices import Ones, is_positive
from ...core.values import Blocks
from .intervals import EPSILON, Interval


class NoRule(Exception):
    """Intervals cannot follow this part of a formula, so it is evaluated one point at a time."""

    def __init__(self, error: Any = 0.0) -> None:
        self.error = error  # what they have seen of its rounding errors


class Eigenbasis(NamedTuple):
    """The `entries` of each matrix and vector, and the `counts` of equal ones; or the `law` of one of the matrices."""

    entries: dict[sp.Expr, Interval]
    counts: Any = None
    law: tuple[sp.Expr, Law] | None = None


def leaves_of(matrix: sp.Expr) -> Iterator[sp.Expr]:
    """The matrices and vectors in a product that may be taken entry by entry."""
    if matrix.rows != matrix.cols and matrix.cols != 1:
        raise NoRule
    if isinstance(matrix, sp.Transpose) and complex_parts(matrix):
        raise NoRule  # the transpose of a Hermitian matrix has other eigenvectors
    if isinstance(matrix, sp.MatrixSymbol | Ones):
        yield matrix
    elif isinstance(matrix, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose):
        for part in matrix.args:
            yield from leaves_of(part) if part.is_Matrix else ()
    elif not isinstance(matrix, sp.Identity | sp.ZeroMatrix):
        raise NoRule


def eigenbasis(leaves: Sequence[sp.Expr], values: Mapping[Any, Any], size: int) -> Eigenbasis:
    given = {leaf: Blocks([1], [size]) if isinstance(leaf, Ones) else values[leaf] for leaf in leaves}
    if any(isinstance(value, Blocks) and value.blocks.ndim > 1 for value in given.values()):
        raise NoRule
    constant = {
        leaf: _real(value.blocks)
        for leaf, value in given.items()
        if isinstance(value, Blocks) and len(value.counts) == 1 and leaf.rows == leaf.cols
    }
    others = {leaf: value for leaf, value in given.items() if leaf not in constant}
    if laws := [(leaf, value) for leaf, value in others.items() if isinstance(value, Law)]:
        if len(others) > 1:
            raise NoRule
        return Eigenbasis(constant, law=laws[0])
    if all(isinstance(value, Blocks) for value in others.values()):
        ends = {leaf: np.cumsum(np.array([*map(int, value.counts)], object)) for leaf, value in others.items()}
        cuts = np.unique(np.concatenate([np.array([0, size], object), *ends.values()]))
        arrays = {leaf: value.blocks[np.searchsorted(ends[leaf], cuts[1:])] for leaf, value in others.items()}
        entries = {leaf: _real(array) for leaf, array in arrays.items()}
        return Eigenbasis(constant | entries, np.diff(cuts).astype(float))
    arrays = {leaf: _written_out(value) for leaf, value in others.items()}
    if any(array.ndim == 2 for array in arrays.values()):
        return Eigenbasis(constant | _rotated(arrays), np.ones(size))
    return Eigenbasis(constant | {leaf: _real(array) for leaf, array in arrays.items()}, np.ones(size))


def _real(array: np.ndarray) -> Interval:
    if np.iscomplexobj(entries := DOUBLES.read(array)):
        raise NoRule
    return Interval.about(entries)


def _written_out(value: Any) -> np.ndarray:
    """A diagonal matrix or a vector comes back flat."""
    if isinstance(value, Blocks):
        return np.repeat(DOUBLES.read(value.blocks), [*map(int, value.counts)])
    array: np.ndarray = DOUBLES.read(value)
    if array.ndim == 2 and array.shape[1] > 1 and np.count_nonzero(array) == np.count_nonzero(array.diagonal()):
        return array.diagonal()
    return array.ravel() if 1 in array.shape else array


def _rotated(arrays: dict[sp.Expr, np.ndarray]) -> dict[sp.Expr, Interval]:
    """One full Hermitian matrix, and vectors. LAPACK's errors are a small multiple of epsilon times the norm."""
    (leaf, matrix), *rest = ((leaf, array) for leaf, array in arrays.items() if leaf.rows == leaf.cols)
    if rest or abs(matrix - matrix.T.conj()).max() > 4 * EPSILON * abs(matrix).max():
        raise NoRule
    if len(arrays) > 1 and any(map(np.iscomplexobj, arrays.values())):
        raise NoRule
    eigenvalues, vectors = np.linalg.eigh(matrix) if len(arrays) > 1 else (np.linalg.eigvalsh(matrix), None)
    spectrum = Interval.about(eigenvalues, 8 * EPSILON * abs(eigenvalues).max())
    rotated = {other: array @ vectors for other, array in arrays.items() if other != leaf}
    return {leaf: abs(spectrum) if is_positive(leaf) else spectrum} | {
        other: Interval.about(array, 8 * EPSILON * abs(array).max()) for other, array in rotated.items()
    }
