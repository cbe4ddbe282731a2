"""The scalars in which coefficients are polynomial. Each knows its order, and how to simplify itself exactly.

An atom simplifies in levels: `NEGLIGIBLE` drops the lower-order terms of a centre, `GAP` moves C1 and C2 to their
midpoint, and `SETTLE` evaluates a function where it has landed. `split` returns the simpler atom and the exact
difference, which is of lower order. What is left after every level is the atom's image.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp
from gmpy2 import mpq

from ...core.scalars import Dot, LogDet, Tr, product
from . import letters
from .letters import Letter, Word
from .region import HALF, ONE, Order, rational
from .ring import Poly

if TYPE_CHECKING:
    from .curves import Curve
    from .linear_piece import Cell
    from .space import Space

NEGLIGIBLE, GAP, SETTLE = LEVELS = range(3)
# As NEGLIGIBLE, and rational functions of the sizes lose their lower-order parts too.
LEADING = 3
Split = tuple[Poly, Poly] | None

# How far an atom may lie from its image, relatively: by tr dC / p, by ||dC||_F / sqrt p, or by ||dC||.
BY_TRACE, BY_SQUARE, BY_NORM = Order(p=mpq(-1), trace=mpq(1)), Order(p=-HALF, square=HALF), Order(norm=mpq(1))


class Atom(int):
    """`two_sided`: its order is a lower bound too. `sign` is 1 or -1, or 0 where it is not known.

    A `structural` atom is kept apart when terms are grouped, since no constant multiple of another can stand for it.
    """

    space: "Space"
    two_sided = True
    sign = 1
    structural = False
    samples: frozenset[int] = frozenset()

    @cached_property
    def node(self) -> sp.Expr:
        raise NotImplementedError

    @cached_property
    def number(self) -> Any:
        """A generic value, for telling whether a sum is identically zero."""
        return self.space.generic()

    @property
    def inner(self) -> tuple[Poly, ...]:
        return ()

    def order(self, mu: mpq) -> Order:
        """The order, near this exponent of |mu|."""
        raise NotImplementedError

    def split(self, cell: "Cell", level: int) -> Split:
        return None

    def drift(self, cell: "Cell") -> set[Order]:
        return set()

    def __repr__(self) -> str:
        return str(self.node)


class Scalar(Atom):
    """A size, a constant, or the value of a function at a settled centre."""

    fixed_order = ONE

    def order(self, mu: mpq) -> Order:
        return self.fixed_order


class Asymptotic(Scalar):
    """A function of the sizes, of which only the leading term is known, and the order of the `rest`."""

    leading: Poly
    rest: Poly

    def split(self, cell: "Cell", level: int) -> Split:
        return (self.leading, self.rest) if level in (NEGLIGIBLE, LEADING) else None


class Loop(Atom):
    """The trace of a word, or the bilinear form between the fixed vectors `ends`."""

    word: Word
    ends: tuple[int, ...]

    def classify(self) -> None:
        degree = letters.gaps(self.word)
        self.samples = letters.samples(self.word)
        if self.ends:
            self.sign = int(self.ends[0] == self.ends[1] and letters.is_semidefinite(self.word))
            self.two_sided = bool(self.sign) and not degree
        else:
            self.sign = int(letters.has_positive_trace(self.word))
            self.two_sided = self._is_gap or (bool(self.sign) and degree <= 2)
        self.structural = bool(degree) or not self.two_sided

    @property
    def _is_gap(self) -> bool:
        return self.word == ((self.space.gap, 1),)

    @cached_property
    def node(self) -> sp.Expr:
        factors = self.space.factors(self.word)
        if not self.ends:
            return Tr(product(factors))
        left, right = map(self.space.vector, self.ends)
        return Dot(left, product([*factors, right]))

    def order(self, mu: mpq) -> Order:
        degree = mpq(letters.gaps(self.word))
        if self.ends:
            return Order(norm=degree).plus(self.space.length(self.ends[0])).plus(self.space.length(self.ends[1]))
        if degree >= 2:
            return Order(square=mpq(1), norm=degree - 2)
        # Cauchy-Schwarz is all that bounds a weighted trace tr(A dC).
        return Order(trace=mpq(1)) if self._is_gap else Order(p=HALF, square=HALF) if degree else Order(p=mpq(1))

    def split(self, cell: "Cell", level: int) -> Split:
        parts = cell.split_word(self.word) if level == GAP else None
        if parts is None:
            return None
        simple, difference = (Poly(), Poly())
        for total, terms in zip((simple, difference), parts, strict=True):
            for word, scale in terms:
                total.add(scale, 1, self.space.loop(word, self.ends))
        return simple, difference

    def drift(self, cell: "Cell") -> set[Order]:
        if not letters.is_tilted(self.word):
            return set()
        if self.ends or letters.gaps(self.word) > 1:
            return {BY_NORM}
        return {BY_TRACE if len(self.word) == self.word[0][1] == 1 else BY_SQUARE}


class LogDetTail(Atom):
    """log det A for `first` = 0. Otherwise the series of log det(I + E) from its term in E^first, for A = B (I + E)."""

    letter: Letter
    first: int

    def classify(self) -> None:
        # x - log(1 + x) lies between two multiples of x^2 on a bounded spectrum.
        self.two_sided, self.sign = (True, -1) if self.first == 2 else (False, 0)
        self.structural, self.samples = True, self.letter.samples

    @cached_property
    def node(self) -> sp.Expr:
        whole = LogDet(self.letter.node)
        if not self.first:
            return whole
        known = sum((self._term(k) for k in range(1, self.first)), self._base())
        return whole - self.space.express(known)

    def order(self, mu: mpq) -> Order:
        return Order(square=mpq(1), norm=mpq(self.first - 2)) if self.first else Order(p=mpq(1))

    def split(self, cell: "Cell", level: int) -> Split:
        if level != GAP or self.letter.tilt is None:
            return None
        if self.first:
            return cell.scalars(self._term(self.first)), self.space.logdet(self.letter, self.first + 1)
        return self._base(), cell.scalars(self._term(1)) + self.space.logdet(self.letter, 2)

    def drift(self, cell: "Cell") -> set[Order]:
        return set() if self.letter.tilt is None else {BY_NORM if self.first else BY_SQUARE}

    def _base(self) -> Poly:
        space, letter = self.space, self.letter
        total = Poly.of(space.p) * space.logarithm(letter.scale)
        return sum((space.logdet(part).scaled(power) for part, power in letter.base), total)

    def _term(self, k: int) -> Poly:
        space, letter = self.space, self.letter
        assert letter.tilt is not None
        word = letters.join(*[letters.invert(letter.base), ((space.gap, 1),)] * k)
        return ((letter.tilt * space.power(letter.scale, -1)) ** k).scaled(mpq((-1) ** (k + 1), k), space.loop(word))


class Sum(Atom):
    """A polynomial taken as one factor, so that it can be raised to any power."""

    terms: Poly

    def classify(self) -> None:
        self.sign = int(self.space.is_positive(self.terms))
        self.samples = frozenset().union(*(atom.samples for atom in self.terms.atoms()))

    @property
    def inner(self) -> tuple[Poly, ...]:
        return (self.terms,)

    @cached_property
    def node(self) -> sp.Expr:
        return self.space.express(self.terms)

    @cached_property
    def number(self) -> Any:
        return self.space.number(self.terms)

    def order(self, mu: mpq) -> Order:
        return self.space.top(self.terms, mu)

    def split(self, cell: "Cell", level: int) -> Split:
        return cell.split_centre(self.terms, level, self.order(cell.probe))

    def drift(self, cell: "Cell") -> set[Order]:
        return cell.drift(self.terms, self.order(cell.probe))


class Value(Atom):
    """The divided difference, over `centres`, of the `k`-th derivative of a curve. With one centre: its value there."""

    curve: "Curve"
    k: int
    centres: tuple[Poly, ...]

    def classify(self) -> None:
        positive = all(map(self.space.is_positive, self.centres))
        self.sign = self.curve.sign(self.depth, positive)
        self.two_sided = bool(self.sign)
        self.samples = frozenset().union(*(atom.samples for centre in self.centres for atom in centre.atoms()))

    @property
    def depth(self) -> int:
        return self.k + len(self.centres) - 1

    @property
    def inner(self) -> tuple[Poly, ...]:
        return self.centres

    @cached_property
    def node(self) -> sp.Expr:
        points = [self.space.express(centre) for centre in self.centres]
        return _divided(lambda j, x: self.curve.formula(self.k + j, x), points, lambda a, b: a == b)

    @cached_property
    def number(self) -> Any:
        points = sorted((self.space.number(centre) for centre in self.centres), key=abs)
        return _divided(lambda j, x: self.curve.number(self.k + j, x), points, self.space.are_close)

    def order(self, mu: mpq) -> Order:
        if self.curve.degree is None:
            return Order(p=self.curve.bound(self.depth))
        return ONE.plus(self._scale(mu), self.curve.degree - self.depth)

    def _scale(self, mu: mpq) -> Order:
        return ONE if self.curve.degree is None else self.space.top(self.centres[-1], mu)

    def split(self, cell: "Cell", level: int) -> Split:
        space, centres = self.space, list(self.centres)
        if level == SETTLE:
            settled = self.curve.settle(self.depth, cell.image(centres[0]), cell)
            return settled.scaled(mpq(1, int(sp.factorial(len(centres) - 1)))), Poly()
        difference, moved = Poly(), False
        for i, centre in enumerate(self.centres):
            if parts := cell.split_centre(centre, level, self._scale(cell.probe)):
                # Newton's interpolation: g[.., T] = g[.., B] + (T - B) g[.., B, T].
                difference.add(parts[1] * space.value(self.curve, self.k, *centres[:i], parts[0], *centres[i:]))
                centres[i], moved = parts[0], True
        return (space.value(self.curve, self.k, *centres), difference) if moved else None

    def drift(self, cell: "Cell") -> set[Order]:
        return set().union(*(cell.drift(centre, self._scale(cell.probe)) for centre in self.centres))


def _divided(derivative: Any, points: list[Any], same: Any) -> Any:
    """A divided difference, in which equal points are neighbours."""
    if same(points[0], points[-1]):
        return derivative(len(points) - 1, points[0]) / int(sp.factorial(len(points) - 1))
    return (_divided(derivative, points[1:], same) - _divided(derivative, points[:-1], same)) / (points[-1] - points[0])


def exponent(power: Any) -> sp.Rational:
    return rational(mpq(power))
