"""The samples' side: the law of a point's left-out margin or residual, and the means of the loss under it.

A state holds (m, s, kappa, b) for each class. For a mixture, m and s^2 are the mean and the variance of x'w at texture
1. For a teacher of labels, m is the part of x'w along the teacher's score, and s the rest. For a regression, s^2 is the
squared error. The four means are the pull on w along the class's direction, gamma, theta, and the pull on b.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...core.arithmetic import Arithmetic
from ...core.laws import Atoms, Law
from ...core.losses import t
from ...core.program import Rule
from ...core.teacher import Teacher
from ...numeric.convex.graph import Graph, graph_of
from ...numeric.convex.panels import Gaussians, Nodes, gaussian_means, normal_cdf, normal_pdf
from ...numeric.digits import Effort
from .noise import Tilt, as_gaussians, law_rule


class Columns:
    """The parameters by name, with an entry for each row, in any kind of number."""

    def __init__(self, columns: Mapping[str, np.ndarray]) -> None:
        self.given, self._read = dict(columns), dict[tuple[str, Arithmetic], Any]()

    def __call__(self, name: str, rows: Any, numbers: Arithmetic) -> Any:
        if (name, numbers) not in self._read:
            self._read[name, numbers] = numbers.read(self.given[name])
        return self._read[name, numbers][rows]


class Spread(NamedTuple):
    """Gaussian laws on a grid of this `shape`: rows, then classes or labels, then textures and parts of the noise."""

    shape: tuple[int, ...]
    weight: Any
    texture: Any
    laws: Gaussians
    tilt: Tilt | None = None

    @classmethod
    def of(cls, weight: Any, texture: Any, mean: Any, deviation: Any, k: Any) -> "Spread":
        spread = np.broadcast_arrays(weight, texture, mean, deviation, k)
        weight, texture, *laws = (each.ravel() for each in spread)
        return cls(spread[0].shape, weight, texture, Gaussians(*laws))

    def summed(self, values: Any) -> Any:
        """For each row and class."""
        return (self.weight * values).reshape(*self.shape[:2], -1).sum(axis=2)


@dataclass
class Samples:
    """`orders` are the powers of the noise and of the texture like which the integrands grow."""

    graph: Graph
    columns: Columns
    texture: Law
    labels: np.ndarray
    orders: tuple[float, float]

    def corners(self, effort: Effort) -> tuple[Any, Any]:
        """The points (r, slope) at which the graph turns. A smooth loss turns most between its far slopes."""
        table = self.graph.table(effort.numbers)
        if table.is_corner.any():
            return table.r[table.is_corner], table.slope[table.is_corner]
        slopes = [slope for slope in self.graph.far_slopes if abs(slope) < 1e100] or [table.slope[table.is_end][0]]
        return effort.numbers.array([0.0] * len(slopes)), effort.numbers.array(slopes)

    def textures(self, mean: Any, kappa: Any, effort: Effort, places: tuple[Any, Any] | None) -> Rule:
        """A rule that is cut where the image r + tau kappa slope of a corner sweeps past the `mean`."""
        if isinstance(self.texture, Atoms):
            return law_rule(self.texture, effort)
        r, slope = places or self.corners(effort)
        r, slope = (r[slope != 0], slope[slope != 0]) if slope.any() else (1 + 0 * r[:1], 1 + 0 * r[:1])
        breaks = abs((mean - r) / slope) / kappa
        breaks = np.where(breaks > 0, breaks, 1 / kappa)
        found = law_rule(self.texture, effort, self.orders[1], breaks.reshape(-1, len(r)))
        return Rule(*(each.reshape(*breaks.shape[:2], -1) for each in (found.points, found.weights)))

    def spread(self, rows: Any, state: Any, effort: Effort, places: tuple[Any, Any] | None = None) -> Spread:
        """`places` are the points (r, slope) of the graph at which an integrand is not smooth."""
        m, s, kappa, b = (state[..., k, None] for k in range(4))
        mean = self.labels[:, None] * (m + b)
        tau = self.textures(mean, kappa, effort, places)
        return Spread.of(tau.weights, tau.points, mean, effort.numbers.sqrt(tau.points) * s, tau.points * kappa)

    def means(self, rows: Any, state: Any, effort: Effort) -> Any:
        spread = self.spread(rows, state, effort)
        g, square, give = self.integrated(spread, effort, lambda at: (at.g, at.g * at.g, at.give))
        pull = self.labels * spread.summed(g)
        return np.stack([pull, spread.summed(spread.texture * square), spread.summed(spread.texture * give), pull], -1)

    def integrated(self, spread: Spread, effort: Effort, integrands: Any, **options: Any) -> list[Any]:
        marks, cost = (spread.tilt.marks(effort), spread.tilt.cost(effort)) if spread.tilt else (None, 1)
        return gaussian_means(
            self.graph, spread.laws, effort, integrands, marks, cost=cost / spread.shape[0], **options
        )

    def _tilted(self, spread: Spread, effort: Effort, integrand: Any, **options: Any) -> Any:
        def tilted(at: Nodes) -> list[Any]:
            return [integrand(at) * (spread.tilt.at(at.law, at.z, effort)[0] if spread.tilt else 1)]

        return spread.summed(self.integrated(spread, effort, tilted, **options)[0])

    def loss(self, rows: Any, state: Any, effort: Effort) -> Any:
        """The mean loss at the fitted values. Like all below, it is joint with the label of a teacher."""
        return self._tilted(self.spread(rows, state, effort), effort, lambda at: at.loss, with_loss=True)

    def masses(self, rows: Any, state: Any, effort: Effort) -> Any:
        return self._mass(self.spread(rows, state, effort), effort)

    def distribution(self, rows: Any, state: Any, effort: Effort, place: Any, slope: Any, curvature: Any = None) -> Any:
        """The chance that h < place + k slope; or with a `curvature`, its derivative in the place."""
        numbers = effort.numbers
        spread = self.spread(rows, state, effort, (np.array([place]), np.array([slope])))
        mean, deviation, k = spread.laws
        z = (place - mean + k * slope) / deviation
        if curvature is not None:
            chance = spread.tilt.at(np.arange(len(z)), z[:, None], effort)[0][:, 0] if spread.tilt else 1
            return spread.summed(normal_pdf(numbers, z) * chance * (1 + k * curvature) / deviation)
        return self._mass(spread, effort, below=z) if spread.tilt else spread.summed(normal_cdf(numbers, z))

    def _mass(self, spread: Spread, effort: Effort, **options: Any) -> Any:
        """The loss plays no part, so a straight one stands in for it."""
        return replace(self, graph=graph_of(t, ()))._tilted(spread, effort, lambda at: 1, **options)


@dataclass
class Labelled(Samples):
    """A margin's density is Gaussian times the chance of its label. One label stands for both if they mirror."""

    teacher: Teacher

    def spread(self, rows: Any, state: Any, effort: Effort, places: tuple[Any, Any] | None = None) -> Spread:
        numbers, (m, s, kappa, b) = effort.numbers, (state[..., k, None] for k in range(4))
        label = self.labels[:, None]
        tau = self.textures(label * b, kappa, effort, places)
        signal, offset = (self.columns(name, rows, numbers)[:, None, None] for name in ("signal", "offset"))
        root, length = numbers.sqrt(tau.points), numbers.sqrt(m * m + s * s)
        spread = Spread.of(tau.weights * 2 / len(label), tau.points, label * b, root * length, tau.points * kappa)
        scale = root * numbers.sqrt(signal) / length
        parts = (np.broadcast_to(each, spread.shape).ravel() for each in (label, label * offset, scale * m, scale * s))
        return spread._replace(tilt=Tilt(self.teacher, *parts))

    def means(self, rows: Any, state: Any, effort: Effort) -> Any:
        spread = self.spread(rows, state, effort)
        tilt = spread.tilt
        assert tilt is not None

        def integrands(at: Nodes) -> list[Any]:
            chance, density = tilt.at(at.law, at.z, effort)
            return [at.g * density, at.g * at.g * chance, at.give * chance, at.g * chance]

        *textured, g = self.integrated(spread, effort, integrands)
        pull, gamma, theta = (spread.summed(spread.texture * each) for each in textured)
        pull = pull * effort.numbers.sqrt(self.columns("signal", rows, effort.numbers))[:, None]
        return np.stack([pull, gamma, theta, self.labels * spread.summed(g)], -1).sum(axis=1, keepdims=True)


@dataclass
class Responses(Samples):
    """A residual is the noise, plus a Gaussian whose variance is the texture times the squared error."""

    teacher: Teacher

    def spread(self, rows: Any, state: Any, effort: Effort, places: tuple[Any, Any] | None = None) -> Spread:
        numbers, (_, s, kappa, b) = effort.numbers, (state[..., k, None] for k in range(4))
        shift = self.columns("offset", rows, numbers)[:, None, None] - b
        rule = self.textures(shift, kappa, effort, places)
        tau, shift, (r, slope) = rule.points[..., None], shift[..., None], places or self.corners(effort)
        k = tau * kappa[..., None]
        noise = as_gaussians(self.teacher.noise, effort, self.orders[0], (r + k * slope - shift).reshape(-1, len(r)))
        weight, mean, variance = (each.reshape(*k.shape[:3], -1) if each.ndim > 1 else each for each in noise)
        deviation = numbers.sqrt(variance + tau * s[..., None] ** 2)
        return Spread.of(rule.weights[..., None] * weight, tau, shift + mean, deviation, k)
