"""The variance as a sum of non-negative parts, each of which bounds it from below."""

from dataclasses import dataclass, field

from gmpy2 import mpq

from ..lowering.rules import Lowering
from ..lowering.wisharts import WishartMeans, has_random_matrix, relative_fluctuation
from ..region import HALF, INF, RegionPoint, rational, vanishes
from ..scalars import letters
from ..scalars.atoms import TraceOrForm
from ..scalars.linear_piece import LinearPiece
from ..scalars.polynomial import Monomial, Poly
from ..vertices import FIXED, kind
from ..wick import graphs
from ..wick.chaos import Chaos
from ..wick.graphs import Graph, Graphs, GraphSum
from .series import IS_ZERO, REMAINDER, TIE, ExponentRange, LazySeries

# The kinds of part: a sum of graphs of one shape; a variance, such as that due to Wishart matrices; a bound on the
# fluctuation of a matrix that stands in as fixed.
CHAOS, VARIANCE, STAND_IN = range(3)


@dataclass(eq=False)
class NoisePart:
    """`gaussian` says whether the part is asymptotically so, or is None where that is not known."""

    algebra: Graphs
    summands: GraphSum
    kind: int
    gaussian: bool | None
    signature: object = None
    _series: dict[LinearPiece, LazySeries] = field(default_factory=dict)

    def series(self, piece: LinearPiece) -> LazySeries:
        if piece not in self._series:
            weight = HALF if self.kind == VARIANCE else mpq(1)
            self._series[piece] = LazySeries(piece, self.algebra, self.summands, weight)
        return self._series[piece]


def parts_of(outcome: Chaos, lowering: Lowering) -> list[NoisePart]:
    """Graphs of different shapes are orthogonal, exactly or to leading order."""
    summands = lowering.wisharts.means(outcome.terms) if lowering.wisharts else outcome.terms
    shapes = {shape: group for shape, group in graphs.by_shape(summands).items() if shape}
    parts = [
        NoisePart(outcome.algebra, group, CHAOS, graphs.is_connected(shape), graphs.signature(shape))
        for shape, group in shapes.items()
    ]
    if lowering.wisharts:
        return parts + _wishart_parts(outcome, lowering.wisharts)
    return parts + _stand_in_parts(outcome, shapes) if lowering.inverts else parts


def deviation_of_parts(parts: list[NoisePart], piece: LinearPiece, point: RegionPoint, remainder: mpq) -> ExponentRange:
    """The order of the standard deviation. Parts are expanded from the largest down, while they can matter."""
    bounds = {part: part.series(piece).bound(point) for part in parts}
    low, found = -INF, dict[NoisePart, ExponentRange]()
    while bounds:
        part = max(bounds, key=bounds.__getitem__)
        if bounds[part] < low or bounds[part] <= remainder or vanishes(bounds[part]):
            break
        if part.series(piece).refine(point):
            bounds[part] = part.series(piece).bound(point)
        else:
            del bounds[part]
            found[part] = part.series(piece).estimate(point, remainder)
            low = max(low, found[part].low)
    estimates = [_unless_correlated(part, found, point) for part in found]
    if not estimates:
        return IS_ZERO if vanishes(remainder) else ExponentRange(-INF, remainder, doubt=REMAINDER)
    best = max(estimates, key=lambda e: (e.high, e.decided, -sum(len(sign.provisos) for sign in e.signs)))
    return best._replace(low=max(estimate.low for estimate in estimates))


def _unless_correlated(part: NoisePart, found: dict[NoisePart, ExponentRange], point: RegionPoint) -> ExponentRange:
    """Two shapes with one signature are orthogonal unless dC is of low rank, when it can imitate mu mu'."""
    estimate = found[part]
    if part.kind == CHAOS and not point.scalar and point.square <= 0:
        rivals = [e for other, e in found.items() if other.signature == part.signature and e.high == estimate.high]
        words = (word for e in rivals for term in e.terms for graph in term.summands for _, word, _ in graph)
        if len(rivals) > 1 and any(map(letters.dC_degree, words)):
            return estimate._replace(low=-INF, doubt=TIE)
    return estimate


def _wishart_parts(outcome: Chaos, wisharts: WishartMeans) -> list[NoisePart]:
    """For each signature, the variance that the scatter matrices add to that of the chaos's mean over them."""
    groups: dict[object, GraphSum] = {}
    for graph, poly in outcome.terms.items():
        if not has_random_matrix(graph):
            poly = poly.where(lambda monomial: any(atom.samples for atom, _ in monomial))
        if poly:
            groups.setdefault(graphs.signature(graph), {})[graph] = poly
    parts = []
    for summands in groups.values():
        random, mean = outcome.like(summands).collected(), outcome.like(wisharts.means(summands))
        variance = wisharts.mean(random.variance() + random.mean**2) - mean.variance() - mean.mean**2
        linear = all(
            graphs.is_connected(graph) and has_random_matrix(graph) + _random_degree(key) == 1
            for graph, poly in summands.items()
            for key in poly
        )
        parts.append(NoisePart(outcome.algebra, {(): variance}, VARIANCE, linear or None))
    return parts


def _random_degree(monomial: Monomial) -> int:
    return int(sum(power for atom, power in monomial if atom.samples))


def _stand_in_parts(outcome: Chaos, shapes: dict[Graph, GraphSum]) -> list[NoisePart]:
    """The variance of the conditional mean, and what the fluctuation of one class's matrix adds to a quadratic form."""
    ring, algebra = outcome.algebra.ring, outcome.algebra

    def small_factor(key: object, exponent: mpq, tight: bool) -> Poly:
        return ring.big_o(key, ring.p.node ** rational(exponent), exponent, tight)

    fluctuation = Poly()
    for monomial, value in outcome.mean.items():
        if (exponent := relative_fluctuation(monomial)) is not None:
            tight = _is_tight_form(monomial)
            fluctuation.add(small_factor(tight or monomial, exponent, tight), value, monomial)
    parts = [NoisePart(algebra, {(): fluctuation}, STAND_IN, None)]
    for summands in shapes.values():
        found = {graph: [x.base for _, word, _ in graph for x in word if x.base.samples] for graph in summands}
        plain = all(len(graph) == 1 and kind(graph[0][0]) != FIXED and len(found[graph]) < 2 for graph in summands)
        own = {matrix for group in found.values() for matrix in group}
        independent = len(own) == 2 and not frozenset.intersection(*(matrix.samples for matrix in own))
        if plain and independent and not any(atom.samples for poly in summands.values() for atom in poly.atoms()):
            for matrix in (matrix for matrix in sorted(own, key=lambda matrix: matrix.index) if matrix.tight):
                factor = small_factor(matrix, -abs(matrix.growth - 1) / 2, True)
                group = {graph: poly * factor for graph, poly in summands.items() if matrix in found[graph]}
                parts.append(NoisePart(algebra, group, STAND_IN, None))
    return parts


def _is_tight_form(monomial: Monomial) -> bool:
    """Whether the only random factor is u' M^-1 u or the like, which fluctuates as much as its bound allows."""
    [atom, *others] = [atom for atom, _ in monomial if atom.samples]
    if others or not isinstance(atom, TraceOrForm) or not atom.ends or len(atom.word) != 1:
        return False
    return bool(atom.word[0].base.tight and atom.word[0].base.growth >= 1)
