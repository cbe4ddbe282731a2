"""Statistics with a function of a linear form that does not concentrate, or that is not smooth.

Such a form is exactly Gaussian in one point, given the others. So that point is integrated out first. The conditional
mean and variance that remain are smooth functions of statistics that do concentrate, and the laws of total mean and
total variance give the statistic's own.
"""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp

from ...core.errors import NotComputable
from ...core.samples import Average, SamplePoint, ScalarAverage
from ...core.variables import with_class
from ..smoothing import Smoothed
from . import symmetry
from .lowering.linear_forms import FormSum, NotLinear
from .lowering.rules import Lowering
from .problems import Classification, Clustering, Detection, LoweredProblem, RateProblem, hoeffding_part
from .region import RegionPoint, vanishes
from .scalars.ring import bound_of_product
from .vertices import free_point
from .wick.chaos import Chaos


class Given(NamedTuple):
    """A statistic is the `rest` plus, for each of the `sums`, its average over so many independent points."""

    rest: sp.Expr
    sums: tuple[tuple[FormSum, sp.Expr], ...]

    @property
    def mean(self) -> sp.Expr:
        return self.rest + sp.Add(*(each.mean for each, _ in self.sums))

    @property
    def variance(self) -> sp.Expr:
        return sp.Add(*(each.variance / count for each, count in self.sums))


@lru_cache(maxsize=32)
def _over_samples(expr: sp.Expr) -> Given | None:
    """Given all but the samples whose points stand inside a function. None if there is no such sample."""
    averages = expr.atoms(ScalarAverage)
    samples = {x.sample for x in averages if _is_inside_function(x.body, x.points)}
    if not samples:
        return None
    names = {x: sp.Dummy(real=True) for x in sp.ordered(averages) if x.sample in samples and len(x.points) == 1}
    masked, sums = expr.xreplace(names), []
    weights = {x: masked.diff(name) for x, name in names.items()}
    if not masked.is_polynomial(*names.values()) or sp.Tuple(*weights.values()).has(*names.values()):
        raise NotLinear("the statistic is not linear in its averages")
    for sample in sp.ordered(samples):
        point = SamplePoint(sample, sp.Integer(1 + max(x.index for x in expr.atoms(SamplePoint))))
        own = sp.Add(*(w * x.body.xreplace({x.points[0]: point}) for x, w in weights.items() if x.sample == sample))
        if masked.has(sample) or own.xreplace({point: sample.population_mean}).has(*samples):
            raise NotLinear(f"the sample {sample} enters in another way than by an average over one point")
        sums.append((FormSum(own, point, sample.population_mean, sample.population_covariance), sample.size))
    return Given(masked.xreplace(dict.fromkeys(names.values(), 0)), tuple(sums))


def _is_inside_function(expr: sp.Basic, points: tuple[SamplePoint, ...]) -> bool:
    if isinstance(expr, sp.Function | sp.Min | sp.Max) or (expr.is_Pow and not (expr.exp.is_Integer and expr.exp > 0)):
        return bool(expr.has(*points))
    return any(_is_inside_function(arg, points) for arg in expr.args)


@lru_cache(maxsize=32)
def _over_point(expr: sp.Expr, point: sp.MatrixExpr, mean: sp.MatrixExpr, covariance: sp.MatrixExpr) -> Given:
    return Given(sp.S.Zero, ((FormSum(expr, point, mean, covariance), sp.S.One),))


class Conditioned(RateProblem):
    """Its expressions are those that the user wrote."""

    method = (
        "Given the other points, each linear form in one point is Gaussian. So the mean and the variance of a function "
        "of it are given by that function's Hermite coefficients, which are smooth in the moments of the form. An "
        "average of it over a sample is one of independent terms, and so asymptotically Gaussian."
    )

    def _moments(self, lowering: Lowering, expressions: list[sp.Expr], scope: tuple[int, ...] = ()) -> list[Chaos]:
        if not lowering.ring.gaussian:
            raise NotComputable("a function of a linear form is integrated exactly only for Gaussian entries")
        return [lowering.value(expr, scope) for expr in expressions]


class ConditionedClassification(Conditioned, Classification):
    @cached_property
    def _averaged(self) -> Given | None:
        return _over_samples(self.expressions[0])

    def given(self, outcome: int) -> Given:
        score, label = self.expressions[0], outcome + 1
        over_samples = _over_samples(with_class(score, label))
        return over_samples or _over_point(score, self.classes.point, *self.classes.law(label))

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        pairs = [self._moments(lowering, [given.mean, given.variance]) for given in map(self.given, (0, 1))]
        means, added = map(list, zip(*pairs, strict=True))
        plain = self.between(lowering, means)
        # An average has a central limit theorem, and a function of the new point has none.
        outcomes = list(map(Chaos.with_error_of, means, added))
        return replace(plain, outcomes=outcomes, added=added, added_is_gaussian=bool(self._averaged) or None)

    def has_no_signal(self, point: RegionPoint) -> bool:
        if self._averaged:
            twin = self._averaged.mean
        else:
            # Smoothing keeps the symmetry of a function, and shows it however that is written.
            terms = self.given(0).sums[0][0].terms
            twin = sp.Add(*(x.weight * Smoothed(x.function, 0, x.argument, sp.S.One) for x in terms))
        return super().has_no_signal(point) or symmetry.has_no_signal(sp.expand_mul(twin, deep=False), point)


class ConditionedDetection(Conditioned, Detection):
    def lowered(self, lowering: Lowering) -> LoweredProblem:
        if (given := _over_samples(self.expressions[0])) is None:
            raise NotLinear("the statistic is no average over the points of a sample")
        lowerings = [lowering, lowering.under_null()]
        means, added = map(list, zip(*(self._moments(x, [given.mean, given.variance]) for x in lowerings), strict=True))
        outcomes = list(map(Chaos.with_error_of, means, added))
        return replace(self.between(lowerings, means), outcomes=outcomes, added=added)


class ConditionedClustering(Conditioned, Clustering):
    def _given_each_point(self, entry: sp.Expr, pair: tuple[int, int]) -> list[Given]:
        points = [free_point(self.samples[a - 1], i) for i, a in enumerate(pair)]
        return [_over_point(entry, x, *self.classes.law(a)) for x, a in zip(points, pair, strict=True)][::-1]

    def has_no_signal(self, point: RegionPoint) -> bool:
        means = (self._given_each_point(*each)[0].mean for each in zip(self.expressions, self.pairs, strict=True))
        is_odd = vanishes(point.mu) and all(map(symmetry.is_constant_when_centred, means))
        return is_odd or super().has_no_signal(point)

    def lowered(self, lowering: Lowering) -> LoweredProblem:
        if self.whole.has(Average) or any(x.has(*(s.mean, s.scatter)) for x in self.expressions for s in self.samples):
            raise NotLinear("the kernel depends on more than its two points")
        values, added, n = [], [], lowering.value(self.size).mean
        for entry, pair in zip(self.expressions, self.pairs, strict=True):
            own, other = self._given_each_point(entry, pair)
            first, second, variance = self._moments(lowering, [own.mean, other.mean, own.variance], pair)
            second = hoeffding_part(second, {1})
            values.append(first.plus(second))
            # Given the first point, what varies is the degenerate part and the part in the second point.
            explained = second.like({(): second.variance()}, bound_of_product(second.bound, second.error))
            added.append((hoeffding_part(variance, set()) - explained).scaled(n))
        plain = self.between(lowering, values)
        outcomes = [x.like({}).with_error_of(x) for x in added] + plain.outcomes[len(added) :]
        return replace(plain, outcomes=outcomes, added=added)
