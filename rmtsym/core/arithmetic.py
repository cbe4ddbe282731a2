"""Number types. A compiled `Program` runs unchanged on any of them."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

Elementwise = Callable[..., Any]


class Arithmetic:
    """Numbers of one kind and precision, held singly or in NumPy arrays, with their elementwise functions."""

    digits: int
    epsilon: Any
    exp: Elementwise
    log: Elementwise
    log1p: Elementwise
    sqrt: Elementwise
    tanh: Elementwise
    atan: Elementwise
    erf: Elementwise
    erfc: Elementwise
    loggamma: Elementwise
    isfinite: Elementwise
    minimum: Elementwise = np.minimum
    maximum: Elementwise = np.maximum

    def active(self) -> AbstractContextManager[Any]:
        """The context in which operators on these numbers have this precision."""
        raise NotImplementedError

    def convert(self, value: Any) -> Any:
        """An exact SymPy number, or a number of another type, as one of this type."""
        raise NotImplementedError

    def array(self, values: Iterable[Any]) -> Any:
        return np.array([self.convert(value) for value in values], dtype=object)

    def step(self, value: Any) -> Any:
        """Heaviside's function, with the value 0 at 0."""
        return np.where(value > 0, self.convert(1), self.convert(0))[()]


class Doubles(Arithmetic):
    """NumPy's doubles, real or complex."""

    digits = 16
    epsilon = 2.0**-52
    exp, log, log1p, sqrt, tanh, atan, isfinite = np.exp, np.log, np.log1p, np.sqrt, np.tanh, np.arctan, np.isfinite
    erf = np.vectorize(math.erf, otypes=[float])
    erfc = np.vectorize(math.erfc, otypes=[float])
    loggamma = np.vectorize(math.lgamma, otypes=[float])

    def active(self) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")

    def convert(self, value: Any) -> Any:
        if getattr(value, "is_Rational", False):
            return np.float64(value.p / value.q)
        number = complex(value)
        return np.complex128(number) if number.imag else np.float64(number.real)

    def __reduce__(self) -> str:
        return "DOUBLES"

    def array(self, values: Iterable[Any]) -> Any:
        return np.asarray(values if isinstance(values, np.ndarray) else list(values), dtype=float)


DOUBLES = Doubles()
