"""Means over the diagonals of sample covariances, as series in 1/n.

A *site* is a run of diagonal matrices in a trace, a form or an edge, with a random one among them. It holds one
coordinate. The mean of a product is the product with each site at its mean, plus the covariance of two sites. That is
a sum over pairs of coordinates, weighted by powers of the covariances' entries, and so a Hadamard product.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations, groupby, product
from math import factorial
from typing import NamedTuple

import sympy as sp
from gmpy2 import mpq

from ....core.entrywise import DiagonalPart
from ....core.scalars import Tr
from ....core.scalars import product as matrix_product
from ...algebra.words import Word, invert, join, letter, raised
from ..region import ORDER_ONE, Order
from ..scalars import letters
from ..scalars.atoms import EntrySum, LogDetTail, TraceOrForm, norm_order
from ..scalars.functions import LOG, PowerFunction
from ..scalars.letters import DIAGONAL, BoundedMatrix
from ..scalars.polynomial import Indeterminate, Monomial, Poly
from ..scalars.sizes import collected
from ..vertices import class_of
from ..wick.chaos import Chaos
from ..wick.graphs import Graph, Graphs, GraphSum, canonical, edge
from .diagonal_series import Errors, Series, composed, joint_moment, multiplied
from .inverses import MatrixSums
from .wisharts import NoWishartMoments, WishartMeans

# A diagonal word, or the matrix whose logarithm stands there.
Site = Word | BoundedMatrix
# A sum of words, with their coefficients.
Words = dict[Word, Poly]


class Factor(NamedTuple):
    """A trace, or a form or an edge between two `ends`. Its word has the `sites` between the `fixed` words."""

    ends: tuple[int, ...]
    fixed: tuple[Word, ...]
    sites: tuple[Site, ...]


class DiagonalMeans(WishartMeans):
    """Means hold the terms up to 1/n^`order`.

    With `order` 0 they are those of the errors' linear terms alone, which serves to estimate a skewness: every pair of
    sites counts, and a pair that has no formula is left out.
    """

    def __init__(self, read: Callable[[sp.Expr], Chaos], algebra: Graphs, sums: MatrixSums, order: int) -> None:
        super().__init__(algebra.ring, read)
        self.algebra, self.sums, self.order = algebra, sums, order
        # A variance needs two orders, since the first cancels in a likelihood ratio.
        self._pair_order = max(order, 2) if order else 1
        self._series, self._site_mean = cache(self._series_of), cache(self._mean_of)
        self._links, self._weights = cache(self._links_of), cache(self._weights_of)

    def _moment(self, graph: Graph, monomial: Monomial) -> GraphSum:
        words = [word for _, word, _ in graph] + [x.word for x, _ in monomial if isinstance(x, TraceOrForm)]
        matrices = [part.base for word in words for part in word]
        matrices += [atom.matrix for atom, _ in monomial if isinstance(atom, LogDetTail)]
        kinds = {matrix.family == DIAGONAL for matrix in matrices if matrix.samples}
        if True not in kinds:
            return super()._moment(graph, monomial)
        if False in kinds or not all(power == int(power) > 0 for _, power in monomial):
            raise NoWishartMoments
        factors = [self._factor(atom) for atom, power in monomial for _ in range(int(power))]
        edges = [_cut(word, (u, v)) for u, word, v in graph]
        if self.order and sum(len(factor.sites) for factor in factors + edges) > 2:
            raise NoWishartMoments
        means = list(map(self._scalar_mean, factors))
        total = Poly.product(means)
        if graph:
            # What a covariance adds to a graph is not a graph. It is smaller by 1/n, and the variance takes it in.
            result = defaultdict[Graph, Poly](Poly)
            for choice in product(*(self._filled(each.fixed, each.sites).items() for each in edges)):
                averaged = tuple(edge(x.ends[0], word, x.ends[1]) for x, (word, _) in zip(edges, choice, strict=True))
                result[canonical(averaged)].add(Poly.product(poly for _, poly in choice) * total)
            return dict(result)
        places = [(i, j) for i, factor in enumerate(factors) for j in range(len(factor.sites))]
        for (i, j), (k, m) in combinations(places, 2):
            others = Poly.product(mean for place, mean in enumerate(means) if place not in (i, k))
            pair = self._within(factors[i], j, m) if i == k else self._across(factors[i], j, factors[k], m)
            total = total + others * pair
        return {(): collected(self.ring, total)}

    def _factor(self, atom: Indeterminate) -> Factor:
        if isinstance(atom, LogDetTail):
            return Factor((), ((), ()), (atom.matrix,))
        if not isinstance(atom, TraceOrForm):
            raise NoWishartMoments
        word = atom.word
        if not atom.ends and (turn := next((i for i, part in enumerate(word) if part.base.family != DIAGONAL), 0)):
            word = join(word[turn:], word[:turn])
        return _cut(word, atom.ends)

    def _scalar_mean(self, factor: Factor) -> Poly:
        total = self._scalar(self._filled(factor.fixed, factor.sites), factor.ends)
        if isinstance(matrix := factor.sites[0], BoundedMatrix):
            scale, word = self._centre(matrix)
            total += sum((self.ring.logdet(part.base).scaled(part.power) for part in word), Poly())
            total += Poly.of(self.ring.p) * self.ring.derivative(LOG, 0, scale)
        return total

    def _scalar(self, words: Words, ends: tuple[int, ...]) -> Poly:
        total = Poly()
        for word, poly in words.items():
            total.add(poly, 1, self.ring.trace_or_form(word, ends))
        return total

    def _filled(self, fixed: tuple[Word, ...], sites: tuple[Site, ...]) -> Words:
        """The word with each site at its mean."""
        words: Words = {fixed[0]: Poly.number(1)}
        for site, after in zip(sites, fixed[1:], strict=True):
            pairs, words = product(words.items(), self._site_mean(site).items()), defaultdict(Poly)
            for (word, poly), (middle, factor) in pairs:
                words[join(word, middle, after)].add(poly * factor)
        return words

    def _within(self, factor: Factor, i: int, j: int) -> Poly:
        """Two sites of one word multiply what is between them, entry by entry."""
        fixed, sites, total = factor.fixed, factor.sites, Poly()
        if j > i + 1 or not letters.is_semidefinite(fixed[j]):
            if self.order:
                raise NoWishartMoments
            return total
        before, after = self._filled(fixed[: i + 1], sites[:i]), self._filled(fixed[j + 1 :], sites[j + 1 :])
        for (left, weights, right), poly in self._links(sites[i], sites[j]).items():
            middle = join(left, self.ring.hadamard(fixed[j], *weights), right)
            for (first, x), (last, y) in product(before.items(), after.items()):
                total.add(poly * x * y, 1, self.ring.trace_or_form(join(first, middle, last), factor.ends))
        return total

    def _across(self, first: Factor, i: int, second: Factor, j: int) -> Poly:
        """Each factor is a sum over the coordinate of its site, with weights that its other matrices give."""
        total = Poly()
        for (one, x), (other, y) in product(self._around(first, i), self._around(second, j)):
            for (left, (*weights, last), right), poly in self._links(first.sites[i], second.sites[j]).items():
                words = left, self.ring.hadamard(*weights), right, last
                total.add(poly * x * y * self._entry_sum(one, other, words))
        return total

    def _around(self, factor: Factor, i: int) -> Iterator[tuple[Factor, Poly]]:
        """The factor with every site but one at its mean."""
        ends, fixed, sites = factor
        before, after = self._filled(fixed[: i + 1], sites[:i]), self._filled(fixed[i + 1 :], sites[i + 1 :])
        for (first, x), (last, y) in product(before.items(), after.items()):
            yield Factor(ends, (first, last), ()), x * y

    def _entry_sum(self, one: Factor, other: Factor, words: tuple[Word, ...]) -> Poly:
        """The trace of the `words`, with the weights of one factor before the first, and of the other the third."""
        ring = self.ring
        if not (one.ends or other.ends or any(one.fixed + other.fixed)):
            return Poly({ring.trace_or_form(join(*words)): mpq(1)})
        first, second, third, fourth = map(letters.factors, words)
        node = Tr(matrix_product([*self._weights(one), *first, *second, *self._weights(other), *third, *fourth]))
        order = ORDER_ONE if one.ends + other.ends else Order(p=mpq(1))
        for end in one.ends + other.ends:
            order = order.plus(norm_order(end))
        return Poly.of(ring.atom(EntrySum, node, node=node, fixed_order=order))

    def _weights_of(self, factor: Factor) -> list[sp.MatrixExpr]:
        """The diagonal matrix whose trace with its site is the factor."""
        outer = [self.ring.vector(factor.ends[1]), self.ring.vector(factor.ends[0]).T] if factor.ends else []
        inside = [*letters.factors(factor.fixed[1]), *outer, *letters.factors(factor.fixed[0])]
        return [DiagonalPart(matrix_product(inside))] if inside else []

    def _mean_of(self, site: Site) -> Words:
        words: Words = defaultdict(Poly)
        for (errors, word), poly in self._series(site, 2 * self.order).items():
            for (sizes, _), value in joint_moment(errors, (), self.order).items():
                words[word].add(poly * self._inverse_sizes(sizes), value)
        return {word: total for word, poly in words.items() if (total := collected(self.ring, poly))}

    def _links_of(self, first: Site, second: Site) -> dict[tuple[Word, tuple[Word, ...], Word], Poly]:
        """Their covariance, as a diagonal at each coordinate and the covariances whose entries join the two."""
        order, links = self._pair_order, defaultdict[tuple[Word, tuple[Word, ...], Word], Poly](Poly)
        series = [self._series(site, 2 * order - 1) for site in (first, second)]
        for ((ours, left), x), ((theirs, right), y) in product(*(each.items() for each in series)):
            for (sizes, shared), value in joint_moment(ours, theirs, order).items() if set(ours) & set(theirs) else ():
                if shared:
                    weights = tuple(map(self._covariance, shared))
                    unit = invert(join(*map(self.ring.diagonal, weights)))
                    links[join(left, unit), 2 * weights, join(right, unit)].add(
                        x * y * self._inverse_sizes(sizes), value
                    )
        if self.order and links:
            # The next order is not known, and must not pass for zero if these cancel.
            growth = min(
                self.algebra.ring.top(self.algebra.sizes[a], mpq(0)).p for x in series for key in x for a in key[0]
            )
            links[(), ((), ()), ()].add(
                self.ring.big_o(("sites", first, second), sp.S.Zero, -(order + 1) * growth, False)
            )
        return {key: total for key, poly in links.items() if (total := collected(self.ring, poly))}

    def _series_of(self, site: Site, degree: int) -> Series:
        if isinstance(site, BoundedMatrix):
            return composed(
                (mpq((-1) ** (k + 1) * bool(k), k or 1) for k in range(degree + 1)), self._change(site), degree
            )
        series: Series = {((), tuple(part for part in site if not part.base.samples)): Poly.number(1)}
        for part in (part for part in site if part.base.samples):
            (scale, word), power = self._centre(part.base), PowerFunction(mpq(part.power))
            centre: Series = {((), join(*(raised(x, part.power) for x in word))): self.ring.power(scale, power.degree)}
            binomials = (power.falling_factorial(k) / factorial(k) for k in range(degree + 1))
            series = multiplied(
                multiplied(series, centre, degree), composed(binomials, self._change(part.base), degree), degree
            )
        return series

    def _linear_parts(self, matrix: BoundedMatrix) -> Iterator[tuple[Errors, Word, Poly]]:
        """Each summand of a diagonal matrix: the sample whose variances it is, if any, its mean and its weight."""
        for word, poly in (matrix.summands or {(letter(matrix),): Poly.number(1)}).items():
            if poly.samples() or (
                letters.samples(word) and (len(word) > 1 or word[0].power != 1 or word[0].base.summands)
            ):
                raise NoWishartMoments
            errors = tuple(letters.samples(word))
            yield errors, self.ring.diagonal(self._covariance(*errors)) if errors else word, poly

    def _centre(self, matrix: BoundedMatrix) -> tuple[Poly, Word]:
        """Its mean."""

        def make() -> tuple[Poly, Word]:
            parts: Words = defaultdict(Poly)
            for _, word, poly in self._linear_parts(matrix):
                parts[word].add(poly)
            return self.sums.combined({word: collected(self.ring, poly) for word, poly in parts.items()})

        return self.ring.cached(("centre", self.algebra, matrix), make)

    def _change(self, matrix: BoundedMatrix) -> Series:
        """The matrix over its mean, less the identity."""
        scale, centre = self._centre(matrix)
        inverse = self.ring.power(scale, -1)
        return {(e, join(word, invert(centre))): poly * inverse for e, word, poly in self._linear_parts(matrix) if e}

    def _covariance(self, label: int) -> Word:
        return self.algebra.covariances[class_of(label) - 1]

    def _inverse_sizes(self, labels: Errors) -> Poly:
        return Poly.product(self.ring.power(self.algebra.choices(label, 1), -1) for label in labels)


def _cut(word: Word, ends: tuple[int, ...]) -> Factor:
    fixed, sites = list[Word]([()]), list[Site]()
    for _, group in groupby(word, key=lambda part: part.family):
        if letters.samples(run := tuple(group)):
            fixed, sites = [*fixed, ()], [*sites, run]
        else:
            fixed[-1] += run
    return Factor(ends, tuple(fixed), tuple(sites))
