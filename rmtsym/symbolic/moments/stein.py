"""The rule of each law, for both fields.

A circular entry pairs with its conjugate alone, and a real one is its own conjugate. In the rules for Wishart matrices
the field enters by the number of ways to pair, `alpha`: 2 if real and 1 if complex, as in Jack's polynomials.
"""

from math import comb
from typing import NamedTuple

import sympy as sp

from ...core.ensembles import Columns, Gram, RandomMatrix, Standard, ensemble_of
from ...core.fields import Field, conjugate
from ...core.polygamma import ComplexMultiPolygamma, MultiPolygamma
from ...core.samples import SampleMean, SamplePoint, Scatter
from ...core.scalars import LogDet
from ..algebra.atoms import opaque
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.lowering import conjugated, lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, Word, letter
from .elimination import eliminate
from .pairing import Feedback, Link, Pairing, crossings, links

# The ensembles that `over_source` has a rule for.
ENSEMBLES = Columns, Gram
UNIT = Polynomial.scalar(1)
_EXCESS = sp.Dummy("excess")


def column_covariance(law: Columns) -> Polynomial:
    return lower(law.covariance) * Coefficient.of(1 / law.averaged)


class LeadingGram(NamedTuple):
    """The law of the Wishart matrix, W or X X*, that starts a word, and the `rest` of that word."""

    degrees: sp.Expr
    covariance: Polynomial
    rest: Word


def leading_gram(word: Word) -> LeadingGram | None:
    """The transpose of a complex one does not count: it starts the transposed word, or one of its rotations."""
    part = word[0]
    law = ensemble_of(part.source) if part.power == 1 else None
    if law is None or (law.field == "complex" and part.transposed == (part.base == part.source)):
        return None
    if isinstance(law, Gram):
        return LeadingGram(law.degrees, lower(law.covariance), word[1:])
    if word[1:2] == (part.H,) and isinstance(law, Standard):
        # Only a standard matrix has independent rows too.
        return LeadingGram(part.cols, lower(sp.Identity(part.rows)), word[2:])
    if word[1:2] == (part.H,) and isinstance(law, Columns) and not (part.transposed or lower(law.mean)):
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
    """Stein's lemma for independent Gaussian columns: Cov(X[a, b], conj X[e, f]) = C[a, e] I[b, f]."""
    polynomial = eliminate(polynomial, Pairing(x, mean, {x.bar: links(covariance, UNIT)}, {x: 1, x.bar: 1}))
    # The conjugates that are left have nothing to pair with.
    return polynomial if x.bar is x else eliminate(polynomial, Pairing(x.bar, conjugated(mean), {}, {x.bar: 1}))


def over_point(polynomial: Polynomial, point: SamplePoint) -> Polynomial:
    """Stein's lemma for one point of a sample, on which the sample mean and the scatter depend too."""
    sample = point.sample
    x, mean, scatter = letter(point), letter(SampleMean(sample)), letter(Scatter(sample))
    centre, covariance = sample.population_mean, lower(sample.population_covariance)
    weights = {x: 1, x.bar: 1, mean: 1, mean.bar: 1, scatter: 2}
    sides = [(x, mean, scatter, centre, covariance)]
    if sample.field == "complex":
        sides.append((x.bar, mean.bar, scatter.T, conjugate(centre), covariance.T))
    for x, mean, scatter, centre, covariance in sides:
        residual = Polynomial.of_word((x,)) - Polynomial.of_word((mean,))
        table = {
            x.bar: links(covariance, UNIT),
            mean.bar: links(covariance, lower(1 / sample.size)),
            # The derivative of the scatter in the direction d is d r* + r d*, with r the centred point.
            scatter: links(covariance, residual.T, crossings(sample.field)),
        }
        polynomial = eliminate(polynomial, Pairing(x, lower(centre), table, weights))
    return polynomial


