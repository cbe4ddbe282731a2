"""The upper end of a kernel matrix's spectrum, with the next terms of its expansion kept.

Off the diagonal, an entry is its mean given the two nodes of a table, which makes a matrix L of low rank, plus
Hermite polynomials in the inner product. The first two make Gram matrices, and the others a Wigner matrix. Row i holds
the share l_i of their variance, and the diagonal entry D_i. So the Dyson equation is

    m = mean of l_i/(D_i + l_i E(m) - z),    E(m) = -m sum_k W_k/(1 + x_k m),

where a feature with the eigenvalue x_k/n adds W_k to the variance of the bulk. The values that follow only judge
the derived ones.
"""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.optimize import brentq, minimize_scalar
from scipy.special import gammainc

from ...symbolic.kernel_matrices.entries import MEANS
from .population import Array, Population
from .rule import EIGENVALUE, Change, refusal
from .table import NEARLY_NORMAL, KernelTable, Masses, gamma_quantiles, numpy_function

# The largest eigenvalues of C stand alone, and the others in this many groups.
_LEVELS = 24
_BRANCHES = 4
# Minus the mean of the Tracy-Widom law for real matrices.
_TRACY_WIDOM = 1.2065


class FiniteOutlier(NamedTuple):
    """An eigenvalue, and the squared cosines of its eigenvector with the classes and with the norms."""

    place: float
    alignment: float
    norms: float
    # Whether the classes, or a principal direction, make most of the part of it that is not noise.
    is_of_classes: bool


