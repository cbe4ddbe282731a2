"""The smooth functions of one variable that the engine can expand: their derivatives, with signs and orders."""

from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import gmpy2
import mpmath
import sympy as sp
from gmpy2 import mpq

from ....core.errors import NotComputable
from ..region import rational
from .polynomial import Poly

# The arithmetic of the generic values, with which `Ring.is_zero` tests an identity.
CONTEXT = mpmath.MPContext()
CONTEXT.dps = 90
_T = sp.Dummy("t", real=True)


def to_mpf(number: mpq) -> Any:
    return CONTEXT.mpf(int(number.numerator)) / int(number.denominator)


class SmoothFunction:
    """A function with a `degree` scales like that power, and takes an argument of any size that stays away from zero.

    Any other takes a bounded argument, and its k-th derivative is at most of order ``p**exponent(k)``.
    """

    degree: mpq | None = None

    def exponent(self, k: int) -> mpq:
        return mpq(0)

    def sign(self, k: int, positive: bool) -> int:
        """The sign that the k-th derivative keeps on every argument (or every `positive` one), or else 0."""
        return 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        """The k-th derivative, in SymPy."""
        raise NotImplementedError

    def number(self, k: int, argument: Any) -> Any:
        """The k-th derivative at a generic value."""
        raise NotImplementedError

    def declared(self, k: int, centre: Poly) -> Poly | None:
        """The k-th derivative at a constant, if the user has declared its order there."""
        return None


@dataclass(frozen=True)
class PowerFunction(SmoothFunction):
    degree: mpq

    def falling_factorial(self, k: int) -> mpq:
        return prod((self.degree - j for j in range(k)), start=mpq(1))

    def sign(self, k: int, positive: bool) -> int:
        return gmpy2.sign(self.falling_factorial(k)) if positive else 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return rational(self.falling_factorial(k)) * argument ** rational(self.degree - k)

    def number(self, k: int, argument: Any) -> Any:
        return to_mpf(self.falling_factorial(k)) * argument ** to_mpf(self.degree - k)


class Logarithm(SmoothFunction):
    degree = mpq(0)

    def sign(self, k: int, positive: bool) -> int:
        return RECIPROCAL.sign(k - 1, positive) if k else 0

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return RECIPROCAL.formula(k - 1, argument) if k else sp.log(argument)

    def number(self, k: int, argument: Any) -> Any:
        return RECIPROCAL.number(k - 1, argument) if k else CONTEXT.log(argument)


LOG, RECIPROCAL = Logarithm(), PowerFunction(mpq(-1))


@dataclass(frozen=True)
class Elementary(SmoothFunction):
    """One of SymPy's analytic functions."""

    function: sp.FunctionClass

    def sign(self, k: int, positive: bool) -> int:
        return int(self.function is sp.exp)

    def formula(self, k: int, argument: sp.Expr) -> sp.Expr:
        return _derivative(self.function, k).xreplace({_T: argument})

    def number(self, k: int, argument: Any) -> Any:
        if self.function is sp.exp:
            return CONTEXT.exp(argument)
        value = self.formula(k, sp.Float(argument.real, CONTEXT.dps) if argument else sp.S.Zero).evalf(CONTEXT.dps)
        if not value.is_finite:
            raise NotComputable(f"{self.function} is not smooth at the point where its argument concentrates")
        return CONTEXT.mpc(*(CONTEXT.mpf(str(part)) for part in value.as_real_imag()))


@cache
def _derivative(function: sp.FunctionClass, k: int) -> sp.Expr:
    return function(_T).diff(_T, k)
