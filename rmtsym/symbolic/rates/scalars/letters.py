"""Words in symmetric p x p matrices. Every letter but dC is positive definite, and of bounded condition number."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby
from typing import Any

import sympy as sp

from ....core.scalars import power as matrix_power
from ..region import rational
from .polynomial import Poly


class Letter(int):
    """A matrix. Letters of one `family` commute. `samples` label the samples whose scatter matrices it depends on.

    A letter that varies with dC equals ``scale * base + slope * dC``, for the word `base` and the scalars `scale` and
    `slope`: C1 is C + dC/2.
    """

    node: sp.MatrixExpr
    family: int
    is_dC: bool = False
    samples: frozenset[int] = frozenset()
    # A function of sample covariances fluctuates at most as one from p**growth points does; as much, if `tight`.
    growth: Any = None
    tight: bool = False
    slope: Poly | None = None
    scale: Poly
    base: "Word"


Word = tuple[tuple[Letter, Any], ...]


def join(*words: Word) -> Word:
    """The product, with commuting neighbours sorted and their powers merged."""
    out: list[tuple[Letter, Any]] = []
    for letter, power in chain(*words):
        i = len(out)
        while i and out[i - 1][0].family == letter.family and out[i - 1][0] > letter:
            i -= 1
        if not i or out[i - 1][0] != letter:
            out.insert(i, (letter, power))
        elif total := out[i - 1][1] + power:
            out[i - 1] = letter, total
        else:
            del out[i - 1]
    return tuple(out)


@lru_cache(maxsize=1 << 14)
def transpose(word: Word) -> Word:
    return word if len(word) < 2 else join(word[::-1])


def invert(word: Word) -> Word:
    return join(tuple((letter, -power) for letter, power in reversed(word)))


@lru_cache(maxsize=1 << 14)
def cyclic(word: Word) -> Word:
    """The one word that stands for all with the same trace."""
    if len(word) < 2:
        return word
    turns = (join(side[i:], side[:i]) for side in (word, word[::-1]) for i in range(len(word)))
    least = min(turns, key=lambda turn: (len(turn), turn))
    return least if len(least) == len(word) else cyclic(least)


def dC_degree(word: Word) -> int:
    """The degree in dC."""
    return sum(power for letter, power in word if letter.is_dC)


def varies_with_dC(word: Word) -> bool:
    """Whether the word holds a whole power of a letter such as C1, which is linear in dC."""
    return any(letter.slope is not None and power == int(power) for letter, power in word)


def samples(word: Word) -> frozenset[int]:
    return frozenset().union(*(letter.samples for letter, _ in word))


def factors(word: Word) -> list[sp.MatrixExpr]:
    return [matrix_power(letter.node, rational(degree)) for letter, degree in word]


def is_semidefinite(word: Word) -> bool:
    """Whether the word reads B M B', with M positive semi-definite."""
    return _is_mirrored(list(_blocks(word)))


def has_positive_trace(word: Word) -> bool:
    """Whether some rotation of the word is a product of two positive semi-definite matrices."""
    blocks = list(_blocks(word))
    turns = [blocks[i:] + blocks[:i] for i in range(len(blocks))]
    return any(_is_mirrored(turn[:j]) and _is_mirrored(turn[j:]) for turn in turns for j in range(len(turn)))


def is_sandwich(word: Word) -> bool:
    """Whether the word is A or A dC B, with A and B positive definite. Such maps of dC add without cancelling."""
    if not dC_degree(word):
        return is_semidefinite(word)
    i = next(i for i, (letter, _) in enumerate(word) if letter.is_dC)
    return dC_degree(word) == 1 and is_semidefinite(word[:i]) and is_semidefinite(word[i + 1 :])


def _blocks(word: Word) -> Iterator[Word]:
    return (tuple(run) for _, run in groupby(word, key=lambda item: item[0].family))


def _is_mirrored(blocks: list[Word]) -> bool:
    return blocks == blocks[::-1] and (not blocks or dC_degree(blocks[len(blocks) // 2]) % 2 == 0)
