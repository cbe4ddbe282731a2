"""The leading terms of a statistic when the entries of the data are independent but not Gaussian."""

from collections import defaultdict
from functools import cached_property

from gmpy2 import mpq

from ...core.errors import NotComputable
from . import cumulants
from .chaos import Chaos
from .formulas import Leading
from .graphs import Graph, canonical, degrees, heavy_points, shape
from .lowering import Lowering
from .noise import AMPLITUDE, Part
from .problems import Classification, Detection
from .region import Point
from .rewriting import inverts_scatter
from .ring import Poly
from .series import Series
from .signal_and_noise import Study
from .terms import Members
from .vertices import FIXED, kind


class EntriesStudy(Study):
    """The expansion is an identity between polynomials, so only the moments of its graphs change."""

    gaussian = False

    @staticmethod
    def like(study: Study) -> "EntriesStudy":
        if inverts_scatter(study.problem.whole):
            raise NotComputable("the moments of an inverted sample covariance are known only for Gaussian entries")
        if not isinstance(study.problem, Classification | Detection):
            raise NotComputable("the Hoeffding decomposition of a kernel is known only for Gaussian entries")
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

    def may_reach_noise(self, part: Part, outcome: int, point: Point) -> bool:
        """Whether a part would, if its heavy points kept all that a kurtosis can give them."""
        lift = max(map(part.algebra.lift, part.members)) if part.kind == AMPLITUDE else 0
        level = self.spread(outcome, point).low - lift
        return bool(lift and part.series(self.cells(point)[0]).estimate(point, level - 1).high >= level)

    def reaches_noise(self, chaos: Chaos, outcome: int, point: Point) -> bool:
        self.space.work, level = 0, 2 * self.spread(outcome, point).low
        variance = Series(self.cells(point)[0], chaos.algebra, {(): self.variance(chaos)})
        return bool(variance.estimate(point, level - mpq(1, 1000)).high >= level)


class EntriesLeading(Leading):
    study: EntriesStudy

    @cached_property
    def lifted(self) -> list[list[Chaos]]:
        """For each outcome, the terms that the kurtosis brings into the noise, by shape."""
        return list(map(self._lifted, range(len(self.study.parts))))

    def _lifted(self, outcome: int) -> list[Chaos]:
        study, shapes = self.study, defaultdict[Graph, Members](dict)
        loud = [part for point in self.points for part, _ in study.loud_parts(outcome, point)]
        quiet = (part for part in study.parts[outcome] if part not in loud)
        heavy = (part for part in quiet if any(study.may_reach_noise(part, outcome, at) for at in self.points))
        blank = study.moments.outcomes[outcome].like({})
        for graph, poly in blank.plus(*map(_projected, heavy)).terms.items():
            shapes[shape(graph)][graph] = poly
        found = map(blank.like, shapes.values())
        return [chaos for chaos in found if any(study.reaches_noise(chaos, outcome, at) for at in self.points)]

    def amplitude(self, outcome: int) -> Chaos:
        return super().amplitude(outcome).plus(*self.lifted[outcome])

    @cached_property
    def keeps_shapes(self) -> bool:
        """Whether the kurtosis only changes the weights of the kinds of term that lead for Gaussian entries."""
        for outcome, lifted in enumerate(self.lifted):
            known = set(map(shape, super().amplitude(outcome).terms))
            if any(shape(graph) not in known for chaos in lifted for graph in chaos.terms):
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
