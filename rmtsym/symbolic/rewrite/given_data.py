"""Features F of given data, whose weights stand only in the products F F'.

A change of sign of a column then changes nothing. So the columns may be taken to be centred, with their second moments
for a covariance. The eigenvalue of their mean would count as bulk, so this serves scalars only.
"""

from itertools import pairwise

import sympy as sp

from ...core.checks import names
from ...core.matrices import is_symmetric
from ...core.nonlinear import Entrywise
from .arguments import Preactivation, noise_of


def is_gram_factor(argument: Preactivation, columns: sp.MatrixExpr, whole: sp.Tuple) -> bool:
    """Whether the functions of `argument` are such features in the `whole`, where it is written as `columns`."""
    first, *others = argument.noise
    if not (argument.is_mixed and argument.is_gaussian) or others or argument.faint or is_symmetric(first.fixed[0]):
        return False
    if any(x.is_Matrix for x in whole) or columns.has(Entrywise):
        return False
    return noise_of(first.noises[0]).source.name not in names(_without_grams(whole, columns))


def _without_grams(expr: sp.Basic, columns: sp.MatrixExpr) -> sp.Basic:
    """The parts of `expr` that stand outside the products F F', for the functions F of `columns`."""
    if not expr.has(Entrywise):
        return expr
    factors = enumerate(pairwise(expr.args) if isinstance(expr, sp.MatMul) else ())
    starts = {k for k, (a, b) in factors if isinstance(a, Entrywise) and a.matrix == columns and b == a.T}
    return sp.Tuple(*(_without_grams(x, columns) for k, x in enumerate(expr.args) if not starts & {k, k - 1}))
