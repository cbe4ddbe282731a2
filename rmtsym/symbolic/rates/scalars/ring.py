"""The ring of coefficients of one expansion: it makes each atom once, and knows the order of each monomial."""

import random
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from itertools import count
from operator import add, lt
from typing import Any, TypeVar

import sympy as sp
from gmpy2 import mpq

from ....core.classes import MEANS, Classes, SampleSize, p
from ....core.errors import NotComputable
from ....core.matrices import Ones
from ..region import HALF, INF, LARGEST_MEAN, ORDER_ONE, Order, to_mpq
from ..vertices import MU, ONES, SHIFT
from .functions import CONTEXT, to_mpf
from .polynomial import Indeterminate, Monomial, Poly

Made = TypeVar("Made")
# Upper bounds on an exponent of p: one at each exponent of |mu| in the ring's grid, with dC as large as it can be.
Bound = tuple[mpq, ...]

FIRST_GRID = (-INF, mpq(0), HALF, LARGEST_MEAN)
_MOST_WORK = 3_000_000
_serial = count(1)
_MIDDLE = (MEANS[0] + MEANS[1]) / 2


class TooLarge(NotComputable):
    """The expansion would take more than some seconds."""


class RingAtom(Indeterminate):
    """An atom that belongs to a ring."""

    ring: "Ring"

    def classify(self) -> None:
        """Sets the sign and the other attributes that follow from those given."""

    @cached_property
    def number(self) -> Any:
        return self.ring.generic()


class Scalar(RingAtom):
    """An atom whose order is the same for all classes: p, a sample size, or a constant."""

    fixed_order = ORDER_ONE

    def order(self, mu: mpq) -> Order:
        return self.fixed_order


