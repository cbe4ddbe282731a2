"""The extreme learning machine: a random hidden layer, and ridge regression on its outputs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve
from scipy.special import erf

from ..core.errors import InputError
from .arrays import real_array
from .discriminants import lower_factor
from .mixture import Array, count, samples

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": np.positive,
    "relu": lambda t: np.maximum(t, 0),
    "abs": np.abs,
    "erf": erf,
    "sign": np.sign,
    "cos": np.cos,
}


def elm_scores(
    points: ArrayLike,
    targets: ArrayLike,
    x: ArrayLike,
    neurons: int,
    activation: str | Callable[[Array], Array],
    ridge: float,
    rng: np.random.Generator,
    intercept: bool = False,
) -> tuple[Array, Array]:
    """The outputs on the training points and on x, for one draw of the standard normal weights W.

    With Z = activation(W X), the readout is (Z Z'/n + ridge I)^-1 Z y/n. Inputs are used as given, so scale them to
    norms of order 1. An intercept centres the features and the targets on the training set.
    """
    points, x = samples(points, x)
    y, n = real_array(targets, "targets"), len(points)
    if y.shape != (n,):
        raise InputError(f"targets must be one number for each of the {n} points, not of shape {y.shape}")
    if not 0 <= ridge < np.inf:
        raise InputError(f"ridge must be zero or positive, not {ridge}")
    if not callable(activation) and activation not in ACTIVATIONS:
        raise InputError(f"activation must be a function or one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    sigma = activation if callable(activation) else ACTIVATIONS[activation]
    weights = rng.standard_normal((points.shape[1], count(neurons, "neurons")))
    features = real_array(sigma(np.vstack([points, x]) @ weights), "the hidden layer")
    level = y.mean() if intercept else 0.0
    if intercept:
        features -= features[:n].mean(axis=0)
    Z, wide = features[:n], neurons >= n
    # Centred features leave the constant vector out of Z Z', and centred targets do not need it: fill that gap.
    gram = Z @ Z.T + intercept * np.mean(Z * Z) if wide else Z.T @ Z
    factor = lower_factor(gram, "the features' Gram matrix, which needs a ridge,", n * ridge), True
    readout = Z.T @ cho_solve(factor, y - level) if wide else cho_solve(factor, Z.T @ (y - level))
    outputs = features @ readout + level
    return outputs[:n], outputs[n:]
