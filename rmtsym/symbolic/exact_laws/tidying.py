"""One form for a function of the factors, in which whatever cancels is gone."""

from itertools import combinations

import sympy as sp

from ...core.errors import NotComputable
from ..algebra.coefficients import Coefficient


def tidy(expr: sp.Expr) -> sp.Expr:
    """`expr` in lowest terms and factored, inside its functions too, with powers and logarithms taken apart."""
    for _ in range(4):
        expr, before = _rational(_inside(expr)), expr
        if expr == before or not any(not power.exp.is_Integer for power in expr.atoms(sp.Pow)):
            break
    return expr


def _rational(expr: sp.Expr) -> sp.Expr:
    rooted = {power.base for power in expr.atoms(sp.Pow) if power.exp.is_Rational and power.exp.q == 2}
    roots = {base: sp.Dummy(base.name, positive=True) for base in rooted if base.is_Symbol and base.is_positive}
    try:
        reduced = Coefficient.of(expr.xreplace({base: root**2 for base, root in roots.items()})).expr()
    except ZeroDivisionError:
        raise NotComputable("the statistic divides by zero") from None
    for root in roots.values():
        reduced = _rejoined(reduced, root)
    reduced = reduced.xreplace({root: sp.sqrt(base) for base, root in roots.items()})
    if all(factor.as_base_exp()[1].is_Rational for factor in sp.Mul.make_args(reduced)):
        return reduced
    return sp.Mul(*(base**exponent for base, exponent in powers(reduced).items()))


def _rejoined(product: sp.Expr, root: sp.Symbol) -> sp.Expr:
    """With n - 1 in place of (root - 1)(root + 1)."""
    found = dict(factor.as_base_exp() for factor in sp.Mul.make_args(product))
    for first, second in combinations([base for base in found if base.is_Add and base.has(root)], 2):
        if found[first] == found[second] and first.xreplace({root: -root}) in (second, -second):
            k = found[first]
            product = sp.Mul(product, first**-k, second**-k, sp.expand_mul(first * second, deep=False) ** k)
    return product


def _inside(expr: sp.Expr) -> sp.Expr:
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return expr.func(*map(_inside, expr.args))
    if expr.is_Pow:
        return sp.expand_power_base(tidy(expr.base) ** expr.exp, deep=False)
    if isinstance(expr, sp.exp):
        return sp.Mul(*map(_exponential, sp.Add.make_args(sp.expand_mul(tidy(expr.args[0])))))
    if isinstance(expr, sp.log):
        return sp.expand_log(sp.log(tidy(expr.args[0])))
    return expr.func(*map(tidy, expr.args)) if expr.is_Function and not isinstance(expr, sp.Piecewise) else expr


def _exponential(term: sp.Expr) -> sp.Expr:
    logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
    return logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else sp.exp(term)


def powers(product: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """The exponent of each base. An exponential is a base."""
    found: dict[sp.Expr, sp.Expr] = {}
    for factor in sp.Mul.make_args(product):
        base, exponent = factor, sp.S.One
        while base.is_Pow and (exponent.is_Integer or base.base.is_positive):
            base, exponent = base.base, base.exp * exponent
        found[base] = found.get(base, 0) + exponent
    return {base: power for base, exponent in found.items() if (power := sp.cancel(exponent)) != 0}
