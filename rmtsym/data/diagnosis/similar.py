"""Gaussian classes like the sample's, on which the next terms of a formula can be computed."""

from collections.abc import Sequence

import numpy as np

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.scalars import dot, tr
from ...models.next_term.rule import ERROR
from ...numeric.orthants.law import from_pairs
from ...simulate.mixture import Mixture
from .pairs import PairEstimates
from .unbiased import UnbiasedEstimates, g, mu

_LEAST_VARIANCE = 1e-6


def similar_classes(estimates: UnbiasedEstimates, sizes: Sequence[int]) -> Mixture:
    """Diagonal classes in the principal axes of the sample, with the unbiased |mu|^2, tr C^2 and tr dC^2."""
    axes, covariances, kept = _in_axes(estimates.covariances, estimates.p, estimates(tr((g.C1 + g.C2) ** 2)) / 4)
    p, axes, own, rest = estimates.p, axes[:, :kept], covariances[:, :kept], estimates.p - kept
    # What the axes do not show of tr dC^2 is spread over the other directions, with no trace.
    missing = max(estimates(tr((g.C1 - g.C2) ** 2)) - np.sum(np.diff(covariances, axis=0) ** 2), 0)
    pattern = covariances.min(axis=0) * (-1) ** np.arange(p) * (np.arange(p) >= kept + rest % 2)
    change = pattern * min(np.sqrt(missing / (pattern @ pattern or 1)) / 2, 1)
    covariances = np.maximum(covariances + np.outer([1, -1], change), _LEAST_VARIANCE)

    gap2 = estimates(dot(mu, mu), clip=True)
    along = np.maximum((estimates.gap @ axes) ** 2 - (1 / np.array(estimates.sizes)) @ own, 0)
    along *= min(gap2 / (along.sum() or 1), 1)
    gap = np.sqrt(np.append(along, np.full(rest, max(gap2 - along.sum(), 0) / rest)))
    return Mixture((gap, 0 * gap), list(covariances), sizes)


def many_similar_classes(pairs: PairEstimates, sizes: Sequence[int]) -> Mixture:
    """The same for any number of classes, with the nearest distances to the unbiased ones that classes can have."""
    p, k, products = pairs.p, len(sizes), pairs.products()
    axes, covariances, kept = _in_axes([each.covariance for each in pairs.moments], p, products.mean())
    missing = np.diag(products)[:, None] + np.diag(products) - 2 * products
    missing -= np.sum((covariances[:, None] - covariances) ** 2, axis=2)
    # Cosines are orthonormal and have no trace. They carry what the axes do not show of each tr dC^2.
    rest = p - kept
    cosines = np.cos(np.pi * np.outer(np.arange(1, k + 1), np.arange(rest) + 0.5) / rest) * np.sqrt(2 / rest)
    covariances[:, kept:] += _root(from_pairs(missing)) @ cosines * (rest > k)

    means = np.array([each.mean for each in pairs.moments]) @ axes
    left, singular, right = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    shrunk = _root(from_pairs(pairs.gaps())) @ (left * (singular > 1e-9 * singular[0])) @ right
    means = np.pad(shrunk, [(0, 0), (0, p - shrunk.shape[1])])
    return Mixture(means, list(np.maximum(covariances, _LEAST_VARIANCE)), sizes)


def require_gaussian_products(classes: Mixture, a: int, margin: float) -> None:
    """The score of the nearest centroid is a product of two Gaussian vectors, which is Gaussian only if many directions
    share it. This is the first term of Edgeworth's series for its error on class `a` of two."""
    noise, C = sum(C / size for C, size in zip(classes.covariances, classes.sizes, strict=True)), classes.covariances[a]
    parts, along = C * noise, C * np.subtract(*classes.means) ** 2
    kurtosis = 6 * parts @ (parts + 2 * along) / (parts.sum() + along.sum()) ** 2
    if abs(np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi) * (margin**3 - 3 * margin) * kurtosis / 24) > ERROR:
        raise NotComputable("a few directions hold so much of the variance that its score is not Gaussian")


def _in_axes(covariances: Sequence[np.ndarray], p: int, square: float) -> tuple[np.ndarray, np.ndarray, int]:
    """The principal axes, each class's variances along them, and how many of those are its own.

    Sampling spreads the eigenvalues. So only the largest are kept, as many as the `square` tr C^2 asks for, and the
    others share what is left of each trace.
    """
    levels, axes = DOUBLES.eigh(sum(covariances) / len(covariances))
    levels, traces = levels[: p - 1], np.array([np.trace(S) for S in covariances])
    sums, squares = (np.append(0, np.cumsum(levels**k)) for k in (1, 2))
    whole = squares + (traces.mean() - sums) ** 2 / (p - np.arange(len(sums)))
    kept = min(int(np.sum(whole < square)), len(levels))
    own = np.array([np.vecdot(axes[:, :kept].T @ S, axes[:, :kept].T) for S in covariances])
    return axes, np.hstack([own, np.repeat((traces - own.sum(axis=1))[:, None] / (p - kept), p - kept, axis=1)]), kept


def _root(gram: np.ndarray) -> np.ndarray:
    """Of the nearest positive semi-definite matrix."""
    values, vectors = np.linalg.eigh(gram)
    return np.asarray((vectors * np.sqrt(values.clip(0))) @ vectors.T)
