"""The ladder of Wick pairs between two pencils with profiles.

As in `symbolic.fluctuations.channel`, but a rung reads a whole diagonal where that reads a trace. So M is S H, where S
has the profile of each rung, and a block of H is the Hadamard product of a block of each inverse. Equal rows of a
profile share one row of M.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from ....core.arithmetic import DOUBLES
from ....core.errors import NotComputable
from ...digits import MAX_DENSE
from ...dyson.fixed_values import by_entries
from ...dyson.operands import Operand
from ...dyson.profiles.profile import Profile
from .ladder import Blocks, Ladder, add
from .sheets import Block, Green, Sheet

_MOST_ROWS = 8_000
_MOST_ENTRIES = 100_000_000


class Rung(NamedTuple):
    """The entries of the slots with these two numbers have the covariances ``weight * profile``."""

    first: int
    second: int
    weight: Any
    profile: Profile


class Channel:
    """Between the pencil of `first` and that of `second`, which may be `transposed`."""

    def __init__(self, first: Green, second: Green, transposed: bool) -> None:
        self._sheets, self._transposed, self._numbers = (first, second), transposed, first.numbers
        pairs = product(enumerate(first.slots), enumerate(second.slots))
        found = ((j, k, first.cumulants(e.terms, f.terms if transposed else f.turned)) for (j, e), (k, f) in pairs)
        self.rungs = [Rung(j, k, *covariance) for j, k, covariance in found if covariance]
        self._sizes = [rung.profile.size for rung in self.rungs]
        self._rows = [slice(*ends) for ends in pairwise(accumulate(self._sizes, initial=0))]
        if len(self.rungs) * sum(rung.profile.by_columns.shape[1] for rung in self.rungs) > _MOST_ENTRIES:
            raise _too_costly(f"{len(self.rungs)} pairs of random factors")
        size, most = sum(self._sizes), _MOST_ROWS if first.numbers is DOUBLES else MAX_DENSE
        if size > most:
            raise NotComputable(
                f"the covariance under this profile needs a linear system of {size:,} rows, and the limit is "
                f"{_MOST_ROWS:,}, or {MAX_DENSE} with digits. Equal rows and columns count once, so give the profile "
                "in blocks"
            )

    def log_det(self) -> Any:
        """The real part of log det(I - M)."""
        return self._ladder.log_modulus()

    def crossed_log_det(self) -> Any:
        """Of one pencil and its transpose: that of the symmetric part of M, less that of the antisymmetric part."""
        if self._swap == sorted(self._swap):
            return self.log_det()
        logs = []
        for sign in (1, -1):
            part: Blocks = {}
            for (row, column), block in self._jacobian.items():
                add(part, (row, column), block / 2)
                add(part, (row, self._swap[column]), sign * block / 2)
            part = {place: block for place, block in part.items() if block.any()}
            logs.append(Ladder(part, self._sizes, self._numbers).log_modulus())
        return logs[0] - logs[1]

    def closed(self, first: Sheet, second: Sheet, swapped: bool = False) -> Any:
        """The trace of (I - M)^-1 S H, with these sheets in H; and with the two slots of each rung `swapped`."""
        order = self._swap if swapped else range(len(self.rungs))
        if first.is_thin and second.is_thin:
            return self._closed_thin(first, second, list(order))
        total = 0
        for row, column, kernel in self._kernels(first, second):
            if (block := self._dressed[row].get(order[column])) is not None:
                profile = self.rungs[column].profile
                if kernel.diagonal:
                    total = total + profile.own_entries(block) @ kernel.array
                else:
                    total = total + (block.T * profile.sums(kernel.array)).sum()
        return total

    def chained(self, first: tuple[Sheet, Sheet], second: tuple[Sheet, Sheet]) -> Any:
        """The trace of the product of (I - M)^-1 S H for two pairs of sheets."""
        one, other = self._dressed_matrix(*first), self._dressed_matrix(*second)
        return sum((block[self._rows[j]] * other[j][self._rows[k]].T).sum() for k, block in one.items() for j in other)

    def response(self, change: Sheet) -> list[tuple[Rung, Any]]:
        """Within one pencil: the diagonal that each rung adds to the self-energy, if a source makes this `change`."""
        driving = {
            k: rung.weight * rung.profile.times(diagonal)[:, None]
            for k, rung in enumerate(self.rungs)
            if (diagonal := change.diagonal(rung.first, rung.second)) is not None
        }
        found = ((self.rungs[k], vector[:, 0]) for k, vector in self._ladder.solve(driving).items())
        return [(rung, rung.profile.spread(vector)) for rung, vector in found if vector.any()]

    @cached_property
    def _swap(self) -> list[int]:
        places = {(rung.first, rung.second): k for k, rung in enumerate(self.rungs)}
        return [places[rung.second, rung.first] for rung in self.rungs]

    @cached_property
    def _jacobian(self) -> Blocks:
        return {
            (row, column): self.rungs[row].weight * self._times(self.rungs[row].profile.by_columns, kernel, column)
            for row, column, kernel in self._kernels(*self._sheets)
        }

    @cached_property
    def _ladder(self) -> Ladder:
        return Ladder(self._jacobian, self._sizes, self._numbers)

    @cached_property
    def _dressed(self) -> list[dict[int, Any]]:
        """The columns of blocks of (I - M)^-1 S."""
        return [self._ladder.solve({k: rung.weight * rung.profile.by_columns}) for k, rung in enumerate(self.rungs)]

    def _dressed_matrix(self, first: Sheet, second: Sheet) -> dict[int, Any]:
        """The columns of blocks of (I - M)^-1 S H, each as one array."""
        found, stacked = dict[int, Any](), cache(lambda k: np.concatenate([*self._dressed[k].values()]))
        rows = cache(lambda k: np.r_[tuple(self._rows[j] for j in self._dressed[k])])
        for middle, column, kernel in self._kernels(first, second):
            block = self._times(stacked(middle), kernel, column)
            whole = np.zeros((sum(self._sizes), block.shape[1]), block.dtype)
            whole[rows(middle)] = block
            add(found, column, whole)
        return found

    def _times(self, block: Any, kernel: Operand, column: int) -> Any:
        sums = self.rungs[column].profile.sums
        return sums(block * kernel.array) if kernel.diagonal else self._numbers.product(block, sums(kernel.array))

    def _factors(self, first: Sheet, second: Sheet) -> Iterator[tuple[int, int, Block, Block]]:
        """The two factors of each block of H that does not vanish."""
        for (j, row), (k, column) in product(enumerate(self.rungs), repeat=2):
            ends = (row.second, column.second) if self._transposed else (column.second, row.second)
            if (left := first.block(row.first, column.first)) and (right := second.block(*ends)):
                yield j, k, left, right if self._transposed else right.T

    def _kernels(self, first: Sheet, second: Sheet) -> Iterator[tuple[int, int, Operand]]:
        return ((j, k, by_entries(left, right)) for j, k, left, right in self._factors(first, second))

    def _closed_thin(self, first: Sheet, second: Sheet, order: list[int]) -> Any:
        """Here H has a finite rank too. Its factors are the products of each column of one with each of the other."""
        columns, rows = {}, {}
        for j, k, left, right in self._factors(first, second):
            columns[j], rows[k] = (left.left.T, right.left.T), (left.right, right.right)
        driving = {j: self.rungs[j].weight * self.rungs[j].profile.times(_pairs(*x)).T for j, x in columns.items()}
        found = self._ladder.solve(driving)
        closing = ((self.rungs[k].profile, x, found[order[k]]) for k, x in rows.items() if order[k] in found)
        return sum((profile.sums(_pairs(*x)) * block.T).sum() for profile, x, block in closing)


def _pairs(first: Any, second: Any) -> Any:
    if len(first) * second.size > _MOST_ENTRIES // 10:
        raise _too_costly(f"terms of rank {len(first)}")
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _too_costly(what: str) -> NotComputable:
    return NotComputable(
        f"at these sizes, {what} are past the bound on work for the fluctuations of a profile, a graph or a mask. "
        "rs.equivalent gives the limit, and rs.draw simulates the expression"
    )
