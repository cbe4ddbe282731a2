"""Rates in the feature space of a kernel, seen through a finite layer of random features.

The classes have the mean features m + d/2 and m - d/2. Every moment that is needed comes from the Hoeffding
decomposition of the kernel between two points, so nothing is averaged over a sample.
"""

from collections.abc import Callable
from itertools import product
from operator import eq
from typing import Any, Self

import sympy as sp
from gmpy2 import mpq

from . import symmetry
from .chaos import Chaos, most
from .lowering import Lowering, free_point
from .problems import Moments, Problem, holding
from .regime import Regime
from .region import HALF, Point
from .result import Rates
from .ring import Poly

_CLASSES = (1, 2)
_PAIRS = tuple(product(_CLASSES, repeat=2))


class _InFeatures(Problem):
    """The expressions are the kernel for each pair of classes, that of a point with itself in each class, the size of
    a class, that size over the number of random features, and the `slack`."""

    @classmethod
    def of(
        cls,
        mixture: Any,
        kernel: Callable[[sp.MatrixExpr, sp.MatrixExpr], sp.Expr],
        diagonal: Callable[[sp.MatrixExpr], sp.Expr],
        features: sp.Expr,
        slack: sp.Expr = sp.oo,
    ) -> Self:
        """For classes of one size. `diagonal` is the kernel of a point with itself, and `features` may be infinite."""
        points = {(a, i): free_point(mixture.samples[a - 1], i) for a in _CLASSES for i in (0, 1)}
        entries = [kernel(points[a, 0], points[b, 1]) for a, b in _PAIRS] + [diagonal(points[a, 0]) for a in _CLASSES]
        first, second = (mixture.average(a, lambda point: kernel(mixture.x, point)) for a in _CLASSES)
        expressions = (*entries, mixture.n1, mixture.n1 / features, slack)
        return cls(mixture.classes, mixture.n1 * (first - second), expressions, mixture.samples)

    def has_no_signal(self, point: Point) -> bool:
        return symmetry.has_no_signal(self.written, point)

    def ceiling(self, point: Point) -> mpq:
        return max(point.mu, point.square / 2)

    def _entry(self, lowering: Lowering, a: int, b: int) -> Chaos:
        return lowering.value(self.expressions[_PAIRS.index((a, b))], (a, b))

    def _products(self, lowering: Lowering) -> list[Chaos]:
        """Of the mean features of the classes: 1 with 1, 1 with 2, and 2 with 2."""
        return [holding(self._entry(lowering, *pair), set()) for pair in ((1, 1), (1, 2), (2, 2))]

    def _spreads(self, lowering: Lowering) -> list[Chaos]:
        """The total variance of the features in each class."""
        own = (lowering.value(self.expressions[len(_PAIRS) + a - 1], (a,)) for a in _CLASSES)
        return [_leading(_less(holding(x, set()), k)) for x, k in zip(own, self._products(lowering)[::2], strict=True)]


class FeatureDistance(_InFeatures):
    """How D^2 = d' (I + m m'/slack)^-1 d compares with the noise of the random features."""

    meaning = (
        "Up to positive constants, the signal is $n_1 D^2$, with $D$ the distance between the classes in the space of "
        "features, and $V_1 + V_2$ is the variance that the random features add."
    )

    def moments(self, lowering: Lowering) -> Moments:
        size, share, slack = self.expressions[-3:]
        first, across, second = self._products(lowering)
        spread = _order(_halfway(*self._spreads(lowering)))
        square = _less(first.plus(second), across.plus(across))
        if slack.is_finite:
            # By Sherman and Morrison's formula, the metric is a multiple of (|m|^2 + slack) I - m m'.
            scale = _halfway(_halfway(first, second), across).plus(lowering.value(slack))
            gram = _less(first.times(second, ()), across.times(across, ()))
            square = gram.plus(square.times(lowering.value(slack), ()))
            spread = spread.times(_order(_leading(scale)), ())
        signal = square.scaled(lowering.value(size).mean)
        added = [x.times(spread.scaled(lowering.value(share).mean), ()) for x in (spread, signal)]
        return Moments([lowering] * 2, [signal], [Poly.number(1)], [_beside(x.like({}), x) for x in added], added=added)


class NearestMean(_InFeatures):
    """The score n1 (phi(x) - m)' e, with e the difference of the two sample means of the features."""

    meaning = (
        "The signal is $n_1 D^2$, with $D$ the distance between the classes in the space of features. $V_a$ is the "
        "variance of the nearest-mean score in class $a$, over the data and the random features."
    )

    def moments(self, lowering: Lowering) -> Moments:
        size, share, _ = self.expressions[-3:]
        count, root, per_feature = (lowering.value(x).mean for x in (size, sp.sqrt(size), share))
        spreads = self._spreads(lowering)
        gaps = [_less(self._entry(lowering, a, 1), self._entry(lowering, a, 2)) for a in _CLASSES]
        values = [holding(gap, set()).scaled(count) for gap in gaps]
        # The random features add |e|^2 |phi(x) - m|^2 over their number.
        added = [_less(*values).plus(*spreads).times(x, ()).scaled(per_feature) for x in spreads]
        # The part in x alone is d' phi(x). That in a training point too is summed over independent points.
        noises = [holding(gap, {0}).scaled(count).plus(holding(gap, {0, 1}).scaled(root)) for gap in gaps]
        contrast = [Poly.number(1), Poly.number(-1)]
        return Moments([lowering] * 2, values, contrast, list(map(_beside, noises, added)), added=added)


class Sides(Rates):
    """Rates that are expanded at each point only until the signal is known to reach the noise, or to miss it."""

    def at(self, norm_mu: object = None, trace_dC: object = None, trace_dC2: object = None) -> Regime:
        regime = Regime(self.study, self._point(norm_mu, trace_dC, trace_dC2))
        return super().at(norm_mu, trace_dC, trace_dC2) if regime.ratio.low < 0 <= regime.ratio.high else regime


def _beside(outcome: Chaos, variance: Chaos) -> Chaos:
    """What a variance leaves out counts with its root beside a standard deviation."""
    return outcome.like(
        dict(outcome.terms), most(outcome.error, variance.error and tuple(x / 2 for x in variance.error))
    )


def _leading(factor: Chaos) -> Chaos:
    """A positive factor without its terms of lower order."""
    size = factor.algebra.space.size
    kept = {key: value for key, value in factor.mean.items() if any(map(eq, size(key), factor.size or ()))}
    return factor.like({(): Poly(kept)})


def _order(factor: Chaos) -> Chaos:
    """A positive factor as a power of p, where its order does not change with |mu|."""
    space, orders = factor.algebra.space, set(factor.size or ())
    return factor.like({(): space.power(Poly.of(space.p), orders.pop())}) if len(orders) == 1 else factor


def _less(first: Chaos, second: Chaos) -> Chaos:
    return first.plus(second.scaled(Poly.number(-1)))


def _halfway(first: Chaos, second: Chaos) -> Chaos:
    return first.plus(second).scaled(Poly.number(HALF))
