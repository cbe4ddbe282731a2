"""The variable and the monotone maps that give a function of independent factors its law, at given numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError
from ...core.program import Program
from ...symbolic.exact_laws.factors import INDEX, Factor, NoReduction, Scalars
from ...symbolic.exact_laws.merging import State
from ...symbolic.exact_laws.moments import Moments
from ...symbolic.exact_laws.shapes import (
    EXP,
    Exponents,
    Maps,
    Shape,
    exponents,
    fraction,
    modulated,
    normal_in,
    power,
    symbols_of,
)
from ...symbolic.exact_laws.tidying import tidy
from ..enclosure.balls import Balls
from ..evaluate import evaluate
from ..real_arrays import real_array
from .chain import Chain
from .mellin import GammaProduct
from .mixtures import Noncentral, Parameter, Shifted, Symmetric
from .single import Single
from .variable import Variable
from .working import Array, Working

_MOST_FACTORS = 10_000


class Builder:
    """`number` gives the value of a fixed scalar, and is told if that is a noncentrality."""

    def __init__(self, scalars: Scalars, factors: Sequence[Factor], number: Callable[..., sp.Expr]) -> None:
        self._scalars = scalars
        self._factors, self._number, self._symbols = factors, number, symbols_of(factors)

    def __call__(self, shape: Shape) -> tuple[Variable, Chain]:
        if (z := normal_in(shape.core, self._factors)) is not None:
            variable, maps = self._signed(tidy(shape.core.diff(z)), tidy(shape.core.xreplace({z: 0})), z)
        else:
            variable, maps = self._positive(shape.core)
        steps = (step._replace(weights=tuple(map(self._number, step.weights))) for step in maps + shape.maps)
        return variable, Chain(steps, variable.sign)

    def _fraction(self, expr: sp.Expr, is_shift: bool = False) -> Fraction:
        value = self._number(sp.S(expr), is_shift)
        return Fraction(value.p, value.q) if value.is_Rational else Fraction(real_array(value, str(expr)).item())

    def _single(self, factor: Factor, central: bool = False) -> Single:
        """The logarithm of a ratio, or of half a chi-square."""
        shapes = [self._fraction(degrees / 2) for degrees in factor.degrees]
        shift = Fraction(0) if central else self._fraction(factor.noncentrality, is_shift=True) / 2
        return Single(shapes[0], shapes[1] if shapes[1:] else None, max(shift, Fraction(0)))

    def _positive(self, core: sp.Expr) -> tuple[Variable, Maps]:
        if powers := exponents(core, self._factors):
            if len(self._factors) == 1 and (maps := _of_one(*next(iter(powers.items())))):
                return self._single(self._factors[0]), maps
            if _are_central(self._factors):
                product, constant = self._product(powers)
                return product, (fraction(1, constant), EXP)
        for outer, weight, powers in self._given_one(core, self._factors):
            rest = [factor for factor in self._factors if factor != outer]
            if len(rest) == 1 and powers and (maps := _of_one(rest[0], powers[rest[0]])):
                [inner], (k, other) = rest, powers[rest[0]]
                # The range of the statistic must not move with the outer factor, or the integrand has a corner.
                if other == 0 or weight == 1:
                    offset = self._parameter(sp.expand_log(sp.log(weight)) / (k or 1), outer)
                    shift = self._parameter(inner.noncentrality / 2, outer) if inner.noncentrality != 0 else None
                    return Noncentral(self._single(outer), self._single(inner, central=True), offset, shift), maps
            elif powers and _are_central(rest):
                product, constant = self._product(powers)
                if not product.sign:
                    offset = self._parameter(sp.expand_log(sp.log(weight)), outer)
                    return Noncentral(self._single(outer), product, offset, None), (fraction(1, constant), EXP)
        raise _not_a_product()

    def _given_one(self, expr: sp.Expr, factors: Sequence[Factor]) -> Iterator[tuple[Factor, sp.Expr, Exponents]]:
        """The readings of `modulated` in which the one factor has a law of its own, and its function is positive."""
        for outer, weight, powers in modulated(expr, factors):
            is_free = not outer.noncentrality.has(*self._symbols)
            if is_free and _with_numbers(weight, outer.symbol, self._number).is_positive:
                yield outer, weight, powers

    def _product(
        self, powers: Exponents, more: Counter[tuple[Fraction, Fraction]] | None = None
    ) -> tuple[GammaProduct, sp.Expr]:
        """The logarithm of a product of central factors is this variable, plus this number."""
        gammas, twos = more or Counter[tuple[Fraction, Fraction]](), sp.S.Zero
        for factor, pair in powers.items():
            count = 1 if factor.count is None else int(self._fraction(factor.count))
            if count > _MOST_FACTORS:
                raise InputError(f"a determinant has {count:,} factors, past the limit of {_MOST_FACTORS:,}")
            two, ratios = factor.mellin(*map(self._number, pair))
            twos += two * count
            for shape, weight, sign in ratios:
                first, step, w = map(self._fraction, (shape.subs(INDEX, 1), shape.diff(INDEX), weight))
                for k in range(count):
                    gammas[first + k * step, w] += sign * bool(w)
        if not any(gammas.values()):
            raise NoReduction("it is constant at these values")
        product = GammaProduct(gammas)
        return product, product.centre + twos * sp.log(2)

    def _signed(self, slope: sp.Expr, centre: sp.Expr, z: sp.Symbol) -> tuple[Variable, Maps]:
        """slope z + centre, for a normal z."""
        others = [factor for factor in self._factors if factor.symbol != z]
        scale, slope = slope.as_independent(*self._symbols, as_Add=False)
        powers = exponents(slope, others)
        if powers is not None and _are_central(others) and not centre.has(*self._symbols):
            variable, unit = self._symmetric(slope, powers)
            return variable, (fraction(scale * unit, centre),)
        for outer, weight, powers in self._given_one(slope, others):
            rest = [factor for factor in others if factor != outer]
            if _are_central(rest) and not centre.has(*symbols_of(rest)):
                variable, unit = self._symmetric(slope / weight, powers)
                parameters = (self._parameter(part, outer) for part in (centre / scale, weight * unit))
                return Shifted(self._single(outer), variable, *parameters), (fraction(scale),)
        raise _not_a_product()

    def _symmetric(self, slope: sp.Expr, powers: Exponents) -> tuple[Variable, sp.Expr]:
        """A normal times this product of central factors is this variable times this number."""
        half, offset = Fraction(1, 2), sp.log(2)
        square: Variable
        if not powers:
            square = Single(half)
        elif [(factor.kind, factor.count, s) for factor, (s, _) in powers.items()] == [("chi2", None, -sp.S.Half)]:
            square, offset = Single(half, self._single(next(iter(powers))).a), sp.S.Zero
        else:
            doubled = {factor: (2 * s, 2 * t) for factor, (s, t) in powers.items()}
            square, more = self._product(doubled, Counter({(half, Fraction(1)): 1}))
            offset += more
        unit = sp.exp(offset / 2)
        return Symmetric(square, partial(self._peak, unit / (slope * sp.sqrt(2 * sp.pi)), list(powers))), unit

    def _peak(self, expr: sp.Expr, factors: list[Factor], work: Working) -> object:
        moments = Moments(self._scalars)
        mean = moments(State(expr, tuple(factors)))
        if not all(self._number(size) > 0 for size in moments.positive):
            return float("inf")
        return work.number(Fraction(str(evaluate(self._number(mean), {}, digits=work.digits))))

    def _parameter(self, expr: sp.Expr, outer: Factor) -> Parameter:
        return partial(_run, Program([_with_numbers(expr, outer.symbol, self._number)], [outer.symbol]), outer.kind)


def _with_numbers(expr: sp.Expr, symbol: sp.Symbol, number: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """With numbers for its greatest parts that are free of `symbol`. Those are real, though their parts may not be."""
    if not expr.has(symbol):
        return number(expr)
    if expr.is_Add or expr.is_Mul:
        fixed, rest = expr.as_independent(symbol)
        parts = expr.func.make_args(rest)
        return expr.func(number(fixed), *(_with_numbers(part, symbol, number) for part in parts))
    return expr.func(*(_with_numbers(arg, symbol, number) for arg in expr.args)) if expr.args else expr


def _are_central(factors: Sequence[Factor]) -> bool:
    return all(factor.noncentrality == 0 for factor in factors)


def _run(program: Program, kind: str, u: Array, work: Working) -> Array:
    x = np.exp(u) * (2 if kind == "chi2" else 1)
    return program(DOUBLES if work.is_doubles else Balls(work.digits + 20), x)[0] + 0 * u


def _of_one(factor: Factor, pair: tuple[sp.Expr, sp.Expr]) -> Maps:
    """The maps from the variable of a single factor to this product of its powers, if that is monotone."""
    s, t = pair
    if factor.count is not None:
        return ()
    if t == 0:
        return EXP, fraction(2 if factor.kind == "chi2" else 1), *power(s)
    if s == 0:
        return EXP, fraction(1, 1), *power(t)
    return (EXP, fraction(1, 0, 1, 1), *power(s)) if sp.cancel(s + t) == 0 else ()


def _not_a_product() -> NoReduction:
    return NoReduction(
        "it is a function of independent factors, but not a monotone one of their product, even given one of them. "
        "Without values, rs.exact_law shows that function, and rs.expectation may give its moments"
    )
