"""The leading terms of a statistic when the entries of the data are independent but not Gaussian."""

from collections import defaultdict
from functools import cached_property

from ...core.errors import NotComputable
from . import cumulants
from .chaos import Chaos
from .formulas import Leading
from .graphs import Graph, canonical, degrees, heavy_points, shape
from .lowering import Lowering
from .noise import AMPLITUDE, Part
from .region import Point
from .rewriting import inverts_scatter
from .ring import Poly
from .series import Series
from .study import Study
from .vertices import FIXED, kind


class EntriesStudy(Study):
    """The expansion is an identity between polynomials, so only the moments of its graphs change."""

    gaussian = False

    @staticmethod
    def like(study: Study) -> "EntriesStudy":
        if inverts_scatter(study.problem.whole):
            raise NotComputable("the moments of an inverted sample covariance are known only for Gaussian entries")
        return study.space.once("entries", lambda: EntriesStudy(study.problem, study.degree))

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

    def lifted(self, outcome: int, point: Point) -> list[Part]:
        """The parts with heavy points that reach the noise."""
        cell, level = self.cells(point)[0], self.spread(outcome, point).low
        found = []
        for part in self.parts[outcome]:
            lift = max(map(part.algebra.lift, part.members)) if part.kind == AMPLITUDE else 0
            if lift and part.series(cell).estimate(point, level - lift - 1).high + lift >= level:
                self.space.work = 0
                variance = Series(cell, part.algebra, {(): self.variance(_projected(part))})
                if variance.estimate(point, 2 * level - 1).high >= 2 * level:
                    found.append(part)
        return found


class EntriesLeading(Leading):
    study: EntriesStudy

    @cached_property
    def lifted(self) -> list[list[Chaos]]:
        """For each outcome, the parts that the kurtosis brings into the noise."""
        found = []
        for outcome in range(len(self.study.parts)):
            parts = dict.fromkeys(part for point in self.points for part in self.study.lifted(outcome, point))
            loud = [part for point in self.points for part, _ in self.study.loud_parts(outcome, point)]
            found.append([_projected(part) for part in parts if part not in loud])
        return found

    def amplitude(self, outcome: int) -> Chaos:
        return super().amplitude(outcome).plus(*self.lifted[outcome])

    @cached_property
    def keeps_shapes(self) -> bool:
        """Whether the kurtosis only changes the weights of the kinds of term that lead for Gaussian entries."""
        for outcome, lifted in enumerate(self.lifted):
            known = set(map(shape, super().amplitude(outcome).terms))
            if any(graph and shape(graph) not in known for chaos in lifted for graph in chaos.terms):
                return False
        return True


def _projected(part: Part) -> Chaos:
    """A factor in heavy points alone is replaced by its mean, which is all that lifts it."""
    terms = defaultdict[Graph, Poly](Poly)
    for graph, poly in part.members.items():
        heavy = heavy_points(graph)
        own = tuple(edge for edge in graph if heavy.intersection(edge[::2]))
        if all(v in heavy or kind(v) == FIXED for v in degrees(own)):
            graph, poly = canonical(tuple(x for x in graph if x not in own)), poly * cumulants.mean(part.algebra, own)
        terms[graph].add(poly)
    return Chaos(part.algebra, terms)
