"""`subs` on the definition of an equivalent, such that its large sizes stay large and a ridge of 0 is a limit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from ..core.checks import check, nodes
from ..core.errors import InputError
from ..core.floats import without_floats
from ..core.matrices import Covariance, Symmetric, as_expression, is_positive, is_symmetric, same_size
from ..core.parse import exact
from ..core.pinned import LargeSize, Vanishing
from ..core.solution import in_equations
from .dyson.sizes import SMALL


def ridges(sources: Iterable[sp.Basic]) -> set[sp.Basic]:
    """The symbols that stand inside an inverse, or in the equation of a solution."""
    whole = sp.Tuple(*sources)
    inverses = (node for node in nodes(whole) if isinstance(node, sp.MatPow) and node.exp.is_negative)
    return in_equations(whole).union(*(node.free_symbols for node in inverses))


def substituted(sources: Sequence[sp.Expr], rules: Sequence[Any], simultaneous: bool) -> list[sp.Expr]:
    """`rules` are the arguments of SymPy's ``subs``. A symbol may also be given by its name."""
    pairs = [rules] if len(rules) == 2 else rules[0] if len(rules) == 1 else None
    if is_mapping := isinstance(pairs, Mapping):
        # A matrix is found by its shape too, so it goes before the sizes.
        pairs = sorted(pairs.items(), key=lambda pair: isinstance(pair[0], sp.Symbol))
    pairs = list(pairs) if isinstance(pairs, Iterable) else [()]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise InputError(f"subs takes (old, new), a dict or a list of pairs; got {rules!r}")
    whole = sp.Tuple(*sources)
    if simultaneous:
        found = dict(rule for pair in pairs for rule in _rules(whole, *pair))
        whole = whole.xreplace(found).xreplace({old: new for old, new in found.items() if isinstance(new, LargeSize)})
    # In a dict, a size is set after the formulas that hold it, as for {n: 2*p, p: 100}.
    for pair in [] if simultaneous else sorted(pairs, key=_is_scalar_number) if is_mapping else pairs:
        for old, new in _rules(whole, *pair):
            whole = whole.xreplace({old: new}) if old in nodes(whole) else whole.subs(old, new)
    whole = whole.replace(_is_power_of_identity, _scaled_identity)
    return [check(source.replace(_has_identity_factor, lambda product: product.doit(deep=False))) for source in whole]


def _is_scalar_number(pair: Sequence[Any]) -> bool:
    return not getattr(pair[0], "is_Matrix", False) and not getattr(pair[1], "free_symbols", None)


def _rules(whole: sp.Tuple, old: Any, new: Any) -> list[tuple[sp.Expr, sp.Expr]]:
    if not isinstance(old, str | sp.Symbol | sp.MatrixSymbol):
        if not whole.has(old := as_expression(old)):
            raise InputError(
                f"{old} is not part of the definition. For a part of the formula, use result.unfolded.subs"
            )
        return [(old, _replacement(whole, old, new))]
    name = old if isinstance(old, str) else old.name
    named = (node for node in nodes(whole) if isinstance(node, sp.Symbol | sp.MatrixSymbol) and not node.is_Dummy)
    return [(node, _replacement(whole, node, new)) for node in named if node.name == name]


def _replacement(whole: sp.Tuple, old: sp.Expr, given: Any) -> sp.Expr:
    if not isinstance(given, sp.Basic) and (np.ndim(given) > 0 or (old.is_Matrix and isinstance(given, str))):
        raise InputError(f"subs takes a formula or a number for {old}: give an array or a law to rs.evaluate")
    new = without_floats(check(exact(given, str(old)) if isinstance(given, str) else given))
    if old.is_Matrix:
        return _matrix(old, new)
    if new.is_Matrix:
        raise InputError(f"{old} is a scalar, and {new} is a matrix")
    if old.is_nonnegative and (new.is_negative or new.is_real is False):
        raise InputError(f"{old} is declared positive, but its value is {new}")
    if new.is_number and any(size.has(old) for node in nodes(whole) if node.is_Matrix for size in node.shape):
        return LargeSize.of(old, new) if old.is_integer and not 0 < new <= SMALL else new
    return Vanishing.of(old) if new == 0 and old.is_Symbol and old in ridges(whole) else new


def _matrix(old: sp.MatrixExpr, new: sp.Expr) -> sp.MatrixExpr:
    if new == 0:
        return sp.ZeroMatrix(*old.shape)
    if not new.is_Matrix and old.rows == old.cols:
        new = new * sp.Identity(old.rows)
    if not new.is_Matrix or not all(map(same_size, old.shape, new.shape)):
        raise InputError(f"{old} has shape {old.shape}, so it cannot be replaced by {new}")
    if (isinstance(old, Symmetric) and not is_symmetric(new)) or (isinstance(old, Covariance) and not is_positive(new)):
        raise InputError(f"{old} is declared {type(old).__name__.lower()}, and {new} is not known to be so")
    return new


def _is_power_of_identity(node: sp.Basic) -> bool:
    if not isinstance(node, sp.MatPow):
        return False
    factors = node.base.as_coeff_matrices()[1] if isinstance(node.base, sp.MatMul) else [node.base]
    return all(isinstance(factor, sp.Identity) for factor in factors)


def _has_identity_factor(node: sp.Basic) -> bool:
    factors = node.as_coeff_matrices()[1] if isinstance(node, sp.MatMul) else []
    return len(factors) > 1 and any(isinstance(factor, sp.Identity | sp.MatMul) for factor in factors)


def _scaled_identity(node: sp.MatPow) -> sp.MatrixExpr:
    scale = node.base.as_coeff_matrices()[0] if isinstance(node.base, sp.MatMul) else sp.S.One
    return scale**node.exp * sp.Identity(node.rows)
