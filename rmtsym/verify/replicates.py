"""What one claim reads from the draws of a simulator."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.errors import InputError
from .claims import Exact, Point, arguments
from .controls import Regression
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

    def __init__(
        self, claim: Exact, stream: Stream, point: Point, components: int, smaller: "Replicates | None" = None
    ) -> None:
        self.stream, self.components = stream, components
        self._observed = reader(claim.observe, "observe", point)
        self._controls = None if claim.controls is None else reader(claim.controls, "controls", point)
        self._regression: Regression = Regression(components, smaller._regression if smaller else None)
        self._tally, self.calls = Tally(components), 0
        self._waiting: list[Array] = []
        self._waiting_controls: list[Array] = []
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
        if self._controls:
            self._waiting_controls += (np.asarray(self._controls(draw)) for draw in draws)
        if self._waiting_numbers >= _LOT:
            self._summarise()

    def sample(self, k: int, jump: float) -> RunningMean:
        self._summarise()
        return self._tally.sample(k, jump)

    def _summarise(self) -> None:
        if self._waiting:
            values = np.concatenate(self._waiting)
            self._tally.add(self._corrected(values) if self._controls else values)
            self._waiting, self._waiting_controls, self._waiting_numbers = [], [], 0

    def _corrected(self, values: Array) -> Array:
        flat = np.concatenate([controls.ravel() for controls in self._waiting_controls])
        shape = self._waiting_controls[0].shape
        if flat.size % len(values) or (self.per_call > 1 and shape[:1] != (self.per_call,)):
            raise InputError(f"the controls have shape {shape}: give a row for each of the {self.per_call} replicates")
        if not flat.size:
            return values
        return self._regression.corrected(values, numbers(flat, "a control").reshape(len(values), -1))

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


def reader(given: str | Callable[..., Any] | None, name: str, point: Point) -> Callable[[Any], Any]:
    """What the argument `name` of a claim takes from a draw."""
    if callable(given):
        return partial(given, **arguments(given, point))

    def read(draw: Any) -> Any:
        if given is None and not isinstance(draw, Mapping):
            return draw
        keys = list(draw) if isinstance(draw, Mapping) else []
        if given not in keys:
            raise InputError(f"{name}={given!r} must name one of the simulator's results {keys}")
        return draw[given]

    return read
