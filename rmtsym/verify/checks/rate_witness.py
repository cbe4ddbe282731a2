"""Draws of the statistic itself, standardised by the finite-p formulas that they are to check."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import is_random
from ...core.classes import COVARIANCES, MEANS
from ...core.classes import p as dimension
from ...core.errors import NotComputable
from ...core.variables import NewPoint, gaussian
from ...numeric.evaluate import evaluate
from ...simulate.interpreter import Simulator
from ...simulate.mixture import Mixture
from ...symbolic.rates.problems import Classification, Clustering, RateProblem
from ...symbolic.rates.region import RegionPoint
from ...symbolic.rates.scalars.polynomial import Poly, express
from ...symbolic.rates.vertices import free_point
from .rate_family import Family

Sampler = Callable[[Mixture, int, int, np.random.Generator], np.ndarray]
# Draws with one training set in each row.
Draw = Callable[[np.random.Generator], np.ndarray]

# One replicate averages this many independent training sets, each with at least this many new points.
_GROUP, _NEW_POINTS, _MOST_GROUPS = 4, 16, 256


class ScoreWitness:
    """If the formulas are right, every standardised draw has mean 0 and variance 1."""

    def __init__(self, family: Family, point: RegionPoint, sampler: Sampler | None) -> None:
        self.family, self.point, self.sampler = family, point, sampler
        self._probes: dict[int, list[Draw]] = {}

    def __call__(self, rng: np.random.Generator, p: int) -> dict[str, np.ndarray]:
        if p not in self._probes:
            self._probes[p] = self._make(p)
        draws = _grouped([draw(rng) for draw in self._probes[p]])
        spread = draws[: self.counts[1]]
        means, variances = [z.mean(axis=1) for z in draws], [(z**2).mean(axis=1) for z in spread]
        return {
            "mean": np.stack(means, axis=1),
            "variance": np.stack(variances, axis=1),
            "moments": np.stack(means + variances, axis=1),
            "tails": np.mean([(np.abs(z) > 1).mean(axis=1) for z in spread], axis=0),
        }

    @property
    def counts(self) -> tuple[int, int]:
        """How many means and variances are claimed. The last draw of a clustering is a contrast, with a mean only."""
        return (6, 5) if isinstance(self.family.rates.problem, Clustering) else (2, 2)

    def _make(self, p: int) -> list[Draw]:
        family, problem = self.family, self.family.rates.problem
        values, expressions = family.arrays(self.point, p), list(map(family.concrete, problem.expressions))
        if isinstance(problem, Clustering):
            return self._pair_probes(problem, expressions, values, p)
        cases: list[tuple[int | None, dict[Any, Any]]] = [(1, values), (2, values)]
        if not isinstance(problem, Classification):
            cases = [(None, values), (None, family.arrays(RegionPoint.of(), p))]
        expansion = family.expansion
        if expansion.stands_in:
            # The moments are those given the random matrix, so they are drawn along with the statistic.
            totals = [sum(map(Poly.product, terms), Poly()) for terms in expansion.variance_terms]
            means, variances = (list(map(express, polys)) for polys in (expansion.means, totals))
        else:
            moments = family.moments(self.point, p)
            means, variances = list(map(float, moments.means)), list(map(float, moments.variances))
        return [
            _sampled(self.sampler, problem, mean, variance, given, label)
            if self.sampler and not expansion.stands_in
            else _drawn(expressions, mean, variance, given, label)
            for mean, variance, (label, given) in zip(means, variances, cases, strict=True)
        ]

    def _pair_probes(self, problem: Clustering, kernels: list[sp.Expr], values: dict[Any, Any], p: int) -> list[Draw]:
        """A double difference of a kernel removes everything but its degenerate part."""
        moments, n = self.family.moments(self.point, p), float(problem.size.xreplace(values))
        variances = list(map(float, moments.variances))

        def entry(pair: int, *names: str) -> sp.Expr:
            labels = problem.pairs[pair]
            points = (gaussian(f"{name}{a}", *problem.classes.law(a)) for name, a in zip(names, labels, strict=True))
            free = (free_point(problem.samples[a - 1], i) for i, a in enumerate(labels))
            return kernels[pair].xreplace(dict(zip(free, points, strict=True)))

        probes = []
        for pair, variance in enumerate(variances[:3]):
            twice = entry(pair, "u", "v") - entry(pair, "u", "y") - entry(pair, "w", "v") + entry(pair, "w", "y")
            probes.append(_drawn([twice], 0, 4 * variance / n, values, None))
        # The same with the other point's class changed adds the part that tilts the eigenvector.
        ends = [("v", "u"), ("y", "u")], [("u", "v"), ("u", "y")]
        for pair, (one, other) in enumerate(ends):
            twice = entry(pair, *one) - entry(pair + 1, *one) - entry(pair, *other) + entry(pair + 1, *other)
            variance = 2 * sum(variances[pair : pair + 2]) / n + 2 * variances[3 + pair] / n**2
            probes.append(_drawn([twice], 0, variance, values, None))
        crossed = entry(1, "u", "v") + entry(1, "v", "u")
        contrast = entry(0, "u", "v") + entry(2, "u", "v") - crossed
        return [*probes, _drawn([contrast], float(moments.signal) / n, 4 * max(variances[:3]) / n, values, None)]


class Evaluated:
    """Draws of a score beside the numbers that `rs.evaluate` gives for the `names` of its result's formulas.

    They are taken in the least of the `DIMENSIONS` in which none is refused.
    """

    DIMENSIONS = (16, 32, 64, 128, 256)

    def __init__(self, family: Family, point: RegionPoint, sampler: Sampler | None, names: tuple[str, ...]) -> None:
        self.family, self.point, self.sampler, self.names = family, point, sampler, names

    @cached_property
    def _setting(self) -> tuple[dict[str, np.ndarray], list[Draw]]:
        # In a small dimension, many terms of a series count towards its kurtosis, which is then slow to find.
        for p in self.DIMENSIONS[0 if self.family.rates.expansion.is_exact else 2 : -1]:
            with suppress(NotComputable):
                return self._in_dimension(p)
        return self._in_dimension(self.DIMENSIONS[-1])

    def _in_dimension(self, p: int) -> tuple[dict[str, np.ndarray], list[Draw]]:
        family, problem, values = self.family, self.family.rates.problem, self.family.arrays(self.point, p)
        numbers = {}
        for name in self.names:
            formulas = sp.flatten([getattr(family.rates, name)])
            numbers[name] = np.array(evaluate([family.concrete(sp.S(x)) for x in formulas], values), dtype=float)
        if self.sampler:
            return numbers, [_sampled(self.sampler, problem, 0, 1, values, label) for label in (1, 2)]
        return numbers, [_drawn(list(map(family.concrete, problem.expressions)), 0, 1, values, a) for a in (1, 2)]

    def errors(self) -> np.ndarray:
        return np.r_[self._setting[0]["errors"], self._setting[0]["best_errors"]]

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        numbers, draws = self._setting
        first, second = _grouped([draw(rng) for draw in draws])
        means, deviations = np.c_[first.mean(axis=1), second.mean(axis=1)], np.sqrt(numbers["variances"])
        levels = (0, *numbers["threshold"])
        wrong = [side for level in levels for side in (first < level, second > level)]
        return {
            "means": (means - numbers["means"]) / deviations,
            "threshold": (means.mean(axis=1)[:, None] - np.r_[numbers["threshold"], numbers["bias"]])
            / deviations.max(),
            "errors": np.mean(wrong, axis=2).T,
        }


def _grouped(draws: list[np.ndarray]) -> list[np.ndarray]:
    """One replicate in each row."""
    groups = min(map(len, draws)) // _GROUP
    return [z[: groups * _GROUP].reshape(groups, -1) for z in draws]


def _sampled(
    sampler: Sampler, problem: RateProblem, mean: float, variance: float, values: dict[Any, Any], label: Any
) -> Draw:
    named = {str(key): value for key, value in values.items()}
    covariances = [values.get(node, 1) for node in COVARIANCES[problem.classes.covariances]]
    sizes = named.get("n1", 1), named.get("n2", named.get("n1", 1))
    mixture = Mixture([values[node] for node in MEANS], covariances, sizes)
    count = _MOST_GROUPS * _GROUP * _NEW_POINTS
    return lambda rng: (sampler(mixture, label, count, rng).reshape(-1, _NEW_POINTS) - mean) / np.sqrt(variance)


def _drawn(expressions: list[sp.Expr], mean: Any, variance: Any, values: dict[Any, Any], label: int | None) -> Draw:
    """The expressions are the statistic, and the variance of its own noise if it has any."""
    expr = expressions[0]
    simulator = Simulator([sp.S(mean), sp.S(variance), *expressions], values, label)
    # New points that share a training set are cheap, and there is nothing to share without one. Half as many as
    # there are dimensions cost about as much as the training set.
    is_trained = expr.has(NewPoint) and is_random(_without_new_point(expr))
    points = max(_NEW_POINTS, int(values[dimension]) // 2) if is_trained else 1
    count = _GROUP * min(_MOST_GROUPS, 1 + simulator.batch(points) // _GROUP)

    def draw(rng: np.random.Generator) -> np.ndarray:
        centre, spread, value, *added = simulator(count, rng, points)
        value = value + sum(np.sqrt(own) * rng.standard_normal(value.shape) for own in added)
        return (value - centre) / np.sqrt(spread)

    return draw


def _without_new_point(expr: sp.Expr) -> sp.Basic:
    return expr.xreplace(dict.fromkeys(expr.atoms(NewPoint), MEANS[0]))
