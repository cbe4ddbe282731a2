"""The joint cumulants of functions of one entry of a random diagonal matrix."""

from functools import lru_cache

import sympy as sp

from ...core.checks import is_random
from ...core.errors import NotComputable
from ...core.independent import law_moment
from ...core.mean import Mean
from ...core.variables import DiagonalFunction, RandomDiagonal


def entry_function(matrix: sp.MatrixExpr) -> sp.Expr | None:
    """An entry of a function of a random diagonal matrix, such as (D + I)^-1; None if `matrix` is no such function."""
    if isinstance(matrix, RandomDiagonal):
        return matrix.entry
    if isinstance(matrix, DiagonalFunction):
        return None if is_random(matrix.function) else matrix.function(matrix.diagonal.entry)
    if isinstance(matrix, sp.Identity):
        return sp.S.One
    if not isinstance(matrix, sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose):
        return None
    args = [entry_function(arg) if arg.is_Matrix else None if is_random(arg) else arg for arg in matrix.args]
    if None in args:
        return None
    if isinstance(matrix, sp.MatPow):
        return args[0] ** matrix.exp
    return sp.Add(*args) if isinstance(matrix, sp.MatAdd) else sp.Mul(*args)


@lru_cache(maxsize=1 << 12)
def entry_cumulant(source: RandomDiagonal, functions: tuple[sp.Expr, ...]) -> sp.Expr:
    """A moment is the sum, over the blocks that hold its first factor, of a cumulant times a moment."""
    first, *others = functions
    total = _mean(source, sp.Mul(*functions))
    splits: dict[tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]], int] = {((first,), ()): 1}
    for function in others:
        # Equal functions give equal blocks, which are counted and not listed.
        longer: dict[tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]], int] = {}
        for (block, rest), count in splits.items():
            for split in ((*block, function), rest), (block, (*rest, function)):
                longer[split] = longer.get(split, 0) + count
        splits = longer
    lower = (
        n * entry_cumulant(source, block) * _mean(source, sp.Mul(*rest)) for (block, rest), n in splits.items() if rest
    )
    return sp.expand_mul(total - sp.Add(*lower), deep=False)


@lru_cache(maxsize=1 << 12)
def _mean(source: RandomDiagonal, function: sp.Expr) -> sp.Expr:
    """Exactly if `function` is a sum of powers, and otherwise as a mean that rs.evaluate integrates."""
    law, t = source.ensemble.law, source.entry
    terms = [term.as_coeff_exponent(t) for term in sp.Add.make_args(sp.expand(function))]
    if any(scale.has(t) or not order.is_Rational for scale, order in terms):
        return Mean(function, t, law)
    for _, order in terms:
        if not law.has_moment(order):
            raise NotComputable(f"the entries of {source} have no moment of order {order}: their law is {law}")
    return sp.Add(*(scale * law_moment(law, order) for scale, order in terms))
