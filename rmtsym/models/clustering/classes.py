"""Two Gaussian classes as numbers, and the values that they give to the parts of an equivalent matrix."""

from typing import Any

import numpy as np
import sympy as sp

from ...core.errors import InputError
from ...core.parse import exact, positive
from ...core.scalars import tr
from ...core.values import Blocks
from ...symbolic.kernel_matrices.blocks import S, psi
from ...symbolic.kernel_matrices.powers import norms
from ...symbolic.kernel_matrices.setting import C, kappa, mu, n, p, q, t, v
from ..next_term.population import Population
from ..next_term.spectrum import typical_scores


class TwoClasses:
    """The arguments are those of `KernelClustering`, whose `ClassGeometry` has checked the sizes and the gap."""

    def __init__(
        self,
        dimension: Any,
        sizes: tuple[int, int],
        mean_gap2: sp.Expr,
        trace: object,
        square: object,
        covariance: object,
    ) -> None:
        self.sizes = list(map(sp.Integer, sizes))
        levels = [positive(level, "an eigenvalue of C") for level in np.ravel(np.array(covariance, dtype=object))]
        self.p = positive(dimension, "p")
        if not (self.p.is_Integer and self.p > 1):
            raise InputError(f"p must be a whole number above 1, not {self.p}")
        if not levels or self.p % len(levels):
            raise InputError(
                f"p = {self.p} must be a multiple of the number of eigenvalues of C, which is {len(levels)}"
            )
        self.gap2, self.trace = mean_gap2, exact(trace, "trace")
        least = self.trace**2 / self.p
        self.square = least if square is None else exact(square, "square")
        if self.square < least:
            raise InputError(f"square is at least trace^2/p = {least}")

        self.n, share = sum(self.sizes), self.p // len(levels)
        self.balance = self.sizes[0] * self.sizes[1] / self.n**2
        distinct, counts = np.unique(np.array(levels, float), return_counts=True)
        self.spectrum = distinct[::-1], np.asarray(counts[::-1] * float(share), np.float64)
        self.covariance = Blocks(levels, [share] * len(levels))
        trace_C, self.trace_C2 = (share * sum(level**k for level in levels) for k in (1, 2))
        # Each class's trace is tr C + y_a tr dC.
        if self.n * trace_C <= max(self.sizes[0] * self.trace, -self.sizes[1] * self.trace):
            raise InputError(f"no two covariances with this mean have traces that differ by {self.trace}")
        # tr C1 C2 = tr C^2 - balance q cannot be negative.
        self.largest_square = self.trace_C2 / self.balance
        if self.square > self.largest_square:
            raise InputError(f"no two covariances with this mean have a square above {float(self.largest_square):g}")
        self.scalars = {p: self.p, n: self.n, t: self.trace, q: self.square, kappa: self.balance}
        self._traces = {tr(C): trace_C, tr(C**2): self.trace_C2}

    def number(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(self._traces).xreplace(self.scalars)

    def population(self, spread: float, mean_gap2: float | None = None, square: float | None = None) -> Population:
        """Diagonal covariances with these traces, or with another `mean_gap2` or `square`."""
        dimension, trace, sizes = float(self.p), float(self.trace), list(map(int, self.sizes))
        traceless = (float(self.square) if square is None else square) - trace**2 / dimension
        levels, counts = (np.repeat(x, 2) for x in self.spectrum)
        difference = trace / dimension + np.sqrt(max(traceless, 0) / dimension) * (-1) ** np.arange(len(levels))
        covariances = [levels + size / sum(sizes) * difference for size in (sizes[1], -sizes[0])]
        gap = np.full(len(levels), np.sqrt((float(self.gap2) if mean_gap2 is None else mean_gap2) / dimension))
        return Population(gap, covariances, sizes, spread, counts / 2)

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
        (first, first_counts), (second, second_counts) = (typical_scores(int(size)) for size in self.sizes)
        within = deviation * np.concatenate([first, second])
        counts = first_counts + second_counts
        shares = [float(size / self.n) for size in self.sizes]
        coordinates = np.repeat([shares[1], -shares[0]], [len(first), len(second)])
        return {
            v: Blocks(coordinates / float(self.n * self.balance) ** 0.5, counts),
            psi: Blocks(within, counts),
            S: Blocks(within + float(self.number(norms().gap)) * coordinates, counts),
        }
