"""What signal and noise mean for a classifier, a test and spectral clustering."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import sympy as sp
from gmpy2 import mpq

from ...core.classes import Classes, SampleSize
from ...core.samples import Average, Sample, SampleMean, Scatter
from ...core.variables import with_class
from . import symmetry
from .lowering.rules import Lowering
from .region import HALF, RegionPoint, to_mpq, vanishes
from .scalars.polynomial import Poly
from .vertices import FREE, Scope, free_point, kind
from .wick import graphs
from .wick.chaos import Chaos


@dataclass
class LoweredProblem:
    """The signal and the bias are the sums of the means of the `values`, weighted by `contrast` and by `midpoint`.

    The noise is the standard deviation of the `outcomes`, to whose variances the means of `added` are added. Each value
    and outcome comes from one of the `lowerings`.
    """

    lowerings: list[Lowering]
    values: list[Chaos]
    contrast: list[Poly]
    outcomes: list[Chaos]
    midpoint: list[Poly] = field(default_factory=list)
    added: list[Chaos] = field(default_factory=list)
    # None where the noise of those variances is not known to be Gaussian.
    added_is_gaussian: bool | None = True


@dataclass(frozen=True)
class RateProblem:
    """`written` is the user's expression, and `expressions` are those that are lowered."""

    # What the signal and the variances are, with LaTeX between dollar signs.
    meaning: ClassVar[str]
    # Whether they are moments of a statistic at finite p. If not, only their leading terms mean anything.
    has_moments: ClassVar[bool] = True
    # What is typed into the method `lowered`, and not derived from the statistic as written.
    assumption: ClassVar[str] = ""
    # A derived step that comes before the expansion.
    method: ClassVar[str] = ""

    classes: Classes
    written: sp.Expr
    expressions: tuple[sp.Expr, ...]
    samples: tuple[Sample, ...] = ()

    @property
    def whole(self) -> sp.Basic:
        return sp.Tuple(*self.expressions, *self.samples)

    def changed(self, change: Callable[[sp.Expr], sp.Expr]) -> Self:
        return replace(self, expressions=tuple(map(change, self.expressions)))

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        raise NotImplementedError

    def has_no_signal(self, point: RegionPoint) -> bool:
        """Whether symmetry alone makes the signal zero."""
        return False

    def _only_scale_differs(self, point: RegionPoint) -> bool:
        return bool(self.classes.C.is_Identity and point.scalar and vanishes(point.mu))

    def best_possible(self, point: RegionPoint) -> mpq:
        """The exponent of signal over noise for the likelihood ratio, which nothing beats while it is negative.

        That is the Hammersley-Chapman-Robbins inequality. The test sees every training point.
        """
        return max(point.mu, point.square / 2) + self._growth / 2

    @cached_property
    def _growth(self) -> mpq:
        return max(to_mpq(size.growth) for size in self.whole.atoms(SampleSize))


class Classification(RateProblem):
    meaning = (
        "The signal is the mean of the score for a new point from class 1 less that for class 2, and the bias is their "
        "midpoint. $V_a$ is the variance in class $a$, over the new point and the training set."
    )

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        return self.between(lowering, [lowering.value(with_class(self.expressions[0], label)) for label in (1, 2)])

    def between(self, lowering: Lowering, outcomes: list[Chaos]) -> LoweredProblem:
        return LoweredProblem(
            [lowering] * 2, outcomes, [Poly.number(1), Poly.number(-1)], outcomes, [Poly.number(HALF)] * 2
        )

    def has_no_signal(self, point: RegionPoint) -> bool:
        score = self.expressions[0]
        ignores_it = self._only_scale_differs(point) and symmetry.ignores_scale(score, [self.classes.point])
        return ignores_it or symmetry.has_no_signal(score, point)

    def best_possible(self, point: RegionPoint) -> mpq:
        return max(point.mu, point.square / 2)


