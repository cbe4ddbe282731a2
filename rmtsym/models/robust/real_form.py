"""Complex means and Hermitian scatters, written in real numbers, so that every number type can handle them.

The vector a + ib is (a, b), and the matrix A + iB acts on that as [[A, -B], [B, A]]. This real form of a Hermitian
matrix is symmetric. It has each eigenvalue twice, and a vector has the same squared component in each eigenspace.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.fields import Field
from ...core.parse import exact
from ...numeric.real_arrays import real_array


class Parts(NamedTuple):
    """Each part is an array of floats if that was given, and otherwise of SymPy numbers, in which a root stays one."""

    real: Any
    imaginary: Any

    @property
    def is_complex(self) -> bool:
        return bool(np.count_nonzero(self.imaginary))

    def real_form(self) -> Any:
        return np.block([[self.real, -self.imaginary], [self.imaginary, self.real]])


def exact_parts(value: object, what: str, dimensions: Sequence[int], field: Field) -> Parts:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiuc":
        parts = Parts(*(real_array(part.astype(float), what) for part in (value.real, value.imag)))
    else:
        array = np.array(value.tolist() if isinstance(value, sp.MatrixBase) else value, dtype=object)
        if any(np.ndim(entry) for entry in array.flat):
            raise InputError(f"the rows of {what} must have equal lengths")
        pairs = np.array([_split(entry, what) for entry in array.flat], dtype=object).reshape(*array.shape, 2)
        parts = Parts(pairs[..., 0], pairs[..., 1])
    if parts.real.ndim not in dimensions or not parts.real.size:
        wanted = " or ".join("a list" if count == 1 else "a matrix" for count in dimensions)
        raise InputError(f"{what} must be {wanted} of numbers, not an array of shape {parts.real.shape}")
    if field == "real" and parts.is_complex:
        raise InputError(f'{what} must be real: only means, a direction and a scatter may not be, with field="complex"')
    return parts


def exact_list(value: object, what: str) -> Any:
    """Of real numbers."""
    return exact_parts(value, what, (1,), "real").real


def from_real_form(matrix: Any) -> Any:
    half = len(matrix) // 2
    return matrix[:half, :half] + 1j * matrix[half:, :half]


def _split(entry: Any, what: str) -> tuple[sp.Expr, sp.Expr]:
    """Complex text is written as in Python: 1+2j."""
    if isinstance(entry, str) and "j" in entry:
        with suppress(ValueError):
            entry = complex(entry.replace(" ", ""))
    if isinstance(entry, complex | np.complexfloating):
        return exact(entry.real, what), exact(entry.imag, what)
    if isinstance(entry, sp.Expr) and entry.is_number and not entry.is_extended_real:
        return exact(sp.re(entry), what), exact(sp.im(entry), what)
    return exact(entry, what), sp.S.Zero
