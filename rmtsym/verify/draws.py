"""Calls of a simulator: seeded in fixed blocks, shared between claims, and the same for any number of workers."""

import bisect
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import joblib
import numpy as np

from ..core.errors import InputError
from ..core.memory import keep_freed_memory
from ..core.threads import one_thread
from ..simulate.variates import PolarGenerator
from .claims import Point, arguments, same_point
from .parcels import packed, unpacked
from .scope import set_aside
from .settings import Settings
from .workers import workers

# Less work than this, in seconds, is done sooner here than sent to workers.
_WORTH_SENDING = 0.15
# Seconds of work in one share, where there is enough for several.
_SHARE = 2.0
# Seeding costs more than a small call, so calls share a generator, up to about this many calls and random numbers.
_BLOCK_CALLS, _BLOCK_NUMBERS = 256, 200_000
# The bytes of draws that are made at once, and that are kept for other claims. Older ones are drawn again if needed.
_MADE_AT_ONCE, _KEPT = 2**26, 2**27
# A simulator that hands a seed on cannot be watched. It is taken to draw this many numbers, or a p x 2p matrix.
_UNWATCHED = 50_000


class _Watched(PolarGenerator):
    """Notes whether it gives a seed for another generator, which is one large integer."""

    gave_seed = False

    def integers(self, low: Any, high: Any = None, size: Any = None, *more: Any, **options: Any) -> Any:
        drawn = super().integers(low, high, size, *more, **options)
        self.gave_seed |= np.size(drawn) == 1 and bool(np.max(low if high is None else high) > 2**16)
        return drawn


