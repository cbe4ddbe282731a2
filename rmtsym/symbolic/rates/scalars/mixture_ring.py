"""The ring with the matrices of the two classes in it, and the way to make each kind of atom."""

from itertools import count
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.classes import COVARIANCES, Classes, p
from ....core.errors import NotComputable
from ...algebra.words import Word, letter
from ..region import HALF, rational
from ..vertices import ONES
from . import letters
from .atoms import DividedDifference, LogDetTail, SumAtom, TraceOrForm
from .functions import LOG, RECIPROCAL, PowerFunction, SmoothFunction
from .letters import BoundedMatrix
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
                C = self.matrix(node, at_midpoint=self.midpoint, scale=Poly.number(1), slope=Poly.number(HALF - i))
                self.covariances[i] = (letter(C),)

    def matrix(self, node: sp.Expr, **attributes: Any) -> BoundedMatrix:
        """The one matrix for this expression. It starts in a family of its own."""

        def make() -> BoundedMatrix:
            matrix = BoundedMatrix(next(self._indices), p, p, symmetric=True, family=object())
            vars(matrix).update(attributes, node=node)
            return matrix

        return self.cached(("matrix", node), make)

    def trace_or_form(self, word: Word, ends: tuple[int, ...] = ()) -> Monomial:
        """The trace of a word, or its bilinear form between two fixed vectors."""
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
