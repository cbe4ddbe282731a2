"""The Dyson equation of one outermost inverse: the nonlinear part of a system.

To leading order only nested Wick pairings survive. So each pair of edges, Z from a to b and Z* from c to d, is replaced
by one fixed edge from a to d, weighted by the trace of the block G[b, c] of the inverse of the pencil.
The law of the entries plays no part. The edges of a Haar matrix have other weights, which `haar` derives.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp

from ..algebra.words import Word
from . import blocks, haar
from .algebra import Algebra
from .blocks import Blocks
from .letters import ONE, Poly, key, scale
from .noise import Noise, Side
from .pencil import Pencil, Place
from .tidy import by_sizes


class Pair(NamedTuple):
    """Two paired edges. They become the edge `ends`, worth ``weight * tr(G[gap] * inner) * outer``.

    Those of a Haar matrix have their `numbers` among the noise edges, and an unknown in place of that trace.
    """

    ends: tuple[int, int]
    gap: tuple[int, int]
    weight: sp.Expr
    outer: Poly
    inner: Poly
    size: sp.Expr
    numbers: tuple[int, int] | None = None


class Unknown(NamedTuple):
    """`symbol` stands for ``weight * tr(G[gap] * inner)``, or for the weight that replaces it for a Haar matrix."""

    symbol: sp.Symbol
    weight: sp.Expr
    pair: Pair


def pair_up(algebra: Algebra, candidates: Iterable[tuple[Noise, Noise]]) -> Iterator[Pair]:
    """The pairing rule to leading order: a matrix pairs with its adjoint."""
    for first, second in candidates:
        if first.side.adjoint == second.side:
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


class Transposed(NamedTuple):
    """The weights of the transpose of the pencil of `core`. `places` has each edge as it stands in the two."""

    core: "Core"
    places: dict[int, tuple[Place, Place]]

    def trace(self, first: int, second: int) -> sp.Expr:
        """A coefficient counts on entering its product, so in the transpose it counts on leaving."""
        (_, start), (entered, end) = self.places[first], self.places[second]
        return self.core.trace(end.number, start.number) * entered.gain / start.gain


class Core:
    """The Dyson equation of `pencil`. If `shifted`, a multiple of the identity is added inside each inverse."""

    def __init__(self, algebra: Algebra, pencil: Pencil, shifted: bool = False) -> None:
        self.algebra, self.pencil = algebra, pencil
        sizes = pencil.sizes
        self.large = [node for node, size in enumerate(sizes) if size not in algebra.finite]
        self.shifts = {node: sp.Dummy("w") for node in pencil.inverses if shifted and node in self.large}

        # A term of finite rank changes no normalised trace, so the unknowns do not see it.
        independent = [edge for edge in pencil.noise if edge.side.order is None]
        pairs = in_bulk(algebra, pair_up(algebra, product(independent, independent)), sizes) + self._haar_pairs()

        def bulk_edges(alive: list[Pair]) -> list[tuple[int, int]]:
            added = (pair.ends for pair in alive if pair.numbers or self._bulk({pair.ends: pair.outer}))
            return [*self._bulk(pencil.fixed), *added]

        alive = surviving(pairs, bulk_edges, len(sizes))
        self.unknowns, self.wick_energy = self_energy([pair for pair in alive if not pair.numbers])
        rotations = {
            pair.numbers: Unknown(sp.Dummy("x"), sp.S.One / pencil.noise[pair.numbers[0]].side.order, pair)
            for pair in alive
            if pair.numbers
        }
        edges = ({pair.ends: scale(pair.weight * symbol, pair.outer)} for symbol, _, pair in rotations.values())
        self.unknowns += rotations.values()
        self.self_energy = blocks.total(self.wick_energy, *edges)
        diagonal = {(node, node): ONE for node in range(len(sizes)) if node not in pencil.inverses}
        diagonal |= {(node, node): {(): shift} for node, shift in self.shifts.items()}
        self.matrix = blocks.total(diagonal, blocks.negative(pencil.fixed), blocks.negative(self.self_energy))
        elimination = blocks.Elimination(algebra, pencil.inverses)
        self.bulk, self.pivots = elimination.inverse(self._bulk(self.matrix), self.large), elimination.pivots
        self.pivot_sizes = dict[object, sp.Expr](enumerate(sizes)) | elimination.sizes
        self.noise = [edge for edge in pencil.noise if not algebra.finite.intersection(edge.shape)]
        traces = {
            symbol: weight * algebra.trace(algebra.multiply(self.bulk.get(pair.gap, {}), pair.inner), pair.size)
            for symbol, weight, pair in self.unknowns
        }
        self._weights = {numbers: unknown.symbol for numbers, unknown in rotations.items()}
        self._traces = {numbers: traces[symbol] for numbers, symbol in self._weights.items()}
        self.equations = traces | self._by_symbol(haar.right_sides(self._weights, self._traces))
        self.volumes = self._volumes()
        self.pivots |= {side: {(): volume} for side, volume in self.volumes.items()}
        self.pivot_sizes |= {side: sp.S.NegativeOne * side.order for side in self.volumes}

    def _haar_pairs(self) -> list[Pair]:
        """A pair counts even if its own trace vanishes, since longer cumulants pass through it."""
        algebra, sizes, found = self.algebra, self.pencil.sizes, []
        for (i, e), (j, f) in product(enumerate(self.pencil.noise), repeat=2):
            sides = (e.right, sizes[e.target]), (f.left, sizes[f.source])
            if e.side.order is not None and all(algebra.split(*side)[0] for side in sides):
                for pair in pair_up(algebra, [(e, f)]):
                    found.append(pair._replace(inner=algebra.split(pair.inner)[0], numbers=(i, j)))
        return found

    def _volumes(self) -> dict[Side, sp.Expr]:
        """For each Haar matrix, a factor that the determinant of the pencil has beside its pivots."""
        edges = defaultdict[Side, list[int]](list)
        for k, edge in enumerate(self.pencil.noise):
            if edge.side.order is not None and not edge.transposed:
                edges[edge.side].append(k)
        return {side: found for side, own in edges.items() if (found := haar.volume(self._weights, own)) != 1}

    def _by_symbol(self, rights: haar.Weights[int]) -> dict[sp.Symbol, sp.Expr]:
        return {self._weights[numbers]: right for numbers, right in rights.items()}

    @cached_property
    def contracting(self) -> dict[sp.Symbol, sp.Expr]:
        """The equations in a form whose Jacobian the stability matrix bounds."""
        return self.equations | self._by_symbol(haar.contracting(self._weights, self._traces))

    def trace(self, first: int, second: int) -> sp.Expr:
        """The weight by which the noise edges with these numbers are paired, in the unknowns if it is one of them."""
        algebra, edges = self.algebra, (self.pencil.noise[first], self.pencil.noise[second])
        if edges[0].side.order is not None:
            return self._weights.get((first, second), sp.S.Zero)
        for pair in in_bulk(algebra, pair_up(algebra, [edges]), self.pencil.sizes):
            wick = (u for u in self.unknowns if not u.pair.numbers)
            same = [u for u in wick if (u.pair.gap, u.pair.inner) == (pair.gap, pair.inner)]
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
        return self.second_moment(conjugated=True)

    def second_moment(self, conjugated: bool) -> list[list[sp.Expr]]:
        """The stability matrix if `conjugated`, and otherwise that of H -> G E[X H X'] G', with plain transposes."""
        algebra, noise = self.algebra, self.pencil.noise
        flip = algebra.adjoint if conjugated else algebra.transpose
        partners = [edge.side if conjugated else edge.side.conjugate for edge in noise]
        large = [k for k, edge in enumerate(noise) if edge in self.noise]
        numbers = [(i, j) for i, j in product(large, repeat=2) if noise[i].side == partners[j]]
        couples = [(noise[i], noise[j]) for i, j in numbers]
        flipped = {place: flip(poly) for place, poly in self.bulk.items()}

        def gram(first: Poly, second: Poly) -> Poly:
            return algebra.split(algebra.multiply(first, second))[0]

        rights = [gram(flip(f.right), e.right) for e, f in couples]
        lefts = [gram(scale(g.weight, g.left), flip(scale(h.weight, h.left))) for g, h in couples]
        rows = [
            [
                algebra.trace(
                    algebra.multiply(
                        self.bulk.get((e.target, g.source), {}), left, flipped.get((f.target, h.source), {}), right
                    ),
                    e.shape[1],
                )
                for (g, h), left in zip(couples, lefts, strict=True)
            ]
            for (e, f), right in zip(couples, rights, strict=True)
        ]
        inputs = dict(zip(numbers, rows, strict=True))
        bar = algebra.conjugate if conjugated else sp.S
        return [
            row if noise[i].side.order is None else self._rotated(i, j, inputs, bar) for (i, j), row in inputs.items()
        ]

    def _rotated(
        self, first: int, second: int, inputs: dict[tuple[int, int], list[sp.Expr]], bar: Callable[[sp.Expr], sp.Expr]
    ) -> list[sp.Expr]:
        """The row of D -> M V M*/N - Y D Y* for two Haar edges. `inputs` has the rows of D -> V."""
        order = self.pencil.noise[first].side.order
        damped = haar.damping(self._weights, [first, second])
        shares = {
            (g, h): self.algebra.symbol(damped[first, g] * bar(damped[second, h]) / order)
            for g, h in inputs
            if (first, g) in damped and (second, h) in damped
        }
        return [
            sp.Add(*(share * inputs[couple][k] for couple, share in shares.items()))
            - self._weights.get((first, g), 0) * bar(self._weights.get((second, h), sp.S.Zero))
            for k, (g, h) in enumerate(inputs)
        ]

    def _bulk(self, matrix: Blocks) -> Blocks:
        sizes = self.pencil.sizes
        split = {(i, j): self.algebra.split(poly, sizes[i], sizes[j])[0] for (i, j), poly in matrix.items()}
        return {place: poly for place, poly in split.items() if poly}
