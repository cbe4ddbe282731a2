"""The mechanism behind separability and exact recovery: the mean squared distance from a normal number to an interval.

A half-line gives H(M, s) = E (s z - M)_+^2, the mean squared shortfall of a margin with the law N(M, s^2). An interval
gives one such term for each finite end.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sympy as sp

from ...core.kinks import piece
from ...core.matrices import covariance, vector
from ...core.operators import MeanOf
from ...core.program import Program
from ...core.scalars import dot, tr
from ...core.steps import Step, equation
from ...core.text import Prose

M, z, t = sp.symbols("M z t", real=True)
s = sp.Symbol("s", positive=True)
H, TAIL, DENSITY = map(sp.Function, ("H", "Q", "varphi"))
THRESHOLD = sp.Symbol("c^*")
_ORDERS = ((), (M,), (s,), (M, M), (M, s), (s, s))


class Least(sp.Expr):
    """The sign "min" before a formula, with its variables. It computes nothing."""

    is_commutative, sign = True, "min"

    def _sympystr(self, printer: Any) -> str:
        formula, *variables = map(printer._print, self.args)
        return f"{self.sign} over {', '.join(variables)} of ({formula})"

    def _latex(self, printer: Any) -> str:
        formula, *variables = map(printer._print, self.args)
        return rf"\{self.sign}_{{{', '.join(variables)}}}\, {formula}"


class _Total(Least):
    sign = "sum"


def _mean_above(polynomial: sp.Expr, lower: sp.Expr) -> sp.Expr:
    """The mean of `polynomial` in z over z > `lower`. Integration by parts lowers each power by two."""
    tail, density = TAIL(lower), DENSITY(lower)
    powers = sp.Poly(polynomial, z).all_coeffs()[::-1]
    moments = [tail, density]
    for k in range(2, len(powers)):
        moments.append(lower ** (k - 1) * density + (k - 1) * moments[k - 2])
    total = sp.expand(sp.Add(*(factor * moment for factor, moment in zip(powers, moments, strict=False))))
    return total.coeff(tail) * tail + total.coeff(density) * density


@cache
def shortfalls() -> tuple[sp.Expr, ...]:
    """H, and its derivatives in M, s, MM, Ms and ss. The integrand and its slope vanish where it starts, so up to
    second order the derivatives pass under the mean."""
    square = (s * z - M) ** 2
    return tuple(_mean_above(square.diff(*order) if order else square, M / s) for order in _ORDERS)


@cache
def shortfall_program(order: int) -> Program:
    """`shortfalls` up to that `order` of derivative, as functions of M and s on any number type."""
    level = M / s
    normal = {
        TAIL(level): sp.erfc(level / sp.sqrt(2)) / 2,
        DENSITY(level): sp.exp(-(level**2) / 2) / sp.sqrt(2 * sp.pi),
    }
    return Program(
        [expr.xreplace(normal) for expr in shortfalls()[: sum(len(each) <= order for each in _ORDERS)]], [M, s]
    )


def subdifferential(penalty: sp.Expr, place: int, least: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The slopes of a piecewise linear `penalty` in t on either side of `place`. It is infinite below `least`."""
    left, right = (piece(penalty, t, place + side / 2).diff(t) for side in (-1, 1))
    return (-sp.oo if place == least else left), right


def half_lines(lower: sp.Expr, upper: sp.Expr) -> list[sp.Expr]:
    """The a for which the terms H(a t, 1) sum to E dist(z, t [lower, upper])^2. The left end uses the symmetry of z."""
    return [end for end in (upper, -lower) if end.is_finite]


@cache
def mechanism() -> Sequence[Step]:
    """The steps that all these thresholds share."""
    return (
        Step(
            "assumed",
            Prose(
                "Gordon's comparison theorem: a random subspace of a large space meets a convex cone when its share of "
                "the dimensions exceeds the mean squared distance from the cone, per coordinate, of a standard normal "
                "vector, and misses it otherwise. Here that distance splits into one for each coordinate, once a few "
                r"numbers $t$ are fixed. $z$ is standard normal, with tail $Q$ and density $\varphi$."
            ),
        ),
        Step(
            "derived",
            Prose(r"Integration by parts gives the mean squared distance from $sz$ to the half-line below $M$."),
            [
                equation(H(M, s), MeanOf(sp.Max(s * z - M, 0, evaluate=False) ** 2)),
                equation(H(M, s), shortfalls()[0]),
            ],
        ),
    )


def leave_one_out(intercept: bool, margin: sp.Expr) -> Step:
    """The equations for classes whose covariances are not multiples of one matrix."""
    p, a, j = sp.symbols("p a j", positive=True, integer=True)
    y, u, e, P, share, spread, mean, b, u0 = sp.symbols("y_a u_a e_a P_a pi_a s_a M_a b u_0")
    C, other, R, mu, w = *(covariance(name, p) for name in ("C_a", "C_j", "R")), vector("mu_a", p), vector("w", p)
    norm = sp.sqrt(dot(w, w))

    noise = sp.Symbol("u_j") * sp.Symbol("H_j") * tr(C * R * other * R) / (sp.Symbol("P_j") * tr(other * R))
    text = (
        r"With several covariances, the distance is found by leaving one point out. In class $a$, of share $\pi_a$, "
        r"its margin is normal with the mean $M_a$ and the deviation $s_a$. $H_a$ is the mean of "
        r"$H(M_a/\sqrt{\tau}, s_a)$ over any texture $\tau$. Its derivatives give the chance of a shortfall, "
        r"$P_a = \partial_s H_a/(2 s_a)$, and its size, $e_a = -\partial_M H_a/(2 P_a)$. The root of these equations "
        r"is taken to be the only one, since the separators form a convex cone. The data are separable when "
        r"$p/n > c^*$."
    )
    text += r" The equation for $s_a^2$ also gives $|w|^2$, with $I$ for $C_a$." * bool(margin)
    formulas = [
        equation(R.inv(), _Total(u * C, a) + (u0 * sp.Symbol("I") if margin else 0)),
        equation(R.inv() * w, _Total(y * u * e * mu, a)),
        equation(mean, y * (dot(mu, w) + int(intercept) * b) - margin * norm),
        equation(spread**2, dot(w, C * w) + _Total(noise, j)),
        equation(THRESHOLD * u * tr(C * R) / p, share * P),
        *[equation(_Total(y * u * e, a), sp.S.Zero)] * intercept,
        *[equation(u0 * norm, margin * _Total(u * e, a))] * bool(margin),
    ]
    return Step("assumed", Prose(text), formulas)
