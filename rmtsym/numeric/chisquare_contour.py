"""Tails of a generalised chi-square in doubles, by the trapezoid rule on a contour through the saddle point.

With K the cumulant generating function, P(X > x) = 1/(2 pi i) times the integral of exp(K(t) - t x) dt/t, upwards
through any c > 0 at which K is finite. Where c minimises the integrand on the real axis nothing cancels, so the error
is relative however small the tail. Everything is written in z = t/c - 1, which has no unit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..core.errors import NotComputable

Array = NDArray[np.floating]

CENTRED = 1e5  # past this noncentrality a term's mean is taken into the offset, where it cancels exactly
TOLERANCE = 3e-13  # of the estimated rounding error
_DEPTH = 37.0  # the contour ends where the integrand has fallen by exp(-37)
_BEND = math.pi / 8  # halfway between the vertical and the diagonal, where a Gaussian stops decaying
_SERIES_RADIUS = 0.4
_ORDERS = np.arange(2, 44)  # 0.4^42 is below rounding
_BLOCK = 4  # length of contour, in its parameter, that is evaluated at once


@dataclass(frozen=True)
class ChiSquareTerms:
    """The sum of w chi2(k, lam) and s Z, less lam w for each centred term. Arrays are in extended precision."""

    w: Array
    k: Array
    lam: Array
    s: float
    centred: NDArray[np.bool_]

    def __neg__(self) -> "ChiSquareTerms":
        return replace(self, w=-self.w)

    def mean(self) -> float:
        return float(self.w @ (self.k + self.lam * ~self.centred))

    def variance(self) -> float:
        return float(2 * (self.w * self.w) @ (self.k + 2 * self.lam)) + self.s**2


def saddle(terms: ChiSquareTerms, x: float) -> float:
    """A point near the minimum of K(t) - t x - log t, by guarded Newton steps in a variable v that is unbounded."""
    w, k, lam = (np.asarray(values, float) for values in (terms.w, terms.k, terms.lam))
    any_centred = terms.centred.any()
    singularity = 2 * max(w.max(initial=0.0), 0.0)  # the reciprocal of the least t at which K is infinite
    excess, variance = x - terms.mean(), terms.variance()
    root = math.hypot(excess, 2 * math.sqrt(variance))
    v = math.log((excess + root) / (2 * variance) if excess > 0 else 2 / (root - excess))  # as if X were normal
    low, high, step = -math.inf, math.inf, 0.0
    ceiling = 34 - math.log(singularity) if singularity else 700.0
    for _ in range(200):
        v = min(v, ceiling, 700.0)
        c = 1 / (math.exp(-v) + singularity)
        y = 2 * c * w
        u = 1 - y
        a = y / u
        noncentral = lam / u
        slopes = np.where(terms.centred, noncentral * y * (1 + u), noncentral) if any_centred else noncentral
        normal = (terms.s * c) * (terms.s * c)
        slope = float(a @ (k + slopes)) / 2 + normal - c * x - 1
        curvature = float((a * a) @ (k / 2 + noncentral)) + normal + 1
        if slope * slope < 0.1 * curvature < math.inf:
            return c
        low, high = (v, high) if slope < 0 else (low, v)
        newton = abs(slope) / (curvature * (1 - c * singularity))
        if math.isinf(high - low):
            step = newton if newton < 0.7 else max(1, 2 * step)  # far from the root, Newton's steps stall at 1
        else:
            step = newton if newton < min(step, high - low) / 2 else (high - low) / 2
        v += step if slope < 0 else -step
    raise NotComputable("this point is too far in the tail: its saddle point cannot be located")


@dataclass(frozen=True)
class Path:
    """The upper half of the hyperbola z(u) = scale (sin(bend) (cosh u - 1) + i cos(bend) sinh u), up to u = end."""

    scale: float
    bend: float
    end: float = 0.0

    @property
    def strip(self) -> float:
        """The half-width of the strip in u where the integrand is analytic and decays."""
        return _BEND if self.bend else 2 * _BEND

    def nodes(self, u: Array) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
        """z(u) and z'(u)."""
        along, up = self.scale * math.sin(self.bend), 1j * self.scale * math.cos(self.bend)
        sinh, cosh = np.sinh(u), np.cosh(u)
        return along * (cosh - 1) + up * sinh, along * sinh + up * cosh


