"""The letters and atoms of one analysis, each made once."""

import random
from collections.abc import Callable, Hashable, Iterable
from itertools import count, pairwise
from operator import add, lt
from typing import Any, TypeVar

import mpmath
import sympy as sp
from gmpy2 import mpq

from ...core.classes import COVARIANCES, MEANS, Classes, SampleSize, p
from ...core.errors import NotComputable
from ...core.matrices import Ones, vector
from ...core.scalars import power
from . import letters
from .atoms import Atom, LogDetTail, Loop, Scalar, Sum, Value, exponent
from .curves import Curve, Logarithm, Power
from .letters import Letter, Word
from .linear_piece import Cell
from .region import HALF, LARGEST_MEAN, ONE, ZERO, Order, from_sympy, rational
from .ring import Monomial, Poly
from .sizes import collected, separate
from .vertices import MU, ONES, SHIFT

Made = TypeVar("Made")
# Upper bounds on an order, at each exponent of |mu| in the grid and for the largest dC.
Size = tuple[mpq, ...]

FIRST_GRID = (ZERO, mpq(0), HALF, LARGEST_MEAN)
_MOST_WORK = 3_000_000
_serial = count(1)
_CONTEXT = mpmath.MPContext()
_CONTEXT.dps = 90


class TooLarge(NotComputable):
    """The expansion would take more than some seconds."""


