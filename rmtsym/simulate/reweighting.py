"""The weights d_i = u(q_i) of a Maronna estimator. Everything here only accelerates: the plain residual decides."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from ..core.errors import NotComputable
from ..core.weights import Weight
from .arrays import squared_norms
from .whitening import Whitener, in_their_span

_MAX_ITERATIONS = 1000
_MEMORY = 5
_RIDGE = 1 + 1e-10 * np.eye(_MEMORY)
_NUDGE = np.array([[1], [1 + 1e-6]])
_SINGLE_FLOOR = 5e-5
# Beyond this spread of the directions' forms, rounding errors would pass for data.
_COLLAPSE = 1e22
_LOG_RANGE = math.log(1e300)


class SolvedWeights(NamedTuple):
    log_weights: np.ndarray
    forms: np.ndarray
    iterations: int
    residual: float


def reweight(rows: np.ndarray, n: int, u: Weight, tol: float, shrinkage: float = 0.0) -> SolvedWeights:
    """Solve for the non-zero `rows` of a sample of size `n`.

    The scatter over 1 - `shrinkage` is that of the rows and of the coordinate axes, which have a fixed weight. Outside
    the span of the rows it is a multiple of the identity, so only the axes of that span are kept.
    """
    (count, p), kept = rows.shape, 1 - shrinkage
    axes = min(count, p) if shrinkage else 0
    whitener = Whitener(np.vstack([in_their_span(rows), np.eye(axes)]) if axes else rows, n, tol)
    c, total, spanned = kept * p / n, n / kept, (axes or p) / p
    log_squares = 2 * whitener.log_norms
    log_axes = np.log(np.full(axes, shrinkage * total))
    left_out, reserve = _first_guess(rows, log_squares, shrinkage)
    # For Tyler's weight 1/t the step has a closed form, whose cost counts when the data are small.
    is_tyler = u.is_tyler and not shrinkage
    log_weights = (
        -np.log(left_out)
        if is_tyler
        else _step(u, _tangent(u, left_out / (1 + c * left_out)), left_out, c, total, total * reserve)
    )
    mixer = _Anderson(count)
    best, stalled, residual = np.inf, 0, np.inf
    for iteration in range(1, _MAX_ITERATIONS + 1):
        # Directions carry d_i |x_i|^2, which has moderate size even where neither factor has.
        loads = (np.concatenate([log_weights, log_axes]) if axes else log_weights) + log_squares
        loads = np.exp(loads - largest(loads))
        if whitener.single and loads.min() < 1e-20:
            whitener.use_double()
        directional = whitener.forms(loads)
        weights, shares = np.exp(log_weights), directional * loads
        if axes:
            reserve = 1 - spanned + spanned * shares[count:].sum() / n
            directional, shares = directional[:count], shares[:count] * (spanned / kept)
        forms = shares / weights
        tangent = _Tangent(forms, np.reciprocal(forms), 1.0) if is_tyler else _tangent(u, forms)
        residual = largest(abs(weights / tangent.weights - 1.0))
        if residual + whitener.error <= tol:
            return SolvedWeights(log_weights, forms, iteration, residual + whitener.error)
        if iteration == 1:
            first = directional
        spread = directional / first
        if not math.isfinite(residual) or (residual > tol and largest(spread) > _COLLAPSE * spread[spread.argmin()]):
            break
        best, stalled = (residual, 0) if residual < best else (best, stalled + 1)
        if whitener.single and (residual < _SINGLE_FLOOR or stalled > 1):
            whitener.use_double()
        if stalled > 8 and stalled % 8:
            # The plain map is slow, but it converges from anywhere.
            log_weights, mixer.count = np.log(tangent.weights), 0
            continue
        left_out = forms / np.maximum(1.0 - c * weights * forms, 1e-7 if whitener.single else 1e-15)
        image = -np.log((1 - c) * left_out) if is_tyler else _step(u, tangent, left_out, c, total, total * reserve)
        previous, log_weights = log_weights, mixer.next(log_weights, image)
        if residual < 1e-8 and largest(log_weights - previous) + largest(previous - log_weights) > 0.05:
            break  # the residual vanishes only at infinity
    if tol < best < 1e-12:
        raise NotComputable(f"The residual stops at {best:.1e} in double precision, above tol = {tol:g}. Raise tol.")
    raise NotComputable(
        f"The scatter becomes singular to working precision (residual {best:.1e}). For this weight, too many points "
        "lie in or near a common subspace, as repeated rows or a mostly zero column do. Take more shrinkage."
    )


def _first_guess(rows: np.ndarray, log_squares: np.ndarray, shrinkage: float) -> tuple[np.ndarray, float]:
    """The left-out forms up to a common factor; and the identity's share of tr(C^-1 C), which has the same factor."""
    if not shrinkage:
        return np.exp(log_squares - log_squares.mean()), 0.0
    peaks = abs(rows).max(axis=1)
    logarithms = 2 * np.log(peaks) + np.log(squared_norms(rows / peaks[:, None]) / rows.shape[1])
    if abs(logarithms).max() > _LOG_RANGE:
        raise NotComputable("In these units the squared norms are outside the range of doubles. Rescale the data.")
    # C is at least the shrinkage. Where the points outweigh that, they leave it the axes that they do not span.
    inverse = max(
        min(-logarithms.mean(), -math.log(shrinkage)), np.log(max(1 - len(rows) / rows.shape[1], 0) / shrinkage)
    )
    return np.exp(logarithms + inverse), shrinkage * math.exp(inverse)


