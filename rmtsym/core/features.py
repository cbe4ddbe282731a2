"""Gaussian means of an activation at many norms at once, in doubles: its Hermite coefficients and its kernel.

By Mehler's formula the kernel is the sum of h_k(a) h_k(b) r^k. What the first terms leave of the two second moments
bounds the rest, by the inequality of Cauchy and Schwarz. Pairs that are too nearly parallel for that are integrated.
"""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from .activation_values import corners, on_arrays
from .errors import InputError, NotComputable

_NODES, _WEIGHTS = legendre.leggauss(12)
# A panel is probed at Chebyshev's points, out to its very ends. `_TAIL` gives the last two Legendre coefficients.
_PROBES = np.cos(np.linspace(0, np.pi, len(_NODES))) * (1 - 1e-9)
_TAIL = np.linalg.inv(legendre.legvander(_PROBES, len(_PROBES) - 1))[-2:].T
# Gauss's rule has twice the degree to which a panel resolves the activation, and so errs by about the square of this.
_RESOLVED = 1e-7
# A share of the second moment that does not count, and the error allowed in the kernel between unit features.
_NEGLIGIBLE, _TOLERANCE = 1e-15, 1e-10
# The widths of panels, in standard deviations: one that resolves the density, and one for all the Hermite functions.
_WIDE, _NARROW, _MOST_TERMS = 2.0, 0.5, 256
# The first panels are in proportion to their distance from 0, so that a large norm hides no feature near it.
_OCTAVES = 4.0 ** np.arange(1, 20)
_MOST_PANELS, _MOST_VALUES, _AT_ONCE = 1000, 1e9, 500_000


