"""Exponents of p, as users give them."""

import sympy as sp

from .errors import InputError
from .parse import exact

LARGEST = 8


def as_exponent(value: object, what: str) -> sp.Rational:
    """`value` as an exact fraction of moderate size."""
    exponent = exact(value, what)
    if not exponent.is_Rational or exponent.q > 1000 or abs(exponent) > LARGEST:
        raise InputError(
            f"{what} is an exponent of p: a fraction between -{LARGEST} and {LARGEST} with a denominator of at most "
            f'1000, such as sp.Rational(1, 3) or "1/3"; got {value!r}'
        )
    return exponent
