"""Gaussian classes like the sample's, on which the next terms of a formula can be computed."""

import numpy as np

from ...core.scalars import dot, tr
from ...simulate.mixture import Mixture
from .unbiased import UnbiasedEstimates, g, mu

_LEAST_VARIANCE = 1e-6


def similar_classes(estimates: UnbiasedEstimates, sizes: tuple[int, int]) -> Mixture:
    """Diagonal classes in the principal axes of the sample, with the unbiased |mu|^2, tr C^2 and tr dC^2.

    Sampling spreads the eigenvalues. So only the largest are kept, as many as tr C^2 asks for, and the others share
    what is left of each trace.
    """
    p, (levels, axes) = estimates.p, np.linalg.eigh(sum(estimates.covariances) / 2)
    levels, axes = levels[::-1][: p - 1], axes[:, ::-1][:, : p - 1]
    traces = np.array([np.trace(S) for S in estimates.covariances])
    sums, squares = (np.append(0, np.cumsum(levels**k)) for k in (1, 2))
    whole = squares + (traces.mean() - sums) ** 2 / (p - np.arange(len(sums)))
    kept = min(int(np.sum(whole < estimates(tr((g.C1 + g.C2) ** 2)) / 4)), len(levels))
    axes, rest = axes[:, :kept], p - kept

    own = np.array([np.vecdot(axes.T @ S, axes.T) for S in estimates.covariances])
    covariances = np.hstack([own, np.repeat((traces - own.sum(axis=1))[:, None] / rest, rest, axis=1)])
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
