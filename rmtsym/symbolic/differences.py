"""Multiplying out, undone where that is shorter: a'Ca - 2 a'Cb + b'Cb becomes (a - b)'C(a - b)."""

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from ..core.named import Bracket
from .algebra.lowering import with_conjugates
from .algebra.polynomial import Polynomial
from .algebra.words import Letter, letter

# The most terms that one change of variables may give before they cancel.
_MOST_PRODUCTS = 1000


def with_differences(polynomial: Polynomial) -> Polynomial:
    """The same scalar, in the differences or the sums of two vectors or matrices wherever that shortens it."""
    while (best := min(_changes(polynomial), key=_length, default=None)) and _length(best) < _length(polynomial):
        polynomial = best
    return polynomial


def _changes(polynomial: Polynomial) -> Iterator[Polynomial]:
    """The polynomial in a - b and b, in a - b and a, and likewise in a + b, for each two that meet in a product."""
    if polynomial.shape or not 2 < len(polynomial.terms) <= _MOST_PRODUCTS // 10:
        return
    spellings = _spellings(polynomial)
    bases = []
    for base in {part.base for part in polynomial.letters() if isinstance(part.base, sp.MatrixSymbol)}:
        counts = [sum(abs(part.power.numerator) for part in parts if part.source == base) for parts in spellings]
        # The powers of a - b hold a in several degrees.
        if len(set(counts)) > 1 and sum(2**count for count in counts) <= _MOST_PRODUCTS:
            bases.append(base)
    meeting = [{part.source for part in atom.word if part.power > 0} for atom in polynomial.atoms()]
    for a, b in combinations(sorted(bases, key=str), 2):
        if a.shape == b.shape and any({a, b} <= together for together in meeting):
            first, second = (Polynomial.of_word((letter(base),)) for base in (a, b))
            for sign in (-1, 1):
                both = Polynomial.of_word((letter(Bracket(a, sign, b)),))
                yield polynomial.substitute(with_conjugates({a: both - second * sign}))
                yield polynomial.substitute(with_conjugates({b: (both - first) * sign}))


def _spellings(polynomial: Polynomial) -> list[list[Letter]]:
    return [[part for atom in atoms for part in atom.word] for atoms, _ in polynomial.terms]


def _length(polynomial: Polynomial) -> int:
    """A bracket is as long as three letters, and so is what a term has beside its letters."""
    return sum(3 + sum(1 + 2 * isinstance(part.source, Bracket) for part in parts) for parts in _spellings(polynomial))
