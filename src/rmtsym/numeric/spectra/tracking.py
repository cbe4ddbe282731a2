"""The root of a Dyson equation on the right branch, in doubles, at any z on or above the real axis.

A root is guessed from its neighbours, or else followed down from far above. Either way it must pass a certificate.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import NotComputable
from .curve import Curve, Roots

_RUNG = 4.0
_COSTLY = 5_000  # matrix entries from which arithmetic, and not the count of calls, sets the cost


class Tracker:
    """`certify` says which roots are on the branch. `known` holds those found on the real axis, in order."""

    def __init__(self, curve: Curve, certify: Callable[[Roots], np.ndarray], start: tuple[Any, Any]) -> None:
        self.curve, self._certify = curve, certify
        first = self.attempt(*start)
        self._origin, self._ladder = float(first.z[0].imag), {0: first}
        self.known = first[:0]
        self._level = self._bulk_level()
        self.scale = self._origin * _RUNG**self._level

    def attempt(self, z: np.ndarray, guess: np.ndarray) -> Roots:
        roots = self.curve.newton(z, guess)
        found = np.flatnonzero(roots.found)
        roots.m[found[~self._certify(roots[found])]] = np.nan
        return roots

    def solve(self, z: np.ndarray) -> Roots:
        """The roots at `z`; NaN at a singular point."""
        roots = self.attempt(z, self._guess(z))
        stride = 6 if self.curve.entries > _COSTLY or len(z) > 600 else 1
        waiting = np.flatnonzero(~roots.found)
        waiting = waiting[np.argsort(z.real[waiting])]
        self._remember(roots)
        while len(waiting):
            cold = (
                waiting[stride // 2 :: stride] if len(waiting) > 2 * stride and not z.imag[waiting].any() else waiting
            )
            roots[cold] = self._descend(z[cold])
            self._remember(roots[cold])
            waiting = waiting[~np.isin(waiting, cold)]
            roots[waiting] = self.attempt(z[waiting], self._guess(z[waiting]))
            self._remember(roots[waiting])
            waiting, stride = waiting[~roots.found[waiting]], max(1, stride // 2)
        return roots

    def follow(self, start: Roots, goal: np.ndarray) -> Roots:
        """The roots at `goal`, along the segments from `start`. What is left of the way shrinks geometrically."""
        here, roots = start[np.arange(len(goal))], start[np.arange(len(goal))]
        roots.z, roots.m = goal, roots.m * np.nan
        shrink, blocked, active = np.full(len(goal), 0.25), np.zeros(len(goal), int), np.flatnonzero(start.found)
        for _ in range(300):
            if not len(active):
                break
            now, way = here[active], here.z[active] - goal[active]
            rates = np.nan_to_num(now.dx * way[:, None] / now.x)
            smooth = abs(rates).max(axis=1) < 0.2
            final = (smooth | (abs(way) < goal[active].imag)) & (blocked[active] <= 0)
            left = np.where(final, 0, shrink[active])[:, None]
            # Next to a singular point x is a power of the distance.
            guess = now.x * np.where((abs(rates) < 0.1) | (left == 0), 1 + rates * (left - 1), left**rates)
            trial = self.attempt(goal[active] + left[:, 0] * way, guess)
            good = trial.found
            here[active[good]], roots[active[good & final]] = trial[good], trial[good & final]
            faster, slower = np.maximum(shrink[active] ** 1.5, 1e-3), shrink[active] ** 0.5
            shrink[active] = np.select([final, good], [shrink[active], faster], slower)
            blocked[active] = np.where(final, 1, blocked[active] - good)
            hopeless = (shrink[active] > 0.99) | (
                ~final & (abs(way) < 1e-18 * abs(goal[active]) + 1e-80 * self._origin)
            )
            active = active[~(good & final) & ~hopeless]
        return roots

    def _descend(self, z: np.ndarray) -> Roots:
        levels = np.maximum(np.ceil(np.log(abs(z) / self._origin) / np.log(_RUNG)) + 1, self._level).astype(int)
        start = self._ladder[0][np.zeros(len(z), int)]
        for level in np.unique(levels):
            start[levels == level] = self._rung(int(level))
        return self.follow(start, z)

    def _rung(self, level: int) -> Roots:
        """The root at i times a power of 4."""
        step = 1 if level > 0 else -1
        for next_level in range(step, level + step, step):
            if next_level not in self._ladder:
                last, z = self._ladder[next_level - step], np.array([1j * self._origin * _RUNG**next_level])
                rung = self.attempt(z, last.x * (z / last.z) ** (last.dx * last.z / last.x))
                self._ladder[next_level] = rung if rung.found[0] else self.follow(last, z)
        if not self._ladder[level].found[0]:
            raise NotComputable("the eigenvalues of the expression are not real: they spread over the complex plane")
        return self._ladder[level]

    def _bulk_level(self) -> int:
        """The height from which the spectrum begins to look like a point at 0."""

        def spread(level: int) -> float:
            rung = self._rung(level)
            return float(abs(1 + rung.z * rung.m)[0])

        level = 0
        while level > -100 and spread(level) < 1e-12:
            level -= 1
        if level == -100:
            return 0
        while level < 100 and (spread(level) > 0.4 or spread(level + 1) > spread(level) / 1.3):
            level += 1
        while spread(level) < 0.2 and spread(level - 1) > 1.3 * spread(level):
            level -= 1
        return level

    def _guess(self, z: np.ndarray) -> np.ndarray:
        """Between the known roots on each side, for a z that is about as close to the axis as they are to each other."""
        known = self.known
        if len(known.z) < 2:
            return np.full((len(z), self.curve.size), np.nan, dtype=complex)
        right = np.clip(np.searchsorted(known.z.real, z.real), 1, len(known.z) - 1)
        a, b = known[right - 1], known[right]
        share = ((z.real - a.z.real) / (b.z - a.z).real)[:, None]
        guess = a.x + share * (b.x - a.x)
        # Hermite's cubic, where the slopes show that the root is smooth.
        first, second = (slope * (b.z - a.z)[:, None] - (b.x - a.x) for slope in (a.dx, b.dx))
        smooth = abs(first) + abs(second) < abs(b.x - a.x)
        guess += np.where(smooth, share * (1 - share) * ((1 - share) * first - share * second), 0)
        guess[(z.imag > 8 * (b.z - a.z).real) | (abs(share[:, 0] - 0.5) > 1)] = np.nan
        return guess

    def _remember(self, roots: Roots) -> None:
        if len(self.known.z) < 200_000:
            known = self.known.joined(roots[roots.found & (roots.z.imag == 0)])
            self.known = known[np.unique(known.z.real, return_index=True)[1]]


def is_complex(roots: Roots) -> np.ndarray:
    """For a real z, this is the support."""
    sizes = abs(roots.x) + 1e-3 * abs(roots.dx * roots.z[:, None])
    return np.asarray((abs(roots.x.imag) > 1e-11 * sizes).any(axis=1) & (roots.m.imag != 0))


def is_herglotz(roots: Roots) -> np.ndarray:
    """What any Stieltjes transform satisfies: it maps the upper half-plane to itself, and increases off the support."""
    real = (roots.z.imag == 0) & ~is_complex(roots)
    return np.where(real, roots.dm.real > 0, roots.m.imag > -1e-14 * abs(roots.m))
