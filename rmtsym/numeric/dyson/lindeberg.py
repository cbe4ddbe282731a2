"""Lindeberg's condition at the user's sizes: a few large entries must not carry the variance of a row."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.independent import law_cumulant
from ...core.laws import Law
from ...core.mean import Mean
from ...core.values import resolve
from ...symbolic.dyson.universality import entries_in
from ...symbolic.orders import RESOLUTION
from ..means import mean_value
from .guard import LEAST_DIMENSION


def check_lindeberg(sources: sp.Basic, values: Mapping[Any, Any]) -> None:
    """A matrix too small to judge stands for its ratios. What has no value is not judged either."""
    matrices = list(entries_in(sources))
    given = resolve(sources, values) if matrices else {}
    least = {symbol: np.min(value) for symbol, value in given.items() if symbol.is_Symbol and symbol.is_real}
    for node, entries in matrices:
        length, kurtosis = (sp.S(x.xreplace(least)) for x in (sp.Max(*node.shape), entries.kurtosis))
        if not (length.is_number and length >= LEAST_DIMENSION):
            continue
        # An entry whose square is above this is one of too few in its row for their sum to concentrate.
        large = round(float(length) ** (1 - 2 * RESOLUTION))
        if _share_above(entries.law, large) > 1 / 2 if entries.law else kurtosis.is_number and kurtosis + 3 > large:
            raise NotComputable(
                f"at the size {length}, most of the variance of {node} lies in a few large entries of each row, so it "
                "acts as a sparse matrix, with another spectrum. Give larger sizes, or use rs.draw"
            )


@lru_cache(maxsize=256)
def _share_above(law: Law, large: int) -> float:
    """E z^2 1{z^2 > large}, from the bounded part, which needs no further moment."""
    x = sp.Dummy("x", real=True)
    mean, spread = law_cumulant(law, 1), sp.sqrt(law_cumulant(law, 2))
    z, bound = (x - mean) / spread, sp.sqrt(large)
    below = Mean(z**2 * sp.Heaviside(bound - z) * sp.Heaviside(bound + z), x, law)
    return 1 - float(below.xreplace({each: float(mean_value(each, DOUBLES)) for each in below.atoms(Mean)}))