class GaussianFeatures:
    """The features sigma(m + a z) for standard normal z, with each of the `norms` for a, and of the `means` for m."""

    def __init__(self, sigma: sp.Expr, norms: np.ndarray, means: np.ndarray | float = 0.0) -> None:
        self.sigma, self.norms, self._function = sigma, norms, on_arrays(sigma)
        self.means = means + 0 * norms
        # An activation that grows fast has its mass far out.
        for self._reach in (10.0, 20.0, 36.0):
            end = np.max(self._reach * norms + np.abs(self.means))
            self._known = corners(sigma, end, _MOST_PANELS)
            self._edges = self._resolved(end)
            self._z, weights = self._rule(self._edges, self.means, norms, _NARROW)
            values = self._values(self.means[:, None] + norms[:, None] * self._z)
            self._weighted = weights * values
            squares = self._weighted * values
            self.second_moments = squares.sum(axis=1)
            far = np.sum(squares, axis=1, where=np.abs(self._z) > self._reach - 1)
            if (far <= _NEGLIGIBLE * np.where(self.means, self.second_moments.max(), self.second_moments)).all():
                return
        raise self._no_second_moment()

    def coefficients(self, terms: int) -> np.ndarray:
        """The first Hermite coefficients, with a row for each degree."""
        return np.array(list(islice(self._coefficients(), terms)))

    def _coefficients(self) -> Iterator[np.ndarray]:
        before, current = 0 * self._weighted, self._weighted
        for k in count():
            yield current.sum(axis=1)
            before, current = current, (self._z * current - k**0.5 * before) / (k + 1) ** 0.5

    def kernel(self, left: np.ndarray, right: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """Between the norms with the indices `left` and `right`, which broadcast against the `cosines`."""
        total, power, rests = np.zeros(cosines.shape), np.ones(cosines.shape), np.ones(len(self.norms))
        same = (cosines == 1) & (left == right)
        pair_cost = 2 * (len(_NODES) * (2 * self._reach / _WIDE + len(self._edges))) ** 2
        for k, h in enumerate(self._coefficients(), 1):
            total += h[left] * h[right] * power
            power *= cosines
            rests -= h**2 / self.second_moments.clip(1e-300)
            if k % 8 == 0:
                shares = np.sqrt(rests.clip(0) * (self.second_moments > 0) * (self.norms > 0))
                unsettled = (np.abs(power) * shares[left] * shares[right] > _TOLERANCE) & ~same
                if k == _MOST_TERMS or unsettled.sum() * pair_cost <= 8 * (total.size + self._z.size):
                    break
        i, j = (np.broadcast_to(side, cosines.shape)[unsettled] for side in (left, right))
        total[unsettled] = self._integrated(i, j, cosines[unsettled], pair_cost)
        return np.where(same, self.second_moments[left], total)

    def _integrated(self, i: np.ndarray, j: np.ndarray, r: np.ndarray, pair_cost: float) -> np.ndarray:
        # The kernel is symmetric, so each pair of a Gram matrix is done once.
        pairs, places = np.unique(np.c_[np.minimum(i, j), np.maximum(i, j), r], axis=0, return_inverse=True)
        parallel, found = np.abs(pairs[:, 2]) == 1, np.empty(len(pairs))
        if np.sum(~parallel) * pair_cost > _MOST_VALUES:
            raise NotComputable(
                f"{len(pairs):,} pairs of points are nearly parallel, and the kernel of {self.sigma} needs a double "
                "integral for each. Take fewer points, or simulate the features"
            )
        for chosen, cost in ((parallel, pair_cost**0.5), (~parallel, pair_cost)):
            rows, step = np.flatnonzero(chosen), 1 + int(_AT_ONCE / cost)
            for start in range(0, len(rows), step):
                found[rows[start : start + step]] = self._products(*pairs[rows[start : start + step]].T)
        return found[places.ravel()]

    def _products(self, i: np.ndarray, j: np.ndarray, r: np.ndarray) -> np.ndarray:
        """Given the first feature's argument m + a u, the second's is Gaussian, with the mean n + b r u."""

        def values(points: np.ndarray) -> np.ndarray:
            # Rounding can put a node on a singularity, which is known by now to be integrable.
            return np.nan_to_num(self._function(points), copy=False, posinf=0, neginf=0)

        (a, m), (b, n) = ((self.norms[k.astype(int)], self.means[k.astype(int), None]) for k in (i, j))
        spread, slope = b * np.sqrt(1 - r**2), b * r
        # Its mean rounds each corner off, over a few of its standard deviations.
        near = (self._known[:, None] + spread[:, None, None] * [-7, -3, 3, 7]).reshape(len(a), -1)
        edges = np.broadcast_to(self._edges, (len(a), len(self._edges)))
        ends = np.c_[(edges - m) / a[:, None], (np.c_[edges, near] - n) / slope[:, None]]
        u, weights = self._rule(ends, 0 * a, 1 + 0 * a, _WIDE)
        means = n + slope[:, None] * u
        if spread.any():
            v, inner = self._rule(self._edges, means, spread[:, None], _WIDE)
            second = np.sum(inner * values(means[..., None] + spread[:, None, None] * v), axis=-1)
        else:
            second = values(means)
        return np.sum(weights * values(m + a[:, None] * u) * second, axis=-1)

    def _rule(
        self, edges: np.ndarray, means: np.ndarray, deviations: np.ndarray, width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights for z, on panels that end wherever mean + deviation z is one of the `edges`."""
        own = np.sort(((edges - means[..., None]) / deviations[..., None].clip(1e-200)), axis=-1)
        own = own[..., (np.abs(own) < self._reach).reshape(means.size, -1).any(axis=0)].clip(-self._reach, self._reach)
        grid = np.arange(-self._reach, self._reach + width / 2, width)
        ends = np.sort(np.concatenate([own, np.broadcast_to(grid, (*means.shape, len(grid)))], axis=-1), axis=-1)
        z, weights = (x.reshape(*means.shape, -1) for x in _on_panels(ends[..., :-1], ends[..., 1:]))
        # An empty panel lies on an edge, where the activation may be infinite.
        return np.where(weights > 0, z, np.pi), weights * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    def _resolved(self, end: float) -> np.ndarray:
        """Places between which the activation is close to a polynomial, found by bisection."""
        norms = self.norms[self.norms > 0]
        if not len(norms):
            return norms
        least = norms.min()
        ends = np.unique(np.r_[-end, end, 0, self._known, _OCTAVES, -_OCTAVES].clip(-end, end))
        found, lower, upper = [ends[1:-1]], ends[:-1], ends[1:]
        size = (
            np.abs(self._values(self.means[:, None] + least * _NODES)).max() or np.abs(self._values(end * _NODES)).max()
        )
        while len(lower):
            values = self._values(lower[:, None] + (upper - lower)[:, None] * (1 + _PROBES) / 2)
            largest = np.abs(values).max(axis=1)
            rough = np.abs(values @ _TAIL).max(axis=1) > _RESOLVED * np.maximum(largest, size)
            # Beside a singularity no panel is resolved, but the last one holds next to nothing.
            rough &= largest * np.sqrt(upper - lower) > np.sqrt(10 * _NEGLIGIBLE * least) * size
            # Doubles end here. That is close enough to a jump, and no pole is integrable.
            finest = rough & (upper - lower < 1e-13 * np.abs(lower))
            if len(found) > 300 or (largest[finest] > 1e6 * size).any():
                raise self._no_second_moment()
            rough &= ~finest
            middles = (lower + upper)[rough] / 2
            found.append(middles)
            lower, upper = np.r_[lower[rough], middles], np.r_[middles, upper[rough]]
            if sum(map(len, found)) > _MOST_PANELS:
                raise NotComputable(
                    f"{self.sigma} has too many jumps, waves or poles between {-end:.3g} and {end:.3g} to be "
                    "integrated. Divide the inputs by sqrt(p), or simulate the features"
                )
        return np.concatenate(found)

    def _values(self, points: np.ndarray) -> np.ndarray:
        values = self._function(points)
        if np.isnan(values).any() and np.abs(place := points[np.isnan(values)]).min() < 100:
            raise InputError(f"the activation {self.sigma} is not a real number at {min(place, key=abs):.3g}")
        if not np.abs(values).max(initial=0) < 1e150:
            raise self._no_second_moment()
        return values

    def _no_second_moment(self) -> NotComputable:
        return NotComputable(
            f"the feature {self.sigma} has no second moment in doubles for an input of norm {self.norms.max():.3g}: it "
            "grows too fast, or has a pole"
        )


def _on_panels(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gauss's nodes and weights on each panel, along a further axis."""
    half = (upper - lower)[..., None] / 2
    return lower[..., None] + half * (1 + _NODES), half * _WEIGHTS
