"""The forms u* M v of a statistic, and the fewest combinations of their vectors that it depends on."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import mul
from random import Random
from typing import NamedTuple

import sympy as sp

from ...core.scalars import product
from ..algebra.coefficients import Coefficient
from ..algebra.polynomial import Polynomial, peel
from ..algebra.words import Word, transpose
from .factors import NoReduction
from .reading import Reading
from .tidying import tidy
from .whitening import adjoint_word, spelt, word_of

Vector = dict[Word, sp.Expr]


class Form(NamedTuple):
    """left* middle right. An end is a fixed column or a white vector, and both are empty in a trace."""

    left: Word
    middle: Word
    right: Word


def described(reading: Reading, word: Word) -> sp.Expr:
    return reading.scalars.meaning(product([part.node for part in word]))


def as_form(reading: Reading, word: Word) -> tuple[sp.Expr, Form]:
    """A scale and a form. Its middle holds Wishart matrices alone, or is fixed and lies between random vectors."""
    sources, scale = reading.sources, sp.S.One
    for side in (word, transpose(word)):
        left, middle, right = Form((), side, ())
        if side[-1].is_column:
            left, middle, right = peel(side, lambda part: not part.random)
            left, middle = (left, middle) if left else (middle[:1], middle[1:])
            middle, right = (middle, right) if right else (middle[:-1], middle[-1:])
            left = adjoint_word(left)
        ends = [end[0] for end in (left, right) if end and end[0].random]
        inner = [part for part in middle if part.random]
        if all(end.base in sources.vectors and not end.transposed for end in ends):
            if any(end.base in sources.spent for end in ends):
                raise NoReduction(f"{described(reading, word)} depends on a scatter between groups that is seen too")
            if right and subspace_of(reading, middle):
                return scale, Form(left, middle, right)
            if all(part.base in sources.pools and not part.transposed for part in inner):
                break
    else:
        raise NoReduction(f"{described(reading, word)} is not a form in Gaussian vectors and Wishart matrices")
    # A fixed matrix beside a random one spoils the invariance under rotations, unless it is scalar at the values.
    for run in _fixed_runs(middle):
        size, matrix = run[0].rows, word_of(*run)
        mean = reading.trace(matrix) / size if size == run[-1].cols else None
        if mean is not None and reading.is_zero(
            matrix - Polynomial.of_word((), matrix.shape) * Coefficient.of(mean), matrix
        ):
            scale *= mean
        elif inner:
            raise NoReduction(
                f"after whitening, the fixed matrix {described(reading, run)} stands beside a random one, so that the "
                "law depends on its eigenvalues"
            )
        else:
            return scale, Form(left, middle, right)
    merged = reduce(mul, map(word_of, inner)).monomial_parts()[1] if inner else ()
    return scale, Form(left, merged, right)


def subspace_of(reading: Reading, middle: Word) -> Word:
    """B, if `middle` is W^-1 B (B* W^-1 B)^-1 B* W^-1 for a Wishart matrix W."""
    if len(middle) < 5 or middle[0].base not in reading.sources.pools or middle[0].transposed:
        return ()
    inverse, basis, centre = middle[0], middle[1 : len(middle) // 2], middle[len(middle) // 2]
    if any(part.random for part in basis) or not inverse.power == centre.power == -1:
        return ()
    row = adjoint_word(basis)
    return (
        basis if middle == (inverse, *basis, centre, *row, inverse) and spelt(centre) == (*row, inverse, *basis) else ()
    )


def _fixed_runs(word: Word) -> list[Word]:
    cuts = [-1, *(k for k, part in enumerate(word) if part.random), len(word)]
    return [word[start + 1 : end] for start, end in pairwise(cuts) if end > start + 1]


def inner(reading: Reading, left: Vector, right: Vector, projector: Polynomial | None = None) -> sp.Expr:
    """The inner product of two fixed vectors, term by term so that a sum that cancels can be told from rounding."""
    terms = []
    for u, a in left.items():
        row = word_of(*adjoint_word(u)) if projector is None else word_of(*adjoint_word(u)) * projector
        terms += [reading.scalars.conjugate(a) * b * reading.trace(row * word_of(*v)) for v, b in right.items()]
    return sp.Add(*map(sp.expand_mul, terms))


def combined(*terms: tuple[sp.Expr, Vector]) -> Vector:
    words = dict.fromkeys(word for _, vector in terms for word in vector)
    sums = {word: tidy(sp.Add(*(weight * vector.get(word, 0) for weight, vector in terms))) for word in words}
    return {word: weight for word, weight in sums.items() if weight != 0}


def directions(reading: Reading, exprs: list[sp.Expr], forms: dict[sp.Symbol, Form]) -> dict[Word, Vector]:
    """Vectors to put in place of some ends, with 0 for the rest, so that `exprs` keep their values.

    A function of the forms sees the combinations that the rows of its gradient span, as x - y in a two-sample test.
    Random vectors come first in the echelon form, so a combination is fixed wherever it can be.
    """
    ends = sorted(dict.fromkeys(end for form in forms.values() for end in (form.left, form.right)), key=_is_fixed)
    if len(ends) == 1:
        return {ends[0]: {ends[0]: sp.S.One}}
    rows, rng, beta = set[tuple[sp.Expr, ...]](), Random(0), reading.scalars.beta
    # The weights of a combination may not be random.
    varying = list(dict.fromkeys([*forms, *reading.traces, *reading.determinants, *reading.scalars.factors]))
    varying += [mirror for symbol in varying if (mirror := reading.scalars.conjugate(symbol)) not in varying]
    for part in (part for expr in exprs for part in _rational_parts(expr, list(forms))):
        slopes = {symbol: part.diff(symbol) for symbol in forms if part.has(symbol)}
        for _ in ends:
            point = {symbol: sp.Integer(rng.randrange(1, 10**9)) for symbol in varying}
            gradients: dict[Word, sp.Matrix] = {}
            for symbol, slope in slopes.items():
                left, middle, right = forms[symbol]
                gradient = gradients.setdefault(middle, sp.zeros(len(ends)))
                gradient[ends.index(left), ends.index(right)] += slope.xreplace(point)
            for gradient in gradients.values():
                mirror = reading.scalars.conjugate(gradient.T)
                rows.update(map(tuple, (gradient + mirror if beta == 1 else gradient.col_join(mirror)).tolist()))
    basis: dict[Word, Vector] = {}
    for row in sorted(rows, key=lambda row: sp.count_ops(row)):
        vector = dict(zip(ends, row, strict=True))
        vector = combined((sp.S.One, vector), *((-vector[pivot], other) for pivot, other in basis.items()))
        if vector:
            pivot = min(vector, key=ends.index)
            vector = combined((1 / vector[pivot], vector))
            basis = {end: combined((sp.S.One, old), (-old.get(pivot, sp.S.Zero), vector)) for end, old in basis.items()}
            basis[pivot] = vector
        if len(basis) == len(ends):
            break
    return {end: basis[end] for end in ends if end in basis}


def _is_fixed(end: Word) -> bool:
    return not end[0].random


def _rational_parts(expr: sp.Expr, symbols: list[sp.Symbol]) -> Iterator[sp.Expr]:
    """The greatest parts that are rational in `symbols`."""
    if not expr.has(*symbols):
        return
    if expr.is_rational_function(*symbols):
        yield expr
        return
    rational, others = sp.sift(expr.args, lambda arg: bool(arg.is_rational_function(*symbols)), binary=True)
    for part in [expr.func(*rational), *others] if expr.is_Add or expr.is_Mul else expr.args:
        yield from _rational_parts(part, symbols)
