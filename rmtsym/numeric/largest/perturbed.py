"""What terms of finite rank do to the largest eigenvalue, on either side of their threshold."""

from collections.abc import Callable, Mapping
from decimal import Context
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from ...core.steps import Step
from ..digits import Digits
from ..evaluate import evaluate
from ..fluctuations.result import fluctuations
from ..spikes.outliers import Outliers
from ..spikes.quantities import Spikes
from .symmetry import NEAR

# In scales. The next term of the shift is of the order of its square.
_STRONGEST_PULL = 0.5
# The least gaps below a normal spike, in its standard deviations. Another spike fluctuates as much, and the edge less.
_FROM_EDGE, _FROM_NEXT = 2, 4
_GUARD = 5  # digits


def spike_law(
    spikes: Spikes, outliers: Outliers, values: Mapping[Any, Any], digits: int | None
) -> tuple[Any, Any, Callable[[], list[Step]]] | None:
    """The mean, the standard deviation and the steps of the top spike; None if there is none above the bulk."""
    if not (found := outliers.beyond(1)):
        return None
    if found[0].fold:
        raise _too_near("its threshold")
    spike = fluctuations(spikes.location())
    law = spike.law(values)
    centre: Any = float(law.mean())
    scale: Any = float(law.std())
    if found[0].place - outliers.end(1).place < _FROM_EDGE * scale:
        raise _too_near("its threshold")
    if found[1:] and found[0].place - found[1].place < _FROM_NEXT * scale:
        raise _too_near("the next spike")
    if digits:
        centre, variance = evaluate([spike.mean, spike.variance], values, digits + _GUARD)
        centre, scale = Digits(Context(digits).plus(centre.decimal)), Digits(Context(digits).sqrt(variance.decimal))
    return centre, scale, lambda: list(spike.steps)


def pull(outliers: Outliers, edge: float, scale: float) -> float:
    """By how many scales the terms move the top of the bulk.

    They add -D'/D to the trace of the resolvent, with D their determinant. At the edge that has the singularity of a
    shift, since D is a series in the root of the distance.
    """
    roots = NEAR**0.5 * np.arange(1, 4)
    _, slope, value = np.polyfit(roots, outliers.determinants(edge + scale * roots**2), 2)
    if not abs(slope) < _STRONGEST_PULL * abs(value):
        raise _too_near("its threshold")
    return float(slope / value)


def _too_near(what: str) -> NotComputable:
    return NotComputable(
        f"at these sizes the spike is too near {what} for either a Tracy-Widom or a normal law. Take larger sizes, or "
        "simulate it with rs.draw"
    )
