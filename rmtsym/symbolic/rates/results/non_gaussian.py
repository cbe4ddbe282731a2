"""The leading terms of a statistic when the entries of the data are independent but not Gaussian."""

from collections import defaultdict
from functools import cached_property

from gmpy2 import mpq

from ....core.errors import NotComputable
from ..lowering.rewriting import inverts_scatter
from ..lowering.rules import Lowering
from ..orders.noise import CHAOS, NoisePart
from ..orders.series import LazySeries
from ..orders.signal_and_noise import ProblemExpansion
from ..problems import Classification, Detection
from ..region import RegionPoint
from ..scalars.polynomial import Poly
from ..vertices import FIXED, kind
from ..wick import cumulants
from ..wick.chaos import Chaos
from ..wick.graphs import Graph, by_shape, canonical, degrees, high_degree_indices, shape
from .leading_terms import LeadingTerms


class NonGaussianExpansion(ProblemExpansion):
    """The expansion is an identity between polynomials, so only the moments of its graphs change."""

    gaussian = False

    @staticmethod
    def like(expansion: ProblemExpansion) -> "NonGaussianExpansion":
        if inverts_scatter(expansion.problem.whole):
            raise NotComputable("the moments of an inverted sample covariance are known only for Gaussian entries")
        if not isinstance(expansion.problem, Classification | Detection):
            raise NotComputable("the Hoeffding decomposition of a kernel is known only for Gaussian entries")
        return expansion.ring.cached("non-Gaussian", lambda: NonGaussianExpansion(expansion.problem, expansion.degree))

    def _mean(self, lowering: Lowering, value: Chaos) -> Poly:
        means = (poly * cumulants.mean(value.algebra, graph) for graph, poly in value.terms.items() if graph)
        return sum(means, value.mean)

    def covariance(self, first: Graph, second: Graph) -> Poly:
        return cumulants.covariance(self.algebra, first, second)

    def variance(self, chaos: Chaos) -> Poly:
        algebra, found, total = chaos.algebra, list(filter(None, chaos.terms)), Poly()
        for i, first in enumerate(found):
            for second in found[: i + 1]:
                if moment := cumulants.covariance(algebra, first, second):
                    total.add(chaos.terms[first] * chaos.terms[second] * moment, 1 + (first != second))
        return total

    def may_reach_noise(self, part: NoisePart, outcome: int, point: RegionPoint) -> bool:
        """Whether a part that is negligible for Gaussian entries may not be so with a kurtosis.

        An average over n points is of order 1/sqrt(n) if its terms have mean zero. With a kurtosis, those of degree 4
        or more in the point need not have, and the part can gain a factor sqrt(n) for each such average.
        """
        gain = max(map(part.algebra.kurtosis_gain, part.summands)) if part.kind == CHAOS else 0
        level = self.deviation(outcome, point).low - gain
        return bool(gain and part.series(self.pieces(point)[0]).estimate(point, level - 1).high >= level)

    def reaches_noise(self, chaos: Chaos, outcome: int, point: RegionPoint) -> bool:
        self.ring.work = 0
        level = 2 * self.deviation(outcome, point).low
        variance = LazySeries(self.pieces(point)[0], chaos.algebra, {(): self.variance(chaos)})
        return bool(variance.estimate(point, level - mpq(1, 1000)).high >= level)


class NonGaussianTerms(LeadingTerms):
    expansion: NonGaussianExpansion

    @cached_property
    def promoted(self) -> list[list[Chaos]]:
        """For each outcome, the terms that the kurtosis brings into the noise, by shape."""
        return list(map(self._promoted, range(len(self.expansion.parts))))

    def _promoted(self, outcome: int) -> list[Chaos]:
        expansion = self.expansion
        dominant = [part for point in self.points for part, _ in expansion.leading_parts(outcome, point)]
        minor = (part for part in expansion.parts[outcome] if part not in dominant)
        gaining = (part for part in minor if any(expansion.may_reach_noise(part, outcome, at) for at in self.points))
        blank = expansion.lowered.outcomes[outcome].like({})
        found = map(blank.like, by_shape(blank.plus(*map(_projected, gaining)).terms).values())
        return [chaos for chaos in found if any(expansion.reaches_noise(chaos, outcome, at) for at in self.points)]

    def chaos(self, outcome: int) -> Chaos:
        return super().chaos(outcome).plus(*self.promoted[outcome])

    @cached_property
    def keeps_shapes(self) -> bool:
        """Whether the kurtosis only changes the weights of the kinds of term that lead for Gaussian entries."""
        for outcome, promoted in enumerate(self.promoted):
            known = set(map(shape, super().chaos(outcome).terms))
            if any(shape(graph) not in known for chaos in promoted for graph in chaos.terms):
                return False
        return True


def _projected(part: NoisePart) -> Chaos:
    """The part with the mean in place of each factor that holds only indices of high degree: only that mean gains."""
    terms = defaultdict[Graph, Poly](Poly)
    for graph, poly in part.summands.items():
        high_degree = high_degree_indices(graph)
        own = tuple(edge for edge in graph if high_degree.intersection(edge[::2]))
        if all(v in high_degree or kind(v) == FIXED for v in degrees(own)):
            graph, poly = canonical(tuple(x for x in graph if x not in own)), poly * cumulants.mean(part.algebra, own)
        terms[graph].add(poly)
    return Chaos(part.algebra, terms)
