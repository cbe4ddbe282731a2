"""Exact moments of functions of independent factors, from their Mellin transforms."""

from functools import cache

import sympy as sp

from ...core.polygamma import ComplexMultiPolygamma, MultiPolygamma
from .factors import INDEX, Factor, GammaRatio, NoReduction, Scalars
from .merging import Merger, State
from .shapes import symbols_of
from .tidying import powers, tidy

_MOST_TERMS = 2000
# The most factors of a product that are written out.
_WRITTEN_OUT = 12


class Moments:
    """Means of functions of the factors in `scalars`. They exist just if the sizes in `positive` are so."""

    def __init__(self, scalars: Scalars) -> None:
        self._scalars, self._merger = scalars, Merger(scalars)
        self.positive: set[sp.Expr] = set()
        self._over = cache(self._over_factors)

    def __call__(self, state: State) -> sp.Expr:
        state = self._merger(self._merger.moved(state, {}))
        for z in (factor.symbol for factor in state.single("normal")):
            if not all(part.is_polynomial(z) for part in state.everything):
                # A normal is the root of a chi-square, with a fair sign.
                root = sp.sqrt(self._scalars.add("chi2", sp.S.One))
                return tidy(sum(self(self._merger.moved(state, {z: sign * root})) for sign in (1, -1)) / 2)
        return tidy(self._over(state.expr, state.factors))

    def _over_factors(self, expr: sp.Expr, factors: tuple[Factor, ...]) -> sp.Expr:
        """Term by term, so that a term whose mean does not exist is seen even where it would cancel."""
        if not factors:
            return expr
        factor = next(own for own in factors if not any(each.noncentrality.has(*own.symbols) for each in factors))
        others = tuple(other for other in factors if other != factor)
        x, y, logs = factor.symbol, sp.Dummy(positive=True), (sp.Dummy(), sp.Dummy())
        expr = expr.xreplace({factor.companion: y}) if factor.companion else expr
        expr = expr.xreplace(dict(zip((sp.log(x), sp.log(y)), logs, strict=True)))
        total = []
        for term in _terms(expr, (x, y, *logs)):
            scale, rest = term.as_independent(x, y, *logs, as_Add=False)
            found = powers(rest)
            a, b, j, k = (found.pop(base, sp.S.Zero) for base in (x, y, *logs))
            is_random = sp.Tuple(a, b).has(x, y, *logs, *symbols_of(others))
            if found.keys() - {1} or is_random or not all(m.is_Integer and m >= 0 for m in (j, k)):
                raise _no_closed_form()
            if factor.kind != "normal" and factor.noncentrality == 0:
                total.append(_central(factor, (a, b), (j, k), self.positive) * self._over(scale, others))
            elif not (a.is_Integer and a >= 0 and b == j == k == 0):
                raise _no_closed_form()
            elif factor.kind == "normal":
                total.append((0 if a % 2 else sp.factorial2(a - 1)) * self._over(scale, others))
            else:
                total += [self._over(tidy(scale * part), others) for part in _noncentral(factor, int(a), self.positive)]
        return sp.Add(*total)


def condition(size: sp.Expr) -> sp.Basic:
    """That `size` is positive, written as n > p - 1 is."""
    constant, rest = sp.primitive(sp.expand(size))[1].as_coeff_Add() if size.free_symbols else (size, sp.S.Zero)
    right, left = sp.sift(sp.Add.make_args(rest), lambda term: term.could_extract_minus_sign(), binary=True)
    return sp.Add(*left) > -sp.Add(*right) - constant


def _no_closed_form() -> NoReduction:
    return NoReduction("it has no closed form in Gamma functions, though rs.exact_law may give it as a number")


