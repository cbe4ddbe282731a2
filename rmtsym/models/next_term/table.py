"""The kernel between typical points of two classes, with no Taylor series.

A point counts through its class, its radius, its coordinate along mu and the residual of its form in C_1 - C_2. Given
those, the inner product of two points is taken to be Gaussian. Quadrature then gives every order in the kernel's
derivatives at once. What it leaves out is the kurtosis of that product, which is small unless few directions dominate.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaincinv, ndtri

from ...core.errors import NotComputable
from ...symbolic.kernel_matrices.entries import on_diagonal
from ...symbolic.kernel_matrices.series import g, s_i, s_j
from ...symbolic.kernel_matrices.setting import tau
from .population import Array, Population
from .rule import refusal

Masses = tuple[Array, Array]  # points, and their weights
PRODUCT_NODES = 32
# Below this skewness, the Gamma law's shape is too large for its own functions.
NEARLY_NORMAL = 1e-2
_SIGNS = np.array([1.0, -1.0])
# Over this share of its argument, a kernel is its quadratic.
_SHORT = 1e-3


def gauss_rule(count: int, skewness: float = 0) -> Masses:
    """The nodes and weights for the Gamma law of mean 0, variance 1 and this skewness. At 0 it is the normal law."""
    k = np.arange(count)
    nodes, vectors = eigh_tridiagonal(k * skewness, np.sqrt(k[1:] * (1 + k[:-1] * skewness**2 / 4)))
    return nodes, vectors[0] ** 2


def gamma_quantiles(levels: Array, skewness: float) -> Array:
    """Of the same law."""
    if skewness < NEARLY_NORMAL:
        return ndtri(levels)
    return (gammaincinv(4 / skewness**2, levels) - 4 / skewness**2) * skewness / 2


@lru_cache(maxsize=64)
def numpy_function(expr: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Array]:
    """It gives NaN where `expr` is not real."""
    function = sp.lambdify(symbols, expr.xreplace({sp.zoo: sp.nan}).evalf(17), ["scipy", "numpy"], dummify=True)

    def real(*arguments: Any) -> Array:
        arrays = [np.asarray(each, float) for each in arguments]
        with np.errstate(all="ignore"):
            values = function(*arrays) + np.zeros(np.broadcast(*arrays).shape)
        return np.where(values.imag == 0, values.real, np.nan) if np.iscomplexobj(values) else np.asarray(values)

    return real


class NodeTable:
    """Typical points of each class. `within` holds their chances given the class, and `weights` those in the mixture.

    `diagonal` is the kernel between a point and itself, and `centre` its limit between two.
    """

    classes: Any
    labels: np.ndarray
    within: Array
    weights: Array
    diagonal: Array
    centre: float

    def row_means(self, means: Array, weights: Array, count: float) -> Array:
        """Over `count` points with these `weights`, of which the row's own is one."""
        return means @ weights + (self.diagonal - np.diag(means)) / count