class FiniteSpectrum:
    """Of `sign` times the matrix, less what the limit's diagonal adds. `spectrum` holds the distinct eigenvalues of C,
    from the largest down, and their counts. `normalised` is the entry of the matrix, in the MEANS."""

    def __init__(
        self,
        classes: Population,
        spectrum: Masses,
        entry: sp.Expr,
        normalised: sp.Expr,
        centred: bool,
        sign: int,
        remedy: str,
    ) -> None:
        rules = [_typical(int(size), skew) for size, skew in zip(classes.sizes, classes.radius_skewness, strict=True)]
        self.table = table = KernelTable(classes, entry, rules, remedy)
        values, diagonal = (sign * x for x in _normalised(table, normalised))
        if not (np.isfinite(values).all() and np.isfinite(diagonal).all()):
            raise refusal("the normalisation is not real and finite on the rows that a sample holds", remedy)
        self._centre = float(numpy_function(normalised, MEANS)(*[table.centre] * 4))
        n, p, a, y = classes.n, classes.p, table.labels[::2], table.coordinates[::2]
        self.weights = weights = 2 * table.weights[::2]

        def merged(pairs: Array) -> Array:
            """The coordinate along mu belongs to the Gram matrix, and is averaged out here."""
            return pairs.reshape(len(a), 2, len(a), 2).mean(axis=(1, 3))

        mean, first, second = (values @ (table.chances * x) for x in (1, table.nodes, (table.nodes**2 - 1) / 2))
        rest = np.maximum((values - mean[..., None]) ** 2 @ table.chances - first**2 - 2 * second**2, 0)
        diagonal = (diagonal - np.diag(mean)).reshape(-1, 2).mean(axis=1)
        slope = merged(first / table.deviations)
        curvature = merged(second / table.deviations**2)
        spread = classes.cross[np.ix_(a, a)] / p**2
        rows = n * (slope**2 * spread + 2 * curvature**2 * spread**2 + merged(rest)) @ weights
        variance = weights @ rows
        self.profile = rows / variance if variance > 0 else np.ones(len(a))

        radii = table.scores[::2] * classes.radius_deviation[a]
        factor, tilt = _gram_factor(slope, radii, weights)
        levels, shares = _grouped(*spectrum)
        self._top_count = max(p * shares[0], 1)
        # A direction with much variance moves the radii of the points that it joins, and with them the slope.
        gram = n * factor * levels / p * np.exp(np.clip(4 * tilt * levels / p, -1, 1))
        # A point's coordinate along mu, times the other's class, ties the classes to the Gram matrix.
        ties = table.weights * table.along, table.weights * table.coordinates
        tie = ties[0] @ mean @ ties[1] / (ties[0] @ table.along * (ties[1] @ table.coordinates) or 1)
        self._ties = n * tie**2 * classes.gap2 * shares * levels / p**2
        squares = 2 * n * (weights @ curvature @ weights) * np.outer(levels, levels).ravel() / p**2
        self._scales = np.concatenate([gram, squares, [0]])
        plain = np.concatenate([n * factor * levels / p, squares]) ** 2
        counts = np.concatenate([p * shares, np.outer(shares, shares).ravel() * p**2 / 2]) / n
        self._parts = np.append(self._scales[:-1] ** 2 * counts, max(variance - plain @ counts, 0))
        # A Gram matrix has a diagonal of its own, unless the norms are divided out.
        self.diagonal = min(diagonal, diagonal - factor * radii, key=lambda x: _variance(x, weights))

        roots = np.sqrt(weights)
        self._means = np.sqrt(n * self.profile) * roots * y
        self._low = _without_top(n * np.outer(roots, roots) * merged(mean), roots, centred)
        self._directions = [x / (np.linalg.norm(x) or 1) for x in (roots * y, roots * radii)]

    @property
    def deviation(self) -> float:
        """Of the eigenvalues in the bulk."""
        return float(np.sqrt(self._parts.sum() + _variance(self.diagonal, self.weights)))

    @property
    def is_resolved(self) -> bool:
        """Whether the rounding of n entries is far below the bulk."""
        return self.table.resolves(self.deviation / self.table.classes.n, self._centre)

    def bulk_changes(self, deviation: float) -> list[Change]:
        """To a bulk about 0 with this `deviation`. Its edge lies two deviations out, or further."""
        cause, allowed = "the next terms", EIGENVALUE * deviation
        return [
            Change(cause, "the deviation of the bulk", deviation, self.deviation, allowed),
            Change(cause, "the centre of the bulk", 0, float(self.weights @ self.diagonal), 2 * allowed),
        ]

    @property
    def signal(self) -> float:
        """v'Mv, less what the bulk adds."""
        v = self._directions[0]
        return float(v @ self._low @ v)

    @property
    def edge(self) -> float:
        """The limit spreads the r largest eigenvalues of C over a semicircle, and the mean of the largest eigenvalue
        of an r x r Wigner matrix lies inside its edge. That counts as far as those directions make the edge."""
        m, top, r = self._turn, max(self._scales[0], 0), self._top_count
        inside = 2 * r**0.5 - 2 * (r - 0.5) ** 0.5 + _TRACY_WIDOM * (r - 0.5) ** (-1 / 6)
        share = min(self._parts[0] * (m / (1 + top * m)) ** 2, 1)
        return float(self._place(m) - share * top * inside / self.table.classes.n**0.5)

    def detached(self) -> "FiniteSpectrum":
        """The same with the first principal direction as a term of rank one, on a node of its own. Where it stands out,
        one eigenvector takes all of its tie to the classes, which the limit spreads over many."""
        other, rest = copy(self), 1 - 1 / self._top_count
        for name in ("outliers", "_turn"):
            vars(other).pop(name, None)
        other._parts, other._ties = (np.append(rest * x[0], x[1:]) for x in (self._parts, self._ties))
        other._scales = np.append(self._scales[0] * (rest > 0), self._scales[1:])
        other.diagonal = np.append(self.diagonal, self.weights @ self.diagonal)
        other.profile = np.append(self.profile, 1)
        other.weights = np.append(self.weights, 0)
        other._means = np.append(self._means, 0)
        other._directions = [np.append(x, 0) for x in self._directions]
        other._low = np.pad(self._low, (0, 1))
        ties = self._means * (self._ties[0] * (1 - rest)) ** 0.5
        other._low[-1] = other._low[:, -1] = np.append(ties, self._scales[0])
        return other

    @cached_property
    def outliers(self) -> list[FiniteOutlier]:
        """From the outermost in. Each is a z(m) that is an eigenvalue of the equivalent on the nodes."""
        found = []
        for branch in range(1, _BRANCHES + 1):

            def excess(size: float, branch: int = branch) -> float:
                m = -np.exp(size)
                return float(np.linalg.eigvalsh(self._equivalent(m))[-branch] - self._place(m))

            nearest = np.log(-self._turn)
            if excess(nearest) <= 0:
                break
            reach = 2 * (np.abs(self._equivalent(0)).sum() + self.deviation)
            m = -np.exp(brentq(excess, min(-np.log(reach), nearest - 1), nearest, xtol=1e-7))
            vector = np.linalg.eigh(self._equivalent(m))[1][:, -branch]
            ends = m * (1 - 1e-4), m * (1 - 2e-4)
            own, place = np.diff([(vector @ self._equivalent(x) @ vector, self._place(x)) for x in ends], axis=0)[0]
            share = float(np.clip(place / (place - own), 0, 1))
            classes, norms = (float(vector @ x) ** 2 for x in self._directions)
            principal = float(vector**2 @ (self.weights == 0))
            found.append(FiniteOutlier(self._place(m), share * classes, share * norms, classes + principal > 1 / 2))
        return found

    def _levels(self, m: float) -> Array:
        return self.diagonal - self.profile * m * np.sum(self._parts / (1 + self._scales * m))

    def _equivalent(self, m: float) -> Array:
        gap = -m * np.sum(self._ties / (1 + self._scales[: len(self._ties)] * m))
        return np.diag(self._levels(m)) + self._low + gap * np.outer(self._means, self._means)

    def _place(self, m: float) -> float:
        """The z beyond every row's own level at which the Dyson equation has this m < 0."""
        levels, masses = self._levels(m), self.weights * self.profile
        depths = (levels - levels.max()) * m
        return float(levels.max() - brentq(lambda x: masses @ (1 / (x + depths)) - 1, 1e-300, 2, xtol=1e-14) / m)

    @cached_property
    def _turn(self) -> float:
        """The m at the edge, where z(m) is least."""
        top = -np.log(max(self._scales.max(), 1e-6 * self.deviation))
        bounds = min(top, -np.log(self.deviation)) - 8, top - 1e-9
        found = minimize_scalar(lambda size: self._place(-np.exp(size)), bounds=bounds, options={"xatol": 1e-6})
        return float(-np.exp(found.x))


