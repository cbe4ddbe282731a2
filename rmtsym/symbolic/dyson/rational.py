"""Fixed-point equations that are rational, and the unknowns that they give in closed form."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import sympy as sp

from ..algebra.coefficients import Coefficient
from .tidy import by_sizes, denominators, size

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
        # A parameter in the one that is kept, such as the strength of a spike, would divide the others.
        has_parameter = {s: by_sizes(factors[s])[1] != 1 for s in reversed(factors) if sp.numer(factors[s]).is_nonzero}
        if kept := min(has_parameter, key=has_parameter.__getitem__, default=None):
            found |= {symbol: factor / factors[kept] * kept for symbol, factor in factors.items() if symbol != kept}
    return found


def closed_solution(equations: Mapping[sp.Symbol, sp.Expr], traces: Collection[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    """The unknowns that have a closed form. The equations are solved one by one, each for a variable in which it is
    linear, and the `traces`, which depend on the unknowns, are eliminated first.

    A root at a pole is none: the limit is infinite there, as it is for a square matrix. No other root is lost.
    """
    whole = sp.Tuple(*equations.values())
    if (
        len(equations) > _MOST_UNKNOWNS
        or sum(map(size, whole)) > _MOST_LEAVES
        or len(whole.free_symbols) > _MOST_SYMBOLS
    ):
        return {}
    variables = [*traces, *equations]
    gaps, poles = {symbol: symbol - right for symbol, right in equations.items()}, sorted(denominators(whole), key=size)
    solution, solved_by = dict[sp.Symbol, sp.Expr](), {}
    while gaps:
        nonzero = {base for pole in poles for base in _factors(pole.xreplace(solution), variables)}
        steps: list[tuple[Any, ...]] = []
        for own, gap in gaps.items():
            top = [base for base in _factors(gap.xreplace(solution), variables) if base not in nonzero]
            # A factor is multiplied out, so it is not linear in the base of a power.
            raised = {power.base for power in sp.Tuple(*top).atoms(sp.Pow)}
            for variable in (x for x in variables if len(top) == 1 and x not in raised):
                slope, rest = top[0].diff(variable), top[0].xreplace({variable: sp.S.Zero})
                # The slope cannot vanish at a root if it never does, or if the rest never does.
                is_safe = any(part != 0 and set(_factors(part, variables)) <= nonzero for part in (slope, rest))
                if slope != 0 and not slope.has(variable) and is_safe:
                    steps.append(
                        (variable not in traces, slope.has(*variables), len(steps), own, variable, slope, rest)
                    )
        if not steps:
            break
        *_, own, variable, slope, rest = min(steps)
        root, solved_by[variable] = {variable: -rest / slope}, own
        solution = {key: Coefficient.of(value.xreplace(root)).expr() for key, value in (solution | root).items()}
        poles.append(slope)
        del gaps[own]
        # Inner denominators come first.
        if not all(Coefficient.of(pole.xreplace(solution)) for pole in poles):
            return {}
    closed = {symbol: value for symbol, value in solution.items() if symbol in equations and not value.has(*variables)}
    # The other unknowns keep their own equations.
    return closed if {solved_by[symbol] for symbol in closed} == closed.keys() else {}


def _factors(expr: sp.Expr, variables: Collection[sp.Symbol]) -> list[sp.Expr]:
    """The irreducible factors of its numerator that hold a variable."""
    powers = (factor.as_base_exp() for factor in Coefficient.of(expr).factors())
    return [base for base, exponent in powers if base.has(*variables) and exponent.is_positive]
