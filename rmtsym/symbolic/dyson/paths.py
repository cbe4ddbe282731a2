"""The trace of a large matrix with a spiked covariance outside its inverses, as a sum over the paths of its pencil.

A term of finite rank that stands inside an inverse changes a trace by O(1) in O(p), and is left out of it. One that
stands between the inverses, as that of a spiked covariance does, may be large, and then those inside count too.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import sympy as sp

from . import blocks
from .algebra import Algebra
from .core import Core, Pair, Unknown, pair_up, self_energy, surviving
from .letters import ONE, Poly, Radicand, add
from .pencil import Pencil
from .tidy import size as leaves

_LONG = 150


def has_spikes(algebra: Algebra, pencil: Pencil) -> bool:
    """Whether a term of finite rank stands outside the inverses of `pencil`, if only under a root."""

    def is_spiked(poly: Poly) -> bool:
        roots = (part.base.argument for word in poly for part in word if isinstance(part.base, Radicand))
        return bool(algebra.split(poly)[1]) or any(map(is_spiked, roots))

    inner = {start + i for start, part in pencil.parts.items() for i in range(len(part.sizes))}
    polys = [*pencil.fixed.values(), *(side for edge in pencil.noise for side in (edge.left, edge.right))]
    sizes = {size for node, size in enumerate(pencil.sizes) if node not in inner}
    return bool(sizes & algebra.finite) or any(map(is_spiked, polys))


class Edge(NamedTuple):
    """The part of full rank, the part of finite rank from between the inverses, and that from inside them."""

    bulk: Poly
    thin: Poly
    inside: Poly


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
        outer: list[Pair] = []
        inner: list[Pair] = []
        for (here, e), (there, f) in product(noise, repeat=2):
            if here is None or there is None:
                outer += pair_up(algebra, [(e, f)])
            elif here != there:
                inner += pair_up(algebra, [(e, f)])
        known = [*pencil.fixed, *((start + i, start + j) for start, core in cores.items() for i, j in core.matrix)]

        def edges(alive: list[Pair]) -> list[tuple[int, int]]:
            return known + [pair.ends for pair in alive]

        self._reach = blocks.reachable(edges(surviving(outer + inner, edges, len(self._sizes))), len(self._sizes))
        (first, between), (second, inside) = (
            self_energy([pair for pair in pairs if pair.gap[1] in self._reach[pair.gap[0]]]) for pairs in (outer, inner)
        )
        self.unknowns: dict[sp.Symbol, Unknown | sp.Expr] = {unknown.symbol: unknown for unknown in first + second}
        self._inside = {unknown.symbol for unknown in second}
        between = blocks.total(pencil.fixed, between)
        self._edges = {}
        for i, j in between | inside:
            a, b = (algebra.split(each.get((i, j), {}), self._sizes[i], self._sizes[j]) for each in (between, inside))
            self._edges[i, j] = Edge(add(a[0], b[0]), a[1], b[1])
        self._all, self._bulk, self._thin = cache(self._all_paths), cache(self._bulk_paths), cache(self._thin_paths)

    def trace(self) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
        """The trace of the whole expression, and the linear equations of the unknowns that it needs."""
        value = self._trace((0, 1), ONE, self._sizes[0], inside=False)
        rights: dict[sp.Symbol, sp.Expr] = {}
        waiting = [value]
        while waiting:
            for symbol in sp.ordered((waiting.pop().free_symbols & self.unknowns.keys()) - rights.keys()):
                rights[symbol] = self._right_side(symbol)
                waiting.append(rights[symbol])
        return value, {symbol: rights[symbol] for symbol in self.unknowns if symbol in rights}

    def _right_side(self, symbol: sp.Symbol) -> sp.Expr:
        if not isinstance(unknown := self.unknowns[symbol], Unknown):
            return unknown
        _, weight, pair = unknown
        return weight * self._trace(pair.gap, pair.inner, pair.size, inside=symbol in self._inside)

    def _trace(self, gap: tuple[int, int], inner: Poly, size: sp.Expr, inside: bool) -> sp.Expr:
        """tr(G[gap] inner), where `inner` may come from `inside` the inverses."""
        algebra = self._algebra
        bulk, thin = algebra.split(inner, size, *(self._sizes[node] for node in gap))
        terms = [algebra.multiply(add(self._bulk(*gap), self._thin(*gap)), bulk)] if bulk else []
        terms += [algebra.multiply((self._thin if inside else self._all)(*gap), thin)] if thin else []
        return algebra.trace(add(*terms), self._sizes[gap[0]])

    def _all_paths(self, source: int, target: int) -> Poly:
        def onward(edge: Edge, node: int) -> Poly:
            return self._algebra.multiply(add(*edge), self._all(node, target))

        return self._sum(self._within(source, target, True), *self._leaving(source, target, True, onward))

    def _bulk_paths(self, source: int, target: int) -> Poly:
        def onward(edge: Edge, node: int) -> Poly:
            return self._algebra.multiply(edge.bulk, self._bulk(node, target))

        return self._sum(self._within(source, target, False), *self._leaving(source, target, False, onward))

    def _thin_paths(self, source: int, target: int) -> Poly:
        """The paths that take at least one edge of finite rank from between the inverses."""

        def onward(edge: Edge, node: int) -> Poly:
            now = self._algebra.multiply(edge.thin, self._all(node, target)) if edge.thin else {}
            return add(now, self._algebra.multiply(add(edge.bulk, edge.inside), self._thin(node, target)))

        return self._sum(*self._leaving(source, target, True, onward))

    def _sum(self, *paths: Poly) -> Poly:
        """A long coefficient becomes a further unknown. Written out, each factor would double their length."""
        total = add(*paths)
        for word, coefficient in total.items():
            if leaves(coefficient) > _LONG:
                total[word] = symbol = sp.Dummy("x")
                self.unknowns[symbol] = coefficient
        return total

    def _leaving(self, source: int, target: int, full: bool, onward: Callable[[Edge, int], Poly]) -> Iterator[Poly]:
        """The paths that leave the inverse in which they start, by the edge through which they leave it."""
        for (i, j), edge in self._edges.items():
            together = i == source or (i in self._home and self._home[i] == self._home.get(source))
            if together and target in self._reach[j] and (rest := onward(edge, j)):
                yield self._algebra.multiply(self._within(source, i, full), rest)

    def _within(self, source: int, target: int, full: bool) -> Poly:
        if source not in self._home:
            return ONE if source == target else {}
        start, core = self._home[source]
        return (core.full if full else core.bulk).get((source - start, target - start), {})