class NoisyClassification(Classification):
    """The expressions are the mean and the variance of a score that is Gaussian given all the points."""

    meaning = Classification.meaning + " It includes the mean of the variance of its own noise."

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        plain = super().lowered(lowering)
        added = [lowering.value(with_class(self.expressions[1], label)) for label in (1, 2)]
        outcomes = list(map(Chaos.with_error_of, plain.outcomes, added))
        return replace(plain, outcomes=outcomes, added=added)


class Detection(RateProblem):
    meaning = (
        "The signal is the mean of the statistic less that under the null hypothesis, where both samples are "
        r"$\mathcal{N}(0, C)$. $V_1$ is its variance, and $V_2$ that under the null hypothesis."
    )

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        lowerings = [lowering, lowering.under_null()]
        return self.between(lowerings, [each.value(self.expressions[0]) for each in lowerings])

    def between(self, lowerings: list[Lowering], outcomes: list[Chaos]) -> LoweredProblem:
        return LoweredProblem(lowerings, outcomes, [Poly.number(1), Poly.number(-1)], outcomes)


class Clustering(RateProblem):
    """The expressions are the kernel between two free points, for each of the `pairs` of classes.

    Centring the kernel matrix leaves the block of class-pair means, of norm n times their contrast, and the degenerate
    part of the Hoeffding decomposition: the graphs that hold both points. Its n^2 entries are uncorrelated.
    It also leaves what depends on one point and on the class of the other, which mixes the class spike with noise.
    """

    pairs = ((1, 1), (1, 2), (2, 2))
    meaning = (
        "The signal is $n$ times the contrast of the kernel's means over the pairs of classes (1, 1), (1, 2) and "
        "(2, 2). $V_1$, $V_2$ and $V_3$ are $n$ times the variances of the degenerate part of its Hoeffding "
        "decomposition for those pairs, and give the order of the bulk. $V_4$ and $V_5$ are $n^2$ times those of the "
        "part in a point of class 1 or 2, contrasted over the class of the other point, which tilts the eigenvector."
    )

    def has_no_signal(self, point: RegionPoint) -> bool:
        # An average over a sample holds the two points themselves, and so tells their classes.
        if not self._only_scale_differs(point) or self.whole.has(Average, SampleMean, Scatter):
            return False
        free = [free_point(sample, i) for sample in self.samples for i in range(2)]
        return all(symmetry.ignores_scale(entry, free) for entry in self.expressions)

    def best_possible(self, point: RegionPoint) -> mpq:
        """A spike is no statistic with that signal and noise, so only the range of exponents bounds it."""
        return max(point.mu, point.square / 2) + 16

    @property
    def size(self) -> sp.Expr:
        return sp.Add(*(sample.size for sample in self.samples))

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        return self.between(lowering, list(map(lowering.value, self.expressions, self.pairs)))

    def between(self, lowering: Lowering, values: list[Chaos]) -> LoweredProblem:
        n, root = (lowering.value(self.size**power).mean for power in (1, sp.S.Half))
        outcomes = [hoeffding_part(value, {0, 1}).scaled(root) for value in values]
        for position, (first, second) in enumerate(pairwise(values)):
            contrast = hoeffding_part(first, {position}) - hoeffding_part(second, {position})
            outcomes.append(contrast.scaled(n))
        return LoweredProblem([lowering] * 5, values, [n.scaled(1 if a == b else -2) for a, b in self.pairs], outcomes)


def hoeffding_part(value: Chaos, positions: set[int]) -> Chaos:
    """The part of the Hoeffding decomposition that depends on exactly these of the two points."""
    free = {graph: {v % 10 for v in graphs.degrees(graph) if kind(v) == FREE} for graph in value.terms}
    return value.like({graph: poly for graph, poly in value.terms.items() if free[graph] == positions}, value.error)


@dataclass(frozen=True)
class Magnitudes(RateProblem):
    """Each expression is a function of free points, whose labels are its scope. Only their sizes are wanted."""

    scopes: tuple[Scope, ...] = ()

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        values = list(map(lowering.value, self.expressions, self.scopes))
        return LoweredProblem([lowering] * len(values), values, [], values)
