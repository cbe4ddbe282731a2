"""What the solvers need to know of a formula at given values."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import sympy as sp

from ...core.errors import NotComputable
from ...core.values import Values
from .ranges import Ranges, Solve

# At (formulas, values, digits, sway, whether arrays stay in doubles): their values, and whether any was rounded.
Pass = Callable[[Sequence[sp.Expr], Values, int, int, bool], tuple[list[sp.Expr], bool]]


class Setting:
    """Formulas at `values`: over boxes in `ranges`, or at one point to any digits."""

    def __init__(self, values: Values, one_pass: Pass, solve: Solve) -> None:
        self.values, self._pass = values, one_pass
        self.ranges = Ranges(values, lambda expr, point: complex(one_pass([expr], point, 20, 1, True)[0][0]), solve)

    def at(
        self, exprs: Sequence[sp.Expr], point: Mapping[sp.Expr, Fraction], digits: int, sway: int = 1
    ) -> tuple[list[Fraction], bool]:
        """The values, and whether any was rounded."""
        has_matrices = any(expr.has(sp.MatrixSymbol) for expr in exprs)
        needed = {
            key: value for key, value in self.values.items() if has_matrices or not getattr(key, "is_Matrix", False)
        }
        values = Values(needed | {symbol: sp.Rational(x.numerator, x.denominator) for symbol, x in point.items()})
        numbers, is_rounded = self._pass(exprs, values, digits, sway, False)
        for expr, number in zip(exprs, numbers, strict=True):
            if not number.is_Rational:
                raise NotComputable(
                    f"{shown(expr)} is complex at these values: for a complex root, solve for its real and imaginary "
                    "parts as a system"
                    if number.has(sp.I) and number.is_finite
                    else f"{shown(expr)} is undefined at these values"
                )
        return [Fraction(int(number.p), int(number.q)) for number in numbers], is_rounded

    def rough(self, expr: sp.Expr, point: Mapping[sp.Expr, Fraction]) -> Fraction:
        """Right to three digits, however its terms cancel; 0 if they do so to hundreds of digits."""
        for digits in (24, 72, 240):
            (first,), is_rounded = self.at([expr], point, digits)
            if not is_rounded or abs(self.at([expr], point, digits, -3)[0][0] - first) * 1000 < abs(first):
                return first
        return Fraction(0)


def shown(expr: Any) -> str:
    """With the unknowns under their plain names."""
    return str(expr.xreplace({symbol: sp.Symbol(symbol.name) for symbol in expr.atoms(sp.Dummy)}))
