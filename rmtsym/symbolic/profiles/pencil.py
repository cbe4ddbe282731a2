"""The pencil L = U - E of an expression with variance profiles, and the diagonal edges that stand for its noise.

As in `dyson.pencil`, the expression is the block of L^-1 from node 0 to node 1. But a profile depends on the basis, so
the edges stay matrix expressions, and every finite dimension is a node. Two noise edges whose entries have the
covariances s become the edge diag(s g), where g is the diagonal of the block of L^-1 that lies between them.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache, reduce
from itertools import product
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import Columns, Gram, RandomMatrix, ensemble_of
from ...core.entrywise import DiagonalPart
from ...core.errors import NotComputable
from ...core.fields import adjoint
from ...core.parse import shorten
from ...core.typical import untagged
from ..dyson.blocks import reachable
from ..dyson.pencil import as_factors
from ..dyson.tidy import by_sizes
from ..rewrite.terms import Noise, is_noisy

_MOST_NODES = 60


class Port(NamedTuple):
    """A node, and the fixed `factor` between it and a noise."""

    node: int
    factor: sp.MatrixExpr


class Edge(NamedTuple):
    """``weight * start.factor * noise * end.factor``."""

    start: Port
    end: Port
    weight: sp.Expr
    noise: Noise


class Unknown(NamedTuple):
    """The vector ``weight * profile * diag(end.factor G start.factor)``, with G between those two nodes.

    No profile stands for one of ones.
    """

    end: Port
    start: Port
    profile: sp.MatrixExpr | None
    weight: sp.Expr
    size: sp.Expr


class Closure(NamedTuple):
    """The edge ``weight * start.factor * diag(x) * end.factor`` of the self-energy, for the unknown x of this index."""

    unknown: int
    start: Port
    end: Port
    weight: sp.Expr


class ProfilePencil:
    """That of `matrix`. `finite` holds the dimensions that do not grow."""

    def __init__(self, matrix: sp.MatrixExpr, finite: frozenset[sp.Expr]) -> None:
        self.finite, self.sizes = finite, list[sp.Expr]()
        self.fixed: dict[tuple[int, int], sp.MatrixExpr] = {}
        self.edges: list[Edge] = []
        # Of these only the diagonal stands in the pencil. It is too small to count at first order.
        self.diagonals: list[Edge] = []
        # What the node of each inverse inverts, inner ones first.
        self.inverses: dict[int, sp.MatrixExpr] = {}
        _refuse_other_ensembles(matrix)
        self._add(untagged(matrix), self._port(matrix.rows), self._port(matrix.cols), sp.S.One)
        self.small = [node for node, size in enumerate(self.sizes) if size in finite]
        # The order of elimination: the pivot of an ordinary node starts from the identity.
        ordinary = [node for node in range(len(self.sizes)) if node not in self.inverses]
        self.large = [node for node in [*ordinary, *self.inverses] if node not in self.small]
        self.unknowns, self.closures = _self_energy(self._surviving_pairs())

    def port(self, node: int) -> Port:
        return Port(node, sp.Identity(self.sizes[node]))

    @cached_property
    def loops(self) -> list[list[Edge]]:
        """The noise edges of full rank that lie on a cycle, grouped by the cycles that they share."""
        edges = [edge for edge in self.edges if self._is_large(edge.start.node, edge.end.node)]
        reach, groups = self._reach((edge.start.node, edge.end.node) for edge in edges), dict[int, list[Edge]]()
        for edge in edges:
            if edge.start.node in reach[edge.end.node]:
                first = min(node for node in reach[edge.start.node] if edge.start.node in reach[node])
                groups.setdefault(first, []).append(edge)
        return list(groups.values())

    def between_noises(self) -> list[int]:
        """The large nodes that the unknowns depend on, in the order of elimination."""
        reach = self._reach((edge.start.node, edge.end.node) for edge in self.edges)
        ends, starts = {edge.end.node for edge in self.edges}, {edge.start.node for edge in self.edges}
        return [node for node in self.large if reach[node] & starts and any(node in reach[end] for end in ends)]

    def _is_large(self, *places: int) -> bool:
        return not any(node in self.small for node in places)

    def _reach(self, links: Iterable[tuple[int, int]]) -> list[set[int]]:
        return reachable([link for link in [*self.fixed, *links] if self._is_large(*link)], len(self.sizes))

    def _surviving_pairs(self) -> list[tuple[Edge, Edge]]:
        """Those whose block of the bulk does not vanish: a least fixed point, since each adds an edge."""
        pairs = [(e, f) for e, f in product(self.edges, repeat=2) if e.noise.pairs_with(f.noise)]
        pairs = [(e, f) for e, f in pairs if self._is_large(e.end.node, f.start.node)]
        alive: list[tuple[Edge, Edge]] = []
        while True:
            reach = self._reach((e.start.node, f.end.node) for e, f in alive)
            found = [(e, f) for e, f in pairs if f.start.node in reach[e.end.node]]
            if len(found) == len(alive):
                return found
            alive = found

    def _port(self, size: sp.Expr) -> Port:
        if len(self.sizes) >= _MOST_NODES:
            raise NotComputable(
                f"with a variance profile, a pencil has at most {_MOST_NODES} blocks. rs.draw gives draws"
            )
        self.sizes.append(sp.expand(size))
        return Port(len(self.sizes) - 1, sp.Identity(size))

    def _join(self, source: int, target: int, matrix: sp.MatrixExpr) -> None:
        self.fixed[source, target] = self.fixed[source, target] + matrix if (source, target) in self.fixed else matrix

    def _add(self, expr: sp.MatrixExpr, start: Port, end: Port, weight: sp.Expr) -> None:
        """Add paths that sum to ``weight * start.factor * expr * end.factor``."""
        if expr.is_ZeroMatrix:
            return
        if not self._needs_nodes(expr):
            self._join(start.node, end.node, weight * start.factor * expr * end.factor)
        elif noise := Noise.of(expr):
            self.edges.append(Edge(start, end, weight, noise))
        elif isinstance(expr, DiagonalPart) and (noise := Noise.of(expr.body)):
            self.diagonals.append(Edge(start, end, weight, noise))
        elif isinstance(expr, sp.Transpose | sp.Adjoint):
            mirror, inner = sp.transpose if isinstance(expr, sp.Transpose) else adjoint, expr.arg
            if isinstance(inner, sp.Transpose) and isinstance(inner.arg, RandomMatrix):
                mirror, inner = lambda x: adjoint(x.T), inner.arg
            if isinstance(inner, RandomMatrix):
                scale, factors = as_factors(inner)
                inner = scale * reduce(mul, factors)
            self._add(mirror(inner.doit(deep=False)), start, end, weight)
        elif isinstance(expr, sp.MatAdd):
            for term in expr.args:
                self._add(term, start, end, weight)
        elif isinstance(expr, sp.MatPow) and expr.exp == -1:
            own = self._port(expr.rows)
            self._add(expr.base, own, own, sp.S.NegativeOne)
            self.inverses[own.node] = expr.base
            self._join(start.node, own.node, weight * start.factor)
            self._join(own.node, end.node, end.factor)
        else:
            self._add_product(expr, start, end, weight)

    def _add_product(self, expr: sp.MatrixExpr, start: Port, end: Port, weight: sp.Expr) -> None:
        scale, factors = as_factors(expr)
        for cut, factor in enumerate(factors[:-1], 1):
            is_second = self._needs_nodes(factor) and any(map(self._needs_nodes, factors[cut:]))
            if is_second or sp.expand(factor.cols) in self.finite:
                middle = self._port(factor.cols)
                self._add(sp.MatMul(*factors[:cut]), start, middle, weight * scale)
                self._add(sp.MatMul(*factors[cut:]), middle, end, sp.S.One)
                return
        place = next(k for k, factor in enumerate(factors) if self._needs_nodes(factor))
        left, right = reduce(mul, factors[:place], start.factor), reduce(mul, [*factors[place + 1 :], end.factor])
        self._add(factors[place], Port(start.node, left), Port(end.node, right), weight * scale)

    def _needs_nodes(self, expr: sp.MatrixExpr) -> bool:
        """Whether `expr` is random, or has a term that passes through a finite dimension."""
        if is_noisy(expr):
            return True
        parts = [arg for arg in expr.args if arg.is_Matrix]
        if expr.is_MatMul and any(sp.expand(part.cols) in self.finite for part in parts[:-1]):
            return True
        opens = isinstance(expr, sp.MatAdd | sp.MatMul | sp.Transpose) or _is_integer_power(expr)
        return opens and any(map(self._needs_nodes, parts))


pencil_of = lru_cache(maxsize=256)(ProfilePencil)


def _is_integer_power(expr: sp.MatrixExpr) -> bool:
    return isinstance(expr, sp.MatPow) and bool(expr.exp.is_Integer)


def _self_energy(pairs: list[tuple[Edge, Edge]]) -> tuple[list[Unknown], list[Closure]]:
    """One unknown for each distinct vector. It carries the part of a weight that cannot be 0, without its sign."""
    weights: dict[tuple[Unknown, Port, Port], sp.Expr] = {}
    for e, f in pairs:
        vector = Unknown(e.end, f.start, e.noise.profile_with(f.noise), sp.S.One, e.start.factor.cols)
        weights[vector, e.start, f.end] = weights.get((vector, e.start, f.end), sp.S.Zero) + e.weight * f.weight
    unknowns, closures = dict[Unknown, Unknown](), []
    for (vector, start, end), weight in weights.items():
        if weight != 0:
            size = by_sizes(weight)[0].subs(sp.I, 1)
            unknown = unknowns.setdefault(
                vector, vector._replace(weight=-size if size.could_extract_minus_sign() else size)
            )
            closures.append(Closure(list(unknowns).index(vector), start, end, weight / unknown.weight))
    return list(unknowns.values()), closures


def _refuse_other_ensembles(matrix: sp.MatrixExpr) -> None:
    for node in nodes(matrix):
        law = ensemble_of(node)
        if law and not (Noise.of(node) or isinstance(law, Gram | Columns)):
            raise NotComputable(
                f"no limit is known for {shorten(node)}, which is {law.name}, beside a variance profile. Declare it "
                "with rs.matrix and give its entries, or simulate with rs.draw"
            )
