"""The root of x(w) = z on the branch of the Stieltjes transform.

A small residual does not identify it. It is the only root with Im w > 0, or with w real and x'(w) >= 0.
"""

from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from ...core.errors import NotComputable
from ..precision import part
from .maps import InverseMap, Jet


def solve(curve: InverseMap, z: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """The roots for z on or above the real axis, in doubles. A `guess` only saves time."""
    w, found = (z.astype(complex), np.zeros(len(z), bool)) if guess is None else _newton(curve, z, guess)
    for closeness in (1e-3, 1e-7, 1e-11, 1e-14):
        if found.all():
            return w
        rest = np.flatnonzero(~found)
        w[rest], found[rest] = _newton(curve, z[rest], _descend(curve, z[rest], closeness))
    if not found.all():
        raise NotComputable(f"the Stieltjes transform at {z[~found][0]:g} is out of reach of double precision")
    return w


def _step(jet: Jet, z: np.ndarray, numbers: Arithmetic = DOUBLES) -> np.ndarray:
    """The step to the root of the local quadratic, which unlike Newton's is exact next to an edge."""
    error = jet.value - z
    slope = numbers.sqrt(jet.slope**2 - 2 * error * jet.curvature)  # x' at the root, up to its sign
    # Far from an edge the slope keeps its direction. Near one it is positive, or else the root is above the axis.
    far = abs(jet.slope) ** 2 > 8 * abs(error * jet.curvature)
    direction = np.where(far, jet.slope, 1 + 1j * jet.curvature / abs(jet.curvature))
    slope = np.where(part(slope * direction.conj(), "real") < 0, -slope, slope)
    return np.where(far, -2 * error / (jet.slope + slope), (slope - jet.slope) / jet.curvature)


def _newton(curve: InverseMap, z: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points reached, and which of them are roots on the branch."""
    w, found, active = w.astype(complex), np.zeros(len(z), bool), np.arange(len(z))
    for _ in range(8):
        jet = curve.jet(w[active])
        step = _step(jet, z[active])
        moved = w[active] + step
        noise = 16 * DOUBLES.epsilon * (jet.size + abs(moved * jet.slope))
        settled = (abs(step) < 1e-6 * moved.imag) | (abs(jet.value - z[active]) <= noise)
        slope = jet.slope + jet.curvature * step
        # A law's far tail gives a root whose height is below rounding, so the slope must vouch for it.
        right = (moved.imag > 1e-9 * abs(moved)) | (abs(slope - 1) < 1 + 1e-12)
        found[active] = settled & right & (moved.imag >= -noise / abs(slope))
        w[active] = moved.real + 1j * abs(moved.imag)
        active = active[~found[active] & np.isfinite(moved)]
        if not len(active):
            break
    return w, found


def _descend(curve: InverseMap, z: np.ndarray, closeness: float) -> np.ndarray:
    """Follow the root from far above z, where x(w) is close to w, down to a relative `closeness`."""
    typical = np.median(abs(curve.rule.points)) if np.any(z == 0) else 0
    w = z + 1j * np.where(z == 0, typical + abs(curve.sigma[0]) ** 0.5, abs(z))
    for _ in range(200):
        jet = curve.jet(w)
        low = ~(abs(jet.value - w) < (w - z).imag / 2)
        if not low.any():
            break
        w[low] = z[low] + 8 * (w - z)[low]
    state = np.array(jet, dtype=complex)
    shrink, active = np.full(len(z), 0.1), np.arange(len(z))
    for _ in range(400):
        here, goal = Jet(*state[:, active]), z[active]
        height = shrink[active] * abs(here.value - goal)
        aim = goal + 1j * height + (here.value - goal).real * shrink[active]
        trial = w[active] + _step(here, aim)
        jet = curve.jet(trial)
        # Whatever is above the axis, and has its image above the axis, is on the branch.
        good = (trial.imag > 0) & (abs(jet.value - aim) < height / 2)
        w[active[good]], state[:, active[good]] = trial[good], np.array(jet)[:, good]
        shrink[active] = np.where(good, np.maximum(shrink[active] ** 1.5, 1e-3), shrink[active] ** 0.5)
        size = np.minimum(jet.size, np.where(goal == 0, np.inf, abs(goal)))
        arrived = good & (height < np.maximum(closeness * size, 64 * DOUBLES.epsilon * jet.size))
        active = active[~arrived & (shrink[active] < 0.999)]
        if not len(active):
            break
    return w


def refine(curve: InverseMap, z: Any, w: Any) -> Any:
    """The roots next to `w`, in the multiprecision numbers of `curve`."""
    epsilon = curve.numbers.epsilon
    w, active = w.copy(), np.arange(len(z))
    for _ in range(40):
        jet = curve.jet(w[active])
        error = jet.value - z[active]
        noise = 64 * epsilon * (jet.size + abs(w[active] * jet.slope))
        at_edge = abs(jet.slope**2 - 2 * error * jet.curvature) < 4 * noise * abs(jet.curvature)
        step = np.where(at_edge, -jet.slope / jet.curvature, _step(jet, z[active], curve.numbers))
        w[active] += step
        is_small = ~at_edge & (abs(step) ** 3 < epsilon * part(w[active], "imag") ** 3)
        active = active[~((abs(error) <= noise) | is_small)]
        if not len(active):
            return w
    raise NotComputable(f"the Stieltjes transform at {complex(z[active[0]]):g} could not be refined")
