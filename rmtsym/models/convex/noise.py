"""A noise of any law as a mixture of Gaussians, and the chance of a teacher's label given the student's score."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.laws import Atoms, Continuous, Law, Signed
from ...core.program import Rule
from ...core.teacher import Teacher
from ...numeric.convex.panels import nats, normal_cdf, normal_pdf
from ...numeric.digits import Effort
from ...numeric.quadrature import rule, rules

_MOST_CENTRES = 12
_BLOCK = 1 << 20  # entries of a table of nodes by components


def size_of(law: Law) -> Law:
    return law.size if isinstance(law, Signed) else law


def tail_index(law: Law) -> float:
    """The order from which the moments are infinite."""
    size = size_of(law)
    return float(size.moment_range[1]) if isinstance(size, Continuous) else math.inf


def law_rule(law: Law, effort: Effort, order: float = 0, breaks: Any = None) -> Rule:
    """For integrands that grow like the power `order`. Rows of `breaks` give a continuous law rows of points."""
    numbers, size, depth = effort.numbers, size_of(law), effort.depth / (1 - order / tail_index(law))
    if isinstance(size, Continuous) and size.family == "lognormal":
        depth *= (1 + order * abs(float(size.parameters[1] * size.power)) / math.sqrt(2 * nats(effort))) ** 2
    if breaks is None or isinstance(law, Atoms):
        return rule(law, numbers, (), effort.fineness, depth)
    if isinstance(law, Continuous):
        return rules(law, numbers, breaks, effort.fineness, depth)
    assert isinstance(law, Signed)
    shift, scale = numbers.convert(law.location), numbers.convert(law.scale)
    found = rules(law.standard, numbers, (breaks - shift) / scale, effort.fineness, depth)
    return Rule(shift + scale * found.points, found.weights)


def as_gaussians(law: Law, effort: Effort, order: float = 0, breaks: Any = None) -> tuple[Any, Any, Any]:
    """Weights, means and variances. Student's law mixes variances, in which its means are smooth on every scale."""
    numbers = effort.numbers
    if not (isinstance(law, Signed) and law.symmetric):
        found = law_rule(law, effort, order, breaks)
        return found.weights, found.points, 0 * found.weights
    half = law.size.parameters[0] / 2
    variance = law.scale**2
    mixing = Atoms([variance], [1], "") if law.is_normal else Continuous("gamma", (half,), variance * half, -sp.S.One)
    found = law_rule(mixing, effort, order / 2)
    return found.weights, numbers.convert(law.location) + 0 * found.weights, found.points


def is_symmetric(law: Law) -> bool:
    """About 0."""
    if isinstance(law, Atoms):
        values, masses = law.exact_values, law.exact_probabilities
        return values == tuple(-value for value in values[::-1]) and masses == masses[::-1]
    if isinstance(law, Signed) and not law.symmetric:
        return law.size.family == "uniform" and law.size.power == 1 and sum(law.support) == 0
    return isinstance(law, Signed) and law.location == 0


class Tilt(NamedTuple):
    """The chance of the `label` is that of shift + slope z + blur z' + label noise > 0, for a standard normal z'."""

    teacher: Teacher
    label: np.ndarray
    shift: Any
    slope: Any
    blur: Any

    def at(self, law: np.ndarray, z: Any, effort: Effort) -> tuple[Any, Any]:
        """That chance and its derivative in the shift, at a row of z for each of the numbers `law`."""
        numbers, u, blur = effort.numbers, self.shift[law, None] + self.slope[law, None] * z, self.blur[law, None]
        if self.teacher.link == "sign":
            noise, label = self.teacher.noise, self.label[law, None]
            if isinstance(noise, Atoms) or getattr(noise, "symmetric", False):
                return _blurred(u, blur, label, as_gaussians(noise, effort), effort)
            parts = [_across_step(noise, u[k], blur[k], label[k], effort) for k in _blocks(500 * u.shape[1], len(u))]
            return np.concatenate([chance for chance, _ in parts]), np.concatenate([density for _, density in parts])
        # The sum of a normal and a logistic variable is integrated over the narrower of the two.
        chance, density, is_narrow = 0 * u, 0 * u, blur[:, 0] < 4
        if is_narrow.any():
            chance[is_narrow], density[is_narrow] = _logistic_over_normal(u[is_narrow], blur[is_narrow], effort)
        if (wide := ~is_narrow).any():
            points, step = _even(nats(effort) + 3, 2 * math.pi * 2.7, effort)
            weights = step / (2 + numbers.exp(points) + numbers.exp(-points))
            chance[wide], density[wide] = _blurred(
                u[wide], blur[wide], np.ones((1, 1), int), (weights, points, 0 * points), effort
            )
        return chance, density

    def cost(self, effort: Effort) -> float:
        """Of `at`, next to the rest of the work at a node."""
        if self.teacher.link == "logistic":
            return effort.numbers.digits * effort.fineness / 2
        count = as_gaussians(self.teacher.noise, effort, 0, effort.numbers.array([0.5])[:, None])[0].size
        return 1 + (count - 1) * (1 if effort.numbers is DOUBLES else 8)

    def marks(self, effort: Effort) -> Any:
        """The z at which to cut a quadrature: evenly across each rise of the chance, and ever wider in its tails."""
        noise, reach = self.teacher.noise, math.sqrt(2 * nats(effort)) + 4
        shift, slope, blur = (each.astype(float)[:, None, None] for each in (self.shift, self.slope, self.blur))
        if isinstance(noise, Signed) and noise.symmetric:
            centres, width = np.array([float(noise.location)]), float(noise.scale) * (1 if noise.is_normal else 0.5)
        else:
            centres = noise.values if isinstance(noise, Atoms) else np.array([*map(float, noise.support)])
            centres, width = centres[np.isfinite(centres)], float(self.teacher.link == "logistic")
        centres = -self.label[:, None, None] * centres[:: math.ceil(len(centres) / _MOST_CENTRES), None]
        widths = np.hypot(blur, width)
        if not (is_sharp := abs(slope) > widths / 2).any():
            return None
        far = np.max(np.where(is_sharp, (abs(centres - shift) + reach * abs(slope)) / widths, 0))
        is_light = isinstance(noise, Atoms) or getattr(noise, "is_normal", False)
        tails = reach if self.teacher.link == "logistic" else 1 if is_light else 1e30
        doublings = math.ceil(math.log2(min(max(far / reach, 1), tails)))
        steps = reach * np.append(np.arange(1, 6) / 5, 2.0 ** np.arange(1, doublings + 1))
        found = np.where(is_sharp, (centres + widths * np.concatenate([-steps, [0], steps]) - shift) / slope, 0)
        return effort.numbers.lift(found.reshape(len(found), -1))


