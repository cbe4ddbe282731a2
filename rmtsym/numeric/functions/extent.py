"""Where the eigenvalues of a random matrix lie in the limit: its bulk, its atoms and its spikes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from ...core.errors import InputError, NotComputable
from ...symbolic.dyson.sizes import finite_sizes
from ...symbolic.dyson.thin import has_thin
from ..contours.cover import Piece, pieces
from ..spectra.expression import spectrum
from ..spikes.quantities import Spikes


def extent(matrix: sp.MatrixExpr, values: Mapping[Any, Any]) -> list[Piece]:
    try:
        found = _spikes(matrix)
        return pieces(
            spectrum(matrix, values), [spike.location for spike in found._evaluate(values, None)] if found else []
        )
    except NotComputable as error:
        raise NotComputable(
            f"no contour is found for {matrix}, whose eigenvalues must be real and bounded: {error}"
        ) from None


@lru_cache(maxsize=64)
def _spikes(matrix: sp.MatrixExpr) -> Spikes | None:
    try:
        return Spikes(matrix) if has_thin(matrix, finite_sizes([matrix])) else None
    except InputError:
        return None  # no term of finite rank can move an eigenvalue
