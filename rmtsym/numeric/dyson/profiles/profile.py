"""A matrix of covariances, with its equal rows merged, and its equal columns."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np


def classes(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and the set of each row."""
    if array.dtype == object:
        keys: Any = map(tuple, array.tolist())
    elif len(np.unique(array.sum(axis=1))) == len(array):
        keys = range(len(array))
    else:
        keys = map(np.ndarray.tobytes, np.ascontiguousarray(array))
    seen: dict[object, int] = {}
    labels = np.array([seen.setdefault(key, len(seen)) for key in keys])
    return np.unique(labels, return_index=True)[1], labels


class Profile:
    """`matrix` has one row and one column for each class, and `bounds` the sums of moduli along its whole rows.

    `whole` is None for a matrix of ones.
    """

    def __init__(self, whole: np.ndarray | None, shape: tuple[int, int]) -> None:
        if whole is None:
            self.matrix, self._rows, columns = np.ones((1, 1), int), np.zeros(shape[0], int), np.zeros(shape[1], int)
        else:
            kept, self._rows = classes(whole)
            whole = whole if len(kept) == shape[0] else whole[kept]
            others, columns = classes(whole.T)
            self.matrix = whole if len(others) == shape[1] else whole[:, others]
        self.size, self._columns = len(self.matrix), columns
        self._order = None if self.matrix.shape[1] == shape[1] else np.argsort(columns, kind="stable")
        self._starts = np.flatnonzero(np.diff(np.sort(columns), prepend=-1))
        self.bounds = abs(self.matrix) @ np.bincount(columns)

    def times(self, vectors: Any) -> Any:
        """The product with each vector, with one entry for each class of rows."""
        if self._order is not None:
            vectors = np.add.reduceat(vectors[..., self._order], self._starts, axis=-1)
        flat = vectors.reshape(-1, vectors.shape[-1])
        if flat.dtype == complex and self.matrix.dtype == float:
            # A real product of twice the width takes half the work of a complex one.
            products = (self.matrix @ np.ascontiguousarray(flat.T).view(float)).view(complex).T
        else:
            products = flat @ (self._doubles if self.matrix.dtype == object != flat.dtype else self.matrix).T
        return products.reshape(*vectors.shape[:-1], self.size)

    @cached_property
    def moduli(self) -> "Profile":
        other = copy(self)
        vars(other).pop("_doubles", None)
        other.matrix = abs(self.matrix)
        return other

    @cached_property
    def _doubles(self) -> np.ndarray:
        return self.matrix.astype(complex)

    def spread(self, vectors: Any) -> Any:
        """From one entry for each class of rows to one for each row."""
        return vectors if self.size == len(self._rows) else vectors[..., self._rows]

    @cached_property
    def by_columns(self) -> np.ndarray:
        """`matrix` with one column for each column."""
        return self.matrix if self._order is None else self.matrix[:, self._columns]

    def sums(self, vectors: Any) -> Any:
        """From one entry for each row to their sum over each class."""
        if self.size == len(self._rows):
            return vectors
        order, starts = self._row_runs
        return np.add.reduceat(vectors[..., order], starts, axis=-1)

    @cached_property
    def _row_runs(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._rows, kind="stable")
        return order, np.flatnonzero(np.diff(self._rows[order], prepend=-1))

    def own_entries(self, matrix: Any) -> Any:
        """The diagonal of a square matrix that is given by one row for each class."""
        return matrix[self._rows, np.arange(len(self._rows))]
