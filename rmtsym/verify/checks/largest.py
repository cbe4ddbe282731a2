"""Claims about the law of the largest eigenvalue, checked on draws of the expression itself."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ..claims import Point
from ..document import Document
from .sentences import claim_name, show_once, state_matrix
from .spectra import eigenvalues
from .witness import Checked, ClaimMaker, Values, limit_witness

_LEVELS, _TAIL = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), 0.05


def check_largest_eigenvalue(
    self: Document,
    matrix: object,
    values: Values,
    *,
    name: str | None = None,
    show: bool = True,
    at: Point | None = None,
    over: Point | None = None,
    tolerance: float = 0.12,
    budget: int | None = None,
) -> Checked:
    """Derive the law of the largest eigenvalue of `matrix`, and claim it as an approximation at the sizes in `values`.

    One claim is that the distribution function is within `tolerance` of that of the draws. The other is that a 5% test
    has its level to within a quarter of `tolerance`.
    """
    from ...numeric.largest.eigenvalue import largest_eigenvalue
    from ...numeric.spectra.expression import spectrum

    matrix, name = spectrum(matrix).matrix, name or claim_name(self, "largest")
    witness = limit_witness([matrix], values, at or {}, lambda arrays: eigenvalues(arrays[0]).real.max(axis=1))
    if witness.size:
        raise InputError(
            f"the law of the largest eigenvalue is claimed at given sizes: add {witness.size} to the values"
        )
    plan = ClaimMaker(self, witness, None, at or {}, over or {}, budget)

    @lru_cache(maxsize=16)
    def law(**point: Any) -> Any:
        return largest_eigenvalue(matrix, witness.values(point))

    def below(draws: np.ndarray, **point: Any) -> Any:
        return (law(**point).cdf(draws)[:, None] <= _LEVELS).astype(float)

    def rejected(draws: np.ndarray, **point: Any) -> Any:
        return (law(**point).sf(draws) < _TAIL).astype(float)

    result = law(**plan.first)
    claims = (
        plan.claim(f"{name}.cdf", "The distribution function at 5 quantiles", lambda: _LEVELS, below, tolerance, 1.0),
        plan.claim(f"{name}.level", "The level of a 5% test", _TAIL, rejected, tolerance / 4, 1.0),
    )
    if show:
        state_matrix(self, sp.S(matrix))
        show_once(self, result.steps)
    return Checked(result, claims)
