"""Quotients by the norm of a spherical Gaussian variable, such as x/|x|, x/|C^(-1/2) x| or S/tr S.

The squared norm r is a multiple s of a chi-square variable with N degrees of freedom, and is independent of the
direction. So if F is homogeneous of degree d, then E[r^a F] = (2 s)^a Gamma((N + d)/2 + a)/Gamma((N + d)/2) E[F].
A complex entry counts for two real ones of half its variance.
"""

from collections import Counter
from collections.abc import Callable
from itertools import permutations, product
from typing import Any, NamedTuple

import sympy as sp

from ...core.checks import nodes
from ...core.ensembles import Gram
from ...core.samples import Average, SampleMean, SamplePoint, Scatter
from ..algebra.atoms import Atom, Monomial
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import transpose
from .existence import Existence
from .stein import leading_gram

# The other statistics of its sample that are not independent of each.
_TIED: dict[type, tuple[type[Any], ...]] = {
    SampleMean: (SamplePoint,),
    Scatter: (SamplePoint,),
    SamplePoint: (SampleMean, Scatter, Average),
}


class Radius(NamedTuple):
    source: sp.MatrixExpr
    degrees: sp.Expr
    scale: sp.Expr


def without_radii(polynomial: Polynomial, is_loose: Callable[[sp.Basic], object], existence: Existence) -> Polynomial:
    """A scalar polynomial with the same mean, and with no negative or fractional power of such a norm."""
    powers = {atom: found for atom in polynomial.atoms() if (found := _as_powers(atom, is_loose))}
    if not powers:
        return polynomial
    parts = []
    for (atoms, _), value in polynomial.terms.items():
        rest = tuple(atom for atom in atoms if atom not in powers)
        factor, exponents = sp.S.One, Counter[Radius]()
        for scale, radii in (powers[atom] for atom in atoms if atom in powers):
            factor *= scale
            exponents.update(radii)
        degrees = {radius: degree for radius in exponents if (degree := _degree(rest, radius.source)) is not None}
        are_tied = any(depends(first.source, second.source) for first, second in permutations(exponents, 2))
        if are_tied or len(degrees) < len(exponents):
            parts.append(Polynomial.scalar(value, atoms))
            continue
        for radius, exponent in exponents.items():
            factor *= power_of_norm(radius, degrees[radius], exponent, existence)
        parts.append(Polynomial.scalar(value * Coefficient.of(factor), rest))
    return Polynomial.sum(parts)


def power_of_norm(radius: Radius, degree: sp.Rational, exponent: sp.Rational, existence: Existence) -> sp.Expr:
    """E[r^a F]/E[F], for a of this `exponent` and F of this `degree`."""
    beta = 2 if radius.source.field == "complex" else 1
    existence.require(radius.degrees, (-degree - 2 * exponent) / beta)
    return (2 * radius.scale / beta) ** exponent * _gamma_ratio((beta * radius.degrees + degree) / 2, exponent)


def _gamma_ratio(start: sp.Expr, shift: sp.Rational) -> sp.Expr:
    """Gamma(start + shift)/Gamma(start), with whole steps taken out, so that equal Gamma functions cancel."""
    constant, size = sp.expand(start).as_coeff_Add()

    def reduced(offset: sp.Rational) -> sp.Expr:
        base = size + offset % 1
        return sp.gamma(base) * sp.rf(base, sp.floor(offset)) if size else sp.gamma(offset)

    return reduced(constant + shift) / reduced(constant)


def _as_powers(atom: Atom, is_loose: Callable[[sp.Basic], object]) -> tuple[sp.Expr, Counter[Radius]] | None:
    """A factor and the exponent of each squared norm, if `atom` is a power of a product of these."""
    if atom.word or not atom.random or not (atom.node.is_Pow and atom.node.exp.is_Rational):
        return None
    base, exponent = atom.node.args
    terms = list(lower(base).terms.items())
    if len(terms) != 1:
        return None
    [((atoms, _), value)] = terms
    exponents = Counter[Radius]()
    for radius in map(_radius, atoms):
        if radius is None or not is_free(radius.source, is_loose):
            return None
        exponents[radius] += exponent
    return value.expr() ** exponent, exponents


def _radius(atom: Atom) -> Radius | None:
    """x*Mx or tr(MW), where M times the covariance is a multiple of the identity."""
    for side, start in product((atom.word, transpose(atom.word)), range(len(atom.word))):
        if gram := leading_gram(word := side[start:] + side[:start]):
            whitened = Polynomial.of_word(gram.rest) * gram.covariance if gram.rest else gram.covariance
            if list(whitened.terms) == [((), ())]:
                return Radius(word[0].source, gram.degrees * word[0].rows, whitened.terms[(), ()].expr())
    return None


def is_free(source: sp.MatrixExpr, is_loose: Callable[[sp.Basic], object]) -> bool:
    """Whether nothing that is held fixed changes its law."""
    related = [SampleMean(source.sample), Scatter(source.sample)] if isinstance(source, SamplePoint) else []
    return all(map(is_loose, [source, *related]))


def _degree(atoms: Monomial, source: sp.MatrixExpr) -> sp.Rational | None:
    """The degree of a product in the Gaussian entries of `source`, or None if it is not known to be homogeneous."""
    total = sp.S.Zero
    for atom in atoms:
        if not atom.word and depends(atom.node, source):
            return None
        for part in atom.word:
            degree = _degree_of_matrix(part.source, source)
            if degree is None:
                return None
            total += degree * sp.Rational(part.power)
    return total


def _degree_of_matrix(matrix: sp.MatrixExpr, source: sp.MatrixExpr) -> int | None:
    if not depends(matrix, source):
        return 0
    [(atoms, word), *others] = lower(matrix).terms
    if others or atoms or any(part.source != source or part.power != 1 for part in word):
        return None
    return len(word) * (2 if isinstance(source.ensemble, Gram) else 1)


def depends(expr: sp.Basic, source: sp.MatrixExpr) -> bool:
    kinds = _TIED.get(type(source), ())
    return any(node == source or (isinstance(node, kinds) and node.sample == source.sample) for node in nodes(expr))
