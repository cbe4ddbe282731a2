"""The one rule of the kernel models: an answer is given only if its next terms leave it within a stated accuracy."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...core.errors import NotComputable

# The accuracy of an error rate and of an alignment.
ERROR, ALIGNMENT = 0.02, 0.05
# The relative accuracy of an eigenvalue; and of a threshold, or a score's mean or deviation.
EIGENVALUE, STRENGTH = 0.05, 0.1


class Change(NamedTuple):
    """A `cause` that is left out moves `what` from `before` to `after`, where a move of `allowed` is small."""

    cause: str
    what: str
    before: float
    after: float
    allowed: float

    @property
    def share(self) -> float:
        """Of what is allowed. A next term that is not finite is not small."""
        move = abs(self.after - self.before)
        return move / self.allowed if move < float("inf") and self.allowed > 0 else float("inf")


def is_small(changes: Iterable[Change]) -> bool:
    return _worst(changes) is None


def require_small(changes: Iterable[Change], remedy: str) -> None:
    if (worst := _worst(changes)) is None:
        return
    # Far from its limit, an expansion does not say where the value ends up.
    move = f"to about {worst.after:.3g}" if worst.share < 5 else f"by far more than {worst.allowed:.2g}"
    others = "" if worst.share > 1 else f", and with the other terms by more than {worst.allowed:.2g}"
    raise refusal(f"{worst.cause} would move {worst.what} from {worst.before:.3g} {move}{others}", remedy)


def _worst(changes: Iterable[Change]) -> Change | None:
    """The largest change to a quantity whose changes are not small together. They are not trusted to cancel."""
    listed, totals = list(changes), defaultdict[str, float](float)
    for change in listed:
        totals[change.what] += change.share
    return max((change for change in listed if totals[change.what] > 1), key=lambda change: change.share, default=None)


def refusal(reason: str, remedy: str) -> NotComputable:
    return NotComputable(f"the expansion does not hold at these values: {reason}. {remedy}")