def largest(values: np.ndarray) -> float:
    """`values.max()`, NaN included, at a quarter of its fixed cost, which counts when the data are small."""
    return values.item(values.argmax())


class _Tangent(NamedTuple):
    """The weight u(t) and its decay, -d log u / d log t."""

    t: np.ndarray
    weights: np.ndarray
    decay: np.ndarray | float


def _tangent(u: Weight, t: np.ndarray) -> _Tangent:
    weights, further = u(_NUDGE * t)
    return _Tangent(t, weights, (1 - further / weights) * (1e6 + 1))


def _step(u: Weight, start: _Tangent, left_out: np.ndarray, c: float, total: float, reserve: float) -> np.ndarray:
    """The logarithm of the weight that each point would have in equilibrium, with the others held fixed.

    By Sherman-Morrison its form solves 1/t = 1/(s r) + c u(t), with r the leave-one-out form. The common factor s makes
    the sum of t u(t), with s times the `reserve` of the identity, equal to `total`, as it is at the solution. Newton's
    method runs on log t and log s.
    """
    t, weights, decay = start
    radius, shift = 2.0, 0.0
    for _ in range(60):
        target = 1 / (1 / left_out + c * weights)
        leverage = c * weights * target
        gain = 1 / np.maximum(1 - decay * leverage, 1e-3)
        error = np.log(target / t)
        step = error + np.minimum(np.maximum((gain - 1) * error, -1), 1)
        response = gain * (1 - leverage)
        phi = t * weights
        slope = phi * (1 - decay) * (decay < 1 - 1e-8)
        deficit, stiffness = float(total - reserve - phi.sum() - slope @ step), float(slope @ response) + reserve
        # Tyler's weight has neither a deficit nor a stiffness: its scale is free.
        blind = math.copysign(radius, deficit) if abs(deficit) > 1e-9 * total else 0.0
        previous, shift = shift, deficit / stiffness if stiffness else blind
        if previous * shift < 0:
            radius /= 2
        shift = min(max(shift, -radius), radius)
        step += response * shift
        if largest(abs(step)) < 0.1:
            break
        t, weights, decay = _tangent(u, t * np.exp(step))
        left_out, reserve = left_out * math.exp(shift), reserve * math.exp(shift)
    return np.log(weights) - decay * step


class _Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, size: int) -> None:
        self._changes = np.zeros((2, _MEMORY, size))
        self._last = np.zeros((2, size))
        self.count = 0

    def next(self, point: np.ndarray, image: np.ndarray) -> np.ndarray:
        step = image - point
        state = np.array((step, image))
        np.subtract(state, self._last, out=self._changes[:, (self.count - 1) % _MEMORY])
        self._last = state
        self.count = self.count + 1 if largest(abs(step)) < 1 else 0
        if self.count < 2:
            return image
        known = self.count - 1
        steps, images = self._changes[0, :known], self._changes[1, :known]
        _, mix, failed = dposv(steps.dot(steps.T) * _RIDGE[:known, :known], steps.dot(step))
        correction = mix.dot(images)
        size = largest(abs(correction))
        return image if failed else image - (correction / size if size > 1 else correction)
