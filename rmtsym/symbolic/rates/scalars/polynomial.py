"""Polynomials with rational coefficients in atoms, whose exponents may be negative or fractional."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from math import prod
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ..region import Order, rational


class Indeterminate(int):
    """An atom: a scalar in which the coefficients are polynomial. It is an integer, so that monomials compare fast."""

    # Whether its order is a lower bound too.
    tight = True
    # 1 or -1, or 0 where it is not known.
    sign = 1
    # Whether terms are grouped by it, since no constant multiple of another atom can stand for it.
    kept_apart = False
    # The labels of the samples whose scatter matrices it depends on. With any, it is random.
    samples: frozenset[int] = frozenset()
    # The polynomials that it is a function of.
    inner: tuple["Poly", ...] = ()
    # Its SymPy expression, and a generic value for it.
    node: sp.Expr
    number: Any

    def order(self, mu: mpq) -> Order:
        """The order, near this exponent of |mu|."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.node)


Monomial = tuple[tuple[Indeterminate, Any], ...]


def times(first: Monomial, second: Monomial) -> Monomial:
    if not first or not second:
        return first or second
    # Factors that do not change are shared, which saves most of the memory.
    factors = list(first)
    for factor in second:
        atom = factor[0]
        i = bisect_left(factors, (atom,))
        if i == len(factors) or factors[i][0] != atom:
            factors.insert(i, factor)
        elif total := factors[i][1] + factor[1]:
            factors[i] = atom, total
        else:
            del factors[i]
    return tuple(factors)


def accumulate(total: dict[Any, mpq], key: Hashable, coefficient: mpq) -> None:
    if value := total.get(key, 0) + coefficient:
        total[key] = value
    else:
        total.pop(key, None)


class Poly(dict[Monomial, mpq]):
    """A sum of monomials. Only `add` changes one in place, and only while it is being built."""

    @staticmethod
    def number(value: Any) -> "Poly":
        return Poly({(): mpq(value)} if value else {})

    @staticmethod
    def of(atom: Indeterminate, power: Any = 1) -> "Poly":
        return Poly({((atom, power),) if power else (): mpq(1)})

    @staticmethod
    def product(factors: Iterable["Poly"]) -> "Poly":
        return prod(factors, start=Poly.number(1))

    def add(self, other: "Poly", coefficient: Any = 1, factor: Monomial = ()) -> "Poly":
        """Adds `coefficient` times the monomial `factor` times the other."""
        if not (self or factor) and coefficient == 1:
            self.update(other)
            return self
        # This is the engine's innermost loop, so `accumulate` is written out.
        for monomial, value in other.items():
            key = times(monomial, factor) if factor else monomial
            if total := self.get(key, 0) + coefficient * value:
                self[key] = total
            else:
                self.pop(key, None)
        return self

    def scaled(self, coefficient: Any, factor: Monomial = ()) -> "Poly":
        return Poly().add(self, coefficient, factor)

    def __add__(self, other: "Poly") -> "Poly":
        return Poly(self).add(other)

    def __sub__(self, other: "Poly") -> "Poly":
        return Poly(self).add(other, -1)

    def __mul__(self, other: "Poly") -> "Poly":
        result = Poly()
        for monomial, coefficient in other.items():
            result.add(self, coefficient, monomial)
        return result

    def __pow__(self, power: int) -> "Poly":
        return Poly.product([self] * power)

    @property
    def key(self) -> Hashable:
        return frozenset(self.items())

    def atoms(self) -> set[Indeterminate]:
        return {atom for monomial in self for atom, _ in monomial}

    def samples(self) -> frozenset[int]:
        return frozenset().union(*(atom.samples for atom in self.atoms()))

    def where(self, keep: Callable[[Monomial], object]) -> "Poly":
        return Poly({monomial: value for monomial, value in self.items() if keep(monomial)})

    def coefficients(self, is_variable: Callable[[Indeterminate], object]) -> dict[Monomial, "Poly"]:
        """The coefficient of each product of the atoms that count as variables."""
        found = defaultdict[Monomial, Poly](Poly)
        for monomial, value in self.items():
            variables = tuple(factor for factor in monomial if is_variable(factor[0]))
            found[variables][tuple(factor for factor in monomial if factor not in variables)] = value
        return found


def nested_atoms(polys: Iterable[Poly]) -> set[Indeterminate]:
    """The atoms of some polynomials, and those inside them."""
    found: set[Indeterminate] = set()
    waiting = list(polys)
    while waiting:
        for atom in waiting.pop().atoms() - found:
            found.add(atom)
            waiting += atom.inner
    return found


def express(poly: Poly) -> sp.Expr:
    """The polynomial in SymPy."""
    return sp.Add(*(rational(value) * express_monomial(monomial) for monomial, value in poly.items()))


def express_monomial(monomial: Monomial) -> sp.Expr:
    return sp.Mul(*(atom.node ** rational(degree) for atom, degree in monomial))
