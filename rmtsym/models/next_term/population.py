"""The traces of two classes that the next terms need.

A point of class a is y_a mu + xi, where y_a is c_2 or -c_1, and xi has the covariance C_a. Its squared radius is
|xi|^2/p. Every other form in xi is its regression on that radius, plus a residual.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Population:
    """A covariance is a matrix or a diagonal. With diagonals, each entry may stand for several, by `counts`.

    `spread` is the variance of a squared entry of xi over its Gaussian value. Arrays of traces have the class of the
    point as their first index.
    """

    def __init__(
        self,
        gap: Array,
        covariances: Sequence[Array],
        sizes: Sequence[int],
        spread: float = 1,
        counts: Array | None = None,
    ) -> None:
        is_dense = any(np.ndim(C) == 2 for C in covariances)
        C = [np.diag(each) if is_dense and np.ndim(each) == 1 else each for each in covariances]
        weights = np.ones(len(gap)) if counts is None else counts
        times = np.matmul if is_dense else np.multiply

        def trace(first: Array, second: Array) -> float:
            return float(np.sum(first * second.T if is_dense else weights * first * second))

        self.p, self.n, self.spread = float(weights.sum()), float(sum(sizes)), spread
        self.sizes = np.array(sizes, float)
        self.shares = self.sizes / self.n
        self.coordinates = self.shares[::-1] * [1, -1]
        self.gap2 = float(weights @ gap**2)
        pushed = [times(each, gap) for each in C]
        # mu' C_a mu and mu' C_a^2 mu.
        self.gap_forms = np.array([[weights @ (gap * x), weights @ x**2] for x in pushed]).T
        # mu' C_a C_b mu.
        self._gap_cross = np.array([[weights @ (x * z) for z in pushed] for x in pushed])
        self.traces = np.array([np.trace(each) if is_dense else weights @ each for each in C])
        mixed = times(C[0], C[1])
        products = [[times(C[0], C[0]), mixed], [mixed.T, times(C[1], C[1])]]
        # tr C_a C_b, tr C_a^2 C_b and tr (C_a C_b)^2.
        self.cross = np.array([[trace(first, second) for second in C] for first in C])
        self.along = np.array([[trace(products[a][a], second) for second in C] for a in (0, 1)])
        self.fourth = np.array([[trace(x, x) for x in row] for row in products])
        self.squares = np.diag(self.cross)
        # The residual of xi'(C_1 - C_2)xi is a form with the matrix C_a (C_1 - C_2 - slope I).
        slopes = (self.along[:, 0] - self.along[:, 1]) / self.squares
        residuals = [row[0] - row[1] - slope * own for row, slope, own in zip(products, slopes, C, strict=True)]
        second, third = np.array([[trace(x, x), trace(times(x, x), x)] for x in residuals]).T
        self.residual_deviation = np.sqrt(2 * spread * np.maximum(second, 0))
        self.residual_skewness = np.sqrt(8 * spread) * third / np.where(second > 0, second, np.inf) ** 1.5

    @property
    def tau(self) -> float:
        return float(2 * self.shares @ self.traces / self.p)

    @property
    def radius_deviation(self) -> Array:
        return np.sqrt(2 * self.spread * self.squares) / self.p

    @property
    def radius_skewness(self) -> Array:
        return np.sqrt(8 * self.spread) * np.diag(self.along) / self.squares**1.5

    @property
    def explained(self) -> Array:
        """The deviation of xi' C_b xi that the radius explains, over its mean."""
        return np.sqrt(2 * self.spread / self.squares)[:, None] * self.along / self.cross

    @property
    def gap_explained(self) -> Array:
        """The same for (mu' xi)^2."""
        first, second = self.gap_forms
        return np.sqrt(2 * self.spread / self.squares) * second / np.where(first > 0, first, np.inf)

    @property
    def gap_kurtosis(self) -> Array:
        """That of mu' xi given the radius. It is 1 where the radius leaves only the sign open."""
        return np.maximum(3 / (1 + self.gap_explained**2), 1 + 1e-6)

    @property
    def gap_correlation(self) -> Array:
        """That of the inner product of two points with the product of their coordinates along mu."""
        first = self.gap_forms[0]
        return self._gap_cross / np.sqrt(np.outer(first, first) * self.cross if first.all() else np.inf)

    @property
    def unexplained(self) -> Array:
        """The variance of xi' C_b xi given the radius, over its squared mean."""
        return np.maximum(2 * self.spread * self.fourth / self.cross**2 - self.explained**2, 0)

    @property
    def product_kurtosis(self) -> Array:
        """The excess kurtosis of the inner product of two points, given their radii."""
        whole = 3 + ((1 + 2 * self.spread) ** 2 - 3) * self.fourth / self.cross**2
        return whole / (1 + self.explained**2) / (1 + self.explained.T**2) - 3
