"""Each Gaussian source as a white one times the root of its covariance, and the sums of Wishart matrices."""

from collections import defaultdict
from fractions import Fraction
from functools import cache, reduce
from itertools import islice
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.ensembles import Gram, RandomMatrix
from ...core.fields import Field, conjugate
from ...core.matrices import Ones, as_name, matrix
from ...core.samples import Sample
from ...core.variables import Gaussian, Wishart, gaussian, wishart
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, join, letter, raised, transpose
from .factors import NoReduction, Scalars

Pool = frozenset[Wishart]


class WhiteVector(NamedTuple):
    """A Gaussian vector whose covariance is `variance` times the identity."""

    mean: Polynomial
    variance: sp.Expr


class Root(NamedTuple):
    """A covariance is `scale` times `factor` times its adjoint. The `inverse` gives white vectors of this `size`."""

    scale: Polynomial
    factor: Polynomial
    inverse: Polynomial
    size: sp.Expr


def word_of(*parts: Letter) -> Polynomial:
    return Polynomial.of_word(parts)


def adjoint_word(word: Word) -> Word:
    return transpose(tuple(each for part in word for each in lower(conjugate(part.node)).monomial_parts()[1]))


def cancelled(total: Polynomial, identities: list[Word]) -> Polynomial:
    """Without these stretches, and without a product that stands beside its inverse, as B* B does in a projector."""
    parts = []
    for (atoms, word), value in total.terms.items():
        rules: dict[Word, Word] = dict.fromkeys(identities, ())
        for part in word:
            if part.power < 0 and part.power.denominator == 1 and (inner := spelt(part)):
                rest = raised(letter(part.base, 1, part.transposed), part.power + 1)
                rules |= {(part, *inner): rest, (*inner, part): rest}
        found = ((k, old) for old in rules for k in range(len(word)) if word[k : k + len(old)] == old)
        term = Polynomial({(atoms, word): value}, total.shape)
        for k, old in islice(found, 1):
            shorter = Polynomial.of_word(join(word[:k], rules[old], word[k + len(old) :]), total.shape)
            term = cancelled(shorter * Polynomial.scalar(value, atoms), identities)
        parts.append(term)
    return Polynomial.sum(parts, total.shape)


def spelt(part: Letter) -> Word:
    """The product of which a letter is a power, if it is one."""
    if not isinstance(part.base, sp.MatMul) or len(lower(part.base).terms) != 1:
        return ()
    scale, word = lower(part.base).monomial_parts()
    word = word if scale == 1 else ()
    return transpose(word) if part.transposed else word


def degrees_of(pool: Pool) -> sp.Expr:
    return sp.Add(*(part.degrees for part in pool))


class WhiteSources:
    """The white vectors and Wishart matrices of one statistic. A sum of the latter, or pool, is one more letter.

    With a `view` B, a source x stands as K B* x, where B* K = I. That is exact if the letter K, its `lift`, cancels.
    """

    def __init__(self, scalars: Scalars, field: Field, view: Word) -> None:
        self.scalars, self.field, self.view = scalars, field, view
        self.lift = letter(matrix("the lift", view[0].rows, view[-1].cols, field)) if view else None
        self.identities: list[Word] = []
        if self.lift:
            ones = (*adjoint_word(view), self.lift), (self.lift.H, *view)
            self.identities = [*ones, *map(transpose, ones)]
        self.vectors: dict[Gaussian, WhiteVector] = {}
        self.spent: set[Gaussian] = set()
        self.pools: dict[Wishart, Pool] = {}
        self._stand_in = cache(scalars.stand_in)

    def root(self, covariance: sp.MatrixExpr) -> Root:
        scale, word = lower(covariance).monomial_parts()
        if self.lift and self.lift.rows == covariance.rows:
            row = word_of(*adjoint_word(self.view))
            seen = (row * Polynomial.of_word(word, covariance.shape) * word_of(*self.view)).expr()
            self.scalars.inverted.add(self.scalars.meaning(seen))
            root = lower(self._stand_in(seen, True)) ** Fraction(1, 2)
            return Root(scale, word_of(self.lift) * root, root.inverse() * row, self.lift.cols)
        half = len(word) // 2
        factor = Polynomial.of_word(word[:half], covariance.shape)
        factor *= word_of(word[half]) ** Fraction(1, 2) if len(word) % 2 else 1
        return Root(scale, factor, factor.inverse(), covariance.rows)

    def require_no_lift(self, node: sp.Basic) -> None:
        if self.lift and node.has(self.lift.base):
            raise NoReduction("it sees more of the data than one linear map does")

    def vector(self, name: str, mean: Polynomial, variance: sp.Expr) -> Polynomial:
        assert mean.shape
        node = gaussian(name, 0, sp.Identity(mean.shape[0]), self.field)
        self.vectors[node] = WhiteVector(mean, variance)
        return word_of(letter(node))

    def wishart(self, name: str, degrees: sp.Expr, size: sp.Expr) -> Polynomial:
        node = wishart(name, degrees, sp.Identity(size), self.field)
        self.pools[node] = frozenset([node])
        return word_of(letter(node))

    def total(self, pool: Pool) -> Wishart:
        first, name = min(pool, key=str), " + ".join(sorted(map(str, pool)))
        node = Wishart(as_name(name if len(pool) == 1 else f"({name})"), degrees_of(pool), *first.args[2:])
        self.pools[node] = pool
        return node

    def pooled(self, total: Polynomial) -> Polynomial:
        """The terms L W R that differ in the Wishart matrix alone, and have equal weights, as one."""
        others, groups = [], defaultdict[tuple[Word, Word, bool], dict[Wishart, Coefficient]](dict)
        for (atoms, word), value in total.terms.items():
            places = [k for k, part in enumerate(word) if part.base in self.pools and part.power == 1]
            if atoms or len(places) != 1:
                others.append(Polynomial({(atoms, word): value}))
                continue
            [k] = places
            weights = groups[word[:k], word[k + 1 :], word[k].transposed]
            for part in self.pools[word[k].base]:
                weights[part] = value + weights.get(part, 0)
        for (before, after, transposed), weights in groups.items():
            while weights:
                weight = next(iter(weights.values()))
                pool = frozenset(part for part in weights if self.scalars.vanishes((weights[part] - weight).expr()))
                weights = {part: other for part, other in weights.items() if part not in pool}
                parts = (*before, letter(self.total(pool), 1, transposed), *after)
                others.append(reduce(mul, map(word_of, parts)) * weight)
        return Polynomial.sum(others, total.shape)


def has_plain_root(covariance: sp.MatrixExpr) -> bool:
    """Whether it is a multiple of L C L*, for square symbols L and a power C of a positive one, or without some."""
    terms = lower(covariance).terms
    word = next(iter(terms))[1] if len(terms) == 1 else ()
    half = len(word) // 2
    side, middle = word[:half], word[half : len(word) - half]
    is_square = all(part.rows == part.cols and isinstance(part.source, sp.MatrixSymbol) for part in word)
    is_positive = all(getattr(part.base, "positive", False) for part in middle)
    return len(terms) == 1 and is_square and is_positive and word == side + middle + adjoint_word(side)


def is_centred(data: RandomMatrix, statistic: sp.Basic) -> bool:
    """Whether the statistic may hold the sum of the columns of `data`."""
    size = data.cols
    return bool(statistic.has(Ones(size)) or any(size in ones.shape for ones in statistic.atoms(sp.OneMatrix)))


def covariance_of(source: RandomMatrix | Sample) -> sp.MatrixExpr:
    law = source.ensemble
    return law.covariance if isinstance(law, Gram) else law.gaussians[0].covariance
