"""The sum I + M + M^2 + ... of a sparse matrix of formulas. Long entries get names, so nothing is multiplied out."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from itertools import starmap
from operator import mul

import sympy as sp
from sympy.utilities.iterables import strongly_connected_components

Vector = dict[int, sp.Expr]
Sparse = dict[tuple[int, int], sp.Expr]
Name = Callable[[sp.Expr], sp.Expr]


class Ladder:
    """The inverse of I - `matrix`, block by block. The product of the `pivots` is the determinant of I - `matrix`."""

    def __init__(self, matrix: Sparse, count: int, name: Name) -> None:
        self._name, self._count = name, count
        # In a power of a matrix, the same products and sums come again and again.
        times = cache(mul)
        self._sum = cache(lambda start, pairs: name(sp.Add(start, *starmap(times, pairs))))
        self._rows = defaultdict[int, Vector](dict)
        for (a, b), entry in matrix.items():
            if entry != 0:
                self._rows[a][b] = entry
        links = [(a, b) for a, row in self._rows.items() for b in row]
        self.pivots: list[sp.Expr] = []
        self._blocks = [self._inverted(sorted(part)) for part in strongly_connected_components((range(count), links))]

    def solve(self, right: Mapping[int, sp.Expr]) -> Vector:
        found: Vector = {}
        for block in self._blocks:
            driving = {a: self._sum(right.get(a, sp.S.Zero), _pairs(self._rows[a], found)) for a in block}
            values = {a: self._sum(sp.S.Zero, _pairs(row, driving)) for a, row in block.items()}
            found |= {a: value for a, value in values.items() if value != 0}
        return found

    def times(self, matrix: Sparse) -> Sparse:
        columns = defaultdict[int, Vector](dict)
        for (a, b), entry in matrix.items():
            columns[b][a] = entry
        return {(a, b): entry for b, column in columns.items() for a, entry in self.solve(column).items()}

    @cached_property
    def inverse(self) -> Sparse:
        return self.times({(a, a): sp.S.One for a in range(self._count)})

    def _inverted(self, block: list[int]) -> dict[int, Vector]:
        """Gauss and Jordan's elimination, in place."""
        name = self._name
        rows = {a: {b: int(a == b) - self._rows[a].get(b, sp.S.Zero) for b in block} for a in block}
        for k in block:
            self.pivots.append(pivot := name(rows[k][k]))
            rows[k] = {b: name((1 if b == k else entry) / pivot) for b, entry in rows[k].items()}
            for a in block:
                if a != k and (factor := rows[a][k]) != 0:
                    rows[a] = {b: name(entry * int(b != k) - factor * rows[k][b]) for b, entry in rows[a].items()}
        return rows


def _pairs(first: Mapping[int, sp.Expr], second: Mapping[int, sp.Expr]) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
    return tuple((entry, second[a]) for a, entry in first.items() if a in second)


def trace_of_product(first: Sparse, second: Sparse) -> sp.Expr:
    return sp.Add(*(entry * second[b, a] for (a, b), entry in first.items() if (b, a) in second))
