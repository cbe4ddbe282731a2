"""A convex objective minimised on given data, by a primal-dual Newton method.

Each kink of the loss, and the lasso, is a term height |d| on top of a function with a continuous slope. That term is
rounded to height sqrt(d^2 + mu^2), and its subgradient is an unknown of its own, so that mu can fall fast.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg.lapack import dposv

from ..core.arithmetic import DOUBLES
from ..core.errors import NotComputable
from ..core.kinks import kinks, piece
from ..core.losses import t
from ..core.program import Program
from .arrays import Array

_MOST_STEPS = 600
_FINEST = 1e-10  # the last mu, relative to the size of what it rounds


class Loss:
    """A formula in t as a function with a continuous slope, plus `heights` times the distances to `places`."""

    def __init__(self, formula: sp.Expr) -> None:
        formula = formula.replace(lambda part: isinstance(part, sp.cosh | sp.sinh), lambda part: part.rewrite(sp.exp))
        self._cuts = np.array([kink.place for kink in kinks(formula, t, (-math.inf, math.inf))])
        ends = [2 * self._cuts[0] - 1, *self._cuts, 2 * self._cuts[-1] + 1]
        smooth = [piece(formula, t, (lower + upper) / 2) for lower, upper in pairwise(ends)]
        self._pieces = [Program([part, part.diff(t), part.diff(t, 2)], [t]) for part in smooth]
        self._quadratics = None
        if all(part.is_polynomial(t) and sp.degree(part, t) <= 2 for part in smooth):
            self._quadratics = np.array([[part.diff(t, k).subs(t, 0) for part in smooth] for k in range(3)], float)
        gaps = 1e-15 * abs(self._cuts) + 1e-100
        before, after = (self._whole(self._cuts + side * gaps)[1] for side in (-1, 1))
        is_kink = abs(after - before) > 1e-6 * abs(self._whole(np.array([ends[0], ends[-1]]))[1]).max()
        self.places, self.heights = self._cuts[is_kink], (after - before)[is_kink] / 2

    def _whole(self, at: Array) -> Any:
        """Long doubles have room for the exponentials."""
        found, which = np.empty((3, len(at))), np.searchsorted(self._cuts, at)
        if self._quadratics is not None:
            value, slope, curvature = self._quadratics[:, which]
            return np.array([value + at * (slope + curvature / 2 * at), slope + curvature * at, curvature])
        with DOUBLES.active():
            for index in np.flatnonzero(np.bincount(which)):
                for row, values in zip(
                    found, self._pieces[index](DOUBLES, at[which == index].astype(np.longdouble)), strict=True
                ):
                    row[which == index] = values
        return found

    def value(self, at: Array) -> Array:
        return np.asarray(self._whole(at)[0])

    def smooth(self, at: Array) -> tuple[Array, Array, Array]:
        """The value, slope and curvature of what the kinks leave."""
        (value, slope, curvature), gaps = self._whole(at), at[:, None] - self.places
        return value - abs(gaps) @ self.heights, slope - np.where(gaps > 0, 1, -1) @ self.heights, curvature


compiled_loss: Callable[[sp.Expr], Loss] = lru_cache(maxsize=32)(Loss)


class _Rounded:
    """The terms heights |d|, with their subgradients `dual` in (-1, 1)."""

    def __init__(self, heights: Array, rows: int) -> None:
        self.heights, self.dual = heights, np.zeros((rows, len(heights)))

    def value(self, gaps: Array, mu: float) -> Array:
        return np.asarray(np.hypot(gaps, mu) @ self.heights)

    def derivatives(self, gaps: Array, mu: float) -> tuple[Array, Array]:
        radius = np.hypot(gaps, mu)
        return (gaps / radius) @ self.heights, ((1 - self.dual * gaps / radius) / radius) @ self.heights

    def follow(self, gaps: Array, change: Array, mu: float) -> None:
        radius = np.hypot(gaps, mu)
        aim = gaps / radius + (1 - self.dual * gaps / radius) / radius * change[:, None]
        self.dual = np.clip(aim, -1 + (1 + self.dual) / 100, 1 - (1 - self.dual) / 100)


def minimise(loss: Loss, rows: Array, shift: Array, ridges: Array, lassos: Array) -> Array:
    """The w at which the mean of loss(shift + rows w), plus the sum of ridges w^2/2 + lassos |w|, is least."""
    n, size = rows.shape
    unit = float(
        max(np.median(abs(shift)), *abs(loss.places), 1e-3) if shift.any() else abs(loss.places).max(initial=0) or 1
    )
    weight_unit = unit / math.sqrt(np.median(np.einsum("ij,ij->i", rows, rows)))
    at_kinks, at_zero = _Rounded(loss.heights, n), _Rounded(np.ones(1), size)

    def objective(w: Array, mu: float, smooth: Array | None = None) -> float:
        at = shift + rows @ w
        terms = (loss.smooth(at)[0] if smooth is None else smooth) + at_kinks.value(
            at[:, None] - loss.places, mu * unit
        )
        return float(terms.mean() + ridges @ w**2 / 2 + lassos @ at_zero.value(w[:, None], mu * weight_unit))

    w, damping, earlier = np.zeros(size), 1.0, None
    roundness = loss.heights.sum() * unit + lassos.sum() * weight_unit  # what mu = 1 adds to the objective
    mu = 1.0 if roundness else _FINEST
    for _ in range(_MOST_STEPS):
        at = shift + rows @ w
        gaps, (value, slope, curvature) = at[:, None] - loss.places, loss.smooth(at)
        # Where the curvature is unbounded, as for |t|^1.5 at 0, Newton's steps would swing; a chord stops that.
        with DOUBLES.active():
            chord = (
                0 if earlier is None else np.where(slope * earlier[1] < 0, (slope - earlier[1]) / (at - earlier[0]), 0)
            )
        earlier, curvature = (
            (at, slope),
            np.maximum(np.where((curvature > 0) & (curvature < np.inf), curvature, 0), chord),
        )
        kink_slope, kink_curvature = at_kinks.derivatives(gaps, mu * unit)
        pull, bend = at_zero.derivatives(w[:, None], mu * weight_unit)
        slope = slope + kink_slope
        gradient = rows.T @ slope / n + ridges * w + lassos * pull
        # Where the loss is straight, a curvature that fades as the steps succeed keeps them finite.
        floor = damping * (_median_size(slope) or abs(slope).mean()) / unit
        scaled = rows * np.sqrt((curvature + kink_curvature + floor) / n)[:, None]
        hessian = scaled.T @ scaled
        hessian.flat[:: size + 1] += ridges + lassos * bend + 1e-14 * hessian.diagonal()
        _, step, failed = dposv(hessian.T, -gradient, lower=1, overwrite_a=1)
        if failed:
            break
        now, gain, length = objective(w, mu, value), -gradient @ step, 1.0
        while length > 1e-12 and not objective(w + length * step, mu) <= now - length * gain / 1e4 + abs(now) / 1e14:
            length /= 2
        change = rows @ step
        at_kinks.follow(gaps, change, mu * unit)
        at_zero.follow(w[:, None], step, mu * weight_unit)
        w, damping = w + length * step, damping / 10 if length > 0.2 else damping
        moved = _median_size(change) / (_median_size(at - shift) + 1e-3 * unit)
        if mu <= _FINEST and damping < 1e-3 and moved < 1e-7:
            return w
        if gain < mu * roundness / 10:
            mu = max(mu / 5, _FINEST)
    raise NotComputable(
        "the optimiser did not converge. The loss must be convex and the minimiser unique, which on separable data, or "
        "with p >= n, takes a ridge"
    )


def _median_size(values: Array) -> float:
    """np.median of their sizes, at a fraction of its fixed cost."""
    sizes = np.sort(abs(values))
    return float(sizes[len(sizes) // 2] + sizes[(len(sizes) - 1) // 2]) / 2
