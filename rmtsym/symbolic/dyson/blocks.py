"""Sparse block matrices whose entries are polynomials, and their inverses by Schur complements."""

from collections.abc import Callable, Collection, Iterable

import sympy as sp

from ...core.block_matrices import Embedding
from ...core.errors import NotComputable
from .algebra import Algebra
from .letters import Poly, add, embedding, scale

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
    """Inverts block matrices, and keeps its `pivots`. Scalar pivots go first, and the nodes `last` last, in order.

    A pivot that the user wrote in blocks is eliminated in turn, and `sizes` has the sizes of its own pivots.
    """

    def __init__(self, algebra: Algebra, last: Iterable[int], invert: Callable[[Poly], Poly] | None = None) -> None:
        self._algebra, self._last, self._invert = algebra, list(last), invert or algebra.inverse
        self.pivots: dict[object, Poly] = {}
        self.sizes: dict[object, sp.Expr] = {}

    def pivot_inverse(self, pivot: Poly, node: int = 0) -> Poly:
        algebra, ends = self._algebra, [(word[0], word[-1].T) for word in pivot if word]
        places = {part: embedding(part) for pair in ends for part in pair}
        partitions = {None if place is None or part.transposed else place.sizes for part, place in places.items()}
        if len(partitions) != 1 or (sizes := partitions.pop()) is None or algebra.finite.issuperset(sizes):
            self.pivots[node] = pivot
            return self._invert(pivot)
        indices, inner = range(len(sizes)), Elimination(algebra, (), self._invert)
        sides = [algebra.fixed(Embedding(sizes, sp.Integer(i))) for i in indices]
        entries = {
            (i, j): algebra.multiply(algebra.transpose(sides[i]), pivot, sides[j]) for i in indices for j in indices
        }
        inverse = inner.inverse(total(entries), indices)
        self.pivots |= {(node, place): poly for place, poly in inner.pivots.items()}
        self.sizes |= {(node, place): size for place, size in (dict(enumerate(sizes)) | inner.sizes).items()}
        return add(*(algebra.multiply(sides[i], poly, algebra.transpose(sides[j])) for (i, j), poly in inverse.items()))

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
        corner = {(node, node): self.pivot_inverse(blocks[node, node], node)}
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
