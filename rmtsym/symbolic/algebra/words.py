"""Letters and words: the normal form of a product of matrices, and of its trace, for every engine.

A letter is a power of an indivisible matrix, transposed or not. The conjugate of a complex matrix is another such
matrix, unless it is the transpose, as for a Hermitian one. In a word, neighbours that commute are sorted, and the
powers of one matrix are merged. Letters are interned integers, so words hash and compare as fast as tuples of integers.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import Any

import sympy as sp

from ...core.checks import is_random
from ...core.fields import conjugate
from ...core.matrices import is_symmetric
from ...core.reality import is_real
from ...core.scalars import power, transposed_factor

Exponent = Fraction | int
_serial = count()


@dataclass(eq=False)
class Generator:
    """An indivisible matrix. Those of one `family` commute, as do their transposes; with None, no other does."""

    index: int
    rows: sp.Expr
    cols: sp.Expr
    symmetric: bool
    family: Hashable

    # Whole powers of a random matrix are spelt out, since each factor pairs alone.
    random = False

    @property
    def rank(self) -> tuple[int, ...]:
        """Its place in its family."""
        return (self.index,)

    @cached_property
    def letters(self) -> dict[Exponent, "Letter"]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        # Each process numbers its own letters.
        return {name: value for name, value in vars(self).items() if name != "letters"}


class Letter(int):
    """A power of `base`, which is a `Generator`, or a SymPy matrix that stands for one."""

    base: Any
    power: Exponent
    transposed: bool
    random: bool
    rows: sp.Expr
    cols: sp.Expr
    is_column: bool
    T: "Letter"
    # Neighbours commute just if they have one family.
    family: Hashable

    @cached_property
    def node(self) -> sp.MatrixExpr:
        """The letter of a SymPy matrix, in SymPy."""
        base = transposed_factor(self.base) if self.transposed else self.base
        return power(base, sp.Rational(self.power.numerator, self.power.denominator))

    @cached_property
    def source(self) -> sp.MatrixExpr:
        """The SymPy matrix that `base` is, or is the conjugate of."""
        return self.base.arg.T if isinstance(self.base, sp.Adjoint) else self.base

    @cached_property
    def bar(self) -> "Letter":
        """The conjugate of the letter of a SymPy matrix. For a real variable, that of its noise."""
        mirror = (
            self.base if is_real(self.base) or getattr(self.base, "field", None) == "real" else conjugate(self.base)
        )
        return self.T if mirror == self.base.T != self.base else letter(mirror, self.power, self.transposed)

    @property
    def H(self) -> "Letter":
        """Its adjoint."""
        return self.bar.T

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return str((self.base, self.power, self.transposed) if isinstance(self.base, Generator) else self.node)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return letter, (self.base, self.power, self.transposed)


Word = tuple[Letter, ...]


def letter(base: Generator | sp.MatrixExpr, power: Exponent = 1, transposed: bool = False) -> Letter:
    """The letter for `base` to the given power."""
    matrix = base if isinstance(base, Generator) else _generator(base)
    found = matrix.letters.get(power)
    if found is None:
        found = Letter(next(_serial))
        found.T = found if matrix.symmetric else Letter(next(_serial))
        found.T.T = found
        for side, flipped in ((found.T, not matrix.symmetric), (found, False)):
            side.base, side.transposed, side.random = base, flipped, matrix.random
            side.power = int(power) if power.denominator == 1 else power
            side.rows, side.cols = (matrix.cols, matrix.rows) if flipped else (matrix.rows, matrix.cols)
            side.is_column = side.cols == 1
            side.family = 2 * id(matrix) + flipped if matrix.family is None else (matrix.family, flipped)
        found = matrix.letters.setdefault(power, found)
    return found.T if transposed else found


@cache
def _generator(node: sp.MatrixExpr) -> Generator:
    matrix = Generator(0, node.rows, node.cols, is_symmetric(node), None)
    matrix.random = is_random(node)
    return matrix


def raised(part: Letter, exponent: Exponent) -> Word:
    """The word for a letter's power."""
    total = part.power * exponent
    if total.denominator == 1 and (part.random or not total):
        return (letter(part.base, 1 if total > 0 else -1, part.transposed),) * abs(int(total)) if total else ()
    return (letter(part.base, total, part.transposed),)


def transpose(word: Word) -> Word:
    """Where different matrices commute, the result is still to be `ordered`."""
    return tuple([part.T for part in word[::-1]])


def invert(word: Word) -> Word:
    """The inverse of a product of square matrices."""
    return join(*(raised(part, -1) for part in word[::-1]))


def join(*words: Word) -> Word:
    """The product of words that are each in normal form."""
    result: Word = ()
    for word in words:
        while result and word and result[-1].family == word[0].family:
            merged = _merged(result[-1], word[0])
            if merged is None:
                break
            result, word = result[:-1], join(merged, word[1:])
        result += word
    return result


def ordered(letters: Word) -> Word:
    """The normal form of any product of letters."""
    return join(*zip(letters))


@lru_cache(maxsize=1 << 12)
def _merged(left: Letter, right: Letter) -> Word | None:
    """The normal form of two letters of one family; None if they are in it."""
    if left.base != right.base:
        return (right, left) if left.base.rank > right.base.rank else None
    if left.random and left.power == right.power and left.power in (1, -1):
        return None
    return raised(letter(left.base, 1, left.transposed), left.power + right.power)


def wrapped(word: Word) -> Word:
    """A word with the same trace, whose two ends commute only if all its letters do, or if they are spelt out."""
    while word and word[0].family == word[-1].family:
        if word[0] is word[-1] and _merged(word[0], word[0]) is None:
            break
        cut = next((i for i, part in enumerate(word) if part.family != word[0].family), None)
        if cut is None:
            break
        word = join(word[cut:], word[:cut])
    return word


def least_turn(word: Word, mirror: Word, key: Callable[[Word], Any] | None = None) -> Word:
    """The canonical trace: the least rotation of a `wrapped` word and of its transpose, `mirror`.

    Letters that commute stay together, and a bilinear form is not rotated.
    """
    sides = word, mirror
    if word[-1].is_column:
        return min(sides, key=key)
    least = min(min(word), min(mirror))
    if key is None and isinstance(least.family, int):
        # The least letter commutes with no other, so it starts the least rotation.
        return min([side[i:] + side[:i] for side in sides for i, part in enumerate(side) if part is least])
    turns = [side[i:] + side[:i] for side in sides for i, part in enumerate(side) if part.family != side[i - 1].family]
    return min(turns or sides, key=key)
