"""The scatter matrix C: a law of eigenvalues, a diagonal, or a full matrix."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError
from ...core.law_input import as_law
from ...core.laws import Atoms, Law, is_law
from ...core.parse import exact, shorten
from ...core.program import Rule
from ...numeric.digits import Effort
from ...numeric.quadrature import rule
from ...numeric.real_arrays import real_array

_EXACT_SIZE = 32  # a larger dense matrix is diagonalised in doubles
_DENSE_DIGITS = 10
_MAX_ROWS = 5000


def exact_array(value: object, what: str, dimensions: Sequence[int]) -> Any:
    """`value` as an array of floats if it is one, and otherwise of SymPy numbers, in which a root stays a root."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
        array = real_array(value.astype(float), what)
    else:
        array = np.array(value.tolist() if isinstance(value, sp.MatrixBase) else value, dtype=object)
        if any(np.ndim(entry) for entry in array.flat):
            raise InputError(f"the rows of {what} must have equal lengths")
        array = np.array([exact(entry, what) for entry in array.flat], dtype=object).reshape(array.shape)
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join("a list" if count == 1 else "a matrix" for count in dimensions)
        raise InputError(f"{what} must be {wanted} of numbers, not an array of shape {array.shape}")
    return array


@lru_cache(maxsize=16)
def spectral_rule(law: Law, effort: Effort) -> Rule:
    """The tails are deep, since the pole of R may come close to the largest eigenvalue."""
    return rule(law, effort.numbers, fineness=effort.fineness, depth=3 * effort.depth)


class ScatterMatrix:
    """C, given by the law of its eigenvalues, by its diagonal, or in full."""

    def __init__(self, value: Any) -> None:
        self.law: Law | None = None
        self.array: Any = None
        self.max_digits: int | None = None
        self._bases: dict[Arithmetic, tuple[Any, Any]] = {}
        if is_law(value):
            self.law = as_law(value, "scatter")
            if self.law.zero_mass:
                raise InputError(f"the scatter {self.law} must be positive definite, but it has the eigenvalue 0")
            return
        if len(value) > _MAX_ROWS and np.ndim(next(iter(value))):
            raise InputError(
                f"a scatter matrix has at most {_MAX_ROWS} rows, not {len(value)}; give its eigenvalues instead"
            )
        array = exact_array(value, "scatter", (1, 2))
        if array.ndim == 2:
            doubles = array.astype(float)
            if array.shape[0] != array.shape[1] or abs(doubles - doubles.T).max() > 1e-12 * abs(doubles).max():
                raise InputError(f"scatter must be a symmetric square matrix; its shape is {array.shape}")
            if np.count_nonzero(doubles) == np.count_nonzero(np.diag(doubles)):
                array = np.diag(array)
            elif len(array) > _EXACT_SIZE:
                self.max_digits = _DENSE_DIGITS
        self.array = array
        least = self.eigen(DOUBLES)[0].min()
        if not least > 0:
            raise InputError(f"scatter must be positive definite, but it has the eigenvalue {least:.3g}")

    def __repr__(self) -> str:
        return str(self.law) if self.law is not None else f"a {len(self.array)} x {len(self.array)} matrix"

    @cached_property
    def support(self) -> tuple[float, float]:
        ends = self.law.support if self.law is not None else self.eigen(DOUBLES)[0]
        return float(min(ends)), float(max(ends))

    def eigen(self, numbers: Arithmetic) -> tuple[Any, Any]:
        """The eigenvalues of the array, and its eigenvectors unless it is diagonal."""
        if numbers not in self._bases:
            found: tuple[Any, Any]
            if self.array.ndim == 1:
                found = numbers.read(self.array), None
            elif self.max_digits and numbers is not DOUBLES:
                values, vectors = self.eigen(DOUBLES)
                found = numbers.array(values), vectors
            else:
                matrix = numbers.read(self.array)
                found = numbers.eigh((matrix + matrix.T) / 2)
            self._bases[numbers] = found
        return self._bases[numbers]

    def __call__(self, effort: Effort) -> tuple[Rule, Any]:
        """A rule for the eigenvalues, and the largest of them."""
        if self.law is not None:
            return spectral_rule(self.law, effort), effort.numbers.convert(self.law.support[1])
        values = self.eigen(effort.numbers)[0]
        return Rule(values, (0 * values + 1) / len(values)), values.max()

    def rotate(self, rows: Any, numbers: Arithmetic) -> Any:
        """Vectors from `exact_array`, in the eigenbasis."""
        vectors = self.eigen(numbers)[1]
        if vectors is None:
            return numbers.read(rows)
        if vectors.dtype == float:
            return numbers.read(rows.astype(float) @ vectors)
        return numbers.read(rows) @ vectors

    def check_size(self, rows: Any, what: str) -> None:
        if rows.shape[-1] != len(self.array):
            raise InputError(f"{what} has {rows.shape[-1]} coordinates, but the scatter has {len(self.array)}")

    def check_eigenvalues(self, values: Iterable[Any], what: str) -> None:
        lower, upper = self.support
        for value in map(float, values):
            listed = self.law.values if isinstance(self.law, Atoms) else None
            if not lower <= value <= upper or (listed is not None and value not in listed):
                raise InputError(f"{what}: {value:g} is not an eigenvalue of the scatter {shorten(self)}")
