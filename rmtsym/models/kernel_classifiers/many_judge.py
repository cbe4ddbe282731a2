"""What the table of k classes leaves out, measured on each pair of classes by the fuller table of two."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ...numeric.orthants.law import ScoreLaw
from ..next_term.population import Array
from ..next_term.rule import ERROR, STRENGTH, Change
from .prediction import Prediction

# Below this error, the share of a pair's mistakes that no third class takes is not known, and all of them count.
_RARE = 0.002
# From classes and the labels of their scores, the law that the table gives, and then its variants under their names.
Laws = Callable[[Any, Array], Iterator[tuple[str, ScoreLaw]]]
# From two classes, the prediction of the fuller table, and the terms that it leaves out.
Alone = Callable[[Any], tuple[Any, list[Change]]]


def judged_law(classes: Any, contrasts: Array, laws: Laws, alone: Alone) -> tuple[ScoreLaw | None, list[Change]]:
    """The law with the next terms kept, or None if doubles do not show those; and the terms after them."""
    pairs = {(a, e): classes.pair(a + 1, e + 1) for a, e in combinations(range(len(classes.sizes)), 2)}
    fuller = {key: alone(pair) for key, pair in pairs.items()}
    if any(found is None for found, _ in fuller.values()):
        return None, []
    (_, law), *variants = laws(classes, contrasts)
    # The variants exclude each other, so only the largest change to each quantity counts.
    rivals = zip(*(law_changes(law, other, cause) for cause, other in variants), strict=True)
    changes = [max(each, key=lambda change: change.share) for each in rivals]
    for key, (found, own) in fuller.items():
        _, plain = next(laws(pairs[key], np.array([[1, -1], [-1, 1]]) / 2))
        own += _as_prediction(plain).changes(found, "the higher terms in the points' coordinates along the gaps")
        changes += _among_all(own, key, found, law)
    return law, changes


def law_changes(law: ScoreLaw, other: ScoreLaw, cause: str) -> Iterator[Change]:
    """To each class's error, and to the lead of its own score over each other one."""
    k = len(law.errors)
    for b, (before, after) in enumerate(zip(law.errors, other.errors, strict=True)):
        yield Change(cause, f"the error on class {b + 1}", before, after, ERROR)
        for a in (a for a in range(k) if a != b):
            (mean, deviation), (moved, wider) = (_lead(each, b, a) for each in (law, other))
            name = f"the lead of class {b + 1} over class {a + 1}"
            yield Change(cause, name, mean, moved, STRENGTH * max(abs(mean), deviation))
            yield Change(cause, f"the deviation of {name}", deviation, wider, STRENGTH * deviation)


def _as_prediction(law: ScoreLaw) -> Prediction:
    """Of the first of two scores less the second."""
    (first, deviation), (second, other) = _lead(law, 0, 1), _lead(law, 1, 0)
    return Prediction((first, -second), (deviation, other), law.errors)


def _among_all(changes: Iterable[Change], pair: tuple[int, int], alone: Prediction, law: ScoreLaw) -> Iterator[Change]:
    """The `changes` to a `pair` of classes. One to an error counts as far as no third class takes those points.

    They are those of `Prediction.changes`, whose names end in the number of the class.
    """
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
