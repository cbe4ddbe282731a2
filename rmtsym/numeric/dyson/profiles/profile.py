"""A matrix of covariances, with its equal rows merged, and its equal columns."""

from typing import Any

import numpy as np

from ..operands import Operand


def classes(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and the set of each row."""
    seen: dict[object, int] = {}
    keys = map(tuple, array.tolist()) if array.dtype == object else map(np.ndarray.tobytes, np.ascontiguousarray(array))
    labels = np.array([seen.setdefault(key, len(seen)) for key in keys])
    return np.unique(labels, return_index=True)[1], labels


class Profile:
    """`matrix` has one row and one column for each class. `rows` has the class of each row of the whole."""

    def __init__(self, operand: Operand | None, shape: tuple[int, int], scale: Any) -> None:
        if operand is None:
            matrix, self.rows, columns = np.ones((1, 1), int), np.zeros(shape[0], int), np.zeros(shape[1], int)
        else:
            whole = operand.dense()
            kept, self.rows = classes(whole)
            others, columns = classes(whole[kept].T)
            matrix = whole[kept][:, others]
        self.matrix, self.size = matrix * scale, len(matrix)
        self._order = None if matrix.shape[1] == shape[1] else np.argsort(columns, kind="stable")
        self._starts = np.flatnonzero(np.diff(np.sort(columns), prepend=-1))
        self.bounds = abs(self.matrix) @ np.bincount(columns)

    def times(self, vectors: Any) -> Any:
        """The product with each vector, with one entry for each class of rows."""
        if self._order is not None:
            vectors = np.add.reduceat(vectors[..., self._order], self._starts, axis=-1)
        flat = vectors.reshape(-1, vectors.shape[-1])
        if flat.dtype == complex and self.matrix.dtype == float:
            # A real product of twice the height takes half the work of a complex one.
            parts = np.concatenate([flat.real, flat.imag]) @ self.matrix.T
            products = np.empty((len(flat), self.size), complex)
            products.real, products.imag = parts[: len(flat)], parts[len(flat) :]
        else:
            products = flat @ self.matrix.T if self.matrix.dtype != object or flat.dtype == object else flat @ self._rough
        return products.reshape(*vectors.shape[:-1], self.size)

    @property
    def _rough(self) -> np.ndarray:
        if not hasattr(self, "_doubles"):
            self._doubles = self.matrix.T.astype(complex)
        return self._doubles

    def spread(self, vectors: Any) -> Any:
        """From one entry for each class of rows to one for each row."""
        return vectors if self.size == len(self.rows) else vectors[..., self.rows]
