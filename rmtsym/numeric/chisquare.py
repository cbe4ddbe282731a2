"""The generalised chi-square law: a weighted sum of noncentral chi-squares, a normal term and a constant."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ..core.errors import InputError, NotComputable
from ..core.exclusive import exclusive
from ..core.latex import latex
from ..core.results import Result
from ..core.steps import Step, Steps
from ..core.text import Prose
from ..core.types import Value
from .chisquare_contour import CENTRED, Array, ChiSquareTerms, Integrand, upper_tails
from .chisquare_digits import upper_tail
from .digits import Digits, check_digits
from .real_arrays import extended, fraction, real_array


class GeneralisedChiSquare(Result):
    """The law of ``offset + normal*Z + sum(weights[j] * chi2(degrees[j], noncentralities[j]))``, all independent.

    Weights may have either sign. Without `digits`, results are doubles with relative error below 1e-12 in both tails.
    With `digits` every digit is right, and a float in the input stands for the decimal that it prints as.
    """

    def __init__(self, weights: Any, degrees: Any = 1, noncentralities: Any = 0, normal: Any = 0, offset: Any = 0):
        weights = np.atleast_1d(real_array(weights, "weights", most_axes=1))
        columns = [weights]
        for name, given in (("degrees", degrees), ("noncentralities", noncentralities)):
            values = real_array(given, name, most_axes=1)
            if values.ndim and values.shape != weights.shape:
                raise InputError(f"{name} has {len(values)} entries, but weights has {len(weights)}")
            columns.append(values if values.ndim else np.full(weights.shape, values))
        if (columns[1] <= 0).any():
            raise InputError(f"degrees must be positive, not {columns[1].min()}")
        if (columns[2] < 0).any():
            raise InputError(f"noncentralities cannot be negative, as {columns[2].min()} is")
        self.weights, self.degrees, self.noncentralities = (column[weights != 0] for column in columns)
        self.normal = abs(real_array(normal, "normal", most_axes=0).item())
        self.offset = real_array(offset, "offset", most_axes=0).item()

    @cached_property
    def _unit(self) -> float:
        """A power of two near the largest weight. Working in this unit rounds nothing and prevents overflow."""
        return math.ldexp(1, math.frexp(max(np.abs(self.weights).max(initial=0), self.normal))[1] - 1)

    @cached_property
    def _terms(self) -> ChiSquareTerms:
        w, k, lam = map(extended, (self.weights, self.degrees, self.noncentralities))
        return ChiSquareTerms(w / self._unit, k, lam, float(self.normal) / self._unit, lam > CENTRED)

    def _origin(self, decimal: bool) -> Fraction:
        """The offset, with the means of the centred terms."""
        pairs = zip(self.weights[self._terms.centred], self.noncentralities[self._terms.centred], strict=True)
        return fraction(self.offset, decimal) + sum(fraction(w, decimal) * fraction(lam, decimal) for w, lam in pairs)

    @property
    def mean(self) -> float:
        return float(self._origin(False)) + self._unit * self._terms.mean()

    @property
    def variance(self) -> float:
        return self._unit * self._unit * self._terms.variance()

    @cached_property
    def _bounded(self) -> tuple[bool, bool]:
        """Whether the offset bounds the law from below, and from above."""
        return not self.normal and bool((self._terms.w > 0).all()), not self.normal and bool((self._terms.w < 0).all())

    def support(self) -> tuple[float, float]:
        below, above = self._bounded
        return float(self.offset) if below else -math.inf, float(self.offset) if above else math.inf

    def sf(self, x: Any, digits: int | None = None) -> Value:
        """P(X > x), at a number or an array."""
        return self._at(x, 1, digits)

    def cdf(self, x: Any, digits: int | None = None) -> Value:
        """P(X <= x), at a number or an array."""
        return self._at(x, -1, digits)

    def pdf(self, x: Any, digits: int | None = None) -> Value:
        """The density, at a number or an array."""
        if all(self._bounded):
            raise NotComputable("this law is a constant, so it has no density")
        return self._at(x, 0, digits)

    def ppf(self, probability: float) -> float:
        """The x at which the cdf is `probability`."""
        return self._quantile(probability, -1)

    def isf(self, probability: float) -> float:
        """The x at which the upper tail is `probability`."""
        return self._quantile(probability, 1)

    def _at(self, x: Any, side: int, digits: int | None) -> Any:
        """The upper tail (side 1), the lower tail (side -1) or the density (side 0)."""
        points = real_array(x, "x", infinite=True)
        if digits is None:
            values = self._doubles(points.ravel(), side)
        else:
            values = np.fromiter(self._to_digits(points.ravel(), side, check_digits(digits)), object)
        return values.reshape(points.shape) if points.ndim else values.item()

    def _to_digits(self, points: Array, side: int, digits: int) -> list[Digits]:
        return [self._digits(point, side, digits, decimal=True) for point in points]

    def _doubles(self, points: Array, side: int) -> Array:
        values = np.full(len(points), np.nan)
        gaps = extended(points, self._origin(False)) / self._unit
        below, above = self._bounded
        # Points at the offset or outside the support are left to `_digits`, which compares exactly.
        edge = extended(points, fraction(self.offset, False)) if self._terms.centred.any() else gaps
        inside = np.isfinite(gaps) & ((edge > 0) & (not above) | (edge < 0) & (not below))
        if not (below or above) and (side or self.normal or self._terms.k.sum() > 2):
            inside |= edge == 0
        # The tail that was asked for is integrated directly, unless it is so near 1 that its complement serves.
        upper = gaps >= self._terms.mean() - 3 * side * math.sqrt(self._terms.variance())
        for sign, chosen in ((1, inside & upper), (-1, inside & ~upper)):
            if chosen.any():
                found = upper_tails(self._terms if sign > 0 else -self._terms, sign * gaps[chosen], side == 0)
                values[chosen] = np.minimum(found if sign == side else 1 - found, 1) if side else found / self._unit
        for i in np.flatnonzero(np.isnan(values)):
            values[i] = float(self._digits(points[i], side, 17, decimal=False))
        return values

    @exclusive()
    def _digits(self, point: Any, side: int, digits: int, decimal: bool) -> Digits:
        x = point if abs(point) == math.inf else fraction(point, decimal)
        offset = fraction(self.offset, decimal)
        below, above = self._bounded
        if side == 0 and x == offset and not self.normal and (special := self._density_at_offset()) is not None:
            return Digits(str(special.evalf(digits)).replace("oo", "inf"))
        if x == math.inf or (above and x >= offset):
            return Digits("1" if side < 0 else "0")
        if x == -math.inf or (below and x <= offset):
            return Digits("1" if side > 0 else "0")
        rough, origin = self._terms, self._origin(decimal)
        if abs(x - offset) < abs(x - origin):  # so far from the mean, it is the centred form that cancels
            rough, origin = replace(rough, centred=np.zeros_like(rough.centred)), offset
        gap = extended(np.array([x], dtype=object), origin)[0] / self._unit
        sign = -1 if side < 0 or (side == 0 and gap < rough.mean()) else 1
        rows = zip(self.weights, self.degrees, self.noncentralities, strict=True)
        terms = [(sign * fraction(w, decimal), fraction(k, decimal), fraction(lam, decimal)) for w, k, lam in rows]
        with np.errstate(all="ignore"):
            guide = Integrand(rough if sign > 0 else -rough, sign * gap, side == 0)
        if guide.height < -1e18:
            raise NotComputable("this point is too far in the tail: the result is below exp(-1e18)")
        normal, unit = fraction(self.normal, decimal), Fraction(self._unit)
        value = upper_tail(terms, normal, sign * (x - offset), guide, unit, digits + 8)
        return Digits(value.mid().str(digits, radius=False, more=True))

    def _density_at_offset(self) -> sp.Expr | None:
        """The density where every chi-square is zero, if it is not given by the contour."""
        columns = self.weights, self.degrees, self.noncentralities
        w, k, lam = ([sp.Rational(fraction(value, True)) for value in column] for column in columns)
        if not any(self._bounded):
            return sp.oo if sum(k) <= 2 else None
        if sum(k) != 2:
            return sp.oo if sum(k) < 2 else sp.S.Zero
        return sp.exp(-sum(lam) / 2) / sp.prod(abs(2 * wj) ** (kj / 2) for wj, kj in zip(w, k, strict=True))

    def _quantile(self, probability: float, side: int) -> float:
        from scipy.optimize import brentq

        level = float(real_array(probability, "probability", most_axes=0))
        if not 0 <= level <= 1:
            raise InputError(f"probability must lie between 0 and 1, not {probability}")
        if level > 0.5:
            level, side = 1 - level, -side
        end, deviation = self.support()[side > 0], self._unit * math.sqrt(self._terms.variance())
        if level == 0 or deviation == 0:
            return end

        def point(v: float) -> float:
            """From the mean into the tail as v grows. A finite end is approached geometrically."""
            return self.mean + side * deviation * math.sinh(v) if math.isinf(end) else end + (self.mean - end) * 2**-v

        def excess(v: float) -> float:
            return math.log(max(self._at(point(v), side, None), 5e-324)) - math.log(level)

        reach = math.copysign(1, excess(0))
        while excess(reach) * reach > 0:
            reach *= 2
        return point(brentq(excess, 0, reach, xtol=1e-15, rtol=1e-15))

    @property
    def steps(self) -> Steps:
        method = (
            r"With $K$ the cumulant generating function, $P(X > x) = \frac{1}{2\pi i}\int e^{K(t) - tx}\,dt/t$. "
            "The trapezoid rule sums it on a contour through the saddle point, and a finer step confirms the sum."
        )
        return Steps([Step("evaluated", Prose(method))])

    def _summands(self, chi: str, number: Any) -> str:
        rows = list(zip(self.weights, self.degrees, self.noncentralities, strict=True))
        parts = [chi.format(*map(number, row)) for row in rows[:4]]
        parts += [f"({len(rows) - 4} more)"] if len(rows) > 4 else []
        parts += [f"{number(self.normal)} Z"] if self.normal else []
        parts += [number(self.offset)] if self.offset or not parts else []
        return " + ".join(parts).replace("+ -", "- ")

    def __repr__(self) -> str:
        return "law of " + self._summands("{} chi2({}, {})", lambda value: f"{float(value):.6g}")

    def latex(self) -> str:
        def number(value: Any) -> str:
            exact = sp.Rational(fraction(value, False))
            return latex(exact if exact.is_Integer and abs(exact) < 1e6 else sp.Float(exact, 6))

        return self._summands(r"{}\,\chi^2_{{{}}}({})", number).replace(" more)", r"\text{ more})")
