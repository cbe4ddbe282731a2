"""The root of a Dyson equation on the right branch, in doubles, at any z on or above the real axis.

A root is guessed from its neighbours, or else followed down from far above. Either way it must pass a certificate.
"""

import numpy as np

from ...core.errors import NotComputable
from ..fixed_point.paths import by_slopes, follow
from .certificates import FINER, Stability, is_complex, is_herglotz
from .curve import DysonCurve, Roots

_RUNG = 4.0
_MOST_PRECISE = 3_000
_COSTLY = 5_000  # matrix entries from which arithmetic, and not the count of calls, sets the cost


class Tracker:
    """`known` holds the roots found on the real axis, in order, and `scale` is the size of the spectrum."""

    def __init__(self, certificate: Stability) -> None:
        self.certificate = certificate
        self.curve = certificate.curve
        self.scale, self._spent = np.inf, 0
        first = self.attempt(*self.curve.start)
        self._origin, self._ladder = float(first.z[0].imag), {0: first}
        self.known = first[:0]
        self._level = self._bulk_level()
        self.scale = self._origin * _RUNG**self._level
        self.curve.typical = abs(self._rung(self._level).x[0])

    def attempt(self, z: np.ndarray, guess: np.ndarray) -> Roots:
        """The roots next to `guess`, if they are on the branch. Where doubles are too coarse, more digits step in."""
        roots = self._certified(self.curve, z, guess)
        # Next to a singular point the unknowns are large, and their formulas cancel.
        points = np.where(roots.found[:, None], roots.x, guess)
        suspect = np.isfinite(points).all(axis=1) & (~roots.found | (abs(points) > 8 * self.curve.typical).any(axis=1))
        noise = np.zeros(len(z))
        if suspect.any():
            noise[suspect] = self.curve.rounding(z[suspect], points[suspect])
            roots.error = abs(roots.error) + noise * abs(roots.m) + 0j
        bearable = 3e-13 * (abs(roots.m) + 1 / (abs(z) + self.scale)) + 1e-14 * abs(z * roots.dm)
        # Slight noise does not stop Newton's method, so a root that was missed in spite of it had a poor guess.
        shaky = (noise > np.where(roots.found, 1e-10, 1e-6)) | (
            roots.found & (z.imag == 0) & (abs(roots.error) > bearable)
        )
        if shaky.any() and self.certificate.is_light and self._spent < _MOST_PRECISE:
            self._spent += shaky.sum()
            roots[shaky] = self._certified(self.certificate.curve_with(FINER), z[shaky], points[shaky])
        else:
            roots.m[noise > 1e-4] = np.nan
        # An imaginary part that was only dying out must not pass for a density.
        faint = (z.imag == 0) & is_complex(roots) & (abs(roots.m.imag) < 1e-6 * abs(roots.m)) & guess.imag.any(axis=1)
        if faint.any():
            real = self.attempt(z[faint], roots.x[faint].real + 0j)
            roots[np.flatnonzero(faint)[real.found]] = real[real.found]
        return roots

    def _certified(self, curve: DysonCurve, z: np.ndarray, guess: np.ndarray) -> Roots:
        with curve.numbers.active():
            exact = curve.newton(curve.numbers.lift(z), curve.numbers.lift(guess))
            roots, found = exact.map(lambda array: array.astype(complex)), np.flatnonzero(exact.found)
            stable = self.certificate.radius(curve, exact.x[found], exact.z[found]) < 1 + 1e-5
        roots.m[found[~(stable & is_herglotz(roots[found]))]] = np.nan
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

    def _follow(self, start: Roots, goal: np.ndarray) -> Roots:
        def is_near(rows: np.ndarray, now: Roots) -> np.ndarray:
            way = now.z - goal[rows]
            steep = abs(now.dx * way[:, None]) > 0.2 * abs(now.x) + 1e-6 * self.curve.typical
            return np.asarray(~steep.any(axis=1) | (abs(way) < goal[rows].imag))

        def is_stuck(rows: np.ndarray, now: Roots) -> np.ndarray:
            return np.asarray(abs(now.z - goal[rows]) < 1e-18 * abs(goal[rows]) + 1e-80 * self._origin)

        return follow(start, goal, lambda _, z, guess: self.attempt(z, guess), by_slopes, 0.25, is_stuck, is_near)

    def _descend(self, z: np.ndarray) -> Roots:
        levels = np.maximum(np.ceil(np.log(abs(z) / self._origin) / np.log(_RUNG)) + 1, self._level).astype(int)
        start = self._ladder[0][np.zeros(len(z), int)]
        for level in np.unique(levels):
            start[levels == level] = self._rung(int(level))
        return self._follow(start, z)

    def _rung(self, level: int) -> Roots:
        """The root at i times a power of 4."""
        step = 1 if level > 0 else -1
        for next_level in range(step, level + step, step):
            if next_level not in self._ladder:
                last, z = self._ladder[next_level - step], np.array([1j * self._origin * _RUNG**next_level])
                rung = self.attempt(z, last.x * (z / last.z) ** (last.dx * last.z / last.x))
                self._ladder[next_level] = rung if rung.found[0] else self._follow(last, z)
        if not self._ladder[level].found[0]:
            raise NotComputable("the eigenvalues are not real, or the expression inverts a singular matrix")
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
        """Between the known roots on each side, unless z is much farther from the axis than they are apart."""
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
