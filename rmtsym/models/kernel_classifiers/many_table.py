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

    The inner product with a point of class e has a mean that holds d_be' xi. Its variance holds 2 d_eb' C_e xi and the
    form xi' C_e xi. `linear` holds the covariances of the 2 k linear terms, and `quadratic` those of the forms in
    C_e + d_be d_be' and, last, of |xi|^2. Of the covariances with |xi|^2, `gap_links` is the part that comes from d_be.
    """

    p: int
    sizes: Array
    traces: Array
    gram: Array
    cross: Array  # tr C_b C_e
    linear: Array
    quadratic: Array
    gap_links: Array
    skewness: Array  # of |xi|^2

    @classmethod
    def of(cls, classes: Any, equal_norms: bool) -> "ClassMoments":
        k, sizes, spread = len(classes.sizes), np.array(classes.sizes, float), 1 + classes.kurtosis / 2
        is_dense = any(C.ndim == 2 for C in classes.covariances)
        # A diagonal is a matrix of one row, so that either kind acts on the rows of another array.
        C = np.array(classes.matrices) if is_dense else np.array(classes.covariances)[:, None]
        times = np.matmul if is_dense else np.multiply
        means = classes.means - np.average(classes.means, axis=0, weights=sizes)
        gram, traces = means @ means.T, np.einsum("aii->a" if is_dense else "aij->a", C)
        # A distance sees the gap between the means, and a cosine the part of the other mean that is across the point.
        pulls = gram / (np.diag(gram) + traces)[:, None] if equal_norms else np.ones((k, k))
        gaps = means - pulls[..., None] * means[:, None]
        pushed = times(gaps, C)
        directions = np.concatenate([gaps, 2 * pushed.swapaxes(0, 1)], axis=1)
        linear = times(directions, C) @ directions.mT
        products, mixed = np.zeros((2, k, k + 1, k + 1))
        for b in range(k):
            if b and np.array_equal(C[b], C[b - 1]):
                products[b] = products[b - 1]
            else:
                forms = np.concatenate([times(C[b], C), C[b : b + 1]])
                products[b] = forms.reshape(k + 1, -1) @ forms.mT.reshape(k + 1, -1).T
            mixed[b, :k, :k] = np.vecdot(times(pushed[b], C), pushed[b]) + linear[b, :k, :k] ** 2 / 2
        mixed[:, k, :k] = np.vecdot(pushed, pushed)
        cross = C.reshape(k, -1) @ C.reshape(k, -1).T
        skewness = np.sqrt(8 * spread) * np.diag(products[:, :k, k]) / np.diag(cross) ** 1.5
        quadratic, links = 2 * spread * (products + mixed + mixed.mT), 2 * spread * mixed[:, k, :k]
        return cls(classes.p, sizes, traces, gram, cross, linear, quadratic, links, skewness)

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
        radius = np.sqrt(classes.quadratic[:, k, k])
        # What the radius explains of each form xi' C_e xi, and the covariances of the rest.
        explained = classes.quadratic[:, :k, k] / np.where(radius > 0, radius, np.inf)[:, None]
        self._residuals = classes.quadratic[:, :k, :k] - explained[:, :, None] * explained[:, None]
        gaps = np.einsum("bee->be", classes.linear[:, :k, :k])
        # Given the radius, the variance along the gaps and the other forms move with it.
        links = classes.quadratic[:, :k, k] - classes.gap_links, classes.gap_links
        scales = (whole * radius[:, None] for whole in (classes.cross, gaps))
        slopes = (link / np.where(scale > 0, scale, np.inf) for link, scale in zip(links, scales, strict=True))
        stretch, along = (np.maximum(1 + slope[a] * self.scores[:, None], 1e-6) for slope in slopes)
        roots = np.sqrt(np.tile(along, 2))
        self._linear, self._stretch = classes.linear[a] * roots[:, :, None] * roots[:, None], stretch[:, a]
        self._own_gaps = (gaps[a] * along)[:, a]
        cross = classes.cross[np.ix_(a, a)] * self._stretch * self._stretch.T
        self._deviations = np.sqrt(cross + self._own_gaps + self._own_gaps.T) / p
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
        classes, a, p, k = self._moments, self.labels, self._moments.p, len(self._moments.sizes)
        members = a[:, None] == np.arange(k)
        centred = self.values - self.means[..., None]
        first = centred @ (self.chances * self.nodes) / self._deviations / p
        second = centred @ (self.chances * (self.nodes**2 - 1) / 2) / (self._deviations * p) ** 2 * self._stretch.T

        def by_class(values: Array) -> Array:
            """The mean over each class of `values` times each slope. The axes are: node, class, score."""
            return np.tensordot(values * self.within, members[:, :, None] * slopes[:, None], 1)

        along, forms = (classes.shares[:, None] * by_class(values) for values in (first, second))
        along = np.concatenate([along, forms], axis=1)
        own = along.mT @ self._linear @ along + forms.mT @ self._residuals[a] @ forms
        # A training point moves the kernel along its gap to the new point, and the centring along its gaps to all.
        pulls = (first * self.weights) @ members
        turned = np.einsum("jef,jf->je", self._linear[:, :k, :k], pulls)
        spread = centred**2 @ self.chances - 2 * first * turned[:, a].T + np.vecdot(pulls, turned)
        # The new point's own move along a gap is the same for all the points of a class.
        spread -= first**2 * self._own_gaps
        terms = self.means[..., None] * slopes + offsets
        terms -= members @ (members.T @ (self.within[:, None] * terms))
        noise = (terms.mT * self.weights) @ terms + (slopes.T * (spread.clip(0) * self.weights)[:, None]) @ slopes
        return np.asarray(own + noise / classes.n)
