"""The extreme learning machine: a random hidden layer, and ridge regression on its outputs."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..core.activation_values import on_arrays, own_activation
from ..core.classes import require_two_classes
from ..core.errors import InputError
from ..core.memory import check_size
from ..core.threads import threads_for
from .arrays import Array, check_ridge, real_array, samples, whole_number
from .discriminants import cholesky_solve, lower_factor
from .mixture import Mixture
from .variates import normals


def elm_scores(
    points: ArrayLike,
    targets: ArrayLike,
    x: ArrayLike,
    neurons: int | ArrayLike,
    activation: str | Callable[[Array], Array],
    ridge: float,
    rng: np.random.Generator,
    intercept: bool = False,
) -> tuple[Array, Array]:
    """The outputs on the training points and on x, for one draw of the standard normal weights W.

    With Z = activation(W X), the readout is (Z Z'/n + ridge I)^-1 Z y/n. Inputs are used as given, so scale them to
    norms of order 1. An intercept centres the features and the targets on the training set. In place of their number,
    `neurons` may be W itself, with a row for each. The `activation` is a name, a formula in t, or a NumPy function.
    """
    points, x = samples(points, x)
    y, n = real_array(targets, "targets"), len(points)
    if y.shape != (n,):
        raise InputError(f"targets must be one number for each of the {n} points, not of shape {y.shape}")
    check_ridge(ridge)
    sigma = activation if callable(activation) else _named(str(activation))
    weights = _weights(neurons, points.shape[1], rng)
    check_size((n + len(x)) * len(weights))
    Z, new = (real_array(sigma(inputs @ weights.T), "the hidden layer") for inputs in (points, x))
    level, centre = (y.mean(), Z.mean(axis=0)) if intercept else (0.0, np.zeros(len(weights)))
    Z, wide = Z - centre if intercept else Z, len(weights) >= n
    with threads_for(min(Z.shape)):
        # Centred features leave the constant vector out of Z Z', and centred targets do not need it: fill that gap.
        gram = Z @ Z.T if wide else Z.T @ Z
        if wide and intercept:
            gram += gram.trace() / Z.size
        factor = lower_factor(gram, "the features' Gram matrix, which needs a ridge,", n * ridge)
        readout = Z.T @ cholesky_solve(factor, y - level) if wide else cholesky_solve(factor, Z.T @ (y - level))
        return Z @ readout + level, new @ readout + (level - centre @ readout)


def sample_elm(
    classes: Mixture,
    neurons: int | ArrayLike,
    activation: str | Callable[[Array], Array],
    ridge: float,
    rng: np.random.Generator,
    intercept: bool = False,
    tests: int = 100,
    paired: bool = False,
) -> Array:
    """The outputs of one machine, trained with the labels 1 and -1, on new points: one row for each class.

    The inputs are divided by sqrt(p). With `paired`, the new points of both classes are made from the same noise. Each
    row keeps its law, and the mean of the two errors varies less, since the points of a pair seldom both err.
    """
    require_two_classes(len(classes.sizes), "the extreme learning machine")
    points, start = np.concatenate(classes.training(rng)), rng.bit_generator.state
    first = classes.draw(1, tests, rng)
    if paired:
        rng.bit_generator.state = start
    new = np.concatenate([first, classes.draw(2, tests, rng)])
    points *= classes.p**-0.5
    new *= classes.p**-0.5
    labels = np.repeat([1, -1], classes.sizes)
    return elm_scores(points, labels, new, neurons, activation, ridge, rng, intercept)[1].reshape(2, -1)


@lru_cache(maxsize=64)
def _named(activation: str) -> Callable[[Array], Array]:
    return on_arrays(own_activation(activation))


def _weights(neurons: int | ArrayLike, p: int, rng: np.random.Generator) -> Array:
    if np.isscalar(neurons):
        return normals((whole_number(neurons, "neurons"), p), rng)
    weights = real_array(neurons, "the weights")
    if weights.ndim != 2 or weights.shape[1] != p or not len(weights):
        raise InputError(f"the weights need a row of {p} numbers for each neuron, not the shape {weights.shape}")
    return weights
