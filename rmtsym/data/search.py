"""From data to classes: embed, fit the mixtures that could explain the embedding, choose one, and test it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from ..numeric.partitions import best_partition, rearranged, seeded
from .embedding import EmbeddedPoints, Embedding, embed, extend, spatial_median
from .mixture import SPHERICAL, TIED, ClassShape, Fit, fit_mixture, fit_single, radial_gain

_SPARE_AXES = 12  # Beyond the k - 1 of the classes: they pin the noise level, and hold a scatter's own large axes.
_PROMISED = 0.05  # how close an expected accuracy must be to the share of right labels
_SEARCHED = 8000  # Rows on which the candidates are compared. The winner is refined on all.


@dataclass(frozen=True)
class Candidate:
    """`evidence` is a likelihood ratio against one elliptical law, over its critical value: past 1 it passes.

    `accuracy` is what the model expects if it fits. `doubt` says why the search itself cannot vouch for that.
    """

    embedding: Embedding
    fit: Fit
    evidence: float
    accuracy: float
    doubt: str | None = None


def solve(data: np.ndarray, mass: np.ndarray, k: int, rng: np.random.Generator) -> Candidate:
    """Cluster distinct rows that are roughly centred."""
    n = len(data)
    embedding, everyone = embed(data, mass, _inverse_textures(data, mass), k - 1 + min(_SPARE_AXES, max(n // 20, 1)))
    if k == 1:
        return Candidate(embedding, fit_single(everyone, TIED), 0.0, 1.0)
    size = max(_SEARCHED, 50 * k)
    rows = np.sort(rng.choice(n, size, replace=False)) if n > size else slice(None)
    points = everyone.take(rows)
    null, round_null = fit_single(points, TIED), fit_single(points, SPHERICAL)
    starts = _starts(points, round_null.weights, k, rng)
    plain = _best_of(points, starts[:3], k, round_null, SPHERICAL)
    tied = _tied(plain, null, rng)
    evidence = _test(plain, tied, null)
    if embedding.spherical and plain.merit >= tied.merit:
        fit = _with_scales(plain)
        # Classes that overlap too much to pass the test still isolate eigenvalues. So would a factor in the noise.
        believed = evidence > 1 or embedding.isolated(k - 1) == k - 1
    else:
        if not embedding.spherical:
            starts = np.vstack([plain.posterior.argmax(axis=0), tied.posterior.argmax(axis=0), starts])
            classes, weights = _on_all_columns(data[rows], starts, plain, round_null)
            pulls = np.zeros((k, n))
            pulls[:, rows] = classes * weights
            embedding, everyone = extend(embedding, everyone, data, pulls)
            points = everyone.take(rows)
            plain, null = fit_mixture(points, classes, plain, SPHERICAL, steps=2), fit_single(points, TIED)
            tied = fit_mixture(points, tied.posterior, tied, TIED, steps=5)
        believed = evidence > 1
        fit = _for_any_scatter(plain, tied, null) if believed else plain
    accuracy, doubt = 1 - fit.error if believed else 1 / k, None
    # Classes that fail the test can still be labelled well, unless the spectrum ends at the edge.
    if not believed and not (embedding.unit and embedding.eigenvalues[0] <= embedding.edge(0)):
        doubt = "the data neither show the classes nor rule them out"
    elif believed and k > 2 and _merged(fit).merit >= fit.merit:
        doubt = f"{k - 1} clusters explain the data as well as {k}"
    elif (spread := 1.96 * np.sqrt(accuracy * (1 - accuracy) / n)) > _PROMISED:
        doubt = f"on {n} rows, chance alone moves the accuracy by {100 * spread:.1f} points"
    if n > size:
        fit = fit.mixture.explain(everyone)
        if fit.mixture.shape.spherical:
            fit = fit_mixture(everyone, fit.posterior, fit, fit.mixture.shape, steps=3)
    return Candidate(embedding, fit, evidence, accuracy, doubt)


def _inverse_textures(data: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Weights 1/tau_i, which give every point the same noise and the class means the least.

    The sample mean would follow the outliers, so lengths are taken from the spatial median. In low dimension a point
    can lie near it by chance, hence the floor.
    """
    centred = data - spatial_median(data, mass)
    squares = np.vecdot(centred, centred)
    return data.shape[1] / (squares + np.median(squares) / data.shape[1])


