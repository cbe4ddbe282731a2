"""The mean and the variance of the output over the hidden layer, to leading order in the centred kernel matrix.

With h the mean of a feature at each training point, P = h h' + T, k = h_x h + t and kappa = h_x^2 + `own`.
"""

from functools import cache
from typing import NamedTuple

import sympy as sp

from ...core.matrices import covariance, ones, symmetric, vector
from ...core.scalars import Dot, Tr, dot
from ...symbolic.expansions import expand
from ...symbolic.lower import normal_form
from .theory import G, P, k, kappa, lam, n, theory, y

T, t, h, one = symmetric("T", n), vector("t", n), vector("h", n), ones(n)
h_x, own = sp.symbols("h_x T_x", real=True)


class Output(NamedTuple):
    """The mean times lambda, and the variance times lambda^2, as its two factors."""

    mean: sp.Expr
    amplitude: sp.Expr
    spread: sp.Expr


def _exact() -> Output:
    found = theory()
    spread = kappa - dot(k, found.to_variance * k)
    return Output(lam * dot(k, found.to_mean * y), lam**2 * found.amplitude, spread)


@cache
def bounded() -> Output:
    """Where P itself has a bounded norm: for features of mean 0, or centred ones."""
    resolvent = (P + lam * sp.Identity(n)).inv()
    return Output(*(_first_order(part.xreplace({G: resolvent}), [P, k]) for part in _exact()))


@cache
def plain() -> Output:
    """For features of mean 0."""
    return Output(*(part.xreplace({P: T, k: t, kappa: own}) for part in bounded()))


@cache
def centred() -> Output:
    """With an intercept, which takes from each feature and from y their means over the training set."""
    J, inner, across = sp.Identity(n) - one * one.T / n, h * h.T + T, h_x * h + t
    values = {
        P: J * inner * J,
        k: J * (across - inner * one / n),
        kappa: h_x**2 + own - 2 * dot(one, across) / n + dot(one, inner * one) / n**2,
    }
    balanced = {dot(one, y): 0}
    return Output(*(_grouped(_normal(part.xreplace(values)).xreplace(balanced)) for part in bounded()))


@cache
def spiked() -> Output:
    """Without an intercept h h' is not small, but far larger than the ridge: its weight tends to infinity."""
    base, small = covariance("B", n), sp.Dummy(positive=True)
    spike = h * h.T / small
    values = {G: (base + T).inv(), P: spike + T, k: h_x * h / small + t, kappa: h_x**2 / small + own}
    inverse = _inverse(spike + lam * sp.Identity(n))

    def limit(part: sp.Expr) -> sp.Expr:
        series = _first_order(part.xreplace(values), [T, t])
        powers = {x: inverse**-x.exp for x in series.atoms(sp.MatPow) if x.base == base}
        return _at_zero(_normal(series.xreplace(powers)), small)

    return Output(*map(limit, _exact()))


def largest(expr: sp.Expr) -> sp.Expr:
    """The limit of a bounded expression, since T and t have bounded norms, and y, h and 1 have norms near sqrt(n)."""
    small = sp.Dummy(positive=True)
    sized = {node: node / small ** (2 - node.has(t)) for node in expr.atoms(Dot)}
    return _grouped(_at_zero(expr.xreplace(sized | {n: n / small**2}), small))


def _grouped(expr: sp.Expr) -> sp.Expr:
    """A sum with its terms in h alone factored. They nearly cancel, so a product needs a shorter expansion."""
    if not expr.is_Add:
        return expr
    alone, rest = sp.expand(expr).as_independent(T, t, own, as_Add=True)
    return sp.factor(alone) + rest


def _inverse(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """The inverse of lambda I plus a multiple of h h' has the same form, and its action on h fixes the multiple."""
    weight = sp.Dummy()
    guess = sp.Identity(n) / lam + weight * h * h.T
    (value,) = sp.solve(normal_form(dot(h, guess * matrix * h) - dot(h, h)), weight)
    return guess.xreplace({weight: value})


def _at_zero(fraction: sp.Expr, small: sp.Symbol) -> sp.Expr:
    """The limit of a rational function of `small` and of forms, term by term over its denominator."""
    names = {node: sp.Dummy() for node in fraction.atoms(Dot, Tr)}
    named = fraction.xreplace(names)
    reduced = sp.QQ.frac_field(*sp.ordered(named.free_symbols)).from_sympy(named)
    top, bottom = sp.fraction(sp.factor(reduced.as_expr().subs(small, 0)))
    terms = sp.Add(*(term / bottom for term in sp.Add.make_args(sp.expand(top))))
    return terms.xreplace({name: node for node, name in names.items()})


def _first_order(expr: sp.Expr, small: list[sp.MatrixExpr]) -> sp.Expr:
    return expand(expr, [symbol for symbol in small if expr.has(symbol)], 1).series


def _normal(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({node: normal_form(node) for node in expr.atoms(Dot, Tr)})
