"""The mean over independent standard normal numbers: in closed form where there is one, and otherwise as a `Mean`."""

from collections.abc import Sequence
from functools import reduce

import sympy as sp

from ..core.laws import NORMAL
from ..core.mean import Mean


def normal_mean(integrand: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """The mean of `integrand`. A variable is integrated out if it enters as a polynomial or through one step."""
    terms = []
    for term in sp.Add.make_args(integrand):
        used = [variable for variable in variables if term.has(variable)]
        constant, varying = term.as_independent(*used, as_Add=False) if used else (term, sp.S.One)
        closed = (found for variable in reversed(used) if (found := _integrated(varying, variable)) is not None)
        if not used:
            terms.append(term)
        elif (rest := varying if varying.is_Add else next(closed, None)) is not None:
            terms.append(constant * normal_mean(rest, used))
        else:
            terms.append(constant * reduce(lambda inner, g: Mean(inner, g, NORMAL), reversed(used), varying))
    return sp.Add(*terms)


def may_tie(expr: sp.Expr) -> bool:
    """Whether `expr` may be 0 with a positive probability, as Max(g, 0) is. A smooth function of normals is not."""
    factors = (factor.args[0] if isinstance(factor, sp.sign) else factor for factor in sp.Mul.make_args(expr))
    return any(factor.has(sp.Max, sp.Min, sp.Abs, sp.sign, sp.Heaviside) for factor in factors)


def _integrated(expr: sp.Expr, g: sp.Symbol) -> sp.Expr | None:
    constant, varying = expr.as_independent(g, as_Add=False)
    if varying.is_polynomial(g):
        return constant * sp.Add(*(c * NORMAL.moment(k) for (k,), c in sp.Poly(varying, g).terms()))
    if isinstance(varying, sp.Heaviside | sp.sign) and not (slope := varying.args[0].diff(g)).has(g):
        if may_tie(slope):
            return None
        level = varying.args[0].xreplace({g: sp.S.Zero}) / sp.sqrt(2 * slope**2)
        step = sp.erfc(-level) / 2
        return constant * (step if isinstance(varying, sp.Heaviside) else sp.erf(level))
    # Sheppard's formula, for the chance that two centred normal numbers have the same sign.
    if isinstance(other := varying / sp.sign(g), sp.erf) and not (slope := other.args[0] / g).has(g):
        return constant * 2 * sp.atan(sp.sqrt(2) * slope) / sp.pi
    return None
