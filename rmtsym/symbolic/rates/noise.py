"""The variance as a sum of non-negative parts, each of which bounds it from below."""

from dataclasses import dataclass, field

from gmpy2 import mpq

from . import graphs, letters, scatters
from .atoms import Loop
from .chaos import Chaos
from .graphs import Graph, Graphs
from .linear_piece import Cell
from .lowering import Lowering
from .region import HALF, ZERO, Point, rational, vanishes
from .ring import Monomial, Poly
from .series import NOTHING, REMAINDER, TIE, Estimate, Series
from .terms import Members
from .vertices import FIXED, kind

# A chaos of one shape; a variance due to Wishart matrices; a bound on the fluctuation of a matrix that stands in.
AMPLITUDE, VARIANCE, STAND_IN = range(3)


@dataclass(eq=False)
class Part:
    """`gaussian` says whether the part is asymptotically so, or is None where that is not known."""

    algebra: Graphs
    members: Members
    kind: int
    gaussian: bool | None
    signature: object = None
    _series: dict[Cell, Series] = field(default_factory=dict)

    def series(self, cell: Cell) -> Series:
        if cell not in self._series:
            self._series[cell] = Series(cell, self.algebra, self.members, HALF if self.kind == VARIANCE else mpq(1))
        return self._series[cell]


def parts_of(outcome: Chaos, lowering: Lowering) -> list[Part]:
    """Graphs of different shapes are orthogonal, exactly or to leading order."""
    members = lowering.wisharts.means(outcome.terms) if lowering.wisharts else outcome.terms
    shapes: dict[Graph, Members] = {}
    for graph, poly in members.items():
        if graph:
            shapes.setdefault(graphs.shape(graph), {})[graph] = poly
    parts = [
        Part(outcome.algebra, group, AMPLITUDE, graphs.is_connected(shape), graphs.signature(shape))
        for shape, group in shapes.items()
    ]
    if lowering.wisharts:
        return parts + _wishart_parts(outcome, lowering.wisharts)
    return parts + _stand_in_parts(outcome, shapes) if lowering.inverts else parts


def loudest(parts: list[Part], cell: Cell, point: Point, remainder: mpq) -> Estimate:
    """The order of the standard deviation. Parts are looked into from the largest down, while they can matter."""
    bounds = {part: part.series(cell).bound(point) for part in parts}
    low, found = ZERO, dict[Part, Estimate]()
    while bounds:
        part = max(bounds, key=bounds.__getitem__)
        if bounds[part] < low or bounds[part] <= remainder or vanishes(bounds[part]):
            break
        if part.series(cell).refine(point):
            bounds[part] = part.series(cell).bound(point)
        else:
            del bounds[part]
            found[part] = part.series(cell).estimate(point, remainder)
            low = max(low, found[part].low)
    estimates = [_apart(part, found, point) for part in found]
    if not estimates:
        return NOTHING if vanishes(remainder) else Estimate(ZERO, remainder, doubt=REMAINDER)
    best = max(estimates, key=lambda e: (e.high, e.decided, -sum(len(sign.provisos) for sign in e.signs)))
    return best._replace(low=max(estimate.low for estimate in estimates))


def _apart(part: Part, found: dict[Part, Estimate], point: Point) -> Estimate:
    """Two shapes with one signature are orthogonal unless dC is of low rank, when it can imitate mu mu'."""
    estimate = found[part]
    if part.kind == AMPLITUDE and not point.scalar and point.square <= 0:
        rivals = [e for other, e in found.items() if other.signature == part.signature and e.high == estimate.high]
        words = (word for e in rivals for term in e.terms for graph in term.members for _, word, _ in graph)
        if len(rivals) > 1 and any(map(letters.gaps, words)):
            return estimate._replace(low=ZERO, doubt=TIE)
    return estimate


def _wishart_parts(outcome: Chaos, wisharts: scatters.Wisharts) -> list[Part]:
    """For each signature, the variance that the scatter matrices add to that of the chaos's mean over them."""
    groups: dict[object, Members] = {}
    for graph, poly in outcome.terms.items():
        if not scatters.is_random(graph):
            poly = Poly({key: value for key, value in poly.items() if any(atom.samples for atom, _ in key)})
        if poly:
            groups.setdefault(graphs.signature(graph), {})[graph] = poly
    parts = []
    for members in groups.values():
        random, mean = outcome.like(members).collected(), outcome.like(wisharts.means(members))
        variance = wisharts.mean(random.variance() + random.mean**2) - mean.variance() - mean.mean**2
        linear = all(
            graphs.is_connected(graph) and scatters.is_random(graph) + _random_degree(key) == 1
            for graph, poly in members.items()
            for key in poly
        )
        parts.append(Part(outcome.algebra, {(): variance}, VARIANCE, linear or None))
    return parts


def _random_degree(monomial: Monomial) -> int:
    return int(sum(power for atom, power in monomial if atom.samples))


def _stand_in_parts(outcome: Chaos, shapes: dict[Graph, Members]) -> list[Part]:
    """The variance of the conditional mean, and what the fluctuation of one class's matrix adds to a quadratic form."""
    space, algebra = outcome.algebra.space, outcome.algebra

    def shrunk(key: object, exponent: mpq, sharp: bool) -> Poly:
        return space.marker(key, space.p.node ** rational(exponent), exponent, sharp)

    fluctuation = Poly()
    for monomial, value in outcome.mean.items():
        if (exponent := scatters.wobble(monomial)) is not None:
            sharp = _is_sharp_form(monomial)
            fluctuation.add(shrunk(sharp or monomial, exponent, sharp), value, monomial)
    parts = [Part(algebra, {(): fluctuation}, STAND_IN, None)]
    for members in shapes.values():
        found = {graph: [letter for _, word, _ in graph for letter, _ in word if letter.samples] for graph in members}
        plain = all(len(graph) == 1 and kind(graph[0][0]) != FIXED and len(found[graph]) < 2 for graph in members)
        own = {letter for group in found.values() for letter in group}
        independent = len(own) == 2 and not frozenset.intersection(*(letter.samples for letter in own))
        if plain and independent and not any(atom.samples for poly in members.values() for atom in poly.atoms()):
            for letter in (letter for letter in sorted(own) if letter.sharp):
                factor = shrunk(letter, -abs(letter.growth - 1) / 2, True)
                group = {graph: poly * factor for graph, poly in members.items() if letter in found[graph]}
                parts.append(Part(algebra, group, STAND_IN, None))
    return parts


def _is_sharp_form(monomial: Monomial) -> bool:
    """Whether the only random factor is u' M^-1 u or the like, which fluctuates as much as its bound allows."""
    [atom, *others] = [atom for atom, _ in monomial if atom.samples]
    if others or not isinstance(atom, Loop) or not atom.ends or len(atom.word) != 1:
        return False
    return bool(atom.word[0][0].sharp and atom.word[0][0].growth >= 1)
