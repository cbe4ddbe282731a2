"""Weights u(t) of Maronna's estimator of scatter, with phi(t) = t u(t)."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from . import parse
from .accurate import Accurate
from .arithmetic import DOUBLES, Arithmetic
from .errors import InputError, NotComputable
from .kinks import HALF_LINE, Kink, SmoothPiece, pieces
from .latex import latex
from .zeros import Search, Undefined, Unresolved, Zero

t = sp.Symbol("t", positive=True)

# Steps of 8% around 1, growing out to 1e-100 and 1e100.
_GRID = np.exp(2.3 * np.sinh(np.linspace(-5.3, 5.3, 2400)[::8]))


@dataclass(frozen=True, repr=False)
class Weight:
    """A formula in t, which the user wrote as `variable`. A family has one more symbol, `parameter`, and its members
    also have its `value`. What is shown of it is shown on `domain`."""

    template: sp.Expr
    parameter: sp.Symbol | None = None
    value: sp.Expr | None = None
    variable: str = "t"
    domain: tuple[float, float] = HALF_LINE

    def at(self, value: object) -> "Weight":
        """The member of the family at this value of its parameter."""
        if self.parameter is None:
            raise InputError(f"the weight {self} has no parameter")
        return replace(self, value=parse.exact(value, str(self.parameter)))

    @cached_property
    def formula(self) -> sp.Expr:
        return self.template.xreplace(self._constants)

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        points = np.asarray(points, dtype=float)
        with DOUBLES.active():
            values: NDArray[np.float64] = self.evaluate(DOUBLES, points.ravel()).reshape(points.shape)
        if not points.all():
            values[points == 0] = float(self.at_zero)
        return values

    def evaluate(self, numbers: Arithmetic, points: Any, derivative: int = 0) -> Any:
        """u on an array of positive `numbers`, to full relative accuracy; or its derivative, as accurate as u/t."""
        if self.parameter is not None and self.value is None:
            raise InputError(f"the weight {self} needs a value of {self.parameter}")
        constants = () if self.value is None else (self.value,)
        return _compiled(self.template, self.parameter, derivative)(numbers, points, *constants)

    @cached_property
    def kinks(self) -> tuple[Kink, ...]:
        return tuple(self._kink(piece.kink) for piece in self._pieces if piece.kink)

    @cached_property
    def turning_points(self) -> tuple[Kink, ...]:
        """Where the slope of phi is 0."""
        with self._searching() as search:
            found = [search.zeros(_slopes(piece.formula)[1], piece.lower, piece.upper) for piece in self._pieces]
        return tuple(self._kink(zero) for zeros in found for zero in zeros)

    def signs(self) -> dict[float, int]:
        """The sign of u at one place between each two of its zeros."""
        with self._searching() as search:
            found = [search.signs(piece.formula, piece.lower, piece.upper) for piece in self._pieces]
        return {place: sign for signs in found for sign, place in signs}

    @cached_property
    def _pieces(self) -> list[SmoothPiece]:
        # The members of a family share the algebra that is done on their template, unless exponents vary.
        varies = self.parameter and any(power.exp.has(self.parameter) for power in self.template.atoms(sp.Pow))
        with self._searching() as search:
            return pieces(self.formula if varies else self.template, search, *self.domain)

    @contextmanager
    def _searching(self) -> Iterator[Search]:
        try:
            yield Search(t, self._constants)
        except Undefined as fault:
            raise InputError(
                f"the weight {parse.shorten(self)} must be real and finite, but it is not near "
                f"{self.variable} = {fault.place:.6g}"
            ) from None
        except Unresolved as fault:
            raise NotComputable(
                f"the shape of the weight {parse.shorten(self)} could not be shown near {self.variable} = "
                f"{fault.place:.6g}: it has too narrow a feature there, or its terms cancel"
            ) from None

    @property
    def _constants(self) -> dict[sp.Symbol, sp.Expr]:
        return {} if self.value is None else {self.parameter: self.value}

    def _kink(self, zero: Zero) -> Kink:
        return Kink((zero.lower + zero.upper) / 2, zero.factor.xreplace(self._constants), t)

    @cached_property
    def at_zero(self) -> sp.Expr:
        """u(0+)."""
        return limit(self._first_piece, sp.S.Zero)

    @cached_property
    def phi_at_zero(self) -> sp.Expr:
        return sp.S.Zero if self.at_zero.is_finite else limit(t * self._first_piece, sp.S.Zero)

    @cached_property
    def phi_sup(self) -> sp.Expr:
        """The limit of phi at infinity."""
        return limit(t * self._pieces[-1].formula.xreplace(self._constants), sp.oo)

    @cached_property
    def order_at_zero(self) -> sp.Expr:
        """The k for which u behaves as t**-k near 0, up to slowly varying factors."""
        if self.at_zero.is_finite:
            return sp.S.Zero
        return limit(-t * self._first_piece.diff(t) / self._first_piece, sp.S.Zero)

    def reaches_its_order(self) -> bool:
        """Whether u is at least a multiple of ``t**-order_at_zero`` near 0."""
        return bool(limit(t**self.order_at_zero * self._first_piece, sp.S.Zero) > 0)

    @cached_property
    def turning_point(self) -> float:
        """Roughly where phi makes its rise."""
        middle = (float(self.phi_at_zero) + min(float(self.phi_sup), 3)) / 2
        return float(_GRID[np.argmin(abs(_GRID * self(_GRID) - middle))])

    @property
    def is_tyler(self) -> bool:
        return bool(self.phi_at_zero == 1 and self.phi_sup == 1)

    @cached_property
    def _first_piece(self) -> sp.Expr:
        return self._pieces[0].formula.xreplace(self._constants)

    def validate(self, zero_mass: sp.Expr | float = 0, shrinkage: sp.Expr | int = 0, ratio: sp.Expr | int = 0) -> None:
        """Refuse a weight that defines no estimator when a share `zero_mass` of the points is 0.

        With `shrinkage`, that also depends on the `ratio` p/n.
        """
        fault = self._shape_fault or (
            self._shrinkage_fault(zero_mass, shrinkage, ratio) if shrinkage else self._range_fault(zero_mass)
        )
        if fault:
            raise InputError(f"the weight {parse.shorten(self)} defines no Maronna estimator: {fault}")

    @cached_property
    def _shape_fault(self) -> str | None:
        with self._searching() as search:
            for lower, upper, formula, _ in self._pieces:
                of_u, of_phi = _slopes(formula)
                for expr, wrong, fault in (
                    (formula, (-1, 0), "u must be positive, but it is not at"),
                    (of_u, (1,), "u must be non-increasing, but it is increasing near"),
                    (of_phi, (-1,), "phi(t) = t u(t) must be non-decreasing, but it is decreasing near"),
                ):
                    if places := [place for sign, place in search.signs(expr, lower, upper) if sign in wrong]:
                        return f"{fault} t = {places[0]:.6g}"
        return None

    def _range_fault(self, zero_mass: sp.Expr | float) -> str | None:
        if self.is_tyler:
            return "Tyler's weight is infinite at 0, where the texture has an atom" if zero_mass else None
        if self.phi_sup <= 1:
            return f"sup phi must exceed 1, where phi(t) = t u(t), but it is {self.phi_sup}"
        if self.phi_at_zero >= 1:
            return f"phi(0+) must be below 1, where phi(t) = t u(t), but it is {self.phi_at_zero}"
        if zero_mass == 1 or (1 - zero_mass) * self.phi_sup <= 1:
            return f"P(tau > 0) sup phi must exceed 1, but P(tau > 0) = {1 - zero_mass} and sup phi = {self.phi_sup}"
        return self._atom_fault(zero_mass)

    def _shrinkage_fault(self, zero_mass: sp.Expr | float, shrinkage: sp.Expr, ratio: sp.Expr) -> str | None:
        """The mean of (1 - shrinkage) phi is below 1, and below n/p. The identity makes up for any smaller one."""
        if shrinkage <= (least := self.least_shrinkage(ratio)):
            return (
                f"at p/n = {float(ratio):.6g} the shrinkage must exceed 1 - min(1, n/p)/phi(0+) = {float(least):.6g}, "
                f"where phi(t) = t u(t), but it is {float(shrinkage):.6g}"
            )
        return "the texture is always 0" if zero_mass == 1 else self._atom_fault(zero_mass)

    def _atom_fault(self, zero_mass: sp.Expr | float) -> str | None:
        is_infinite = zero_mass and not self.at_zero.is_finite
        return "u is infinite at 0, where the texture has an atom" if is_infinite else None

    def least_shrinkage(self, ratio: sp.Expr) -> sp.Expr:
        """Any greater shrinkage gives an estimator at this ratio p/n."""
        return max(1 - 1 / (max(ratio, 1) * self.phi_at_zero), sp.S.Zero) if self.phi_at_zero else sp.S.Zero

    def __repr__(self) -> str:
        return str(self._as_written).replace("Min", "min").replace("Max", "max").replace("Abs", "abs")

    def latex(self) -> str:
        return latex(self._as_written)

    @property
    def _as_written(self) -> sp.Expr:
        return self.formula.xreplace({t: sp.Symbol(self.variable)}) if self.variable != t.name else self.formula


def as_weight(value: object, parameter: str | None = None, variable: str = "t") -> Weight:
    """A weight from a formula in `variable`, as text or in SymPy. A family also has the symbol named `parameter`."""
    if isinstance(value, Weight):
        return value
    names = {variable: t}
    if parameter is not None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", parameter) or parameter in ("t", variable):
            raise InputError(f"the parameter of a weight must be a name other than t, not {parse.shorten(parameter)}")
        names[parameter] = sp.Symbol(parameter, real=True)
    if isinstance(value, sp.Expr):
        value = repr(Weight(value.xreplace({sp.E: sp.Symbol("e")})))
    elif callable(value):
        raise InputError("the weight must be a formula in t, such as '2/(1+t)': a Python function has no derivative")
    formula = parse.formula(value, names, "weight") if isinstance(value, str) else parse.exact(value, "weight")
    if parameter is not None and not formula.has(names[parameter]):
        raise InputError(f"the weight {parse.shorten(value)} does not contain its parameter {parameter}")
    return Weight(formula, names[parameter] if parameter else None, variable=variable)


def read_weight(value: object, parameter: str | None = None) -> Weight:
    """A Maronna weight if the formula is in t, and each point's own weight if it is in tau."""
    direct = isinstance(value, str | sp.Expr) and re.search(r"\btau\b", str(value))
    return as_weight(value, parameter, "tau" if direct else "t")


