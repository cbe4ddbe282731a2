"""The check of an exact or limit claim at one point: sample more and more, until an interval decides."""

import inspect
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from .budget import Budget
from .claims import Exact, Limiting, Point, Verdict, arguments, combined, value_at
from .draws import Draws
from .extrapolation import limit_interval
from .replicates import Replicates, numbers
from .results import Evidence, Measurement, percent, written
from .samples import Array, Interval
from .settings import RunEffort

# The chance of refuting a true claim, shared by its points, components and looks: 1 in 1,000 for a run of 1,000 claims.
FALSE_ALARM = 1e-6
# Confirming needs every point and component to pass, so this risk of each interval is not shared out.
FALSE_CONFIRMATION = 1e-3
# Fewer replicates than this, over all sizes, can hide a heavy tail altogether.
_LEAST_TO_REFUTE = 200
_GROWTH, _LEAST_GROWTH = 1.4, 1.1
# The relative error that doubles may leave in a formula or in a simulator.
_ROUNDING = 1e-9


def check_mean(claim: Exact, point: Point, draws: Draws, effort: RunEffort, points: int) -> Evidence:
    """`points` is how many share the false alarms."""
    sizes = list(claim.sizes) if isinstance(claim, Limiting) else [0]
    places = [{**point, "p": size} if size else point for size in sizes]
    predictions = _predictions(claim, places)
    units = np.maximum(np.abs(predictions[-1]), claim.scale).tolist()
    if not all(units):
        raise InputError("the formula is 0, so a relative tolerance means nothing: give scale=, the size that counts")
    streams = [draws.stream(claim.simulate, place, size) for place, size in zip(places, sizes, strict=True)]
    readers: list[Replicates] = []
    for stream, place in zip(streams, places, strict=True):
        readers.append(Replicates(claim, stream, place, len(units), *readers[-1:]))
    # Fluctuations mostly shrink like p**-1/2, so replicates in proportion to 1/p give every size the same error.
    shares = [
        max(1, sizes[-1] / size * min(1, readers[-1].per_call / reader.per_call)) if size else 1
        for size, reader in zip(sizes, readers, strict=True)
    ]
    budget = Budget(claim, readers, shares, effort)

    calls = budget.first
    for look in itertools.count():
        blocks = [b for reader, share in zip(readers, shares, strict=True) for b in reader.missing(int(calls * share))]
        for stream, drawn in draws.read(blocks):
            readers[streams.index(stream)].add(drawn)
        # These shares of the risk sum to 1 over any number of looks.
        risk = FALSE_ALARM / (points * len(units)) * 10 / ((look + 10) * (look + 11))
        found = [_Component(claim, readers, k, predictions[:, k], unit).judged(risk) for k, unit in enumerate(units)]
        verdict = combined(evidence.verdict for evidence in found)
        deciding = [k for k, evidence in enumerate(found) if evidence.verdict == verdict]
        # One component is enough to refute.
        wanted = (min if verdict == "refuted" else max)(budget.wanted(found[k], calls, risk) for k in deciding)
        if wanted < _LEAST_GROWTH * calls:
            break
        calls = math.ceil(min(wanted, _GROWTH * calls))

    k = max(deciding, key=lambda k: (found[k].resolution or 0) if verdict == "confirmed" else found[k].reach)
    notes = [f"component {k + 1} of {len(found)}" if len(found) > 1 else "", found[k].note]
    return replace(found[k], note="; ".join(filter(None, notes)), calls=readers[-1].calls)


