"""Witnesses of the phase transitions: linear programs, and a Gibbs sampler for the Bayes rule."""

from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog, nnls

from ..core.errors import InputError, NotComputable
from ..core.parse import exact
from .arrays import Array, data_matrix, real_array, whole_number
from .sampling import Seed, generator

_INTERCEPT = 1e5  # The constant feature that leaves an intercept all but free, for points of unit size.


def _labels(given: ArrayLike, n: int, allowed: tuple[int, ...] = (1, -1)) -> Array:
    labels = real_array(given, "labels")
    if labels.shape != (n,) or not np.isin(labels, allowed).all():
        raise InputError(f"labels must be {n} numbers, one for each point, each of them in {allowed}")
    return labels


def _solved(cost: Array, **program: Any) -> Array | None:
    """The solution of a linear program, or None if it has none."""
    found = linprog(cost, **program, options={"presolve": False})
    if found.status not in (0, 2):
        raise NotComputable(f"the linear program was not solved: {found.message}")
    return None if found.status else np.asarray(found.x)


def is_separable(points: ArrayLike, labels: ArrayLike, intercept: bool = True, margin: object = 0) -> bool:
    """Whether some w and b give y (x'w + b) > `margin` |w| for each row x of `points`, with its label y of 1 or -1."""
    points, bar = data_matrix(points), float(exact(margin, "the margin"))
    y = _labels(labels, len(points))
    if bar < 0:
        raise InputError(f"the margin must be non-negative, not {margin}")
    if intercept and abs(y.sum()) == len(y):
        return True
    points = points - points.mean(axis=0) * bool(intercept)
    # Without a margin, the scale of a feature changes nothing.
    scale = np.sqrt(np.mean(points**2, axis=None if bar else 0))
    points = points / np.where(scale > 0, scale, 1)
    rows = y[:, None] * (np.column_stack([points, np.full(len(y), _INTERCEPT if bar else 1)]) if intercept else points)
    # The widest margin is the distance from 0 to the convex hull of the rows. Least squares finds its nearest point.
    weights, _ = nnls(np.vstack([rows.T, np.ones(len(y))]), np.eye(rows.shape[1] + 1)[-1], maxiter=30 * sum(rows.shape))
    nearest = weights @ rows / weights.sum()
    if bar:
        return bool(np.linalg.norm(nearest) * scale > bar)
    # That point is itself a separator unless it is 0. Only where rounding could hide which is a linear program needed.
    if np.linalg.norm(nearest) > 1e-9 and (rows @ nearest > 0).all():
        return True
    return bool(np.linalg.norm(nearest) > 1e-14) and in_half_space(rows)


def in_half_space(rows: Array) -> bool:
    """Gordan's alternative: either the rows lie in an open half-space, or a non-negative combination of them is 0. The
    greatest sum of such weights, each at most 1, is then 0 or at least 1."""
    equations = rows.T / np.maximum(np.linalg.norm(rows, axis=1), 1e-300)
    weights = _solved(-np.ones(len(rows)), A_eq=equations, b_eq=np.zeros(len(equations)), bounds=(0, 1))
    return weights is None or bool(weights.sum() < 0.5)


def separable_size(points: ArrayLike, labels: ArrayLike, intercept: bool = True, margin: object = 0) -> int:
    """The most rows, counted from the first, that `is_separable` accepts, which may be all of them.

    For rows in random order, the dimension over this number estimates the threshold.
    """
    points = data_matrix(points)
    y = _labels(labels, len(points))
    return bisect_left(range(1, len(y) + 1), True, key=lambda n: not is_separable(points[:n], y[:n], intercept, margin))


def basis_pursuit(matrix: ArrayLike, measurements: ArrayLike, nonnegative: bool = False) -> Array:
    """The w of least l1 norm with ``matrix @ w == measurements``, by a linear program."""
    A, y = data_matrix(matrix), real_array(measurements, "the measurements")
    if y.shape != (len(A),):
        raise InputError(f"there must be {len(A)} measurements, one for each row, but their shape is {y.shape}")
    unit, size = abs(A).max() or 1, abs(y).max() or 1
    signed = A if nonnegative else np.hstack([A, -A])
    parts = _solved(np.ones(signed.shape[1]), A_eq=signed / unit, b_eq=y / size)
    if parts is None:
        raise InputError(f"no {'non-negative ' * bool(nonnegative)}coefficients give these measurements")
    return (parts if nonnegative else np.subtract(*np.split(parts, 2))) * (size / unit)


def recovery_size(matrix: ArrayLike, coefficients: ArrayLike, nonnegative: bool = False) -> int:
    """The fewest rows of `matrix`, counted from the first, from which `basis_pursuit` recovers `coefficients`."""
    A, w = data_matrix(matrix), real_array(coefficients, "the coefficients")
    if w.shape != A.shape[1:] or (nonnegative and (w < 0).any()):
        raise InputError(f"there must be {A.shape[1]} {'non-negative ' * bool(nonnegative)}coefficients, one a column")
    # Recovery depends on the signs alone, and with these no small coefficient hides a failure.
    w = np.sign(w)

    def recovers(n: int) -> bool:
        return bool(abs((basis_pursuit(A[:n], A[:n] @ w, nonnegative) if n else 0) - w).max() < 1e-6)

    if (found := bisect_left(range(len(A) + 1), True, key=recovers)) > len(A):
        raise InputError(f"all {len(A)} rows do not recover these coefficients: give more rows")
    return found


def posterior_mean(
    points: ArrayLike, labels: ArrayLike, strength: object, sweeps: int = 200, seed: Seed = None
) -> Array:
    """The posterior mean of mu for rows x = y mu + z, by Gibbs sampling. A label that is not known is 0.

    The prior of mu is N(0, `strength` I/p). The Bayes rule for a new point x is the sign of x' times this mean. Without
    labels, mu and -mu are equally likely, and the chain stays with one of them.
    """
    points, variance = data_matrix(points), float(exact(strength, "the strength"))
    (n, p), rng = points.shape, generator(seed)
    y, sweeps = _labels(labels, n, (1, -1, 0)), whole_number(sweeps, "sweeps", least=2)
    if variance <= 0:
        raise InputError(f"the strength must be positive, not {strength}")
    precision, known, hidden = n + p / variance, y @ points, points[y == 0]
    centre, total = known / precision, np.zeros(p)
    for sweep in range(-(sweeps // 4), sweeps):
        expected = np.tanh(hidden @ (centre + rng.standard_normal(p) / np.sqrt(precision)))
        drawn = np.sign(expected - rng.uniform(-1, 1, len(hidden)))
        centre = (known + drawn @ hidden) / precision
        if sweep >= 0:
            total += known + expected @ hidden
    return total / (sweeps * precision)
