"""The ladder of Wick pairs between two pencils with profiles.

As in `symbolic.fluctuations.channel`, but a rung reads a whole diagonal where that reads a trace. So a block of M is
a profile times the Hadamard product of a block of each inverse. Equal rows of a profile share one row of M.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ....core.arithmetic import DOUBLES
from ....core.errors import NotComputable
from ....symbolic.profiles.pencil import Edge
from ...digits import MAX_DENSE
from ...dyson.fixed_values import by_entries
from ...dyson.operands import Operand
from ...dyson.profiles.profile import Profile
from ...dyson.profiles.transfer import split, spread
from .sheets import Green, Sheet

_MOST_ROWS = 4_000


class Rung(NamedTuple):
    """The entries of two edges have the covariances ``weight * profile``."""

    first: Edge
    second: Edge
    weight: Any
    profile: Profile


class Channel:
    """Between the pencil of `first` and that of `second`, which may be `transposed`."""

    def __init__(self, first: Green, second: Green, transposed: bool) -> None:
        self._sheets, self._transposed, self._numbers = (first, second), transposed, first.numbers
        self.rungs, self._places = list[Rung](), list[tuple[int, int]]()
        for (j, e), (k, f) in product(enumerate(first.edges), enumerate(second.edges)):
            other = f.noise.T if transposed else f.noise
            if e.noise.pairs_with(other):
                profile = first.profile([*e.noise.amplitudes, *other.T.amplitudes], e)
                self.rungs.append(Rung(e, f, first.weight(e, f), profile))
                self._places.append((j, k))
        self._profiles = [rung.profile for rung in self.rungs]
        self.size, most = sum(x.size for x in self._profiles), _MOST_ROWS if first.numbers is DOUBLES else MAX_DENSE
        if self.size > most:
            raise NotComputable(
                f"the ladder of this profile has {self.size:,} rows, and at most {_MOST_ROWS:,} are taken, or "
                f"{MAX_DENSE} with digits. Equal rows and columns count once, so give the profile in blocks"
            )

    @cached_property
    def jacobian(self) -> Any:
        return self.matrix(*self._sheets)

    @cached_property
    def inverse(self) -> Any:
        """Of I - M."""
        return self._numbers.inverse(np.eye(self.size, dtype=int) - self.jacobian)

    @cached_property
    def swap(self) -> np.ndarray:
        """The permutation of the rows that exchanges the two edges of each rung, if both are of one pencil."""
        rows = dict(zip(self._places, split(self._profiles, np.arange(self.size)), strict=True))
        return np.concatenate([rows[place[::-1]] for place in self._places])

    def log_det(self, matrix: Any) -> Any:
        """The real part of log det(I - `matrix`)."""
        return self._numbers.log_modulus(np.eye(self.size, dtype=int) - matrix)

    def matrix(self, first: Sheet, second: Sheet) -> Any:
        """M with these sheets in place of the two inverses, which is its derivative if one is a derivative."""
        return np.block([[self._block(first, second, row, column) for column in self.rungs] for row in self.rungs])

    def response(self, changes: Iterable[Operand | None]) -> list[Any]:
        """The diagonal that each rung adds to the self-energy, if a source makes these `changes` in what they read."""
        driving = [
            rung.weight * rung.profile.times(change.entries()) if change else self._zeros(rung.profile.size)
            for rung, change in zip(self.rungs, changes, strict=True)
        ]
        return spread(self._profiles, self.inverse @ np.concatenate(driving))

    def _block(self, first: Sheet, second: Sheet, row: Rung, column: Rung) -> Any:
        left = first(row.first, column.first)
        right = left and (second(row.second, column.second) if self._transposed else second(column.second, row.second))
        if not (left and right):
            return self._zeros(row.profile.size, column.profile.size)
        kernel = by_entries(left, right if self._transposed else right.T)
        members = column.profile.spread(np.eye(column.profile.size, dtype=int))
        return row.weight * row.profile.times(members * kernel.array if kernel.diagonal else members @ kernel.array.T).T

    def _zeros(self, *shape: int) -> Any:
        return np.full(shape, self._numbers.convert(0))
