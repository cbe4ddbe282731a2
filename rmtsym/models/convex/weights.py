"""The weights' side: w is the minimiser of w'Aw/2 - w'(v + noise) + the penalty, given the samples' four means.

A sums the classes' covariances with the weights theta, the noise's covariance does so with gamma/n, and v sums their
directions with the pulls. Each of these comes multiplied by its class's share.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.laws import NORMAL
from ...core.teacher import Teacher, moment
from ...numeric.convex.panels import normal_cdf, normal_pdf
from ...numeric.digits import Effort, check_dense
from .noise import law_rule
from .samples import Columns

_BLOCK = 1 << 19  # rows times coordinates


class Forces(NamedTuple):
    """A row for each point of the parameters. The first three have a column for each class, and the rest one."""

    pull: Any
    gamma: Any
    theta: Any
    ridge: Any
    lasso: Any
    ratio: Any


class Response(NamedTuple):
    """m, s^2 and kappa by class; then |w|^2, the share of w that is not 0, and the score of the centre of the data."""

    m: Any
    variance: Any
    kappa: Any
    norm2: Any
    active: Any
    centre: Any


class Weights(Protocol):
    def __call__(self, rows: Any, forces: Forces, effort: Effort) -> Response: ...


def _thresholded(field: Any, noise: Any, lasso: Any, numbers: Arithmetic) -> Any:
    """Of u = soft(field + noise z, lasso): the chance that it is not 0, its mean, and its mean square distance from
    field - gap, as a function of the gap. `noise` is a variance."""
    if not lasso.any():
        return 1, field, lambda gap: gap * gap + noise
    deviation = numbers.sqrt(noise)
    up, down = (field - lasso) / deviation, (-field - lasso) / deviation
    above, below = normal_cdf(numbers, up), normal_cdf(numbers, down)
    high, low = deviation * normal_pdf(numbers, up), deviation * normal_pdf(numbers, down)
    idle = normal_cdf(numbers, -np.maximum(up, down)) - np.minimum(above, below)

    def distance(gap: Any) -> Any:
        target, over, under = field - gap, gap - lasso, gap + lasso
        sides = (over * over + noise) * above + (over - target) * high + (under * under + noise) * below
        return sides - (under - target) * low + target * target * idle

    return above + below, (field - lasso) * above + (field + lasso) * below + high - low, distance


class Diagonal:
    """A mixture whose covariances are diagonal. Coordinates that are alike are counted once."""

    def __init__(self, means: Any, variances: Any, sizes: Sequence[int], is_centred: bool) -> None:
        self._table, self._counts = np.unique(np.vstack([means, variances]), axis=1, return_counts=True)
        self._sizes, self._is_centred, self._read = sizes, is_centred, dict[Arithmetic, Any]()

    def __call__(self, rows: Any, forces: Forces, effort: Effort) -> Response:
        length = max(_BLOCK // len(self._counts), 1)
        blocks = (Forces(*(each[k : k + length] for each in forces)) for k in range(0, len(rows), length))
        return Response(*map(np.concatenate, zip(*(self._on(each, effort.numbers) for each in blocks), strict=True)))

    def _on(self, forces: Forces, numbers: Arithmetic) -> Response:
        """In units in which a coordinate of w is of order 1."""
        if numbers not in self._read:
            means, variances = np.split(numbers.read(self._table), 2)
            p = numbers.convert(int(self._counts.sum()))
            means, centre = centred(means * numbers.sqrt(p), self._sizes, self._is_centred)
            self._read[numbers] = means, centre, variances, self._counts.astype(numbers.dtype) / p
        means, centre, variances, mass = self._read[numbers]
        field, stiffness = forces.pull @ means, forces.ridge + forces.theta @ variances
        active, mean, distance = _thresholded(field, forces.ratio * forces.gamma @ variances, forces.lasso, numbers)
        mean, square = mass * mean / stiffness, mass * distance(field) / stiffness**2
        kappa = forces.ratio * (mass * active / stiffness) @ variances.T
        return Response(
            mean @ means.T, square @ variances.T, kappa, square.sum(1), (0 * field + active) @ mass, mean @ centre
        )


def centred(means: Any, sizes: Sequence[int], is_centred: bool) -> tuple[Any, Any]:
    """An intercept absorbs a common shift of the means, which would only cost digits."""
    centre = np.array(sizes, means.dtype) @ means / sum(sizes) * int(is_centred)
    return means - centre, centre


class Dense:
    """A mixture with any covariances, under a ridge."""

    def __init__(self, means: Any, covariances: Sequence[Any], sizes: Sequence[int], is_centred: bool) -> None:
        self._given, self._sizes, self._is_centred = [means, *covariances], sizes, is_centred
        self._read: dict[Arithmetic, Any] = {}
        self._inverses: dict[tuple[Any, ...], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_read": {}, "_inverses": {}}

    def __call__(self, rows: Any, forces: Forces, effort: Effort) -> Response:
        numbers, found = effort.numbers, []
        if numbers not in self._read:
            if numbers is not DOUBLES:
                check_dense(self._given[1:])
            means, *covariances = map(numbers.read, self._given)
            self._read[numbers] = *centred(means, self._sizes, self._is_centred), covariances
        means, centre, covariances = self._read[numbers]
        for pull, gamma, theta, (ridge,), _, (ratio,) in zip(*forces, strict=True):
            fields, traces, pairs, squares = self._resolvent(numbers, ridge, theta)
            w, share = fields @ pull, ratio / len(centre)
            variance = np.array([w @ (C @ w if C.ndim == 2 else C * w) for C in covariances]) + share * pairs @ gamma
            found.append((means @ w, variance, share * traces, w @ w + share * squares @ gamma, 1, centre @ w))
        return Response(*map(np.array, zip(*found, strict=True)))

    def _resolvent(self, numbers: Arithmetic, ridge: Any, theta: Any) -> Any:
        """With R = (ridge + A)^-1: R times each mean, tr C_a R, tr C_a R C_b R and tr C_a R^2."""
        if (key := (numbers, ridge, *theta)) not in self._inverses:
            means, _, covariances = self._read[numbers]
            whole: Any = sum(
                share * (C if C.ndim == 2 else np.diag(C)) for share, C in zip(theta, covariances, strict=True)
            )
            R = numbers.inverse(whole + ridge * np.eye(len(whole), dtype=int))
            products = [numbers.product(R, C) if C.ndim == 2 else R * C for C in covariances]
            pairs = np.array([[(first * second.T).sum() for second in products] for first in products])
            traces, squares = (
                np.array(each) for each in zip(*((P.trace(), (P * R).sum()) for P in products), strict=True)
            )
            self._inverses = dict(list(self._inverses.items())[-200:]) | {key: (R @ means.T, traces, pairs, squares)}
        return self._inverses[key]


def common_axes(means: Any, covariances: Sequence[Any]) -> tuple[Any, Any] | None:
    """The means and the variances along axes that make every covariance diagonal, in doubles, if there are any."""
    full = [C if C.ndim == 2 else np.diag(C) for C in covariances]
    probe = np.cos(np.arange(len(full[0])) ** 2)
    mixed = sum(C / abs(C).max() * 0.6180339887**k for k, C in enumerate(full))
    if any(abs(C @ (mixed @ probe) - mixed @ (C @ probe)).max() > 1e-10 * abs(C @ (mixed @ probe)).max() for C in full):
        return None
    axes = np.linalg.eigh(mixed)[1]
    turned = [axes.T @ C @ axes for C in full]
    is_diagonal = all(abs(C - np.diag(np.diag(C))).max() < 1e-13 * abs(C).max() for C in turned)
    return (means @ axes, np.array([np.diag(C) for C in turned])) if is_diagonal else None


class Taught:
    """A teacher's coordinates: a variance and a coefficient each, independent, and scaled to a signal of 1."""

    def __init__(self, teacher: Teacher, columns: Columns, has_lasso: bool) -> None:
        self._teacher, self._columns, self._has_lasso = teacher, columns, has_lasso
        self._law = teacher.coefficients if teacher.coefficients is not None and teacher.signal != 0 else NORMAL
        self._unit = 1 / sp.sqrt(moment(self._law, 2) * moment(teacher.covariance, 1))
        self._ridge_unit = 1 / moment(teacher.covariance, 1)

    def __call__(self, rows: Any, forces: Forces, effort: Effort) -> Response:
        numbers, is_regression = effort.numbers, self._teacher.link == "linear"
        pull, gamma, theta, ridge, lasso, ratio = (each[..., None] for each in forces)
        length = numbers.sqrt(self._columns("signal", rows, numbers))[:, None, None]
        spectrum = law_rule(self._teacher.covariance, effort, 1)
        variance, mass = spectrum.points[:, None], spectrum.weights[:, None]
        pull = (theta * length if is_regression else pull) * variance
        coefficient = numbers.sqrt(numbers.convert(self._ridge_unit))  # a ridge sees their mean square alone
        if self._has_lasso:
            unit = numbers.convert(self._unit)
            breaks = (lasso / np.maximum(abs(pull), 1e-100) / unit * np.array([-1, 1])).reshape(-1, 2)
            found = law_rule(self._law, effort, 2, breaks)
            points, weights = (
                x.reshape(*pull.shape[:2], -1) if x.ndim > 1 else x for x in (found.points, found.weights)
            )
            coefficient, mass = unit * points, mass * weights
        field, stiffness = pull * coefficient, ridge + theta * variance
        active, mean, distance = _thresholded(field, ratio * gamma * variance, lasso, numbers)

        def total(values: Any) -> Any:
            return (mass * values).sum(axis=2).sum(axis=1, keepdims=True)

        m = total(variance * coefficient * mean / stiffness)
        # s^2 is a distance from the teacher's own direction. As a difference of squares it would cancel.
        gap = -ridge * length * coefficient if is_regression else field - m[..., None] * coefficient * stiffness
        spread, norm2 = total(variance * distance(gap) / stiffness**2), total(distance(field) / stiffness**2)
        kappa = total(ratio * variance * active / stiffness)
        return Response(m, spread, kappa, norm2[:, 0], total(active + 0 * field)[:, 0], 0 * m[:, 0])
