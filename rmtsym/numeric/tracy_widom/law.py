"""rs.TracyWidom: the limiting laws of the largest eigenvalue."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from flint import arb, fmpq

from ...core.errors import InputError
from ...core.exclusive import arb_precision
from ...core.results import Result
from ...core.steps import Step, Steps
from ...core.text import Prose
from ...core.types import Value
from ..digits import Digits, Effort, check_digits, confirmed
from ..precision import middle
from ..real_arrays import fraction, probabilities, real_array, shaped_like
from . import precise
from .doubles import Array, in_doubles

_FORMULAS = {
    1: r"F_1(s) = e^{-(v + w)/2}",
    2: r"F_2(s) = e^{-v}",
    4: r"F_4(s/\sqrt2) = e^{-v/2}\cosh(w/2)",
}
_AT_INFINITY = {"cdf": (0, 1), "sf": (1, 0), "pdf": (0, 0)}
_BLOCK = 2048  # points whose polynomials stay in the cache


class TracyWidom(Result):
    """The Tracy-Widom law for real (`beta` = 1), complex (2) or quaternion (4) matrices.

    If the spectrum of a Gaussian ensemble of size p fills [-2, 2], the largest eigenvalue is about 2 + TW p^(-2/3). For
    `beta` = 4 it is 2 + 2^(-1/6) TW p^(-2/3): the scale is Tracy and Widom's own, in which the mean is -2.3069.

    Without `digits`, results are doubles: to 1e-13, and to a relative 1e-11 in both tails. With `digits` every digit is
    right, and a float stands for the decimal that it prints as.
    """

    def __init__(self, beta: int = 1) -> None:
        if isinstance(beta, bool) or np.ndim(beta) or beta not in tuple(_FORMULAS):
            raise InputError(f"beta must be 1 (real), 2 (complex) or 4 (quaternion), not {beta!r}")
        self.beta = int(beta)

    def cdf(self, x: Any, digits: int | None = None) -> Value:
        """P(X <= x), at a number or an array."""
        return self._at("cdf", x, digits, lambda depth, _: (-depth).exp())

    def sf(self, x: Any, digits: int | None = None) -> Value:
        """P(X > x), at a number or an array."""
        return self._at("sf", x, digits, lambda depth, _: -(-depth).expm1())

    def pdf(self, x: Any, digits: int | None = None) -> Value:
        """The density, at a number or an array."""
        return self._at("pdf", x, digits, lambda depth, rate: rate * (-depth).exp())

    def ppf(self, probability: Any, digits: int | None = None) -> Value:
        """The x at which the distribution function is `probability`."""
        return self._quantile(probability, digits, upper=False)

    def isf(self, probability: Any, digits: int | None = None) -> Value:
        """The x at which the upper tail is `probability`."""
        return self._quantile(probability, digits, upper=True)

    def mean(self, digits: int | None = None) -> Value:
        return self._moment(0, digits)

    def var(self, digits: int | None = None) -> Value:
        return self._moment(1, digits)

    def _moment(self, index: int, digits: int | None) -> Any:
        if digits is not None:
            return _settled(lambda effort: precise.moments(self.beta, effort)[index], digits)
        # The trapezoid rule on an entire density.
        x = np.arange(-16, 24, 1 / 8)
        masses = in_doubles(self.beta).pdf(x) / 8
        mean = float(masses @ x)
        return (mean, float(masses @ (x - mean) ** 2))[index]

    def _at(self, name: str, x: Any, digits: int | None, formula: Callable[[arb, arb], arb]) -> Any:
        points = real_array(x, "x", infinite=True)
        if digits is None:
            return shaped_like(
                _in_blocks(getattr(in_doubles(self.beta), name), np.asarray(points.ravel(), float)), points
            )

        def one(point: Any) -> Digits:
            if math.isinf(point):
                return Digits(str(_AT_INFINITY[name][int(point > 0)]))
            place = fraction(point, decimal=True)
            return _settled(lambda effort: formula(*precise.at(self.beta, _ball(place), effort)), digits)

        check_digits(digits)
        return shaped_like(np.fromiter(map(one, points.flat), object), points)

    def _quantile(self, probability: Any, digits: int | None, upper: bool) -> Any:
        levels, is_inside = probabilities(probability)
        flat = levels.ravel()
        if is_inside:
            rough = _in_blocks(partial(self._rough_quantiles, upper), flat)
        else:
            inside, rough = (flat > 0) & (flat < 1), np.where((flat == 0) == upper, np.inf, -np.inf)
            rough[inside] = self._rough_quantiles(upper, flat[inside])
        if digits is None:
            return shaped_like(rough, levels)

        def one(level: Any, guess: float) -> Digits:
            if math.isinf(guess):
                return Digits(str(guess))
            below = 1 - fraction(level, decimal=True) if upper else fraction(level, decimal=True)
            return _settled(lambda effort: precise.point(self.beta, _depth(below), guess, effort), digits)

        check_digits(digits)
        return shaped_like(np.fromiter(map(one, flat, rough), object), levels)

    def _rough_quantiles(self, upper: bool, levels: Any) -> Array:
        if levels.dtype == object:
            depths = np.array([float(_depth(1 - level if upper else level)) for level in levels])
        else:
            depths = -np.log1p(-levels) if upper else -np.log(levels)
        return in_doubles(self.beta).point(depths)

    def _evaluate(self, values: Mapping[Any, Any], digits: int | None) -> "TracyWidom":
        if digits is not None:
            raise InputError("give digits to the method that you call, as in law.sf(2, digits=30)")
        return self

    @property
    def steps(self) -> Steps:
        definition = (
            r"Let $q'' = sq + 2q^3$ with $q \sim \operatorname{Ai}$ at $+\infty$, $v = \int_s^\infty (x - s) q^2\,dx$ "
            rf"and $w = \int_s^\infty q\,dx$. The Tracy-Widom law is ${_FORMULAS[self.beta]}$."
        )
        method = "Taylor series continue $q$ from where it is Ai to within rounding."
        return Steps([Step("assumed", Prose(definition)), Step("evaluated", Prose(method))])

    def __repr__(self) -> str:
        return f"Tracy-Widom law with beta = {self.beta}"

    def latex(self) -> str:
        return rf"\mathrm{{TW}}_{{{self.beta}}}"


def _settled(compute: Callable[[Effort], arb], digits: int) -> Digits:
    def run(effort: Effort) -> dict[str, Any]:
        # The exponent of a far tail takes up to eight digits of its logarithm.
        with arb_precision(math.ceil((effort.numbers.digits + 10) * math.log2(10))):
            return {"the value": middle(compute(effort))}

    return confirmed(run, digits)["the value"]


def _ball(number: Fraction) -> arb:
    return arb(fmpq(number.numerator, number.denominator))


def _depth(level: Fraction) -> arb:
    return -_ball(level).log() if 2 * level < 1 else -_ball(level - 1).log1p()


def _in_blocks(function: Callable[[Any], Array], points: Any) -> Array:
    if len(points) <= _BLOCK:
        return function(points)
    return np.concatenate([function(points[start : start + _BLOCK]) for start in range(0, len(points), _BLOCK)])
