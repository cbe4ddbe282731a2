"""The inverse G of a pencil with profiles, and its derivative, as they are seen between the noise edges."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from ....core.entrywise import Hadamard
from ....symbolic.profiles.pencil import Edge, Port, ProfilePencil
from ...dyson.operands import Operand
from ...dyson.profiles.limits import Limits
from ...dyson.profiles.profile import Profile
from ...dyson.profiles.system import State

# The block from the end of one edge to the start of another; None if it vanishes.
Sheet = Callable[[Edge, Edge], Operand | None]


class Green:
    """That of `pencil` at the root of its Dyson equation. It is a `Sheet`."""

    def __init__(self, limits: Limits, pencil: ProfilePencil) -> None:
        self.pencil, self.edges, self.values, self.numbers = pencil, pencil.edges, limits.values, limits.numbers
        self._state = State(limits.system(pencil), limits.solution(pencil), {}, whole=True)
        self.between = cache(self._between)

    def __call__(self, first: Edge, second: Edge) -> Operand | None:
        return self.between(first.end, second.start)

    def profile(self, amplitudes: Iterable[sp.MatrixExpr], like: Edge) -> Profile:
        """The product of `amplitudes`, which have the shape of the noise of `like`."""
        factors = list(sp.ordered(amplitudes))
        shape = like.start.factor.cols, like.end.factor.rows
        return self._state.system.profile(Hadamard(*factors) if factors else None, *shape)

    def weight(self, *edges: Edge) -> Any:
        return self.values.scalar(sp.Mul(*(edge.weight for edge in edges)))

    def _between(self, end: Port, start: Port) -> Operand | None:
        """Without the axis for a batch of shifts."""
        block = self._state.between(end, start)
        return block and block._replace(array=np.reshape(block.array, block.array.shape[block.diagonal - 2 :]))
