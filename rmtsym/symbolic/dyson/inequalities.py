"""Closed forms and their conditions, factored over the square roots that thresholds such as l > sqrt(c) call for."""

from collections.abc import Sequence

import sympy as sp

from ...core.scalars import Dot, ScalarNode
from ..algebra.coefficients import Coefficient
from .tidy import size


def factored(expr: sp.Expr) -> sp.Expr:
    """`expr` factored, with a leading minus taken into a difference."""
    number, rest = Coefficient.of(expr).expr().as_coeff_Mul()
    factors = list(sp.Mul.make_args(rest))
    for i, factor in enumerate(factors):
        if number < 0 and factor.is_Add and any(term.as_coeff_Mul()[0] < 0 for term in factor.args):
            number, factors[i] = -number, -factor
    return sp.Mul(number, *factors)


def roots(expr: sp.Expr, variable: sp.Symbol, degree: int) -> list[sp.Expr] | None:
    """The zeros of a rational function, or None if a factor of its numerator exceeds `degree`."""
    found = []
    for factor in Coefficient.of(expr).factors():
        base, exponent = factor.as_base_exp()
        if base.has(variable) and exponent > 0:
            polynomial = base.as_poly(variable)
            if polynomial is None or polynomial.degree() > degree:
                return None
            a, b, c = map(polynomial.nth, (2, 1, 0))
            if a:
                radical = sp.sqrt(factored(b**2 - 4 * a * c))
                found += [(sign * radical - b) / (2 * a) for sign in (1, -1)]
            else:
                found.append(-c / b)
    return found


def simplified(expr: sp.Basic) -> sp.Basic:
    """A closed form, piecewise or not, in its factored form."""
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((simplified(value), simplified(condition)) for value, condition in expr.args))
    if isinstance(expr, sp.And | sp.StrictGreaterThan | sp.StrictLessThan):
        return positive(*(part.gts - part.lts for part in sp.And.make_args(expr)))
    if not isinstance(expr, sp.Expr):
        return expr
    (squared,), back = _over_roots([expr])
    return min(expr, factored(squared).xreplace(back), key=size)


def positive(*exprs: sp.Expr) -> sp.Basic:
    """That all `exprs` are positive, without the factors and the inequalities that the others settle."""
    squared, back = _over_roots(exprs)
    products = [_signed_factors(expr) for expr in squared]
    for _ in exprs:
        for i, (sign, factors) in enumerate(products):
            known = [s * fs[0] for j, (s, fs) in enumerate(products) if j != i and len(fs) == 1]
            signs = [next((s for s in (1, -1) for k in known if _implies(k, s * factor)), 0) for factor in factors]
            products[i] = sign * sp.prod(filter(None, signs)), [f for f, s in zip(factors, signs, strict=True) if not s]
    return sp.And(*(_inequality(sign * sp.Mul(*factors), back) for sign, factors in products))


def _signed_factors(expr: sp.Expr) -> tuple[sp.Expr, list[sp.Expr]]:
    """A sign, and the factors that may change sign."""
    number, rest = Coefficient.of(expr).expr().as_coeff_Mul()
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(rest))
    return sp.sign(number), [base for base, exponent in powers if not (exponent.is_even or base.is_positive)]


def _implies(known: sp.Expr, claim: sp.Expr) -> bool:
    """Whether `claim` is a positive multiple of `known` plus something that is not negative."""
    ratios = (a / b for a in sp.Add.make_args(claim) for b in sp.Add.make_args(known))
    return any(ratio.is_positive and sp.expand(claim - ratio * known).is_nonnegative for ratio in ratios)


def _inequality(expr: sp.Expr, back: dict[sp.Expr, sp.Expr]) -> sp.Basic:
    """``expr > 0`` with its negative terms on the right, and its sizes too, as in l > sqrt(p/n)."""
    terms = sp.Add.make_args(sp.expand(expr).xreplace(back))
    below, above = sp.sift(terms, lambda term: term.as_coeff_Mul()[0].is_negative, binary=True)
    left, right = sp.Add(*above), -sp.Add(*below)
    sizes = sp.Mul(*(f for f in sp.Mul.make_args(left) if f.is_positive and all(s.is_integer for s in f.free_symbols)))
    return left > right if sizes == left else left / sizes > sp.expand(right / sizes)


def _over_roots(exprs: Sequence[sp.Expr]) -> tuple[list[sp.Expr], dict[sp.Expr, sp.Expr]]:
    """`exprs` with each positive symbol or norm under a root written as a square, and the way back."""
    whole = sp.Tuple(*exprs)
    forward = {
        node: sp.Dummy(positive=True) if isinstance(node, Dot) and node.is_square_norm else sp.Dummy(real=node.is_real)
        for node in sp.ordered(whole.atoms(ScalarNode))
    }
    back = {dummy: node for node, dummy in forward.items()}
    whole = whole.xreplace(forward)
    under = {s for power in whole.atoms(sp.Pow) if not power.exp.is_Integer for s in power.base.free_symbols}
    halves = {symbol: sp.Dummy(positive=True) for symbol in sp.ordered(under) if symbol.is_positive}
    back |= {half: sp.sqrt(symbol.xreplace(back)) for symbol, half in halves.items()}
    return list(whole.xreplace({symbol: half**2 for symbol, half in halves.items()})), back
