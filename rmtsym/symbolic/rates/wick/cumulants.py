"""Moments of graphs when a point is mu + C^(1/2) z, and the entries of z are independent, with one symmetric law.

The moment of a product sums over the partitions of the legs at each point, with a cumulant for each block. A Wick
product lacks only the pairs within itself. Covariances are diagonal, so each linked set of edges is a sum over one
coordinate.
"""

from functools import cache
from itertools import combinations, product

import sympy as sp
from gmpy2 import mpq

from ....core.bounds import OfOrder
from ...algebra.words import ordered
from ..region import HALF
from ..scalars.polynomial import Poly
from ..scalars.ring import TooLarge
from ..vertices import FIXED, class_of, kind, label
from .graphs import Graph, Graphs, degrees, linked, renamed, signature

KURTOSIS = sp.Symbol("kappa", real=True)
_MOST_LEGS = 10

Partition = tuple[tuple[int, ...], ...]


def mean(algebra: Graphs, graph: Graph) -> Poly:
    """Of a graph that is not empty. It is zero for Gaussian entries."""
    if any(degree < 4 for v, degree in degrees(graph).items() if kind(v) != FIXED):
        return Poly()
    return _moment(algebra, graph, ())


def covariance(algebra: Graphs, first: Graph, second: Graph) -> Poly:
    total = Poly()
    if _odd(first) == _odd(second):
        for names, weight in algebra.overlaps(first, second, ()):
            total.add(weight * _moment(algebra, first, renamed(second, names)))
    return total


@cache
def _odd(graph: Graph) -> list[int]:
    """The points in which a graph is odd, whatever the numbering of its indices."""
    return [v for v, degree in signature(graph) if degree % 2]


def _moment(algebra: Graphs, first: Graph, second: Graph) -> Poly:
    """With a second graph, only the partitions that link the two count: the others make the product of the means."""
    edges, total = first + second, Poly()
    legs: dict[int, list[int]] = {}
    for i, (u, _, v) in enumerate(edges):
        for end in (end for end in (u, v) if kind(end) != FIXED):
            legs.setdefault(end, []).append(i)
    if any(len(at) > _MOST_LEGS for at in legs.values()):
        raise TooLarge(f"with a kurtosis, a moment may be of degree at most {_MOST_LEGS} in one point")
    for partitions in product(*(_partitions(tuple(at), len(first)) for at in legs.values())):
        blocks = [(v, block) for v, partition in zip(legs, partitions, strict=True) for block in partition]
        if not second or any(block[0] < len(first) <= block[-1] for _, block in blocks):
            algebra.ring.count_work(10 * len(blocks))
            total.add(_value(algebra, edges, blocks))
    return total


@cache
def _partitions(legs: tuple[int, ...], split: int) -> list[Partition]:
    """Into even blocks, with no pair on one side of `split`. A leg is the index of its edge, in increasing order."""
    if not legs:
        return [()]
    found = []
    for size in range(1, len(legs), 2):
        for chosen in combinations(range(1, len(legs)), size):
            block = (legs[0], *(legs[i] for i in chosen))
            if size > 1 or block[0] < split <= block[1]:
                rest = tuple(leg for i, leg in enumerate(legs) if i and i not in chosen)
                found += [(block, *others) for others in _partitions(rest, split)]
    return found


def _value(algebra: Graphs, edges: Graph, blocks: list[tuple[int, tuple[int, ...]]]) -> Poly:
    """One partition: a cumulant for each block above a pair, and a trace or a form for each chain of blocks."""
    ring = algebra.ring
    factors = [Poly.of(ring.symbol(_cumulant(len(block)))) for _, block in blocks if len(block) > 2]
    for chain in linked(block for _, block in blocks):
        # Diagonal matrices commute, so only the total power of each counts.
        parts = [part for i in chain for part in edges[i][1]]
        for v, block in blocks:
            if block[0] in chain:
                parts += algebra.covariances[class_of(label(v)) - 1] * (len(block) // 2)
        word = ordered(tuple(sorted(parts, key=lambda part: part.base.index)))
        ends = sorted(edges[i][0] for i in chain if kind(edges[i][0]) == FIXED)
        factors.append(Poly({ring.trace_or_form(word, tuple(ends[:2])): mpq(1)}))
        # The entries of a fixed vector are all of about one size, so each further one costs 1/sqrt(p).
        for end in ends[2:]:
            square = Poly({ring.trace_or_form((), (end, end)): mpq(1)}) * Poly.of(ring.p, -1)
            factors.append(ring.big_o("entry", OfOrder(sp.S.One), mpq(0), tight=False) * ring.power(square, HALF))
    return Poly.product(factors)


def _cumulant(order: int) -> sp.Symbol:
    return KURTOSIS if order == 4 else sp.Symbol(f"kappa_{order}", real=True)
