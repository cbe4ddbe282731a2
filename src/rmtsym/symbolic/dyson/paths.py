"""Everything outside the inverses. The pencil is block triangular there, so its further unknowns obey linear equations."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import sympy as sp

from . import blocks
from .algebra import Algebra
from .core import Core, Pair, pair_up, self_energy, surviving
from .letters import ONE, Poly, add
from .pencil import Pencil


class Paths:
    """The blocks of the inverse of `pencil`, as sums over paths. `cores` holds its inverses by their first node."""

    def __init__(self, algebra: Algebra, pencil: Pencil, cores: dict[int, Core]) -> None:
        self._algebra, self._sizes = algebra, pencil.sizes
        self._home = {start + i: (start, core) for start, core in cores.items() for i in range(len(core.pencil.sizes))}
        noise = [(None, edge) for edge in pencil.noise] + [
            (start, edge._replace(source=start + edge.source, target=start + edge.target))
            for start, core in cores.items()
            for edge in core.pencil.noise
        ]
        crossing = ((e, f) for (here, e), (there, f) in product(noise, repeat=2) if here is None or here != there)
        known = [*pencil.fixed, *((start + i, start + j) for start, core in cores.items() for i, j in core.matrix)]

        def edges(alive: list[Pair]) -> list[tuple[int, int]]:
            return known + [pair.ends for pair in alive]

        pairs = surviving(list(pair_up(algebra, crossing)), edges, len(self._sizes))
        self.unknowns, added = self_energy(pairs)
        self._reach = blocks.reachable(edges(pairs), len(self._sizes))
        self._edges = {
            (i, j): algebra.split(poly, self._sizes[i], self._sizes[j])
            for (i, j), poly in blocks.total(pencil.fixed, added).items()
        }
        self.block, self._bulk, self._thin = cache(self._block), cache(self._bulk_block), cache(self._thin_block)

    def trace(self, gap: tuple[int, int], inner: Poly, size: sp.Expr) -> sp.Expr:
        """tr(G[gap] inner). Terms of finite rank inside an inverse count only on paths that have finite rank anyway."""
        algebra = self._algebra
        bulk, thin = algebra.split(inner, size, *(self._sizes[node] for node in gap))
        terms = [algebra.multiply(add(self._bulk(*gap), self._thin(*gap)), bulk)] if bulk else []
        terms += [algebra.multiply(self.block(*gap), thin)] if thin else []
        return algebra.trace(add(*terms), size)

    def _block(self, source: int, target: int) -> Poly:
        def onward(bulk: Poly, thin: Poly, node: int) -> Poly:
            return self._algebra.multiply(add(bulk, thin), self.block(node, target))

        return add(self._within(source, target, True), *self._leaving(source, target, True, onward))

    def _bulk_block(self, source: int, target: int) -> Poly:
        def onward(bulk: Poly, thin: Poly, node: int) -> Poly:
            return self._algebra.multiply(bulk, self._bulk(node, target))

        return add(self._within(source, target, False), *self._leaving(source, target, False, onward))

    def _thin_block(self, source: int, target: int) -> Poly:
        """The paths that take at least one edge of finite rank between the inverses."""

        def onward(bulk: Poly, thin: Poly, node: int) -> Poly:
            now = self._algebra.multiply(thin, self.block(node, target)) if thin else {}
            return add(now, self._algebra.multiply(bulk, self._thin(node, target)))

        return add(*self._leaving(source, target, True, onward))

    def _leaving(
        self, source: int, target: int, full: bool, onward: Callable[[Poly, Poly, int], Poly]
    ) -> Iterator[Poly]:
        """The paths that leave the inverse in which they start, by the edge through which they leave it."""
        for (i, j), (bulk, thin) in self._edges.items():
            together = i == source or (i in self._home and self._home[i] == self._home.get(source))
            if together and target in self._reach[j] and (rest := onward(bulk, thin, j)):
                yield self._algebra.multiply(self._within(source, i, full), rest)

    def _within(self, source: int, target: int, full: bool) -> Poly:
        if source not in self._home:
            return ONE if source == target else {}
        start, core = self._home[source]
        return (core.full if full else core.bulk).get((source - start, target - start), {})
