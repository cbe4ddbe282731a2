"""What a rule for one kind of node may ask of the pass over an expression that calls it."""

from typing import Protocol

import sympy as sp

from ..core.laws import Law
from .stacks import Stack


class Evaluator(Protocol):
    """`Substitution` is the one there is."""

    digits: int | None
    is_rounded: bool
    spectra: dict[sp.Dummy, Law]

    def scalar(self, expr: sp.Basic, /) -> sp.Basic: ...

    def matrix(self, expr: sp.MatrixExpr, /) -> Stack: ...

    def require(self, condition: sp.Basic, complaint: str) -> None: ...
