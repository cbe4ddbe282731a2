"""The value of a closed expression with means, to any number of digits."""

from functools import lru_cache
from typing import Any

import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.kinks import kinks
from ..core.mean import Mean
from ..core.named import unfold
from ..core.program import Program
from .digits import Digits, Effort, confirmed
from .quadrature import rule


def rounded_means(expr: sp.Expr, digits: int) -> sp.Expr:
    """The value of `expr`, as a + b i with decimals a and b."""
    value = evaluate_means(expr, digits)
    return sp.Rational(str(value)) if isinstance(value, Digits) else value


@lru_cache(maxsize=256)
def evaluate_means(expr: sp.Expr, digits: int = 15) -> Digits | sp.Expr:
    """The value of `expr`. Its means are split at the kinks of their integrands; one that diverges is refused."""
    if expr.free_symbols:
        raise InputError(f"{min(map(str, expr.free_symbols))} has no value in {expr}")
    corners: dict[Any, list[Any]] = {}
    for mean in expr.atoms(Mean):
        if mean.law is None:
            raise InputError(f"the mean {mean} has no law")
        integrand = unfold(mean.integrand)
        inner = {part: rounded_means(part, digits + 10) for part in integrand.atoms(Mean)}
        corners.setdefault(mean.law, []).extend(kinks(integrand.xreplace(inner), mean.variable))
    # A constant moves by a few roundings, so that a term which it swallows leaves noise, and not a result, behind.
    nudge = sp.Dummy("nudge")
    moved = unfold(expr).replace(
        lambda part: part.is_Add and not part.is_number, lambda part: part + nudge * abs(part.as_coeff_Add()[0])
    )
    program = Program([moved], [nudge])
    history: list[Any] = []

    def compute(effort: Effort) -> dict[str, Any]:
        numbers = effort.numbers
        rules = {
            law: rule(law, numbers, [kink.locate(numbers) for kink in found], effort.fineness, effort.depth)
            for law, found in corners.items()
        }
        (value,) = program(numbers, 4 * numbers.epsilon, rules=rules)
        history.append(abs(value))
        # Each later run reaches twice as far into the tails, which doubles even a logarithmic divergence.
        if not numbers.isfinite(value) or (len(history) >= 6 and history[-1] > 1.9 * history[-2] > 3.6 * history[-3]):
            raise NotComputable(f"{expr} diverges, or depends on tails too remote to reach")
        return {str(expr): value.real, f"im({expr})": value.imag}

    real, imaginary = confirmed(compute, digits).values()
    return sp.Rational(str(real)) + sp.I * sp.Rational(str(imaginary)) if imaginary else real
