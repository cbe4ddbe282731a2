"""The scatter matrix of a robust kernel's model, and the direction of its mean, in a given dimension."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from ..core.errors import InputError
from ..core.fields import Field
from ..core.law_input import as_law
from ..core.laws import Atoms, Law, is_law
from .arrays import Array, array_over, real_array
from .sampling import even_quantiles


class FilledScatter:
    """`filled` is C in dimension p, as a matrix or its diagonal, or None for the identity."""

    def __init__(self, given: Any, p: int, along: ArrayLike | None, field: Field) -> None:
        self._field = field
        self._law = as_law(given, "scatter") if given is not None and is_law(given) else None
        self._along = None if along is None else np.ravel(real_array(along, "along"))[:p]
        if self._law is not None:
            first = np.empty(0) if self._along is None else self._along
            self._unit = np.concatenate([first, even_quantiles(self._law, p - len(first))])
        elif along is not None:
            raise InputError("along is needed only when the scatter is given as a law of eigenvalues")
        else:
            self._unit = np.ones(1) if given is None else array_over(field, given, "scatter")
        if self._unit.ndim > 2 or len(set(self._unit.shape)) > 1 or not 0 < len(self._unit) <= p:
            raise InputError(
                f"a scatter is a diagonal or a square matrix, of size 1 to p = {p}; got the shape {self._unit.shape}"
            )
        if self._unit.ndim == 1:
            whole = np.resize(self._unit, p)
        else:
            whole = np.kron(np.eye(-(-p // len(self._unit))), self._unit)[:p, :p]
        self.filled = None if given is None else whole
        self.trace = float((whole.sum() if whole.ndim == 1 else whole.trace()).real)

    def checked(self, means: Array) -> Array:
        """A law does not say which eigenvalue each coordinate of the means has."""
        is_constant = (self._unit == self._unit.flat[0]).all()
        is_placed = self._along is not None and self._along.shape == means.shape[-1:]
        if self._law is not None and not (is_constant or is_placed):
            raise InputError(
                "with a law as the scatter, along must list the eigenvalue of C on each coordinate of the means"
            )
        return means

    def direction(self, given: Any) -> Array:
        """A vector; or one that sees an eigenvalue, or a law of eigenvalues. By default it sees them all alike."""
        if given is not None and not is_law(given):
            vector = array_over(self._field, given, "direction")
            if self._law is not None:
                raise InputError("a direction can be a vector only if the scatter is an array")
            if vector.ndim != 1 or not vector.any():
                raise InputError("the direction must be a vector that is not zero")
            return vector
        values, vectors = eigh(self._unit) if self._unit.ndim == 2 else (self._unit.real, None)
        lengths = np.ones(len(values)) if given is None else np.sqrt(self._masses(as_law(given, "direction"), values))
        return lengths if vectors is None else vectors @ lengths

    def _masses(self, law: Law, values: Array) -> Array:
        """The mass of `law` that is nearest to each eigenvalue."""
        points = law.values if isinstance(law, Atoms) else even_quantiles(law, len(values))
        nearest = abs(points[:, None] - values).argmin(axis=1)
        if self._law is None:
            allowed = values[nearest]
        elif isinstance(self._law, Atoms):
            allowed = self._law.values[abs(points[:, None] - self._law.values).argmin(axis=1)]
        else:
            allowed = np.clip(points, float(self._law.support[0]), float(self._law.support[1]))
        if len(strangers := points[abs(points - allowed) > 1e-9 * points]):
            raise InputError(f"direction: {strangers[0]:g} is not an eigenvalue of the scatter")
        masses = law.probabilities if isinstance(law, Atoms) else None
        return np.bincount(nearest, masses, len(values)).astype(float)
