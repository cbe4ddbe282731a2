"""The mean of the top eigenpair over samples of n points.

In the limit the spike is on one side of the threshold. In a sample it competes with the top few eigenvalues of the
noise, which move with the extreme textures. Let e be the unit vector along the mean. Without the coordinate e the data
are noise, so the top eigenvalue is the largest root of

    secular(z) = -1/(z e' (Chat - z)^-1 e) = 1 + sum_k w_k/(lambda_k - z),

and the squared component of its eigenvector along e is 1/(z secular'(z)). Here the lambda_k are the eigenvalues of that
noise, and each w_k is its mean times a chi-square, with two degrees of freedom for complex data. The derived equivalent
gives the mean of the whole sum, the quantiles that stand for the lambda_k, and the mean of each w_k, which is linear in
the strength.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import gammaincinv, ndtri
from scipy.stats.qmc import Sobol

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.laws import Law
from ...core.mean import Mean
from ...core.program import Program, Rule
from ...core.steps import Step
from ...core.text import Prose
from ...numeric.quadrature import rule
from .equivalent import point_law, resolvents
from .evaluation import SpikeEvaluator
from .own_mean import OwnMean
from .sample import Array, gain_from_orientation, grouped, quantiles
from .symbols import E, b, c, delta, l, rho, sigma, tau, v, z
from .theory import real_parts, theory

# The sizes of the quadratures. Doubling the first four moves an alignment by about 0.01 where outliers compete.
_EXTREMES = 4  # textures at each end of the sample that vary from one sample to another
_SAMPLES = 64  # nodes for those
_DRAWS = 32  # nodes for the chi-squares, for each of those
_CELLS = 40  # nodes for the other textures, and for the eigenvalues of C
_RANKS = np.array([0, 1, 2, 3, 4, 6, 9, 14, 24, 50, 150, 600])  # the eigenvalues between two of these share a pole
_DISTANCES = np.append(np.geomspace(1e-9, 1e5, 300), 1e30)  # of z from lambda_1, relative to it
_MAX_STEPS = 60
_MAX_STRENGTHS = 2000  # more are interpolated
_MOST_KNOTS = 12  # strengths at which the weights are found

_STEP = Step(
    "assumed",
    Prose(
        r"For $n$ points, the textures are the $n$ quantiles of their law, and the eigenvalues of $C$ the $p$ of "
        r"theirs. The alignment and the error are means over samples, and the spike is a median. In those, the extreme "
        r"textures have the law of order statistics, the top eigenvalues of the noise lie at the quantiles of the "
        r"density that the log-determinant of its equivalent gives, and their eigenvectors have Gaussian products with "
        r"the coordinate of the data along the mean. That coordinate counts in the form from which a weight is "
        r"read: without shrinkage, Maronna's has it as for a strong mean."
    ),
)


class _Equivalent(NamedTuple):
    z: Any
    log_det: Any  # (1/n) log det(z - Chat), up to a real constant
    trace: Any  # of the resolvent, over n
    shape: Any  # the mean of the factor of an entry of the eigenvector
    a: Any
    secular: Any  # at the strength 0, and its rate in the strength


@cache
def _programs() -> tuple[Program, Program]:
    """The fixed point with its slope in delta; and the fields of an `_Equivalent`."""
    formulas, R, N = theory(isotropic=False), resolvents().left, resolvents().N
    # It is stationary in delta at the fixed point, so its slope in z is -tr R/n.
    log_det = c * Mean(sp.log(-1 / R), sigma) + E(sp.log(N) + 1 / N)
    # e' (Chat - z)^-1 e acts as e' R e/(1 + F).
    of_noise = -1 / (z * Mean(R.xreplace({sigma: rho}), rho))
    wanted = [log_det, c * Mean(R, sigma), E(formulas.shape), resolvents().a, of_noise, of_noise * formulas.F / l]
    inputs = [delta, z, c, b, v]
    return Program([formulas.bulk.fixed_point, formulas.bulk.gain], inputs), Program(wanted, [*inputs, l])


@dataclass(frozen=True)
class _Noise:
    """The equivalents of the noise of several samples of `size` points, with one sample in each row of `b` and `v`."""

    size: int
    ratio: float
    b: Array
    v: Array
    rules: dict[sp.Symbol, Rule]

    def at(self, places: Array) -> _Equivalent:
        """Just above the real `places`."""
        fixed_point, wanted = _programs()
        given = self.ratio, self.b[:, None], self.v[:, None]
        # Newton's method follows the root down from far above the axis. It is the only one in the upper half-plane,
        # which the map itself never leaves.
        root, lowest = np.full(places.shape, 0j), 1e-3 / self.size
        for height in np.geomspace(4, lowest, int(np.log(4 / lowest) / 1.5)):
            point = places * (1 + 1j * height)
            for _ in range(_MAX_STEPS):
                image, gain = fixed_point(DOUBLES, root, point, *given, rules=self.rules)
                step = (image - root) / (1 - gain)
                root = np.where((root + step).imag > 0, root + step, image)
                if (abs(step) < (0.1 if height > 2 * lowest else 1e-3) * root.imag).all():
                    break
            else:
                raise NotComputable("the spectrum of a sample's noise could not be found; leave out samples")
        log_det, trace, shape, a, *secular = wanted(DOUBLES, root, point, *given, 1.0, rules=self.rules)
        return _Equivalent(point, log_det, trace, shape, a, np.array(secular))

    def eigenvalues(self, ranks: Array) -> Array:
        """The places that have `ranks` eigenvalues above them, by bisection."""
        scatter, masses = self.rules[sigma], self.rules[tau].weights * (self.b[0] > 0)
        upper = np.log(8 * self.b.max(axis=1, keepdims=True) * scatter.points.max()) + 0 * ranks
        # The upper half of the spectrum lies above what the larger half of the points would give alone.
        middle = np.quantile(self.b[0], 0.5, weights=masses, method="inverted_cdf")
        width = upper - np.log(middle * masses.sum() * scatter.points.min() / 100)
        # At a soft edge the eigenvalues are n^(-2/3) apart.
        while width.max() > 0.02 * self.size ** (-2 / 3):
            width /= 2
            above = self.size * self.at(np.exp(upper - width)).log_det.imag / np.pi
            upper = np.where(above < ranks, upper - width, upper)
        return np.exp(upper - width / 2)


class SampleMeans:
    """For samples of `size` textures from `law`. The `evaluator` is that of their quantiles.

    The weights are those that the points get with their `own` mean, or else with any strong one.
    """

    step = _STEP

    def __init__(self, evaluator: SpikeEvaluator, law: Law, size: int, own: OwnMean | None = None) -> None:
        self._evaluator, self._law, self._size, self._own = evaluator, law, size, own
        self._parts = real_parts(evaluator.field)

    def __call__(self, name: str, strengths: Array) -> Array:
        """The mean "alignment" or "error", or the median "spike": with heavy tails it has no mean."""
        if not strengths.size:
            return strengths
        curves, knots = self._curves, np.unique(strengths)
        if len(knots) > _MAX_STRENGTHS:
            knots = np.quantile(knots, np.linspace(0, 1, _MAX_STRENGTHS))
        if knots[-1] > curves["strength"][:, -1].min():
            raise NotComputable(f"the strength {knots[-1]:g} is too large for samples; the limit takes any strength")
        found = np.array([np.interp(knots, *curve) for curve in zip(curves["strength"], curves[name], strict=True)])
        if name == "error":
            found = np.exp(np.interp(np.sqrt(self._parts * found * knots), *self._log_errors))
        return np.interp(strengths, knots, np.median(found, axis=0) if name == "spike" else found.mean(axis=0))

    @cached_property
    def _log_errors(self) -> tuple[Array, Array]:
        """The error against the root of the real part's kappa. A point is independent of the others' eigenvector."""
        formulas, nodes = theory(), rule(self._law, DOUBLES, fineness=2)
        textures = nodes.points[nodes.points > 0]
        roots = np.geomspace(1e-3 * np.sqrt(np.quantile(textures, 0.1)), 40 * np.sqrt(textures.max()), 4000)
        with DOUBLES.active():
            (errors,) = Program([formulas.error], [formulas.kappa])(DOUBLES, roots**2, rules={tau: nodes})
        errors = np.clip(np.append(0.5, errors), 1e-300, 0.5)
        return np.append(0, roots), np.log(errors - gain_from_orientation(errors, self._size, self._evaluator.field))

    @cached_property
    def _curves(self) -> dict[str, Array]:
        """For each node, the strength at which the top eigenvalue is z, and the quantities there. That of the error is
        kappa over the strength."""
        with DOUBLES.active():
            noise = self._noise()
            secular = _Secular(noise, self._parts)
            places, slopes = secular.places, secular.slopes
            strength = np.maximum.accumulate(-secular.values[0] / secular.values[1], axis=-1)
            overlap = np.clip(1 / (places * (slopes[0] + strength * slopes[1])), 0, 1)
            signal = float(point_law().mean ** 2) * overlap
            alignment = np.minimum(strength * signal * secular.shape**2 / places, 1)
            curves = {
                "strength": strength,
                "spike": self._evaluator.weighting.shrunk(DOUBLES, places / self._trace(noise, strength)),
                "alignment": alignment + 2 * (1 - alignment) / self._size,  # each indicator also sees 1/n of the rest
                "error": signal / secular.variance(overlap),
            }
        if not all(np.isfinite(curve).all() for curve in curves.values()):
            raise NotComputable("the textures of a sample span more than doubles can hold; leave out samples")
        return {name: curve.reshape(-1, len(_DISTANCES)) for name, curve in curves.items()}

    def _noise(self) -> _Noise:
        size, weighting = self._size, self._evaluator.weighting
        # The k-th texture from either end has the level of a sum of k exponential variables, over n.
        gaps = -np.log(_lattice(_SAMPLES, 2 * _EXTREMES + 1)[:, 1:]).reshape(_SAMPLES, _EXTREMES, 2)
        extremes = quantiles(self._law, np.log(np.expm1(gaps.cumsum(axis=1) / size)) * [-1, 1]).reshape(_SAMPLES, -1)
        sample, cut = rule(weighting.texture, DOUBLES), _EXTREMES / size
        kept = np.diff(np.clip(np.cumsum(sample.weights), cut, 1 - cut), prepend=cut)
        inner, others = grouped(kept, sample.points, cells=10 * _CELLS)
        textures = np.hstack([np.tile(others, (_SAMPLES, 1)), extremes])
        masses = np.append(inner, np.full(2 * _EXTREMES, 1 / size))
        weights = self._own.weights(Rule(textures, masses)) if self._own else self._weights(textures, masses)

        count, both = len(inner), np.array([textures * weights, weights])
        inner, merged = grouped(inner, both[..., :count], _CELLS)
        levels, weights = np.concatenate([merged, both[..., count:]], axis=-1)
        rules = {tau: Rule(levels, np.append(inner, masses[count:]))}
        for letter, nodes in zip((sigma, rho), self._evaluator.geometry(), strict=True):
            order = np.argsort(nodes.points)
            rules[letter] = Rule(*grouped(nodes.weights[order], nodes.points[order], _CELLS)[::-1])
        return _Noise(size, float(weighting.ratio), levels, weights, rules)

    def _weights(self, textures: Array, masses: Array) -> Array:
        """Maronna's form of a point has p coordinates. The one along a strong mean gives 1/E[v/N], whatever the
        texture, which bounds the weights of the smallest textures."""
        weighting = self._evaluator.weighting
        gamma, ratio = float(self._evaluator.gamma(8)), float(weighting.ratio)
        p, at_zero = ratio * self._size, Program([E(v / resolvents().N)], [delta, b, v])
        seen = textures
        for _ in range(12):
            weights = weighting.v(DOUBLES, gamma, seen.ravel()).reshape(seen.shape)
            (mean,) = at_zero(DOUBLES, ratio * gamma, textures * weights, weights, rules={tau: Rule(textures, masses)})
            seen = (textures * (p - 1) + 1 / (gamma * mean[:, None])) / p
        return weights

    def _trace(self, noise: _Noise, strength: Array) -> Array:
        """Tyler's estimator is divided by this, to give it the trace of C."""
        scatter = noise.rules[sigma]
        if not self._evaluator.weighting.has_free_scale:
            return np.ones_like(strength)
        levels, weights = (each[:, None, None] @ noise.rules[tau].weights for each in (noise.b, noise.v))
        of_mean = float(point_law().mean ** 2) * np.maximum(strength, 0) * weights
        return levels + of_mean / (noise.size * noise.ratio * scatter.points @ scatter.weights)


