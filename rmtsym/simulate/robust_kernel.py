"""The top eigenpairs of the robust kernel, of given data or of a drawn mixture, and how they carry the classes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError, NotComputable
from ..core.fields import Field, as_field
from ..core.memory import check_size
from ..core.parse import exact
from ..core.results import Part, Result
from ..core.threads import threads_by_size
from ..core.weights import Weight, as_shrinkage, read_weight
from .arrays import Array, array_over, data_matrix, outer_sum, per_point, real_array, squared_norms, whole_number
from .elliptical import elliptical_mixture
from .grams import spectrum_and_top
from .maronna import solve_weights
from .probes import elliptical_controls
from .sampling import Seed
from .scatter import FilledScatter

# Far below the noise of any one data set.
_TOLERANCE = 1e-6
_parsed = lru_cache(maxsize=256)(read_weight)


@dataclass(frozen=True, eq=False, repr=False)
class RobustEigenpairs(Result):
    """The eigenvalues of K_ij = sqrt(d_i d_j) x_i* x_j/n, largest first, and its top unit eigenvectors as columns.

    With shrinkage r, the kernel is (1 - r) K + r I. `weights` holds the d_i, and `forms` Maronna's x_i* Chat^-1 x_i/p.
    The `labels` count from 0. A complex eigenvector has the phase that makes its real part longest.
    """

    values: Array
    vectors: np.ndarray
    weights: Array
    forms: Array | None = None
    labels: np.ndarray | None = None
    textures: Array | None = None
    _controls: Callable[[], Array] | None = None

    @cached_property
    def controls(self) -> Array:
        """For a drawn mixture, moments of its noise along the means, of mean 0: the `controls` of a claim."""
        if self._controls is None:
            raise InputError("only a draw of sample_robust_kernel has controls")
        return self._controls()

    @property
    def overlaps(self) -> np.ndarray:
        """Each eigenvector's product with the unit indicator of each class: a row for each class."""
        indicators = self._classes == np.unique(self._classes)[:, None]
        return np.asarray(indicators @ self.vectors / np.sqrt(indicators.sum(axis=1))[:, None])

    @property
    def alignments(self) -> Array:
        """The squared norm of each eigenvector's projection on the class indicators."""
        return np.asarray(np.sum(abs(self.overlaps) ** 2, axis=0))

    @property
    def signed(self) -> np.ndarray:
        """For two classes, sqrt(n) times the top eigenvector, with its sign changed in one class. The sign or the phase
        of the whole is that for which the mean is real and >= 0."""
        if not np.array_equal(np.unique(self._classes), [0, 1]):
            raise NotComputable(f"a sign tells two classes apart, but there are {len(np.unique(self._classes))}")
        entries = np.sqrt(len(self.vectors)) * self.vectors[:, 0] * (1 - 2 * self._classes)
        return np.asarray(entries * (np.sign(entries.sum()).conjugate() or 1))

    @property
    def spike(self) -> float:
        """The top eigenvalue."""
        return float(self.values[0])

    @property
    def alignment(self) -> float:
        """That of the top eigenvector."""
        return float(self.alignments[0])

    @property
    def error(self) -> float:
        """The share of the top eigenvector's entries whose real part has the wrong sign. A zero counts as half."""
        return float(1 - np.sign(self.signed.real).mean()) / 2

    @property
    def _classes(self) -> np.ndarray:
        if self.labels is None:
            raise InputError("this needs the class of each point: give labels")
        return self.labels

    def parts(self) -> Iterable[Part]:
        count = self.vectors.shape[1]
        rows = {"eigenvalues": self.values[:count]} | ({} if self.labels is None else {"alignments": self.alignments})
        listed = (f"{name} {', '.join(f'{x:.4g}' for x in row)}" for name, row in rows.items())
        return [f"Robust kernel of {len(self.vectors)} points: {'; '.join(listed)}"]


@threads_by_size
def robust_eigenpairs(
    data: ArrayLike,
    weight: object = "2/(1+t)",
    labels: ArrayLike | None = None,
    count: int = 1,
    *,
    shrinkage: object = 0,
) -> RobustEigenpairs:
    """The min(n, p) largest eigenvalues and the `count` top eigenvectors for `data`, one point in each row.

    `weight` is Maronna's u as a formula in t; or a formula in tau, which is applied to |x_i|^2/p; or the n weights.
    The data may be complex. `shrinkage` is as in `maronna`.
    """
    points, share = data_matrix(data, may_be_complex=True), as_shrinkage(shrinkage)
    n, p = points.shape
    if whole_number(count, "count") > min(n, p):
        raise InputError(f"count is {count}, but the kernel of {n} points in dimension {p} has rank {min(n, p)}")
    if labels is not None and np.shape(labels) != (n,):
        raise InputError(f"labels must give the class of each of the {n} points, but has shape {np.shape(labels)}")
    classes = None if labels is None else np.unique(labels, return_inverse=True)[1]

    u = None if isinstance(weight, np.ndarray | list | tuple) else _formula(weight)
    if u and u.variable == "t":
        solution = solve_weights(points, u, _TOLERANCE, share)
        weights, forms = np.exp(solution.log_weights), solution.forms
    else:
        weights, forms = per_point(u(squared_norms(points) / p) if u else weight, n, "the weights"), None
    with np.errstate(all="ignore"):
        scaled = np.sqrt(weights / n)[:, None] * points
        gram = outer_sum(scaled if p <= n else scaled.conj().T)
    if not np.isfinite(gram).all():
        raise NotComputable("In these units the kernel is outside the range of doubles. Rescale the data.")
    spectrum, vectors = spectrum_and_top(gram, count)
    values = spectrum[-count:]
    if not values[0] > 1e-13 * values[-1]:
        raise NotComputable(f"the kernel has fewer than {count} eigenvalues that can be told from 0")
    if p <= n:
        # K = Y* Y has the eigenvalues of Y Y*, and its eigenvectors are Y* times those of Y Y*.
        vectors = (scaled @ vectors.conj()).conj() / np.sqrt(values)
    if np.iscomplexobj(vectors):
        # |Re u|^2 = (1 + Re sum_i u_i^2)/2, which is greatest when that sum is positive.
        vectors = vectors * np.exp(-0.5j * np.angle(np.sum(vectors**2, axis=0)))
    spectrum = float(1 - share) * spectrum[::-1] + float(share)
    return RobustEigenpairs(spectrum, vectors[:, ::-1], weights, forms, classes)


