"""The sum of polygamma functions that the cumulants of a Wishart log determinant hold, and its asymptotic series."""

from typing import Any

import sympy as sp
from mpmath.libmp import prec_to_dps

from .errors import NotComputable
from .scalars import Provided


class MultiPolygamma(sp.Function):
    """``MultiPolygamma(r, a, p)``: the sum of polygamma(r, a - i/2) over i = 0, ..., p - 1."""

    nargs = 3
    sign = r"\psi"

    def _eval_is_real(self) -> bool | None:
        return self.args[1].is_real or None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        if argindex != 2:
            raise NotComputable(f"{self} is defined for whole orders and dimensions only, so it has no slope in them")
        return self.func(self.args[0] + 1, *self.args[1:])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.rewrite(sp.polygamma).evalf(prec_to_dps(prec)) if self.is_number else None

    def _eval_rewrite_as_polygamma(self, r: sp.Expr, a: sp.Expr, p: sp.Expr, **hints: Any) -> sp.Expr:
        # Duplication joins the terms at a and a - 1/2, and the sums then telescope, at any p.
        low = a - p / 2
        doubled = 2**r * (_antidifference(r, 2 * a + 1) - _antidifference(r, 2 * low + 1)) - (0 if r else p * sp.log(2))
        return doubled - (_polygamma(r, a + sp.S.Half) - _polygamma(r, low + sp.S.Half)) / 2

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.rewrite(sp.polygamma))})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        r, a, p = map(printer._print, (self.args[0], sp.together(self.args[1]), self.args[2]))
        order = {"0": "", "1": "'"}.get(r, f"^{{({r})}}")
        body = rf"{self.sign}_{{{p}}}{order}\left({a}\right)"
        return body if exp is None else f"{{{body}}}^{{{exp}}}"


class ComplexMultiPolygamma(MultiPolygamma):
    """``ComplexMultiPolygamma(r, a, p)``: the sum of polygamma(r, a - i) over i = 0, ..., p - 1."""

    sign = r"\tilde{\psi}"

    def _eval_rewrite_as_polygamma(self, r: sp.Expr, a: sp.Expr, p: sp.Expr, **hints: Any) -> sp.Expr:
        return _antidifference(r, a + 1) - _antidifference(r, a - p + 1)


def _antidifference(r: sp.Expr, x: sp.Expr) -> sp.Expr:
    """A function that grows by polygamma(r, x) from x to x + 1."""
    return (x - 1) * _polygamma(r, x) + (r * _polygamma(r - 1, x) if r else -x)


def _polygamma(order: sp.Expr, x: sp.Expr) -> sp.Expr:
    # Unevaluated, since SymPy would write out a harmonic number of x terms.
    return sp.polygamma(order, x, evaluate=False)


def by_stirling(expr: sp.Expr, size: sp.Symbol, order: int) -> sp.Expr:
    """The series of `expr` in 1/`size` up to that `order`, which SymPy cannot find for polygamma functions."""
    t, rest, logarithm = sp.Dummy(positive=True), sp.Dummy(), sp.Dummy(positive=True)
    growing = [function for function in expr.atoms(sp.polygamma) if function.has(size)]
    terms = max(order, 0) + 2
    while True:
        found = {function: _stirling(function, size, t, terms, rest) for function in growing}
        small = expr.xreplace(found).xreplace({sp.log(size): logarithm}).subs(size, 1 / t)
        series = small.series(t, 0, order, logx=-logarithm).removeO()
        # A large factor in front of a polygamma function calls for more of its terms.
        if not series.has(rest):
            break
        terms *= 2
    proviso = sp.Mul(*(Provided(_rate(function, size)[1] > 0) for function in growing))
    return proviso * series.xreplace({logarithm: sp.log(size), t: 1 / size}) + sp.Order(size**-order, (size, sp.oo))


def _stirling(function: sp.polygamma, size: sp.Symbol, t: sp.Symbol, terms: int, rest: sp.Symbol) -> sp.Expr:
    """polygamma(r, a size + b) as a polynomial in t = 1/size, and `rest` times the next power of t.

    With y = a size, the digamma function of y + b is log y less the sum of (-1)^k B_k(b)/(k y^k).
    """
    (r, x), (number, rate), y = function.args, _rate(function, size), sp.Dummy(positive=True)
    shift = x.subs(size, 0)
    tail = sp.Add(*((-1) ** k * sp.bernoulli(k, shift) / (k * y**k) for k in range(1, terms)), rest / y**terms)
    logarithm = sp.log(number) + sp.log(rate) + sp.log(size)
    return (sp.log(y) - tail).diff(y, r).xreplace({sp.log(y): logarithm, y: number * rate / t})


def _rate(function: sp.polygamma, size: sp.Symbol) -> tuple[sp.Rational, sp.Expr]:
    """The slope of the argument in `size`, as a positive number times the rest."""
    r, x = function.args
    slope = sp.expand(x.diff(size))
    if not (r.is_Integer and r >= 0) or slope.has(size) or slope.is_nonpositive:
        raise NotComputable(f"{function} has a series only if its argument grows in proportion to {size}")
    number, rate = slope.primitive()
    return number, rate
