"""Multiprecision numbers: gmpy2's, singly or in NumPy arrays of objects."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import gmpy2
import numpy as np
import sympy as sp

from ..core.accurate import in_balls
from ..core.arithmetic import Arithmetic
from ..core.errors import NotComputable
from ..core.exclusive import exclusive

_ARB_DIGITS = 400  # from here on, Arb's exponential repays the conversions
_exp = np.frompyfunc(gmpy2.exp, 1, 1)


class Multiprecision(Arithmetic):
    """Real or complex numbers of `digits` significant digits. The precision holds in one thread, while `active`."""

    log, log1p, sqrt, tanh, atan, loggamma = (
        np.frompyfunc(getattr(gmpy2, name), 1, 1) for name in ("log", "log1p", "sqrt", "tanh", "atan", "lngamma")
    )
    isfinite = np.vectorize(gmpy2.is_finite, otypes=[bool])

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.bits = math.ceil(digits * math.log2(10)) + 8
        with self.active():
            self.epsilon = gmpy2.exp2(1 - self.bits)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Multiprecision) and self.digits == other.digits

    def __hash__(self) -> int:
        return hash(self.digits)

    def active(self) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = gmpy2.context(precision=self.bits)
        return context

    def array(self, values: Iterable[Any]) -> Any:
        if isinstance(values, np.ndarray) and values.dtype == float:
            return np.array([gmpy2.mpfr(value, self.bits) for value in values.tolist()], dtype=object)
        return super().array(values)

    def convert(self, value: Any) -> Any:
        if isinstance(value, sp.Expr):
            if value.is_Rational:
                return gmpy2.mpfr(gmpy2.mpq(int(value.p), int(value.q)), self.bits)
            with exclusive():
                parts = value.evalf(self.digits + 8).as_real_imag()
            if not all(part.is_Number for part in parts):
                raise NotComputable(f"{value} has no numerical value")
            real, imaginary = (gmpy2.mpfr(str(part).replace("oo", "inf"), self.bits) for part in parts)
            return gmpy2.mpc(real, imaginary, self.bits) if imaginary else real
        if isinstance(value, complex | gmpy2.mpc):
            return gmpy2.mpc(value, self.bits)
        return gmpy2.mpfr(value.item() if isinstance(value, np.generic) else value, self.bits)

    def erf(self, values: Any) -> Any:
        return self._error_function("erf", values)

    def erfc(self, values: Any) -> Any:
        return self._error_function("erfc", values)

    def _error_function(self, name: str, values: Any) -> Any:
        def one(value: Any) -> Any:
            # At high precision MPFR's series takes seconds, and at the square root of 3 it aborts the process.
            if self.digits < 100 or not 0 < value * value < 4 * self.bits:
                return getattr(gmpy2, name)(value)
            return in_balls(lambda _, ball: getattr(ball, name)(), self, value)

        return np.frompyfunc(one, 1, 1)(values)

    def exp(self, values: Any) -> Any:
        if self.digits < _ARB_DIGITS or not np.ndim(values):
            return _exp(values)
        from .precise import exponentials

        return exponentials(values)
