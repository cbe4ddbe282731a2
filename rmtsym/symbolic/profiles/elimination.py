"""Gauss-Jordan elimination on a sparse block matrix, whose blocks may be formulas or numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ...core.errors import NotComputable

Block = TypeVar("Block")


@dataclass(frozen=True)
class Ring(Generic[Block]):
    times: Callable[[Block, Block], Block]
    plus: Callable[[Block, Block], Block]
    negative: Callable[[Block], Block]
    inverse: Callable[[Block], Block]

    def add(self, blocks: dict[tuple[int, int], Block], place: tuple[int, int], block: Block) -> None:
        blocks[place] = self.plus(blocks[place], block) if place in blocks else block

    def sweep(self, blocks: dict[tuple[int, int], Block], order: Iterable[int]) -> list[Block]:
        """Leaves in `blocks` the inverse on the nodes of `order`, and the Schur complement on the others.

        Returns the pivots.
        """
        pivots = []
        for k in order:
            if (k, k) not in blocks:
                raise NotComputable(
                    "the expression has no limit: it inverts a square random matrix or a product of deficient rank, "
                    "and the inverse is unbounded"
                )
            pivots.append(blocks.pop((k, k)))
            inverse = self.inverse(pivots[-1])
            row = {j: self.times(inverse, block) for (i, j), block in blocks.items() if i == k}
            column = {i: self.negative(block) for (i, j), block in blocks.items() if j == k}
            for i, left in column.items():
                blocks[i, k] = self.times(left, inverse)
                for j, right in row.items():
                    self.add(blocks, (i, j), self.times(left, right))
            blocks |= {(k, j): right for j, right in row.items()} | {(k, k): inverse}
        return pivots