class KernelTable(NodeTable):
    """Of the `kernel` K_ij, in s_i, s_j, g_ij and tau. `values` has the axes: node, node, inner product.

    Each radius of `rules`, one rule for each class, makes nodes for two signs of the residual, and within each, for
    two places along mu. With `bends` there are three, which show the curvature in that direction.
    """

    classes: Population

    def __init__(
        self, classes: Population, kernel: sp.Expr, rules: Sequence[Masses], remedy: str, bends: bool = False
    ) -> None:
        def entry(first: Any, second: Any, product: Any) -> Array:
            function = numpy_function(kernel, (s_i, s_j, g, tau))
            return function(first - classes.tau / 2, second - classes.tau / 2, product, classes.tau)

        self.classes, self._remedy, p = classes, remedy, classes.p
        signs = np.array([1.0, 0, -1]) if bends else _SIGNS
        each = 2 * len(signs)
        self.labels = a = np.repeat([0, 1], [each * len(nodes) for nodes, _ in rules])
        self.scores, chances = (np.repeat(np.concatenate(part), each) for part in zip(*rules, strict=True))
        # Three places match the kurtosis that the coordinate has, given the radius.
        kurtosis = classes.gap_kurtosis[a] if bends else np.ones(len(a))
        self.places = np.resize(signs, len(a)) * np.sqrt(kurtosis)
        self.residual_signs = np.resize(np.repeat(_SIGNS, len(signs)), len(a))
        # The chance of a node given its radius, and given its class.
        self.given = np.where(self.places, 1 / (2 * kurtosis), 1 - 1 / kurtosis) / 2
        self.within = chances * self.given
        self.weights = self.within * classes.shares[a]
        self.coordinates = y = classes.coordinates[a]

        self.radii = np.maximum(classes.traces[a] / p + classes.radius_deviation[a] * self.scores, 0)
        stretch = np.maximum(1 + classes.gap_explained[a] * self.scores, 0)
        self.along = along = self.places * np.sqrt(classes.gap_forms[0, a] * stretch) / p
        # xi' C_b xi over its mean, for each node and each class b.
        residuals = np.outer(self.residual_signs * classes.residual_deviation[a], classes.coordinates)
        self.stretch = np.maximum(1 + classes.explained[a] * self.scores[:, None] + residuals / classes.cross[a], 1e-6)
        whole = np.sqrt(classes.cross[np.ix_(a, a)] * self.stretch[:, a] * self.stretch[:, a].T) / p
        linked = classes.gap_correlation[np.ix_(a, a)] * np.outer(self.places, self.places)
        self.deviations = whole * np.sqrt(np.maximum(1 - linked**2, 1e-6))

        norms = np.maximum(self.radii + y**2 * classes.gap2 / p + 2 * y * along, 1e-12 * classes.tau)
        self.nodes, self.chances = gauss_rule(PRODUCT_NODES)
        middle = np.outer(y, y) * classes.gap2 / p + np.outer(y, along) + np.outer(along, y) + whole * linked
        most = (1 - 1e-12) * np.sqrt(np.outer(norms, norms))[..., None]
        products = middle[..., None] + self.deviations[..., None] * self.nodes
        self.values = entry(norms[:, None, None], norms[:, None], np.clip(products, -most, most))
        # The share of the pairs for which the Gaussian law breaks the Cauchy-Schwarz inequality.
        self.impossible = float(self.weights @ ((np.abs(products) > most) @ self.chances) @ self.weights)

        # Where the limit has them: the entries off the diagonal, and those on it.
        own = numpy_function(on_diagonal(kernel), (s_i, tau))
        self.centre = float(entry(classes.tau / 2, classes.tau / 2, 0))
        self.own_centre = float(own(0, classes.tau))
        outside = ~np.isfinite(self.values)
        if self.weights @ (outside @ self.chances) @ self.weights * classes.n**2 > 1 or not np.isfinite(self.centre):
            raise refusal("the kernel is not real and finite over the range that its argument covers", remedy)
        self.values[outside] = self.centre
        self.diagonal = own(norms - classes.tau / 2, classes.tau)
        if not np.isfinite(self.diagonal).all():
            # The kernel is singular on the diagonal, as log t is for a distance, so the diagonal is set apart.
            self.diagonal, self.own_centre = np.full(len(a), self.centre), self.centre

    def resolves(self, change: float, entry: float) -> bool:
        """Whether doubles show this change of an entry to three digits. If they do not, the limit stands only where the
        argument hardly varies, as at a very large p."""
        if not abs(change) < 1e3 * np.finfo(float).eps * abs(entry):
            return True
        if self.deviations.max() > _SHORT * self.classes.tau:
            raise NotComputable(
                "the kernel varies too little against its value for doubles to show its next terms. Take a constant "
                f"off it, or make it narrower. {self._remedy}"
            )
        return False
