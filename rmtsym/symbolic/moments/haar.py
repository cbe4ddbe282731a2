"""The rule for orthonormal columns U, of length p, that are uniformly distributed.

A moment is a sum over a pairing of the row indices and one of the column indices, weighted by Weingarten's function.
The rows are paired first, as a Gaussian matrix's are, and each pair leaves a letter S[b, f] on its two columns. That
U* U is the identity then gives the sum over the columns, one S at a time:

    p S[a, b] F + sum S[a, f] S[e, b] dF/dS[e, f] = I[a, b] F,

where S is symmetric, and the sum counts both of its orders, if U is real. The sum is a Jucys-Murphy element. If p or
the number of columns is an integer, only the Young diagrams that fit take part, which gives the pseudo-inverse.
"""

import sympy as sp

from ...core.ensembles import RandomMatrix
from ...core.errors import InputError
from ...core.fields import conjugate
from ...core.matrices import as_name
from ...core.variables import GaussianMatrix, Wishart
from ..algebra.atoms import Atom, close
from ..algebra.coefficients import ONE, Coefficient
from ..algebra.lowering import lower
from ..algebra.polynomial import Polynomial
from ..algebra.words import Letter, letter, ordered
from .elimination import eliminate
from .existence import Existence
from .pairing import Feedback, Link, Pairing

# The most entries of a Haar matrix of several columns, and of its conjugate, in a product.
HIGHEST_DEGREE = 16
_SIZE = sp.Dummy("size")


def over_haar(polynomial: Polynomial, source: RandomMatrix, existence: Existence) -> Polynomial:
    """The expectation of a scalar polynomial. If it holds only past some size, `existence` is told."""
    is_real = source.field == "real"
    u, bar = letter(source), letter(conjugate(source))
    terms = {}
    for key, value in _without_gram(polynomial, u, bar).terms.items():
        bases = [part.base for atom in key[0] for part in atom.word]
        plain, barred = bases.count(source), 0 if is_real else bases.count(bar.base)
        # The law is also that of -U, or of U times any phase.
        if plain % 2 == 0 if is_real else plain == barred:
            terms[key] = value
            if plain + barred > HIGHEST_DEGREE and source.cols != 1:
                raise InputError(
                    f"the moment has degree {plain + barred} in the entries of {source}, past the limit of "
                    f"{HIGHEST_DEGREE}"
                )
    # S is a random letter, so that its powers stay spelt out. Its law is never used.
    name, k = as_name(f"pair of {source}"), source.cols
    s = letter(Wishart(name, k, sp.Identity(k)) if is_real else GaussianMatrix(name, k, k))
    paired = eliminate(Polynomial(terms), Pairing(u, Polynomial({}), {bar: [Link((), (s,), False)]}, {u: 1, bar: 1}))
    if source.rows.is_Integer:
        return _over_columns(paired, s, source.rows, is_real)
    return _at_size(_over_columns(paired, s, _SIZE, is_real), source.rows, existence)


def _over_columns(polynomial: Polynomial, s: Letter, size: sp.Expr, is_real: bool) -> Polynomial:
    step = 2 if is_real else 1
    if s.rows == 1:
        # Only the diagram of one row is left, so each S divides by p plus the content of its box.
        _, (scalar,) = close((s,))
        return Polynomial.sum(
            Polynomial.scalar(value, tuple(atom for atom in atoms if atom is not scalar))
            * Coefficient.of(sp.Mul(*(1 / (size + step * box) for box in range(atoms.count(scalar)))))
            for (atoms, _), value in polynomial.terms.items()
        )
    most_rows = min((int(limit) for limit in (size, s.rows) if limit.is_Integer), default=HIGHEST_DEGREE)

    def eigenvalues(count: int) -> list[int]:
        """Minus the content of a corner, over the diagrams of `count` boxes. A box of a real matrix is two wide."""
        return sorted({row - step * column for row in range(most_rows) for column in range(count // (row + 1))})

    links = [Link((s,), (s.T,), crossed, -ONE) for crossed in ((False, True) if is_real else (True,))]
    swaps = Feedback(Coefficient.of(size), {s: links}, eigenvalues)
    return eliminate(polynomial, Pairing(s, lower(sp.Identity(s.rows)), {}, {s: 1}, feedback=swaps))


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
