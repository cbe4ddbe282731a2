"""Users' numbers as arrays: of doubles where that loses nothing, and of exact fractions otherwise."""

import math
import sys
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from ..core.errors import InputError
from ..core.parse import exact
from .digits import MAX_DIGITS, Digits


def real_array(given: Any, name: str, most_axes: int = 32, infinite: bool = False) -> NDArray[Any]:
    """`given` as an array of doubles or of fractions. Text such as "0.1" or "1/3" is read exactly."""
    given = _unrounded(given)
    try:
        values = np.asarray(given)
    except ValueError:
        raise InputError(f"{name} must be numbers in rows of one length") from None
    if values.ndim > most_axes:
        kind = ("one number", "a number or a list of numbers", "a number, a list or a matrix")[most_axes]
        raise InputError(f"{name} must be {kind}, not an array of shape {values.shape}")
    if values.dtype.kind == "f" or (values.dtype.kind in "iu" and np.abs(values).max(initial=0) <= 2**53):
        values = values.astype(float)
        bad = np.isnan(values) if infinite else ~np.isfinite(values)
        if bad.any():
            raise InputError(f"{name} must be {'a number' if infinite else 'finite'}, not {values[bad].flat[0]}")
        return values
    entries = [_exact(value, name, infinite) for value in np.array(given, dtype=object).flat]
    return np.array(entries, dtype=object).reshape(values.shape)


def probabilities(given: Any) -> tuple[Any, bool]:
    """The array, and whether it is free of 0 and 1."""
    levels = real_array(given, "probability")
    least, greatest = levels.min(initial=0.5), levels.max(initial=0.5)
    if least < 0 or greatest > 1:
        raise InputError(f"probability must lie between 0 and 1, not {least if least < 0 else greatest}")
    return levels, least > 0 and greatest < 1


def shaped_like(values: Any, like: Any) -> Any:
    """Flat results in the shape of the user's argument, and a plain number for a number."""
    return values.reshape(like.shape) if like.ndim else values.item()


def _unrounded(given: Any) -> Any:
    """NumPy would make doubles of `Digits`."""
    if isinstance(given, Digits):
        return Fraction(given.decimal) if given.decimal.is_finite() else float(given)
    return list(map(_unrounded, given)) if isinstance(given, list | tuple) else given


def _exact(value: Any, name: str, infinite: bool) -> Fraction | float:
    value = _unrounded(value)
    if infinite and value in (math.inf, -math.inf, sp.oo, -sp.oo):
        return float(value)
    number = Fraction(value) if isinstance(value, Fraction) else _rational(exact(value, name))
    if number and not sys.float_info.min < abs(number) < sys.float_info.max:
        raise InputError(f"{name} must lie within the range of doubles")
    return number


def _rational(number: sp.Expr) -> Fraction:
    """An irrational number is kept to twice the digits that can be asked for."""
    rational = number if number.is_Rational else sp.Rational(number.evalf(2 * MAX_DIGITS))
    return Fraction(int(rational.p), int(rational.q))


def fraction(value: Any, decimal: bool) -> Fraction:
    """The exact value of an entry. A double is the decimal that it prints as, or else its binary value."""
    return Fraction(repr(float(value))) if decimal and isinstance(value, float) else Fraction(value)


def extended(values: NDArray[Any], origin: Fraction = Fraction(0)) -> NDArray[np.longdouble]:
    """values - origin, in the platform's longest float and with a relative error of its rounding."""
    if values.dtype == object:
        pairs = [_split(value - origin) if isinstance(value, Fraction) else (value, 0.0) for value in values]
        return np.array(pairs, dtype=np.longdouble).reshape(-1, 2).sum(axis=1)
    if not origin:
        return values.astype(np.longdouble)
    high, low = _split(origin)
    return values.astype(np.longdouble) - high - low


def _split(value: Fraction) -> tuple[float, float]:
    return float(value), float(value - Fraction(float(value)))