def _terms(expr: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> list[sp.Expr]:
    """Multiplied out only as far as it holds `symbols`."""
    if expr.is_Add and expr.has(*symbols):
        return [term for arg in expr.args for term in _terms(arg, symbols)]
    is_power = expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer and expr.exp > 0
    if not (expr.is_Mul or is_power) or not expr.has(*symbols):
        return [expr]
    found = [sp.S.One]
    for part in [expr.base] * int(expr.exp) if is_power else expr.args:
        found = sp.Add.make_args(sp.Add(*(old * new for new in _terms(part, symbols) for old in found)))
        if len(found) > _MOST_TERMS:
            raise NoReduction(f"it has more than {_MOST_TERMS:,} terms")
    return list(found)


def _noncentral(factor: Factor, k: int, positive: set[sp.Expr]) -> list[sp.Expr]:
    """The terms of the mean of a whole power, which is a Laguerre polynomial in the noncentrality."""
    a, shift, scale = factor.degrees[0] / 2, factor.noncentrality / 2, sp.S(2) ** k
    if factor.kind == "ratio":
        positive.add(factor.degrees[1] / 2 - k)
        scale = _rising(factor.degrees[1] / 2, sp.S(-k))
    return [scale * sp.binomial(k, j) * shift**j * _rising(a + j, sp.S(k - j)) for j in range(k + 1)]


def _central(factor: Factor, at: tuple[sp.Expr, sp.Expr], orders: tuple[int, int], positive: set[sp.Expr]) -> sp.Expr:
    """The Mellin transform, and its derivatives for the powers of the logarithms."""
    count, variables = factor.count, (sp.Dummy(), sp.Dummy())
    two, ratios = factor.mellin(*at)
    for shape, shift, sign in ratios:
        if sign > 0 and not shift.is_nonnegative:
            positive.update((shape + shift).subs(INDEX, end) for end in {1, count or 1})
    value = 2 ** (two * (1 if count is None else count)) * sp.Mul(*(_product(ratio, count) for ratio in ratios))
    two, ratios = factor.mellin(*variables)
    polynomial = sp.S.One
    for variable, order in zip(variables, orders, strict=True):
        for _ in range(order):
            slope = two.diff(variable) * sp.log(2) * (1 if count is None else count)
            slope += sum(sign * shift.diff(variable) * _digammas(shape + shift, count) for shape, shift, sign in ratios)
            polynomial = polynomial.diff(variable) + polynomial * slope
    return value * polynomial.xreplace(dict(zip(variables, at, strict=True)))


def _digammas(argument: sp.Expr, count: sp.Expr | None) -> sp.Expr:
    if count is None:
        return sp.polygamma(0, argument, evaluate=False)
    if (step := sp.expand(argument.diff(INDEX))) == 0:
        return count * _digammas(argument, None)
    if step in (-1, -sp.S.Half):
        return (ComplexMultiPolygamma if step == -1 else MultiPolygamma)(0, argument.subs(INDEX, 1), count)
    return sp.Sum(sp.polygamma(0, argument), (INDEX, 1, count))


def _rising(a: sp.Expr, k: sp.Expr) -> sp.Expr:
    """Gamma(a + k)/Gamma(a)."""
    if k.is_Integer and abs(k) <= _WRITTEN_OUT:
        return sp.Mul(*(a + j for j in range(k)), *(1 / (a - j) for j in range(1, 1 - k)))
    if k.could_extract_minus_sign():
        return 1 / _rising(a + k, -k)
    return sp.rf(sp.expand(a), k, evaluate=False)


def _product(ratio: GammaRatio, count: sp.Expr | None) -> sp.Expr:
    """Over the index. The shapes are in arithmetic progression, so a whole shift gives falling factorials."""
    shape, shift, sign = ratio
    step = sp.expand(shape.diff(INDEX))
    if count is None or step == 0:
        return _rising(shape, shift) ** (sign * (1 if count is None else count))
    if count.is_Integer and count <= _WRITTEN_OUT:
        return sp.Mul(*(_rising(shape.subs(INDEX, i + 1), shift) for i in range(count))) ** sign
    top, step = (shape.subs(INDEX, count), step) if step.is_positive else (shape.subs(INDEX, 1), -step)
    if shift.is_Integer and abs(shift) <= _WRITTEN_OUT:
        falling = [
            step**count * _rising((top + j) / step + 1 - count, count) for j in range(min(shift, 0), max(shift, 0))
        ]
        return sp.Mul(*falling) ** (sign * sp.sign(shift))
    if (steps := shift / step).is_Integer and abs(steps) <= _WRITTEN_OUT:
        # The product telescopes.
        ends = [_rising(top + (j + 1 - count) * step, count * step) for j in range(min(steps, 0), max(steps, 0))]
        return sp.Mul(*ends) ** (sign * sp.sign(steps))
    return sp.Product(sp.rf(sp.expand(shape), shift, evaluate=False), (INDEX, 1, count)) ** sign
