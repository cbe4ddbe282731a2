"""Scalars that are given as arrays, and so span a grid of points."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..core.errors import InputError

MAX_POINTS = 1_000_000


class ParameterGrid:
    """The `arrays`, broadcast to one `shape`. `columns` holds them flat, and each point is a dict of plain numbers."""

    def __init__(self, arrays: Mapping[Any, np.ndarray]) -> None:
        try:
            spread = np.broadcast_arrays(*arrays.values())
        except ValueError:
            raise InputError(f"the arrays given for {sorted(map(str, arrays))} do not broadcast together") from None
        self.shape = spread[0].shape
        if spread[0].size > MAX_POINTS:
            raise InputError(f"the arrays span {spread[0].size:,} points, and a grid has at most {MAX_POINTS:,}")
        self.columns = {key: array.ravel() for key, array in zip(arrays, spread, strict=True)}

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        for point in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield dict(zip(self.columns, point, strict=True))

    def shaped(self, results: np.ndarray) -> np.ndarray:
        """One result for each point, laid out as the grid is."""
        return results.reshape(self.shape + results.shape[1:])
