"""How many calls of a simulator a claim gets. Work is counted, not timed, so that a run repeats.

The unit of work is about what NumPy needs for one random number, so that 1e8 of them take about a second.
"""

import math
from collections.abc import Sequence

from .claims import Exact
from .replicates import Replicates
from .results import Evidence
from .settings import RunEffort

# The work that is spent, where it is needed: before any verdict; on the resolution at which a claim aims; on keeping
# out a near miss; and on a formula that the interval does not hold.
_FIRST, _CHEAP, _SHARP, _CONTESTED = 0.4e8, 1e8, 3e8, 7e8
# A near miss is off by this many times the aim.
_NEAR_MISS = 3
_LEAST_REPLICATES = 24
# While they are cheap, so many replicates come before any verdict. They show an event as rare as 1 in 10,000.
_FIRST_REPLICATES = 100_000
# While that is cheap, a refutation waits until no unseen event of this size, relative to the formula, explains the gap.
_OUTLIER = 100
# An undecided claim gets this many times the calls that its noise alone asks for.
_RESERVE = 16


class Budget:
    """Counts calls at the largest size. A call there comes with `shares` calls at each size."""

    def __init__(self, claim: Exact, readers: Sequence[Replicates], shares: Sequence[float], effort: RunEffort) -> None:
        self._claim, self._effort, self._per_call = claim, effort, readers[-1].per_call
        self._work = claim.cost * sum(share * _work(reader) for share, reader in zip(shares, readers, strict=True))
        self._least = math.ceil(_LEAST_REPLICATES / self._per_call)
        self._most = math.inf if claim.budget is None else max(self._least, claim.budget * effort.budget)
        self.first = self._least
        if any(reader.stream.is_random for reader in readers):
            self.first = math.ceil(self._capped(min(_FIRST_REPLICATES / self._per_call, self._paid(_FIRST))))

    def wanted(self, found: Evidence, calls: int, risk: float) -> float:
        """The calls that one component asks for, after it has had `calls`. Its sample grows until it has them."""
        if found.verdict == "refuted":
            return self._capped(self._before_refuting(found, risk))
        if found.verdict == "inconclusive" or found.reach > 1:
            return self._most if self._claim.budget else self._effort.budget * self._to_decide(found, calls)
        return 0 if self._claim.approximate else self._capped(self._effort.polish * self._to_sharpen(found, calls))

    def _to_decide(self, found: Evidence, calls: int) -> float:
        assert found.interval and found.margin and found.predicted is not None
        # What a normal interval needs to fit the margin. An extrapolation has about twice the error of its last mean.
        last = found.measurements[-1]
        needed = calls * (3.3 * (2 if last.size else 1) * last.standard_error / found.margin) ** 2
        if not last.standard_error:
            # The interval of a constant sample allows for an unseen event, and so shrinks like 1/calls.
            needed = calls * (found.interval[1] - found.interval[0]) / 2 / found.margin
        usual, contested = self._claim.usual_calls, self._paid(_CONTESTED)
        if needed <= usual:
            return max(contested, _RESERVE * max(needed, self._least / 2))
        # Past the usual number, calls are granted only where they will settle it.
        is_near = found.interval[0] <= found.predicted <= found.interval[1] and needed <= 2 * contested
        return max(usual, contested, 3 * needed * is_near)

    def _before_refuting(self, found: Evidence, risk: float) -> float:
        assert found.margin and found.predicted is not None
        last = found.measurements[-1]
        gap = abs(last.simulated - found.predicted) * self._claim.tolerance / found.margin
        replicates = -math.log(risk) * _OUTLIER / gap if gap else math.inf
        return min(replicates / self._per_call, self._paid(_CHEAP if last.size else _SHARP))

    def _to_sharpen(self, found: Evidence, calls: int) -> float:
        assert found.resolution is not None
        aim, farthest = self._claim.aim, found.reach * self._claim.tolerance
        if found.resolution <= aim:
            return 0
        if farthest > _NEAR_MISS * aim:
            # A formula near an end of the interval may well be a near miss.
            if farthest > 1.6 * found.resolution:
                return self._paid(_CONTESTED)
            if calls * (found.resolution / (_NEAR_MISS * aim)) ** 2 <= self._paid(_SHARP):
                return self._paid(_SHARP)
        return self._paid(_CHEAP)

    def _paid(self, work: float) -> float:
        return work / self._work

    def _capped(self, calls: float) -> float:
        return max(self._least, min(calls, self._most))


def _work(reader: Replicates) -> float:
    """That of one call. A replicate made of N random numbers is taken to do linear algebra on them, at N**1.5."""
    numbers, replicates = reader.stream.numbers, reader.per_call
    return 1500 + numbers * (1.5 + math.sqrt(numbers / replicates) / 130) + 2 * replicates * reader.components
