"""Why a sum of graphs is asymptotically Gaussian, and how fast.

Stein's lemma gives E[F phi(F)] = E[Gamma phi'(F)], where Gamma is a sum of the terms of F F in which some legs are
paired. Those with every leg paired make the variance V. If the others are negligible, the characteristic function of F
solves psi' = -t V psi in the limit. The same holds for several sums jointly.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

from gmpy2 import mpq

from ..region import INF, Order, RegionPoint
from ..scalars.ring import TooLarge
from ..vertices import OPEN, kind
from .graphs import Graph, Graphs, dC_only, degrees


class LimitLaw(NamedTuple):
    """`gaussian` is None where that is not known. With `needs_rank`, it holds only if ||dC||^2 = o(tr dC^2).

    Apart from that ratio, Gamma/V - 1 is at most of order p**`defect`.
    """

    gaussian: bool | None
    needs_rank: bool = False
    defect: mpq = -INF


def common_law(laws: list[LimitLaw]) -> LimitLaw:
    """What holds for every one of the laws."""
    verdicts = {law.gaussian for law in laws}
    gaussian = False if False in verdicts else verdicts == {True} or None
    return LimitLaw(gaussian, any(law.needs_rank for law in laws), max((law.defect for law in laws), default=-INF))


def joint_law(algebra: Graphs, graphs: Iterable[Graph], point: RegionPoint) -> LimitLaw:
    """Whether these graphs are jointly Gaussian in the limit."""
    bare = set(map(dC_only, graphs))
    orders = set[Order]()
    try:
        for pair in combinations_with_replacement(sorted(bare), 2):
            orders |= algebra.ring.cached(("partial", algebra, pair), partial(_relative_orders, algebra, *pair))
    except TooLarge:
        return LimitLaw(None)
    # Only a dC of low rank keeps ||dC|| from being small beside the root of tr dC^2.
    of_rank = {order for order in orders if order.at(point) == 0 and order.norm > 0 > order.square}
    defect = max((order.at(point) for order in orders - of_rank), default=-INF)
    return LimitLaw(defect < 0 or None, bool(of_rank), max(defect, -INF))


def _relative_orders(algebra: Graphs, first: Graph, second: Graph) -> set[Order]:
    algebra.ring.work = 0
    both = algebra.order(first).plus(algebra.order(second))
    return {order.plus(both, -1) for order in _partly_paired(algebra, first, second)}


def _partly_paired(algebra: Graphs, first: Graph, second: Graph) -> Iterator[Order]:
    for graph, weight in algebra.multiply(first, second, ()).items():
        if 0 < _legs(graph) < _legs(first) + _legs(second):
            yield from (algebra.order(graph).plus(algebra.ring.order(monomial, mpq(0))) for monomial in weight)


def _legs(graph: Graph) -> int:
    return sum(degree for v, degree in degrees(graph).items() if kind(v) > OPEN)
