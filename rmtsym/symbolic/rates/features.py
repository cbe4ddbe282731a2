"""Rates in the feature space of a kernel, seen through a finite layer of random features.

The classes have the mean features m + d/2 and m - d/2. Every moment that is needed comes from the Hoeffding
decomposition of the kernel between two points, so nothing is averaged over a sample.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from operator import eq
from typing import Any, NamedTuple, Self

import sympy as sp
from gmpy2 import mpq

from . import symmetry
from .lowering.rules import Lowering
from .problems import LoweredProblem, RateProblem, hoeffding_part
from .region import HALF, RegionPoint
from .results.rates import Rates
from .results.regime import Regime
from .scalars.polynomial import Poly
from .vertices import free_point
from .wick.chaos import Chaos

_CLASSES = (1, 2)
_PAIRS = tuple(product(_CLASSES, repeat=2))


class SplitKernel(NamedTuple):
    """A kernel as `level`(x) `level`(z) + `rest`(x, z), where the rest is small. `own`(x) is `rest`(x, x)."""

    level: Callable[[sp.MatrixExpr], sp.Expr]
    rest: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr]
    own: Callable[[sp.MatrixExpr], sp.Expr]

    def whole(self, x: sp.MatrixExpr, z: sp.MatrixExpr) -> sp.Expr:
        return self.level(x) * self.level(z) + self.rest(x, z)


class _Parts(NamedTuple):
    """The parts of a split kernel, for each class or pair of classes.

    `size` is the size of a class, and `share` is that over the number of features. `slack` is that of
    `FeatureDistance`.
    """

    rests: sp.Tuple
    levels: sp.Tuple
    owns: sp.Tuple
    wholes: sp.Tuple
    size: sp.Expr
    share: sp.Expr
    slack: sp.Expr


class _InFeatures(RateProblem):
    """The expressions are the `_Parts`."""

    has_moments = False

    @classmethod
    def of(cls, mixture: Any, kernel: SplitKernel, features: sp.Expr, slack: sp.Expr = sp.oo) -> Self:
        """For classes of one size. The number of random `features` may be infinite."""
        points = {(a, i): free_point(mixture.samples[a - 1], i) for a in _CLASSES for i in (0, 1)}
        rests, wholes = (
            sp.Tuple(*(f(points[a, 0], points[b, 1]) for a, b in _PAIRS)) for f in (kernel.rest, kernel.whole)
        )
        levels, owns = (sp.Tuple(*(f(points[a, 0]) for a in _CLASSES)) for f in (kernel.level, kernel.own))
        first, second = (mixture.average(a, partial(kernel.whole, mixture.x)) for a in _CLASSES)
        parts = _Parts(rests, levels, owns, wholes, mixture.n1, mixture.n1 / features, slack)
        return cls(mixture.classes, mixture.n1 * (first - second), parts, mixture.samples)

    def has_no_signal(self, point: RegionPoint) -> bool:
        return symmetry.has_no_signal(self.written, point)

    def best_possible(self, point: RegionPoint) -> mpq:
        return max(point.mu, point.square / 2)

    @property
    def parts(self) -> _Parts:
        return _Parts(*self.expressions)

    def _rests(self, lowering: Lowering) -> list[Chaos]:
        """The mean of the rest for the pairs (1, 1), (1, 2) and (2, 2)."""
        entries = zip(self.parts.rests, _PAIRS, strict=True)
        return [_mean(lowering.value(entry, (a, b))) for entry, (a, b) in entries if a <= b]

    def _variances(self, lowering: Lowering) -> list[Chaos]:
        """The total variance of the features in each class. The level concentrates, and adds nothing to it."""
        owns = _class_means(lowering, self.parts.owns)
        return [_leading(own - rest) for own, rest in zip(owns, self._rests(lowering)[::2], strict=True)]


class FeatureDistance(_InFeatures):
    """How D^2 = d' (I + m m'/slack)^-1 d compares with the noise of the random features."""

    meaning = (
        "Up to positive constants, the signal is $n_1 D^2$, with $D$ the distance between the classes in the space of "
        "features, and $V_1 + V_2$ is the variance that the random features add."
    )
    assumption = (
        "The squared distance between the classes' mean features is the contrast of the kernel's means over the pairs "
        "of classes. Without an intercept, Sherman and Morrison's formula discounts its part along the overall mean "
        "feature. Each random feature adds noise in proportion to the variance of the features within a class."
    )

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        parts, one = self.parts, lowering.value(sp.S.One)
        (first, across, second) = self._rests(lowering)
        levels = _class_means(lowering, parts.levels)

        def square_of(u: Chaos, v: Chaos) -> Chaos:
            """The squared length of u times the rest of class 1, less v times that of class 2."""
            return (u * (u * first - v.plus(v) * across)).plus(v * (v * second))

        difference = levels[0] - levels[1]
        variance = _order(_halfway(*self._variances(lowering)))
        square = square_of(one, one).plus(difference * difference)
        if parts.slack.is_finite:
            # By Sherman and Morrison's formula, D^2 (|m|^2 + slack) is slack |d|^2 plus the Gram determinant of the two
            # mean features. With a level, |m| is of order 1, and the determinant's terms in the level have its order.
            slack = lowering.value(parts.slack)
            if any(parts.levels):
                determinant = square_of(*levels[::-1])
            else:
                determinant = first * second - across * across
                variance *= _halfway(_halfway(first, second), across).plus(slack)
            square = determinant.plus(square * slack)
        signal = square.scaled(lowering.value(parts.size).mean)
        added = [x * variance.scaled(lowering.value(parts.share).mean) for x in (variance, signal)]
        return LoweredProblem(
            [lowering] * 2, [signal], [Poly.number(1)], [x.like({}).with_error_of(x) for x in added], added=added
        )


class NearestMean(_InFeatures):
    """The score n1 (phi(x) - m)' e, with e the difference of the two sample means of the features."""

    meaning = (
        "The signal is $n_1 D^2$, with $D$ the distance between the classes in the space of features. $V_a$ is the "
        "variance of the nearest-mean score in class $a$, over the data and the random features."
    )
    assumption = (
        "At a large ridge the score is that of the nearest mean feature. Its noise is the sum of two parts of the "
        "kernel's Hoeffding decomposition, in the new point and in a pair of points, and of the random features' own: "
        "the squared lengths of the readout and of the new point's features, over the number of features."
    )

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        parts, variances = self.parts, self._variances(lowering)
        count, root, share = (lowering.value(x).mean for x in (parts.size, sp.sqrt(parts.size), parts.share))
        entries = list(map(lowering.value, parts.wholes, _PAIRS))
        differences = [entries[0] - entries[1], entries[2] - entries[3]]
        values = [_mean(difference).scaled(count) for difference in differences]
        # The random features add |e|^2 |phi(x) - m|^2 over their number.
        added = [((values[0] - values[1]).plus(*variances) * variance).scaled(share) for variance in variances]
        # The part in x alone is d' phi(x). That in a training point too is summed over independent points.
        noises = [
            hoeffding_part(difference, {0}).scaled(count).plus(hoeffding_part(difference, {0, 1}).scaled(root))
            for difference in differences
        ]
        contrast = [Poly.number(1), Poly.number(-1)]
        return LoweredProblem(
            [lowering] * 2, values, contrast, list(map(Chaos.with_error_of, noises, added)), added=added
        )


