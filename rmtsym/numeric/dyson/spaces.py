"""Which matrices act on one space. Those that meet in no product or sum may each be taken in a basis of their own.

So A and B in A + U B U* need only their eigenvalues, and so do the two covariances of a square Kronecker model.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp
from scipy.cluster.hierarchy import DisjointSet

from ...symbolic.algebra.words import Word
from ...symbolic.dyson.letters import Base, Fixed


class Space(NamedTuple):
    """A dimension of the matrices that are linked with the one numbered `family`."""

    family: int
    size: sp.Expr


class Spaces:
    """Each of `sums` holds words that are added up."""

    def __init__(self, sums: Iterable[Iterable[Word]]) -> None:
        linked = DisjointSet()
        for words in sums:
            bases = [base for word in words for letter in word for base in (letter.base, *letter.base.inner)]
            for base in bases:
                linked.add(base)
                linked.merge(bases[0], base)
        self._families = {base: linked[base].index for base in linked}
        self.bases = sorted(self._families, key=lambda base: base.index)

    def rows(self, base: Base) -> Space:
        return Space(self._family(base), base.rows)

    def cols(self, base: Base) -> Space:
        return Space(self._family(base), base.cols)

    def of(self, word: Word) -> Space:
        """That of the rows of a product."""
        (family,) = {self._family(letter.base) for letter in word}
        return Space(family, word[0].rows)

    def holds(self, word: Word) -> bool:
        """Whether the letters of `word` are linked, so that it can be multiplied out."""
        families = {self._families.get(letter.base) for letter in word}
        return len(families) == 1 and None not in families

    def _family(self, base: Base) -> int:
        """A base that no sum holds, such as the adjoint of a resolvent, goes with its parts."""
        if base not in self._families:
            (self._families[base],) = {self._families[part] for part in base.inner if isinstance(part, Fixed)}
        return self._families[base]
