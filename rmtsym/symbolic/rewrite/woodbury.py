"""Exact arithmetic on matrices that are a bulk plus terms along a few marked vectors, by Woodbury's identity."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from itertools import product as pairs
from operator import add, mul
from typing import Any, NamedTuple

import sympy as sp

from ...core.matrices import Ones, is_symmetric
from ...core.scalars import Dot, Tr, product
from ..algebra.coefficients import Coefficient
from ..dyson.finite_rank import as_row_times_column
from ..dyson.pencil import LARGEST_POWER, as_factors
from .terms import total

# The factors of a column. Without any, it is the number 1.
Word = tuple[sp.MatrixExpr, ...]
Thin = dict[tuple[Word, Word], Any]
# Past this, the Dyson engine's own small matrices, which it does not multiply out, are the better way.
_MOST_TERMS = 200


class Unsplit(Exception):
    """The bulk is singular or stands under a root, or a coefficient grows too long."""


class _Split(NamedTuple):
    """A matrix as its `bulk`, plus the sum of c u v' over the items (u, v): c of `thin`."""

    bulk: sp.MatrixExpr
    thin: Thin


class Marks:
    """The vectors of ones and the `small` vectors are marked. `reduced` rewrites the scalars inside a bulk."""

    def __init__(self, small: set[sp.MatrixExpr], reduced: Callable[[Any], Any]) -> None:
        self.small, self.reduced, self._flipped = small, reduced, dict[sp.MatrixExpr, sp.MatrixExpr]()
        self.is_marked, self.bulk, self.form = cache(self._is_marked), cache(self._bulk), cache(self._form)

    def _is_marked(self, matrix: sp.MatrixExpr) -> bool:
        if isinstance(matrix, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose):
            return any(self.is_marked(arg) for arg in matrix.args if arg.is_Matrix)
        return isinstance(matrix, Ones) or matrix in self.small

    def _bulk(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        if 1 in matrix.shape:
            return sp.ZeroMatrix(*matrix.shape)
        if not self.is_marked(matrix):
            return self.reduced(matrix)
        parts = [self.bulk(arg) if arg.is_Matrix else self.reduced(arg) for arg in matrix.args]
        if isinstance(matrix, sp.MatAdd | sp.Transpose):
            return total(parts, matrix.shape) if matrix.is_MatAdd else parts[0].T
        if matrix.is_MatMul:
            # A number would be spread over the terms of the first factor, which would then differ from its transpose.
            return reduce(mul, sorted(parts, key=lambda part: not part.is_Matrix))
        if not matrix.exp.is_Integer or abs(matrix.exp) > LARGEST_POWER or (parts[0].is_ZeroMatrix and matrix.exp < 0):
            raise Unsplit
        return sp.Inverse(parts[0]) if matrix.exp == -1 else parts[0] ** matrix.exp

    def flipped(self, word: Word) -> Word:
        """The factors of its transpose. Transposing twice gives the same factors again."""
        for factor in word:
            if factor not in self._flipped:
                other = factor if is_symmetric(factor) else factor.T
                self._flipped |= {other: factor, factor: other}
        return tuple(self._flipped[factor] for factor in word[::-1])

    def _form(self, left: Word, right: Word) -> sp.Expr:
        if not (left and right):
            return sp.S.One
        if left == right and len(left) == 1 and isinstance(left[0], Ones):
            return left[0].rows
        whole = self.flipped(left) + right
        first, *rest = min(whole, self.flipped(whole), key=sp.default_sort_key)
        return Dot(self.flipped((first,))[0], product(rest))


class Woodbury:
    """`number` gives the value of a scalar that is taken apart no further. The small vectors may be left out."""

    def __init__(self, marks: Marks, number: Callable[[sp.Expr], Any], keeps_small: bool = True) -> None:
        self._marks, self._keeps_small = marks, keeps_small
        self._number, self._split = cache(number), cache(self._parts)

    def elementary(self, expr: sp.Expr) -> Any:
        """The value of a trace or a form."""
        bulk, thin = self._split(as_row_times_column(expr))
        terms = (c * self._form(v, u) for (u, v), c in thin.items())
        return reduce(lambda first, second: _short(first + second), terms, self._number(Tr(bulk)))

    def column(self, vector: sp.MatrixExpr) -> dict[Word, Any]:
        """The coefficient of each word in a column."""
        return {word: value for (word, _), value in self._split(vector).thin.items()}

    def _form(self, left: Word, right: Word) -> Any:
        return self._number(self._marks.form(left, right))

    def _parts(self, matrix: sp.MatrixExpr) -> _Split:
        marks, bulk = self._marks, self._marks.bulk(matrix)
        if matrix.is_ZeroMatrix or (matrix in marks.small and not self._keeps_small):
            return _Split(bulk, {})
        if not marks.is_marked(matrix) or isinstance(matrix, Ones) or matrix in marks.small:
            if matrix.shape == (1, 1):
                return _Split(bulk, {((), ()): self._number(Tr(marks.reduced(matrix)))})
            if 1 not in matrix.shape:
                return _Split(bulk, {})
            scale, word = self._factors(marks.reduced(matrix))
            return _Split(bulk, _collected([((word, ()) if matrix.cols == 1 else ((), marks.flipped(word)), scale)]))
        if matrix.is_MatAdd:
            return _Split(bulk, _collected(item for term in matrix.args for item in self._split(term).thin.items()))
        if isinstance(matrix, sp.Transpose):
            return _Split(bulk, {(v, u): c for (u, v), c in self._split(matrix.arg).thin.items()})
        if matrix.is_MatMul:
            scale, factors = matrix.as_coeff_matrices()
            thin, number = reduce(self._product, map(self._split, factors[::-1])).thin, marks.reduced(scale)
            return _Split(bulk, _collected((key, c * self._number(number)) for key, c in thin.items()))
        if matrix.exp == -1:
            return _Split(bulk, self._inverse(self._split(matrix.base).thin, bulk))
        base = self._split(matrix.base if matrix.exp > 0 else sp.Inverse(matrix.base))
        return _Split(bulk, reduce(self._product, [base] * abs(int(matrix.exp))).thin)

    def _factors(self, matrix: sp.MatrixExpr) -> tuple[Any, Word]:
        scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
        # Equal forms must be written alike, or they would not cancel.
        powers = (as_factors(x)[1] if isinstance(x, sp.MatPow) and x.exp.is_Integer else [x] for x in factors)
        return self._number(scale), tuple(x for power in powers for x in power if not x.is_Identity)

    def _product(self, right: _Split, left: _Split) -> _Split:
        both = pairs(left.thin.items(), right.thin.items())
        items = [((u, y), a * b * self._form(v, x)) for ((u, v), a), ((x, y), b) in both]
        if right.thin and not left.bulk.is_ZeroMatrix:
            scale, word = self._factors(left.bulk)
            items += [((word + u, v), scale * c) for (u, v), c in right.thin.items()]
        if left.thin and not right.bulk.is_ZeroMatrix:
            scale, word = self._factors(right.bulk)
            items += [((u, self._marks.flipped(word) + v), scale * c) for (u, v), c in left.thin.items()]
        return _Split(left.bulk * right.bulk, _collected(items))

    def _inverse(self, thin: Thin, inverse: sp.MatrixExpr) -> Thin:
        """(B + U C V')^-1 = G - G U (I + C V' G U)^-1 C V' G, where G is the `inverse` of the bulk B."""
        if inverse.shape == (1, 1):
            if not thin:
                raise Unsplit
            return {((), ()): 1 / thin[(), ()]}
        lefts, rights = (list(dict.fromkeys(key[side] for key in thin)) for side in (0, 1))
        rows = []
        for u in lefts:
            weights = {v: thin[u, v] for v in rights if (u, v) in thin}
            sums = (reduce(add, (c * self._form(v, (inverse, *x)) for v, c in weights.items())) for x in lefts)
            row = [value + int(x == u) for x, value in zip(lefts, sums, strict=True)]
            rows.append([*row, *(weights.get(v, self._number(sp.S.Zero)) for v in rights)])
        mirror, solved = self._marks.flipped((inverse,)), zip(lefts, _solved(rows), strict=True)
        return _collected(
            (((inverse, *u), mirror + v), -c) for u, row in solved for v, c in zip(rights, row, strict=True)
        )


def nested(terms: dict[Word, sp.Expr]) -> sp.MatrixExpr:
    """The sum of these multiples of words, with their common first factors taken out."""
    parts = []
    for first in dict.fromkeys(word[0] for word in terms):
        own = {word[1:]: value for word, value in terms.items() if word[0] == first}
        parts.append(own[()] * first if () in own else first * nested(own))
    return reduce(add, parts)


def _solved(rows: list[list[Any]]) -> list[list[Any]]:
    """The solutions of a square system, whose right sides follow it in `rows`."""
    for k in range(len(rows)):
        if (place := next((i for i in range(k, len(rows)) if rows[i][k]), None)) is None:
            raise Unsplit
        rows[place], rows[k] = rows[k], [entry / rows[place][k] for entry in rows[place]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [_short(entry - row[k] * pivot) for entry, pivot in zip(row, rows[k], strict=True)]
    return [row[len(rows) :] for row in rows]


def _short(value: Any) -> Any:
    if (
        isinstance(value, Coefficient)
        and value.ring
        and len(value.numerator) + len(value.denominator or ()) > _MOST_TERMS
    ):
        raise Unsplit
    return value


def _collected(items: Iterable[tuple[tuple[Word, Word], Any]]) -> Thin:
    found: Thin = {}
    for key, value in items:
        found[key] = _short(found[key] + value if key in found else value)
    return {key: value for key, value in found.items() if value}
