"""A complex scalar and its conjugate, which fluctuate jointly as two scalars."""

import sympy as sp

from ...core.checks import is_random, nodes
from ...core.errors import NotComputable
from ...core.fields import conjugate
from ...core.parse import shorten
from ...core.reality import is_nonnegative, is_real
from ...core.scalars import Dot, LogDet, Tr
from .smoothness import ELEMENTARY


def conjugated(expr: sp.Expr) -> sp.Expr:
    """A log det is taken only of a positive matrix, so it is real."""
    if is_real(expr):
        return expr
    real = {node: sp.Dummy(real=True) for node in expr.atoms(LogDet)}
    real |= {node: sp.Dummy(positive=True) for node in expr.atoms(Tr, Dot) if is_nonnegative(node)}
    return conjugate(expr.xreplace(real)).xreplace({name: node for node, name in real.items()})


def analytic(expr: sp.Expr) -> sp.Expr:
    """With the parts of each complex scalar written in that scalar and its conjugate."""

    def written(node: sp.Expr) -> sp.Expr:
        value, bar = node.args[0], conjugated(node.args[0])
        forms = {sp.re: (value + bar) / 2, sp.im: (value - bar) / (2 * sp.I), sp.conjugate: bar}
        if node.func in (sp.Abs, sp.sign):
            modulus = sp.sqrt(value * bar)
            forms |= {sp.Abs: modulus, sp.sign: value / modulus}
        if node.func not in forms or any(isinstance(x, sp.conjugate) and is_random(x) for x in nodes(bar)):
            raise NotComputable(f"no fluctuation is derived for {shorten(node)}, whose argument may be complex")
        return forms[node.func]

    def is_taken_apart(node: sp.Basic) -> bool:
        kinds = sp.re, sp.im, sp.conjugate, sp.Abs, sp.arg, sp.sign
        return isinstance(node, kinds) and is_random(node) and not _is_made_of_reals(node.args[0])

    return expr.replace(is_taken_apart, written)


def _is_made_of_reals(expr: sp.Basic) -> bool:
    if isinstance(expr, (*ELEMENTARY, sp.re, sp.im, sp.Abs)) or expr.is_Symbol or expr is sp.I:
        return isinstance(expr, LogDet) or is_real(expr)
    return all(map(_is_made_of_reals, expr.args))
