"""The variable and the monotone maps that give a function of independent factors its law, at given numbers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
import sympy as sp

from ...core.arithmetic import DOUBLES
from ...core.errors import InputError
from ...core.program import Program
from ...symbolic.exact_laws.factors import Factor, INDEX, NoReduction, Scalars
from ...symbolic.exact_laws.tidying import tidy
from ...symbolic.exact_laws.moments import Moments
from ...symbolic.exact_laws.merging import State
from ...symbolic.exact_laws.shapes import EXP, Maps, Shape, exponents, fraction, normal_in, power, symbols_of
from ..enclosure.balls import Balls
from ..evaluate import evaluate
from ..real_arrays import real_array
from .chain import Chain
from .mellin import GammaProduct
from .mixtures import Noncentral, Normal, Parameter, Symmetric
from .single import Single
from .variable import Variable
from .working import Array, Working

MOST_FACTORS = 10_000
_Powers = Mapping[Factor, tuple[sp.Expr, sp.Expr]]


class Builder:
    """`number` gives the value of a fixed scalar."""

    def __init__(self, scalars: Scalars, factors: Sequence[Factor], number: Callable[[sp.Expr], sp.Expr]) -> None:
        self._scalars = scalars
        self._factors, self._number, self._symbols = factors, number, symbols_of(factors)

    def __call__(self, shape: Shape) -> tuple[Variable, Chain]:
        if (z := normal_in(shape.core, self._factors)) is not None:
            variable, maps = self._signed(tidy(shape.core.diff(z)), tidy(shape.core.xreplace({z: 0})), z)
        elif powers := exponents(shape.core, self._factors):
            variable, maps = self._positive(powers)
        else:
            raise _not_a_product()
        steps = (step._replace(weights=tuple(map(self._number, step.weights))) for step in maps + shape.maps)
        return variable, Chain(steps, variable.sign)

    def _fraction(self, expr: sp.Expr) -> Fraction:
        value = self._number(sp.S(expr))
        return Fraction(value.p, value.q) if value.is_Rational else Fraction(real_array(value, str(expr)).item())

    def _single(self, factor: Factor, central: bool = False) -> Single:
        """The logarithm of a ratio, or of half a chi-square."""
        shapes = [self._fraction(degrees / 2) for degrees in factor.degrees]
        shift = Fraction(0) if central else self._fraction(factor.noncentrality / 2)
        return Single(shapes[0], shapes[1] if shapes[1:] else None, max(shift, Fraction(0)))

    def _positive(self, powers: _Powers) -> tuple[Variable, Maps]:
        if len(self._factors) == 1 and (maps := _of_one(*next(iter(powers.items())))):
            return self._single(self._factors[0]), maps
        if all(factor.noncentrality == 0 for factor in self._factors):
            product, offset = self._product(powers)
            return product, (fraction(1, offset), EXP)
        for outer in filter(self._may_be_outer, self._factors):
            rest = [factor for factor in self._factors if factor != outer]
            s, t = powers.get(outer, (0, 0))
            logarithm = s * sp.log(outer.symbol) + (t * sp.log(outer.companion) if t else 0)
            if len(rest) == 1 and rest[0] in powers and (maps := _of_one(rest[0], powers[rest[0]])):
                [inner], (k, other) = rest, powers[rest[0]]
                # The range of the statistic must not move with the outer factor, or the integrand has a corner.
                if other == 0 or outer not in powers:
                    offset = self._parameter(logarithm / (k or 1), outer)
                    shift = self._parameter(inner.noncentrality / 2, outer) if inner.noncentrality != 0 else None
                    return Noncentral(self._single(outer), self._single(inner, central=True), offset, shift), maps
            elif all(factor.noncentrality == 0 for factor in rest) and powers.keys() - {outer}:
                product, constant = self._product({each: powers[each] for each in rest if each in powers})
                if not product.sign:
                    variable = Noncentral(self._single(outer), product, self._parameter(logarithm, outer), None)
                    return variable, (fraction(1, constant), EXP)
        raise NoReduction("its noncentral factors are not a product that one quadrature covers")

    def _may_be_outer(self, factor: Factor) -> bool:
        return factor.count is None and factor.kind != "normal" and not factor.noncentrality.has(*self._symbols)

    def _product(self, powers: _Powers, more: Counter[tuple[Fraction, Fraction]] | None = None) -> tuple[GammaProduct, sp.Expr]:
        """The logarithm of a product of central factors is this variable, plus this number."""
        gammas, twos = more or Counter[tuple[Fraction, Fraction]](), sp.S.Zero
        for factor, pair in powers.items():
            count = 1 if factor.count is None else int(self._fraction(factor.count))
            if count > MOST_FACTORS:
                raise InputError(f"a determinant has {count:,} factors, past the limit of {MOST_FACTORS:,}")
            two, ratios = factor.mellin(*map(self._number, pair))
            twos += two * count
            for shape, weight, sign in ratios:
                first, step, w = map(self._fraction, (shape.subs(INDEX, 1), shape.diff(INDEX), weight))
                for k in range(count):
                    gammas[first + k * step, w] += sign
        if not any(gammas.values()):
            raise NoReduction("it is constant at these values")
        product = GammaProduct(gammas)
        return product, product.centre + twos * sp.log(2)

    def _signed(self, slope: sp.Expr, centre: sp.Expr, z: sp.Symbol) -> tuple[Variable, Maps]:
        """slope z + centre, for a normal z."""
        others = [factor for factor in self._factors if factor.symbol != z]
        scale, rest = slope.as_independent(*self._symbols, as_Add=False)
        powers = exponents(rest, others)
        if powers is None or any(factor.noncentrality.has(z) for factor in others):
            raise _not_a_product()
        if not centre.has(*self._symbols) and all(factor.noncentrality == 0 for factor in others):
            half, square, offset = Fraction(1, 2), None, sp.log(2)
            if not powers:
                square = Single(half)
            elif len(others) == 1 and others[0].kind == "chi2" and self._may_be_outer(others[0]):
                if powers[others[0]][0] == -sp.S.Half:
                    square, offset = Single(half, self._single(others[0]).a), sp.S.Zero
            doubled = {factor: (2 * s, 2 * t) for factor, (s, t) in powers.items()}
            variable, more = (square, 0) if square else self._product(doubled, Counter({(half, Fraction(1)): 1}))
            unit = sp.exp((offset + more) / 2)
            peak = partial(self._peak, unit / (rest * sp.sqrt(2 * sp.pi)), others)
            return Symmetric(variable, peak), (fraction(scale * unit, centre),)
        if len(others) > 1 or not self._may_be_outer(others[0]):
            raise NoReduction("it has a noncentral normal beside more than one other factor")
        mean, deviation = (self._parameter(part, others[0]) for part in (centre / scale, rest))
        return Normal(self._single(others[0]), mean, deviation), (fraction(scale),)

    def _peak(self, expr: sp.Expr, factors: list[Factor], work: Working) -> object:
        moments = Moments(self._scalars)
        mean = moments(State(expr, tuple(factors)))
        if not all(self._number(size) > 0 for size in moments.positive):
            return float("inf")
        return work.number(Fraction(str(evaluate(self._number(mean), {}, digits=work.digits))))

    def _parameter(self, expr: sp.Expr, outer: Factor) -> Parameter:
        return partial(_run, Program([with_numbers(expr, outer.symbol, self._number)], [outer.symbol]), outer.kind)


def with_numbers(expr: sp.Expr, symbol: sp.Symbol, number: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """With numbers for its greatest parts that are free of `symbol`. Those are real, though their parts may not be."""
    if not expr.has(symbol):
        return number(expr)
    if expr.is_Add or expr.is_Mul:
        fixed, rest = expr.as_independent(symbol)
        parts = expr.func.make_args(rest)
        return expr.func(number(fixed), *(with_numbers(part, symbol, number) for part in parts))
    return expr.func(*(with_numbers(arg, symbol, number) for arg in expr.args)) if expr.args else expr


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
        "it is a function of independent factors, but not a monotone one of a product of their powers. "
        "rs.expectation may give its moments, and rs.QuadraticLaw takes a weighted sum of squares"
    )