def _normalised(table: KernelTable, normalised: sp.Expr) -> tuple[Array, Array]:
    """The entries, and the diagonal ones, each less its value in the limit."""
    function, centre = numpy_function(normalised, MEANS), table.centre
    rows = table.row_means(table.values @ table.chances, table.weights, table.classes.n)
    whole = table.weights @ rows
    values = function(table.values, rows[:, None, None], rows[:, None], whole)
    shift = np.diff(function([centre, table.own_centre], *[centre] * 3))
    return values, function(table.diagonal, rows, rows, whole) - shift


def _gram_factor(slope: Array, radii: Array, weights: Array) -> tuple[float, float]:
    """The mean of a_i^2 for a `slope` near a_i a_j, and its logarithmic derivative in one radius."""
    rows, square = slope @ weights, weights @ slope**2 @ weights or 1
    mean = weights @ rows
    tilt = weights @ (rows * radii) / (weights @ radii**2 or 1) * mean / square
    return float(mean * (1 + _variance(rows, weights) / square)), float(tilt)


def _without_top(low: Array, constant: Array, centred: bool) -> Array:
    """Centred, or without its nearly constant eigenvector."""
    if not centred:
        vectors = np.linalg.eigh(low)[1]
        constant = vectors[:, np.abs(constant @ vectors).argmax()]
    projector = np.eye(len(low)) - np.outer(constant, constant)
    return projector @ low @ projector


def _variance(values: Array, weights: Array) -> float:
    return float(weights @ (values - weights @ values) ** 2)


def _grouped(levels: Array, counts: Array) -> Masses:
    """Few levels with their shares. Each is the root mean square of a group of neighbours."""
    ranks = np.round(np.geomspace(1, len(levels) + 1, _LEVELS + 1)[:-1]).astype(int)
    starts = np.unique(ranks.clip(1, len(levels))) - 1
    totals = np.add.reduceat(counts, starts)
    return np.sqrt(np.add.reduceat(counts * levels**2, starts) / totals), totals / counts.sum()


def _typical(size: int, skewness: float) -> Masses:
    scores, counts = typical_scores(size, skewness)
    return scores, np.array(counts) / size


def typical_scores(size: int, skewness: float = 0) -> tuple[Array, list[int]]:
    """A typical standardised sample from a Gamma law, in groups of neighbours that grow from the extremes inward."""
    cuts = [0]
    while (cut := cuts[-1] + max(1, min(cuts[-1], size // 16))) < size / 2:
        cuts.append(cut)
    cuts += [size - cut for cut in reversed(cuts)]
    levels, counts = np.array(cuts[1:-1]) / size, np.diff(cuts)
    places = gamma_quantiles(levels, skewness)
    # The integral of the standardised variable over the tail beyond each place.
    if skewness < NEARLY_NORMAL:
        tails = np.exp(-(places**2) / 2) / np.sqrt(2 * np.pi)
    else:
        shape = 4 / skewness**2
        tails = np.sqrt(shape) * (levels - gammainc(shape + 1, np.maximum(shape + np.sqrt(shape) * places, 0)))
    means = -np.diff([0, *tails, 0]) * size / counts
    return means / np.sqrt(np.average(means**2, weights=counts) or 1), counts.tolist()