def sample_robust_kernel(
    weight: object,
    texture: object,
    ratio: object,
    p: int,
    rng: Seed = None,
    *,
    strength: object = None,
    means: ArrayLike | None = None,
    proportions: ArrayLike | None = None,
    scatter: object = None,
    direction: object = None,
    along: ArrayLike | None = None,
    field: Field = "real",
    shrinkage: object = 0,
) -> RobustEigenpairs:
    """One data set of the model of `RobustKernel`, in dimension `p`, with one more eigenvector than it can have spikes.

    A `strength` gives two classes with opposite means along `direction`, which is spread evenly over the eigenvectors
    of `scatter` by default. Or else `means` has a row for each class. To fill the p coordinates, vectors are padded
    with zeros, an array `scatter` is repeated, and a law gives its quantiles, after the eigenvalues `along` the means.
    The textures are stratified, which changes no limit. `field` is as in `elliptical_mixture`.
    """
    c, field = float(exact(ratio, "ratio")), as_field(field)
    if not c > 0:
        raise InputError(f"the ratio p/n must be positive, not {c:g}")
    check_size(round(whole_number(p, "p") ** 2 / c))
    if (strength is None) == (means is None) or not (means is None or direction is None):
        raise InputError("give either a strength, and perhaps a direction, or the means of the classes")
    C = FilledScatter(scatter, p, along, field)
    if means is None:
        centres = _padded(_opposite(strength, C.direction(direction)), p)
    else:
        centres = _padded(C.checked(array_over(field, means, "means")), p)
    shares = np.ones(len(centres)) if proportions is None else real_array(proportions, "proportions")
    if shares.shape != (len(centres),) or not (shares > 0).all():
        raise InputError(f"proportions must be {len(centres)} positive numbers, one for each class")
    sizes = np.diff(np.round(np.cumsum(shares) / shares.sum() * p / c).astype(int), prepend=0)
    if not sizes.all():
        raise InputError(f"at p = {p} a class is empty: the sizes are {sizes.tolist()}")
    data, labels, textures = elliptical_mixture(
        centres, sizes, texture, C.filled, seed=rng, stratified=True, field=field
    )

    u = _formula(weight)
    weights = u if u.variable == "t" else u(squared_norms(data) / C.trace)
    count = min((1 if means is None else len(centres)) + 1, *data.shape)
    coloured = centres if C.filled is None else centres * C.filled if C.filled.ndim == 1 else centres @ C.filled.T
    # The noise along each class's own mean, and the length of that mean, in units of the deviation there.
    units = np.sqrt(np.vecdot(centres, coloured).real / (2 if field == "complex" else 1))
    units = np.where(units > 0, units, np.inf)
    margins = squared_norms(centres) / units
    noise = (data @ centres.conj().T).real[np.arange(len(data)), labels] / units[labels] - margins[labels]
    groups = np.zeros_like(labels) if means is None else labels
    controls = partial(_controls, noise, margins, groups, textures, u, p * (2 if field == "complex" else 1))
    found = robust_eigenpairs(data, weights, labels, count, shrinkage=shrinkage)
    found = replace(found, textures=textures, _controls=controls)
    if found.forms is None or not u.is_tyler or as_shrinkage(shrinkage):
        return found
    # Tyler's estimator has no scale. The model gives it that of C, and `maronna` the trace p.
    scale = C.trace / p
    return replace(found, values=found.values * scale, weights=found.weights * scale, forms=found.forms / scale)


def _controls(noise: Array, margins: Array, groups: np.ndarray, textures: Array, u: Weight, dimension: int) -> Array:
    """Two opposite classes make one group. A class whose mean is 0 has no direction, and no controls."""
    weights, kept = u(textures), [a for a in range(groups.max() + 1) if margins[a] > 0 and dimension > 1]
    parts = ((groups == a, margins[a]) for a in kept)
    return np.ravel([elliptical_controls(noise[k], size, textures[k], weights[k], dimension) for k, size in parts])


def _formula(weight: object) -> Weight:
    return _parsed(weight) if isinstance(weight, str) else read_weight(weight)


def _opposite(strength: object, mean: Array) -> Array:
    if (level := float(exact(strength, "strength"))) < 0:
        raise InputError(f"the strength cannot be negative, but it is {level:g}")
    return np.outer([1, -1], mean * np.sqrt(level / (mean.conj() @ mean).real))


def _padded(rows: Array, p: int) -> Array:
    if rows.ndim != 2 or not 0 < rows.shape[1] <= p:
        raise InputError(f"means needs a row of at most p = {p} numbers for each class, but has shape {rows.shape}")
    return np.pad(rows, [(0, 0), (0, p - rows.shape[1])])
