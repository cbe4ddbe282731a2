"""The joint cumulants of the entries of the random matrices in pencils.

Entries are independent, but for those at (i, j) and (j, i), which may hold the same entry of a symmetric mask or of a
matrix and its transpose. So a cumulant is one of several sums of noises at (i, j), some of which are transposed.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ....core.ensembles import Standard, ensemble_of
from ....core.fields import is_complex
from ....core.independent import Entries
from ....core.typical import Deviation
from ....symbolic.rewrite.independent import Letter, is_mask, is_symmetric_mask, turned
from ....symbolic.rewrite.terms import Noise
from ...dyson.fixed_values import FixedValues, by_entries
from ...dyson.profiles.profile import Profile


class Term(NamedTuple):
    """`weight` times a noise with its amplitudes, or times the diagonal of that."""

    weight: sp.Expr
    noise: Noise
    is_diagonal: bool


Sum = tuple[Term, ...]


class Cumulant(NamedTuple):
    """``weight * profile``, with one entry for each (i, j)."""

    weight: Any
    profile: Profile


def transposed(terms: Sum) -> Sum:
    return tuple(term._replace(noise=term.noise.T) for term in terms)


class EntryCumulants:
    """At `values`. `letters` has those of the Gaussian matrices that stand in for others."""

    def __init__(self, values: FixedValues, letters: Mapping[sp.MatrixExpr, Letter]) -> None:
        self.values, self._letters = values, letters
        self._joint, self._profile = cache(self._joint_of), cache(self._profile_of)
        self._moment, self._letter = cache(self._moment_of), cache(self._letter_of)
        self.on_diagonal, self.is_normal = cache(self._on_diagonal), cache(self._is_normal)
        self._others = {x.source for letter in letters.values() for x in letter}

    def __call__(self, *sums: Sum) -> Cumulant | None:
        """Of two, three or four sums off the diagonal; None if it is 0."""
        return self._joint(tuple(sorted(sums, key=hash)))

    def not_normal(self, noise: Noise) -> list[sp.MatrixExpr]:
        """The user's matrices that make the entries of `noise` other than Gaussian."""
        letter = self._letter(noise)
        return [x.source for x in letter if len(letter) > 1 or not isinstance(ensemble_of(x.source), Standard)]

    def _is_normal(self, terms: Sum) -> bool:
        """Whether these are Gaussian, and independent of all that is not."""
        return not any(term.noise.source in self._others or self.not_normal(term.noise) for term in terms)

    def _joint_of(self, sums: Sequence[Sum]) -> Cumulant | None:
        parts: dict[tuple[sp.MatrixExpr, ...], Any] = {}
        for terms in product(*([term for term in each if not term.is_diagonal] for each in sums)):
            if np.any(found := self._of_letters([self._letter(term.noise) for term in terms])):
                amplitudes = tuple(sp.ordered(x for term in terms for x in term.noise.amplitudes))
                parts[amplitudes] = parts.get(amplitudes, 0) + self._weight(terms) * found
        if not parts:
            return None
        (amplitudes, first), *others = parts.items()
        noise = sums[0][0].noise
        shape = noise.source.shape[:: -1 if noise.transposed else 1]
        if not (others or np.ndim(first)):
            return Cumulant(first, self._profile(amplitudes, shape))
        whole: Any = sum(weight * (self._product(each) if each else 1) for each, weight in parts.items())
        return Cumulant(1, Profile(whole, whole.shape))

    def _on_diagonal(self, first: Sum, second: Sum) -> Any:
        """The covariance of their entries at (i, i), less what the two pairings off the diagonal make of it."""
        found = 0
        for terms in product(first, second):
            a, b = (self._letter(term.noise) for term in terms)
            count = _are_paired(*({x._replace(transposed=False) for x in letter} for letter in (a, b)))
            if not any(term.is_diagonal for term in terms):
                count -= _are_paired(a, b) + _are_paired(a, map(turned, b))
            if count and terms[0].noise.source.is_square:
                diagonals = (self.values.matrix(x).entries() for term in terms for x in term.noise.amplitudes)
                found = found + count * self._weight(terms) * prod(diagonals)
        return found

    def _letter_of(self, noise: Noise) -> Letter:
        letter = self._letters.get(noise.source, {Noise(noise.source)})
        bars = (x._replace(conjugated=is_complex(x.source) and x.conjugated != noise.conjugated) for x in letter)
        return frozenset(map(turned, bars) if noise.transposed else bars)

    def _weight(self, terms: Sequence[Term]) -> Any:
        """A symmetric letter stands as two terms, and each is its share of it."""
        shared = sum(all(map(is_symmetric_mask, self._letter(term.noise))) for term in terms)
        return self.values.scalar(sp.Mul(*(term.weight for term in terms)) / sp.sqrt(2) ** shared)

    def _profile_of(self, amplitudes: tuple[sp.MatrixExpr, ...], shape: tuple[sp.Expr, sp.Expr]) -> Profile:
        rows, cols = map(self.values.given.size, shape)
        return Profile(self._product(amplitudes) if amplitudes else None, (rows, cols))

    def _product(self, amplitudes: Iterable[sp.MatrixExpr]) -> Any:
        return reduce(by_entries, map(self.values.matrix, amplitudes)).dense()

    def _of_letters(self, letters: Sequence[Letter]) -> Any:
        """Letters are centred, so only a fourth cumulant differs from its moment."""
        found = self._of_product(letters)
        if len(letters) == 4 and np.any(found):
            a, b, c, d = letters
            pairings = (a, b, c, d), (a, c, b, d), (a, d, b, c)
            found = found - sum(_are_paired(w, x) * _are_paired(y, z) for w, x, y, z in pairings)
        return found

    def _of_product(self, letters: Sequence[Letter]) -> Any:
        counts = Counter(x for letter in letters for x in letter)
        entries = dict.fromkeys(x._replace(conjugated=False) for x in counts)
        powers = [(x, counts[x], counts[x._replace(conjugated=True)]) for x in sorted(entries, key=hash)]
        return 0 if any(a + b == 1 for _, a, b in powers) else prod(self._moment(*power) for power in powers)

    def _moment_of(self, entry: Noise, plain: int, bars: int) -> Any:
        """Of so many copies of a standardised entry, and of its conjugate."""
        law, order = ensemble_of(entry.source), plain + bars
        normal = (plain == bars) * (order // 2) if is_complex(entry.source) else {2: 1, 3: 0, 4: 3}[order]
        if order == 2 or not (is_mask(entry) or isinstance(law, Entries)):
            return normal
        if isinstance(law, Entries):
            return normal + self.values.scalar(law.cumulant(plain, bars))
        chance = entry.source.ensemble.chance
        if chance.is_Matrix:
            chance = chance.T if entry.transposed else chance
            mean, deviation = self.values.matrix(chance).dense(), self.values.matrix(Deviation(chance)).dense()
        else:
            mean, deviation = self.values.scalar(chance), self.values.scalar(sp.sqrt(chance * (1 - chance)))
        # Where the chance is 0 or 1, so is the amplitude of this letter 0.
        deviation = np.where(deviation == 0, 1, deviation)[()]
        return (1 - 2 * mean) / deviation if order == 3 else 1 / deviation**2 - 3


def _are_paired(first: Iterable[Noise], second: Iterable[Noise]) -> int:
    """The covariance of two letters: 1 if one is the conjugate of the other, and else 0."""
    return int(set(first) == {x._replace(conjugated=is_complex(x.source) and not x.conjugated) for x in second})
