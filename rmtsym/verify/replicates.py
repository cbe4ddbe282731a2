"""What one claim reads from the draws of a simulator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from .claims import Exact, Point, arguments
from .draws import Block, Stream
from .samples import Array, RunningMean, Tally

# Replicates are summarised in lots of about this many numbers.
_LOT = 2**15


def numbers(value: Any, origin: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise InputError(f"{origin} gave a complex number: return its real and imaginary parts as two components")
    array = array.astype(float, copy=False)
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{origin} gave {array[~np.isfinite(array)][0] if array.size else 'no value'}")
    return array


class Replicates:
    """Those of one stream. A call gives about `per_call` of them, which are `events` if they are True or False."""

    def __init__(self, claim: Exact, stream: Stream, point: Point, components: int) -> None:
        self._observe, self.stream, self.components = claim.observe, stream, components
        self._given = arguments(claim.observe, point) if callable(claim.observe) else {}
        self._tally, self.calls = Tally(components), 0
        self._waiting: list[Array] = []
        self._waiting_numbers = 0
        first = np.asarray(self._observed(stream.first))
        self.per_call, self.events = len(self._rows(first[None])), first.dtype == bool

    def missing(self, calls: int) -> list[Block]:
        return [(self.stream, block) for block in self.stream.blocks(self.calls, calls)]

    def add(self, draws: Sequence[Any]) -> None:
        values = list(map(self._observed, draws))
        try:
            stacks = [np.asarray(values)]
        except ValueError:
            # The calls differ in their numbers of replicates.
            stacks = [np.asarray(value)[None] for value in values]
        self._waiting += map(self._rows, stacks)
        self._waiting_numbers += sum(stack.size for stack in stacks)
        self.calls += len(draws)
        if self._waiting_numbers >= _LOT:
            self._summarise()

    def sample(self, k: int, jump: float) -> RunningMean:
        self._summarise()
        return self._tally.sample(k, jump)

    def _summarise(self) -> None:
        if self._waiting:
            self._tally.add(np.concatenate(self._waiting))
            self._waiting, self._waiting_numbers = [], 0

    def _observed(self, draw: Any) -> Any:
        if callable(self._observe):
            return self._observe(draw, **self._given)
        if self._observe is None and not isinstance(draw, Mapping):
            return draw
        keys = list(draw) if isinstance(draw, Mapping) else []
        if self._observe not in keys:
            raise InputError(f"observe={self._observe!r} must name one of the simulator's results {keys}")
        return draw[self._observe]

    def _rows(self, calls: np.ndarray) -> Array:
        """One replicate in each row, from one call in each row."""
        values = numbers(calls, "the simulator")
        one = values[0]
        if one.size % self.components or (self.components == 1 and one.squeeze().ndim > 1):
            raise InputError(
                f"the simulator gave shape {one.shape}, but the formula has {self.components} component(s): "
                "return one replicate, or one replicate in each row"
            )
        return values.reshape(-1, self.components)
