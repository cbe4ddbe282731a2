"""k classes with one covariance, as k - 1 problems of two classes.

The class part of the equivalent matrix is the Gram matrix of the centred means, weighted by the shares. The means are
spread evenly over the spectrum of C, so its eigenvectors do not mix: each acts as the indicator of two classes would,
with the same variance between them.
"""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.parse import exact, positive
from ...numeric.precision import Multiprecision, as_rational
from ..next_term.table import gauss_rule

MOST_CLASSES = 26
# Gaps that come from floats are those of some points only up to this share of the largest.
_ROUNDING = 1e-9


class Direction(NamedTuple):
    """Each class's coordinate, with mean 0 and variance 1 in the mixture, and two classes that act alike."""

    coordinates: list[sp.Rational]
    sizes: tuple[int, int]
    mean_gap2: sp.Rational


class ClassGeometry:
    """`mean_gap2` is the squared distance between any two means, or a table with one for each pair."""

    def __init__(self, sizes: Any, mean_gap2: Any) -> None:
        self.sizes = [positive(size, "a class size") for size in np.ravel(np.array(sizes, dtype=object))]
        k, table = len(self.sizes), np.array(mean_gap2, dtype=object)
        if not 2 <= k <= MOST_CLASSES or not all(size.is_Integer and size > 1 for size in self.sizes):
            raise InputError(f"sizes must be 2 to {MOST_CLASSES} whole numbers above 1; got {self.sizes}")
        if table.shape not in ((), (k, k)):
            raise InputError(f"mean_gap2 is a number, or a {k} x {k} table of them; got the shape {table.shape}")
        gaps = np.frompyfunc(lambda gap: exact(gap, "mean_gap2"), 1, 1)(table)
        self.gaps = gaps if table.ndim else gaps * (1 - np.eye(k, dtype=int))
        rough = self.gaps.astype(float)
        slack, centring = _ROUNDING * np.abs(rough).max(), np.eye(k) - 1 / k
        if np.abs(rough - rough.T).max() > slack or np.abs(np.diag(rough)).max() > slack:
            raise InputError("a table of mean_gap2 must be symmetric, with 0 on its diagonal")
        if np.linalg.eigvalsh(centring @ rough @ centring)[-1] > slack:
            raise InputError("mean_gap2 cannot be negative, and must hold the squared distances between some points")

    def directions(self, digits: int = 20) -> list[Direction]:
        """From the strongest down, right to `digits`."""
        n, numbers = int(sum(self.sizes)), Multiprecision(2 * digits + 10)
        if len(self.sizes) == 2:
            (first, second), gap = self.sizes, self.gaps[0, 1]
            with numbers.active():
                ends = [as_rational(numbers.convert(x)) for x in (sp.sqrt(second / first), -sp.sqrt(first / second))]
            return [Direction(ends, (int(first), int(second)), gap)]
        with numbers.active():
            shares = numbers.array(size / n for size in self.sizes)
            roots, centring = numbers.sqrt(shares), np.eye(len(shares), dtype=int) - shares
            gram = centring @ numbers.lift(self.gaps + self.gaps.T) @ centring.T / -4
            # The constant direction is sent below all others.
            values, vectors = numbers.eigh(np.outer(roots, roots) * (gram - 1 - abs(gram).max()))
            found = []
            for value, vector in zip(values[:-1], vectors.T / roots, strict=False):
                # The limit sees only the variance. For its next terms, the two classes also have the same skewness.
                share = gauss_rule(2, abs(float(shares @ vector**3)))[1].min()
                small = int(np.clip(round(n * share), 2, n // 2))
                strength = as_rational(value) if value > _ROUNDING * values[0] and self.gaps.any() else sp.S.Zero
                gap = (strength * n**2 / (small * (n - small))).limit_denominator(10**digits)
                found.append(Direction(list(map(as_rational, vector)), (small, n - small), gap))
        return found


def described(classes: Any) -> tuple[Any, ...]:
    """Of an ``rs.Mixture``: p, sizes, mean_gap2, covariance, equal_norms and norm_variance."""
    level = classes.covariances[0].flat[0]
    if any(C.ndim == 2 or (level != C).any() for C in classes.covariances):
        raise NotComputable(
            "clustering takes a Mixture whose classes have one covariance, a multiple of the identity. For means that "
            "are spread evenly over another spectrum, give p, sizes, mean_gap2 and covariance"
        )
    if not np.isfinite(classes.kurtosis):
        raise NotComputable("the formulas need entries with a fourth moment: more than 4 degrees of freedom")
    means = np.array(classes.means)
    gaps = [np.vecdot(means - mean, means - mean) for mean in means]
    return classes.p, classes.sizes, gaps, level, classes.equal_norm, 1 + classes.kurtosis / 2
