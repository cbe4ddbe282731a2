"""The points of the real axis at which the Stieltjes transform is infinite: hard edges and atoms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import DOUBLES
from ..fixed_point.paths import by_slopes
from ..precision import part
from .curve import DysonCurve, Roots


class Poles(NamedTuple):
    """Points next to which m grows like distance**-order. An atom has the order 1 and a `mass`.

    An order of 0 means that the search met no such point, but at most a narrow feature below `last`, its last root.
    """

    location: Any
    order: Any
    mass: Any
    last: Roots


def poles(roots: Roots, attempt: Callable[[Any, Any], Roots], depth: Any, scale: float) -> Poles:
    """Close in on a singular point from each of `roots`, which lie above the axis, to a height of `depth` times its
    location. `attempt` finds a root from a guess.

    If m = C (x0 - z)**-a then m/m' = (x0 - z)/a, whose two parts give both a and x0.
    """
    count, in_doubles = len(roots.z), np.bool_(roots.z.dtype != object)
    location, order, mass = (np.zeros(count, part(roots.z, "real").dtype) for _ in range(3))
    last, before = roots.map(np.copy), roots.map(np.copy)
    active, doubts, shrink = np.flatnonzero(roots.found), np.zeros(count, int), np.full(count, 0.3)
    while len(active):
        now = last[active]
        height, ratio = part(now.z, "imag"), now.m / now.dm
        power = -height / part(ratio, "imag")
        shift = np.clip(power * part(ratio, "real"), -8 * height, 8 * height)
        place = part(now.z, "real") + shift
        place = np.where(abs(place) < height / 30, 0 * place, place)
        plausible = (power > 0.08) & (power < 1.3)
        doubts[active] += ~plausible
        location[active], order[active] = place, np.where(plausible, power, 0 * power)
        clear = ~in_doubles | (height > 1e-8 * abs(place)) | (mass[active] == 0)  # of the rounding of the location
        mass[active] = np.where(clear, part((place - now.z) * now.m, "real"), mass[active])

        floor = np.where(place == 0, max(depth**2, 1e-15 * in_doubles) * scale, depth * abs(place))
        going = (doubts[active] < 2) & (height > floor) & (shrink[active] < 0.9)
        shrink[active] = np.where(plausible, shrink[active], np.maximum(shrink[active], 0.2))
        lower = np.maximum(np.maximum(height * shrink[active], abs(shift) / 4), floor / 2)
        active, now, place, z = active[going], now[going], place[going], (place + 1j * lower)[going]
        moved = attempt(z, by_slopes(now, before[active], place, z))
        good = moved.found
        before[active[good]], last[active[good]] = now[good], moved[good]
        shrink[active] = np.where(
            good, np.maximum(shrink[active] ** 2, 1e-2 if in_doubles else 1e-8), shrink[active] ** 0.4
        )
        doubts[active] += good & (part(z, "imag") > part(now.z, "imag"))
    return Poles(location, order, np.where(abs(order - 1) < 1e-2, mass, 0 * mass), last)


def precise_poles(curve: DysonCurve, roots: Roots, depth: Any, scale: float) -> Poles:
    """`poles` in the multiprecision numbers of `curve`, from `roots` in doubles."""

    with curve.numbers.active(), DOUBLES.active():
        return poles(curve.newton(curve.numbers.lift(roots.z), curve.numbers.lift(roots.x)), curve.newton, depth, scale)