class MeansByStrength:
    """`SampleMeans` for weights that depend on the strength. In a long array they are found at a few strengths, about
    a factor of 2 apart, and the results are interpolated."""

    step = _STEP

    def __init__(self, evaluator: SpikeEvaluator, law: Law, size: int) -> None:
        self._evaluator = evaluator
        self._at = lru_cache(2 * _MOST_KNOTS)(
            lambda at: SampleMeans(evaluator, law, size, OwnMean(evaluator, size, at))
        )

    def __call__(self, name: str, strengths: Array) -> Array:
        knots, found = np.unique(strengths), np.zeros(len(strengths))
        if len(knots) > _MOST_KNOTS // 2:
            cells = np.log2(knots + self._evaluator.over_strengths("threshold", np.zeros(1)))
            cells = np.floor((cells - cells[0]) / max(1, np.ptp(cells) / _MOST_KNOTS))
            knots = np.union1d(knots[np.unique(cells, return_index=True)[1]], knots[-1])
        for knot in knots:
            shares = np.interp(strengths, knots, knots == knot)
            found[shares > 0] += shares[shares > 0] * self._at(float(knot))(name, strengths[shares > 0])
        return found


class _Secular:
    """The secular function at the `places` z, for each sample (first axis) and each draw of the chi-squares (second).

    `values` and `slopes` in z have one more axis in front: the part at the strength 0, and the rate in the strength.
    Each number of the data has so many real `parts`.
    """

    def __init__(self, noise: _Noise, parts: int) -> None:
        bounds = _RANKS[noise.size * min(noise.ratio, 1) / 2 >= _RANKS]
        counts = np.diff(bounds)
        found = noise.eigenvalues(np.append(0.01, bounds[:-1] + counts // 2 + 0.5))
        edge, poles = found[:, :1], found[:, 1:]
        # The mean weight of a pole is the density of the weights over that of the eigenvalues.
        at_poles = noise.at(poles)
        means = np.maximum(at_poles.secular.imag / (noise.size * at_poles.trace.imag), 0)[:, :, None] * counts
        levels = _lattice(_SAMPLES * _DRAWS, len(counts)).reshape(_SAMPLES, _DRAWS, -1)
        weights = means * gammaincinv(parts * counts / 2, levels) / (parts * counts / 2)

        # The top eigenvalue fluctuates. Alone, its equivalent is a semicircle of radius edge - lambda_1, with the
        # square of that over 2 parts as its variance. At a soft edge, Tracy and Widom's variances are the same to 4%.
        normal, moved = ndtri(_lattice(_SAMPLES, 2 * _EXTREMES + 1)[:, 0]), poles.copy()
        moved[:, 0] += normal * (edge[:, 0] - poles[:, 0]) / np.sqrt(2 * parts)
        places = moved.max(axis=1, keepdims=True) * (1 + _DISTANCES)
        steady, inverse = (1 / (each[:, :, None] - places[:, None]) for each in (poles, moved))
        along = noise.at(places)
        # Next to the edge a few poles differ from their equivalent. What is smooth is taken from clear of there.
        first = (places < edge + 2 * (edge - poles[:, :1])).sum(axis=1, keepdims=True)
        nearest = np.arange(_SAMPLES)[:, None], np.maximum(np.arange(len(_DISTANCES)), first)
        rest = (along.secular.real - (means @ steady)[:, :, 0])[:, *nearest]
        slope = (along.secular.imag / along.z.imag - (means @ steady**2)[:, :, 0])[:, *nearest]
        self.values = (rest + slope * (places - places[nearest]))[:, :, None] + weights @ inverse
        self.slopes = slope[:, :, None] + weights @ inverse**2
        self.places, self.shape = places[:, None], along.shape.real[:, None]
        self._rules = noise.rules
        self._clear = along.a.real[nearest][:, None], places[nearest][:, None]

    def variance(self, overlap: Array) -> Array:
        """omega' C omega, for the eigenvector omega with this squared component along e. It is a multiple of R e, plus
        noise whose variance on the eigenvalue sigma of C is proportional to sigma R^2."""
        R, Re = (resolvents().left.xreplace({sigma: letter}) for letter in (sigma, rho))
        of_noise = Mean(sigma**2 * R**2, sigma) / Mean(sigma * R**2, sigma)
        excess = (Mean(rho * Re**2, rho) - of_noise * Mean(Re**2, rho)) / Mean(Re, rho) ** 2
        base, rate = Program([of_noise, excess], [resolvents().a, z])(DOUBLES, *self._clear, rules=self._rules)
        return np.clip(base + overlap * rate, self._rules[sigma].points.min(), self._rules[sigma].points.max())


def _lattice(count: int, dimension: int) -> Array:
    """Sobol's points, which fill the unit cube evenly, and most so in the first coordinates. Scrambling breaks the
    pattern by which the first few lie on its diagonal. Each coordinate is then moved to `count` midpoints."""
    points = Sobol(dimension, seed=0).random(count)
    return (np.floor(points * count) + 0.5) / count