def over_wishart(polynomial: Polynomial, source: RandomMatrix) -> Polynomial:
    """The Stein-Haff identity, first for each W, then for each inverse. Powers of log det W are left at the end."""
    assert isinstance(source.ensemble, Gram)
    degrees, spread = source.ensemble.degrees, source.ensemble.covariance
    n, covariance = Coefficient.of(degrees), lower(spread)
    w, v, logdet = letter(source), letter(source, -1), opaque(LogDet(source))
    inverse, ways = Polynomial.of_word((v,)), crossings(source.field)
    alpha, table = len(ways), {w: links(covariance, lower(source).T, ways)}
    inverted = not {v, v.T}.isdisjoint(polynomial.letters())
    if inverted:
        table[v] = links(-covariance * inverse, UNIT, ways)
    polynomial = eliminate(polynomial, Pairing(w, covariance * n, table, {w: 2, v: 1}, (logdet, covariance * alpha)))
    if inverted:
        # Every denominator is a polynomial in the excess, and common factors are found far faster in one variable.
        excess = n - Coefficient.of(source.rows) - (alpha - 1)
        renamed = excess.ring is not None and excess.denominator is None
        swaps = Feedback(
            Coefficient.of(_EXCESS) if renamed else excess,
            {v: [Link((v,), (v.T,), crossed) for crossed in ways]},
            lambda count: _contents(count, count, alpha),
        )
        rule = Pairing(v, covariance.inverse(), {}, {v: 1}, (logdet, inverse * -alpha), swaps)
        polynomial = eliminate(polynomial, rule)
        if renamed:
            polynomial = Polynomial({key: value.substitute(_EXCESS, excess) for key, value in polynomial.terms.items()})
    highest = max((atoms.count(logdet) for atoms, _ in polynomial.terms), default=0)
    if not highest:
        return polynomial
    cumulants = logdet_cumulants(degrees, source.rows, source.field, highest)
    moments = moments_from_cumulants([cumulants[0] + lower(LogDet(spread)), *cumulants[1:]])
    return Polynomial.sum(
        Polynomial.scalar(value, tuple(atom for atom in atoms if atom is not logdet)) * moments[atoms.count(logdet)]
        for (atoms, _), value in polynomial.terms.items()
    )


def over_frame(polynomial: Polynomial, z: Letter, gram: Letter) -> Polynomial:
    """The expectation over Z, with independent centred Gaussian columns, given Z Z* = `gram`.

    Rotating the N columns leaves that law as it is, which gives, in expectation,

        (N + 1 - alpha) Z[a, b] F + sum Z[a, f] Z[e, b] dF/dZ[e, f] = sum gram[a, e] dF/d(conj Z)[e, b].
    """
    alpha = len(crossings(z.source.field))

    def eigenvalues(count: int) -> list[int]:
        pairs = count // alpha
        most_rows = min(pairs, int(z.cols)) if z.cols.is_Integer else pairs
        return [1 - alpha - content for content in _contents(pairs, most_rows, alpha)]

    def is_paired(atoms: tuple) -> bool:
        parts = [part.base for atom in atoms for part in atom.word]
        return parts.count(z.base) == parts.count(z.bar.base) and parts.count(z.base) % alpha == 0

    swaps = Feedback(Coefficient.of(z.cols) + (1 - alpha), {z: [Link((z,), (z.T,), True, -ONE)]}, eigenvalues)
    rule = Pairing(z, Polynomial({}), {z.bar: [Link((gram,), (), False)]}, {z: 1, z.bar: 1}, feedback=swaps)
    return eliminate(Polynomial({key: value for key, value in polynomial.terms.items() if is_paired(key[0])}), rule)


def _contents(boxes: int, most_rows: int, alpha: int) -> list[int]:
    """The eigenvalues of the last Jucys-Murphy element, on pairings if real and on permutations if complex.

    Each is the content of a corner of a Young diagram, in which a column counts `alpha` times.
    """
    return sorted({alpha * column - row for row in range(most_rows) for column in range(boxes // (row + 1))})


def logdet_cumulants(degrees: sp.Expr, p: sp.Expr, field: Field, count: int) -> list[Polynomial]:
    """Of log det W - log det C. By Bartlett's decomposition, det W / det C is a product of independent chi-squares."""
    if field == "complex":
        return [lower(ComplexMultiPolygamma(order, degrees, p)) for order in range(count)]
    return [lower(MultiPolygamma(order, degrees / 2, p) + (0 if order else p * sp.log(2))) for order in range(count)]


def moments_from_cumulants(cumulants: list[Polynomial]) -> list[Polynomial]:
    """The moments from order 0, given the cumulants from order 1."""
    moments = [UNIT]
    for k in range(len(cumulants)):
        moments.append(Polynomial.sum(cumulants[j] * moments[k - j] * comb(k, j) for j in range(k + 1)))
    return moments
