"""A spike of a matrix with a profile, a graph or a mask, or its overlap, as a sum of statistics on a circle round it.

The spike is a root of det K(z). So it moves by minus the residue of the change in log det K, to every order in the
noise. An overlap is minus the residue of a* (M - z)^-1 a.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ....core.checks import is_random
from ....core.errors import NotComputable
from ....core.fields import conjugate
from ....core.scalars import Dot
from ....symbolic.dyson.finite_rank import as_row_times_column
from ....symbolic.dyson.sizes import ranks
from ....symbolic.dyson.structure import Structure
from ....symbolic.fluctuations.profiles import check_pencil, independent
from ....symbolic.fluctuations.smoothness import SIMULATE
from ....symbolic.profiles.perturbation import ProfilePerturbation
from ....symbolic.rewrite.independent import Independent
from ...digits import Effort
from ...dyson.profiles.system import State
from ...spikes.outliers import Outlier
from ...spikes.profile_outliers import ProfileOutliers
from ...spikes.quantities import SpikeQuantity, Spikes
from ..scalars import Values, check_independent
from ..spikes import AtSpike, orthogonal
from .entries import EntryCumulants
from .sheets import Green
from .statistic import Channels, Form, Parts, Small

# A covariance takes each two points, so they are few. With N of them on a circle of radius r the rule is off by r^N,
# and the poles lose r of the precision for a location and r^2 for an overlap. These are N, and the root of the
# rounding that r is.
_FOR_LOCATION, _FOR_OVERLAP = (4, 5), (6, 8)


@lru_cache(maxsize=64)
def exactly(matrix: sp.MatrixExpr) -> tuple[Independent, ProfilePerturbation]:
    """With nothing left out. The variances that a limit drops may move a spike by as much as its noise does."""
    exact = independent([matrix], ranks(matrix))
    perturbation = ProfilePerturbation(exact)
    check_pencil(perturbation.pencil, exact)
    return exact, perturbation


class AtProfileSpike(AtSpike):
    def __init__(self, quantity: SpikeQuantity) -> None:
        super().__init__(quantity)
        self.exact, self.perturbation = exactly(self.spikes.matrix)
        if self.vector is not None and is_random(self.vector):
            raise NotComputable(
                f"beside a profile, a graph or a mask, the fluctuations of an overlap are those of a fixed vector, and "
                f"{self.vector} is random. {SIMULATE}"
            )

    def _is_hermitian(self) -> bool:
        return Structure().is_hermitian(self.spikes.matrix)

    def _outliers(self, spikes: Spikes, values: Values) -> ProfileOutliers:
        exact, perturbation = exactly(spikes.matrix)
        check_independent(exact, values)
        return ProfileOutliers(perturbation, values, self.quantity.sources)

    def expanded(
        self, found: tuple[Any, Outlier], effort: Effort, cumulants: EntryCumulants, channels: Channels
    ) -> tuple[Any, Parts]:
        """The limit at this `outlier`, and the statistics with their weights, those above the real axis first."""
        (outliers, root), numbers, own = found, effort.numbers, self.perturbation
        count, degree = _FOR_LOCATION if self.vector is None else _FOR_OVERLAP
        turns = np.array([numbers.convert(sp.exp(sp.I * sp.pi * k / count)) for k in range(1, 2 * count, 2)])
        steps = turns * numbers.convert(root.reach * 10.0 ** (-numbers.digits / degree))
        limits, rows = outliers.near(root, steps, effort)
        vector, weights = self.vector, -steps / count
        matrix = sp.Inverse(own.matrix) if vector is None else as_row_times_column(own.form(vector, own.matrix))
        pencil = limits.pencil(matrix)
        # A fixed vector adds no noise to the pencil, so the unknowns are the same.
        shifted = (
            State(limits.system(pencil), x[:, :-1], {[*pencil.inverses][-1]: -x[:, -1]}, True) for x in rows[:, None]
        )
        greens = [Green(state, matrix, cumulants) for state in shifted]
        if vector is None:
            return outliers.location(root, effort), [
                (Small(x, channels), w) for x, w in zip(greens, weights, strict=True)
            ]
        forms = [Form(green, channels) for green in greens]
        weights = weights / limits.values.scalar(Dot(conjugate(vector), vector)).real
        terms = weights * np.array([form.limit() for form in forms])
        if not abs(terms.sum()) > 1e-9 * root.reach * abs(terms / steps).max():
            raise orthogonal(vector)
        return terms.sum().real, list(zip(forms, weights, strict=True))
