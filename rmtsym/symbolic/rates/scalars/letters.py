"""The matrices in the engine's words, and what a word's letters show about its order and its sign."""

from functools import lru_cache
from itertools import groupby
from typing import Any

import sympy as sp

from ....core.scalars import power
from ...algebra.words import Generator, Word, least_turn, ordered, wrapped
from ..region import rational
from .polynomial import Poly

# The family of the diagonal matrices.
DIAGONAL = "diagonal"


class BoundedMatrix(Generator):
    """A symmetric p x p matrix. All but dC and its parts are positive definite, and of bounded condition number."""

    node: sp.MatrixExpr
    is_dC = False
    # A part of dC, such as its diagonal, is bounded as dC is, but may vanish where dC does not.
    is_part = False
    # The labels of the samples whose scatter matrices it depends on.
    samples: frozenset[int] = frozenset()
    # It then fluctuates at most as a sample covariance of p**growth points does; as much, if `tight`.
    growth: Any = None
    tight = False
    # One that is linear in dC equals scale * at_midpoint + slope * change, as C1 is C + dC/2.
    slope: Poly | None = None
    scale: Poly
    at_midpoint: Word
    change: Word
    # What it is the sum, the Hadamard product or the diagonal of, if anything.
    summands: dict[Word, Poly] | None = None
    factors: tuple[Word, ...] = ()
    whole: Word = ()


@lru_cache(maxsize=1 << 14)
def transpose(word: Word) -> Word:
    return ordered(word[::-1])


@lru_cache(maxsize=1 << 14)
def canonical_scalar(word: Word, ends: tuple[int, ...]) -> tuple[Word, tuple[int, ...]]:
    """The one way to write a word's trace, or its bilinear form between two `ends`."""
    if ends:
        return min((word, ends), (transpose(word), ends[::-1]), key=lambda form: (form[1], _spelling(form[0])))
    word = wrapped(word)
    return word and least_turn(word, transpose(word), _spelling), ()


def _spelling(word: Word) -> list[tuple[int, Any]]:
    """A key that does not depend on which powers were made first."""
    return [(part.base.index, part.power) for part in word]


def factors(word: Word) -> list[sp.MatrixExpr]:
    return [power(part.base.node, rational(part.power)) for part in word]


def dC_degree(word: Word) -> Any:
    return sum(part.power for part in word if part.base.is_dC)


def holds_part_of_dC(word: Word) -> bool:
    return any(part.base.is_part for part in word)


def is_diagonal(word: Word) -> bool:
    return all(part.base.family == DIAGONAL for part in word)


def has_known_diagonal(word: Word) -> bool:
    """Whether the word is diagonal but for one matrix, whose diagonal is then a matrix of its own."""
    others = [part for part in word if part.base.family != DIAGONAL]
    return len(others) < 2 and all(part.power == 1 and part.base.summands is None for part in others)


def varies_with_dC(word: Word) -> bool:
    """Whether the word holds a whole power of a matrix such as C1, which is linear in dC."""
    return any(part.base.slope is not None and part.power.denominator == 1 for part in word)


def samples(word: Word) -> frozenset[int]:
    return frozenset().union(*(part.base.samples for part in word))


def is_semidefinite(word: Word) -> bool:
    """Whether the word reads B M B', with M positive semi-definite."""
    return _is_mirrored(_commuting_runs(word))


def has_positive_trace(word: Word) -> bool:
    """Whether some rotation of the word is a product of two positive semi-definite matrices."""
    runs = _commuting_runs(word)
    turns = [runs[i:] + runs[:i] for i in range(len(runs))]
    return any(_is_mirrored(turn[:j]) and _is_mirrored(turn[j:]) for turn in turns for j in range(len(turn)))


def is_sandwich(word: Word) -> bool:
    """Whether the word is A or A dC B, with A and B positive definite. Such maps of dC add without cancelling."""
    if not dC_degree(word):
        return is_semidefinite(word)
    i = next(i for i, part in enumerate(word) if part.base.is_dC)
    return dC_degree(word) == 1 and is_semidefinite(word[:i]) and is_semidefinite(word[i + 1 :])


def _commuting_runs(word: Word) -> list[Word]:
    return [tuple(run) for _, run in groupby(word, key=lambda part: part.family)]


def _is_mirrored(runs: list[Word]) -> bool:
    return runs == runs[::-1] and (not runs or dC_degree(runs[len(runs) // 2]) % 2 == 0)
