"""The ring with the matrices of the two classes in it, and the way to make each kind of atom."""

from itertools import count
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.classes import COVARIANCES, Classes, p
from ....core.entrywise import DiagonalPart, Hadamard
from ....core.errors import NotComputable
from ....core.scalars import product
from ...algebra.words import Word, join, letter, wrapped
from ..region import HALF, rational
from ..vertices import ONES
from . import letters
from .atoms import DividedDifference, LogDetTail, SumAtom, TraceOrForm
from .functions import LOG, RECIPROCAL, PowerFunction, SmoothFunction
from .letters import DIAGONAL, BoundedMatrix
from .polynomial import Monomial, Poly
from .ring import Ring
from .sizes import collected, split_off_sizes


class MixtureRing(Ring):
    """Unless `gaussian`, bounds are those that hold for any symmetric law of the entries of the data."""

    def __init__(self, classes: Classes, grid: tuple[mpq, ...], gaussian: bool = True) -> None:
        super().__init__(classes, grid)
        self.gaussian = gaussian
        # Sums of sample sizes that are known to exceed p, since their scatter matrix is inverted.
        self.sizes_above_p: set[sp.Expr] = set()
        self._indices = count()
        dC = self.matrix(sp.Symbol("dC"), is_dC=True)
        dC.node = classes.dC
        self.dC: Word = (letter(dC),)
        self.midpoint: Word = () if classes.C.is_Identity else (letter(self.matrix(classes.C)),)
        self.covariances: list[Word] = [self.midpoint, self.midpoint]
        if classes.differ:
            for i, node in enumerate(COVARIANCES[classes.covariances]):
                linear = {"scale": Poly.number(1), "slope": Poly.number(HALF - i), "change": self.dC}
                C = self.matrix(node, at_midpoint=self.midpoint, **linear)
                self.covariances[i] = (letter(C),)

    def matrix(self, node: sp.Expr, **attributes: Any) -> BoundedMatrix:
        """The one matrix for this expression. It starts in a family of its own."""

        def make() -> BoundedMatrix:
            matrix = BoundedMatrix(next(self._indices), p, p, symmetric=True, family=object())
            vars(matrix).update(attributes, node=node)
            return matrix

        return self.cached(("matrix", node), make)

    def diagonal(self, word: Word) -> Word:
        """The diagonal of one matrix, or of one between diagonal matrices."""
        if letters.is_diagonal(word):
            return word
        if len(word) > 1:
            return join(*(self.diagonal((part,)) for part in word))
        matrix = word[0].base
        if matrix.factors:
            return join(*map(self._diagonal_of_any, matrix.factors))
        own = {name: getattr(matrix, name) for name in ("is_dC", "samples", "growth", "slope")}
        if matrix.slope is not None:
            own |= {"scale": matrix.scale} | {x: self.diagonal(getattr(matrix, x)) for x in ("at_midpoint", "change")}
        return (
            letter(self.matrix(DiagonalPart(matrix.node), family=DIAGONAL, whole=word, is_part=matrix.is_dC, **own)),
        )

    def hadamard(self, *words: Word) -> Word:
        """The product, entry by entry, of positive definite matrices. By Schur's theorem it is as well conditioned."""
        if len(words) == 1:
            return words[0]
        if () in words:
            return join(*map(self._diagonal_of_any, words))
        node = Hadamard(*(product(letters.factors(word)) for word in words))
        if ("matrix", node) in self._made or not set(words) <= {*self.covariances, self.midpoint}:
            return (letter(self.matrix(node, factors=words)),)
        own: dict[str, Any] = {}
        if set(words) != {self.midpoint}:
            middle = self.hadamard(*[self.midpoint] * len(words))
            change = self.matrix(node - product(letters.factors(middle) or [sp.Identity(p)]), is_dC=True, is_part=True)
            own = {"at_midpoint": middle, "scale": Poly.number(1), "slope": Poly.number(1), "change": (letter(change),)}
        return (letter(self.matrix(node, factors=words, **own)),)

    def _diagonal_of_any(self, word: Word) -> Word:
        if letters.has_known_diagonal(word):
            return self.diagonal(word)
        return (letter(self.matrix(DiagonalPart(product(letters.factors(word))), family=DIAGONAL)),)

    def trace_or_form(self, word: Word, ends: tuple[int, ...] = ()) -> Monomial:
        """The trace of a word, or its bilinear form between two fixed vectors."""
        if not ends and any(part.base.family == DIAGONAL for part in word):
            # Beside diagonal matrices only the diagonal of a matrix counts, and alone a diagonal is its matrix.
            word = wrapped(word)
            word = self.diagonal(word) if letters.has_known_diagonal(word) else word
            word = word[0].base.whole or word if len(word) == 1 == word[0].power else word
        word, ends = letters.canonical_scalar(word, ends)
        if not word and ends in ((), (ONES, ONES)):
            return ((self.p, 1),)
        return ((self.atom(TraceOrForm, (word, ends), word=word, ends=ends), 1),)

    def logdet(self, matrix: BoundedMatrix, first: int = 0, taken: Poly | None = None) -> Poly:
        return Poly.of(self.atom(LogDetTail, (matrix, first), matrix=matrix, first=first, taken=taken or Poly()))

    def derivative(self, function: SmoothFunction, k: int, centre: Poly) -> Poly:
        """The k-th derivative of a function at `centre`."""
        if isinstance(function, PowerFunction):
            return self.power(centre, function.degree - k).scaled(function.falling_factorial(k))
        if function is LOG and k:
            return self.derivative(RECIPROCAL, k - 1, centre)
        return Poly() if function is LOG and centre == Poly.number(1) else self.divided_difference(function, k, centre)

    def divided_difference(self, function: SmoothFunction, k: int, *centres: Poly) -> Poly:
        key = (function, k, tuple(centre.key for centre in centres))
        return Poly.of(self.atom(DividedDifference, key, function=function, k=k, centres=centres))

    def power(self, base: Poly, degree: Any) -> Poly:
        whole = degree == int(degree)
        if whole and degree >= 0:
            return base ** int(degree)
        if any(split_off_sizes(self, monomial)[1] for monomial in base):
            base = collected(self, base)
        if not base:
            if degree > 0:
                return Poly()
            raise NotComputable("the expression divides by zero")
        if len(base) == 1:
            [(monomial, coefficient)] = base.items()
            if whole or (coefficient > 0 and all(atom.sign == 1 for atom, _ in monomial)):
                factor = self.constant(rational(coefficient) ** rational(degree))
                return factor.scaled(1, tuple((atom, power * degree) for atom, power in monomial))
        return Poly.of(self.atom(SumAtom, base.key, terms=base), degree)