class Space:
    """`grid` holds every exponent of |mu| at which an order may change slope, and ends where the expansion does.

    Unless `gaussian`, sizes are those that hold for any symmetric law of the entries.
    """

    context = _CONTEXT

    def __init__(self, classes: Classes, grid: tuple[mpq, ...] = FIRST_GRID, gaussian: bool = True) -> None:
        self.classes, self.grid, self.gaussian = classes, grid, gaussian
        self.kinks: set[mpq] = set()
        # Sums of sample sizes that are known to exceed p, since their scatter is inverted.
        self.margins: set[sp.Expr] = set()
        self.work = 0
        self._made: dict[Hashable, Any] = {}
        self._orders: dict[tuple[Monomial, mpq], Order] = {}
        self._sizes: dict[Monomial, Size] = {}
        self._values: dict[Monomial, Any] = {}
        self._random = random.Random(0)
        self.p = self.symbol(p)
        self.log = Logarithm(self)
        self.gap = self.letter(sp.Symbol("dC"), gap=True)
        self.gap.node = classes.dC
        self.centre: Word = () if classes.C.is_Identity else ((self.letter(classes.C), 1),)
        self.covariances: list[Word] = [self.centre, self.centre]
        if classes.differ:
            for i, node in enumerate(COVARIANCES[classes.covariances]):
                letter = self.letter(node, base=self.centre, scale=Poly.number(1), tilt=Poly.number(HALF - i))
                self.covariances[i] = ((letter, 1),)

    def once(self, key: Any, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > _MOST_WORK:
            raise TooLarge("the expression is too large: its expansion takes more than a few million products")

    def cells(self, scalar: bool) -> list[Cell]:
        """The pieces of the region on which every order is linear in the exponent of |mu|."""
        ends = sorted({self.grid[0], *(kink for kink in self.kinks if kink < self.grid[-1]), self.grid[-1]})
        return [self.once(("cell", *pair, scalar), lambda: Cell(self, *pair, scalar)) for pair in pairwise(ends)]  # noqa: B023

    # Making letters and atoms

    def letter(self, node: sp.Expr, **attributes: Any) -> Letter:
        def make() -> Letter:
            letter = Letter(next(_serial))
            vars(letter).update({"node": node, "family": int(letter)} | attributes)
            return letter

        return self.once(("letter", node), make)

    def atom(self, kind: type[Atom], key: Hashable, **attributes: Any) -> Atom:
        def make() -> Atom:
            atom = kind(next(_serial))
            vars(atom).update(attributes, space=self)
            getattr(atom, "classify", lambda: None)()
            return atom

        return self.once((kind, key), make)

    def symbol(self, node: sp.Symbol) -> Atom:
        """p, a sample size, or a constant."""
        if (Scalar, node) in self._made:
            return self._made[Scalar, node]
        growth = from_sympy(node.growth) if isinstance(node, SampleSize) else mpq(node == p)
        number = self.generic() * (20 if isinstance(node, SampleSize) else 1)
        sign = int(bool(node.is_positive))
        return self.atom(Scalar, node, node=node, fixed_order=Order(p=growth), number=number, sign=sign)

    def constant(self, node: sp.Expr, number: Any = None, order: Order = ONE, inner: Poly | None = None) -> Poly:
        """A number, or the value of a function of the polynomial `inner`."""
        if node.is_Rational:
            return Poly.number(from_sympy(node))
        if node.is_number:
            number = self.context.mpf(str(node.evalf(self.context.dps)))
        samples = frozenset().union(*(atom.samples for atom in (inner or Poly()).atoms()))
        number, sign = self.generic() if number is None else number, int(bool(node.is_positive))
        return Poly.of(self.atom(Scalar, node, node=node, fixed_order=order, number=number, sign=sign, samples=samples))

    def marker(self, key: Hashable, node: sp.Expr, growth: mpq, sharp: bool) -> Poly:
        """A factor of which nothing is known but that it is at most of order p**growth, or positive if `sharp`."""
        attributes = {"fixed_order": Order(p=growth), "two_sided": sharp, "sign": int(sharp), "structural": True}
        return Poly.of(self.atom(Scalar, ("marker", key, growth), node=node, **attributes))

    def loop(self, word: Word, ends: tuple[int, ...] = ()) -> Monomial:
        """The trace of a word, or its bilinear form between two fixed vectors."""
        if ends:
            ends, word = min((ends, word), (ends[::-1], letters.transpose(word)))
        else:
            word = letters.cyclic(word)
        if not word and ends in ((), (ONES, ONES)):
            return ((self.p, 1),)
        return ((self._made.get((Loop, (word, ends))) or self.atom(Loop, (word, ends), word=word, ends=ends), 1),)

    def logdet(self, letter: Letter, first: int = 0) -> Poly:
        return Poly.of(self.atom(LogDetTail, (letter, first), letter=letter, first=first))

    def logarithm(self, argument: Poly) -> Poly:
        return self.log.at(0, argument)

    def value(self, curve: Curve, k: int, *centres: Poly) -> Poly:
        key = (curve, k, tuple(centre.key for centre in centres))
        return Poly.of(self.atom(Value, key, curve=curve, k=k, centres=centres))

    def power_curve(self, degree: Any) -> Power:
        return self.once(("power", degree), lambda: Power(self, mpq(degree)))

    def power(self, base: Poly, degree: Any) -> Poly:
        whole = degree == int(degree)
        if whole and degree >= 0:
            return base ** int(degree)
        if any(separate(self, monomial)[1] for monomial in base):
            base = collected(self, base)
        if not base:
            if degree > 0:
                return Poly()
            raise NotComputable("the expression divides by zero")
        if len(base) == 1:
            [(monomial, coefficient)] = base.items()
            if whole or (coefficient > 0 and all(atom.sign == 1 for atom, _ in monomial)):
                factor = self.constant(rational(coefficient) ** exponent(degree))
                return factor.scaled(1, tuple((atom, power * degree) for atom, power in monomial))
        return Poly.of(self.atom(Sum, base.key, terms=base), degree)

    # Orders

    def length(self, vertex: int) -> Order:
        """The order of a fixed vector's norm."""
        return Order(mu=mpq(1)) if vertex == MU else Order(p=HALF)

    def order(self, monomial: Monomial, mu: mpq) -> Order:
        order = self._orders.get((monomial, mu))
        if order is None:
            if len(monomial) > 1:
                order = self.order(monomial[:-1], mu).plus(self.order(monomial[-1:], mu))
            else:
                order = ONE.plus(monomial[0][0].order(mu), monomial[0][1]) if monomial else ONE
            self._orders[monomial, mu] = order
        return order

    def top(self, poly: Poly, mu: mpq) -> Order:
        """The order of the largest term, when dC is as large as it can be."""
        return max((self.order(monomial, mu) for monomial in poly), key=lambda order: largest(order, mu))

    def leading(self, poly: Poly, mu: mpq) -> Poly:
        top = self.top(poly, mu)
        return Poly({monomial: value for monomial, value in poly.items() if self.order(monomial, mu) == top})

    def size(self, monomial: Monomial) -> Size:
        size = self._sizes.get(monomial)
        if size is None:
            if len(monomial) > 1:
                size = tuple(map(add, self.size(monomial[:-1]), self.size(monomial[-1:])))
            else:
                size = tuple(largest(self.order(monomial, mu), mu) for mu in self.grid)
            self._sizes[monomial] = size
        return size

    def is_positive(self, poly: Poly) -> bool:
        """Whether every term is positive, apart from those that are negligible everywhere."""
        top = [max(column) for column in zip(*map(self.size, poly), strict=True)]
        return bool(poly) and all(
            (value > 0 and all(atom.sign == 1 or power % 2 == 0 for atom, power in monomial))
            or all(map(lt, self.size(monomial), top))
            for monomial, value in poly.items()
        )

    # Identities. A sum that vanishes to 50 digits at generic values of its atoms is identically zero.

    def generic(self) -> Any:
        return 1 + self.context.mpf(self._random.random())

    def real(self, number: Any) -> Any:
        number = mpq(number)
        return self.context.mpf(int(number.numerator)) / int(number.denominator)

    def number(self, poly: Poly) -> Any:
        return self.context.fsum(self._numbers(poly))

    def _numbers(self, poly: Poly) -> list[Any]:
        return [
            self._number(monomial) * int(value.numerator) / int(value.denominator) for monomial, value in poly.items()
        ]

    def _number(self, monomial: Monomial) -> Any:
        number = self._values.get(monomial)
        if number is None:
            if len(monomial) > 1:
                number = self._number(monomial[:-1]) * self._number(monomial[-1:])
            else:
                number = monomial[0][0].number ** self.real(monomial[0][1]) if monomial else self.context.one
            self._values[monomial] = number
        return number

    def is_zero(self, poly: Poly) -> bool:
        if len(poly) < 2:
            return not poly
        numbers = self._numbers(poly)
        return bool(abs(self.context.fsum(numbers)) <= 1e-50 * max(map(abs, numbers)))

    def are_close(self, first: Any, second: Any) -> bool:
        return bool(abs(first - second) <= 1e-50 * abs(second))

    # Back to SymPy

    def vector(self, vertex: int) -> sp.MatrixExpr:
        if vertex in (MU, ONES, SHIFT):
            return {MU: self.classes.mu, ONES: Ones(p), SHIFT: (MEANS[0] + MEANS[1]) / 2}[vertex]
        return vector(f"z{vertex}", p)

    def factors(self, word: Word) -> list[sp.MatrixExpr]:
        return [power(letter.node, exponent(degree)) for letter, degree in word]

    def express(self, poly: Poly) -> sp.Expr:
        return sp.Add(*(rational(value) * self.express_monomial(monomial) for monomial, value in poly.items()))

    def express_monomial(self, monomial: Monomial) -> sp.Expr:
        return sp.Mul(*(atom.node ** exponent(degree) for atom, degree in monomial))


def largest(order: Order, mu: mpq) -> mpq:
    return order.p + order.mu * mu + order.trace + order.square


def within(polys: Iterable[Poly]) -> set[Atom]:
    """The atoms of some polynomials, and those inside them."""
    found: set[Atom] = set()
    waiting = list(polys)
    while waiting:
        for atom in waiting.pop().atoms() - found:
            found.add(atom)
            waiting += atom.inner
    return found
