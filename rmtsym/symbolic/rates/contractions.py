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

from .graphs import Graph, Graphs, canonical, degrees
from .region import ZERO, Order, Point
from .space import TooLarge
from .vertices import OPEN, kind


class Law(NamedTuple):
    """`gaussian` is None where that is not known. With `needs_rank`, it holds only if ||dC||^2 = o(tr dC^2).

    Apart from that ratio, Gamma/V - 1 is at most of order p**`defect`.
    """

    gaussian: bool | None
    needs_rank: bool = False
    defect: mpq = ZERO


def common(laws: list[Law]) -> Law:
    verdicts = {law.gaussian for law in laws}
    gaussian = False if False in verdicts else verdicts == {True} or None
    return Law(gaussian, any(law.needs_rank for law in laws), max((law.defect for law in laws), default=ZERO))


def joint_law(algebra: Graphs, graphs: Iterable[Graph], point: Point) -> Law:
    """Whether these graphs are jointly Gaussian in the limit."""
    # Matrices other than dC leave every order as it is.
    bare = {canonical(tuple((u, tuple(x for x in word if x[0].gap), v) for u, word, v in graph)) for graph in graphs}
    orders = set[Order]()
    try:
        for pair in combinations_with_replacement(sorted(bare), 2):
            orders |= algebra.space.once(("partial", algebra, pair), partial(_relative_orders, algebra, *pair))
    except TooLarge:
        return Law(None)
    # Only a dC of low rank keeps ||dC|| from being small beside the root of tr dC^2.
    of_rank = {order for order in orders if order.at(point) == 0 and order.norm > 0 > order.square}
    defect = max((order.at(point) for order in orders - of_rank), default=ZERO)
    return Law(defect < 0 or None, bool(of_rank), max(defect, ZERO))


def _relative_orders(algebra: Graphs, first: Graph, second: Graph) -> set[Order]:
    algebra.space.work = 0
    both = algebra.order(first).plus(algebra.order(second))
    return {order.plus(both, -1) for order in _partly_paired(algebra, first, second)}


def _partly_paired(algebra: Graphs, first: Graph, second: Graph) -> Iterator[Order]:
    for graph, weight in algebra.multiply(first, second, ()).items():
        if 0 < _legs(graph) < _legs(first) + _legs(second):
            yield from (algebra.order(graph).plus(algebra.space.order(monomial, mpq(0))) for monomial in weight)


def _legs(graph: Graph) -> int:
    return sum(degree for v, degree in degrees(graph).items() if kind(v) > OPEN)
