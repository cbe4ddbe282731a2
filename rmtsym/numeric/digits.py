"""Numbers whose every printed digit is right: each is computed twice, the second time more finely."""

import math
import numbers as tower
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from typing import Any, TypeVar

import gmpy2
import numpy as np
import sympy as sp
from mpmath import libmp

from ..core.arithmetic import DOUBLES, Arithmetic
from ..core.errors import InputError, NotComputable
from ..core.exclusive import exclusive
from ..core.results import Result
from .precision import Multiprecision

MAX_DIGITS = 2_000
MAX_DENSE = 300  # rows of a full matrix that is worked on to any digits
_AGREEMENT = 4  # further digits on which two runs must agree
_RUNS = 9

Key = TypeVar("Key")


def check_digits(digits: object) -> int:
    if isinstance(digits, bool) or not isinstance(digits, tower.Integral) or not 1 <= int(digits) <= MAX_DIGITS:
        raise InputError(f"digits must be a whole number from 1 to {MAX_DIGITS:,}, not {digits!r}")
    return int(digits)


def check_dense(values: Iterable[Any]) -> None:
    """Refuse digits for a large full matrix, on which the work grows as the cube of the size."""
    for value in values:
        array = getattr(value, "blocks", value)
        if np.ndim(array) > (1 if array is value else 2) and min(array.shape[-2:]) > MAX_DENSE:
            raise InputError(
                f"with digits, a full matrix has at most {MAX_DENSE} rows; give a diagonal, or leave out digits"
            )


@dataclass(frozen=True)
class Effort:
    """How hard one run tries: its number type, and the `fineness` and `depth` of its quadrature rules."""

    numbers: Arithmetic
    fineness: float = 1.0
    depth: float = 1.0


IN_DOUBLES = Effort(DOUBLES)


def efforts(digits: int) -> Iterator[Effort]:
    """Ever finer runs. The first two are close, since they usually agree; the rest make up for a hard problem."""
    working = max(digits, 10) + _AGREEMENT + 3
    yield Effort(Multiprecision(working))
    yield Effort(Multiprecision(working + 5), 1.1)
    for run in range(1, _RUNS - 1):
        yield Effort(Multiprecision(working + 10 + 5 * run**2), 1.1 * 1.4**run, 2.0**run)


@exclusive()
def confirmed(compute: Callable[[Effort], Mapping[Key, Any]], digits: int, lost: int = 0) -> dict[Key, "Digits"]:
    """The values of `compute`, rounded to `digits`, once two successive runs agree beyond those digits.

    A value is a multiprecision number, or a SymPy number if it is known exactly. `lost` digits are known to cancel.
    """
    digits = check_digits(digits)
    previous: dict[Key, Any] = {}
    for effort in efforts(digits + lost):
        with effort.numbers.active():
            values = {key: effort.numbers.convert(value) for key, value in compute(effort).items()}
            tolerance = gmpy2.exp10(-digits - _AGREEMENT)
            unsettled = [key for key, value in values.items() if not _agree(value, previous.get(key), tolerance)]
        if not unsettled:
            return {key: Digits.rounded(value, digits) for key, value in values.items()}
        previous = values
    raise NotComputable(f"{unsettled[0]} could not be confirmed to {digits} digits: finer runs keep changing it")


def _agree(value: Any, other: Any, tolerance: Any) -> bool:
    if other is None:
        return False
    return bool(value == other or (gmpy2.is_finite(value) and abs(value - other) <= tolerance * abs(value)))


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[["Digits", Any], Any]:
    def method(self: "Digits", other: Any) -> Any:
        if isinstance(other, float | complex | np.ndarray):
            own: Any = float(self)
        elif isinstance(other, sp.Basic):
            own = self._sympy_()
        elif hasattr(other, "context"):
            own = other.context.mpf(self)
        elif isinstance(other, Digits | tower.Rational | Decimal):
            if max(self.digits, getattr(other, "digits", 0)) <= 15:
                own, other = float(self), float(other)
            else:
                own, other = self._sympy_(), sp.sympify(other, strict=True)
        else:
            return NotImplemented
        return operation(other, own) if reflected else operation(own, other)

    return method


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[["Digits", Any], Any]:
    def method(self: "Digits", other: Any) -> Any:
        if isinstance(other, Digits):
            return operation(self.decimal, other.decimal)
        return operation(self.decimal, other) if isinstance(other, int) else _arithmetic(operation)(self, other)

    return method


class Digits(Result):
    """A real number that prints its correct digits and no others. Arithmetic with it keeps its precision, unless the
    other number is a float."""

    __slots__ = ("decimal",)

    def __init__(self, text: str | Decimal) -> None:
        self.decimal = Decimal(text)

    @classmethod
    def rounded(cls, value: Any, digits: int) -> "Digits":
        """A multiprecision `value`, to `digits` significant digits."""
        if not gmpy2.is_regular(value):
            return cls("0" if value == 0 else str(value))
        mantissa, exponent, _ = value.digits(10, digits + _AGREEMENT + 20)
        sign = "-" * (value < 0)
        context = Context(digits, ROUND_HALF_EVEN, MIN_EMIN, MAX_EMAX)
        return cls(context.create_decimal(f"{sign}0.{mantissa.lstrip('-')}e{exponent}"))

    @property
    def digits(self) -> int:
        return len(self.decimal.as_tuple().digits)

    def __repr__(self) -> str:
        return str(float(self)) if not self.decimal.is_finite() else format(self.decimal, "g")

    def __format__(self, specification: str) -> str:
        if not specification:
            return str(self)
        return format(self.decimal if self.digits > 15 else float(self), specification)

    def latex(self) -> str:
        mantissa, _, exponent = str(self).replace("inf", r"\infty").partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa

    def __float__(self) -> float:
        return float(self.decimal)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(float(self), dtype=dtype)

    @property
    def _mpf_(self) -> Any:
        return libmp.from_str(str(self), libmp.dps_to_prec(max(self.digits, 15) + 5), "n")

    def _sympy_(self) -> sp.Expr:
        return sp.Float(str(self), max(self.digits, 15)) if self.decimal.is_finite() else sp.S(float(self))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Digits, (str(self.decimal),)

    def __hash__(self) -> int:
        return hash(float(self))

    def __bool__(self) -> bool:
        return bool(self.decimal)

    def __neg__(self) -> "Digits":
        return Digits(self.decimal.copy_negate()) if self else self

    def __abs__(self) -> "Digits":
        return Digits(self.decimal.copy_abs())

    def __round__(self, places: int | None = None) -> float:
        return round(float(self), places) if math.isfinite(self) else float(self)

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __pow__, __rpow__ = _arithmetic(operator.pow), _arithmetic(operator.pow, True)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


tower.Real.register(Digits)
