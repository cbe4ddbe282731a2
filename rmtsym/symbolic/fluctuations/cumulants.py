"""What entries that are not Gaussian add.

As a function of one entry, the log det of a pencil is -sum_k tr(P^k)/k, where P[e, f] is that entry of the edge e times
an entry of the block of G that leads from e to f. Only the diagonals of the blocks between edges of opposite
orientation count. So the kurtosis adds the product of two loops of two edges to a covariance, and a loop of four edges
to a mean. Loops of one or three edges would bring in the skewness: they are small in a trace, but not in a form.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Literal, NamedTuple

import sympy as sp

from ...core.errors import NotComputable
from ...core.independent import Entries
from ..algebra.words import Word
from ..dyson.algebra import Algebra
from ..dyson.letters import Poly, Radicand, is_entrywise, scale
from ..dyson.system import System
from .sheets import Grade, Sheet
from .statistic import Statistic


class Arc(NamedTuple):
    """Part of the block that leads from one edge to the next. A faint one is a bulk of order 1/p."""

    poly: Poly
    kind: Literal["bulk", "thin", "faint"]


def diagonal_sum(algebra: Algebra, first: Poly, second: Poly, size: sp.Expr) -> sp.Expr:
    """The sum of the products of their diagonal entries."""
    terms = []
    for (u, a), (v, b) in product(first.items(), second.items()):
        inner, outer = sorted((u, v), key=lambda word: (not is_entrywise({word: a}), _is_thin(algebra, word), word))
        if not is_entrywise({inner: a}) or _is_thin(algebra, outer):
            _check_roots(algebra, inner + outer)
        terms.append(a * b * algebra.trace(algebra.multiply(algebra.diagonal_part(inner), {outer: sp.S.One}), size))
    return sp.Add(*terms)


class Cumulants:
    """Each term carries the factor `marker`, by which it is told from the Gaussian ones.

    `linear` names the matrices of which a form holds single entries, whose own law may then show in its law.
    """

    def __init__(self, system: System) -> None:
        self._system, self._algebra = system, system.algebra
        self._arcs, self._is_odd = cache(self._arcs_of), cache(self._has_odd_loops)
        self.linear: set[object] = set()
        self.marker = sp.Dummy()

    def covariance(self, first: Statistic, second: Statistic) -> sp.Expr:
        order, terms = max(first.order, second.order, first.is_spiked, second.is_spiked), []
        for name, law in _laws(first).items():
            if name not in _laws(second):
                continue
            if (first.order or second.order) and (self._is_odd(first, name) or self._is_odd(second, name)):
                _check_skewness(law, "variance")
                self.linear.add(name)
            for (one, a, b), (other, c, d) in product(self._pairs(first, name), self._pairs(second, name)):
                edges = [*(first.green.noise[e] for e in one), *(second.green.noise[e] for e in other)]
                bars = sum(edge.side.conjugated for edge in edges)
                terms.append(law.cumulant(4 - bars, bars) * self._sum((a, c), (b, d), edges[0].shape, order))
        return first.sign * second.sign * self.marker * self._system.named(sp.Add(*terms))

    def bias(self, statistic: Statistic) -> sp.Expr:
        green, order, terms = statistic.green, max(statistic.order, statistic.is_spiked), []
        for name, law in _laws(statistic).items():
            if statistic.order:
                _check_skewness(law, "bias")
            for loop in self._loops(statistic, name):
                e, f, g, h = loop
                bars = sum(green.noise[k].side.conjugated for k in loop)
                sides = (statistic.slope or green, e, f), (green, f, g), (green, g, h), (green, h, e)
                for a, b, c, d in product(*(self._arcs(*side) for side in sides)):
                    terms.append(law.cumulant(4 - bars, bars) * self._sum((a, c), (b, d), green.noise[e].shape, order))
        # Any of the four arcs may hold the derivative.
        return self.marker * self._system.named(sp.Add(*terms) * (1 if statistic.slope else -sp.Rational(1, 4)))

    def _pairs(self, statistic: Statistic, name: object) -> Iterator[tuple[tuple[int, int], Arc, Arc]]:
        """The loops of two edges, as their arcs through a column and through a row."""
        green, slope = statistic.green, statistic.slope
        for e, f in product(*_edges(green, name)):
            for there, back in [(slope, green), (green, slope)] if slope else [(green, green)]:
                yield from (((e, f), a, b) for a, b in product(self._arcs(there, e, f), self._arcs(back, f, e)))

    def _loops(self, statistic: Statistic, name: object) -> Iterator[tuple[int, int, int, int]]:
        plain, turned = _edges(statistic.green, name)
        yield from product(plain, turned, plain, turned)
        yield from product(turned, plain, turned, plain)

    def _sum(self, columns: Sequence[Arc], rows: Sequence[Arc], shape: Sequence[sp.Expr], order: int) -> sp.Expr:
        """Over all entries, unless it is of a higher `order` in 1/p."""
        faint = sum(arc.kind == "faint" for arc in (*columns, *rows))
        if faint + sum(any(arc.kind == "thin" for arc in side) for side in (columns, rows)) > order:
            return sp.S.Zero
        sides = zip((rows, columns), shape, strict=True)
        return sp.Mul(*(self._system.named(diagonal_sum(self._algebra, a.poly, b.poly, k)) for (a, b), k in sides))

    def _arcs_of(self, sheet: Sheet, e: int, f: int) -> list[Arc]:
        first, second, algebra = sheet.noise[e], sheet.noise[f], self._algebra
        sizes = first.shape[1], second.shape[0], sheet.sizes[first.target], sheet.sizes[second.source]

        def block(grade: Grade) -> Poly:
            middle = sheet.block(grade, first.target, second.source)
            return scale(first.weight, sheet.product(grade, first.right, middle, second.left))

        bulk = Arc(algebra.split(block("bulk"), *sizes)[0], "faint" if sheet.order else "bulk")
        return [arc for arc in (bulk, Arc(algebra.split(block("full"), *sizes)[1], "thin")) if arc.poly]

    def _has_odd_loops(self, statistic: Statistic, name: object) -> bool:
        """Whether an edge leads to one of its own orientation."""
        sheets = [sheet for sheet in (statistic.green, statistic.slope) if sheet]
        pairs = [pair for edges in _edges(statistic.green, name) for pair in product(edges, repeat=2)]
        return any(self._arcs(sheet, e, f) for sheet in sheets for e, f in pairs)


def _edges(sheet: Sheet, name: object) -> tuple[list[int], list[int]]:
    """Those of one matrix: as it is, and transposed."""
    own = [k for k, edge in enumerate(sheet.noise) if edge.name == name]
    return [k for k in own if not sheet.noise[k].transposed], [k for k in own if sheet.noise[k].transposed]


def _laws(statistic: Statistic) -> dict[object, Entries]:
    laws = {edge.name: edge.ensemble for edge in statistic.green.noise if isinstance(edge.ensemble, Entries)}
    degrees = Counter(edge.name for edge in statistic.pencil.noise)
    check_degrees({name: (laws.get(name), degree) for name, degree in degrees.items()})
    return laws


def check_degrees(degrees: Mapping[object, tuple[object, int]]) -> None:
    """For each matrix, its law and how often it stands outside the inverses."""
    for name, (law, degree) in degrees.items():
        if isinstance(law, Entries) and not law.has_moment(2 * degree):
            raise NotComputable(
                f"the entries of {name} stand {degree} times in one product, and have no moment of order {2 * degree}, "
                "so its variance is infinite. rs.draw simulates the expression as it is"
            )


def _check_skewness(law: Entries, what: str) -> None:
    if law.real_cumulant(3) != 0:
        raise NotComputable(
            f"the skewness of the entries of {law.label} enters the {what} of a bilinear form or a spike, and that "
            "term is not derived. Give skewness=0 or a symmetric law, or simulate the expression with rs.draw"
        )


def _is_thin(algebra: Algebra, word: Word) -> bool:
    return any(part.cols in algebra.finite for part in word)


def _check_roots(algebra: Algebra, word: Word) -> None:
    for base in (base for part in word for base in (part.base, *part.base.inner)):
        if isinstance(base, Radicand) and algebra.split(base.argument)[1]:
            raise NotComputable(
                "the kurtosis of the entries sees the root of a matrix with a term of finite rank, which is known only "
                "for a*I + b*v*v.T. Write that root itself as a sum, such as I + a*u*u.T + b*v*v.T"
            )
