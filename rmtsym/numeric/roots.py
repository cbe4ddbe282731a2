"""Roots of increasing functions, by Newton's method inside a bracket."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arithmetic import Arithmetic
from ..core.errors import NotComputable

_MAX_STEPS = 300


def increasing_root(
    function: Callable[[Any], tuple[Any, Any]],
    start: Any,
    lower: Any,
    upper: Any,
    numbers: Arithmetic,
    blur: Callable[[Any], Any] | None = None,
) -> Any:
    """Where `function`, which returns a value and a slope, crosses zero; or the end nearer to that, if it does not.

    `start` is a number or an array of independent problems. Accuracy is absolute, so a root that may be tiny or huge is
    best sought by its logarithm. `blur` gives the distance below which rounding hides the root, if that can be large.
    """
    # A Newton step of this size leaves an error of about its square.
    finest = numbers.sqrt(numbers.epsilon) / 16
    point: Any = np.array(start, dtype=numbers.dtype, ndmin=1)
    lower, upper = point * 0 + lower, point * 0 + upper
    point = np.minimum(np.maximum(point, lower), upper)
    # An end is tried before it is trusted, since the root may lie beyond it.
    tried_lower = tried_upper = np.zeros(point.shape, dtype=bool)
    stride, last_step = point * 0 + 4, point * 0 + np.inf
    for _ in range(_MAX_STEPS + 4 * numbers.digits):
        value, slope = function(point if np.ndim(start) else point[0])
        value, slope = np.atleast_1d(value, slope)
        if (value != value).any():
            raise NotComputable("an equation could not be evaluated on the way to its root")
        below = value < 0
        lower, upper = np.where(below, point, lower), np.where(below, upper, point)
        tried_lower, tried_upper = tried_lower | below, tried_upper | ~below
        step = np.where(value == 0, value, -value / slope)
        hidden = blur(point) if blur else 0
        tolerance = finest + hidden
        settled = (abs(step) <= tolerance) | (upper - lower <= 4 * numbers.epsilon * (1 + abs(point)) + hidden / 16)
        if settled.all():
            result = np.where(abs(step) <= tolerance, np.minimum(np.maximum(point + step, lower), upper), point)
            return result if np.ndim(start) else result[0]
        inside = (lower <= point + step) & (point + step <= upper)
        bracketed = tried_lower & tried_upper
        quick = inside & (abs(step) <= np.where(bracketed, last_step / 2, stride)) & (abs(step) <= last_step * 0.7)
        # Without a bracket, walk towards the root in strides that double.
        walk = np.where(below, np.minimum(point + stride, upper), np.maximum(point - stride, lower))
        moved = np.where(quick | (settled & inside), point + step, np.where(bracketed, (lower + upper) / 2, walk))
        stride = np.where(quick, stride, 2 * stride)
        last_step, point = np.where(quick, abs(step), 2 * abs(moved - point)), moved
    raise NotComputable("Newton's method did not settle on a root")