class Ring:
    """`grid` holds every exponent of |mu| at which an order may change slope, and ends where the expansion does."""

    def __init__(self, classes: Classes, grid: tuple[mpq, ...]) -> None:
        self.classes, self.grid = classes, grid
        # The nodes of the grid at which an order does change slope.
        self.kinks: set[mpq] = set()
        # The named constants that are judged whole: 1 for one that is known to be positive, or else 0.
        self.signs: dict[sp.Expr, int] = {}
        self.work = 0
        self._made: dict[object, Any] = {}
        self.order, self.bound, self._number = cache(self._order), cache(self._bound), cache(self._number_of)
        self._random = random.Random(0)
        self.p = self.symbol(p)

    def cached(self, key: Any, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def count_work(self, products: int) -> None:
        self.work += products
        if self.work > _MOST_WORK:
            raise TooLarge("the expression is too large: its expansion takes more than a few million products")

    def atom(self, kind: type[RingAtom], key: Hashable, **attributes: Any) -> RingAtom:
        """The one atom of this kind and key."""
        atom = self._made.get((kind, key))
        if atom is None:
            atom = kind(next(_serial))
            vars(atom).update(attributes, ring=self)
            atom.classify()
            self._made[kind, key] = atom
        return atom

    def symbol(self, node: sp.Symbol) -> RingAtom:
        """p, a sample size, or a constant."""
        if (Scalar, node) in self._made:
            return self._made[Scalar, node]
        growth = to_mpq(node.growth) if isinstance(node, SampleSize) else mpq(node == p)
        number = self.generic() * (20 if isinstance(node, SampleSize) else 1)
        sign = int(bool(node.is_positive))
        return self.atom(Scalar, node, node=node, fixed_order=Order(p=growth), number=number, sign=sign)

    def vector(self, vertex: int) -> sp.MatrixExpr:
        """A fixed vector, in SymPy."""
        return {MU: self.classes.mu, ONES: Ones(p), SHIFT: _MIDDLE}[vertex]

    def constant(self, node: sp.Expr, number: Any = None, order: Order = ORDER_ONE, inner: Poly | None = None) -> Poly:
        """A number, or the value of a function of the polynomial `inner`."""
        if node.is_Rational:
            return Poly.number(to_mpq(node))
        if node.is_number:
            number = CONTEXT.mpf(str(node.evalf(CONTEXT.dps)))
        samples = (inner or Poly()).samples()
        number = self.generic() if number is None else number
        sign = int(bool(node.is_positive))
        return Poly.of(self.atom(Scalar, node, node=node, fixed_order=order, number=number, sign=sign, samples=samples))

    def big_o(self, key: Hashable, node: sp.Expr, growth: mpq, tight: bool) -> Poly:
        """An unknown factor that is O(p**growth). If `tight`, it is positive and of exactly that order."""
        attributes = {"fixed_order": Order(p=growth), "tight": tight, "sign": int(tight), "kept_apart": True}
        return Poly.of(self.atom(Scalar, ("big O", key, growth), node=node, **attributes))

    # Orders. Which term of a sum leads depends on `mu`, the exponent of |mu|.

    def _order(self, monomial: Monomial, mu: mpq) -> Order:
        if len(monomial) > 1:
            return self.order(monomial[:-1], mu).plus(self.order(monomial[-1:], mu))
        return ORDER_ONE.plus(monomial[0][0].order(mu), monomial[0][1]) if monomial else ORDER_ONE

    def top(self, poly: Poly, mu: mpq) -> Order:
        """The order of the largest term, when dC is as large as it can be."""
        return max((self.order(monomial, mu) for monomial in poly), key=lambda order: order.at_largest_dC(mu))

    def leading(self, poly: Poly, mu: mpq) -> Poly:
        top = self.top(poly, mu)
        return poly.where(lambda monomial: self.order(monomial, mu) == top)

    def _bound(self, monomial: Monomial) -> Bound:
        if len(monomial) > 1:
            return tuple(map(add, self.bound(monomial[:-1]), self.bound(monomial[-1:])))
        return tuple(self.order(monomial, mu).at_largest_dC(mu) for mu in self.grid)

    def is_positive(self, poly: Poly) -> bool:
        """Whether every term is positive, apart from those that are negligible everywhere."""
        top = bound_of_sum(*map(self.bound, poly)) or ()
        return bool(poly) and all(
            (value > 0 and all(atom.sign == 1 or power % 2 == 0 for atom, power in monomial))
            or all(map(lt, self.bound(monomial), top))
            for monomial, value in poly.items()
        )

    # Identities. A sum that vanishes to 50 digits at generic (random) values of its atoms is identically zero.

    def generic(self) -> Any:
        return 1 + CONTEXT.mpf(self._random.random())

    def number(self, poly: Poly) -> Any:
        return CONTEXT.fsum(self._numbers(poly))

    def _numbers(self, poly: Poly) -> list[Any]:
        return [self._number(key) * int(value.numerator) / int(value.denominator) for key, value in poly.items()]

    def _number_of(self, monomial: Monomial) -> Any:
        if len(monomial) > 1:
            return self._number(monomial[:-1]) * self._number(monomial[-1:])
        return monomial[0][0].number ** to_mpf(monomial[0][1]) if monomial else CONTEXT.one

    def is_zero(self, poly: Poly) -> bool:
        if len(poly) < 2:
            return not poly
        numbers = self._numbers(poly)
        return bool(abs(CONTEXT.fsum(numbers)) <= 1e-50 * max(map(abs, numbers)))


def bound_of_sum(*bounds: Bound | None) -> Bound | None:
    """None is the bound of zero."""
    known = [bound for bound in bounds if bound is not None]
    return tuple(map(max, *known)) if len(known) > 1 else known[0] if known else None


def bound_of_product(first: Bound | None, second: Bound | None, power: int = 1) -> Bound | None:
    """Of the first times a power of the second."""
    if first is None or second is None:
        return None
    return tuple([a + power * b for a, b in zip(first, second, strict=True)])
