"""The lowering of what is not a polynomial: powers, inverses, determinants and smooth functions."""

from collections.abc import Hashable
from functools import singledispatchmethod

import sympy as sp
from gmpy2 import mpq

from ....core.checks import is_random
from ....core.errors import InputError, NotComputable
from ....core.kernel import Kernel, kernel_of
from ....core.polygamma import MultiPolygamma
from ....core.scalars import Dot, LogDet
from ...algebra.words import invert, join, raised
from ...smoothing import Mehler, Smoothed, Spread
from ..region import HALF, to_mpq
from ..scalars.functions import LOG, Elementary, PowerFunction, SmoothFunction
from ..scalars.kernels import KernelFunction
from ..scalars.mixture_ring import MixtureRing
from ..scalars.polygamma import polygamma_sum
from ..scalars.polynomial import Poly
from ..scalars.ring import Bound, bound_of_sum
from ..vertices import Scope
from ..wick.chaos import Chaos
from .gaussian_moments import heat_series, mehler_series
from .polynomial_rules import PolynomialLowering
from .taylor import NoSeries, centre_of, taylor
from .wisharts import fluctuation_bound

_ANALYTIC = (
    *(sp.exp, sp.sin, sp.cos, sp.tan, sp.asin, sp.acos, sp.atan),
    *(sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc),
)
_HIGHEST_POWER = 12


