"""A formula that shows its leading terms, and is evaluated with the others too."""

from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from .matrices import Argument
from .tree import instances


class Truncated(sp.Expr):
    """``shown + ...``, of which `rs.evaluate` takes every term.

    Arguments: the terms shown, the parameters on which the whole depends, and an atom that says what the whole is. A
    substitution reaches the first two, so it carries over to the terms that are not shown. Expanding and simplifying
    rewrite the terms shown, and keep the value. Factors and derivatives are those of the terms shown, without the dots.
    """

    is_commutative = True
    is_real = True
    is_number = False
    precedence = PRECEDENCE["Add"]

    shown = Argument[sp.Expr](0)

    def _eval_factor(self, **hints: Any) -> sp.Expr:
        return sp.factor(self.shown)

    def _eval_simplify(self, **hints: Any) -> sp.Expr:
        return self.func(sp.simplify(self.shown, **hints), *self.args[1:])

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.shown.diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.shown)} + ..."

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.shown)} + \cdots\right)"


class Whole(sp.Expr):
    """A truncated formula on its way to a number: its parameters, and what it is."""

    is_commutative = True
    is_real = True
    is_number = False


def shown(expr: sp.Expr) -> sp.Expr:
    """`expr` with each truncated formula replaced by the terms that it shows."""
    return expr.xreplace({node: node.shown for node in instances(expr, Truncated)})


def whole(value: Any) -> Any:
    """`value` with each truncated formula standing for all its terms."""
    found = instances(value, Truncated) if isinstance(value, sp.Basic) else ()
    return value.xreplace({node: Whole(*node.args[1:]) for node in found}) if found else value
