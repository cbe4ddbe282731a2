"""The ladder of Wick pairs between two pencils.

Pairing an edge of the first with one of the second gives the map H -> G1 S[H] G2, where S is the self-energy. It acts
on the few traces that S reads, as the matrix M. For one pencil with itself, M is the Jacobian of the Dyson equation.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp

from ..algebra.words import Word
from ..dyson import blocks
from ..dyson.blocks import Blocks
from ..dyson.core import Pair, pair_up
from ..dyson.letters import Poly, add, key, scale
from .ladder import Ladder, Sparse, Vector, trace_of_product
from .sheets import Grade, Sheet, grades


class Rung(NamedTuple):
    """The self-energy holds `edges`, times ``tr(H[gap] * inner)``."""

    gap: tuple[int, int]
    inner: Poly
    size: sp.Expr
    edges: Blocks


def rungs_of(pairs: Iterable[Pair]) -> list[Rung]:
    found: dict[object, Rung] = {}
    for pair in pairs:
        rung = found.get(place := (pair.gap, key(pair.inner)), Rung(pair.gap, pair.inner, pair.size, {}))
        found[place] = rung._replace(edges=blocks.total(rung.edges, {pair.ends: scale(pair.weight, pair.outer)}))
    return [rung for rung in found.values() if rung.inner and rung.edges]


class Channel:
    """Between the inverses `first` and `second` of two pencils; on all their rungs, or on those given."""

    def __init__(self, first: Sheet, second: Sheet, rungs: list[Rung] | None = None) -> None:
        self.first, self.second, self._algebra, self._name = first, second, first.algebra, first.system.named
        if rungs is None:
            # Two transposes bring a product of roots into its normal form, by which rungs are matched.
            flip, pairs = first.algebra.transpose, pair_up(first.algebra, product(first.noise, second.noise))
            rungs = rungs_of(pair._replace(inner=flip(flip(pair.inner))) for pair in pairs)
        self.rungs, self._traces = rungs, dict[object, sp.Expr]()

    @cached_property
    def jacobian(self) -> Sparse:
        return self.matrix(self.first, self.second)

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder(self.jacobian, len(self.rungs), self._name)

    def matrix(self, first: Sheet, second: Sheet, places: Iterable[tuple[int, int]] | None = None) -> Sparse:
        """M with these sheets in place of the two inverses, which is its derivative if one is a derivative."""
        every = range(len(self.rungs))
        places = product(every, every) if places is None else places
        entries = {(a, b): self._entry(first, second, self.rungs[a], self.rungs[b]) for a, b in places}
        return {place: entry for place, entry in entries.items() if entry != 0}

    def closed(self, first: Sheet, second: Sheet, turn: list[int] | None = None) -> sp.Expr:
        """tr (I - M)^-1 M[first, second] P, where the permutation P is given by `turn`."""
        if first.order == second.order == 1:
            return self._between_forms(first, second)
        inverse = {(turn[b] if turn else b, a): entry for (b, a), entry in self.ladder.inverse.items()}
        return trace_of_product(inverse, self.matrix(first, second, [(a, b) for b, a in inverse]))

    def read(self, grade: Grade, rung: Rung, poly: Poly) -> sp.Expr:
        """The trace that `rung` takes of a matrix whose block in its gap is `poly`."""
        return self._algebra.trace(self.first.product(grade, poly, rung.inner), self.first.sizes[rung.gap[0]])

    def self_energy(self, traces: Vector) -> Blocks:
        edges = (
            {ends: scale(value, poly) for ends, poly in self.rungs[a].edges.items()} for a, value in traces.items()
        )
        return blocks.total(*edges)

    def _entry(self, first: Sheet, second: Sheet, row: Rung, column: Rung) -> sp.Expr:
        (i, j), terms = row.gap, []
        for grade, ((k, m), outer) in product(grades(first, second), column.edges.items()):
            if (left := first.block(grade, i, k)) and (right := second.block(grade, m, j)):
                # In a power of a matrix, the same blocks meet again and again.
                same = grade, first.sizes[i], *map(key, (left, outer, right, row.inner))
                if same not in self._traces:
                    self._traces[same] = self._name(self.read(grade, row, first.product(grade, left, outer, right)))
                terms.append(self._traces[same])
        return self._name(sp.Add(*terms))

    def _between_forms(self, first: Sheet, second: Sheet) -> sp.Expr:
        """Both sheets have a finite rank, and so has M[first, second]: one solution of the ladder does for it."""
        starts = defaultdict[Word, Vector](dict)
        for a, ((i, j), inner, _, _) in enumerate(self.rungs):
            for word, coefficient in first.product("full", second.row(j), inner, first.column(i)).items():
                starts[word][a] = self._name(coefficient)
        terms = []
        for word, start in starts.items():
            for b, value in self.ladder.solve(start).items():
                edges = self.rungs[b].edges.items()
                end = add(*(first.product("full", first.row(k), outer, second.column(m)) for (k, m), outer in edges))
                form = self._algebra.trace(first.product("full", end, {word: sp.S.One}), first.sizes[0])
                terms.append(self._name(form) * value)
        return sp.Add(*terms)
