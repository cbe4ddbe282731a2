"""A convex estimator fitted to drawn data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..core.errors import InputError
from ..core.losses import ConvexObjective, t
from ..core.parse import shorten
from ..core.results import Part, Result
from ..core.teacher import Teacher
from .arrays import Array, whole_number
from .minimiser import compiled_loss, minimise
from .sampling import Seed, generator, sample
from .variates import normals

_TEST_POINTS = 4000
_ZERO = 1e-7  # a weight below this share of the typical one is 0


@dataclass(frozen=True, eq=False, repr=False)
class ConvexFit(Result):
    """The training `data` (a point in each row), their `targets` and their `margins` or residuals under the fit.

    The other names are those of a prediction. Those that do not apply are NaN.
    """

    data: Array
    targets: Array
    weights: Array
    intercept: float
    margins: Array
    training_loss: float
    error: float = math.nan
    errors: tuple[float, ...] = ()
    bias: float = math.nan
    squared_error: float = math.nan

    @property
    def norm2(self) -> float:
        return float(self.weights @ self.weights)

    @property
    def active(self) -> float:
        return float(np.mean(self.weights != 0))

    @property
    def training_error(self) -> float:
        return float(np.mean(self.margins < 0)) if self.errors else math.nan

    def parts(self) -> Iterable[Part]:
        name, value = ("error", self.error) if self.errors else ("squared error", self.squared_error)
        (n, p), loss = self.data.shape, self.training_loss
        return [f"Fit to {n} points in dimension {p}: {name} {value:.4g}, training loss {loss:.4g}"]


def sample_convex(
    estimator: object,
    data: Any,
    p: int | None = None,
    seed: Seed = None,
    *,
    labels: Sequence[int] | None = None,
    texture: object = None,
    ratio: object = None,
    values: Mapping[Any, Any] | None = None,
) -> ConvexFit:
    """Draw a training set from a `Mixture`, or from a `Teacher` in dimension `p`, and fit the estimator to it.

    The other arguments are those of ``estimator.predict``, with single numbers.
    """
    if not isinstance(estimator, ConvexObjective):
        raise InputError(
            f"the estimator must be an rs.ConvexClassifier or rs.ConvexRegression, not {shorten(estimator)}"
        )
    signs, given = estimator.labels_for(data, labels, texture), estimator.parameters(data, ratio, values)
    if others := [name.split()[-1] for name, value in given.items() if not getattr(value, "is_number", False)]:
        raise InputError(f"one draw takes a single number for {', '.join(others)}")
    if isinstance(data, Teacher):
        return _on_teacher(estimator, data, whole_number(p, "the dimension p"), given, generator(seed))
    if p not in (None, data.p):
        raise InputError(f"the mixture has the dimension {data.p}, not {p}")
    return _on_mixture(estimator, data, signs, texture, given, generator(seed))


def _fit(estimator: ConvexObjective, x: Array, y: Array, given: Mapping[str, Any]) -> ConvexFit:
    named = {symbol: given[f"loss {symbol.name}"] for symbol in estimator.loss.free_symbols - {t}}
    loss, (n, p) = compiled_loss(estimator.loss.xreplace(named)), x.shape
    design = np.hstack([x, np.ones((n, int(estimator.intercept)))])
    rows, shift = (-design, y) if estimator.is_regression else (design * y[:, None], np.zeros(n))
    penalised = np.arange(design.shape[1]) < p
    found = minimise(
        loss, rows, shift, float(given["ridge"]) * penalised, float(given["lasso"]) / math.sqrt(p) * penalised
    )
    if given["lasso"]:
        found[penalised & (abs(found) < _ZERO * (abs(found).max() + 1 / math.sqrt(p)))] = 0
    margins = shift + rows @ found
    return ConvexFit(x, y, found[:p], float(found[p:].sum()), margins, float(loss.value(margins).mean()))


def _on_mixture(
    estimator: ConvexObjective, classes: Any, signs: Sequence[int], texture: object, given: Mapping[str, Any], rng: Any
) -> ConvexFit:
    def draw(a: int, size: int) -> Array:
        points = classes.draw(a + 1, size, rng)
        if texture is None:
            return np.asarray(points)
        return np.asarray(classes.means[a] + np.sqrt(sample(texture, size, rng))[:, None] * (points - classes.means[a]))

    shares = np.array(classes.sizes) / sum(classes.sizes)
    sizes = np.maximum(np.rint(shares * classes.p / float(given["ratio"])), 1).astype(int).tolist()
    fit = _fit(
        estimator, np.vstack([*map(draw, range(len(sizes)), sizes)]), np.repeat(signs, sizes).astype(float), given
    )
    w, errors = fit.weights, []
    scales = 1 if texture is None else np.sqrt(sample(texture, _TEST_POINTS, rng, stratified=True))
    for a, (sign, mean, root) in enumerate(zip(signs, classes.means, classes.roots, strict=True)):
        if classes.is_gaussian:
            deviation = np.linalg.norm(root @ w if root.ndim == 2 else root * w) + 1e-300
            errors.append(float(np.mean(ndtr(-sign * (mean @ w + fit.intercept) / deviation / scales))))
        else:
            errors.append(float(np.mean(sign * (draw(a, _TEST_POINTS) @ w + fit.intercept) < 0)))
    return replace(fit, error=float(shares @ errors), errors=tuple(errors))


def _on_teacher(estimator: ConvexObjective, teacher: Teacher, p: int, given: Mapping[str, Any], rng: Any) -> ConvexFit:
    def targets(scores: Array) -> Array:
        noise = (
            rng.logistic(size=len(scores))
            if teacher.link == "logistic"
            else sample(teacher.noise, len(scores), rng, signed=True)
        )
        y = scores + float(given["offset"]) + noise
        return y if teacher.link == "linear" else np.where(y > 0, 1.0, -1.0)

    def points(count: int, width: int) -> Array:
        return np.asarray(normals((count, width), rng) * np.sqrt(sample(teacher.texture, count, rng))[:, None])

    roots, signal = np.sqrt(sample(teacher.covariance, p, rng, stratified=True)), float(given["signal"])
    if teacher.coefficients is None:
        w0 = normals((p,), rng)
        w0 *= math.sqrt(signal) / np.linalg.norm(roots * w0)
    else:
        w0 = sample(teacher.coefficients, p, rng, stratified=True, signed=True) / math.sqrt(p)
    x = points(max(round(p / float(given["ratio"])), 1), p) * roots
    fit = _fit(estimator, x, targets(x @ w0), given)
    truth, found = roots * w0, roots * fit.weights
    bias = float(found @ truth / (truth @ truth)) if truth.any() else math.nan
    fit = replace(fit, bias=bias, squared_error=float((found - truth) @ (found - truth)))
    if estimator.is_regression:
        return fit
    # A new point matters only through its part in the plane of w0 and w.
    scores, guesses = (points(5 * _TEST_POINTS, min(p, 2)) @ np.linalg.qr(np.column_stack([truth, found]), "r")).T
    y = targets(scores)
    wrong = y * (guesses + fit.intercept) < 0
    errors = tuple(float(wrong[y == sign].mean()) if sign in y else math.nan for sign in (1, -1))
    return replace(fit, error=float(wrong.mean()), errors=errors)
