"""What the class means put into the formulas: a strength l and, for a general C, the law of rho."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import InputError
from ...core.fields import Field
from ...core.law_input import as_law
from ...core.laws import Atoms, is_law
from ...core.parse import positive
from ...core.program import Rule
from ...numeric.digits import Effort
from . import symbols
from .equivalent import resolvents
from .real_form import Parts, exact_list, exact_parts, from_real_form
from .sample import as_atoms, typical
from .scatter import ScatterMatrix, spectral_rule
from .symbols import compiled, sigma

MAX_CLASSES = 30


class Direction:
    """Where the mean lies among the eigenspaces of C: a vector, or the law of the eigenvalue that it sees."""

    def __init__(self, scatter: ScatterMatrix, value: object, field: Field = "real") -> None:
        self.scatter, self.law, self.vector = scatter, None, None
        if value is None:
            return
        if is_law(value):
            self.law = as_law(value, "direction")
            scatter.check_eigenvalues(self.law.values if isinstance(self.law, Atoms) else self.law.support, "direction")
            return
        if scatter.array is None:
            raise InputError("a direction can be a vector only if the scatter is an array; give an eigenvalue or a law")
        parts = exact_parts(value, "direction", (1,), field)
        scatter.check_size(parts, "the direction")
        self.vector = np.hstack(parts) if parts.is_complex or scatter.is_complex else parts.real
        if not self.vector.any():
            raise InputError("the direction must not be the zero vector")

    def in_dimension(self, p: int, seen: float = 0.0) -> "Direction":
        """If C is a law, the same with its p quantiles. The largest is at least the eigenvalue `seen` by a mean."""
        if self.scatter.law is None:
            return self
        own = as_atoms(*typical(self.law, p), self.law) if self.law is not None else None
        values, counts = typical(self.scatter.law, p)
        if (largest := max(seen, own.values[-1] if own else 0)) > values[-1]:
            values = np.append(values, largest)
            counts = np.append(counts[:-1], [counts[-1] - 1, 1])
        finite = Direction(ScatterMatrix(as_atoms(values[counts > 0], counts[counts > 0], self.scatter.law)), None)
        finite.law = own
        return finite

    def __call__(self, effort: Effort) -> Rule:
        if self.law is not None:
            return spectral_rule(self.law, effort)
        if self.vector is None:
            return self.scatter(effort)[0]
        masses = self.scatter.rotate(self.vector, effort.numbers) ** 2
        return Rule(np.resize(self.scatter.eigen(effort.numbers)[0], len(masses)), masses / masses.sum())


@dataclass(frozen=True)
class Strength:
    """One exact strength, or a tuple of floats that are solved for together."""

    value: Any
    direction: Direction | None

    def seen(self, effort: Effort, a: Any, z: Any) -> tuple[Any, Rule | None]:
        strength = np.array(self.value) if isinstance(self.value, tuple) else effort.numbers.convert(self.value)
        return strength, self.direction(effort) if self.direction else None


class Means:
    """The k class means, one in each row, and the classes' proportions.

    If the means or C are complex, `rows` is the transpose of the real form of M, and there are two `copies` of each
    eigenvalue of a k x k matrix.
    """

    def __init__(
        self, means: object, proportions: object, scatter: ScatterMatrix | None, along: object, field: Field
    ) -> None:
        parts, self.scatter = exact_parts(means, "means", (2,), field), scatter
        count = len(parts.real)
        if count > MAX_CLASSES:
            raise InputError(
                f"means has {count} rows, one for each class, but at most {MAX_CLASSES} classes are allowed"
            )
        given = [1] * count if proportions is None else exact_list(proportions, "proportions")
        shares = [positive(share, "a proportion") for share in given]
        if len(shares) != count:
            raise InputError(f"there are {count} means (one in each row) but {len(shares)} proportions")
        total = sp.Add(*shares)
        if abs(total - 1) > 1e-12 and not all(share.is_Integer for share in shares):
            raise InputError(f"the proportions must sum to 1, or be class sizes, but they sum to {total}")
        self.copies = 2 if parts.is_complex or (scatter and scatter.is_complex) else 1
        self.rows = parts.real if self.copies == 1 else Parts(parts.real.T, parts.imaginary.T).real_form().T
        self.proportions = [share / total for share in shares] * self.copies
        self.along = self._read_along(along, parts)
        self._loadings: dict[Arithmetic, Any] = {}
        self._strengths: dict[Arithmetic, tuple[Any, Any]] = {}

    def _read_along(self, along: object, means: Parts) -> Any:
        if self.scatter is None or self.scatter.array is not None:
            if along is not None:
                raise InputError("along is needed only when the scatter is given as a law of eigenvalues")
            if self.scatter is not None:
                self.scatter.check_size(means, "a mean")
            return None
        if along is None:
            raise InputError(
                "with a law as the scatter, along must list the eigenvalue of C on each coordinate of the means"
            )
        values = exact_list(along, "along")
        if len(values) != (size := means.real.shape[1]):
            raise InputError(f"along has {len(values)} eigenvalues, but a mean has {size} coordinates")
        self.scatter.check_eigenvalues(values, "along")
        return values

    def loadings(self, numbers: Arithmetic) -> Any:
        """D_n^(1/2) M', in the eigenbasis of C."""
        if numbers not in self._loadings:
            rotated = self.scatter is not None and self.along is None
            rows = self.scatter.rotate(self.rows, numbers) if rotated else numbers.read(self.rows)  # type: ignore[union-attr]
            self._loadings[numbers] = numbers.sqrt(numbers.array(self.proportions))[:, None] * rows
        return self._loadings[numbers]

    def eigenvalues_of_scatter(self, numbers: Arithmetic) -> Any:
        assert self.scatter is not None
        values = self.scatter.eigen(numbers)[0] if self.along is None else numbers.read(self.along)
        return values if len(values) == self.rows.shape[1] else np.tile(values, 2)

    def between_classes(self, matrix: Any) -> Any:
        """The k x k matrix for which this one, between the `rows`, stands."""
        return matrix if self.copies == 1 else from_real_form(matrix)

    def eigen(self, numbers: Arithmetic, a: Any = None, z: Any = None) -> tuple[Any, Any]:
        """The eigenpairs of D_n^(1/2) M'M D_n^(1/2); or, given a and z, of the same with -R between M' and M."""
        rows = self.loadings(numbers)
        if a is None:
            if numbers not in self._strengths:
                self._strengths[numbers] = numbers.eigh(rows @ rows.T)
            return self._strengths[numbers]
        program = compiled((resolvents().left,), resolvents().a, symbols.z, sigma)
        (resolvent,) = program(numbers, a, z, self.eigenvalues_of_scatter(numbers))
        gram = (rows * -resolvent) @ rows.T
        return numbers.eigh(np.nan_to_num(gram) if numbers is DOUBLES else gram)


@dataclass(frozen=True)
class ClassSignal:
    """The spike of rank `index`. The determinant of k classes vanishes when an eigenvalue of a k x k matrix is -1.
    To first order, that eigenvalue is F for the single mean M D_n^(1/2) e, where e is its eigenvector."""

    means: Means
    index: int

    def seen(self, effort: Effort, a: Any, z: Any) -> tuple[Any, Rule | None]:
        values, vectors = self.means.eigen(effort.numbers, a, z)
        if self.means.scatter is None:
            return values[self.index], None
        masses = (vectors[:, self.index] @ self.means.loadings(effort.numbers)) ** 2
        return masses.sum(), Rule(self.means.eigenvalues_of_scatter(effort.numbers), masses / masses.sum())


# Its method `seen` gives the strength and the rule for rho, at the point of the branch where R = (a C - z)^-1.
Signal = Strength | ClassSignal
