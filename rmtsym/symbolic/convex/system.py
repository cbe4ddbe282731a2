"""The leave-one-out system of a convex estimator: what the loss does to one point, and the penalty to w."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from ...core.losses import t
from ...core.matrices import covariance, symmetric, vector
from ...core.scalars import dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose
from ...core.variables import gaussian
from ..leave_one_out import PutBack, concentrated, put_back
from ..moments.expectations import expectation

p, n = sp.symbols("p n", positive=True, integer=True)
tau, kappa = sp.symbols("tau kappa", positive=True)
r, h, g = sp.symbols("r h g", real=True)
C, mu, R = covariance("C", p), vector("mu", p), symmetric("R", p)


class _OfLoss(sp.Function):
    """A derivative of the loss, for display."""

    primes = ""

    def _sympystr(self, printer: Any) -> str:
        return f"ell{self.primes}({printer._print(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\ell{self.primes}({printer._print(self.args[0])})" + (f"^{{{exp}}}" if exp else "")


class Curvature(_OfLoss):
    primes = "''"


class Slope(_OfLoss):
    primes = "'"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Curvature(*self.args)


# A smooth formula in t, and the place at which it takes over; the first has none.
Arc = tuple[sp.Expr, sp.Expr | None]


@cache
def one_point() -> tuple[PutBack, list[Step]]:
    """r + tau kappa loss'(r) = h, and the steps to it."""
    x, hessian, leverage = sp.MatrixSymbol("x_i", p, 1), sp.MatrixSymbol("H", p, p), sp.Symbol("k_i", positive=True)
    back = put_back(lambda w: Slope(r) / n * x, x, hessian, r, h, n * leverage, name="w")
    limit, step = concentrated(leverage, gaussian("x_i", mu, tau * C), R, n)
    limit = limit.xreplace({tr(C * R): n * kappa})
    relation = back.relation.xreplace({leverage: limit})
    named = Step(
        "derived",
        Prose(r"Naming that trace $\kappa$ closes the relation."),
        [equation(kappa, tr(C * R) / n), equation(relation + h, h)],
    )
    return PutBack(relation, r, h, back.steps), [*back.steps, step, named]


def force(arcs: Sequence[Arc], jumps: Sequence[bool], k: sp.Expr = tau * kappa) -> sp.Expr:
    """g = -loss'(r) by cases of h. It is explicit on a parabola and at a kink, and elsewhere a formula in r."""
    relation = one_point()[0].relation.xreplace({tau * kappa * Slope(r): -k * g})

    def image(formula: sp.Expr, place: sp.Expr) -> sp.Expr:
        own = formula.diff(t)
        own = own.subs(t, place) if own.subs(t, place).is_finite is not False else sp.limit(own, t, place)
        return sp.expand(relation + h).xreplace({r: place, g: -own})

    cases = []
    for (formula, _), (following, end), jump in zip(arcs, [*arcs[1:], (None, None)], [*jumps, False], strict=True):
        own = -formula.diff(t).xreplace({t: r})
        if not sp.expand(own.diff(r)).has(r):
            own = _root(sp.expand(g - own.xreplace({r: _root(relation, r)})), g)
        cases.append((own, True if end is None else h < image(formula, end)))
        if jump:
            cases.append((_root(relation.xreplace({r: end}), g), h < image(following, end)))
    return sp.Piecewise(*cases, evaluate=False) if len(cases) > 1 else cases[0][0]


def _root(linear: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    return sp.factor(-linear.xreplace({unknown: 0}) / linear.diff(unknown))


def give() -> sp.Expr:
    """-dg/dh on an arc, from the derivative of the relation."""
    relation = one_point()[0].relation
    return Slope(r).diff(r) * -relation.diff(h) / relation.diff(r)


class RidgeMoments(NamedTuple):
    m: sp.Expr
    q: sp.Expr
    norm2: sp.Expr


@cache
def ridge_moments() -> RidgeMoments:
    """Of w = R (v + xi), where xi has the covariance Xi."""
    w = R * gaussian("u", vector("v", p), covariance("Xi", p))
    return RidgeMoments(*(expectation(form) for form in (dot(mu, w), dot(w, C * w), dot(w, w))))


def thresholded(field: sp.Symbol, stiffness: sp.Expr, lasso: sp.Expr) -> sp.Expr:
    """The minimiser of stiffness u^2/2 - field u + lasso |u|, from the fitted value of the loss |t|."""
    pull = force([(-t, None), (t, sp.S.Zero)], [True], lasso)
    cases = [(sp.expand(h + lasso * own) / stiffness, condition) for own, condition in pull.args]
    return sp.Piecewise(*cases, evaluate=False).xreplace({h: field})
