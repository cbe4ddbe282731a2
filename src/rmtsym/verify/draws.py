"""Calls of a simulator: seeded one by one, shared between claims, and the same for any number of workers."""

import functools
import io
import math
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import joblib
import numpy as np

from ..core.errors import InputError
from ..core.threads import one_thread
from .claims import Point, arguments
from .settings import Settings
from .targets import DERIVATION_MODULE

# Less work than this, in seconds, is done sooner here than sent to workers.
_WORTH_SENDING = 0.15
# Seconds of work in one share, where there is enough for several.
_SHARE = 2.0


@dataclass(eq=False)
class Stream:
    """The calls so far of one simulator, at one point and size."""

    simulate: Callable[..., Any]
    point: Point
    size: int
    calls: list[Any] = field(default_factory=list)
    seconds_per_call: float = 0.0

    @functools.cached_property
    def parcel(self) -> bytes | None:
        """The simulator and its arguments for a worker, or None if they hold something that cannot be sent."""
        buffer = io.BytesIO()
        try:
            _Pickler(buffer).dump((self.simulate, self.point))
        except (pickle.PicklingError, TypeError):
            return None
        return buffer.getvalue()


class Draws:
    """All the streams of one run. Claims that name the same simulator at the same point read the same calls."""

    def __init__(self, settings: Settings) -> None:
        self._seed, self._jobs = settings.seed, settings.jobs
        self._has_workers = settings.jobs > 1 or settings.remote
        self._streams: list[Stream] = []

    def stream(self, simulate: Callable[..., Any], point: Point, size: int) -> Stream:
        """The stream for these arguments, with its first call made. `size` only keys the seeds."""
        given = arguments(simulate, {**point, "rng": None})
        if given.pop("rng", True):
            raise InputError("a simulator must take an argument named rng, and draw all its randomness from it")
        for stream in self._streams:
            if (stream.simulate, stream.size) == (simulate, size) and _same(stream.point, given):
                return stream
        stream = Stream(simulate, given, size)
        self._run_here(stream, range(1))
        self._streams.append(stream)
        return stream

    def extend(self, wanted: Mapping[Stream, int]) -> None:
        """Bring each stream up to its number of calls."""
        missing = {s: range(len(s.calls), calls) for s, calls in wanted.items() if calls > len(s.calls)}
        seconds = sum(len(indices) * stream.seconds_per_call for stream, indices in missing.items())
        if not self._has_workers or seconds < _WORTH_SENDING or not all(stream.parcel for stream in missing):
            for stream, indices in missing.items():
                self._run_here(stream, indices)
            return
        # Every share has an equal part of every stream. A long look has several for each worker, as some are slower.
        count = self._jobs * min(8, math.ceil(seconds / (self._jobs * _SHARE)))
        shares = joblib.Parallel(n_jobs=max(2, self._jobs), batch_size=1)(
            joblib.delayed(_run_parcels)(self._seed, [(s.parcel, s.size, r[i::count]) for s, r in missing.items()])
            for i in range(count)
        )
        for k, (stream, indices) in enumerate(missing.items()):
            stream.calls += [shares[j % count][k][j // count] for j in range(len(indices))]

    def _run_here(self, stream: Stream, indices: range) -> None:
        start = time.process_time()
        stream.calls += _run(stream.simulate, stream.point, self._seed, stream.size, indices)
        stream.seconds_per_call = (time.process_time() - start) / len(indices)


def _same(first: Point, second: Point) -> bool:
    def same(a: Any, b: Any) -> bool:
        return a is b or (type(a) is type(b) and getattr(a, "__hash__", None) is not None and (a == b) is True)

    return first.keys() == second.keys() and all(same(first[name], second[name]) for name in first)


def _run(simulate: Callable[..., Any], point: Point, seed: int, size: int, indices: range) -> list[Any]:
    # One BLAS thread everywhere, since the order of its sums would otherwise depend on the number of workers.
    with one_thread():
        keys = (np.random.SeedSequence(seed, spawn_key=(size, index)) for index in indices)
        return [simulate(rng=np.random.default_rng(key), **point) for key in keys]


def _run_parcels(seed: int, parcels: Sequence[tuple[bytes, int, range]]) -> list[list[Any]]:
    return [_run(*_opened(parcel), seed, size, indices) for parcel, size, indices in parcels]


@functools.lru_cache(maxsize=32)
def _opened(parcel: bytes) -> tuple[Callable[..., Any], Point]:
    """Kept between looks, so that a simulator's own caches stay warm in a worker."""
    return pickle.loads(parcel)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A cached function pickles by name, and a worker cannot import a derivation file.
        if isinstance(value, type(_opened)) and value.__module__ == DERIVATION_MODULE:
            return _cached, (value.__wrapped__,)
        return super().reducer_override(value)


def _cached(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.cache(function)
