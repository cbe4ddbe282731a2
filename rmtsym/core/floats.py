"""What a float inside an expression stands for. Every engine reads it in this one way."""

from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

import sympy as sp
from mpmath.libmp import prec_to_dps, to_str

from .errors import InputError
from .tree import instances

Tree = TypeVar("Tree", bound=sp.Basic)

_ROUNDINGS = 4  # units in the last place that SymPy's arithmetic on a few floats may have lost
_MOST_BITS = 100_000  # of an exponent


def without_floats(expr: Tree) -> Tree:
    """`expr` with each float as the exact number that was typed: 0.3 is 3/10, and c/3.0 is c/3."""
    floats = instances(expr, sp.Float)
    return expr.xreplace({number: _typed(number) for number in floats}) if floats else expr


@lru_cache(maxsize=1 << 10)
def _typed(number: sp.Float) -> sp.Rational:
    """The decimal that `number` prints, unless it is the rounded result of arithmetic on much shorter ones.

    SymPy multiplies and divides floats as an expression is built, so that c/3.0 arrives as 0.333333333333333*c. A
    decimal, its reciprocal or a fraction is taken only if it is so short that it would not lie that close by chance.
    """
    if abs(number._mpf_[2]) > _MOST_BITS:
        raise InputError(f"the float {number} is too large or too small to work with")
    binary, digits = sp.Rational(number), prec_to_dps(number._prec)
    value = Fraction(int(binary.p), int(binary.q))
    if not value:
        return sp.S.Zero
    # A double prints as Python prints it, in the fewest digits that identify it.
    is_double = number._prec == 53 and 1e-300 < abs(value) < 1e300
    printed = Fraction(repr(float(value)) if is_double else str(number))
    short = max(digits - 6, 1)
    decimal, reciprocal = (Fraction(to_str(each._mpf_, short)) for each in (number, 1 / number))
    fraction = value.limit_denominator(10 ** (digits // 2))
    simple = [fraction] if abs(fraction.numerator) * fraction.denominator < 10**short else []
    slack = abs(value) * _ROUNDINGS / 2**number._prec
    near = (each for each in (decimal, *simple, 1 / reciprocal) if abs(each - value) <= slack)
    return sp.Rational(printed if printed.denominator == 1 and abs(printed) < 2**53 else next(near, printed))
