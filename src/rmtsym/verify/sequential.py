"""The check of an exact or limit claim at one point: sample more and more, until an interval decides."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import InputError
from .claims import Exact, Limit, Point, Verdict, arguments, value_at
from .draws import Draws, Stream
from .intervals import Array, Interval, Sample, limit_interval
from .results import Evidence, Measurement, combined

# The chance of refuting a true claim, shared by its points, components and looks: 1 in 1,000 for a run of 1,000 claims.
FALSE_ALARM = 1e-6
# Confirming needs every point and component to pass, so this risk of each interval is not shared out.
FALSE_CONFIRMATION = 1e-3
_FIRST_REPLICATES = 24
# Fewer replicates than this, over all sizes, can hide a heavy tail altogether.
_LEAST_TO_REFUTE = 200
_GROWTH = 1.4


def check_mean(claim: Exact, point: Point, draws: Draws, budget: int, points: int) -> Evidence:
    """`budget` caps the calls of the simulator at the largest size; `points` is how many share the false alarms."""
    sizes = list(claim.sizes) if isinstance(claim, Limit) else [0]
    places = [{**point, "p": size} if size else point for size in sizes]
    predictions = _predictions(claim, places)
    margins = claim.tolerance * np.maximum(np.abs(predictions[-1]), claim.scale)
    if not margins.all():
        raise InputError("the formula is 0, so a relative tolerance means nothing: give scale=, the size that counts")
    streams = [draws.stream(claim.simulate, place, size) for place, size in zip(places, sizes, strict=True)]
    readers = [_Reader(claim, stream, place, len(margins)) for stream, place in zip(streams, places, strict=True)]

    first = math.ceil(_FIRST_REPLICATES / len(readers[-1].values(1)))
    looks = 1 + max(0, math.ceil(math.log(budget / first, _GROWTH)))
    risk = FALSE_ALARM / (points * len(margins) * looks)
    for look in range(looks):
        calls = max(first, min(budget, math.ceil(first * _GROWTH**look)))
        # Fluctuations mostly shrink like p**-1/2, so calls in proportion to 1/p give every size the same error.
        wanted = [calls * sizes[-1] // size if size else calls for size in sizes]
        draws.extend(dict(zip(streams, wanted, strict=True)))
        values = [reader.values(count) for reader, count in zip(readers, wanted, strict=True)]
        found = [
            _judge(sizes, [Sample.of(v[:, k]) for v in values], predictions[:, k], float(margins[k]), risk)
            for k in range(len(margins))
        ]
        verdict = combined(evidence.verdict for evidence in found)
        if verdict != "inconclusive":
            break
    deciding = max((k for k in range(len(found)) if found[k].verdict == verdict), key=lambda k: _strain(found[k]))
    notes = [f"component {deciding + 1} of {len(found)}"] if len(found) > 1 else []
    if verdict == "inconclusive":
        notes.append(f"undecided after {calls:,} calls of the simulator: raise the effort or the claim's budget")
    return replace(found[deciding], note="; ".join(notes), calls=calls)


def locate(interval: Interval, centre: float, margin: float) -> Verdict:
    """Whether `interval` lies wholly within `margin` of `centre`, wholly outside, or across the boundary."""
    low, high = interval[0] - centre, interval[1] - centre
    if low > margin or high < -margin:
        return "refuted"
    return "confirmed" if -margin <= low and high <= margin else "inconclusive"


def _judge(sizes: Sequence[int], samples: Sequence[Sample], predictions: Array, margin: float, risk: float) -> Evidence:
    centre = float(predictions[-1])
    if len(sizes) == 1:
        narrow, wide = samples[0].interval(FALSE_CONFIRMATION), samples[0].interval(risk, guarded=True)
    else:
        # The formula may depend on p, so it is the gap to the formula that is extrapolated.
        moved = [replace(s, mean=s.mean - float(at_p) + centre) for s, at_p in zip(samples, predictions, strict=True)]
        # The smallest size has the most replicates, so it shows the tail best.
        moved = [replace(sample, heaviness=min(sample.heaviness, samples[0].heaviness)) for sample in moved]
        narrow = limit_interval(sizes, moved, FALSE_CONFIRMATION)
        # Extrapolation alone never refutes a formula that the largest size agrees with.
        ends = (*limit_interval(sizes, moved, risk, guarded=True), *moved[-1].interval(risk, guarded=True))
        wide = min(ends), max(ends)
    verdict: Verdict = "inconclusive"
    if locate(wide, centre, margin) == "refuted" and sum(sample.count for sample in samples) >= _LEAST_TO_REFUTE:
        verdict = "refuted"
    elif locate(narrow, centre, margin) == "confirmed":
        verdict = "confirmed"
    measurements = [
        Measurement(size or None, float(predicted), sample.mean, sample.error, sample.count)
        for size, predicted, sample in zip(sizes, predictions, samples, strict=True)
    ]
    return Evidence(verdict, {}, centre, wide if verdict == "refuted" else narrow, margin, measurements)


def _strain(evidence: Evidence) -> float:
    """How much of the margin the interval takes up."""
    assert evidence.interval and evidence.margin and evidence.predicted is not None
    return max(abs(end - evidence.predicted) for end in evidence.interval) / evidence.margin


def _predictions(claim: Exact, places: Sequence[Point]) -> Array:
    """One row for each size, and one column for each component."""
    if inspect.isfunction(claim.predict) and "p" not in arguments(claim.predict, places[0]):
        distinct = places[:1]
    else:
        distinct = places
    rows = [_numbers(value_at(claim.predict, place), "the formula").ravel() for place in distinct]
    return np.broadcast_to(rows, (len(places), len(rows[0])))


def _numbers(value: Any, origin: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise InputError(f"{origin} gave a complex number: return its real and imaginary parts as two components")
    array = array.astype(float)
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{origin} gave {array[~np.isfinite(array)][0] if array.size else 'no value'}")
    return array


class _Reader:
    """The replicates that one claim reads from a stream, one in each row."""

    def __init__(self, claim: Exact, stream: Stream, point: Point, components: int) -> None:
        self._observe, self._stream, self._components = claim.observe, stream, components
        self._given = arguments(claim.observe, point) if callable(claim.observe) else {}
        self._rows: list[Array] = []

    def values(self, calls: int) -> Array:
        self._rows += [self._read(draw) for draw in self._stream.calls[len(self._rows) : calls]]
        return np.concatenate(self._rows[:calls])

    def _read(self, draw: Any) -> Array:
        if callable(self._observe):
            draw = self._observe(draw, **self._given)
        elif self._observe is not None or isinstance(draw, Mapping):
            keys = list(draw) if isinstance(draw, Mapping) else []
            if self._observe not in keys:
                raise InputError(f"observe={self._observe!r} must name one of the simulator's results {keys}")
            draw = draw[self._observe]
        values = _numbers(draw, "the simulator")
        if values.size % self._components or (self._components == 1 and values.squeeze().ndim > 1):
            raise InputError(
                f"the simulator gave shape {values.shape}, but the formula has {self._components} component(s): "
                "return one replicate, or one replicate in each row"
            )
        return values.reshape(-1, self._components)
