"""Traces of words in the covariances of k classes, and their forms in the gaps between the means, each found once."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from ..core.memory import check_size
from ..core.scalars import Tr
from ..numeric.dyson.operands import Operand, trace_of_product

Word = tuple[Any, ...]


class ClassTraces:
    """A word lists positions in `matrices`, which are symmetric. An entry of a diagonal counts `weights` times.

    `pairs` lists the pairs of classes, in the order in which `forms` gives its values.
    """

    def __init__(self, means: Sequence[np.ndarray], matrices: Sequence[Operand], weights: Any = None) -> None:
        points, self.pairs = np.column_stack(means), list(combinations(range(len(means)), 2))
        check_size(len(points) * len(self.pairs))
        first, second = np.transpose(self.pairs)
        self._gaps = Operand(points[:, first] - points[:, second], False)
        self._matrices, self._weights = matrices, weights
        self._product, self._pushed = cache(self._multiplied), cache(self._applied)
        self.trace, self.forms = cache(self._trace), cache(self._forms)

    def _multiplied(self, word: Word) -> Operand:
        return self._matrices[word[0]] @ self._product(word[1:]) if len(word) > 1 else self._matrices[word[0]]

    def _applied(self, word: Word) -> Operand:
        return self._matrices[word[0]] @ self._pushed(word[1:]) if word else self._gaps

    def _trace(self, word: Word) -> Any:
        if half := len(word) // 2:
            return trace_of_product(self._product(word[:half]), self._product(word[half:]), self._weights)
        return self._total(self._product(word).entries())

    def _forms(self, word: Word) -> Any:
        return self._total(self._pushed(word[:1]).array * self._pushed(word[1:]).array)

    def _total(self, rows: Any) -> Any:
        return rows.sum(axis=0) if self._weights is None else self._weights @ rows


def word_of(atom: sp.Expr, letters: Mapping[sp.MatrixExpr, Any]) -> tuple[bool, Word]:
    """Whether `atom` is a trace or a form, and its square factors as `letters`."""
    square = [factor for factor in sp.Mul.make_args(atom.args[-1]) if factor.is_square]
    powers = (factor.args if isinstance(factor, sp.MatPow) else (factor, 1) for factor in square)
    return isinstance(atom, Tr), tuple(letters[base] for base, power in powers for _ in range(power))