def _starts(points: EmbeddedPoints, weights: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Partitions by k-means, the best of each kind first. Without weights it finds small classes that lie far out."""
    weights = weights * points.mass
    kinds = [(points.z, weights, 10), (points.leading(k - 1).z, weights, 3), (points.z, points.mass, 3)]
    found = [best_partition(z, w, k, seeded(z, w, k, count, rng)) for z, w, count in kinds]
    found[0][0] = rearranged(points.z, weights, k, found[0][0])
    return np.vstack([*(labels[0] for labels in found), found[0][1::2]])


def _on_all_columns(data: np.ndarray, starts: np.ndarray, plain: Fit, null: Fit) -> tuple[np.ndarray, np.ndarray]:
    """A wide bulk can bury the axes of the classes. k-means on all the columns still finds them.

    Weights fitted to a partition favour it, and would split a tight class. They are worth that risk only if the
    textures span orders of magnitude.
    """
    k, (low, high) = len(plain.posterior), np.quantile(plain.points.textures, [0.1, 0.9])
    weights = (plain if high > 15 * low else null).weights * plain.points.mass
    return _indicators(best_partition(data, weights, k, starts, left_out=True)[0], k), weights


def _best_of(points: EmbeddedPoints, starts: np.ndarray, k: int, guide: Fit, shape: ClassShape) -> Fit:
    trials = (fit_mixture(points, _indicators(labels, k), guide, shape, steps=3) for labels in starts)
    best = max(trials, key=lambda fit: fit.likelihood)
    return fit_mixture(points, best.posterior, best, shape)


def _tied(plain: Fit, null: Fit, rng: np.random.Generator) -> Fit:
    """The mixture with a free scatter. k-means follows long axes, so look again with all axes made equal."""
    points, k = plain.points, len(plain.posterior)
    tied = fit_mixture(points, plain.posterior, plain, TIED, steps=30)
    if tied.merit <= plain.merit:
        return tied
    whitened, weights = points.z / np.sqrt(np.diag(null.mixture.scatter)), null.weights * points.mass
    found = best_partition(whitened, weights, k, seeded(whitened, weights, k, 4 + 40 // k, rng))
    rival = _best_of(points, found[:3], k, null, TIED)
    return rival if _decisive(rival, tied, null) else tied


def _for_any_scatter(plain: Fit, tied: Fit, null: Fit) -> Fit:
    """The fit to use when the noise is not round.

    Real classes are not Gaussian, and EM run to the end drifts towards their shape (the slant of a handwritten digit)
    for a small gain in likelihood. Three steps tilt the boundaries; more are taken only for a decisive gain.
    """
    fit = fit_mixture(plain.points, plain.posterior, plain, TIED, steps=2)
    if _decisive(tied, fit, null):
        fit = tied
    if not fit.points.textures.any():
        fit = _with_scales(fit)
    return fit


def _merged(fit: Fit) -> Fit:
    """With one cluster for the two that share the most points."""
    shared = fit.posterior @ fit.posterior.T
    shared /= np.sqrt(np.outer(np.diag(shared), np.diag(shared))) + 1e-300
    kept, freed = np.unravel_index((shared - 2 * np.eye(len(shared))).argmax(), shared.shape)
    posterior = fit.posterior.copy()
    posterior[kept] += posterior[freed]
    return fit_mixture(fit.points, np.delete(posterior, freed, axis=0), fit, fit.mixture.shape, steps=20)


def _decisive(rival: Fit, standing: Fit, null: Fit) -> bool:
    return _evidence(rival, null) > 1 + 2 * _evidence(standing, null)


def _with_scales(fit: Fit) -> Fit:
    shape = fit.mixture.shape._replace(scaled=True)
    return max(fit, fit_mixture(fit.points, fit.posterior, fit, shape, steps=20), key=lambda each: each.merit)


def _test(plain: Fit, tied: Fit, null: Fit) -> float:
    """The evidence on all the axes, or on the k - 1 leading ones, where weak classes have less to overcome.

    A mixture could pass for classes by mending the law of the radius, so what the null gains that way is allowed for.
    On one axis two equal classes are themselves such a law, and only heavy tails are.
    """

    def allowance(single: Fit, wide: bool) -> float:
        return radial_gain(single) if wide or single.mixture.degrees < 10 else 0.0

    points = plain.points.leading(len(plain.posterior) - 1)
    leading, leading_null = fit_mixture(points, plain.posterior, plain, TIED, steps=20), fit_single(points, TIED)
    whole = allowance(null, len(null.mixture.scatter) > 1)
    return max(
        _evidence(tied, null, whole), _evidence(leading, leading_null, max(whole, allowance(leading_null, False)))
    )


def _evidence(fit: Fit, null: Fit, allowance: float = 0.0) -> float:
    """Under one elliptical law the eigenvectors are Gaussian given the textures, whatever the scatter.

    A mixture's ratio is not chi-square, since the classes' direction is free under the null. Twice the degrees of
    freedom, at level 0.001, leaves room for that and for the other tests of a fit.
    """
    extra = fit.mixture.parameters - null.mixture.parameters
    return max(2 * (fit.likelihood - null.likelihood - allowance), 0) / float(chdtri(2 * extra, 0.001))


def _indicators(labels: np.ndarray, k: int) -> np.ndarray:
    return (labels == np.arange(k)[:, None]).astype(float)
