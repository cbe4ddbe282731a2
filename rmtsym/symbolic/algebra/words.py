"""Letters, words and their traces: the normal form of products of matrices.

Letters and atoms are interned integers, so words and monomials hash and compare at the speed of tuples of integers.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import sympy as sp

from ...core.checks import is_random
from ...core.matrices import Ones, is_symmetric
from ...core.scalars import Tr, form_of, power, trace_of
from .coefficients import ONE, Coefficient

Exponent = Fraction | int
_serial = count()


class Letter(int):
    """A power of an indivisible matrix, transposed or not."""

    base: sp.MatrixExpr
    power: Exponent
    transposed: bool
    symmetric: bool
    random: bool
    rows: sp.Expr
    cols: sp.Expr
    is_column: bool
    T: "Letter"
    # Letters with one family are powers of one square matrix, and merge. Any other letter has a family of its own.
    family: int

    @cached_property
    def node(self) -> sp.MatrixExpr:
        base = sp.Transpose(self.base) if self.transposed else self.base
        return power(base, sp.Rational(self.power.numerator, self.power.denominator))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str(self.node)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return letter, (self.base, self.power, self.transposed)


Word = tuple[Letter, ...]


class Atom(int):
    """A scalar: the trace of a word, a bilinear form, or (with an empty word) anything else that holds a matrix."""

    word: Word
    random: bool
    is_form: bool

    @cached_property
    def node(self) -> sp.Expr:
        factors = [part.node for part in self.word]
        if all(isinstance(part.base, sp.MatrixBase) for part in self.word):
            return Tr(sp.MatMul(*factors).doit())
        return form_of(factors) if self.is_form else trace_of(factors)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str(self.node)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return (_loop, (self.word,)) if self.word else (opaque, (self.node,))


Monomial = tuple[Atom, ...]

_letters: dict[tuple[sp.MatrixExpr, Exponent], Letter] = {}
_atoms: dict[Word | sp.Expr, Atom] = {}


def letter(base: sp.MatrixExpr, power: Exponent = 1, transposed: bool = False) -> Letter:
    """The letter for `base` to the given power."""
    found = _letters.get((base, power))
    if found is None:
        first = None if power == 1 else letter(base)
        symmetric = first.symmetric if first else is_symmetric(base)
        found = Letter(next(_serial))
        found.T = found if symmetric else Letter(next(_serial))
        found.T.T = found
        for side, flipped in ((found.T, not symmetric), (found, False)):
            side.base, side.power, side.transposed, side.symmetric = base, power, flipped, symmetric
            side.random = first.random if first else is_random(base)
            side.rows, side.cols = base.shape[::-1] if flipped else base.shape
            side.is_column = side.cols == 1
            side.family = int((first.T if flipped else first) if first else side)
        _letters[base, power] = found
    return found.T if transposed else found


def opaque(node: sp.Expr) -> Atom:
    """The atom for a scalar that the normal form does not look into."""
    if node not in _atoms:
        atom = _atoms[node] = Atom(next(_serial))
        atom.word, atom.node, atom.random, atom.is_form = (), node, is_random(node), False
    return _atoms[node]


def raised(part: Letter, exponent: Exponent) -> Word:
    """The word for a letter's power. Whole powers of a random matrix are spelt out, since each factor pairs alone."""
    total = part.power * exponent
    if total.denominator == 1:
        total = int(total)
        if part.random or not total:
            return (letter(part.base, 1 if total > 0 else -1, part.transposed),) * abs(total) if total else ()
    return (letter(part.base, total, part.transposed),)


def transpose(word: Word) -> Word:
    return tuple([part.T for part in word[::-1]])


def join(*words: Word) -> Word:
    """The product of words, with neighbouring powers of one matrix merged."""
    result: Word = ()
    for word in words:
        while result and word and result[-1].family == word[0].family:
            merged = _merged(result[-1], word[0])
            if merged is None:
                break
            result, word = result[:-1], merged + word[1:]
        result += word
    return result


@lru_cache(maxsize=1 << 12)
def _merged(left: Letter, right: Letter) -> Word | None:
    if left.random and left.power == right.power and left.power in (1, -1):
        return None
    return raised(letter(left.base, 1, left.transposed), left.power + right.power)


@lru_cache(maxsize=1 << 18)
def close(word: Word, size: sp.Expr = sp.S.One) -> tuple[Coefficient, Monomial]:
    """The trace of a word, as a factor and atoms. The trace of the empty word is `size`."""
    cuts = [i + 1 for i, part in enumerate(word) if part.is_column]
    if cuts:
        # A product that passes through dimension 1 falls apart into bilinear forms.
        forms = [join(word[cuts[-1] :], word[: cuts[0]])] + [word[cuts[i] : cuts[i + 1]] for i in range(len(cuts) - 1)]
        factor, atoms = ONE, []
        for form in forms:
            if len(form) == 2 and isinstance(form[1].base, Ones) and form[0] is form[1].T:
                factor *= Coefficient.of(form[1].rows)
            elif form:
                atoms.append(_loop(form))
        return factor, tuple(sorted(atoms))
    while len(word) > 1 and word[-1].family == word[0].family and _merged(word[-1], word[0]) is not None:
        word, size = join(word[-1:], word[:-1]), word[0].rows
    return (ONE, (_loop(word),)) if word else (Coefficient.of(size), ())


def _loop(word: Word) -> Atom:
    is_form = word[-1].is_column
    mirror = transpose(word)
    if is_form:
        word = min(word, mirror)
    else:
        least = min(min(word), min(mirror))
        word = min(side[i:] + side[:i] for side in (word, mirror) for i, part in enumerate(side) if part is least)
    atom = _atoms.get(word)
    if atom is None:
        atom = _atoms[word] = Atom(next(_serial))
        atom.word, atom.random, atom.is_form = word, any(part.random for part in word), is_form
    return atom


def times(*monomials: Iterable[Atom]) -> Monomial:
    return tuple(sorted([atom for monomial in monomials for atom in monomial]))
