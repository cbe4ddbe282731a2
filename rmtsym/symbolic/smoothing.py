"""Moments of functions of Gaussian variables, as functions of those variables' own means and covariances.

They are smooth even where the functions are not. Write G_k(m, s) for the mean of the k-th derivative of f at
m + sqrt(s) z, which is sqrt(k!/s^k) times its k-th Hermite coefficient. A derivative in m raises k by one, and by the
heat equation one in s raises it by two, and halves it.
"""

from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from ..core.activation_values import corners
from ..core.activations import t
from ..core.errors import RmtsymError
from ..core.features import GaussianFeatures
from ..core.kinks import CORNERS
from ..core.matrices import Argument, Leaf
from .hermite import hermite_coefficient

_ZERO, _ONE = sp.S.Zero, sp.S.One
_DIGITS = 60
_MEAN, _DEVIATION = sp.Dummy("m", real=True), sp.Dummy("d", positive=True)


class GaussianMoment(sp.Expr):
    """Its first arguments are leaves that hold formulas in t."""

    is_commutative = is_real = True
    is_number = False
    precedence = 1000

    @property
    def functions(self) -> list[sp.Expr]:
        return [arg.content for arg in self.args if isinstance(arg, Leaf)]


class Smoothed(GaussianMoment):
    """G_k(mean, variance)."""

    k, mean, variance = (Argument[sp.Expr](i) for i in (1, 2, 3))

    def __new__(cls, function: Any, k: Any, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
        f, k = getattr(function, "content", function), int(k)
        if f.is_polynomial(t):
            return derivative_mean(f, k, mean, variance)
        if (degree := homogeneity(f)) is not None and variance != 1:
            return variance ** ((degree - k) / 2) * cls(f, k, mean / sp.sqrt(variance), _ONE)
        if (level := polynomial_parts(f)[0]) and level.is_number:
            return cls(f - level, k, mean, variance) + (0 if k else level)
        if mean == 0 and (degree is not None or polynomial_parts(f)[k % 2] is not None):
            found = derivative_mean(f, k, mean, variance)
            if found.is_number or degree is None:
                return found
        return sp.Expr.__new__(cls, Leaf(f), sp.Integer(k), mean, variance)

    def _sympystr(self, printer: Any) -> str:
        return f"E[{printer._print(self._integrand)}; t ~ N({', '.join(map(printer._print, self.args[2:]))})]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        law = r"\mathcal{N}\left(" + ", ".join(map(printer._print, self.args[2:])) + r"\right)"
        power = f"^{{{exp}}}" if exp else ""
        return rf"\mathbb{{E}}\left[{printer._print(self._integrand)};\ t \sim {law}\right]{power}"

    @property
    def _integrand(self) -> sp.Expr:
        return sp.Derivative(self.functions[0], (t, self.k)) if self.k else self.functions[0]


class Spread(GaussianMoment):
    """The covariance of two functions of one variable. Arguments: the functions, its mean and its variance."""

    mean, variance = (Argument[sp.Expr](i) for i in (2, 3))

    def __new__(cls, first: Any, second: Any, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
        f, g = sp.ordered([getattr(each, "content", each) for each in (first, second)])
        degrees = homogeneity(f), homogeneity(g)
        if None not in degrees and variance != 1:
            return variance ** (sp.Add(*degrees) / 2) * cls(f, g, mean / sp.sqrt(variance), _ONE)
        if (f * g).is_polynomial(t) and f.is_polynomial(t):
            one, other, both = (Smoothed(each, 0, mean, variance) for each in (f, g, f * g))
            return both - one * other
        return sp.Expr.__new__(cls, Leaf(f), Leaf(g), mean, variance)


class Mehler(GaussianMoment):
    """The covariance of f(u) and g(v). Arguments: f, g, the mean and the variance of u, those of v, and the covariance
    c of u and v. By Mehler's formula it is the sum over k >= 1 of the two G_k times c^k/k!."""

    covariance = Argument[sp.Expr](6)

    def __new__(cls, first: Any, second: Any, *moments: sp.Expr) -> sp.Expr:
        functions = [getattr(each, "content", each) for each in (first, second)]
        node = sp.Expr.__new__(cls, *map(Leaf, functions), *moments)
        degrees = [sp.degree(f, t) for f in functions if f.is_polynomial(t)]
        if degrees or node.covariance == 0:
            return sp.Add(*(node.term(k) for k in range(1, min(degrees, default=0) + 1)))
        return node

    def term(self, k: int) -> sp.Expr:
        first, second = (Smoothed(f, k, *self.args[i : i + 2]) for f, i in zip(self.functions, (2, 4), strict=True))
        return first * second * self.covariance**k / sp.factorial(k)

    def _sympystr(self, printer: Any) -> str:
        f, g = (printer._print(f.subs(t, sp.Symbol(name))) for f, name in zip(self.functions, "uv", strict=True))
        return "Cov[{}, {}; u ~ N({}, {}), v ~ N({}, {}), Cov[u, v] = {}]".format(
            f, g, *map(printer._print, self.args[2:])
        )

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        f, g = (printer._print(f.subs(t, sp.Symbol(name))) for f, name in zip(self.functions, "uv", strict=True))
        m, s, n, r, c = map(printer._print, self.args[2:])
        laws = rf"u \sim \mathcal{{N}}({m}, {s}),\ v \sim \mathcal{{N}}({n}, {r}),\ \operatorname{{Cov}}[u, v] = {c}"
        return rf"\operatorname{{Cov}}\left[{f}, {g};\ {laws}\right]" + (f"^{{{exp}}}" if exp else "")


@lru_cache(maxsize=1 << 12)
def derivative_mean(f: sp.Expr, k: int, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
    """G_k(mean, variance): in closed form where there is one, or else as a mean over z."""
    if variance == 0:
        return _derivative(f, k).xreplace({t: mean})
    if mean == 0 and (part := polynomial_parts(f)[k % 2]) is not None:
        f = part
    formula = _in_deviation(f, k, mean == 0)
    return formula.xreplace({_MEAN: mean, _DEVIATION**2: variance, _DEVIATION: sp.sqrt(variance)})


@cache
def _derivative(f: sp.Expr, k: int) -> sp.Expr:
    return sp.expand_mul(_derivative(f, k - 1).diff(t)) if k else f


@cache
def _in_deviation(f: sp.Expr, k: int, centred: bool) -> sp.Expr:
    mean = _ZERO if centred else _MEAN
    found = hermite_coefficient(f, k, _DEVIATION, mean) * sp.sqrt(sp.factorial(k)) / _DEVIATION**k
    return sp.expand(found) if f.is_polynomial(t) else min(found, sp.factor(found), key=sp.count_ops)


def product_of(f: sp.Expr, g: sp.Expr) -> sp.Expr:
    """f g, almost everywhere: the square of a sign is 1."""
    return (f * g).replace(lambda x: x.is_Pow and isinstance(x.base, sp.sign), lambda x: x.base ** (x.exp % 2))


@cache
def homogeneity(f: sp.Expr) -> sp.Expr | None:
    """The d for which f(c t) = c^d f(t) at every positive c, if there is one."""
    x = sp.Dummy(positive=True)
    sides = [sp.expand(f.subs(t, sign * x)).as_coeff_exponent(x) for sign in (1, -1)]
    degrees = {degree for constant, degree in sides if constant != 0}
    is_power = len(degrees) == 1 and not any(constant.has(x) for constant, _ in sides)
    return degree if is_power and (degree := degrees.pop()).is_Rational else None


@cache
def has_second_moment(f: sp.Expr) -> bool:
    """At the variance 1."""
    try:
        GaussianFeatures(f, np.ones(1))
    except RmtsymError:
        return False
    return True


@cache
def is_smooth(f: sp.Expr) -> bool:
    """Whether its formula shows that it has every derivative on the whole line."""
    bases = [part.base for part in f.atoms(sp.Pow) if not (part.exp.is_Integer and part.exp > 0)]
    bases += [part.args[0] for part in f.atoms(sp.log)]
    return not f.has(*CORNERS, sp.floor, sp.ceiling, sp.tan) and all(base.is_positive for base in bases)


@cache
def polynomial_parts(f: sp.Expr) -> tuple[sp.Expr | None, sp.Expr | None]:
    """The even part of f if it is constant, and the odd part if it is linear. Either is None otherwise.

    Between its corners f is analytic, so an identity that holds to 50 digits at a generic point holds throughout.
    """
    ends = np.unique(np.r_[0, 1, 3, np.abs(places := corners(f, 100, 20)), np.abs(places).max(initial=0) + 7])
    points = [sp.Rational(low + (high - low) / np.e) for low, high in pairwise(ends) if high - low > 1e-9]
    values = [(x, *(f.subs(t, side * x).evalf(_DIGITS) for side in (1, -1))) for x in points]
    even = _constant([(right + left) / 2 for _, right, left in values])
    slope = _constant([(right - left) / (2 * x) for x, right, left in values])
    return even, None if slope is None else slope * t


def _constant(values: list[sp.Expr]) -> sp.Expr | None:
    """The short fraction that all the values are, if there is one."""
    if not all(value.is_Number and value.is_finite for value in values):
        return None
    fraction = sp.Rational(values[0]).limit_denominator(10**12)
    return fraction if all(abs(value - fraction) < 1e-50 for value in values) else None


def parity(f: sp.Expr) -> int | None:
    """1 for an even function, and -1 for one that is odd but for a constant."""
    even, odd = polynomial_parts(f)
    return 1 if odd == 0 else -1 if even is not None else None
