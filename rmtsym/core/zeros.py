"""Every zero of a smooth formula in one variable, found in interval arithmetic, so that none hides in a grid.

A formula keeps its sign on an interval if its range does, or each of its factors does, or its slope does and its two
ends agree. The last rule settles (1 + t) log(1 + t) - t near 0, where any range cancels. Elsewhere the interval is cut.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from .intervals import sign_over

_ORDER = 4  # of the highest derivative that is tried, beyond those of a polynomial
_MAX_PARTS = 400  # of a formula that is factored or differentiated
_MAX_POWER = 30  # that is multiplied out
_MAX_CUTS = 3000
_BITS = (128, 1200, 6000)


class Unresolved(Exception):
    """Nothing could be shown next to `place`."""

    def __init__(self, place: float) -> None:
        self.place = place


class Undefined(Unresolved):
    """The formula is not real and finite next to `place`."""


class Zero(NamedTuple):
    """`factor` vanishes strictly between two doubles that are neighbours, or nearly."""

    lower: float
    upper: float
    factor: sp.Expr


@dataclass
class Search:
    """For formulas in a positive `variable`. Their other symbols have the values `constants`.

    A search that is not `strict` counts poles as zeros, and also any place that doubles cannot narrow down further.
    """

    variable: sp.Symbol
    constants: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    strict: bool = True
    most_cuts: int = _MAX_CUTS
    _cuts: int = 0

    def signs(self, expr: sp.Expr, lower: float, upper: float) -> list[tuple[int, float]]:
        """The sign of a smooth formula between each two of its zeros, with a place at which it has it."""
        parts = between(self.zeros(expr, lower, upper), lower, upper)
        # Of a wide interval, the part next to 1 is the one that a reader would look at.
        places = (inside(max(a, min(b, 1) / 2), min(b, max(a, 1) * 2)) for a, b, _ in parts)
        return [(self.sign_at(expr, place), place) for place in places]

    def zeros(self, expr: sp.Expr, lower: float, upper: float) -> list[Zero]:
        """Those of a smooth formula, which is first shown to be real and finite. One that is 0 throughout has none."""
        expr = _prepared(expr)
        for part in dict.fromkeys(sp.postorder_traversal(expr)) if self.strict else ():
            whole = part.is_Pow and part.exp.is_Integer
            if part.has(self.variable) and (isinstance(part, sp.log) or (part.is_Pow and not (whole and part.exp > 0))):
                zeros, place = self._zeros(part.args[0], lower, upper), inside(lower, upper)
                if zeros or self.sign_at(part.args[0], place) not in ((-1, 1) if whole else (1,)):
                    raise Undefined(zeros[0].lower if zeros else place)
        return self._zeros(expr, lower, upper)

    def sign_at(self, expr: sp.Expr, place: float) -> int:
        product = 1
        for base, power in _factors(_prepared(expr)):
            if (sign := self._at(base, place)) is None:
                raise Unresolved(place)
            product *= sign**power
        return product

    def _zeros(self, expr: sp.Expr, lower: float, upper: float) -> list[Zero]:
        if self._over(expr, lower, upper) is not None:
            return []
        return sorted(
            (zero for base, _ in _factors(expr) for zero in self._isolate(expr, base, lower, upper)),
            key=lambda zero: zero[:2],
        )

    def _isolate(self, expr: sp.Expr, factor: sp.Expr, lower: float, upper: float) -> Iterator[Zero]:
        """The zeros of a `factor` of `expr`. It is multiplied out, so the range of the whole may be the tighter."""
        if self._over(factor, lower, upper) is not None or self._over(expr, lower, upper):
            return
        if factor.is_Pow:
            yield from self._zeros(factor.base, lower, upper)
            return
        ends = self._at(factor, lower), self._at(factor, upper)
        if None not in ends and self._is_monotone(factor, lower, upper, _ORDER):
            if {1, -1} == set(ends):
                yield self._bisect(factor, lower, upper, ends[0])
            return
        middle, self._cuts = inside(lower, upper), self._cuts + 1
        if not self.strict and upper - lower < 8 * math.ulp(upper):
            yield Zero(lower, upper, factor)
            return
        if self._cuts > self.most_cuts or not lower < middle < upper or not self._at(factor, middle):
            raise Unresolved(middle)
        yield from self._isolate(expr, factor, lower, middle)
        yield from self._isolate(expr, factor, middle, upper)

    def _bisect(self, factor: sp.Expr, lower: float, upper: float, first: int | None) -> Zero:
        while lower < (middle := inside(lower, upper)) < upper:
            sign = self._at(factor, middle)
            if not sign:
                return Zero(math.nextafter(middle, 0), math.nextafter(middle, math.inf), factor)
            lower, upper = (middle, upper) if sign == first else (lower, middle)
        return Zero(lower, upper, factor)

    def _is_monotone(self, expr: sp.Expr, lower: float, upper: float, order: int) -> bool:
        slope = _slope(expr, self.variable) if order else None
        left = order if expr.is_polynomial(self.variable) else order - 1
        return slope is not None and (
            self._over(slope, lower, upper) is not None
            or all(self._keeps_sign(base, lower, upper, left) for base, _ in _factors(slope))
        )

    def _keeps_sign(self, factor: sp.Expr, lower: float, upper: float, order: int) -> bool:
        if self._over(factor, lower, upper) is not None:
            return True
        first = self._at(factor, lower)
        return bool(first) and first == self._at(factor, upper) and self._is_monotone(factor, lower, upper, order)

    def _over(self, expr: sp.Expr, lower: float, upper: float, bits: int = _BITS[0]) -> int | None:
        if isinstance(expr, sp.exp | sp.erfc):
            return 1
        ranges = {symbol: (value, value) for symbol, value in self.constants.items()}
        return sign_over(expr, {self.variable: (lower, upper), **ranges}, bits)

    def _at(self, expr: sp.Expr, place: float) -> int | None:
        return next((sign for bits in _BITS if (sign := self._over(expr, place, place, bits)) is not None), None)


def between(zeros: list[Zero], lower: float, upper: float) -> Iterator[tuple[float, float, Zero | None]]:
    """The intervals that `zeros` leave, each with the zero at which it starts."""
    for before, after in pairwise([None, *sorted(zeros, key=lambda zero: zero[:2]), None]):
        start, end = before.upper if before else lower, after.lower if after else upper
        if start < end:
            yield start, end, before


def inside(lower: float, upper: float) -> float:
    """Off the centre, so that it does not land on a round number."""
    return lower**0.5137 * upper**0.4863 if upper > 2 * lower else lower + (upper - lower) * 0.4863


@lru_cache(maxsize=1024)
def _prepared(expr: sp.Expr) -> sp.Expr:
    """With tanh, erf and log(a + exp(x)) in terms of their distance from 1 or from x, which far out no precision would
    tell from 0."""

    def rises(x: sp.Expr) -> bool:
        return any(x.diff(symbol).is_positive for symbol in x.free_symbols)

    def softened(argument: sp.Expr) -> sp.Expr:
        rising = [term for term in sp.Add.make_args(argument) if isinstance(term, sp.exp) and rises(term.exp)]
        return rising[0].exp + sp.log(1 + (argument - rising[0]) / rising[0]) if rising else sp.log(argument)

    expr = expr.replace(sp.log, softened)
    expr = expr.replace(sp.tanh, lambda x: 2 / (1 + sp.exp(-2 * x)) - 1)
    return expr.replace(sp.erf, lambda x: 1 - sp.erfc(x, evaluate=False))


@lru_cache(maxsize=1024)
def _slope(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    return expr.diff(variable) if _is_short(expr) else None


@lru_cache(maxsize=1024)
def _factors(expr: sp.Expr) -> list[tuple[sp.Expr, int]]:
    """The factors above and below the line, each with its multiplicity, as polynomials in the functions they hold."""
    masks: dict[sp.Expr, sp.Dummy] = {}
    powers = [_as_power(part) for part in expr.atoms(sp.exp, sp.Pow, sp.Symbol)]

    def masked(part: sp.Expr) -> sp.Expr:
        if part.is_Rational:
            return part
        if part.is_Add or part.is_Mul:
            return part.func(*map(masked, part.args))
        base, power = _as_power(part)
        # The roots of t, or exp(t) and exp(2 t), are whole powers of one unknown.
        alike = [power, *(other for same, other in powers if same == base)]
        # gcd_list stops at the first 1, which is wrong for fractions.
        unit = abs(reduce(sp.gcd, alike)) * (-1 if isinstance(part, sp.exp) and max(alike) < 0 else 1)
        if not base.is_Add and abs(power / unit) < _MAX_POWER:
            return masks.setdefault(base**unit, sp.Dummy()) ** (power / unit)
        if base.is_Add and abs(power) < _MAX_POWER and (whole := power.p // power.q):
            return masked(base) ** whole * masked(base ** (power - whole))
        return masks.setdefault(part, sp.Dummy())

    factored = sp.factor(masked(expr)) if _is_short(expr) else masked(expr)
    back = {mask: part for part, mask in masks.items()}
    factors = (factor.as_base_exp() if factor.is_Pow else (factor, 1) for factor in sp.Mul.make_args(factored))
    return [(base.xreplace(back), abs(int(power))) for base, power in factors]


def _as_power(expr: sp.Expr) -> tuple[sp.Expr, sp.Rational]:
    base, exponent = expr.as_base_exp()
    power, rest = exponent.as_coeff_Mul()
    return base**rest, power


def _is_short(expr: sp.Expr) -> bool:
    return sum(1 for _ in sp.preorder_traversal(expr)) <= _MAX_PARTS
