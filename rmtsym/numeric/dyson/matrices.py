"""The fixed matrices of a system and their products, in the eigenbasis of the resolvents if they have one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial, reduce
from operator import matmul
from typing import Any

import numpy as np

from ...core.arithmetic import DOUBLES
from ...symbolic.algebra.words import Letter, Word
from ...symbolic.dyson.letters import Abbreviation, Base, Fixed, Resolvent
from ..precision import is_complex
from .operands import Operand, simplest
from .spaces import Space, Spaces

# After a rotation in doubles, entries this far below the largest are rounding errors.
ROUNDING = 1e-13


class Matrices:
    """`operands` are the fixed letters. `weights` gives, by space, the multiplicity of each diagonal entry."""

    def __init__(
        self,
        operands: Mapping[Base, Operand],
        weights: Mapping[Space, Any],
        spaces: Spaces,
        inverted: Sequence[Resolvent | Abbreviation] = (),
    ) -> None:
        self._weights, self._operands, self.spaces = weights, dict(operands), spaces
        self._products: dict[Word, Operand] = {}
        self.is_complex = any(is_complex(operand.array) for operand in operands.values())
        # V* conj(V), for each space whose eigenbasis V is complex.
        self._twists: dict[Space, Callable[[], Operand]] = {}
        self._transposes: dict[Base, Operand] = {}
        self._bases: dict[Space, Operand] = {}
        if all(operand.numbers is DOUBLES for operand in operands.values()):
            self._rotate(inverted)

    @property
    def entries(self) -> int:
        """Of the largest fixed matrix."""
        return max((operand.array.size for operand in self._operands.values()), default=1)

    def weights(self, word: Word) -> Any:
        """The multiplicities of its rows, or None if each counts once."""
        return self._weights.get(self.spaces.of(word))

    def product(self, word: Word) -> Operand:
        """A word of fixed letters."""
        if word not in self._products:
            factors = [self._letter(letter) for letter in word]
            result = reduce(matmul, factors)
            rounded = len(factors) > 1 and result.numbers is DOUBLES
            self._products[word] = simplest(result.array, ROUNDING) if rounded else result
        return self._products[word]

    def transposed(self, operand: Operand, base: Base) -> Operand:
        """Of a matrix with the shape of `base`. A unitary change of basis keeps adjoints, but not transposes."""
        operand, rows, cols = operand.T, self.spaces.rows(base), self.spaces.cols(base)
        if cols in self._twists:
            operand = self._twists[cols]() @ operand
        return operand @ self._twists[rows]().H if rows in self._twists else operand

    def diagonal_part(self, word: Word, left: Operand, right: Operand | None = None) -> Operand:
        """Of `word`, in the user's basis. Its value is `left`, or a few columns `left` times a few rows `right`."""
        basis, weights = self._bases.get(self.spaces.of(word)), self.weights(word)
        if right is not None and weights is not None:
            # The entry of a vector carries the root of its multiplicity.
            left = Operand(1 / weights, True) @ left
        if basis is not None:
            left, right = basis @ left, basis.H if right is None else right @ basis.H
        diagonal = Operand(left.entries() if right is None else (left.dense() * right.T.dense()).sum(axis=-1), True)
        return diagonal if basis is None else basis.H @ diagonal @ basis

    def _letter(self, letter: Letter) -> Operand:
        base = letter.base
        if letter.transposed and base not in self._transposes:
            self._transposes[base] = self.transposed(self._operands[base], base)
        return (self._transposes if letter.transposed else self._operands)[base].power(letter.power)

    def _rotate(self, resolvents: Sequence[Resolvent | Abbreviation]) -> None:
        """Where everything that is inverted commutes, change basis, so that each resolvent is a diagonal."""
        inverted: dict[Space, dict[Word, None]] = {}
        for resolvent in resolvents:
            for word in resolvent.argument:
                if word and resolvent.rows == resolvent.cols and all(isinstance(letter.base, Fixed) for letter in word):
                    inverted.setdefault(self.spaces.rows(resolvent), {})[word] = None
        bases = {key: basis for key, words in inverted.items() if (basis := self._eigenbasis(words)) is not None}
        for base, operand in self._operands.items():
            if (rows := self.spaces.rows(base)) in bases:
                operand = bases[rows].H @ operand
            if (cols := self.spaces.cols(base)) in bases:
                operand = operand @ bases[cols]
            if operand is not self._operands[base]:
                self._operands[base] = simplest(operand.array, ROUNDING)
        if bases:
            self._products, self._transposes, self._bases = {}, {}, bases
        self._twists = {key: cache(partial(_twist, basis)) for key, basis in bases.items() if is_complex(basis.array)}

    def _eigenbasis(self, words: Iterable[Word]) -> Operand | None:
        operands = [self.product(word) for word in words]
        if all(operand.diagonal for operand in operands):
            return None
        arrays = [array / (abs(array).max() or 1) for array in (operand.dense() for operand in operands)]
        if any(not abs(array - array.T.conj()).max() <= ROUNDING for array in arrays):
            return None
        probe = np.cos(np.arange(len(arrays[0])) ** 2)
        for array in arrays[1:]:
            forth, back = array @ (arrays[0] @ probe), arrays[0] @ (array @ probe)
            if abs(forth - back).max() > 1e-9 * abs(forth).max():
                return None
        # A generic combination of commuting matrices has their common eigenvectors.
        return Operand(np.linalg.eigh(sum(np.pi**-k * array for k, array in enumerate(arrays)))[1], False)


def _twist(basis: Operand) -> Operand:
    return basis.H @ basis.H.T
