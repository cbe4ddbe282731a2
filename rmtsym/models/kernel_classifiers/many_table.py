"""The scores of k classes at the given p, from a table of the kernel between typical points, with no Taylor series.

A node is a class and a radius. The table of two classes also has nodes along their gap, whose number would grow
exponentially with k. Here the new point's coordinates along the gaps, and its forms in the covariances, act through the
kernel's first two Hermite coefficients. So the scores are Gaussian given the radius of the new point.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.interpolate import PchipInterpolator

from ...numeric.orthants.law import ScoreLaw
from ...symbolic.kernel_matrices.entries import on_diagonal
from ...symbolic.kernel_matrices.series import g, s_i, s_j
from ...symbolic.kernel_matrices.setting import tau
from ..next_term.population import Array
from ..next_term.table import PRODUCT_NODES, NodeTable, gamma_quantiles, gauss_rule, numpy_function
from .prediction import RADII, Linear

_LEVELS = (np.arange(256) + 0.5) / 256


class ClassMoments(NamedTuple):
    """The first index is the class b of a point, and xi its noise. `gram` is that of the centred means.

    Between a point of b and one of e, xi acts along d_be. `gaps` holds d_be' C_b d_bf, `cross` tr C_b C_e, and `fourth`
    the covariances of the forms xi' C_e xi and, last, of |xi|^2.
    """

    p: int
    sizes: Array
    traces: Array
    gram: Array
    gaps: Array
    cross: Array
    fourth: Array
    skewness: Array

    @classmethod
    def of(cls, classes: Any, equal_norms: bool) -> "ClassMoments":
        k, sizes, spread = len(classes.sizes), np.array(classes.sizes, float), 1 + classes.kurtosis / 2
        is_dense = any(C.ndim == 2 for C in classes.covariances)
        C = np.array(classes.matrices if is_dense else classes.covariances)
        means = classes.means - np.average(classes.means, axis=0, weights=sizes)
        gram, traces = means @ means.T, np.einsum("aii->a" if is_dense else "ai->a", C)
        # A distance sees the gap between the means, and a cosine the part of the other mean that is across the point.
        pulls = gram / (np.diag(gram) + traces)[:, None] if equal_norms else np.ones((k, k))
        gaps, fourth = np.zeros((k, k, k)), np.zeros((k, k + 1, k + 1))
        for b in range(k):
            along = means - np.outer(pulls[b], means[b])
            gaps[b] = (along @ C[b] if is_dense else along * C[b]) @ along.T
            if not b or not np.array_equal(C[b], C[b - 1]):
                forms = np.concatenate([C[b] @ C if is_dense else C[b] * C, C[b : b + 1]])
                products = forms.reshape(k + 1, -1) @ (forms.mT if is_dense else forms).reshape(k + 1, -1).T
            fourth[b] = 2 * spread * products
        cross = C.reshape(k, -1) @ C.reshape(k, -1).T
        cubes = np.einsum("bb->b", fourth[:, :k, k]) / max(2 * spread, 1e-300)
        skewness = np.sqrt(8 * spread) * cubes / np.diag(cross) ** 1.5
        return cls(classes.p, sizes, traces, gram, gaps, cross, fourth, skewness)

    @property
    def n(self) -> float:
        return float(self.sizes.sum())

    @property
    def shares(self) -> Array:
        return self.sizes / self.n


class ClassTable(NodeTable):
    """Of the `kernel` K_ij, in s_i, s_j, g_ij and tau. `values` has the axes: node, node, inner product."""

    def __init__(self, classes: ClassMoments, kernel: sp.Expr) -> None:
        self.classes = self._moments = classes
        k, p = len(classes.sizes), classes.p
        self.labels = a = np.repeat(np.arange(k), RADII)
        self.scores, self.within = np.hstack([gauss_rule(RADII, skewness) for skewness in classes.skewness])
        self.weights = self.within * classes.shares[a]
        radius = np.sqrt(classes.fourth[:, k, k])
        # What the radius explains of each form xi' C_e xi, and the covariances of the rest.
        explained = classes.fourth[:, :k, k] / np.where(radius > 0, radius, np.inf)[:, None]
        self._residuals = classes.fourth[:, :k, :k] - explained[:, :, None] * explained[:, None]
        self._stretch = np.maximum(1 + (explained / classes.cross)[a] * self.scores[:, None], 1e-6)[:, a]
        gaps = np.einsum("bee->be", classes.gaps)[np.ix_(a, a)]
        self._deviations = np.sqrt(classes.cross[np.ix_(a, a)] * self._stretch * self._stretch.T + gaps + gaps.T) / p
        level = 2 * classes.shares @ classes.traces / p
        radii = np.maximum(classes.traces[a] + radius[a] * self.scores, 0)
        norms = np.maximum((radii + np.diag(classes.gram)[a]) / p, 1e-12 * level)
        self.nodes, self.chances = gauss_rule(PRODUCT_NODES)
        most = (1 - 1e-12) * np.sqrt(np.outer(norms, norms))[..., None]
        products = (classes.gram[np.ix_(a, a)] / p)[..., None] + self._deviations[..., None] * self.nodes
        function, s = numpy_function(kernel, (s_i, s_j, g, tau)), norms - level / 2
        self.centre = float(function(0, 0, 0, level))
        # Where the kernel is not real, the tables of the pairs decide whether a sample would hold such points.
        self.values = function(s[:, None, None], s[:, None], np.clip(products, -most, most), level)
        self.values[~np.isfinite(self.values)] = self.centre
        self.diagonal = numpy_function(on_diagonal(kernel), (s_i, tau))(s, level)
        if not np.isfinite(self.diagonal).all():
            self.diagonal = np.full(len(a), self.centre)
        self.means = self.values @ self.chances

    def law(self, scores: Sequence[Linear]) -> ScoreLaw:
        classes, k = self._moments, len(scores)
        slopes, offsets, gains, shifts = (np.array([score[j] for score in scores]).T for j in range(4))
        means = gains * (self.means @ (self.weights[:, None] * slopes) + self.weights @ offsets) + shifts
        covariances = gains[:, :, None] * self._covariances(slopes, offsets) * gains[:, None]
        given = []
        for b, skewness in enumerate(classes.skewness):
            own = self.labels == b
            radii = np.clip(gamma_quantiles(_LEVELS, skewness), *self.scores[own][[0, -1]])
            given.append(PchipInterpolator(self.scores[own], np.dstack([means[own], covariances[own]]))(radii))
        table = np.array(given).reshape(k, len(_LEVELS), k, k + 1)
        return ScoreLaw.mixed(table[..., 0], table[..., 1:])

    def _covariances(self, slopes: Array, offsets: Array) -> Array:
        """At each node of the new point: what its own noise adds, and what the training points add."""
        classes, a, p = self._moments, self.labels, self._moments.p
        members = a[:, None] == np.arange(len(classes.sizes))
        centred = self.values - self.means[..., None]
        first = centred @ (self.chances * self.nodes) / self._deviations / p
        second = centred @ (self.chances * (self.nodes**2 - 1) / 2) / (self._deviations * p) ** 2 * self._stretch.T

        def by_class(values: Array) -> Array:
            """The mean over each class of `values` times each slope. The axes are: node, class, score."""
            return np.tensordot(values * self.within, members[:, :, None] * slopes[:, None], 1)

        along, forms = (classes.shares[:, None] * by_class(values) for values in (first, second))
        own = along.mT @ classes.gaps[a] @ along + forms.mT @ self._residuals[a] @ forms
        # A training point moves the kernel along its gap to the new point, and the centring along its gaps to all.
        pulls = (first * self.weights) @ members
        turned = np.einsum("jef,jf->je", classes.gaps[a], pulls)
        spread = centred**2 @ self.chances - 2 * first * turned[:, a].T + np.vecdot(pulls, turned)
        # The new point's own move along a gap is the same for all the points of a class.
        spread -= first**2 * np.einsum("bee->be", classes.gaps)[np.ix_(a, a)]
        terms = self.means[..., None] * slopes + offsets
        terms -= members @ (members.T @ (self.within[:, None] * terms))
        noise = (terms.mT * self.weights) @ terms + (slopes.T * (spread.clip(0) * self.weights)[:, None]) @ slopes
        return np.asarray(own + noise / classes.n)
