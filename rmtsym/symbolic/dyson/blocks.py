"""Sparse block matrices whose entries are polynomials, and their inverses by Schur complements."""

from collections.abc import Collection, Iterable

import sympy as sp

from ...core.errors import NotComputable
from .algebra import Algebra
from .letters import Poly, add, scale

Blocks = dict[tuple[int, int], Poly]


def total(*terms: Blocks) -> Blocks:
    sums: Blocks = {}
    for term in terms:
        for place, poly in term.items():
            sums[place] = add(sums[place], poly) if place in sums else poly
    return {place: poly for place, poly in sums.items() if poly}


def negative(blocks: Blocks) -> Blocks:
    return {place: scale(sp.S.NegativeOne, poly) for place, poly in blocks.items()}


def product(algebra: Algebra, left: Blocks, right: Blocks) -> Blocks:
    pairs = ((i, k, a, b) for (i, j), a in left.items() for (inner, k), b in right.items() if j == inner)
    return total(*({(i, k): algebra.multiply(a, b)} for i, k, a, b in pairs))


def part(blocks: Blocks, rows: Collection[int], cols: Collection[int]) -> Blocks:
    return {(i, j): poly for (i, j), poly in blocks.items() if i in rows and j in cols}


def schur(algebra: Algebra, blocks: Blocks, inverse: Blocks, done: Collection[int], rest: Collection[int]) -> Blocks:
    """The Schur complement on `rest`, given the inverse on `done`."""
    through = product(algebra, product(algebra, part(blocks, rest, done), inverse), part(blocks, done, rest))
    return _named(algebra, total(part(blocks, rest, rest), negative(through)))


class Elimination:
    """Inverts block matrices, and keeps its `pivots`. Scalar pivots go first, and the nodes `last` last, in order."""

    def __init__(self, algebra: Algebra, last: Iterable[int]) -> None:
        self._algebra, self._last = algebra, list(last)
        self.pivots: dict[int, Poly] = {}

    def inverse(self, blocks: Blocks, nodes: Collection[int]) -> Blocks:
        if not nodes:
            return {}
        last, candidates = self._last, [node for node in nodes if (node, node) in blocks]
        if not candidates:
            raise NotComputable(
                "the expression has no limit: it inverts a square Gaussian matrix or a product of deficient rank, "
                "and the inverse is unbounded"
            )
        node = min(
            candidates, key=lambda node: (last.index(node) if node in last else -1, any(blocks[node, node]), node)
        )
        self.pivots[node] = blocks[node, node]
        corner = {(node, node): self._algebra.inverse(blocks[node, node])}
        return self.bordered(blocks, corner, [node], [other for other in nodes if other != node])

    def bordered(self, blocks: Blocks, inverse: Blocks, done: Collection[int], rest: Collection[int]) -> Blocks:
        """The whole inverse, given the inverse on `done`."""
        algebra = self._algebra
        corner = self.inverse(schur(algebra, blocks, inverse, done, rest), rest)
        into = negative(product(algebra, inverse, part(blocks, done, rest)))
        out_of = negative(product(algebra, part(blocks, rest, done), inverse))
        upper = product(algebra, into, corner)
        whole = total(inverse, product(algebra, upper, out_of), upper, product(algebra, corner, out_of), corner)
        return _named(algebra, whole)


def _named(algebra: Algebra, blocks: Blocks) -> Blocks:
    return {place: algebra.abbreviated(poly) for place, poly in blocks.items()}


def reachable(edges: Iterable[tuple[int, int]], count: int) -> list[set[int]]:
    """The nodes that each node leads to, itself included: the blocks of an inverse that need not vanish."""
    reach = [{node} for node in range(count)]
    for source, target in edges:
        for seen in reach:
            if source in seen:
                seen |= reach[target]
    return reach
