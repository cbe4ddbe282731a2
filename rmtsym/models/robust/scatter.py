"""The scatter matrix C: a law of eigenvalues, a diagonal, or a full matrix."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError
from ...core.fields import Field
from ...core.law_input import as_law
from ...core.laws import Atoms, Law, is_law
from ...core.parse import shorten
from ...core.program import Rule
from ...numeric.digits import Effort
from ...numeric.quadrature import rule
from .real_form import Parts, exact_parts

_EXACT_SIZE = 32  # a larger dense matrix is diagonalised in doubles
_DENSE_DIGITS = 10
_MAX_ROWS = 5000


@lru_cache(maxsize=16)
def spectral_rule(law: Law, effort: Effort) -> Rule:
    """The tails are deep, since the pole of R may come close to the largest eigenvalue."""
    return rule(law, effort.numbers, fineness=effort.fineness, depth=3 * effort.depth)


class ScatterMatrix:
    """C, given by the law of its eigenvalues, by its diagonal, or in full. The `array` of a complex C is its real
    form, and the limits on rows apply to that."""

    def __init__(self, value: Any, field: Field = "real") -> None:
        self.size, self.is_complex = 0, False
        self.law: Law | None = None
        self.array: Any = None
        self.max_digits: int | None = None
        self._bases: dict[Arithmetic, tuple[Any, Any]] = {}
        if is_law(value):
            self.law = as_law(value, "scatter")
            if self.law.zero_mass:
                raise InputError(f"the scatter {self.law} must be positive definite, but it has the eigenvalue 0")
            return
        first = next(iter(value), 0)
        if np.ndim(first) and len(value) > (most := _MAX_ROWS // (2 if np.iscomplexobj(first) else 1)):
            raise InputError(
                f"a scatter matrix has at most {most} rows, not {len(value)}; give its eigenvalues instead"
            )
        parts = exact_parts(value, "scatter", (1, 2), field)
        array, shape = parts.real, parts.real.shape
        self.size = len(array)
        if array.ndim == 1 and abs(parts.imaginary).max() > 1e-12 * abs(array).max():
            raise InputError("the diagonal of a Hermitian scatter must be real")
        if array.ndim == 2:
            self.is_complex = parts.is_complex
            array = parts.real_form() if self.is_complex else array
            doubles = array.astype(float)
            if shape[0] != shape[1] or abs(doubles - doubles.T).max() > 1e-12 * abs(doubles).max():
                kind = "Hermitian" if self.is_complex else "symmetric"
                raise InputError(f"scatter must be a {kind} square matrix; its shape is {shape}")
            if np.count_nonzero(doubles) == np.count_nonzero(np.diag(doubles)):
                array = np.diag(array)
            elif len(array) > _EXACT_SIZE:
                self.max_digits = _DENSE_DIGITS
        self.array = array
        least = self.eigen(DOUBLES)[0].min()
        if not least > 0:
            raise InputError(f"scatter must be positive definite, but it has the eigenvalue {least:.3g}")

    def __repr__(self) -> str:
        return str(self.law) if self.law is not None else f"a {self.size} x {self.size} matrix"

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
        """Vectors in the eigenbasis. A real C acts alike on the two halves of a complex vector's real form."""
        if rows.shape[-1] > len(self.array):
            return np.hstack([self.rotate(half, numbers) for half in np.split(rows, 2, axis=-1)])
        vectors = self.eigen(numbers)[1]
        if vectors is None:
            return numbers.read(rows)
        if vectors.dtype == float:
            return numbers.read(rows.astype(float) @ vectors)
        return numbers.read(rows) @ vectors

    def check_size(self, vectors: Parts, what: str) -> None:
        if (size := vectors.real.shape[-1]) != self.size:
            raise InputError(f"{what} has {size} coordinates, but the scatter has {self.size}")

    def check_eigenvalues(self, values: Iterable[Any], what: str) -> None:
        lower, upper = self.support
        if self.array is not None and self.array.ndim == 2:  # whose eigenvalues are rounded
            lower, upper = lower - 1e-14 * upper, upper + 1e-14 * upper
        for value in map(float, values):
            listed = self.law.values if isinstance(self.law, Atoms) else None
            if not lower <= value <= upper or (listed is not None and value not in listed):
                raise InputError(f"{what}: {value:g} is not an eigenvalue of the scatter {shorten(self)}")