def as_shrinkage(value: object) -> sp.Expr:
    """The share of the identity in an estimator of scatter."""
    shrinkage = parse.exact(value, "shrinkage")
    if not 0 <= shrinkage < 1:
        raise InputError(f"the shrinkage must be at least 0 and below 1, but it is {parse.shorten(value)}")
    return shrinkage


@lru_cache(maxsize=256)
def _slopes(formula: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Of u and of phi."""
    return formula.diff(t), (t * formula).diff(t)


@lru_cache(maxsize=256)
def _compiled(template: sp.Expr, parameter: sp.Symbol | None, derivative: int) -> Accurate:
    inputs = [t] if parameter is None else [t, parameter]
    if derivative:
        return Accurate(template.diff(t), inputs, scale=template / t)
    return Accurate(template, inputs, nonzero=True)


def limit(expr: sp.Expr, end: sp.Expr) -> sp.Expr:
    """The limit of a smooth formula as t tends to 0 or to infinity."""
    if expr.is_rational_function(t):
        # The ratio of the extreme terms, which is a hundred times quicker than a general limit.
        polynomials = [sp.Poly(part, t).terms() for part in expr.as_numer_denom()]
        ((top,), above), ((bottom,), below) = (terms[-1 if end == 0 else 0] for terms in polynomials)
        growth = bottom - top if end == 0 else top - bottom
        return above / below if growth == 0 else sp.oo if growth > 0 else sp.S.Zero
    value = sp.limit(expr, t, end)
    if not value.is_extended_real or value.has(sp.Limit, sp.AccumBounds):
        raise NotComputable(f"the limit of {expr} as t tends to {end} could not be found")
    return value
