"""Block matrices of polynomials in two grades, the bulk and the terms of finite rank.

A trace that passes through a finite dimension is smaller than any other by a factor p. Each formula keeps the terms
with the fewest such traces, and a sheet's `order` says how many there are in a trace that holds it.
"""

from collections.abc import Iterable
from functools import cache
from typing import Literal

import sympy as sp

from ..dyson.letters import ONE, Poly, add
from ..dyson.pencil import Noise
from ..dyson.system import System

Grade = Literal["bulk", "full"]


class Sheet:
    """A matrix over the nodes of a pencil, whose `noise` edges come with it.

    At order 0 the grade "full" is the bulk with the terms of finite rank. At order 1 it is of finite rank, and the
    bulk is apart from it, with coefficients of order 1/p.
    """

    order = 0
    # Terms of finite rank stand outside the inverses, where nothing bounds them. They are kept even at order 0.
    is_spiked = False

    def __init__(self, system: System, sizes: list[sp.Expr], noise: list[Noise]) -> None:
        self.system, self.algebra, self.sizes, self.noise = system, system.algebra, sizes, noise
        self.block = cache(self._block)

    def _block(self, grade: Grade, i: int, j: int) -> Poly:
        raise NotImplementedError

    def column(self, i: int) -> Poly:
        """At order 1, the full block (i, j) is ``column(i) * row(j)``."""
        raise NotImplementedError

    def row(self, j: int) -> Poly:
        raise NotImplementedError

    def product(self, grade: Grade, *polys: Poly) -> Poly:
        if not all(polys):
            return {}
        whole = self.algebra.multiply(*[poly for poly in polys if poly != ONE] or [ONE])
        return self.algebra.split(whole)[0] if grade == "bulk" else whole

    def total(self, terms: Iterable[Poly]) -> Poly:
        """Their sum, with names for its long parts."""
        return self.algebra.abbreviated({word: self.system.named(c) for word, c in add(*terms).items()})

    def is_absent(self, grade: Grade, *nodes: int) -> bool:
        """A node of finite size has no bulk."""
        return grade == "bulk" and any(self.sizes[node] in self.algebra.finite for node in nodes)


class Mirror(Sheet):
    """The transpose of a sheet, which belongs to the transposed pencil."""

    def __init__(self, sheet: Sheet) -> None:
        flip = sheet.algebra.transpose
        noise = [
            e._replace(
                source=e.target,
                target=e.source,
                left=flip(e.right),
                right=flip(e.left),
                side=e.side._replace(transposed=not e.transposed),
                shape=e.shape[::-1],
            )
            for e in sheet.noise
        ]
        super().__init__(sheet.system, sheet.sizes, noise)
        self._sheet, self.order, self.is_spiked = sheet, sheet.order, sheet.is_spiked

    def _block(self, grade: Grade, i: int, j: int) -> Poly:
        return self.algebra.transpose(self._sheet.block(grade, j, i))

    def column(self, i: int) -> Poly:
        return self.algebra.transpose(self._sheet.row(i))

    def row(self, j: int) -> Poly:
        return self.algebra.transpose(self._sheet.column(j))


def grades(first: Sheet, second: Sheet) -> tuple[Grade, ...]:
    """Those that make up the leading part of a trace of both. Its order is the larger of theirs."""
    if (first.is_spiked or second.is_spiked) and not first.order + second.order:
        return ("full",)
    by_order: list[tuple[Grade, ...]] = [("bulk",), ("full", "bulk"), ("full",)]
    return by_order[first.order + second.order]
