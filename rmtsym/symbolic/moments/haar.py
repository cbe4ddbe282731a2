"""The rule for orthonormal columns U, of length p, that are uniformly distributed.

A rotation of the rows leaves their law as it is. With N = p for a unitary matrix and p - 1 for an orthogonal one,

    N U[a, b] F + sum U[a, f] U[e, b] dF/dU[e, f] = dF/d conj(U)[a, b]   in expectation.

The sum is a Jucys-Murphy element, and its resolvents multiply up to Weingarten's function. If p or the number of
columns is an integer, only the Young diagrams that fit take part, which gives the pseudo-inverse.
"""

import sympy as sp

from ...core.ensembles import RandomMatrix
from ...core.errors import InputError
from ...core.fields import conjugate
from ..algebra.atoms import Atom, close
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, letter, ordered
from .elimination import eliminate
from .existence import Existence
from .pairing import Feedback, Link, Pairing

# The most entries of one Haar matrix, or of its conjugate, in a product.
HIGHEST_DEGREE = 16
_SIZE = sp.Dummy("size")


def over_haar(polynomial: Polynomial, source: RandomMatrix, existence: Existence) -> Polynomial:
    """The expectation of a scalar polynomial. If it holds only past some size, `existence` is told."""
    is_real = source.field == "real"
    u, bar = letter(source), lower(conjugate(source)).monomial_parts()[1][0]
    polynomial = _without_gram(polynomial, u, bar)
    terms = {}
    for key, value in polynomial.terms.items():
        bases = [part.base for atom in key[0] for part in atom.word]
        plain, barred = bases.count(source), 0 if is_real else bases.count(bar.base)
        # The law is also that of -U, or of U times any phase.
        if plain % 2 == 0 if is_real else plain == barred:
            terms[key] = value
            if plain + barred > HIGHEST_DEGREE:
                raise InputError(
                    f"the moment has degree {plain + barred} in the entries of {source}, past the limit of "
                    f"{HIGHEST_DEGREE}"
                )
    most_rows = min((int(size) for size in source.shape if size.is_Integer), default=HIGHEST_DEGREE)

    def eigenvalues(count: int) -> list[int]:
        """Row less column of a corner, over the diagrams of `count` boxes. A real matrix has only even rows."""
        step = 2 if is_real else 1
        rows = range(1, most_rows + 1)
        return sorted({row - column for row in rows for column in range(step, count // row + 1, step)})

    size = source.rows if source.rows.is_Integer else _SIZE
    swaps = Feedback(Coefficient.of(size) - int(is_real), {u: [Link((u,), (u.T,), True, -ONE)]}, eigenvalues)
    rule = Pairing(u, Polynomial({}), {bar: [Link((), (), False)]}, {u: 1, bar: 1}, feedback=swaps)
    result = eliminate(Polynomial(terms), rule)
    return result if size.is_Integer else _at_size(result, source.rows, existence)


def _at_size(polynomial: Polynomial, rows: sp.Expr, existence: Existence) -> Polynomial:
    """Weingarten's function at the size `rows`. It was kept apart from the p of tr I until now.

    By Collins and Sniady, the formula is right wherever that function leaves no pole. A pole that cancels against tr I
    counts: E |tr U|^4 is 2, except for p = 1.
    """
    values = polynomial.terms.values()
    bottoms = {str(value.denominator): value for value in values if value.denominator is not None}.values()
    factors = (factor for value in bottoms for factor in Coefficient(value.denominator, None, value.ring).factors())
    poles = (_SIZE - base for factor in factors if (base := factor.as_base_exp()[0]).has(_SIZE))
    existence.require(rows, max(poles, default=sp.S.Zero))
    size = Coefficient.of(rows)

    def moved(value: Coefficient) -> Coefficient:
        if size.denominator is None:
            return value.substitute(_SIZE, size)
        return Coefficient.of(value.expr().xreplace({_SIZE: rows}))

    return Polynomial({key: moved(value) for key, value in polynomial.terms.items()})


def _without_gram(polynomial: Polynomial, u: Letter, bar: Letter) -> Polynomial:
    """U* U is the identity. If U is square, so is U U*, and U* is its inverse."""
    pairs = {(bar.T, u), (u.T, bar)}
    if u.rows == u.cols:
        pairs |= {(right, left) for left, right in pairs}
        inverses = {letter(left.base, -1, left.transposed): Polynomial.of_word((right,)) for left, right in pairs}
        if not inverses.keys().isdisjoint(polynomial.letters()):
            polynomial = polynomial.replace(inverses)

    def shortened(atom: Atom) -> Polynomial | None:
        word = atom.word
        for k in range(len(word) if len(word) > 1 else 0):
            if (word[k - 1], word[k]) in pairs:
                rest = word[k + 1 :] + word[: k - 1] if k else word[1:-1]
                return Polynomial.scalar(*close(ordered(rest), word[k].cols))
        return None

    while images := {atom: image for atom in polynomial.atoms() if (image := shortened(atom)) is not None}:
        polynomial = polynomial.replace({}, images)
    return polynomial
