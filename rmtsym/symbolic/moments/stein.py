"""The rule of each law."""

from math import comb
from typing import NamedTuple

import sympy as sp

from ...core.ensembles import Columns, Gram, RandomMatrix, Standard, ensemble_of
from ...core.polygamma import MultiPolygamma
from ...core.samples import SampleMean, SamplePoint, Scatter
from ...core.scalars import LogDet
from ..algebra.atoms import opaque
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, letter
from .elimination import eliminate
from .pairing import Feedback, Link, Pairing, links

# The ensembles that `over_source` has a rule for.
ENSEMBLES = Columns, Gram
UNIT = Polynomial.scalar(1)
BOTH = (False, True)
_EXCESS = sp.Dummy("excess")


def column_covariance(law: Columns) -> Polynomial:
    return lower(law.covariance) * Coefficient.of(1 / law.averaged)


class LeadingGram(NamedTuple):
    """The law of the Wishart matrix, W or X X', that starts a word, and the `rest` of that word."""

    degrees: sp.Expr
    covariance: Polynomial
    rest: Word


def leading_gram(word: Word) -> LeadingGram | None:
    part = word[0]
    law = ensemble_of(part.base) if part.power == 1 else None
    if isinstance(law, Gram):
        return LeadingGram(law.degrees, lower(law.covariance), word[1:])
    if word[1:2] == (part.T,) and isinstance(law, Standard):
        # Only a standard matrix has independent rows too.
        return LeadingGram(part.cols, lower(sp.Identity(part.rows)), word[2:])
    if word[1:2] == (part.T,) and isinstance(law, Columns) and not (part.transposed or lower(law.mean)):
        return LeadingGram(part.cols, column_covariance(law), word[2:])
    return None


def over_source(polynomial: Polynomial, source: RandomMatrix) -> Polynomial:
    """The expectation over one vector or matrix, by the rule of its ensemble."""
    if isinstance(source, SamplePoint):
        return over_point(polynomial, source)
    if isinstance(law := source.ensemble, Columns):
        return over_gaussian(polynomial, letter(source), lower(law.mean), column_covariance(law))
    return over_wishart(polynomial, source)


def over_gaussian(polynomial: Polynomial, x: Letter, mean: Polynomial, covariance: Polynomial) -> Polynomial:
    """Stein's lemma for independent Gaussian columns: Cov(X[a, b], X[e, f]) = C[a, e] I[b, f]."""
    return eliminate(polynomial, Pairing(x, mean, {x: links(covariance, UNIT)}, {x: 1}))


def over_point(polynomial: Polynomial, point: SamplePoint) -> Polynomial:
    """Stein's lemma for one point of a sample, on which the sample mean and the scatter depend too."""
    sample = point.sample
    x, mean, scatter = letter(point), letter(SampleMean(sample)), letter(Scatter(sample))
    covariance = lower(sample.population_covariance)
    table = {
        x: links(covariance, UNIT),
        mean: links(covariance, lower(1 / sample.size)),
        # The derivative of the scatter in the direction d is d r' + r d', with r the centred point.
        scatter: links(covariance, (lower(point) - lower(mean.base)).T, BOTH),
    }
    return eliminate(polynomial, Pairing(x, lower(sample.population_mean), table, {x: 1, mean: 1, scatter: 2}))


def over_wishart(polynomial: Polynomial, source: RandomMatrix) -> Polynomial:
    """The Stein-Haff identity, first for each W, then for each inverse. Powers of log det W are left at the end."""
    assert isinstance(source.ensemble, Gram)
    degrees, spread = source.ensemble.degrees, source.ensemble.covariance
    n, covariance = Coefficient.of(degrees), lower(spread)
    w, v, logdet = letter(source), letter(source, -1), opaque(LogDet(source))
    inverse = Polynomial.of_word((v,))
    table = {w: links(covariance, lower(source), BOTH)}
    inverted = v in polynomial.letters()
    if inverted:
        table[v] = links(-covariance * inverse, UNIT, BOTH)
    polynomial = eliminate(polynomial, Pairing(w, covariance * n, table, {w: 2, v: 1}, (logdet, covariance * 2)))
    if inverted:
        # Every denominator is a polynomial in n - p - 1, and common factors are found far faster in one variable.
        excess = n - Coefficient.of(source.rows) - 1
        renamed = excess.ring is not None and excess.denominator is None
        swaps = Feedback(
            Coefficient.of(_EXCESS) if renamed else excess,
            {v: [Link((v,), (v,), crossed) for crossed in BOTH]},
            lambda count: [content - 1 for content in _contents(count, count)],
        )
        polynomial = eliminate(polynomial, Pairing(v, covariance.inverse(), {}, {v: 1}, (logdet, inverse * -2), swaps))
        if renamed:
            polynomial = Polynomial({key: value.substitute(_EXCESS, excess) for key, value in polynomial.terms.items()})
    highest = max((atoms.count(logdet) for atoms, _ in polynomial.terms), default=0)
    if not highest:
        return polynomial
    moments = _logdet_moments(degrees, spread, highest)
    return Polynomial.sum(
        Polynomial.scalar(value, tuple(atom for atom in atoms if atom is not logdet)) * moments[atoms.count(logdet)]
        for (atoms, _), value in polynomial.terms.items()
    )


def over_frame(polynomial: Polynomial, z: Letter, gram: Letter) -> Polynomial:
    """The expectation over Z, with independent centred Gaussian columns, given Z Z' = `gram`.

    Rotating the N columns leaves that law as it is, which gives

        (N - 1) Z[a, b] F + sum Z[a, f] Z[e, b] dF/dZ[e, f] = sum gram[a, e] dF/dZ[e, b]   in expectation.
    """

    def eigenvalues(count: int) -> list[int]:
        half = count // 2
        return [-content for content in _contents(half, min(half, int(z.cols)) if z.cols.is_Integer else half)]

    def is_even(atoms: tuple) -> bool:
        return sum(part is z or part is z.T for atom in atoms for part in atom.word) % 2 == 0

    swaps = Feedback(Coefficient.of(z.cols) - 1, {z: [Link((z,), (z.T,), True, -ONE)]}, eigenvalues)
    rule = Pairing(z, Polynomial({}), {z: [Link((gram,), (), False)]}, {z: 1}, feedback=swaps)
    return eliminate(Polynomial({key: value for key, value in polynomial.terms.items() if is_even(key[0])}), rule)


def _contents(pairs: int, most_rows: int) -> list[int]:
    """The eigenvalues of the last Jucys-Murphy element on the pairings of 2 * `pairs` indices.

    Pairings span the Young diagrams with even rows, and the eigenvalue is column minus row of a corner.
    """
    return sorted({2 * half - row for row in range(1, most_rows + 1) for half in range(1, pairs // row + 1)})


def _logdet_moments(degrees: sp.Expr, covariance: sp.MatrixExpr, highest: int) -> list[Polynomial]:
    """By Bartlett's decomposition, det W / det C is a product of independent chi-squares."""
    p = covariance.rows
    cumulants = [lower(MultiPolygamma(order, degrees / 2, p)) for order in range(highest)]
    cumulants[0] += lower(p * sp.log(2) + LogDet(covariance))
    return moments_from_cumulants(cumulants)


def moments_from_cumulants(cumulants: list[Polynomial]) -> list[Polynomial]:
    """The moments from order 0, given the cumulants from order 1."""
    moments = [UNIT]
    for k in range(len(cumulants)):
        moments.append(Polynomial.sum(cumulants[j] * moments[k - j] * comb(k, j) for j in range(k + 1)))
    return moments