class Integrand:
    """exp(K(t) - t x) around the saddle point of the upper tail at x, times dt/t for a tail and dt for a density."""

    def __init__(self, terms: ChiSquareTerms, x: np.floating, density: bool) -> None:
        self.c = saddle(terms, float(x))
        self.density = density
        c = np.longdouble(self.c)
        y = 2 * c * terms.w
        u = 1 - y
        a = y / u
        half = terms.lam * a / 2
        normal = (terms.s * c) ** 2
        values = np.where(terms.centred, half * y, half) - terms.k / 2 * np.log1p(-y)
        slopes = np.where(terms.centred, half * y * (1 + u), half) / u + terms.k / 2 * a
        self.height = values.sum() + normal / 2 - c * x + (np.log(c) if density else 0)
        self.height_error = float(np.finfo(np.longdouble).eps * (np.abs(slopes).sum() + normal + abs(c * x)))
        # A term is -k/2 log(1 - a z) + pull z/(1 - a z) + rest z, and its derivative at z = 0 is its slope.
        self._slopes, self._rests, self._drift = slopes, -(terms.lam * y / 2) * terms.centred, normal - c * x
        self._a, self._half_k, self._pull = a.astype(float), terms.k.astype(float) / 2, (half / u).astype(float)
        self._normal, self._sizes = float(normal), np.abs(self._a)
        self.spread = math.sqrt(self._a @ (self._a * self._half_k + 2 * self._pull) + self._normal + 1)

    def _split(self, radius: float) -> tuple[NDArray[np.bool_], float]:
        """Which terms are singular near |z| <= radius, and the coefficient of z once the others are series."""
        near = self._sizes * radius > _SERIES_RADIUS
        return near, float(np.where(near, self._rests, self._slopes).sum() + self._drift)

    def exponent(self, z: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """The logarithm of the integrand less its height, at points of increasing modulus."""
        radius = abs(z[-1])
        near, drift = self._split(radius)
        a, half_k, pull = self._a[near], self._half_k[near], self._pull[near]
        factors = 1 - z[:, None] * a
        total = z * (drift + self._normal / 2 * z + (1 / factors) @ pull)
        total -= np.log(np.abs(factors)) @ half_k + 1j * (np.arctan2(factors.imag, factors.real) @ half_k)
        if not near.all():
            total += self._series(~near, radius, z / radius)
        return total if self.density else total - np.log1p(z)

    def _series(self, far: NDArray[np.bool_], radius: float, z: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """The far terms from the second order on, through their power sums: the cost is not nodes times terms."""
        a = self._a[far] * radius
        powers = np.empty((len(_ORDERS), len(a)))
        powers[0], done = a, 1
        while done < len(powers):
            count = min(done, len(powers) - done)
            np.multiply(powers[:count], powers[done - 1], out=powers[done : done + count])
            done += count
        coefficients = powers @ (a * self._half_k[far]) / _ORDERS + powers @ (self._pull[far] * radius)
        return z * z * (np.vander(z, len(_ORDERS), increasing=True) @ coefficients)

    def paths(self) -> list[Path]:
        """Contours to try, best first. Bending towards where exp(drift z) falls turns oscillation into decay."""
        scale = min(4 / self.spread, 1.5 / self._sizes.max(initial=1.0))
        bend = math.copysign(_BEND, -self._split(50 / self.spread)[1])
        nearly_normal = self._sizes.max(initial=0.0) < 0.08 * self.spread
        return [Path(scale, angle) for angle in ((0.0, bend, -bend) if nearly_normal else (bend, 0.0, -bend))]

    def follow(self, path: Path, step: float, depth: float) -> NDArray[np.complex128] | None:
        """log(integrand dz/du) at u = 0, step, ... until it has fallen by `depth`. None if it grows or never falls."""
        blocks, start = [], 0.0
        length = min(_BLOCK, step * math.ceil(math.asinh(2 * math.sqrt(depth) / (self.spread * path.scale)) / step))
        while start < 700:
            z, dz = path.nodes(np.arange(start, start + length, step))
            exponent = self.exponent(z)
            block = exponent + np.log(dz / path.scale)
            fallen = np.flatnonzero(block.real < -depth)
            blocks.append(block[: fallen[0] + 1] if len(fallen) else block)
            if not exponent.real[: len(blocks[-1])].max() < 3:
                return None
            if len(fallen):
                return np.concatenate(blocks)
            start, length = start + length, _BLOCK
        return None


def upper_tails(terms: ChiSquareTerms, x: Array, density: bool) -> Array:
    """P(X > x), or the density, at points inside the support. NaN where doubles cannot give twelve digits."""
    values = np.full(len(x), np.nan)
    left = np.argsort(x)
    with np.errstate(all="ignore"):  # a contour that overflows is rejected
        while len(left):
            middle = len(left) // 2
            found, served = _around(terms, x[left], middle, density)
            served[middle] = True
            values[left[served]] = found[served]
            left = left[~served]
    return values


def _around(terms: ChiSquareTerms, x: Array, anchor: int, density: bool) -> tuple[Array, NDArray[np.bool_]]:
    """The value at x[anchor], and at every neighbour for which the same contour is accurate."""
    values = np.full(len(x), np.nan)
    if _underflows(terms, x[anchor]):
        values[anchor:] = 0.0
        return values, ~np.isnan(values)
    integrand = Integrand(terms, x[anchor], density)
    if integrand.height < -760:
        values[anchor] = 0.0
    elif integrand.height_error < TOLERANCE:
        shifts = (integrand.c * (x - x[anchor])).astype(float)
        window = np.flatnonzero(np.abs(shifts) < 3 * integrand.spread)
        sums = _trapezoid(integrand, shifts[window], anchor - window[0])
        values[window] = sums * np.exp(integrand.height - shifts[window])
    return values, ~np.isnan(values)


def _underflows(terms: ChiSquareTerms, x: np.floating) -> bool:
    """Whether the tail is below the least double, by the sub-gamma bound exp(-y^2/(2 v + 4 w y))."""
    excess = float(x) - terms.mean()
    return excess > 0 and excess > 3000 * (terms.variance() / excess + 2 * float(terms.w.max(initial=0.0)))


def _trapezoid(integrand: Integrand, shifts: Array, anchor: int) -> Array:
    """The integral over pi, with the integrand times exp(-shift z) for each shift. NaN where it is not confirmed."""
    for halvings in range(4, 10):
        for path in integrand.paths():
            step = 2.0**-halvings
            logs = integrand.follow(path, step, _DEPTH * (4 if len(shifts) > 1 and path.bend else 1.1))
            if logs is None:
                continue
            z, _ = path.nodes(step * np.arange(len(logs)))
            moduli = np.exp(logs.real - shifts[:, None] * z.real)
            moduli[:, 0] /= 2
            phases = logs.imag - shifts[:, None] * z.imag
            terms = moduli * np.sin(phases)
            fine, coarse = terms.sum(axis=1), 2 * terms[:, ::2].sum(axis=1)
            # Halving the step squares the error, unless the integrand turns a whole circle between two nodes.
            missed = (moduli[:, 1:] * (np.abs(phases[:, 1:] - phases[:, :-1]) > 5)).sum(axis=1) + 30 * moduli[:, -1]
            converged = (np.abs(fine - coarse) < 2e-8 * fine) & (missed < 3e-14 * fine)
            if converged[anchor]:
                accurate = converged & (4e-15 * moduli.sum(axis=1) < TOLERANCE * fine)
                return np.where(accurate, fine * step * path.scale / math.pi, np.nan)
    return np.full(len(shifts), np.nan)