class _Component:
    """One number of a formula beside its samples. Gaps are measured in `unit`: its size, or the claim's scale."""

    def __init__(self, claim: Exact, readers: Sequence[Replicates], k: int, predictions: Array, unit: float) -> None:
        self._claim, self._predictions, self._unit = claim, predictions.tolist(), unit
        self._sizes = [reader.stream.size for reader in readers]
        self._formula = self._predictions[-1]
        self._events = all(reader.events for reader in readers)
        self._samples = [reader.sample(k, 0) for reader in readers]
        if any(reader.stream.is_random for reader in readers):
            seen = max(max(abs(sample.mean), sample.extreme) for sample in self._samples)
            self._samples = [reader.sample(k, 1 if self._events else max(unit, seen)) for reader in readers]

    def judged(self, risk: float) -> Evidence:
        claim, margin = self._claim, self._claim.tolerance * self._unit
        # An approximation may be off by its margin, and an equality by nothing.
        slack = margin if claim.approximate else 0
        interval = self._interval(FALSE_CONFIRMATION, cautious=False)
        radius = (interval[1] - interval[0]) / 2
        fits = (max(abs(end - self._formula) for end in interval) if claim.approximate else radius) <= margin
        verdict: Verdict = "inconclusive"
        if _distance(interval, self._formula) <= slack:
            verdict = "confirmed" if fits else "inconclusive"
            note = "" if fits else self._too_wide(radius, margin)
        elif self._may_miss_an_event():
            note = (
                "the simulator almost always gave one value, so a rare event may make up the gap: return True or False "
                "for an event, draw it more often, or use identity() for what is constant"
            )
        else:
            cautious = self._interval(risk, cautious=True)
            note = self._contested(cautious)
            replicates = sum(sample.count for sample in self._samples)
            if _distance(cautious, self._formula) > slack and replicates >= _LEAST_TO_REFUTE:
                verdict, interval, note = "refuted", cautious, ""
        measurements = [
            Measurement(size or None, predicted, sample.mean, sample.error, sample.count)
            for size, predicted, sample in zip(self._sizes, self._predictions, self._samples, strict=True)
        ]
        resolution = (interval[1] - interval[0]) / 2 / self._unit
        return Evidence(verdict, {}, self._formula, interval, margin, tuple(measurements), note, resolution=resolution)

    def _interval(self, risk: float, cautious: bool) -> Interval:
        if len(self._samples) == 1:
            low, high = self._samples[0].interval(risk, cautious)
        else:
            # The formula may depend on p, so it is the gap to the formula that is extrapolated.
            pairs = zip(self._samples, self._predictions, strict=True)
            moved = [replace(sample, mean=sample.mean - at_p + self._formula) for sample, at_p in pairs]
            low, high = limit_interval(self._sizes, moved, risk, cautious)
        return low - _ROUNDING * self._unit, high + _ROUNDING * self._unit

    def _may_miss_an_event(self) -> bool:
        """A nearly constant sample sets no bound on how far from 0 an unseen event may take the mean."""
        mean = self._samples[-1].mean
        is_farther = mean * self._formula >= 0 and abs(self._formula) > abs(mean)
        return is_farther and not self._events and all(sample.jump for sample in self._samples)

    def _too_wide(self, radius: float, margin: float) -> str:
        if self._claim.approximate and radius < margin:
            return "the interval lies across the end of the margin: raise the tolerance, or the effort"
        remedy = "allow them with budget=, and draw many in each call"
        if len(self._sizes) > 1:
            remedy += "; larger sizes help too"
        if radius > self._unit:
            remedy += ". If the formula is near 0, give scale=, the size that counts"
        return (
            f"the interval is too wide for the tolerance of {percent(self._claim.tolerance)}, which takes about "
            f"{math.ceil(min(radius / margin, 1e9) ** 2):,} times the replicates: {remedy}"
        )

    def _contested(self, cautious: Interval) -> str:
        doubt, remedy = ("a slow bias", "larger sizes") if len(self._sizes) > 1 else ("chance", "a faster simulator")
        return (
            f"the interval excludes the formula, but {doubt} or a heavy tail could explain that, within "
            f"{written(cautious)}: try a higher effort or budget, or {remedy}"
        )


def _distance(interval: Interval, value: float) -> float:
    return max(interval[0] - value, value - interval[1], 0)


def _predictions(claim: Exact, places: Sequence[Point]) -> Array:
    """One row for each size, and one column for each component."""
    if inspect.isfunction(claim.predict) and "p" not in arguments(claim.predict, places[0]):
        distinct = places[:1]
    else:
        distinct = places
    rows = [numbers(value_at(claim.predict, place), "the formula").ravel() for place in distinct]
    return np.broadcast_to(rows, (len(places), len(rows[0])))