class Lowering(PolynomialLowering):
    """Smooth functions are expanded to `degree`."""

    def __init__(self, ring: MixtureRing, whole: sp.Basic, degree: int, exact: bool) -> None:
        super().__init__(ring, whole, degree, exact)
        # The arguments of powers and logarithms, which must stay away from zero, each with its expression.
        self.nonzero_centres: dict[Hashable, tuple[Poly, sp.Expr]] = {}
        # Each function that was expanded, with its centre.
        self.expanded: list[tuple[SmoothFunction, Poly]] = []
        self.kernels: dict[Kernel, KernelFunction] = {}

    @singledispatchmethod
    def _value(self, expr: sp.Expr, scope: Scope) -> Chaos:
        return super()._value(expr, scope)

    @_value.register
    def _(self, expr: sp.MatPow, scope: Scope) -> Chaos:
        power, base = _exponent(expr), self.value(expr.base, scope)
        if power >= 0 and power.denominator == 1:
            return self.product([self.value(sp.Identity(expr.rows), scope)] + [base] * int(power), scope)
        if expr.rows == 1:
            return self._apply(PowerFunction(power), base, scope, expr)
        scale, word = self.sums.as_product(base, expr.base)
        if power.denominator == 1:
            word = join(*[invert(word)] * int(-power))
        elif len({part.family for part in word}) < 2:
            word = join(*(raised(part, power) for part in word))
        else:
            raise NotComputable(f"rates cannot take the root of the product {expr.base}")
        factor = self._apply(PowerFunction(power), self.scalar(scale), scope, expr)
        return factor.times(self.with_series_error(self.matrix(word), word), scope)

    @_value.register
    def _(self, expr: LogDet, scope: Scope) -> Chaos:
        ring = self.ring
        scale, word = self.sums.as_product(self.value(expr.arg, scope), expr.arg)
        of_word = sum((ring.logdet(part.base).scaled(part.power) for part in word), Poly())
        of_scale = self._apply(LOG, self.scalar(scale), scope, expr).scaled(Poly.of(ring.p))
        return of_scale.plus(self.with_series_error(self.scalar(of_word), word, 1))

    @_value.register
    def _(self, expr: sp.Pow, scope: Scope) -> Chaos:
        base = expr.base
        if not expr.exp.is_Rational:
            return self.value(sp.exp(expr.exp * sp.log(base), evaluate=False), scope)
        power = _exponent(expr)
        if power > 0 and power.denominator == 1:
            return self.product([self.value(base, scope)] * int(power), scope)
        norms = [x for x in sp.Mul.make_args(base) if _is_square_norm(x.as_base_exp()[0])]
        if norms and base.is_Mul:
            parts = [sp.Pow(x, expr.exp) for x in (*norms, sp.Mul(*(x for x in base.args if x not in norms)))]
            return self.product([self.value(part, scope) for part in parts], scope)
        if base.is_Add and not base.has(sp.MatrixExpr) and not (factored := sp.factor(base)).is_Add:
            if power.denominator == 1:
                return self.value(factored**expr.exp, scope)
            base = factored
        return self._apply(PowerFunction(power), self.value(base, scope), scope, expr)

    @_value.register
    def _(self, expr: sp.Abs, scope: Scope) -> Chaos:
        inner = self.value(expr.args[0], scope)
        return self._apply(PowerFunction(HALF), inner.times(inner, scope), scope, expr)

    @_value.register
    def _(self, expr: sp.log, scope: Scope) -> Chaos:
        if isinstance(expr.args[0], sp.Determinant):
            return self.value(LogDet(expr.args[0].arg), scope)
        return self._apply(LOG, self.value(expr.args[0], scope), scope, expr)

    @_value.register
    def _(self, expr: MultiPolygamma, scope: Scope) -> Chaos:
        return self.scalar(polygamma_sum(self.ring, expr, lambda part: self.value(part).mean))

    @_value.register
    def _(self, expr: sp.Function | sp.Min | sp.Max, scope: Scope) -> Chaos:
        kernel = kernel_of(expr)
        if kernel is None and isinstance(expr, sp.core.function.AppliedUndef) and len(expr.args) == 1:
            raise InputError(f"make {expr.func} with rs.kernel({str(expr.func)!r}), which says that it is smooth")
        if kernel is not None:
            if expr.differentiated and is_random(expr):
                raise NotComputable(f"{expr} is a derivative of a kernel; give that function a name of its own")
            if kernel not in self.kernels:
                self.kernels[kernel] = KernelFunction(self.ring, kernel)
            function: SmoothFunction = self.kernels[kernel]
        elif expr.func in _ANALYTIC:
            function = Elementary(expr.func)
        else:
            raise NoSeries(f"rates cannot expand {expr}: {expr.func} is not one of the smooth functions it knows")
        return self._apply(function, self.value(expr.args[0], scope), scope, expr, getattr(expr, "differentiated", 0))

    @_value.register
    def _(self, expr: Smoothed | Spread, scope: Scope) -> Chaos:
        mean, variance = self.value(expr.mean, scope), self.value(expr.variance, scope)
        return heat_series(expr, mean, variance, self._centred, self.degree, scope)

    @_value.register
    def _(self, expr: Mehler, scope: Scope) -> Chaos:
        return mehler_series(expr, lambda part: self.value(part, scope), self.degree, scope)

    def _apply(self, function: SmoothFunction, argument: Chaos, scope: Scope, node: sp.Expr, k: int = 0) -> Chaos:
        """The k-th derivative of a function at `argument`, by Taylor's theorem if that is random."""
        centre, fluctuation = self._centred(argument, node, function.degree is not None, function.degree is None)
        if fluctuation is None:
            if function is LOG and not centre:
                raise InputError(f"the argument of {node} is zero")
            return self.scalar(self.ring.derivative(function, k, centre))
        if not self.coincident:
            self.expanded.append((function, centre))
            if isinstance(function, KernelFunction):
                function.centres.append(centre)
        deviation = argument - self.scalar(centre)
        return taylor(function, centre, deviation, fluctuation, self.degree, scope)

    def _centred(
        self, argument: Chaos, node: sp.Expr, nonzero: bool, bounded: bool = True
    ) -> tuple[Poly, Bound | None]:
        """Where the argument of `node` concentrates, and a bound on its fluctuation."""
        fluctuation = bound_of_sum(argument.error, *(bound for graph, bound in argument.bounds.items() if graph))
        if self.wisharts:
            fluctuation = bound_of_sum(fluctuation, fluctuation_bound(self.ring, argument.mean))
        centre = centre_of(self.ring, bounded, self.mean(argument), fluctuation, node)
        if nonzero and centre and node.has(sp.MatrixExpr):
            self.nonzero_centres.setdefault(centre.key, (centre, node))
        return centre, fluctuation


def _is_square_norm(expr: sp.Expr) -> bool:
    return isinstance(expr, Dot) and expr.left == expr.right


def _exponent(expr: sp.Expr) -> mpq:
    if not expr.exp.is_Rational or abs(expr.exp) > _HIGHEST_POWER * (1 if expr.has(sp.MatrixExpr) else 8):
        raise NotComputable(f"the exponent of {expr} must be a fraction of size at most {_HIGHEST_POWER}")
    return to_mpq(expr.exp)
