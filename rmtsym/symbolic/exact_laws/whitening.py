"""Each Gaussian source as a white one times the root of its covariance, and the sums of Wishart matrices."""

from collections import defaultdict
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random
from ...core.ensembles import Gram, RandomMatrix
from ...core.fields import Field, conjugate
from ...core.matrices import Ones, as_name
from ...core.samples import Sample
from ...core.variables import Gaussian, Wishart, gaussian, wishart
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, letter, transpose
from .factors import Scalars, refusal

Pool = frozenset[Wishart]


class WhiteVector(NamedTuple):
    """A Gaussian vector whose covariance is `variance` times the identity."""

    mean: Polynomial
    variance: sp.Expr


def word_of(*parts: Letter) -> Polynomial:
    return Polynomial.of_word(parts)


def adjoint_word(word: Word) -> Word:
    return transpose(tuple(each for part in word for each in lower(conjugate(part.node)).monomial_parts()[1]))


def degrees_of(pool: Pool) -> sp.Expr:
    return sp.Add(*(part.degrees for part in pool))


class WhiteSources:
    """The white vectors and Wishart matrices of one statistic. A sum of the latter, or pool, is one more letter."""

    def __init__(self, scalars: Scalars, field: Field) -> None:
        self.scalars, self.field = scalars, field
        self.vectors: dict[Gaussian, WhiteVector] = {}
        self.pools: dict[Wishart, Pool] = {}

    def root(self, covariance: sp.MatrixExpr) -> tuple[Polynomial, Polynomial]:
        """s and R, such that the covariance is s R R."""
        if is_random(covariance):
            raise refusal(f"the covariance {covariance} is itself random")
        scale, word = lower(covariance).monomial_parts()
        return scale, word_of(*word) ** Fraction(1, 2) if word else Polynomial.of_word((), covariance.shape)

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
        first = min(pool, key=str)
        node = Wishart(as_name(" + ".join(sorted(map(str, pool)))), degrees_of(pool), *first.args[2:])
        self.pools[node] = pool
        return node

    def pooled(self, matrix: Polynomial) -> Polynomial:
        """The terms L W R that differ in the Wishart matrix alone, and have equal weights, as one."""
        others, groups = [], defaultdict[tuple[Word, Word, bool], dict[Wishart, Coefficient]](dict)
        for (atoms, word), value in matrix.terms.items():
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
                weights = {part: other for part, other in weights.items() if part not in pool}  # noqa: PLW2901
                parts = (*before, letter(self.total(pool), 1, transposed), *after)
                others.append(reduce(mul, map(word_of, parts)) * weight)
        return Polynomial.sum(others, matrix.shape)


def has_plain_root(covariance: sp.MatrixExpr) -> bool:
    """Whether it is a multiple of the identity, or of a power of one positive symbol."""
    terms = lower(covariance).terms
    words = [word for _, word in terms]
    return len(words) == 1 and len(words[0]) < 2 and all(getattr(part.base, "positive", False) for part in words[0])


def is_centred(matrix: RandomMatrix, statistic: sp.Basic) -> bool:
    """Whether the statistic may hold the sum of the columns of `matrix`."""
    size = matrix.cols
    return bool(statistic.has(Ones(size)) or any(size in ones.shape for ones in statistic.atoms(sp.OneMatrix)))


def covariance_of(source: RandomMatrix | Sample) -> sp.MatrixExpr:
    law = source.ensemble
    return law.covariance if isinstance(law, Gram) else law.gaussians[0].covariance
