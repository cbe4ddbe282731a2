"""Two Gaussian classes as numbers, and the values that they give to the parts of an equivalent matrix."""

from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError, NotComputable
from ...core.parse import exact, positive
from ...core.scalars import tr
from ...core.values import Blocks
from ...symbolic.kernel_matrices.blocks import S, psi
from ...symbolic.kernel_matrices.powers import norms
from ...symbolic.kernel_matrices.setting import C, kappa, mu, n, p, q, t, v


class Classes:
    """The arguments are those of `KernelClustering`."""

    def __init__(
        self, dimension: Any, sizes: object, mean_gap2: object, trace: object, square: object, covariance: object
    ) -> None:
        self.sizes = [positive(size, "a class size") for size in np.ravel(np.array(sizes, dtype=object))]
        levels = [positive(level, "an eigenvalue of C") for level in np.ravel(np.array(covariance, dtype=object))]
        self.p = positive(dimension, "p")
        if len(self.sizes) != 2 or not all(size.is_Integer and size > 1 for size in [*self.sizes, self.p]):
            raise InputError(f"p and the two class sizes must be whole numbers above 1; got {self.p} and {self.sizes}")
        if not levels or self.p % len(levels):
            raise InputError(
                f"p = {self.p} must be a multiple of the number of eigenvalues of C, which is {len(levels)}"
            )
        self.gap2, self.trace = exact(mean_gap2, "mean_gap2"), exact(trace, "trace")
        least = self.trace**2 / self.p
        self.square = least if square is None else exact(square, "square")
        if self.gap2 < 0 or self.square < least:
            raise InputError(f"mean_gap2 cannot be negative, and square is at least trace^2/p = {least}")

        self.n, share = sum(self.sizes), self.p // len(levels)
        self.balance = self.sizes[0] * self.sizes[1] / self.n**2
        self.covariance = Blocks(levels, [share] * len(levels))
        trace_C, self.trace_C2 = (share * sum(level**k for level in levels) for k in (1, 2))
        if abs(self.trace) > trace_C / 4:
            raise NotComputable(
                f"the traces differ by more than tr C/4 = {float(trace_C / 4):g}, so the distances do not gather at "
                "one tau and the expansion fails; the norms alone tell the classes apart"
            )
        # tr C1 C2 = tr C^2 - balance q cannot be negative.
        self.largest_square = self.trace_C2 / self.balance
        if self.square > self.largest_square:
            raise InputError(f"no two covariances with this mean have a square above {float(self.largest_square):g}")
        self.scalars = {p: self.p, n: self.n, t: self.trace, q: self.square, kappa: self.balance}
        self._traces = {tr(C): trace_C, tr(C**2): self.trace_C2}

    def number(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self._traces).xreplace(self.scalars)

    def values(self, norm_variance: sp.Expr, each_norm: bool) -> dict[Any, Any]:
        """For `rs.evaluate`. With `each_norm` they hold S too. Without a mean gap, mu is only a direction."""
        values = self.scalars | {C: self.covariance, mu: Blocks([sp.sqrt((self.gap2 or 1) / self.p)], [self.p])}
        variance = norm_variance * self.number(norms().variance)
        if each_norm:
            return values | self._typical_norms(float(variance) ** 0.5)
        # The noise has no preferred direction among the points, so v and psi may be two coordinate axes.
        length = sp.sqrt(self.n * variance)
        return values | {v: Blocks([1, 0], [1, self.n - 1]), psi: Blocks([0, length, 0], [1, 1, self.n - 2])}

    def _typical_norms(self, deviation: float) -> dict[Any, Blocks]:
        """In each class, the squared norms lie at the quantiles of their limiting normal law."""
        (first, first_counts), (second, second_counts) = (_normal_scores(int(size)) for size in self.sizes)
        within, counts = deviation * np.concatenate([first, second]), first_counts + second_counts
        shares = [float(size / self.n) for size in self.sizes]
        coordinates = np.repeat([shares[1], -shares[0]], [len(first), len(second)])
        return {
            v: Blocks(coordinates / float(self.n * self.balance) ** 0.5, counts),
            psi: Blocks(within, counts),
            S: Blocks(within + float(self.number(norms().gap)) * coordinates, counts),
        }


def _normal_scores(size: int) -> tuple[Any, list[int]]:
    """A typical normal sample of unit variance, in groups of neighbours that grow from the extremes inward."""
    cuts = [0]
    while (cut := cuts[-1] + max(1, min(cuts[-1], size // 16))) < size / 2:
        cuts.append(cut)
    cuts += [size - cut for cut in reversed(cuts)]
    law, counts = NormalDist(), np.diff(cuts)
    densities = [0.0, *(law.pdf(law.inv_cdf(min(cut, size - cut) / size)) for cut in cuts[1:-1]), 0.0]
    means = -np.diff(densities) * size / counts
    return means / np.sqrt(np.average(means**2, weights=counts) or 1), counts.tolist()
