"""The mean over independent standard normal numbers: in closed form where there is one, and otherwise as a node."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE


class NormalMean(sp.Expr):
    """Arguments: the integrand, then its standard normal variables."""

    is_commutative = True
    is_number = False
    precedence = PRECEDENCE["Func"]

    @property
    def integrand(self) -> sp.Expr:
        return self.args[0]

    @property
    def bound_symbols(self) -> tuple[sp.Symbol, ...]:
        return self.args[1:]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self.integrand.free_symbols) - set(self.bound_symbols)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.func(self.integrand.diff(symbol), *self.bound_symbols)

    def _sympystr(self, printer: Any) -> str:
        return f"E[{printer._print(self.integrand)}; {', '.join(map(printer._print, self.bound_symbols))} ~ N(0, 1)]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        law = rf"{', '.join(map(printer._print, self.bound_symbols))} \sim \mathcal{{N}}(0, 1)"
        return rf"\mathbb{{E}}_{{{law}}}\!\left[{printer._print(self.integrand)}\right]" + (
            f"^{{{exp}}}" if exp else ""
        )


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
            terms.append(constant * NormalMean(varying, *used))
    return sp.Add(*terms)


def may_tie(expr: sp.Expr) -> bool:
    """Whether `expr` may be 0 with a positive probability, as Max(g, 0) is. A smooth function of normals is not."""
    factors = (factor.args[0] if isinstance(factor, sp.sign) else factor for factor in sp.Mul.make_args(expr))
    return any(factor.has(sp.Max, sp.Min, sp.Abs, sp.sign, sp.Heaviside) for factor in factors)


def _integrated(expr: sp.Expr, g: sp.Symbol) -> sp.Expr | None:
    constant, varying = expr.as_independent(g, as_Add=False)
    if varying.is_polynomial(g):
        terms = sp.Poly(varying, g).terms()
        return constant * sp.Add(*(c * sp.factorial2(k - 1) for (k,), c in terms if k % 2 == 0))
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
