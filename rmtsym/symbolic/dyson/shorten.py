"""Exact rewritings that bring a system closer to the one that a person would print."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import sympy as sp

from ..algebra.coefficients import Coefficient
from ..algebra.words import Letter, Word, letter
from .algebra import Algebra
from .letters import Fixed, Poly, Resolvent, Trace
from .symbols import Symbols
from .tidy import denominators, size, tidy

# Past these, exact elimination is slow and its result is not short.
_MOST_UNKNOWNS, _MOST_LEAVES, _MOST_SYMBOLS = 6, 5_000, 12


def multiples(equations: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """The unknowns whose right side is that of another, times a factor that cannot be infinite."""
    groups: dict[sp.Expr, dict[sp.Symbol, sp.Expr]] = defaultdict(dict)
    for symbol, right in equations.items():
        factor, rest = right.as_independent(sp.Dummy, as_Add=False)
        groups[rest][symbol] = factor
    found: dict[sp.Symbol, sp.Expr] = {}
    for factors in groups.values():
        if kept := next((s for s in reversed(factors) if sp.numer(factors[s]).is_nonzero), None):
            found |= {symbol: factor / factors[kept] * kept for symbol, factor in factors.items() if symbol != kept}
    return found


def closed_solution(equations: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr] | None:
    """The solution of rational equations, if they can be solved one by one, each linear in an unknown.

    No unknown is in a slope, so no other root is lost.
    """
    if len(equations) > _MOST_UNKNOWNS or not _is_small(sp.Tuple(*equations.values())):
        return None
    gaps, solution = [symbol - right for symbol, right in equations.items()], dict[sp.Symbol, sp.Expr]()
    poles = sorted(denominators(sp.Tuple(*gaps)), key=size)
    while gaps:
        tops = {gap: sp.expand(sp.numer(Coefficient.of(gap.xreplace(solution)).expr())) for gap in gaps}
        slopes = ((gap, symbol, top.diff(symbol)) for gap, top in tops.items() for symbol in equations)
        linear = next((each for each in slopes if each[2] != 0 and not each[2].has(*equations)), None)
        if linear is None:
            return None
        gap, symbol, slope = linear
        root = {symbol: -tops[gap].xreplace({symbol: sp.S.Zero}) / slope}
        solution = {key: Coefficient.of(value.xreplace(root)).expr() for key, value in (solution | root).items()}
        gaps.remove(gap)
        # A root at a pole is none: the limit is infinite, as it is for a square matrix. Inner denominators come first.
        if not all(Coefficient.of(pole.xreplace(solution)) for pole in poles):
            return None
    return solution


def cancelled(algebra: Algebra, expr: sp.Expr) -> sp.Expr:
    """`expr` in lowest terms, as a whole or in the coefficient of each bilinear form."""
    if not _is_small(expr):
        return expr
    forms = [form for group in _forms(algebra, expr).values() for form in group]
    slopes = {form: expr.diff(form) for form in forms}
    whole = _factored(algebra, expr)
    if not forms or any(slope.has(*forms) for slope in slopes.values()):
        return whole
    terms = [_factored(algebra, slope) * form for form, slope in slopes.items()]
    return min(whole, _factored(algebra, expr.xreplace(dict.fromkeys(forms, sp.S.Zero))) + sp.Add(*terms), key=size)


def parameters_of(symbol: sp.Symbol, right: sp.Expr) -> list[dict[sp.Symbol, sp.Expr]]:
    """The rational equation ``symbol = right``, solved for each parameter that it gives with no new denominator."""
    top, bottom = sp.fraction(Coefficient.of(symbol - right).expr())
    poles = _bases(bottom).union(*map(_bases, denominators(right)))
    found = []
    for parameter in sp.ordered(each for each in right.free_symbols if not each.is_Dummy):
        slope = sp.expand(top).diff(parameter)
        if slope != 0 and not slope.has(parameter) and all(base.is_nonzero or base in poles for base in _bases(slope)):
            found.append({parameter: -top.xreplace({parameter: sp.S.Zero}) / slope})
    return found


def gathered(system: Symbols, expr: sp.Expr) -> sp.Expr:
    """`expr` with the forms u' f(C) v between the same vectors put over one denominator.

    Each f is a product of powers of C and of its resolvents, so their sum is a rational function of an eigenvalue of C.
    That is how I - b C R becomes a R, for R = (a I + b C)^-1.
    """
    algebra = system.algebra
    for (left, right), middles in _forms(algebra, expr).items():
        if len(middles) > 1 and _is_small(expr) and (total := _sum_of_forms(system, expr, middles)) is not None:
            forms = algebra.multiply({(left,): sp.S.One}, total, {(right,): sp.S.One})
            expr = expr.xreplace(dict.fromkeys(middles, sp.S.Zero)) + algebra.trace(forms, sp.S.One)
    return expr


def is_within_reach(system: Symbols, expr: sp.Expr, most: int = _MOST_LEAVES) -> bool:
    """Whether `expr` has few enough leaves once its named formulas are written out. Nothing is written out for it."""

    @cache
    def leaves(part: sp.Expr) -> int:
        if isinstance(meaning := system.algebra.meanings.get(part), sp.Expr):
            return leaves(meaning)
        return sum(map(leaves, part.args)) if part.args else size(part)

    return leaves(expr) <= most


def _bases(expr: sp.Expr) -> set[sp.Expr]:
    return {factor.as_base_exp()[0] for factor in Coefficient.of(expr).factors()}


def _factored(algebra: Algebra, expr: sp.Expr) -> sp.Expr:
    """Each factor is collected in its traces, and has no more minus signs than plus signs."""
    traces = [symbol for symbol in expr.free_symbols if isinstance(algebra.meanings.get(symbol), Trace)]
    factors = []
    for base, exponent in (factor.as_base_exp() for factor in Coefficient.of(expr).factors()):
        terms = sp.Add.make_args(base)
        sign = (
            -1
            if exponent.is_Integer and 2 * sum(term.as_coeff_Mul()[0].is_negative for term in terms) > len(terms)
            else 1
        )
        factors += [sp.S(sign) ** exponent, tidy(sign * base, traces) ** exponent]
    return sp.Mul(*factors)


def _forms(algebra: Algebra, expr: sp.Expr) -> dict[tuple[Letter, Letter], dict[sp.Symbol, Word]]:
    """The bilinear forms in `expr` by their two vectors, each with the word between these."""
    groups: dict[tuple[Letter, Letter], dict[sp.Symbol, Word]] = defaultdict(dict)
    for symbol in sp.ordered(expr.free_symbols):
        meaning = algebra.meanings.get(symbol)
        if isinstance(meaning, Trace) and meaning.word[0].rows == 1:
            groups[meaning.word[0], meaning.word[-1]][symbol] = meaning.word[1:-1]
    return groups


def _sum_of_forms(system: Symbols, expr: sp.Expr, middles: Mapping[sp.Symbol, Word]) -> Poly | None:
    """The matrix between the vectors, if `expr` is linear in the forms and they hold one matrix and one resolvent."""
    letters = {part for word in middles.values() for part in word}
    resolvents = [base for base in {part.base for part in letters} if isinstance(base, Resolvent)]
    if len(resolvents) != 1:
        return None
    (resolvent,) = resolvents
    letters |= {part for word in resolvent.argument for part in word}
    matrix, *others = {part.base for part in letters} - {resolvent}
    slopes = {symbol: expr.diff(symbol) for symbol in middles}
    is_plain = isinstance(matrix, Fixed) and matrix.symmetric and all(x.power == int(x.power) > 0 for x in letters)
    if others or not is_plain or any(slope.has(*middles) for slope in slopes.values()):
        return None

    t = sp.Dummy()
    inverted = sp.Add(*(system.unfolded(c) * t ** sum(x.power for x in word) for word, c in resolvent.argument.items()))
    depth = max(part.power for part in letters if part.base is resolvent)
    values = {matrix: t, resolvent: 1 / inverted}
    total = sp.Add(*(slopes[s] * sp.Mul(*(values[x.base] ** x.power for x in word)) for s, word in middles.items()))
    constant, varying = Coefficient.of(total * inverted**depth).expr().as_independent(t, as_Add=False)
    return {
        (letter(matrix, power),) * bool(power) + (letter(resolvent, depth),): constant * coefficient
        for (power,), coefficient in sp.Poly(varying, t).terms()
    }


def _is_small(expr: sp.Basic) -> bool:
    parts = expr.args if isinstance(expr, sp.Tuple) else [expr]
    return sum(map(size, parts)) <= _MOST_LEAVES and len(expr.free_symbols) <= _MOST_SYMBOLS
