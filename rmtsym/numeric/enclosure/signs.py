"""The sign of a formula with means, from the signs of its parts. This is how monotonicity is established."""

from collections.abc import Sequence

import sympy as sp

from ...core.errors import NotComputable
from ...core.mean import Mean
from ...core.named import Named


def integrand(expr: sp.Expr) -> sp.Expr:
    """The function whose mean is `expr`, a linear combination of means over one law."""
    masks = {mean: sp.Dummy() for mean in expr.atoms(Mean)}
    if any(expr.xreplace(masks).diff(mask).has(*masks.values()) for mask in masks.values()):
        raise NotComputable(f"{expr} is not linear in its means, so its sign could not be proved")
    return expr.xreplace({mean: mean.integrand for mean in masks})


def establish(fact: str, expr: sp.Expr, known: Sequence[sp.Expr] = (), *, vanishes: bool = False) -> None:
    """Show that the rational function `expr` is not negative where all of `known` are positive, and is not 0
    throughout; or that it `vanishes`. Otherwise refuse, naming the `fact` that this was to prove."""
    masks = {name: sp.Dummy() for name in sp.Tuple(expr, *known).atoms(Named)}
    factored = sp.factor(expr.xreplace(masks))
    sides = [_side(factor, [part.xreplace(masks) for part in known]) for factor in sp.Mul.make_args(factored)]
    if not (factored == 0 if vanishes else sp.Mul(*sides) == 1):
        raise NotComputable(f"the proof needs that {fact}, which does not follow from the derived formulas")


def _side(factor: sp.Expr, known: Sequence[sp.Expr]) -> sp.Expr:
    """1 or -1, or 0 if the sign of this irreducible factor is not known."""
    base, exponent = factor.as_base_exp()
    if not exponent.is_Integer:
        return sp.S.Zero
    if exponent.is_even:
        return sp.S.One
    for multiple in (base, *(sp.cancel(base / part) for part in known)):
        if multiple.is_positive or multiple.is_negative:
            return sp.S.One if multiple.is_positive else sp.S.NegativeOne
    return sp.S.Zero
