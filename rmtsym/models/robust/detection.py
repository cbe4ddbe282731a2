"""The law of the top eigenvalue of the robust kernel when there are no classes, in doubles.

Given the textures it is Tracy and Widom's. Its centre has terms of order 1/n, which a test would feel, since the scale
is only n^(-2/3). Drawn textures move the edge by a sum of n independent terms, of order n^(-1/2) together.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import brentq

from ...core.arithmetic import DOUBLES
from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.program import Program, Rule
from ...core.steps import Step
from ...core.text import Prose
from ...numeric.digits import IN_DOUBLES
from ...numeric.tracy_widom.law import TracyWidom
from .branch import BranchPoint
from .equivalent import resolvents
from .evaluation import SpikeEvaluator
from .sample import Array, grouped
from .symbols import b, c, delta, sigma, tau, z
from .theory import real_parts
from .weighting import Weighting

LEAST_RATE = 1e-8
# The quantiles of a large sample are grouped, which moves its edge by up to 4e-5: a tenth of a scale at this size.
MOST_SAMPLES = 200_000
_LEAST_REACH = 2.5  # in scales: that of a Gaussian ensemble of size 4
_CELLS = 600  # more textures than this are grouped
_NORMAL = hermegauss(48)

STEP = Step(
    "assumed",
    Prose(
        r"Without classes, and given the textures, the top eigenvalue has the Tracy-Widom law of the fold. Its centre "
        r"moves by $L'(\delta)/(p\,m'(\delta))$, where $L$ holds the terms of order 1 in $\log\det(z - \hat C)$: "
        r"that of real data, that of the sphere, and that of the weights, whose forms $y_i$ fluctuate by $p^{-1/2}$ "
        r"together with those of the resolvent. Drawn textures add the effects that each alone has on the edge."
    ),
)


class _Fold(NamedTuple):
    curvature: Any  # of z in delta
    rise: Any  # of the Stieltjes transform in delta
    skew: Any  # the slope in delta of log(1 - gain)/2, beyond that of a square root
    a: Any


@cache
def _programs() -> tuple[Program, Program]:
    """The fields of a `_Fold`; and the fixed point with its slopes in delta and in z."""
    limit = resolvents()
    image, bend = limit.fixed_point, limit.fixed_point.diff(delta, 2)
    fold = [-bend / image.diff(z), Mean(limit.left, sigma).diff(delta), bend.diff(delta) / (6 * bend), limit.a]
    return Program(fold, [delta, z, c, b]), Program([image, image.diff(delta), image.diff(z)], [delta, z, c, b])


@dataclass(frozen=True)
class NullLaw:
    """For `size` textures from the law of `limit`. The `evaluator` is that of their quantiles."""

    evaluator: SpikeEvaluator
    limit: Weighting
    size: int

    def threshold(self, rate: float, given_textures: bool) -> float:
        """The level that the top eigenvalue exceeds with the chance `rate`."""
        with DOUBLES.active():
            centre, scale = self._given
            if given_textures:
                return float(centre + scale * TracyWidom(self._beta).isf(rate))
            effects, chances = self._effects
            return centre + scale * _upper_quantile(self._beta, effects / scale, chances, self.size, rate)

    @property
    def _beta(self) -> int:
        return real_parts(self.evaluator.field)

    @cached_property
    def _edge(self) -> BranchPoint:
        return self.evaluator.branch.edge(IN_DOUBLES)

    @cached_property
    def _given(self) -> tuple[float, float]:
        """The centre and the scale, given the textures."""
        point, p = self._edge, self.size * self._edge.ratio
        place, edge, rules = point.general()
        fold = _Fold(*_programs()[0](DOUBLES, place, edge, point.ratio, point.nodes.b, rules=rules))
        scale = np.cbrt(fold.curvature / (2 * fold.rise**2 * p**2))
        # The nearer pole, in delta: that of the largest b, or that of the largest eigenvalue of C.
        levels, masses = point.nodes.b, point.nodes.rule.weights
        to_scatter = (edge / rules[sigma].points.max() - fold.a) / (masses @ (levels / (1 + place * levels)) ** 2)
        reach = fold.curvature / 2 * min(place + 1 / levels.max(), to_scatter) ** 2
        if not reach > _LEAST_REACH * scale:
            raise NotComputable(
                "a few extreme textures, or eigenvalues of the scatter, set the top eigenvalue of the noise, which "
                "then has no Tracy-Widom law. Take more samples or a weight nearer Tyler's, or simulate with "
                "elliptical_mixture and robust_eigenpairs"
            )
        step = 1e-20 * abs(place)
        slope = self._log_det(place + 1j * step, edge, rules[sigma]).imag / step + fold.skew * (self._beta == 1)
        return float(edge + slope / (p * fold.rise)), float(scale)

    def _log_det(self, place: complex, edge: float, scatter: Rule) -> Any:
        """What the sphere and the estimated weights add to the mean log det. A point gives log(1 + b_i kappa_i).

        Its kappa is delta on average, and its weight is a function of a form with the relative error xi.
        """
        weighting, nodes, ratio = self.evaluator.weighting, self._edge.nodes, self._edge.ratio
        levels, masses, unit = nodes.b, nodes.rule.weights, 2 / (self._beta * ratio * self.size)
        N = 1 + place * levels
        if weighting.weight.variable == "t":
            # The form is that of the resolvent at z = 0, and the two are tied through the stability factor.
            shares = nodes.gamma * levels / (1 + ratio * nodes.gamma * levels)
            spread = 1 / (1 - ratio * masses @ shares**2)
            together = place / (1 - place * masses @ (shares * levels / N))
        else:
            # The form is the squared norm.
            mean, square = (scatter.weights @ scatter.points**power for power in (1, 2))
            resolvent = 1 / (masses @ (levels / N) * scatter.points - edge)
            spread, together = square / mean**2, ratio * scatter.weights @ (scatter.points**2 * resolvent) / mean
        first, second, slope = self._weight_errors(max(spread - 1, 1e-8) * unit, spread)
        of_weights = first * place / N - second * (place / N) ** 2 / 2 + slope * unit * (together - place) / N**2
        return self.size * masses @ (of_weights + unit / 2 * (levels * place / N) ** 2)

    def _weight_errors(self, variance: float, spread: float) -> tuple[Array, Array, Array]:
        """At each texture, the mean and the mean square of the error of b, and its regression on xi.

        They are means over a normal xi, which a kink of the weight does not disturb.
        """
        weighting, nodes, ratio = self.evaluator.weighting, self._edge.nodes, self._edge.ratio
        normal, chances = _NORMAL[0] * np.sqrt(variance), _NORMAL[1] / _NORMAL[1].sum()
        factors, textures, masses = np.exp(normal - variance / 2), nodes.rule.points[:, None], nodes.rule.weights
        seen = textures * factors
        errors = textures * weighting.v(DOUBLES, nodes.gamma, seen.ravel()).reshape(seen.shape) - nodes.b[:, None]
        first, second, slope = errors @ chances, errors**2 @ chances, errors @ (chances * normal) / variance
        if weighting.weight.variable != "t":
            return first, second, slope
        if not weighting.balances:
            # Tyler's b is the same for every point, and its trace is fixed.
            return 0 * first, second, slope
        # A point is left out of its own form, and the other weights have adapted to it.
        psi = nodes.gamma * nodes.b
        shares, rates = psi / (1 + ratio * psi), nodes.gamma / (1 + ratio * psi) ** 2
        own = spread * shares / self.size * (1 + 2 / self._beta * spread * masses @ (rates * slope))
        # What all the forms have in common follows from Maronna's balance, which holds exactly in every sample.
        perturbed = nodes.gamma * (nodes.b[:, None] + errors) * factors
        growth = masses * rates * (nodes.b + slope)
        excess = masses @ ((perturbed / (1 + ratio * perturbed)) @ chances - shares) + growth @ own
        return first + slope * (own - excess / growth.sum()), second, slope

    @cached_property
    def _effects(self) -> tuple[Array, Array]:
        """How far one drawn texture moves the edge, with the chances of that."""
        point = self._edge
        drawn = self.limit.rule(IN_DOUBLES, point.nodes.gamma)
        chances, extra = grouped(drawn.weights, drawn.points, _CELLS)
        masses, others = grouped(point.nodes.rule.weights, point.nodes.rule.points, _CELLS)
        edges = [
            self._edges(
                np.column_stack([np.tile(others, (len(added), 1)), added]), np.append(masses * (1 - share), share)
            )
            for added, share in ((extra, 1 / self.size), (others[:1], 0))
        ]
        return edges[0] - edges[1], chances / chances.sum()

    def _edges(self, textures: Array, masses: Array) -> Array:
        """The edge for each row of textures, by bisection for the delta at which the gain is 1."""
        levels, rules = self._levels(textures, masses), self._edge.general()[2] | {tau: Rule(textures, masses)}
        ratio, largest, program = self._edge.ratio, rules[sigma].points.max(), _programs()[1]
        lower, upper = -1 / levels.max(axis=1), np.zeros(len(levels))
        for _ in range(40):
            place = (lower + upper) / 2
            a = (levels / (1 + place[:, None] * levels)) @ masses
            # 1/image is concave in z, so Newton's method rises to its root from next to the pole.
            edge = a * largest * (1 + 1e-9)
            for _ in range(50):
                image, _, slope = program(DOUBLES, place, edge, ratio, levels, rules=rules)
                edge = edge + (step := image * (1 - image / place) / slope)
                if (abs(step) < 1e-9 * edge).all():
                    break
            gain = program(DOUBLES, place, edge, ratio, levels, rules=rules)[1]
            lower, upper = np.where(gain < 1, [lower, place], [place, upper])
        return edge

    def _levels(self, textures: Array, masses: Array) -> Array:
        """b for each row, with the gamma that balances that row."""
        weighting, nodes, ratio = self.evaluator.weighting, self._edge.nodes, self._edge.ratio
        psi = nodes.gamma * nodes.b
        slope = nodes.rule.weights @ (psi * (1 + weighting.elasticities(nodes)) / (1 + ratio * psi) ** 2)
        factors = np.ones((len(textures), 1))
        for _ in range(100):
            levels = textures * weighting.v(DOUBLES, nodes.gamma, (textures * factors).ravel()).reshape(textures.shape)
            psi = nodes.gamma * factors * levels
            step = (psi / (1 + ratio * psi) @ masses - 1)[:, None] / slope
            if not weighting.balances or abs(step * slope).max() < 1e-14:
                return levels
            factors = factors * np.exp(-step)
        raise NotComputable("one texture can change Maronna's gamma too much at this size; take more samples")


def _upper_quantile(beta: int, effects: Array, chances: Array, count: int, rate: float) -> float:
    """That of a Tracy-Widom variable plus `count` independent effects, by Gil-Pelaez's integral."""
    mean = chances @ effects
    effects = effects - mean
    deviation = np.sqrt(1 + count * chances @ effects**2)
    # The midpoint rule has the error of the mass beyond this distance.
    reach = 20 * deviation + 2 * abs(effects).max()
    step, x = np.pi / reach, np.arange(-12, 16, 1 / 8)
    t = np.arange(step / 2, min(14, 4000 * step), step)
    turns = np.outer(t, effects)
    one = (-2 * np.sin(turns / 2) ** 2 + 1j * np.sin(turns)) @ chances
    logarithm = np.log1p(2 * one.real + abs(one) ** 2) / 2 + 1j * np.angle(1 + one)
    transform = np.exp(count * logarithm) * (np.exp(1j * np.outer(t, x)) @ TracyWidom(beta).pdf(x) / 8)

    def excess(level: float) -> float:
        return float(0.5 + step / np.pi * ((transform * np.exp(-1j * t * level)).imag / t).sum() - rate)

    return float(count * mean + brentq(excess, -reach, reach))
