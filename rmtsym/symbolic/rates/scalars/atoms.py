"""The kinds of atom beside sizes and constants: traces, bilinear forms, log determinants, and values of functions."""

from collections.abc import Callable
from functools import cached_property
from math import factorial
from operator import eq
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.scalars import Dot, LogDet, Tr, product
from ...algebra.words import Word
from ..region import HALF, ORDER_ONE, Order
from ..vertices import MU
from . import letters
from .functions import SmoothFunction
from .letters import BoundedMatrix
from .polynomial import Poly, express
from .ring import RingAtom, Scalar


class LeadingAndRest(Scalar):
    """A function of the sizes, of which only the `leading` term is known, and the order of the `rest`."""

    leading: Poly
    rest: Poly


class TraceOrForm(RingAtom):
    """The trace of a word, or its bilinear form between the two fixed vectors `ends`."""

    word: Word
    ends: tuple[int, ...]

    def classify(self) -> None:
        degree = letters.dC_degree(self.word)
        self.samples = letters.samples(self.word)
        if self.ends:
            self.sign = int(self.ends[0] == self.ends[1] and letters.is_semidefinite(self.word))
            self.tight = bool(self.sign) and not degree
        else:
            self.sign = int(letters.has_positive_trace(self.word))
            self.tight = degree == len(self.word) == 1 or (bool(self.sign) and degree <= 2)
        self.tight &= not letters.holds_part_of_dC(self.word)
        self.kept_apart = bool(degree) or not self.tight

    @cached_property
    def node(self) -> sp.Expr:
        factors = letters.factors(self.word)
        if not self.ends:
            return Tr(product(factors))
        return Dot(self.ring.vector(self.ends[0]), product([*factors, self.ring.vector(self.ends[1])]))

    def order(self, mu: mpq) -> Order:
        degree = mpq(letters.dC_degree(self.word))
        if self.ends:
            return Order(norm=degree).plus(norm_order(self.ends[0])).plus(norm_order(self.ends[1]))
        if degree >= 2:
            return Order(square=mpq(1), norm=degree - 2)
        if not degree:
            return Order(p=mpq(1))
        # Cauchy-Schwarz is all that bounds a weighted trace tr(A dC).
        return Order(trace=mpq(1)) if len(self.word) == 1 and self.tight else Order(p=HALF, square=HALF)


class EntrySum(Scalar):
    """A sum over pairs of coordinates. Its order is only a bound, since it depends on how the vectors are spread."""

    tight, sign, kept_apart = False, 0, True


class LogDetTail(RingAtom):
    """log det A for the `matrix` A, less the terms `taken` from the start of its series in dC.

    With A = B (I + E), what is left is the series of log det(I + E) from its term in E^first. With `first` = 0,
    nothing is taken.
    """

    matrix: BoundedMatrix
    first: int
    taken: Poly

    def classify(self) -> None:
        # x - log(1 + x) lies between two multiples of x^2 on a bounded spectrum.
        self.tight, self.sign = (True, -1) if self.first == 2 else (False, 0)
        self.tight = self.tight and not letters.holds_part_of_dC(self.matrix.change)
        self.kept_apart, self.samples = True, self.matrix.samples

    @cached_property
    def node(self) -> sp.Expr:
        return LogDet(self.matrix.node) - express(self.taken)

    def order(self, mu: mpq) -> Order:
        return Order(square=mpq(1), norm=mpq(self.first - 2)) if self.first else Order(p=mpq(1))


class SumAtom(RingAtom):
    """A polynomial taken as one factor, so that it can be raised to any power."""

    terms: Poly

    def classify(self) -> None:
        self.sign = int(self.ring.is_positive(self.terms))
        self.samples, self.inner = self.terms.samples(), (self.terms,)

    @cached_property
    def node(self) -> sp.Expr:
        return express(self.terms)

    @cached_property
    def number(self) -> Any:
        return self.ring.number(self.terms)

    def order(self, mu: mpq) -> Order:
        return self.ring.top(self.terms, mu)


class DividedDifference(RingAtom):
    """Of the `k`-th derivative of a function, over the `centres`. With one centre, that is its value there."""

    function: SmoothFunction
    k: int
    centres: tuple[Poly, ...]

    def classify(self) -> None:
        # By the mean value theorem, this has the sign and the order of the derivative of order `depth`.
        self.depth, self.inner = self.k + len(self.centres) - 1, self.centres
        self.sign = self.function.sign(self.depth, all(map(self.ring.is_positive, self.centres)))
        self.tight = bool(self.sign)
        self.samples = frozenset().union(*map(Poly.samples, self.centres))

    @cached_property
    def node(self) -> sp.Expr:
        return divided(self.function.formula, self.k, list(map(express, self.centres)), eq)

    @cached_property
    def number(self) -> Any:
        return divided(self.function.number, self.k, sorted(map(self.ring.number, self.centres), key=abs), are_close)

    def order(self, mu: mpq) -> Order:
        if self.function.degree is None:
            return Order(p=self.function.exponent(self.depth))
        return ORDER_ONE.plus(self.argument_order(mu), self.function.degree - self.depth)

    def argument_order(self, mu: mpq) -> Order:
        return ORDER_ONE if self.function.degree is None else self.ring.top(self.centres[-1], mu)


def divided(derivative: Callable[[int, Any], Any], k: int, points: list[Any], same: Callable[..., Any]) -> Any:
    """The divided difference of the k-th `derivative`. Points that are the `same` must be neighbours."""
    if same(points[0], points[-1]):
        return derivative(k + len(points) - 1, points[0]) / factorial(len(points) - 1)
    upper, lower = (divided(derivative, k, fewer, same) for fewer in (points[1:], points[:-1]))
    return (upper - lower) / (points[-1] - points[0])


def are_close(a: Any, b: Any) -> bool:
    return bool(abs(a - b) <= 1e-50 * abs(b))


def norm_order(vertex: int) -> Order:
    """The order of a fixed vector's norm."""
    return Order(mu=mpq(1)) if vertex == MU else Order(p=HALF)
