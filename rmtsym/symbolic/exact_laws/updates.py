"""Inverses and determinants. Outer products come out of these by Woodbury's and Sylvester's identities."""

from collections import defaultdict
from fractions import Fraction
from functools import reduce
from operator import mul

import sympy as sp

from ..algebra.coefficients import Coefficient
from ..algebra.polynomial import Polynomial, peel
from ..algebra.words import Word, invert, letter
from .factors import NoReduction
from .symbols import Symbols, Terms, one_by_one
from .tidying import tidy
from .whitening import word_of

_MOST_OUTER_PRODUCTS = 6


class Updates(Symbols):
    def inverse(self, matrix: Polynomial) -> Polynomial:
        if matrix.shape == (1, 1):
            return one_by_one(1 / self.trace(matrix))
        base, columns, rows = self._update(matrix)
        inverse = self.plain(base.inverse())
        if not columns:
            return inverse
        middle = self._capacitance(inverse, columns, rows)
        weights = middle.adjugate(method="berkowitz") / middle.det(method="berkowitz")
        return inverse - Polynomial.sum(
            self._times(self._times(inverse, column), self._times(row, inverse)) * Coefficient.of(weights[i, j])
            for i, column in enumerate(columns)
            for j, row in enumerate(rows)
        )

    def determinant(self, matrix: Polynomial) -> sp.Expr:
        if matrix.shape == (1, 1):
            return self.trace(matrix)
        assert matrix.shape
        base, columns, rows = self._update(matrix)
        found = self._capacitance(base.inverse(), columns, rows).det(method="berkowitz") if columns else sp.S.One
        if len(base.terms) > 1:
            return found * self._constant(sp.Determinant(base.expr()))
        scale, word = base.monomial_parts()
        before, middle, after = peel(word, lambda part: part.rows == part.cols)
        found *= self.trace(scale) ** matrix.shape[0] * (self._determinant(middle) if middle else 1)
        for part in before + after:
            found *= self._determinant((letter(part.base),)) ** sp.Rational(Fraction(part.power))
        return found

    def _capacitance(self, inverse: Polynomial, columns: list[Polynomial], rows: list[Polynomial]) -> sp.Matrix:
        forms = [[self.trace(row * inverse * column) for column in columns] for row in rows]
        return sp.eye(len(rows)) + sp.Matrix(forms)

    def _update(self, matrix: Polynomial) -> tuple[Polynomial, list[Polynomial], list[Polynomial]]:
        """A fixed matrix or a single product, and the columns and rows whose outer products are added to it."""
        full, rows = Terms(), defaultdict[Word, list[Polynomial]](list)
        for (_, word), value in self._gathered(self.plain(matrix)).terms.items():
            if cut := next((k for k, part in enumerate(word[:-1], 1) if part.is_column), 0):
                rows[word[:cut]].append(word_of(*word[cut:]) * value)
            else:
                full[(), word] = value
        if not full or len(rows) > _MOST_OUTER_PRODUCTS:
            raise NoReduction(f"it inverts a sum of {len(rows)} outer products, or takes the determinant of one")
        base = self._factored(Polynomial(full, matrix.shape))
        return base, [word_of(*column) for column in rows], [Polynomial.sum(row) for row in rows.values()]

    def _gathered(self, matrix: Polynomial) -> Polynomial:
        """Cochran's theorem: a sum of m_jk v_j v_k* is a Wishart matrix if m is a projector that removes the means.

        So is the scatter between groups. The vectors are then `spent`, and may not be seen in any other way.
        """
        sources, outer = self.sources, defaultdict[tuple[Word, Word], dict[Word, sp.Expr]](dict)
        for (_, word), value in matrix.terms.items():
            for k, part in enumerate(word[:-1]):
                if part.base in sources.vectors and not part.transposed and word[k + 1].H.base in sources.vectors:
                    outer[word[:k], word[k + 2 :]][part, word[k + 1].H] = value.expr()
        for (before, after), entries in outer.items():
            ends = sorted({part for pair in entries for part in pair}, key=str)
            laws = [sources.vectors[part.base] for part in ends]
            weights = sp.Matrix([[entries.get((u, v), 0) for v in ends] for u in ends])
            if len(ends) < 3 or any(part.transposed for part in ends) or self._is_random(weights):
                continue
            scaled = (weights * sp.diag(*(law.variance for law in laws))).applyfunc(tidy)
            if (total := tidy(scaled.trace())) == 0 or (scale := tidy((scaled**2).trace() / total)) == 0:
                continue
            gaps = [*(scaled**2 - scale * scaled), *(weights - self.scalars.conjugate(weights.T))]
            means = (
                Polynomial.sum(law.mean * Coefficient.of(w) for law, w in zip(laws, row, strict=True))
                for row in weights.T.tolist()
            )
            if (rank := tidy(total / scale)) == 1 or any(map(tidy, gaps)):
                continue
            if all(self.scalars.vanishes(self.trace(self.adjoint(mean) * mean)) for mean in means):
                name = f"scatter({', '.join(map(str, ends))})"
                for part in ends:
                    self._read_as(part.base, (name, sp.ImmutableMatrix((weights / scale).applyfunc(tidy))))
                sources.spent.update(part.base for part in ends)
                gram = sources.wishart(name, rank, ends[0].rows) * Coefficient.of(scale)
                gram -= Polynomial.sum(word_of(u, v.H) * Coefficient.of(w) for (u, v), w in entries.items())
                matrix += reduce(mul, [*map(word_of, before), gram, *map(word_of, after)])
        return matrix

    def _factored(self, matrix: Polynomial) -> Polynomial:
        """A sum as one product, as I + H E^-1 is (E + H) E^-1."""
        matrix = self.sources.pooled(matrix)
        values = sp.Tuple(*(value.expr() for value in matrix.terms.values()))
        if len(matrix.terms) == 1 or not (any(part.random for part in matrix.letters()) or self._is_random(values)):
            return matrix
        for _, word in matrix.terms:
            for k in (k for k, part in enumerate(word) if part.random and part.power == -1):
                for end, is_left in ((word[: k + 1], True), (word[k:], False)):
                    if all(part.rows == part.cols for part in end):
                        other = word_of(*invert(end))
                        rest = self.sources.pooled(other * matrix if is_left else matrix * other)
                        if len(rest.terms) == 1:
                            return word_of(*end) * rest if is_left else rest * word_of(*end)
        shown = self.scalars.meaning(matrix.expr())
        raise NoReduction(f"after whitening, {shown} is not a sum of Wishart matrices with one covariance")
