"""The weights d_i = u(q_i) of a Maronna estimator. Everything here only accelerates: the plain residual decides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.errors import NotComputable
from .whitening import Whitener

Function = Callable[[np.ndarray], np.ndarray]

_MAX_ITERATIONS = 1000
_MEMORY = 5
_SINGLE_FLOOR = 2e-4
# Beyond this spread of the directions' forms, rounding errors would pass for data.
_COLLAPSE = 1e22


class Solution(NamedTuple):
    log_weights: np.ndarray
    forms: np.ndarray
    iterations: int
    residual: float


def reweight(rows: np.ndarray, n: int, u: Function, tol: float) -> Solution:
    """Solve for the non-zero `rows` of a sample of size `n`."""
    whitener = Whitener(rows, n)
    c = rows.shape[1] / n
    log_squares = 2 * whitener.log_norms
    # The first guess takes the data as they are, with no point left out.
    log_forms = np.log(whitener.first) + log_squares
    log_forms -= np.median(log_forms)
    log_weights = np.log(u(_step(u, np.exp(log_forms) / (1 + c * np.exp(log_forms)), np.exp(log_forms), c, n)))
    mixer = _Anderson()
    best, stalled, residual = np.inf, 0, np.inf
    for iteration in range(1, _MAX_ITERATIONS + 1):
        # Directions carry d_i |x_i|^2, which has moderate size even where neither factor has.
        loads = log_weights + log_squares
        loads = np.exp(loads - loads.max())
        if whitener.single and loads.min() < 1e-20:
            whitener.use_double()
        directional = whitener.forms(loads)
        weights = np.exp(log_weights)
        forms = directional * loads / weights
        residual = float(np.max(np.abs(weights / u(forms) - 1)))
        if residual <= tol and whitener.trusted:
            return Solution(log_weights, forms, iteration, residual)
        spread = directional / whitener.first
        if not np.isfinite(residual) or (residual > tol and spread.max() > _COLLAPSE * spread.min()):
            break
        best, stalled = (residual, 0) if residual < best else (best, stalled + 1)
        if whitener.single and (residual < _SINGLE_FLOOR or stalled > 1):
            whitener.use_double()
        if stalled > 8 and stalled % 8:
            # The plain map is slow, but it converges from anywhere.
            log_weights, mixer = np.log(u(forms)), _Anderson()
            continue
        left_out = forms / np.maximum(1 - c * weights * forms, 1e-7 if whitener.single else 1e-15)
        log_weights = mixer.next(log_weights, np.log(u(_step(u, forms, left_out, c, n))))
    if tol < best < 1e-12:
        raise NotComputable(f"The residual stops at {best:.1e} in double precision, above tol = {tol:g}. Raise tol.")
    raise NotComputable(
        f"The scatter becomes singular to working precision (residual {best:.1e}). For this weight, too many points "
        "lie in or near a common subspace, as repeated rows or a mostly zero column do."
    )


def _step(u: Function, t: np.ndarray, left_out: np.ndarray, c: float, n: int) -> np.ndarray:
    """The forms that each point would have in equilibrium with the others held fixed, starting from the guess `t`.

    By Sherman-Morrison they solve 1/t = 1/(s r) + c u(t), with r the leave-one-out form. The common factor s makes
    the mean of t u(t) equal to 1, as it is at the solution. Newton's method runs on log t and log s.
    """
    radius, shift = 2.0, 0.0
    for _ in range(60):
        weights = u(t)
        decay = np.clip((1 - u(t * (1 + 1e-6)) / weights) * (1e6 + 1), 0, 1)  # -d log u / d log t
        target = 1 / (1 / left_out + c * weights)
        leverage = c * weights * target
        gain = 1 / np.maximum(1 - decay * leverage, 1e-3)
        error = np.log(target / t)
        step = error + np.clip((gain - 1) * error, -1, 1)
        response = gain * (1 - leverage)
        phi = t * weights
        slope = phi * np.where(decay > 1 - 1e-8, 0, 1 - decay)
        deficit = n - phi.sum() - slope @ step
        stiffness = slope @ response
        # Tyler's weight has neither a deficit nor a stiffness: its scale is free.
        blind = radius * np.sign(deficit) * (abs(deficit) > 1e-9 * n)
        previous, shift = shift, deficit / stiffness if stiffness else blind
        if previous * shift < 0:
            radius /= 2
        shift = min(max(shift, -radius), radius)
        step += response * shift
        t, left_out = t * np.exp(step), left_out * np.exp(shift)
        if np.abs(step).max() < 0.05:
            break
    return t


class _Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self) -> None:
        self._images: list[np.ndarray] = []
        self._steps: list[np.ndarray] = []

    def next(self, point: np.ndarray, image: np.ndarray) -> np.ndarray:
        step = image - point
        self._images = [*self._images[-_MEMORY:], image]
        self._steps = [*self._steps[-_MEMORY:], step]
        if np.abs(step).max() > 1:
            self._images, self._steps = [], []
        if len(self._steps) < 2:
            return image
        changes = np.diff(self._steps, axis=0)
        gram = changes @ changes.T
        gram.flat[:: len(gram) + 1] *= 1 + 1e-10
        gram.flat[:: len(gram) + 1] += 1e-300
        correction = np.linalg.solve(gram, changes @ step) @ np.diff(self._images, axis=0)
        return image - correction / max(1, np.abs(correction).max())
