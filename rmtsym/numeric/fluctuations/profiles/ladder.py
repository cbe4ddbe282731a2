"""I - M for a matrix M in dense blocks, most of which vanish, factored by Gaussian elimination on the blocks."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ....core.arithmetic import Arithmetic

Blocks = dict[tuple[int, int], Any]


def add(blocks: dict[Any, Any], place: Any, block: Any) -> None:
    blocks[place] = blocks[place] + block if place in blocks else block


class Ladder:
    """The largest blocks go first, while their pivots are still the identity and need no inverse."""

    def __init__(self, matrix: Mapping[tuple[int, int], Any], sizes: Sequence[int], numbers: Arithmetic) -> None:
        self._numbers, self._order = numbers, sorted(range(len(sizes)), key=lambda k: -sizes[k])
        self._pivots, self._rows, self._columns = dict[int, Any](), dict[int, Any](), dict[int, Any]()
        self._inverse = cache(lambda k: numbers.inverse(self._pivots[k]))
        blocks = dict(matrix)
        for k in self._order:
            if (k, k) in blocks:
                self._pivots[k] = np.eye(sizes[k], dtype=int) - blocks.pop((k, k))
            row = {j: self._divided(k, blocks.pop((k, j))) for j in self._order if (k, j) in blocks}
            column = {i: blocks.pop((i, k)) for i in self._order if (i, k) in blocks}
            for i, left in column.items():
                for j, right in row.items():
                    add(blocks, (i, j), numbers.product(left, right))
            self._rows[k], self._columns[k] = row, column

    def log_modulus(self) -> Any:
        return sum(map(self._numbers.log_modulus, self._pivots.values()))

    def solve(self, rights: Mapping[int, Any]) -> dict[int, Any]:
        """(I - M)^-1 times a column of blocks, in which those that vanish are left out."""
        found, product = dict(rights), self._numbers.product
        for k in self._order:
            if k in found:
                found[k] = self._divided(k, found[k])
                for i, left in self._columns[k].items():
                    add(found, i, product(left, found[k]))
        for k in reversed(self._order):
            for j, right in self._rows[k].items():
                if j in found:
                    add(found, k, product(right, found[j]))
        return found

    def _divided(self, k: int, block: Any) -> Any:
        return self._numbers.product(self._inverse(k), block) if k in self._pivots else block
