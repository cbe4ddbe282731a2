"""Polynomials with rational coefficients in atoms, whose exponents may be negative or fractional."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

if TYPE_CHECKING:
    from .atoms import Atom

Monomial = tuple[tuple["Atom", Any], ...]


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
    def of(atom: "Atom", power: Any = 1) -> "Poly":
        return Poly({((atom, power),) if power else (): mpq(1)})

    @staticmethod
    def product(factors: Iterable["Poly"]) -> "Poly":
        result = Poly.number(1)
        for factor in factors:
            result = result * factor
        return result

    def add(self, other: "Poly", coefficient: Any = 1, factor: Monomial = ()) -> "Poly":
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

    def atoms(self) -> set["Atom"]:
        return {atom for monomial in self for atom, _ in monomial}
