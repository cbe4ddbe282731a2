"""What the table of k classes leaves out, measured on each pair of classes by the fuller table of two."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...numeric.orthants.law import ScoreLaw
from ..next_term.rule import ERROR, STRENGTH, Change
from .prediction import Prediction

# Below this error, the share of a pair's mistakes that no third class takes is not known, and all of them count.
_RARE = 0.002


def law_changes(law: ScoreLaw, other: ScoreLaw, cause: str) -> Iterator[Change]:
    """To each class's error, and to the lead of its own score over each other one."""
    k = len(law.errors)
    for b, (before, after) in enumerate(zip(law.errors, other.errors, strict=True)):
        yield Change(cause, f"the error on class {b + 1}", before, after, ERROR)
        for a in np.delete(np.arange(k), b):
            (mean, deviation), (moved, wider) = (_lead(each, b, a) for each in (law, other))
            name = f"the lead of class {b + 1} over class {a + 1}"
            yield Change(cause, name, mean, moved, STRENGTH * max(abs(mean), deviation))
            yield Change(cause, f"the deviation of {name}", deviation, wider, STRENGTH * deviation)


def as_prediction(law: ScoreLaw) -> Prediction:
    """Of the first of two scores less the second."""
    (first, deviation), (second, other) = _lead(law, 0, 1), _lead(law, 1, 0)
    return Prediction((first, -second), (deviation, other), law.errors)


def among_all(changes: Iterable[Change], pair: tuple[int, int], alone: Prediction, law: ScoreLaw) -> Iterator[Change]:
    """The `changes` to a `pair` of classes. One to an error counts as far as no third class takes those points."""
    for change in changes:
        side = int(change.what.endswith("2"))
        b, a = pair[side], pair[1 - side]
        if "error" in change.what:
            share = min((law.confusion[b, a] + _RARE) / (alone.errors[side] + _RARE), 1)
            after = law.errors[b] + share * (change.after - change.before)
            yield Change(change.cause, f"the error on class {b + 1}", law.errors[b], after, ERROR)
        else:
            yield change._replace(what=f"{change.what[:-1]}{b + 1} against class {a + 1} alone")


def _lead(law: ScoreLaw, b: int, a: int) -> tuple[float, float]:
    V = law.covariances[b]
    return float(law.means[b, b] - law.means[b, a]), float(np.sqrt(V[b, b] + V[a, a] - 2 * V[a, b]))
