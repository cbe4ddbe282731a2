"""The fixed scalars of a reduced statistic at the user's values, such as a noncentrality."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from ...core.checks import is_random
from ...core.errors import InputError, NotComputable
from ...core.fields import adjoint
from ...core.matrices import is_positive
from ...core.scalars import LogDet, ScalarNode, Tr
from ...core.values import resolve
from ...symbolic.exact_laws.factors import Numbers
from ..digits import MAX_DIGITS, check_dense
from ..evaluate import evaluate

_ELEMENTARY = sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log
# A matrix that is this small beside another, or this change in a noncentrality, is taken for rounding.
_ROUNDING = 1e-12


class Constants(Numbers):
    """Each is an exact number. Where arrays of floats or a quadrature enter, it is one within the digits asked for."""

    def __init__(self, statistic: sp.Expr, values: Mapping[Any, Any]) -> None:
        self._given = given = resolve(statistic, values)
        for key, value in given.items():
            if not isinstance(key, str) and is_random(key):
                raise InputError(f"{key} is random, so it takes no value here: to hold it fixed, declare it as fixed")
            if isinstance(key, sp.Symbol) and np.ndim(value):
                raise InputError(f"an exact law needs one number for {key}, not an array: make a law for each")
        named = {getattr(key, "name", key) for key in values}
        self.scalars = {key: value for key, value in given.items() if isinstance(key, sp.Symbol)}
        self.values = {**values, **{key: value for key, value in self.scalars.items() if key.name not in named}}
        # One float among the values has every array worked in doubles.
        self._in_doubles = {**self.values, sp.Dummy(): 0.0}
        self._known: dict[tuple[sp.Expr, int | None], tuple[sp.Expr, bool]] = {}

    def require_whole(self, size: sp.Expr) -> None:
        if self._has_values(size):
            self._given.size(size)

    def _has_values(self, expr: sp.Basic) -> bool:
        return not is_random(expr) and expr.free_symbols <= self._given.keys()

    def known(self, fixed: sp.Expr, is_shift: bool = False) -> sp.Expr | None:
        return self(fixed, None, is_shift) if self._has_values(fixed) else None

    def is_rounding(self, gap: sp.MatrixExpr, beside: sp.MatrixExpr) -> bool:
        if not self._has_values(sp.Tuple(gap, beside)):
            return False
        small, large = (abs(evaluate(Tr(adjoint(each) * each), self._in_doubles)) for each in (gap, beside))
        return bool(small <= large * _ROUNDING**2)

    def real(self, expr: sp.Expr, digits: int | None = None, is_shift: bool = False) -> sp.Expr:
        value = self(expr, digits, is_shift)
        if not value.is_finite:
            raise NotComputable(f"{expr} is undefined at these values")
        if value.has(sp.I) or value.is_real is False:
            value, imaginary = value.as_real_imag()
            if abs(imaginary) > (abs(value) + int(is_shift)) / 10**10:
                raise NotComputable("the statistic is not real: take its sp.Abs or its sp.re")
        return value

    def __call__(self, expr: sp.Expr, digits: int | None = None, is_shift: bool = False) -> sp.Expr:
        """0 if it cancels to the last of many digits. Each leaf is moved by its rounding, to see what that does."""
        leaves = _leaves(expr)
        for precision in (None, 50) if digits is None else (digits + 10, 2 * digits + 50):
            found = {leaf: self._leaf(leaf, precision and min(precision, MAX_DIGITS)) for leaf in leaves}
            numbers = {leaf: own for leaf, (own, _) in found.items()}
            value = sp.expand_mul(expr.xreplace(numbers))
            if not (rounded := [leaf for leaf, (_, is_rounded) in found.items() if is_rounded]):
                return _plain(value)
            factor = 1 + sp.Rational(1, 10 ** min(precision or 16, MAX_DIGITS))
            shifts = [expr.xreplace(numbers | {leaf: numbers[leaf] * factor}) - value for leaf in rounded]
            size, *errors = (abs(part.evalf(5, maxn=4 * (precision or 25))) for part in (value, *shifts))
            if not (error := sp.Add(*errors)).is_finite or not value.is_finite:
                size, error = sp.S.Zero, sp.S.One
            if error <= size * sp.Rational(1, 10 ** (digits or 13)):
                return _plain(value)
            if precision is None and is_shift and error < _ROUNDING:
                break
            if precision is None and self._is_too_large():
                if error > size * 1e-10:
                    raise NotComputable(
                        f"{expr} cancels in doubles, and the matrices are too large for more digits. If a vector is a "
                        "multiple of another, write it so in the statistic"
                    )
                break
        return _plain(value) if not value.is_finite or error < size / 100 else sp.S.Zero

    def _is_too_large(self) -> bool:
        try:
            check_dense(self._given.values())
        except InputError:
            return True
        return False

    def _leaf(self, leaf: sp.Expr, digits: int | None) -> tuple[sp.Expr, bool]:
        """Its value, and whether that is rounded."""
        if isinstance(leaf, sp.Symbol):
            return _exact(self._given[leaf]), False
        if isinstance(leaf, sp.Determinant) and is_positive(leaf.arg):
            value, is_rounded = self._leaf(LogDet(leaf.arg), digits)
            return sp.exp(value), is_rounded
        if digits is not None and not (plain := self._leaf(leaf, None))[1]:
            return plain
        if (leaf, digits) not in self._known:
            value = evaluate(leaf, self.values, digits)
            is_exact = isinstance(value, sp.Expr) and not value.has(sp.Float) and not _leaves(value)
            self._known[leaf, digits] = (value, False) if is_exact else (_exact(value), True)
        return self._known[leaf, digits]

    def require_definite(self, matrix: sp.MatrixExpr) -> None:
        if self._has_values(matrix):
            try:
                is_definite = np.isfinite(evaluate(LogDet(matrix), self._in_doubles))
            except NotComputable:
                is_definite = False
            if not is_definite:
                raise InputError(f"{matrix} is singular at these values, and the statistic needs its inverse")


def _leaves(expr: sp.Expr) -> list[sp.Expr]:
    if isinstance(expr, _ELEMENTARY) and not isinstance(expr, ScalarNode):
        return list(dict.fromkeys(leaf for arg in expr.args for leaf in _leaves(arg)))
    return [] if expr.is_Atom and expr.is_number else [expr]


def _exact(value: Any) -> sp.Expr:
    """A float is the decimal that it prints."""
    if isinstance(value, complex):
        return _exact(value.real) + sp.I * _exact(value.imag)
    if isinstance(value, sp.Expr):
        return value.xreplace({part: sp.Rational(str(part)) for part in value.atoms(sp.Float)})
    return sp.Rational(str(value)) if abs(value) < float("inf") else sp.nan


def _plain(number: sp.Expr) -> sp.Expr:
    """With an exact 0 recognised."""
    number = sp.expand(number, log=False) if number.has(sp.I) else number
    return sp.S.Zero if number.is_Add and number.is_finite and sign(number, is_real=False) == 0 else number


def sign(number: sp.Expr, is_real: bool = True) -> int:
    """Of an exact number, which may be infinite."""
    if not (number.is_Rational or number.is_infinite):
        number = evaluate(number, {}, digits=3)
    return int(number != 0) if not is_real else int(bool(number > 0)) - int(bool(number < 0))