class Stream:
    """One simulator at one point and size. `numbers` counts the random numbers that its `first` call drew."""

    def __init__(self, simulate: Callable[..., Any], point: Point, seed: int, size: int) -> None:
        keep_freed_memory()
        self.simulate, self.point, self.size = simulate, point, size
        key, start = _key(seed, size, 0), time.process_time()
        rng = _Watched(np.random.PCG64(key))
        with one_thread():
            self.first = simulate(rng=rng, **point)
        self.seconds_per_call = time.process_time() - start
        self.numbers = _steps(np.random.PCG64(key), rng.bit_generator) + rng.spared
        self.is_random = bool(self.numbers or key.n_children_spawned)
        if not self.numbers or key.n_children_spawned or rng.gave_seed:
            self.numbers = max(self.numbers, _UNWATCHED, 2 * size**2)
        self.bytes_per_call = _bytes(self.first)
        self._starts = [0]

    def blocks(self, start: int, stop: int) -> list[range]:
        """The whole blocks of calls between the two. They begin as single calls, and grow with their number."""
        starts, longest = self._starts, min(_BLOCK_CALLS, _BLOCK_NUMBERS // (1 + self.numbers))
        while starts[-1] < stop:
            starts.append(starts[-1] + max(1, min(starts[-1] // 128, longest)))
        ends = starts[bisect.bisect_left(starts, start) : bisect.bisect_right(starts, stop)]
        return list(map(range, ends, ends[1:]))

    @functools.cached_property
    def parcel(self) -> bytes | None:
        """The simulator and its arguments for a worker, or None if they hold something that cannot be sent."""
        return packed((self.simulate, self.point))


Block = tuple[Stream, range]


class Draws:
    """All the streams of one run. Claims that name the same simulator at the same point read the same calls."""

    def __init__(self, settings: Settings) -> None:
        self._seed, self._jobs = settings.seed, settings.jobs
        self._has_workers = settings.jobs > 1 or settings.remote
        self._streams: list[Stream] = []
        self._kept: dict[Block, list[Any]] = {}
        self._kept_bytes = 0

    def stream(self, simulate: Callable[..., Any], point: Point, size: int) -> Stream:
        """The stream for these arguments, with its first call made. `size` only keys the seeds."""
        given = arguments(simulate, {**point, "rng": None})
        if given.pop("rng", True):
            raise InputError("a simulator must take an argument named rng, and draw all its randomness from it")
        for stream in self._streams:
            if (stream.simulate, stream.size) == (simulate, size) and same_point(stream.point, given):
                return stream
        stream = Stream(simulate, given, self._seed, size)
        self._streams.append(stream)
        self._kept[stream, range(1)] = [stream.first]
        self._kept_bytes += stream.bytes_per_call
        return stream

    def read(self, blocks: Sequence[Block]) -> Iterator[tuple[Stream, list[Any]]]:
        """The draws of each block, in order."""
        ends = np.cumsum([_weight(block) for block in blocks]) // _MADE_AT_ONCE
        for lot in np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(ends)) + 1):
            missing = [blocks[k] for k in lot if blocks[k] not in self._kept]
            self._kept |= zip(missing, self._made(missing), strict=True)
            self._kept_bytes += sum(map(_weight, missing))
            yield from ((blocks[k][0], self._kept[blocks[k]]) for k in lot)
            while self._kept_bytes > _KEPT:
                del self._kept[oldest := next(iter(self._kept))]
                self._kept_bytes -= _weight(oldest)

    def _made(self, blocks: Sequence[Block]) -> list[list[Any]]:
        seconds = sum(len(calls) * stream.seconds_per_call for stream, calls in blocks)
        if not self._has_workers or seconds < _WORTH_SENDING or not all(stream.parcel for stream, _ in blocks):
            with one_thread():
                return [self._made_here(*block) for block in blocks]
        # Every share has an equal part of every stream. A long look has several for each worker, as some are slower.
        count = min(len(blocks), self._jobs * min(8, math.ceil(seconds / (self._jobs * _SHARE))))
        orders = [(stream.parcel, stream.size, calls) for stream, calls in blocks]
        with set_aside():
            shares = workers(max(2, self._jobs))(
                joblib.delayed(_run_parcels)(self._seed, orders[i::count]) for i in range(count)
            )
        return [shares[j % count][j // count] for j in range(len(blocks))]

    def _made_here(self, stream: Stream, calls: range) -> list[Any]:
        start = time.process_time()
        draws = _run(stream.simulate, stream.point, self._seed, stream.size, calls)
        stream.seconds_per_call = (time.process_time() - start) / len(calls)
        return draws


def _key(seed: int, size: int, call: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(size, call))


def _run(simulate: Callable[..., Any], point: Point, seed: int, size: int, calls: range) -> list[Any]:
    rng = PolarGenerator(np.random.PCG64(_key(seed, size, calls.start)))
    return [simulate(rng=rng, **point) for _ in calls]


def _run_parcels(seed: int, orders: Sequence[tuple[bytes, int, range]]) -> list[list[Any]]:
    keep_freed_memory()
    draws: list[list[Any]] = []
    for parcel, alike in itertools.groupby(orders, key=lambda order: order[0]):
        # One BLAS thread everywhere, since the order of its sums would otherwise depend on the number of workers.
        with unpacked(parcel) as (simulate, point), one_thread():
            draws += [_run(simulate, point, seed, size, calls) for _, size, calls in alike]
    return draws


def _steps(start: np.random.PCG64, end: np.random.BitGenerator) -> int:
    """How far a generator has moved. Its state is congruential, so 2**k steps flip bit k and keep the lower ones."""
    steps, goal = 0, end.state["state"]["state"]
    for k in range(48):
        if (start.state["state"]["state"] ^ goal) >> k & 1:
            start.advance(2**k)
            steps += 2**k
    return steps


def _weight(block: Block) -> int:
    return block[0].bytes_per_call * len(block[1])


def _bytes(draw: Any, depth: int = 3) -> int:
    """Roughly the memory of a draw: its arrays, also within containers and objects."""
    draw = getattr(draw, "__dict__", draw)
    parts = draw.values() if isinstance(draw, Mapping) else draw if isinstance(draw, list | tuple) else ()
    return 64 + getattr(draw, "nbytes", 0) + (sum(_bytes(part, depth - 1) for part in parts) if depth else 0)
