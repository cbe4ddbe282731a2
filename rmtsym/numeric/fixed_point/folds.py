"""Folds of a curve of roots x(z): there two roots meet, and z is stationary along the curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arithmetic import Arithmetic
from .newton import Linearised, newton
from .paths import PathPoints


@dataclass
class Folds(PathPoints):
    """One fold in each row. `move` is a change of x along the curve, over which that bends little."""

    move: Any


def sizes_of(x: Any, move: Any) -> Any:
    """The scale of each unknown. One that is 0, but for rounding, must not seem to move much."""
    return abs(x) + abs(move) + abs(move).max(axis=1, keepdims=True) / 10**6


def folds(linearised: Linearised, guess: Folds, numbers: Arithmetic) -> Folds:
    """The folds next to `guess`; NaN where there is none. `linearised` takes rows (x, z), and has a column for z.

    The tangent t is scaled so that ``normal @ t = 1``, and Newton's method solves the equations together with t_z = 0.
    Second derivatives are symmetric, so the gradient of t_z needs only the change of the Jacobian along t.
    """
    epsilon, sizes = numbers.epsilon, sizes_of(guess.x, guess.move)
    normal = normal_at(guess)
    # The error of this difference, times the last step, is a rounding error. It must also change x, however small t is.
    lengths = (epsilon * (10**6 + 1 / (abs(guess.move) / sizes).max(axis=1))) ** 0.5
    bends = 0 * abs(guess.z)

    def extended(rows: Any, point: Any) -> tuple[Any, Any]:
        residual, slopes = linearised(rows, point)
        tangent, left = _null_vectors(slopes, normal[rows], numbers)
        change = linearised(rows, point + lengths[rows, None] * tangent)[1] - slopes
        gradient = -(left[:, None, :-1] @ change) / lengths[rows, None, None]
        bends[rows] = abs((gradient[:, 0] * tangent).sum(axis=1))
        return np.column_stack([residual, tangent[:, -1]]), np.concatenate([slopes, gradient], axis=1)

    def settled(rows: Any, point: Any, step: Any, last: Any) -> Any:
        scales = np.column_stack([sizes[rows], abs(point[:, -1]) + bends[rows]])
        size, earlier = (abs(step) / scales).max(axis=1), (last / scales).max(axis=1)
        # Where the equations cancel, the steps stall. That will do if what is left of the way does not show in z.
        is_flat = bends[rows] * abs((normal[rows] * step).sum(axis=1)) ** 2 <= epsilon * scales[:, -1]
        return (size <= epsilon**0.5 / 1000) | ((size >= 0.9 * earlier) & (size <= epsilon**0.3) & is_flat)

    found = newton(extended, np.column_stack([guess.x, guess.z]), numbers, settled=settled).x
    return Folds(found[:, -1], found[:, :-1], guess.move)


def bending(linearised: Linearised, found: Folds, numbers: Arithmetic) -> tuple[Any, Any]:
    """The tangent to x at each fold, and the second derivative of z along it."""
    rows, point = np.arange(len(found.z)), np.column_stack([found.x, found.z])
    tangent, left = _null_vectors(linearised(rows, point)[1], normal_at(found), numbers)
    length = numbers.epsilon ** (1 / 3) / (abs(found.move) / sizes_of(found.x, found.move)).max(axis=1) / 10
    after, before = (linearised(rows, point + sign * length[:, None] * tangent)[1] for sign in (1, -1))
    return tangent[:, :-1], -(left[:, None, :-1] @ (after - before) @ tangent[..., None])[:, 0, 0] / (2 * length)


def normal_at(fold: Folds) -> Any:
    """Rows (v, 0), for the coordinate v'x that changes by 1 along the fold's `move`."""
    normal = np.conj(fold.move) / sizes_of(fold.x, fold.move) ** 2
    return np.column_stack([normal / (normal * fold.move).sum(axis=1, keepdims=True), 0 * fold.z])


def _null_vectors(slopes: Any, normal: Any, numbers: Arithmetic) -> tuple[Any, Any]:
    """The tangent with ``normal @ t = 1``, and the combination of the equations that gives the change of z."""
    bordered = np.concatenate([slopes, normal[:, None]], axis=1)
    unit = np.eye(normal.shape[1], dtype=int)[None, :, -1:].repeat(len(normal), axis=0)
    return numbers.solve(bordered, unit)[..., 0], numbers.solve(bordered.mT, unit)[..., 0]


def with_one_held(linearised: Linearised, guess: Any, index: int, numbers: Arithmetic) -> Any:
    """The points (x, z) of the curve that share one coordinate with `guess`. Next to a fold, z cannot serve as that."""

    def whole(rows: Any, rest: Any) -> Any:
        return np.column_stack([rest[:, :index], guess[rows, index], rest[:, index:]])

    def reduced(rows: Any, rest: Any) -> tuple[Any, Any]:
        residual, slopes = linearised(rows, whole(rows, rest))
        return residual, np.delete(slopes, index, axis=2)

    return whole(slice(None), newton(reduced, np.delete(guess, index, axis=1), numbers).x)
