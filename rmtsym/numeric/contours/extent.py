"""Where the eigenvalues of a random matrix lie in the limit: its bulk, its atoms and its spikes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...symbolic.dyson.sizes import finite_sizes
from ...symbolic.dyson.thin import has_thin
from ..spectra.expression import spectrum
from ..spectra.spectrum import Spectrum
from ..spikes.quantities import Spikes
from .cover import Piece

# Doubles place an atom or a spike to this share of the scale of the spectrum.
_ROUNDING = 1e-13


def extent(matrix: sp.MatrixExpr, values: Mapping[Any, Any]) -> list[Piece]:
    try:
        found = _spikes(matrix)
        return pieces(
            spectrum(matrix, values), [spike.location for spike in found._evaluate(values, None)] if found else []
        )
    except NotComputable as error:
        raise NotComputable(f"no contour is found round the eigenvalues of {matrix}: {error}") from None


def pieces(law: Spectrum, spikes: list[float]) -> list[Piece]:
    """Intervals that are apart, in increasing order. An isolated eigenvalue is one of no length."""
    points = [*spikes, *(place for place, _ in law.atoms())]
    ends = abs(np.array([*law.support(), *zip(points, points, strict=True)]))
    if np.isinf(ends).any():
        raise NotComputable(
            "its limiting spectrum is unbounded. Give a law with a bounded support, or an array; for tr f(M)/p, "
            "rs.Mean(f(t), t, rs.spectrum(M, values)) integrates along the axis"
        )
    points = [x if abs(x) > _ROUNDING * ends.max() else 0.0 for x in points]
    found: list[Piece] = []
    for lower, upper in sorted([*law.support(), *zip(points, points, strict=True)]):
        if found and lower - found[-1][1] <= 1e-7 * max(
            abs(lower), found[-1][1] - found[-1][0] if lower * found[-1][1] > 0 else 0
        ):
            lower, upper = found[-1][0], max(upper, found.pop()[1])
        found.append((lower, upper))
    return found


@lru_cache(maxsize=64)
def _spikes(matrix: sp.MatrixExpr) -> Spikes | None:
    try:
        return Spikes(matrix) if has_thin(matrix, finite_sizes([matrix])) else None
    except InputError:
        return None  # no term of finite rank can move an eigenvalue
