"""The points of the real axis at which the Stieltjes transform is not analytic: soft edges, hard edges and atoms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import DOUBLES, Arithmetic
from .arrays import part
from .curve import Curve, Roots, solve


class Folds(NamedTuple):
    """Soft edges. There the real branch turns back: z is stationary in a coordinate ``normal @ x`` along it."""

    z: Any
    x: Any
    normal: Any


def folds(curve: Curve, guess: Folds) -> Folds:
    """The soft edges next to `guess`, by the secant method on the slope of z; NaN where it does not settle."""
    k, epsilon = curve.size, curve.numbers.epsilon
    z, x = guess.z.copy(), guess.x.copy()
    border = np.concatenate([guess.normal, 0 * guess.normal[:, :1]], axis=1)[:, None, :]
    move, last_move, last_slope = 0 * z, 0 * z, 0 * z
    settled = np.zeros(len(z), bool)
    for iteration in range(16 + curve.numbers.digits.bit_length()):
        for correction in (move, 0 * move, 0 * move)[: 2 + (iteration < 2)]:
            residual, slopes = curve.linearised(x, z)
            rights = np.zeros((len(z), k + 1, 2), dtype=residual.dtype)
            rights[:, :k, 0], rights[:, k, 0], rights[:, k, 1] = -residual, correction, 1
            solved = solve(np.concatenate([slopes, border], axis=1), rights)
            x, z, slope = x + solved[:, :k, 0], z + solved[:, k, 0], solved[:, k, 1]
        if (settled | (z != z)).all():
            break
        last_move, move = move, -slope * move / (slope - last_slope)
        if iteration == 0:
            move = 0 * z + (1e-2 if curve.numbers is DOUBLES else 1e-12)
        else:
            change = abs(solved[:, :k, 1] * move[:, None])
            settled |= (slope == last_slope) | (change <= epsilon**0.7 * abs(x)).all(axis=1)
            settled |= (abs(move) >= abs(last_move)) & (abs(move * slope) <= epsilon * abs(z)) & (iteration > 2)
        move, last_slope = np.where(settled & (move != move) | (slope == last_slope), 0 * z, move), slope
    return Folds(np.where(settled, z, np.nan), x, guess.normal)


class Poles(NamedTuple):
    """Points next to which m grows like distance**-order. An atom has the order 1 and a `mass`; an order of 0 means that
    the search met no such point, but only a narrow feature around `last`.z."""

    location: Any
    order: Any
    mass: Any
    last: Roots


def poles(roots: Roots, move: Callable[[Roots, Any], Roots], numbers: Arithmetic, scale: float) -> Poles:
    """Close in on a singular point from each of `roots`, which lie above the axis. `move` carries roots to other z.

    If m = C (x0 - z)**-a then m/m' = (x0 - z)/a, whose two parts give both a and x0.
    """
    epsilon, count = numbers.epsilon, len(roots.z)
    location, order, mass = (abs(0 * roots.z) for _ in range(3))
    active, doubts, last = np.flatnonzero(roots.found), np.zeros(count, int), roots[np.arange(count)]
    deep = numbers is not DOUBLES
    for _ in range(40 + numbers.digits):
        if not len(active):
            break
        now = last[active]
        height, ratio = part(now.z, "imag"), now.m / now.dm
        power = -height / part(ratio, "imag")
        shift = np.clip(power * part(ratio, "real"), -8 * height, 8 * height)
        place = part(now.z, "real") + shift
        place = np.where(abs(place) < height / 30, 0 * place, place)
        plausible = (power > 0.08) & (power < 1.3)
        doubts[active] = np.where(plausible, 0, doubts[active] + 1)
        # An atom's mass is right to second order in the height, and in the error of its location.
        early = (height > epsilon**0.5 * abs(place)) | (mass[active] == 0)
        mass[active] = np.where(early, -(height**2) * part(now.dm, "real"), mass[active])
        location[active], order[active] = place, np.where(plausible, power, 0 * power)
        floor = np.where(place == 0, epsilon**2.2 * scale, epsilon**0.75 * abs(place))
        going = (doubts[active] < 2) & (height > floor)
        closer = np.where(plausible & (abs(shift) < height / 100), 1e-3 if not deep else 1e-5, 0.1)
        height = np.maximum(np.maximum(height * closer, abs(shift) / 4), floor / 2)
        active, moved = active[going], move(now[going], (place + 1j * height)[going])
        last[active[moved.found]] = moved[moved.found]
        # Rounding may end the descent early, which is harmless if it has gone far.
        lost = active[~moved.found]
        order[lost] *= part(last.z[lost], "imag") < epsilon**0.5 * np.where(
            location[lost] == 0, scale, abs(location[lost])
        )
        active = active[moved.found]
    order[active] = 0
    return Poles(location, order, np.where(abs(order - 1) < 1e-3, mass, 0 * mass), last)
