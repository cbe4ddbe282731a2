"""The deterministic inverse G of a whole pencil, and its derivative in a source that leads from its end to its start.

The pencil is block triangular, with its outermost inverses on the diagonal. Each of those solves its own Dyson
equation. A trace between two of them solves a linear system, and any other trace is a sum over shorter paths.
"""

from functools import cache, cached_property
from itertools import product

import sympy as sp

from ..dyson import blocks
from ..dyson.blocks import Blocks
from ..dyson.core import pair_up
from ..dyson.letters import ONE, Poly
from ..dyson.pencil import Pencil
from ..dyson.system import System
from .channel import Channel, rungs_of
from .sheets import Grade, Sheet


class Green(Sheet):
    def __init__(self, system: System, pencil: Pencil) -> None:
        self.cores = {start: system.core(part) for start, part in pencil.parts.items()}
        noise = pencil.noise + [
            edge._replace(source=start + edge.source, target=start + edge.target)
            for start, part in pencil.parts.items()
            for edge in part.noise
        ]
        super().__init__(system, pencil.sizes, noise)
        # A node outside the inverses is a group by itself.
        self._groups = {node: range(node, node + 1) for node in range(len(pencil.sizes))}
        for start, part in pencil.parts.items():
            self._groups |= dict.fromkeys(nodes := range(start, start + len(part.sizes)), nodes)
        links = [*pencil.fixed, *((edge.source, edge.target) for edge in noise)]
        links += [(node, other) for node, group in self._groups.items() for other in group]
        self._fixed, self._reach = pencil.fixed, blocks.reachable(links, len(pencil.sizes))
        self._pairs = [
            pair
            for pair in pair_up(self.algebra, product(noise, noise))
            if pair.gap[1] in self._reach[pair.gap[0]] and pair.ends[1] not in self._groups[pair.ends[0]]
        ]
        self._edges = cache(self._edges_between)

    @cached_property
    def response(self) -> Channel:
        """Its Dyson equation, linearised."""
        return Channel(self, self)

    def around(self, grade: Grade, edges: Blocks, i: int, j: int) -> Poly:
        """The block (i, j) of G `edges` G."""
        paths = ((self.block(grade, i, k), poly, self.block(grade, m, j)) for (k, m), poly in edges.items())
        return self.total(self.product(grade, *path) for path in paths)

    def _block(self, grade: Grade, i: int, j: int) -> Poly:
        if j not in self._reach[i] or self.is_absent(grade, i, j):
            return {}
        if j not in (group := self._groups[i]):
            return self._paths(grade, i, j)
        core = self.cores.get(group.start)
        return getattr(core, grade).get((i - group.start, j - group.start), {}) if core else ONE

    def _paths(self, grade: Grade, i: int, j: int, last: Blocks | None = None) -> Poly:
        """By the edge through which they leave the group of i. With `last`, those into the group of j are these."""
        here, terms = self._groups[i], []
        for there in dict.fromkeys(self._groups.values()):
            if there != here and there.start in self._reach[i] and j in self._reach[there.start]:
                edges = last if last is not None and j in there else self._edges(here, there)
                terms.append(self.around(grade, edges, i, j))
        return self.total(terms)

    def _edges_between(self, here: range, there: range) -> Blocks:
        """The fixed edges from one group to another, with those that the pairs become."""
        fixed = blocks.part(self._fixed, here, there)
        rungs = rungs_of(pair for pair in self._pairs if pair.ends[0] in here and pair.ends[1] in there)
        channel = Channel(self, self, rungs)
        if here.start in self.cores and there.start in self.cores:
            driving = (channel.read("bulk", rung, self._paths("bulk", *rung.gap, last=fixed)) for rung in rungs)
            traces = channel.ladder.solve(dict(enumerate(driving)))
        else:
            direct = (channel.read("bulk", rung, self.block("bulk", *rung.gap)) for rung in rungs)
            traces = dict(enumerate(map(self.system.named, direct)))
        return blocks.total(fixed, channel.self_energy(traces))


class Slope(Sheet):
    """dG/dt, for the edge t I from node 1 to node 0. The trace of the expression is minus that of log det."""

    def __init__(self, green: Green, is_spiked: bool) -> None:
        super().__init__(green.system, green.sizes, green.noise)
        self._green, self.order = green, int(green.sizes[0] in green.algebra.finite)
        self.is_spiked = is_spiked and not self.order

    def column(self, i: int) -> Poly:
        return self._green.block("full", i, 1)

    def row(self, j: int) -> Poly:
        return self._green.block("full", 0, j)

    def _block(self, grade: Grade, i: int, j: int) -> Poly:
        if self.order and grade == "full":
            return self._green.around(grade, {(1, 0): ONE}, i, j)
        return self._green.around(grade, self._edges, i, j)

    @cached_property
    def _edges(self) -> Blocks:
        """The source, and the change of the self-energy."""
        source, response = {(1, 0): ONE}, self._green.response
        grade: Grade = "full" if self.order else "bulk"
        driving: list[sp.Expr] = [
            response.read(grade, rung, self._green.around(grade, source, *rung.gap)) for rung in response.rungs
        ]
        return blocks.total(source, response.self_energy(response.ladder.solve(dict(enumerate(driving)))))