def _even(reach: float, strip: float, effort: Effort, loss: float = 0) -> tuple[Any, Any]:
    """The points of a trapezoid rule whose error is exp(loss - strip/step), and its step."""
    step = strip / (effort.numbers.digits * math.log(10) * effort.fineness + loss)
    count, exact = math.ceil(reach / step), effort.numbers.convert(step)
    return np.arange(-count, count + 1).astype(effort.numbers.dtype) * exact, exact


def _blocks(size: int, count: int) -> Iterable[slice]:
    length = max(_BLOCK // size, 1)
    return (slice(first, first + length) for first in range(0, count, length))


def _blurred(u: Any, blur: Any, label: Any, noise: tuple[Any, Any, Any], effort: Effort) -> tuple[Any, Any]:
    numbers, chance, density = effort.numbers, 0 * u, 0 * u
    for block in _blocks(u.size, len(noise[0])):
        weights, means, variances = (each[block] for each in noise)
        deviations = numbers.sqrt(blur[..., None] ** 2 + variances)
        x = (u[..., None] + label[..., None] * means) / deviations
        chance, density = (
            chance + normal_cdf(numbers, x) @ weights,
            density + normal_pdf(numbers, x) / deviations @ weights,
        )
    return chance, density


def _across_step(noise: Law, u: Any, blur: Any, label: Any, effort: Effort) -> tuple[Any, Any]:
    """A small blur makes the chance all but a step in the noise, so each u has a rule that is cut at its own step."""
    numbers, found = effort.numbers, law_rule(noise, effort, 0, (-label * u).reshape(-1, 1))
    points, weights = (each.reshape(*u.shape, -1) for each in (found.points, found.weights))
    x = (u[..., None] + label[..., None] * points) / blur[..., None]
    return (normal_cdf(numbers, x) * weights).sum(axis=2), (normal_pdf(numbers, x) * weights).sum(axis=2) / blur


def _logistic_over_normal(u: Any, blur: Any, effort: Effort) -> tuple[Any, Any]:
    """The exponential of a sum is a product, so that the inner rule needs arithmetic alone."""
    numbers, widest, reach = effort.numbers, float(blur.max()), math.sqrt(2 * nats(effort))
    height = min(math.pi / max(widest, 1e-9), reach)  # of the nearest pole
    points, step = _even(reach + widest + 0.5, 2 * math.pi * height, effort, height**2 / 2 + 3)
    distinct, which = np.unique(blur[:, 0], return_inverse=True)
    odds, chance, density = numbers.exp(np.maximum(-u, -600) if numbers is DOUBLES else -u), 0 * u, 0 * u
    odds = np.minimum(odds, 1e260) if numbers is DOUBLES else odds
    for block in _blocks(u.size, len(points)):
        against = odds[..., None] * numbers.exp(distinct[:, None] * points[block])[which, None]
        chances, weights = 1 / (1 + against), step * normal_pdf(numbers, points[block])
        chance, density = chance + chances @ weights, density + (against * chances * chances) @ weights
    return chance, density
