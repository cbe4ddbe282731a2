"""The expectation given a Wishart sum T, of a term that also inverts a part of T or takes the log det of one.

If the parts share an unknown covariance S, then T is sufficient and complete for it. So E[F | T] is the one function of
T whose mean is E[F] at every S: take the mean at a symbolic S, and then its unbiased estimator.
"""

from collections.abc import Callable
from itertools import count
from math import comb

import sympy as sp

from ...core.checks import names
from ...core.ensembles import Gram
from ...core.errors import NotComputable
from ...core.fields import adjoint, mark, plain_adjoints
from ...core.matrices import as_name, covariance
from ...core.scalars import LogDet
from ...core.variables import Gaussian, GaussianMatrix, Wishart
from ..algebra.atoms import opaque
from ..algebra.coefficients import Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import letter
from .elimination import eliminate
from .pairing import Pairing, crossings, links
from .stein import UNIT, logdet_cumulants, moments_from_cumulants, over_wishart
from .wishart_sums import Pool

_DEGREES = sp.Dummy("N")


def given_total(
    polynomial: Polynomial, pool: Pool, mean_over: Callable[[Polynomial, set[sp.MatrixExpr]], Polynomial]
) -> Polynomial:
    """`polynomial` holds the sum as `pool.total`. `mean_over` integrates the given sources and no others."""
    p, field = pool.total.rows, pool.total.field
    taken = names(*(atom.node for atom in polynomial.atoms()))
    unknown = covariance(next(name for k in count() if (name := f"covariance of a sum {k}") not in taken), p, field)
    root, images, sources = unknown**sp.S.Half, {}, set()
    for part, weight in pool.parts.items():
        name, spread = as_name(f"{part.source} "), sp.Identity(p) / weight.expr()
        if isinstance(part.source.ensemble, Gram):
            source = Wishart(name, part.source.ensemble.degrees, spread, *mark(field))
            images[part.source] = root * source * root
        elif part.is_column and not part.transposed:
            source = Gaussian(name, sp.ZeroMatrix(p, 1), spread, *mark(field))
            images[part.source] = root * source
        else:
            source = GaussianMatrix(name, p, part.cols, *mark(field))
            images[part.source] = (adjoint(root * source) if part.transposed else root * source) / sp.sqrt(
                weight.expr()
            )
        sources.add(source)
    moved = {atom: atom.node.xreplace(images) for atom in polynomial.atoms()}
    scalars = {atom: lower(plain_adjoints(node)) for atom, node in moved.items() if node != atom.node}
    return _estimator(mean_over(polynomial.replace({}, scalars), sources), unknown, pool.total)


def _estimator(mean: Polynomial, unknown: sp.MatrixSymbol, total: Wishart) -> Polynomial:
    """Of a polynomial in S, its inverse and its log det.

    A factor det(T)^s adds 2s degrees of freedom, and multiplies every mean by M(s) det(S)^s. So if G(N) estimates H
    with N degrees, det(T)^s G(N + 2s)/M(s) estimates det(S)^s H, and derivatives in s give the powers of log det S.
    If T is complex, s takes the place of 2s.
    """
    logdet, alpha = opaque(LogDet(unknown)), len(crossings(total.field))
    by_power: dict[int, list[Polynomial]] = {}
    for (atoms, _), value in mean.terms.items():
        term = Polynomial.scalar(value, tuple(atom for atom in atoms if atom is not logdet))
        by_power.setdefault(atoms.count(logdet), []).append(term)
    cumulants = [
        -each for each in logdet_cumulants(total.degrees, total.rows, total.field, max(by_power, default=0) + 1)
    ]
    cumulants[0] += lower(LogDet(total))
    factors, parts = moments_from_cumulants(cumulants[:-1]), []
    for power, terms in by_power.items():
        estimate = _without_logdet(Polynomial.sum(terms), unknown, total)
        for k in range(power + 1):
            slopes = {key: _slope(value, k, total) for key, value in estimate.terms.items()}
            parts.append(Polynomial(slopes) * factors[power - k] * (comb(power, k) * alpha**k))
    return Polynomial.sum(parts)


def _without_logdet(mean: Polynomial, unknown: sp.MatrixSymbol, total: Wishart) -> Polynomial:
    """The estimator, for a symbolic number N of degrees. A copy of T keeps it apart from the T that is held fixed."""
    p, field, ways = total.rows, mark(total.field), crossings(total.field)
    copy, precision = (
        Wishart(as_name(f"{role} of {unknown}"), _DEGREES, sp.Identity(p), *field) for role in ("T", "inverse")
    )
    t, v, k = letter(copy), letter(copy, -1), letter(precision)
    # The moments of an inverse Wishart matrix, with `least` - N degrees of freedom, undo those of a Wishart matrix.
    least = p + len(ways) - 1
    formal = Wishart(as_name(f"dual of {unknown}"), least - _DEGREES, -v.node, *field)
    images = {
        part: Polynomial.of_word(
            (letter(*((formal, -1) if part.power > 0 else (precision, 1)), part.transposed),) * abs(int(part.power))
        )
        for part in mean.letters()
        if part.base == unknown
    }
    estimate = over_wishart(mean.replace(images), formal)
    # Stein and Haff: S^-1 g(T) has the mean of (N - least) T^-1 g + alpha dg/dT.
    inverse = Polynomial.of_word((v,))
    table = {t: links(UNIT, UNIT, ways), v: links(-inverse, inverse.T, ways)}
    estimate = eliminate(estimate, Pairing(k, inverse * Coefficient.of(_DEGREES - least), table, {k: 3, t: 1, v: 1}))
    copies = (part for part in estimate.letters() if part.base == copy)
    return estimate.replace(
        {part: Polynomial.of_word((letter(total, part.power, part.transposed),)) for part in copies}
    )


def _slope(value: Coefficient, order: int, total: Wishart) -> Coefficient:
    found = value.expr().diff(_DEGREES, order).xreplace({_DEGREES: total.degrees})
    if found.has(sp.zoo, sp.nan):
        raise NotComputable(f"{total} has too few degrees of freedom for a moment of this order in its parts")
    return Coefficient.of(found)
