"""A closed form with n for n - 1. The two differ by less than its error, and with n - 1 it would look exact."""

from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from ..algebra.coefficients import Coefficient
from ..orders import NEVER, Estimate
from .scale import Scale
from .system import System
from .tidy import MOST_LEAVES


def at_large_sizes(system: System, exprs: Sequence[sp.Expr], estimates: Sequence[Estimate]) -> list[sp.Expr]:
    """The limits of `exprs`, whose orders are `estimates`."""
    sizes, results = {symbol for symbol in Scale(exprs).growing if symbol.is_integer}, []
    for expr, estimate in zip(exprs, estimates, strict=True):
        limit = system.scalar(expr)
        is_rough = estimate.error >= estimate.value - 1 > NEVER
        if is_rough and not system.equations and system.is_within_reach(limit, 3 * MOST_LEAVES):
            written = system.unfolded(limit, sizes)
            written = written.xreplace({x: x.args[0] for x in written.atoms(sp.Abs) if _is_large(x.args[0], sizes)})
            # A function that the user wrote of the sizes alone, such as (1 - 1/n)^n, has no error to hide in.
            own = {node for node in expr.atoms(sp.Function, sp.Pow) if not (node.is_Pow and node.exp.is_Integer)}
            if any(_is_shifted(total, sizes) for total in written.atoms(sp.Add)):
                limit = _leading(written, sizes, {node for node in own if not node.has(sp.MatrixExpr)})
        results.append(limit)
    return results


def leading_part(expr: sp.Expr) -> sp.Expr:
    """n - p for n - p - 1."""
    sizes = {symbol for symbol in expr.free_symbols if symbol.is_integer}
    return expr.as_coeff_Add()[1] if _is_shifted(expr, sizes) and len(sizes) > 1 else expr


def _is_large(total: sp.Expr, sizes: set[sp.Symbol]) -> bool:
    return _is_shifted(total, sizes) and bool(total.as_coeff_Add()[1].is_positive)


def _is_shifted(total: sp.Expr, sizes: set[sp.Symbol]) -> bool:
    return bool(total.is_Add and total.free_symbols <= sizes and total.as_coeff_Add()[0] != 0)


def _leading(expr: sp.Expr, sizes: set[sp.Symbol], kept: set[sp.Expr]) -> sp.Expr:
    """In lowest terms, each coefficient of each factor keeps its terms of the highest degree in `sizes`."""
    names: dict[sp.Expr, sp.Symbol] = {}

    def hidden(part: sp.Expr) -> sp.Expr:
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            return part.func(*map(hidden, part.args))
        if part.is_Atom:
            return part
        if (
            part not in kept
            and isinstance(part, sp.Function | sp.Pow)
            and all(isinstance(x, sp.Expr) for x in part.args)
        ):
            part = part.func(*(_leading(arg, sizes, kept) for arg in part.args))
        return part if part.is_number else names.setdefault(part, sp.Dummy())

    factors = []
    for base, exponent in (factor.as_base_exp() for factor in Coefficient.of(hidden(expr)).factors()):
        groups = defaultdict[sp.Expr, list[sp.Expr]](list)
        for term in sp.Add.make_args(base):
            rest, monomial = term.as_independent(*sizes, as_Add=False)
            groups[rest.as_coeff_Mul()[1]].append(
                (sum(k for x, k in monomial.as_powers_dict().items() if x != 1), term)
            )
        terms = [term for group in groups.values() for k, term in group if k == max(k for k, _ in group)]
        factors.append(sp.Add(*terms) ** exponent)
    return Coefficient.of(sp.Mul(*factors)).expr().xreplace({name: part for part, name in names.items()})
