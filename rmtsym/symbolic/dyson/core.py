"""The Dyson equation of one outermost inverse: the nonlinear part of a system.

To leading order only nested Wick pairings survive. So each pair of edges, Z from a to b and Z' from c to d, is replaced
by one fixed edge from a to d, weighted by the trace of the block G[b, c] of the inverse of the pencil.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp

from ..algebra.words import Word
from . import blocks
from .algebra import Algebra
from .blocks import Blocks
from .letters import ONE, Poly, key, scale
from .pencil import Noise, Pencil
from .tidy import by_sizes


class Pair(NamedTuple):
    """Two paired edges. They become the edge `ends`, worth ``weight * tr(G[gap] * inner) * outer``."""

    ends: tuple[int, int]
    gap: tuple[int, int]
    weight: sp.Expr
    outer: Poly
    inner: Poly
    size: sp.Expr


class Unknown(NamedTuple):
    """`symbol` stands for ``weight * tr(G[gap] * inner)``."""

    symbol: sp.Symbol
    weight: sp.Expr
    pair: Pair


def pair_up(algebra: Algebra, candidates: Iterable[tuple[Noise, Noise]]) -> Iterator[Pair]:
    """The pairing rule of real Gaussian entries, to leading order: a matrix pairs with its transpose."""
    for first, second in candidates:
        if first.name == second.name and first.transposed != second.transposed:
            outer, inner = algebra.multiply(first.left, second.right), algebra.multiply(second.left, first.right)
            ends, gap = (first.source, second.target), (first.target, second.source)
            yield Pair(ends, gap, first.weight * second.weight, outer, inner, first.shape[1])


def in_bulk(algebra: Algebra, pairs: Iterable[Pair], sizes: list[sp.Expr]) -> list[Pair]:
    """The pairs, without the terms of finite rank in their traces."""
    return [
        pair._replace(inner=inner)
        for pair in pairs
        if (inner := algebra.split(pair.inner, pair.size, *(sizes[node] for node in pair.gap))[0])
    ]


def surviving(pairs: list[Pair], edges: Callable[[list[Pair]], Iterable[tuple[int, int]]], count: int) -> list[Pair]:
    """The pairs whose block of G does not vanish: a least fixed point, since each adds an edge."""
    alive: list[Pair] = []
    while True:
        reach = blocks.reachable(edges(alive), count)
        found = [pair for pair in pairs if pair.gap[1] in reach[pair.gap[0]]]
        if len(found) == len(alive):
            return found
        alive = found


def self_energy(pairs: list[Pair]) -> tuple[list[Unknown], Blocks]:
    """One unknown for each distinct trace, and the edges that the pairs become."""
    weights: dict[object, sp.Expr] = {}
    distinct: dict[object, Pair] = {}
    for pair in pairs:
        identity = pair.ends, pair.gap, key(pair.outer), key(pair.inner)
        distinct[identity], weights[identity] = pair, weights.get(identity, sp.S.Zero) + pair.weight
    shared = defaultdict[object, list[tuple[Pair, sp.Expr]]](list)
    for pair, weight in zip(distinct.values(), weights.values(), strict=True):
        if weight != 0:
            # Pairs share an unknown only if the ratio of their weights cannot be infinite.
            doubtful = [factor for factor in sp.Mul.make_args(sp.numer(weight)) if not factor.is_nonzero]
            shared[pair.gap, key(pair.inner), *doubtful].append((pair, weight))
    unknowns, edges = [], []
    for group in shared.values():
        pair, weight = group[0]
        if len({by_sizes(each)[1] for _, each in group}) > 1:
            weight = by_sizes(weight)[0]  # a parameter of one pair would divide the others
        unknowns.append(unknown := Unknown(sp.Dummy("x"), -weight if weight.as_coeff_Mul()[0] < 0 else weight, pair))
        edges += [{each.ends: scale(own / unknown.weight * unknown.symbol, each.outer)} for each, own in group]
    return unknowns, blocks.total(*edges)


class Core:
    """The Dyson equation of `pencil`. If `shifted`, a multiple of the identity is added inside each inverse."""

    def __init__(self, algebra: Algebra, pencil: Pencil, shifted: bool = False) -> None:
        self.algebra, self.pencil = algebra, pencil
        sizes = pencil.sizes
        self.large = [node for node, size in enumerate(sizes) if size not in algebra.finite]
        self.shifts = {node: sp.Dummy("w") for node in pencil.inverses if shifted and node in self.large}

        # A term of finite rank changes no normalised trace, so the unknowns do not see it.
        pairs = in_bulk(algebra, pair_up(algebra, product(pencil.noise, pencil.noise)), sizes)

        def bulk_edges(alive: list[Pair]) -> Blocks:
            return self._bulk(pencil.fixed) | {
                ends: poly for pair in alive for ends, poly in self._bulk({pair.ends: pair.outer}).items()
            }

        self.unknowns, self.self_energy = self_energy(surviving(pairs, bulk_edges, len(sizes)))
        diagonal = {(node, node): ONE for node in range(len(sizes)) if node not in pencil.inverses}
        diagonal |= {(node, node): {(): shift} for node, shift in self.shifts.items()}
        self.matrix = blocks.total(diagonal, blocks.negative(pencil.fixed), blocks.negative(self.self_energy))
        elimination = blocks.Elimination(algebra, pencil.inverses)
        self.bulk, self.pivots = elimination.inverse(self._bulk(self.matrix), self.large), elimination.pivots
        self.pivot_sizes = dict[object, sp.Expr](enumerate(sizes)) | elimination.sizes
        self.noise = [edge for edge in pencil.noise if not algebra.finite.intersection(edge.shape)]
        self.equations = {
            symbol: weight * algebra.trace(algebra.multiply(self.bulk.get(pair.gap, {}), pair.inner), pair.size)
            for symbol, weight, pair in self.unknowns
        }

    def trace(self, first: int, second: int) -> sp.Expr:
        """The trace by which the noise edges with these numbers are paired, in the unknowns if it is one of them."""
        algebra, edges = self.algebra, (self.pencil.noise[first], self.pencil.noise[second])
        for pair in in_bulk(algebra, pair_up(algebra, [edges]), self.pencil.sizes):
            same = [u for u in self.unknowns if (u.pair.gap, u.pair.inner) == (pair.gap, pair.inner)]
            for symbol, weight, _ in sorted(same, key=lambda u: len(sp.denom(pair.weight / u.weight).free_symbols)):
                return symbol / weight
            return algebra.trace(algebra.multiply(self.bulk.get(pair.gap, {}), pair.inner), pair.size)
        return sp.S.Zero

    @cached_property
    def twin(self) -> "Core":
        """The same equation with shifts, which lead from far away to the right branch. Unknowns are in one order."""
        return Core(self.algebra, self.pencil, shifted=True)

    @cached_property
    def bordering(self) -> tuple[Blocks, dict[int, sp.Expr]]:
        """The pencil with a node of finite size inside each term of finite rank, and the sizes of all such nodes."""
        sizes = self.pencil.sizes
        small = {node: size for node, size in enumerate(sizes) if node not in self.large}
        made: dict[tuple[int, Word], int] = {}
        terms = [self._bulk(self.matrix)]
        for (i, j), poly in self.matrix.items():
            thin = self.algebra.split(poly, sizes[i], sizes[j])[1]
            if i in small or j in small:
                terms.append({(i, j): thin})
                continue
            for word, coefficient in thin.items():
                cut = 1 + next(k for k, letter in enumerate(word) if letter.cols in self.algebra.finite)
                if (i, word[:cut]) not in made:
                    node = made[i, word[:cut]] = len(sizes) + len(made)
                    small[node] = word[cut].rows
                    terms.append({(node, node): ONE, (i, node): {word[:cut]: sp.S.NegativeOne}})
                terms.append({(made[i, word[:cut]], j): {word[cut:]: coefficient}})
        return blocks.total(*terms), small

    @cached_property
    def capacitance(self) -> Blocks:
        """The small matrix of the determinant lemma. The inverse has a pole outside the bulk where it is singular."""
        matrix, small = self.bordering
        return blocks.schur(self.algebra, matrix, self.bulk, self.large, small)

    @cached_property
    def full(self) -> Blocks:
        """The inverse of the pencil with its terms of finite rank, by Woodbury's identity."""
        matrix, small = self.bordering
        whole = blocks.Elimination(self.algebra, self.pencil.inverses).bordered(matrix, self.bulk, self.large, small)
        nodes = range(len(self.pencil.sizes))
        return blocks.part(whole, nodes, nodes)

    @cached_property
    def stability(self) -> list[list[sp.Expr]]:
        """The matrix of H -> G E[X H X*] G*, with X the noise, which the second moment of the inverse must solve.

        That moment is positive, so the inverse is bounded, with the limit G, just when the spectral radius is below 1.
        """
        algebra, noise = self.algebra, self.noise
        couples = [(e, f) for e, f in product(noise, repeat=2) if (e.name, e.transposed) == (f.name, f.transposed)]
        adjoint = {place: algebra.adjoint(poly) for place, poly in self.bulk.items()}

        def gram(first: Poly, second: Poly) -> Poly:
            return algebra.split(algebra.multiply(first, second))[0]

        rights = [gram(algebra.adjoint(f.right), e.right) for e, f in couples]
        lefts = [gram(scale(g.weight, g.left), algebra.adjoint(scale(h.weight, h.left))) for g, h in couples]
        return [
            [
                algebra.trace(
                    algebra.multiply(
                        self.bulk.get((e.target, g.source), {}), left, adjoint.get((f.target, h.source), {}), right
                    ),
                    e.shape[1],
                )
                for (g, h), left in zip(couples, lefts, strict=True)
            ]
            for (e, f), right in zip(couples, rights, strict=True)
        ]

    def _bulk(self, matrix: Blocks) -> Blocks:
        sizes = self.pencil.sizes
        split = {(i, j): self.algebra.split(poly, sizes[i], sizes[j])[0] for (i, j), poly in matrix.items()}
        return {place: poly for place, poly in split.items() if poly}
