"""Masks and diagonal parts of a polynomial M in matrices of independent entries.

A mask B with mean q is q M plus (B - q) M, entry by entry. Given M, the second part has independent entries, of
variance q (1 - q) |M_ij|^2. The Dyson equation sees only sums of these over a row or a column, so their means will do.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from typing import NamedTuple

import sympy as sp

from ...core.checks import is_random, variables
from ...core.ensembles import ensemble_of
from ...core.entrywise import Hadamard, is_diagonal
from ...core.errors import NotComputable
from ...core.fields import adjoint, conjugate, is_complex
from ...core.independent import Bernoulli
from ...core.parse import shorten
from ...core.scalars import Tr
from ...core.typical import Deviation, Jitter, OffDiagonal, Typical
from ...core.variables import gaussian_matrix
from ..orders import RESOLUTION, as_fraction
from .magnitudes import Magnitudes
from .terms import Noise, Term, diagonal_of, is_all_ones, mean, multiplied_out, peeled, total

Mirror = Callable[[sp.MatrixExpr], sp.MatrixExpr]


class Faint(NamedTuple):
    """A `term` of finite rank that is left out of a diagonal, or else of a variance, beside the `others`."""

    term: sp.MatrixExpr
    others: tuple[sp.MatrixExpr, ...]
    on_diagonal: bool

    def holds(self, sizes: Magnitudes) -> bool:
        own = sizes.entries(self.term)
        if self.on_diagonal:
            return own < max(sizes.entries(x) if sizes.is_thin(x) else sizes.bulk(x) for x in self.others) - RESOLUTION
        return 2 * own < 2 * max(map(sizes.entries, self.others)) - RESOLUTION


@dataclass
class Provisos:
    """What the values must meet. Each of the positive matrices `averaged` must have many eigenvalues that count."""

    faint: list[Faint] = field(default_factory=list)
    averaged: list[sp.MatrixExpr] = field(default_factory=list)


class Masks:
    """The rules, and the independent noises that they bring in, whose names are not among `taken`."""

    def __init__(self, sizes: Magnitudes, taken: set[str]) -> None:
        self._sizes, self._taken, self.provisos = sizes, set(taken), Provisos()
        self._noises: dict[object, tuple[object, sp.MatrixExpr]] = {}
        self._origins: dict[sp.Basic, frozenset[sp.Basic]] = {}
        self._last_masks: dict[frozenset[sp.Basic], sp.MatrixExpr] = {}

    def diagonal(self, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """The diagonal part, as its mean."""
        terms, sizes = multiplied_out(matrix), self._sizes
        means = [each.matrix for term in terms for each in multiplied_out(mean(term))]
        random = [term for term in terms if term.noises]
        if not random:
            return diagonal_of(matrix)
        self._note_averaged(inner for term in random for inner in term.fixed[1:-1])
        kept = diagonal_of(total(self._without_faint(means, on_diagonal=True), matrix.shape))
        spread = as_fraction(max(sizes.entries(term.matrix) for term in random))
        return Typical(kept, spread)

    def weighted(self, weights: sp.MatrixExpr, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        """Times the fixed `weights`, entry by entry. This is exact."""
        found = []
        for term in multiplied_out(matrix):
            left, core, right = peeled(reduce(mul, term.factors))
            if term.noises and not Noise.of(core):
                raise NotComputable(
                    f"the entries of {shorten(core)} are not independent, so the weights {shorten(weights)} give no "
                    "variance profile. Write a diagonal factor D as rs.diagonal_part(D), and a profile of rank one "
                    "as D*X*T. rs.draw gives draws"
                )
            found.append(term.scale * left * (weights if is_all_ones(core) else Hadamard(weights, core)) * right)
        return total(found, matrix.shape)

    def masked(self, mask: sp.MatrixExpr, matrix: sp.MatrixExpr, private: set[str]) -> sp.MatrixExpr:
        """Times a `mask` of independent entries. The `private` sources occur nowhere else, so may change their law."""
        if isinstance(mask, sp.Transpose):
            return self.masked(mask.arg, matrix.T, private).T
        if isinstance(mask, sp.Adjoint):
            return adjoint(self.masked(mask.arg, adjoint(matrix), private))
        law, terms = ensemble_of(mask), multiplied_out(matrix)
        chance = law.chance if isinstance(law, Bernoulli) else sp.S.Zero
        is_plain = isinstance(law, Bernoulli) and not (chance.is_Matrix or law.symmetric)
        merged = {term: each for term in terms if is_plain and (each := self._merged(term, terms, chance, private))}
        rest = total((term.matrix for term in terms if term not in merged), matrix.shape) if merged else matrix
        found = [*merged.values(), self.weighted(chance, rest) if chance.is_Matrix else chance * rest]

        # The diagonal of a Gram matrix is far above its other entries, so there the mask does not average out.
        means = [each for term in terms for each in multiplied_out(mean(term))]
        stands_out = matrix.is_square and (
            any(is_diagonal(each.matrix) for each in means)
            or any(term.noises and not self._is_thin(mean(term)) for term in terms)
        )
        if stands_out:
            found.append(Jitter(mask) * self.diagonal(matrix))
        parts = [term for term in terms if term.noises] + [each for each in means if not is_diagonal(each.matrix)]
        kept = self._without_faint([term.matrix for term in parts], on_diagonal=False)
        noises = (self._noise(mask, term, stands_out) for term in parts if term.matrix in kept and term not in merged)
        noise = total(noises, matrix.shape)
        if (chance := self.leading_chance(chance)).is_Matrix:
            return total([*found, self.weighted(Deviation(chance), noise)], matrix.shape)
        return total([*found, (sp.sqrt(chance * (1 - chance)) if chance else 1) * noise], matrix.shape)

    def leading_chance(self, chance: sp.Expr) -> sp.Expr:
        """Without its faint terms, as those that tell the blocks of a graph apart may be; a scalar if all are alike."""
        if not chance.is_Matrix:
            return chance
        terms = multiplied_out(chance)
        kept = self._without_faint([term.matrix for term in terms], on_diagonal=True)
        if len(kept) == 1 and is_all_ones((term := multiplied_out(kept[0])[0]).fixed[0]):
            return term.scale
        return chance if len(kept) == len(terms) else total(kept, chance.shape)

    def _is_thin(self, matrix: sp.MatrixExpr) -> bool:
        return matrix.is_ZeroMatrix or self._sizes.is_thin(matrix)

    def _without_faint(self, terms: list[sp.MatrixExpr], on_diagonal: bool) -> list[sp.MatrixExpr]:
        candidates = [Faint(term, tuple(terms), on_diagonal) for term in terms if self._sizes.is_thin(term)]
        faint = [each for each in candidates if each.holds(self._sizes)]
        self.provisos.faint += faint
        return [term for term in terms if term not in {each.term for each in faint}]

    def _note_averaged(self, matrices: Iterable[sp.MatrixExpr]) -> None:
        self.provisos.averaged += [x for x in matrices if not (x.is_Identity or is_random(x))]

    def _merged(self, term: Term, terms: list[Term], chance: sp.Expr, private: set[str]) -> sp.MatrixExpr | None:
        """Missing data: L Z and the noise of its mask add up to one matrix of independent columns."""
        noise = Noise.of(term.noises[0]) if len(term.noises) == 1 else None
        if not noise or self._sizes.is_thin(term.matrix):
            return None
        if not {str(origin) for origin in self._origins_of(noise.source)} <= private:
            return None
        if sum(other.matrix.has(noise.source) for other in terms) > 1:
            return None
        left, right = term.fixed
        if is_diagonal(left) and is_diagonal(right):
            return sp.sqrt(chance) * term.matrix
        if noise.amplitudes or is_random(left) or is_random(right) or is_complex(term.matrix):
            return None
        if not (is_diagonal(left) or is_diagonal(right)) or not (left.is_square and right.is_square):
            return None
        gram = left * left.T if is_diagonal(right) else right.T * right
        self._note_averaged([gram])
        root = sp.MatPow(chance**2 * gram + chance * (1 - chance) * self._variances(gram), sp.S.Half)
        return term.scale * (root * term.noises[0] * right if is_diagonal(right) else left * term.noises[0] * root)

    def _variances(self, gram: sp.MatrixExpr) -> sp.MatrixExpr:
        """The diagonal of a covariance, without its spikes."""
        terms = [term.matrix for term in multiplied_out(gram)]
        return diagonal_of(total(self._without_faint(terms, on_diagonal=True), gram.shape))

    def _noise(self, mask: sp.MatrixExpr, term: Term, off_diagonal: bool) -> sp.MatrixExpr:
        """The term times the standardised mask."""
        left, core, right = peeled(reduce(mul, term.factors))
        if not term.noises:
            fresh = self._fresh(mask, sp.Identity(1))
            amplitude = OffDiagonal(core) if off_diagonal and not self._sizes.is_thin(core) else core
            noise = fresh if is_all_ones(core) else self.weighted(amplitude, fresh)
            return term.scale * left * noise * right
        if self._sizes.is_thin(core) or len(term.noises) > 2:
            raise NotComputable(
                f"the variances of the entries of {shorten(core)} are not known to average out under the mask {mask}: "
                "a mask is taken of data, and of their products in pairs. rs.draw gives draws"
            )
        if (inner := Noise.of(core)) and inner.amplitudes:
            plain = next(arg for arg in core.args if arg not in inner.amplitudes)
            return term.scale * left * self.weighted(Hadamard(*inner.amplitudes), self._fresh(mask, plain)) * right
        if any(isinstance(each, Hadamard) for each in term.noises):
            raise NotComputable(f"no limit is known for the mask {mask} on {shorten(core)}, which holds a profile")
        first, *middle, last = multiplied_out(core)[0].fixed
        grams = [first * adjoint(first), *(each * adjoint(each) for each in middle), adjoint(last) * last]
        self._note_averaged(grams)
        rows, cols = (_root(self._variances(gram)) for gram in (grams[0], grams[-1]))
        size = sp.Mul(*(sp.sqrt(Tr(gram)) for gram in grams[1:-1]))
        return term.scale * size * left * rows * self._fresh(mask, core) * cols * right

    def _fresh(self, mask: sp.MatrixExpr, word: sp.MatrixExpr) -> sp.MatrixExpr:
        """A standard noise for `mask` times `word`, which has the symmetries that those two share."""
        law = ensemble_of(mask)
        if is_complex(mask):
            raise NotComputable(f"no limit is known for the complex mask {mask}. rs.draw gives draws")
        (term,) = multiplied_out(word)
        is_circular = any(map(is_complex, term.noises))
        if is_complex(word) and not is_circular:
            raise NotComputable(f"no limit is known for a mask on {shorten(word)}, whose entries are not circular")
        maps: list[Mirror] = [lambda x: x, conjugate] if is_circular else [lambda x: x]
        if isinstance(law, Bernoulli) and law.symmetric:
            maps += [sp.transpose, adjoint] if is_circular else [sp.transpose]

        def letters(matrix: sp.MatrixExpr) -> str:
            return str(multiplied_out(matrix)[0].noises)

        chosen = min(maps, key=lambda each: (len(letters(each(word))), letters(each(word))))
        word = chosen(word)
        symmetries = [each for each in maps if letters(each(word)) == letters(word)]
        sources = frozenset({mask}).union(*(self._origins_of(each) for each in variables(sp.Tuple(*term.noises))))
        is_single = len(term.noises) < 2
        if (mask, letters(word)) not in self._noises:
            name = self._name("N_" + "".join(sorted(map(str, sources - {mask})) or [str(mask)]))
            standard = gaussian_matrix(name, mask.rows, mask.cols, "complex" if is_circular else "real")
            self._origins[standard] = sources
            noise = total((each(standard) for each in symmetries), mask.shape) / sp.sqrt(len(symmetries))
            self._noises[mask, letters(word)] = word, noise
        first, noise = self._noises[mask, letters(word)]
        is_reordered = is_single and self._last_masks.setdefault(sources, mask) != mask
        if is_reordered or any(each(word) != first for each in symmetries):
            raise NotComputable(
                f"the same data stand under the mask {mask} in two forms, {shorten(first)} and "
                f"{shorten(symmetries[-1](word))}, and the correlation of their entries is not derived. Use a mask for "
                "each, or rs.draw"
            )
        return chosen(noise)

    def _origins_of(self, source: sp.Basic) -> frozenset[sp.Basic]:
        return self._origins.get(source, frozenset({source}))

    def _name(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name


def _root(diagonal: sp.MatrixExpr) -> sp.MatrixExpr:
    scale, rest = diagonal.as_coeff_mmul() if diagonal.is_MatMul else (sp.S.One, diagonal)
    rest = rest.doit(deep=False)
    return sp.sqrt(scale) * (rest if rest.is_Identity else sp.MatPow(rest, sp.S.Half))
