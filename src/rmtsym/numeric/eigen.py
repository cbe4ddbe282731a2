"""Eigenvalues and eigenvectors of a small symmetric matrix, in any number type."""

from functools import lru_cache
from typing import Any

import gmpy2
import numpy as np
from mpmath import MPContext

from ..core.arithmetic import DOUBLES, Arithmetic


def symmetric_eigen(matrix: Any, numbers: Arithmetic) -> tuple[Any, Any]:
    """The eigenvalues in decreasing order, and the eigenvectors as columns."""
    if numbers is DOUBLES:
        values, vectors = np.linalg.eigh(matrix)
    else:
        context = _context(numbers.digits)
        found = context.eigsy(context.matrix([[_to_mpmath(context, entry) for entry in row] for row in matrix]))
        values, vectors = (
            np.array([[_from_mpmath(entry) for entry in row] for row in part.tolist()]) for part in found
        )
    return values.ravel()[::-1], vectors[:, ::-1]


@lru_cache(maxsize=16)
def _context(digits: int) -> MPContext:
    context = MPContext()
    context.dps = digits + 5
    return context


def _to_mpmath(context: MPContext, value: Any) -> Any:
    return context.mpf(tuple(map(int, gmpy2.mpfr(value).as_mantissa_exp())))


def _from_mpmath(value: Any) -> Any:
    sign, mantissa, exponent, _ = value._mpf_
    return (-1) ** sign * gmpy2.mpfr(int(mantissa)) * gmpy2.exp2(exponent)
