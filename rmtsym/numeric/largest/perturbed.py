"""What terms of finite rank do to the largest eigenvalue, on either side of their threshold."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from ...core.steps import Step
from ..spikes.outliers import Outliers
from ..spikes.quantities import Spikes
from .symmetry import NEAR

# In scales. The next term of the shift is of the order of its square.
_STRONGEST_PULL = 0.5


def spike_law(
    spikes: Spikes, outliers: Outliers, values: Mapping[Any, Any], digits: int | None
) -> tuple[Any, Any, Callable[[], list[Step]]] | None:
    """The centre, the standard deviation and the steps of the top spike; None if there is none above the bulk."""
    if not outliers.beyond(1):
        return None
    raise NotComputable("the largest eigenvalue is a spike, whose law is not derived; rs.spikes gives its limit")


def pull(outliers: Outliers, edge: float, scale: float) -> float:
    """By how many scales the terms move the top of the bulk.

    They add -D'/D to the trace of the resolvent, with D their determinant. At the edge that has the singularity of a
    shift, since D is a series in the root of the distance.
    """
    roots = NEAR**0.5 * np.arange(1, 4)
    _, slope, value = np.polyfit(roots, outliers.determinants(edge + scale * roots**2), 2)
    if not abs(slope) < _STRONGEST_PULL * abs(value):
        raise too_near("its threshold")
    return float(slope / value)


def too_near(what: str) -> NotComputable:
    return NotComputable(
        f"at these sizes the spike is too near {what} for either a Tracy-Widom or a normal law. Take larger sizes, or "
        "simulate it with rs.draw"
    )