class RatesUntilDecided(Rates):
    """Rates that are expanded at each point only until the signal is known to reach the noise, or to miss it.

    Where that stays open, `otherwise` may give the same rates from another form of the kernel.
    """

    def __init__(self, problem: RateProblem, otherwise: Callable[[], Rates | None] | None = None) -> None:
        super().__init__(problem)
        self._arguments, self._otherwise = (problem, otherwise), otherwise

    def at(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> Regime:
        regime = Regime(self.expansion, self._point(norm_mu, trace_dC, trace_dC2))
        if regime.ratio.low < 0 <= regime.ratio.high:
            regime = super().at(norm_mu, trace_dC, trace_dC2)
        if regime.ratio.low < regime.ratio.high and self._otherwise and (other := self._otherwise()):
            return other.at(norm_mu, trace_dC, trace_dC2)
        return regime


def _leading(factor: Chaos) -> Chaos:
    """A factor that is bounded away from zero, without its terms of lower order."""
    bound = factor.algebra.ring.bound
    return factor.like({(): factor.mean.where(lambda key: any(map(eq, bound(key), factor.bound or ())))})


def _order(factor: Chaos) -> Chaos:
    """Such a factor as a power of p, where its order does not change with |mu|."""
    ring, orders = factor.algebra.ring, set(factor.bound or ())
    return factor.like({(): ring.power(Poly.of(ring.p), orders.pop())}) if len(orders) == 1 else factor


def _class_means(lowering: Lowering, entries: sp.Tuple) -> list[Chaos]:
    return [_mean(lowering.value(entry, (a,))) for entry, a in zip(entries, _CLASSES, strict=True)]


def _mean(value: Chaos) -> Chaos:
    return hoeffding_part(value, set())


def _halfway(first: Chaos, second: Chaos) -> Chaos:
    return first.plus(second).scaled(Poly.number(HALF))
