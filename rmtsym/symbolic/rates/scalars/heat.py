"""Gaussian moments as smooth functions of a mean m and a variance s, and their divided differences in both."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import comb
from operator import eq
from typing import Any

import sympy as sp
from gmpy2 import mpq

from ....core.activations import t
from ....core.mean import Mean
from ....core.named import abbreviate
from ....core.scalars import Tr
from ...smoothing import derivative_mean, polynomial_parts, product_of
from ..region import ORDER_ONE, Order
from .atoms import are_close, divided
from .functions import CONTEXT
from .polynomial import Poly, express
from .ring import Ring, RingAtom, Scalar

_M, _S = sp.Dummy("m", real=True), sp.Dummy("s", positive=True)
# The most operations in a constant that is written out, and the highest derivative whose sign is looked for.
_SHORT, _HIGHEST_SIGNED = 30, 4
Derivatives = Callable[[sp.Expr, int], Any]


@dataclass(frozen=True)
class HeatFunction:
    """G_k(m, s) for one function. For two, the covariance of their values."""

    functions: tuple[sp.Expr, ...]
    k: int = 0

    def formula(self, i: int, j: int, m: sp.Expr, s: sp.Expr) -> sp.Expr:
        """Its derivative of order i in m and j in s."""
        return self._derivative(i, j, lambda f, k: derivative_mean(f, k, m, s))

    def number(self, i: int, j: int, m: Any, s: Any) -> Any:
        """The same for generic functions with the symmetries of these."""
        return self._derivative(i, j, lambda f, k: _generic(f, k, m, s))

    def _derivative(self, i: int, j: int, G: Derivatives) -> Any:
        if len(self.functions) == 1:
            return G(*self.functions, self.k + i + 2 * j) / 2**j
        f, g = self.functions
        leibniz = (
            comb(i, a) * comb(j, b) * G(f, a + 2 * b) * G(g, i - a + 2 * (j - b))
            for a, b in product(range(i + 1), range(j + 1))
        )
        return (G(product_of(f, g), i + 2 * j) - sum(leibniz)) / 2**j

    def sign(self, i: int, j: int, centred: bool) -> int:
        """The sign that this derivative is known to keep, at the mean 0 if `centred`, or else 0."""
        if len(self.functions) == 2:
            # A variance is positive, as its function is not constant.
            return int(len(set(self.functions)) == 1 and not i + j)
        return _sign(*self.functions, self.k + i + 2 * j, centred)

    def constant(self, ring: Ring, i: int, j: int, mean: Poly, variance: Poly) -> Poly:
        """That derivative at limits, as an atom of order 1. Unless it is a short product, it gets a name."""
        if (formula := self.formula(i, j, express(mean), express(variance))) == 0:
            return Poly()
        sign, is_closed = self.sign(i, j, not mean), not formula.has(Mean)
        formula = min(formula, sp.factor(formula), key=sp.count_ops) if is_closed and formula.is_Add else formula
        # The engine can judge any formula in the scale of C, but no other function of its spectrum.
        is_plain = formula.atoms(Tr) <= {Tr(ring.classes.C)} or (sign and not formula.atoms(sp.Add))
        factors = (x.base if x.is_Pow and x.exp > 0 else x for x in sp.Mul.make_args(formula))
        is_short = sp.count_ops(formula) <= _SHORT and not any(x.is_Add for x in factors)
        if is_closed and (formula.is_number or (is_plain and is_short)):
            m, s = (sp.Float(ring.number(x).real, CONTEXT.dps) if x else sp.S.Zero for x in (mean, variance))
            # With its true value at generic limits, relations between closed forms show.
            scale, rest = formula.as_coeff_Mul(rational=True)
            value = sp.re((self.formula(i, j, m, s) / scale).evalf(CONTEXT.dps))
            return ring.constant(scale) * ring.constant(rest, CONTEXT.mpf(str(value)))
        depth = self.k + i + 2 * j
        scale = sp.S(sign or 1) / 2**j
        names, definition = ring.cached("heat names", dict[sp.Expr, sp.Expr]), formula / scale
        if definition not in names:
            stem, index = ("a", depth) if len(self.functions) == 1 else ("v", depth or "")
            marks = "'" * sum(str(name).rstrip("'") == f"{stem}{index}" for name in names.values())
            names[definition] = abbreviate(f"{stem}{index}{marks}", f"{{{stem}{marks}_{{{index}}}}}", definition)
        ring.signs[name := names[definition]] = abs(sign)
        return ring.constant(scale) * Poly.of(ring.atom(Scalar, name, node=name, sign=abs(sign)))


@cache
def _sign(f: sp.Expr, k: int, centred: bool) -> int:
    if k == 0 and f.is_nonnegative:
        return 1
    formula = derivative_mean(f, k, sp.S.Zero if centred else _M, _S) if k <= _HIGHEST_SIGNED else _M
    return 1 if formula.is_positive else -1 if formula.is_negative else 0


def _generic(f: sp.Expr, k: int, m: Any, s: Any) -> Any:
    """G_k of a sum of waves that stands for f. It is linear in f, and has the same polynomial parts."""
    total = CONTEXT.zero
    for term, weight in f.as_coefficients_dict().items():
        for odd, part in enumerate(polynomial_parts(term)):
            if part is None:
                shift = (k - odd) * CONTEXT.pi / 2
                value = sum(
                    c * w**k * CONTEXT.cos(w * m + shift) * CONTEXT.exp(-w * w * s / 2) for c, w in _waves(term, odd)
                )
            else:
                constant, slope = (_mpf(x) for x in (part.diff(t, k).subs(t, 0), part.diff(t, k + 1)))
                value = constant + slope * m
            total += _mpf(weight) * value
    return total


def _mpf(fraction: sp.Rational) -> Any:
    return CONTEXT.mpf(fraction.p) / fraction.q


@cache
def _waves(f: sp.Expr, odd: int) -> list[tuple[Any, Any]]:
    source = random.Random(f"{f} {odd}")
    return [(CONTEXT.mpf(source.random()), CONTEXT.mpf(source.random())) for _ in range(4)]


class HeatDifference(RingAtom):
    """The divided difference of a `function`'s derivative of these `orders`, over some `means` and some `variances`."""

    function: HeatFunction
    orders: tuple[int, int]
    means: tuple[Poly, ...]
    variances: tuple[Poly, ...]

    @staticmethod
    def over(
        ring: Ring,
        function: HeatFunction,
        orders: tuple[int, int],
        means: tuple[Poly, ...],
        variances: tuple[Poly, ...],
    ) -> Poly:
        (f, *others), depth = function.functions, function.k + orders[0] + len(means) - 1
        if not others and not any(means) and polynomial_parts(f)[depth % 2] == 0:
            return Poly()
        key = function, orders, tuple(x.key for x in means), tuple(x.key for x in variances)
        return Poly.of(
            ring.atom(HeatDifference, key, function=function, orders=orders, means=means, variances=variances)
        )

    def classify(self) -> None:
        self.inner = self.means + self.variances
        self.depths = self.orders[0] + len(self.means) - 1, self.orders[1] + len(self.variances) - 1
        self.sign = self.function.sign(*self.depths, not any(self.means))
        self.tight = bool(self.sign)
        self.samples = frozenset().union(*map(Poly.samples, self.inner))

    @cached_property
    def node(self) -> sp.Expr:
        means, variances = (list(map(express, x)) for x in (self.means, self.variances))
        return self._divided(self.function.formula, means, variances, eq)

    @cached_property
    def number(self) -> Any:
        means, variances = (sorted(map(self.ring.number, x), key=abs) for x in (self.means, self.variances))
        return self._divided(self.function.number, means, variances, are_close)

    def _divided(self, derivative: Callable[..., Any], means: list[Any], variances: list[Any], same: Any) -> Any:
        def in_variance(i: int, m: Any) -> Any:
            return divided(lambda j, s: derivative(i, j, m, s), self.orders[1], variances, same)

        return divided(in_variance, self.orders[0], means, same)

    def order(self, mu: mpq) -> Order:
        return ORDER_ONE
