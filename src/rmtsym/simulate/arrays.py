"""Users' arrays on their way into the simulator."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError


def real_array(value: ArrayLike, name: str) -> np.ndarray:
    """`value` in doubles, all finite. It is copied only if it must be."""
    try:
        array = np.asarray(value)
        if np.iscomplexobj(array):
            raise TypeError
        array = array.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of real numbers") from None
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(map(int, np.argwhere(~finite)[0]))
        fault = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(f"{name} must be finite, but the entry {list(place)} is {fault}")
    return array
