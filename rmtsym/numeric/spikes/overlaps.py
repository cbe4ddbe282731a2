"""The squared cosine between a vector a and the eigenspace of a spike, from the poles of forms in the resolvent Q.

At the spike Q has the residue -P, where P projects on the eigenspace. If the matrix is Hermitian, P is orthogonal and
the overlap is a*Pa/a*a. Otherwise P is oblique, and the eigenspace is spanned by the images Pb of some probes b.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.values import resolve
from ...symbolic.dyson.limit import Limit
from ...symbolic.dyson.perturbation import Perturbation
from ...symbolic.dyson.structure import Structure
from ..digits import Effort
from .axis import Axis
from .outliers import Outlier, Outliers

_MOST_REPEATED = 10
# A coefficient of a Laurent series below this share of the function on the circle counts as absent.
_FAINT = 1e-6


class Probe(NamedTuple):
    """One column of `matrix`."""

    matrix: sp.MatrixExpr
    column: int = 0


class Overlap:
    """That of `vector` with the right eigenspace or the `left` one. `outliers` may stand on another system."""

    def __init__(
        self,
        outliers: Outliers,
        perturbation: Perturbation,
        vector: sp.MatrixExpr,
        left: bool,
        values: Mapping[Any, Any],
    ) -> None:
        self._outliers, self._perturbation, self._values = outliers, perturbation, values
        self._vector, self._left, both = vector, left, sp.Tuple(perturbation.matrix, vector)
        self._given = resolve(both, values)
        if not all(map(Structure(self._given).is_conjugable, both)):
            raise NotComputable(
                "an overlap needs the complex conjugate of every scalar: write a complex one as a + sp.I*b, "
                "with real values for a and b"
            )

    def value(self, root: Outlier, effort: Effort) -> Any:
        perturbation, vector = self._perturbation, self._vector
        with effort.numbers.active():
            if self._outliers.centre(root, effort)[0] is None:
                return 0
            length = self._laurent(root, effort, perturbation.length(vector), 0)[0].real
            if not length:
                raise InputError(f"an overlap needs a direction, but {vector} is zero")
            if perturbation.is_hermitian:
                overlap = (
                    -self._laurent(root, effort, perturbation.form(vector, vector, self._left), 1)[0].real / length
                )
            else:
                basis, gram = self._eigenspace(root, effort)
                products = np.array([self._product(root, effort, probe) for probe in basis])
                overlap = (products @ _solved(gram, np.conj(products), effort)).real / length
            return overlap if abs(overlap) > effort.numbers.epsilon**0.8 else 0

    def _eigenspace(self, root: Outlier, effort: Effort) -> tuple[list[Probe], Any]:
        """Probes whose images are independent and as many as the multiplicity, and the Gram matrix of the images."""
        if root.multiplicity > _MOST_REPEATED:
            raise NotComputable(
                f"this spike is repeated {root.multiplicity} times; unless the matrix is Hermitian, an overlap is "
                f"computed up to {_MOST_REPEATED}"
            )
        basis: list[Probe] = []
        gram = np.zeros((root.multiplicity,) * 2, np.result_type(complex, effort.numbers.dtype))
        for probe in self._probes():
            k = len(basis)
            gram[k, k], size = self._gram(root, effort, probe, probe, 2)
            if not abs(gram[k, k]) > _FAINT * size:
                continue
            if root.multiplicity > 1:
                higher, bound = self._gram(root, effort, probe, probe, 4)
                if abs(higher) > _FAINT * bound:
                    raise NotComputable("this spike is repeated with too few eigenvectors, so it has no overlap")
            gram[:k, k] = [self._gram(root, effort, earlier, probe, 2)[0] for earlier in basis]
            gram[k, :k] = np.conj(gram[:k, k])
            if not k or abs(gram[k, k] - gram[k, :k] @ _solved(gram[:k, :k], gram[:k, k], effort)) > _FAINT * size:
                basis.append(probe)
            if len(basis) == root.multiplicity:
                return basis, gram
        raise NotComputable("the eigenvectors of this spike could not be told from the bulk, so it has no overlap")

    def _probes(self) -> Iterator[Probe]:
        for matrix in dict.fromkeys([self._vector, *self._perturbation.directions(self._left)]):
            yield from (Probe(matrix, column) for column in range(self._given.size(matrix.cols)))

    def _product(self, root: Outlier, effort: Effort, probe: Probe) -> Any:
        """a*Pb, up to its sign."""
        (column,), choices = self._columns([probe])
        return self._laurent(root, effort, self._perturbation.form(self._vector, column, self._left), 1, choices)[0]

    def _gram(self, root: Outlier, effort: Effort, first: Probe, second: Probe, order: int) -> tuple[Any, Any]:
        """At the order 2, the inner product of the two images."""
        (one, other), choices = self._columns([first, second])
        return self._laurent(root, effort, self._perturbation.gram(one, other, self._left), order, choices)

    def _columns(self, probes: Sequence[Probe]) -> tuple[list[sp.MatrixExpr], dict[sp.MatrixSymbol, np.ndarray]]:
        """Each probe as a vector. The value of a small vector chooses the column, so one formula serves them all."""
        columns, choices = [], {}
        for place, (matrix, column) in enumerate(probes):
            choice = sp.MatrixSymbol(f"column {place} of {matrix.cols}", matrix.cols, 1)
            columns.append(matrix if matrix.cols == 1 else sp.MatMul(matrix, choice))
            if matrix.cols != 1:
                choices[choice] = np.eye(self._given.size(matrix.cols))[column]
        return columns, choices

    def _laurent(
        self, root: Outlier, effort: Effort, form: sp.Expr, order: int, choices: Mapping[Any, Any] | None = None
    ) -> tuple[Any, Any]:
        """The coefficient of (z - spike)^-order in `form`, and the size of the terms whose mean it is."""
        perturbation, choices = self._perturbation, choices or {}
        limit = Limit(perturbation.system, [perturbation.matrix, self._vector, *choices], [])
        axis = Axis(limit, perturbation, {**self._values, **choices}, [form])
        is_real = not (perturbation.matrix.has(sp.I) or self._vector.has(sp.I))
        rows, place = self._outliers.circle(root, axis, effort, upper_half=is_real)
        terms = (rows[:, -1] - place) ** order * axis.problem(effort).compile([form])(rows[:, :-1], rows[:, -1])[:, 0]
        mean = terms.sum() / len(terms)
        return mean.real if is_real else mean, abs(terms).max()


def _solved(matrix: Any, right: Any, effort: Effort) -> Any:
    return effort.numbers.solve(matrix[None], right[None, :, None])[0, :, 0]
