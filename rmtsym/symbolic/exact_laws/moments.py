"""Exact moments of functions of independent factors, from their Mellin transforms."""

from collections.abc import Sequence
from functools import cache
from math import factorial

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from ...core.conditions import exceeds
from ...core.errors import NotComputable
from ...core.polygamma import MultiPolygamma
from .factors import INDEX, Factor, GammaRatio, NoReduction, powers, tidy
from .reduction import reduced

_HIGHEST_ORDER = 6


def reduced_cumulant(exprs: Sequence[sp.Expr]) -> tuple[sp.Expr, list[sp.Basic]]:
    """The joint cumulant of checked scalars, and the conditions under which it exists."""
    if len(exprs) > _HIGHEST_ORDER:
        raise NoReduction(f"the cumulant has an order above {_HIGHEST_ORDER}")
    distinct = list(dict.fromkeys(exprs))
    scalars, _, state, _ = reduced(distinct)
    positive = set(scalars.positive)
    result = cumulant_of([state.exprs[distinct.index(expr)] for expr in exprs], state.factors, positive)
    conditions = {exceeds(sp.primitive(sp.expand(size))[1] if size.free_symbols else size, 0) for size in positive}
    if sp.false in conditions:
        raise NotComputable("the moment does not exist: it needs more degrees of freedom than the statistic has")
    return scalars.meaning(result), list(conditions - {sp.true})


def cumulant_of(exprs: Sequence[sp.Expr], factors: Sequence[Factor], positive: set[sp.Expr]) -> sp.Expr:
    """It exists if the sizes that are added to `positive` are so."""

    @cache
    def moment(product: sp.Expr) -> sp.Expr:
        # A factor comes before those on which its noncentrality depends.
        for factor in sorted(factors, key=lambda factor: factor.noncentrality == 0):
            product = _mean_over(tidy(product), factor, positive)
        if product.has(*(symbol for factor in factors for symbol in factor.symbols)):
            raise _no_closed_form()
        return product

    terms = (
        (-1) ** (len(blocks) - 1)
        * factorial(len(blocks) - 1)
        * sp.Mul(*(moment(sp.Mul(*(exprs[k] for k in block))) for block in blocks))
        for blocks in multiset_partitions(list(range(len(exprs))))
    )
    return tidy(sp.Add(*terms))


def _no_closed_form() -> NoReduction:
    return NoReduction("the moment has no closed form in Gamma functions: rs.exact_law gives it as a number")


def _mean_over(expr: sp.Expr, factor: Factor, positive: set[sp.Expr]) -> sp.Expr:
    x, y = factor.symbol, sp.Dummy(positive=True)
    logs = sp.Dummy(), sp.Dummy()
    expr = expr.xreplace({factor.companion: y}) if factor.companion else expr
    expr = expr.xreplace(dict(zip((sp.log(x), sp.log(y)), logs, strict=True)))
    total = []
    for term in _terms(expr, (x, y, *logs)):
        scale, rest = term.as_independent(x, y, *logs, as_Add=False)
        found = powers(rest)
        a, b, j, k = (found.pop(base, sp.S.Zero) for base in (x, y, *logs))
        if found.keys() - {1} or sp.Tuple(a, b).has(x, y, *logs) or not all(m.is_Integer and m >= 0 for m in (j, k)):
            raise _no_closed_form()
        if factor.kind != "normal" and factor.noncentrality == 0:
            total.append(scale * _central(factor, (a, b), (j, k), positive))
        elif a.is_Integer and a >= 0 and b == j == k == 0 and x.is_real:
            total.append(scale * _whole_power(factor, int(a), positive))
        else:
            raise _no_closed_form()
    return sp.Add(*total)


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
    return list(found)


def _whole_power(factor: Factor, k: int, positive: set[sp.Expr]) -> sp.Expr:
    if factor.kind == "normal":
        return sp.S.Zero if k % 2 else sp.factorial2(k - 1)
    a, shift = factor.degrees[0] / 2, factor.noncentrality / 2
    laguerre = sp.Add(*(sp.binomial(k, j) * shift**j * _rising(a + j, sp.S(k - j)) for j in range(k + 1)))
    if factor.kind == "chi2":
        return 2**k * laguerre
    positive.add(factor.degrees[1] / 2 - k)
    return laguerre * _rising(factor.degrees[1] / 2, sp.S(-k))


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
    if argument.diff(INDEX) == -sp.S.Half:
        return MultiPolygamma(0, argument.subs(INDEX, 1), count)
    return sp.Sum(sp.polygamma(0, argument), (INDEX, 1, count))


def _rising(a: sp.Expr, k: sp.Expr) -> sp.Expr:
    if k.is_Integer:
        return sp.Mul(*(a + j for j in range(k)), *(1 / (a - j) for j in range(1, 1 - k)))
    return sp.gamma(sp.expand(a + k), evaluate=False) / sp.gamma(sp.expand(a), evaluate=False)


def _product(ratio: GammaRatio, count: sp.Expr | None) -> sp.Expr:
    """Over the index. The shapes are in arithmetic progression, so a whole shift gives falling factorials."""
    shape, shift, sign = ratio
    step = sp.expand(shape.diff(INDEX))
    if count is None or step == 0:
        return _rising(shape, shift) ** (sign * (1 if count is None else count))
    if count.is_Integer and count <= 8:
        return sp.Mul(*(_rising(shape.subs(INDEX, i + 1), shift) for i in range(count))) ** sign
    top, step = (shape.subs(INDEX, count), step) if step.is_positive else (shape.subs(INDEX, 1), -step)
    if shift.is_Integer:
        falling = [
            step**count * _rising((top + j) / step + 1 - count, count) for j in range(min(shift, 0), max(shift, 0))
        ]
        return sp.Mul(*falling) ** (sign * sp.sign(shift))
    if (steps := shift / step).is_Integer:
        # The product telescopes.
        ends = [_rising(top + (j + 1 - count) * step, count * step) for j in range(min(steps, 0), max(steps, 0))]
        return sp.Mul(*ends) ** (sign * sp.sign(steps))
    return sp.Product(sp.gamma(shape + shift) / sp.gamma(shape), (INDEX, 1, count)) ** sign
